//! Changes to a finished report, for what only its caller knows: the time, a whole workload, or what was said elsewhere.

use super::Report;
use crate::codes::{Cause, Confidence};
use crate::evidence::{Advice, Gap};
use crate::text::Text;

/// Adds something that could not be read, and that no rule weighs.
pub fn add_gap(report: &mut Report, gap: Gap) {
    report.gaps.push(gap);
}

/// The report without the gaps that are told elsewhere.
pub fn without_gaps(mut report: Report, is_told: impl Fn(&Gap) -> bool) -> Report {
    report.gaps.retain(|gap| !is_told(gap));
    report
}

/// The report on a pod that has been deleted since, whose log can no longer be asked for.
pub fn after_deletion(mut report: Report) -> Report {
    report.advice.retain(|advice| !advice.summary().contains("`kubectl logs "));
    report
}

/// The same evidence with another verdict. `what` follows the name of the report's subject.
pub fn reworded(report: Report, cause: &Cause, what: &str, advice: Option<String>) -> Report {
    Report {
        cause: cause.clone(),
        confidence: if *cause == Cause::UNKNOWN { Confidence::Unknown } else { Confidence::Confirmed },
        summary: Text::line(&format!("{} {what}", report.evidence.subject.as_deref().unwrap_or("it"))),
        advice: advice.into_iter().map(Advice::in_words).collect(),
        ..report
    }
}
