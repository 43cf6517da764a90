//! Structured log entries: JSON lines, `journalctl -o json`, Docker's log files, Cloud Logging.

use serde_json::Value;

/// Fields that hold one whole line of another log.
const WRAPPERS: &[&str] = &["MESSAGE", "textPayload", "log"];
const MESSAGES: &[&str] = &["msg", "message", "@message"];
const PODS: &[&str] = &["pod_name", "podName", "pod", "k8s.pod.name"];
const NAMESPACES: &[&str] = &["namespace_name", "pod_namespace", "namespace", "k8s.namespace.name"];
/// Fields that every entry has, and that say nothing of a failure.
const ROUTINE: &[&str] =
    &["ts", "time", "timestamp", "@timestamp", "level", "severity", "@level", "caller", "stacktrace", "logger"];

/// The entry proper, out of Cloud Logging's envelope.
pub(crate) fn payload(mut entry: Value) -> Value {
    entry.get_mut("jsonPayload").map(Value::take).unwrap_or(entry)
}

/// The pod and the namespace that an entry or its envelope names, as in `pod shop/web-0`.
pub(crate) fn origin(entry: &Value) -> Option<String> {
    let places = [&entry["resource"]["labels"], &entry["kubernetes"], &entry["resource"], &entry["jsonPayload"], entry];
    let find = |names: &[&str]| places.iter().find_map(|place| names.iter().find_map(|name| place[name].as_str()));
    // klog writes an object as a pair.
    let pair = |field: &str| ["pod", "Pod"].iter().find_map(|name| entry[name][field].as_str());
    worded(find(PODS).or(pair("name")), pair("namespace").or(find(NAMESPACES)))
}

/// The same for a line of `name=value` pairs.
pub(crate) fn origin_in_text(line: &str) -> Option<String> {
    let pairs = || line.split_whitespace().filter_map(|word| word.split_once('='));
    let find = |names: &[&str]| {
        pairs().find(|(name, _)| names.contains(name)).map(|(_, value)| value.trim_matches(['"', ',']))
    };
    worded(find(PODS), find(NAMESPACES))
}

fn worded(pod: Option<&str>, namespace: Option<&str>) -> Option<String> {
    let is_name = |name: &&str| (1..=320).contains(&name.len()) && !name.contains(char::is_whitespace);
    match (pod.filter(is_name), namespace.filter(is_name)) {
        (Some(pod), Some(namespace)) if !pod.contains('/') => Some(format!("pod {namespace}/{pod}")),
        (Some(pod), _) => Some(format!("pod {pod}")),
        (None, namespace) => namespace.map(|namespace| format!("namespace {namespace}")),
    }
}

/// Whether it has a message, as log entries do and other JSON does not.
pub(crate) fn is_entry(value: &Value) -> bool {
    WRAPPERS.iter().chain(MESSAGES).chain(&["level", "severity"]).any(|field| value[field].is_string())
}

/// What the entry says, as a text log would say it.
pub(crate) fn text(entry: &Value) -> String {
    if let Some(line) = WRAPPERS.iter().find_map(|field| entry[field].as_str()) {
        return line.trim_end().to_owned();
    }
    let mut text = MESSAGES.iter().find_map(|field| entry[field].as_str()).unwrap_or_default().trim_end().to_owned();
    add_fields(entry, "", &mut text);
    text
}

fn add_fields(value: &Value, name: &str, text: &mut String) {
    match value {
        Value::Object(fields) => {
            let is_said = |field: &str| name.is_empty() && (ROUTINE.contains(&field) || MESSAGES.contains(&field));
            fields
                .iter()
                .filter(|(field, _)| !is_said(field))
                .for_each(|(field, value)| add_fields(value, field, text));
        }
        Value::Array(items) => items.iter().for_each(|item| add_fields(item, name, text)),
        // A tool's output keeps its lines, since some phrases count only at the start of one.
        Value::String(lines) if lines.trim_end().contains('\n') && !whykilled_diagnosis::text::is_secret_name(name) => {
            *text += &format!(" {name:.40}:\n{}\n", lines.trim_end());
        }
        Value::Null => {}
        // A list's items would each repeat its name, however long that is.
        _ => *text += &format!(" {name:.40}={value}"),
    }
}
