//! Structured log entries: JSON lines, `journalctl -o json`, Docker's log files, Cloud Logging.

use serde_json::Value;

/// Fields that hold one whole line of another log.
const WRAPPERS: &[&str] = &["MESSAGE", "textPayload", "log"];
const MESSAGES: &[&str] = &["msg", "message", "@message"];
/// Fields that every entry has, and that say nothing of a failure.
const ROUTINE: &[&str] =
    &["ts", "time", "timestamp", "@timestamp", "level", "severity", "@level", "caller", "stacktrace", "logger"];

/// The entry proper, out of Cloud Logging's envelope.
pub(super) fn payload(mut entry: Value) -> Value {
    let mut payload = entry.get_mut("jsonPayload").map(Value::take).unwrap_or(entry);
    whole_numbers(&mut payload);
    payload
}

/// Cloud Logging stores every number as a float, and its exports and some converters write them so.
fn whole_numbers(value: &mut Value) {
    match value {
        Value::Number(number) => {
            if let Some(float) =
                number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0 && float.abs() < 9e15)
            {
                *value = Value::from(float as i64);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(whole_numbers),
        Value::Object(fields) => fields.values_mut().for_each(whole_numbers),
        _ => {}
    }
}

/// Whether it has a message, as log entries do and other JSON does not.
pub(super) fn is_entry(value: &Value) -> bool {
    WRAPPERS.iter().chain(MESSAGES).chain(&["level", "severity"]).any(|field| value[field].is_string())
}

/// What the entry says, as a text log would say it.
pub(super) fn text(entry: &Value) -> String {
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
        Value::String(lines)
            if lines.trim_end().contains('\n') && !whykilled_diagnosis::internal::text::is_secret_name(name) =>
        {
            *text += &format!(" {name}:\n{}\n", lines.trim_end());
        }
        Value::String(_) => *text += &format!(" {name}={value}"),
        _ => {}
    }
}
