//! The wrapper: the engine as the whole of a process, which nobody should notice.
//!
//! Unlike a library it may take signals, adopt orphans and fork, and it ends as its command did.

mod signals;
mod witness;

pub use signals::allow_interruption;

use crate::engine::{Engine, Host, Invocation, Occasion};
use crate::error::Error;
use crate::observe::Newcomer;
use crate::options::Options;
use crate::output::Inherited;
use crate::start_failure;
use crate::sys::{self, Launch, LaunchError};
use nix::errno::Errno;
use rustix::fs::{Mode, OFlags};
use signals::Signals;
use std::ffi::{CString, OsStr, OsString};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use whykilled_diagnosis::Report;
use whykilled_diagnosis::evidence::{Source, StartFailure, StopReason};
use whykilled_diagnosis::units::asks_to_end;
use whykilled_observe::kernel;

const TIMED_OUT: i32 = 124;
const CANNOT_EXECUTE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// How the wrapper speaks. Each method returns what to write to stderr.
pub trait Reporter {
    /// Called once the standard streams are safe from being reused, before the command starts.
    fn starting(&mut self);
    /// Whether a run that went well must be judged too.
    fn wants_every_report(&self) -> bool;
    /// A report while the command runs.
    fn notice(&mut self, report: &Report, occasion: Occasion) -> String;
    /// A failure of ours that the run survives.
    fn warning(&mut self, warning: &str) -> String;
    /// The outcome, after all the command's output has been passed on.
    fn finished(&mut self, report: &Report) -> String;
}

struct Wrapper<'a> {
    signals: Signals,
    reporter: &'a mut dyn Reporter,
    /// Children that this process had before it became whykilled, as after `server & exec whykilled ...`.
    inherited_children: Vec<u32>,
}

/// Runs `command` and returns the code to exit with. If a signal ended the command, it ends this process too.
///
/// The process must have one thread.
pub fn wrap(command: &[OsString], options: &Options, reporter: &mut dyn Reporter) -> Result<i32, Error> {
    let open_streams = reserve_standard_streams();
    let signals = Signals::take_over()?;
    // Without this, a daemon's descendants would leave the tree. It fails only in a sandbox.
    let _ = nix::sys::prctl::set_child_subreaper(true);
    reporter.starting();
    let mut wrapper = Wrapper { signals, reporter, inherited_children: inherited_children() };
    let invocation = Invocation { words: command.to_vec(), ..Invocation::default() };
    let mut engine = Engine::prepare(options, Source::Run, invocation, &mut wrapper)?;

    let started = wrapper.start(command, options, &open_streams, &mut engine)?;
    let report = match &started {
        Ok(pid) => {
            engine.supervise(*pid, None, &mut wrapper);
            wrapper.signals.dismiss_witness();
            engine.finish(wrapper.reporter.wants_every_report(), &mut wrapper)
        }
        Err(failure) => {
            let report = engine.report_not_started(failure.clone());
            engine.conclude(Some(&report), &mut wrapper);
            Some(report)
        }
    };
    let reader_is_there = wrapper.drain(&mut engine, true);
    if let Some(report) = &report {
        engine.outputs.say(&wrapper.reporter.finished(report));
        wrapper.drain(&mut engine, reader_is_there);
    }
    // Orphans that died with the command would otherwise pass to an init that may not collect them.
    while let Ok(Some(_)) = sys::wait(None, libc::WEXITED) {}
    leave_relay(&mut engine);
    Ok(match started {
        Ok(_) => end_like(&engine),
        Err(failure) if matches!(failure.errno, Some(libc::ENOENT | libc::ENOTDIR)) => NOT_FOUND,
        Err(_) => CANNOT_EXECUTE,
    })
}

/// Fills closed standard streams with descriptors that the command does not inherit, so that no file of ours
/// is taken for one. Returns those of stdout and stderr that were open.
fn reserve_standard_streams() -> Vec<Inherited> {
    let streams = [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()];
    let is_open = |stream: &Inherited| {
        let open = rustix::io::fcntl_getfd(stream).is_ok();
        if !open {
            std::mem::forget(rustix::fs::open("/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()));
        }
        open
    };
    streams.into_iter().filter(is_open).filter(|stream| stream.as_raw_fd() > 0).collect()
}

fn inherited_children() -> Vec<u32> {
    if sys::wait(None, libc::WEXITED | libc::WNOWAIT).is_err() {
        return Vec::new();
    }
    let children = kernel::read_text("/proc/thread-self/children").unwrap_or_default();
    children.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

impl Wrapper<'_> {
    /// The outer error is a failure of ours, and the inner one the command's.
    fn start(
        &self,
        command: &[OsString],
        options: &Options,
        streams: &[Inherited],
        engine: &mut Engine,
    ) -> Result<Result<u32, StartFailure>, Error> {
        let program = command.first().map_or(OsStr::new(""), OsString::as_os_str);
        let Some(file) = start_failure::find_program(program, std::env::var_os("PATH").as_deref()) else {
            return Ok(Err(start_failure::explain(program, None, &Errno::ENOENT.into())));
        };
        let pipes = engine.outputs.capture(streams, options.capture);
        let redirections: Vec<(RawFd, RawFd)> = pipes
            .iter()
            .flat_map(|pipe| pipe.streams.iter().map(|stream| (pipe.writer.as_raw_fd(), *stream)))
            .collect();
        let launch = |file: &Path, words: &mut dyn Iterator<Item = &OsStr>| {
            // Arguments that came from the kernel hold no zero byte.
            let c_string = |word: &OsStr| CString::new(word.as_bytes()).unwrap_or_default();
            sys::launch(&Launch {
                program: &c_string(file.as_os_str()),
                arguments: &words.map(c_string).collect::<Vec<CString>>(),
                redirections: &redirections,
                cgroups: &engine.cgroup_entrances(),
                mask: self.signals.original_mask,
                ignore_child_signal: self.signals.child_signal_was_ignored,
            })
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

    /// [`Engine::drain`], cut short by a signal to end, by a stop of ours, or by having waited in vain before.
    fn drain(&self, engine: &mut Engine, is_patient: bool) -> bool {
        let was_told_to_end = engine.signals.iter().any(|received| asks_to_end(received.signal));
        // PID 1 cannot leave a relay behind, so it waits.
        let should_leave = std::process::id() != 1 && (engine.stopping.is_some() || was_told_to_end);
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
        while let Some(info) = self.signals.next() {
            engine.signals.extend(self.signals.pass_on(&info, engine.root, engine.observer.now_ms()));
            engine.signals.drain(..engine.signals.len().saturating_sub(8));
        }
        // Once the command has ended, its zombies are left for the last sample to count.
        while let Ok(Some(ended)) = sys::wait(None, libc::WEXITED | libc::WNOWAIT) {
            if engine.check_root() {
                return;
            }
            if self.signals.is_witness(ended.pid) {
                self.signals.dismiss_witness();
            } else if self.inherited_children.contains(&ended.pid) {
                let _ = sys::wait(Some(ended.pid), libc::WEXITED);
            } else {
                engine.reap(ended, engine.observer.now_ms());
            }
        }
        self.signals.follow_stop(engine.root);
    }

    fn adopts(&self, newcomer: &Newcomer, _: u32) -> bool {
        newcomer.parent == std::process::id()
            && !self.signals.is_witness(newcomer.pid)
            && !self.inherited_children.contains(&newcomer.pid)
    }

    fn sampled(&mut self, _: &Engine) {
        self.signals.start_witness();
    }

    fn notice(&mut self, report: &Report, occasion: Occasion) -> String {
        self.reporter.notice(report, occasion)
    }

    fn warn(&mut self, warning: &str) -> String {
        self.reporter.warning(warning)
    }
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
    let stop = engine.stopping.as_ref().map(|stopping| stopping.stop.reason);
    match (stop, engine.exit.map(|(waited, _)| waited.status)) {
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
