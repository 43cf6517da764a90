//! Pods that Kubernetes ended or refused as a whole.

use super::messages::ADMISSION;
use super::{PodFacts, eviction, quoted};
use crate::codes::{Cause, Confidence};
use crate::evidence::Reason;
use crate::rules::verdict::Verdict;
use crate::units::duration;

/// The reason of a `DisruptionTarget` condition that `describe` prints without one.
const UNNAMED_DISRUPTION: &str = "DisruptionTarget";

pub(in crate::rules) fn removed(pod: &PodFacts<'_>) -> Option<Verdict> {
    let in_status = pod.pod.ended_because.as_ref();
    let is_unnamed = in_status.is_some_and(|reason| reason.code.as_str() == UNNAMED_DISRUPTION);
    // A pod that goes on shows that an Event was of a namesake. And one that ended before it has its own cause.
    let events_count = pod.has_only_events() || is_unnamed || (pod.pod.deleting && pod.waiting().is_none());
    let since_placed = pod.events().take_while(|event| events_count && event.reason.code.as_str() != "Scheduled");
    let mut events = since_placed.filter(|event| event.during_run != Some(false)).map(|event| &event.reason);
    let by_status = || verdict(pod, in_status?);
    by_status().filter(|_| !is_unnamed).or_else(|| events.find_map(|reason| verdict(pod, reason))).or_else(by_status)
}

/// Events that go on after a removal, since a StatefulSet's next pod has the same name.
pub(in crate::rules) fn replaced(pod: &PodFacts<'_>) -> Option<Verdict> {
    let verdict = pod.events().filter(|_| pod.has_only_events()).find_map(|event| verdict(pod, &event.reason))?;
    Some(verdict.because("a new pod of the same name has been scheduled since"))
}

/// What the reason of a pod, of its `DisruptionTarget` condition or of an Event says, if it is a removal.
fn verdict(pod: &PodFacts<'_>, reason: &Reason) -> Option<Verdict> {
    let name = &pod.name;
    let evicted = |why: &str, advice: &str| (Cause::EVICTED, format!("{name} was evicted: {why}"), advice.to_owned());
    let code = reason.code.as_str();
    let (cause, summary, advice) = match code {
        "Evicted" | "TerminationByKubelet" if !reason.message.starts_with("Preempted in order to admit") => {
            let (why, advice) = eviction::by_kubelet(pod.pod, &reason.message);
            evicted(&why, &advice)
        }
        "Shutdown" | "NodeShutdown" | "Terminated" => {
            evicted("its node shut down", "Nothing in the pod caused this. Spot and preemptible nodes do it often.")
        }
        "TaintManagerEviction" if !reason.message.starts_with("Marking for deletion") || was_spared(pod) => {
            return None;
        }
        "NodeLost" | "DeletionByPodGC" | "DeletionByTaintManager" | "TaintManagerEviction" => evicted(
            "its node was lost, or got a taint that it does not tolerate",
            "Nothing in the pod caused this. See `kubectl describe node {node}`.",
        ),
        "DeletionByDeviceTaintManager" => evicted(
            "a device that it uses got a taint",
            "Nothing in the pod caused this. Look at the device's driver on node {node}.",
        ),
        "Preempting" | "Preempted" | "PreemptionByScheduler" | "PreemptionByKubeScheduler" | "TerminationByKubelet" => {
            evicted(
                "it was preempted, since a pod of higher priority needed its place",
                "Give it a higher priorityClassName, or add room to the cluster.",
            )
        }
        "EvictionByEvictionAPI" | "ScaleDown" | "Descheduled" | "EvictedByVPA" => {
            evicted(eviction::REQUESTED, "A PodDisruptionBudget limits how many go at once: see `kubectl get pdb{-n}`.")
        }
        UNNAMED_DISRUPTION => evicted(
            "a drain, a preemption or its node marked it as a DisruptionTarget",
            "That condition's reason says which: add `kubectl get pod {pod} -o json`.",
        ),
        "DeadlineExceeded" => {
            let of = pod.pod.deadline_ms.map(|deadline| format!(" of {}", duration(deadline))).unwrap_or_default();
            let advice = "Raise activeDeadlineSeconds if it was making progress. The time to pull images counts too.";
            (Cause::DEADLINE_EXCEEDED, format!("{name} was stopped: it ran past its deadline{of}"), advice.to_owned())
        }
        _ if is_refusal(reason) => {
            let advice =
                ADMISSION.find(&reason.message).map_or("A new pod usually gets a node.", |found| found.row.advice);
            (Cause::UNSCHEDULABLE, format!("{name} was refused by its node: {code}"), advice.to_owned())
        }
        _ => return None,
    };
    // The condition is set before the pod is deleted, and that may never happen.
    let confidence = if code == UNNAMED_DISRUPTION { Confidence::Likely } else { Confidence::Confirmed };
    Some(Verdict::new(cause, confidence, summary).because(quoted("Kubernetes says", reason)).advise(advice))
}

fn was_spared(pod: &PodFacts<'_>) -> bool {
    pod.event("TaintManagerEviction", "").is_some_and(|last| last.reason.message.starts_with("Cancelling deletion"))
}

fn is_refusal(Reason { code, message }: &Reason) -> bool {
    const REASONS: &[&str] =
        &["NodeAffinity", "NodePorts", "UnexpectedAdmissionError", "TopologyAffinityError", "SysctlForbidden"];
    code.starts_with("OutOf") || REASONS.contains(&code.as_str()) || message.starts_with("Pod was rejected")
}
