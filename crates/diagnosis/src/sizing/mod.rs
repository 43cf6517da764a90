//! Requests and limits for a container, from the reports of its runs.

mod caveats;
mod cpu;
mod job;
mod memory;
#[cfg(test)]
mod tests;

pub use cpu::CpuSize;
pub use memory::{MemorySize, Spread};

use crate::evidence::{Advice, Source};
use crate::render::wrapped;
use crate::report::Report;
use crate::text::{CommandLine, Text};
use crate::units::{cores, quantity, size};
use serde::Serialize;
use std::collections::BTreeMap;

/// What `whykilled size` answers for one container.
#[derive(Debug, Serialize)]
pub struct Sizing {
    /// The container, where the reports are a sidecar's.
    pub subject: Option<Text>,
    /// What is enough for any one of its jobs.
    #[serde(flatten)]
    pub size: Size,
    /// Each job by itself.
    pub jobs: Vec<Job>,
}

/// The runs of one command.
#[derive(Debug, Serialize)]
pub struct Job {
    /// The command, with `*` for what changes from run to run. It is empty for a sidecar's container.
    pub command: CommandLine,
    /// What is enough for it.
    #[serde(flatten)]
    pub size: Size,
}

/// What is enough for some runs.
#[derive(Debug, Serialize)]
pub struct Size {
    /// How many reports had figures.
    pub runs: usize,
    /// The memory to ask for.
    pub memory: MemorySize,
    /// The CPU to ask for, if any report measured it.
    pub cpu: Option<CpuSize>,
    /// What to keep in mind.
    pub notes: Vec<String>,
    /// What to change together with the limit, or in its place.
    pub advice: Vec<Advice>,
}

/// Works out a size for each container. A sidecar keeps the reports of all the pod's containers in one state dir.
pub fn for_each_container(reports: Vec<Report>) -> Vec<Sizing> {
    let mut by_subject: BTreeMap<Option<Text>, Vec<Report>> = BTreeMap::new();
    for report in reports {
        let subject = report.evidence.subject.as_deref().filter(|_| report.evidence.source == Source::Watch);
        by_subject.entry(subject.map(Text::line)).or_default().push(report);
    }
    by_subject.into_iter().filter_map(|(subject, reports)| Some(Sizing { subject, ..recommend(&reports)? })).collect()
}

/// Works out a size for one container. There is none if no report has a memory figure.
pub fn recommend(reports: &[Report]) -> Option<Sizing> {
    let measured: Vec<&Report> = reports.iter().filter(|report| memory::need(report).is_some()).collect();
    let mut by_command: BTreeMap<CommandLine, Vec<&Report>> = BTreeMap::new();
    for report in &measured {
        let is_watched = report.evidence.source == Source::Watch;
        let command = if is_watched { CommandLine::default() } else { job::command_of(&report.evidence) };
        by_command.entry(command).or_default().push(report);
    }
    let sized = |(command, runs): (CommandLine, Vec<&Report>)| Some(Job { command, size: Size::of(&runs)? });
    let jobs: Vec<Job> = by_command.into_iter().filter_map(sized).collect();
    let mut size = Size::of(&measured)?;
    // A job that finished says nothing of another that was killed below its peak.
    let highest = jobs.iter().map(|job| &job.size.memory).max_by_key(|memory| memory.limit_bytes)?;
    if highest.limit_bytes > size.memory.limit_bytes {
        size.memory.limit_bytes = highest.limit_bytes;
        size.memory.reasoning.clone_from(&highest.reasoning);
    }
    Some(Sizing { subject: None, size, jobs })
}

impl Sizing {
    /// For each job, a `resources:` block to paste, with the reasoning in comments.
    pub fn to_yaml(&self) -> Vec<String> {
        let title = |job: &Job| {
            let command =
                (self.jobs.len() > 1 && !job.command.is_empty()).then(|| Text::line(&job.command.to_string()));
            self.subject.clone().or(command).map(|title| format!("# {}\n", title.cut(200))).unwrap_or_default()
        };
        self.jobs.iter().map(|job| title(job) + &job.size.to_yaml()).collect()
    }
}

impl Size {
    fn of(reports: &[&Report]) -> Option<Size> {
        let memory = memory::size_of(reports)?;
        let (notes, advice) = (caveats::notes(reports, &memory), caveats::advice(reports, &memory));
        Some(Size { runs: reports.len(), memory, cpu: cpu::size_of(reports), notes, advice })
    }

    fn to_yaml(&self) -> String {
        let spread = self.memory.spread.iter().filter(|spread| spread.runs > 1).map(|spread| {
            let [least, median, most] = [spread.least_bytes, spread.median_bytes, spread.most_bytes].map(size);
            format!("peaks of {} runs: least {least}, median {median}, most {most}", spread.runs)
        });
        let comments = std::iter::once(format!("memory: {}", self.memory.reasoning))
            .chain(spread)
            .chain(self.cpu.iter().map(|cpu| format!("cpu: {}", cpu.reasoning)))
            .chain(self.notes.iter().cloned())
            .chain(self.advice.iter().map(|advice| advice.summary().to_owned()));
        // Stored text may have a line break, and what followed it would be no comment.
        let yaml: String = comments.map(|comment| wrapped(&Text::line(&comment), "# ")).collect();
        let cpu = |pick: fn(&CpuSize) -> f64| {
            self.cpu.as_ref().map(|cpu| format!("    cpu: \"{}\"\n", cores(pick(cpu)))).unwrap_or_default()
        };
        yaml + &format!(
            "resources:\n  requests:\n    memory: {}\n{}  limits:\n    memory: {}\n{}",
            quantity(self.memory.request_bytes),
            cpu(|cpu| cpu.request_cores),
            quantity(self.memory.limit_bytes),
            cpu(|cpu| cpu.limit_cores),
        )
    }
}
