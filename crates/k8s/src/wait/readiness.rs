//! When an object is ready. All of it is decided from present state.

use super::objects::Workload;
use super::target::{Kind, Promise};
use crate::model::{Condition, Pod, given};
use jiff::{SignedDuration, Timestamp};

/// How long a new object of an unknown kind is given to get a status. Many kinds never get one.
const FIRST_STATUS: SignedDuration = SignedDuration::from_secs(10);

/// The values of `status.phase` with which operators that have no conditions say that they are not done.
#[rustfmt::skip]
const UNSETTLED_PHASES: &[&str] = &[
    "Pending", "Provisioning", "Creating", "Initializing", "Starting", "Installing", "Deploying", "Progressing",
    "Reconciling", "Updating", "Upgrading", "NotReady", "Degraded", "Error", "Failed", "Unknown",
];

/// How far a rollout has come.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Readiness {
    Done(String),
    Waiting(String),
    /// Kubernetes itself has given up.
    Failed(Condition),
}

pub(super) fn pod_readiness(pod: &Pod) -> Readiness {
    let status = &pod.status;
    match status.phase.as_str() {
        "Succeeded" => Readiness::Done("it has completed".to_owned()),
        "Failed" => Readiness::Failed(Condition {
            reason: status.reason.clone(),
            message: status.message.clone(),
            ..Condition::default()
        }),
        _ if pod.metadata.deletion_timestamp.is_some() => Readiness::Waiting("it is being deleted".to_owned()),
        _ if Condition::find(&status.conditions, "Ready", true).is_some() => {
            Readiness::Done("it is running".to_owned())
        }
        "Running" => Readiness::Waiting("it is running and not ready".to_owned()),
        _ => Readiness::Waiting("it is pending".to_owned()),
    }
}

pub(super) fn is_done(pod: &Pod) -> bool {
    matches!(pod_readiness(pod), Readiness::Done(_))
}

/// A condition's reason and message.
pub(super) fn explanation(condition: &Condition) -> String {
    [&condition.reason, &condition.message].into_iter().filter_map(|part| given(part)).collect::<Vec<_>>().join(": ")
}

impl Workload {
    /// Whether the status is about the present spec. Jobs, claims and some custom resources do not say.
    pub(super) fn is_observed(&self) -> bool {
        let may_be_silent = matches!(self.kind, Kind::Job | Kind::Claim | Kind::Conditions);
        self.status.observed_generation.map_or(may_be_silent, |observed| observed >= self.metadata.generation)
    }

    pub(super) fn readiness(&self, promise: Promise) -> Readiness {
        let Workload { spec, status, .. } = self;
        if !self.is_observed() {
            return Readiness::Waiting("its controller has not seen the change yet".to_owned());
        }
        let wanted = spec.replicas.unwrap_or(1);
        // With OnDelete, nothing replaces old pods, so to wait for that would be to wait for ever.
        let replaces = spec.update_strategy.kind != "OnDelete";
        let (done, text) = match self.kind {
            Kind::Deployment => return self.deployment_standing(),
            Kind::Job => return self.job_standing(),
            Kind::DaemonSet => {
                let (wanted, updated, available) =
                    (status.desired_number_scheduled, status.updated_number_scheduled, status.number_available);
                (
                    (updated >= wanted || !replaces) && available >= wanted,
                    format!("{updated} of {wanted} pods updated, {available} available"),
                )
            }
            Kind::StatefulSet => {
                let (updated, ready) = (status.updated_replicas, status.ready_replicas);
                let is_updated = updated >= wanted.saturating_sub(spec.update_strategy.rolling_update.partition);
                (
                    (is_updated || !replaces) && ready >= wanted,
                    format!("{updated} of {wanted} replicas updated, {ready} ready"),
                )
            }
            Kind::ReplicaSet => {
                let available = status.available_replicas;
                (available >= wanted, format!("{available} of {wanted} replicas available"))
            }
            Kind::Claim => (status.phase == "Bound", format!("it is {}", status.phase.to_lowercase())),
            Kind::Conditions | Kind::Passive | Kind::Pod => return self.standing_by_conditions(promise),
        };
        if done { Readiness::Done(text) } else { Readiness::Waiting(text) }
    }

    fn deployment_standing(&self) -> Readiness {
        let Workload { spec, status, .. } = self;
        let updated = status.updated_replicas;
        if updated >= spec.replicas.unwrap_or(1).max(status.replicas) && status.available_replicas >= updated {
            return Readiness::Done(self.deployment_progress());
        }
        let late = status.conditions.iter().find(|condition| condition.reason == "ProgressDeadlineExceeded");
        late.cloned().map_or_else(|| Readiness::Waiting(self.deployment_progress()), Readiness::Failed)
    }

    pub(super) fn deployment_progress(&self) -> String {
        let Workload { metadata, spec, status, .. } = self;
        let (wanted, updated, available) =
            (spec.replicas.unwrap_or(1), status.updated_replicas, status.available_replicas);
        let mut text = format!("{updated} of {wanted} replicas updated, {available} available");
        if status.replicas > updated {
            text += &format!(", {} old", status.replicas.saturating_sub(updated));
        }
        if spec.paused {
            let resume = format!("kubectl rollout resume deployment/{} -n {}", metadata.name, metadata.namespace);
            text += &format!("; the rollout is paused until `{resume}`");
        }
        text
    }

    fn job_standing(&self) -> Readiness {
        let Workload { spec, status, .. } = self;
        let holds = |kind| Condition::find(&status.conditions, kind, true);
        let text = format!("{} of {} completions", status.succeeded, spec.completions.unwrap_or(1));
        match holds("Failed").or(holds("FailureTarget")) {
            Some(failed) => Readiness::Failed(failed.clone()),
            None if holds("Complete").is_some() => Readiness::Done(text),
            None if spec.suspend => Readiness::Waiting(format!("{text}; the Job is suspended")),
            None => Readiness::Waiting(format!("{text}, {} active", status.active)),
        }
    }

    fn standing_by_conditions(&self, promise: Promise) -> Readiness {
        let Workload { metadata, status, .. } = self;
        let with = |kind, holds| Condition::find(&status.conditions, kind, holds);
        let named = |kind| status.conditions.iter().find(|condition| condition.kind == kind);
        let told = |condition: &Condition| match explanation(condition) {
            why if why.is_empty() => format!("{} is {}", condition.kind, condition.status.0),
            why => format!("{} is {} ({why})", condition.kind, condition.status.0),
        };
        if metadata.deletion_timestamp.is_some() {
            return Readiness::Waiting("it is being deleted".to_owned());
        }
        if let Some(stalled) = with("Stalled", true).or(with("NamesAccepted", false)) {
            return Readiness::Failed(stalled.clone());
        }
        let verdict = ["Ready", "Established", "Available"].into_iter().find_map(named);
        let not_yet = verdict.filter(|verdict| with(&verdict.kind, true).is_none());
        // A failure to sync is the reason why it is not ready, and it can stay ready with an earlier spec.
        if let Some(obstacle) = with("Synced", false).or(not_yet).or(with("Reconciling", true)) {
            return Readiness::Waiting(told(obstacle));
        }
        let age = metadata.creation_timestamp.0.map(|created| Timestamp::now().duration_since(created).abs());
        let is_blank = !status.has_details && status.conditions.is_empty();
        let is_promised = promise == Promise::Condition
            || (promise == Promise::Readiness && (!status.has_details || named("Synced").is_some()));
        match (verdict, promise) {
            (Some(verdict), _) => Readiness::Done(told(verdict)),
            _ if UNSETTLED_PHASES.iter().any(|phase| phase.eq_ignore_ascii_case(&status.phase)) => {
                let why = with("Failed", true).map(|failed| format!("; {}", told(failed))).unwrap_or_default();
                Readiness::Waiting(format!("its phase is {}{why}", status.phase))
            }
            _ if is_promised => Readiness::Waiting("its controller has not said yet whether it is ready".to_owned()),
            (None, Promise::Status) if is_blank && age.is_some_and(|age| age < FIRST_STATUS) => {
                Readiness::Waiting("it is new, and has no status yet".to_owned())
            }
            _ => Readiness::Done(
                named("Synced").map_or_else(|| "it has no Ready condition to wait for".to_owned(), told),
            ),
        }
    }

    /// Whether its controller has yet to make a pod that it should have.
    pub(super) fn lacks_pods(&self) -> bool {
        let Workload { spec, status, .. } = self;
        match self.kind {
            Kind::StatefulSet => status.replicas < spec.replicas.unwrap_or(1),
            Kind::DaemonSet => status.current_number_scheduled < status.desired_number_scheduled,
            Kind::Job => status.active == 0 && !spec.suspend,
            _ => false,
        }
    }
}
