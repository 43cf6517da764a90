//! What is held of each object during a wait. There can be thousands, so it is little.

use super::target::Kind;
use crate::client::mirror::Mirrored;
use crate::client::resource::Resource;
use crate::client::selector::Selector;
use crate::model::{self, Condition, Metadata, Moment, Pod, Reference, part};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::hash::{DefaultHasher, Hash, Hasher};

part! {
    /// Any object that is waited for, apart from a pod.
    struct Workload {
        metadata: Metadata,
        spec: Spec,
        status: Status,
        #[serde(skip)]
        kind: Kind,
        /// Whether it is a Job that a CronJob's schedule started.
        #[serde(skip)]
        is_scheduled: bool,
    }

    struct Spec {
        replicas: Option<i64>,
        selector: Selector,
        template: Template,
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
        observed_generation: Option<i64>,
        conditions: Vec<Condition>,
        phase: String,
        replicas: i64,
        updated_replicas: i64,
        ready_replicas: i64,
        available_replicas: i64,
        update_revision: String,
        desired_number_scheduled: i64,
        current_number_scheduled: i64,
        updated_number_scheduled: i64,
        number_available: i64,
        active: i64,
        succeeded: i64,
        /// Whether a custom resource's status holds anything of its own.
        #[serde(skip)]
        has_details: bool,
    }

    /// A ReplicaSet or a ControllerRevision.
    struct Revision {
        metadata: Metadata,
        spec: RevisionSpec,
        data: RevisionData,
        status: RevisionStatus,
    }

    struct RevisionStatus {
        conditions: Vec<Condition>,
    }

    struct RevisionData {
        spec: RevisionSpec,
    }

    struct RevisionSpec {
        replicas: Option<i64>,
        template: Template,
    }

    /// An Event, as a sign that there is something to look into.
    struct Notice {
        metadata: Metadata,
        involved_object: Reference,
        reason: String,
        message: String,
        last_timestamp: Moment,
    }
}

/// A hash of a pod template, apart from what a controller adds to its copy.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Template(u64);

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let template = Value::deserialize(deserializer)?;
        let mut labels = template["metadata"]["labels"].as_object().cloned().unwrap_or_default();
        labels.remove("pod-template-hash");
        Ok(Template(hash(&(&template["spec"], &template["metadata"]["annotations"], labels))))
    }
}

pub(super) fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Mirrored for Workload {
    fn read(resource: &Resource, mut object: Value) -> serde_json::Result<Workload> {
        let kind = Kind::of(resource);
        if kind == Kind::Conditions {
            let metadata: Metadata = model::read(object.get_mut("metadata").map(Value::take).unwrap_or_default())?;
            return Ok(Workload { metadata, status: custom_status(&object["status"]), kind, ..Workload::default() });
        }
        let is_manual = object["metadata"]["annotations"]["cronjob.kubernetes.io/instantiate"] == "manual";
        let workload: Workload = model::read(object)?;
        let is_scheduled = !is_manual && workload.owner().is_some_and(|owner| owner.kind == "CronJob");
        Ok(Workload { kind, is_scheduled, ..workload })
    }

    fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}

/// A custom resource may use any field's name for anything, so what does not fit the conventions is left out.
fn custom_status(status: &Value) -> Status {
    let generation = |of: &Value| {
        let observed = &of["observedGeneration"];
        observed.as_i64().or_else(|| observed.as_str()?.parse().ok())
    };
    let conditions = || status["conditions"].as_array().into_iter().flatten();
    let decides = |it: &&Value| {
        ["Ready", "Synced"].iter().any(|kind| it["type"] == *kind)
            || (it["type"] == "Stalled" && it["status"] == "True")
    };
    let of_verdict = conditions().filter(decides).filter_map(generation);
    let mut fields = status.as_object().into_iter().flatten();
    Status {
        // The oldest counts: a controller may note a new generation before it has judged it. Zero means unset.
        observed_generation: of_verdict.chain(generation(status)).filter(|generation| *generation != 0).min(),
        conditions: conditions().filter_map(|condition| model::read(condition.clone()).ok()).collect(),
        phase: status["phase"].as_str().unwrap_or_default().to_owned(),
        has_details: fields.any(|(name, _)| !["conditions", "observedGeneration"].contains(&name.as_str())),
        ..Status::default()
    }
}

impl Mirrored for Revision {
    fn read(_: &Resource, object: Value) -> serde_json::Result<Revision> {
        model::read(object)
    }

    fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}

impl Mirrored for Pod {
    fn read(_: &Resource, object: Value) -> serde_json::Result<Pod> {
        model::read(object)
    }

    fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}

impl Mirrored for Notice {
    fn read(_: &Resource, object: Value) -> serde_json::Result<Notice> {
        model::read(object)
    }

    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn owner(&self) -> Option<&Reference> {
        Some(&self.involved_object)
    }
}
