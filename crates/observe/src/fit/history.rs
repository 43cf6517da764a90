//! What the workers that have ended took at their peaks, by program.

use std::collections::{BTreeMap, VecDeque};

/// A build moves on to other kinds of file, so only the latest peaks count.
const PEAKS_KEPT: usize = 64;
const PROGRAMS_KEPT: usize = 256;

#[derive(Default)]
pub(super) struct History {
    programs: BTreeMap<String, Program>,
    /// The longest that any worker has worked before it ended.
    pub longest_life_ms: u64,
}

/// The peaks of one program. There is at least one.
#[derive(Default)]
pub(super) struct Program {
    oldest_first: VecDeque<u64>,
    least_first: Vec<u64>,
    pub longest_life_ms: u64,
}

impl History {
    pub fn learn(&mut self, name: &str, peak_bytes: u64, life_ms: u64) {
        self.longest_life_ms = self.longest_life_ms.max(life_ms);
        if self.programs.len() >= PROGRAMS_KEPT && !self.programs.contains_key(name) {
            let smallest = self.programs.iter().min_by_key(|(_, program)| program.most()).map(|(name, _)| name.clone());
            self.programs.retain(|name, _| Some(name) != smallest.as_ref());
        }
        let program = self.programs.entry(name.to_owned()).or_default();
        program.longest_life_ms = program.longest_life_ms.max(life_ms);
        program.oldest_first.push_back(peak_bytes);
        program.oldest_first.drain(..program.oldest_first.len().saturating_sub(PEAKS_KEPT));
        program.least_first = program.oldest_first.iter().copied().collect();
        program.least_first.sort_unstable();
    }

    /// `None` if no run of this program has ended, or if all of them stayed below `peak_bytes`.
    pub fn of(&self, name: &str, peak_bytes: u64) -> Option<&Program> {
        self.programs.get(name).filter(|program| program.most() >= about(peak_bytes))
    }
}

/// Peaks of the same work differ by this much.
fn about(peak_bytes: u64) -> u64 {
    peak_bytes - peak_bytes / 20
}

impl Program {
    pub fn most(&self) -> u64 {
        self.least_first.last().copied().unwrap_or(0)
    }

    /// The peak that `percent` of its runs stayed within, of those that got as far as `peak_bytes`.
    pub fn percentile(&self, percent: usize, peak_bytes: u64) -> u64 {
        let further = &self.least_first[self.least_first.partition_point(|peak| *peak < about(peak_bytes))..];
        let place = (further.len() * percent).div_ceil(100).saturating_sub(1);
        further.get(place).map_or(peak_bytes, |peak| peak_bytes.max(*peak))
    }

    /// Whether a run has ended at about this peak.
    pub fn has_ended_near(&self, peak_bytes: u64) -> bool {
        self.percentile(0, peak_bytes) <= peak_bytes + peak_bytes / 10
    }

    /// Whether several runs have all taken about the same.
    pub fn is_uniform(&self) -> bool {
        matches!(self.least_first[..], [least, .., most] if least >= most - most / 10)
    }
}
