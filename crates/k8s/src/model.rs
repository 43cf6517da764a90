//! The parts of Kubernetes objects that a diagnosis needs.
//!
//! These are not k8s-openapi's types, since they must also hold a pasted fragment, a `describe` and
//! a Docker container, and must not tie the offline binary to the client.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Declares a part of an object, in which any field may be missing.
macro_rules! part {
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub(crate) struct $name { $($(#[$field_meta])* pub(crate) $field: $type,)* }
    )*};
}
#[cfg(feature = "client")]
pub(crate) use part;

part! {
    struct Metadata {
        name: String,
        namespace: String,
        uid: String,
        resource_version: String,
        generation: i64,
        creation_timestamp: Moment,
        deletion_timestamp: Option<String>,
        labels: Labels,
        annotations: Annotations,
        owner_references: Vec<Reference>,
    }

    struct Labels {
        #[serde(rename = "controller-revision-hash")]
        revision_hash: Scalar,
        #[serde(rename = "pod-template-generation")]
        template_generation: Scalar,
        #[serde(rename = "pod-template-hash")]
        template_hash: Scalar,
    }

    struct Annotations {
        #[serde(rename = "deprecated.daemonset.template.generation")]
        template_generation: Scalar,
        /// The UID under which the node knows a static pod.
        #[serde(rename = "kubernetes.io/config.hash")]
        static_uid: Scalar,
    }

    struct Reference {
        kind: String,
        name: String,
        namespace: String,
        uid: String,
        field_path: String,
        controller: bool,
    }

    struct Pod {
        metadata: Metadata,
        spec: PodSpec,
        status: PodStatus,
        /// Whether it is really a container that Docker runs.
        #[serde(skip)]
        docker: bool,
        /// Whether parts of its spec may be missing, so that no limit does not mean that there is none.
        #[serde(skip)]
        is_partial: bool,
    }

    struct PodSpec {
        containers: Vec<Container>,
        init_containers: Vec<Container>,
        node_name: String,
        restart_policy: String,
        termination_grace_period_seconds: Option<u64>,
        active_deadline_seconds: Option<u64>,
        /// What all its containers share.
        resources: Resources,
        volumes: Vec<Volume>,
        scheduling_gates: Vec<Reference>,
    }

    struct Volume {
        name: String,
        empty_dir: Option<EmptyDir>,
        persistent_volume_claim: ClaimSource,
        /// Its claim is named after the pod and the volume.
        ephemeral: Option<ClaimSource>,
    }

    struct ClaimSource {
        claim_name: String,
    }

    struct EmptyDir {
        medium: String,
    }

    struct Container {
        name: String,
        image: String,
        command: Vec<Scalar>,
        args: Vec<Scalar>,
        env: Vec<Variable>,
        resources: Resources,
        restart_policy: String,
        restart_policy_rules: Vec<RestartRule>,
        liveness_probe: Option<Probe>,
        startup_probe: Option<Probe>,
    }

    struct RestartRule {
        action: String,
        exit_codes: ExitCodes,
    }

    struct ExitCodes {
        operator: String,
        values: Vec<i32>,
    }

    struct Variable {
        name: String,
        value: Scalar,
    }

    struct Resources {
        limits: Amounts,
        requests: Amounts,
    }

    struct Amounts {
        cpu: Scalar,
        memory: Scalar,
    }

    struct Probe {
        initial_delay_seconds: u64,
        period_seconds: Option<u64>,
        timeout_seconds: Option<u64>,
        failure_threshold: Option<u64>,
        termination_grace_period_seconds: Option<u64>,
    }

    struct PodStatus {
        phase: String,
        reason: String,
        message: String,
        conditions: Vec<Condition>,
        container_statuses: Vec<ContainerStatus>,
        init_container_statuses: Vec<ContainerStatus>,
        qos_class: String,
        start_time: Moment,
    }

    struct Condition {
        #[serde(rename = "type")]
        kind: String,
        status: Scalar,
        reason: String,
        message: String,
        last_transition_time: Moment,
    }

    struct ContainerStatus {
        name: String,
        image: String,
        #[serde(rename = "containerID")]
        container_id: String,
        ready: Option<bool>,
        restart_count: Option<u32>,
        state: State,
        last_state: State,
        /// What the container really has, which differs from the spec during a resize.
        resources: Resources,
    }

    struct State {
        waiting: Option<Waiting>,
        running: Option<Running>,
        terminated: Option<Terminated>,
    }

    struct Waiting {
        reason: String,
        message: String,
    }

    struct Running {
        started_at: Moment,
    }

    struct Terminated {
        exit_code: Option<i32>,
        signal: Option<i32>,
        reason: String,
        message: String,
        started_at: Moment,
        finished_at: Moment,
        #[serde(rename = "containerID")]
        container_id: String,
    }

    /// An Event of either API group.
    struct Event {
        #[serde(alias = "regarding")]
        involved_object: Reference,
        #[serde(rename = "type")]
        kind: String,
        reason: String,
        #[serde(alias = "note")]
        message: String,
        #[serde(alias = "deprecatedFirstTimestamp")]
        first_timestamp: Moment,
        #[serde(alias = "deprecatedLastTimestamp")]
        last_timestamp: Moment,
        event_time: Moment,
        series: Series,
        /// What a table gives in place of those times.
        #[serde(skip)]
        seen: Seen,
    }

    struct Series {
        last_observed_time: Moment,
    }
}

/// When and how often an Event was seen, as a table prints that.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Seen {
    pub(crate) last: Option<Age>,
    pub(crate) first: Option<Age>,
    pub(crate) count: Option<u32>,
}

/// The bounds of an age in seconds: `3h` is anything short of four hours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Age {
    pub(crate) least: i64,
    pub(crate) most: i64,
}

/// Where in a pod's status a reason stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Owner {
    Pod,
    Waiting,
    Terminated,
}

/// Places a reason that was pasted without its surroundings. Nothing, if Kubernetes has no such reason.
pub(crate) fn owner_of_reason(reason: &str) -> Option<Owner> {
    #[rustfmt::skip]
    const OWNERS: &[(Owner, &[&str])] = &[
        (Owner::Pod, &[
            "Evicted", "DeadlineExceeded", "Preempting", "NodeLost", "NodeShutdown", "Shutdown", "Terminated",
            "NodeAffinity", "NodePorts", "UnexpectedAdmissionError", "TopologyAffinityError", "SysctlForbidden",
            "OutOfcpu", "OutOfmemory", "OutOfpods", "OutOfephemeral-storage",
        ]),
        (Owner::Waiting, &[
            "CrashLoopBackOff", "ContainerCreating", "PodInitializing", "ErrImagePull", "ImagePullBackOff",
            "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError", "CreateContainerError",
            "RunContainerError", "PostStartHookError",
        ]),
        (Owner::Terminated, &[
            "OOMKilled", "Error", "Completed", "StartError", "ContainerCannotRun", "ContainerStatusUnknown", "Unknown",
        ]),
    ];
    OWNERS.iter().find(|(_, reasons)| reasons.contains(&reason)).map(|(owner, _)| *owner)
}

/// Whether a message begins as only those of the kubelet's evictions do.
pub(crate) fn is_eviction(message: &str) -> bool {
    const STARTS: &[&str] =
        &["The node was low on resource: ", "Usage of EmptyDir volume ", "Pod ephemeral local storage usage exceeds "];
    STARTS.iter().any(|start| message.starts_with(start))
}

/// A string that hand-written YAML may give as a number or a boolean.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Scalar(pub(crate) String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Scalar(match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            other => other.to_string(),
        }))
    }
}

impl Scalar {
    pub(crate) fn given(&self) -> Option<&str> {
        given(&self.0)
    }
}

/// A time, if it is a real one: runtimes write year 1 or 1970 for "never".
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Moment(pub(crate) Option<Timestamp>);

impl Moment {
    /// Reads RFC 3339, as in objects, or RFC 2822, as `kubectl describe` prints.
    pub(crate) fn parse(text: &str) -> Moment {
        let time = text.parse().ok().or_else(|| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok());
        Moment(time.filter(|time: &Timestamp| time.as_second() > 86_400))
    }
}

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Moment::parse(&Scalar::deserialize(deserializer)?.0))
    }
}

/// The text, unless it is empty. To Kubernetes, empty and missing are the same.
pub(crate) fn given(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

/// Reads a part of an object, taking each null as a missing field.
pub(crate) fn read<T: DeserializeOwned>(mut value: Value) -> Result<T, serde_json::Error> {
    drop_nulls(&mut value);
    serde_json::from_value(value)
}

/// The same, from JSON.
#[cfg(feature = "client")]
pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T, serde_json::Error> {
    read(serde_json::from_str(json)?)
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        Value::Array(items) => items.retain_mut(|item| {
            drop_nulls(item);
            !item.is_null()
        }),
        _ => {}
    }
}

impl Condition {
    /// The condition of this type, if it has this status.
    pub(crate) fn find<'a>(conditions: &'a [Condition], kind: &str, holds: bool) -> Option<&'a Condition> {
        let status = if holds { "true" } else { "false" };
        conditions.iter().find(|condition| condition.kind == kind && condition.status.0.eq_ignore_ascii_case(status))
    }
}

impl Metadata {
    /// The owner that manages the object. There is at most one.
    pub(crate) fn controller(&self) -> Option<&Reference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }
}

impl Pod {
    /// The name of its Deployment, which names each ReplicaSet after itself and the hash of the pod template.
    pub(crate) fn deployment(&self) -> Option<&str> {
        let replica_set = self.metadata.controller().filter(|owner| owner.kind == "ReplicaSet")?;
        replica_set.name.strip_suffix(self.metadata.labels.template_hash.given()?)?.strip_suffix('-')
    }

    /// The status of each container, init containers first, with whether it is one of those.
    pub(crate) fn statuses(&self) -> impl Iterator<Item = (&ContainerStatus, bool)> {
        let init = self.status.init_container_statuses.iter().map(|status| (status, true));
        init.chain(self.status.container_statuses.iter().map(|status| (status, false)))
    }

    pub(crate) fn containers(&self) -> impl Iterator<Item = &Container> {
        self.spec.init_containers.iter().chain(&self.spec.containers)
    }
}

impl Event {
    pub(crate) fn last_time(&self) -> Option<Timestamp> {
        self.last_timestamp.0.or(self.series.last_observed_time.0).or(self.event_time.0)
    }

    /// The container that it is about, if it is about one.
    pub(crate) fn container(&self) -> Option<&str> {
        let in_path = || self.involved_object.field_path.split_once('{')?.1.strip_suffix('}');
        // Most tables leave the path out.
        in_path().or_else(|| match self.message.split(' ').take(6).collect::<Vec<_>>()[..] {
            ["Started" | "Created" | "Stopping", "container" | "container:", name]
            | ["Container", name, "failed", "liveness" | "startup", ..]
            | ["Container", name, "definition", "changed,", ..]
            | ["Back-off", "restarting", "failed", "container", name, "in"] => Some(name),
            _ => None,
        })
    }
}
