//! Evidence about memory: use, limits, counters and the kernel's own records.

use super::{choice, record};
use crate::text::Text;

record! {
    /// The memory of the whole tree. "Held" memory leaves out cache that can be reclaimed.
    pub struct MemoryUse {
        /// The most that any sample found held.
        pub sampled_peak_bytes: Option<u64>,
        /// The highest kernel high-water mark of one process, less its mapped files.
        pub high_water_bytes: Option<u64>,
        /// The highest kernel high-water mark of one process, as the kernel gives it.
        pub largest_rss_bytes: Option<u64>,
        /// The kernel's peak for a cgroup that held only this run, less its cache.
        pub cgroup_peak_bytes: Option<u64>,
        /// `--memory`, where the guard enforced it.
        pub budget_bytes: Option<u64>,
        /// Who held it at the sampled peak, the largest first.
        pub at_peak: Vec<Holder>,
        /// Who held it when last seen, or when an OOM kill or a guard struck.
        pub at_end: Vec<Holder>,
        /// The names that the timeline's `by_name` figures belong to.
        pub series: Vec<Text>,
        /// Samples over time, thinned so as to keep the peaks.
        pub timeline: Vec<Sample>,
        /// The most that the tree held together with the mapped files that it kept using.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub with_mapped_peak_bytes: Option<u64>,
    }
}

record! {
    /// The memory held by all processes of one name.
    pub struct Holder {
        /// Their name.
        pub name: Text,
        /// How many there were.
        pub count: u32,
        /// Their total.
        pub bytes: u64,
    }
}

record! {
    /// One point of the timeline.
    pub struct Sample {
        /// When.
        pub at_ms: u64,
        /// Memory held by the tree.
        pub bytes: u64,
        /// Its parts, in the order of `series`. What they leave over belongs to other names.
        pub by_name: Vec<u64>,
        /// CPU time used so far.
        pub cpu_ms: u64,
        /// CPU periods so far, under a CPU limit.
        pub periods: Option<u64>,
        /// Of those, the throttled ones.
        pub throttled_periods: Option<u64>,
    }
}

record! {
    /// The memory cgroup of a run, and those above it.
    pub struct MemoryCgroup {
        /// 1 or 2.
        pub version: u8,
        /// Whether whykilled made it for this run.
        pub created: bool,
        /// Whether nothing else ran in it.
        pub exclusive: bool,
        /// Whether an OOM kills every process in it.
        pub kills_group: bool,
        /// Whether `levels` reaches the machine's root, so that no limit is hidden.
        pub sees_root: bool,
        /// The cgroup itself, then each visible ancestor.
        pub levels: Vec<CgroupLevel>,
        /// Memory that could not be reclaimed, when last seen or when a kill struck.
        pub held_bytes: Option<u64>,
        /// The same after the run had ended.
        pub held_after_bytes: Option<u64>,
        /// The part of `held_bytes` that was files on tmpfs.
        pub tmpfs_bytes: Option<u64>,
        /// The share of the run in which some task waited for memory.
        pub stall_ratio: Option<f64>,
        /// The largest processes in it that are not part of the run.
        pub neighbours: Vec<Neighbour>,
        /// What it had in swap, when last seen or when a kill struck.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub swapped_bytes: Option<u64>,
        /// How often during the run the limit of a cgroup below it led to an OOM. Version 2 only.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub ooms_below: Option<u64>,
    }
}

record! {
    /// One cgroup on the way from the run to the root.
    pub struct CgroupLevel {
        /// Its path.
        pub path: Text,
        /// Its memory limit.
        pub limit_bytes: Option<u64>,
        /// Its highest use ever, cache included.
        pub peak_bytes: Option<u64>,
        /// How often during the run its own limit led to an OOM. Version 2 only.
        pub ooms: Option<u64>,
        /// How often during the run it was full. Cache alone can do that.
        pub limit_hits: Option<u64>,
        /// Its `memory.high`, above which the kernel slows it down.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub high_bytes: Option<u64>,
        /// How often during the run it was slowed for that.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub high_hits: Option<u64>,
    }
}

record! {
    /// A process that shares the cgroup and is not part of the run.
    pub struct Neighbour {
        /// Its pid.
        pub pid: u32,
        /// Its name.
        pub name: Text,
        /// The memory that it last held.
        pub bytes: u64,
        /// When it was found to have ended.
        pub gone_ms: Option<u64>,
        /// Its `oom_score_adj`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub oom_score_adj: Option<i32>,
    }
}

record! {
    /// How the OOM kill counter moved during the run.
    pub struct OomKills {
        /// The file that holds the counter.
        pub counter: Text,
        /// Its whole rise.
        pub total: u64,
        /// The latest rises.
        pub rises: Vec<CounterRise>,
    }
}

record! {
    /// A rise of a counter between two readings.
    pub struct CounterRise {
        /// The reading before.
        pub after_ms: u64,
        /// The reading that showed it.
        pub by_ms: u64,
        /// By how much.
        pub count: u64,
    }
}

record! {
    /// What the kernel log says.
    pub struct KernelLog {
        /// Whether its pids are those of `processes`. Inside a PID namespace they are not.
        pub same_pids: bool,
        /// The OOM kills, oldest first.
        pub kills: Vec<OomRecord>,
    }
}

record! {
    /// One OOM kill in the kernel log. A group kill is one record.
    pub struct OomRecord {
        /// The process that the kernel chose.
        pub victim: LoggedTask,
        /// Processes killed with it because of `memory.oom.group`.
        pub bystanders: Vec<LoggedTask>,
        /// The process whose allocation failed, which need not be the victim.
        pub invoked_by: Option<Text>,
        /// What ran out.
        pub constraint: Constraint,
        /// The cgroup whose limit was hit.
        pub limit_cgroup: Option<Text>,
        /// The victim's cgroup.
        pub victim_cgroup: Option<Text>,
        /// That limit.
        pub limit_bytes: Option<u64>,
        /// The use of the cgroup whose limit was hit.
        pub usage_bytes: Option<u64>,
        /// The part of it that was tmpfs or shared memory.
        pub shmem_bytes: Option<u64>,
        /// The task table by name, the largest first.
        pub holders: Vec<Holder>,
        /// When it happened, as the log puts it.
        pub logged_at: Option<Text>,
    }
}

record! {
    /// A process as the kernel log names it.
    pub struct LoggedTask {
        /// Its pid on the host.
        pub pid: u32,
        /// Its name, cut to 15 characters.
        pub name: Text,
        /// Its anonymous and shared RSS.
        pub held_bytes: Option<u64>,
    }
}

choice! {
    /// What ran out, by the kernel's record.
    pub enum Constraint {
        /// A cgroup's limit.
        Cgroup,
        /// The machine's memory, or that of the NUMA nodes allowed.
        Host,
    }
}

/// What the kernel's OOM killer ranks a process by: its size, plus its `oom_score_adj` in thousandths of the limit.
/// At -1000 it is never chosen.
pub fn oom_score(bytes: u64, oom_score_adj: Option<i32>, limit_bytes: Option<u64>) -> i128 {
    match oom_score_adj.unwrap_or(0) {
        ..=-1000 => i128::MIN,
        adjustment => i128::from(bytes) + i128::from(adjustment) * i128::from(limit_bytes.unwrap_or(0)) / 1000,
    }
}
