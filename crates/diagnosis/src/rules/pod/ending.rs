//! What a status means when nothing else explains it.

use super::{PodFacts, probes, quoted};
use crate::codes::{Cause, Confidence};
use crate::linux;
use crate::rules::verdict::Verdict;
use crate::rules::victim::Who;
use crate::signs::Meaning;

const ADD_LAST_STATE: &str = "That is in `lastState`, in the pod's status: add `kubectl get pod {pod} -o json`.";

/// Whether the last run ended by this signal, as far as a status shows that.
pub(super) fn got(pod: &PodFacts<'_>, signal: i32) -> bool {
    let evidence = pod.facts.evidence;
    evidence.exit_code == Some(128 + signal) || evidence.exit_signal == Some(signal)
}

fn unknown(summary: String) -> Verdict {
    Verdict::new(Cause::UNKNOWN, Confidence::Unknown, summary)
}

/// Nothing, if the container failed in a way that the rules for processes know better.
pub(in crate::rules) fn by_status(pod: &PodFacts<'_>) -> Option<Verdict> {
    let name = &pod.name;
    let Some(run) = pod.run() else { return Some(without_ending(pod)) };
    let evidence = pod.facts.evidence;
    if matches!(run.reason.code.as_str(), "ContainerStatusUnknown" | "Unknown") {
        return Some(
            unknown(format!("{name} vanished, and the kubelet did not see how it ended"))
                .because("the exit code that it reports then is made up")
                .advise("This follows a restart of the node or of its container runtime. See `kubectl describe node {node}`."),
        );
    }
    let signal = [linux::SIGKILL, linux::SIGTERM].into_iter().find(|signal| got(pod, *signal));
    let is_present_run = pod.container().is_some_and(|container| !container.running && container.waiting.is_none());
    let stopped = |how: &str| {
        Verdict::new(Cause::EXTERNAL_SIGNAL, Confidence::Likely, format!("{name} {how}"))
            .victim(pod.facts, Who::Command)
    };
    let restart = [("SandboxChanged", ""), ("Killing", "Container ")].into_iter().find_map(|(code, start)| {
        let event =
            pod.event(code, start).filter(|event| event.during_run != Some(false) && !pod.is_long_past(event))?;
        (code != "Killing" || event.reason.message.ends_with(" definition changed, will be restarted")).then_some(event)
    });
    if let Some(event) = restart.filter(|_| signal.is_some()) {
        return Some(
            stopped("was stopped by the kubelet, since its sandbox or its spec had changed")
                .because(quoted("Event", &event.reason))
                .advise("A sandbox changes when the node's runtime or network plugin restarts, or its own process is killed. Unless the pod was edited, see `kubectl describe node {node}`."),
        );
    }
    match signal {
        Some(linux::SIGKILL) if pod.pod.deleting && is_present_run => Some(
            stopped("got SIGKILL while its pod was being deleted: it did not end within the grace period")
                .advise("Have it end on SIGTERM, or raise terminationGracePeriodSeconds. A shell as PID 1 ignores SIGTERM."),
        ),
        Some(linux::SIGKILL) if pod.facts.said(Meaning::WorkerKilled).is_some() => None,
        Some(linux::SIGKILL) => Some(unexplained_kill(pod)),
        Some(_) if pod.pod.deleting && is_present_run => Some(stopped("was told to stop by SIGTERM, because its pod is being deleted")),
        Some(_) => Some(stopped("was told to stop by SIGTERM").because("exit code 143 is 128 + 15, and the OOM killer sends only SIGKILL")),
        None if evidence.exit_code == Some(0) && pod.container().is_some_and(|container| container.always_restarts) => Some(
            Verdict::new(Cause::PROGRAM_ERROR, Confidence::Likely, format!("{name} exits with code 0, and Kubernetes starts it again"))
                .advise("A server must stay in the foreground. Work that is meant to end belongs in a Job or an init container."),
        ),
        None => None,
    }
}

fn unexplained_kill(pod: &PodFacts<'_>) -> Verdict {
    let evidence = pod.facts.evidence;
    let has_probe = pod.container().is_some_and(|container| !container.probes.is_empty());
    let has_reason = pod.run().is_some_and(|run| !run.reason.code.is_empty());
    let advice = match evidence.host.kubernetes {
        true if pod.pod.events.is_none() => {
            "A failed liveness probe is the usual sender, and only Events show that: `kubectl whykilled pod {pod}` \
             reads them. Otherwise, whykilled's sidecar tells next time whether it was memory. {sidecar}"
        }
        true => {
            "The node's `dmesg` would show a kill for memory. Next time, whykilled's sidecar can tell that too. {sidecar}"
        }
        false => {
            "`docker kill` does this, and so does `docker stop` after its timeout. To rule out memory, add the host's `dmesg`. \
             With `whykilled run --` in front of its command, the next status says more."
        }
    };
    unknown(format!("{} ended with what looks like a SIGKILL, and nothing here shows who sent it", pod.name))
        .victim(pod.facts, Who::Command)
        .because_of(has_reason.then(|| {
            "it is not reported as OOMKilled, which makes memory unlikely but does not rule it out".to_owned()
        }))
        .because_of(
            (has_probe && pod.pod.events.is_none())
                .then(|| "it has a liveness or startup probe, whose failure would look the same".to_owned()),
        )
        .advise(advice)
}

fn without_ending(pod: &PodFacts<'_>) -> Verdict {
    let name = &pod.name;
    let ok = |what: &str| Verdict::new(Cause::OK, Confidence::Confirmed, format!("{name} {what}"));
    let is_running = pod.container().is_some_and(|container| container.running);
    let restarts = pod.container().and_then(|container| container.restarts);
    let waiting = pod.waiting().map(|waiting| quoted("it is waiting:", waiting));
    let is_backing_off = pod.waiting().is_some_and(|waiting| waiting.code.as_str() == "CrashLoopBackOff");
    match pod.pod.phase.as_deref() {
        Some("Succeeded") => ok("has completed"),
        Some("Failed") => unknown(format!("{name} failed, and no container's status shows why"))
            .because_of(pod.pod.ended_because.as_ref().map(|reason| quoted("Kubernetes says", reason))),
        phase if is_backing_off || (phase.is_none() && pod.event("BackOff", "Back-off restarting").is_some()) => {
            unknown(format!("{name} keeps failing, and how its last run ended is not here")).advise(ADD_LAST_STATE)
        }
        _ if pod.pod.deleting => ok("is being deleted"),
        _ if is_running && pod.pod.ready == Some(false) => {
            probes::not_ready(pod).unwrap_or_else(|| unknown(format!("{name} is running and not ready")))
        }
        None if is_running && pod.facts.evidence.host.kubernetes && restarts != Some(0) => {
            unknown(format!("{name} is running, and how any earlier run ended is not here")).advise(ADD_LAST_STATE)
        }
        _ if is_running && restarts > Some(0) => Verdict::new(
            Cause::OK,
            Confidence::Likely,
            format!("{name} is running, and nothing here shows why it was restarted"),
        ),
        Some("Running") if waiting.is_none() => ok("is running"),
        _ if is_running => ok("is running"),
        Some(_) => unknown(format!("{name} has not started yet, and nothing here shows an obstacle"))
            .because_of(waiting)
            .advise_all(
                pod.pod
                    .events
                    .is_none()
                    .then(|| "If it stays so, its Events say why: add `kubectl describe pod {pod}`.".to_owned()),
            ),
        None => unknown(format!("nothing here shows how {name} is doing"))
            .because_of(waiting)
            .because_of(pod.event("BackOff", "").map(|event| quoted("Event", &event.reason)))
            .advise("Why a container died is in its pod's status: add `kubectl get pod {pod} -o json`."),
    }
}

/// Where to look, when a program failed.
pub(super) fn where_its_log_is(pod: &PodFacts<'_>) -> Option<String> {
    let (container, has_words) = (pod.container()?, pod.facts.evidence.output.tail.is_some());
    if !pod.facts.evidence.host.kubernetes {
        return (!has_words).then(|| "Its log should say why: see `docker logs`.".to_owned());
    }
    let previous = if container.running || container.waiting.is_some() { " --previous" } else { "" };
    let command = format!("`kubectl logs {{pod}}{{-c}}{previous}`");
    match has_words {
        true => (pod.pod.name.is_some() && !pod.pod.deleting).then(|| format!("For its whole log, run {command}.")),
        false => Some(format!(
            "Its log should say why: see {command}. With `terminationMessagePolicy: FallbackToLogsOnError`, the \
             pod's status keeps the log's end."
        )),
    }
}
