//! When to look next: sooner as headroom shrinks, later when nothing moves.

use super::guard::LimitGuard;
use crate::observe::{Change, Headroom};
use std::time::Duration;
use whykilled_diagnosis::units::MIB;

/// A command that ends sooner than this is never sampled, and costs next to nothing.
const FIRST_MS: u64 = 3;
const BUSY_MS: u64 = 25;
/// An installer creeps for most of its run, and each wake-up costs it a third of a millisecond.
const CREEPING_MS: u64 = 100;
const IDLE_MS: u64 = 500;

/// The schedule of samples, which read every process, and of glances, which read only the cgroup.
pub struct Pace {
    /// When the next sample is due.
    pub sample_at_ms: u64,
    /// When the next glance is due.
    pub glance_at_ms: u64,
    pause_ms: u64,
    /// The earliest that the cost of the last sample allows another.
    rested_at_ms: u64,
    sampled_held_bytes: u64,
    glanced_held_bytes: u64,
    moved_at_ms: u64,
}

impl Default for Pace {
    fn default() -> Pace {
        Pace {
            sample_at_ms: FIRST_MS,
            glance_at_ms: u64::MAX,
            pause_ms: FIRST_MS,
            rested_at_ms: 0,
            sampled_held_bytes: 0,
            glanced_held_bytes: 0,
            moved_at_ms: 0,
        }
    }
}

impl Pace {
    /// Plans the next sample after one that took `cost` of CPU time.
    pub fn sampled(&mut self, now_ms: u64, cost: Duration, change: Change, headroom: Option<&Headroom>) {
        let busy_ms = (now_ms / 3).clamp(FIRST_MS, BUSY_MS);
        let longest_ms = match change {
            Change::Marked => busy_ms,
            Change::Creep => CREEPING_MS,
            Change::None => IDLE_MS,
        };
        self.pause_ms = (self.pause_ms + self.pause_ms / 2).clamp(busy_ms, longest_ms);
        // However many processes there are, sampling takes about 3% of a core, and less when they are idle.
        let affordable_ms = (cost * if change == Change::None { 150 } else { 30 }).as_millis() as u64;
        // The first looks at a process are the dearest, and say nothing about the later ones.
        self.sample_at_ms = now_ms + self.pause_ms.max(affordable_ms.min(now_ms.max(BUSY_MS)));
        self.rested_at_ms = now_ms + (cost * 2).as_millis() as u64;
        self.sampled_held_bytes = headroom.map_or(0, |headroom| headroom.held_bytes);
    }

    /// Brings the next sample forward to `pause_ms` from now, as far as its cost allows.
    pub fn hurry(&mut self, now_ms: u64, pause_ms: u64) {
        self.sample_at_ms = self.sample_at_ms.min(now_ms.saturating_add(pause_ms).max(self.rested_at_ms));
    }

    /// Something happened, such as output or an exit, so the tree may not be idle any more.
    pub fn stir(&mut self, now_ms: u64) {
        let rest_ms = self.rested_at_ms.saturating_sub(now_ms);
        self.hurry(now_ms, CREEPING_MS.max(rest_ms * 15));
    }

    /// Plans the next glance. If the cgroup has moved far since the last sample, that makes one due.
    pub fn glanced(&mut self, now_ms: u64, headroom: Option<&Headroom>, guarding: bool) {
        let Some(headroom) = headroom else {
            self.glance_at_ms = u64::MAX;
            return;
        };
        if headroom.held_bytes.abs_diff(self.glanced_held_bytes) > MIB / 2 {
            (self.glanced_held_bytes, self.moved_at_ms) = (headroom.held_bytes, now_ms);
        }
        if headroom.held_bytes.abs_diff(self.sampled_held_bytes) > (headroom.room_bytes / 4).clamp(MIB, 32 * MIB) {
            self.hurry(now_ms, 0);
        }
        let pause_ms = match (guarding, now_ms < self.moved_at_ms + 250) {
            (true, _) => LimitGuard::pause_ms(headroom.room_bytes),
            (false, true) => LimitGuard::pause_ms(headroom.room_bytes).max(2),
            // Only the last checkpoint depends on it, and `memory.events` wakes us as well.
            (false, false) => (LimitGuard::pause_ms(headroom.room_bytes) * 2).max(25),
        };
        self.glance_at_ms = now_ms.saturating_add(pause_ms);
    }
}

/// The CPU time of this thread. A sample's cost is measured by it, since being throttled is not a cost of ours.
pub fn thread_time() -> Duration {
    nix::time::clock_gettime(nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_grows_while_little_changes_and_is_short_again_at_once() {
        let mut pace = Pace { sample_at_ms: 1000, ..Pace::default() };
        let mut pause_after = |change| {
            let now_ms = pace.sample_at_ms;
            pace.sampled(now_ms, Duration::ZERO, change, None);
            pace.sample_at_ms - now_ms
        };
        assert_eq!([Change::Creep; 6].map(&mut pause_after), [25, 37, 55, 82, 100, 100]);
        assert_eq!([Change::None; 5].map(&mut pause_after), [150, 225, 337, 500, 500]);
        assert_eq!([Change::Creep, Change::Marked].map(&mut pause_after), [100, 25]);
    }
}
