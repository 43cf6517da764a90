//! Why the kubelet evicted a pod, and whether the pod was to blame.

use super::messages::{EVICTIONS, Eviction, USAGE};
use crate::evidence::Pod;
use crate::units::{MIB, parse_quantity, quantity, round_up, size};

pub(super) const REQUESTED: &str = "something asked for that, as a drain or an autoscaler does";
const LIST_NEIGHBOURS: &str = "`kubectl describe node {node}` lists its pods.";
/// A container that uses less than this has not emptied a node, whatever its request.
const SMALL_USE_BYTES: u64 = 64 * MIB;

/// Why, and what to do.
pub(super) fn by_kubelet(pod: &Pod, message: &str) -> (String, String) {
    let Some(found) = EVICTIONS.find(message) else {
        let advice = "Look at the node's conditions and Events with `kubectl describe node {node}`.";
        return ("nothing here says for what".to_owned(), advice.to_owned());
    };
    let part = |name| found.get(name).unwrap_or_default();
    let why = match found.row.means {
        Eviction::EmptyDirFull => {
            format!("its emptyDir {} went over its sizeLimit of {}", part("volume"), part("limit"))
        }
        Eviction::OverOwnLimit => "it went over its own ephemeral-storage limit".to_owned(),
        Eviction::Refused => format!("its node already had {}, and refused it", part("condition")),
        Eviction::Shutdown => "its node shut down".to_owned(),
        Eviction::Requested => REQUESTED.to_owned(),
        Eviction::NodeLow => return under_pressure(pod, part("resource"), message),
    };
    (why, found.row.advice.to_owned())
}

fn under_pressure(pod: &Pod, resource: &str, message: &str) -> (String, String) {
    let low = format!("its node was low on {resource}");
    let look_at_node = format!("Look for what else uses the node's {resource}: {LIST_NEIGHBOURS}");
    let bytes = |text: Option<&str>| parse_quantity(text?).map(|bytes| bytes as u64);
    let uses = USAGE
        .find_all(message)
        .filter_map(|found| Some((found.get("name")?, bytes(found.get("used"))?, bytes(found.get("request"))?)));
    let largest = uses.max_by_key(|(_, used, requested)| used.saturating_sub(*requested));
    let uncounted = uncounted_volumes(pod, resource);
    let Some((container, used, requested)) = largest else {
        if !matches!(resource, "memory" | "ephemeral-storage") {
            return (
                low,
                format!("Look for what uses the node's {resource}, in this pod and beside it: {LIST_NEIGHBOURS}"),
            );
        }
        let is_first = resource == "memory" && pod.qos_class.as_deref() == Some("BestEffort");
        let rank = if is_first { "It requests nothing, which put it first in line. " } else { "" };
        let volumes = uncounted.map(|volumes| format!(", counting {volumes}")).unwrap_or_default();
        return (
            format!("{low}, and no figure shows how much of that it used"),
            format!(
                "{rank}Measure its use{volumes}, and set resources.requests.{resource} to that: pods within their \
                 requests go last. {look_at_node}"
            ),
        );
    };
    let request = if requested == 0 { "0".to_owned() } else { size(requested) };
    let usage = format!("{container} used {} against a request of {request}", size(used));
    let request = format!("resources.requests.{resource} to at least {}", quantity(round_up(used)));
    match uncounted {
        _ if used >= SMALL_USE_BYTES && used > requested => {
            let more =
                uncounted.map(|volumes| format!(" Add what it writes to {volumes}, which that figure leaves out."));
            (
                format!("{low}, and it was a culprit: {usage}"),
                format!("Raise {request}, so that it is placed where there is room.{}", more.unwrap_or_default()),
            )
        }
        Some(volumes) => (
            format!("{low}: {usage}, but that figure leaves out {volumes}"),
            format!(
                "See how much it writes to {volumes}, and set resources.requests.{resource} to cover that. If it is \
                 little, look for what else uses the node's {resource}: {LIST_NEIGHBOURS}"
            ),
        ),
        None => (
            format!("{low}, and it was probably a bystander: {usage}, which is little but put it first in line"),
            format!("Set {request}: pods within their requests go last. {look_at_node}"),
        ),
    }
}

/// The volumes that may hold this resource without showing in a container's figure.
fn uncounted_volumes(pod: &Pod, resource: &str) -> Option<String> {
    let in_memory = resource == "memory";
    let Some(volumes) = &pod.empty_dirs else { return (!in_memory).then(|| "any emptyDir that it has".to_owned()) };
    let names: Vec<&str> =
        volumes.iter().filter(|volume| volume.in_memory == in_memory).map(|volume| volume.name.as_str()).collect();
    (!names.is_empty()).then(|| format!("its emptyDir {}", names.join(", ")))
}
