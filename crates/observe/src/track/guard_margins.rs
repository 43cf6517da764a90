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
}

impl Climb {
    pub fn note(&mut self, now_ms: u64, held_bytes: u64) {
        while self.readings.get(1).is_some_and(|(at, _)| at + WINDOW_MS < now_ms) {
            self.readings.pop_front();
        }
        // A stretch counts as long enough not to be one batch of pages.
        let rate = |(at, then): &(u64, u64)| {
            held_bytes.saturating_sub(*then) as f64 / now_ms.saturating_sub(*at).max(10) as f64
        };
        self.bytes_per_ms = self.readings.iter().map(rate).fold(0.0, f64::max);
        if self.readings.back().is_none_or(|(at, _)| now_ms >= at + 4) {
            self.readings.push_back((now_ms, held_bytes));
        }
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

pub(super) fn judge(headroom: &Headroom, bytes_per_ms: f64, delay_ms: u64) -> Urgency {
    let (most, base) = (widest_margin(headroom), least_margin(headroom));
    let room = headroom.room_bytes as f64;
    let until_dead_ms = REACTION_MS + 2.0 * delay_ms as f64;
    if room >= most.min(base + bytes_per_ms * GRACE_MS.max(until_dead_ms)) {
        Urgency::None
    } else if room < most.min(base) / 2.0 + bytes_per_ms * until_dead_ms {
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
