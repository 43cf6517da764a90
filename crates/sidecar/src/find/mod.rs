//! Finds what to watch, and gives each new process to the container or the tree that it belongs to.

mod access;
mod container;

pub use container::Membership;

use crate::publisher::{Obstacle, Publisher};
use crate::watched::{Identity, Settings, Watched};
use container::{Container, has_started};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use std::cmp::Ordering;
use std::collections::VecDeque;
use whykilled_diagnosis::text::Text;
use whykilled_observe::clock::{Clock, SystemClock};
use whykilled_observe::kernel::{self, CgroupPaths, LIVE};
use whykilled_observe::read::Discovery;
use whykilled_observe::snapshot::Newcomer;

/// This bounds our memory and our descriptors.
const MOST_WATCHED: usize = 32;
/// The pause between two looks for new processes, and that while a container is about to be restarted.
const PAUSE_MS: u64 = 50;
const EXPECTANT_PAUSE_MS: u64 = 20;
/// The pause while a runtime is setting up a container, which may die as soon as it starts.
const STARTING_PAUSE_MS: u64 = 3;
/// The kubelet's longest back-off, and a little more.
const RESTART_MS: u64 = 330_000;

/// What to watch.
#[derive(Clone, PartialEq)]
pub enum Target {
    /// Every other container that shares our PID namespace.
    Containers,
    /// One process and its descendants.
    Pid(u32),
    /// Each process whose name contains this, and its descendants.
    Name(String),
}

pub(crate) struct Finder {
    target: Target,
    settings: Settings,
    own_membership: Option<Membership>,
    own_container: Option<Container>,
    discovery: Discovery,
    /// Processes that may yet turn out to be wanted, each with the time at which it is given up.
    undecided: Vec<(Newcomer, u64)>,
    /// The latest containers that were taken up. What is left of a dead one is not a new one.
    taken: VecDeque<Membership>,
    clock: SystemClock,
    /// Unset until the first look, whose processes are older than we are.
    next_ms: Option<u64>,
    relist_ms: u64,
    /// How many were watched at the last look.
    count: usize,
    /// Until then, or until one comes, a container is expected to start.
    expected_until_ms: u64,
    said_too_many: bool,
}

impl Finder {
    pub fn new(target: &Target, guard: bool) -> Result<Finder, String> {
        let own_container = Container::of(std::process::id());
        match target {
            Target::Pid(pid) => check_pid(*pid)?,
            Target::Containers if own_container.is_none() && LIVE.has_machine_pids() => {
                return Err("this is not a pod, so say what to watch with --pid or --match".to_owned());
            }
            _ => {}
        }
        Ok(Finder {
            target: target.clone(),
            settings: Settings { guard, most_pidfds: pidfds_for_each() },
            own_membership: Membership::of(std::process::id()),
            own_container,
            discovery: Discovery::default(),
            undecided: Vec::new(),
            taken: VecDeque::new(),
            clock: SystemClock::start(),
            next_ms: None,
            relist_ms: 0,
            count: 0,
            expected_until_ms: RESTART_MS,
            said_too_many: false,
        })
    }

    /// Takes up what is there already, and says so if that is nothing.
    pub fn start(&mut self, publisher: &mut Publisher) -> Vec<Watched> {
        let mut watched = Vec::new();
        if let Target::Pid(pid) = self.target {
            watched.push(self.take_up(self.identify(pid, None)));
        }
        self.look(&mut watched, publisher);
        match &self.target {
            _ if !watched.is_empty() => {}
            Target::Name(name) => publisher.note(format!("waiting for a process whose name contains {name}")),
            _ if Membership::of(1) == self.own_membership => {
                let own = self.own_container.as_ref();
                publisher.set_obstacle(own.map_or("whykilled", |own| &own.name), Obstacle::PidNamespace, true);
                publisher.trouble(access::no_shared_pids(own).to_owned());
            }
            _ => publisher.note("waiting for the pod's other containers".to_owned()),
        }
        watched
    }

    fn now_ms(&self) -> u64 {
        self.clock.now_ms()
    }

    pub fn due_in_ms(&self) -> u64 {
        self.next_ms.unwrap_or(0).saturating_sub(self.now_ms())
    }

    /// Whether no container is starting or expected to.
    pub fn is_quiet(&self) -> bool {
        self.target != Target::Containers || (self.undecided.is_empty() && self.now_ms() >= self.expected_until_ms)
    }

    /// Places the processes that are new, or were undecided.
    pub fn look(&mut self, watched: &mut Vec<Watched>, publisher: &mut Publisher) {
        let (now_ms, before) = (self.now_ms(), self.clock.usage());
        // A process can exec the wanted program at any age, so now and then all are looked at again.
        let relists = matches!(self.target, Target::Name(_)) && now_ms >= self.relist_ms;
        if relists {
            self.discovery = Discovery::default();
            self.undecided.clear();
        }
        let patience_ms = match self.target {
            Target::Containers => 60_000,
            _ => 500,
        };
        let mut candidates = std::mem::take(&mut self.undecided);
        candidates
            .extend(self.discovery.new_processes(&LIVE, now_ms).into_iter().map(|each| (each, now_ms + patience_ms)));
        for (newcomer, until_ms) in candidates {
            if !self.place(&newcomer, watched, publisher) && now_ms < until_ms {
                self.undecided.push((newcomer, until_ms));
            }
        }
        for each in watched.iter_mut().filter(|each| each.is_starting()) {
            match has_started(each.identity.pid) {
                Some(true) => self.take_over(each),
                Some(false) => {}
                // Where pidfds are refused, nothing else would tell it.
                None => each.ask_for_sample(),
            }
        }
        for each in watched.iter_mut().filter(|each| each.identity.has_started && !each.is_announced) {
            each.is_announced = true;
            self.announce(each, publisher);
        }
        let cost_us = self.clock.usage().cost_us_since(before);
        let cost_ms = |times: u64| cost_us.saturating_mul(times) / 1000;
        if relists {
            self.relist_ms = now_ms + cost_ms(1000).max(2000);
            // Only a young process is likely to exec soon.
            self.undecided.drain(..self.undecided.len().saturating_sub(16));
        }
        match watched.len().cmp(&std::mem::replace(&mut self.count, watched.len())) {
            Ordering::Less => self.expected_until_ms = now_ms + RESTART_MS,
            Ordering::Greater => self.expected_until_ms = 0,
            Ordering::Equal => {}
        }
        let in_pod = self.target == Target::Containers;
        let pause_ms = if in_pod && (!self.undecided.is_empty() || watched.iter().any(Watched::is_starting)) {
            STARTING_PAUSE_MS.max(cost_ms(5))
        } else {
            let least_ms = if in_pod && now_ms < self.expected_until_ms { EXPECTANT_PAUSE_MS } else { PAUSE_MS };
            // On a crowded host each look lists all its processes, most of them for nothing.
            let thrift = if watched.iter().all(Watched::is_quiet) { 500 } else { 50 };
            cost_ms(thrift).clamp(least_ms, if relists || in_pod { 2 * PAUSE_MS } else { 400 })
        };
        self.next_ms = Some(self.now_ms() + pause_ms);
    }

    /// Returns false if it is too early to tell where this process belongs.
    fn place(&mut self, newcomer: &Newcomer, watched: &mut Vec<Watched>, publisher: &mut Publisher) -> bool {
        let pid = newcomer.pid;
        if pid == std::process::id() || watched.iter().any(|each| each.contains(pid)) {
            return true;
        }
        // The process group leads to one whose parent ended before we looked.
        let is_kin = |each: &&mut Watched| each.contains(newcomer.parent) || each.identity.pid == newcomer.group;
        if let Some(family) = watched.iter_mut().find(is_kin) {
            family.adopt(pid);
            return true;
        }
        // An orphan, or a probe, is known by its cgroup.
        let by_cgroup =
            self.target == Target::Containers || watched.iter().any(|each| each.identity.container.is_some());
        let membership = by_cgroup.then(|| Membership::of(pid)).flatten();
        let is_runtime = || is_runtimes(newcomer) && has_started(pid) == Some(false);
        if let Some(home) =
            watched.iter_mut().find(|each| membership.is_some() && each.identity.container == membership)
        {
            let is_ready = !is_runtime();
            if is_ready {
                home.adopt(pid);
            }
            return is_ready;
        }
        let identity = match &self.target {
            Target::Pid(_) => return true,
            Target::Name(wanted) => match kernel::process(pid).name() {
                Some(name) if name.contains(wanted) && kernel::process(pid).resident().is_some() => {
                    self.identify(pid, Some(wanted))
                }
                other => return other.is_none(),
            },
            Target::Containers => {
                let Some(membership) = membership.filter(|found| self.is_new_container(found)) else { return true };
                let Some(has_started) = has_started(pid) else { return true };
                let container = Container::of(pid);
                if container.is_none() && !has_started {
                    return !is_runtimes(newcomer);
                }
                if !self.is_neighbour(pid, container.as_ref()) {
                    return true;
                }
                let identity = Identity { has_started, ..container_identity(pid, membership.clone(), container) };
                // A container may have cgroups of its own below the one that it was given.
                let is_same = |each: &&mut Watched| each.identity.label == identity.label && each.is_running();
                if let Some(home) = watched.iter_mut().find(is_same).filter(|_| newcomer.parent != 0) {
                    home.adopt(pid);
                    return true;
                }
                self.taken.push_front(membership);
                self.taken.truncate(2 * MOST_WATCHED);
                identity
            }
        };
        if watched.len() < MOST_WATCHED {
            watched.push(self.take_up(identity));
        } else if !std::mem::replace(&mut self.said_too_many, true) {
            publisher.trouble(format!("at most {MOST_WATCHED} are watched at once, so {} is not", identity.title()));
        }
        true
    }

    fn is_new_container(&self, membership: &Membership) -> bool {
        self.own_membership.as_ref() != Some(membership) && !self.taken.contains(membership)
    }

    /// Leaves out the pod's sandbox, which is PID 1, and, under `hostPID`, the rest of the node.
    fn is_neighbour(&self, pid: u32, container: Option<&Container>) -> bool {
        let is_with_pid_1 = || Membership::of(pid) == Membership::of(1);
        match (&self.own_container, container) {
            (Some(own), Some(other)) => own.pod_uid == other.pod_uid && own.name != other.name,
            (Some(_), None) => !is_with_pid_1() && !LIVE.has_machine_pids(),
            (None, _) => !is_with_pid_1() || kernel::process(1).name().is_none_or(|name| name != "pause"),
        }
    }

    /// For `--pid` and `--match`. The first process of another container stands for all of that container.
    fn identify(&self, pid: u32, label: Option<&str>) -> Identity {
        let is_first = kernel::process(pid).stat().is_some_and(|stat| stat.ppid == 0) && !LIVE.has_machine_pids();
        let container = Container::of(pid);
        match Membership::of(pid).filter(|found| is_first && self.own_membership.as_ref() != Some(found)) {
            Some(membership) if is_oldest(pid) => container_identity(pid, membership, container),
            _ => {
                let name = label.map(str::to_owned).or_else(|| kernel::process(pid).name()).unwrap_or_default();
                Identity { pid, label: label_of(&name), container: None, has_started: true }
            }
        }
    }

    fn take_up(&self, identity: Identity) -> Watched {
        let paths = if identity.has_started { kernel::process(identity.pid).cgroups() } else { CgroupPaths::default() };
        Watched::new(identity, paths, self.settings, self.next_ms.is_some())
    }

    /// Opens the cgroup of a container that has just started, which was closed to us until then.
    fn take_over(&self, starting: &mut Watched) {
        let identity = Identity { has_started: true, ..starting.identity.clone() };
        let paths = kernel::process(identity.pid).cgroups();
        let started = Watched::new(identity, paths, self.settings, true);
        // If it has ended meanwhile, the earlier pidfd is the one that knows how.
        if started.has_cgroup() || has_started(started.identity.pid).is_some() {
            starting.hand_over(started);
        }
    }

    fn announce(&self, watched: &Watched, publisher: &mut Publisher) {
        let Identity { pid, label, .. } = &watched.identity;
        publisher.note(watched.introduction());
        let title = watched.identity.title();
        let trouble = (!watched.has_cgroup()).then(|| access::no_cgroup(*pid, &title, self.own_container.as_ref()));
        let trouble = trouble.flatten();
        if publisher.set_obstacle(label, Obstacle::CgroupAccess, trouble.is_some()) {
            trouble.into_iter().for_each(|trouble| publisher.trouble(trouble));
        }
    }
}

/// Whether a container runtime made this process. Its parent is then out of sight, unless the pod has `hostPID`.
fn is_runtimes(newcomer: &Newcomer) -> bool {
    newcomer.parent == 0 || newcomer.name.starts_with("runc:[") || newcomer.name == "crun"
}

fn container_identity(pid: u32, membership: Membership, container: Option<Container>) -> Identity {
    let name = container.map(|container| container.name).or_else(|| kernel::process(pid).name()).unwrap_or_default();
    Identity { pid, label: label_of(&name), container: Some(membership), has_started: true }
}

/// Tells a container's first process from one that `kubectl exec` started, which has no parent here either.
fn is_oldest(pid: u32) -> bool {
    let membership = Membership::of(pid);
    let all = Discovery::default().new_processes(&LIVE, 0);
    all.iter().find(|each| Membership::of(each.pid) == membership).is_some_and(|oldest| oldest.pid == pid)
}

fn label_of(name: &str) -> String {
    Text::line(name).cut(63).to_string()
}

fn check_pid(pid: u32) -> Result<(), String> {
    match kernel::process(pid).thread_group() {
        None => Err(format!("there is no process {pid}")),
        Some(process) if process != pid => Err(format!("{pid} is a thread: give its process, {process}")),
        _ if pid == std::process::id() => Err(format!("process {pid} is whykilled itself")),
        _ => Ok(()),
    }
}

/// Raises our limit on descriptors, and shares it out. A process without a pidfd is still sampled.
fn pidfds_for_each() -> usize {
    /// A cgroup for each controller and level, the alarm and the kernel log.
    const OTHERS_FOR_EACH: u64 = 16;
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((1024, 1024));
    let limit = setrlimit(Resource::RLIMIT_NOFILE, hard, hard).map_or(soft, |()| hard);
    (limit.saturating_sub(64) / MOST_WATCHED as u64).saturating_sub(OTHERS_FOR_EACH).clamp(8, 256) as usize
}
