//! Waiting for conditions, and looking at processes that a test started.

use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

/// Long enough for an emulated guest on a busy machine. No test passes by being fast.
const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `attempt` gives a value, and fails the test if it never does.
#[track_caller]
pub fn wait_for<T>(what: &str, attempt: impl FnMut() -> Option<T>) -> T {
    poll(what, PATIENCE, attempt)
}

/// Waits for a whole run, and fails the test if it hangs.
#[track_caller]
pub fn wait_for_exit(child: &mut Child) -> ExitStatus {
    wait_for_end("the run to end", || child.try_wait().expect("it is our child"))
}

/// As [`wait_for`], with the patience for a whole run such as a build.
#[track_caller]
pub fn wait_for_end<T>(what: &str, attempt: impl FnMut() -> Option<T>) -> T {
    poll(what, 5 * PATIENCE, attempt)
}

#[track_caller]
fn poll<T>(what: &str, patience: Duration, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(started.elapsed() < patience, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5) + started.elapsed() / 50);
    }
}

/// Polls until `condition` holds, and fails the test if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Whether a process exists and is not a zombie.
pub fn is_running(pid: u32) -> bool {
    state_of(pid).is_some_and(|state| state != 'Z')
}

fn state_of(pid: u32) -> Option<char> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.chars().next()
}

/// Whether a signal has stopped a process.
pub fn is_stopped(pid: u32) -> bool {
    state_of(pid) == Some('T')
}

/// The children of a process, each with its name.
pub fn children_of(parent: u32) -> Vec<(u32, String)> {
    let entries = std::fs::read_dir("/proc").expect("/proc is mounted").flatten();
    let child = |entry: std::fs::DirEntry| {
        let stat = String::from_utf8_lossy(&std::fs::read(entry.path().join("stat")).ok()?).into_owned();
        let (head, fields) = stat.rsplit_once(") ")?;
        let (pid, name) = head.split_once(" (")?;
        (fields.split(' ').nth(1)? == parent.to_string()).then_some((pid.parse().ok()?, name.to_owned()))
    };
    entries.filter_map(child).collect()
}

/// Sends a signal to a process that the test started.
pub fn signal(pid: u32, signal: nix::sys::signal::Signal) {
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid as i32), signal).expect("the process is there");
}
