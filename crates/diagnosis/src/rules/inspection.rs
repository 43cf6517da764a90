//! The verdict on a tree that was looked at for a moment. It says what was seen, and claims no more than that shows.

use super::verdict::{Verdict, confirmed_if};
use super::{assemble, hang, heap, resource_pressure};
use crate::codes::{AdviceCode, Cause, Confidence};
use crate::evidence::{Advice, Confines, CpuUse, Ending, Evidence, Gauge, Inspected, Inspection, Wait};
use crate::facts::Facts;
use crate::facts::process_state::{ProcessState, share_of_cores};
use crate::report::Report;
use crate::units::{duration, signal_name, size};

const NEARLY_FULL: f64 = 0.9;

/// Judges the evidence of `whykilled inspect`. While the tree runs the cause is `ok`, and the news is in the findings.
pub fn diagnose_inspection(evidence: &Evidence) -> Report {
    let facts = Facts::new(evidence);
    let Some(tree) = evidence.inspection.as_deref() else { return super::diagnose(evidence) };
    if evidence.ending != Ending::Running {
        return assemble(&facts, ended(&facts, tree), Vec::new());
    }
    let found = [
        resource_pressure::memory_pressure(&facts),
        throttled(&facts, tree),
        stalled(tree),
        spinning(tree),
        resource_pressure::near_limit(&facts).or_else(|| other_memory_limit(tree)),
        few_tasks_left(tree),
        few_files_left(tree),
        heap::heap_above_limit(&facts),
        resource_pressure::tmpfs_in_memory(&facts),
        hang::zombies(&facts),
    ];
    let mut findings: Vec<Verdict> = found.into_iter().flatten().collect();
    // That is an option of `run`, and this tree was started without it.
    findings.iter_mut().for_each(|finding| finding.advice.retain(|advice| *advice.code() != AdviceCode::USE_GUARD));
    let summary = findings.first().map_or_else(|| overview(&facts, tree), |finding| finding.summary.clone());
    assemble(&facts, Verdict::new(Cause::OK, Confidence::Confirmed, summary), findings)
}

fn ended(facts: &Facts<'_>, tree: &Inspection) -> Verdict {
    let evidence = facts.evidence;
    let how = match (evidence.exit_code, evidence.exit_signal) {
        (Some(code), _) => format!(" with exit code {code}"),
        (_, Some(signal)) => format!(" by {}", signal_name(signal)),
        _ => String::new(),
    };
    let who = format!("{} (pid {})", facts.name(), evidence.pid.unwrap_or_default());
    let summary = match &tree.uncollected_by {
        Some(parent) => {
            format!("{who} has ended{how}, and is a zombie until {} (pid {}) collects it", parent.name, parent.pid)
        }
        None => format!("{who} ended{how} while it was being inspected"),
    };
    if evidence.exit_code == Some(0) {
        return Verdict::new(Cause::OK, Confidence::Confirmed, summary);
    }
    let advice = evidence.exit_code.is_none().then_some("If it was killed for memory, `whykilled recent` says so.");
    Verdict::new(Cause::UNKNOWN, Confidence::Unknown, summary).advise_all(advice)
}

/// Of the processes that are doing this, the one that uses most CPU.
fn busiest(tree: &Inspection, doing: ProcessState) -> Option<&Inspected> {
    let alike = tree.processes.iter().rev().filter(|process| tree.doing(process) == doing);
    alike.max_by(|one, other| one.cores.total_cmp(&other.cores))
}

fn sentence(tree: &Inspection, process: &Inspected) -> String {
    format!("{} {}", process.title(), tree.words_for(process))
}

/// The headline when nothing is amiss.
fn overview(facts: &Facts<'_>, tree: &Inspection) -> String {
    let active = [ProcessState::Queued, ProcessState::DiskWait, ProcessState::Working]
        .into_iter()
        .find_map(|doing| busiest(tree, doing));
    let started = tree.processes.iter().any(|process| process.is_new);
    match (active, tree.processes.as_slice()) {
        // Most of the work may be that of children which came and went between the looks.
        (Some(process), _)
            if tree.cores < 0.05 || tree.processes.iter().map(|each| each.cores).sum::<f64>() >= tree.cores / 2.0 =>
        {
            sentence(tree, process)
        }
        _ if tree.cores >= 0.05 => format!("{} is working: its tree uses {}", facts.name(), share_of_cores(tree.cores)),
        _ if started => format!("{} is starting processes, and uses next to no CPU", facts.name()),
        (_, [only]) => sentence(tree, only),
        (_, all) => format!("{} is idle: its {} processes are waiting", facts.name(), all.len()),
    }
}

/// The counters are a whole cgroup's, so they count only where this tree is held back too.
fn throttled(facts: &Facts<'_>, tree: &Inspection) -> Option<Verdict> {
    let process = busiest(tree, ProcessState::Throttled);
    let quota = process.map_or(tree.confines.first(), |process| tree.confines_of(process))?.cpu.as_ref()?;
    // Processes that live for less than the inspection show only in the total.
    if !quota.throttles() || (process.is_none() && (tree.cores < quota.limit_cores / 2.0 || quota.periods < 5)) {
        return None;
    }
    let summary = match process {
        Some(process) => sentence(tree, process),
        None => format!("{} is throttled by its CPU limit: its tree gets {}", facts.name(), share_of_cores(tree.cores)),
    };
    // The advice is that of a run which was throttled throughout under this limit.
    let (limit_cores, periods) = (Some(quota.limit_cores), Some(u64::MAX));
    let cpu = CpuUse { limit_cores, periods, throttled_periods: periods, ..CpuUse::default() };
    let run = Evidence { cpu, host: facts.evidence.host.clone(), ..Evidence::default() };
    let mut advice = resource_pressure::cpu_throttled(&Facts::new(&run))?.advice;
    if quota.is_parents {
        advice = vec![Advice::in_words("The limit is on a parent cgroup: raise or remove it there.")];
    }
    Some(Verdict::new(Cause::CPU_THROTTLED, Confidence::Confirmed, summary).advise_all(advice))
}

/// Whether a blocked process only keeps pace with another, as `tee` does behind a server or a compiler.
fn keeps_pace(tree: &Inspection, process: &Inspected) -> bool {
    /// No real pipeline is longer, and pipes may form a ring.
    const MOST_FOLLOWED: usize = 16;
    let is_active = |other: &Inspected| {
        other.is_new || !matches!(tree.doing(other), ProcessState::Idle | ProcessState::Blocked | ProcessState::Zombie)
    };
    let is_server = |other: &Inspected| other.serves.is_some() || other.wait == Wait::Events;
    if process.wait == Wait::Socket && process.connected_to.is_none() {
        // The other end of a local socket is not shown, and a server's workers wait on one for their next job.
        return tree.processes.iter().any(|other| other.serves.is_some() || is_active(other));
    }
    if !matches!(process.wait, Wait::PipeRead | Wait::PipeWrite) {
        return false;
    }
    // It waits on the other end, and so on whatever that waits on.
    let mut chain: Vec<u32> = process.awaited.iter().map(|awaited| awaited.pid).collect();
    for place in 0..MOST_FOLLOWED {
        let Some(pid) = chain.get(place).copied() else { break };
        let Some(other) = tree.processes.iter().find(|other| other.pid == pid) else { continue };
        if is_active(other) || (process.wait == Wait::PipeRead && is_server(other)) {
            return true;
        }
        chain.extend(other.awaited.iter().map(|awaited| awaited.pid));
    }
    false
}

fn stalled(tree: &Inspection) -> Option<Verdict> {
    /// A pipe's reader often waits only because another process does, so it comes last.
    const ORDER: [Wait; 7] = [
        Wait::Uninterruptible,
        Wait::FileLock,
        Wait::Terminal,
        Wait::Socket,
        Wait::Events,
        Wait::PipeWrite,
        Wait::PipeRead,
    ];
    let halted = busiest(tree, ProcessState::Frozen).or_else(|| busiest(tree, ProcessState::Stopped));
    let blocked = || tree.processes.iter().filter(|process| tree.doing(process) == ProcessState::Blocked);
    let waiting_for = |wait| blocked().find(|process| process.wait == wait && !keeps_pace(tree, process));
    let process = halted.or_else(|| ORDER.into_iter().find_map(waiting_for))?;
    let remedy = match (tree.doing(process), process.wait) {
        (ProcessState::Frozen, _) => Some("Thaw it: `docker unpause`, `systemctl thaw`, or 0 in its cgroup.freeze."),
        (_, Wait::Stopped | Wait::FileLock) if !process.awaited.is_empty() => None,
        (_, Wait::Events) => hang::remedy_for(Wait::Socket),
        (_, wait) => hang::remedy_for(wait),
    };
    let caution = halted.is_none().then(|| {
        let window = duration(tree.window_ms / 100 * 100);
        format!("It did not move in {window}, which may be an ordinary wait. Inspect it again to see whether it stays.")
    });
    let verdict = Verdict::new(Cause::STALLED, confirmed_if(halted.is_some()), sentence(tree, process));
    Some(verdict.advise_all(remedy).advise_all(caution))
}

fn spinning(tree: &Inspection) -> Option<Verdict> {
    let process = busiest(tree, ProcessState::Spinning)?;
    let advice = format!("One look cannot tell a loop from honest work. {}", hang::advice_on_spinning(&process.name));
    Some(Verdict::new(Cause::BUSY_LOOP, Confidence::Likely, sentence(tree, process)).advise(advice))
}

fn fullest<T>(gauges: impl Iterator<Item = (T, Option<Gauge>)>) -> Option<(T, Gauge)> {
    let full =
        gauges.filter_map(|(owner, gauge)| Some((owner, gauge?))).filter(|(_, gauge)| gauge.share() >= NEARLY_FULL);
    full.max_by(|(_, one), (_, other)| one.share().total_cmp(&other.share()))
}

fn owner(tree: &Inspection, confines: &Confines, gauge: &Gauge) -> String {
    let cgroup = match tree.confines.first() {
        Some(first) if first.path == confines.path => "its cgroup".to_owned(),
        _ => format!("the cgroup {}", confines.path),
    };
    if gauge.is_parents { format!("a parent of {cgroup}") } else { cgroup }
}

/// A parent's limit that others fill, or that of a descendant in another cgroup.
fn other_memory_limit(tree: &Inspection) -> Option<Verdict> {
    let (confines, gauge) = fullest(tree.confines.iter().map(|each| (each, each.memory.clone())))?;
    let (owner, used, limit) = (owner(tree, confines, &gauge), size(gauge.used), size(gauge.limit));
    let summary = format!("{owner} is at {used} of its {limit} limit, not counting cache");
    Some(
        Verdict::new(Cause::NEAR_LIMIT, Confidence::Confirmed, summary)
            .advise("There is little room left: raise that limit."),
    )
}

fn few_tasks_left(tree: &Inspection) -> Option<Verdict> {
    let (confines, gauge) = fullest(tree.confines.iter().map(|each| (each, each.tasks.clone())))?;
    let summary =
        format!("{} has {} of the {} tasks that it may", owner(tree, confines, &gauge), gauge.used, gauge.limit);
    let advice = "Raise pids.max: systemd's TasksMax=, docker's --pids-limit, or the kubelet's podPidsLimit.";
    Some(Verdict::new(Cause::PID_LIMIT, Confidence::Likely, summary).advise(advice))
}

fn few_files_left(tree: &Inspection) -> Option<Verdict> {
    let (process, gauge) = fullest(tree.processes.iter().map(|each| (each, each.open_files.clone())))?;
    let summary = format!("{} has {} files open, of the {} that it may", process.title(), gauge.used, gauge.limit);
    let advice = format!("Raise `ulimit -n`, or look for a leak in `ls -l /proc/{}/fd`.", process.pid);
    Some(Verdict::new(Cause::OPEN_FILE_LIMIT, Confidence::Likely, summary).advise(advice))
}
