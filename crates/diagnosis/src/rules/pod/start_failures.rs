//! What keeps a container from starting: no node, no image, a wrong spec, a failed hook.

use super::messages::{LAST_STEP, Obstacle, PULLS, STARTS};
use super::start_failure_wording::explain;
use super::{PodFacts, memory};
use crate::codes::{Cause, Confidence};
use crate::evidence::{Evidence, PodEvent, Reason};
use crate::facts::Facts;
use crate::linux;
use crate::rules::verdict::{Verdict, confirmed_if};

/// The Events that mark a container's way to its start, in order.
const STEPS: &[&str] = &["Scheduled", "Pulling", "Pulled", "Created", "Started"];
/// A hook that fails ends a run about this soon.
const SHORT_RUN_MS: u64 = 300_000;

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
    let facts = Facts::new(evidence);
    let Some(pod) = PodFacts::new(&facts) else { return false };
    let is_lasting = |(cause, reason): (Cause, &Reason)| {
        matches!(reason.code.as_str(), "InvalidImageName" | "ErrImageNeverPull")
            || matches!(kind_of(&cause, reason), Some(Obstacle::NoImage | Obstacle::WrongSpec))
    };
    present_obstacle(&pod).is_some_and(is_lasting) || memory::limit_too_small(&pod).is_some()
}

fn kind_of(cause: &Cause, reason: &Reason) -> Option<Obstacle> {
    let table = if *cause == Cause::IMAGE_PULL { &PULLS } else { &STARTS };
    let is_in_table = ![Cause::UNSCHEDULABLE, Cause::HOOK_FAILED].contains(cause);
    is_in_table.then(|| table.find(&reason.message)).flatten().map(|found| found.row.means)
}

/// `describe` leaves a status's messages out, and a back-off does not always repeat why the pull failed.
fn says_why(cause: &Cause, reason: &Reason) -> bool {
    !reason.message.is_empty() && kind_of(cause, reason) != Some(Obstacle::Echo)
}

/// The reason, or else the last run or the latest Event of the same cause that says more.
fn fullest<'a>(pod: &PodFacts<'a>, cause: &Cause, reason: &'a Reason) -> &'a Reason {
    let events = pod.events().map(|event| &event.reason).filter(|event| cause_of_event(event).as_ref() == Some(cause));
    let of_run = pod.run().map(|run| &run.reason).filter(|run| *cause == Cause::START_FAILED && is_failed_start(run));
    [reason].into_iter().chain(of_run).chain(events).find(|reason| says_why(cause, reason)).unwrap_or(reason)
}

pub(super) fn is_failed_start(reason: &Reason) -> bool {
    matches!(reason.code.as_str(), "StartError" | "ContainerCannotRun")
}

/// What the status names as the present obstacle, in the fullest words that there are for it.
fn present_obstacle<'a>(pod: &PodFacts<'a>) -> Option<(Cause, &'a Reason)> {
    let waiting = || pod.waiting().and_then(|waiting| Some((cause_of_waiting(&waiting.code)?, waiting)));
    let (cause, reason) =
        pod.pod.unscheduled_because.as_ref().map(|reason| (Cause::UNSCHEDULABLE, reason)).or_else(waiting)?;
    let reason = fullest(pod, &cause, reason);
    Some((cause, reason))
}

pub(in crate::rules) fn waiting(pod: &PodFacts<'_>) -> Option<Verdict> {
    present_obstacle(pod).map(|(cause, reason)| explain(pod, cause, reason))
}

/// A last run that never really began.
pub(in crate::rules) fn failed_start(pod: &PodFacts<'_>) -> Option<Verdict> {
    let run = pod.run()?;
    if is_failed_start(&run.reason) {
        return Some(explain(pod, Cause::START_FAILED, fullest(pod, &Cause::START_FAILED, &run.reason)));
    }
    // A paste may have lost the reason, and the runtimes give this code for a start that failed.
    if run.reason.code.is_empty() && pod.facts.evidence.exit_code == Some(128) {
        let verdict = explain(pod, Cause::START_FAILED, fullest(pod, &Cause::START_FAILED, &run.reason));
        return Some(Verdict { confidence: Confidence::Likely, ..verdict });
    }
    // After the back-off begins, only an Event recalls the hook.
    let was_stopped = [linux::SIGKILL, linux::SIGTERM].into_iter().any(|signal| super::ending::got(pod, signal));
    let was_short = pod.facts.evidence.elapsed_ms.is_some_and(|lived| lived <= SHORT_RUN_MS);
    let fits =
        |event: &&PodEvent| (event.during_run == Some(true) || was_stopped) && (was_short || !pod.is_long_past(event));
    let hook = pod.event("FailedPostStartHook", "").filter(fits);
    if let Some(event) = hook {
        let mut verdict = explain(pod, Cause::HOOK_FAILED, &event.reason);
        verdict.confidence = confirmed_if(event.during_run != Some(false));
        return Some(verdict);
    }
    let line = pod.facts.evidence.output.last_line().filter(|_| pod.facts.evidence.failed())?;
    let said = Reason { code: "".into(), message: LAST_STEP.find(line)?.get("link")?.into() };
    Some(Verdict { confidence: Confidence::Likely, ..explain(pod, Cause::START_FAILED, &said) })
}

fn cause_of_event(reason: &Reason) -> Option<Cause> {
    let message = reason.message.as_str();
    let config_or_start = || match kind_of(&Cause::START_FAILED, reason) {
        Some(Obstacle::Missing | Obstacle::WrongSpec) => Cause::CONFIG_ERROR,
        _ => Cause::START_FAILED,
    };
    Some(match reason.code.as_str() {
        "FailedScheduling" => Cause::UNSCHEDULABLE,
        "FailedPostStartHook" => Cause::HOOK_FAILED,
        "InspectFailed" | "ErrImageNeverPull" => Cause::IMAGE_PULL,
        "Failed" if message.starts_with("Failed to pull image") => Cause::IMAGE_PULL,
        "BackOff" if message.starts_with("Back-off pulling image") => Cause::IMAGE_PULL,
        "Failed" => cause_of_waiting(message.trim_start_matches("Error: ")).unwrap_or_else(config_or_start),
        "FailedMount" => config_or_start(),
        "FailedAttachVolume"
        | "FailedMapVolume"
        | "FailedCreatePodSandBox"
        | "FailedCreatePodContainer"
        | "NetworkNotReady" => Cause::START_FAILED,
        _ => return None,
    })
}

/// The first of the steps that shows this obstacle to be out of the way.
fn cleared_by(cause: &Cause, reason: &Reason) -> &'static str {
    match reason.code.as_str() {
        _ if *cause == Cause::UNSCHEDULABLE => "Scheduled",
        _ if *cause == Cause::IMAGE_PULL => "Pulled",
        "Failed" if *cause == Cause::CONFIG_ERROR => "Created",
        "Failed" | "FailedPostStartHook" => "Started",
        _ => "Pulling",
    }
}

/// The latest Event that names an obstacle which the pod has not got past since.
pub(super) fn standing_event<'a>(pod: &PodFacts<'a>) -> Option<&'a Reason> {
    let step = |code: &str| STEPS.iter().position(|step| *step == code);
    let mut reached = pod.pod.node.as_ref().and(step("Scheduled"));
    let mut echo = None;
    for reason in pod.events().map(|event| &event.reason) {
        reached = reached.max(step(&reason.code));
        if reached == step("Started") {
            break;
        }
        match cause_of_event(reason).filter(|cause| reached < step(cleared_by(cause, reason))) {
            // Whatever stood in its way before it had a node is over.
            Some(cause) if cause == Cause::UNSCHEDULABLE && echo.is_some() => break,
            Some(cause) if says_why(&cause, reason) => return Some(reason),
            Some(cause) => echo = echo.or(Some(fullest(pod, &cause, reason))),
            None => {}
        }
    }
    echo
}

/// A pod that is pending with nothing in its status, or of which there are only Events.
pub(in crate::rules) fn by_event(pod: &PodFacts<'_>) -> Option<Verdict> {
    let is_pending = pod.run().is_none() && pod.pod.phase.as_deref().is_none_or(|phase| phase == "Pending");
    let reason =
        standing_event(pod).filter(|_| is_pending && !pod.container().is_some_and(|container| container.running))?;
    Some(explain(pod, cause_of_event(reason)?, reason))
}
