//! What is to be read, and in which order.

use super::{Action, Tracker};
use crate::snapshot::Request;
use std::collections::VecDeque;
use whykilled_diagnosis::units::MIB;

/// Limits can be changed while a pod runs.
const REREAD_LIMITS_MS: u64 = 5000;
/// A sample is held up for the guard for no longer than this.
const MOST_HELD_UP_MS: u64 = 3000;

/// One reading. Which processes it is about is worked out when its turn comes.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Chore {
    Glance,
    Peek,
    Limits,
    Newcomers,
    Exits,
    AllProcesses,
    Processes(Vec<u32>),
    Sizes,
    StalestSizes,
    LargeSizes,
    OpenSizes,
    Memfds,
    Shares,
    Neighbours,
    KernelLog,
    ResourcePressure,
    Waits,
    States,
    Blockers,
    DisksOf(String),
}

/// A sample that is under way.
#[derive(Default)]
pub(super) struct Sampling {
    chores: VecDeque<Chore>,
    pub started_ms: u64,
    pub cost_us: u64,
    /// Whether something waits for it, so that it is thorough and is not held up.
    pub is_demanded: bool,
    /// Whether the command had ended before it began, so that whatever the command started was there to be found.
    pub follows_root: bool,
    pub kills_before: u64,
}

#[derive(Default)]
pub(super) struct ReadQueue {
    /// These go before the rest of a sample.
    urgent: VecDeque<Chore>,
    sample: Option<Sampling>,
    /// Set while an answer is awaited: whether it is part of the sample.
    awaited: Option<bool>,
    /// Whether a glance may come before the next chore of a sample. They take turns, so that both get done.
    may_interrupt: bool,
    /// The cost of the urgent chores since the last glance began.
    pub glance_cost_us: u64,
    pub is_alarmed: bool,
    pub is_concluding: bool,
}

impl ReadQueue {
    pub fn add(&mut self, chores: impl IntoIterator<Item = Chore>) {
        for chore in chores {
            if !self.urgent.contains(&chore) {
                self.urgent.push_back(chore);
            }
        }
    }

    pub fn is_sampling(&self) -> bool {
        self.sample.is_some()
    }

    /// Whether something waits for the sample that is under way.
    pub fn is_demanded(&self) -> bool {
        self.sample.as_ref().is_some_and(|sample| sample.is_demanded)
    }

    pub fn note_answer(&mut self, cost_us: u64) {
        match (self.awaited.take(), &mut self.sample) {
            (Some(true), Some(sample)) => sample.cost_us += cost_us,
            _ => self.glance_cost_us += cost_us,
        }
    }

    pub fn end_sample(&mut self) -> Sampling {
        self.sample.take().unwrap_or_default()
    }
}

impl Tracker {
    pub(super) fn plan_glance(&mut self) {
        self.read_queue.glance_cost_us = 0;
        self.guarding.planned_ms = Some(std::mem::replace(&mut self.pace.glance_at_ms, u64::MAX));
        let may_peek = self.is_pressed() && self.memory.can_peek(self.now_ms);
        self.read_queue.add(may_peek.then_some(Chore::Peek));
        // Only a glance silences an alarm.
        self.read_queue.add((!may_peek || self.read_queue.is_alarmed).then_some(Chore::Glance));
        if self.settings.budget_bytes.is_some() && !self.is_stopping_tree() {
            self.read_queue.add([Chore::Newcomers, Chore::Memfds, Chore::Sizes]);
        } else if self.is_fitting() {
            self.read_queue.add([Chore::Newcomers, Chore::Sizes]);
        }
    }

    /// Plans a sample that something waits for.
    pub(super) fn demand_sample(&mut self) {
        if !self.read_queue.sample.as_ref().is_some_and(|sample| sample.is_demanded && sample.started_ms == self.now_ms)
        {
            self.plan_sample(true);
        }
    }

    fn plan_sample(&mut self, is_demanded: bool) {
        use Chore::*;
        if self.memory.limits_read_ms.is_none_or(|read_ms| self.now_ms >= read_ms + REREAD_LIMITS_MS) {
            self.read_queue.add([Limits]);
        }
        // The counter rises before SIGKILL is sent, so after this glance no kill of the dead is still to be counted.
        let chores =
            [Newcomers, AllProcesses, LargeSizes, Memfds, Shares, Glance, Neighbours, KernelLog, ResourcePressure];
        self.read_queue.sample = Some(Sampling {
            chores: chores.into(),
            started_ms: self.now_ms,
            cost_us: 0,
            is_demanded,
            follows_root: self.root_ending.is_some(),
            kills_before: self.memory.kills(),
        });
    }

    /// Asks for the next reading, if one is due.
    pub(super) fn advance(&mut self) {
        while self.read_queue.awaited.is_none() {
            let (chore, is_of_sample) = match self.next_urgent_chore() {
                Some(chore) => (chore, false),
                None => match self.next_chore_of_sample() {
                    Some(chore) => (chore, true),
                    None if self.is_sidecar() => return self.settle_deaths(),
                    None => return self.settle_losses(),
                },
            };
            if let Some(request) = self.request_for(chore, is_of_sample) {
                self.read_queue.awaited = Some(is_of_sample);
                self.actions.push(Action::Read(request));
                if is_of_sample && (self.is_vigilant() || self.shared_headroom().is_some()) {
                    self.read_queue.may_interrupt = true;
                }
            }
        }
    }

    fn next_urgent_chore(&mut self) -> Option<Chore> {
        let is_at_brink = self.is_at_brink();
        let first = self.read_queue.urgent.iter().position(|chore| !is_at_brink || *chore != Chore::Limits)?;
        self.read_queue.urgent.remove(first)
    }

    fn next_chore_of_sample(&mut self) -> Option<Chore> {
        // After its command has ended, a driver asks for the samples that it wants.
        let is_followed = self.tree.root().is_some() && !self.is_starting() && self.root_ending.is_none();
        if !self.read_queue.is_sampling() && is_followed && self.now_ms >= self.pace.sample_at_ms {
            self.plan_sample(false);
        }
        let may_wait = self.now_ms < self.read_queue.sample.as_ref()?.started_ms + MOST_HELD_UP_MS;
        let waits_for_guard = may_wait
            && !self.read_queue.is_demanded()
            && !self.guarding.is_in_doubt
            && (self.is_pressed() || self.is_busy_fitting());
        if waits_for_guard || self.is_at_brink() {
            return None;
        }
        if std::mem::take(&mut self.read_queue.may_interrupt) && self.now_ms >= self.pace.glance_at_ms {
            self.plan_glance();
            return self.next_urgent_chore();
        }
        self.read_queue.sample.as_mut()?.chores.pop_front()
    }

    /// `None` if there is nothing to read for it.
    fn request_for(&mut self, chore: Chore, is_of_sample: bool) -> Option<Request> {
        if matches!(chore, Chore::Sizes | Chore::States | Chore::Blockers) && self.is_fitting() {
            return self.request_for_fitting(&chore);
        }
        let unless_empty = |pids: Vec<u32>| Some(pids).filter(|pids| !pids.is_empty());
        let alive = || self.tree.alive().map(|member| member.pid);
        let is_demanded = is_of_sample && self.read_queue.is_demanded();
        Some(match chore {
            Chore::Glance => Request::Glance { with_peek: self.settings.guard },
            Chore::Peek => Request::Peek,
            Chore::Limits => Request::Limits,
            Chore::Exits => Request::Exits,
            Chore::DisksOf(line) => Request::DisksOf(line),
            Chore::Newcomers => {
                // The sidecar finds processes by itself, in its own time. A rise in memory cannot wait for that.
                let has_grown = self.memory.held_bytes() > Some(self.pace.sampled_held_bytes + MIB);
                self.tree.root().filter(|_| !self.is_sidecar() || !is_of_sample || is_demanded || has_grown)?;
                Request::Newcomers(is_demanded)
            }
            Chore::AllProcesses => {
                let pids = self.tree.pids();
                // Under a guard they are read one by one. CPU time that we use must be waited out before we run
                // again, and with many processes ready to run that wait is many times as long.
                let unguarded = if self.shared_headroom().is_some() { 4 } else { 64 };
                let batches = pids.rchunks(if self.is_vigilant() { 1 } else { unguarded });
                let chores = &mut self.read_queue.sample.as_mut()?.chores;
                batches.for_each(|batch| chores.push_front(Chore::Processes(batch.to_vec())));
                return None;
            }
            Chore::Processes(mut pids) => {
                pids.retain(|pid| self.tree.contains(*pid));
                Request::Processes(unless_empty(pids)?)
            }
            Chore::Sizes => self.tree.sizes_of(alive().collect()),
            Chore::StalestSizes => self.tree.sizes_of(self.tree.stalest(4)),
            Chore::LargeSizes => {
                let unopened = self.large_members().filter(|member| !member.has_open_size).map(|member| member.pid);
                Request::Sizes { pids: unless_empty(unopened.collect())?, with_peak: Vec::new() }
            }
            Chore::OpenSizes => Request::OpenSizes(unless_empty(self.large_members().map(|each| each.pid).collect())?),
            // Before the start this takes the machine's figure, which spares the first look a search.
            Chore::Memfds if self.tree.root().is_none() => Request::Memfds(Vec::new()),
            Chore::Memfds => {
                Request::Memfds(unless_empty(alive().collect()).filter(|_| !is_of_sample || self.tree.is_active)?)
            }
            Chore::Shares => Request::Shares(self.tree.shares_to_measure(self.now_ms, self.settings.budget_bytes)?),
            Chore::Neighbours => self.neighbours.request(&self.memory, &self.tree, self.now_ms)?,
            Chore::KernelLog => {
                self.kernel_log.as_ref().filter(|_| self.needs_kernel_log())?;
                Request::KernelLog(self.memory.kills_ever)
            }
            Chore::ResourcePressure => {
                let tmpdirs = || self.tree.alive().filter_map(|member| member.identity.settings.tmpdir.as_deref());
                let reads_disks = self.tree.is_active || self.read_queue.is_concluding;
                let counts_writes = !self.quiet.sees_output && self.settings.stall_after_ms.is_some();
                Request::ResourcePressure {
                    tmpdirs: reads_disks.then(|| tmpdirs().take(16).map(str::to_owned).collect()),
                    writers: alive().take(if counts_writes { 64 } else { 0 }).collect(),
                }
            }
            Chore::Waits => {
                // A worker that we have paused is not why the command is silent.
                let mut pids = self.figures.busiest(&self.tree, self.now_ms);
                pids.retain(|pid| !self.is_paused(*pid));
                Request::Waits(pids)
            }
            Chore::States | Chore::Blockers => return None,
        })
    }

    /// Without a kill of ours, the log holds only other people's.
    pub(super) fn needs_kernel_log(&self) -> bool {
        self.memory.kills() > 0 || !self.memory.has_counter()
    }
}
