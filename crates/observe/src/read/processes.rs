//! Reads the processes of a run, each no more than what has changed about it calls for.

use super::other_cgroups::OtherCgroups;
use crate::kernel::{self, Machine, ProcessFiles, Stat};
use crate::snapshot::{Counters, Description, Presence, ProcessLook};
use crate::sys;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

pub(super) struct Processes {
    followed: BTreeMap<u32, Followed>,
    /// Readable when a process with a pidfd has ended.
    exits: Option<Epoll>,
    spare_pidfds: usize,
}

/// What the last look at a process found, as far as it tells what to read next time.
#[derive(Default)]
struct Followed {
    pidfd: Option<OwnedFd>,
    /// Tells it from a later process with the same pid.
    start_ticks: Option<u64>,
    counters: Counters,
    resident_pages: u64,
    /// These two change when it runs another program or renames itself.
    short_name: String,
    arguments_at: Option<u64>,
    has_ended: bool,
    first_ms: u64,
    describe_at_ms: u64,
}

impl Processes {
    pub fn new(most_pidfds: usize) -> Processes {
        Processes { followed: BTreeMap::new(), exits: None, spare_pidfds: most_pidfds }
    }

    pub fn follow(&mut self, pid: u32, wants_pidfd: bool, now_ms: u64) {
        if self.followed.contains_key(&pid) {
            return;
        }
        let mut pidfd = None;
        if wants_pidfd && self.spare_pidfds > 0 {
            self.exits = self.exits.take().or_else(|| Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC).ok());
            pidfd = Pid::from_raw(pid as i32).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
            if let Some((exits, pidfd)) = self.exits.as_ref().zip(pidfd.as_ref()) {
                let _ = exits.add(pidfd, EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLONESHOT, pid.into()));
            }
            self.spare_pidfds -= usize::from(pidfd.is_some());
        }
        self.followed.insert(pid, Followed { pidfd, first_ms: now_ms, ..Followed::default() });
    }

    pub fn forget(&mut self, pid: u32) {
        self.spare_pidfds += usize::from(self.followed.remove(&pid).is_some_and(|gone| gone.pidfd.is_some()));
    }

    pub fn exits(&self) -> Option<BorrowedFd<'_>> {
        self.exits.as_ref().map(|exits| exits.0.as_fd())
    }

    /// On kernels before Linux 6.15, reading these races with their parents for the status.
    pub fn just_ended(&self) -> Vec<u32> {
        let mut events = [EpollEvent::empty(); 32];
        let count = self.exits.as_ref().and_then(|exits| exits.wait(&mut events, EpollTimeout::ZERO).ok()).unwrap_or(0);
        events.iter().take(count).map(|event| event.data() as u32).collect()
    }

    pub fn look(
        &mut self,
        machine: &Machine,
        pids: &[u32],
        elsewhere: &mut OtherCgroups,
        now_ms: u64,
    ) -> Vec<ProcessLook> {
        let look = |pid: &u32| {
            self.follow(*pid, true, now_ms);
            let look = self.followed.get_mut(pid)?.look(machine.process(*pid), elsewhere, now_ms);
            if look.presence == Presence::Gone {
                self.forget(*pid);
            }
            Some(ProcessLook { pid: *pid, ..look })
        };
        pids.iter().filter_map(look).collect()
    }
}

impl Followed {
    /// An idle process costs one file.
    fn look(&mut self, mut files: ProcessFiles<'_>, elsewhere: &mut OtherCgroups, now_ms: u64) -> ProcessLook {
        let is_same = |stat: &Stat| *self.start_ticks.get_or_insert(stat.starttime) == stat.starttime;
        let Some(mut stat) = files.stat().filter(is_same) else {
            let status = self.pidfd.as_ref().and_then(|pidfd| sys::exit_status_of_reaped(pidfd.as_fd()));
            return ProcessLook { status, ..ProcessLook::default() };
        };
        let counters = kernel::counters(&stat);
        let is_active = std::mem::replace(&mut self.counters, counters) != counters;
        let mut look = ProcessLook {
            presence: Presence::Alive,
            parent: Some(stat.ppid as u32),
            is_fork: kernel::is_forked_without_exec(&stat),
            counters: Some(counters),
            ..ProcessLook::default()
        };
        if kernel::is_zombie(&stat) {
            let is_news = !std::mem::replace(&mut self.has_ended, true);
            look.description = is_news.then(|| self.describe(files, &stat, elsewhere, now_ms));
            return ProcessLook { presence: Presence::Zombie, status: kernel::zombie_status(&stat), ..look };
        }
        // The main thread has called `pthread_exit`, and the others go on.
        if let Some(thread) = (stat.state == 'Z').then(|| files.other_thread()).flatten()
            && let Some(of_thread) = thread.stat()
        {
            (files, stat.vsize, stat.rss, stat.arg_start) =
                (thread, of_thread.vsize, of_thread.rss, of_thread.arg_start);
        }
        if stat.vsize == 0 && !self.short_name.is_empty() {
            return ProcessLook { presence: Presence::Exiting, ..look };
        }
        let is_new_program = self.short_name != stat.comm || self.arguments_at != stat.arg_start;
        if is_new_program || (is_active && now_ms >= self.describe_at_ms) {
            look.description = Some(self.describe(files, &stat, elsewhere, now_ms));
        }
        if std::mem::replace(&mut self.resident_pages, stat.rss) != stat.rss || is_active {
            look.resident = files.resident();
        }
        look
    }

    /// A shell sets its limits after it starts, so this is repeated, ever more rarely.
    fn describe(
        &mut self,
        files: ProcessFiles<'_>,
        stat: &Stat,
        elsewhere: &mut OtherCgroups,
        now_ms: u64,
    ) -> Box<Description> {
        self.describe_at_ms = now_ms + (now_ms.saturating_sub(self.first_ms) * 2).max(20);
        Box::new(Description {
            identity: files.identity(&stat.comm),
            is_renamed: std::mem::replace(&mut self.short_name, stat.comm.clone()) != stat.comm,
            is_same_program: std::mem::replace(&mut self.arguments_at, stat.arg_start) == stat.arg_start,
            rlimits: files.rlimits(),
            oom_score_adj: files.oom_score_adj(),
            other_cgroup: elsewhere.place_of(files, self.has_ended),
        })
    }
}

/// Those read after one has ended inherit its share, so each is checked again at the end.
pub(super) fn shares(machine: &Machine, pids: &[u32]) -> Vec<(u32, Option<u64>)> {
    let shares: Vec<Option<u64>> = pids.iter().map(|pid| machine.process(*pid).proportional_bytes()).collect();
    let has_memory = |pid: u32| machine.process(pid).resident().is_some();
    pids.iter().zip(shares).map(|(pid, share)| (*pid, share.filter(|_| has_memory(*pid)))).collect()
}
