//! What is ordinary in a build: programs whose memory climbs until their work is done, and daemons that stay.

use super::Tool;
use crate::text::{CommandLine, file_name};

/// Linkers, compilers, bundlers and build drivers that the catalog has nothing else to say of.
#[rustfmt::skip]
const BUILD_PROGRAMS: &[&str] = &[
    "ld", "ld.bfd", "ld.gold", "ld.lld", "lld", "rust-lld", "mold", "link", "clippy-driver", "rustdoc", "javac",
    "kotlinc", "ghc", "swift-frontend", "esbuild", "tsc", "webpack", "rollup", "setup.py", "_in_process.py", "cmake",
    "mvn", "mvnw", "gradle", "gradlew", "sbt", "bazel",
];

/// How the names begin of programs that stay behind on purpose, to serve the next build.
#[rustfmt::skip]
const DAEMON_NAMES: &[&str] = &[
    "sccache", "bazel(", "buck2", "mvnd", "watchman", "VBCSCompiler", "gpg-agent", "dirmngr", "keyboxd",
    "git-credential-", "git-fsmonitor",
];

/// Parts of the arguments of such daemons that go by the name of a runtime or of their tool.
#[rustfmt::skip]
const DAEMON_ARGUMENTS: &[&str] = &[
    "GradleDaemon", "KotlinCompileDaemon", "mvndaemon", "VBCSCompiler", "nodeReuse:true", "nx/src/daemon",
    "fsmonitor--daemon", "credential-cache--daemon", "** telemetry **",
];

/// Whether a program installs or builds. `node` and `java` may run anything, so alone they do not count.
pub(crate) fn is_build_program(name: &str, command: &CommandLine) -> bool {
    let tool = Tool::run_by(command).or_else(|| Tool::named(name));
    let mut program_and_script = command.words().filter(|word| !word.starts_with('-')).take(2).map(file_name);
    tool.is_some_and(|tool| !tool.is_bare_runtime())
        || BUILD_PROGRAMS.contains(&name)
        || program_and_script.any(|program| BUILD_PROGRAMS.contains(&program))
}

/// Whether a program is meant to outlive the build that started it.
pub(crate) fn is_build_daemon(name: &str, command: &CommandLine) -> bool {
    DAEMON_NAMES.iter().any(|start| name.starts_with(start))
        || command.words().any(|word| DAEMON_ARGUMENTS.iter().any(|part| word.contains(part)))
}
