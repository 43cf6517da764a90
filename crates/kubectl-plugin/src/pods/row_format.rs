//! What `pods` and `pod KIND/NAME` print alike.

use jiff::Timestamp;
use serde_json::json;
use std::collections::HashSet;
use std::io::{self, Write};
use whykilled_diagnosis::Gap;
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

/// The right that a gap asks for, as in `list on events`.
pub(crate) fn missing_right(gap: &Gap) -> Option<&str> {
    let (_, rest) = gap.summary().split_once("The Role needs ")?;
    rest.split('.').next()
}

/// Says each missing right once, and the first gap of each other source.
pub(crate) fn warn<'a>(gaps: impl Iterator<Item = &'a Gap>) {
    let mut told = HashSet::new();
    let new = gaps.filter(|gap| told.insert(missing_right(gap).unwrap_or(gap.source())));
    tell(new.map(|gap| format!("warning: {}", gap.summary())));
}

pub(crate) fn tell(lines: impl IntoIterator<Item = String>) {
    for line in lines {
        let _ = writeln!(io::stderr(), "{}", github::without_commands(&line));
    }
}
