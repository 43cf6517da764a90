//! How much more a worker will take: what to expect, and what to keep room for in case that is wrong.

use super::history::{History, Program};
use super::worker::Worker;

/// A worker of a new program is taken to go on as it does for this long, and one of a known program for this long.
/// If it levels off sooner, that is all that the others have lost by waiting.
const UNKNOWN_SPRINT_MS: u64 = 3000;
const KNOWN_SPRINT_MS: u64 = 300;
/// A new program that has been level for this long, and for as long as it grew, is taken to stay so.
const PLATEAU_MS: u64 = 1000;

/// All sizes are on top of what the worker holds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Forecast {
    /// What it will probably take.
    pub expected_bytes: u64,
    /// What it may take, going by the earlier runs of its program.
    pub precedent_bytes: u64,
    /// What it may take if it is unlike those.
    pub worst_bytes: u64,
    /// With less room than this it would only get stuck, holding more.
    pub least_useful_bytes: u64,
    pub stage: Stage,
    /// Whether all the runs of its program have taken the same.
    pub is_sure: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Stage {
    /// It grows, and no earlier run of its program has got this far.
    Uncharted,
    /// It has most of its growth ahead.
    Early,
    /// It has most of its growth behind it, so letting it end is the cheapest way to get room.
    Finishing,
    /// It has stopped growing.
    #[default]
    Level,
}

/// The highest peak among the living workers of one program, and whether that one has levelled off.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sibling {
    pub peak_bytes: u64,
    pub has_levelled_off: bool,
}

/// `pool_bytes` is what the workers share.
pub(super) fn forecast(worker: &Worker, history: &History, pool_bytes: u64, sibling: Sibling) -> Forecast {
    // One that waits for its children, or outlives all the earlier runs, is doing other work than those did.
    let is_like = |program: &&Program| {
        !(worker.has_levelled_off() && (worker.is_parent || worker.flat_ms() > program.longest_life_ms + PLATEAU_MS))
    };
    let peaks = match history.of(&worker.name, worker.peak_bytes).filter(is_like) {
        Some(program) => by_precedent(worker, program, pool_bytes),
        None => by_growth(worker, pool_bytes, sibling),
    };
    let beyond_held = |peak_bytes: u64| peak_bytes.saturating_sub(worker.held_bytes);
    Forecast {
        expected_bytes: beyond_held(peaks.expected_bytes),
        precedent_bytes: beyond_held(peaks.precedent_bytes),
        worst_bytes: beyond_held(peaks.worst_bytes),
        least_useful_bytes: beyond_held(peaks.least_useful_bytes),
        ..peaks
    }
}

/// The others are left a third of the pool beside a worker that grows steadily, and an eighth beside one that is
/// about to fill it. Whatever they take of that is lost to it until they end, which they may not be able to.
fn insured_peak(worker: &Worker, pool_bytes: u64, steady_bytes: u64, sprint_ms: u64) -> u64 {
    let sprint_bytes = worker.peak_bytes.saturating_add(worker.growth_in(sprint_ms));
    steady_bytes.min(pool_bytes / 3 * 2).max(sprint_bytes.min(pool_bytes / 8 * 7))
}

fn by_precedent(worker: &Worker, program: &Program, pool_bytes: u64) -> Forecast {
    let peak_bytes = worker.peak_bytes;
    let (likely_bytes, high_bytes) = (program.percentile(50, peak_bytes), program.percentile(90, peak_bytes));
    if worker.has_levelled_off() && program.has_ended_near(peak_bytes) {
        let precedent_bytes = if high_bytes > peak_bytes + peak_bytes / 10 { high_bytes } else { 0 };
        return Forecast { precedent_bytes, ..Forecast::default() };
    }
    let is_sure = program.is_uniform();
    let margin_bytes = high_bytes / if is_sure { 50 } else { 4 };
    let stage = if worker.held_bytes >= likely_bytes / 3 * 2 { Stage::Finishing } else { Stage::Early };
    let insured_bytes =
        insured_peak(worker, pool_bytes, u64::MAX, KNOWN_SPRINT_MS).min(program.most().saturating_mul(8));
    Forecast {
        expected_bytes: likely_bytes,
        precedent_bytes: high_bytes + margin_bytes.min(pool_bytes.saturating_sub(high_bytes) / 3),
        worst_bytes: if stage == Stage::Early || !is_sure { insured_bytes } else { 0 },
        least_useful_bytes: program.percentile(25, peak_bytes) / 3 * 2,
        stage,
        is_sure,
    }
}

fn by_growth(worker: &Worker, pool_bytes: u64, sibling: Sibling) -> Forecast {
    let peak_bytes = worker.peak_bytes;
    let second_wind_bytes = peak_bytes + peak_bytes.min(pool_bytes / 4);
    if worker.has_levelled_off() {
        let may_go_on = !worker.is_parent && worker.flat_ms() < worker.growing_ms().max(PLATEAU_MS);
        return Forecast { worst_bytes: if may_go_on { second_wind_bytes } else { 0 }, ..Forecast::default() };
    }
    let steady_bytes = peak_bytes.saturating_add(worker.growth_in(worker.worked_ms.saturating_mul(12)));
    let worst_bytes = insured_peak(worker, pool_bytes, steady_bytes, UNKNOWN_SPRINT_MS).max(second_wind_bytes);
    if sibling.has_levelled_off && sibling.peak_bytes >= peak_bytes {
        let worst_bytes = worst_bytes.min(sibling.peak_bytes.saturating_mul(3)).min(pool_bytes / 3 * 2);
        return Forecast {
            expected_bytes: sibling.peak_bytes,
            worst_bytes,
            stage: Stage::Early,
            ..Forecast::default()
        };
    }
    let expected_bytes = sibling.peak_bytes.max(peak_bytes + peak_bytes / 8);
    Forecast { expected_bytes, worst_bytes, stage: Stage::Uncharted, ..Forecast::default() }
}
