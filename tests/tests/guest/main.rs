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

fn is_quick_build() -> bool {
    std::env::var("LAB_QUICK").is_ok_and(|value| !value.is_empty())
}

/// A run whose code is charged to its cgroup and can be reclaimed, as in a container. Other runs have it on tmpfs.
fn from_disk(options: &str) -> Run {
    let programs = std::env::var("LAB_BIN_ON_DISK").unwrap();
    // What a run needs of a quick build is larger than the usual allowance of 8 MiB.
    let allowance = if is_quick_build() { "ulimit -l 32768" } else { "" };
    Run::with(options).after(allowance).after(&format!("WK={programs}/whykilled; echo 3 >/proc/sys/vm/drop_caches"))
}

/// A file of the host of over 70 MiB, with none of it in the page cache. The guest's own files are all in memory.
fn uncached_file() -> String {
    std::fs::write("/proc/sys/vm/drop_caches", "1").unwrap();
    whykilled_tests::installers::lab_file("conda/bin/kube-apiserver")
}
