//! Output that went straight to a terminal. Some limits show only in what a program prints, so they stay open.

use super::verdict::Verdict;
use crate::codes::{Cause, Confidence};
use crate::facts::Facts;
use crate::linux::{SIGABRT, SIGTRAP};

/// Says so in the two verdicts that are given only because no limit was found.
pub(super) fn with_unseen_output(facts: &Facts<'_>, mut verdict: Verdict) -> Verdict {
    let evidence = facts.evidence;
    let aborted = || {
        let signal = verdict.victim.as_ref().and_then(|victim| victim.signal);
        matches!(signal.or(evidence.exit_code.map(|code| code.saturating_sub(128))), Some(SIGABRT | SIGTRAP))
    };
    let may_hide_limit = verdict.cause == Cause::PROGRAM_ERROR || (verdict.cause == Cause::CRASH && aborted());
    if !(evidence.output.went_to_terminal && may_hide_limit) {
        return verdict;
    }
    if verdict.confidence == Confidence::Confirmed {
        verdict.confidence = Confidence::Likely;
        // The status is certain, so the grade needs words to belong to.
        if evidence.output.error_line.is_none() {
            verdict.summary += ", for a reason of its own";
        }
    }
    verdict.because("its output went to a terminal and was not seen, so a limit is not ruled out").advise(format!(
        "A full heap, a full disk or too many open files may show only in what it printed. To have that read, run it \
         with `{}`.",
        evidence.source.option("--capture always")
    ))
}
