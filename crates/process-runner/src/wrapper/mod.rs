//! The wrapper: the engine as the whole of a process, which nobody should notice.
//!
//! Unlike a library it may take signals, adopt orphans and fork, and it ends as its command did.

mod descriptors;
mod foreground;
mod group_anchor;
mod group_signal_witness;
mod signals;

pub use signals::allow_interruption;

use crate::cpu_allowance::CpuAllowance;
use crate::engine::{Engine, Host, Invocation, Occasion};
use crate::error::Error;
use crate::options::Options;
use crate::output::{Files, Inherited, is_relay_helper};
use crate::start_failure;
use crate::sys::{self, Launch, LaunchError};
use foreground::Foreground;
use group_anchor::GroupAnchor;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags};
use signals::Signals;
use std::ffi::{CString, OsStr, OsString};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use whykilled_diagnosis::evidence::{LighterSetting, Source, StartFailure, StopReason};
use whykilled_diagnosis::units::{asks_to_end, millis};
use whykilled_diagnosis::{Cause, Report};
use whykilled_observe::kernel;
use whykilled_observe::snapshot::Newcomer;

const TIMED_OUT: i32 = 124;
const CANNOT_EXECUTE: i32 = 126;
const NOT_FOUND: i32 = 127;
/// How much of `ulimit -t` the wrapper spends before it stops sampling. The rest is for signals and the report.
const SAMPLING_PERCENT: u32 = 60;

/// How the wrapper speaks. Each method returns what to write to stderr.
pub trait Reporter {
    /// Called once the standard streams are safe from being reused, before the command starts.
    fn starting(&mut self);
    /// The inherited descriptors that it may still write to, stderr among them. The wrapper closes the others.
    fn descriptors(&self) -> Vec<RawFd>;
    /// Whether a run that went well must be judged too.
    fn wants_every_report(&self) -> bool;
    /// A report while the command runs.
    fn notice(&mut self, report: &Report, occasion: Occasion) -> String;
    /// A failure of ours that the run survives.
    fn warning(&mut self, warning: &str) -> String;
    /// The outcome, after all the command's output has been passed on.
    fn finished(&mut self, report: &Report, known: Known) -> String;
}

/// What the user knows before the outcome is told.
#[derive(Clone, Copy)]
pub struct Known {
    /// Ctrl-C was the last signal.
    pub pressed_ctrl_c: bool,
    /// Each descendant that was killed for memory has had its notice.
    pub losses: bool,
}

struct Wrapper<'a> {
    signals: Signals,
    options: &'a Options,
    reporter: &'a mut dyn Reporter,
    /// Whether the command has lived to its first sample.
    has_settled: bool,
    /// Children that are no part of the run: an anchor, and those from before an `exec`, as in `server & exec whykilled`.
    other_children: Vec<u32>,
}

/// Runs `command` and returns the code to exit with. If a signal ended the command, it ends this process too.
///
/// The process must have one thread.
pub fn wrap(command: &[OsString], options: &Options, reporter: &mut dyn Reporter) -> Result<i32, Error> {
    let open_streams = descriptors::reserve_standard_streams();
    let signals = Signals::take_over(options.signal_group)?;
    // Without this, a daemon's descendants would leave the tree. It fails only in a sandbox.
    let _ = nix::sys::prctl::set_child_subreaper(true);
    reporter.starting();
    let mut wrapper = Wrapper { signals, options, reporter, has_settled: false, other_children: inherited_children() };
    let invocation = Invocation { words: command.to_vec(), ..Invocation::default() };
    let mut engine = Engine::prepare(options, Source::Run, invocation, &mut wrapper)?;
    // A command in a group of its own has us for an anchor.
    let anchor = (options.fit && !options.signal_group).then(GroupAnchor::start).flatten();
    wrapper.other_children.extend(anchor.iter().map(|anchor| anchor.pid));

    let started = wrapper.start(command, &open_streams, &mut engine)?;
    let (mut reader_is_there, mut after_ctrl_c) = (true, false);
    let report = match &started {
        Ok(pid) => {
            engine.supervise(*pid, None, &mut wrapper);
            after_ctrl_c = wrapper.take_last_signals(&mut engine);
            reader_is_there = wrapper.pass_on_write_failure(&mut engine);
            engine.finish(wrapper.reporter.wants_every_report(), &mut wrapper)
        }
        Err(failure) => {
            let report = engine.report_not_started(failure.clone());
            engine.conclude(Some(&report), &mut wrapper);
            Some(report)
        }
    };
    drop(anchor);
    reader_is_there = wrapper.drain(&mut engine, reader_is_there);
    if let Some(report) = &report {
        let known = Known { pressed_ctrl_c: after_ctrl_c, losses: engine.observer.tracker.has_told_losses() };
        engine.outputs.say(&wrapper.reporter.finished(report, known));
        wrapper.drain(&mut engine, reader_is_there);
    }
    // Orphans that died with the command would otherwise pass to an init that may not collect them.
    while let Ok(Some(_)) = sys::wait(None, libc::WEXITED) {}
    leave_relay(&mut engine);
    let kills = [Cause::OOM_KILL, Cause::USERSPACE_OOM_KILL, Cause::MEMORY_GUARD];
    let chosen_code = options.kill_exit_code.filter(|_| report.is_some_and(|report| kills.contains(report.cause())));
    Ok(match started {
        Ok(_) => chosen_code.map_or_else(|| end_like(&engine), i32::from),
        Err(failure) if matches!(failure.errno, Some(libc::ENOENT | libc::ENOTDIR)) => NOT_FOUND,
        Err(_) => CANNOT_EXECUTE,
    })
}

fn environment_with(settings: &[LighterSetting]) -> Vec<CString> {
    let added = settings.iter().map(|setting| (setting.name.as_str().into(), setting.value.as_str().into()));
    let entry = |(name, value): (OsString, OsString)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat());
    std::env::vars_os().chain(added).flat_map(entry).collect()
}

fn inherited_children() -> Vec<u32> {
    if sys::wait(None, libc::WEXITED | libc::WNOWAIT).is_err() {
        return Vec::new();
    }
    kernel::LIVE.own_children()
}

impl Wrapper<'_> {
    /// The outer error is a failure of ours, and the inner one the command's.
    fn start(
        &mut self,
        command: &[OsString],
        streams: &[Inherited],
        engine: &mut Engine,
    ) -> Result<Result<u32, StartFailure>, Error> {
        let program = command.first().map_or(OsStr::new(""), OsString::as_os_str);
        let Some(file) = start_failure::find_program(program, std::env::var_os("PATH").as_deref()) else {
            return Ok(Err(start_failure::explain(program, None, &Errno::ENOENT.into())));
        };
        self.signals.start_witness_if_leader();
        let terminal = self.signals.foreground.as_ref().and_then(Foreground::for_launch);
        let pipes = engine.outputs.capture(streams, self.options.capture, Files::ReadBack);
        let redirections: Vec<(RawFd, RawFd)> = pipes
            .iter()
            .flat_map(|pipe| pipe.streams.iter().map(|stream| (pipe.writer.as_raw_fd(), *stream)))
            .collect();
        let environment = (!engine.lighter.is_empty()).then(|| environment_with(&engine.lighter));
        let mut launch = |file: &Path, words: &mut dyn Iterator<Item = &OsStr>| {
            // Arguments that came from the kernel hold no zero byte.
            let c_string = |word: &OsStr| CString::new(word.as_bytes()).unwrap_or_default();
            let (program, arguments) = (c_string(file.as_os_str()), words.map(c_string).collect::<Vec<CString>>());
            self.signals.note_launch();
            let launched = sys::launch(&Launch {
                program: &program,
                arguments: &arguments,
                environment: environment.as_deref(),
                redirections: &redirections,
                cgroups: &engine.cgroup_entrances(),
                mask: self.signals.original_mask,
                ignore_child_signal: self.signals.child_signal_was_ignored,
                leads_group: self.signals.to_own_group,
                terminal,
            });
            if launched.is_err() && terminal.is_some() {
                self.signals.foreground.iter().for_each(Foreground::reclaim);
            }
            launched
        };
        let words = || command.iter().map(OsString::as_os_str);
        let mut launched = launch(&file, &mut words());
        if matches!(launched, Err(LaunchError::Exec(Errno::ENOEXEC))) && start_failure::is_plain_script(&file) {
            launched = launch(
                Path::new("/bin/sh"),
                &mut [OsStr::new("sh"), file.as_os_str()].into_iter().chain(words().skip(1)),
            );
        }
        match launched {
            Ok(pid) => Ok(Ok(pid)),
            Err(LaunchError::Exec(errno)) => Ok(Err(start_failure::explain(program, Some(&file), &errno.into()))),
            Err(LaunchError::Fork(errno)) => {
                Err(Error::trying_to("create a process (is pids.max or `ulimit -u` used up?)")(errno))
            }
            Err(LaunchError::Cgroup(errno)) => Err(Error::trying_to("move the command into its cgroup")(errno)),
        }
    }

    fn pass_on_signals(&mut self, engine: &mut Engine) {
        while let Some(info) = self.signals.next() {
            engine.signals.extend(self.signals.pass_on(&info, engine.root, engine.observer.now_ms()));
            engine.signals.drain(..engine.signals.len().saturating_sub(8));
        }
    }

    /// Ends the handling of signals for a command that has ended. Returns whether Ctrl-C was the last of them.
    fn take_last_signals(&mut self, engine: &mut Engine) -> bool {
        let status = wait_status(engine);
        if status != Some(0) {
            // The signal that ended it may have come to the whole group, and not have been read yet.
            self.pass_on_signals(engine);
        }
        self.signals.dismiss_witness();
        let had_terminal = self.signals.foreground.take().is_some_and(|terminal| terminal.take_back_from(engine.root));
        match engine.signals.last() {
            Some(last) => last.signal == libc::SIGINT && last.from_terminal,
            // Ctrl-C goes to the foreground alone, so only the command's end tells of it.
            None => had_terminal && [Some(libc::SIGINT), Some((128 + libc::SIGINT) << 8)].contains(&status),
        }
    }

    /// Our pipe takes a write that the real stream would have refused, so a command can succeed that would not have.
    /// This delivers its output, and gives it the ending that it was spared. Returns whether the readers took it all.
    fn pass_on_write_failure(&self, engine: &mut Engine) -> bool {
        if engine.stop().is_some() || !matches!(wait_status(engine), Some(0 | libc::SIGPIPE)) {
            return true;
        }
        engine.outputs.take_rest();
        let reader_is_there = self.drain(engine, true);
        let status = if engine.outputs.write_error().is_some() {
            1 << 8
        } else if engine.outputs.was_cut_short() && would_have_died_of_sigpipe(engine.root) {
            libc::SIGPIPE
        } else {
            return reader_is_there;
        };
        engine.replace_status(status);
        reader_is_there
    }

    /// Does no more than pass signals on until the command ends or its time is up. If `ulimit -t` killed us, it would die too.
    fn wait_without_sampling(&mut self, engine: &mut Engine) {
        let deadline_ms = self.options.timeout.map_or(u64::MAX, millis);
        if engine.stop().is_some() || engine.observer.now_ms() >= deadline_ms || engine.check_root() {
            return;
        }
        engine.resume_all();
        if self.options.has_guard() || self.options.memory.is_some() && engine.own_cgroup().is_none() {
            let warning = "memory is no longer guarded: whykilled has used most of its own CPU time (ulimit -t)";
            engine.outputs.say(&self.reporter.warning(warning));
        }
        while let Some(left_ms @ 1..) =
            deadline_ms.checked_sub(engine.observer.now_ms()).filter(|_| !engine.check_root())
        {
            engine.outputs.wait([Some(PollFd::new(self.signals.descriptor(), PollFlags::POLLIN))], true, left_ms);
            self.attend(engine);
        }
    }

    /// [`Engine::drain`], cut short by a signal to end, by a stop of ours, or by having waited in vain before.
    fn drain(&self, engine: &mut Engine, is_patient: bool) -> bool {
        if !engine.outputs.has_backlog() {
            return is_patient;
        }
        let was_told_to_end = engine.signals.iter().any(|received| asks_to_end(received.signal));
        // PID 1 cannot leave a relay behind, so it waits.
        let should_leave = std::process::id() != 1 && (engine.stop().is_some() || was_told_to_end);
        let is_told_to_end =
            || std::iter::from_fn(|| self.signals.next()).any(|info| asks_to_end(info.ssi_signo as i32));
        engine.drain(is_patient && !should_leave, self.signals.descriptor(), is_told_to_end)
    }
}

impl Host for Wrapper<'_> {
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.signals.descriptor())
    }

    fn attend(&mut self, engine: &mut Engine) {
        self.pass_on_signals(engine);
        // Once the command has ended, its zombies are left for the last sample to count.
        while let Ok(Some(ended)) = sys::wait(None, libc::WEXITED | libc::WNOWAIT) {
            if engine.check_root() {
                return;
            }
            if self.signals.is_witness(ended.pid) {
                self.signals.dismiss_witness();
            } else if is_relay_helper(ended.pid) {
                engine.outputs.end_shift();
            } else if self.other_children.contains(&ended.pid) {
                let _ = sys::wait(Some(ended.pid), libc::WEXITED);
            } else {
                engine.reap(ended, engine.observer.now_ms());
            }
        }
        self.signals.follow_stop(engine.root, &mut engine.outputs);
    }

    fn adopts(&self, newcomer: &Newcomer, _: u32) -> bool {
        newcomer.parent == std::process::id()
            && !self.signals.is_witness(newcomer.pid)
            && !is_relay_helper(newcomer.pid)
            && !self.other_children.contains(&newcomer.pid)
    }

    fn sampled(&mut self, engine: &mut Engine) {
        // A command that ends within its first milliseconds needs none of this.
        let tracker = &engine.observer.tracker;
        if !tracker.is_racing() && !tracker.may_fill_during_set_up() && !std::mem::replace(&mut self.has_settled, true)
        {
            self.signals.start_witness();
            // That fork has made every page shared, so each needs a copy again.
            engine.touch_spare_pages();
            engine.outputs.let_go_of(descriptors::unwanted(&self.reporter.descriptors()));
            engine.outputs.cpu_allowance = CpuAllowance::of_this_process();
        }
        if engine.outputs.cpu_allowance.is_some_and(|allowance| allowance.has_used(SAMPLING_PERCENT)) {
            self.wait_without_sampling(engine);
        }
    }

    fn notice(&mut self, report: &Report, occasion: Occasion) -> String {
        self.reporter.notice(report, occasion)
    }

    fn warn(&mut self, warning: &str) -> String {
        self.reporter.warning(warning)
    }
}

fn wait_status(engine: &Engine) -> Option<i32> {
    engine.exit.map(|(waited, _)| waited.status)
}

/// Whether the command, now a zombie, did its own writing and left SIGPIPE fatal. Any other may have got over the failure.
fn would_have_died_of_sigpipe(pid: u32) -> bool {
    kernel::process(pid).stat().is_some_and(|stat| {
        let had_children = stat.cminflt > 0;
        !had_children && (stat.sigignore | stat.sigcatch | stat.blocked) & (1 << (libc::SIGPIPE - 1)) == 0
    })
}

/// Leaves a process behind to serve a daemon that kept our pipes, or a reader that is slow.
fn leave_relay(engine: &mut Engine) {
    let needed = engine.outputs.unfinished();
    if !needed.is_empty() {
        sys::fork_helper(c"output-relay", &needed, || {
            // It must not keep a mount busy, nor die with the terminal while the daemon lives.
            let _ = (std::env::set_current_dir("/"), nix::unistd::setsid());
            allow_interruption();
            engine.outputs.relay();
        });
    }
}

/// The exit code that stands for how the command ended. Dies of the same signal where that is possible.
fn end_like(engine: &Engine) -> i32 {
    let stop = engine.stop().map(|stop| stop.reason);
    match (stop, wait_status(engine)) {
        (Some(StopReason::Timeout), _) => TIMED_OUT,
        (Some(_), Some(0)) | (_, None) => 128 + libc::SIGKILL,
        (_, Some(status)) if libc::WIFEXITED(status) => libc::WEXITSTATUS(status),
        (_, Some(status)) => {
            let signal = libc::WTERMSIG(status);
            // A core of ours would overwrite the command's. PID 1 cannot signal itself, and falls through.
            let _ = nix::sys::prctl::set_dumpable(false);
            sys::take_default_action(signal);
            128 + signal
        }
    }
}
