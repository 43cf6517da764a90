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
    /// There are no `revisions` if its kind has none, or if the user may not list them.
    pub(super) fn split_pods(
        &self,
        revisions: Option<&Objects<Revision>>,
        pods: &Objects<Pod>,
    ) -> (Vec<Arc<Pod>>, Vec<Arc<Pod>>) {
        let Workload { metadata, status, .. } = self;
        let present = revisions.map(|revisions| self.present_revisions(revisions)).unwrap_or_default();
        let of = |owner: &Metadata| -> Vec<Arc<Pod>> {
            let named = pods.owned_by(&owner.namespace, &owner.name);
            named.filter(|pod| owns(owner, &pod.metadata)).cloned().collect()
        };
        if self.kind == Kind::Deployment {
            let announced = self.announced_replica_set().filter(|_| revisions.is_none());
            let announced = announced.into_iter().flat_map(|name| pods.owned_by(&metadata.namespace, name).cloned());
            return (present.into_iter().flat_map(of).chain(announced).collect(), Vec::new());
        }
        of(metadata).into_iter().partition(|pod| {
            let labels = &pod.metadata.labels;
            match self.kind {
                Kind::StatefulSet => self.is_observed() && labels.revision_hash.0 == status.update_revision,
                // After a rollback, a pod of the present revision can be of an earlier generation.
                Kind::DaemonSet => {
                    labels.template_generation.given() == Some(&metadata.annotations.template_generation.0)
                        || present.iter().any(|revision| revision.labels.revision_hash == labels.revision_hash)
                }
                _ => true,
            }
        })
    }

    fn present_revisions<'a>(&self, revisions: &'a Objects<Revision>) -> Vec<&'a Metadata> {
        let Workload { metadata, spec, .. } = self;
        let named = revisions.owned_by(&metadata.namespace, &metadata.name);
        let own: Vec<&Arc<Revision>> = named.filter(|revision| owns(metadata, &revision.metadata)).collect();
        // Until the controller has caught up, the number is the last rollout's, and only the template tells.
        let number = metadata.annotations.revision.given().filter(|_| self.is_observed());
        if let Some(numbered) = own.iter().find(|revision| number == Some(&revision.metadata.annotations.revision.0)) {
            return vec![&numbered.metadata];
        }
        let has_template =
            |revision: &&Arc<Revision>| [revision.spec.template, revision.data.spec.template].contains(&spec.template);
        own.into_iter().filter(has_template).map(|revision| &revision.metadata).collect()
    }

    /// The controller quotes the name of a Deployment's new ReplicaSet in a condition.
    fn announced_replica_set(&self) -> Option<&str> {
        let progress = self.status.conditions.iter().find(|condition| condition.kind == "Progressing")?;
        progress.message.split('"').nth(1).filter(|_| self.is_observed())
    }
}
