//! The set of processes that are watched together, and the ones among their dead that are worth remembering.

use super::member::{Member, Presence};
use super::sharing::Sharing;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd};
use whykilled_diagnosis::evidence::{Holder, NamedProcess, Process};
use whykilled_diagnosis::text::{KnownSecrets, Text};

/// How many of the dead are kept for each reason: the largest, the suspects, and twice over the latest.
const KEPT: usize = 8;
/// A parent that has not collected its child after this long is not about to.
const ZOMBIE_MS: u64 = 1000;

/// The processes of one run or one container.
pub struct Tree {
    /// Those that are running, and zombies.
    members: BTreeMap<u32, Member>,
    /// Oldest first.
    dead: Vec<Member>,
    root: Option<u32>,
    sharing: Sharing,
    /// Readable when a member with a pidfd has ended, so that its status can be read before it is reaped.
    exits: Option<Epoll>,
    spare_pidfds: usize,
    /// Rises whenever a process comes or goes.
    pub(super) changes: u64,
    /// The highest high-water mark of one process, without and with its mapped files.
    pub(super) high_water_bytes: u64,
    pub(super) largest_rss_bytes: u64,
    pub(super) most_file_bytes: u64,
    pub(super) most_zombies: (u32, Option<NamedProcess>),
}

impl Tree {
    pub(super) fn new(most_pidfds: usize) -> Tree {
        Tree {
            members: BTreeMap::new(),
            dead: Vec::new(),
            root: None,
            sharing: Sharing::default(),
            exits: None,
            spare_pidfds: most_pidfds,
            changes: 0,
            high_water_bytes: 0,
            largest_rss_bytes: 0,
            most_file_bytes: 0,
            most_zombies: (0, None),
        }
    }

    /// Adds the process that the others descend from. It is never forgotten. Nothing is read yet.
    pub fn add_root(&mut self, pid: u32, now_ms: u64) {
        self.root = Some(pid);
        self.members.entry(pid).or_insert_with(|| Member::new(pid, now_ms));
    }

    /// Adds a process, which the next sample reads.
    pub fn add(&mut self, pid: u32, now_ms: u64) {
        if self.members.contains_key(&pid) {
            return;
        }
        let mut member = Member::new(pid, now_ms);
        if self.spare_pidfds > 0 {
            self.exits = self.exits.take().or_else(|| Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC).ok());
            member.pidfd = Pid::from_raw(pid as i32).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
            if let Some((exits, pidfd)) = self.exits.as_ref().zip(member.pidfd.as_ref()) {
                let _ = exits.add(pidfd, EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLONESHOT, pid.into()));
            }
            self.spare_pidfds -= usize::from(member.pidfd.is_some());
        }
        self.members.insert(pid, member);
        self.changes += 1;
    }

    /// Whether this pid is a running member or a zombie.
    pub fn contains(&self, pid: u32) -> bool {
        self.members.contains_key(&pid)
    }

    /// The process with this pid, if it is a member or among the dead that are remembered.
    pub fn member(&self, pid: u32) -> Option<&Member> {
        self.members.get(&pid).or_else(|| self.dead.iter().rfind(|member| member.pid == pid))
    }

    /// The members that are running.
    pub fn alive(&self) -> impl Iterator<Item = &Member> {
        self.members.values().filter(|member| member.is_alive())
    }

    /// The member that holds the most memory.
    pub fn largest(&self) -> Option<&Member> {
        self.alive().max_by_key(|member| member.held_bytes())
    }

    /// The memory that the tree held at the last sample.
    pub fn held_bytes(&self) -> u64 {
        self.alive().map(Member::held_bytes).sum()
    }

    /// A descriptor that is readable when [`Tree::note_exits`] has work.
    pub fn exits(&self) -> Option<BorrowedFd<'_>> {
        self.exits.as_ref().map(|exits| exits.0.as_fd())
    }

    /// Reads the members that have just ended. On older kernels this races with their parents for the status.
    pub fn note_exits(&mut self, now_ms: u64) {
        let mut events = [EpollEvent::empty(); 32];
        let count = self.exits.as_ref().and_then(|exits| exits.wait(&mut events, EpollTimeout::ZERO).ok()).unwrap_or(0);
        for event in &events[..count] {
            self.refresh_one(event.data() as u32, now_ms);
        }
    }

    /// Records the status of a zombie that we are about to reap ourselves.
    pub fn note_status(&mut self, pid: u32, status: i32, now_ms: u64) {
        let member = self.members.entry(pid).or_insert_with(|| Member::new(pid, now_ms));
        member.refresh(now_ms);
        member.status = Some(status);
        member.gone_ms.get_or_insert(now_ms);
        self.bury(pid);
    }

    /// Reads every member.
    pub(super) fn refresh(&mut self, now_ms: u64, exact_above: Option<u64>) {
        for pid in self.members.keys().copied().collect::<Vec<u32>>() {
            self.refresh_one(pid, now_ms);
        }
        self.sharing.update(&mut self.members, now_ms, exact_above);
        self.count_zombies(|member| member.gone_ms.is_some_and(|gone| now_ms >= gone + ZOMBIE_MS));
    }

    /// Reads one member.
    pub fn refresh_one(&mut self, pid: u32, now_ms: u64) {
        let Some(member) = self.members.get_mut(&pid) else { return };
        let presence = member.refresh(now_ms);
        let peak = member.resident.peak_bytes;
        self.largest_rss_bytes = self.largest_rss_bytes.max(peak);
        self.high_water_bytes = self.high_water_bytes.max(peak.saturating_sub(member.most_file_bytes));
        self.most_file_bytes = self.most_file_bytes.max(member.most_file_bytes);
        if presence == Presence::Gone {
            self.bury(pid);
        }
    }

    fn bury(&mut self, pid: u32) {
        let Some(mut member) = self.members.remove(&pid) else { return };
        self.spare_pidfds += usize::from(member.pidfd.take().is_some());
        self.changes += 1;
        if !member.name().is_empty() || self.root == Some(pid) {
            self.dead.push(member);
        }
        if self.dead.len() > 8 * KEPT {
            let kept = self.worth_naming(self.dead.iter());
            self.dead.retain(|member| kept.contains(&member.pid));
        }
    }

    /// Keeps the count of the zombies that `stayed` accepts, if it is the highest so far.
    pub fn count_zombies(&mut self, stayed: impl Fn(&Member) -> bool) {
        let mut by_parent: BTreeMap<Option<u32>, u32> = BTreeMap::new();
        for zombie in
            self.members.values().filter(|member| !member.is_alive() && self.root != Some(member.pid) && stayed(member))
        {
            *by_parent.entry(zombie.parent).or_default() += 1;
        }
        let count = by_parent.values().sum();
        if count > self.most_zombies.0 {
            let parent =
                by_parent.iter().max_by_key(|(_, count)| **count).and_then(|(parent, _)| self.members.get(&(*parent)?));
            self.most_zombies = (count, parent.map(named));
        }
    }

    /// Marks the processes that may be the victim of an OOM kill since `after_ms`: the largest, and the newly dead.
    pub(super) fn mark_suspects(&mut self, after_ms: u64) {
        let largest = self.largest().map(|member| member.pid);
        for member in self.members.values_mut().chain(&mut self.dead) {
            member.suspect |= member.gone_ms.map_or(largest == Some(member.pid), |gone| gone >= after_ms);
        }
    }

    /// Makes the present counters the newer mark of each member.
    pub(super) fn mark(&mut self) {
        for member in self.members.values_mut() {
            member.marks = [member.marks[1], member.counters];
        }
    }

    /// User and system time of the members, and of the children that they collected.
    pub(super) fn cpu_ms(&self) -> (u64, u64) {
        self.members.values().map(|member| member.counters).fold((0, 0), |(user, system), each| {
            (user + each.user_ms + each.children_user_ms, system + each.system_ms + each.children_system_ms)
        })
    }

    /// Held memory by name, the largest first.
    pub(super) fn holders(&self) -> Vec<Holder> {
        let mut totals: BTreeMap<&str, (u32, u64)> = BTreeMap::new();
        for member in self.alive().filter(|member| member.held_bytes() > 0) {
            let total = totals.entry(member.name()).or_default();
            *total = (total.0 + 1, total.1 + member.held_bytes());
        }
        let mut totals: Vec<(&str, (u32, u64))> = totals.into_iter().collect();
        totals.sort_by_key(|(_, (_, bytes))| Reverse(*bytes));
        totals
            .into_iter()
            .take(KEPT)
            .map(|(name, (count, bytes))| Holder { name: Text::line(name), count, bytes })
            .collect()
    }

    fn worth_naming<'a>(&self, members: impl Iterator<Item = &'a Member>) -> Vec<u32> {
        let mut members: Vec<&Member> = members.collect();
        let mut pids: Vec<u32> = self.root.into_iter().collect();
        members.sort_by_key(|member| Reverse(member.gone_ms));
        let dead = || members.iter().filter(|member| !member.is_alive());
        pids.extend(
            dead()
                .take(KEPT)
                .chain(dead().filter(|member| member.status != Some(0)).take(KEPT))
                .map(|member| member.pid),
        );
        members.sort_by_key(|member| Reverse(member.resident.peak_bytes));
        let suspects = members.iter().filter(|member| member.suspect).take(KEPT);
        pids.extend(members.iter().take(KEPT).chain(suspects).map(|member| member.pid));
        pids
    }

    /// The processes worth naming and their parents, in the order in which they were first seen.
    pub(super) fn evidence(&self, also: Option<u32>, secrets: &mut KnownSecrets) -> Vec<Process> {
        let all = || self.dead.iter().chain(self.members.values());
        let mut pids = self.worth_naming(all());
        pids.extend(also);
        for _generation in 0..4 {
            let parents: Vec<u32> =
                all().filter(|member| pids.contains(&member.pid)).filter_map(|member| member.parent).collect();
            pids.extend(parents);
        }
        let mut chosen: Vec<&Member> =
            all().filter(|member| pids.contains(&member.pid) && !member.name().is_empty()).collect();
        chosen.sort_by_key(|member| (member.first_seen_ms, member.pid));
        for member in &chosen {
            secrets.add_arguments(&member.identity.arguments);
        }
        chosen.iter().map(|member| member.evidence(secrets)).collect()
    }
}

pub(super) fn named(member: &Member) -> NamedProcess {
    NamedProcess { pid: member.pid, name: Text::line(member.name()) }
}
