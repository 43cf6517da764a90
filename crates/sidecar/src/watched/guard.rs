//! `--guard`: stops the largest child before the kernel takes the whole container.

use super::Watched;
use crate::outlet::Outlet;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use whykilled_diagnosis::diagnose;
use whykilled_diagnosis::evidence::{Ending, Stop};
use whykilled_diagnosis::units::size;
use whykilled_runner::{Action, Headroom, LimitGuard, Member};

/// SIGKILL follows an unheeded SIGTERM after this long, or sooner if the room runs out.
const KILL_AFTER_MS: u64 = 10_000;
/// The cgroup's figures lag a little behind a death, and a second child must not be stopped for the first one's memory.
const LAG_MS: u64 = 50;

#[derive(Default)]
pub(super) struct Guard {
    limit: LimitGuard,
    /// The stop that is under way or not yet reported.
    stop: Option<Stop>,
    /// When to search for a child to stop again, after there was none.
    search_ms: u64,
    said_helpless: bool,
}

impl Watched {
    pub(super) fn pending_stop(&self) -> Option<&Stop> {
        self.guard.as_ref()?.stop.as_ref()
    }

    /// Acts on the last glance. Returns whether the limit is so close that nothing slow may be done.
    pub(super) fn keep_guard(&mut self, outlet: &mut Outlet) -> bool {
        let (now_ms, is_running) = (self.observer.now_ms(), self.is_running());
        let Some((guard, headroom)) = self.guard.as_mut().zip(self.observer.headroom).filter(|_| is_running) else {
            return false;
        };
        let action = guard.limit.judge(now_ms, &headroom);
        let is_racing = guard.limit.is_racing(now_ms, &headroom);
        let victim = guard.stop.as_ref().and_then(|stop| self.observer.tree.member(stop.largest_pid?));
        match (&mut guard.stop, victim.map(|victim| (victim.pid, victim.gone_ms))) {
            (Some(stop), Some((pid, None))) => {
                // No other child is stopped while this one is still ending.
                let is_overdue = action == Action::Kill || now_ms >= stop.at_ms + KILL_AFTER_MS;
                if stop.signal != libc::SIGKILL && is_overdue {
                    stop.signal = libc::SIGKILL;
                    let _ = kill(Pid::from_raw(pid as i32), Signal::SIGKILL);
                }
            }
            (_, Some((_, Some(gone_ms)))) if now_ms < gone_ms + LAG_MS => {}
            _ if action != Action::None && now_ms >= guard.search_ms => self.stop_largest_child(action, outlet),
            _ => {}
        }
        is_racing
    }

    fn stop_largest_child(&mut self, action: Action, outlet: &mut Outlet) {
        self.sample();
        let now_ms = self.observer.now_ms();
        let is_tight = |headroom: &Headroom| {
            self.guard.as_mut().is_some_and(|guard| guard.limit.judge(now_ms, headroom) != Action::None)
        };
        let Some(headroom) = self.observer.headroom.filter(is_tight) else { return };
        let children = self.observer.tree.alive().filter(|member| member.pid != self.identity.pid && member.pid != 1);
        let largest = children.max_by_key(|child| child.held_bytes());
        let largest = largest.filter(|child| child.held_bytes() >= LimitGuard::least_worth_stopping(&headroom));
        let stop = Stop { at_ms: now_ms, largest_pid: largest.map(|child| child.pid), ..action.stop(&headroom) };
        let sent = stop.largest_pid.map(|pid| kill(Pid::from_raw(pid as i32), Signal::try_from(stop.signal)?));
        if sent != Some(Ok(())) {
            let why = match sent {
                Some(Err(nix::errno::Errno::ESRCH)) => return,
                Some(Err(errno)) => format!("its largest child cannot be stopped: {}", errno.desc()),
                _ => "no child holds enough to be worth stopping. The first process is never stopped".to_owned(),
            };
            return self.give_up(&headroom, &why, outlet);
        }
        // An earlier victim that was still held back has ended by now.
        self.report_stop(outlet);
        self.observer.note_strike();
        if let Some(guard) = &mut self.guard {
            guard.stop = Some(stop);
        }
    }

    fn give_up(&mut self, headroom: &Headroom, why: &str, outlet: &mut Outlet) {
        let Some(guard) = &mut self.guard else { return };
        guard.search_ms = self.observer.now_ms() + ((self.sample_cost * 20).as_millis() as u64).max(5);
        if !std::mem::replace(&mut guard.said_helpless, true) {
            let (title, limit) = (self.identity.title(), size(headroom.limit_bytes));
            outlet.trouble(format!("{title} is about to reach its {limit} limit, and --guard cannot help: {why}"));
        }
    }

    /// Reports the pending stop, if there is one, as the death of its victim.
    pub(super) fn report_stop(&mut self, outlet: &mut Outlet) {
        let Some(stop) = self.guard.as_mut().and_then(|guard| guard.stop.take()) else { return };
        let Some(pid) = stop.largest_pid else { return };
        let has_status = self.observer.tree.member(pid).and_then(|victim: &Member| victim.status).is_some();
        let evidence = self.evidence(pid, if has_status { Ending::Ended } else { Ending::Failed }, Some(stop));
        self.descendants.remove(&pid);
        self.report_child(diagnose(&evidence), outlet);
    }
}
