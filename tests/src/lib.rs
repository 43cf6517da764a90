//! What the end-to-end tests and the benchmarks share.

pub mod apiserver;
pub mod builds;
pub mod cgroup;
pub mod crowd;
pub mod fuse;
pub mod host;
pub mod inspect;
pub mod installers;
pub mod kubelet;
pub mod manual;
pub mod population;
mod programs;
pub mod race;
pub mod relay;
pub mod rollout;
mod run;
mod waiting;
pub mod watch;

pub use programs::{program, repository, whykilled, workload};
pub use run::{Ran, Run, Running};
pub use waiting::{children_of, is_running, is_stopped, signal, wait_for, wait_until};

/// Bytes in a mebibyte.
pub const MIB: u64 = 1 << 20;

/// Whether this is the lab's guest, where cgroups may be written and memory may run out.
pub fn is_guest() -> bool {
    std::path::Path::new("/run/guest").exists()
}

/// Whether `tests/lab/record-traces` runs the tests.
pub fn is_recording() -> bool {
    std::env::var_os("LAB_TRACES").is_some()
}

/// While recording: the variable that makes whykilled write a trace, with a file named after the current test.
fn next_trace() -> Option<(&'static str, String)> {
    thread_local!(static RUNS: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    let (folder, thread) = (std::env::var("LAB_TRACES").ok()?, std::thread::current());
    let test = thread.name()?.rsplit("::").next()?;
    let test = ["variation_", "any_version_", "v1_only_"].iter().fold(test, |name, mark| name.trim_start_matches(mark));
    RUNS.set(RUNS.get() + 1);
    let version = if cgroup::is_v2() { 2 } else { 1 };
    Some(("WHYKILLED_TRACE", format!("{folder}/{test}-v{version}-{}.jsonl", RUNS.get())))
}

/// Makes the examples of the library's manual doc tests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct LibraryManual;
