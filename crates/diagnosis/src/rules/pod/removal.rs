//! Pods that Kubernetes ended as a whole, and rollouts that it gave up on.

use super::{PodCase, quoted};
use crate::evidence::Reason;
use crate::report::{Cause, Confidence};
use crate::rules::case::Case;
use crate::rules::verdict::Verdict;
use crate::text::cut;
use crate::units::{MIB, duration, parse_quantity, quantity, round_up, size};

/// A container that uses less than this has not emptied a node, whatever its request.
const SMALL_USE_BYTES: u64 = 64 * MIB;

pub(super) fn removed(pod: &PodCase<'_>) -> Option<Verdict> {
    let only_events =
        || pod.event("Evicted", "").or(pod.event("DeadlineExceeded", "")).filter(|_| pod.pod.phase.is_none());
    let reason = pod.pod.ended_because.as_ref().or_else(|| only_events().map(|event| &event.reason))?;
    let name = &pod.name;
    let evicted = |why: &str, advice: &str| (Cause::EVICTED, format!("{name} was evicted: {why}"), advice.to_owned());
    let (cause, summary, advice) = match reason.code.as_str() {
        "Evicted" | "TerminationByKubelet" if !reason.message.contains("shutdown") => {
            let (why, advice) = by_kubelet(&reason.message);
            evicted(&why, &advice)
        }
        "Shutdown" | "NodeShutdown" | "Terminated" | "TerminationByKubelet" => {
            evicted("its node shut down", "Nothing in the pod caused this. Spot and preemptible nodes do it often.")
        }
        "NodeLost" | "DeletionByPodGC" | "DeletionByTaintManager" => evicted(
            "its node was lost, or got a taint that it does not tolerate",
            "Nothing in the pod caused this. Look at the node.",
        ),
        "Preempting" | "PreemptionByScheduler" => evicted(
            "a pod of higher priority needed its place",
            "Give it a higher priorityClassName, or add room to the cluster.",
        ),
        "EvictionByEvictionAPI" => evicted(
            "something asked for that, as a drain or an autoscaler does",
            "A PodDisruptionBudget limits how many go at once.",
        ),
        "DeadlineExceeded" => {
            let of = pod.pod.deadline_ms.map(|deadline| format!(" of {}", duration(deadline))).unwrap_or_default();
            let advice = "Raise activeDeadlineSeconds if it was making progress. The time to pull images counts too.";
            (Cause::DEADLINE_EXCEEDED, format!("{name} was stopped: it ran past its deadline{of}"), advice.to_owned())
        }
        _ if reason.message.contains("was rejected")
            || reason.code.starts_with("OutOf")
            || reason.code.as_str() == "NodeAffinity" =>
        {
            let advice =
                "The kubelet saw less room, or other labels, than the scheduler did. A new pod usually gets a node.";
            (Cause::UNSCHEDULABLE, format!("{name} was refused by its node: {}", reason.code), advice.to_owned())
        }
        _ => return None,
    };
    Some(Verdict::new(cause, Confidence::Confirmed, summary).because(quoted("Kubernetes says", reason)).advise(advice))
}

/// Why the kubelet evicted it, and what to do. It lists the containers that used more than they requested.
fn by_kubelet(message: &str) -> (String, String) {
    if message.contains("exceeds the total limit")
        || message.contains("exceeded its local ephemeral")
        || message.contains("Usage of EmptyDir")
    {
        let advice = "Its logs, its writable layer and its emptyDirs all count. Write less there, or raise \
                      resources.limits.ephemeral-storage or the emptyDir's sizeLimit.";
        return ("it went over its own ephemeral-storage limit".to_owned(), advice.to_owned());
    }
    let resource = message.split_once("low on resource: ").and_then(|(_, rest)| rest.split(['.', ' ']).next());
    let Some(resource) = resource else {
        return (
            "its node was under pressure".to_owned(),
            "Look at the node's conditions with `kubectl describe node`.".to_owned(),
        );
    };
    let low = format!("its node was low on {resource}");
    let look_at_node = format!("Look for what else uses the node's {resource}.");
    let uses = message.split("Container ").skip(1).filter_map(container_use);
    match uses.filter(|(_, used, requested)| used > requested).max_by_key(|(_, used, requested)| used - requested) {
        None if matches!(resource, "memory" | "ephemeral-storage") => (
            format!("{low}, and it was a bystander, within its request"),
            format!("{look_at_node} A higher priorityClassName keeps a pod longer."),
        ),
        None => (low, look_at_node),
        Some((container, used, requested)) => {
            let usage = format!(
                "{container} used {} against a request of {}",
                size(used),
                if requested == 0 { "0".to_owned() } else { size(requested) }
            );
            let request = format!("resources.requests.{resource} to at least {}", quantity(round_up(used)));
            if used < SMALL_USE_BYTES {
                let why = format!(
                    "{low}, and it was probably a bystander: {usage}, which is little but put it first in line"
                );
                (why, format!("Set {request}: pods within their requests go last. {look_at_node}"))
            } else {
                (
                    format!("{low}, and it was a culprit: {usage}"),
                    format!("Raise {request}, so that it is placed where there is room."),
                )
            }
        }
    }
}

/// Reads `app was using 19212Ki, request is 0, ...` or `app was using 19212Ki, which exceeds its request of 0.`
fn container_use(text: &str) -> Option<(&str, u64, u64)> {
    let (name, rest) = text.split_once(" was using ")?;
    let amount =
        |text: &str| parse_quantity(text.split([',', ' ']).next()?.trim_end_matches('.')).map(|bytes| bytes as u64);
    let (_, request) = rest.split_once("request is ").or_else(|| rest.split_once("request of "))?;
    Some((name, amount(rest)?, amount(request)?))
}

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
        "DeadlineExceeded" => confirmed(Cause::DEADLINE_EXCEEDED, "ran past its activeDeadlineSeconds"),
        "FailedCreate" => {
            return Some(confirmed(Cause::CONFIG_ERROR, &format!("cannot create its pods: {}", cut(message, 600))));
        }
        _ => {
            Verdict::new(Cause::UNKNOWN, Confidence::Unknown, format!("{name} failed, and no pod is left to show why"))
        }
    };
    Some(verdict.because(quoted("Kubernetes says", failure)))
}
