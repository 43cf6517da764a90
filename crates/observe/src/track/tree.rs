//! The set of processes that are watched together, and the ones among their dead that are worth remembering.

use super::member::{Member, Members};
use super::shared_pages::SharedPages;
use super::{Reaped, memory_holders};
use crate::snapshot::{Newcomer, Presence, ProcessLook, Request, Resident};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use whykilled_diagnosis::evidence::{Holder, NamedProcess, OtherCgroup, Process};
use whykilled_diagnosis::text::{KnownSecrets, Text};

/// How many of the dead are kept for each reason: the largest, the suspects, and twice over the latest.
const KEPT: usize = 8;
/// A parent that has not collected its child after this long is not about to.
const ZOMBIE_MS: u64 = 1000;

/// The processes of one run or one container.
#[derive(Default)]
pub struct Tree {
    /// Those that are running, and zombies.
    members: Members,
    /// Oldest first.
    dead: Vec<Member>,
    root: Option<u32>,
    sharing: SharedPages,
    /// Whether a process has come or gone since the last sample.
    has_come_or_gone: bool,
    /// Whether one has run since then.
    pub(super) is_active: bool,
    /// False until the first sample of a tree that is older than the watch.
    finds_new: bool,
    /// The descendants that have ended since the last call of `take_ended`.
    ended: Vec<u32>,
    spike_bytes: u64,
    /// The highest high-water mark of one process, without and with its mapped files.
    pub(super) high_water_bytes: u64,
    pub(super) largest_rss_bytes: u64,
    most_file_bytes: u64,
    pub(super) most_zombies: (u32, Option<NamedProcess>),
}

impl Tree {
    pub(super) fn new(page_bytes: u64, is_new: bool) -> Tree {
        Tree { sharing: SharedPages::new(page_bytes), finds_new: is_new, ..Tree::default() }
    }

    /// Adds the process that the others descend from. It is never forgotten.
    pub(super) fn add_root(&mut self, pid: u32) {
        self.root = Some(pid);
        self.add(pid, 0);
    }

    pub(super) fn add(&mut self, pid: u32, now_ms: u64) -> &mut Member {
        self.has_come_or_gone |= !self.contains(pid);
        self.members.entry(pid).or_insert_with(|| Box::new(Member::new(pid, now_ms, self.finds_new)))
    }

    /// Adds those that belong to the tree, and returns them.
    pub(super) fn admit(&mut self, mut newcomers: Vec<Newcomer>, now_ms: u64) -> Vec<u32> {
        let mut joined = Vec::new();
        newcomers.retain(|newcomer| !self.contains(newcomer.pid) && self.root != Some(newcomer.pid));
        // A child can be listed before its parent when pids wrap around, so this goes on until nobody joins.
        loop {
            let before = newcomers.len();
            newcomers.retain_mut(|newcomer| {
                let joins = self.contains(newcomer.parent) || newcomer.is_adopted;
                if joins {
                    joined.push(newcomer.pid);
                    let member = self.add(newcomer.pid, now_ms);
                    (member.parent, member.is_fork) = (Some(newcomer.parent), newcomer.is_fork);
                    member.counters.faults = newcomer.faults;
                    // A title that is cut short may hold half a secret, which would not be recognised.
                    member.identity.name = newcomer.name.split(' ').next().unwrap_or_default().to_owned();
                }
                !joins
            });
            if newcomers.len() == before {
                return joined;
            }
        }
    }

    /// Whether this pid is a running member or a zombie.
    pub fn contains(&self, pid: u32) -> bool {
        self.members.contains_key(&pid)
    }

    /// The process with this pid, if it is a member or among the dead that are remembered.
    pub fn member(&self, pid: u32) -> Option<&Member> {
        self.members.get(&pid).map(Box::as_ref).or_else(|| self.dead.iter().rfind(|member| member.pid == pid))
    }

    /// The members that are running.
    pub fn alive(&self) -> impl Iterator<Item = &Member> {
        self.members.values().map(Box::as_ref).filter(|member| member.is_alive())
    }

    /// The member that holds the most memory.
    pub fn largest(&self) -> Option<&Member> {
        self.alive().max_by_key(|member| member.held_bytes())
    }

    /// The memory that the tree held at the last sample.
    pub fn held_bytes(&self) -> u64 {
        self.alive().map(Member::held_bytes).sum()
    }

    /// The first process.
    pub fn root(&self) -> Option<&Member> {
        self.member(self.root?)
    }

    /// The members that this one descends from, the nearest first. The bound guards against a loop of reused pids.
    pub(super) fn ancestors<'a>(&'a self, member: &Member) -> impl Iterator<Item = &'a Member> + use<'a> {
        let parent_of = |child: &Member| self.members.get(&child.parent?).map(Box::as_ref);
        std::iter::successors(parent_of(member), move |child| parent_of(child)).take(32)
    }

    /// The running members and the zombies, sorted.
    pub(super) fn pids(&self) -> Vec<u32> {
        self.members.keys().copied().collect()
    }

    /// A request for the sizes of these, with the high-water marks that bound what new forks share.
    pub(super) fn sizes_of(&self, pids: Vec<u32>) -> Request {
        let new_forks = self.alive().filter(|member| member.is_fork && member.parents_peak_bytes.is_none());
        let mut with_peak: Vec<u32> = new_forks.filter_map(|fork| fork.parent).collect();
        with_peak.dedup();
        Request::Sizes { pids, with_peak }
    }

    /// How many running members no sample has read yet.
    pub(super) fn undescribed(&self) -> usize {
        self.alive().filter(|member| !member.has_counters).count()
    }

    /// The running members that have gone longest without being read.
    pub(super) fn stalest(&self, count: usize) -> Vec<u32> {
        let mut members: Vec<&Member> = self.alive().collect();
        members.sort_by_key(|member| (member.resident.peak_bytes > 0, member.last_seen_ms));
        members.iter().take(count).map(|member| member.pid).collect()
    }

    pub(super) fn absorb(&mut self, looks: Vec<ProcessLook>, started_ms: u64, ended_ms: u64) {
        for look in looks {
            let (pid, is_gone) = (look.pid, look.presence == Presence::Gone);
            if is_gone && !self.contains(pid) {
                continue;
            }
            let member = self.add(pid, started_ms);
            let has_run = look.counters.is_some_and(|counters| counters != member.counters);
            self.is_active |= has_run;
            self.update(pid, |member| member.absorb(look, started_ms, ended_ms));
            if is_gone {
                self.bury(pid);
            }
        }
    }

    pub(super) fn absorb_sizes(&mut self, sizes: &[(u32, Resident)], at_ms: u64) {
        for (pid, resident) in sizes {
            self.update(*pid, |member| {
                member.absorb_size(*resident, at_ms);
                member.has_open_size = true;
            });
        }
        self.sharing.estimate(&mut self.members);
    }

    /// Changes a member, and keeps the figures that outlive it.
    fn update(&mut self, pid: u32, change: impl FnOnce(&mut Member)) {
        let Some(member) = self.members.get_mut(&pid) else { return };
        let (was_alive, high_water_bytes) = (member.is_alive(), member.high_water_bytes());
        let is_news = member.is_new || member.resident.peak_bytes > 0;
        change(member);
        if was_alive && !member.is_alive() && self.root != Some(pid) {
            self.ended.push(pid);
        }
        if is_news && member.high_water_bytes() > high_water_bytes {
            self.spike_bytes = self.spike_bytes.max(member.high_water_bytes());
        }
        self.largest_rss_bytes = self.largest_rss_bytes.max(member.resident.peak_bytes);
        self.high_water_bytes = self.high_water_bytes.max(member.high_water_bytes());
        self.most_file_bytes = self.most_file_bytes.max(member.most_file_bytes);
    }

    /// What is mapped of a memfd is in some process's RSS already, so the tree's shared memory is taken off.
    pub(super) fn absorb_memfds(&mut self, memfds: Option<Vec<(u32, u64)>>) {
        let Some(memfds) = memfds else { return };
        let mut mapped: u64 = self.alive().map(|member| member.resident.shared_bytes).sum();
        for member in self.members.values_mut().filter(|member| member.is_alive()) {
            let bytes: u64 = memfds.iter().filter(|(pid, _)| *pid == member.pid).map(|(_, bytes)| bytes).sum();
            member.absorb_memfds(bytes.saturating_sub(mapped));
            mapped = mapped.saturating_sub(bytes);
        }
    }

    pub(super) fn shares_to_measure(&mut self, now_ms: u64, exact_above: Option<u64>) -> Option<Vec<u32>> {
        self.sharing.due(&mut self.members, now_ms, exact_above)
    }

    pub(super) fn absorb_shares(&mut self, shares: &[(u32, Option<u64>)], next_ms: u64) {
        self.sharing.absorb(&mut self.members, shares, next_ms);
    }

    /// The least and the most that the tree may hold, as far as its shared pages have been measured.
    pub(super) fn bounds(&self) -> (u64, u64) {
        self.sharing.bounds(&self.members)
    }

    /// Records the status of a zombie that the driver reaps.
    pub(super) fn note_reaped(&mut self, reaped: &Reaped) {
        let member = self.add(reaped.pid, reaped.ended_ms);
        member.status = Some(reaped.status);
        member.gone_ms = Some(member.gone_ms.unwrap_or(u64::MAX).min(reaped.ended_ms));
        self.bury(reaped.pid);
        if let Some(bytes) = reaped.max_rss_bytes.filter(|bytes| *bytes > self.largest_rss_bytes) {
            self.largest_rss_bytes = bytes;
            // How much of it was mapped files is not told, so the most that any process had is taken off.
            self.high_water_bytes = self.high_water_bytes.max(bytes.saturating_sub(self.most_file_bytes));
        }
    }

    /// Ends a sample, and returns whether a process has come or gone since the one before.
    pub(super) fn settle(&mut self, now_ms: u64) -> bool {
        self.finds_new = true;
        self.count_zombies(|member| member.gone_ms.is_some_and(|gone| now_ms >= gone + ZOMBIE_MS));
        std::mem::take(&mut self.has_come_or_gone)
    }

    pub(super) fn take_ended(&mut self) -> Vec<u32> {
        std::mem::take(&mut self.ended)
    }

    /// The highest new high-water mark since the last call.
    pub(super) fn take_spike(&mut self) -> u64 {
        std::mem::take(&mut self.spike_bytes)
    }

    /// The mapped files that the tree is using. Processes of one name map the same ones.
    pub(super) fn mapped_in_use_bytes(&self) -> u64 {
        let mut by_name: BTreeMap<&str, u64> = BTreeMap::new();
        for member in self.alive() {
            let most = by_name.entry(member.name()).or_default();
            *most = member.mapped_in_use_bytes().max(*most);
        }
        by_name.values().sum()
    }

    fn bury(&mut self, pid: u32) {
        let Some(member) = self.members.remove(&pid) else { return };
        self.has_come_or_gone = true;
        if !member.name().is_empty() || self.root == Some(pid) {
            self.dead.push(*member);
        }
        if self.dead.len() > 8 * KEPT {
            let kept = self.worth_naming(self.dead.iter());
            self.dead.retain(|member| kept.contains(&member.pid));
        }
    }

    /// Keeps the count of the zombies that `stayed` accepts, if it is the highest so far.
    pub(super) fn count_zombies(&mut self, stayed: impl Fn(&Member) -> bool) {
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
            self.most_zombies = (count, parent.map(|parent| named(parent)));
        }
    }

    /// Marks the processes that may be the victim of an OOM kill since `after_ms`: the largest, and the newly dead.
    pub(super) fn mark_suspects(&mut self, after_ms: u64) {
        let largest = self.largest().map(|member| member.pid);
        for member in self.members.values_mut().map(Box::as_mut).chain(&mut self.dead) {
            member.is_suspect |= member.gone_ms.map_or(largest == Some(member.pid), |gone| gone >= after_ms);
        }
    }

    /// Keeps this process from being forgotten once it has ended.
    pub(super) fn mark_suspect(&mut self, pid: u32) {
        self.members.get_mut(&pid).into_iter().for_each(|member| member.is_suspect = true);
    }

    /// Only so many suspects are remembered, and old ones must not crowd out the next.
    pub(super) fn clear_suspects_but(&mut self, kept: Option<u32>) {
        self.dead.iter_mut().for_each(|member| member.is_suspect &= Some(member.pid) == kept);
    }

    /// Makes the present counters the newer mark of each member.
    pub(super) fn mark(&mut self) {
        for member in self.members.values_mut() {
            let file_bytes = member.resident.file_bytes;
            let grew = file_bytes.saturating_sub(std::mem::replace(&mut member.marked_file_bytes, file_bytes));
            if grew <= file_bytes / 50 && member.counters.own_ms() > member.marks[1].own_ms() {
                member.steady_file_bytes = member.steady_file_bytes.max(file_bytes);
            }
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
        memory_holders::by_name(self.alive().map(|member| (member.name(), member.held_bytes())))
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
        members.sort_by_key(|member| Reverse(member.resident.peak_bytes.saturating_add(member.memfd_bytes)));
        let suspects = members.iter().filter(|member| member.is_suspect).take(KEPT);
        pids.extend(members.iter().take(KEPT).chain(suspects).map(|member| member.pid));
        pids
    }

    /// The processes worth naming and their parents, in the order in which they were first seen.
    pub(super) fn evidence(
        &self,
        also: Option<u32>,
        secrets: &mut KnownSecrets,
        others: &[OtherCgroup],
    ) -> Vec<Process> {
        let all = || self.dead.iter().chain(self.members.values().map(Box::as_ref));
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
            member.identity.repeated_variables.iter().for_each(|(name, value)| secrets.add_variable(name, value));
        }
        chosen.iter().map(|member| member.evidence(secrets, others)).collect()
    }
}

pub(super) fn named(member: &Member) -> NamedProcess {
    NamedProcess { pid: member.pid, name: Text::line(member.name()) }
}
