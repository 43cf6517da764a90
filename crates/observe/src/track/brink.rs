//! Keeps us from allocating in a cgroup that is full.
//!
//! The kernel stops seeing an OOM victim as it begins to exit, a moment before its memory is free. Whatever allocates
//! in that moment causes a second kill, and opening a file allocates. A glance reads files that are already open.

use super::guard::{self, Climb, Delay};
use super::{Ownership, Tracker};

/// How long a reading may take on a quiet machine, counted from the glance before it.
const READING_MS: u64 = 5;
/// A run that stays at its limit is still sampled this often.
const MOST_WAIT_MS: u64 = 500;

#[derive(Default)]
pub(super) struct Brink {
    climb: Climb,
    /// The longest that a reading has lately taken.
    pub reading: Delay,
    /// Set while the cgroup may be full before another reading ends: since when we have waited.
    since_ms: Option<u64>,
}

impl Brink {
    pub fn note_sampled(&mut self, now_ms: u64) {
        self.since_ms = self.since_ms.and(Some(now_ms));
    }
}

impl Tracker {
    /// Whether what we allocate counts against the nearest limit, and a second kill there could take one more process.
    pub(super) fn could_cause_kill(&self) -> bool {
        let is_inside = |is_ancestors: bool| is_ancestors || self.memory.ownership != Ownership::Created;
        !self.is_sidecar()
            && !self.memory.kills_group()
            && self.memory.headroom.is_some_and(|headroom| is_inside(headroom.is_ancestors))
    }

    pub(super) fn note_brink(&mut self) {
        let (now_ms, headroom) = (self.now_ms, self.memory.headroom.filter(|_| self.could_cause_kill()));
        let ahead_ms = READING_MS.saturating_add(self.brink.reading.millis.saturating_mul(3)) as f64;
        let is_near = headroom.is_some_and(|headroom| {
            self.brink.climb.note(now_ms, headroom.held_bytes);
            (headroom.room_bytes as f64) < guard::least_margin(&headroom) + self.brink.climb.bytes_per_ms * ahead_ms
        });
        self.brink.since_ms = is_near.then(|| self.brink.since_ms.unwrap_or(now_ms));
    }

    /// Whether readings that nothing waits for, and checkpoints, are put off.
    pub(super) fn is_at_brink(&self) -> bool {
        !self.agenda.is_demanded() && self.brink.since_ms.is_some_and(|since_ms| self.now_ms < since_ms + MOST_WAIT_MS)
    }
}
