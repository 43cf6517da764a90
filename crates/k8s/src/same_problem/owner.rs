//! The workload that a pod belongs to, from the pod alone.

use crate::model::{Pod, Reference};
use std::fmt;

/// How long after its scheduled time a CronJob's run may still be making pods, in minutes.
const LATEST_POD_OF_A_RUN: i64 = 35 * 24 * 60;
/// The controller's clock and the server's may differ.
const EARLIEST_POD_OF_A_RUN: i64 = -60;

/// What a user deploys. A pod that nothing owns is its own workload.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Workload {
    pub(crate) namespace: String,
    /// As in `Deployment`.
    pub(crate) kind: String,
    pub(crate) name: String,
}

/// The direct owner. A static pod's is its node, which is no workload.
pub(crate) fn controller(pod: &Pod) -> Option<&Reference> {
    pod.metadata.controller().filter(|owner| owner.kind != "Node")
}

impl Workload {
    pub(crate) fn of(pod: &Pod) -> Workload {
        let metadata = &pod.metadata;
        let (kind, name) = controller(pod).map_or(("Pod", metadata.name.as_str()), |owner| {
            match (owner.kind.as_str(), pod.deployment(), owner.name.rsplit_once('-')) {
                (_, Some(name), _) => ("Deployment", name),
                ("Job", _, Some((name, minute))) if was_scheduled_at(pod, minute) => ("CronJob", name),
                (kind, ..) => (kind, &owner.name),
            }
        });
        Workload { namespace: metadata.namespace.clone(), kind: kind.to_owned(), name: name.to_owned() }
    }

    /// Whether its pods are attempts at work that ends, and not replicas.
    pub(crate) fn is_batch(&self) -> bool {
        ["Job", "CronJob"].contains(&self.kind.as_str())
    }
}

/// A CronJob ends the name of each Job with its scheduled time, in minutes since 1970. A date such as 20260105 has as
/// many digits, so the time must fit the pod's.
fn was_scheduled_at(pod: &Pod, minute: &str) -> bool {
    let created = pod.metadata.creation_timestamp.0.or(pod.status.start_time.0);
    created.zip(minute.parse::<u32>().ok()).is_some_and(|(created, minute)| {
        (EARLIEST_POD_OF_A_RUN..=LATEST_POD_OF_A_RUN).contains(&(created.as_second() / 60 - i64::from(minute)))
    })
}

impl fmt::Display for Workload {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind.to_lowercase(), self.name)
    }
}
