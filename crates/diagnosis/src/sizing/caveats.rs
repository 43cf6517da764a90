//! What to keep in mind beside a size, and what to change together with it.

use super::memory::{MemorySize, finished, need, ran_out_of_memory, worst_kill};
use crate::codes::{AdviceCode, Cause, Scope};
use crate::evidence::{Advice, Ending};
use crate::facts::Facts;
use crate::report::Report;
use crate::tools::{Kind, Runtime, Tool};
use crate::units::{duration, size};

pub(super) fn notes(reports: &[&Report], memory: &MemorySize) -> Vec<String> {
    let peak = reports.iter().filter_map(|report| need(report)).max().unwrap_or(0);
    let doubt = if memory.lower_bound {
        Some("No run finished, so it may need much more. Measure a whole run under a generous limit, then size again.")
    } else {
        let differ =
            "One run was killed above the peak of those that finished, so runs differ and the worst is not known.";
        worst_kill(reports).map(|_| differ)
    };
    let were_fitted = reports.iter().all(|report| report.evidence.fit.is_some());
    let fitted = were_fitted.then_some("These runs had --fit. Without it, they may need more.");
    let mut notes: Vec<String> = doubt.into_iter().chain(fitted).map(str::to_owned).collect();
    notes.extend(reports.iter().find_map(|report| still_growing(report)));
    notes.extend(worst_kill(reports).and_then(|(_, report)| go_garbage(report)));
    notes.extend(reports.iter().find_map(|report| shares_container(report, peak)));
    notes.extend(reports.iter().filter(|_| !were_fitted).find_map(|report| follows_cores(report, peak)));
    notes
}

pub(super) fn advice(reports: &[&Report], memory: &MemorySize) -> Vec<Advice> {
    let after_kill = worst_kill(reports).into_iter().flat_map(|(_, report)| &report.advice);
    let fit = after_kill.filter(|advice| *advice.code() == AdviceCode::USE_FIT).cloned();
    fit.chain(reports.iter().find_map(|report| java_heap(report, memory))).collect()
}

fn still_growing(report: &Report) -> Option<String> {
    let rise = Facts::new(&report.evidence).possible_leak()?;
    let moment = if report.evidence.ending == Ending::Running { "so far" } else { "before the end" };
    Some(format!(
        "Memory never levelled off {moment} (+{} in {}). A longer run may need more, and no limit is enough for a leak.",
        size(rise.bytes),
        duration(rise.millis)
    ))
}

fn go_garbage(report: &Report) -> Option<String> {
    report.findings.iter().find(|finding| finding.code == Cause::GO_GARBAGE)?;
    let variable = Runtime::Go.variable();
    let value = report.advice.iter().find(|advice| advice.setting() == Some(variable))?.value_text()?;
    Some(format!("Much of the memory at the kill was Go's garbage. With {variable}={value}, the old limit should do."))
}

fn shares_container(report: &Report, peak: u64) -> Option<String> {
    let cgroup = report
        .evidence
        .cgroup
        .as_ref()
        .filter(|cgroup| !cgroup.exclusive && report.memory.scope() == Some(Scope::Own))?;
    let others = cgroup.held_after_bytes.filter(|others| *others >= peak / 10 && !ran_out_of_memory(report))?;
    Some(format!(
        "These figures are for the command alone. Other processes and tmpfs files in its container held {} more: add that.",
        size(others)
    ))
}

/// Build tools count the machine's cores, whatever the container's CPU limit is.
fn follows_cores(report: &Report, peak: u64) -> Option<String> {
    let crowd = report.evidence.memory.at_peak.first().filter(|crowd| crowd.count > 1 && crowd.bytes >= peak / 2)?;
    (finished(report) && Tool::kind_of(&crowd.name) == Some(Kind::Compiler)).then(|| {
        format!(
            "The peak is that of {} x {}. A machine with more cores may start more: fix the number of jobs, or use --fit.",
            crowd.count, crowd.name
        )
    })
}

/// A JVM that is told nothing takes a quarter of the limit for its heap, which is less than it had when measured.
fn java_heap(report: &Report, memory: &MemorySize) -> Option<Advice> {
    let jvms = report.evidence.processes.iter().filter(|process| Runtime::Java.is_process(&process.name));
    let jvm =
        jvms.max_by_key(|jvm| jvm.peak_rss_bytes).filter(|jvm| jvm.peak_rss_bytes >= Some(memory.peak_bytes / 2))?;
    let variables = jvm.settings.flag_variables.iter().flatten().filter_map(|(_, text)| text.as_deref());
    let has_share = jvm.command.words().chain(variables).any(|flags| flags.contains("-XX:MaxRAM"));
    (jvm.settings.heap_bytes.is_none() && !has_share).then(|| {
        Facts::new(&report.evidence).advice_on_heap(Runtime::Java, &jvm.settings, memory.limit_bytes / 3 * 2, |setting| {
            format!("A JVM with no heap setting takes a quarter of the limit for its heap. With this limit, set {setting}. \
                 Much of its peak may have been garbage, so a smaller heap may do: try one, and size again.")
        })
    })
}
