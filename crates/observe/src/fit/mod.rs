//! The scheduler of `--fit`: sizes and states in, pauses and resumptions out. It reads no file and no clock.
//!
//! A paused process keeps its memory. So the work is to pause early, while that is little, on a [`forecast`] of what
//! each worker will take. The [`plan`] turns forecasts into who waits, and [`patience`] ends every wait some day.

mod ancestry;
mod forecast;
mod history;
mod pause_log;
mod pause_timeout;
mod plan;
#[cfg(test)]
mod simulation;
mod starters;
mod worker;

use crate::snapshot::RunState;
use ancestry::Ancestry;
use history::History;
use pause_log::PauseLog;
use pause_timeout::Others;
use plan::Means;
use std::collections::{BTreeMap, BTreeSet};
use whykilled_diagnosis::evidence::{Fit, Wait};
use whykilled_diagnosis::text::KnownSecrets;
use whykilled_diagnosis::units::MIB;
use worker::{Leave, Worker};

/// Looks are further apart than this only if we were stopped ourselves, and that is nobody's wait.
const LONGEST_STEP_MS: u64 = 500;
/// A signal takes effect within this time.
const SETTLING_MS: u64 = 20;

/// One living process of the run.
#[derive(Clone, Copy)]
pub(crate) struct Process<'a> {
    pub pid: u32,
    pub parent: Option<u32>,
    pub name: &'a str,
    pub held_bytes: u64,
}

/// The run at one moment.
pub(crate) struct View<'a> {
    pub now_ms: u64,
    /// What the run should stay below, and what counts against that now.
    pub ceiling_bytes: u64,
    pub used_bytes: u64,
    pub cores: u64,
    /// Whether memory goes so fast, and looks come so late, that a new process could be large before it is seen to grow.
    pub is_outpaced: bool,
    /// Whether all were just found alive. Otherwise a job that has ended may be listed beside its successor.
    pub is_fresh: bool,
    pub processes: &'a [Process<'a>],
}

/// What is to be done to a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Pause,
    Resume,
}

#[derive(Default)]
pub(crate) struct Scheduler {
    workers: BTreeMap<u32, Worker>,
    /// Processes that are paused so that they start no more jobs.
    paused_starters: BTreeSet<u32>,
    ancestry: Ancestry,
    history: History,
    pause_log: PauseLog,
    others: Others,
    /// Those that have not been taken yet. A later one replaces an earlier.
    orders: BTreeMap<u32, Order>,
    now_ms: u64,
    slack_bytes: u64,
    /// What a process must hold to be a worker.
    least_bytes: u64,
    /// The workers that may have been another program when they were last read.
    unnamed: Vec<u32>,
}

impl Scheduler {
    /// Takes the sizes of all processes, and plans anew.
    pub fn look(&mut self, view: &View<'_>) {
        let passed_ms = view.now_ms.saturating_sub(self.now_ms).min(LONGEST_STEP_MS);
        self.now_ms = view.now_ms;
        self.pause_log.pass(passed_ms, &self.workers, view.cores);
        self.workers.values_mut().for_each(|worker| worker.waited_ms += passed_ms);
        let earlier = std::mem::replace(&mut self.ancestry, Ancestry::of(view.processes));
        self.take_sizes(view, &earlier);
        if view.is_fresh {
            self.note_crowd(view);
        }

        let room_bytes = view.ceiling_bytes.checked_signed_diff(view.used_bytes).unwrap_or(0);
        let means = Means { now_ms: view.now_ms, room_bytes, cores: view.cores, is_outpaced: view.is_outpaced };
        let mut plan = plan::plan(&self.workers, &self.history, means);
        for give_leave in [Scheduler::end_long_wait, Scheduler::keep_one_running] {
            if give_leave(self, &plan, room_bytes) {
                plan = plan::plan(&self.workers, &self.history, means);
            }
        }
        self.slack_bytes = plan.slack_bytes;
        self.hold_starters(&plan, view.cores);
        for pid in self.workers.keys().copied().collect::<Vec<u32>>() {
            self.set_paused(pid, plan.waiting.contains(&pid));
        }
    }

    fn take_sizes(&mut self, view: &View<'_>, earlier: &Ancestry) {
        self.least_bytes = (view.ceiling_bytes / 256).clamp(2 * MIB, 8 * MIB);
        let ended: Vec<u32> = self.workers.keys().copied().filter(|pid| !self.ancestry.contains(*pid)).collect();
        ended.into_iter().for_each(|pid| self.retire(pid));
        self.paused_starters.retain(|pid| self.ancestry.contains(*pid));
        for process in view.processes {
            self.take_size(process, view.is_outpaced && !earlier.contains(process.pid));
        }
        let parents: BTreeSet<u32> = self.workers.keys().flat_map(|pid| self.ancestry.ancestors(*pid)).collect();
        self.workers.values_mut().for_each(|worker| worker.is_parent = parents.contains(&worker.pid));
    }

    fn note_crowd(&mut self, view: &View<'_>) {
        let in_workers: u64 = self.workers.values().map(|worker| worker.held_bytes).sum();
        let is_job = |each: &&Worker| each.peak_bytes >= self.least_bytes || (each.is_paused() && !each.is_parent);
        let count = self.workers.values().filter(is_job).count();
        self.pause_log.note_crowd(count, view.used_bytes.saturating_sub(in_workers));
    }

    /// A suspect is taken for a worker whatever its size, until it has turned out small.
    fn take_size(&mut self, process: &Process<'_>, is_suspect: bool) {
        let Process { pid, name, held_bytes, .. } = *process;
        if self.workers.get(&pid).is_some_and(|worker| worker.has_turned_out_small(process, self.least_bytes)) {
            self.set_paused(pid, false);
            self.workers.remove(&pid);
        }
        if held_bytes < self.least_bytes && !is_suspect && !self.workers.contains_key(&pid) {
            return;
        }
        let worker = self.workers.entry(pid).or_insert_with(|| Worker::new(process, self.now_ms));
        if worker.name != name {
            worker.name = name.to_owned();
        }
        if worker.peak_bytes < self.least_bytes && held_bytes >= self.least_bytes {
            self.unnamed.push(pid);
        }
        if worker.note_size(held_bytes, self.now_ms) && !worker.is_paused() {
            let first_ms = worker.first_ms;
            self.note_progress(first_ms);
        }
    }

    fn retire(&mut self, pid: u32) {
        self.set_paused(pid, false);
        let Some(worker) = self.workers.remove(&pid).filter(|each| each.peak_bytes >= self.least_bytes) else { return };
        self.history.learn(&worker.name, worker.peak_bytes, if worker.was_kept_waiting { 0 } else { worker.worked_ms });
        self.pause_log.note_ended(&worker);
        self.note_progress(worker.first_ms);
        // Those that were there before it ended were not waiting for it after all, or have no more reason to.
        let earlier = self.workers.values_mut().filter(|other| other.left_ms >= worker.first_ms);
        earlier.for_each(|other| other.leave = other.leave.min(Leave::BeyondCores));
    }

    fn set_paused(&mut self, pid: u32, is_paused: bool) {
        let Some(worker) = self.workers.get_mut(&pid) else { return };
        worker.is_admitted |= !is_paused;
        if is_paused == worker.is_paused() {
            return;
        }
        if is_paused {
            worker.pause(self.now_ms);
        } else {
            self.pause_log.note_pause(worker, self.now_ms);
            worker.resume(self.now_ms);
        }
        if !self.paused_starters.contains(&pid) {
            self.orders.insert(pid, if is_paused { Order::Pause } else { Order::Resume });
        }
    }

    /// Takes the states of [`Scheduler::watched`].
    pub fn absorb_states(&mut self, states: &[(u32, RunState)], now_ms: u64) {
        self.now_ms = now_ms.max(self.now_ms);
        for (pid, state) in states {
            let worker = self.workers.get_mut(pid);
            let paused_ms = worker.as_ref().and_then(|worker| worker.paused_ms);
            let has_new_signal = worker.map_or(state.is_signalled, |worker| worker.note_state(state, now_ms));
            if has_new_signal && self.paused_starters.remove(pid) && paused_ms.is_none() {
                self.orders.insert(*pid, Order::Resume);
            } else if has_new_signal {
                // A stopped process acts on a signal only once it runs.
                self.set_paused(*pid, false);
            } else if !state.is_stopped && paused_ms.is_some_and(|paused_ms| now_ms > paused_ms + SETTLING_MS) {
                // Someone has continued it, as `fg` does to a whole job.
                self.orders.insert(*pid, Order::Pause);
            }
        }
        if self.workers.values().any(|worker| !worker.is_paused() && !worker.is_parent && worker.is_busy()) {
            self.others = Others::Working;
        }
    }

    /// Takes what each of [`Scheduler::suspects`] is waiting for.
    pub fn absorb_waits(&mut self, waits: impl Iterator<Item = (u32, Wait)>) {
        self.others = Others::doing(waits.map(|(pid, wait)| (wait, self.ancestry.has_children(pid))));
    }

    /// A pause was not possible.
    pub fn absorb_refusal(&mut self, pid: u32) {
        if let Some(worker) = self.workers.get_mut(&pid) {
            worker.put_out_of_reach(self.now_ms);
        }
    }

    /// The limit is at hand. Pauses those that grow without leave to, and returns whether there were any.
    pub fn hold_all(&mut self, now_ms: u64) -> bool {
        self.now_ms = now_ms.max(self.now_ms);
        if self.workers.values().filter(|worker| !worker.is_lasting()).count() < 2 {
            return false;
        }
        let grows =
            |each: &&Worker| !each.is_paused() && each.can_be_held(now_ms) && each.leave != Leave::BeyondCeiling;
        let growing: Vec<u32> = self.workers.values().filter(grows).map(|worker| worker.pid).collect();
        growing.iter().for_each(|pid| self.set_paused(*pid, true));
        !growing.is_empty()
    }

    /// Resumes everything.
    pub fn release(&mut self, now_ms: u64) {
        self.now_ms = now_ms.max(self.now_ms);
        self.workers.keys().copied().collect::<Vec<u32>>().into_iter().for_each(|pid| self.set_paused(pid, false));
        self.orders.extend(std::mem::take(&mut self.paused_starters).into_iter().map(|pid| (pid, Order::Resume)));
    }

    pub fn take_orders(&mut self) -> BTreeMap<u32, Order> {
        std::mem::take(&mut self.orders)
    }

    /// A worker whose name should be read again.
    pub fn take_unnamed(&mut self) -> Option<u32> {
        self.unnamed.retain(|pid| self.workers.contains_key(pid));
        self.unnamed.pop()
    }

    /// The processes whose states are wanted.
    pub fn watched(&self) -> Vec<u32> {
        let starters = self.paused_starters.iter().filter(|pid| !self.workers.contains_key(pid));
        self.workers.keys().chain(starters).copied().collect()
    }

    /// While workers wait and none of those that run is busy: the processes that may be waiting for them.
    pub fn suspects(&self) -> Option<Vec<u32>> {
        let has_waited = self.workers.values().any(|worker| worker.is_paused() && worker.waited_ms >= SETTLING_MS);
        let is_working = |worker: &Worker| !worker.is_paused() && !worker.is_parent && worker.is_busy();
        (has_waited && !self.workers.values().any(is_working))
            .then(|| self.ancestry.pids().filter(|pid| !self.is_paused(*pid)).collect())
    }

    pub fn is_paused(&self, pid: u32) -> bool {
        self.paused_starters.contains(&pid) || self.workers.get(&pid).is_some_and(Worker::is_paused)
    }

    pub fn is_holding(&self) -> bool {
        self.workers.values().any(Worker::is_paused)
    }

    /// What the run may grow by before a plan could change.
    pub fn slack_bytes(&self) -> u64 {
        self.slack_bytes
    }

    /// What the paused workers hold, other than the largest of all.
    pub fn paused_bytes(&self) -> u64 {
        let largest = self.workers.values().max_by_key(|worker| worker.held_bytes).map(|worker| worker.pid);
        let paused = self.workers.values().filter(|worker| worker.is_paused() && Some(worker.pid) != largest);
        paused.map(|worker| worker.held_bytes).sum()
    }

    pub fn evidence(&self, secrets: &KnownSecrets) -> Fit {
        self.pause_log.evidence(&self.workers, self.now_ms, secrets)
    }
}
