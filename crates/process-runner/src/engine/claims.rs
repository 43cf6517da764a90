//! Chooses which of a process's guarded runs is stopped when they share a memory limit.
//!
//! Each run has its own thread, and all of them see the limit come near at the same moment.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use whykilled_diagnosis::internal::kernel::process;

static SHARES: Mutex<BTreeMap<u64, Share>> = Mutex::new(BTreeMap::new());

/// What one run holds.
#[derive(Clone, Copy, Default)]
struct Share {
    /// The nearest limit, unless that is on a cgroup of the run's own.
    shared_limit: Option<u64>,
    held_bytes: u64,
    largest_pid: Option<u32>,
    /// Set while it is being stopped. The others wait for what that frees.
    is_chosen: bool,
}

/// One run's place among the others.
pub(super) struct Claim(u64);

fn shares() -> MutexGuard<'static, BTreeMap<u64, Share>> {
    SHARES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Claim {
    pub fn new() -> Claim {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        Claim(RUNS.fetch_add(1, Ordering::Relaxed))
    }

    /// Records a sample.
    pub fn update(&self, shared_limit: Option<u64>, held_bytes: u64, largest_pid: Option<u32>) {
        let mut shares = shares();
        let share = shares.entry(self.0).or_default();
        *share = Share { shared_limit, held_bytes, largest_pid, ..*share };
    }

    /// Whether this run is the one to stop: it holds the most, no other is being stopped, and together they
    /// hold at least `least_bytes`.
    pub fn take_turn(&self, least_bytes: u64) -> bool {
        let mut shares = shares();
        let own = shares.get(&self.0).copied().unwrap_or_default();
        let is_rival = |id: u64, other: &Share| {
            id != self.0 && own.shared_limit.is_some() && other.shared_limit == own.shared_limit
        };
        let rivals = || shares.iter().filter(|(id, other)| is_rival(**id, other)).map(|(_, other)| other);
        // A rival's thread may be behind with its samples, so its largest process is read afresh.
        let has_outgrown = |rival: &Share| {
            rival
                .largest_pid
                .and_then(process::resident)
                .is_some_and(|now| now.held_bytes() > own.held_bytes + own.held_bytes / 8)
        };
        let is_largest = || {
            rivals().all(|rival| !rival.is_chosen && rival.held_bytes <= own.held_bytes) && !rivals().any(has_outgrown)
        };
        let total = rivals().fold(own.held_bytes, |total, rival| total.saturating_add(rival.held_bytes));
        let is_turn = total >= least_bytes && (own.is_chosen || is_largest());
        shares.entry(self.0).or_default().is_chosen = is_turn;
        is_turn
    }

    /// Gives a turn back unused. What it holds still counts, so no smaller run is stopped in its place.
    pub fn pass(&self) {
        shares().entry(self.0).or_default().is_chosen = false;
    }

    /// Takes this run out of the choice.
    pub fn withdraw(&self) {
        shares().remove(&self.0);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.withdraw();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each test has a limit of its own, since the table is shared.
    fn claims<const N: usize>(limit: Option<u64>, held: [u64; N]) -> [Claim; N] {
        held.map(|bytes| {
            let claim = Claim::new();
            claim.update(limit, bytes, None);
            claim
        })
    }

    #[test]
    fn only_the_largest_is_stopped_and_the_next_waits_until_it_has_gone() {
        let [small, large] = claims(Some(1001), [300, 600]);
        assert!(!small.take_turn(50) && large.take_turn(50));
        small.update(Some(1001), 700, None);
        assert!(!small.take_turn(50) && large.take_turn(50));
        drop(large);
        assert!(small.take_turn(50));
    }

    #[test]
    fn a_turn_that_was_not_needed_does_not_go_to_a_smaller_run() {
        let [small, large] = claims(Some(1004), [100, 600]);
        assert!(large.take_turn(50));
        large.pass();
        assert!(!small.take_turn(50) && large.take_turn(50));
    }

    #[test]
    fn of_a_crowd_of_small_equals_one_is_stopped() {
        let crowd = claims(Some(1002), [30; 30]);
        assert_eq!(crowd.iter().filter(|claim| claim.take_turn(50)).count(), 1);
    }

    #[test]
    fn runs_that_hold_next_to_nothing_are_spared() {
        assert!(!claims(Some(1003), [10, 20]).iter().any(|claim| claim.take_turn(50)));
    }

    #[test]
    fn runs_under_limits_of_their_own_do_not_wait_for_each_other() {
        assert!(claims(None, [300, 600]).iter().all(|claim| claim.take_turn(50)));
    }
}
