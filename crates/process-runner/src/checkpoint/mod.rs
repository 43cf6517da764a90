//! Evidence written ahead, for when the kernel kills us together with the command.

mod destination;
mod termination_log;

use crate::mount_thread;
use crate::options::Options;
use destination::Destination;
use std::sync::Arc;
use std::time::Duration;
use termination_log::TerminationLog;
use whykilled_diagnosis::units::MIB;
use whykilled_diagnosis::{Cause, Report};
use whykilled_observe::track::Headroom;
use whykilled_store::StateDir;

/// A checkpoint is never older than this, so that its time says when the run was last alive.
const OLDEST_MS: u64 = 5000;
/// How long the outcome waits for a mount that is slow to answer.
const LAST_WRITE: Duration = Duration::from_secs(5);

/// The figures whose change makes a checkpoint worth writing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Situation {
    pub now_ms: u64,
    pub held_bytes: u64,
    pub headroom: Option<Headroom>,
    /// Changes with the output.
    pub progress: u64,
    /// Whether the cgroup's memory counters have just changed.
    pub alarmed: bool,
}

/// The places that a run writes ahead to. A place that fails is warned of once.
#[derive(Default)]
pub(crate) struct Checkpoints {
    termination_log: Option<Destination<TerminationLog>>,
    state_dir: Option<Destination<StateDir>>,
    interrupted: Vec<Report>,
    last: Option<Situation>,
    cost: Duration,
    pub warnings: Vec<String>,
}

impl Checkpoints {
    pub fn open(options: &Options) -> Checkpoints {
        let mut warnings = Vec::new();
        let mut warn = |what: &str, path: &std::path::Path, error: std::io::Error| {
            warnings.push(format!("cannot use the {what} {}: {error}", path.display()))
        };
        let termination_log = options
            .termination_log
            .as_ref()
            .and_then(|path| TerminationLog::open(path).map_err(|error| warn("termination log", path, error)).ok());
        let state_dir = options
            .state_dir
            .as_ref()
            .and_then(|path| StateDir::open(path).map_err(|error| warn("state dir", path, error)).ok());
        let found = state_dir.as_ref().map(StateDir::recover).unwrap_or_default();
        warnings.extend(found.warnings.into_iter().take(3));
        let directory_may_hang = || options.state_dir.iter().flat_map(std::fs::File::open).any(mount_thread::may_hang);
        Checkpoints {
            termination_log: termination_log.map(|log| Destination::new("termination log", log.may_hang(), log)),
            state_dir: state_dir.map(|state| Destination::new("state dir", directory_may_hang(), state)),
            interrupted: found.reports.into_iter().filter(|report| *report.cause() != Cause::OK).collect(),
            warnings,
            ..Checkpoints::default()
        }
    }

    /// The earlier runs that were cut off and have not been reported yet.
    pub fn interrupted(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.interrupted)
    }

    pub fn is_in_use(&self) -> bool {
        self.termination_log.is_some() || self.state_dir.is_some()
    }

    pub fn keeps_every_report(&self) -> bool {
        self.state_dir.is_some()
    }

    /// Whether enough has changed. The less room there is, the less has to.
    pub fn is_due(&self, now: &Situation) -> bool {
        if !self.is_in_use() {
            return false;
        }
        let Some(last) = &self.last else { return true };
        let age_ms = now.now_ms.saturating_sub(last.now_ms);
        let held =
            |situation: &Situation| situation.headroom.map_or(situation.held_bytes, |headroom| headroom.held_bytes);
        let moved = held(now).abs_diff(held(last));
        let is_tight = now.headroom.is_some_and(|headroom| headroom.room_bytes < headroom.limit_bytes / 2);
        if let Some(headroom) = now.headroom.filter(|_| is_tight)
            && (moved > (headroom.room_bytes / 4).max(MIB / 2)
                || (now.alarmed && (moved > 0 || now.progress != last.progress) && age_ms >= 5))
        {
            return true;
        }
        let has_news = now.alarmed || now.progress != last.progress || moved > (held(last) / 10).max(2 * MIB);
        // Routine writes get a small share of our time, and come sooner in a young run.
        let pause_ms = (now.now_ms / 4).min(if is_tight { 250 } else { 1000 }).max((self.cost * 20).as_millis() as u64);
        age_ms >= if has_news { pause_ms.min(OLDEST_MS) } else { OLDEST_MS }
    }

    /// `cost` is what it took to make the report.
    pub fn write(&mut self, report: &Report, situation: Situation, cost: Duration) {
        let started = std::time::Instant::now();
        let report = Arc::new(report.clone());
        if let Some(place) = &mut self.termination_log {
            let report = Arc::clone(&report);
            self.warnings.extend(place.write_unless_busy(move |log| log.write(Some(&report))));
        }
        if let Some(place) = &mut self.state_dir {
            self.warnings.extend(place.write_unless_busy(move |state| state.write_checkpoint(&report)));
        }
        (self.last, self.cost) = (Some(situation), cost + started.elapsed());
    }

    /// Stores the report of a descendant's death.
    pub fn write_loss(&mut self, report: &Report) {
        if let Some(place) = &mut self.state_dir {
            let report = report.clone();
            self.warnings.extend(place.write_later(move |state| state.write_loss(&report)));
        }
    }

    /// Replaces the checkpoints with the outcome. A run that went well leaves nothing in the termination log.
    pub fn finish(&mut self, report: Option<&Report>) {
        if let Some(place) = &mut self.termination_log {
            let failure = report.filter(|report| *report.cause() != Cause::OK).cloned();
            self.warnings.extend(place.write_and_wait(LAST_WRITE, move |log| log.write(failure.as_ref())));
        }
        if let Some((place, report)) = self.state_dir.as_mut().zip(report) {
            let report = report.clone();
            self.warnings.extend(place.write_and_wait(LAST_WRITE, move |state| state.write_report(&report)));
        }
    }
}
