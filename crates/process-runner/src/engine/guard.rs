//! Decides when to stop a command that is about to take its container over the limit.

use crate::observe::Headroom;
use std::collections::VecDeque;
use whykilled_diagnosis::evidence::{Stop, StopReason};
use whykilled_diagnosis::units::MIB;

/// How long it may take from an allocation to our SIGKILL landing, on a busy machine.
const REACTION_MS: f64 = 30.0;
/// How long a program should get to end by itself.
const GRACE_MS: f64 = 2000.0;
/// With less than this to go, SIGTERM would only use up the margin.
const LEAST_GRACE_MS: f64 = 250.0;
/// With less than this to go, a checkpoint or a report could cost the race.
const RACING_MS: f64 = 150.0;

/// What the guard wants done, in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    /// Nothing.
    None,
    /// There is time for SIGTERM.
    Terminate,
    /// There is not.
    Kill,
}

impl Action {
    /// The stop that carries it out against the limit of `headroom`. The caller adds the time and the victim.
    pub fn stop(self, headroom: &Headroom) -> Stop {
        Stop {
            reason: StopReason::SurroundingLimit,
            signal: if self == Action::Kill { libc::SIGKILL } else { libc::SIGTERM },
            limit_bytes: Some(headroom.limit_bytes),
            used_bytes: Some(headroom.held_bytes),
            limit_is_ancestors: headroom.is_ancestors,
            ..Stop::default()
        }
    }
}

/// Follows the use of a cgroup and how fast it grows.
#[derive(Default)]
pub struct LimitGuard {
    /// Times and held bytes over about the last second, oldest first.
    readings: VecDeque<(u64, u64)>,
}

impl LimitGuard {
    /// Takes a reading, and says what it calls for.
    pub fn judge(&mut self, now_ms: u64, headroom: &Headroom) -> Action {
        while self.readings.len() > 1 && self.readings.get(1).is_some_and(|(at, _)| at + 1000 < now_ms) {
            self.readings.pop_front();
        }
        let rate = self.bytes_per_ms(now_ms, headroom.held_bytes);
        if self.readings.back().is_none_or(|(at, _)| now_ms >= at + 4) {
            self.readings.push_back((now_ms, headroom.held_bytes));
        }
        // The margin is capped so that a job which climbs fast to 85% of its limit and stays there is left alone.
        let most = (headroom.limit_bytes / 9) as f64;
        let base = (headroom.limit_bytes / 50).max(4 * MIB) as f64;
        let room = headroom.room_bytes as f64;
        if room >= most.min(base + rate * GRACE_MS) {
            Action::None
        } else if room < most.min(base) / 2.0 + rate * REACTION_MS {
            Action::Kill
        } else if room > rate * LEAST_GRACE_MS {
            Action::Terminate
        } else {
            // Too fast for SIGTERM and not yet close enough for SIGKILL: it may still level off.
            Action::None
        }
    }

    /// Whether the limit is so close that nothing slow may be done.
    pub fn is_racing(&self, now_ms: u64, headroom: &Headroom) -> bool {
        (headroom.room_bytes as f64) < self.bytes_per_ms(now_ms, headroom.held_bytes) * RACING_MS
    }

    /// Stopping what holds less than this would free nothing, and it would take the blame for a neighbour.
    pub fn least_worth_stopping(headroom: &Headroom) -> u64 {
        headroom.limit_bytes / 20
    }

    /// The steepest rise up to now, over any stretch long enough not to be one batch of pages.
    fn bytes_per_ms(&self, now_ms: u64, held_bytes: u64) -> f64 {
        let rises = self
            .readings
            .iter()
            .map(|(at, then)| held_bytes.saturating_sub(*then) as f64 / now_ms.saturating_sub(*at).max(20) as f64);
        rises.fold(0.0, f64::max)
    }

    /// How long to wait before the next look: less than the fastest allocator needs to use up the room.
    pub fn pause_ms(room_bytes: u64) -> u64 {
        const FASTEST_BYTES_PER_MS: u64 = 4 * MIB;
        (room_bytes / FASTEST_BYTES_PER_MS).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Grows at `rate` MiB a second up to `top` MiB of a 512 MiB limit, and returns the first action with the room left.
    fn first_action(rate: u64, top: u64) -> Option<(Action, u64)> {
        let mut guard = LimitGuard::default();
        (0..top * 1000 / rate + 2000).step_by(2).find_map(|now_ms| {
            let held_bytes = (now_ms * rate * MIB / 1000).min(top * MIB);
            let room_bytes = 512 * MIB - held_bytes;
            let action =
                guard.judge(now_ms, &Headroom { limit_bytes: 512 * MIB, held_bytes, room_bytes, is_ancestors: false });
            (action != Action::None).then_some((action, room_bytes / MIB))
        })
    }

    #[test]
    fn a_slow_leak_gets_sigterm_and_a_fast_one_sigkill_with_more_room() {
        assert_eq!(first_action(2, 512), Some((Action::Terminate, 14)));
        assert_eq!(first_action(1000, 512), Some((Action::Kill, 34)));
    }

    #[test]
    fn a_job_that_levels_off_at_85_percent_is_left_alone_at_any_speed() {
        for rate in [10, 100, 5000] {
            assert_eq!(first_action(rate, 435), None);
        }
    }
}
