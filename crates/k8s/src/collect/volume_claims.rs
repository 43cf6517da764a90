//! The PersistentVolumeClaims that a pod waits for, and what their Events say.

use super::{of_last_namesake, reason, unscheduled};
use crate::model::{Event, Pod, given};
use std::cmp::Reverse;
use whykilled_diagnosis::evidence::Claim;
use whykilled_diagnosis::text::Text;

pub(crate) const CLAIM: &str = "PersistentVolumeClaim";

/// The names of a pod's claims, until any of its containers has started.
pub(crate) fn awaited_claims(pod: &Pod) -> impl Iterator<Item = String> {
    let has_run =
        pod.statuses().any(|(status, _)| status.state.waiting.is_none() || status.last_state.terminated.is_some());
    let volumes = if pod.status.phase == "Pending" && !has_run { pod.spec.volumes.as_slice() } else { &[] };
    volumes.iter().filter_map(|volume| match &volume.ephemeral {
        Some(_) => Some(format!("{}-{}", pod.metadata.name, volume.name)),
        None => given(&volume.persistent_volume_claim.claim_name).map(str::to_owned),
    })
}

/// Those that are not bound by their Events. One that has been bound falls silent, so the latest comes first.
pub(super) fn unbound(pod: &Pod, events: &[Event]) -> Vec<Claim> {
    let is_stuck = unscheduled(pod).is_some() || !pod.spec.node_name.is_empty();
    let judge = |name: String| {
        let is_its = |event: &&Event| event.involved_object.kind == CLAIM && event.involved_object.name == name;
        let mut own = of_last_namesake(events.iter().filter(is_its));
        if own.iter().any(|event| event.reason == "ProvisioningSucceeded") {
            return None;
        }
        // With nothing else to show that the pod waits for it, an old Event may be of trouble that is over.
        own.retain(|event| is_stuck || event.last_time() >= pod.metadata.creation_timestamp.0);
        own.retain(|event| {
            event.kind == "Warning" || ["FailedBinding", "ExternalProvisioning"].contains(&event.reason.as_str())
        });
        // The controller goes on saying that it waits for a provisioner which has said why it fails.
        let telling = own.iter().max_by_key(|event| (event.kind == "Warning", event.last_time()))?;
        let claim = Claim { name: Text::line(&name), event: reason(&telling.reason, &telling.message) };
        Some((own.iter().filter_map(|event| event.last_time()).max(), claim))
    };
    let mut claims: Vec<_> = awaited_claims(pod).filter_map(judge).collect();
    claims.sort_by_key(|(time, _)| Reverse(*time));
    claims.into_iter().map(|(_, claim)| claim).collect()
}
