//! Whether a pod's status shows trouble, of what sort, and since when.

use crate::collect::{self, Subject};
use crate::model::{Condition, ContainerStatus, Moment, Pod};
use crate::same_problem;
use jiff::{SignedDuration, Timestamp};

/// A pod that takes longer than this to become ready is stuck, unless its startup probe allows more.
const TIME_TO_START: SignedDuration = SignedDuration::from_mins(5);
/// Before this, a failed mount or sandbox is usually the kubelet's first try.
const FIRST_TRIES: SignedDuration = SignedDuration::from_secs(30);
/// The time beyond its grace period that a deleted pod may take to go.
const TIME_TO_GO: SignedDuration = SignedDuration::from_mins(1);
/// After a run of this length, the kubelet too forgets that a container was in a crash loop.
const STEADY_RUN: SignedDuration = SignedDuration::from_mins(10);
const RESTARTS_OF_A_LOOP: u32 = 3;

/// Where a problem stands, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It is down or stuck now.
    Failing,
    /// The pod has ended for good: it failed, or was evicted.
    Ended,
    /// The container died, and runs again.
    RunningAgain,
    /// It was an attempt of a Job, and a later one succeeded.
    SucceededSince,
}

/// Trouble that is nothing but the passing of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stall {
    /// It has not started. That is trouble only if its Events show an obstacle.
    Young,
    Unstarted,
    Unready,
    /// The pod is not ready, although each of its containers was when the node last reported.
    Unreported,
    Terminating,
}

#[derive(Clone, Debug)]
pub(super) struct Symptom {
    pub(super) container: Option<String>,
    pub(super) state: State,
    pub(super) stall: Option<Stall>,
    /// When it died, or else since when it has been held up.
    pub(super) at: Option<Timestamp>,
    pub(super) is_death: bool,
}

impl Symptom {
    /// Whether it is what a pod looks like when its node has stopped reporting.
    pub(super) fn is_silent(&self) -> bool {
        matches!(self.stall, Some(Stall::Unreported | Stall::Terminating))
    }
}

pub(super) fn is_ready(pod: &Pod) -> bool {
    Condition::find(&pod.status.conditions, "Ready", true).is_some()
}

/// Whether it runs or is meant to.
pub(super) fn is_live(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_none() && !["Succeeded", "Failed"].contains(&pod.status.phase.as_str())
}

/// Whether Kubernetes ended it, and not its program or its owner.
pub(super) fn was_removed(pod: &Pod) -> bool {
    !pod.status.reason.is_empty() || Condition::find(&pod.status.conditions, "DisruptionTarget", true).is_some()
}

/// Whether some of its containers have done their work, after which a pod is never ready again.
pub(super) fn is_finishing(pod: &Pod) -> bool {
    pod.spec.restart_policy != "Always"
        && pod.status.container_statuses.iter().any(|status| status.state.terminated.is_some())
}

/// When a pod that is over ended. One that never ran has only its conditions to show that.
pub(super) fn ended_at(pod: &Pod) -> Option<Timestamp> {
    let runs = pod.statuses().filter_map(|(status, _)| status.state.terminated.as_ref()?.finished_at.0);
    let changes = pod.status.conditions.iter().filter_map(|condition| condition.last_transition_time.0);
    let finished = runs.max();
    finished.filter(|_| !was_removed(pod)).or(finished.max(changes.max())).or(began_at(pod))
}

fn began_at(pod: &Pod) -> Option<Timestamp> {
    pod.status.start_time.0.or(pod.metadata.creation_timestamp.0)
}

/// All the trouble that a pod shows, however long ago it was.
pub(super) fn all(pod: &Pod, now: Timestamp) -> Vec<Symptom> {
    let clock = Clock(now);
    let due = pod.metadata.deletion_timestamp.as_deref().and_then(|due| Moment::parse(due).0);
    if due.is_some() && clock.since(due) > TIME_TO_GO {
        return vec![stalled(Stall::Terminating, None, due)];
    }
    // Containers that are told to stop end in all sorts of ways.
    if (due.is_some() || pod.status.phase == "Succeeded") && !was_removed(pod) {
        return Vec::new();
    }
    let subjects = collect::subjects(pod);
    let mut found: Vec<Symptom> =
        subjects.iter().filter(|subject| subject.is_troubled()).filter_map(|subject| clock.judge(subject)).collect();
    let is_explained = found.iter().any(|symptom| symptom.state != State::RunningAgain);
    if is_live(pod) && !is_ready(pod) && !is_finishing(pod) && !is_explained {
        found.extend(clock.stall(pod));
    }
    found
}

fn stalled(stall: Stall, status: Option<&ContainerStatus>, at: Option<Timestamp>) -> Symptom {
    let container = status.map(|status| status.name.clone());
    Symptom { container, state: State::Failing, stall: Some(stall), at, is_death: false }
}

struct Clock(Timestamp);

impl Clock {
    /// A time that is not known counts as long ago.
    fn since(&self, time: Option<Timestamp>) -> SignedDuration {
        time.map_or(SignedDuration::MAX, |time| self.0.duration_since(time))
    }

    fn judge(&self, subject: &Subject<'_>) -> Option<Symptom> {
        let pod = subject.pod;
        let finished = subject.last_run().and_then(|run| run.finished_at.0);
        let (state, at, is_death) = match subject.status {
            None if !is_live(pod) => (State::Ended, ended_at(pod), true),
            None if was_removed(pod) => (State::Failing, ended_at(pod), true),
            // A queue holds pods back on purpose.
            None if !pod.spec.scheduling_gates.is_empty() && self.since(began_at(pod)) < TIME_TO_START => return None,
            None => (State::Failing, began_at(pod), false),
            Some(_) if !is_live(pod) => (State::Ended, finished.or(ended_at(pod)), true),
            Some(_) if same_problem::obstacle(subject).is_some() => (State::Failing, finished.or(began_at(pod)), false),
            Some(status) if status.state.running.is_some() => (self.after_restart(subject), finished, true),
            Some(status) if status.state.terminated.is_some() && !subject.will_restart() => {
                (State::Ended, finished, true)
            }
            Some(_) => (State::Failing, finished, true),
        };
        Some(Symptom { container: subject.status.map(|status| status.name.clone()), state, stall: None, at, is_death })
    }

    /// A container in a crash loop is running, and even ready, for part of the time.
    fn after_restart(&self, subject: &Subject<'_>) -> State {
        let run = subject.last_run();
        let (started, finished) = (run.and_then(|run| run.started_at.0), run.and_then(|run| run.finished_at.0));
        let was_short = started.zip(finished).is_some_and(|(start, end)| end.duration_since(start) < STEADY_RUN);
        let is_looping = was_short && subject.restarts() >= RESTARTS_OF_A_LOOP && self.since(finished) < STEADY_RUN;
        let is_not_back =
            subject.status.is_some_and(|status| status.ready == Some(false)) && self.since(finished) < TIME_TO_START;
        if is_looping || is_not_back { State::Failing } else { State::RunningAgain }
    }

    /// Why a pod that is not ready is no longer merely starting, if it is not.
    fn stall(&self, pod: &Pod) -> Option<Symptom> {
        let unready_since =
            Condition::find(&pod.status.conditions, "Ready", false).and_then(|ready| ready.last_transition_time.0);
        let awaited = pod.statuses().map(|(status, _)| status).find(|status| {
            status.state.waiting.is_some() || (status.state.running.is_some() && status.ready == Some(false))
        });
        let starts = pod.statuses().filter_map(|(status, _)| status.state.running.as_ref()?.started_at.0);
        let is_running = awaited.map_or(pod.status.phase == "Running", |status| status.state.running.is_some());
        if !is_running {
            // Init containers may have taken their time.
            let steps = pod.statuses().filter_map(|(status, _)| status.state.terminated.as_ref()?.finished_at.0);
            let since = steps.max().or(began_at(pod));
            let stall = if self.since(since) > TIME_TO_START { Stall::Unstarted } else { Stall::Young };
            return (self.since(since) > FIRST_TRIES).then(|| stalled(stall, awaited, since));
        }
        let started = starts.max().or(began_at(pod));
        // The condition changes only when it turns, so a change after the start shows that it had been ready.
        let was_ready =
            unready_since.zip(started).is_some_and(|(lost, start)| lost.duration_since(start) > FIRST_TRIES);
        let since = unready_since.max(started);
        let stall = if awaited.is_some() { Stall::Unready } else { Stall::Unreported };
        (was_ready || self.since(since) > time_to_start(pod)).then(|| stalled(stall, awaited, since))
    }
}

fn time_to_start(pod: &Pod) -> SignedDuration {
    let allowed = pod.containers().filter_map(|container| container.startup_probe.as_ref()).map(|probe| {
        let tries = probe.period_seconds.unwrap_or(10).saturating_mul(probe.failure_threshold.unwrap_or(3));
        SignedDuration::from_secs(tries.saturating_add(probe.initial_delay_seconds).try_into().unwrap_or(i64::MAX))
    });
    allowed.fold(TIME_TO_START, SignedDuration::max)
}
