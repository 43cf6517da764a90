//! The present state of one target, put together from the watches.

use super::objects::{Notice, Template, Workload};
use super::problems::{self, Problem};
use super::readiness::{Readiness, is_done, pod_readiness};
use super::rights;
use super::target::{Kind, Target};
use super::watches::Watches;
use crate::Error;
use crate::client::mirror::{Mirror, Mirrored, Selection};
use crate::client::resource::{EVENTS, PODS};
use crate::collect;
use crate::model::{Condition, Metadata, Pod};
use std::sync::Arc;
use whykilled_diagnosis::evidence::Reason;

const WARNINGS: &str = "type=Warning";
const OF_CLAIMS: &str = "involvedObject.kind=PersistentVolumeClaim";

pub(super) enum Sight {
    /// The first list has not come.
    Nothing,
    Denied(Error),
    Absent,
    Present(Box<View>),
}

pub(super) struct View {
    pub(super) uid: String,
    pub(super) template: Template,
    pub(super) readiness: Readiness,
    /// Whether it stays ready once it is, as a pod that has completed does.
    pub(super) is_final: bool,
    /// Whether all that may be read of its pods and Events has come.
    pub(super) is_complete: bool,
    /// What is wrong with the pods of the present revision that are not ready.
    pub(super) problems: Vec<Problem>,
    /// The pods of the present revision that are ready, and were restarted.
    pub(super) restarted: Vec<Arc<Pod>>,
    pub(super) creation_failure: Option<Reason>,
    /// How often a Job that has had no success has started over with new pods.
    pub(super) job_retries: Option<u32>,
}

impl Watches {
    pub(super) fn look(&mut self, target: &Target) -> Sight {
        let (resource, namespace) = (&target.resource, target.namespace.as_str());
        let by_name = Selection::Name(target.name.clone());
        let view = if target.kind == Kind::Pod {
            let pod = find(self.plan.mirror(&mut self.pods, resource, namespace, by_name), target);
            pod.map(|pod| {
                let mut view = View::new(&pod.metadata, pod_readiness(&pod));
                view.is_final = pod.status.phase == "Succeeded";
                self.add_pods(&mut view, vec![pod]);
                view
            })
        } else {
            let workload = find(self.plan.mirror(&mut self.workloads, resource, namespace, by_name), target);
            workload.map(|workload| self.view_of(&workload, target))
        };
        view.map_or_else(|sight| sight, |view| Sight::Present(Box::new(view)))
    }

    fn view_of(&mut self, workload: &Workload, target: &Target) -> View {
        let Workload { metadata, spec, status, kind, .. } = workload;
        let mut view = View { template: spec.template, ..View::new(metadata, workload.readiness(target.promise)) };
        view.is_final = matches!(kind, Kind::Job | Kind::Claim);
        let is_done_already = matches!(view.readiness, Readiness::Done(_));
        if *kind == Kind::Claim && !is_done_already {
            self.add_claims_event(&mut view, metadata);
        }
        if !kind.has_pods() || (*kind == Kind::Job && is_done_already) {
            return view;
        }
        let selection = || Selection::Labels(spec.selector.query());
        let pods = self.plan.mirror(&mut self.pods, &PODS, &metadata.namespace, selection());
        let revisions = kind.revisions();
        let revisions =
            revisions.map(|of| self.plan.mirror(&mut self.revisions, &of, &metadata.namespace, selection()));
        view.is_complete = has_answered(pods) && revisions.is_none_or(has_answered);
        let revisions = revisions.and_then(|mirror| mirror.objects.as_ref()).map(|all| workload.present_revisions(all));

        // A Deployment's own conditions can be about any of its ReplicaSets.
        let mut conditions = &status.conditions[..];
        if *kind == Kind::Deployment && (revisions.is_some() || !view.is_complete) {
            let present = revisions.as_deref().unwrap_or_default();
            conditions = present.first().map_or(&[], |revision| &revision.status.conditions);
            if matches!(view.readiness, Readiness::Failed(_)) && workload.has_stale_progress(present) {
                view.readiness = Readiness::Waiting(workload.deployment_progress());
            }
        }
        let failure = Condition::find(conditions, "ReplicaFailure", true).filter(|_| !is_done_already);
        view.creation_failure = failure.map(|failure| collect::reason(&failure.reason, &failure.message));

        let Some(pods) = pods.objects.as_ref().filter(|_| view.is_complete) else { return view };
        let (mut present, earlier) = workload.split_pods(revisions.as_deref(), pods);
        present.retain(|pod| pod.metadata.deletion_timestamp.is_none());

        let unready: Vec<&Arc<Pod>> = present.iter().filter(|pod| !is_done(pod)).collect();
        let is_in_the_way = |pod: &&Arc<Pod>| !is_done(pod) && pod.metadata.deletion_timestamp.is_none();
        if let Some(pod) = earlier.iter().find(is_in_the_way).map(|pod| &pod.metadata)
            && (*kind == Kind::StatefulSet && unready.is_empty() && workload.is_observed())
            && let Readiness::Waiting(state) = &mut view.readiness
        {
            *state += &format!(
                "; pod {0} of an earlier revision is not ready, and may have to be deleted before it is replaced: \
                 `kubectl delete pod {0} -n {1}`",
                pod.name, pod.namespace
            );
        }
        if *kind == Kind::Job && status.succeeded == 0 && unready.iter().all(|pod| pod.status.phase == "Failed") {
            let at_once = spec.parallelism.unwrap_or(1).min(spec.completions.unwrap_or(i64::MAX)).max(1);
            view.job_retries = u32::try_from(unready.len() as i64 / at_once - 1).ok();
        }
        if unready.is_empty() && workload.lacks_pods() {
            let refusal = self
                .events_of(&mut view, metadata, WARNINGS)
                .into_iter()
                .rfind(|notice| notice.reason == "FailedCreate");
            view.creation_failure = refusal.map(|refusal| collect::reason(&refusal.reason, &refusal.message));
        }
        self.add_pods(&mut view, present);
        view
    }

    fn add_pods(&mut self, view: &mut View, pods: Vec<Arc<Pod>>) {
        let (ready, unready): (Vec<_>, Vec<_>) = pods.into_iter().partition(|pod| is_done(pod));
        view.restarted = ready.into_iter().filter(|pod| pod.status.phase == "Running" && was_restarted(pod)).collect();
        let warnings: Vec<_> = unready.iter().map(|pod| self.events_of(view, &pod.metadata, WARNINGS)).collect();
        view.problems = problems::group(&unready.into_iter().zip(warnings).collect::<Vec<_>>(), &mut self.keys);
    }

    /// A claim's status never says why it is not bound.
    fn add_claims_event(&mut self, view: &mut View, claim: &Metadata) {
        let Some(latest) = self.events_of(view, claim, OF_CLAIMS).pop() else { return };
        view.readiness = match latest.reason.as_str() {
            // The pods that use it are waited for. If there are none, it stays unbound, and rightly so.
            "WaitForFirstConsumer" => Readiness::Done("it will be bound when a pod uses it".to_owned()),
            reason => Readiness::Waiting(format!("it is not bound ({reason}: {})", latest.message)),
        };
    }

    /// The oldest first. No watch can select the Events of a set of pods, so this one is on their namespace.
    fn events_of(&mut self, view: &mut View, object: &Metadata, fields: &'static str) -> Vec<Arc<Notice>> {
        let mirror = self.plan.mirror(&mut self.notices, &EVENTS, &object.namespace, Selection::Fields(fields));
        let is_coming = mirror.objects.is_none() && mirror.trouble.is_none();
        view.is_complete &= !(is_coming && matches!(view.readiness, Readiness::Waiting(_)));
        let named = mirror.objects.iter().flat_map(|notices| notices.owned_by(&object.namespace, &object.name));
        let mut own: Vec<_> = named.filter(|notice| notice.involved_object.uid == object.uid).cloned().collect();
        own.sort_by_key(|notice| notice.last_timestamp.0);
        own
    }
}

pub(super) fn was_restarted(pod: &Pod) -> bool {
    pod.statuses().any(|(status, _)| status.restart_count > Some(0))
}

fn has_answered<T>(mirror: &Mirror<T>) -> bool {
    mirror.objects.is_some() || mirror.is_denied()
}

fn find<T: Mirrored>(mirror: &Mirror<T>, target: &Target) -> Result<Arc<T>, Sight> {
    if let Some(failure) = mirror.trouble.clone().filter(|_| mirror.is_denied()) {
        return Err(Sight::Denied(rights::refusal(failure, "list and watch", &target.resource)));
    }
    mirror.objects.as_ref().ok_or(Sight::Nothing)?.named(&target.namespace, &target.name).cloned().ok_or(Sight::Absent)
}

impl View {
    fn new(metadata: &Metadata, readiness: Readiness) -> View {
        View {
            uid: metadata.uid.clone(),
            template: Template::default(),
            readiness,
            is_final: false,
            is_complete: true,
            problems: Vec::new(),
            restarted: Vec::new(),
            creation_failure: None,
            job_retries: None,
        }
    }
}
