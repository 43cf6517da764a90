//! The tracker: snapshots and events in, actions and evidence out. Nothing here reads a file or a clock.
//!
//! A *glance* reads only the cgroup, and a *sample* reads every process. Each is a short list of chores, and the
//! tracker asks for one reading at a time, so that a guard can put a glance between any two.

mod deaths;
mod descendant_kills;
mod evidence;
mod figures;
mod fitting;
mod full_cgroup;
mod group_kill;
#[cfg(test)]
mod group_kill_tests;
mod guard_margins;
mod guarding;
mod member;
mod memory;
mod memory_holders;
mod neighbours;
mod other_limits;
mod pace;
mod protocol;
mod quiet;
mod read_queue;
mod shared_pages;
#[cfg(test)]
mod simulation;
mod stopping;
mod timeline;
mod tree;
mod victims;

pub use member::Member;
pub use memory::Headroom;
pub use protocol::{Action, Death, Event, Input, Ownership, Reaped, Settings};
pub use tree::Tree;

use crate::snapshot::{Baseline, Glance, Limits, Reading, ResourcePressure, Snapshot, Surroundings};
use deaths::Deaths;
use descendant_kills::DescendantKills;
use figures::Figures;
use fitting::Fitting;
use full_cgroup::FullCgroup;
use guard_margins::Climb;
use guarding::Guarding;
use memory::MemoryWatch;
use neighbours::Neighbours;
use other_limits::OtherLimits;
use pace::{Change, Pace};
use quiet::Quiet;
use read_queue::{Chore, ReadQueue};
use stopping::Stopping;
use whykilled_diagnosis::evidence::{KernelLog, Source};
use whykilled_diagnosis::text::KnownSecrets;

/// Follows one run or one container.
pub struct Tracker {
    /// For the reports that the tracker makes itself: the values to mask.
    pub secrets: KnownSecrets,
    settings: Settings,
    /// The time of the latest input.
    now_ms: u64,
    actions: Vec<Action>,
    read_queue: ReadQueue,
    pace: Pace,
    tree: Tree,
    /// Set once the command has ended: its wait status, unless that was lost, and the time.
    root_ending: Option<(Option<i32>, u64)>,
    memory: MemoryWatch,
    /// How fast the cgroup with the nearest limit fills.
    climb: Climb,
    full_cgroup: FullCgroup,
    other_limits: OtherLimits,
    neighbours: Neighbours,
    figures: Figures,
    surroundings: Surroundings,
    /// The date at which the run began, by the latest reading of the clock.
    began_unix_ms: i64,
    /// `None` if it cannot be read.
    kernel_log: Option<KernelLog>,
    guarding: Guarding,
    fitting: Fitting,
    stopping: Option<Stopping>,
    /// The signal that the caller has asked for, until the sample before it is done.
    cancel_signal: Option<i32>,
    quiet: Quiet,
    deaths: Deaths,
    descendant_kills: DescendantKills,
}

impl Tracker {
    /// A tracker of a run that has not started yet.
    pub fn new(settings: Settings, baseline: Baseline) -> Tracker {
        Tracker {
            secrets: KnownSecrets::default(),
            now_ms: 0,
            actions: Vec::new(),
            read_queue: ReadQueue::default(),
            pace: Pace::default(),
            tree: Tree::new(baseline.page_bytes, settings.is_new),
            root_ending: None,
            climb: Climb::default(),
            full_cgroup: FullCgroup::default(),
            other_limits: OtherLimits::new(&baseline.limits),
            neighbours: Neighbours::default(),
            figures: Figures::default(),
            surroundings: Surroundings::default(),
            began_unix_ms: baseline.limits.unix_ms,
            kernel_log: baseline.has_kernel_log.then(KernelLog::default),
            memory: MemoryWatch::new(baseline, &settings),
            guarding: Guarding::default(),
            fitting: Fitting::default(),
            stopping: None,
            cancel_signal: None,
            quiet: Quiet::default(),
            deaths: Deaths::default(),
            descendant_kills: DescendantKills::default(),
            settings,
        }
    }

    /// Takes one input, and says what is to be done, in order. At most the last action is a read.
    pub fn step(&mut self, input: Input) -> Vec<Action> {
        match input {
            Input::Snapshot(snapshot) => self.absorb(snapshot),
            Input::Event { at_ms, event } => {
                self.now_ms = at_ms.max(self.now_ms);
                self.handle(event);
            }
        }
        self.advance();
        std::mem::take(&mut self.actions)
    }

    fn handle(&mut self, event: Event) {
        let now_ms = self.now_ms;
        match event {
            Event::Prepare => {
                self.read_queue.add([Chore::Limits, Chore::Glance]);
                self.read_queue.add(self.settings.budget_bytes.map(|_| Chore::Memfds));
            }
            Event::Started { pid, sees_output } => {
                self.tree.add_root(pid);
                self.quiet.sees_output = sees_output;
                if self.is_fitting() {
                    self.note_stirring();
                    self.plan_next_glance();
                }
            }
            Event::Woke { printed, has_exits, is_alarmed } => self.wake(printed, has_exits, is_alarmed),
            Event::Adopted(pid) => {
                self.tree.add(pid, now_ms);
                // It may be gone by the next sample, and then this is all that names it.
                self.read_queue.add([Chore::Processes(vec![pid])]);
                self.pace.welcome(now_ms);
            }
            Event::RootEnded(status) => {
                self.root_ending.get_or_insert((status, now_ms)).0 = status;
                self.end_fitting();
                self.sweep_soon();
            }
            Event::Reaped(reaped) => {
                self.tree.note_reaped(&reaped);
                self.figures.note_reaped(&reaped);
            }
            Event::Cancelled(signal) => self.cancel(signal),
            Event::MayStop(may_be_late) => self.take_turn(may_be_late),
            Event::SignalRefused(why) => self.note_refusal(&why),
            Event::PauseRefused(pid) => self.absorb_pause_refusal(pid),
            Event::Sample => self.demand_sample(),
            Event::Glance => self.read_queue.add([Chore::Glance]),
            Event::Inspect => self.read_queue.add([Chore::Waits]),
            Event::Conclude => {
                self.read_queue.is_concluding = true;
                self.read_queue.add([Chore::Limits]);
                self.demand_sample();
            }
            Event::SaidNoSpace(line) => self.read_queue.add([Chore::DisksOf(line)]),
        }
    }

    fn wake(&mut self, printed: u64, has_exits: bool, is_alarmed: bool) {
        let now_ms = self.now_ms;
        if has_exits {
            self.read_queue.add([Chore::Exits]);
            self.note_stirring();
            self.pace.stir(now_ms);
        }
        if self.quiet.hear(Some(printed), None, now_ms, self.is_stopping_tree()) {
            self.pace.stir(now_ms);
        }
        self.read_queue.is_alarmed |= is_alarmed;
        if is_alarmed || now_ms >= self.pace.glance_at_ms || (has_exits && self.is_fitting()) {
            self.plan_glance();
        }
        if now_ms >= self.deadline_ms() {
            self.demand_sample();
        }
    }

    fn absorb(&mut self, snapshot: Snapshot) {
        let Snapshot { started_ms, ended_ms, cost_us, reading } = snapshot;
        self.now_ms = ended_ms.max(self.now_ms);
        self.read_queue.note_answer(cost_us);
        let now_ms = self.now_ms;
        self.full_cgroup.reading.note(now_ms, ended_ms.saturating_sub(started_ms));
        match reading {
            Reading::Glance(glance) => self.absorb_glance(&glance, started_ms),
            Reading::Peek(peek) if self.memory.absorb_peek(&peek) => {
                self.note_climb();
                self.judge_headroom(false);
                self.plan_next_glance();
            }
            Reading::Peek(_) => self.read_queue.add([Chore::Glance]),
            Reading::Limits(limits) => self.absorb_limits(*limits),
            Reading::Newcomers(newcomers) => {
                let joined = self.tree.admit(newcomers, now_ms);
                self.note_joined(joined.len());
                self.kill_latecomers(joined);
            }
            Reading::Processes(looks) => self.tree.absorb(looks, started_ms, now_ms),
            Reading::Exits(looks) => {
                self.tree.absorb(looks, started_ms, now_ms);
                self.prepare_for_deaths();
            }
            Reading::Sizes(sizes) => {
                self.tree.absorb_sizes(&sizes, started_ms);
                self.fit(&sizes);
                self.act_on_sizes(cost_us);
            }
            Reading::OpenSizes(sizes) => {
                self.tree.absorb_sizes(&sizes, started_ms);
                self.figures.note_holders(&self.tree, now_ms);
            }
            Reading::Memfds(memfds) => self.tree.absorb_memfds(memfds),
            Reading::Shares(shares) => self.tree.absorb_shares(&shares, now_ms + cost_us * 20 / 1000),
            Reading::Neighbours(look) => self.neighbours.absorb(look, self.memory.limit_bytes(), now_ms, cost_us),
            Reading::ResourcePressure(pressure) => self.conclude_sample(pressure),
            Reading::DisksOf(disks) => self.other_limits.absorb_disks(disks),
            Reading::Waits(waits) => self.absorb_waits(&waits),
            Reading::States(states) => self.absorb_states(&states),
            Reading::Blockers(waits) => self.absorb_blockers(waits),
            Reading::KernelLog(log) => self.kernel_log = Some(log),
        }
    }

    fn absorb_limits(&mut self, limits: Limits) {
        self.surroundings = limits.surroundings.unwrap_or(self.surroundings);
        self.began_unix_ms = limits.unix_ms.saturating_sub_unsigned(self.now_ms);
        // A fork that was refused long ago does not explain a death in a container today.
        self.other_limits.absorb_limits(&limits, self.is_sidecar().then_some(self.now_ms));
        self.memory.absorb_limits(limits, self.now_ms);
    }

    fn absorb_glance(&mut self, glance: &Glance, started_ms: u64) {
        let now_ms = self.now_ms;
        if let Some(after_ms) = self.memory.absorb_glance(glance, started_ms, now_ms) {
            tracing::debug!(target: "whykilled::track", total = self.memory.kills(), "the count of OOM kills rose");
            self.tree.mark_suspects(after_ms);
            self.figures.note_strike();
            self.full_cgroup.note_kill();
            self.read_queue.add([Chore::Limits]);
            self.pace.hurry(now_ms, 0);
        }
        self.figures.note_usage(&self.memory, &self.tree, now_ms);
        self.note_climb();
        self.note_brink(glance.unfreed_bytes);
        self.judge_headroom(true);
        self.plan_next_glance();
        let is_alarmed = std::mem::take(&mut self.read_queue.is_alarmed);
        // At the limit, reading /proc waits for memory too, and the kill may come first. So an alarm does not wait.
        if (is_alarmed || !self.read_queue.is_sampling()) && !self.is_racing() && !self.is_at_brink() {
            self.actions.push(Action::Looked { is_sample: false, is_alarmed });
        }
    }

    fn note_climb(&mut self) {
        if let Some(headroom) = self.memory.headroom {
            self.climb.note(self.now_ms, headroom.held_bytes);
        }
    }

    fn conclude_sample(&mut self, pressure: ResourcePressure) {
        let now_ms = self.now_ms;
        let sample = self.read_queue.end_sample();
        let has_come_or_gone = self.tree.settle(now_ms);
        let change = self.figures.note_sample(&mut self.tree, &pressure, now_ms);
        let change =
            if has_come_or_gone || sample.kills_before != self.memory.kills() { Change::Marked } else { change };
        self.pace.sampled(now_ms, sample.cost_us, change, self.memory.held_bytes());
        if self.quiet.hear(None, Some(pressure.written_bytes), now_ms, self.is_stopping_tree()) {
            self.pace.stir(now_ms);
        }
        self.other_limits.absorb_disks(pressure.disks);
        if sample.follows_root && !self.is_stopping_tree() {
            // Children that exited and were never collected have only just passed to us or to init.
            self.tree.count_zombies(|zombie| zombie.status.is_some_and(|status| libc::WIFEXITED(status)));
        }
        self.note_sampled();
        self.note_sampled_at_brink();
        self.keep_budget(self.tree.held_bytes());
        self.plan_next_glance();
        self.keep_deadlines(&sample);
        self.prepare_for_deaths();
        self.actions.push(Action::Looked { is_sample: true, is_alarmed: false });
    }

    fn is_sidecar(&self) -> bool {
        self.settings.source == Source::Watch
    }

    /// When the driver must tell [`Event::Woke`] at the latest.
    pub fn due_ms(&self) -> u64 {
        if self.is_starting() {
            return u64::MAX;
        }
        // A sample that is held up for the guard goes on after a glance.
        let sample_ms =
            if self.read_queue.is_sampling() || self.root_ending.is_some() { u64::MAX } else { self.pace.sample_at_ms };
        let report_ms = self.deaths.due_ms().min(self.losses_due_ms());
        sample_ms.min(self.pace.glance_at_ms).min(self.deadline_ms()).min(report_ms)
    }

    /// What it was told to do.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The processes.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Use against the nearest limit, as of the last glance.
    pub fn headroom(&self) -> Option<Headroom> {
        self.memory.headroom
    }

    /// What the whole cgroup held at the last glance, if nothing else runs in it.
    pub fn cgroup_held_bytes(&self) -> Option<u64> {
        self.memory.usage.filter(|_| self.memory.ownership.is_exclusive()).map(|usage| usage.held_bytes)
    }

    /// Files on tmpfs in the cgroup, as of the last glance.
    pub fn tmpfs_bytes(&self) -> u64 {
        self.memory.usage.map_or(0, |usage| usage.tmpfs_bytes)
    }

    /// The most that has been held since the last call. A process's high-water mark shows a spike between two samples.
    pub fn take_recent_peak(&mut self) -> u64 {
        self.tree.take_spike().max(self.cgroup_held_bytes().unwrap_or(0)).max(self.tree.held_bytes())
    }

    /// The CPU time of the processes, as of the last sample.
    pub fn cpu_used_ms(&self) -> u64 {
        self.figures.cpu_ms.0 + self.figures.cpu_ms.1
    }

    /// When memory last moved, or a process came or went.
    pub fn changed_ms(&self) -> u64 {
        self.pace.changed_ms
    }

    /// Whether some cgroup of the run has a memory limit.
    pub fn has_memory_limit(&self) -> bool {
        self.memory.limit_bytes().is_some()
    }

    /// Whether the kernel slows some cgroup of the run down above a `memory.high`.
    pub fn has_memory_high(&self) -> bool {
        self.memory.has_high()
    }

    /// Whether the first process still runs, by the last look.
    pub fn is_running(&self) -> bool {
        self.root_ending.is_none() && self.tree.root().is_some_and(Member::is_alive)
    }

    /// Whether the first process is still the container runtime's, and so not worth a look.
    pub fn is_starting(&self) -> bool {
        self.settings.is_starting && self.is_running()
    }

    /// Whether it runs, with no death waiting to be reported.
    pub fn is_calm(&self) -> bool {
        self.is_running() && self.memory.kills() == 0 && self.stopping.is_none()
    }
}
