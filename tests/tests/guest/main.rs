//! whykilled on real kernels, with real OOM kills. `tests/lab/run` runs these in a guest of each cgroup version, and
//! some of them on arm64 too.
//!
//! A test's name says where it runs:
//!
//! - with `any_version`, on both versions; with `v1_only`, on version 1; otherwise on version 2;
//! - with `variation`, only when `tests/lab/record-traces` records it. `cargo test --workspace` replays its trace.

mod blame;
mod ceilings;
mod descendants;
mod fit;
mod guard;
mod hung_mount;
mod init;
mod inspect;
mod isolation;
mod library;
mod look_alikes;
mod oom;
mod real_tools;
mod recent;
mod watch;

use whykilled_tests::{Run, is_recording};

/// The same run as root, who reads the kernel log, and as a user who has only the counters.
fn as_both(options: &str) -> [Run; 2] {
    [Run::with(options), Run::with(options).unprivileged()]
}

/// The same, where the run as root is a variation.
fn as_each(options: &str) -> impl Iterator<Item = Run> {
    as_both(options).into_iter().skip(usize::from(!is_recording()))
}

/// A file of the host of over 70 MiB, with none of it in the page cache. The guest's own files are all in memory.
fn uncached_file() -> String {
    std::fs::write("/proc/sys/vm/drop_caches", "1").unwrap();
    whykilled_tests::installers::lab_file("conda/bin/kube-apiserver")
}
