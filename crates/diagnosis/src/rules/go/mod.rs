//! Findings from a Go program's own figures: what its memory is, where "which process?" is no answer.

mod advice;
mod history;
mod reading;
#[cfg(test)]
mod tests;

use super::{Verdict, resource_pressure};
use crate::codes::{AdviceCode, Cause, Confidence, GO_FINDINGS};
use crate::evidence::Advice;
use crate::facts::Facts;
use crate::units::{MIB, duration, size};
use history::Climb;
use reading::{Reading, Shape};

/// The finding, if the memory is a worry: it is near its limit or bound for it, or it grows.
pub(super) fn memory(facts: &Facts<'_>) -> Option<Verdict> {
    let reading = Reading::of(facts)?;
    finding(facts, &reading).filter(|_| is_pressing(&reading) || resource_pressure::memory_growth(facts).is_some())
}

/// The same, if it is reason enough for a warning of its own.
pub(super) fn warning(facts: &Facts<'_>) -> Option<Verdict> {
    let is_in_hand = |reading: &Reading<'_>| reading.shape == Shape::Garbage && reading.is_held_back();
    let reading = Reading::of(facts).filter(|reading| is_pressing(reading) && !is_in_hand(reading))?;
    finding(facts, &reading).filter(|finding| finding.confidence != Confidence::Unknown)
}

/// Whether the program's own figures say what to do about GOMEMLIMIT, so that no rule of thumb should.
pub(super) fn has_figures(facts: &Facts<'_>) -> bool {
    Reading::of(facts).is_some()
}

/// Whether they also say what the memory is.
pub(super) fn has_verdict(facts: &Facts<'_>) -> bool {
    Reading::of(facts).is_some_and(|reading| reading.shape != Shape::Undecided)
}

/// Whether they show a live heap that does not grow.
pub(super) fn is_steady(facts: &Facts<'_>) -> bool {
    Reading::of(facts).is_some_and(|reading| matches!(reading.shape, Shape::Live | Shape::Garbage))
}

fn is_pressing(reading: &Reading<'_>) -> bool {
    reading.is_full()
        || match reading.shape {
            Shape::HeapGrowth { is_lasting, .. } | Shape::GoroutineGrowth { is_lasting, .. } => is_lasting,
            Shape::Live | Shape::Garbage => reading.collects_too_late(),
            Shape::Outside | Shape::Undecided => false,
        }
}

fn finding(facts: &Facts<'_>, reading: &Reading<'_>) -> Option<Verdict> {
    let (code, confidence, summary) = in_words(reading)?;
    Some(Verdict::new(code, confidence, summary).advise_all(advice::for_shape(facts, reading)))
}

fn in_words(reading: &Reading<'_>) -> Option<(Cause, Confidence, String)> {
    let stack_bytes = Some(reading.last.stack_bytes).filter(|bytes| *bytes >= (reading.live_bytes / 4).max(4 * MIB));
    let stacks = stack_bytes.map(|bytes| format!(" beside {} of stacks", size(bytes)));
    let (name, live) = (&reading.go.name, size(reading.live_bytes) + &stacks.unwrap_or_default());
    let growth = |code, what: &str, climb: Climb, amount: fn(u64) -> String, is_lasting| {
        let grew =
            format!("{what} grew from {} to {} in {}", amount(climb.from), amount(climb.to), duration(climb.millis));
        match is_lasting {
            true if reading.go.age_ms < advice::FILLING_MS => {
                (code, Confidence::Likely, format!("{grew}, which looks like a leak, unless it is still starting up"))
            }
            true => (code, Confidence::Likely, format!("{grew}, which looks like a leak")),
            false => (code, Confidence::Unknown, format!("{grew}: a leak, or work that it took on")),
        }
    };
    Some(match reading.shape {
        Shape::HeapGrowth { climb, is_lasting } => {
            growth(Cause::GO_HEAP_GROWTH, &format!("the live heap of {name}"), climb, size, is_lasting)
        }
        Shape::GoroutineGrowth { climb, is_lasting } => {
            let what = format!("the number of goroutines in {name}");
            growth(Cause::GO_GOROUTINE_GROWTH, &what, climb, |count| count.to_string(), is_lasting)
        }
        Shape::Live => (
            Cause::GO_LIVE_HEAP,
            Confidence::Likely,
            format!("{name} keeps a steady live heap of {live}, which is not garbage"),
        ),
        Shape::Garbage => {
            let late = if reading.collects_too_late() { ", which does not fit in the limit" } else { "" };
            let goal = size(reading.last.goal_bytes);
            let summary =
                format!("the live heap of {name} is steady at {live}, and Go lets garbage take it to {goal}{late}");
            (Cause::GO_GARBAGE, Confidence::Likely, summary)
        }
        Shape::Outside => {
            let outside = &reading.outside;
            let parts = [
                (outside.native_bytes, "in the process itself"),
                (outside.other_processes_bytes, "in other processes"),
                (outside.tmpfs_bytes, "in files on tmpfs"),
            ];
            let parts = parts.into_iter().filter(|(bytes, _)| *bytes >= (outside.total() / 20).max(MIB));
            let parts: Vec<String> = parts.map(|(bytes, place)| format!("{} {place}", size(bytes))).collect();
            let summary = format!("most of the memory is outside the Go heap of {name}: {}", parts.join(", "));
            (Cause::GO_OFF_HEAP, Confidence::Likely, summary)
        }
        Shape::Undecided => return None,
    })
}

/// What the program's figures add to a report, beside its findings.
#[derive(Default)]
pub(super) struct Remarks {
    pub basis: Vec<String>,
    /// It goes after that of the Go finding, and before all else.
    pub advice: Vec<Advice>,
    /// Set if the Go finding says all there is to say of the limit.
    settles_limit: bool,
}

impl Remarks {
    /// For a report with this verdict and these findings.
    pub fn on(facts: &Facts<'_>, codes: &[&Cause]) -> Remarks {
        let Some(go) = facts.evidence.go.as_deref() else { return Remarks::default() };
        let worries =
            [Cause::OOM_KILL, Cause::MEMORY_GUARD, Cause::NEAR_LIMIT, Cause::MEMORY_GROWTH, Cause::MEMORY_PRESSURE];
        let has_finding = codes.iter().any(|code| GO_FINDINGS.contains(code));
        let is_about_memory = has_finding || codes.iter().any(|code| worries.contains(code));
        let profile = advice::open_profile(go).filter(|_| is_about_memory);
        let Some(reading) = Reading::of(facts) else {
            let lack = format!("the Go figures of {} are too few or too old to go by", go.name);
            let basis = Vec::from_iter((is_about_memory && !go.samples.is_empty()).then_some(lack));
            return Remarks { basis, advice: Vec::from_iter(profile), settles_limit: false };
        };
        let mut remarks = Remarks { basis: vec![figures(&reading)], ..Remarks::default() };
        match reading.shape {
            Shape::Undecided if reading.is_full() && is_about_memory => {
                remarks.advice = advice::for_shape(facts, &reading);
            }
            _ if !has_finding => remarks.basis.extend(at_ease(&reading)),
            Shape::HeapGrowth { is_lasting, .. } | Shape::GoroutineGrowth { is_lasting, .. } => {
                remarks.settles_limit = is_lasting;
            }
            Shape::Live => remarks.settles_limit = !reading.fits(reading.need_bytes),
            Shape::Garbage => remarks.settles_limit = reading.limit_bytes.is_some(),
            Shape::Outside | Shape::Undecided => {}
        }
        remarks.advice.extend(profile.filter(|_| reading.shape != Shape::Outside));
        remarks
    }

    /// Whether another rule's advice would contradict that of the Go finding.
    pub fn overrule(&self, advice: &Advice) -> bool {
        self.settles_limit && *advice.code() == AdviceCode::RAISE_MEMORY_LIMIT
    }
}

fn figures(reading: &Reading<'_>) -> String {
    let last = reading.last;
    let live = match last.live_bytes {
        _ if last.collections == 0 => "not yet collected".to_owned(),
        Some(bytes) => format!("{} live at the last collection", size(bytes)),
        None => format!("about {} live at the last collection", size(reading.live_bytes)),
    };
    let setting =
        reading.go.memory_limit_bytes.map_or("no GOMEMLIMIT".to_owned(), |set| format!("GOMEMLIMIT {}", size(set)));
    format!(
        "Go heap of {}: {}, {live}; {} goroutines with {} of stacks; {setting}",
        reading.go.name,
        size(last.heap_bytes),
        last.goroutines,
        size(last.stack_bytes)
    )
}

/// What there is to say of a program whose memory is no worry.
fn at_ease(reading: &Reading<'_>) -> Option<String> {
    let setting = match reading.shape {
        _ if is_pressing(reading) => return None,
        Shape::Garbage if reading.is_held_back() => "",
        Shape::Garbage => "; GOMEMLIMIT could lower that",
        Shape::Live | Shape::Outside => "; GOMEMLIMIT would free little",
        _ => return None,
    };
    in_words(reading).map(|(.., summary)| summary + setting)
}
