//! What is known about one process of the tree, and how it is kept current.

use crate::sys;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use whykilled_diagnosis::evidence::{Process, Rlimits};
use whykilled_diagnosis::text::{CommandLine, KnownSecrets, Text};
use whykilled_observe::kernel::process::{self, Identity, Resident, Stat};

/// Counters of a process at one moment.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Counters {
    pub user_ms: u64,
    pub system_ms: u64,
    /// The same for the children that it has collected.
    pub children_user_ms: u64,
    pub children_system_ms: u64,
    pub faults: u64,
    pub major_faults: u64,
}

impl Counters {
    fn of(stat: &Stat) -> Counters {
        Counters {
            user_ms: process::ticks_to_ms(stat.utime),
            system_ms: process::ticks_to_ms(stat.stime),
            children_user_ms: process::ticks_to_ms(stat.cutime.unsigned_abs()),
            children_system_ms: process::ticks_to_ms(stat.cstime.unsigned_abs()),
            faults: stat.minflt.saturating_add(stat.majflt),
            major_faults: stat.majflt,
        }
    }

    pub fn own_ms(&self) -> u64 {
        self.user_ms + self.system_ms
    }

    pub fn children_ms(&self) -> u64 {
        self.children_user_ms + self.children_system_ms
    }
}

/// One process that is or was in the tree.
#[derive(Default)]
pub struct Member {
    /// Its pid.
    pub pid: u32,
    /// Its parent when it was first seen.
    pub parent: Option<u32>,
    /// Its wait status, if that was caught.
    pub status: Option<i32>,
    /// When it was found to have ended.
    pub gone_ms: Option<u64>,
    pub(super) identity: Identity,
    pub(super) rlimits: Rlimits,
    pub(super) first_seen_ms: u64,
    pub(super) last_seen_ms: u64,
    pub(super) counters: Counters,
    /// Its counters at the two latest marks, the older first.
    pub(super) marks: [Counters; 2],
    pub(super) resident: Resident,
    /// The most that it had in mapped files, which its high-water mark includes.
    pub(super) most_file_bytes: u64,
    /// The part of its held memory that is counted for other processes.
    pub(super) shared_discount: u64,
    /// Its page faults when that discount was measured.
    pub(super) faults_at_discount: Option<u64>,
    pub(super) forked_without_exec: bool,
    pub(super) address_space: u64,
    pub(super) pidfd: Option<OwnedFd>,
    /// Set if it ended close to an OOM kill, so that it is not forgotten.
    pub(super) suspect: bool,
    start_ticks: Option<u64>,
    resident_pages: u64,
    /// These change when it runs another program or renames itself.
    program_key: (String, Option<u64>),
    reread_ms: u64,
}

/// What a look at a process found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Alive,
    Zombie,
    Gone,
}

impl Member {
    pub(super) fn new(pid: u32, now_ms: u64) -> Member {
        Member { pid, first_seen_ms: now_ms, last_seen_ms: now_ms, ..Member::default() }
    }

    /// Its name, raw.
    pub fn name(&self) -> &str {
        &self.identity.name
    }

    /// The memory that it holds, with pages that it shares with the tree divided.
    pub fn held_bytes(&self) -> u64 {
        self.resident.held_bytes().saturating_sub(self.shared_discount)
    }

    /// The kernel's high-water mark of its memory, less its mapped files.
    pub fn high_water_bytes(&self) -> u64 {
        self.resident.peak_bytes.saturating_sub(self.most_file_bytes)
    }

    /// Whether it was still running when last looked at.
    pub fn is_alive(&self) -> bool {
        self.gone_ms.is_none()
    }

    /// Reads it again. An idle process costs one file.
    pub(super) fn refresh(&mut self, now_ms: u64) -> Presence {
        let Some(stat) =
            process::stat(self.pid).filter(|stat| *self.start_ticks.get_or_insert(stat.starttime) == stat.starttime)
        else {
            self.status = self.status.or_else(|| sys::exit_status_of_reaped(self.pidfd.as_ref()?.as_fd()));
            self.gone_ms.get_or_insert(now_ms);
            return Presence::Gone;
        };
        let counters = Counters::of(&stat);
        let active = std::mem::replace(&mut self.counters, counters) != counters;
        self.parent.get_or_insert(stat.ppid as u32);
        if process::is_zombie(&stat) {
            if self.gone_ms.is_none() {
                self.gone_ms = Some(now_ms);
                self.describe(&stat, now_ms);
            }
            self.status = self.status.or(process::zombie_status(&stat));
            return Presence::Zombie;
        }
        // A process that is exiting has given up its memory already. Its last figures are the ones that matter.
        if stat.vsize == 0 && !self.identity.name.is_empty() {
            return Presence::Alive;
        }
        self.last_seen_ms = now_ms;
        self.address_space = stat.vsize;
        self.forked_without_exec = process::is_forked_without_exec(&stat);
        let is_new_program = self.program_key.0 != stat.comm || self.program_key.1 != stat.arg_start;
        if is_new_program || (active && now_ms >= self.reread_ms) {
            self.describe(&stat, now_ms);
        }
        if (std::mem::replace(&mut self.resident_pages, stat.rss) != stat.rss || active)
            && let Some(resident) = process::resident(self.pid)
        {
            self.resident = Resident { peak_bytes: resident.peak_bytes.max(self.resident.peak_bytes), ..resident };
            self.most_file_bytes = self.most_file_bytes.max(resident.file_bytes);
        }
        Presence::Alive
    }

    /// Reads what rarely changes. A shell sets its limits after it starts, so this is repeated, ever more rarely.
    fn describe(&mut self, stat: &Stat, now_ms: u64) {
        let mut identity = process::identity(self.pid, &stat.comm);
        let same_program = self.program_key.1 == stat.arg_start;
        if identity.arguments.is_empty() {
            // It is a zombie, or in the middle of an exec.
            if self.program_key.0 != stat.comm {
                self.identity = identity;
            }
        } else {
            // A new title overwrites the arguments that the settings came from.
            if same_program && self.identity.settings.heap_bytes.is_some() {
                identity.settings = std::mem::take(&mut self.identity.settings);
            }
            self.identity = identity;
        }
        self.program_key = (stat.comm.clone(), stat.arg_start);
        self.rlimits = process::rlimits(self.pid).unwrap_or_else(|| self.rlimits.clone());
        self.reread_ms = now_ms + (now_ms.saturating_sub(self.first_seen_ms) * 2).max(20);
    }

    pub(super) fn evidence(&self, secrets: &KnownSecrets) -> Process {
        let status = self.status.map(ExitStatus::from_raw);
        let was_measured = self.resident.peak_bytes > 0;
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
            cpu_ms: self.start_ticks.map(|_| self.counters.own_ms()),
            rlimits: self.rlimits.clone(),
            settings: self.identity.settings.clone(),
            ..Process::default()
        }
    }
}
