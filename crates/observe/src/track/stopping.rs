//! A stop of ours, from SIGTERM through SIGKILL to the last survivor: for a timeout, for memory, or on request.

use super::read_queue::{Chore, Sampling};
use super::{Action, Member, Tracker};
use std::cmp::Reverse;
use whykilled_diagnosis::evidence::{Stop, StopReason};

/// How often a tree that is being stopped is searched for survivors.
const SWEEP_MS: u64 = 20;
/// A process that SIGKILL has not ended by then is stuck in the kernel, and is left behind.
const UNKILLABLE_MS: u64 = 5000;

#[derive(Default)]
pub(super) struct Stopping {
    pub stop: Stop,
    /// The descendants that it is aimed at. Empty if it is aimed at the whole tree.
    pub victims: Vec<u32>,
    /// The most room that there has been below the limit since they were signalled.
    pub room_bytes: u64,
    tree_is_empty: bool,
    gave_up: bool,
    /// When SIGKILL follows, or, after that, when we give up.
    deadline_ms: u64,
    sweep_at_ms: u64,
}

impl Stopping {
    /// The stop, with how many it struck besides the largest.
    pub fn with_count(&self) -> Stop {
        let others = self.victims.len().saturating_sub(1) as u32;
        Stop { others_stopped: Some(others).filter(|count| *count > 0), ..self.stop.clone() }
    }
}

impl Tracker {
    /// The stop that we have begun, if any. For a run, only one of the whole tree counts.
    pub fn stop(&self) -> Option<&Stop> {
        self.stopping.as_ref().filter(|_| !self.is_stopping_descendants()).map(|stopping| &stopping.stop)
    }

    pub(super) fn is_stopping_tree(&self) -> bool {
        self.stopping.as_ref().is_some_and(|stopping| stopping.victims.is_empty())
    }

    /// Whether a run's guard is stopping some of its processes, and the command is to go on.
    pub(super) fn is_stopping_descendants(&self) -> bool {
        self.stopping.is_some() && !self.is_stopping_tree() && !self.is_sidecar()
    }

    /// Whether something outlived SIGKILL and was left behind.
    pub fn gave_up(&self) -> bool {
        self.stopping.as_ref().is_some_and(|stopping| stopping.gave_up)
    }

    /// Whether the command has ended, and after a stop of ours its whole tree.
    pub fn is_over(&self) -> bool {
        match self.stopping.as_ref().filter(|_| self.is_stopping_tree()) {
            Some(stopping) => stopping.gave_up || stopping.tree_is_empty,
            None => self.root_ending.is_some() && self.cancel_signal.is_none(),
        }
    }

    /// When a sample must be taken, so that a timeout, a stop or a silence can be acted on.
    pub(super) fn deadline_ms(&self) -> u64 {
        match &self.stopping {
            Some(stopping) if stopping.gave_up => u64::MAX,
            Some(stopping) if self.is_stopping_tree() => stopping.deadline_ms.min(stopping.sweep_at_ms),
            Some(stopping) => stopping.deadline_ms.min(self.commands_deadline_ms()),
            None => self.commands_deadline_ms(),
        }
    }

    fn commands_deadline_ms(&self) -> u64 {
        self.settings.timeout_ms.unwrap_or(u64::MAX).min(self.quiet.due_ms(&self.settings))
    }

    /// Ends the tree on request, after a last look for who belongs to it.
    pub(super) fn cancel(&mut self, signal: i32) {
        self.cancel_signal = Some(signal);
        self.demand_sample();
    }

    pub(super) fn is_killing_tree(&self) -> bool {
        self.stopping.as_ref().is_some_and(|each| each.victims.is_empty() && each.stop.signal == libc::SIGKILL)
    }

    /// Those that join a tree which is being killed must not allocate until the next sweep.
    pub(super) fn kill_latecomers(&mut self, pids: Vec<u32>) {
        if !pids.is_empty() && self.is_killing_tree() {
            self.actions.push(Action::Signal(pids, libc::SIGKILL));
        }
    }

    pub(super) fn sweep_soon(&mut self) {
        if let Some(stopping) = self.stopping.as_mut().filter(|stopping| stopping.victims.is_empty()) {
            stopping.sweep_at_ms = self.now_ms;
        }
    }

    /// Starts to end the tree with `stop.signal`, or moves a stop that is under way on to SIGKILL.
    pub(super) fn stop_tree(&mut self, stop: Stop) {
        self.retire_descendant_stop();
        if self.stopping.is_none() {
            self.begin_stop(Stopping { stop, sweep_at_ms: self.now_ms + 1, ..Stopping::default() });
        } else if stop.signal == libc::SIGKILL {
            self.escalate();
        }
    }

    pub(super) fn stop_descendants(&mut self, stop: Stop, victims: Vec<u32>, room_bytes: u64) {
        // Earlier victims have ended by now. Their report is slow to make, so it waits until the race is over.
        if self.is_sidecar() {
            let earlier = self.stopping.take().map(|stopping| self.evidence_of_stop(stopping));
            self.deaths.unreported_stops.extend(earlier);
        } else {
            self.retire_descendant_stop();
            stop.largest_pid.into_iter().for_each(|pid| self.tree.mark_suspect(pid));
        }
        self.begin_stop(Stopping { stop, victims, room_bytes, sweep_at_ms: u64::MAX, ..Stopping::default() });
    }

    /// Adds victims to a stop that has come to SIGKILL.
    pub(super) fn stop_also(&mut self, victims: Vec<u32>, room_bytes: u64) {
        if let Some(stopping) = &mut self.stopping {
            stopping.victims.extend(&victims);
            stopping.room_bytes = room_bytes;
            self.actions.push(Action::Signal(victims, libc::SIGKILL));
        }
    }

    /// What the victims that have not ended yet still hold.
    pub(super) fn held_by_victims(&self) -> u64 {
        let victims = self.stopping.as_ref().map_or(&[][..], |stopping| &stopping.victims);
        self.tree.alive().filter(|member| victims.contains(&member.pid)).map(Member::held_bytes).sum()
    }

    /// When the last victim was found to have ended. `None` while one runs.
    pub(super) fn victims_gone_ms(&self) -> Option<u64> {
        let gone_ms = |pid: &u32| self.tree.member(*pid).map_or(Some(0), |victim| victim.gone_ms);
        self.stopping.as_ref()?.victims.iter().map(gone_ms).try_fold(0, |latest, gone_ms| Some(gone_ms?.max(latest)))
    }

    fn begin_stop(&mut self, mut stopping: Stopping) {
        stopping.stop.at_ms = self.now_ms;
        tracing::debug!(target: "whykilled::track", "{:?}", stopping.stop);
        let signal = stopping.stop.signal;
        self.stopping = Some(stopping);
        self.move_on_to(signal);
        if self.is_stopping_tree() {
            self.end_fitting();
        }
        self.read_queue.add([Chore::Newcomers]);
    }

    pub(super) fn escalate(&mut self) {
        if self.stopping.as_ref().is_some_and(|stopping| stopping.stop.signal != libc::SIGKILL) {
            self.move_on_to(libc::SIGKILL);
        }
    }

    fn move_on_to(&mut self, signal: i32) {
        let Some(stopping) = &mut self.stopping else { return };
        let wait_ms = match (signal, stopping.victims.is_empty()) {
            (libc::SIGKILL, true) => UNKILLABLE_MS,
            // No run has to end, so there is nothing to give up on.
            (libc::SIGKILL, false) => u64::MAX,
            _ => self.settings.kill_after_ms,
        };
        (stopping.stop.signal, stopping.deadline_ms) = (signal, self.now_ms.saturating_add(wait_ms));
        if self.is_killing_tree() && self.is_vigilant() {
            self.halt_descendants();
        }
        self.signal(signal);
        if signal != libc::SIGKILL {
            // A stopped process acts on SIGTERM only once it runs.
            self.signal(libc::SIGCONT);
        }
    }

    /// A signal to a process that sleeps, as the command mostly does, wakes it and costs us the core. With many ready
    /// to run, they would fill the room before we had it back. So they are halted first, which their parents ignore.
    fn halt_descendants(&mut self) {
        let root = self.tree.root().map(|root| root.pid);
        let mut descendants: Vec<&Member> = self.tree.alive().filter(|member| Some(member.pid) != root).collect();
        if descendants.len() as u64 > self.surroundings.cores {
            // The large ones are the likeliest to be awake.
            descendants.sort_by_key(|member| Reverse(member.held_bytes()));
            self.actions.push(Action::Signal(descendants.iter().map(|member| member.pid).collect(), libc::SIGSTOP));
        }
    }

    /// The command goes first, so that it does not live to report its children's deaths as its own failure.
    fn signal(&mut self, signal: i32) {
        let Some(stopping) = &self.stopping else { return };
        let root = self.tree.root().map(|root| root.pid);
        let others = self.tree.alive().map(|member| member.pid).filter(|pid| Some(*pid) != root);
        let pids = match &stopping.victims[..] {
            [] => root.filter(|_| self.root_ending.is_none()).into_iter().chain(others).collect(),
            victims => others.filter(|pid| victims.contains(pid)).collect(),
        };
        self.actions.push(Action::Signal(pids, signal));
    }

    /// Acts on whatever waited for this sample.
    pub(super) fn keep_deadlines(&mut self, sample: &Sampling) {
        if !sample.is_demanded {
            return;
        }
        if let Some(signal) = self.cancel_signal.take() {
            return self.stop_tree(Stop { reason: StopReason::Cancelled, signal, ..Stop::default() });
        }
        let now_ms = self.now_ms;
        let is_due = sample.started_ms >= self.deadline_ms() && !self.read_queue.is_concluding;
        if is_due && !self.is_stopping_tree() && self.root_ending.is_none() && now_ms >= self.commands_deadline_ms() {
            self.read_queue.add([Chore::Limits, Chore::Waits]);
        }
        let Some(stopping) = self.stopping.as_mut().filter(|_| is_due) else { return };
        let is_empty = self.tree.alive().next().is_none();
        if stopping.victims.is_empty() {
            stopping.tree_is_empty = is_empty && sample.follows_root;
            let is_certain = sample.follows_root || self.root_ending.is_none();
            let pause_ms = if is_certain { SWEEP_MS.min(now_ms - stopping.stop.at_ms + 1) } else { 0 };
            stopping.sweep_at_ms = now_ms + pause_ms;
        }
        match (stopping.stop.signal == libc::SIGKILL, now_ms >= stopping.deadline_ms) {
            (true, true) => stopping.gave_up = !stopping.tree_is_empty,
            (true, false) => self.signal(libc::SIGKILL),
            (false, true) if !stopping.tree_is_empty => {
                let is_needed = stopping.victims.is_empty()
                    || stopping.victims.iter().any(|pid| self.tree.member(*pid).is_some_and(Member::is_alive));
                if is_needed { self.escalate() } else { stopping.deadline_ms = u64::MAX }
            }
            (false, _) => {}
        }
    }

    /// Stops the tree if its time is up. What it was doing must have been noted just before.
    pub(super) fn keep_timeout(&mut self) -> bool {
        let timeout_ms = self.settings.timeout_ms.filter(|timeout_ms| self.now_ms >= *timeout_ms);
        if timeout_ms.is_some() && self.root_ending.is_none() {
            self.stop_tree(Stop { reason: StopReason::Timeout, signal: libc::SIGTERM, timeout_ms, ..Stop::default() });
        }
        timeout_ms.is_some()
    }
}
