//! When a rollout is done, and which pods belong to it. All of it is decided from present state.

use super::target::Kind;
use crate::client::selector::Selector;
use crate::model::{Condition, Metadata, Pod, given, part};
use serde_json::Value;

part! {
    /// A Deployment, StatefulSet, DaemonSet or Job.
    struct Workload {
        metadata: Metadata,
        spec: Spec,
        status: Status,
    }

    struct Spec {
        replicas: Option<i64>,
        selector: Selector,
        template: Value,
        update_strategy: UpdateStrategy,
        paused: bool,
        suspend: bool,
        completions: Option<i64>,
        parallelism: Option<i64>,
    }

    struct UpdateStrategy {
        #[serde(rename = "type")]
        kind: String,
        rolling_update: RollingUpdate,
    }

    struct RollingUpdate {
        partition: i64,
    }

    struct Status {
        observed_generation: i64,
        conditions: Vec<Condition>,
        replicas: i64,
        updated_replicas: i64,
        ready_replicas: i64,
        available_replicas: i64,
        current_revision: String,
        update_revision: String,
        desired_number_scheduled: i64,
        updated_number_scheduled: i64,
        number_available: i64,
        active: i64,
        succeeded: i64,
    }

    /// A ReplicaSet or a ControllerRevision.
    struct Revision {
        metadata: Metadata,
        spec: RevisionSpec,
        data: RevisionData,
    }

    struct RevisionData {
        spec: RevisionSpec,
    }

    struct RevisionSpec {
        template: Value,
    }
}

/// How far a rollout has come.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Standing {
    Done(String),
    Waiting(String),
    /// Kubernetes itself has given up.
    Failed(Condition),
}

pub(super) fn is_ready(pod: &Pod) -> bool {
    Condition::find(&pod.status.conditions, "Ready", true).is_some()
}

pub(super) fn pod_standing(pod: &Pod) -> Standing {
    let status = &pod.status;
    match status.phase.as_str() {
        "Succeeded" => Standing::Done("it has completed".to_owned()),
        "Failed" => Standing::Failed(Condition {
            reason: status.reason.clone(),
            message: status.message.clone(),
            ..Condition::default()
        }),
        _ if pod.metadata.deletion_timestamp.is_some() => Standing::Waiting("it is being deleted".to_owned()),
        _ if is_ready(pod) => Standing::Done("it is running".to_owned()),
        "Running" => Standing::Waiting("it is running and not ready".to_owned()),
        _ => Standing::Waiting("it is pending".to_owned()),
    }
}

fn owns(owner: &Metadata, owned: &Metadata) -> bool {
    owned.owner_references.iter().any(|reference| reference.uid == owner.uid)
}

/// Whether two pod templates are the same, apart from what a controller adds to its copy.
fn same_template(first: &Value, second: &Value) -> bool {
    let labels = |template: &Value| {
        let mut labels = template["metadata"]["labels"].as_object().cloned().unwrap_or_default();
        labels.remove("pod-template-hash");
        labels
    };
    first["spec"] == second["spec"]
        && first["metadata"]["annotations"] == second["metadata"]["annotations"]
        && labels(first) == labels(second)
}

impl Workload {
    /// Whether the status is about the present spec. A Job's always is.
    pub(super) fn is_observed(&self, kind: Kind) -> bool {
        kind == Kind::Job || self.status.observed_generation >= self.metadata.generation
    }

    pub(super) fn standing(&self, kind: Kind) -> Standing {
        let Workload { spec, status, .. } = self;
        if !self.is_observed(kind) {
            return Standing::Waiting("its controller has not seen the change yet".to_owned());
        }
        let wanted = spec.replicas.unwrap_or(1);
        // With OnDelete, nothing replaces old pods, so to wait for that would be to wait for ever.
        let replaces = spec.update_strategy.kind != "OnDelete";
        let (done, text) = match kind {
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
                let is_updated = updated >= wanted - spec.update_strategy.rolling_update.partition
                    || given(&status.update_revision).is_some_and(|revision| revision == status.current_revision);
                (
                    (is_updated || !replaces) && ready >= wanted,
                    format!("{updated} of {wanted} replicas updated, {ready} ready"),
                )
            }
            Kind::Deployment | Kind::Pod => return self.deployment_standing(),
        };
        if done { Standing::Done(text) } else { Standing::Waiting(text) }
    }

    fn deployment_standing(&self) -> Standing {
        let Workload { spec, status, .. } = self;
        let (wanted, updated, available) =
            (spec.replicas.unwrap_or(1), status.updated_replicas, status.available_replicas);
        let old = status.replicas - updated;
        let mut text = format!("{updated} of {wanted} replicas updated, {available} available");
        if updated >= wanted && old <= 0 && available >= updated {
            return Standing::Done(text);
        }
        if let Some(late) = status.conditions.iter().find(|condition| condition.reason == "ProgressDeadlineExceeded") {
            return Standing::Failed(late.clone());
        }
        if old > 0 {
            text += &format!(", {old} old");
        }
        if spec.paused {
            text += "; the rollout is paused";
        }
        Standing::Waiting(text)
    }

    fn job_standing(&self) -> Standing {
        let Workload { spec, status, .. } = self;
        let holds = |kind| Condition::find(&status.conditions, kind, true);
        let text = format!("{} of {} completions", status.succeeded, spec.completions.unwrap_or(1));
        match holds("Failed").or(holds("FailureTarget")) {
            Some(failed) => Standing::Failed(failed.clone()),
            None if holds("Complete").is_some() => Standing::Done(text),
            None if spec.suspend => Standing::Waiting(format!("{text}; the Job is suspended")),
            None => Standing::Waiting(format!("{text}, {} active", status.active)),
        }
    }

    /// Why pods cannot be created, where the status says so.
    pub(super) fn creation_failure(&self) -> Option<&Condition> {
        Condition::find(&self.status.conditions, "ReplicaFailure", true)
    }

    /// The pods that it owns, split into those of the present revision and the others.
    pub(super) fn split_pods<'a>(
        &self,
        kind: Kind,
        revisions: &[&Revision],
        pods: impl Iterator<Item = &'a Pod>,
    ) -> (Vec<&'a Pod>, Vec<&'a Pod>) {
        let Workload { metadata, spec, status } = self;
        let observed = self.is_observed(kind);
        let own: Vec<&Revision> =
            revisions.iter().copied().filter(|revision| owns(metadata, &revision.metadata)).collect();
        // The template comes first: until the controller has caught up, the numbers are the last rollout's.
        let by_template = own.iter().filter(|revision| {
            [&revision.spec, &revision.data.spec].iter().any(|copy| same_template(&copy.template, &spec.template))
        });
        let mut current: Vec<&Metadata> = by_template.map(|revision| &revision.metadata).collect();
        if let Some(number) = metadata.annotations.revision.given().filter(|_| observed) {
            let numbered = own
                .iter()
                .map(|revision| &revision.metadata)
                .find(|revision| revision.annotations.revision.0 == number);
            current = numbered.map_or(current, |revision| vec![revision]);
        }
        let is_owned = |pod: &&Pod| {
            owns(metadata, &pod.metadata) || own.iter().any(|revision| owns(&revision.metadata, &pod.metadata))
        };
        pods.filter(is_owned).partition(|pod| {
            let labels = &pod.metadata.labels;
            match kind {
                Kind::Deployment => current.iter().any(|revision| owns(revision, &pod.metadata)),
                Kind::StatefulSet => observed && labels.revision_hash.0 == status.update_revision,
                // After a rollback, a pod of the present revision can be of an earlier generation.
                Kind::DaemonSet => {
                    labels
                        .template_generation
                        .given()
                        .is_some_and(|generation| generation == metadata.annotations.template_generation.0)
                        || current.iter().any(|revision| revision.labels.revision_hash == labels.revision_hash)
                }
                Kind::Job | Kind::Pod => true,
            }
        })
    }
}
