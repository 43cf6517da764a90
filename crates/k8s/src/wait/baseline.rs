//! What was there before a command began, so that only what it changed is followed.

use super::objects::{Revision, Template, Workload, hash};
use super::readiness::{Readiness, is_done};
use super::target::{Kind, Promise};
use super::view::was_restarted;
use super::watches::Interest;
use crate::client::mirror::Mirrored;
use crate::model::{Metadata, Pod};
use std::collections::HashMap;

/// No more workloads than this are named as having been in trouble before.
const MOST_NAMED: usize = 20;

struct Before {
    generation: i64,
    template: Template,
    was_in_trouble: bool,
    /// Whether it was last seen with that template.
    is_back: bool,
}

/// Objects are known by a hash of their UID, since there can be very many.
#[derive(Default)]
pub(super) struct Baseline {
    workloads: HashMap<u64, Before>,
    /// With whether each was ready.
    pods: HashMap<u64, bool>,
    /// Some of the workloads that were not ready.
    pub(super) in_trouble: Vec<(Kind, Metadata)>,
}

impl Baseline {
    pub(super) fn is_new(&self, pod: &Pod) -> bool {
        !self.pods.contains_key(&hash(&pod.metadata.uid))
    }

    /// The pod template that the workload with this UID had.
    pub(super) fn template_of(&self, uid: &String) -> Option<Template> {
        self.workloads.get(&hash(uid)).map(|before| before.template)
    }

    /// Whether it is left out because it has the template again with which it was in trouble before.
    pub(super) fn is_back(&self, uid: &String) -> bool {
        self.workloads.get(&hash(uid)).is_some_and(|before| before.is_back && before.was_in_trouble)
    }
}

impl Interest for Baseline {
    fn in_workload(&mut self, workload: &Workload, is_first: bool) -> bool {
        let Workload { metadata, spec, kind, .. } = workload;
        if is_first {
            let is_held = spec.paused || spec.suspend;
            let was_in_trouble = !is_held && !matches!(workload.readiness(Promise::Nothing), Readiness::Done(_));
            let before =
                Before { generation: metadata.generation, template: spec.template, was_in_trouble, is_back: true };
            let is_new = self.workloads.insert(hash(&metadata.uid), before).is_none();
            // Failed Jobs are kept for days, and hold nothing up.
            if is_new && was_in_trouble && *kind != Kind::Job && self.in_trouble.len() < MOST_NAMED {
                self.in_trouble.push((*kind, metadata.clone()));
            }
            return false;
        }
        // To scale a broken workload, or to roll back to it, is not to break it.
        let has_changed = |before: &mut Before| {
            before.is_back = before.template == spec.template;
            !before.is_back || (before.generation != metadata.generation && !before.was_in_trouble)
        };
        metadata.deletion_timestamp.is_none()
            && !workload.is_scheduled
            && self.workloads.get_mut(&hash(&metadata.uid)).is_none_or(has_changed)
    }

    /// A revision gets a new pod only by being made or changed.
    fn in_revision(&mut self, _: &Revision, is_first: bool) -> bool {
        !is_first
    }

    fn in_pod(&mut self, pod: &Pod, is_first: bool) -> bool {
        if is_first {
            self.pods.insert(hash(&pod.metadata.uid), is_done(pod));
        }
        let is_wanted = match (self.pods.get(&hash(&pod.metadata.uid)), pod.owner()) {
            (None, owner) => owner.is_none() || !is_done(pod) || was_restarted(pod),
            // A StatefulSet does not replace an old pod that is not ready, so that one can hold up a new rollout.
            (Some(was_ready), owner) => !was_ready && !is_done(pod) && owner.is_some_and(|it| it.kind == "StatefulSet"),
        };
        is_wanted && pod.metadata.deletion_timestamp.is_none()
    }
}
