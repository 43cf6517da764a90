//! Where a Go program's memory is: its own figures, held against the kernel's and against the limit.

use super::history::{self, Climb, Trend};
use crate::codes::Scope;
use crate::evidence::{GoProgram, GoSample, Holder};
use crate::facts::Facts;
use crate::rules::{oom_blame, oom_limit};
use crate::units::MIB;

const LEAST_SAMPLES: usize = 3;
/// Older figures say nothing of now. A quiet program is read every 15 s, and one with a slow page every minute.
const FRESH_MS: u64 = 90_000;
/// Below this, every Go program's memory is mostly the runtime's own.
const LEAST_BYTES: u64 = 16 * MIB;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    HeapGrowth {
        climb: Climb,
        is_lasting: bool,
    },
    GoroutineGrowth {
        climb: Climb,
        is_lasting: bool,
    },
    /// A steady live heap, beside which there is little garbage, or no room for any.
    Live,
    /// A steady live heap that fits, and garbage that is or will be much of the memory.
    Garbage,
    /// Most of the memory is not the Go runtime's.
    Outside,
    Undecided,
}

/// The memory that the Go runtime knows nothing of.
pub(super) struct Outside {
    /// In the process itself: C code's, or mapped by hand.
    pub native_bytes: u64,
    pub other_processes_bytes: u64,
    pub tmpfs_bytes: u64,
}

impl Outside {
    pub fn total(&self) -> u64 {
        self.native_bytes.saturating_add(self.other_processes_bytes).saturating_add(self.tmpfs_bytes)
    }
}

pub(super) struct Reading<'a> {
    pub go: &'a GoProgram,
    pub last: &'a GoSample,
    pub shape: Shape,
    /// The best figure for the live heap.
    pub live_bytes: u64,
    /// The most that the runtime would need with no garbage at all.
    pub need_bytes: u64,
    pub outside: Outside,
    /// All the memory in question.
    pub used_bytes: u64,
    /// The container's own limit, unless it was another that killed.
    pub limit_bytes: Option<u64>,
    /// Whether something was killed or stopped for memory.
    pub was_killed: bool,
}

impl<'a> Reading<'a> {
    /// `None` if the figures are too few or too old to go by.
    pub fn of(facts: &Facts<'a>) -> Option<Reading<'a>> {
        let evidence = facts.evidence;
        let go = evidence.go.as_deref().filter(|go| go.samples.len() >= LEAST_SAMPLES)?;
        let last =
            go.samples.last().filter(|last| evidence.elapsed_ms.unwrap_or(0).saturating_sub(last.at_ms) <= FRESH_MS)?;
        let hit = oom_blame::blame(facts).map(|blame| oom_limit::limit_hit(facts, blame.record));
        let was_killed = hit.is_some() || evidence.stop.is_some();
        let limit_bytes = hit.or(facts.limit).filter(|limit| limit.scope == Scope::Own).and_then(|limit| limit.bytes);
        let in_cgroup = if was_killed { limit_bytes } else { facts.used_of_limit().map(|(used, _)| used) };
        // What else is in a shared cgroup matters only once that is nearly full.
        let is_exclusive = facts.cgroup().is_some_and(|cgroup| cgroup.exclusive);
        let in_cgroup = in_cgroup.zip(limit_bytes).filter(|(used, limit)| is_exclusive || *used >= limit / 4 * 3);
        let outside = outside(facts, go, last, in_cgroup.is_some());
        let seen_bytes = last.runtime_bytes.min(last.held_bytes).saturating_add(outside.total());
        let at_death = evidence.process(go.pid).and_then(|process| process.held_bytes).filter(|_| was_killed);
        let used_bytes = in_cgroup.map(|(used, _)| used).or(at_death).unwrap_or(0).max(seen_bytes);
        let live_bytes = history::live(go, last);
        let mut reading = Reading {
            go,
            last,
            shape: Shape::Undecided,
            live_bytes,
            need_bytes: with_overhead(last, live_bytes),
            outside,
            used_bytes,
            limit_bytes,
            was_killed,
        };
        let trend = history::trend(go);
        if let Trend::Steady { most_bytes, .. } = trend {
            reading.need_bytes = with_overhead(last, most_bytes);
        }
        // Memory that came after the last sample could be of any kind.
        let has_outrun_samples = used_bytes - seen_bytes > used_bytes / 4;
        reading.shape = reading.shape(trend, has_outrun_samples);
        Some(reading)
    }

    fn shape(&self, trend: Trend, has_outrun_samples: bool) -> Shape {
        let is_outside = self.outside.total() >= (self.used_bytes / 2).max(LEAST_BYTES);
        match trend {
            _ if is_outside && self.is_full() => Shape::Outside,
            _ if has_outrun_samples && self.is_full() => Shape::Undecided,
            Trend::Heap { climb, is_lasting } if is_lasting || !is_outside => Shape::HeapGrowth { climb, is_lasting },
            Trend::Goroutines { climb, is_lasting } if is_lasting || !is_outside => {
                Shape::GoroutineGrowth { climb, is_lasting }
            }
            _ if is_outside => Shape::Outside,
            Trend::Steady { least_bytes, .. } if self.used_bytes >= LEAST_BYTES => {
                self.steady(with_overhead(self.last, least_bytes))
            }
            _ => Shape::Undecided,
        }
    }

    fn steady(&self, least_need_bytes: u64) -> Shape {
        let has_garbage = |need_bytes: u64| self.go_bytes() / 4 * 3 >= need_bytes || self.collects_too_late();
        // Killed though the collector was told in time: then it is not for want of collecting.
        let has_failed_anyway = self.was_killed && self.is_held_back();
        if self.fits(self.need_bytes) && has_garbage(self.need_bytes) && !has_failed_anyway {
            Shape::Garbage
        } else if !self.fits(least_need_bytes) || !(has_garbage(least_need_bytes) || self.is_full()) {
            Shape::Live
        } else {
            Shape::Undecided
        }
    }

    /// What the runtime holds. It counts pages that it has not touched yet, and the kernel does not.
    pub fn go_bytes(&self) -> u64 {
        self.last.runtime_bytes.min(self.last.held_bytes)
    }

    /// Whether the limit has been reached, or nearly.
    pub fn is_full(&self) -> bool {
        self.was_killed || self.limit_bytes.is_some_and(|limit| self.used_bytes >= limit / 10 * 9)
    }

    /// Whether the heap would reach the limit before the next collection is due.
    pub fn collects_too_late(&self) -> bool {
        let at_goal = with_overhead(self.last, self.last.goal_bytes).saturating_add(self.outside.total());
        self.limit_bytes.is_some_and(|limit| at_goal >= limit)
    }

    /// The GOMEMLIMIT for a container's limit. The rest is for the program's code, and for the collector's lag.
    pub fn setting_for(&self, limit_bytes: u64) -> u64 {
        limit_bytes.saturating_sub(self.outside.total()) / 100 * 85
    }

    /// Whether the collector could keep this much within the limit, and not run all the time.
    pub fn fits(&self, need_bytes: u64) -> bool {
        self.limit_bytes.is_none_or(|limit| need_bytes.saturating_add(need_bytes / 8) <= self.setting_for(limit))
    }

    /// Whether GOMEMLIMIT is set, and about as low as it should be.
    pub fn is_held_back(&self) -> bool {
        let most_bytes = self.limit_bytes.map_or(u64::MAX, |limit| self.setting_for(limit).saturating_add(limit / 25));
        self.go.memory_limit_bytes.is_some_and(|set| set <= most_bytes)
    }
}

fn with_overhead(sample: &GoSample, heap_bytes: u64) -> u64 {
    heap_bytes.saturating_add(sample.stack_bytes).saturating_add(sample.overhead_bytes)
}

fn outside(facts: &Facts<'_>, go: &GoProgram, last: &GoSample, counts_cgroup: bool) -> Outside {
    let evidence = facts.evidence;
    let name = evidence.process(go.pid).map_or(&go.name, |process| &process.name);
    let own_bytes = evidence.process(go.pid).and_then(|process| process.held_bytes).unwrap_or(0).max(last.held_bytes);
    let of_others = |holder: &Holder| match holder.count {
        _ if holder.name != *name => holder.bytes,
        0 | 1 => 0,
        _ => holder.bytes.saturating_sub(own_bytes),
    };
    let neighbours = facts.cgroup().filter(|_| counts_cgroup).into_iter().flat_map(|cgroup| &cgroup.neighbours);
    let others = evidence.memory.at_end.iter().map(of_others).chain(neighbours.map(|neighbour| neighbour.bytes));
    Outside {
        native_bytes: last.held_bytes.saturating_sub(last.runtime_bytes),
        other_processes_bytes: others.fold(0, u64::saturating_add),
        tmpfs_bytes: evidence.tmpfs_files_bytes().filter(|_| counts_cgroup).unwrap_or(0),
    }
}
