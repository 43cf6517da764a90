//! Notices new processes without reading those that were seen before.

use crate::kernel::{self, Machine};
use crate::snapshot::Newcomer;

/// `/proc` is listed at least this often, in case the kernel's count of pids cannot be trusted.
const RESCAN_MS: u64 = 10_000;

/// The pids that have been seen, whoever they belong to.
#[derive(Default)]
pub struct Discovery {
    /// Sorted.
    seen: Vec<u32>,
    /// A process that everything of interest is younger than. Used for the first listing only.
    older_than_all: Option<u32>,
    last_pid: Option<u32>,
    /// A fork takes its pid before it appears in `/proc`, so one more listing follows each change.
    settled: bool,
    listed_ms: u64,
}

impl Discovery {
    /// Skips, unread, the processes that are older than `pid`: a busy machine has thousands.
    pub fn after(pid: u32) -> Discovery {
        Discovery { older_than_all: Some(pid), ..Discovery::default() }
    }

    /// Makes the next call list `/proc` even if no pid seems to have been given out.
    pub fn look_again(&mut self) {
        self.settled = false;
    }

    /// The processes that have appeared since the last call, oldest first.
    pub fn new_processes(&mut self, machine: &Machine, now_ms: u64) -> Vec<Newcomer> {
        let before = machine.last_pid();
        let unchanged = before.is_some() && before == self.last_pid;
        if unchanged && self.settled && now_ms < self.listed_ms + RESCAN_MS {
            return Vec::new();
        }
        let Some(mut present) = machine.pids() else { return Vec::new() };
        present.sort_unstable();
        // Pids wrap around, so "younger" is a range on a circle.
        let range = self.older_than_all.take().and_then(|first| Some((first, machine.last_pid()?)));
        let is_young = |pid: u32| range.is_none_or(|(first, last)| pid.wrapping_sub(first) <= last.wrapping_sub(first));
        let unseen = present.iter().copied().filter(|pid| is_young(*pid) && self.seen.binary_search(pid).is_err());
        let mut newcomers: Vec<Newcomer> = unseen.filter_map(|pid| newcomer(machine, pid)).collect();
        newcomers.sort_by_key(|newcomer| newcomer.start_ticks);
        (self.seen, self.last_pid, self.settled, self.listed_ms) = (present, before, unchanged, now_ms);
        newcomers
    }
}

fn newcomer(machine: &Machine, pid: u32) -> Option<Newcomer> {
    let stat = machine.process(pid).stat()?;
    Some(Newcomer {
        pid,
        parent: stat.ppid as u32,
        group: stat.pgrp as u32,
        start_ticks: stat.starttime,
        is_fork: kernel::is_forked_without_exec(&stat),
        faults: kernel::counters(&stat).faults,
        name: stat.comm,
        is_adopted: false,
    })
}
