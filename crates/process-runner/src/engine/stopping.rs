//! Ending the whole tree: for a timeout, for memory, or because the caller has gone.

use super::guard::{Action, LimitGuard};
use super::{Engine, Host};
use crate::checkpoint::Situation;
use crate::observe::Headroom;
use crate::sys;
use whykilled_diagnosis::evidence::{Stop, StopReason};
use whykilled_diagnosis::units::millis;

/// How often a tree that is being stopped is searched for survivors.
const SWEEP_MS: u64 = 20;
/// A process that SIGKILL has not ended by then is stuck in the kernel, and is left behind.
const UNKILLABLE_MS: u64 = 5000;

/// How far the fastest allocator may get past `--memory`. With none, a run just below it would be sampled flat out.
const OVERSHOOT_BYTES: u64 = 12 << 20;

/// A stop that is under way.
pub(crate) struct Stopping {
    pub stop: Stop,
    pub tree_is_empty: bool,
    pub gave_up: bool,
    /// When SIGKILL follows, or, after that, when we give up.
    deadline_ms: u64,
    sweep_at_ms: u64,
}

impl Engine {
    pub(super) fn next_deadline_ms(&self) -> u64 {
        match &self.stopping {
            Some(stopping) => stopping.deadline_ms.min(stopping.sweep_at_ms),
            None => self.options.timeout.map_or(u64::MAX, millis),
        }
    }

    /// Starts to end the tree with `stop.signal`, or moves a stop that is under way on to SIGKILL.
    pub fn stop(&mut self, stop: Stop) {
        let now_ms = self.observer.now_ms();
        let signal = stop.signal;
        let wait_ms = if signal == libc::SIGKILL { UNKILLABLE_MS } else { millis(self.options.kill_after) };
        let deadline_ms = now_ms.saturating_add(wait_ms);
        match &mut self.stopping {
            Some(stopping) if stopping.stop.signal == libc::SIGKILL || signal != libc::SIGKILL => return,
            Some(stopping) => (stopping.stop.signal, stopping.deadline_ms) = (signal, deadline_ms),
            None => {
                let stop = Stop { at_ms: now_ms, ..stop };
                self.stopping =
                    Some(Stopping { stop, tree_is_empty: false, gave_up: false, deadline_ms, sweep_at_ms: now_ms + 1 });
            }
        }
        self.signal_tree(signal);
        if signal != libc::SIGKILL {
            // A stopped process acts on SIGTERM only once it runs.
            self.signal_tree(libc::SIGCONT);
        }
    }

    /// Ends the tree because the caller asks for that, after a last look for who belongs to it.
    pub fn cancel(&mut self, signal: i32, host: &dyn Host) {
        self.discovery.look_again();
        self.sample(host);
        self.stop(Stop { reason: StopReason::Cancelled, signal, ..Stop::default() });
    }

    /// The command goes first, so that it does not live to report its children's deaths as its own failure.
    fn signal_tree(&self, signal: i32) {
        let mut pids: Vec<u32> = self.observer.tree.alive().map(|member| member.pid).collect();
        pids.extend(self.enforcement.cgroup.iter().flat_map(|cgroup| cgroup.processes()));
        pids.sort_unstable();
        pids.dedup();
        pids.retain(|pid| *pid != self.root);
        for pid in (!self.root_has_ended()).then_some(self.root).into_iter().chain(pids) {
            sys::send_signal(pid as i32, signal);
        }
    }

    pub(super) fn keep_deadlines(&mut self, host: &mut dyn Host) {
        let now_ms = self.observer.now_ms();
        if now_ms < self.next_deadline_ms() {
            return;
        }
        // The command's exit is read first: once it has ended, whatever it started is there to be found.
        self.check_root();
        self.discovery.look_again();
        self.sample(host);
        let Some(stopping) = &mut self.stopping else {
            if !self.root_has_ended() {
                self.note_stall();
                let timeout_ms = self.options.timeout.map(millis);
                self.stop(Stop { reason: StopReason::Timeout, signal: libc::SIGTERM, timeout_ms, ..Stop::default() });
            }
            return;
        };
        stopping.tree_is_empty = self.observer.tree.alive().next().is_none();
        stopping.sweep_at_ms = now_ms + SWEEP_MS.min(now_ms - stopping.stop.at_ms + 1);
        match (stopping.stop.signal == libc::SIGKILL, now_ms >= stopping.deadline_ms) {
            (true, true) => stopping.gave_up = true,
            (true, false) => self.signal_tree(libc::SIGKILL),
            (false, true) if !stopping.tree_is_empty => self.stop(Stop { signal: libc::SIGKILL, ..Stop::default() }),
            (false, _) => {}
        }
    }

    /// Applies `--memory` without a cgroup, and `--guard`. Returns whether a limit is so close that nothing slow may be done.
    pub(super) fn enforce_memory(&mut self, host: &mut dyn Host) -> bool {
        let now_ms = self.observer.now_ms();
        if let Some(budget) = self.enforcement.budget_bytes {
            let held = self.observer.tree.held_bytes();
            self.pace.hurry(now_ms, LimitGuard::pause_ms(budget.saturating_sub(held).saturating_add(OVERSHOOT_BYTES)));
            if held > budget {
                let (reason, limit_bytes, used_bytes) = (StopReason::MemoryBudget, Some(budget), Some(held));
                let stop = Stop { reason, signal: libc::SIGKILL, limit_bytes, used_bytes, ..Stop::default() };
                self.stop_for_memory(stop, host);
            }
        }
        let Some(headroom) = self.observer.headroom.filter(|_| self.options.guard) else { return false };
        let action = self.guard.judge(now_ms, &headroom);
        if action != Action::None && self.stopping.is_none() {
            self.sample(host);
        }
        let shared_limit = (self.enforcement.cgroup.is_none() || headroom.is_ancestors).then_some(headroom.limit_bytes);
        let tree = &self.observer.tree;
        let largest_pid = tree.largest().map(|member| member.pid);
        self.claim.update(shared_limit, tree.held_bytes(), largest_pid, self.observer.tmpfs_bytes());
        if action != Action::None && self.stopping_would_help(&headroom) {
            self.stop_for_memory(action.stop(&headroom), host);
        }
        self.guard.is_racing(now_ms, &headroom)
    }

    /// A small command is not stopped, nor one of a host's several runs while another holds more.
    fn stopping_would_help(&mut self, headroom: &Headroom) -> bool {
        if !self.claim.take_turn(LimitGuard::least_worth_stopping(headroom)) {
            return false;
        }
        if self.stopping.is_some() {
            return true;
        }
        // The turn may have come because a larger run has just ended, and `headroom` is from before that.
        self.observer.glance();
        let now_ms = self.observer.now_ms();
        let is_still_near = self.observer.headroom.is_none_or(|now| self.guard.judge(now_ms, &now) != Action::None);
        if !is_still_near {
            self.claim.pass();
        }
        is_still_near
    }

    fn stop_for_memory(&mut self, stop: Stop, host: &mut dyn Host) {
        let (is_first, signal) = (self.stopping.is_none(), stop.signal);
        self.stop(Stop { largest_pid: self.observer.tree.largest().map(|member| member.pid), ..stop });
        if is_first {
            self.observer.note_strike();
            if self.checkpoints.is_in_use() && signal == libc::SIGKILL {
                // The race may still be lost, and then this is all that remains.
                self.write_checkpoint(Situation { now_ms: self.observer.now_ms(), ..Situation::default() }, host);
            }
        }
    }
}
