//! The one loop that supervises a command, for the wrapper and the library alike.
//!
//! It waits on the command's exit, its pipes, the host's own descriptor, `memory.events` and a timer.
//! What only the wrapper may do, such as taking signals and adopting orphans, is behind [`Host`].

mod claims;
mod evidence;
pub(crate) mod guard;
pub(crate) mod pace;
mod quiet;
mod stopping;

pub(crate) use evidence::Invocation;

use crate::checkpoint::{Checkpoints, Situation};
use crate::error::Error;
use crate::isolation::{self, Enforcement, Mobility};
use crate::observe::{Change, Discovery, Newcomer, Observer, Ownership};
use crate::options::Options;
use crate::output::Outputs;
use crate::sys::{self, Waited};
use claims::Claim;
use guard::LimitGuard;
use nix::poll::{PollFd, PollFlags};
use pace::Pace;
use quiet::Quiet;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use stopping::Stopping;
use whykilled_diagnosis::Report;
use whykilled_diagnosis::evidence::{Ending, ReceivedSignal, Source};
use whykilled_diagnosis::units::millis;
use whykilled_observe::kernel::{CgroupPaths, process};

/// Why a report is given before the run has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// The state dir shows that an earlier run was cut off.
    EarlierRun,
    /// The command has printed nothing for a long time.
    Stall,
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
    pub stopping: Option<Stopping>,
    options: Options,
    source: Source,
    invocation: Invocation,
    enforcement: Enforcement,
    discovery: Discovery,
    checkpoints: Checkpoints,
    pace: Pace,
    guard: LimitGuard,
    claim: Claim,
    quiet: Quiet,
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
        let own = CgroupPaths::own();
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
        let mut observer = Observer::new(
            enforcement.cgroup.as_ref().map_or(&own, |cgroup| &cgroup.paths),
            ownership,
            most_pidfds as usize,
        );
        observer.exact_above = enforcement.budget_bytes;
        let mut engine = Engine {
            outputs,
            observer,
            signals: Vec::new(),
            root: 0,
            exit: None,
            stopping: None,
            options: options.clone(),
            source,
            invocation,
            enforcement,
            discovery: Discovery::default(),
            checkpoints,
            pace: Pace::default(),
            guard: LimitGuard::default(),
            claim: Claim::new(),
            quiet: Quiet::default(),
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
        self.root = pid;
        self.discovery = Discovery::after(pid);
        self.observer.tree.add_root(pid, 0);
        let mut first_look = true;
        while !self.is_over() {
            let due_ms = [
                self.pace.sample_at_ms,
                self.pace.glance_at_ms,
                self.next_deadline_ms(),
                self.quiet.due_ms(&self.options),
            ];
            let timeout_ms = due_ms.into_iter().min().unwrap_or(0).saturating_sub(self.observer.now_ms());
            let readable = |descriptor| PollFd::new(descriptor, PollFlags::POLLIN);
            let watched = [
                exited.as_ref().filter(|_| self.exit.is_none()).map(|pidfd| readable(pidfd.as_fd())),
                host.descriptor().map(readable),
                self.observer.tree.exits().map(readable),
                self.observer.alarm().map(|alarm| PollFd::new(alarm, PollFlags::POLLPRI)),
            ];
            let [root_exited, host_calls, member_exited, alarmed] = self.outputs.wait(watched, true, timeout_ms);
            let now_ms = self.observer.now_ms();
            if member_exited {
                self.observer.tree.note_exits(now_ms);
                self.pace.stir(now_ms);
            }
            if host_calls {
                host.attend(self);
            }
            let sample_due = now_ms >= self.pace.sample_at_ms;
            if root_exited || sample_due {
                self.check_root();
            }
            if self.is_over() {
                break;
            }
            if alarmed {
                self.observer.silence_alarm();
            }
            if sample_due && std::mem::take(&mut first_look) {
                self.observer.watch_disks(&self.invocation.temporary_directory());
            }
            let looked = sample_due || alarmed || now_ms >= self.pace.glance_at_ms;
            if looked {
                self.look(alarmed, host);
            }
            self.keep_deadlines(host);
            self.watch_for_stall(looked, host);
        }
        self.claim.withdraw();
    }

    /// Notes the command's exit, if it has happened.
    pub fn check_root(&mut self) -> bool {
        if self.exit.is_none() {
            match sys::wait(Some(self.root), libc::WEXITED | libc::WNOWAIT) {
                Ok(waited) => self.exit = waited.map(|waited| (waited, self.observer.now_ms())),
                Err(errno) => self.reaped_elsewhere |= errno == nix::errno::Errno::ECHILD,
            }
        }
        self.root_has_ended()
    }

    fn root_has_ended(&self) -> bool {
        self.exit.is_some() || self.reaped_elsewhere
    }

    fn is_over(&self) -> bool {
        match &self.stopping {
            Some(stopping) => stopping.gave_up || (self.root_has_ended() && stopping.tree_is_empty),
            None => self.root_has_ended(),
        }
    }

    /// A glance at the cgroup, a sample if one is due, and whatever those call for.
    fn look(&mut self, alarmed: bool, host: &mut dyn Host) {
        if self.observer.now_ms() < self.pace.sample_at_ms {
            let killed = self.observer.glance();
            let now_ms = self.observer.now_ms();
            self.pace.glanced(now_ms, self.observer.headroom.as_ref(), self.options.guard);
            if killed {
                self.pace.hurry(now_ms, 0);
            }
            if alarmed && !self.options.guard {
                // At the limit, reading /proc waits for memory too, and the kill may come first.
                self.checkpoint(true, host);
            }
        }
        let sampling = self.observer.now_ms() >= self.pace.sample_at_ms;
        if sampling {
            self.sample(host);
        }
        let is_racing = self.enforce_memory(host);
        if !is_racing {
            self.checkpoint(alarmed, host);
        }
        if sampling && !is_racing {
            host.sampled(self);
        }
    }

    fn sample(&mut self, host: &dyn Host) {
        let before = pace::thread_time();
        let found = self.discover(host);
        let change = self.observer.sample();
        let (now_ms, headroom) = (self.observer.now_ms(), self.observer.headroom);
        let change = if found { Change::Marked } else { change };
        self.pace.sampled(now_ms, pace::thread_time().saturating_sub(before), change, headroom.as_ref());
        self.pace.glanced(now_ms, headroom.as_ref(), self.options.guard);
    }

    /// Adds the processes that have joined the tree, and says whether there were any.
    fn discover(&mut self, host: &dyn Host) -> bool {
        let now_ms = self.observer.now_ms();
        let tree = &mut self.observer.tree;
        let mut newcomers = self.discovery.new_processes(now_ms);
        let total = newcomers.len();
        // A child can be listed before its parent when pids wrap around, so this goes on until nobody joins.
        loop {
            let before = newcomers.len();
            newcomers.retain(|newcomer| {
                let joins = tree.contains(newcomer.parent) || host.adopts(newcomer, self.root);
                if joins && newcomer.pid != self.root {
                    tree.add(newcomer.pid, now_ms);
                }
                !joins
            });
            if newcomers.len() == before {
                return before < total;
            }
        }
    }

    fn checkpoint(&mut self, alarmed: bool, host: &mut dyn Host) {
        let situation = Situation {
            now_ms: self.observer.now_ms(),
            held_bytes: self.observer.tree.held_bytes(),
            headroom: self.observer.headroom,
            progress: self.outputs.progress(),
            alarmed,
        };
        if self.checkpoints.is_due(&situation) {
            self.write_checkpoint(situation, host);
        }
    }

    fn write_checkpoint(&mut self, situation: Situation, host: &mut dyn Host) {
        let before = pace::thread_time();
        let report = self.report(Ending::CutOff);
        self.checkpoints.write(&report, situation, pace::thread_time().saturating_sub(before));
        self.pass_on_warnings(host);
    }

    fn pass_on_warnings(&mut self, host: &mut dyn Host) {
        for warning in std::mem::take(&mut self.checkpoints.warnings) {
            self.outputs.say(&host.warn(&warning));
        }
    }

    /// Records a child that has ended, and reaps it.
    pub fn reap(&mut self, waited: Waited, ended_ms: u64) {
        self.observer.tree.note_status(waited.pid, waited.status, ended_ms);
        // `ru_maxrss` starts from the spawner's own peak, so it is the child's only if it is above that.
        let spawner_bytes = process::resident(std::process::id()).map_or(u64::MAX, |own| own.peak_bytes);
        let max_rss_bytes = Some(waited.max_rss_bytes).filter(|bytes| *bytes > spawner_bytes.saturating_add(1 << 20));
        self.observer.note_reaped(waited.user_ms, waited.system_ms, max_rss_bytes);
        let _ = sys::wait(Some(waited.pid), libc::WEXITED);
    }

    /// Reaps the command and judges the run. Unless `always` is set, a run with nothing to tell gets no report.
    pub fn finish(&mut self, always: bool, host: &mut dyn Host) -> Option<Report> {
        self.observer.check_kills();
        let is_clean = self.exit.is_some_and(|(waited, _)| waited.status == 0)
            && self.stopping.is_none()
            && self.observer.oom_kills() == 0;
        if !is_clean || always || self.checkpoints.keeps_every_report() {
            return Some(self.finish_with_report(host));
        }
        self.outputs.take_rest();
        let _ = sys::wait(Some(self.root), libc::WEXITED);
        self.conclude(None, host);
        None
    }

    /// Reaps the command and judges the run, however it went.
    pub fn finish_with_report(&mut self, host: &mut dyn Host) -> Report {
        self.outputs.take_rest();
        self.observer.check_kills();
        let report = self.final_report(host);
        self.conclude(Some(&report), host);
        report
    }

    fn final_report(&mut self, host: &dyn Host) -> Report {
        self.observer.watch_disks(&self.invocation.temporary_directory());
        self.sample(host);
        if self.stopping.is_none() {
            // Children that exited and were never collected have only just passed to us or to init.
            self.observer.tree.count_zombies(|zombie| zombie.status.is_some_and(|status| libc::WIFEXITED(status)));
        }
        if let Some((waited, ended_ms)) = self.exit {
            self.reap(waited, ended_ms);
        }
        // A helper that was told to end just now is not a leak.
        for _ in 0..10 {
            if self.observer.tree.alive().next().is_none() {
                break;
            }
            self.outputs.wait([], false, 5);
            self.observer.sample();
        }
        self.report(if self.root_has_ended() { Ending::Ended } else { Ending::Unkillable })
    }

    /// Waits until our own readers have taken the output, as the command would have had to, and says whether they did.
    ///
    /// They get a second, or if `is_patient` until the timeout. `gives_up` is asked whenever `bell` is readable.
    pub fn drain(&mut self, is_patient: bool, bell: BorrowedFd<'_>, mut gives_up: impl FnMut() -> bool) -> bool {
        let patience_ms = if is_patient { self.options.timeout.map_or(u64::MAX, millis) } else { 0 };
        let deadline_ms = patience_ms.max(self.observer.now_ms() + 1000);
        while self.outputs.has_backlog() {
            let Some(left_ms) = deadline_ms.checked_sub(self.observer.now_ms()) else { return false };
            let [rang] =
                self.outputs.wait([Some(PollFd::new(bell, PollFlags::POLLIN))], false, left_ms.saturating_add(1));
            if rang && gives_up() {
                return !self.outputs.has_backlog();
            }
        }
        true
    }

    /// Stores the outcome and removes the run's cgroup.
    pub fn conclude(&mut self, report: Option<&Report>, host: &mut dyn Host) {
        self.checkpoints.finish(report);
        if let Some(errno) = self.outputs.write_error() {
            self.checkpoints.warnings.push(format!("some of the command's output was lost: {}", errno.desc()));
        }
        self.enforcement.cgroup = None;
        self.pass_on_warnings(host);
    }
}
