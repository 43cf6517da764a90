//! Evidence about single processes.

use super::{choice, record};
use crate::text::{CommandLine, Text};
use std::collections::BTreeMap;

record! {
    /// One process of the tree.
    pub struct Process {
        /// Its pid.
        pub pid: u32,
        /// Its parent when it was first seen.
        pub parent_pid: Option<u32>,
        /// Its name, in full where the kernel cut it to 15 characters.
        pub name: Text,
        /// Its arguments.
        pub command: CommandLine,
        /// When it was first seen.
        pub first_seen_ms: u64,
        /// When it was last seen alive.
        pub last_seen_ms: u64,
        /// When it was found to have ended.
        pub gone_ms: Option<u64>,
        /// Its exit code, if that was caught.
        pub exit_code: Option<i32>,
        /// The signal that ended it, if that was caught.
        pub signal: Option<i32>,
        /// The memory that it last held: anonymous and shared, with forked pages divided.
        pub held_bytes: Option<u64>,
        /// The kernel's high-water mark of its RSS, mapped files included.
        pub peak_rss_bytes: Option<u64>,
        /// The CPU time that it used itself.
        pub cpu_ms: Option<u64>,
        /// Its resource limits.
        pub rlimits: Rlimits,
        /// Its settings that bear on memory and temporary files.
        pub settings: Settings,
        /// The part of `held_bytes` that is in memfds and not mapped.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub memfd_bytes: Option<u64>,
        /// What it last had in swap.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub swapped_bytes: Option<u64>,
        /// Its `oom_score_adj`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub oom_score_adj: Option<i32>,
        /// Its memory cgroup, if that is not the run's.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub other_cgroup: Option<OtherCgroup>,
    }
}

record! {
    /// A memory cgroup that a process moved to.
    pub struct OtherCgroup {
        /// Its path.
        pub path: Text,
        /// The tightest limit on it, or on an ancestor that the run's cgroup is not in.
        pub limit_bytes: Option<u64>,
        /// Whether that limit has ever been reached. Null when its counters could not be read.
        pub reached_limit: Option<bool>,
    }
}

record! {
    /// Soft resource limits. Null means unlimited or not read.
    pub struct Rlimits {
        /// `ulimit -v`.
        pub address_space_bytes: Option<u64>,
        /// `ulimit -d`.
        pub data_bytes: Option<u64>,
        /// `ulimit -t`.
        pub cpu_seconds: Option<u64>,
        /// `ulimit -f`.
        pub file_size_bytes: Option<u64>,
        /// `ulimit -n`.
        pub open_files: Option<u64>,
        /// `ulimit -u`.
        pub processes: Option<u64>,
    }
}

record! {
    /// The few settings that are taken from a process's arguments and environment.
    pub struct Settings {
        /// The flag or variable that caps its heap, such as `-Xmx`.
        pub heap_setting: Option<Text>,
        /// The size that it gives.
        pub heap_bytes: Option<u64>,
        /// `TMPDIR`.
        pub tmpdir: Option<Text>,
        /// Those of `NODE_OPTIONS`, `JAVA_TOOL_OPTIONS`, `MAKEFLAGS` and `GOFLAGS` that may be set. One has its text
        /// only if that is known, and is all switches and numbers. Absent when the environment was not seen.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub flag_variables: Option<BTreeMap<Text, Option<Text>>>,
    }
}

record! {
    /// What a tree was doing while it made no visible progress.
    pub struct Stall {
        /// How long it had printed nothing, if its output was watched.
        pub quiet_ms: Option<u64>,
        /// The span over which the figures below were measured.
        pub window_ms: u64,
        /// The share of CPU periods that were throttled.
        pub throttled_ratio: Option<f64>,
        /// The share of time in which some task waited for memory.
        pub memory_stall_ratio: Option<f64>,
        /// The processes that matter most, the busiest first.
        pub activities: Vec<Activity>,
    }
}

record! {
    /// What one process was doing.
    pub struct Activity {
        /// Its pid.
        pub pid: u32,
        /// Its name.
        pub name: Text,
        /// The CPU that it used, in cores.
        pub cores: f64,
        /// Pages that it had to read back from disk, each second.
        pub major_faults_per_second: f64,
        /// What it was waiting for.
        pub wait: Wait,
        /// The file, address or kernel function that it was waiting on.
        pub target: Option<Text>,
    }
}

choice! {
    /// What a process is waiting for.
    pub enum Wait {
        /// Nothing: it is running or ready to.
        Running,
        /// Input from a terminal.
        Terminal,
        /// A socket.
        Socket,
        /// Data from a pipe.
        PipeRead,
        /// Room in a pipe.
        PipeWrite,
        /// A file lock.
        FileLock,
        /// Another thread.
        Thread,
        /// One of its children.
        Child,
        /// A timer.
        Sleep,
        /// Any of several descriptors.
        Events,
        /// The kernel, in a way that no signal interrupts.
        Uninterruptible,
        /// SIGCONT: it is stopped.
        Stopped,
    }
}

record! {
    /// Processes that nobody cleaned up.
    pub struct Leftovers {
        /// How many were still running after the command ended.
        pub running_count: u32,
        /// Some of those.
        pub running: Vec<NamedProcess>,
        /// The most zombies that stayed uncollected at one time.
        pub zombie_count: u32,
        /// The parent of most of those.
        pub zombie_parent: Option<NamedProcess>,
    }
}

record! {
    /// A process of which only the name matters.
    pub struct NamedProcess {
        /// Its pid.
        pub pid: u32,
        /// Its name.
        pub name: Text,
    }
}
