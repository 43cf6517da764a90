//! Tests of the library that need a host process of their own: its cgroup, its streams or its descriptors.

use std::process::{Command, Stdio};

const MARK: &str = "WHYKILLED_TEST_IS_HOST";

/// Whether this process is the one that [`rerun`] started.
pub fn is_host() -> bool {
    std::env::var_os(MARK).is_some()
}

/// Runs the current test again, alone in a new process, and returns what it printed. `script` is a line of bash in
/// which `"$@"` starts that process. The test fails if the other one does.
#[track_caller]
pub fn rerun(script: &str) -> String {
    let thread = std::thread::current();
    let output = Command::new("bash")
        .args(["-c", &format!("exec 2>&1; {script}"), "host"])
        .arg(std::env::current_exe().expect("a test has a path"))
        .args(["--exact", thread.name().expect("a test's thread has its name"), "--nocapture"])
        .env(MARK, "1")
        .stdin(Stdio::null())
        .output()
        .expect("bash is there");
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success() && printed.contains("1 passed"),
        "the host ended with {}:\n{printed}",
        output.status
    );
    printed
}

/// The workload with these steps.
pub fn steps(steps: &str) -> Command {
    let mut command = Command::new(crate::workload());
    command.args(steps.split_whitespace());
    command
}

/// A shell script, in which `$W` is the workload.
pub fn script(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).env("W", crate::workload());
    command
}
