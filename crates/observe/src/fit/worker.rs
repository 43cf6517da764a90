//! One process that holds enough memory to be worth scheduling, and how it has grown.

use super::Process;
use crate::snapshot::RunState;
use whykilled_diagnosis::units::MIB;

/// Memory that rises by less is noise.
const RISE_BYTES: u64 = MIB / 4;
/// A worker counts as rising, or as using a core, for this long after it was seen to.
const RISING_MS: u64 = 250;
const BUSY_MS: u64 = 100;
/// Whoever had stopped a worker may have continued it after this long.
const REFUSED_MS: u64 = 250;
/// No worker has levelled off before it has worked this long without growing.
const LEAST_FLAT_MS: u64 = 40;

/// What the scheduler has granted a worker that had to wait too long, in rising order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Leave {
    #[default]
    None,
    /// It may run although the cores are taken.
    BeyondCores,
    /// It may use the room that is kept for others, who seem to be waiting for it.
    BeyondReserves,
    /// It may grow until the guard stops the run.
    BeyondCeiling,
}

#[derive(Default)]
pub(super) struct Worker {
    pub pid: u32,
    pub name: String,
    pub first_ms: u64,
    pub held_bytes: u64,
    pub peak_bytes: u64,
    /// Whether another worker descends from it, so that it will not end first.
    pub is_parent: bool,
    /// Whether a plan has let it run.
    pub is_admitted: bool,
    /// Until when no pause is tried, after one was refused.
    out_of_reach_ms: u64,
    pub leave: Leave,
    /// When it got that leave.
    pub left_ms: u64,
    pub was_paused: bool,
    /// Set if it may have spent part of its life waiting for a paused worker. Then its times say nothing.
    pub was_kept_waiting: bool,
    pub paused_ms: Option<u64>,
    /// How long it has been paused since any worker that it waits for made progress.
    pub waited_ms: u64,
    /// Its own clock, which stands still while it is paused or waits for a core.
    pub worked_ms: u64,
    /// When its peak last grew, by that clock, and to what.
    grown: (u64, u64),
    /// Two earlier times by that clock, with its peak then, the older first.
    marks: [(u64, u64); 2],
    /// The least that it has held since it last rose, and when it did.
    low_bytes: u64,
    rose_ms: Option<u64>,
    /// When it last used CPU time.
    ran_ms: u64,
    is_runnable: bool,
    /// The time of its last state, and its CPU time then.
    state: Option<(u64, u64)>,
    was_signalled: bool,
}

impl Worker {
    pub fn new(process: &Process<'_>, now_ms: u64) -> Worker {
        let Process { pid, name, .. } = *process;
        Worker {
            pid,
            name: name.to_owned(),
            first_ms: now_ms,
            rose_ms: Some(now_ms),
            ran_ms: now_ms,
            is_runnable: true,
            ..Worker::default()
        }
    }

    /// Takes its size, and returns whether its peak has grown by enough to count as progress.
    pub fn note_size(&mut self, held_bytes: u64, now_ms: u64) -> bool {
        (self.held_bytes, self.peak_bytes) = (held_bytes, self.peak_bytes.max(held_bytes));
        if held_bytes >= self.low_bytes + RISE_BYTES {
            (self.low_bytes, self.rose_ms) = (held_bytes, Some(now_ms));
        }
        self.low_bytes = self.low_bytes.min(held_bytes);
        let has_grown = self.peak_bytes >= self.grown.1 + (self.grown.1 / 32).max(MIB);
        if has_grown {
            self.grown = (self.worked_ms, self.peak_bytes);
        }
        has_grown
    }

    /// Takes its state, and returns whether a signal has just begun to wait for it.
    pub fn note_state(&mut self, state: &RunState, now_ms: u64) -> bool {
        if let Some((then_ms, cpu_ms)) = self.state.replace((now_ms, state.cpu_ms)).filter(|_| !self.is_paused()) {
            let (passed_ms, used_ms) = (now_ms.saturating_sub(then_ms), state.cpu_ms.saturating_sub(cpu_ms));
            if used_ms > 0 {
                self.ran_ms = now_ms;
            }
            // The state is only the main thread's, so the other threads show only in the CPU time.
            self.is_runnable = state.is_runnable || (state.has_threads && now_ms < self.ran_ms + BUSY_MS);
            self.worked_ms += if self.is_runnable || state.is_stopped { used_ms.min(passed_ms) } else { passed_ms };
            if self.worked_ms >= self.marks[1].0 + (self.marks[1].0 / 4).max(LEAST_FLAT_MS) {
                self.marks = [self.marks[1], (self.worked_ms, self.peak_bytes)];
            }
        }
        !std::mem::replace(&mut self.was_signalled, state.is_signalled) && state.is_signalled
    }

    pub fn pause(&mut self, now_ms: u64) {
        (self.paused_ms, self.waited_ms, self.was_paused) = (Some(now_ms), 0, true);
    }

    /// Takes back a pause that did not happen.
    pub fn put_out_of_reach(&mut self, now_ms: u64) {
        (self.paused_ms, self.was_paused, self.out_of_reach_ms) = (None, false, now_ms + REFUSED_MS);
    }

    /// Whether it has stayed small, or was a fork that only shared its parent's memory and now runs another program.
    pub fn has_turned_out_small(&self, process: &Process<'_>, least_bytes: u64) -> bool {
        let has_shrunk = process.name != self.name && process.held_bytes < self.peak_bytes / 2;
        has_shrunk || (self.has_levelled_off() && self.peak_bytes.max(process.held_bytes) < least_bytes)
    }

    /// It must rise again before it can be paused again, so that it gets to do something.
    pub fn resume(&mut self, now_ms: u64) {
        (self.paused_ms, self.rose_ms, self.low_bytes) = (None, None, self.held_bytes);
        (self.ran_ms, self.is_runnable) = (now_ms, true);
        self.state = self.state.map(|(_, cpu_ms)| (now_ms, cpu_ms));
    }

    pub fn is_paused(&self) -> bool {
        self.paused_ms.is_some()
    }

    /// Whether a pause would keep it from taking more.
    pub fn can_be_held(&self, now_ms: u64) -> bool {
        let is_rising = self.rose_ms.is_some_and(|rose_ms| now_ms < rose_ms + RISING_MS);
        self.is_paused() || (is_rising && now_ms >= self.out_of_reach_ms)
    }

    /// Whether it uses a core, or would if it were resumed.
    pub fn is_busy(&self) -> bool {
        self.is_paused() || self.is_runnable
    }

    /// How long it grew for.
    pub fn growing_ms(&self) -> u64 {
        self.grown.0
    }

    /// How long it has worked since then.
    pub fn flat_ms(&self) -> u64 {
        self.worked_ms - self.grown.0
    }

    pub fn has_levelled_off(&self) -> bool {
        self.flat_ms() >= (self.growing_ms() / 4).max(LEAST_FLAT_MS)
    }

    /// Whether it only waits for its children, and so holds its memory until they have ended.
    pub fn is_lasting(&self) -> bool {
        self.is_parent && self.has_levelled_off()
    }

    /// How much it would grow in this much more work, at the rate of the latest part of its life.
    pub fn growth_in(&self, work_ms: u64) -> u64 {
        let [(then_ms, then_bytes), _] = self.marks;
        (self.peak_bytes.saturating_sub(then_bytes) / (self.worked_ms - then_ms).max(10)).saturating_mul(work_ms)
    }
}
