//! Containers that the kubelet ended because a probe failed. The status never says so: only Events do.

use super::ending::got;
use super::messages::{PROBE_FAILURES, PROBE_KILLS};
use super::{PodFacts, quoted};
use crate::codes::{Cause, Confidence};
use crate::evidence::{PodEvent, Probe, ProbeKind};
use crate::linux;
use crate::rules::verdict::{Verdict, confirmed_if};
use crate::rules::victim::Who;
use crate::units::duration;

/// Times are given to the second, and the kubelet takes a moment to act.
const SLACK_MS: u64 = 5000;
const DEFAULT_GRACE_MS: u64 = 30_000;

/// Whether the exit is one that the kubelet's SIGTERM, or its SIGKILL after that, would give.
fn looks_stopped(pod: &PodFacts<'_>) -> bool {
    got(pod, linux::SIGKILL) || got(pod, linux::SIGTERM) || pod.facts.evidence.exit_code == Some(0)
}

pub(in crate::rules) fn by_event(pod: &PodFacts<'_>) -> Option<Verdict> {
    let mut kills = pod.events().filter(|event| event.reason.code.as_str() == "Killing");
    let (event, kind) = kills.find_map(|event| Some((event, PROBE_KILLS.find(&event.reason.message)?.row.means)))?;
    let is_in_time = is_within_grace(pod, event);
    // The kubelet sometimes drops `lastState`.
    let has_lost_run = pod.run().is_none() && pod.container().is_some_and(|container| container.restarts > Some(0));
    let proven = match event.during_run {
        // With no run to go by, the Events are the whole story.
        None if (pod.has_only_events() || has_lost_run) && !pod.is_long_past(event) => true,
        Some(true) if !pod.is_long_past(event) && (is_in_time || looks_stopped(pod)) => is_in_time,
        None if looks_stopped(pod) && !pod.is_long_past(event) => is_in_time && !may_be_of_earlier_run(pod, event),
        // The kubelet stops sending an Event that keeps repeating.
        _ if looks_stopped(pod) && fitting_probe(pod).is_some() => false,
        _ => return None,
    };
    Some(failed(pod, kind, confirmed_if(proven)).because(quoted("Event", &event.reason)))
}

/// Whether nothing ties an Event to the last of several runs, which did not end when the probe would have ended it.
fn may_be_of_earlier_run(pod: &PodFacts<'_>, event: &PodEvent) -> bool {
    let has_several = pod.container().is_some_and(|container| container.restarts > Some(1));
    let is_odd_length = pod.facts.evidence.elapsed_ms.is_some() && fitting_probe(pod).is_none();
    event.before_end_ms.is_none() && has_several && is_odd_length
}

/// Whether the run ended no later than a kill at the time of this Event would have ended it.
fn is_within_grace(pod: &PodFacts<'_>, event: &PodEvent) -> bool {
    let probes = pod.container().into_iter().flat_map(|container| &container.probes);
    let grace = probes.map(|probe| probe.grace_ms).fold(pod.pod.grace_ms, Option::max).unwrap_or(DEFAULT_GRACE_MS);
    // A busy runtime is slow to see an exit.
    event.before_end_ms.is_none_or(|before| before <= grace.saturating_add(DEFAULT_GRACE_MS))
}

/// Probes failed, and the Event of a kill was lost or left out of the paste.
pub(in crate::rules) fn by_failures(pod: &PodFacts<'_>) -> Option<Verdict> {
    let is_of_last_run = |event: &&PodEvent| event.during_run != Some(false) && is_within_grace(pod, event);
    let latest = |start| pod.event("Unhealthy", start).filter(is_of_last_run);
    let failure = [("Liveness probe failed", ProbeKind::Liveness), ("Startup probe failed", ProbeKind::Startup)]
        .into_iter()
        .find_map(|(start, kind)| latest(start).map(|_| kind));
    let is_restarting = pod.event("BackOff", "Back-off restarting").is_some();
    let was_stopped = match pod.container() {
        Some(container) => {
            looks_stopped(pod) && !pod.pod.deleting && (pod.facts.evidence.failed() || container.always_restarts)
        }
        None => pod.has_only_events() && is_restarting,
    };
    if let Some(kind) = failure.filter(|_| was_stopped) {
        let doubt = "no Killing Event is here, and a program that dies by itself fails its probes too";
        return Some(failed(pod, kind, Confidence::Likely).because(doubt));
    }
    // Probes also fail for a while at each start and each stop.
    let is_settled = |event: &&PodEvent| ["Unhealthy", "Started", "Killing"].contains(&event.reason.code.as_str());
    let last = pod.events().find(is_settled).filter(|_| pod.has_only_events() && !is_restarting)?;
    let named = last.reason.message.split_once(" probe failed")?.0;
    let kinds = [ProbeKind::Startup, ProbeKind::Liveness, ProbeKind::Readiness];
    let kind = kinds.into_iter().find(|kind| named.eq_ignore_ascii_case(&kind.to_string()))?;
    let was_told_to_stop = pod.event("Killing", "").is_some();
    let effect = if kind == ProbeKind::Readiness { "keeps it out of service" } else { "ends in a restart if it lasts" };
    (!was_told_to_stop).then(|| {
        Verdict::new(
            Cause::PROBE_FAILED,
            Confidence::Likely,
            format!("{} fails its {kind} probe, which {effect}", pod.name),
        )
        .because(quoted("Event", &last.reason))
        .advise(if_it_lasts(kind))
    })
}

pub(in crate::rules) fn by_timing(pod: &PodFacts<'_>) -> Option<Verdict> {
    let probe = fitting_probe(pod).filter(|_| looks_stopped(pod) && !pod.pod.deleting)?;
    let container = pod.container()?;
    // Where the Events cover this run and no probe ever failed, it was something else.
    let is_cleared = pod.events().any(|event| event.during_run == Some(true)) && pod.event("Unhealthy", "").is_none();
    if is_cleared || (pod.facts.evidence.exit_code == Some(0) && !container.always_restarts) {
        return None;
    }
    let timing = format!(
        "that is about how long its {} probe takes to give up: {} failures {} apart, after a delay of {}",
        probe.kind,
        probe.failures,
        duration(probe.period_ms),
        if probe.delay_ms == 0 { "0 s".to_owned() } else { duration(probe.delay_ms) }
    );
    Some(failed(pod, probe.kind, Confidence::Likely).because(timing))
}

/// The probe that would have ended the run when it ended, by failing from the start.
fn fitting_probe<'a>(pod: &PodFacts<'a>) -> Option<&'a Probe> {
    let lived = pod.facts.evidence.elapsed_ms?;
    let was_forced = got(pod, linux::SIGKILL);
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

fn failed(pod: &PodFacts<'_>, kind: ProbeKind, confidence: Confidence) -> Verdict {
    let failure = pod.event("Unhealthy", if kind == ProbeKind::Startup { "Startup" } else { "Liveness" });
    let advice = match failure.and_then(|event| PROBE_FAILURES.find(&event.reason.message)) {
        _ if kind == ProbeKind::Startup => {
            "If it only starts slowly, raise the startupProbe's failureThreshold. Otherwise check the probe's port and path."
                .to_owned()
        }
        Some(found) => format!("The probe {}. {}", found.row.means, found.row.advice),
        None => "If it only starts slowly, give it a startupProbe. Otherwise check the livenessProbe's port and path."
            .to_owned(),
    };
    let events_would_tell = pod
        .pod
        .events
        .is_none()
        .then(|| "Its Events would settle it: `kubectl whykilled pod {pod}` reads them.".to_owned());
    Verdict::new(
        Cause::PROBE_FAILED,
        confidence,
        format!("{} was stopped by the kubelet: its {kind} probe failed", pod.name),
    )
    .victim(pod.facts, Who::Command)
    .because_of(failure.map(|event| quoted("Event", &event.reason)))
    .advise(advice)
    .advise_all(events_would_tell)
}

/// A container that runs and is kept out of service.
pub(super) fn not_ready(pod: &PodFacts<'_>) -> Option<Verdict> {
    let event = pod.event("Unhealthy", "Readiness").or_else(|| pod.event("Unhealthy", "Startup"))?;
    let kind = if event.reason.message.starts_with("Startup") { ProbeKind::Startup } else { ProbeKind::Readiness };
    Some(
        Verdict::new(
            Cause::PROBE_FAILED,
            Confidence::Confirmed,
            format!("{} is running and not ready: its {kind} probe fails", pod.name),
        )
        .because(quoted("Event", &event.reason))
        .advise(if_it_lasts(kind)),
    )
}

fn if_it_lasts(kind: ProbeKind) -> String {
    format!(
        "This is normal while it starts. If it lasts, check the {kind}Probe's port and path, and what they depend on."
    )
}
