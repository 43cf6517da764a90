//! Snapshots of the cgroups around a run. A list of levels starts with the innermost cgroup.

use super::plain;
use whykilled_diagnosis::evidence::OtherCgroup;

plain! {
    /// What there is to read, and the counters from before the run, since a shared cgroup has a past.
    pub struct Baseline {
        /// The version of the memory cgroup, if one can be seen.
        pub version: Option<u8>,
        /// The path of each level.
        pub paths: Vec<String>,
        /// Whether the first level is only an ancestor of the run's cgroup, which lacks the controller.
        pub is_ancestors: bool,
        /// The file that has the first level's limit.
        pub limit_file: String,
        /// The file that has its count of OOM kills.
        pub kills_file: String,
        /// Whether that count could be read. If not, `kills` is the whole machine's.
        pub counts_own_kills: bool,
        /// The count of OOM kills.
        pub kills: Option<u64>,
        /// Whether the kernel log can be read.
        pub has_kernel_log: bool,
        /// The size of a page.
        pub page_bytes: u64,
        /// Of the limits, only what a quick death could change.
        pub limits: Limits,
    }

    /// The cgroups' use, and the count of OOM kills just afterwards.
    pub struct Glance {
        /// The use of the first level, and of each other that has a limit. Empty if there is nothing to learn.
        pub usage: Vec<Option<MemoryUsage>>,
        /// For a guard: a peek just afterwards.
        pub peek: Peek,
        /// How much more may go to swap.
        pub swap_room_bytes: u64,
        /// What the first level has there.
        pub swapped_bytes: Option<u64>,
        /// The count. `None` once the cgroup has been removed.
        pub kills: Option<u64>,
        /// Kills during the run that it leaves out, in cgroups that a process has moved to.
        pub kills_elsewhere: u64,
        /// After a kill: what is still charged, but has left `usage`.
        pub unfreed_bytes: u64,
    }

    /// The figures that cost least to read.
    pub struct Peek {
        /// What each level that has a limit has been charged, cache included.
        pub charged: Vec<Option<u64>>,
        /// The anonymous and shared memory of the whole machine.
        pub machine_held_bytes: u64,
        /// Its page cache.
        pub machine_cache_bytes: u64,
        /// Whether it has so little free that new cache may be pushing out old.
        pub machine_is_full: bool,
    }

    /// The limits, and the counters that change rarely.
    pub struct Limits {
        /// Each memory cgroup.
        pub levels: Vec<Level>,
        /// The tightest memory limit of all ancestors, hidden ones too. Only version 1 tells.
        pub inherited_bytes: Option<u64>,
        /// The OOMs of the first level and of all cgroups below it.
        pub subtree_ooms: Option<u64>,
        /// The cgroups that processes have moved to.
        pub others: Vec<OtherCgroup>,
        /// The tightest CPU limit.
        pub cpu_cores: Option<f64>,
        /// The first level of the `pids` controller, and each other that has a limit.
        pub tasks: Vec<TaskLevel>,
        /// The date, in milliseconds since 1970.
        pub unix_ms: i64,
        /// What never changes. It is given once.
        pub surroundings: Option<Surroundings>,
    }

    /// One memory cgroup.
    pub struct Level {
        /// Whether its limit's file could be read.
        pub is_readable: bool,
        /// Its limit.
        pub limit_bytes: Option<u64>,
        /// Its `memory.high`.
        pub high_bytes: Option<u64>,
        /// Its highest use ever, cache included.
        pub peak_bytes: Option<u64>,
        /// The counters of those two limits, if it has either.
        pub events: MemoryEvents,
        /// Whether an OOM kills all its processes.
        pub kills_group: bool,
    }

    /// One cgroup of the `pids` controller.
    pub struct TaskLevel {
        /// Its limit.
        pub limit: Option<u64>,
        /// The most tasks that it has ever had.
        pub peak: Option<u64>,
        /// How many forks and threads it counts as refused.
        pub refusals: Option<u64>,
    }

    /// The machine or the container.
    #[derive(Copy)]
    pub struct Surroundings {
        /// The machine's memory.
        pub memory_bytes: Option<u64>,
        /// The cores that we may run on.
        pub cores: u64,
        /// Whether the last level of the memory cgroups is the machine's root.
        pub sees_root: bool,
        /// Whether the `pids` controller has levels that cannot be seen.
        pub hides_task_levels: bool,
        /// Whether this is a Kubernetes pod.
        pub is_pod: bool,
        /// Whether this is a gVisor sandbox.
        pub is_gvisor: bool,
    }

    /// A cgroup's memory, split by whether the kernel can take it back.
    #[derive(Copy)]
    pub struct MemoryUsage {
        /// What cannot be reclaimed without swap: anonymous memory, tmpfs and the kernel's own.
        pub held_bytes: u64,
        /// The part of that which swap cannot take either.
        pub unswappable_bytes: u64,
        /// The part of it which is tmpfs or shared memory and mapped by no process.
        pub tmpfs_bytes: u64,
        /// Page cache and the kernel's caches.
        pub cache_bytes: u64,
    }

    /// Counters of a cgroup's own memory limits.
    #[derive(Copy)]
    pub struct MemoryEvents {
        /// How often it was full.
        pub limit_hits: Option<u64>,
        /// How often that led to an OOM. Version 2 only.
        pub ooms: Option<u64>,
        /// How often it was slowed for being above `memory.high`.
        pub high_hits: Option<u64>,
    }

    /// Counters of a cgroup's CPU limit.
    #[derive(Copy)]
    pub struct Throttling {
        /// Periods in which it wanted to run.
        pub periods: u64,
        /// Of those, the ones in which its quota ran out.
        pub throttled_periods: u64,
        /// The time that it was held back.
        pub throttled_ms: u64,
    }
}

impl Throttling {
    /// The rise of each counter since `earlier`.
    pub(crate) fn since(self, earlier: Throttling) -> Throttling {
        Throttling {
            periods: self.periods.saturating_sub(earlier.periods),
            throttled_periods: self.throttled_periods.saturating_sub(earlier.throttled_periods),
            throttled_ms: self.throttled_ms.saturating_sub(earlier.throttled_ms),
        }
    }
}
