//! Which pods are of a workload's present revision. Only those are blamed.

use super::objects::{Revision, Workload};
use super::target::Kind;
use crate::client::mirror::Objects;
use crate::model::{Metadata, Pod};
use std::sync::Arc;

fn owns(owner: &Metadata, owned: &Metadata) -> bool {
    owned.owner_references.iter().any(|reference| reference.uid == owner.uid)
}

impl Workload {
    /// Its pods of the present revision, and those of earlier ones. A Deployment's earlier pods are left out.
    /// `present` is nothing if its kind has no revisions, or if the user may not list them.
    pub(super) fn split_pods(
        &self,
        present: Option<&[&Revision]>,
        pods: &Objects<Pod>,
    ) -> (Vec<Arc<Pod>>, Vec<Arc<Pod>>) {
        let Workload { metadata, status, .. } = self;
        let announced = self.announced().filter(|_| present.is_none() && self.is_observed());
        let present = || present.into_iter().flatten().map(|revision| &revision.metadata);
        let of = |owner: &Metadata| -> Vec<Arc<Pod>> {
            let named = pods.owned_by(&owner.namespace, &owner.name);
            named.filter(|pod| owns(owner, &pod.metadata)).cloned().collect()
        };
        if self.kind == Kind::Deployment {
            let announced = announced.into_iter().flat_map(|name| pods.owned_by(&metadata.namespace, name).cloned());
            return (present().flat_map(of).chain(announced).collect(), Vec::new());
        }
        of(metadata).into_iter().partition(|pod| {
            let labels = &pod.metadata.labels;
            match self.kind {
                Kind::StatefulSet => self.is_observed() && labels.revision_hash.0 == status.update_revision,
                // After a rollback, a pod of the present revision can be of an earlier generation.
                Kind::DaemonSet => {
                    labels.template_generation.given() == Some(&metadata.annotations.template_generation.0)
                        || present().any(|revision| revision.labels.revision_hash == labels.revision_hash)
                }
                _ => true,
            }
        })
    }

    /// Those that have its template. The number in its annotation lags behind, for long with the strategy `Recreate`.
    pub(super) fn present_revisions<'a>(&self, revisions: &'a Objects<Revision>) -> Vec<&'a Revision> {
        let Workload { metadata, spec, .. } = self;
        let named = revisions.owned_by(&metadata.namespace, &metadata.name).map(Arc::as_ref);
        let has_template = |it: &&Revision| [it.spec.template, it.data.spec.template].contains(&spec.template);
        named.filter(|revision| owns(metadata, &revision.metadata)).filter(has_template).collect()
    }

    /// Whether a Deployment's condition `Progressing` is left over from an earlier revision.
    pub(super) fn has_stale_progress(&self, present: &[&Revision]) -> bool {
        self.announced().is_some_and(|name| {
            name != self.metadata.name && present.iter().all(|revision| revision.metadata.name != name)
        })
    }

    /// The controller quotes the name of a Deployment's new ReplicaSet in that condition, or else the Deployment's.
    fn announced(&self) -> Option<&str> {
        let progress = self.status.conditions.iter().find(|condition| condition.kind == "Progressing")?;
        progress.message.split('"').nth(1)
    }
}
