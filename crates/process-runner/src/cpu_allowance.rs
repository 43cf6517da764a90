//! How much of `ulimit -t` this process has used. The limit is meant for the command, but the wrapper inherits it.

use nix::time::{ClockId, clock_gettime};
use rustix::process::{Resource, getrlimit};
use std::time::Duration;

/// The hard limit, at which the kernel sends SIGKILL. The soft one is only a signal, which the wrapper drops.
#[derive(Clone, Copy)]
pub(crate) struct CpuAllowance(Duration);

impl CpuAllowance {
    /// `None` if there is no limit.
    pub fn of_this_process() -> Option<CpuAllowance> {
        getrlimit(Resource::Cpu).maximum.map(|seconds| CpuAllowance(Duration::from_secs(seconds)))
    }

    /// Whether the calling process has used this share of it. A forked one starts from nothing.
    pub fn has_used(self, percent: u32) -> bool {
        clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID)
            .is_ok_and(|used| Duration::from(used) >= self.0 / 100 * percent)
    }
}
