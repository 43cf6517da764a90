//! Keeps account of the pauses for the report: who waited, what that cost, and what would have made it needless.

use super::worker::Worker;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use whykilled_diagnosis::evidence::{Fit, HeldBack, Pause};
use whykilled_diagnosis::text::{KnownSecrets, Text};

const PAUSES_KEPT: usize = 200;
const PEAKS_KEPT: usize = 1024;
const NAMES_KEPT: usize = 64;

#[derive(Default)]
pub(super) struct PauseLog {
    /// The pid, the raw name, the start and the end of the longest pauses that are over.
    pauses: Vec<(u32, String, u64, u64)>,
    /// For each program, how many of its workers that have ended were paused, and the highest of their peaks.
    held_back: BTreeMap<String, (u32, u64)>,
    pause_count: u64,
    holding_ms: u64,
    lost_ms: f64,
    most_workers: usize,
    /// The peaks of the workers that have ended, the highest first.
    peaks: Vec<u64>,
    /// The most that counted against the limit outside the workers.
    most_other_bytes: u64,
}

impl PauseLog {
    /// Accounts for the time that has passed with the workers as they are.
    pub fn pass(&mut self, passed_ms: u64, workers: &BTreeMap<u32, Worker>, cores: u64) {
        let (paused, running): (Vec<&Worker>, Vec<&Worker>) = workers
            .values()
            .filter(|worker| worker.is_paused() || !worker.is_parent)
            .partition(|each| each.is_paused());
        if paused.is_empty() {
            return;
        }
        // Jobs that use a core could not have gone faster than the cores allow. Jobs that sleep could all have run.
        let busy_count = running.iter().filter(|worker| worker.is_busy()).count() as u64;
        let (did, could) = match busy_count {
            0 => (running.len() as u64, (running.len() + paused.len()) as u64),
            _ => (busy_count.min(cores), (busy_count + paused.len() as u64).min(cores)),
        };
        self.holding_ms += passed_ms;
        self.lost_ms += passed_ms as f64 * (1.0 - did as f64 / could.max(1) as f64);
    }

    pub fn note_crowd(&mut self, worker_count: usize, other_bytes: u64) {
        self.most_workers = self.most_workers.max(worker_count);
        self.most_other_bytes = self.most_other_bytes.max(other_bytes);
    }

    /// To be called before a worker's pause ends.
    pub fn note_pause(&mut self, worker: &Worker, now_ms: u64) {
        self.pauses.extend(worker.paused_ms.map(|from_ms| (worker.pid, worker.name.clone(), from_ms, now_ms)));
        self.pause_count += 1;
        if self.pauses.len() >= 2 * PAUSES_KEPT {
            keep_longest(&mut self.pauses);
        }
    }

    pub fn note_ended(&mut self, worker: &Worker) {
        self.peaks.insert(self.peaks.partition_point(|peak| *peak > worker.peak_bytes), worker.peak_bytes);
        self.peaks.truncate(PEAKS_KEPT);
        count_if_held_back(&mut self.held_back, worker);
    }

    pub fn evidence(&self, workers: &BTreeMap<u32, Worker>, now_ms: u64, secrets: &KnownSecrets) -> Fit {
        let text = |name: &str| Text::line(&secrets.mask(name));
        let (mut pauses, mut held_back, mut peaks) = (self.pauses.clone(), self.held_back.clone(), self.peaks.clone());
        for worker in workers.values() {
            pauses.extend(worker.paused_ms.map(|from_ms| (worker.pid, worker.name.clone(), from_ms, now_ms)));
            count_if_held_back(&mut held_back, worker);
            peaks.push(worker.peak_bytes);
        }
        keep_longest(&mut pauses);
        pauses.sort_by_key(|(pid, _, from_ms, _)| (*from_ms, *pid));
        peaks.sort_unstable_by_key(|peak| Reverse(*peak));
        let program =
            |(name, (count, peak_bytes)): (String, (u32, u64))| HeldBack { name: text(&name), count, peak_bytes };
        let mut held_back: Vec<HeldBack> = held_back.into_iter().map(program).collect();
        held_back.sort_by_key(|program| Reverse(program.peak_bytes));
        let pause =
            |(pid, name, from_ms, to_ms): (u32, String, u64, u64)| Pause { pid, name: text(&name), from_ms, to_ms };
        Fit {
            held_back,
            pauses: pauses.into_iter().map(pause).collect(),
            pause_count: self.pause_count + workers.values().filter(|worker| worker.is_paused()).count() as u64,
            holding_ms: self.holding_ms,
            lost_ms: self.lost_ms as u64,
            most_workers: self.most_workers as u32,
            unheld_peak_bytes: peaks.iter().take(self.most_workers).sum::<u64>() + self.most_other_bytes,
            ..Fit::default()
        }
    }
}

fn keep_longest(pauses: &mut Vec<(u32, String, u64, u64)>) {
    pauses.sort_by_key(|(_, _, from_ms, to_ms)| Reverse(to_ms.saturating_sub(*from_ms)));
    pauses.truncate(PAUSES_KEPT);
}

fn count_if_held_back(held_back: &mut BTreeMap<String, (u32, u64)>, worker: &Worker) {
    if worker.was_paused && (held_back.len() < NAMES_KEPT || held_back.contains_key(&worker.name)) {
        let (count, peak_bytes) = held_back.entry(worker.name.clone()).or_default();
        (*count, *peak_bytes) = (count.saturating_add(1), worker.peak_bytes.max(*peak_bytes));
    }
}
