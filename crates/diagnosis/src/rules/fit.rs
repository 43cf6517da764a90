//! What `--fit` did, and why a run that had it did not fit.

use super::Verdict;
use super::memory_advice::{limit_setting, raising};
use crate::codes::{Cause, Confidence};
use crate::evidence::{Advice, Fit, HeldBack, Process, assignment};
use crate::facts::Facts;
use crate::units::{duration, quantity, round_up, size};

/// More programs than this are only counted.
const MOST_NAMED: usize = 2;

pub(super) fn fitted(facts: &Facts<'_>) -> Option<Verdict> {
    let fit = facts.evidence.fit.as_ref().filter(|fit| fit.did_something())?;
    let settings: Vec<String> = fit.settings.iter().map(|each| assignment(&each.name, &each.value)).collect();
    let deeds = [
        (!fit.held_back.is_empty()).then(|| format!("held back {}", programs(&fit.held_back))),
        (!settings.is_empty()).then(|| format!("set {}", settings.join(" and "))),
    ];
    let mut summary = format!(
        "{} {}{}",
        facts.evidence.source.option("--fit"),
        deeds.into_iter().flatten().collect::<Vec<String>>().join(" and "),
        fit.limit_bytes.map(|limit| format!(" for a limit of {}", size(limit))).unwrap_or_default()
    );
    let elapsed_ms = facts.evidence.elapsed_ms.unwrap_or(0);
    let is_costly = fit.lost_ms >= (elapsed_ms / 20).max(100);
    if !fit.held_back.is_empty() {
        summary += &match is_costly {
            true => format!(", which cost about {} of {}", duration(fit.lost_ms), duration(elapsed_ms)),
            false => ", which cost next to no time".to_owned(),
        };
    }
    // The workers of a run that was cut short had not reached their peaks.
    let Some(free_bytes) = free_limit(fit).filter(|_| !facts.failed() && facts.evidence.stop.is_none()) else {
        return Some(Verdict::new(Cause::FITTED, Confidence::Confirmed, summary));
    };
    let is_too_small = fit.limit_bytes < Some(free_bytes);
    summary += &match is_too_small {
        true => format!("; it would run freely in {}", size(free_bytes)),
        false => "; as it turned out, it would have fitted anyway".to_owned(),
    };
    let advice = facts.limit.filter(|_| is_too_small && is_costly).map(|limit| {
        let setting = limit_setting(facts, limit.scope);
        raising(facts, limit, free_bytes, format!("For full speed, raise {setting} to {}.", quantity(free_bytes)))
    });
    Some(Verdict::new(Cause::FITTED, Confidence::Confirmed, summary).advise_all(advice))
}

fn programs(held_back: &[HeldBack]) -> String {
    let program = |HeldBack { name, count, peak_bytes }: &HeldBack| match count {
        1 => format!("{name} ({})", size(*peak_bytes)),
        _ => format!("{count} x {name} (up to {} each)", size(*peak_bytes)),
    };
    let more: u64 = held_back.iter().skip(MOST_NAMED).map(|each| u64::from(each.count)).sum();
    let named = held_back.iter().take(MOST_NAMED).map(program);
    named.chain((more > 0).then(|| format!("{more} more"))).collect::<Vec<String>>().join(", ")
}

/// A limit with room for all the workers at once, and for the tools with their usual settings.
fn free_limit(fit: &Fit) -> Option<u64> {
    let for_workers =
        (!fit.held_back.is_empty()).then(|| fit.unheld_peak_bytes.saturating_add(fit.unheld_peak_bytes / 10));
    fit.settings.iter().map(|setting| setting.unset_from_bytes).chain(for_workers).max().map(round_up)
}

/// After a kill in spite of `--fit`: whether running fewer jobs could make the difference.
pub(super) fn after_kill(facts: &Facts<'_>, victim: Option<&Process>) -> Option<Advice> {
    let fit = facts.evidence.fit.as_ref()?;
    let (victim, limit_bytes) = victim.zip(fit.limit_bytes)?;
    let held_bytes = victim.held_bytes.filter(|held| *held >= limit_bytes / 3)?;
    let (name, held, paused) = (&victim.name, size(held_bytes), size(fit.paused_at_stop_bytes));
    let is_alone = held_bytes >= limit_bytes / 2 && facts.crowd(Some(victim)).is_none();
    Some(Advice::in_words(match fit.paused_at_stop_bytes {
        0 if is_alone => format!("{name} took {held} by itself, so fewer jobs would not help."),
        0 => return None,
        _ if is_alone => format!(
            "With one job at a time {name} would have {}: the {held} that it took, and the {paused} that paused \
             workers held. If it needs more than that, fewer jobs would not help.",
            size(held_bytes.saturating_add(fit.paused_at_stop_bytes))
        ),
        _ => format!(
            "{name} grew to {held} when workers that held {paused} had already been paused, and a pause frees nothing. \
             With one job at a time it would have that room too."
        ),
    }))
}
