//! Knowledge of installers, runtimes and compilers, kept as data.

mod building;
mod catalog;
mod lighter_settings;
mod runtime;
mod settings;
mod variables;

pub(crate) use building::{is_build_daemon, is_build_program};
pub use lighter_settings::{Room, Surroundings, lighter_settings};
pub(crate) use runtime::Runtime;
pub(crate) use variables::assignments_in;

use crate::text::{CommandLine, file_name};
use std::collections::BTreeMap;

/// One tool. In advice, `{jobs}` stands for a figure that the rules work out.
pub(crate) struct Tool {
    pub name: &'static str,
    pub kind: Kind,
    /// Its program, module or script names, without a version. A final `*` matches any ending.
    programs: &'static [&'static str],
    phases: &'static [Phase],
    /// How to run fewer compilers at once under it.
    pub fewer_jobs: Option<&'static str>,
    /// What it runs on, if that has a heap limit to set.
    pub runtime: Option<Runtime>,
    /// Where it puts large temporary files.
    pub temporary_files: Option<&'static str>,
}

/// What a tool is, as far as any rule asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Npm,
    /// Terraform or OpenTofu.
    Terraform,
    /// Any Terraform provider.
    Provider,
    /// Any compiler's own process, as against the driver that starts it.
    Compiler,
    /// Several programs under one entry, such as make and ninja.
    Family,
    Other,
}

/// A stage of a tool's work, known by a line that it prints.
pub(crate) struct Phase {
    marker: &'static str,
    /// Completes "while ...".
    pub doing: &'static str,
    /// What to do after running out of memory in this stage.
    pub lighter: Option<&'static str>,
}

impl Tool {
    /// The tool that a program is, by its name.
    pub fn named(name: &str) -> Option<&'static Tool> {
        // npm renames itself "npm install", and pip may be pip3.11.
        let name = file_name(name.split(' ').next()?);
        let bare = name.trim_end_matches(|last: char| last.is_ascii_digit() || matches!(last, '.' | '-'));
        let matches = |program: &&str| match program.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => *program == name || *program == bare,
        };
        catalog::TOOLS.iter().find(|tool| tool.programs.iter().any(matches))
    }

    pub fn kind_of(program: &str) -> Option<Kind> {
        Some(Tool::named(program)?.kind)
    }

    /// The build tool that starts this compiler, whatever runs that tool.
    pub fn starter_of(compiler: &str) -> Option<&'static Tool> {
        Tool::named(catalog::STARTERS.iter().find(|(started, _)| *started == compiler)?.1)
    }

    /// The tool that a command runs, looking through an interpreter as in `python -m pip`.
    pub fn run_by(command: &CommandLine) -> Option<&'static Tool> {
        let program = command.program()?;
        let is_interpreter =
            program.starts_with("python") || matches!(program, "node" | "nodejs" | "sh" | "bash" | "env");
        let script = command.words().skip(1).take_while(|word| *word != "-c").find(|word| !word.starts_with('-'));
        script.filter(|_| is_interpreter).and_then(Tool::named).or_else(|| Tool::named(command.words().next()?))
    }

    /// Whether `name` is what users call the program, rather than a family such as "compiler".
    pub fn names_itself(&self) -> bool {
        !matches!(self.kind, Kind::Provider | Kind::Compiler | Kind::Family)
    }

    /// Whether it is `node` or `java` itself, which says nothing of the work that it does.
    pub fn is_bare_runtime(&self) -> bool {
        self.runtime.is_some_and(|runtime| runtime.is_process(self.name))
    }

    /// The phase that a line of output marks.
    pub fn phase_of(&self, line: &str) -> Option<&'static Phase> {
        // A marker this short would be found inside any line.
        let marks = |phase: &&Phase| {
            if phase.marker.len() < 4 { line.starts_with(phase.marker) } else { line.contains(phase.marker) }
        };
        self.phases.iter().find(marks)
    }
}

/// Whether a program is a Terraform provider, which its host ends with SIGKILL as a matter of course.
pub fn is_terraform_provider(name: &str) -> bool {
    // Of one that was first seen as a zombie, only the kernel's short name is left.
    name == "terraform-provi" || Tool::kind_of(name) == Some(Kind::Provider)
}

/// Whether a line is the one by which a plugin of HashiCorp's kind tells its host where it listens.
pub fn is_handshake(line: &str) -> bool {
    let is_version = |field: &str| field.parse::<u32>().is_ok();
    let fields: Vec<&str> = line.split('|').collect();
    matches!(fields[..], [core, own, "unix" | "tcp", _, ..] if is_version(core) && is_version(own))
}

/// Whether a process is a tool that users would call the job, as pip is and the compiler below it is not.
pub fn is_job(process: &crate::evidence::Process) -> bool {
    let tool = Tool::run_by(&process.command).or_else(|| Tool::named(&process.name));
    tool.is_some_and(|tool| tool.names_itself() && !tool.is_bare_runtime())
}

/// The latest line that marks a phase of each tool, oldest first.
pub(crate) fn phase_lines(stream: &str) -> Vec<&str> {
    /// A phase that began further from the end than this is probably over.
    const REACH_IN_LINES: usize = 200;
    let recent = || stream.lines().rev().take(REACH_IN_LINES).enumerate();
    let latest = |tool: &Tool| recent().find(|(_, line)| tool.phase_of(line).is_some());
    let by_distance: BTreeMap<usize, &str> = catalog::TOOLS.iter().filter_map(latest).collect();
    by_distance.into_values().rev().collect()
}

#[cfg(test)]
mod tests;
