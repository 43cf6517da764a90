//! Receives signals, passes them on, and ends by them.

use rustix::process::{Pid, Resource, Rlimit, Signal, getpgrp, kill_process, setrlimit};
use std::io;
use std::task::Poll;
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

    fn catch(signals: &[Signal]) -> io::Result<Signals> {
        let listen = |signal: &Signal| Ok((*signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?));
        // One that we were told to ignore stays ignored, so that a command inherits that.
        signals
            .iter()
            .filter(|signal| !is_ignored(std::process::id(), **signal))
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
}

#[cfg(target_os = "linux")]
fn is_ignored(pid: u32, signal: Signal) -> bool {
    let stat = procfs::process::Process::new(pid.cast_signed()).and_then(|process| process.stat());
    stat.is_ok_and(|stat| stat.sigignore & (1 << (signal.as_raw() - 1)) != 0)
}

#[cfg(not(target_os = "linux"))]
fn is_ignored(_: u32, _: Signal) -> bool {
    false
}

/// Passes a signal on to a child, unless the terminal has sent it one too.
/// A second Ctrl-C tells Terraform and Pulumi to stop without cleaning up.
pub(crate) fn pass_on(signal: i32, child: u32) {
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

fn send(signal: Signal, pid: i32) {
    // It may have ended meanwhile.
    let _ = Pid::from_raw(pid).map(|pid| kill_process(pid, signal));
}

/// Does to a child and to all below it what Ctrl-C would. A shell script does not pass the signal on.
#[cfg(target_os = "linux")]
pub(crate) fn interrupt(child: u32) {
    let processes = procfs::process::all_processes().into_iter().flatten();
    let processes: Vec<procfs::process::Stat> = processes.filter_map(|process| process.ok()?.stat().ok()).collect();
    let (mut tree, group) = (vec![child.cast_signed()], getpgrp().as_raw_pid());
    // A shell's background job starts with SIGINT ignored, and so does all that it runs.
    let signal = if is_ignored(child, Signal::INT) { Signal::TERM } else { Signal::INT };
    while let Some(pid) = tree.pop() {
        send(signal, pid);
        let below = processes.iter().filter(|process| process.ppid == pid && process.pgrp == group);
        tree.extend(below.map(|process| process.pid));
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn interrupt(child: u32) {
    send(Signal::INT, child.cast_signed());
}

/// Ends this process by a signal, with no core dump. Where that cannot be, as for PID 1, returns a shell's status for it.
pub(crate) fn end_by(signal: i32) -> u8 {
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    if !rustix::process::getpid().is_init() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    u8::try_from(128 + signal).unwrap_or(u8::MAX)
}
