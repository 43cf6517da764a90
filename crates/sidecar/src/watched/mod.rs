//! One life of a container, or one process tree: it drives a tracker, and passes on what that finds.

mod go;
mod profile_plan;
mod warnings;

use crate::find::Membership;
use crate::publisher::{Publisher, Slot};
use go::GoRecord;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use warnings::Warnings;
use whykilled_diagnosis::evidence::Source;
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::{Cause, diagnose, units};
use whykilled_observe::Observer;
use whykilled_observe::kernel::{self, CgroupPaths};
use whykilled_observe::read::Scope;
use whykilled_observe::track::{self, Action, Death, Event, Member, Ownership};

/// After this long without change, the sidecar wakes less often.
const QUIET_MS: u64 = 2000;
/// The longest pause between two reports of a healthy container in the state dir.
const STORE_MS: u64 = 30_000;
/// SIGKILL follows the guard's unheeded SIGTERM after this long, or sooner if the room runs out.
const KILL_AFTER_MS: u64 = 10_000;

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
    has_cgroup: bool,
    /// What `poll` has said since the last turn: whether a process has ended, and whether the alarm rang.
    woken: (bool, bool),
    /// What the tracker decided before there was anywhere to say it.
    early_actions: Vec<Action>,
    warnings: Warnings,
    go: GoRecord,
    slot: Slot,
    store_ms: u64,
}

impl Watched {
    /// `is_new` says that it started after we did, so that all which its counters show is news.
    pub fn new(identity: Identity, cgroups: CgroupPaths, settings: Settings, is_new: bool) -> Watched {
        let is_container = identity.container.is_some();
        let has_cgroup = cgroups.memory.as_ref().is_some_and(|place| place.directory().is_dir());
        let tracking = track::Settings {
            source: Source::Watch,
            subject: is_container.then(|| Text::line(&identity.title())),
            ownership: if is_container { Ownership::Exclusive } else { Ownership::Shared },
            is_new,
            is_starting: !identity.has_started,
            guard: settings.guard,
            kill_after_ms: KILL_AFTER_MS,
            ..track::Settings::default()
        };
        // No disk is looked at: those that we see are our own container's.
        let scope = Scope { cgroups, is_exclusive: is_container, most_pidfds: settings.most_pidfds, tmpdir: None };
        let mut observer = Observer::new(tracking, scope);
        // Its children may be given these as arguments.
        for entry in kernel::process(identity.pid).environment() {
            entry
                .split_once('=')
                .into_iter()
                .for_each(|(name, value)| observer.tracker.secrets.add_variable(name, value));
        }
        observer.tell(Event::Started { pid: identity.pid, sees_output: false });
        if identity.has_started {
            observer.tell(Event::Sample);
        }
        let early_actions = std::iter::from_fn(|| observer.next_action(|_| false)).collect();
        Watched {
            identity,
            is_announced: false,
            observer,
            has_cgroup,
            woken: (false, false),
            early_actions,
            warnings: Warnings::default(),
            go: GoRecord::default(),
            slot: Slot::new(),
            store_ms: 1000,
        }
    }

    /// Goes on as `started`, which watches the same process with its cgroup open.
    pub fn hand_over(&mut self, mut started: Watched) {
        let descendants = self.observer.tracker.tree().alive().filter(|member| member.pid != self.identity.pid);
        descendants.for_each(|member| started.adopt(member.pid));
        *self = started;
    }

    pub fn introduction(&self) -> String {
        let (Identity { pid, container, .. }, tracker) = (&self.identity, &self.observer.tracker);
        let name = tracker.tree().root().map(Member::name).unwrap_or_default();
        let what = if container.is_some() { format!("{}: {name}", self.identity.title()) } else { name.to_owned() };
        let limit = match (tracker.guard_obstacle(), tracker.headroom()) {
            (Some(obstacle), _) => format!(", where --guard does nothing: {obstacle}"),
            (None, Some(headroom)) => format!(", memory limit {}", units::size(headroom.limit_bytes)),
            (None, None) => String::new(),
        };
        format!("watching {what} (pid {pid}){limit}")
    }

    pub fn is_running(&self) -> bool {
        self.observer.tracker.is_running()
    }

    pub fn is_starting(&self) -> bool {
        self.observer.tracker.is_starting()
    }

    pub fn is_racing(&self) -> bool {
        self.observer.tracker.is_racing()
    }

    /// Whether nothing has happened lately, and no guard depends on a prompt look.
    pub fn is_quiet(&self) -> bool {
        let tracker = &self.observer.tracker;
        self.observer.now_ms() > tracker.changed_ms() + QUIET_MS && tracker.is_calm() && !tracker.is_vigilant()
    }

    pub fn has_cgroup(&self) -> bool {
        self.has_cgroup
    }

    pub fn contains(&self, pid: u32) -> bool {
        self.observer.tracker.tree().contains(pid)
    }

    /// It is read at the next turn.
    pub fn adopt(&mut self, pid: u32) {
        self.observer.tell(Event::Adopted(pid));
    }

    pub fn ask_for_sample(&mut self) {
        self.observer.tell(Event::Sample);
    }

    /// What to wait on: the exits of its processes, and its memory counters.
    pub fn interests(&self) -> [Option<PollFd<'_>>; 2] {
        [
            self.observer.exits().map(|exits| PollFd::new(exits, PollFlags::POLLIN)),
            self.observer.alarm().map(|alarm| PollFd::new(alarm, PollFlags::POLLPRI)),
        ]
    }

    pub fn wake(&mut self, has_exits: bool, is_alarmed: bool) {
        self.woken = (has_exits, is_alarmed);
    }

    /// Whether a process has just ended. Before Linux 6.15 its status is there only until its parent collects it.
    pub fn has_exits(&self) -> bool {
        self.woken.0
    }

    pub fn due_in_ms(&self) -> u64 {
        self.observer.due_in_ms()
    }

    /// Does all that is due. Returns false once it has ended and been reported.
    pub fn attend(&mut self, publisher: &mut Publisher) -> bool {
        let (has_exits, is_alarmed) = std::mem::take(&mut self.woken);
        self.observer.tell(Event::Woke { printed: 0, has_exits, is_alarmed });
        let was_sampled = self.act(publisher);
        if was_sampled && self.observer.tracker.is_calm() && !self.is_starting() {
            self.check_warnings(publisher);
            self.store_health(publisher, false);
        }
        !self.observer.tracker.is_done()
    }

    /// The sidecar is stopping: what is known is said now.
    pub fn leave(&mut self, publisher: &mut Publisher) {
        if self.is_starting() {
            return;
        }
        self.observer.tell(Event::Conclude);
        self.act(publisher);
        if !self.observer.tracker.is_done() {
            self.store_health(publisher, true);
        }
    }

    /// Does all that the tracker wants done. Returns whether there is a fresh sample, and time to use it.
    fn act(&mut self, publisher: &mut Publisher) -> bool {
        let (root, mut was_sampled) = (self.identity.pid, false);
        let mut early = std::mem::take(&mut self.early_actions).into_iter();
        // The process group leads to one whose parent ended before we looked.
        while let Some(action) = early.next().or_else(|| self.observer.next_action(|newcomer| newcomer.group == root)) {
            match action {
                Action::Signal(pids, signal) => self.signal(&pids, signal),
                Action::Looked { is_sample, .. } => {
                    was_sampled |= is_sample && !self.is_racing();
                    self.publish_memory(publisher);
                }
                Action::Death(death) => {
                    self.publish_memory(publisher);
                    self.announce(death, publisher);
                }
                Action::GuardIsHelpless(limit_bytes, why) => {
                    let (title, limit) = (self.identity.title(), units::size(limit_bytes));
                    publisher.trouble(format!(
                        "{title} is about to reach its {limit} limit, and --guard cannot help: {why}"
                    ));
                }
                _ => {}
            }
        }
        was_sampled
    }

    fn signal(&mut self, pids: &[u32], signal: i32) {
        let send = |pid: &u32| kill(Pid::from_raw(*pid as i32), Signal::try_from(signal)?);
        let errors: Vec<Errno> = pids.iter().filter_map(|pid| send(pid).err()).collect();
        if let Some(errno) = errors.iter().find(|errno| **errno != Errno::ESRCH).filter(|_| errors.len() == pids.len())
        {
            self.observer.tell(Event::SignalRefused(errno.desc().to_owned()));
        }
    }

    fn announce(&self, death: Death, publisher: &mut Publisher) {
        let (label, title) = (&self.identity.label, self.identity.title());
        match death {
            Death::Counted(cause) => publisher.count_exit(label, &cause),
            Death::Child(report) => publisher.report_death(label, Slot::new(), self.with_go_evidence(*report)),
            Death::TooMany { every_ms } => publisher.trouble(format!(
                "children of {title} die by signals too often to report each: beyond one every {}, they are only \
                 counted. Kills for memory are always reported.",
                units::duration(every_ms)
            )),
            Death::FirstProcess(report) if *report.cause() == Cause::OK => {
                publisher.count_exit(label, report.cause());
                publisher.store(self.slot, self.with_go_evidence(*report), true);
            }
            Death::FirstProcess(report) => publisher.report_death(label, self.slot, self.with_go_evidence(*report)),
            Death::Aftermath { report, code, later_ms } => {
                let later = units::duration(later_ms);
                publisher
                    .note(format!("{title} exited with code {code}, {later} after the death that was last reported"));
                publisher.count_exit(label, report.cause());
                publisher.store(self.slot, *report, true);
            }
        }
    }

    fn publish_memory(&mut self, publisher: &mut Publisher) {
        let tracker = &mut self.observer.tracker;
        publisher.offer_peak(&self.identity.label, tracker.take_recent_peak());
        if tracker.is_running() {
            publisher.set_limit(&self.identity.label, tracker.headroom().map(|headroom| headroom.limit_bytes));
        }
    }

    fn store_health(&mut self, publisher: &mut Publisher, is_last: bool) {
        let now_ms = self.observer.now_ms();
        if publisher.has_state_dir() && (now_ms >= self.store_ms || is_last) {
            self.store_ms = now_ms + (now_ms / 4).clamp(1000, STORE_MS);
            publisher.store(self.slot, diagnose(&self.evidence_so_far()), false);
        }
    }
}
