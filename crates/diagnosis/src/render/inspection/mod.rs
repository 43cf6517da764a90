//! The rows of `whykilled inspect`: each limit with its headroom, then the tree.

mod tree;

use super::rows::{NOT_SEEN, Row, graded, held_by, readable};
use crate::evidence::{Confines, Gauge, Inspected, Inspection, Quota};
use crate::facts::process_state::share_of_cores;
use crate::report::Report;
use crate::units::{cores, duration, size};

/// Of the other cgroups that descendants are in, so many are shown.
const MOST_CGROUPS: usize = 5;

pub(super) fn rows(report: &Report, inspection: &Inspection) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut add =
        |label: &'static str, texts: Vec<String>| rows.extend(texts.into_iter().map(|text| Row { label, text }));
    add("command", command(report, inspection).into_iter().collect());
    if let Some(own) = inspection.confines.first().filter(|_| !inspection.processes.is_empty()) {
        let others = |show: fn(&Confines) -> Option<String>| {
            let differing = inspection.confines.iter().filter(move |other| show(other) != show(own));
            differing.filter_map(move |other| Some(format!("in {}: {}", other.path, show(other)?))).take(MOST_CGROUPS)
        };
        let own_memory = memory(own).unwrap_or_else(|| memory_without_limit(report, inspection, own));
        add(
            "memory",
            [own_memory].into_iter().chain(others(own_limit_on_memory)).chain(address_space(inspection)).collect(),
        );
        add("held by", held_by(report).into_iter().collect());
        let limit = own.cpu.as_ref().map_or_else(|| no_limit(own).to_owned(), quota);
        let own_cpu = format!("{} in use; {limit}", share_of_cores(inspection.cores));
        add("cpu", [own_cpu].into_iter().chain(others(|other| other.cpu.as_ref().map(quota))).collect());
        add("tasks", vec![tasks(inspection, own)]);
        add("files", open_files(inspection).into_iter().collect());
        add("doing", tree::lines(inspection));
    }
    add("evidence", report.basis.iter().map(ToString::to_string).collect());
    add("also", report.findings.iter().filter(|finding| finding.summary != report.summary).map(graded).collect());
    add(NOT_SEEN, report.gaps.iter().map(|gap| format!("{}: {}", gap.source, gap.summary)).collect());
    rows
}

fn command(report: &Report, inspection: &Inspection) -> Option<String> {
    let evidence = &report.evidence;
    let times = evidence.elapsed_ms.filter(|_| !inspection.processes.is_empty()).map(|age| {
        format!(", started {} ago, watched for {}", duration(age), duration(inspection.window_ms / 100 * 100))
    });
    let pid = evidence.pid.filter(|_| !evidence.command.is_empty())?;
    Some(format!("{} (pid {pid}){}", readable(&evidence.command), times.unwrap_or_default()))
}

fn no_limit(confines: &Confines) -> &'static str {
    match confines {
        Confines { is_readable: false, .. } => "its limit could not be read",
        Confines { has_hidden_parents: true, .. } => "no limit can be seen from here",
        _ => "no limit",
    }
}

fn whose(is_parents: bool) -> &'static str {
    if is_parents { "a parent cgroup's" } else { "a" }
}

fn memory(confines: &Confines) -> Option<String> {
    let gauge = confines.memory.as_ref()?;
    let (used, limit, room) = (size(gauge.used), size(gauge.limit), size(gauge.room()));
    let mut text = format!("{used} of {} {limit} limit, {room} left", whose(gauge.is_parents));
    text.extend(
        confines.cache_bytes.filter(|bytes| *bytes > 0).map(|bytes| format!(", not counting {} of cache", size(bytes))),
    );
    text.extend(
        confines.oom_kills.filter(|kills| *kills > 0).map(|kills| format!("; OOM kills in it so far: {kills}")),
    );
    Some(text)
}

/// A parent's limit would be repeated for each cgroup below it.
fn own_limit_on_memory(confines: &Confines) -> Option<String> {
    confines.memory.as_ref().filter(|gauge| !gauge.is_parents).and_then(|_| memory(confines))
}

fn memory_without_limit(report: &Report, inspection: &Inspection, own: &Confines) -> String {
    let held = inspection.processes.iter().filter_map(|process| process.held_bytes).fold(0, u64::saturating_add);
    let machine = inspection.machine_available_bytes.zip(report.evidence.host.memory_bytes);
    let machine =
        machine.map(|(available, total)| format!("; the machine has {} left of {}", size(available), size(total)));
    format!("{} in use; {}{}", size(held), no_limit(own), machine.unwrap_or_default())
}

fn quota(quota: &Quota) -> String {
    let limit = format!("{} limit of {}", whose(quota.is_parents), cores(quota.limit_cores));
    match quota.throttled_periods {
        0 => format!("{limit}, not throttled"),
        throttled => format!("{limit}, throttled in {throttled} of {} periods", quota.periods),
    }
}

fn tasks(inspection: &Inspection, own: &Confines) -> String {
    let counted = |count: u64, one: &str, many: &str| format!("{count} {}", if count == 1 { one } else { many });
    let threads = inspection.processes.iter().map(|process| process.threads).fold(0, u64::saturating_add);
    let limit = own.tasks.as_ref().map_or_else(
        || no_limit(own).to_owned(),
        |gauge| {
            format!("{} of {} limit of {}, {} left", gauge.used, whose(gauge.is_parents), gauge.limit, gauge.room())
        },
    );
    let processes = counted(inspection.processes.len() as u64, "process", "processes");
    format!("{processes} with {}; {limit}", counted(threads, "thread", "threads"))
}

/// The process that is nearest to one of its own limits.
fn nearest(inspection: &Inspection, pick: fn(&Inspected) -> Option<&Gauge>) -> Option<(String, &Gauge)> {
    let gauges = inspection.processes.iter().rev().filter_map(|process| Some((process, pick(process)?)));
    let (process, gauge) = gauges.max_by(|(_, one), (_, other)| one.share().total_cmp(&other.share()))?;
    Some((process.title(), gauge))
}

fn open_files(inspection: &Inspection) -> Option<String> {
    let (who, gauge) = nearest(inspection, |process| process.open_files.as_ref())?;
    let of_all =
        if inspection.processes.len() > 1 { format!(" in {who}, the nearest to its limit") } else { String::new() };
    Some(format!("{} open of {}{of_all}", gauge.used, gauge.limit))
}

fn address_space(inspection: &Inspection) -> Option<String> {
    let (who, gauge) = nearest(inspection, |process| process.address_space.as_ref())?;
    Some(format!("{who} has reserved {} of the {} that `ulimit -v` allows", size(gauge.used), size(gauge.limit)))
}
