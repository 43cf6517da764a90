//! Jobs and rollouts that Kubernetes gave up on.

use super::messages::CREATION;
use super::quoted;
use crate::case::Case;
use crate::codes::{Cause, Confidence};
use crate::evidence::Reason;
use crate::rules::verdict::Verdict;
use crate::text::cut;

/// A rollout as a whole, when none of its pods explains it.
pub(in crate::rules) fn rollout(case: &Case<'_>) -> Option<Verdict> {
    let rollout = case.evidence.rollout.as_ref()?;
    let (name, state) = (case.name(), &rollout.state);
    let Some(failure @ Reason { code, message }) = &rollout.failure else {
        return Some(match rollout.done {
            true => Verdict::new(Cause::OK, Confidence::Confirmed, format!("{name} is ready: {state}")),
            false => Verdict::new(
                Cause::UNKNOWN,
                Confidence::Unknown,
                format!("{name} did not become ready, and no pod shows why: {state}"),
            ),
        });
    };
    let confirmed = |cause, what: &str| Verdict::new(cause, Confidence::Confirmed, format!("{name} {what}"));
    let verdict = match code.as_str() {
        "ProgressDeadlineExceeded" => {
            confirmed(Cause::DEADLINE_EXCEEDED, "made no progress within its progressDeadlineSeconds")
        }
        "DeadlineExceeded" => confirmed(Cause::DEADLINE_EXCEEDED, "ran past its activeDeadlineSeconds")
            .advise("Raise activeDeadlineSeconds if it was making progress. Every retry, and the wait for a node, counts against it."),
        "BackoffLimitExceeded" => Verdict::new(
            Cause::UNKNOWN,
            Confidence::Unknown,
            format!("{name} failed more often than its backoffLimit allows, and no pod is here to show why"),
        )
        .advise("Add its pods: `kubectl get pods -l job-name=NAME -o json`. With `restartPolicy: Never`, failed pods are kept."),
        "FailedCreate" => {
            let verdict = confirmed(Cause::CONFIG_ERROR, &format!("cannot create its pods: {}", cut(message, 600)));
            return Some(verdict.advise_all(CREATION.find(message).map(|found| found.row.advice.to_owned())));
        }
        _ => {
            Verdict::new(Cause::UNKNOWN, Confidence::Unknown, format!("{name} failed, and no pod is left to show why"))
        }
    };
    Some(verdict.because(quoted("Kubernetes says", failure)))
}
