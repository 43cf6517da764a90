//! Keeps us from allocating in a cgroup that is full.
//!
//! The kernel stops seeing an OOM victim as it begins to exit, a moment before its memory is free. Whatever allocates
//! in that moment causes a second kill, and opening a file allocates. So as the limit comes near, we go by files that
//! are open already: the cgroup's, and the sizes of the large processes.

use super::guard_margins::{self, Delay};
use super::read_queue::Chore;
use super::{Headroom, Member, Ownership, Tracker};

/// How long a reading may take on a quiet machine, counted from the glance before it.
const READING_MS: u64 = 5;
/// A run that stays at its limit is still sampled this often.
const MOST_WAIT_MS: u64 = 500;
/// A stalled machine has stalled the command too, so the wait is longer by this many of our own delays.
const STALLS: u64 = 10;
/// A command that is younger than this may not have shown how fast it allocates.
const STARTING_MS: u64 = 100;

#[derive(Default)]
pub(super) struct FullCgroup {
    /// The longest that a reading has lately taken.
    pub reading: Delay,
    /// Set while a slow reading might end in a full cgroup.
    wait: Option<Wait>,
    /// Whether an ordinary one might too.
    is_imminent: bool,
    /// What the cgroup held beyond our processes at the last sample.
    others_bytes: u64,
    /// When the guard last found nothing to stop, if the cgroup has been full ever since.
    vain_search_ms: Option<u64>,
    /// Whether a kill has restarted the wait since the last sample.
    has_restarted: bool,
}

#[derive(Clone, Copy)]
struct Wait {
    since_ms: u64,
    /// The room at that time.
    room_bytes: u64,
}

impl FullCgroup {
    /// How long a reading that is this many times as slow as the latest would take, counted from the glance before it.
    fn ahead_ms(&self, readings: u64) -> u64 {
        READING_MS.saturating_add(self.reading.millis.saturating_mul(readings))
    }

    /// The moment after a kill is the worst one for a wait to end. It is restarted only once, since kills may not end.
    pub fn note_kill(&mut self) {
        if !std::mem::replace(&mut self.has_restarted, true) {
            self.wait = None;
        }
    }
}

impl Tracker {
    /// The nearest limit, if what we allocate counts against it and a second kill could take one more process.
    pub(super) fn shared_headroom(&self) -> Option<Headroom> {
        let is_inside = |headroom: &Headroom| headroom.is_ancestors || self.memory.ownership != Ownership::Created;
        self.memory.headroom.filter(|headroom| is_inside(headroom) && !self.is_sidecar() && !self.memory.kills_group())
    }

    /// The processes whose sizes are kept at hand. A guard reads them all anyway.
    pub(super) fn large_members(&self) -> impl Iterator<Item = &Member> {
        let least_bytes = self.shared_headroom().filter(|_| !self.is_vigilant()).map(|room| room.limit_bytes / 32);
        self.tree.alive().filter(move |member| least_bytes.is_some_and(|least| member.held_bytes() >= least))
    }

    /// Takes note of a glance.
    pub(super) fn note_brink(&mut self, unfreed_bytes: u64) {
        let (now_ms, headroom, full_cgroup) = (self.now_ms, self.shared_headroom(), &mut self.full_cgroup);
        let Some(headroom) = headroom else { return full_cgroup.wait = None };
        let room_bytes = headroom.room_bytes.saturating_sub(unfreed_bytes) as f64;
        let [is_imminent, is_near] = [1, 4].map(|readings| {
            let growth_bytes = self.climb.bytes_per_ms * full_cgroup.ahead_ms(readings) as f64;
            room_bytes < guard_margins::least_margin(&headroom) + growth_bytes
        });
        // While the room keeps shrinking, the kill is still to come, and the wait must not end just before it.
        let wait = full_cgroup.wait.filter(|wait| headroom.room_bytes >= wait.room_bytes - wait.room_bytes / 4);
        let wait = wait.unwrap_or(Wait { since_ms: now_ms, room_bytes: headroom.room_bytes });
        (full_cgroup.is_imminent, full_cgroup.wait) = (is_imminent, is_near.then_some(wait));
        full_cgroup.vain_search_ms.take_if(|_| room_bytes >= guard_margins::least_margin(&headroom));
        // Reading a process holds on to its memory for a moment, which must not delay a victim's exit.
        let has_room = room_bytes > guard_margins::least_margin(&headroom) / 2.0;
        self.read_queue.add((is_near && has_room).then_some(Chore::OpenSizes));
    }

    /// Whether the cgroup could fill up during a driver's set-up, which opens many files with no glance between them.
    pub fn may_fill_during_set_up(&self) -> bool {
        let Some(headroom) = self.shared_headroom().filter(|_| self.now_ms < MOST_WAIT_MS) else { return false };
        let fastest_bytes = guard_margins::flat_out_bytes_per_ms(1).saturating_mul(self.full_cgroup.ahead_ms(4));
        self.full_cgroup.wait.is_some() || (self.now_ms < STARTING_MS && headroom.room_bytes < fastest_bytes)
    }

    fn is_full(&self) -> bool {
        self.shared_headroom().is_some_and(|room| (room.room_bytes as f64) < guard_margins::least_margin(&room))
    }

    pub(super) fn note_vain_search(&mut self) {
        self.full_cgroup.vain_search_ms = self.is_full().then_some(self.now_ms);
    }

    /// The guard's search opens files. While the cgroup stays full, no process can grow enough to change the result.
    pub(super) fn has_searched_in_vain(&mut self) -> bool {
        let is_full = self.is_full();
        self.full_cgroup.vain_search_ms.take_if(|at_ms| !is_full || self.now_ms >= *at_ms + MOST_WAIT_MS);
        self.full_cgroup.vain_search_ms.is_some()
    }

    pub(super) fn note_sampled_at_brink(&mut self) {
        self.full_cgroup.wait = self.full_cgroup.wait.map(|wait| Wait { since_ms: self.now_ms, ..wait });
        self.full_cgroup.others_bytes = self.others_bytes();
        self.full_cgroup.has_restarted = false;
    }

    fn others_bytes(&self) -> u64 {
        self.memory.held_bytes().unwrap_or(0).saturating_sub(self.tree.held_bytes())
    }

    /// Whether checkpoints and the readings that nothing waits for are put off.
    pub(super) fn is_at_brink(&self) -> bool {
        let Some((wait, headroom)) = self.full_cgroup.wait.zip(self.memory.headroom) else { return false };
        let stalled_ms = self.delay_ms().max(self.full_cgroup.reading.millis).saturating_mul(STALLS);
        // Finding out who takes the memory is worth some risk.
        let is_explained = self.others_bytes().saturating_sub(self.full_cgroup.others_bytes) < headroom.room_bytes / 4;
        !self.read_queue.is_demanded()
            && self.now_ms < (wait.since_ms + MOST_WAIT_MS).saturating_add(stalled_ms)
            && (self.full_cgroup.is_imminent || is_explained)
    }
}
