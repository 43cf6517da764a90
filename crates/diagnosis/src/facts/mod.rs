//! Evidence, with the figures and names that the rules and the renderers share worked out once.

mod advice;
pub mod kubectl;
mod leak;
pub mod next_limit;
mod parallel_workers;
pub mod process_state;
mod terraform_plan;
pub mod trend;

use crate::codes::{PeakSource, Scope};
use crate::evidence::{Evidence, MemoryCgroup, Process, Rlimits};
use crate::linux::{SIGTERM, is_crash_signal};
use crate::signs::{Meaning, Shown};
use crate::text::CommandLine;
use crate::tools::{Phase, Tool};

/// A descendant that died longer than this before the end does not explain the end.
const AFTERMATH_MS: u64 = 5000;

/// Programs that often replace themselves with the real one, which the run is then named after.
const LAUNCHERS: &[&str] = &[
    "env", "sh", "bash", "dash", "nice", "ionice", "nohup", "stdbuf", "taskset", "prlimit", "choom", "chrt", "setpriv",
];

/// A memory limit, and whose it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Limit {
    pub bytes: Option<u64>,
    pub scope: Scope,
}

pub(crate) struct Facts<'a> {
    pub evidence: &'a Evidence,
    /// The tightest memory limit.
    pub limit: Option<Limit>,
    /// The best figure for the tree's peak, and its source.
    pub peak: Option<(u64, PeakSource)>,
}

impl<'a> Facts<'a> {
    pub fn new(evidence: &'a Evidence) -> Facts<'a> {
        Facts { evidence, limit: tightest_limit(evidence), peak: best_peak(evidence) }
    }

    pub fn cgroup(&self) -> Option<&'a MemoryCgroup> {
        self.evidence.cgroup.as_ref()
    }

    pub fn limit_bytes(&self) -> Option<u64> {
        self.limit?.bytes
    }

    /// With no cgroup to read, "not its own limit" only means that no limit was seen.
    pub fn is_unseen(&self, limit: Limit) -> bool {
        limit.scope == Scope::Outer && self.cgroup().is_none()
    }

    pub fn peak_bytes(&self) -> Option<u64> {
        self.peak.map(|(bytes, _)| bytes)
    }

    /// What counted against the tightest limit when last seen, neighbours included.
    pub fn used_of_limit(&self) -> Option<(u64, u64)> {
        let limit = self.limit?;
        let tree = self.evidence.memory.timeline.last().map(|sample| sample.bytes);
        let cgroup = self.cgroup().and_then(|cgroup| cgroup.held_bytes).filter(|_| limit.scope != Scope::Guard);
        Some((cgroup.max(tree)?, limit.bytes?))
    }

    pub fn throttled_ratio(&self) -> Option<f64> {
        let cpu = &self.evidence.cpu;
        let periods = cpu.periods.filter(|periods| *periods > 0)?;
        Some((cpu.throttled_periods? as f64 / periods as f64).min(1.0))
    }

    fn has_launcher(&self) -> bool {
        self.evidence.command.program().is_some_and(|program| LAUNCHERS.contains(&program))
    }

    /// The command, or what it replaced itself with if it was only a launcher.
    fn launched(&self) -> &'a CommandLine {
        let own = self.evidence.root().map(|root| &root.command);
        own.filter(|command| self.has_launcher() && !command.is_empty()).unwrap_or(&self.evidence.command)
    }

    /// What to call the whole run: `pip`, or a container's name.
    pub fn name(&self) -> String {
        let evidence = self.evidence;
        let command = self.launched();
        let tool = Tool::run_by(command).filter(|tool| tool.names_itself()).map(|tool| tool.name);
        let own_name = evidence.root().map(|root| root.name.as_str());
        // A program that dies between two samples leaves only its name, beside the launcher's arguments.
        let is_unseen = self.has_launcher() && *command == evidence.command;
        let program = tool.or(own_name.filter(|_| is_unseen)).or(command.program()).or(own_name);
        evidence.subject.as_deref().or(program).unwrap_or("the process").to_owned()
    }

    /// The descendants that ended shortly before the run did, the latest first.
    pub fn last_deaths(&self) -> Vec<&'a Process> {
        let evidence = self.evidence;
        let end = evidence.elapsed_ms.unwrap_or(0);
        let died_lately =
            |process: &&Process| process.gone_ms.is_some_and(|gone| end.saturating_sub(gone) <= AFTERMATH_MS);
        let mut deaths: Vec<&Process> =
            evidence.processes.iter().filter(|process| Some(process.pid) != evidence.pid).filter(died_lately).collect();
        deaths.sort_by_key(|process| std::cmp::Reverse(process.gone_ms));
        deaths
    }

    /// Whether the run failed with a death by `signal`, and the process if that is known:
    /// the command itself, or a descendant shortly before it.
    pub fn ended_by(&self, signal: i32) -> Option<Option<&'a Process>> {
        if self.evidence.exit_signal == Some(signal) {
            return Some(self.evidence.root());
        }
        let seen = self.last_deaths().into_iter().find(|process| process.signal == Some(signal));
        let passed_on = self.evidence.exit_code == Some(128 + signal);
        (passed_on || (seen.is_some() && self.failed_by_itself())).then_some(seen)
    }

    /// Whether it ended badly, by its own program's idea of its exit code.
    pub fn failed(&self) -> bool {
        self.evidence.failed() && !self.is_plan_with_changes() && !self.is_dismissed_plugin()
    }

    /// Whether it is a plugin that ended by a SIGTERM to its shim, which is how a host recycles one.
    pub fn is_dismissed_plugin(&self) -> bool {
        let evidence = self.evidence;
        evidence.plugin.is_some()
            && evidence.stop.is_none()
            && evidence.signals.iter().any(|received| received.signal == SIGTERM)
            && (evidence.exit_signal == Some(SIGTERM) || evidence.exit_code == Some(128 + SIGTERM))
    }

    /// Whether it failed of its own accord. After a signal from outside, what it printed earlier is no cause.
    pub fn failed_by_itself(&self) -> bool {
        let evidence = self.evidence;
        self.failed() && evidence.stop.is_none() && evidence.exit_signal.is_none_or(is_crash_signal)
    }

    /// The signs in its output that bear on its end, the latest first. A run that did not fail by itself has none.
    pub fn signs(&self) -> impl Iterator<Item = Shown<'a>> + use<'a> {
        let counts = self.failed_by_itself();
        self.evidence
            .output
            .signs
            .iter()
            .rev()
            .filter(move |seen| counts && !seen.survived)
            .filter_map(|seen| seen.shown())
    }

    /// Those with this meaning.
    pub fn signs_of(&self, meaning: Meaning) -> impl Iterator<Item = Shown<'a>> + use<'a> {
        self.signs().filter(move |shown| shown.seen.meaning() == Some(meaning))
    }

    /// The latest of those.
    pub fn sign(&self, meaning: Meaning) -> Option<Shown<'a>> {
        self.signs_of(meaning).next()
    }

    /// The line of that sign.
    pub fn said(&self, meaning: Meaning) -> Option<&'a str> {
        self.sign(meaning).map(|shown| shown.seen.line.as_str())
    }

    /// The tightest value of one resource limit in the tree: a script may lower it for its children.
    pub fn rlimit(&self, pick: impl Fn(&Rlimits) -> Option<u64>) -> Option<u64> {
        let all = self.evidence.processes.iter().map(|process| &process.rlimits).chain([&self.evidence.rlimits]);
        all.filter_map(pick).min()
    }

    /// The tools at work, from the command down to `process`, or down to every known process.
    pub fn tools(&self, process: Option<&Process>) -> Vec<&'static Tool> {
        let evidence = self.evidence;
        let parent = |child: &&Process| evidence.process(child.parent_pid?);
        let line: Vec<&Process> = match process {
            // The bound guards against a loop in stored evidence.
            Some(process) => std::iter::successors(Some(process), parent).take(32).collect(),
            None => evidence.processes.iter().rev().collect(),
        };
        let below = line
            .iter()
            .rev()
            .filter_map(|process| Tool::run_by(&process.command).or_else(|| Tool::named(&process.name)));
        Tool::run_by(&evidence.command).into_iter().chain(below).collect()
    }

    /// The stage that the outermost known tool had reached.
    pub fn phase(&self) -> Option<&'static Phase> {
        let latest = |tool: &Tool| self.evidence.output.notable.iter().rev().find_map(|line| tool.phase_of(line));
        self.tools(None).into_iter().find_map(latest)
    }

    /// The same as part of a sentence: ` while building a wheel`.
    pub fn during(&self) -> String {
        self.phase().map(|phase| format!(" while {}", phase.doing)).unwrap_or_default()
    }
}

fn tightest_limit(evidence: &Evidence) -> Option<Limit> {
    let levels = evidence.cgroup.iter().flat_map(|cgroup| cgroup.levels.iter().enumerate());
    levels
        .filter_map(|(depth, level)| Some((level.limit_bytes?, Scope::at_depth(depth))))
        .chain(evidence.memory.budget_bytes.map(|bytes| (bytes, Scope::Guard)))
        .min_by_key(|(bytes, _)| *bytes)
        .map(|(bytes, scope)| Limit { bytes: Some(bytes), scope })
}

/// Each figure is a lower bound, so the highest is the best. A kernel figure that comes close to the
/// sampled one vouches for it, and is named as the source.
fn best_peak(evidence: &Evidence) -> Option<(u64, PeakSource)> {
    let memory = &evidence.memory;
    let figures = [
        (memory.cgroup_peak_bytes, PeakSource::Cgroup),
        (memory.high_water_bytes, PeakSource::Rusage),
        (memory.sampled_peak_bytes, PeakSource::Sampled),
    ];
    let best = figures.iter().filter_map(|(bytes, _)| *bytes).max().filter(|best| *best > 0)?;
    let (_, source) = figures.iter().find(|(bytes, _)| bytes.is_some_and(|bytes| bytes >= best - best / 20))?;
    // RSS is counted in batches, and processes are read one after another, so it can add up to a little too much.
    let limits = evidence.cgroup.iter().flat_map(|cgroup| &cgroup.levels).filter_map(|level| level.limit_bytes);
    Some((limits.filter(|limit| *limit >= best - best / 10).fold(best, u64::min), *source))
}
