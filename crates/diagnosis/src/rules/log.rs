//! Saved logs: one that shows no failure, and the limits of text as evidence.

use super::verdict::Verdict;
use crate::codes::{Cause, Confidence};
use crate::evidence::{Ending, Source};
use crate::facts::Facts;

pub(super) fn cause(facts: &Facts<'_>) -> Option<Verdict> {
    let evidence = facts.evidence;
    match (evidence.source, evidence.ending) {
        (Source::Log, Ending::Ended) if !evidence.failed() => {
            Some(Verdict::new(Cause::OK, Confidence::Likely, format!("{} ends in success", facts.name())))
        }
        (Source::Log, Ending::Unknown) => {
            let summary = format!("nothing shows that {} was killed or hit a limit", facts.name());
            Some(Verdict::new(Cause::UNKNOWN, Confidence::Unknown, summary).advise(
                "A killed process cannot log its own death. Add the pod's status or the host's `dmesg`, or run it as \
                 `whykilled run -- COMMAND`.",
            ))
        }
        _ => None,
    }
}

/// Only a killer's own record confirms anything. Any other line may be a quotation, or of another run.
pub(super) fn no_surer_than_text(facts: &Facts<'_>, mut verdict: Verdict) -> Verdict {
    let evidence = facts.evidence;
    let mut claims = facts.signs().filter_map(|shown| shown.sign.claim);
    let is_on_record = claims.any(|claim| claim.confidence == Confidence::Confirmed && *claim.cause == verdict.cause);
    let is_text_alone = evidence.source == Source::Log && evidence.kernel_log.is_none() && !is_on_record;
    if is_text_alone && verdict.confidence == Confidence::Confirmed {
        verdict.confidence = Confidence::Likely;
    }
    verdict
}
