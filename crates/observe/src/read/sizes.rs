//! Reads only the memory of processes, as cheaply as it can be done: a guard does this every millisecond.

use crate::kernel::{KeptFile, Machine};
use crate::snapshot::Resident;
use std::collections::BTreeMap;
use whykilled_diagnosis::units::MIB;

/// Mapped pages that have moved by less than this are taken to be files, and not shared memory.
const MAPPED_DRIFT_BYTES: u64 = 2 * MIB;

pub(super) struct Sizes {
    known: BTreeMap<u32, Known>,
    most_open: usize,
}

#[derive(Default)]
struct Known {
    statm: Option<KeptFile>,
    /// What `status` said last. Only that file tells shared memory from mapped files, at ten times the cost.
    detailed: Resident,
}

impl Known {
    /// `None` if the text of `statm` is not enough to go by.
    fn estimate(&self, statm: &str) -> Option<Resident> {
        let to_bytes = |pages: &str| pages.parse::<u64>().ok()?.checked_mul(rustix::param::page_size() as u64);
        let mut bytes = statm.split(' ').skip(1).map(to_bytes);
        let (total_bytes, mapped_bytes) = (bytes.next()??, bytes.next()??);
        let before = self.detailed;
        let drift_bytes = mapped_bytes.abs_diff(before.shared_bytes.saturating_add(before.file_bytes));
        // A process whose main thread has ended shows nothing here.
        (total_bytes > 0 && drift_bytes <= MAPPED_DRIFT_BYTES).then(|| Resident {
            anonymous_bytes: total_bytes.saturating_sub(mapped_bytes),
            file_bytes: mapped_bytes.saturating_sub(before.shared_bytes),
            peak_bytes: total_bytes.max(before.peak_bytes),
            ..before
        })
    }
}

impl Sizes {
    pub fn new(most_open: usize) -> Sizes {
        Sizes { known: BTreeMap::new(), most_open }
    }

    pub fn forget(&mut self, pid: u32) {
        self.known.remove(&pid);
    }

    /// Those that have ended are left out.
    pub fn look(&mut self, machine: &Machine, pids: &[u32], with_peak: &[u32]) -> Vec<(u32, Resident)> {
        pids.iter().filter_map(|pid| Some((*pid, self.resident(machine, *pid, with_peak.contains(pid))?))).collect()
    }

    /// The same for those whose file is open, and as far as that file tells.
    pub fn look_at_open(&self, pids: &[u32]) -> Vec<(u32, Resident)> {
        let resident = |known: &Known| known.estimate(&known.statm.as_ref()?.text()?);
        pids.iter().filter_map(|pid| Some((*pid, resident(self.known.get(pid)?)?))).collect()
    }

    fn resident(&mut self, machine: &Machine, pid: u32, needs_peak: bool) -> Option<Resident> {
        let may_stay_open = self.known.len() < self.most_open;
        let known = self.known.entry(pid).or_default();
        let was_open = known.statm.is_some();
        let statm = known.statm.take().or_else(|| machine.process(pid).keep_open("statm"))?;
        let figures = statm.text();
        known.statm = Some(statm).filter(|_| was_open || may_stay_open);
        known.estimate(&figures?).filter(|_| !needs_peak).or_else(|| {
            known.detailed = machine.process(pid).resident()?;
            Some(known.detailed)
        })
    }

    /// Takes over what a fuller look has found.
    pub fn note(&mut self, pid: u32, resident: Resident) {
        self.known.entry(pid).and_modify(|known| known.detailed = resident);
    }
}
