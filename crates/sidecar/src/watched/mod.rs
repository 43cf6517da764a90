//! One life of a container, or one process tree: when it is looked at, and what is done with each look.

mod deaths;
mod guard;
mod warnings;

use crate::find::Membership;
use crate::outlet::{Outlet, Slot};
use deaths::Deaths;
use guard::Guard;
use nix::poll::{PollFd, PollFlags};
use std::collections::BTreeMap;
use std::time::Duration;
use warnings::Warnings;
use whykilled_diagnosis::evidence::{Ending, Evidence, Leftovers, Source, Stop};
use whykilled_diagnosis::text::{KnownSecrets, Text};
use whykilled_diagnosis::{diagnose, units};
use whykilled_observe::kernel::{CgroupDir, CgroupPaths, process};
use whykilled_runner::{Change, Member, Observer, Ownership, Pace, thread_time};

/// A container's cgroup is read at least this often, so that a short spike is not missed.
const GLANCE_MS: u64 = 100;
/// After this long without change, samples may be further apart than a wrapper's: a sidecar runs for months.
const QUIET_MS: u64 = 2000;
/// The longest pause between two reports of a healthy container in the state dir.
const STORE_MS: u64 = 30_000;

/// What is being watched.
#[derive(Clone)]
pub(crate) struct Identity {
    /// The first process.
    pub pid: u32,
    /// Its name in the metrics, which a restart does not change.
    pub label: String,
    /// Set if it is a whole container.
    pub container: Option<Membership>,
    /// False while the first process is still the runtime's.
    pub has_started: bool,
}

impl Identity {
    pub fn title(&self) -> String {
        if self.container.is_some() { format!("container {}", self.label) } else { self.label.clone() }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub guard: bool,
    pub most_pidfds: usize,
}

pub(crate) struct Watched {
    pub identity: Identity,
    /// Whether the log has said that it is watched.
    pub is_announced: bool,
    observer: Observer,
    /// Held open, since the path to it goes with the first process.
    cgroup: Option<CgroupDir>,
    kills_group: bool,
    /// Those in the first process's environment, which its children may be given as arguments.
    secrets: KnownSecrets,
    /// The descendants that were alive at the last look.
    descendants: BTreeMap<u32, HighWater>,
    root_high_water: HighWater,
    pace: Pace,
    sample_cost: Duration,
    sampled_cgroup_bytes: u64,
    changed_ms: u64,
    saw_exit: bool,
    deaths: Deaths,
    guard: Option<Guard>,
    warnings: Warnings,
    slot: Slot,
    store_ms: u64,
}

/// A process's high-water mark when last read. A rise shows a spike that came and went between two samples.
#[derive(Clone, Copy)]
struct HighWater(Option<u64>);

impl HighWater {
    /// Returns the new mark if it rose. What a process reached before we came is not recent.
    fn rise(&mut self, member: &Member) -> Option<u64> {
        let bytes = member.high_water_bytes();
        self.0.replace(bytes).filter(|before| bytes > *before).map(|_| bytes)
    }
}

impl Watched {
    /// `is_new` says that it started after we did, so that all which its counters show is news.
    pub fn new(identity: Identity, paths: &CgroupPaths, settings: Settings, is_new: bool) -> Watched {
        let ownership = if identity.container.is_some() { Ownership::Exclusive } else { Ownership::Shared };
        let mut observer = Observer::new(paths, ownership, settings.most_pidfds);
        // Added as a member first, which gives it a pidfd.
        observer.tree.add(identity.pid, 0);
        observer.tree.add_root(identity.pid, 0);
        let cgroup = paths.memory.as_ref().and_then(|place| place.open_levels().into_iter().next());
        if is_new && identity.container.is_some() && cgroup.as_ref().is_some_and(|own| own.oom_kills().is_some()) {
            observer.count_from_zero();
        }
        let mut secrets = KnownSecrets::default();
        for entry in process::environment(identity.pid) {
            entry.split_once('=').into_iter().for_each(|(name, value)| secrets.add_variable(name, value));
        }
        let mut watched = Watched {
            identity,
            is_announced: false,
            observer,
            kills_group: cgroup.as_ref().is_some_and(CgroupDir::kills_group),
            cgroup,
            secrets,
            descendants: BTreeMap::new(),
            root_high_water: HighWater(is_new.then_some(0)),
            pace: Pace::default(),
            sample_cost: Duration::ZERO,
            sampled_cgroup_bytes: 0,
            changed_ms: 0,
            saw_exit: false,
            deaths: Deaths::default(),
            guard: settings.guard.then(Guard::default),
            warnings: Warnings::default(),
            slot: Slot::new(),
            store_ms: 1000,
        };
        if watched.identity.has_started {
            watched.sample();
        }
        watched
    }

    /// Goes on as `started`, which watches the same process with its cgroup open.
    pub fn hand_over(&mut self, mut started: Watched) {
        self.descendants.keys().for_each(|pid| started.adopt(*pid));
        *self = started;
    }

    pub fn introduction(&self) -> String {
        let Identity { pid, container, .. } = &self.identity;
        let name = self.root().map(Member::name).unwrap_or_default();
        let what = if container.is_some() { format!("{}: {name}", self.identity.title()) } else { name.to_owned() };
        let limit = match self.observer.headroom {
            Some(headroom) => format!(", memory limit {}", units::size(headroom.limit_bytes)),
            None if self.guard.is_some() => ", with no memory limit known, so --guard does nothing".to_owned(),
            None => String::new(),
        };
        format!("watching {what} (pid {pid}){limit}")
    }

    fn root(&self) -> Option<&Member> {
        self.observer.tree.member(self.identity.pid)
    }

    pub fn is_running(&self) -> bool {
        self.root().is_some_and(Member::is_alive)
    }

    pub fn is_starting(&self) -> bool {
        !self.identity.has_started && self.is_running()
    }

    /// Whether nothing has happened lately, and no guard depends on a prompt look.
    pub fn is_quiet(&self) -> bool {
        let is_guarded = self.guard.is_some() && self.observer.headroom.is_some();
        self.observer.now_ms() > self.changed_ms + QUIET_MS && self.is_calm() && !is_guarded
    }

    pub fn has_cgroup(&self) -> bool {
        self.cgroup.is_some()
    }

    pub fn contains(&self, pid: u32) -> bool {
        self.observer.tree.contains(pid)
    }

    pub fn adopt(&mut self, pid: u32) {
        let now_ms = self.observer.now_ms();
        self.observer.tree.add(pid, now_ms);
        self.changed_ms = now_ms;
        // It may be gone by the next sample, and then this is all that names it.
        self.observer.tree.refresh_one(pid, now_ms);
        // Those that come with the first look are older than the watch.
        self.descendants.insert(pid, HighWater(self.root_high_water.0.map(|_| 0)));
        self.pace.hurry(now_ms, (self.sample_cost * 30).as_millis() as u64);
    }

    /// What to wait on: the exits of its processes, and its memory counters.
    pub fn interests(&self) -> [Option<PollFd<'_>>; 2] {
        [
            self.observer.tree.exits().map(|exits| PollFd::new(exits, PollFlags::POLLIN)),
            self.observer.alarm().map(|alarm| PollFd::new(alarm, PollFlags::POLLPRI)),
        ]
    }

    /// Does what cannot wait: before Linux 6.15 an exit status is there only until the parent collects it.
    pub fn wake(&mut self, exited: bool, alarmed: bool) {
        let now_ms = self.observer.now_ms();
        if exited {
            self.observer.tree.note_exits(now_ms);
            (self.saw_exit, self.changed_ms) = (true, now_ms);
            self.pace.stir(now_ms);
        }
        if alarmed {
            self.observer.silence_alarm();
            self.pace.glance_at_ms = now_ms;
        }
    }

    pub fn due_in_ms(&self) -> u64 {
        let looks_ms = if self.is_starting() { u64::MAX } else { self.pace.sample_at_ms.min(self.pace.glance_at_ms) };
        looks_ms.min(self.deaths.due_ms()).saturating_sub(self.observer.now_ms())
    }

    /// Whether the cgroup has grown by more than the known processes may account for, and a sample is due.
    pub fn needs_newcomers(&self) -> bool {
        let held_bytes =
            self.observer.headroom.map(|headroom| headroom.held_bytes).or(self.observer.cgroup_held_bytes());
        self.observer.now_ms() >= self.pace.sample_at_ms && held_bytes > Some(self.sampled_cgroup_bytes + units::MIB)
    }

    /// Reads the cgroup, if that is due.
    pub fn glance(&mut self) {
        if self.observer.now_ms() < self.pace.glance_at_ms {
            return;
        }
        let killed = self.observer.glance();
        let now_ms = self.observer.now_ms();
        self.plan_glance(now_ms);
        // Without a limit the pace knows nothing of the cgroup.
        let leapt = self.observer.cgroup_held_bytes() > Some(self.sampled_cgroup_bytes + 32 * units::MIB);
        if killed || leapt {
            self.pace.hurry(now_ms, 0);
        }
    }

    fn plan_glance(&mut self, now_ms: u64) {
        self.pace.glanced(now_ms, self.observer.headroom.as_ref(), self.guard.is_some());
        if self.observer.cgroup_held_bytes().is_some() {
            self.pace.glance_at_ms = self.pace.glance_at_ms.min(now_ms + GLANCE_MS);
        }
    }

    pub fn sample(&mut self) {
        let before = thread_time();
        let change = self.observer.sample();
        let (now_ms, headroom) = (self.observer.now_ms(), self.observer.headroom);
        self.sample_cost = thread_time().saturating_sub(before);
        self.pace.sampled(now_ms, self.sample_cost, change, headroom.as_ref());
        self.plan_glance(now_ms);
        self.sampled_cgroup_bytes =
            headroom.map(|headroom| headroom.held_bytes).or(self.observer.cgroup_held_bytes()).unwrap_or(0);
        if change != Change::None {
            self.changed_ms = now_ms;
        } else if now_ms > self.changed_ms + QUIET_MS {
            let restful_ms = ((self.sample_cost * 1000).as_millis() as u64).min(QUIET_MS);
            self.pace.sample_at_ms = self.pace.sample_at_ms.max(now_ms + restful_ms);
        }
    }

    /// Does all that is due. Returns false once it has ended and been reported.
    pub fn attend(&mut self, outlet: &mut Outlet) -> bool {
        if self.is_starting() {
            return true;
        }
        let sampled = self.observer.now_ms() >= self.pace.sample_at_ms;
        if sampled {
            self.sample();
        }
        let is_racing = self.keep_guard(outlet);
        if std::mem::take(&mut self.saw_exit) || sampled {
            self.publish_memory(outlet);
            self.note_deaths(outlet);
        } else if let Some(bytes) = self.observer.cgroup_held_bytes() {
            outlet.offer_peak(&self.identity.label, bytes);
        }
        if is_racing {
            return true;
        }
        if !self.settle(outlet, false) {
            return false;
        }
        if sampled && self.is_calm() {
            self.check_warnings(outlet);
            self.store_health(outlet, false);
        }
        true
    }

    /// The sidecar is stopping: what is known is said now.
    pub fn leave(&mut self, outlet: &mut Outlet) {
        if self.is_starting() {
            return;
        }
        self.sample();
        self.note_deaths(outlet);
        if self.settle(outlet, true) {
            self.store_health(outlet, true);
        }
    }

    fn publish_memory(&mut self, outlet: &mut Outlet) {
        let tree = &self.observer.tree;
        let marks = self.descendants.iter_mut().chain([(&self.identity.pid, &mut self.root_high_water)]);
        let spike = marks.filter_map(|(pid, mark)| mark.rise(tree.member(*pid)?)).max();
        let bytes = spike.max(self.observer.cgroup_held_bytes()).unwrap_or(0).max(tree.held_bytes());
        outlet.offer_peak(&self.identity.label, bytes);
        if self.is_running() {
            outlet.set_limit(&self.identity.label, self.observer.headroom.map(|headroom| headroom.limit_bytes));
        }
    }

    fn store_health(&mut self, outlet: &mut Outlet, is_last: bool) {
        let now_ms = self.observer.now_ms();
        if outlet.has_state_dir() && (now_ms >= self.store_ms || is_last) {
            self.store_ms = now_ms + (now_ms / 4).clamp(1000, STORE_MS);
            outlet.store(self.slot, diagnose(&self.evidence(self.identity.pid, Ending::Running, None)), false);
        }
    }

    /// All that was observed, as the run of the process `pid`.
    fn evidence(&mut self, pid: u32, ending: Ending, stop: Option<Stop>) -> Evidence {
        let subject = self.identity.container.is_some().then(|| Text::line(&self.identity.title()));
        let mut evidence =
            Evidence { source: Source::Watch, subject, pid: Some(pid), ending, stop, ..Evidence::default() };
        self.observer.add_processes(&mut evidence, &mut self.secrets.clone());
        focus(&mut evidence, pid);
        self.observer.add_evidence(&mut evidence);
        evidence.host.guarded = self.guard.is_some();
        // Those are the mounts of our own container.
        evidence.mounts.clear();
        if pid != self.identity.pid {
            // The container's zombies, which may be long gone, say nothing about one child's death.
            evidence.leftovers = Leftovers::default();
        }
        if let Some(cgroup) = &mut evidence.cgroup {
            cgroup.kills_group |= self.kills_group;
        }
        self.warnings.drop_old_refusals(&mut evidence);
        evidence
    }
}

/// Makes `pid` the process that the evidence is about.
fn focus(evidence: &mut Evidence, pid: u32) {
    evidence.pid = Some(pid);
    if let Some(process) = evidence.root().cloned() {
        (evidence.exit_code, evidence.exit_signal) = (process.exit_code, process.signal);
        (evidence.command, evidence.rlimits) = (process.command, process.rlimits);
        evidence.elapsed_ms = process.gone_ms.or(evidence.elapsed_ms);
    }
}
