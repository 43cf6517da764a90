//! Memory that a process wrote to a memfd. Unless it is mapped, it is in no process's RSS.

use crate::kernel::Machine;
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use whykilled_diagnosis::units::MIB;

const MOST_DESCRIPTORS: usize = 4096;

#[derive(Default)]
pub(super) struct Memfds {
    /// The machine's shared memory at the last search.
    shared_bytes: Option<u64>,
}

impl Memfds {
    /// Searching every descriptor is dear, so it is done only when the machine's shared memory has moved.
    pub fn look(&mut self, machine: &Machine, pids: &[u32]) -> Option<Vec<(u32, u64)>> {
        let [shared_bytes] = machine.memory(["Shmem"]);
        let shared_bytes = shared_bytes?;
        if self.shared_bytes.is_some_and(|before| before.abs_diff(shared_bytes) < 2 * MIB) {
            return None;
        }
        self.shared_bytes = Some(shared_bytes);
        let descriptors = pids.iter().flat_map(|pid| machine.process(*pid).list("fd").into_iter().map(|fd| (*pid, fd)));
        // Children inherit descriptors, so each file counts for the first process that has it.
        let mut seen = BTreeSet::new();
        let size = |(pid, descriptor): (u32, u32)| {
            let (process, name) = (machine.process(pid), format!("fd/{descriptor}"));
            // Any other file may be on a mount that hangs, so the name is looked at first.
            process.link(&name).filter(|target| target.starts_with("/memfd:"))?;
            let file = std::fs::metadata(process.path(&name)).ok()?;
            seen.insert(file.ino()).then_some((pid, file.blocks().saturating_mul(512)))
        };
        Some(descriptors.take(MOST_DESCRIPTORS).filter_map(size).collect())
    }
}
