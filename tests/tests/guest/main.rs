//! `whykilled run` on real kernels, with real OOM kills. `tests/lab/run` runs these in a guest of each cgroup version.
//!
//! A test whose name has `v1_only` or `v2_only` is left out of the other guest.

mod ceilings;
mod guard;
mod hung_mount;
mod init;
mod isolation;
mod library;
mod look_alikes;
mod oom;
mod real_tools;
mod watch;

use whykilled_tests::Run;

/// The same run as root, who reads the kernel log, and as a user who has only the counters.
fn as_both(options: &str) -> [Run; 2] {
    [Run::with(options), Run::with(options).unprivileged()]
}

/// A file of the host of over 70 MiB, with none of it in the page cache. The guest's own files are all in memory.
fn uncached_file() -> String {
    std::fs::write("/proc/sys/vm/drop_caches", "1").unwrap();
    whykilled_tests::installers::lab_file("conda/bin/kube-apiserver")
}
