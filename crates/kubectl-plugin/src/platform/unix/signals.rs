//! Receives signals, passes them on, and ends by them.

use super::processes;
use rustix::process::{Pid, Resource, Rlimit, Signal, getpgrp, kill_process, setrlimit};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::task::Poll;
use tokio::process::{Child, Command};
use tokio::signal::unix::{self, SignalKind};

/// Signals that no longer end this process by themselves.
pub(crate) struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    pub(crate) fn that_stop_a_wait() -> io::Result<Signals> {
        Signals::catch(&[Signal::TERM, Signal::INT])
    }

    pub(crate) fn for_a_command() -> io::Result<Signals> {
        Signals::catch(&[Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2])
    }

    /// Starts the command that signals are passed on to.
    pub(crate) fn start(&mut self, program: &OsStr, arguments: &[OsString], _may_interrupt: bool) -> io::Result<Child> {
        Command::new(program).args(arguments).spawn()
    }

    fn catch(signals: &[Signal]) -> io::Result<Signals> {
        let listen = |signal: &Signal| Ok((*signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?));
        // One that we were told to ignore stays ignored, so that a command inherits that.
        signals
            .iter()
            .filter(|signal| !processes::is_ignored(std::process::id(), **signal))
            .map(listen)
            .collect::<io::Result<_>>()
            .map(Signals)
    }

    /// It may be cancelled.
    pub(crate) async fn next(&mut self) -> i32 {
        std::future::poll_fn(|context| {
            let came = self.0.iter_mut().find_map(|(signal, to)| to.poll_recv(context).is_ready().then_some(*signal));
            came.map_or(Poll::Pending, |signal| Poll::Ready(signal.as_raw()))
        })
        .await
    }

    /// Passes a signal on to a child, unless the terminal has sent it one too.
    /// A second Ctrl-C tells Terraform and Pulumi to stop without cleaning up.
    pub(crate) fn pass_on(&self, signal: i32, child: u32) {
        let is_in_foreground = || {
            let group = std::fs::File::open("/dev/tty").and_then(|terminal| Ok(rustix::termios::tcgetpgrp(terminal)?));
            group.is_ok_and(|group| group == getpgrp())
        };
        if let Some(signal) = Signal::from_named_raw(signal)
            && !([Signal::INT, Signal::QUIT].contains(&signal) && is_in_foreground())
        {
            send(signal, child.cast_signed());
        }
    }
}

fn send(signal: Signal, pid: i32) {
    // It may have ended meanwhile.
    let _ = Pid::from_raw(pid).map(|pid| kill_process(pid, signal));
}

/// Does to a child and to all below it what Ctrl-C would. A shell script does not pass the signal on.
pub(crate) fn interrupt(child: &mut Child) {
    let Some(child) = child.id() else { return };
    let members = processes::of_group(getpgrp().as_raw_pid());
    // A shell's background job starts with SIGINT ignored, and so does all that it runs.
    let signal = if processes::is_ignored(child, Signal::INT) { Signal::TERM } else { Signal::INT };
    let mut tree = vec![child.cast_signed()];
    while let Some(pid) = tree.pop() {
        send(signal, pid);
        tree.extend(members.iter().filter(|member| member.parent == pid).map(|member| member.pid));
    }
}

/// How a command that did not succeed ended, as the rest of a sentence about it.
pub(crate) fn how_it_failed(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => format!("was ended by {}", processes::signal_name(signal)),
        None => format!("failed with exit status {}", status.code().unwrap_or_default()),
    }
}

/// Ends this process by the signal that ended a command, or else returns the command's code.
pub(crate) fn end_as(status: ExitStatus) -> i32 {
    status.signal().map_or_else(|| status.code().unwrap_or_default(), end_by)
}

/// Ends this process by a signal, with no core dump. Where that cannot be, as for PID 1, returns a shell's status for it.
pub(crate) fn end_by(signal: i32) -> i32 {
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    if !rustix::process::getpid().is_init() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    128 + signal
}
