//! The CPU to ask for.

use crate::evidence::{Ending, Sample, Source};
use crate::report::Report;
use crate::units::{asks_to_end, cores, duration};
use serde::Serialize;

/// A task takes whatever cores it finds, and ends on any number of them. So it is given no more than these, however
/// many the machine had.
const TASKS_REQUEST: f64 = 1.0;
const TASKS_LIMIT: f64 = 2.0;
/// What ran this long and did not finish is taken for a service.
const SERVICE_MS: u64 = 3_600_000;

/// The CPU part of a size.
#[derive(Debug, Serialize)]
pub struct CpuSize {
    /// For `requests.cpu`.
    pub request_cores: f64,
    /// For `limits.cpu`.
    pub limit_cores: f64,
    /// The most CPU time of any run.
    pub seconds: f64,
    /// How the figures came about.
    pub reasoning: String,
}

/// A service has to keep up with its load, so what it used is what it needs.
fn is_service(report: &Report) -> bool {
    let evidence = &report.evidence;
    evidence.source == Source::Watch
        || evidence.ending == Ending::Running
        || evidence.signals.iter().any(|received| asks_to_end(received.signal))
        || (evidence.exit_code != Some(0) && evidence.elapsed_ms >= Some(SERVICE_MS))
}

/// The most cores used over any stretch of a second or more.
fn busiest_second(timeline: &[Sample]) -> Option<f64> {
    let rates = timeline.iter().enumerate().filter_map(|(index, from)| {
        let to = timeline[index..].iter().find(|to| to.at_ms >= from.at_ms.saturating_add(1000))?;
        Some(to.cpu_ms.saturating_sub(from.cpu_ms) as f64 / to.at_ms.saturating_sub(from.at_ms).max(1) as f64)
    });
    rates.reduce(f64::max)
}

fn seconds_of(report: &Report) -> Option<f64> {
    Some(report.cpu.user_seconds? + report.cpu.system_seconds?)
}

pub(super) fn size_of(reports: &[&Report]) -> Option<CpuSize> {
    let mean_of = |report: &&Report| {
        let elapsed = report.evidence.elapsed_ms.filter(|elapsed| *elapsed > 0)?;
        Some(seconds_of(report)? * 1000.0 / elapsed as f64)
    };
    let mean = reports.iter().filter_map(mean_of).reduce(f64::max)?;
    let seconds = reports.iter().filter_map(|report| seconds_of(report)).fold(0.0, f64::max);
    let busiest =
        reports.iter().filter_map(|report| busiest_second(&report.evidence.memory.timeline)).fold(mean, f64::max);
    let throttled_at = reports
        .iter()
        .filter(|report| report.cpu.throttled_ratio >= Some(0.25))
        .filter_map(|report| report.cpu.limit_cores)
        .reduce(f64::max);
    let up_to = |amount: f64, millis: f64| (amount * 1000.0 / millis).ceil().max(1.0) * millis / 1000.0;
    let request = up_to(mean, if mean < 0.1 { 10.0 } else { 50.0 });
    // Starting up takes a whole core however idle a program is later, and a plugin has a deadline for it.
    let limit = up_to((busiest * 1.5).max(throttled_at.unwrap_or(0.0) * 2.0).max(1.0), 500.0);
    let held_back = throttled_at
        .map(|limit| format!("; it was throttled at {}, so it may want more", cores(limit)))
        .unwrap_or_default();
    let used = format!("mean {mean:.2} cores, busiest second {busiest:.2}");
    let is_task = !reports.iter().any(|report| is_service(report));
    let (request_cores, limit_cores) =
        if is_task { (request.min(TASKS_REQUEST), limit.min(TASKS_LIMIT)) } else { (request, limit) };
    let reasoning = if limit_cores < limit {
        let work = duration((seconds * 1000.0) as u64);
        format!(
            "{work} of work, spread over the cores that it found ({used}); more than {TASKS_LIMIT} only make it faster{held_back}"
        )
    } else {
        format!("{used}; the limit adds half, and is at least 1{held_back}")
    };
    Some(CpuSize { request_cores, limit_cores, seconds, reasoning })
}
