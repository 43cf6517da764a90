//! The library, with real processes. What needs real cgroups is in the guest's suite.

mod baseline;
mod fit;
mod good_guest;
mod load;
mod stopping;
mod streams;
mod traces;
mod verdicts;

use std::sync::mpsc::{Receiver, channel};
use whykilled_runner::{Cause, Enforce, Outcome, Supervisor};

/// A supervisor with a memory limit that touches no cgroup.
fn limited(mebibytes: u64) -> Supervisor {
    Supervisor::new().memory(mebibytes << 20).enforce(Enforce::Guard)
}

/// The supervisor, and the lines that its commands print.
fn heard(supervisor: Supervisor) -> (Supervisor, Receiver<String>) {
    let (sender, lines) = channel();
    (supervisor.on_line(move |_, line| _ = sender.send(line.to_owned())), lines)
}

fn next_pid(lines: &Receiver<String>) -> u32 {
    lines.recv().unwrap().parse().unwrap()
}

/// Whether a process is there at all, even as a zombie.
fn exists(pid: u32) -> bool {
    std::path::Path::new(&format!("/proc/{pid}")).exists()
}

#[track_caller]
fn assert_cause(outcome: &Outcome, cause: Cause) {
    assert_eq!(*outcome.report().cause(), cause, "{}", outcome.report());
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap()
}
