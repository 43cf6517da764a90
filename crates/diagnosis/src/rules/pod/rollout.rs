//! Jobs and rollouts that Kubernetes gave up on.

use super::messages::CREATION;
use super::quoted;
use crate::codes::{Cause, Confidence};
use crate::evidence::Reason;
use crate::facts::Facts;
use crate::facts::kubectl::{flag, safe_name};
use crate::rules::verdict::Verdict;
use crate::text::cut;

#[rustfmt::skip]
const WORKLOADS: &[&str] =
    &["deployment", "replicaset", "statefulset", "daemonset", "job", "cronjob", "replicationcontroller", "pod", "workload"];

/// A rollout as a whole, when none of its pods explains it.
pub(in crate::rules) fn rollout(facts: &Facts<'_>) -> Option<Verdict> {
    let rollout = facts.evidence.rollout.as_ref()?;
    let (name, state) = (facts.name(), &rollout.state);
    // A rollout is called `job/migrate`, or in a saved input `job shop/migrate` or `the job`.
    let (kind, path) =
        name.strip_prefix("the ").map_or(name.split_once([' ', '/']).unwrap_or_default(), |kind| (kind, ""));
    let has_pods = kind.is_empty() || WORKLOADS.contains(&kind.trim_end_matches(".apps").trim_end_matches(".batch"));
    let Some(failure @ Reason { code, message }) = &rollout.failure else {
        return Some(match rollout.done {
            true => Verdict::new(Cause::OK, Confidence::Confirmed, format!("{name} is ready: {state}")),
            false => Verdict::new(
                Cause::UNKNOWN,
                Confidence::Unknown,
                format!("{name} did not become ready{}: {state}", if has_pods { ", and no pod shows why" } else { "" }),
            ),
        });
    };
    let (in_path, own_name) = path.split_once('/').map_or((None, path), |(namespace, name)| (Some(namespace), name));
    let in_namespace = flag("-n", rollout.namespace.as_deref().or(in_path));
    let job = safe_name(own_name).unwrap_or("NAME");
    let its_pods = format!("`kubectl whykilled pods{in_namespace} -l job-name={job}`");
    let quoting = || {
        let said = if message.is_empty() { code.as_str() } else { message.trim() };
        Verdict::new(Cause::UNKNOWN, Confidence::Unknown, format!("{name} failed: {}", cut(said, 600)))
    };
    let confirmed = |cause, what: &str| Verdict::new(cause, Confidence::Confirmed, format!("{name} {what}"));
    let verdict = match code.as_str() {
        _ if code.is_empty() && message.is_empty() => {
            return Some(Verdict::new(Cause::UNKNOWN, Confidence::Unknown, format!("{name} failed, and does not say why")));
        }
        // A custom resource may use any word as its reason, those below too.
        _ if !has_pods => quoting().advise_all(
            safe_name(&name).map(|name| format!("Its status and its Events may say more: see `kubectl describe {name}{in_namespace}`.")),
        ),
        "ProgressDeadlineExceeded" => {
            confirmed(Cause::DEADLINE_EXCEEDED, "made no progress within its progressDeadlineSeconds")
                .advise(format!("`kubectl whykilled pods{in_namespace}` says what holds its pods up."))
        }
        "DeadlineExceeded" => confirmed(Cause::DEADLINE_EXCEEDED, "ran past its activeDeadlineSeconds")
            .advise("Raise activeDeadlineSeconds if it was making progress. Every retry, and the wait for a node, counts against it."),
        "BackoffLimitExceeded" => Verdict::new(
            Cause::UNKNOWN,
            Confidence::Unknown,
            format!("{name} failed more often than its backoffLimit allows, and no pod is here to show why"),
        )
        .advise(format!("With `restartPolicy: Never`, failed pods are kept, and {its_pods} explains them.")),
        "PodFailurePolicy" | "FailedIndexes" | "MaxFailedIndexesExceeded" => {
            quoting().advise(format!("While its failed pods are kept, {its_pods} explains them."))
        }
        "FailedCreate" => {
            let verdict = confirmed(Cause::CONFIG_ERROR, &format!("cannot create its pods: {}", cut(message, 600)));
            return Some(verdict.advise_all(CREATION.find(message).map(|found| found.row.advice.replace("{-n}", &in_namespace))));
        }
        _ => quoting(),
    };
    Some(verdict.because(quoted("Kubernetes says", failure)))
}
