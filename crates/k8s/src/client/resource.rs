//! The kinds of object that a server has, and where each is found.

use std::borrow::Cow;

/// One kind of object, in one version of its API group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Resource {
    pub(crate) group: Cow<'static, str>,
    pub(crate) version: Cow<'static, str>,
    /// As in `Deployment`.
    pub(crate) kind: Cow<'static, str>,
    /// As in `deployments`.
    pub(crate) plural: Cow<'static, str>,
    pub(crate) is_namespaced: bool,
}

pub(crate) const PODS: Resource = Resource::built_in("", "Pod", "pods");
pub(crate) const EVENTS: Resource = Resource::built_in("", "Event", "events");
pub(crate) const CLAIMS: Resource = Resource::built_in("", "PersistentVolumeClaim", "persistentvolumeclaims");
pub(crate) const SERVICES: Resource = Resource::built_in("", "Service", "services");
pub(crate) const DEPLOYMENTS: Resource = Resource::built_in("apps", "Deployment", "deployments");
pub(crate) const REPLICA_SETS: Resource = Resource::built_in("apps", "ReplicaSet", "replicasets");
pub(crate) const STATEFUL_SETS: Resource = Resource::built_in("apps", "StatefulSet", "statefulsets");
pub(crate) const DAEMON_SETS: Resource = Resource::built_in("apps", "DaemonSet", "daemonsets");
pub(crate) const REVISIONS: Resource = Resource::built_in("apps", "ControllerRevision", "controllerrevisions");
pub(crate) const JOBS: Resource = Resource::built_in("batch", "Job", "jobs");
pub(crate) const CRON_JOBS: Resource = Resource::built_in("batch", "CronJob", "cronjobs");

/// The kinds that are known without asking the server, with their short names.
pub(crate) const KNOWN: [(Resource, &str); 9] = [
    (DEPLOYMENTS, "deploy"),
    (STATEFUL_SETS, "sts"),
    (DAEMON_SETS, "ds"),
    (REPLICA_SETS, "rs"),
    (JOBS, "job"),
    (CRON_JOBS, "cj"),
    (PODS, "po"),
    (CLAIMS, "pvc"),
    (SERVICES, "svc"),
];

impl Resource {
    pub(crate) const fn built_in(group: &'static str, kind: &'static str, plural: &'static str) -> Resource {
        Resource {
            group: Cow::Borrowed(group),
            version: Cow::Borrowed("v1"),
            kind: Cow::Borrowed(kind),
            plural: Cow::Borrowed(plural),
            is_namespaced: true,
        }
    }

    /// The known kind that a user means by `deploy`, `Deployments` or `deployment.apps`.
    pub(crate) fn known(typed: &str) -> Option<Resource> {
        KNOWN.into_iter().find(|(resource, short)| resource.is_called(typed, &[short])).map(|(resource, _)| resource)
    }

    /// Whether `typed` is one of its names, with or without its version and its group.
    pub(crate) fn is_called(&self, typed: &str, short_names: &[&str]) -> bool {
        let typed = typed.to_ascii_lowercase();
        let (word, rest) = typed.split_once('.').unwrap_or((&typed, ""));
        let group = rest.strip_prefix(&*self.version).and_then(|rest| rest.strip_prefix('.'));
        let is_in_group = ["", &self.version, &self.group].contains(&rest) || group == Some(&self.group);
        is_in_group && (word.eq_ignore_ascii_case(&self.kind) || word == self.plural || short_names.contains(&word))
    }

    /// As in `apps/v1`.
    pub(crate) fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.to_string() } else { format!("{}/{}", self.group, self.version) }
    }

    /// As `kubectl create role --resource` takes it. Only kinds from outside Kubernetes' core need their group.
    pub(crate) fn full_name(&self) -> String {
        if self.group.contains('.') { format!("{}.{}", self.plural, self.group) } else { self.plural.to_string() }
    }

    /// The path of its collection in one namespace, or in all.
    pub(crate) fn path(&self, namespace: Option<&str>) -> String {
        let root = if self.group.is_empty() { "api".to_owned() } else { format!("apis/{}", self.group) };
        let scope = namespace.filter(|_| self.is_namespaced).map(|namespace| format!("/namespaces/{namespace}"));
        format!("/{root}/{}{}/{}", self.version, scope.unwrap_or_default(), self.plural)
    }
}
