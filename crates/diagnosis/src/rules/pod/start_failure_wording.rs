//! The words for what keeps a container from starting.

use super::messages::{PULLS, SCHEDULING, STARTS};
use super::{PodFacts, quoted, volume_claims};
use crate::codes::{Cause, Confidence};
use crate::evidence::Reason;
use crate::rules::verdict::Verdict;
use crate::text::{Text, cut};

pub(super) fn explain(pod: &PodFacts<'_>, cause: Cause, reason: &Reason) -> Verdict {
    if let Some(verdict) = volume_claims::behind(pod, &cause, reason) {
        return verdict;
    }
    let message = reason.message.trim().trim_start_matches("Error: ");
    let (what, advice) = match cause {
        _ if cause == Cause::IMAGE_PULL => no_image(pod, reason),
        _ if cause == Cause::UNSCHEDULABLE => no_node(pod, reason),
        _ if cause == Cause::HOOK_FAILED => (
            "was stopped by the kubelet: its postStart hook failed".to_owned(),
            "Fix or remove lifecycle.postStart. It runs alongside the command, so it cannot count on the program being up.",
        ),
        _ => no_start(&cause, message),
    };
    let fact = match reason.code.as_str() {
        "" => None,
        code if code != "Failed" && what.ends_with(message) => Some(format!("Kubernetes says {code}")),
        _ => Some(quoted("Kubernetes says", reason)),
    };
    let lost_secret = pod.event("FailedToRetrieveImagePullSecret", "").filter(|_| cause == Cause::IMAGE_PULL);
    Verdict::new(cause, Confidence::Confirmed, format!("{} {what}", pod.name))
        .because_of(fact)
        .because_of(lost_secret.map(|event| quoted("Event", &event.reason)))
        .advise_all((!advice.is_empty()).then(|| advice.to_owned()))
}

fn detail(message: &str) -> String {
    if message.is_empty() { String::new() } else { format!(": {}", cut(message, 240)) }
}

fn no_image(pod: &PodFacts<'_>, reason: &Reason) -> (String, &'static str) {
    let in_message = || reason.message.split_once(" image \"")?.1.split_once('"').map(|(image, _)| image);
    let image = pod.container().and_then(|container| container.image.as_deref()).or_else(in_message);
    // `describe` gives these reasons without their message.
    let message = match reason.code.as_str() {
        "InvalidImageName" => "invalid reference format",
        "ErrImageNeverPull" => "is not present with pull policy of Never",
        _ => &reason.message,
    };
    let advice = PULLS.find(message).map(|found| found.row.advice).filter(|advice| !advice.is_empty());
    (
        format!(
            "cannot start: its image{} cannot be pulled",
            image.map(|image| format!(" {image}")).unwrap_or_default()
        ),
        advice.unwrap_or("Check the image's name and tag, and the pod's imagePullSecrets."),
    )
}

fn no_node(pod: &PodFacts<'_>, reason: &Reason) -> (String, &'static str) {
    let gates: Vec<&str> = pod.pod.scheduling_gates.iter().map(Text::as_str).collect();
    if reason.code.as_str() == "SchedulingGated" || !gates.is_empty() {
        return (
            format!("is held back by a scheduling gate{}", detail(&gates.join(", "))),
            "The scheduler has not looked at any node yet. Ask the controller that set spec.schedulingGates, such as \
             a job queue, why it has not removed the gate.",
        );
    }
    // What follows is about preemption, and lists the nodes again.
    let first_sentence = reason.message.trim().split(". ").next().unwrap_or_default().trim_end_matches('.');
    let advice = match SCHEDULING.find(first_sentence) {
        Some(found) => found.row.advice,
        None if first_sentence.is_empty() => {
            "Why is in its PodScheduled condition: add `kubectl get pod {pod} -o json`. With no Events, look for a \
             scheduling gate."
        }
        None => "Compare its requests, selectors and tolerations with `kubectl describe nodes`.",
    };
    (format!("has no node{}", detail(first_sentence)), advice)
}

fn no_start(cause: &Cause, message: &str) -> (String, &'static str) {
    let found = STARTS.find(message);
    let innermost = found.as_ref().map_or(message, |found| found.innermost()).trim_end_matches(": unknown");
    let verb = if *cause == Cause::CONFIG_ERROR { "cannot start" } else { "could not be started" };
    let advice = match found {
        Some(found) => found.row.advice,
        None if !message.contains(' ') => "Its Events say why: add `kubectl describe pod {pod}`.",
        None if *cause == Cause::CONFIG_ERROR => "Correct the spec, or create what it names.",
        None => "",
    };
    (format!("{verb}{}", detail(innermost)), advice)
}
