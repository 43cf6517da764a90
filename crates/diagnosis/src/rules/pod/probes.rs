//! Containers that the kubelet ended because a probe failed. The status never says so: only Events do.

use super::ending::got;
use super::{PodCase, quoted};
use crate::evidence::Probe;
use crate::report::{Cause, Confidence};
use crate::rules::verdict::{Verdict, confirmed_if};
use crate::units::duration;

/// Times are given to the second, and the kubelet takes a moment to act.
const SLACK_MS: u64 = 5000;
const DEFAULT_GRACE_MS: u64 = 30_000;

/// Whether the exit is one that the kubelet's SIGTERM, or its SIGKILL after that, would give.
fn looks_stopped(pod: &PodCase<'_>) -> bool {
    got(pod, libc::SIGKILL) || got(pod, libc::SIGTERM) || pod.case.evidence.exit_code == Some(0)
}

pub(super) fn by_event(pod: &PodCase<'_>) -> Option<Verdict> {
    let (event, kind) = pod.events().filter(|event| event.reason.code.as_str() == "Killing").find_map(|event| {
        let kind = ["liveness", "startup"]
            .into_iter()
            .find(|kind| event.reason.message.contains(&format!("failed {kind} probe")))?;
        Some((event, kind))
    })?;
    let timed_right = fitting_probe(pod).is_some();
    let proven = match event.during_run {
        Some(true) => true,
        // With only Events to go by, they are the whole story.
        None if pod.container().is_none() && pod.pod.phase.is_none() => true,
        // The kubelet sometimes drops `lastState`.
        None if pod.run().is_none() && pod.container().is_some_and(|container| container.restarts > Some(0)) => true,
        None if looks_stopped(pod) => true,
        // The kubelet stops sending an Event that keeps repeating.
        Some(false) if looks_stopped(pod) && timed_right => false,
        _ => return None,
    };
    Some(failed(pod, kind, confirmed_if(proven)).because(quoted("Event", &event.reason)))
}

pub(super) fn by_timing(pod: &PodCase<'_>) -> Option<Verdict> {
    let probe = fitting_probe(pod).filter(|_| looks_stopped(pod) && !pod.pod.deleting)?;
    let container = pod.container()?;
    // Where the Events cover this run and no probe ever failed, it was something else.
    let is_cleared = pod.events().any(|event| event.during_run == Some(true)) && pod.event("Unhealthy", "").is_none();
    if is_cleared || (pod.case.evidence.exit_code == Some(0) && !container.always_restarts) {
        return None;
    }
    let timing = format!(
        "that is about how long its {} probe takes to give up: {} failures {} apart, after a delay of {}",
        probe.kind,
        probe.failures,
        duration(probe.period_ms),
        if probe.delay_ms == 0 { "0 s".to_owned() } else { duration(probe.delay_ms) }
    );
    Some(failed(pod, &probe.kind, Confidence::Likely).because(timing))
}

/// The probe that would have ended the run when it ended, by failing from the start.
fn fitting_probe<'a>(pod: &PodCase<'a>) -> Option<&'a Probe> {
    let lived = pod.case.evidence.elapsed_ms?;
    let was_forced = got(pod, libc::SIGKILL);
    pod.container()?.probes.iter().find(|probe| {
        let giving_up = probe.delay_ms.saturating_add(probe.period_ms.saturating_mul(probe.failures.saturating_sub(1)));
        let (least_grace, most_grace) =
            if was_forced { (probe.grace_ms.unwrap_or(0), probe.grace_ms.unwrap_or(DEFAULT_GRACE_MS)) } else { (0, 0) };
        // Probes tick on their own clock, and each may take its whole timeout.
        let latest = [probe.period_ms, probe.timeout_ms.saturating_mul(probe.failures), most_grace, SLACK_MS];
        lived.saturating_add(1000) >= giving_up.saturating_add(least_grace)
            && lived <= latest.into_iter().fold(giving_up, u64::saturating_add)
    })
}

fn failed(pod: &PodCase<'_>, kind: &str, confidence: Confidence) -> Verdict {
    let failure = pod.event("Unhealthy", if kind == "startup" { "Startup" } else { "Liveness" });
    let advice = match failure.map(|event| event.reason.message.as_str()) {
        _ if kind == "startup" => {
            "If it only starts slowly, raise the startupProbe's failureThreshold. Otherwise check the probe's port and path."
        }
        Some(message)
            if message.contains("deadline exceeded") || message.contains("timed out") || message.contains("imeout") =>
        {
            "The probe timed out. If it was only busy, raise the livenessProbe's timeoutSeconds or failureThreshold."
        }
        _ => "If it only starts slowly, give it a startupProbe. Otherwise check the livenessProbe's port and path.",
    };
    let events_would_tell = pod
        .pod
        .events
        .is_none()
        .then(|| "Its Events would settle it: `kubectl whykilled pod NAME` reads them.".to_owned());
    Verdict::new(
        Cause::PROBE_FAILED,
        confidence,
        format!("{} was stopped by the kubelet: its {kind} probe failed", pod.name),
    )
    .victim(pod.case.victim(None))
    .because_of(failure.map(|event| quoted("Event", &event.reason)))
    .advise(advice)
    .advise_all(events_would_tell)
}

/// A container that runs and is kept out of service.
pub(super) fn not_ready(pod: &PodCase<'_>) -> Option<Verdict> {
    let event = pod.event("Unhealthy", "Readiness").or_else(|| pod.event("Unhealthy", "Startup"))?;
    let kind = if event.reason.message.starts_with("Startup") { "startup" } else { "readiness" };
    Some(
        Verdict::new(Cause::PROBE_FAILED, Confidence::Confirmed, format!("{} is running and not ready: its {kind} probe fails", pod.name))
            .because(quoted("Event", &event.reason))
            .advise(format!("This is normal while it starts. If it lasts, check the {kind}Probe's port and path, and what they depend on.")),
    )
}
