//! Tells the later counts of a group kill from a new kill.
//!
//! The kernel counts the victim, writes to its log, and then counts each member of the group, the victim again
//! among them. The killer can lose its core in between, so no fixed time bounds the gap.

use whykilled_diagnosis::evidence::{CounterRise, Process};

/// Any count this soon after a group kill is taken as part of it, even if its victim was never seen.
const ECHO_MS: u64 = 500;

#[derive(Clone, Copy)]
pub(super) struct GroupKill {
    counted_ms: u64,
    victim_gone_ms: Option<u64>,
}

impl GroupKill {
    pub fn new(first: &CounterRise, victim: Option<&Process>) -> GroupKill {
        GroupKill { counted_ms: first.by_ms, victim_gone_ms: victim.and_then(|victim| victim.gone_ms) }
    }

    pub fn is_just_before(&self, rise: &CounterRise) -> bool {
        rise.by_ms < self.counted_ms + ECHO_MS
    }

    /// Whether `rise` can have come while this kill's victim was still there, and struck nobody who started later.
    /// `suspect` is who would be blamed for it otherwise.
    pub fn accounts_for(&self, rise: &CounterRise, suspect: Option<&Process>) -> bool {
        let is_new = |process: &Process| self.counted_ms < process.first_seen_ms && process.first_seen_ms <= rise.by_ms;
        self.victim_gone_ms.is_some_and(|gone_ms| rise.after_ms <= gone_ms) && !suspect.is_some_and(is_new)
    }
}
