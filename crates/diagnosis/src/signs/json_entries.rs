//! A log of JSON entries, as a text log would say the same.

use serde_json::{Map, Value};

const LEVELS: &[&str] = &["level", "severity", "levelname", "log.level", "LogLevel", "@level", "@l"];
const MESSAGES: &[&str] = &["msg", "message", "Message", "event", "@message", "@m", "@mt"];
const ERRORS: &[&str] = &["error", "err", "error.message"];
const TRACES: &[&str] =
    &["stack", "stack_trace", "stacktrace", "error.stack_trace", "exc_info", "exception", "Exception", "@x"];
/// Fields that every entry has, and that say nothing of a failure.
#[rustfmt::skip]
const ROUTINE: &[&str] = &[
    "ts", "time", "timestamp", "Timestamp", "asctime", "@timestamp", "@t", "@version", "v", "pid", "hostname", "caller",
    "logger", "logger_name", "thread_name", "level_value",
];
const FAILING_LEVELS: [&str; 2] = ["level=fatal ", "level=error "];

type Fields = Map<String, Value>;

/// The log with each entry in words. Only the last error keeps its stack trace, since the program outlived the others.
pub(super) fn in_words(log: &str) -> String {
    let mut has_seen_error = false;
    let mut lines: Vec<String> = Vec::new();
    for line in log.lines().rev() {
        let Some((words, trace)) = entry(line) else {
            lines.push(line.to_owned());
            continue;
        };
        if FAILING_LEVELS.iter().any(|level| words.starts_with(level)) && !std::mem::replace(&mut has_seen_error, true)
        {
            lines.extend(trace);
        }
        lines.push(words);
    }
    lines.reverse();
    lines.join("\n")
}

/// An entry's words without their level.
pub(super) fn without_level(line: &str) -> &str {
    FAILING_LEVELS.iter().find_map(|level| line.strip_prefix(level)).unwrap_or(line)
}

/// What it says, and its stack trace.
fn entry(line: &str) -> Option<(String, Option<String>)> {
    let mut fields: Fields = serde_json::from_str(line).ok()?;
    let level = LEVELS.iter().find_map(|name| level(&fields.remove(*name)?));
    let message = take(&mut fields, MESSAGES);
    let mut trace = take(&mut fields, TRACES);
    let error = take(&mut fields, ERRORS).or_else(|| {
        let name = ERRORS.iter().find(|name| fields.get(**name).is_some_and(|error| error["message"].is_string()))?;
        let Value::Object(mut error) = fields.remove(*name)? else { return None };
        trace = trace.take().or(take(&mut error, TRACES));
        take(&mut error, MESSAGES)
    });
    let said = match (message, error) {
        (Some(message), Some(error)) if !message.contains(&error) => format!("{message}: {error}"),
        (message, error) => message.or(error)?,
    };
    // Serilog leaves out the level of routine, and so do others.
    let mut words = level.map(|level| format!("level={level} ")).unwrap_or_default() + said.trim_end();
    for (name, value) in fields.iter().filter(|(name, value)| !ROUTINE.contains(&name.as_str()) && !value.is_null()) {
        words += &format!(" {name}={value}");
    }
    Some((words, trace))
}

fn take(fields: &mut Fields, names: &[&str]) -> Option<String> {
    let name = names.iter().find(|name| fields.get(**name).is_some_and(Value::is_string))?;
    fields.remove(*name)?.as_str().map(str::to_owned)
}

/// Pino and Bunyan give a level as a number.
fn level(value: &Value) -> Option<String> {
    let word = match value.as_u64() {
        Some(number) => ["debug", "debug", "debug", "info", "warn", "error", "fatal"].get(number as usize / 10)?,
        None => value.as_str()?,
    };
    Some(match word.to_ascii_lowercase().as_str() {
        "critical" | "crit" | "panic" | "emergency" | "alert" => "fatal".to_owned(),
        "severe" => "error".to_owned(),
        "information" => "info".to_owned(),
        other => other.to_owned(),
    })
}
