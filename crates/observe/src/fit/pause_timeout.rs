//! How long a paused worker waits for others that make no progress.
//!
//! Those others may be waiting for it: on a pipe, a lock, a socket, or in a loop. That cannot always be seen, so
//! every wait has an end, which is the sooner the more it looks like that.

use super::Scheduler;
use super::plan::Plan;
use super::worker::{Leave, Worker};
use std::cmp::Reverse;
use whykilled_diagnosis::evidence::Wait;

/// What the processes that are not paused are doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Others {
    /// Each waits for another process.
    Blocked,
    /// Some wait for a timer, the network, or something that cannot be told.
    Asleep,
    /// Some use a core or a disk.
    #[default]
    Working,
}

impl Others {
    /// Takes what each waits for, and whether it has children. A parent that sleeps is taken to wait for those.
    pub fn doing(waits: impl Iterator<Item = (Wait, bool)>) -> Others {
        let each = waits.map(|(wait, has_children)| match wait {
            Wait::Running | Wait::Uninterruptible => Others::Working,
            Wait::PipeRead | Wait::PipeWrite | Wait::FileLock => Others::Blocked,
            _ if has_children => Others::Blocked,
            _ => Others::Asleep,
        });
        each.max().unwrap_or(Others::Blocked)
    }

    /// What a worker may do that has waited this long. `life_ms` is how long the workers of this run tend to take.
    pub fn leave_after(self, waited_ms: u64, life_ms: u64) -> Leave {
        let (for_reserves_ms, for_ceiling_ms) = match self {
            Others::Blocked => (50, 1000),
            Others::Asleep => (life_ms.saturating_mul(2).max(2000), life_ms.saturating_mul(4).max(30_000)),
            Others::Working => (life_ms.saturating_mul(4).max(10_000), life_ms.saturating_mul(8).max(600_000)),
        };
        if waited_ms >= for_ceiling_ms {
            Leave::BeyondCeiling
        } else if waited_ms >= for_reserves_ms {
            Leave::BeyondReserves
        } else if waited_ms >= life_ms.max(1000) {
            Leave::BeyondCores
        } else {
            Leave::None
        }
    }
}

impl Scheduler {
    /// Only a worker from before a pause gives hope to it. An endless row of new ones could be polling for its end.
    pub(super) fn note_progress(&mut self, first_ms: u64) {
        for worker in self.workers.values_mut().filter(|worker| worker.paused_ms >= Some(first_ms)) {
            worker.waited_ms = 0;
        }
        self.others = Others::Working;
    }

    /// The workers that run under this plan, and that could end while the others wait.
    pub(super) fn running<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = &'a Worker> {
        let only_waits =
            |worker: &Worker| worker.is_lasting() || (worker.is_parent && worker.peak_bytes < self.least_bytes);
        self.workers.values().filter(move |worker| !plan.waiting.contains(&worker.pid) && !only_waits(worker))
    }

    /// Gives leave to one worker that has waited too long, and returns whether there was one.
    pub(super) fn end_long_wait(&mut self, plan: &Plan, room_bytes: i64) -> bool {
        let Some(largest) = self.running(plan).max_by_key(|worker| worker.held_bytes) else { return false };
        let timed = self.running(plan).filter(|worker| !worker.was_kept_waiting);
        let life_ms = timed.map(Worker::growing_ms).fold(self.history.longest_life_ms, u64::max);
        // Leave to use the reserves is of no use without room, and many that had it would all start at once.
        let is_useful = |leave: Leave| leave != Leave::BeyondReserves || room_bytes > plan.stride_bytes();
        let paused = plan.waiting.iter().filter_map(|pid| self.workers.get(pid)).filter(|worker| worker.is_paused());
        let due = paused.filter_map(|worker| {
            let leave = self.others.leave_after(worker.waited_ms, life_ms);
            (leave > worker.leave && is_useful(leave)).then_some((worker.pid, leave))
        });
        let closest = due.min_by_key(|(pid, _)| Reverse(self.ancestry.kinship(*pid, largest.pid)));
        let Some((pid, leave)) = closest else { return false };
        for worker in self.workers.values_mut().filter(|worker| !worker.is_paused()) {
            worker.was_kept_waiting |= leave > Leave::BeyondCores;
        }
        self.grant(pid, leave)
    }

    /// Gives leave to the first in line if nothing else would run, and returns whether it did.
    pub(super) fn keep_one_running(&mut self, plan: &Plan, room_bytes: i64) -> bool {
        let first = plan.waiting.first().filter(|_| self.running(plan).next().is_none());
        let leave = if room_bytes > plan.stride_bytes() { Leave::BeyondReserves } else { Leave::BeyondCeiling };
        first.is_some_and(|pid| self.grant(*pid, leave))
    }

    fn grant(&mut self, pid: u32, leave: Leave) -> bool {
        tracing::debug!(target: "whykilled::fit", pid, ?leave, others = ?self.others, "lets a worker go on");
        if leave > Leave::BeyondCores {
            self.note_progress(0);
        }
        self.workers.get_mut(&pid).map(|worker| (worker.leave, worker.left_ms) = (leave, self.now_ms)).is_some()
    }
}
