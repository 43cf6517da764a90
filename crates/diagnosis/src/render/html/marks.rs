//! The moments of a run that its charts point at.

use crate::codes::Cause;
use crate::evidence::{Ending, StopReason};
use crate::report::Report;
use crate::units::{duration, signal_name};

/// Events of one kind.
pub(super) struct Mark {
    /// In order.
    pub times_ms: Vec<u64>,
    /// About the last of them.
    pub label: String,
}

impl Mark {
    fn once(what: &str, at_ms: u64) -> Mark {
        Mark { times_ms: vec![at_ms], label: format!("{what} at {}", duration(at_ms)) }
    }
}

/// The marks of a report, the earliest first.
pub(super) fn of(report: &Report) -> Vec<Mark> {
    let mut marks: Vec<Mark> = [oom_kills(report), ending(report)].into_iter().flatten().collect();
    marks.sort_by_key(|mark| mark.times_ms.last().copied());
    marks
}

fn oom_kills(report: &Report) -> Option<Mark> {
    // The counter also rises for strangers, so it is shown only where a rule gave it weight.
    let mut codes = report.findings.iter().map(|finding| &finding.code).chain([&report.cause]);
    let kills = report.evidence.oom_kills.as_ref().filter(|_| codes.any(|code| *code == Cause::OOM_KILL))?;
    let mut times_ms: Vec<u64> = kills.rises.iter().map(|rise| rise.by_ms).collect();
    times_ms.sort_unstable();
    let what = if times_ms.len() > 1 { "last OOM kill" } else { "OOM kill" };
    Some(Mark { label: Mark::once(what, *times_ms.last()?).label, times_ms })
}

fn ending(report: &Report) -> Option<Mark> {
    let evidence = &report.evidence;
    if let Some(stop) = &evidence.stop {
        let what = match stop.reason {
            StopReason::Timeout => "timed out",
            StopReason::MemoryBudget | StopReason::SurroundingLimit => "stopped by the guard",
            StopReason::Cancelled | StopReason::Unknown => "stopped",
        };
        return Some(Mark::once(what, stop.at_ms));
    }
    if evidence.ending == Ending::CutOff {
        return Some(Mark::once("last checkpoint", evidence.elapsed_ms?));
    }
    if report.cause == Cause::OOM_KILL && oom_kills(report).is_some() {
        return None;
    }
    let victim = report.victim.as_ref();
    let gone_ms = victim.and_then(|victim| evidence.process(victim.pid?)?.gone_ms);
    match (victim.and_then(|victim| victim.signal), evidence.exit_signal, evidence.exit_code) {
        (Some(signal), ..) => Some(Mark::once(&signal_name(signal), gone_ms.or(evidence.elapsed_ms)?)),
        (_, Some(signal), _) => Some(Mark::once(&signal_name(signal), evidence.elapsed_ms?)),
        (.., Some(code)) if code != 0 => Some(Mark::once(&format!("exit code {code}"), evidence.elapsed_ms?)),
        _ => evidence.failed().then_some(Mark::once("ended", evidence.elapsed_ms?)),
    }
}
