//! The verdicts that remain when nothing killed the command: success, its own error, or no ending at all.

use super::verdict::{Verdict, confirmed_if};
use super::victim::Who;
use super::{memory_advice, oom, start};
use crate::codes::{Cause, Confidence};
use crate::evidence::Ending;
use crate::facts::Facts;
use crate::facts::trend::is_climbing;
use crate::linux;
use crate::signs::Meaning;
use crate::text::cut;
use crate::units::{duration, size};

/// Whether a run that was last seen like this was probably killed for memory.
///
/// A checkpoint lags behind a run that is still allocating, most of all on a busy node.
pub(super) fn is_near_limit(used: u64, limit: u64, is_climbing: bool) -> bool {
    used as f64 >= limit as f64 * if is_climbing { 0.7 } else { 0.85 }
}

pub(super) fn without_failure(facts: &Facts<'_>) -> Verdict {
    let name = facts.name();
    match facts.evidence.ending {
        Ending::Ended if facts.evidence.exit_code == Some(0) => {
            Verdict::new(Cause::OK, Confidence::Confirmed, format!("{name} finished with exit code 0"))
        }
        Ending::Ended if facts.is_plan_with_changes() => Verdict::new(
            Cause::OK,
            Confidence::Confirmed,
            format!("{name} finished with exit code 2, which under -detailed-exitcode means that there are changes"),
        ),
        Ending::Ended if facts.is_dismissed_plugin() => Verdict::new(
            Cause::OK,
            Confidence::Confirmed,
            format!("{name} ended on SIGTERM, which is how a host shuts a plugin down"),
        ),
        Ending::Running => Verdict::new(Cause::OK, Confidence::Confirmed, format!("{name} is running")),
        Ending::CutOff => cut_off(facts),
        _ => Verdict::new(Cause::UNKNOWN, Confidence::Unknown, format!("how {name} ended was not seen"))
            .because_of(oom::ruled_out(facts)),
    }
}

fn cut_off(facts: &Facts<'_>) -> Verdict {
    let evidence = facts.evidence;
    let name = facts.name();
    let is_climbing = is_climbing(&evidence.memory.timeline);
    let near = facts.used_of_limit().filter(|(used, limit)| is_near_limit(*used, *limit, is_climbing));
    if near.is_none() {
        if let Some(verdict) = start::shim_missed_handshake(facts) {
            return verdict;
        }
        if evidence.plugin.as_ref().is_some_and(|plugin| plugin.handshake_seen) {
            let summary = format!(
                "{name} was running normally when last seen; Terraform ends a plugin and its shim with SIGKILL"
            );
            return Verdict::new(Cause::OK, Confidence::Likely, summary);
        }
    }
    let after = evidence.elapsed_ms.map(|elapsed| format!(", {} into the run", duration(elapsed))).unwrap_or_default();
    let at = evidence.observed_at.as_ref().map(|time| format!(" at {time}")).unwrap_or_default();
    let seen = format!("last seen{at}{after}");
    match near.zip(facts.limit) {
        Some(((used, limit_bytes), limit)) => {
            let summary = format!(
                "{name} was cut off, probably for memory: it was last seen with {} of a {} limit in use",
                size(used),
                size(limit_bytes)
            );
            Verdict::new(Cause::INTERRUPTED, Confidence::Likely, summary)
                .because(seen)
                .advise_all(memory_advice::after_kill(facts, limit, None))
        }
        None => Verdict::new(
            Cause::INTERRUPTED,
            Confidence::Unknown,
            format!("{name} was cut off together with whykilled, and no ending was seen"),
        )
        .because(seen)
        .because_of(
            facts
                .used_of_limit()
                .map(|(used, limit)| format!("it was not near its limit then: {} of {}", size(used), size(limit))),
        )
        .advise(
            "Something ended both at once: a stop of the container or the machine, or SIGKILL. For a pod, \
                 `kubectl whykilled pod NAME` tells which.",
        ),
    }
}

pub(super) fn own_failure(facts: &Facts<'_>) -> Verdict {
    let evidence = facts.evidence;
    let name = facts.name();
    let kill_line = facts.said(Meaning::Killed).or(facts.said(Meaning::WorkerKilled));
    // A kill that was seen and got over has a finding of its own.
    let hints_at_kill = (evidence.exit_code == Some(128 + linux::SIGKILL) || kill_line.is_some())
        && super::oom_blame::blame(facts).is_none();
    let with_code = evidence.exit_code.map(|code| format!(" with exit code {code}")).unwrap_or_default();
    let said = evidence.output.error_line.as_deref().map(|line| format!(": {}", cut(line, 240))).unwrap_or_default();
    let confidence = confirmed_if(!hints_at_kill && evidence.exit_code.is_some());
    let verdict = Verdict::new(Cause::PROGRAM_ERROR, confidence, format!("{name} failed{with_code}{said}"))
        .victim(facts, Who::Command);
    if hints_at_kill {
        return verdict.because_of(oom::ruled_out(facts)).advise(
            "This is how a program passes on a SIGKILL of its child, and no such kill was seen here. If it runs its \
             work in another container or on another machine, look there.",
        );
    }
    let no_kill = evidence.oom_kills.as_ref().is_some_and(|kills| kills.total == 0);
    let no_limit = if evidence.output.went_to_terminal { "" } else { ", and no sign that a limit was hit" };
    verdict.because_of(no_kill.then(|| format!("it exited by itself: no OOM kill{no_limit}")))
}
