//! Notices new processes without reading those that were seen before.
//!
//! The kernel gives pids out in order and tells the last one. So where few are new, those are tried one by one,
//! which is far cheaper than listing `/proc`.

use crate::kernel::{self, Machine};
use crate::snapshot::Newcomer;

/// `/proc` is listed at least this often, in case the kernel's count of pids cannot be trusted.
const RESCAN_MS: u64 = 10_000;
/// A fork takes its pid before it appears. A pid that is missing is tried once more, and a listing follows this soon.
const SLOW_FORK_MS: u64 = 250;
const MOST_TRIED: u32 = 24;

/// The pids that have been seen, whoever they belong to.
#[derive(Default)]
pub struct Discovery {
    /// Sorted.
    seen: Vec<u32>,
    /// A process that everything of interest is younger than. Used for the first listing only.
    older_than_all: Option<u32>,
    last_pid: Option<u32>,
    /// Those that were given out and were not there at the last call.
    missing: Vec<u32>,
    list_at_ms: u64,
}

impl Discovery {
    /// Skips, unread, the processes that are older than `pid`: a busy machine has thousands.
    pub fn after(pid: u32) -> Discovery {
        Discovery { older_than_all: Some(pid), last_pid: Some(pid), list_at_ms: RESCAN_MS, ..Discovery::default() }
    }

    /// Makes the next call list `/proc` even if no pid seems to have been given out.
    pub fn look_again(&mut self) {
        self.list_at_ms = 0;
    }

    /// The processes that have appeared since the last call, oldest first. One that appears during a call may come twice.
    pub fn new_processes(&mut self, machine: &Machine, now_ms: u64) -> Vec<Newcomer> {
        let last_pid = machine.last_pid();
        let range = std::mem::replace(&mut self.last_pid, last_pid).zip(last_pid);
        let few = range.filter(|(before, last)| last.wrapping_sub(*before) <= MOST_TRIED && now_ms < self.list_at_ms);
        let mut newcomers = match few {
            Some((before, last)) => self.try_each(machine, before, last, now_ms),
            None => {
                let is_settled = range.is_some_and(|(before, last)| before == last);
                self.list_at_ms = now_ms + if is_settled { RESCAN_MS } else { SLOW_FORK_MS };
                self.list(machine)
            }
        };
        newcomers.sort_by_key(|newcomer| newcomer.start_ticks);
        newcomers
    }

    fn try_each(&mut self, machine: &Machine, before: u32, last: u32, now_ms: u64) -> Vec<Newcomer> {
        let mut newcomers = Vec::new();
        for pid in std::mem::take(&mut self.missing).into_iter().chain(before.saturating_add(1)..=last) {
            match machine.process(pid).stat() {
                // A thread has no signal for its parent.
                Some(stat) if stat.exit_signal == Some(-1) => {}
                Some(stat) => {
                    if let Err(place) = self.seen.binary_search(&pid) {
                        self.seen.insert(place, pid);
                    }
                    newcomers.push(newcomer(pid, stat));
                }
                None if pid > before => self.missing.push(pid),
                None => self.list_at_ms = self.list_at_ms.min(now_ms + SLOW_FORK_MS),
            }
        }
        newcomers
    }

    fn list(&mut self, machine: &Machine) -> Vec<Newcomer> {
        let Some(mut present) = machine.pids() else { return Vec::new() };
        present.sort_unstable();
        // Pids wrap around, so "younger" is a range on a circle.
        let range = self.older_than_all.take().and_then(|first| Some((first, machine.last_pid()?)));
        let is_young = |pid: u32| range.is_none_or(|(first, last)| pid.wrapping_sub(first) <= last.wrapping_sub(first));
        let unseen = present.iter().copied().filter(|pid| is_young(*pid) && self.seen.binary_search(pid).is_err());
        let newcomers = unseen.filter_map(|pid| Some(newcomer(pid, machine.process(pid).stat()?))).collect();
        (self.seen, self.missing) = (present, Vec::new());
        newcomers
    }
}

fn newcomer(pid: u32, stat: kernel::Stat) -> Newcomer {
    Newcomer {
        pid,
        parent: stat.ppid as u32,
        group: stat.pgrp as u32,
        start_ticks: stat.starttime,
        is_fork: kernel::is_forked_without_exec(&stat),
        faults: kernel::counters(&stat).faults,
        name: stat.comm,
        is_adopted: false,
    }
}
