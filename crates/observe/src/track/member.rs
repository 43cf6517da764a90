//! What is known about one process of the tree.

use crate::snapshot::{Counters, Description, Identity, Presence, ProcessLook, Resident};
use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use whykilled_diagnosis::evidence::{OtherCgroup, Process, Rlimits};
use whykilled_diagnosis::text::{CommandLine, KnownSecrets, Text};

/// Growth is measured over one to two of these.
const GROWTH_MS: u64 = 250;

/// A program keeps using about this much of itself. Of the rest, most was touched only while it started, or mapped
/// by the kernel along with a neighbouring page.
const BUSY_PROGRAM_BYTES: u64 = 48 << 20;

/// Boxed, since pids come in order and that leaves half of each node of the map empty.
pub(super) type Members = BTreeMap<u32, Box<Member>>;

/// One process that is or was in the tree.
#[derive(Default)]
pub struct Member {
    /// Its pid.
    pub pid: u32,
    pub(super) parent: Option<u32>,
    /// Its wait status, if that was caught.
    pub(super) status: Option<i32>,
    /// When it was found to have ended.
    pub(super) gone_ms: Option<u64>,
    pub(super) identity: Identity,
    pub(super) first_seen_ms: u64,
    pub(super) counters: Counters,
    /// Its counters at the two latest marks, the older first.
    pub(super) marks: [Counters; 2],
    pub(super) resident: Resident,
    /// The most that it had in mapped files, which its high-water mark includes.
    pub(super) most_file_bytes: u64,
    /// What it had in mapped files at the latest mark, and the most that it has had while that did not grow.
    pub(super) marked_file_bytes: u64,
    pub(super) steady_file_bytes: u64,
    /// What it has in memfds that no process of the tree has mapped.
    pub(super) memfd_bytes: u64,
    /// The part of its held memory that is counted for other processes.
    pub(super) shared_discount: u64,
    /// Its page faults when that discount was measured.
    pub(super) faults_at_discount: Option<u64>,
    /// Its anonymous memory and its page faults when it was first read.
    pub(super) at_first: (u64, u64),
    /// For a fork: its parent's high-water mark, as first read after the fork.
    pub(super) parents_peak_bytes: Option<u64>,
    /// Whether it still runs its parent's program.
    pub(super) is_fork: bool,
    /// Set if it ended close to an OOM kill, so that it is not forgotten.
    pub(super) is_suspect: bool,
    /// Whether what it did before our first look is news.
    pub(super) is_new: bool,
    /// What it had in memfds before that last fell, until it has been seen alive since.
    unconfirmed_memfd_bytes: u64,
    pub(super) last_seen_ms: u64,
    pub(super) has_counters: bool,
    /// Whether the reader has opened the file that tells its size.
    pub(super) has_open_size: bool,
    rlimits: Rlimits,
    oom_score_adj: Option<i32>,
    other_cgroup: Option<usize>,
    /// Two earlier moments with what it held then, the older first.
    held_before: [(u64, u64); 2],
}

impl Member {
    pub(super) fn new(pid: u32, now_ms: u64, is_new: bool) -> Member {
        let held_before = [(now_ms, 0); 2];
        Member { pid, first_seen_ms: now_ms, last_seen_ms: now_ms, is_new, held_before, ..Member::default() }
    }

    /// Its name, raw.
    pub fn name(&self) -> &str {
        &self.identity.name
    }

    /// The memory that it holds, with pages that it shares with the tree divided.
    pub fn held_bytes(&self) -> u64 {
        self.resident.held_bytes().saturating_sub(self.shared_discount).saturating_add(self.memfd_bytes)
    }

    /// Whether it was still running when last looked at.
    pub fn is_alive(&self) -> bool {
        self.gone_ms.is_none()
    }

    /// Whether it is new, and has not been read since it was too small to tell whether it grows.
    pub(super) fn may_have_grown(&self, now_ms: u64) -> bool {
        let was_just_starting = self.last_seen_ms < self.first_seen_ms + GROWTH_MS && self.held_bytes() <= 2 << 20;
        self.is_new
            && (self.resident.peak_bytes == 0 || (was_just_starting && now_ms > self.last_seen_ms + GROWTH_MS / 5))
    }

    /// The kernel's high-water mark of its memory, less its mapped files.
    pub(super) fn high_water_bytes(&self) -> u64 {
        self.resident.peak_bytes.saturating_sub(self.most_file_bytes)
    }

    /// The mapped files that it needs: its program, whose constants are up to twice its code, and any that it has
    /// gone on working with. A file that is mapped to be read through once never stops growing, and is left out.
    pub(super) fn mapped_in_use_bytes(&self) -> u64 {
        let program = self.resident.file_bytes.min(self.resident.code_bytes.saturating_mul(3));
        let others = self.resident.file_bytes.min(self.steady_file_bytes).saturating_sub(program);
        program.min(BUSY_PROGRAM_BYTES) + program.saturating_sub(BUSY_PROGRAM_BYTES) / 3 + others
    }

    pub(super) fn growth_bytes_per_ms(&self, now_ms: u64) -> u64 {
        let [(since_ms, bytes_then), _] = self.held_before;
        self.held_bytes().saturating_sub(bytes_then) / now_ms.saturating_sub(since_ms).max(10)
    }

    /// Takes a look that was made between the two times.
    pub(super) fn absorb(&mut self, look: ProcessLook, started_ms: u64, ended_ms: u64) {
        self.parent = self.parent.or(look.parent);
        self.status = self.status.or(look.status);
        self.counters = look.counters.unwrap_or(self.counters);
        self.has_counters |= look.counters.is_some();
        if let Some(description) = look.description {
            self.describe(*description);
        }
        match look.presence {
            Presence::Alive => {
                self.is_fork = look.is_fork;
                self.absorb_size(look.resident.unwrap_or(self.resident), started_ms);
            }
            // It has given up its memory already. Its last figures are the ones that matter.
            Presence::Exiting => {}
            Presence::Zombie | Presence::Gone => {
                self.gone_ms.get_or_insert(ended_ms);
                self.memfd_bytes = self.memfd_bytes.max(self.unconfirmed_memfd_bytes);
            }
        }
    }

    /// A process that is ending closes its files, and then its figure from before is the one that matters.
    pub(super) fn absorb_memfds(&mut self, bytes: u64) {
        self.unconfirmed_memfd_bytes =
            std::mem::replace(&mut self.memfd_bytes, bytes).max(self.unconfirmed_memfd_bytes);
    }

    pub(super) fn absorb_size(&mut self, resident: Resident, at_ms: u64) {
        self.unconfirmed_memfd_bytes = 0;
        let is_first = self.resident.peak_bytes == 0;
        self.last_seen_ms = at_ms.max(self.last_seen_ms);
        self.resident = Resident { peak_bytes: resident.peak_bytes.max(self.resident.peak_bytes), ..resident };
        self.most_file_bytes = self.most_file_bytes.max(resident.file_bytes);
        if is_first {
            self.at_first = (resident.anonymous_bytes, self.counters.faults);
        }
        if is_first && !self.is_new {
            self.held_before = [(at_ms, self.held_bytes()); 2];
        } else if at_ms >= self.held_before[1].0 + GROWTH_MS {
            self.held_before = [self.held_before[1], (at_ms, self.held_bytes())];
        }
    }

    fn describe(&mut self, description: Description) {
        let Description { mut identity, is_renamed, is_same_program, rlimits, oom_score_adj, other_cgroup } =
            description;
        self.rlimits = rlimits.unwrap_or_else(|| self.rlimits.clone());
        if identity.arguments.is_empty() {
            // It is a zombie, or in the middle of an exec.
            self.other_cgroup = other_cgroup.or(self.other_cgroup);
            self.oom_score_adj = oom_score_adj.or(self.oom_score_adj);
            if is_renamed {
                self.identity = identity;
            }
            return;
        }
        // A new title overwrites the arguments that the settings came from.
        if is_same_program && self.identity.settings.heap_bytes.is_some() {
            identity.settings = std::mem::take(&mut self.identity.settings);
        }
        (self.identity, self.other_cgroup, self.oom_score_adj) = (identity, other_cgroup, oom_score_adj);
    }

    pub(super) fn evidence(&self, secrets: &KnownSecrets, others: &[OtherCgroup]) -> Process {
        let status = self.status.map(ExitStatus::from_raw);
        let was_measured = self.resident.peak_bytes > 0;
        let positive = |bytes: u64| (bytes > 0).then_some(bytes);
        Process {
            pid: self.pid,
            parent_pid: self.parent,
            name: Text::line(&secrets.mask(self.name())),
            command: CommandLine::new(self.identity.arguments.iter().map(|word| secrets.mask(word))),
            first_seen_ms: self.first_seen_ms,
            last_seen_ms: self.last_seen_ms,
            gone_ms: self.gone_ms,
            exit_code: status.and_then(|status| status.code()),
            signal: status.and_then(|status| status.signal()),
            held_bytes: was_measured.then(|| self.held_bytes()),
            peak_rss_bytes: was_measured.then_some(self.resident.peak_bytes),
            cpu_ms: self.has_counters.then(|| self.counters.own_ms()),
            rlimits: self.rlimits.clone(),
            settings: self.identity.settings.clone(),
            memfd_bytes: positive(self.memfd_bytes),
            swapped_bytes: positive(self.resident.swapped_bytes),
            oom_score_adj: self.oom_score_adj.filter(|adjustment| *adjustment != 0),
            other_cgroup: self.other_cgroup.map(|index| others.get(index).cloned().unwrap_or_default()),
        }
    }
}
