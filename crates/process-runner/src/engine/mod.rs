//! The one loop that supervises a command, for the wrapper and the library alike.
//!
//! It waits on the command's exit, its pipes, the host's own descriptor, `memory.events` and a timer. It tells the
//! tracker what happened, and does what that decides. What only the wrapper may do, such as taking signals and
//! adopting orphans, is behind [`Host`].

mod ending;
mod evidence;
mod lighter_settings;
mod pauses;
mod resident;
mod shared_guard;

pub(crate) use evidence::{Invocation, full_disk_line};

use crate::checkpoint::{Checkpoints, Situation};
use crate::error::Error;
use crate::isolation::{self, Enforcement, Mobility};
use crate::options::Options;
use crate::output::Outputs;
use crate::sys::{self, Waited};
use nix::poll::{PollFd, PollFlags};
use pauses::Pauses;
use shared_guard::GuardedRun;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::time::Duration;
use whykilled_diagnosis::Report;
use whykilled_diagnosis::evidence::{Ending, LighterSetting, ReceivedSignal, Source, Stop};
use whykilled_diagnosis::units::{millis, size};
use whykilled_observe::clock::{Clock, SystemClock};
use whykilled_observe::kernel::{self, LIVE};
use whykilled_observe::read::Scope;
use whykilled_observe::snapshot::Newcomer;
use whykilled_observe::track::{Action, Event, Ownership, Reaped, Settings};
use whykilled_observe::{Observer, ShortSlice};

/// Why a report is given before the run has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// The state dir shows that an earlier run was cut off.
    EarlierRun,
    /// The command has printed nothing for a long time.
    Stall,
    /// A descendant was killed for memory, and the command goes on.
    Loss,
}

/// The process that the engine runs in.
pub(crate) trait Host {
    /// Readable when [`Host::attend`] has work.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;
    /// Deals with whatever made the descriptor readable.
    fn attend(&mut self, engine: &mut Engine);
    /// Whether a process whose parent is not in the tree belongs to it all the same.
    fn adopts(&self, newcomer: &Newcomer, root: u32) -> bool;
    /// Called after each sample.
    fn sampled(&mut self, engine: &mut Engine);
    /// Tells the user. What it returns is written to stderr.
    fn notice(&mut self, report: &Report, occasion: Occasion) -> String;
    /// The same for a failure of ours that the run survives.
    fn warn(&mut self, warning: &str) -> String;
}

pub(crate) struct Engine {
    pub outputs: Outputs,
    pub observer: Observer,
    /// The last signals that were passed on.
    pub signals: Vec<ReceivedSignal>,
    /// The command's pid, once it is started.
    pub root: u32,
    /// How the command ended, and when. It stays a zombie until [`Engine::finish`], so that its pid stays ours.
    pub exit: Option<(Waited, u64)>,
    /// The variables that `--fit` adds to the command's environment.
    pub lighter: Vec<LighterSetting>,
    options: Options,
    source: Source,
    invocation: Invocation,
    enforcement: Enforcement,
    checkpoints: Checkpoints,
    claim: GuardedRun,
    pauses: Pauses,
    /// Whether to lock the pages that we use, if there is a memory limit. A library's pages are its host's.
    locks_used_pages: bool,
    /// Set when someone else reaped the command, so that its status is lost.
    reaped_elsewhere: bool,
}

impl Engine {
    /// Does all that comes before the spawn: the cgroup, the state dir and the baseline of the counters.
    pub fn prepare(
        options: &Options,
        source: Source,
        invocation: Invocation,
        host: &mut dyn Host,
    ) -> Result<Engine, Error> {
        let is_wrapper = source == Source::Run;
        let own = LIVE.own_cgroups();
        let enforcement =
            isolation::enforce(options, &own, if is_wrapper { Mobility::MayMove } else { Mobility::Fixed })?;
        let mut outputs = Outputs::default();
        let mut checkpoints = Checkpoints::open(options);
        for report in checkpoints.interrupted().iter().rev().take(3).rev() {
            outputs.say(&host.notice(report, Occasion::EarlierRun));
        }
        if let Some(reason) = enforcement.why_no_cgroup.as_ref().filter(|_| options.isolate) {
            let isolate = source.option("--isolate");
            checkpoints.warnings.push(format!("{isolate} has no effect, so the figures are sampled: {reason}"));
        }
        let ownership = match &enforcement.cgroup {
            Some(cgroup) if cgroup.has_memory => Ownership::Created,
            _ if is_wrapper => Ownership::Foremost,
            _ => Ownership::Shared,
        };
        // The descriptors are the host's, and it may have many runs.
        let open_files = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
        let most_pidfds =
            if is_wrapper { (open_files.saturating_sub(32) / 2).min(256) } else { (open_files / 512).min(32) };
        let settings = Settings {
            source,
            ownership,
            budget_bytes: enforcement.budget_bytes,
            guard: options.has_guard(),
            spares_command: options.spares_command,
            fit: options.fit,
            timeout_ms: options.timeout.map(millis),
            kill_after_ms: millis(options.kill_after),
            stall_after_ms: options.stall_after.map(millis),
            ..Settings::default()
        };
        let scope = Scope {
            cgroups: enforcement.cgroup.as_ref().map_or(own, |cgroup| cgroup.paths.clone()),
            is_exclusive: ownership.is_exclusive(),
            most_pidfds: most_pidfds as usize,
            tmpdir: Some(invocation.temporary_directory()),
        };
        let mut observer = Observer::new(settings, scope);
        let mut locks_all_pages = false;
        if options.has_guard() || options.timeout.is_some() || enforcement.budget_bytes.is_some() {
            observer.tell_and_read(Event::Prepare);
            locks_all_pages = is_wrapper && observer.tracker.has_memory_high();
            if locks_all_pages && !resident::lock_all() {
                let warning = "memory.high may slow whykilled down too, since ulimit -l does not let it lock its pages";
                checkpoints.warnings.push(warning.to_owned());
            }
        }
        let idle_options = [
            (options.guard, "--guard"),
            (options.spares_command && !options.guard && options.memory.is_none(), "--guard-stops"),
            (options.fit && observer.tracker.room().is_none(), "--fit"),
        ];
        for (_, option) in idle_options.into_iter().filter(|(is_idle, _)| *is_idle) {
            let warning = |obstacle: &str| format!("{} does nothing here: {obstacle}", source.option(option));
            checkpoints.warnings.extend(observer.tracker.guard_obstacle().map(warning));
        }
        let room = observer.tracker.room().filter(|_| options.fit);
        let mut engine = Engine {
            lighter: room.map(|room| invocation.lighter_settings(room)).unwrap_or_default(),
            outputs,
            observer,
            signals: Vec::new(),
            root: 0,
            exit: None,
            options: options.clone(),
            source,
            invocation,
            enforcement,
            checkpoints,
            claim: GuardedRun::new(),
            pauses: Pauses::new(open_files / if is_wrapper { 4 } else { 8 }),
            locks_used_pages: is_wrapper && !locks_all_pages,
            reaped_elsewhere: false,
        };
        engine.pass_on_warnings(host);
        Ok(engine)
    }

    /// The `cgroup.procs` files that the child must write `0` to before it execs.
    pub fn cgroup_entrances(&self) -> Vec<RawFd> {
        self.enforcement.cgroup.as_ref().map(isolation::OwnCgroup::entrances).unwrap_or_default()
    }

    /// The cgroup that was made for this run.
    pub fn own_cgroup(&self) -> Option<&isolation::OwnCgroup> {
        self.enforcement.cgroup.as_ref()
    }

    /// Supervises the command until it has ended, and after a stop of ours until its whole tree has.
    ///
    /// `exited` is its pidfd. Without one, the host's descriptor or the timer has to bring the news.
    pub fn supervise(&mut self, pid: u32, exited: Option<BorrowedFd<'_>>, host: &mut dyn Host) {
        if std::mem::replace(&mut self.root, pid) != pid {
            self.observer.tell(Event::Started { pid, sees_output: !self.outputs.has_unseen });
        }
        // Only now, so that the command does not inherit it.
        let _slice = self.observer.tracker.is_vigilant().then(ShortSlice::request);
        self.act(host);
        let (mut has_woken, mut _used_pages) = (false, None);
        while !self.observer.tracker.is_over() {
            let readable = |descriptor| PollFd::new(descriptor, PollFlags::POLLIN);
            let watched = [
                exited.as_ref().filter(|_| !self.root_has_ended()).map(|pidfd| readable(pidfd.as_fd())),
                host.descriptor().map(readable),
                self.observer.exits().map(readable),
                self.observer.alarm().map(|alarm| PollFd::new(alarm, PollFlags::POLLPRI)),
            ];
            let [root_exited, host_calls, has_exits, is_alarmed] =
                self.outputs.wait(watched, true, self.observer.due_in_ms());
            if !std::mem::replace(&mut has_woken, true) && !root_exited {
                self.touch_spare_pages();
                let needs_lock = self.locks_used_pages && self.observer.tracker.has_memory_limit();
                _used_pages = needs_lock.then(resident::UsedPagesLock::take).flatten();
            }
            // Another process is about to collect a descendant's status, so that is read first.
            if has_exits {
                self.wake(true, is_alarmed, host);
            }
            if host_calls {
                host.attend(self);
            }
            if root_exited || self.observer.due_in_ms() == 0 {
                self.check_root();
            }
            if !self.observer.tracker.is_over() {
                self.wake(false, is_alarmed && !has_exits, host);
            }
        }
        self.resume_all();
        self.claim.withdraw();
    }

    /// Under a memory limit, takes now the pages that might be refused later.
    pub fn touch_spare_pages(&self) {
        if self.observer.tracker.has_memory_limit() {
            resident::touch_spare_pages();
        }
    }

    /// Lets go of all that `--fit` has paused.
    pub fn resume_all(&mut self) {
        self.pauses.resume_all();
    }

    fn wake(&mut self, has_exits: bool, is_alarmed: bool, host: &mut dyn Host) {
        self.observer.tell(Event::Woke { printed: self.outputs.progress(), has_exits, is_alarmed });
        self.act(host);
    }

    /// Notes the command's exit, if it has happened.
    pub fn check_root(&mut self) -> bool {
        if !self.root_has_ended() {
            match sys::wait(Some(self.root), libc::WEXITED | libc::WNOWAIT) {
                Ok(waited) => self.exit = waited.map(|waited| (waited, self.observer.now_ms())),
                Err(errno) => self.reaped_elsewhere |= errno == nix::errno::Errno::ECHILD,
            }
            if self.root_has_ended() {
                self.observer.tell(Event::RootEnded(self.exit.map(|(waited, _)| waited.status)));
            }
        }
        self.root_has_ended()
    }

    /// Gives a command that has ended another wait status.
    pub fn replace_status(&mut self, status: i32) {
        if let Some((waited, _)) = &mut self.exit {
            waited.status = status;
            self.observer.tell(Event::RootEnded(Some(status)));
        }
    }

    fn root_has_ended(&self) -> bool {
        self.exit.is_some() || self.reaped_elsewhere
    }

    /// The stop that we have begun, if any.
    pub fn stop(&self) -> Option<&Stop> {
        self.observer.tracker.stop()
    }

    /// Ends the tree because the caller asks for that.
    pub fn cancel(&mut self, signal: i32, host: &mut dyn Host) {
        self.observer.tell(Event::Cancelled(signal));
        self.act(host);
    }

    /// Does all that the tracker wants done.
    fn act(&mut self, host: &mut dyn Host) {
        let root = self.root;
        while let Some(action) = self.observer.next_action(|newcomer| host.adopts(newcomer, root)) {
            match action {
                Action::Signal(pids, signal) => self.signal(&pids, signal),
                Action::Pause(pids) => {
                    self.pauses.pause(&pids).into_iter().for_each(|pid| self.observer.tell(Event::PauseRefused(pid)));
                }
                Action::Resume(pids) => pids.iter().for_each(|pid| self.pauses.resume(*pid)),
                Action::AskToStop => self.ask_to_stop(),
                Action::PassTurn => self.claim.pass(),
                Action::Checkpoint if self.checkpoints.is_in_use() => {
                    self.write_checkpoint(Situation { now_ms: self.observer.now_ms(), ..Situation::default() }, host);
                }
                Action::Looked { is_sample, is_alarmed } if !self.root_has_ended() => {
                    self.checkpoint(is_alarmed, host);
                    if is_sample {
                        host.sampled(self);
                    }
                }
                Action::Stalled => {
                    let report = self.report(Ending::Running, host);
                    self.outputs.say(&host.notice(&report, Occasion::Stall));
                }
                Action::Lost if !self.check_root() => {
                    let losses = self.observer.tracker.take_losses(&self.invocation.secrets());
                    self.tell_losses(losses, host);
                }
                Action::GuardIsHelpless(limit_bytes, why) => {
                    let limit = size(limit_bytes);
                    let warning =
                        format!("memory is about to reach the {limit} limit, and the guard cannot help: {why}");
                    self.outputs.say(&host.warn(&warning));
                }
                _ => {}
            }
        }
        if self.options.has_guard() && !self.observer.tracker.is_over() {
            self.update_claim();
        }
    }

    fn tell_losses(&mut self, losses: Vec<Report>, host: &mut dyn Host) {
        for report in losses {
            // It is stored first, for whoever reads the state dir as soon as the log tells of it.
            self.checkpoints.write_loss(&report);
            self.outputs.say(&host.notice(&report, Occasion::Loss));
        }
        self.pass_on_warnings(host);
    }

    /// A cgroup of our own also lists the processes that no sample has seen.
    fn signal(&self, pids: &[u32], signal: i32) {
        pids.iter().for_each(|pid| sys::send_signal(*pid as i32, signal));
        let whole_tree = self.enforcement.cgroup.iter().filter(|_| self.stop().is_some());
        let in_cgroup = whole_tree.flat_map(isolation::OwnCgroup::processes);
        for unseen in in_cgroup.filter(|pid| *pid != self.root && !pids.contains(pid)) {
            sys::send_signal(unseen as i32, signal);
        }
    }

    fn update_claim(&self) {
        let tracker = &self.observer.tracker;
        let Some(headroom) = tracker.headroom() else { return };
        let shared_limit = (self.enforcement.cgroup.is_none() || headroom.is_ancestors).then_some(headroom.limit_bytes);
        let largest_pid = tracker.tree().largest().map(|member| member.pid);
        self.claim.update(shared_limit, tracker.tree().held_bytes(), largest_pid, tracker.tmpfs_bytes());
    }

    /// A small command is not stopped, nor one of a host's several runs while another holds more.
    fn ask_to_stop(&mut self) {
        self.update_claim();
        if self.claim.take_turn(self.observer.tracker.least_worth_stopping()) {
            self.observer.tell(Event::MayStop(self.claim.has_had_rivals()));
        }
    }

    fn checkpoint(&mut self, alarmed: bool, host: &mut dyn Host) {
        if !self.checkpoints.is_in_use() || self.observer.tracker.is_racing() {
            return;
        }
        let situation = Situation {
            now_ms: self.observer.now_ms(),
            held_bytes: self.observer.tracker.tree().held_bytes(),
            headroom: self.observer.tracker.headroom(),
            progress: self.outputs.progress(),
            alarmed,
        };
        if self.checkpoints.is_due(&situation) {
            self.write_checkpoint(situation, host);
        }
    }

    fn write_checkpoint(&mut self, situation: Situation, host: &mut dyn Host) {
        let clock = SystemClock::start();
        let before = clock.usage();
        let report = self.report(Ending::CutOff, host);
        self.checkpoints.write(&report, situation, Duration::from_micros(clock.usage().cost_us_since(before)));
        self.pass_on_warnings(host);
    }

    fn pass_on_warnings(&mut self, host: &mut dyn Host) {
        for warning in std::mem::take(&mut self.checkpoints.warnings) {
            self.outputs.say(&host.warn(&warning));
        }
    }

    /// Records a child that has ended, and reaps it.
    pub fn reap(&mut self, waited: Waited, ended_ms: u64) {
        let Waited { pid, status, user_ms, system_ms, max_rss_bytes } = waited;
        // `ru_maxrss` starts from the spawner's own peak, so it is the child's only if it is above that.
        let spawner_bytes = kernel::process(std::process::id()).resident().map_or(u64::MAX, |own| own.peak_bytes);
        let max_rss_bytes = Some(max_rss_bytes).filter(|bytes| *bytes > spawner_bytes.saturating_add(1 << 20));
        self.observer.reap(Reaped { pid, status, ended_ms, user_ms, system_ms, max_rss_bytes });
        let _ = sys::wait(Some(pid), libc::WEXITED);
    }
}
