//! The watches that all targets of one wait share. Their number does not grow with the targets.

use super::objects::{Notice, Revision, Workload};
use super::problems::StatusKeys;
use super::rights;
use super::target::{Kind, Target};
use crate::client::api::{Api, Failure};
use crate::client::mirror::{Mirror, Mirrored, Mirrors, Scope, Selection};
use crate::client::resource::{EVENTS, PODS, Resource};
use crate::model::{Pod, given};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use tokio::sync::Semaphore;

/// Up to this many objects of a kind have a watch each, so that the server sends nothing else.
const FEW_OBJECTS: usize = 4;
/// Up to this many namespaces have a watch each. More share one on the whole cluster.
const FEW_NAMESPACES: usize = 8;
/// A server takes 100 requests at once on a connection, and Events and logs need some too.
const MOST_WATCHES: usize = 64;

/// Which objects are worth holding. `is_first` says that the object was there when its watch began.
pub(super) trait Interest {
    fn in_workload(&mut self, workload: &Workload, is_first: bool) -> bool;
    fn in_revision(&mut self, revision: &Revision, is_first: bool) -> bool;
    fn in_pod(&mut self, pod: &Pod, is_first: bool) -> bool;
}

/// How much one watch covers.
#[derive(Clone, Copy, PartialEq)]
enum Breadth {
    Object,
    Namespace,
    Cluster,
}

/// Chooses the watch for each question, and notes what is amiss with those that were chosen.
pub(super) struct Plan {
    breadths: BTreeMap<Resource, Breadth>,
    /// For kinds that `breadths` does not have.
    usual: Breadth,
    /// Whether a watch that is denied gives way to narrower ones.
    may_narrow: bool,
    /// The rights that are missing, as sentences.
    pub(super) warnings: BTreeSet<String>,
    /// Why something that was asked for may be stale, and whether that is for good.
    pub(super) trouble: Option<(Failure, bool)>,
}

pub(super) struct Watches {
    pub(super) plan: Plan,
    pub(super) workloads: Mirrors<Workload>,
    pub(super) revisions: Mirrors<Revision>,
    pub(super) pods: Mirrors<Pod>,
    pub(super) notices: Mirrors<Notice>,
    pub(super) keys: StatusKeys,
}

impl Plan {
    pub(super) fn for_targets(targets: &[Target]) -> Plan {
        let mut namespaces: BTreeMap<Resource, Vec<&str>> = BTreeMap::new();
        for target in targets.iter().filter(|target| target.kind != Kind::Passive) {
            let pods = (target.kind.has_pods() && target.kind != Kind::Pod).then_some(PODS);
            for resource in [target.resource.clone(), EVENTS].into_iter().chain(pods).chain(target.kind.revisions()) {
                namespaces.entry(resource).or_default().push(&target.namespace);
            }
        }
        let breadth = |namespaces: Vec<&str>| match (namespaces.len(), BTreeSet::from_iter(namespaces).len()) {
            (..=FEW_OBJECTS, _) => Breadth::Object,
            (_, ..=FEW_NAMESPACES) => Breadth::Namespace,
            _ => Breadth::Cluster,
        };
        let breadths = namespaces.into_iter().map(|(resource, namespaces)| (resource, breadth(namespaces))).collect();
        Plan { breadths, may_narrow: true, ..Plan::for_everything(false) }
    }

    /// One watch for each kind, on a namespace or on all of them.
    pub(super) fn for_everything(everywhere: bool) -> Plan {
        let usual = if everywhere { Breadth::Cluster } else { Breadth::Namespace };
        Plan { breadths: BTreeMap::new(), usual, may_narrow: false, warnings: BTreeSet::new(), trouble: None }
    }

    /// A mirror that has at least `selection`.
    pub(super) fn mirror<'a, T: Mirrored>(
        &mut self,
        mirrors: &'a mut Mirrors<T>,
        resource: &Resource,
        namespace: &str,
        selection: Selection,
    ) -> &'a Mirror<T> {
        let scope = |namespace: &str, selection| Scope {
            resource: resource.clone(),
            namespace: given(namespace).map(str::to_owned),
            selection,
        };
        // A selection by fields is the same for all targets.
        let shared = if matches!(selection, Selection::Fields(_)) { selection.clone() } else { Selection::All };
        let mut wider = match self.breadths.get(resource).unwrap_or(&self.usual) {
            Breadth::Object => Vec::new(),
            Breadth::Namespace => vec![scope(namespace, shared)],
            Breadth::Cluster => vec![scope("", shared.clone()), scope(namespace, shared)],
        };
        let narrowest = if self.may_narrow { None } else { wider.pop() };
        let mirror = mirrors.get(wider, narrowest.unwrap_or_else(|| scope(namespace, selection)));
        self.warnings.extend(rights::warning(mirror, resource));
        if !mirror.is_denied() && *resource != EVENTS && !self.trouble.as_ref().is_some_and(|(_, given_up)| *given_up) {
            self.trouble = mirror.trouble.clone().map(|failure| (failure, mirror.given_up)).or(self.trouble.take());
        }
        mirror
    }
}

impl Watches {
    pub(super) fn new(api: &Api, plan: Plan) -> Watches {
        let watches = Arc::new(Semaphore::new(MOST_WATCHES));
        Watches {
            plan,
            workloads: Mirrors::new(api, &watches),
            revisions: Mirrors::new(api, &watches),
            pods: Mirrors::new(api, &watches),
            notices: Mirrors::new(api, &watches),
            keys: StatusKeys::default(),
        }
    }

    /// Waits until there is something to apply. It may be cancelled.
    pub(super) async fn arrival(&mut self) {
        tokio::select! {
            () = self.workloads.arrival() => {}
            () = self.revisions.arrival() => {}
            () = self.pods.arrival() => {}
            () = self.notices.arrival() => {}
        }
    }

    /// Says whether anything changed. Workloads come last, so that one is not removed before its pods were seen.
    pub(super) fn apply(&mut self, interest: &mut impl Interest) -> bool {
        let mut changed = false;
        // A kubelet that has just learnt of a Secret or ConfigMap says this, and then mounts it.
        self.notices.apply(&mut changed, |notice, _| !notice.message.contains("failed to sync"));
        self.pods.apply(&mut changed, |pod, is_first| interest.in_pod(pod, is_first));
        self.revisions.apply(&mut changed, |revision, is_first| {
            revision.spec.replicas != Some(0) && interest.in_revision(revision, is_first)
        });
        self.workloads.apply(&mut changed, |workload, is_first| interest.in_workload(workload, is_first));
        changed
    }

    pub(super) fn list_again(&mut self) {
        self.workloads.list_again();
        self.revisions.list_again();
        self.pods.list_again();
    }

    pub(super) fn awaits_list(&self) -> bool {
        self.workloads.awaits_list() || self.revisions.awaits_list() || self.pods.awaits_list()
    }

    /// Stops the watches that were not asked for since the last call. Those on Events are often needed again.
    pub(super) fn stop_unused(&mut self) {
        self.workloads.stop_unused();
        self.revisions.stop_unused();
        self.pods.stop_unused();
        self.keys.forget_unused();
    }
}
