//! The memory to ask for.

use crate::codes::{Cause, Confidence, Scope};
use crate::facts::Facts;
use crate::facts::next_limit::Ground;
use crate::report::Report;
use crate::units::{MIB, round_up, size};
use serde::Serialize;

/// No limit is set below this: a container runtime needs some of it to start.
const LEAST_LIMIT: u64 = 32 * MIB;

/// The memory part of a size.
#[derive(Debug, Serialize)]
pub struct MemorySize {
    /// For `requests.memory`.
    pub request_bytes: u64,
    /// For `limits.memory`.
    pub limit_bytes: u64,
    /// True when no run finished, so that the real need may be higher.
    pub lower_bound: bool,
    /// The highest peak of any run.
    pub peak_bytes: u64,
    /// How the peaks differ.
    pub spread: Option<Spread>,
    /// How the figures came about.
    pub reasoning: String,
}

/// The peaks of the runs that finished, or of all if none did.
#[derive(Debug, Serialize)]
pub struct Spread {
    /// How many they are.
    pub runs: usize,
    /// The lowest.
    pub least_bytes: u64,
    /// The middle one, or the mean of the two in the middle.
    pub median_bytes: u64,
    /// The highest.
    pub most_bytes: u64,
}

pub(super) fn ran_out_of_memory(report: &Report) -> bool {
    let is_kill = |code: &Cause| [Cause::OOM_KILL, Cause::MEMORY_GUARD, Cause::USERSPACE_OOM_KILL].contains(code);
    let near_when_cut_off = report.cause == Cause::INTERRUPTED && report.confidence == Confidence::Likely;
    let lost_a_child =
        report.findings.iter().any(|finding| is_kill(&finding.code) && finding.confidence != Confidence::Unknown);
    is_kill(&report.cause) || near_when_cut_off || lost_a_child
}

/// A healthy service counts too: it never finishes, and what it has used so far is its need.
pub(super) fn finished(report: &Report) -> bool {
    report.cause == Cause::OK && !ran_out_of_memory(report)
}

/// The most that a run is known to have needed. One that was killed at its own limit needed all of that.
pub(super) fn need(report: &Report) -> Option<u64> {
    let at_own_limit = ran_out_of_memory(report) && matches!(report.memory.scope(), Some(Scope::Own | Scope::Guard));
    let in_memory = report.memory.peak_bytes.max(report.memory.limit_bytes.filter(|_| at_own_limit))?;
    Some(in_memory.saturating_add(swapped_bytes(report, at_own_limit)))
}

/// What a run had in swap, it needed too. A shared cgroup's figure counts only where its whole limit does.
fn swapped_bytes(report: &Report, at_own_limit: bool) -> u64 {
    let own_cgroup = report.evidence.cgroup.as_ref().filter(|cgroup| cgroup.exclusive || at_own_limit);
    let processes = report.evidence.processes.iter().filter_map(|process| process.swapped_bytes);
    processes.chain(own_cgroup.and_then(|cgroup| cgroup.swapped_bytes)).max().unwrap_or(0)
}

/// The run with the highest need.
fn neediest<'a>(reports: impl Iterator<Item = &'a Report>) -> Option<(u64, &'a Report)> {
    reports.filter_map(|report| Some((need(report)?, report))).max_by_key(|(need, _)| *need)
}

/// The run that ran out of memory at the highest figure, unless one that finished took more.
pub(super) fn worst_kill<'a>(reports: &[&'a Report]) -> Option<(u64, &'a Report)> {
    let whole = neediest(reports.iter().copied().filter(|report| finished(report)));
    let killed = neediest(reports.iter().copied().filter(|report| ran_out_of_memory(report)));
    killed.filter(|(killed, _)| whole.is_none_or(|(whole, _)| *killed > whole))
}

pub(super) fn size_of(reports: &[&Report]) -> Option<MemorySize> {
    let (peak, _) = neediest(reports.iter().copied())?;
    let lower_bound = !reports.iter().any(|report| finished(report));
    // A third above the peak, with rounding, stays within one and a half times it.
    let with_room = round_up(peak.saturating_add(peak / 3)).min(peak.saturating_add(peak / 2) / MIB * MIB);
    let (limit, reasoning) = match worst_kill(reports) {
        Some((killed_at, report)) => {
            let (guess, how) = after_kill(report, killed_at);
            (guess.max(with_room), format!("ran out of memory at {}, so this is a lower bound: {how}", size(killed_at)))
        }
        None if lower_bound => {
            (with_room, format!("peak {}, and no run finished, so this is a lower bound", size(peak)))
        }
        None => {
            let runs = if reports.len() == 1 { "1 run".to_owned() } else { format!("{} runs", reports.len()) };
            (with_room, format!("peak {} over {runs}, without page cache; the limit adds about a third", size(peak)))
        }
    };
    let (limit, reasoning) = with_mapped_files(reports, limit.max(LEAST_LIMIT), reasoning);
    Some(MemorySize {
        request_bytes: round_up(peak.saturating_add(peak / 20)).min(limit),
        limit_bytes: limit,
        lower_bound,
        peak_bytes: reports.iter().filter_map(|report| report.memory.peak_bytes).max().unwrap_or(peak),
        spread: spread_of(reports.iter().copied().filter(|report| lower_bound || finished(report))),
        reasoning,
    })
}

fn after_kill(report: &Report, killed_at: u64) -> (u64, String) {
    // The guard stops a run a little past its limit, and the report's advice starts from the limit.
    let limit =
        report.memory.limit_bytes.filter(|limit| (*limit..=limit.saturating_add(limit / 4)).contains(&killed_at));
    let limit = limit.filter(|_| swapped_bytes(report, true) == 0);
    let next = Facts::new(&report.evidence).next_try(limit.unwrap_or(killed_at));
    let how = match next.ground {
        Ground::Level => "that plus half".to_owned(),
        Ground::Burst => "it was still climbing fast, so the limit allows for much more".to_owned(),
        Ground::Workers { count, each_bytes } => {
            format!("the limit allows for {count} workers at once, of which one reached {}", size(each_bytes))
        }
    };
    (next.bytes, how)
}

fn spread_of<'a>(reports: impl Iterator<Item = &'a Report>) -> Option<Spread> {
    let mut peaks: Vec<u64> = reports.filter_map(|report| report.memory.peak_bytes).collect();
    peaks.sort_unstable();
    let (least_bytes, most_bytes, runs) = (*peaks.first()?, *peaks.last()?, peaks.len());
    Some(Spread { runs, least_bytes, median_bytes: peaks[(runs - 1) / 2].midpoint(peaks[runs / 2]), most_bytes })
}

/// Mapped files that are in use can be reclaimed, but under a limit with no room for them they are read over and over.
fn with_mapped_files(reports: &[&Report], limit: u64, reasoning: String) -> (u64, String) {
    let with_margin = |report: &&Report| {
        let together = report.evidence.memory.with_mapped_peak_bytes?;
        // What a run holds varies from one run to the next, and the size of its files hardly does.
        let margin = (report.memory.peak_bytes.unwrap_or(0) / 8).max(together / 16);
        Some((together.saturating_add(margin), together))
    };
    let Some((wanted, together)) = reports.iter().filter_map(with_margin).max() else { return (limit, reasoning) };
    // The usual rounding could double that margin.
    let step = ((1u64 << wanted.max(1).ilog2()) / 16).max(8 * MIB);
    let wanted = wanted.div_ceil(step).saturating_mul(step);
    let room =
        if wanted > limit { "so the limit is raised to a little above that" } else { "which the limit has room for" };
    (limit.max(wanted), format!("{reasoning}; with the mapped files in use it took {}, {room}", size(together)))
}
