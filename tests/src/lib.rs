//! What the end-to-end tests and the benchmarks share.

pub mod apiserver;
pub mod cgroup;
pub mod crowd;
pub mod fuse;
pub mod host;
pub mod installers;
pub mod kubelet;
mod programs;
pub mod relay;
pub mod rollout;
mod run;
mod waiting;
pub mod watch;

pub use programs::{program, repository, whykilled, workload};
pub use run::{Ran, Run, Running};
pub use waiting::{children_of, is_running, signal, wait_for, wait_until};

/// Bytes in a mebibyte.
pub const MIB: u64 = 1 << 20;

/// Whether this is the lab's guest, where cgroups may be written and memory may run out.
pub fn is_guest() -> bool {
    std::path::Path::new("/run/guest").exists()
}

/// Makes the examples of the library's manual doc tests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct LibraryManual;
