//! The present state of one target, put together from the watches on it.

use super::target::{Kind, Target};
use super::workload::{self, Revision, Standing, Workload};
use crate::Cluster;
use crate::client::api::Failure;
use crate::client::mirror::Mirror;
use crate::client::path;
use crate::model::{Condition, Metadata, Pod};
use serde::de::DeserializeOwned;

/// The watches on a target. Those on its pods start only if it is not ready at first sight.
pub(super) struct Watches {
    cluster: Cluster,
    target: Target,
    workload: Option<Mirror<Workload>>,
    revisions: Option<Mirror<Revision>>,
    pods: Option<Mirror<Pod>>,
}

pub(super) enum Sight {
    /// The first list has not come.
    Nothing,
    Absent,
    Present(Box<View>),
}

pub(super) struct View {
    pub(super) metadata: Metadata,
    pub(super) standing: Standing,
    /// The pods of the present revision that are not ready. Nothing until they have been listed.
    pub(super) unready: Option<Vec<Pod>>,
    /// Whether the present revision has no pod at all.
    pub(super) has_no_pods: bool,
    /// A pod of an earlier revision that the rollout cannot get past.
    pub(super) blocked_by: Option<String>,
    pub(super) creation_failure: Option<Condition>,
    /// How often a Job that has had no success has started over with new pods.
    pub(super) job_retries: Option<u32>,
}

async fn changed<T: DeserializeOwned + Send + Sync + 'static>(mirror: &mut Option<Mirror<T>>) {
    match mirror {
        Some(mirror) => mirror.changed().await,
        None => std::future::pending().await,
    }
}

fn trouble<T: DeserializeOwned + Send + Sync + 'static>(mirror: Option<&Mirror<T>>) -> Option<(Failure, bool)> {
    let contents = mirror?.contents();
    Some((contents.trouble.clone()?, contents.given_up))
}

impl Watches {
    pub(super) fn start(cluster: &Cluster, target: &Target) -> Watches {
        let (path, by_name) =
            (target.path(&cluster.namespace), ("fieldSelector", format!("metadata.name={}", target.name)));
        let (workload, pods) = match target.kind {
            Kind::Pod => (None, Some(Mirror::start(&cluster.api, path, by_name))),
            _ => (Some(Mirror::start(&cluster.api, path, by_name)), None),
        };
        Watches { cluster: cluster.clone(), target: target.clone(), workload, revisions: None, pods }
    }

    pub(super) async fn changed(&mut self) {
        tokio::select! {
            () = changed(&mut self.workload) => {}
            () = changed(&mut self.revisions) => {}
            () = changed(&mut self.pods) => {}
        }
    }

    /// Why what is known may be stale, and whether that is for good.
    pub(super) fn trouble(&self) -> Option<(Failure, bool)> {
        let troubles = [trouble(self.pods.as_ref()), trouble(self.revisions.as_ref()), trouble(self.workload.as_ref())];
        troubles.into_iter().flatten().max_by_key(|(_, given_up)| *given_up)
    }

    pub(super) fn look(&mut self) -> Sight {
        match &self.workload {
            Some(mirror) => match first(mirror) {
                Ok(workload) => Sight::Present(Box::new(self.view_of(&workload))),
                Err(sight) => sight,
            },
            None => match self.pods.as_ref().map_or(Err(Sight::Nothing), first) {
                Ok(pod) => Sight::Present(Box::new(View {
                    unready: Some(vec![pod.clone()]),
                    ..View::new(pod.metadata.clone(), workload::pod_standing(&pod))
                })),
                Err(sight) => sight,
            },
        }
    }

    fn view_of(&mut self, workload: &Workload) -> View {
        let kind = self.target.kind;
        let mut view = View::new(workload.metadata.clone(), workload.standing(kind));
        if matches!(view.standing, Standing::Done(_)) {
            return view;
        }
        view.creation_failure = workload.creation_failure().cloned();

        // A workload's selector cannot change, so these are started once.
        let Cluster { api, namespace } = &self.cluster;
        let selector = || ("labelSelector", workload.spec.selector.query());
        let pods =
            self.pods.get_or_insert_with(|| Mirror::start(api, path("", namespace, "pods"), selector())).contents();
        let resource = match kind {
            Kind::Deployment => Some("replicasets"),
            Kind::DaemonSet => Some("controllerrevisions"),
            _ => None,
        };
        let start = |resource| Mirror::start(api, path("apps", namespace, resource), selector());
        let revisions = resource.map(|resource| self.revisions.get_or_insert_with(|| start(resource)).contents());
        let revisions: Option<Vec<&Revision>> = match &revisions {
            Some(contents) => contents.objects.as_ref().map(|objects| objects.values().collect()),
            None => Some(Vec::new()),
        };
        let Some((pods, revisions)) = pods.objects.as_ref().zip(revisions) else { return view };

        let living = pods.values().filter(|pod| pod.metadata.deletion_timestamp.is_none());
        let (current, earlier) = workload.split_pods(kind, &revisions, living);
        let is_unready = |pod: &&Pod| !matches!(workload::pod_standing(pod), Standing::Done(_));
        view.has_no_pods = current.is_empty();
        let unready: Vec<Pod> = current.into_iter().filter(is_unready).cloned().collect();
        if kind == Kind::StatefulSet && unready.is_empty() && workload.is_observed(kind) {
            view.blocked_by = earlier.into_iter().find(is_unready).map(|pod| pod.metadata.name.clone());
        }
        if kind == Kind::Job && workload.status.succeeded == 0 && unready.iter().all(|pod| pod.status.phase == "Failed")
        {
            let at_once =
                workload.spec.parallelism.unwrap_or(1).min(workload.spec.completions.unwrap_or(i64::MAX)).max(1);
            view.job_retries = u32::try_from(unready.len() as i64 / at_once - 1).ok();
        }
        view.unready = Some(unready);
        view
    }
}

/// The one object that a selector by name matches.
fn first<T: DeserializeOwned + Clone + Send + Sync + 'static>(mirror: &Mirror<T>) -> Result<T, Sight> {
    mirror.contents().objects.as_ref().ok_or(Sight::Nothing)?.values().next().cloned().ok_or(Sight::Absent)
}

impl View {
    fn new(metadata: Metadata, standing: Standing) -> View {
        View {
            metadata,
            standing,
            unready: None,
            has_no_pods: false,
            blocked_by: None,
            creation_failure: None,
            job_retries: None,
        }
    }
}
