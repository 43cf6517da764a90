//! Evidence about the other resources: CPU, tasks, disks and the machine.

use super::{choice, record};
use crate::text::Text;

record! {
    /// CPU use of the tree, and throttling of its cgroup during the run.
    pub struct CpuUse {
        /// Time in user mode.
        pub user_ms: Option<u64>,
        /// Time in the kernel.
        pub system_ms: Option<u64>,
        /// The tightest CPU limit.
        pub limit_cores: Option<f64>,
        /// Whether whykilled set that limit.
        pub limit_is_ours: bool,
        /// Scheduler periods in which the cgroup wanted to run.
        pub periods: Option<u64>,
        /// Of those, the ones in which it used up its quota.
        pub throttled_periods: Option<u64>,
        /// The time that it was held back, summed over CPUs.
        pub throttled_ms: Option<u64>,
    }
}

record! {
    /// The `pids` controller.
    pub struct PidLimit {
        /// The tightest `pids.max`.
        pub limit: Option<u64>,
        /// Whether whykilled set that limit.
        pub limit_is_ours: bool,
        /// Forks and threads that were refused during the run.
        pub refusals: Option<u64>,
        /// The most tasks that the cgroup with that limit has ever had.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub peak: Option<u64>,
        /// Whether there are cgroups above those that can be seen, as in a container.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub has_hidden_parents: bool,
    }
}

record! {
    /// A file system that the run was likely to write to.
    pub struct Mount {
        /// Why it is listed.
        pub role: MountRole,
        /// The directory that was looked at.
        pub directory: Text,
        /// Where its file system is mounted.
        pub mount_point: Text,
        /// Whether its files live in memory.
        pub tmpfs: bool,
        /// Its size.
        pub size_bytes: u64,
        /// The least free space that was seen.
        pub least_free_bytes: u64,
        /// How far its use rose above what it was when first seen.
        pub growth_bytes: u64,
        /// Whether it ran out of inodes.
        pub out_of_inodes: bool,
    }
}

choice! {
    /// Why a file system is of interest.
    pub enum MountRole {
        /// It holds `TMPDIR`, or `/tmp`.
        Temporary,
        /// It is `/dev/shm`.
        SharedMemory,
        /// It holds the working directory.
        Working,
        /// It holds the home directory, where the tools keep their caches.
        Home,
        /// An error message names a path on it.
        Named,
    }
}

record! {
    /// The surroundings of a run.
    pub struct Host {
        /// The machine's memory.
        pub memory_bytes: Option<u64>,
        /// Whether this is a Kubernetes pod, which decides the words of the advice.
        pub kubernetes: bool,
        /// Whether `--guard` was on.
        pub guarded: bool,
        /// Whether this is a gVisor sandbox, whose counters are not the kernel's.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub gvisor: bool,
    }
}
