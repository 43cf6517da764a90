//! Chooses which of a process's guarded runs is stopped when they share a memory limit.
//!
//! Each run has its own thread, and all of them see the limit come near at the same moment.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use whykilled_observe::kernel;

static RUNS: AtomicU64 = AtomicU64::new(0);
static SHARES: Mutex<BTreeMap<u64, Share>> = Mutex::new(BTreeMap::new());

/// Files on tmpfs that have grown by less than this are not what fills the limit now.
const LEAST_TMPFS_GROWTH: u64 = 256 * 1024;

/// What one run holds.
#[derive(Clone, Copy, Default)]
struct Share {
    /// The nearest limit, unless that is on a cgroup of the run's own.
    shared_limit: Option<u64>,
    held_bytes: u64,
    largest_pid: Option<u32>,
    /// The cgroup's files on tmpfs, and the least that they were since this run started or a rival was stopped.
    tmpfs_bytes: u64,
    least_tmpfs_bytes: Option<u64>,
    /// Set while it is being stopped. The others wait for what that frees.
    is_chosen: bool,
}

impl Share {
    /// Stopping a run frees no file, so files are a reason to stop one only while they grow.
    fn growing_tmpfs_bytes(&self) -> u64 {
        let growth = self.least_tmpfs_bytes.map_or(0, |least| self.tmpfs_bytes.saturating_sub(least));
        if growth >= LEAST_TMPFS_GROWTH { self.tmpfs_bytes } else { 0 }
    }
}

/// One run's place among the others.
pub(super) struct GuardedRun(u64);

fn shares() -> MutexGuard<'static, BTreeMap<u64, Share>> {
    SHARES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl GuardedRun {
    pub fn new() -> GuardedRun {
        GuardedRun(RUNS.fetch_add(1, Ordering::Relaxed))
    }

    /// Records a sample.
    pub fn update(&self, shared_limit: Option<u64>, held_bytes: u64, largest_pid: Option<u32>, tmpfs_bytes: u64) {
        let mut shares = shares();
        let share = shares.entry(self.0).or_default();
        let least_tmpfs_bytes = Some(share.least_tmpfs_bytes.map_or(tmpfs_bytes, |least| least.min(tmpfs_bytes)));
        *share = Share { shared_limit, held_bytes, largest_pid, tmpfs_bytes, least_tmpfs_bytes, ..*share };
    }

    /// Whether this run is the one to stop: it holds the most, no other is being stopped, and together they
    /// hold at least `least_bytes`, with any files on tmpfs that are growing.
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
                .and_then(|pid| kernel::process(pid).resident())
                .is_some_and(|now| now.held_bytes() > own.held_bytes + own.held_bytes / 8)
        };
        let is_largest = || {
            rivals().all(|rival| !rival.is_chosen && rival.held_bytes <= own.held_bytes) && !rivals().any(has_outgrown)
        };
        let total = rivals().fold(own.held_bytes, |total, rival| total.saturating_add(rival.held_bytes));
        let is_turn = total.saturating_add(own.growing_tmpfs_bytes()) >= least_bytes && (own.is_chosen || is_largest());
        shares.entry(self.0).or_default().is_chosen = is_turn;
        is_turn
    }

    /// Whether this process has started any other run, whose end may be what gave this one its turn.
    pub fn has_had_rivals(&self) -> bool {
        RUNS.load(Ordering::Relaxed) > 1
    }

    /// Gives a turn back unused. What it holds still counts, so no smaller run is stopped in its place.
    pub fn pass(&self) {
        shares().entry(self.0).or_default().is_chosen = false;
    }

    /// Takes this run out of the choice.
    pub fn withdraw(&self) {
        let mut shares = shares();
        let Some(stopped) = shares.remove(&self.0).filter(|share| share.is_chosen) else { return };
        // It may have been the one that wrote the files.
        for rival in shares.values_mut().filter(|other| other.shared_limit == stopped.shared_limit) {
            rival.least_tmpfs_bytes = None;
        }
    }
}

impl Drop for GuardedRun {
    fn drop(&mut self) {
        self.withdraw();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each test has a limit of its own, since the table is shared.
    fn claims<const N: usize>(limit: Option<u64>, held: [u64; N]) -> [GuardedRun; N] {
        held.map(|bytes| {
            let claim = GuardedRun::new();
            claim.update(limit, bytes, None, 0);
            claim
        })
    }

    #[test]
    fn only_the_largest_is_stopped_and_the_next_waits_until_it_has_gone() {
        let [small, large] = claims(Some(1001), [300, 600]);
        assert!(!small.take_turn(50) && large.take_turn(50));
        small.update(Some(1001), 700, None, 0);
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
    fn files_on_tmpfs_stop_a_small_run_only_while_they_grow() {
        let [bystander, writer] = claims(Some(1005), [10, 20]);
        let see_files =
            |claim: &GuardedRun, held, mebibytes: u64| claim.update(Some(1005), held, None, mebibytes << 20);
        see_files(&writer, 20, 90);
        see_files(&bystander, 10, 90);
        assert!(writer.take_turn(50));
        drop(writer);
        see_files(&bystander, 10, 91);
        assert!(!bystander.take_turn(50));
        see_files(&bystander, 10, 92);
        assert!(bystander.take_turn(50));
    }

    #[test]
    fn runs_under_limits_of_their_own_do_not_wait_for_each_other() {
        assert!(claims(None, [300, 600]).iter().all(|claim| claim.take_turn(50)));
    }
}
