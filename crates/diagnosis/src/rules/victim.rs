//! Who a verdict is about. A rule says whom it means, and only this module makes a name or a [`Victim`] of that.

use crate::evidence::{LoggedTask, Process, Source};
use crate::facts::Facts;
use crate::report::Victim;
use crate::signs::Shown;
use crate::text::{CommandLine, Text};
use crate::tools::{Kind, Tool};

/// Whom a rule means.
#[derive(Clone, Copy)]
pub(super) enum Who<'a> {
    /// The command, or the container, as a whole.
    Command,
    /// A process that was watched.
    Process(&'a Process),
    /// A process that only the kernel log knows.
    Logged(&'a LoggedTask),
    /// A process that only a message names.
    Named { name: &'a str, pid: Option<u32>, signal: Option<i32> },
    /// A member of the run of which only its part is known, such as `a process` or `a plugin`. It makes no victim.
    Unseen(&'static str),
}

impl<'a> Who<'a> {
    pub const SOME_PROCESS: Who<'static> = Who::Unseen("a process");

    /// `process`, or the command where none is known.
    pub fn or_command(process: Option<&'a Process>) -> Who<'a> {
        process.map_or(Who::Command, Who::Process)
    }

    /// The process that a sign names, if it names one.
    pub fn named_by(shown: Shown<'a>) -> Option<Who<'a>> {
        let seen = shown.seen;
        let pid = seen.figure("pid").and_then(|pid| pid.parse().ok());
        Some(Who::Named { name: seen.figure("victim")?, pid, signal: seen.signal_of_kill() })
    }

    /// The process that a sign tells of, by name or not.
    pub fn told_of_by(shown: Shown<'a>) -> Who<'a> {
        Who::named_by(shown).unwrap_or(Who::SOME_PROCESS)
    }

    /// The Terraform provider that was seen last. Under a shim, the command is one whatever its name.
    pub fn last_provider(facts: &Facts<'a>) -> Who<'a> {
        let is_provider = |process: &&Process| Tool::kind_of(&process.name) == Some(Kind::Provider);
        match facts.evidence.processes.iter().filter(is_provider).max_by_key(|process| process.last_seen_ms) {
            Some(provider) => Who::Process(provider),
            None if facts.evidence.plugin.is_some() => Who::Command,
            None => Who::Unseen("a plugin"),
        }
    }

    /// What a summary calls it: `pip`, `cc1plus under pip`, `java in web`, `a process of pip`.
    pub fn name(self, facts: &Facts<'_>) -> String {
        let evidence = facts.evidence;
        let run = facts.name();
        match self {
            Who::Process(Process { name, .. }) | Who::Logged(LoggedTask { name, .. }) if evidence.subject.is_some() => {
                format!("{name} in {run}")
            }
            Who::Process(process) if Some(process.pid) != evidence.pid => format!("{} under {run}", process.name),
            Who::Process(_) | Who::Command => run,
            Who::Logged(task) => task.name.to_string(),
            Who::Named { name, .. } if evidence.source == Source::Log => name.to_owned(),
            Who::Named { name, .. } => format!("{name} in {run}"),
            Who::Unseen(part) => format!("{part} of {run}"),
        }
    }

    /// The report's `victim`, from whatever is known of it.
    pub fn victim(self, facts: &Facts<'_>) -> Option<Victim> {
        let evidence = facts.evidence;
        let (name, pid, signal, command) = match (self, evidence.root()) {
            (Who::Process(process), _) | (Who::Command, Some(process)) => {
                (process.name.clone(), Some(process.pid), process.signal, process.command.clone())
            }
            (Who::Command, None) => {
                (Text::line(evidence.command.program()?), evidence.pid, evidence.exit_signal, evidence.command.clone())
            }
            (Who::Logged(task), _) => (task.name.clone(), Some(task.pid), None, CommandLine::default()),
            (Who::Named { name, pid, signal }, _) => (Text::line(name), pid, signal, CommandLine::default()),
            (Who::Unseen(_), _) => return None,
        };
        Some(Victim { name: Some(name), pid, signal, command })
    }
}
