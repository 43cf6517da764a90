//! The guard's arithmetic: how fast memory grows, how late we look, and what that leaves of the room.

use super::Headroom;
use std::collections::VecDeque;
use whykilled_diagnosis::units::MIB;

/// How long it may take from our decision to SIGKILL landing, on a busy machine.
const REACTION_MS: f64 = 30.0;
/// How long a program should get to end by itself.
const GRACE_MS: f64 = 2000.0;
/// With less than this to go, SIGTERM would only use up the margin.
pub(super) const LEAST_GRACE_MS: f64 = 250.0;
/// With less than this to go, a checkpoint or a report could cost the race.
const RACING_MS: f64 = 150.0;
/// Rates and delays are remembered for this long.
const WINDOW_MS: u64 = 1000;
/// The usual huge page. The slowest leak rises by this much in an instant when it takes one.
const HUGE_PAGE_BYTES: u64 = 2 * MIB;

/// What the guard wants done, in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    None,
    /// There is time for SIGTERM.
    Terminate,
    /// There is not.
    Kill,
}

/// The fastest that this many cores allocate.
pub(super) fn flat_out_bytes_per_ms(cores: u64) -> u64 {
    2 * MIB * cores.max(2)
}

/// Follows one figure of memory, that of a whole cgroup or a whole tree.
#[derive(Default)]
pub(super) struct Climb {
    /// Times and held bytes, oldest first.
    readings: VecDeque<(u64, u64)>,
    /// The steepest rise up to the latest reading.
    pub bytes_per_ms: f64,
    /// The same without one huge page of the rise, which leaves only growth that has gone on.
    sustained_bytes_per_ms: f64,
}

impl Climb {
    pub fn note(&mut self, now_ms: u64, held_bytes: u64) {
        while self.readings.get(1).is_some_and(|(at, _)| at + WINDOW_MS < now_ms) {
            self.readings.pop_front();
        }
        self.bytes_per_ms = self.steepest_rise(now_ms, held_bytes);
        self.sustained_bytes_per_ms = self.steepest_rise(now_ms, held_bytes.saturating_sub(HUGE_PAGE_BYTES));
        if self.readings.back().is_none_or(|(at, _)| now_ms >= at + 4) {
            self.readings.push_back((now_ms, held_bytes));
        }
    }

    fn steepest_rise(&self, now_ms: u64, to_bytes: u64) -> f64 {
        // A stretch counts as long enough not to be one batch of pages.
        let rate =
            |(at, then): &(u64, u64)| to_bytes.saturating_sub(*then) as f64 / now_ms.saturating_sub(*at).max(10) as f64;
        self.readings.iter().map(rate).fold(0.0, f64::max)
    }

    /// How long to wait before the next look: a part of the time that the room lasts, at this rate
    /// or at the fastest that `cores` can allocate, whichever is higher.
    pub fn pause_ms(&self, room_bytes: u64, cores: u64) -> u64 {
        let fastest = flat_out_bytes_per_ms(cores).max((self.bytes_per_ms * 4.0) as u64);
        (room_bytes / fastest).max(1)
    }

    /// On crowded cores each look is paid for with a wait, and a wait that begins just short of the margin loses
    /// the race. So there a pause ends just inside the widest margin.
    pub fn crowded_pause_ms(&self, headroom: &Headroom, cores: u64, delay_ms: u64) -> u64 {
        let to_go = headroom.room_bytes as f64 - widest_margin(headroom) * 0.9;
        // Processes that are still starting have not shown their rate yet.
        let bytes_per_ms = self.bytes_per_ms.max(flat_out_bytes_per_ms(cores) as f64 / 4.0);
        ((to_go / bytes_per_ms) as u64).min(delay_ms)
    }
}

/// The longest that a look has lately come after its time, through the scheduler or through other work of ours.
#[derive(Default)]
pub(super) struct Delay {
    pub millis: u64,
    at_ms: u64,
}

impl Delay {
    pub fn note(&mut self, now_ms: u64, millis: u64) {
        if millis >= self.millis || now_ms > self.at_ms + WINDOW_MS {
            *self = Delay { millis, at_ms: now_ms };
        }
    }
}

/// No margin is wider, so that a job which climbs fast to 85% of its limit and stays there is left alone.
pub(super) fn widest_margin(headroom: &Headroom) -> f64 {
    headroom.limit_bytes as f64 * 0.14
}

/// The kernel's figures lag by about this much.
pub(super) fn least_margin(headroom: &Headroom) -> f64 {
    (headroom.limit_bytes / 50).max(4 * MIB) as f64
}

pub(super) fn judge(headroom: &Headroom, climb: &Climb, delay_ms: u64) -> Urgency {
    let bytes_per_ms = climb.bytes_per_ms;
    let (most, base) = (widest_margin(headroom), least_margin(headroom));
    let room = headroom.room_bytes as f64;
    let until_dead_ms = REACTION_MS + 2.0 * delay_ms as f64;
    if room >= most.min(base + bytes_per_ms * GRACE_MS.max(until_dead_ms)) {
        Urgency::None
    } else if room < most.min(base) / 2.0 + climb.sustained_bytes_per_ms * until_dead_ms {
        Urgency::Kill
    } else if room > bytes_per_ms * LEAST_GRACE_MS {
        Urgency::Terminate
    } else {
        // Too fast for SIGTERM and not yet close enough for SIGKILL: it may still level off.
        Urgency::None
    }
}

/// Whether the limit is so close that nothing slow may be done.
pub(super) fn is_racing(room_bytes: u64, bytes_per_ms: f64, delay_ms: u64) -> bool {
    (room_bytes as f64) < bytes_per_ms * (RACING_MS + 2.0 * delay_ms as f64)
}

/// How long reading a process may keep us from the next look.
pub(super) fn distraction_ms(delay_ms: u64) -> u64 {
    delay_ms.saturating_mul(8).saturating_add(15)
}

/// Whether it is so close that even reading a process could make the next look too late.
pub(super) fn is_pressed(room_bytes: u64, bytes_per_ms: f64, delay_ms: u64) -> bool {
    (room_bytes as f64) < bytes_per_ms * distraction_ms(delay_ms) as f64
}

/// Stopping what holds less than this would free nothing, and it would take the blame for a neighbour.
pub(super) fn least_worth_stopping(headroom: &Headroom) -> u64 {
    least_worth_stopping_under(headroom.limit_bytes)
}

pub(super) fn least_worth_stopping_under(limit_bytes: u64) -> u64 {
    limit_bytes / 20
}

/// Whether the stop is so near that the few looks which are left should all go to the cgroup.
pub(super) fn is_last_stretch(headroom: &Headroom) -> bool {
    (headroom.room_bytes as f64) < 3.0 * widest_margin(headroom)
}

/// Whether one more look, as late as the latest has been, would still leave half of the room.
pub(super) fn has_time_to_confirm(headroom: &Headroom, bytes_per_ms: f64, delay_ms: u64) -> bool {
    delay_ms < 10 || bytes_per_ms * (delay_ms as f64) < headroom.room_bytes as f64 / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first stop that is called for under a limit of 96 MiB, with the room then. It looks every millisecond.
    fn first_stop(delay_ms: u64, held_at: impl Fn(u64) -> u64) -> (Urgency, u64) {
        let (mut climb, limit_bytes) = (Climb::default(), 96 * MIB);
        let look = |now_ms| {
            let held_bytes = held_at(now_ms);
            let room_bytes = limit_bytes - held_bytes;
            climb.note(now_ms, held_bytes);
            let headroom = Headroom { limit_bytes, held_bytes, room_bytes, is_ancestors: false };
            (judge(&headroom, &climb, delay_ms), room_bytes / MIB)
        };
        (0..).map(look).find(|(urgency, _)| *urgency != Urgency::None).unwrap()
    }

    #[test]
    fn a_slow_leak_that_takes_a_huge_page_at_a_time_gets_sigterm_on_a_busy_machine() {
        for (step_mib, every_ms) in [(1, 200), (2, 400), (2, 100), (2, 3000)] {
            for delay_ms in [0, 14, 50, 150] {
                let (urgency, _) = first_stop(delay_ms, |now_ms| (70 + now_ms / every_ms * step_mib) * MIB);
                assert_eq!(urgency, Urgency::Terminate, "{step_mib} MiB every {every_ms} ms, {delay_ms} ms late");
            }
        }
    }

    #[test]
    fn a_burst_from_rest_gets_sigkill_with_room_to_spare() {
        for (rest_mib, every_ms, delay_ms) in [(10, 1, 0), (70, 1, 0), (82, 1, 0), (70, 5, 0), (70, 10, 20)] {
            let held_at = |now_ms: u64| (rest_mib + now_ms.saturating_sub(2000) / every_ms * 2) * MIB;
            let (urgency, room_mib) = first_stop(delay_ms, held_at);
            assert!(urgency == Urgency::Kill && room_mib >= 8, "{urgency:?} at {room_mib} MiB, from {rest_mib} MiB");
        }
    }
}
