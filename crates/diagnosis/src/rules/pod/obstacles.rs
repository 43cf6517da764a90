//! What keeps a container from starting: no node, no image, a wrong spec, a failed hook.

use super::{PodCase, memory, quoted};
use crate::evidence::{Evidence, Reason};
use crate::report::{Cause, Confidence};
use crate::rules::case::Case;
use crate::rules::verdict::{Verdict, confirmed_if};
use crate::text::cut;

/// A registry's words for an image that is not there.
const NO_SUCH_IMAGE: &[&str] = &[
    "manifest unknown",
    ": not found",
    "code = NotFound",
    "repository does not exist",
    "no match for platform",
    "no matching manifest",
];
/// Events that show an earlier obstacle to be out of the way.
const PROGRESS: &[&str] = &["Scheduled", "Pulled", "Created", "Started"];

/// The cause behind a container's `waiting.reason`, if that is a cause and not an effect or a normal step.
pub fn cause_of_waiting(reason: &str) -> Option<Cause> {
    Some(match reason {
        "ErrImagePull"
        | "ImagePullBackOff"
        | "InvalidImageName"
        | "ErrImageNeverPull"
        | "ImageInspectError"
        | "RegistryUnavailable"
        | "SignatureValidationFailed" => Cause::IMAGE_PULL,
        "CreateContainerConfigError" => Cause::CONFIG_ERROR,
        "CreateContainerError" | "RunContainerError" => Cause::START_FAILED,
        "PostStartHookError" | "PreStartHookError" | "PreCreateHookError" => Cause::HOOK_FAILED,
        _ => return None,
    })
}

/// Whether a pod will not start without a new spec. A missing Secret may still be created, and a node added.
pub fn cannot_heal(evidence: &Evidence) -> bool {
    let case = Case::new(evidence);
    let Some(pod) = PodCase::new(&case) else { return false };
    let Some((_, Reason { code, message })) = present_obstacle(&pod) else {
        return memory::limit_too_small(&pod).is_some();
    };
    match code.as_str() {
        "InvalidImageName" | "ErrImageNeverPull" => true,
        "ErrImagePull" | "ImagePullBackOff" | "Failed" if is_absent(message) => true,
        _ => {
            ["runAsNonRoot", "non-root policy", "o command specified"].iter().any(|phrase| message.contains(phrase))
                || memory::limit_too_small(&pod).is_some()
        }
    }
}

fn is_absent(message: &str) -> bool {
    NO_SUCH_IMAGE.iter().any(|phrase| message.contains(phrase))
}

pub(super) fn is_failed_start(reason: &Reason) -> bool {
    matches!(reason.code.as_str(), "StartError" | "ContainerCannotRun")
}

/// What the status names as the present obstacle, in the fullest words that there are for it.
fn present_obstacle<'a>(pod: &PodCase<'a>) -> Option<(Cause, &'a Reason)> {
    let waiting = || pod.waiting().and_then(|waiting| Some((cause_of_waiting(&waiting.code)?, waiting)));
    let (cause, reason) =
        pod.pod.unscheduled_because.as_ref().map(|reason| (Cause::UNSCHEDULABLE, reason)).or_else(waiting)?;
    // `describe` leaves these messages out, and a back-off does not always repeat why the pull failed.
    let message = &reason.message;
    let says_why = !message.is_empty() && (!message.starts_with("Back-off") || message.contains("\": "));
    let event = pod.events().map(|event| &event.reason).find(|reason| cause_of_event(reason).as_ref() == Some(&cause));
    Some((cause, event.filter(|_| !says_why).unwrap_or(reason)))
}

pub(super) fn waiting(pod: &PodCase<'_>) -> Option<Verdict> {
    present_obstacle(pod).map(|(cause, reason)| explain(pod, cause, reason))
}

/// A last run that never really began.
pub(super) fn failed_start(pod: &PodCase<'_>) -> Option<Verdict> {
    let run = pod.run()?;
    if is_failed_start(&run.reason) {
        return Some(explain(pod, Cause::START_FAILED, &run.reason));
    }
    // After the back-off begins, only an Event recalls the hook.
    let was_stopped = [libc::SIGKILL, libc::SIGTERM].into_iter().any(|signal| super::ending::got(pod, signal));
    let hook = pod.event("FailedPostStartHook", "").filter(|event| event.during_run == Some(true) || was_stopped);
    if let Some(event) = hook {
        let mut verdict = explain(pod, Cause::HOOK_FAILED, &event.reason);
        verdict.confidence = confirmed_if(event.during_run != Some(false));
        return Some(verdict);
    }
    // The runtime's own last step prints this, after it has reported the container as started.
    let line = pod.case.evidence.output.last_line().filter(|_| pod.case.evidence.failed())?;
    let is_runtimes =
        line.starts_with("exec /") || line.starts_with("exec ./") || line.contains("exec user process caused");
    is_runtimes.then(|| Verdict {
        confidence: Confidence::Likely,
        ..explain(pod, Cause::START_FAILED, &Reason { code: "".into(), message: line.into() })
    })
}

fn cause_of_event(reason: &Reason) -> Option<Cause> {
    let message = reason.message.as_str();
    Some(match reason.code.as_str() {
        "FailedScheduling" => Cause::UNSCHEDULABLE,
        "FailedMount"
            if message.contains("not found")
                || message.contains("non-existent")
                || message.contains("type check failed") =>
        {
            Cause::CONFIG_ERROR
        }
        "FailedMount"
        | "FailedAttachVolume"
        | "FailedCreatePodSandBox"
        | "FailedCreatePodContainer"
        | "NetworkNotReady" => Cause::START_FAILED,
        "FailedPostStartHook" => Cause::HOOK_FAILED,
        "InspectFailed" | "ErrImageNeverPull" => Cause::IMAGE_PULL,
        "Failed" if message.starts_with("Failed to pull image") => Cause::IMAGE_PULL,
        // These only repeat the status's reason.
        "Failed" if cause_of_waiting(message.trim_start_matches("Error: ")).is_some() => return None,
        "Failed" if ["secret", "configmap", "find key", "runAsNonRoot"].iter().any(|word| message.contains(word)) => {
            Cause::CONFIG_ERROR
        }
        "Failed" => Cause::START_FAILED,
        _ => return None,
    })
}

/// The latest Event that names an obstacle, unless the pod has got further since.
pub(super) fn standing_event<'a>(pod: &PodCase<'a>) -> Option<&'a Reason> {
    let mut reasons =
        pod.events().map(|event| &event.reason).take_while(|reason| !PROGRESS.contains(&reason.code.as_str()));
    reasons.find(|reason| {
        cause_of_event(reason).is_some_and(|cause| cause != Cause::UNSCHEDULABLE || pod.pod.node.is_none())
    })
}

/// A pod that is pending with nothing in its status, or of which there are only Events.
pub(super) fn by_event(pod: &PodCase<'_>) -> Option<Verdict> {
    let is_pending = pod.run().is_none() && pod.pod.phase.as_deref().is_none_or(|phase| phase == "Pending");
    let reason =
        standing_event(pod).filter(|_| is_pending && !pod.container().is_some_and(|container| container.running))?;
    Some(explain(pod, cause_of_event(reason)?, reason))
}

fn explain(pod: &PodCase<'_>, cause: Cause, reason: &Reason) -> Verdict {
    let name = &pod.name;
    let message = reason.message.trim().trim_start_matches("Error: ");
    let detail = |message: &str| if message.is_empty() { String::new() } else { format!(": {}", cut(message, 240)) };
    let (summary, advice) = match cause {
        _ if cause == Cause::IMAGE_PULL => {
            let image =
                pod.container().and_then(|container| container.image.as_deref()).map(|image| format!(" {image}"));
            (
                format!("{name} cannot start: its image{} cannot be pulled", image.unwrap_or_default()),
                pull_advice(reason),
            )
        }
        _ if cause == Cause::UNSCHEDULABLE => {
            let first_sentence = message.split(". ").next().unwrap_or(message);
            (format!("{name} has no node{}", detail(first_sentence.trim_end_matches('.'))), scheduling_advice(message))
        }
        _ if cause == Cause::HOOK_FAILED => (
            format!("{name} was stopped by the kubelet: its postStart hook failed"),
            "Fix or remove lifecycle.postStart. It runs alongside the command, so it cannot count on the program being up.",
        ),
        _ if cause == Cause::CONFIG_ERROR && message.contains("root") => (
            format!("{name} cannot start{}", detail(message)),
            "Set securityContext.runAsUser to a number other than 0, or use an image with a numeric user.",
        ),
        _ if cause == Cause::CONFIG_ERROR => (
            format!("{name} cannot start{}", detail(message)),
            "Create what is missing in the pod's namespace, or correct the name in the spec.",
        ),
        // The runtime wraps the real error in several layers of its own.
        _ => {
            let innermost = message.rfind("exec: ").map_or(message, |at| &message[at..]);
            (
                format!("{name} could not be started{}", detail(innermost.trim_end_matches(": unknown"))),
                start_advice(message),
            )
        }
    };
    let fact = match reason.code.as_str() {
        "" => None,
        code if code != "Failed" && summary.ends_with(message) => Some(format!("Kubernetes says {code}")),
        _ => Some(quoted("Kubernetes says", reason)),
    };
    Verdict::new(cause, Confidence::Confirmed, summary)
        .because_of(fact)
        .advise_all((!advice.is_empty()).then(|| advice.to_owned()))
}

fn pull_advice(reason: &Reason) -> &'static str {
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| reason.message.contains(phrase));
    match reason.code.as_str() {
        "InvalidImageName" | "InspectFailed" => {
            "The name is not a valid image reference. Look for capitals, spaces or a variable that was not filled in."
        }
        "ErrImageNeverPull" => {
            "imagePullPolicy is Never, and the node does not have the image. Load it there, or change the policy."
        }
        _ if has(&["platform", "no matching manifest"]) => {
            "The image is not built for the node's architecture. Build it for that platform too."
        }
        _ if has(&["toomanyrequests", "429 Too Many", "rate limit"]) => {
            "The registry is limiting pulls. Log in with an imagePullSecret, or use a mirror."
        }
        _ if has(&["denied", "nauthorized", "403 Forbidden", "authorization failed", "no basic auth"]) => {
            "The registry refused. Check the repository's name, and the pod's imagePullSecrets."
        }
        _ if is_absent(&reason.message) => "The registry has no such image. Check the tag, and that it was pushed.",
        _ if has(&["dial tcp", "no such host", "timeout", "x509"]) => {
            "The node cannot reach the registry. Check its name, and the node's network and certificates."
        }
        _ => "Check the image's name and tag, and the pod's imagePullSecrets.",
    }
}

fn scheduling_advice(message: &str) -> &'static str {
    match message {
        _ if message.contains("Insufficient") || message.contains("Too many pods") => {
            "No node has room for its requests. Lower resources.requests, or add a node."
        }
        _ if message.contains("ersistentVolumeClaim")
            || message.contains("ersistentvolumeclaim")
            || message.contains("volume node affinity") =>
        {
            "Its volume is not bound, or is tied to other nodes. Look at its PersistentVolumeClaim."
        }
        _ if message.contains("affinity") => {
            "Compare its nodeSelector and affinity with the labels of the nodes and the pods on them."
        }
        _ if message.contains("taint") => "Give it a toleration for that taint, or add a node without it.",
        _ => "Compare its requests, selectors and tolerations with the nodes.",
    }
}

fn start_advice(message: &str) -> &'static str {
    match message {
        _ if message.contains("exec format error") => {
            "The image is built for another architecture, or the entrypoint is a script with no #! line."
        }
        _ if message.starts_with("exec /") && message.contains("no such file") => {
            "The file exists, but its interpreter or dynamic loader does not. Look for CRLF line endings, or a glibc binary on Alpine."
        }
        _ if message.contains("exec") && (message.contains("not found") || message.contains("no such file")) => {
            "The image has no such program. Check `command` against the image."
        }
        _ if message.contains("exec") && message.contains("permission denied") => {
            "Make the program executable for the container's user."
        }
        _ if message.contains("olume") => {
            "Look at the volume's claim and its storage driver, and at whether another node still holds it."
        }
        _ if message.contains("sandbox") || message.contains("network") => {
            "This is the node's trouble, most often its network plugin, and not the pod's."
        }
        _ => "",
    }
}
