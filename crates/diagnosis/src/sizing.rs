//! Requests and limits for a container, from the reports of its runs.

use crate::case::Case;
use crate::codes::{Cause, Confidence, Scope};
use crate::evidence::{Ending, Sample};
use crate::report::Report;
use crate::text::Text;
use crate::units::{MIB, cores, duration, next_limit, quantity, round_up, size};
use serde::Serialize;

/// No limit is set below this: a container runtime needs some of it to start.
const LEAST_LIMIT: u64 = 32 * MIB;

/// What `whykilled size` answers.
#[derive(Debug, Serialize)]
pub struct Sizing {
    /// The container, where the reports are a sidecar's.
    pub subject: Option<Text>,
    /// How many reports had figures.
    pub runs: usize,
    /// The memory to ask for.
    pub memory: MemorySize,
    /// The CPU to ask for, if any report measured it.
    pub cpu: Option<CpuSize>,
    /// What to keep in mind.
    pub notes: Vec<String>,
}

/// The memory part of a [`Sizing`].
#[derive(Debug, Serialize)]
pub struct MemorySize {
    /// For `requests.memory`.
    pub request_bytes: u64,
    /// For `limits.memory`.
    pub limit_bytes: u64,
    /// True when no run finished, so that the real need may be higher.
    pub lower_bound: bool,
    /// The highest peak of any run.
    pub peak_bytes: u64,
    /// How the figures came about.
    pub reasoning: String,
}

/// The CPU part of a [`Sizing`].
#[derive(Debug, Serialize)]
pub struct CpuSize {
    /// For `requests.cpu`.
    pub request_cores: f64,
    /// For `limits.cpu`.
    pub limit_cores: f64,
    /// How the figures came about.
    pub reasoning: String,
}

fn ran_out_of_memory(report: &Report) -> bool {
    let is_kill = |code: &Cause| [Cause::OOM_KILL, Cause::MEMORY_GUARD, Cause::USERSPACE_OOM_KILL].contains(code);
    let near_when_cut_off = report.cause == Cause::INTERRUPTED && report.confidence == Confidence::Likely;
    let lost_a_child =
        report.findings.iter().any(|finding| is_kill(&finding.code) && finding.confidence != Confidence::Unknown);
    is_kill(&report.cause) || near_when_cut_off || lost_a_child
}

/// A healthy service counts too: it never finishes, and what it has used so far is its need.
fn finished(report: &Report) -> bool {
    report.cause == Cause::OK && !ran_out_of_memory(report)
}

/// The most that a run is known to have needed. One that was killed at its own limit needed all of that.
fn need(report: &Report) -> Option<u64> {
    let at_own_limit = ran_out_of_memory(report) && matches!(report.memory.scope(), Some(Scope::Own | Scope::Guard));
    let in_memory = report.memory.peak_bytes.max(report.memory.limit_bytes.filter(|_| at_own_limit))?;
    Some(in_memory.saturating_add(swapped_bytes(report, at_own_limit)))
}

/// What a run had in swap, it needed too. A shared cgroup's figure counts only where its whole limit does.
fn swapped_bytes(report: &Report, at_own_limit: bool) -> u64 {
    let own_cgroup = report.evidence.cgroup.as_ref().filter(|cgroup| cgroup.exclusive || at_own_limit);
    let processes = report.evidence.processes.iter().filter_map(|process| process.swapped_bytes);
    processes.chain(own_cgroup.and_then(|cgroup| cgroup.swapped_bytes)).max().unwrap_or(0)
}

/// Works out a size. There is none if no report has a memory figure.
pub fn recommend(reports: &[Report]) -> Option<Sizing> {
    let measured: Vec<&Report> = reports.iter().filter(|report| need(report).is_some()).collect();
    let highest = |wanted: &dyn Fn(&Report) -> bool| {
        measured.iter().filter(|report| wanted(report)).filter_map(|report| need(report)).max()
    };
    let peak = highest(&|_| true)?;
    let whole = highest(&finished);
    let killed_at = highest(&ran_out_of_memory).filter(|killed| whole.is_none_or(|whole| *killed > whole));
    let mut notes = Vec::new();

    let runs = |count: usize| if count == 1 { "1 run".to_owned() } else { format!("{count} runs") };
    // A third above the peak, with rounding, stays within one and a half times it.
    let with_room = |peak: u64| round_up(peak.saturating_add(peak / 3)).min(peak.saturating_add(peak / 2) / MIB * MIB);
    let (limit, reasoning) = match (killed_at, whole) {
        (Some(killed), _) => (
            next_limit(killed).max(with_room(peak)),
            format!("ran out of memory at {}, so this is a lower bound: that plus half", size(killed)),
        ),
        (None, Some(_)) => (
            with_room(peak),
            format!(
                "peak {} over {}, without page cache; the limit adds about a third",
                size(peak),
                runs(measured.len())
            ),
        ),
        (None, None) => {
            (with_room(peak), format!("peak {}, and no run finished, so this is a lower bound", size(peak)))
        }
    };
    let (limit, reasoning) = with_mapped_files(&measured, limit.max(LEAST_LIMIT), reasoning);
    if whole.is_none() {
        notes.push(
            "No run finished, so it may need much more. Measure a whole run under a generous limit, then size again."
                .to_owned(),
        );
    } else if killed_at.is_some() {
        notes.push(
            "One run was killed above the peak of those that finished, so runs differ and the worst is not known."
                .to_owned(),
        );
    }
    notes.extend(measured.iter().find_map(|report| still_growing(report)));
    notes.extend(measured.iter().find_map(|report| shares_container(report, peak)));

    let memory = MemorySize {
        request_bytes: round_up(peak.saturating_add(peak / 20)).min(limit),
        limit_bytes: limit,
        lower_bound: whole.is_none(),
        peak_bytes: measured.iter().filter_map(|report| report.memory.peak_bytes).max().unwrap_or(peak),
        reasoning,
    };
    Some(Sizing { subject: None, runs: measured.len(), memory, cpu: cpu_size(&measured), notes })
}

/// Mapped files that are in use can be reclaimed, but under a limit with no room for them they are read over and over.
fn with_mapped_files(reports: &[&Report], limit: u64, reasoning: String) -> (u64, String) {
    let Some(peak) = reports.iter().filter_map(|report| report.evidence.memory.with_mapped_peak_bytes).max() else {
        return (limit, reasoning);
    };
    let wanted = round_up(peak.saturating_add(peak / 5));
    let room =
        if wanted > limit { "so the limit is raised to that plus a fifth" } else { "which the limit has room for" };
    (limit.max(wanted), format!("{reasoning}; with the mapped files in use it took {}, {room}", size(peak)))
}

fn still_growing(report: &Report) -> Option<String> {
    let rise = Case::new(&report.evidence).possible_leak()?;
    let moment = if report.evidence.ending == Ending::Running { "so far" } else { "before the end" };
    Some(format!(
        "Memory never levelled off {moment} (+{} in {}). A longer run may need more, and no limit is enough for a leak.",
        size(rise.bytes),
        duration(rise.millis)
    ))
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

/// The most cores used over any stretch of a second or more.
fn busiest_second(timeline: &[Sample]) -> Option<f64> {
    let rates = timeline.iter().enumerate().filter_map(|(index, from)| {
        let to = timeline[index..].iter().find(|to| to.at_ms >= from.at_ms.saturating_add(1000))?;
        Some(to.cpu_ms.saturating_sub(from.cpu_ms) as f64 / to.at_ms.saturating_sub(from.at_ms).max(1) as f64)
    });
    rates.reduce(f64::max)
}

fn cpu_size(reports: &[&Report]) -> Option<CpuSize> {
    let mean_of = |report: &&Report| {
        let elapsed = report.evidence.elapsed_ms.filter(|elapsed| *elapsed > 0)?;
        Some((report.cpu.user_seconds? + report.cpu.system_seconds?) * 1000.0 / elapsed as f64)
    };
    let mean = reports.iter().filter_map(mean_of).reduce(f64::max)?;
    let busiest =
        reports.iter().filter_map(|report| busiest_second(&report.evidence.memory.timeline)).fold(mean, f64::max);
    let throttled_at = reports
        .iter()
        .filter(|report| report.cpu.throttled_ratio >= Some(0.25))
        .filter_map(|report| report.cpu.limit_cores)
        .reduce(f64::max);
    let up_to = |amount: f64, millis: f64| (amount * 1000.0 / millis).ceil().max(1.0) * millis / 1000.0;
    // Starting up takes a whole core however idle a program is later, and a plugin has a deadline for it.
    let limit = up_to((busiest * 1.5).max(throttled_at.unwrap_or(0.0) * 2.0).max(1.0), 500.0);
    let held_back = throttled_at
        .map(|limit| format!("; it was throttled at {}, so it may want more", cores(limit)))
        .unwrap_or_default();
    Some(CpuSize {
        request_cores: up_to(mean, if mean < 0.1 { 10.0 } else { 50.0 }),
        limit_cores: limit,
        reasoning: format!(
            "mean {mean:.2} cores, busiest second {busiest:.2}; the limit adds half, and is at least 1{held_back}"
        ),
    })
}

impl Sizing {
    /// A `resources:` block to paste, with the reasoning in comments.
    pub fn to_yaml(&self) -> String {
        let cpu = |pick: fn(&CpuSize) -> f64| {
            self.cpu.as_ref().map(|cpu| format!("    cpu: \"{}\"\n", cores(pick(cpu)))).unwrap_or_default()
        };
        let mut yaml = self.subject.as_ref().map(|subject| format!("# {subject}\n")).unwrap_or_default();
        yaml += &crate::render::wrapped(&format!("memory: {}", self.memory.reasoning), "# ");
        yaml.extend(self.cpu.as_ref().map(|cpu| format!("# cpu: {}\n", cpu.reasoning)));
        yaml.extend(self.notes.iter().map(|note| crate::render::wrapped(note, "# ")));
        yaml + &format!(
            "resources:\n  requests:\n    memory: {}\n{}  limits:\n    memory: {}\n{}",
            quantity(self.memory.request_bytes),
            cpu(|cpu| cpu.request_cores),
            quantity(self.memory.limit_bytes),
            cpu(|cpu| cpu.limit_cores),
        )
    }
}
