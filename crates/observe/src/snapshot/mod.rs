//! What a reader is asked for, and the plain data that it gives.

mod cgroup;
mod process;
mod summary;

pub use cgroup::*;
pub use process::*;

use serde::{Deserialize, Serialize};
use whykilled_diagnosis::evidence::{KernelLog, MountRole, Wait};

/// Declares plain data that a trace can hold. A field that a trace lacks has its default.
macro_rules! plain {
    ($($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct $name { $($fields)* }
    )*};
}
pub(crate) use plain;

/// One thing to read. Each is answered by the [`Reading`] of the same name.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// The cgroup's use and its kill counter.
    Glance {
        /// Whether a peek follows, that later ones can be compared with.
        with_peek: bool,
    },
    /// The cheapest look at the cgroup's use.
    Peek,
    /// The limits, and the counters that change rarely.
    Limits,
    /// The processes that have appeared. With `true`, `/proc` is listed even if no pid seems to have been given out.
    Newcomers(bool),
    /// These processes.
    Processes(Vec<u32>),
    /// The processes that have just ended.
    Exits,
    /// Only the memory of processes.
    Sizes {
        /// Which.
        pids: Vec<u32>,
        /// Those of them whose high-water marks must be up to date too.
        with_peak: Vec<u32>,
    },
    /// The same without opening a file, for those that have been asked for before.
    OpenSizes(Vec<u32>),
    /// The memfds of these processes.
    Memfds(Vec<u32>),
    /// The memory of these processes with shared pages divided. This takes milliseconds.
    Shares(Vec<u32>),
    /// Other processes in the cgroup.
    Neighbours {
        /// Those that are known.
        known: Vec<u32>,
        /// If given, the cgroup is searched for processes that are neither known nor these.
        search_beyond: Option<Vec<u32>>,
    },
    /// Throttling, time lost to memory, and free space. This ends a sample.
    ResourcePressure {
        /// If given, the disks are read, those of these temporary directories too.
        tmpdirs: Option<Vec<String>>,
        /// The processes whose writes are counted.
        writers: Vec<u32>,
    },
    /// The disks that a line about a full disk may mean.
    DisksOf(String),
    /// What these processes are waiting for.
    Waits(Vec<u32>),
    /// Whether these processes run, and whether a signal waits for them.
    States(Vec<u32>),
    /// What these are waiting for, which may be a process that we have paused.
    Blockers(Vec<u32>),
    /// The OOM kills in the kernel log, of which there should be this many.
    KernelLog(u64),
}

/// The answer to a [`Request`], with its time and its cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// When the first file was opened.
    pub started_ms: u64,
    /// When the last had been read.
    pub ended_ms: u64,
    /// The CPU time that it took, in microseconds.
    pub cost_us: u64,
    /// What was read.
    pub reading: Reading,
}

/// What was read. See [`Request`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Reading {
    Glance(Glance),
    Peek(Peek),
    Limits(Box<Limits>),
    Newcomers(Vec<Newcomer>),
    Processes(Vec<ProcessLook>),
    Exits(Vec<ProcessLook>),
    Sizes(Vec<(u32, Resident)>),
    OpenSizes(Vec<(u32, Resident)>),
    /// Each process with the bytes in its memfds, or `None` if nothing has changed.
    Memfds(Option<Vec<(u32, u64)>>),
    /// A share is `None` if its process has ended.
    Shares(Vec<(u32, Option<u64>)>),
    Neighbours(NeighboursLook),
    ResourcePressure(ResourcePressure),
    DisksOf(Vec<DiskLook>),
    Waits(Vec<(u32, Wait, Option<String>)>),
    States(Vec<(u32, RunState)>),
    Blockers(Vec<(u32, Wait)>),
    KernelLog(KernelLog),
}

plain! {
    /// CPU throttling, waits for memory, and the use of disks.
    pub struct ResourcePressure {
        /// The counters of the tightest CPU limit.
        pub throttling: Option<Throttling>,
        /// The time in which some task of the cgroup has waited for memory.
        pub stall_ms: Option<u64>,
        /// The disks, if they were asked for.
        pub disks: Vec<DiskLook>,
        /// The sum of what the writers have written.
        pub written_bytes: u64,
    }

    /// The file system that holds a directory.
    pub struct DiskLook {
        /// Why it is of interest.
        pub role: MountRole,
        /// The directory.
        pub directory: String,
        /// Where the file system is mounted.
        pub mount_point: String,
        /// Whether its files live in memory.
        pub tmpfs: bool,
        /// Its size.
        pub size_bytes: u64,
        /// Its free space.
        pub free_bytes: u64,
        /// Whether it has no inodes left.
        pub out_of_inodes: bool,
    }
}
