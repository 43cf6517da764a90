//! When to look next: sooner as headroom shrinks, later when nothing moves.

use super::Headroom;
use whykilled_diagnosis::units::MIB;

/// A command that ends sooner than this is never sampled, and costs next to nothing.
const FIRST_MS: u64 = 3;
const BUSY_MS: u64 = 25;
/// An installer creeps for most of its run, and each wake-up costs it a third of a millisecond.
const CREEPING_MS: u64 = 100;
const IDLE_MS: u64 = 500;
/// After this long without change, samples may be this far apart: a service idles for months.
const ASLEEP_MS: u64 = 2000;

/// How much a sample differs from the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    /// Nothing of note.
    None,
    /// The processes ran, and their memory did not move.
    Work,
    /// The same processes, whose memory moved by little.
    Creep,
    /// A process came, went or was killed, or memory moved by much.
    Marked,
}

pub(super) struct Pace {
    pub sample_at_ms: u64,
    pub glance_at_ms: u64,
    /// When memory last moved, or a process came or went.
    pub changed_ms: u64,
    /// What the cgroup held at the last sample.
    pub sampled_held_bytes: u64,
    /// The CPU time of the last sample.
    pub cost_us: u64,
    pause_ms: u64,
    /// The earliest that the cost of the last sample allows another.
    rested_at_ms: u64,
    glanced_held_bytes: u64,
    moved_at_ms: u64,
}

impl Default for Pace {
    fn default() -> Pace {
        Pace {
            sample_at_ms: FIRST_MS,
            glance_at_ms: u64::MAX,
            changed_ms: 0,
            sampled_held_bytes: 0,
            cost_us: 0,
            pause_ms: FIRST_MS,
            rested_at_ms: 0,
            glanced_held_bytes: 0,
            moved_at_ms: 0,
        }
    }
}

impl Pace {
    /// The time in which the last sample is one part in `parts`.
    pub fn cost_times(&self, parts: u64) -> u64 {
        self.cost_us.saturating_mul(parts) / 1000
    }

    /// Plans the next sample.
    pub fn sampled(&mut self, now_ms: u64, cost_us: u64, change: Change, cgroup_held_bytes: Option<u64>) {
        self.cost_us = cost_us;
        let busy_ms = (now_ms / 3).clamp(FIRST_MS, BUSY_MS);
        // However many processes there are, sampling takes about 3% of a core, and less when they are idle.
        let (longest_ms, parts) = match change {
            Change::Marked => (busy_ms, 30),
            Change::Creep => (CREEPING_MS, 30),
            Change::None if now_ms >= self.changed_ms + ASLEEP_MS => (ASLEEP_MS, 200),
            Change::Work | Change::None => (IDLE_MS, 150),
        };
        if matches!(change, Change::Marked | Change::Creep) {
            self.changed_ms = now_ms;
        }
        self.pause_ms = (self.pause_ms + self.pause_ms / 2).clamp(busy_ms, longest_ms);
        // The first looks at a process are the dearest, and say nothing about the later ones.
        self.sample_at_ms = now_ms + self.pause_ms.max(self.cost_times(parts).min(now_ms.max(BUSY_MS)));
        self.rested_at_ms = now_ms + self.cost_times(2);
        self.sampled_held_bytes = cgroup_held_bytes.unwrap_or(0);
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

    /// A process has joined the tree between two samples.
    pub fn welcome(&mut self, now_ms: u64) {
        self.changed_ms = now_ms;
        self.hurry(now_ms, self.cost_times(30));
    }

    /// Takes note of what the cgroup holds. If that has moved far since the last sample, one becomes due.
    pub fn glanced(&mut self, now_ms: u64, held_bytes: u64, room_bytes: u64) {
        if held_bytes.abs_diff(self.glanced_held_bytes) > MIB / 2 {
            (self.glanced_held_bytes, self.moved_at_ms) = (held_bytes, now_ms);
        }
        if held_bytes.abs_diff(self.sampled_held_bytes) > (room_bytes / 4).clamp(MIB, 32 * MIB) {
            self.hurry(now_ms, 0);
        }
    }

    /// The pause between two glances with no guard. Only the last checkpoint depends on it,
    /// and `memory.events` wakes us as well.
    pub fn unguarded_pause_ms(&self, now_ms: u64, headroom: &Headroom) -> u64 {
        let pause_ms = headroom.room_bytes / (4 * MIB);
        if now_ms < self.moved_at_ms + 250 { pause_ms.max(2) } else { (pause_ms * 2).max(25) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_grows_while_little_changes_and_is_short_again_at_once() {
        let mut pace = Pace { sample_at_ms: 1000, ..Pace::default() };
        let mut pause_after = |change| {
            let now_ms = pace.sample_at_ms;
            pace.sampled(now_ms, 0, change, None);
            pace.sample_at_ms - now_ms
        };
        assert_eq!([Change::Creep; 6].map(&mut pause_after), [25, 37, 55, 82, 100, 100]);
        assert_eq!([Change::Work; 7].map(&mut pause_after), [150, 225, 337, 500, 500, 500, 500]);
        assert_eq!([Change::None; 5].map(&mut pause_after), [750, 1125, 1687, 2000, 2000]);
        assert_eq!([Change::Creep, Change::Marked].map(&mut pause_after), [100, 25]);
    }
}
