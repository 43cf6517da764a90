//! Decides which workers may run.
//!
//! They are served from the largest down. Each may grow only into room that none before it may need, where those
//! before it are counted on to end one after another. So the first can always finish, and then the second can.

use super::forecast::{Forecast, Sibling, Stage, forecast};
use super::history::History;
use super::worker::{Leave, Worker};
use std::cmp::Reverse;
use std::collections::BTreeMap;

pub(super) struct Plan {
    /// The workers that must wait, the first in line first.
    pub waiting: Vec<u32>,
    /// What a new worker could take before it mattered.
    pub slack_bytes: u64,
    /// What the workers share.
    pub pool_bytes: u64,
}

/// A paused worker is not resumed for less than one part in this many of the pool.
const STRIDES: u64 = 64;

impl Plan {
    /// Room that is enough to resume any worker that has leave.
    pub fn stride_bytes(&self) -> i64 {
        signed(self.pool_bytes / STRIDES)
    }
}

/// What the workers are planned into.
#[derive(Clone, Copy)]
pub(super) struct Means {
    pub now_ms: u64,
    /// What is left below the ceiling. Negative above it.
    pub room_bytes: i64,
    pub cores: u64,
    pub is_outpaced: bool,
}

/// The room as it is handed out.
#[derive(Default)]
struct Account {
    room_bytes: i64,
    /// What is left of that once those served so far have taken what is expected.
    free_bytes: i64,
    /// What must stay free for them by precedent, and what of the room they could need at the worst.
    reserve_bytes: i64,
    insurance_bytes: i64,
    /// What they hold and will give back.
    returning_bytes: i64,
    /// What the finishing workers that have not been served yet still need.
    finishing_bytes: i64,
    busy_count: u64,
}

fn signed(bytes: u64) -> i64 {
    bytes.min(1 << 50) as i64
}

pub(super) fn plan(workers: &BTreeMap<u32, Worker>, history: &History, means: Means) -> Plan {
    let shared_bytes: u64 = workers.values().filter(|each| !each.is_lasting()).map(|each| each.held_bytes).sum();
    let pool_bytes = shared_bytes.saturating_add_signed(means.room_bytes);
    let line = line_up(workers, history, pool_bytes);
    let rations_cores = means.is_outpaced || is_short_of_room(&line, pool_bytes, means.room_bytes);
    let is_fixed = |(worker, forecast): &&(&Worker, Forecast)| !worker.is_paused() && forecast.stage == Stage::Level;
    let finishing = line.iter().filter(|(_, forecast)| forecast.stage == Stage::Finishing);
    let mut account = Account {
        room_bytes: means.room_bytes,
        free_bytes: means.room_bytes,
        finishing_bytes: finishing.map(|(_, forecast)| signed(forecast.expected_bytes)).sum(),
        busy_count: line.iter().filter(is_fixed).filter(|(worker, _)| worker.is_busy()).count() as u64,
        ..Account::default()
    };
    let mut waiting = Vec::new();
    for entry @ (worker, forecast) in &line {
        let (stride_bytes, useful_bytes) = thresholds(worker, forecast, pool_bytes);
        let has_room = match worker.leave {
            Leave::BeyondCeiling => true,
            Leave::BeyondReserves => means.room_bytes >= stride_bytes,
            _ => account.free_for(forecast) >= useful_bytes && account.uninsured_for(forecast) >= stride_bytes,
        };
        let needs_core = worker.is_busy() && !is_fixed(&entry);
        let has_core = !needs_core || !rations_cores || account.busy_count < means.cores || worker.leave > Leave::None;
        let runs = (has_room && has_core) || !worker.can_be_held(means.now_ms);
        waiting.extend((!runs).then_some(worker.pid));
        account.busy_count += u64::from(runs && needs_core);
        account.serve(worker, forecast, runs);
    }
    let slack_bytes = (account.free_bytes - account.reserve_bytes).min(means.room_bytes - account.insurance_bytes);
    Plan { waiting, slack_bytes: slack_bytes.max(0) as u64, pool_bytes }
}

/// Workers of about the same size keep the order in which they came, so that none is passed over for ever.
fn line_up<'a>(workers: &'a BTreeMap<u32, Worker>, history: &History, pool_bytes: u64) -> Vec<(&'a Worker, Forecast)> {
    let mut highest: BTreeMap<&str, Sibling> = BTreeMap::new();
    for worker in workers.values().filter(|worker| !worker.is_parent) {
        let sibling = highest.entry(&worker.name).or_default();
        // Of two that are about equal, the one that has levelled off tells more.
        let has_levelled_off = worker.has_levelled_off();
        let peak_bytes = worker.peak_bytes + if has_levelled_off { worker.peak_bytes / 32 } else { 0 };
        *sibling = Sibling { peak_bytes, has_levelled_off }.max(*sibling);
    }
    let sibling = |worker: &Worker| highest.get(worker.name.as_str()).copied().unwrap_or_default();
    let mut line: Vec<(&Worker, Forecast)> =
        workers.values().map(|worker| (worker, forecast(worker, history, pool_bytes, sibling(worker)))).collect();
    line.sort_by_key(|(worker, _)| (Reverse(worker.held_bytes / (pool_bytes / 16).max(1)), worker.first_ms));
    line
}

/// Workers beyond the number of cores add no speed. So they are the first to wait, as soon as room is in doubt.
fn is_short_of_room(line: &[(&Worker, Forecast)], pool_bytes: u64, room_bytes: i64) -> bool {
    let doubtful_bytes = |(worker, forecast): &(&Worker, Forecast)| match forecast.stage {
        Stage::Uncharted => worker.held_bytes * 2,
        Stage::Early | Stage::Finishing if !forecast.is_sure => worker.held_bytes,
        _ => 0,
    };
    let expected_bytes: i64 = line.iter().map(|(_, forecast)| signed(forecast.expected_bytes)).sum();
    // Those that were let go together would be paused together again, each holding a little more.
    let waits_in_doubt = line.iter().any(|entry| entry.0.is_paused() && doubtful_bytes(entry) > 0);
    waits_in_doubt || expected_bytes > room_bytes || line.iter().map(doubtful_bytes).sum::<u64>() > pool_bytes / 4
}

/// The room that it takes to run at all, and to be of use. Starting takes more than going on, or a worker would be
/// paused again at once.
fn thresholds(worker: &Worker, forecast: &Forecast, pool_bytes: u64) -> (i64, i64) {
    if worker.is_admitted && !worker.is_paused() {
        return (1, 1);
    }
    let stride_bytes = (pool_bytes / STRIDES).min(forecast.expected_bytes).max(1);
    (signed(stride_bytes), signed(stride_bytes.max(forecast.least_useful_bytes)))
}

impl Account {
    /// The room for it if all goes as it has before.
    fn free_for(&self, forecast: &Forecast) -> i64 {
        self.free_bytes
            - match forecast.stage {
                // Nobody knows where it ends, so those that are about to end go first.
                Stage::Uncharted => self.reserve_bytes.max(self.finishing_bytes),
                Stage::Early | Stage::Finishing => self.reserve_bytes,
                Stage::Level => 0,
            }
    }

    /// The room for it if one before it turns out far larger. One that will soon end is no danger to that one.
    fn uninsured_for(&self, forecast: &Forecast) -> i64 {
        match forecast.stage {
            Stage::Uncharted | Stage::Early => self.room_bytes - self.insurance_bytes,
            Stage::Finishing | Stage::Level => i64::MAX,
        }
    }

    fn serve(&mut self, worker: &Worker, forecast: &Forecast, runs: bool) {
        let granted_bytes = signed(forecast.expected_bytes).min(self.free_for(forecast)).max(0) * i64::from(runs);
        self.free_bytes -= granted_bytes;
        let coming_bytes = self.returning_bytes + self.room_bytes - self.free_bytes;
        self.reserve_bytes = self.reserve_bytes.max(signed(forecast.precedent_bytes) - coming_bytes);
        self.insurance_bytes = self.insurance_bytes.max(signed(forecast.worst_bytes) - self.returning_bytes);
        self.returning_bytes += if worker.is_lasting() { 0 } else { signed(worker.held_bytes) };
        if forecast.stage == Stage::Finishing {
            self.finishing_bytes -= signed(forecast.expected_bytes);
        }
    }
}
