//! The limit to try after a kill. A killed run shows only a lower bound, but how it was growing hints at the rest.

use super::{Facts, trend};
use crate::evidence::{Ending, Holder, Process, Source};
use crate::units::{next_limit, round_up};

/// Memory that doubles within this is being loaded. Slower growth is more often a leak or a rise in traffic.
const BURST_MS: u64 = 30_000;
/// Before it kills, the kernel drops cache, and that holds a climb up.
const STALL_MS: u64 = 2000;
/// A worker that ended this long before the run did was not ended with it.
const BEFORE_THE_END_MS: u64 = 500;
/// No guess goes further than this many times the limit.
const MOST_TIMES: u64 = 8;

/// A limit to try, and what it rests on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct NextTry {
    pub bytes: u64,
    pub ground: Ground,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ground {
    /// Nothing shows that it was far from its peak.
    Level,
    /// It was still climbing fast.
    Burst,
    /// This many workers ran at once, and one of their kind has reached this much.
    Workers { count: u32, each_bytes: u64 },
}

impl Facts<'_> {
    /// What to try after `too_small` was not enough.
    pub fn next_try(&self, too_small: u64) -> NextTry {
        let least = NextTry { bytes: next_limit(too_small), ground: Ground::Level };
        // A checkpoint shows neither the end of a climb nor that memory ended it.
        if self.evidence.ending == Ending::CutOff {
            return least;
        }
        let neighbours = self.cgroup().into_iter().flat_map(|cgroup| &cgroup.neighbours);
        let of_neighbours = neighbours.fold(0u64, |total, neighbour| total.saturating_add(neighbour.bytes));
        // Under the guard's own limit, neighbours do not count.
        let is_shared = self.evidence.memory.budget_bytes != Some(too_small);
        let own = too_small.saturating_sub(if is_shared { of_neighbours } else { 0 });
        let burst =
            self.ended_in_burst(own).then(|| (too_small.saturating_add(own).saturating_add(own / 2), Ground::Burst));
        // Workers that take turns need no room for all.
        let workers = self.workers(None).filter(|_| self.evidence.fit.is_none());
        let (bytes, ground) = match workers.and_then(|crowd| self.room_for_all(crowd, too_small)) {
            // A worker that has run to its end shows where the climb would have stopped.
            Some((guess, true)) => guess,
            Some((guess, false)) => burst.filter(|burst| burst.0 > guess.0).unwrap_or(guess),
            None => burst.unwrap_or((0, Ground::Level)),
        };
        let machine = self.evidence.host.memory_bytes.map_or(u64::MAX, |bytes| bytes / 4 * 3);
        let bytes = round_up(bytes.min(too_small.saturating_mul(MOST_TIMES)).min(machine));
        if bytes > least.bytes { NextTry { bytes, ground } } else { least }
    }

    fn ended_in_burst(&self, own_bytes: u64) -> bool {
        let timeline = &self.evidence.memory.timeline;
        let Some(end_ms) = timeline.last().map(|last| last.at_ms) else { return false };
        let has_outrun_samples =
            timeline.iter().all(|sample| sample.bytes < own_bytes / 2) && self.peak_bytes() >= Some(own_bytes / 4 * 3);
        // The first sample of a sidecar finds the memory there already.
        let is_first_look = timeline.len() == 1 && self.evidence.source != Source::Watch;
        let is_fast = trend::ramp(timeline).is_some_and(|ramp| {
            let since_ms = end_ms.saturating_sub(ramp.from_ms.saturating_add(ramp.millis));
            ramp.bytes >= own_bytes / 4 && ramp.millis <= BURST_MS && since_ms <= (ramp.millis / 2).max(STALL_MS)
        });
        has_outrun_samples || is_first_look || is_fast
    }

    /// Room for each worker to reach the largest size seen among them, and whether that is of one that had ended.
    fn room_for_all(&self, crowd: &Holder, too_small: u64) -> Option<((u64, Ground), bool)> {
        let end_ms = self.evidence.stop.as_ref().map(|stop| stop.at_ms).or(self.evidence.elapsed_ms)?;
        let has_ended = |worker: &Process| {
            worker.signal.is_none()
                && worker.gone_ms.is_some_and(|gone| gone.saturating_add(BEFORE_THE_END_MS) < end_ms)
        };
        let workers = self.evidence.processes.iter().filter(|process| process.name == crowd.name);
        let (rss_bytes, is_whole) =
            workers.filter_map(|worker| Some((worker.peak_rss_bytes?, has_ended(worker)))).max()?;
        // The RSS includes the program's own pages, which all of them share.
        let each_bytes = rss_bytes.min(self.evidence.memory.high_water_bytes.unwrap_or(u64::MAX));
        // One that was cut short would have grown on.
        let allowed = each_bytes.saturating_add(each_bytes / if is_whole { 8 } else { 2 });
        let bytes = too_small.saturating_sub(crowd.bytes).saturating_add(allowed.saturating_mul(crowd.count.into()));
        Some(((bytes, Ground::Workers { count: crowd.count, each_bytes }), is_whole))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    /// The guess after a kill at 256 MiB, given seconds with the mebibytes held then.
    fn guess_mib(points: &[(u64, u64)], mut evidence: Value) -> u64 {
        let timeline = points.iter().map(|(second, mib)| json!({"at_ms": second * 1000, "bytes": mib << 20}));
        evidence["memory"]["timeline"] = timeline.collect();
        evidence["elapsed_ms"] = points.last().map(|(second, _)| second * 1000).into();
        Facts::new(&serde_json::from_value(evidence).unwrap()).next_try(256 << 20).bytes >> 20
    }

    const BURST: &[(u64, u64)] = &[(0, 10), (8, 100), (10, 255)];

    #[test]
    fn a_burst_gets_more_room_than_a_plateau_a_leak_or_a_kill_that_was_not_watched() {
        assert_eq!(guess_mib(BURST, json!({})), 640);
        assert_eq!(guess_mib(&[(0, 10), (2, 254), (60, 255)], json!({})), 384);
        assert_eq!(guess_mib(&[(0, 10), (1800, 120), (3600, 255)], json!({})), 384);
        assert_eq!(guess_mib(&[], json!({})), 384);
        assert_eq!(guess_mib(BURST, json!({"ending": "cut_off"})), 384);
    }

    #[test]
    fn neither_a_neighbour_nor_the_machine_is_taken_to_grow() {
        assert_eq!(guess_mib(BURST, json!({"cgroup": {"neighbours": [{"bytes": 128 << 20}]}})), 448);
        assert_eq!(guess_mib(BURST, json!({"host": {"memory_bytes": 640 << 20}})), 480);
    }

    #[test]
    fn each_worker_gets_room_for_the_largest_of_its_kind() {
        let eight_with = |worker: Value| {
            let at_end = json!([{"name": "cc1plus", "count": 8, "bytes": 256 << 20}]);
            guess_mib(BURST, json!({"memory": {"at_end": at_end}, "processes": [worker]}))
        };
        assert_eq!(eight_with(json!({"name": "cc1plus", "peak_rss_bytes": 48 << 20, "gone_ms": 5000})), 448);
        assert_eq!(eight_with(json!({"name": "cc1plus", "peak_rss_bytes": 64 << 20})), 768);
        assert_eq!(eight_with(json!({"name": "cc1plus", "peak_rss_bytes": u64::MAX})), 2048);
    }

    #[test]
    fn the_pages_of_a_large_compiler_are_not_counted_for_each_worker() {
        let at_end = json!([{"name": "rustc", "count": 4, "bytes": 256 << 20}]);
        let memory = json!({"at_end": at_end, "high_water_bytes": 100 << 20});
        let processes = json!([{"name": "rustc", "peak_rss_bytes": 220 << 20}]);
        assert_eq!(guess_mib(BURST, json!({"memory": memory, "processes": processes})), 640);
    }
}
