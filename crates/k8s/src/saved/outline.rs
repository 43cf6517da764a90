//! Gives a description its indentation back, by the words with which its lines begin.

use super::describe::is_name;

const POD_FIELD: usize = 0;
const IN_SECTION: usize = 2;
pub(super) const CONTAINER_FIELD: usize = 4;
const IN_FIELD: usize = 6;

/// The pod's fields from its containers on. Before those, every line that matters is a field of the pod.
const LATER_FIELDS: &[&str] =
    &["Init Containers", "Containers", "Ephemeral Containers", "Conditions", "Volumes", "QoS Class", "Events"];
const EARLIER_FIELDS: &[&str] = &["Annotations", "Status", "Termination Grace Period", "Reason", "Message", "IP"];
#[rustfmt::skip]
const CONTAINER_FIELDS: &[&str] = &[
    "Container ID", "Image", "Image ID", "Port", "Ports", "Host Port", "Host Ports", "Command", "Args", "State",
    "Last State", "Ready", "Restart Count", "Limits", "Requests", "Liveness", "Readiness", "Startup", "Environment",
    "Environment Variables from", "Mounts",
];
const STATE_FIELDS: &[&str] = &["Reason", "Message", "Exit Code", "Signal", "Started", "Finished"];

/// How far kubectl indents `key: value` in this section of a pod and this field of a container.
/// Nothing, if the line cannot stand there.
pub(super) fn indent(section: &str, field: &str, key: &str, value: &str) -> Option<usize> {
    Some(match section {
        "Events" => {
            let first_word = if key.is_empty() { value } else { key }.split_whitespace().next()?;
            ["Type", "----", "Normal", "Warning"].contains(&first_word).then_some(IN_SECTION)?
        }
        _ if LATER_FIELDS.contains(&key) => POD_FIELD,
        "Containers" | "Init Containers" => match field {
            _ if CONTAINER_FIELDS.contains(&key) => CONTAINER_FIELD,
            "" | "Mounts" if is_name(key, value) => IN_SECTION,
            "State" | "Last State" => STATE_FIELDS.contains(&key).then_some(IN_FIELD)?,
            "Ready" | "Restart Count" => return None,
            "Limits" | "Requests" if key.is_empty() => return None,
            _ => IN_FIELD,
        },
        _ if EARLIER_FIELDS.contains(&key) && !LATER_FIELDS.contains(&section) => POD_FIELD,
        _ => IN_SECTION,
    })
}
