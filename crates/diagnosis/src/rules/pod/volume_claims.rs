//! Pods that wait for a PersistentVolumeClaim. Why it is not bound is said only in the claim's own Events.

use super::messages::{CLAIMS, NAMES_A_CLAIM};
use super::{PodFacts, quoted};
use crate::codes::{Cause, Confidence};
use crate::evidence::{Claim, Reason};
use crate::facts::kubectl::safe_name;
use crate::rules::verdict::Verdict;
use crate::text::cut;

/// The obstacle that `reason` names, traced to the claim behind it.
pub(super) fn behind(pod: &PodFacts<'_>, cause: &Cause, reason: &Reason) -> Option<Verdict> {
    let claim = pod.pod.claims.first().filter(|_| NAMES_A_CLAIM.find(&reason.message).is_some())?;
    let effect = if *cause == Cause::UNSCHEDULABLE { "has no node" } else { "cannot start" };
    let mut verdict = explain(pod, claim, effect, cause.clone(), Confidence::Confirmed);
    verdict.basis.insert(0, quoted("Kubernetes says", reason));
    Some(verdict)
}

/// While a volume is made for the node that it has chosen, the scheduler says nothing for ten minutes.
pub(in crate::rules) fn being_provisioned(pod: &PodFacts<'_>) -> Option<Verdict> {
    let is_waiting = pod.pod.node.is_none() && pod.pod.phase.as_deref() == Some("Pending") && !pod.pod.deleting;
    let claim = pod.pod.claims.first().filter(|_| is_waiting)?;
    Some(match claim.event.code.as_str() {
        "ProvisioningFailed" => explain(pod, claim, "has no node", Cause::UNSCHEDULABLE, Confidence::Likely),
        _ => explain(pod, claim, "has no node yet", Cause::UNKNOWN, Confidence::Unknown),
    })
}

fn explain(pod: &PodFacts<'_>, claim: &Claim, effect: &str, cause: Cause, confidence: Confidence) -> Verdict {
    let Claim { name, event } = claim;
    let first_sentence = event.message.split(". ").next().unwrap_or_default().trim_end_matches('.');
    let summary = format!("{} {effect}: its claim {name} is not bound: {}", pod.name, cut(first_sentence, 240));
    let describe = format!("See `kubectl describe pvc {}{{-n}}`.", safe_name(name).unwrap_or("CLAIM"));
    let advice =
        CLAIMS.find(&event.message).map_or("Look at the claim and its storage driver.", |found| found.row.advice);
    Verdict::new(cause, confidence, summary)
        .because(quoted(&format!("Event of claim {name}"), event))
        .advise(format!("{advice} {describe}"))
}
