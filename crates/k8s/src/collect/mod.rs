//! From a pod to evidence: which containers are worth a report, and what is known of each.

mod events;
mod evidence;
mod kills;
mod message;
mod restarts;
mod spec;
mod volume_claims;

pub(crate) use events::of_last_namesake;
pub(crate) use evidence::{Surroundings, from_events, reason, secrets_of};
pub use kills::place_of_kill;
pub(crate) use kills::{Place, names_run};
pub(crate) use volume_claims::{CLAIM, awaited_claims};

use crate::model::{Condition, Container, ContainerStatus, Pod, Terminated, Waiting, given};
use whykilled_diagnosis::{Cause, Confidence, Report, cause_of_waiting};

/// What one report is about: a container, or the whole pod.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) pod: &'a Pod,
    pub(crate) status: Option<&'a ContainerStatus>,
    is_init: bool,
}

/// The containers in trouble. If there is none, the one that the pod waits for, or else the pod.
pub(crate) fn subjects(pod: &Pod) -> Vec<Subject<'_>> {
    let whole = Subject::whole(pod);
    let containers = || pod.statuses().map(|(status, is_init)| Subject { pod, status: Some(status), is_init });
    if ended_because(pod).is_some() || unscheduled(pod).is_some() {
        // A container's end is then only the effect, unless the kernel got there first.
        let was_killed = |subject: &Subject<'_>| subject.last_run().is_some_and(|run| run.reason == "OOMKilled");
        return vec![containers().find(was_killed).unwrap_or(whole)];
    }
    let troubled: Vec<Subject<'_>> = containers().filter(Subject::is_troubled).collect();
    if !troubled.is_empty() {
        return troubled;
    }
    let is_awaited = |subject: &Subject<'_>| {
        subject.status.is_some_and(|status| {
            status.state.waiting.is_some() || (status.state.running.is_some() && status.ready == Some(false))
        })
    };
    // A pasted fragment and a Docker container have no pod to speak of.
    let alone = || containers().next().filter(|_| pod.status.phase.is_empty());
    let has_history = || {
        containers().find(|subject| {
            let has_lost_run = subject.last_run().is_none() && subject.restarts() > 0;
            has_lost_run || subject.earlier_run().is_some_and(|run| run.reason == "OOMKilled")
        })
    };
    vec![containers().find(is_awaited).or_else(has_history).or_else(alone).unwrap_or(whole)]
}

/// The reason and the message with which Kubernetes ended the whole pod.
fn ended_because(pod: &Pod) -> Option<(&str, &str)> {
    let status = &pod.status;
    if !status.reason.is_empty() && status.phase != "Pending" {
        return Some((&status.reason, &status.message));
    }
    let condition = Condition::find(&status.conditions, "DisruptionTarget", true)?;
    was_ended_by(pod, condition)
        .then(|| (given(&condition.reason).unwrap_or(&condition.kind), condition.message.as_str()))
}

/// A drain also marks pods that were over before it came.
fn was_ended_by(pod: &Pod, disruption: &Condition) -> bool {
    let states = || pod.status.container_statuses.iter().map(|status| &status.state);
    let runs = || states().filter_map(|state| state.terminated.as_ref());
    let is_over = ["Succeeded", "Failed"].contains(&pod.status.phase.as_str());
    let ended = runs().filter_map(|run| run.finished_at.0).max().filter(|_| is_over);
    match (disruption.reason.as_str(), disruption.last_transition_time.0.zip(ended)) {
        // `describe` gives neither a reason nor a time.
        ("", _) => {
            let looks_stopped =
                |run: &Terminated| run.reason != "OOMKilled" && matches!(run.exit_code, Some(0 | 137 | 143));
            (is_over || pod.metadata.deletion_timestamp.is_some())
                && runs().all(looks_stopped)
                && states().all(|state| state.waiting.is_none())
        }
        // These are written after the containers have been stopped.
        ("TerminationByKubelet", _) => true,
        ("DeletionByPodGC", _) => pod.status.phase != "Succeeded",
        (_, Some((marked, ended))) => marked.duration_since(ended) <= events::SLACK,
        (_, None) => pod.status.phase != "Succeeded" || pod.spec.restart_policy == "Always",
    }
}

fn unscheduled(pod: &Pod) -> Option<&Condition> {
    Condition::find(&pod.status.conditions, "PodScheduled", false)
}

impl<'a> Subject<'a> {
    pub(crate) fn whole(pod: &'a Pod) -> Subject<'a> {
        Subject { pod, status: None, is_init: false }
    }

    #[cfg(feature = "client")]
    pub(crate) fn named(pod: &'a Pod, container: Option<&str>) -> Subject<'a> {
        let found = pod.statuses().find(|(status, _)| Some(status.name.as_str()) == container);
        Subject { pod, status: found.map(|(status, _)| status), is_init: found.is_some_and(|(_, is_init)| is_init) }
    }

    fn spec(&self) -> Option<&'a Container> {
        let name = &self.status?.name;
        self.pod.containers().find(|container| container.name == *name)
    }

    pub(crate) fn waiting(&self) -> Option<&'a Waiting> {
        self.status?.state.waiting.as_ref()
    }

    pub(crate) fn last_run(&self) -> Option<&'a Terminated> {
        let status = self.status?;
        status.state.terminated.as_ref().or(status.last_state.terminated.as_ref())
    }

    pub(crate) fn earlier_run(&self) -> Option<&'a Terminated> {
        self.status.filter(|status| status.state.terminated.is_some())?.last_state.terminated.as_ref()
    }

    /// The runtime's id for the last run, without the runtime's name.
    pub(crate) fn run_id(&self) -> Option<&'a str> {
        let (status, run) = self.status.zip(self.last_run())?;
        // The status's own id moves on when the next run starts.
        let own = Some(status.container_id.as_str()).filter(|_| status.state.running.is_none() || self.pod.docker);
        given(&run.container_id).or(own).map(kills::bare_id).filter(|id| !id.is_empty())
    }

    fn is_sidecar(&self) -> bool {
        self.is_init && self.spec().is_some_and(|spec| spec.restart_policy == "Always")
    }

    pub(crate) fn is_troubled(&self) -> bool {
        let Some(status) = self.status else {
            return ended_because(self.pod).is_some()
                || unscheduled(self.pod).is_some()
                || self.pod.status.phase == "Failed";
        };
        if self
            .waiting()
            .is_some_and(|waiting| waiting.reason == "CrashLoopBackOff" || cause_of_waiting(&waiting.reason).is_some())
        {
            return true;
        }
        let Some(run) = self.last_run() else { return false };
        // The kubelet stops a sidecar when the other containers are done.
        let was_dismissed = self.is_sidecar() && status.state.terminated.is_some() && !self.always_restarts();
        run.reason == "OOMKilled" || (!was_dismissed && (run.exit_code != Some(0) || self.always_restarts()))
    }

    /// Whether it has failed and is not running again.
    #[cfg(feature = "client")]
    pub(crate) fn is_down(&self) -> bool {
        self.is_troubled()
            && self.last_run().is_some()
            && self.status.is_some_and(|status| status.state.running.is_none())
    }

    pub(crate) fn restarts(&self) -> u32 {
        self.status.and_then(|status| status.restart_count).unwrap_or(0)
    }

    /// The container whose log bears on the report, and whether that is the log of its previous run.
    #[cfg(feature = "client")]
    pub(crate) fn logged_run(&self) -> Option<(&'a str, bool)> {
        let status = self.status?;
        let has_run = self.last_run().is_some() || status.state.running.is_some();
        has_run.then_some((&status.name, status.state.terminated.is_none() && status.last_state.terminated.is_some()))
    }
}

/// Puts the surest failures first and healthy pods last, and otherwise keeps the order.
pub fn worst_first(reports: &mut [Report]) {
    reports.sort_by_key(|report| {
        let doubt = [Confidence::Confirmed, Confidence::Likely].iter().position(|level| *level == report.confidence());
        (*report.cause() == Cause::OK, report.findings().is_empty() && *report.cause() == Cause::OK, doubt.unwrap_or(2))
    });
}
