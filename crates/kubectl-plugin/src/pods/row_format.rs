//! A survey's row as JSON and in phrases, for both `pods` and `pod KIND/NAME`.

use jiff::Timestamp;
use serde_json::json;
use whykilled_diagnosis::render::{self, github};
use whykilled_k8s::survey::{Attempt, Row, When};

/// A row's report, with the row's figures in a further field.
pub(crate) fn json_line(row: &Row) -> String {
    let (last_at, since) = match row.when {
        Some(When::Last(time)) => (Some(time.to_string()), None),
        Some(When::Since(time)) => (None, Some(time.to_string())),
        None => (None, None),
    };
    let group = json!({
        "namespace": row.namespace, "workload": row.workload, "pod": row.pod, "state": row.state,
        "pods": row.pods, "pods_known": row.known, "workload_pods": row.workload_pods, "restarts": row.restarts,
        "last_at": last_at, "since": since,
    });
    let report = render::json(&row.report);
    let fields = report.strip_suffix('}').unwrap_or(&report);
    format!("{fields},\"group\":{}}}\n", github::without_commands(&group.to_string()))
}

/// An age in one unit, as kubectl's tables have it.
pub(crate) fn age(time: Timestamp, now: Timestamp) -> String {
    match now.duration_since(time).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub(crate) fn when(row: &Row, now: Timestamp) -> Option<String> {
    row.when.map(|when| match when {
        When::Last(time) => format!("{} ago", age(time, now)),
        When::Since(time) => format!("for {}", age(time, now)),
    })
}

pub(crate) fn attempt(row: &Row) -> Option<&'static str> {
    row.attempt.map(|attempt| match attempt {
        Attempt::Last => "the last failed attempt",
        Attempt::Earlier => "an earlier attempt",
    })
}

/// As in `1 pod` and `3 pods`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
