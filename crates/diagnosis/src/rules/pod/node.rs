//! What a node's own Events show. They name no pod, so they are at most likely to be the death in question.

use super::messages::NODE_OOM;
use super::{PodFacts, quoted};
use crate::codes::{Cause, Confidence, Scope};
use crate::facts::Limit;
use crate::linux;
use crate::rules::verdict::Verdict;
use crate::rules::victim::Who;

pub(in crate::rules) fn trouble(pod: &PodFacts<'_>) -> Option<Verdict> {
    pod.has_only_events().then(|| system_oom(pod).or_else(|| reclaiming(pod)))?
}

fn system_oom(node: &PodFacts<'_>) -> Option<Verdict> {
    let event = node.event("SystemOOM", "")?;
    let found = NODE_OOM.find(&event.reason.message)?;
    let name = found.get("victim");
    let summary = format!("{} was killed by the kernel: {} ran out of memory", name.unwrap_or("a process"), node.name);
    let pid = found.get("pid").and_then(|pid| pid.parse().ok());
    let who = name.map_or(Who::SOME_PROCESS, |name| Who::Named { name, pid, signal: Some(linux::SIGKILL) });
    Some(
        Verdict::new(Cause::OOM_KILL, Confidence::Likely, summary)
            .victim(node.facts, who)
            .hit(Limit { bytes: None, scope: Scope::Host })
            .because(quoted("Event", &event.reason))
            .advise(found.row.advice),
    )
}

fn reclaiming(node: &PodFacts<'_>) -> Option<Verdict> {
    let event = node.event("EvictionThresholdMet", "")?;
    let resource = event.reason.message.strip_prefix("Attempting to reclaim ")?;
    let summary = format!("{} was low on {resource}, and its kubelet evicts pods to reclaim that", node.name);
    Some(
        Verdict::new(Cause::EVICTED, Confidence::Likely, summary)
            .because(quoted("Event", &event.reason))
            .advise("Each evicted pod's status says what it used: add `kubectl get pods -A --field-selector status.phase=Failed -o json`."),
    )
}
