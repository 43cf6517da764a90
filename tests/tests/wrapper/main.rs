//! `whykilled run` and its companions on real processes, with no privilege and no cgroup.

mod accounting;
mod causes;
mod checkpoints;
mod descendants;
mod endings;
mod false_alarms;
mod fit;
mod hangs;
mod limits;
mod log;
mod reports;
mod shim;
mod signal_group;
mod signals;
mod size;
mod speak;
mod streams;
mod terminal;

use std::process::{Command, Output};
use whykilled_tests::{whykilled, workload};

/// A shell in `directory`, in which `$WK` is whykilled and `$W` the workload.
fn shell(directory: impl AsRef<std::path::Path>, script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).env("WK", whykilled()).env("W", workload()).current_dir(directory);
    shell.env("WHYKILLED_CONTAINER_LOG", "/dev/null");
    shell.env("WHYKILLED_TERMINATION_LOG", "/dev/null").env_remove("GITHUB_ACTIONS").stdin(std::process::Stdio::null());
    shell
}

/// Runs a script in a scratch directory. Returns its stdout and its stderr.
fn sh(script: &str) -> (String, String) {
    sh_in(tempfile::tempdir().unwrap(), script)
}

fn sh_in(directory: impl AsRef<std::path::Path>, script: &str) -> (String, String) {
    let Output { stdout, stderr, .. } = shell(&directory, script).output().unwrap();
    let streams = (String::from_utf8_lossy(&stdout).into_owned(), String::from_utf8_lossy(&stderr).into_owned());
    println!("--- stdout\n{:.3000}\n--- stderr\n{:.3000}", streams.0, streams.1);
    streams
}
