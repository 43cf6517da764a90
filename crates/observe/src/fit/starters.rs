//! Pauses the process that starts the jobs, where too many of them wait already.

use super::pause_timeout::Others;
use super::plan::Plan;
use super::worker::{Leave, Worker};
use super::{Order, Scheduler};
use std::collections::BTreeSet;

impl Scheduler {
    /// Each waiting worker holds a little, and enough of them would fill the limit. Then no more are to be started.
    pub(super) fn hold_starters(&mut self, plan: &Plan, cores: u64) {
        let waiting = || plan.waiting.iter().filter_map(|pid| self.workers.get(pid));
        let just_started = || waiting().filter(|worker| worker.held_bytes < plan.pool_bytes / 16);
        let is_crowded = just_started().count() as u64 > cores.min(4)
            && just_started().map(|worker| worker.held_bytes).sum::<u64>() > plan.pool_bytes / 8;
        // A starter may also be who reads the workers' output, or hands them their work.
        let is_needed =
            self.others == Others::Blocked || self.workers.values().any(|each| each.leave > Leave::BeyondCores);
        let is_late = waiting().any(|worker| self.others.leave_after(worker.waited_ms, 0) > Leave::BeyondCores);
        let mut starters = BTreeSet::new();
        if is_crowded && !is_needed && !is_late {
            starters = self.ancestry.starters_of(&plan.waiting);
        }
        if self.running(plan).all(|worker| starters.contains(&worker.pid)) {
            starters.clear();
        }
        let is_paused = |pid: &&u32| self.workers.get(*pid).is_some_and(Worker::is_paused);
        let joining = starters.difference(&self.paused_starters).filter(|pid| !is_paused(pid));
        let leaving = self.paused_starters.difference(&starters).filter(|pid| !is_paused(pid));
        self.orders.extend(joining.map(|pid| (*pid, Order::Pause)).chain(leaving.map(|pid| (*pid, Order::Resume))));
        self.paused_starters = starters;
    }
}
