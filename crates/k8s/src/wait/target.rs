//! One object to wait for.

use crate::client::resource::{self, Resource};
use std::fmt;

/// How an object's readiness is told.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Kind {
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Job,
    Pod,
    Claim,
    /// It is as ready as it will be once it exists.
    Passive,
    /// By the conditions in its status.
    #[default]
    Conditions,
}

impl Kind {
    pub(super) fn of(resource: &Resource) -> Kind {
        match (&*resource.group, &*resource.kind) {
            ("apps", "Deployment") => Kind::Deployment,
            ("apps", "ReplicaSet") => Kind::ReplicaSet,
            ("apps", "StatefulSet") => Kind::StatefulSet,
            ("apps", "DaemonSet") => Kind::DaemonSet,
            ("batch", "Job") => Kind::Job,
            ("", "Pod") => Kind::Pod,
            ("", "PersistentVolumeClaim") => Kind::Claim,
            ("", "Node") | ("apiextensions.k8s.io" | "apiregistration.k8s.io", _) => Kind::Conditions,
            (group, _) if is_built_in(group) => Kind::Passive,
            _ => Kind::Conditions,
        }
    }

    pub(super) fn has_pods(self) -> bool {
        !matches!(self, Kind::Claim | Kind::Passive | Kind::Conditions)
    }

    /// The objects that tell its pods' revisions apart.
    pub(super) fn revisions(self) -> Option<Resource> {
        match self {
            Kind::Deployment => Some(resource::REPLICA_SETS),
            Kind::DaemonSet => Some(resource::REVISIONS),
            _ => None,
        }
    }
}

/// Whether Kubernetes itself serves this group. Add-ons such as the Gateway API end in `k8s.io` too.
pub(super) fn is_built_in(group: &str) -> bool {
    #[rustfmt::skip]
    const UNDER_K8S_IO: &[&str] = &[
        "admissionregistration", "apiextensions", "apiregistration", "authentication", "authorization", "certificates",
        "coordination", "discovery", "events", "flowcontrol.apiserver", "networking", "node", "rbac.authorization",
        "resource", "scheduling", "storage",
    ];
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|name| UNDER_K8S_IO.contains(&name))
}

/// What a kind's definition says of a status that has not been written yet.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Promise {
    #[default]
    Nothing,
    /// A controller may write one.
    Status,
    /// `kubectl get` has a column READY, so a controller will write one. The column may be a count of replicas.
    Readiness,
    /// That column shows a condition.
    Condition,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Target {
    pub(super) resource: Resource,
    pub(super) kind: Kind,
    /// Empty if its kind has no namespaces.
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) promise: Promise,
    /// Whether it is in another namespace than the command's.
    is_elsewhere: bool,
}

impl Target {
    pub(super) fn new(resource: &Resource, namespace: &str, name: &str, usual_namespace: &str) -> Target {
        let namespace = if resource.is_namespaced { namespace } else { "" };
        Target {
            resource: resource.clone(),
            kind: Kind::of(resource),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            promise: Promise::Nothing,
            is_elsewhere: !["", usual_namespace].contains(&namespace),
        }
    }

    /// As in `deployment/web`.
    pub(super) fn short(&self) -> String {
        format!("{}/{}", self.resource.kind.to_lowercase(), self.name)
    }

    /// What names it in a kubectl command, wherever that is run.
    pub(super) fn in_full(&self) -> String {
        if self.namespace.is_empty() { self.short() } else { format!("{} -n {}", self.short(), self.namespace) }
    }

    pub(super) fn not_found(&self) -> crate::Error {
        let place = crate::model::given(&self.namespace).map(|namespace| format!(" in the namespace {namespace}"));
        crate::Error::new(format!("{} was not found{}", self.short(), place.unwrap_or_default()))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&if self.is_elsewhere { self.in_full() } else { self.short() })
    }
}
