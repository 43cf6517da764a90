//! Takes the wrapper's signals one at a time, and passes each on exactly once.

use super::foreground::Foreground;
use super::group_signal_witness::GroupSignalWitness;
use crate::error::Error;
use crate::output::Outputs;
use crate::sys;
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use nix::unistd::{Pid, getpgid, getpgrp, getpid, getsid};
use std::os::fd::{AsFd, BorrowedFd};
use whykilled_diagnosis::evidence::ReceivedSignal;
use whykilled_diagnosis::text::Text;
use whykilled_observe::kernel;

pub(super) struct Signals {
    descriptor: SignalFd,
    /// What the command must get back.
    pub original_mask: SigSet,
    pub child_signal_was_ignored: bool,
    witness: Option<GroupSignalWitness>,
    witness_was_tried: bool,
    /// Signals that came before there was a command, which therefore has not had them.
    before_launch: Vec<i32>,
    /// Whether the command leads a process group, all of which gets each signal.
    pub to_own_group: bool,
    /// The terminal that such a group may borrow.
    pub foreground: Option<Foreground>,
    /// Set between a request to stop, such as Ctrl-Z, and the command's stopping.
    stop_requested: bool,
}

fn is_job_control_stop(signal: i32) -> bool {
    matches!(signal, libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU)
}

impl Signals {
    /// Blocks every signal. No disposition but SIGCHLD's is changed, so the command inherits what we did.
    pub fn take_over(to_own_group: bool) -> Result<Signals, Error> {
        let all = SigSet::all();
        let original_mask = all.thread_swap_mask(SigmaskHow::SIG_BLOCK).map_err(Error::trying_to("block signals"))?;
        let descriptor = SignalFd::with_flags(&all, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)
            .map_err(Error::trying_to("open a signalfd"))?;
        let child_signal_was_ignored = sys::reset_child_signal();
        Ok(Signals {
            descriptor,
            original_mask,
            child_signal_was_ignored,
            witness: None,
            witness_was_tried: false,
            before_launch: Vec::new(),
            to_own_group,
            foreground: to_own_group.then(Foreground::find).flatten(),
            stop_requested: false,
        })
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }

    /// Whoever gave us a process group of our own may signal it at any moment, so then the witness comes first.
    /// Elsewhere it waits for the first sample, and a short command does not pay for it.
    pub fn start_witness_if_leader(&mut self) {
        if getpgrp() == getpid() {
            self.start_witness();
        }
    }

    /// To be called last thing before the command is started.
    pub fn note_launch(&mut self) {
        if self.witness_was_tried {
            self.before_launch = sys::pending_signals();
        }
    }

    /// None is needed by a command in another group, nor by PID 1, which a container's runtime signals alone.
    pub fn start_witness(&mut self) {
        if !std::mem::replace(&mut self.witness_was_tried, true) && !self.to_own_group && std::process::id() != 1 {
            self.witness = GroupSignalWitness::start();
        }
    }

    pub fn dismiss_witness(&mut self) {
        self.witness = None;
    }

    pub fn is_witness(&self, pid: u32) -> bool {
        self.witness.as_ref().is_some_and(|witness| witness.pid == pid)
    }

    /// The next signal that is meant for the command. Those that concern only us are dropped.
    pub fn next(&self) -> Option<siginfo> {
        std::iter::from_fn(|| self.descriptor.read_signal().ok().flatten()).find(|info| {
            // Our own writes raise SIGPIPE and SIGXFSZ, with us as their sender.
            let is_our_own = || {
                info.ssi_pid == std::process::id()
                    || (info.ssi_signo as i32, info.ssi_code) == (libc::SIGXCPU, libc::SI_KERNEL)
            };
            info.ssi_signo as i32 != libc::SIGCHLD && !is_our_own()
        })
    }

    /// Sends a signal on to `child`, unless it has had it already. Returns the record of one that could end it.
    pub fn pass_on(&mut self, info: &siginfo, child: u32, now_ms: u64) -> Option<ReceivedSignal> {
        let signal = info.ssi_signo as i32;
        let from_kernel = info.ssi_code == libc::SI_KERNEL;
        // A hangup goes to the session's leader alone; the terminal's other signals go to the whole group.
        let from_terminal = from_kernel
            && (is_job_control_stop(signal)
                || matches!(signal, libc::SIGINT | libc::SIGQUIT | libc::SIGWINCH | libc::SIGHUP));
        let to_leader_alone = signal == libc::SIGHUP && getsid(None).ok() == Some(getpid());
        let sender = Some(info.ssi_pid).filter(|pid| *pid > 0 && !from_kernel);
        // `kill` may be gone in a moment, so its name is read first.
        let sender_name = sender.and_then(|pid| kernel::process(pid).name()).map(|name| Text::line(&name));

        let answer = self.witness.as_mut().and_then(|witness| witness.also_got(signal, info.ssi_pid));
        if answer.is_none() {
            self.dismiss_witness();
        }
        let to_group = answer == Some(true) || (from_terminal && !to_leader_alone);
        let shares_group = || getpgid(Some(Pid::from_raw(child as i32))) == Ok(getpgrp());
        let came_early = self.before_launch.extract_if(.., |early| *early == signal).count() > 0;
        if self.to_own_group {
            self.send_to_group(child, signal);
        } else if came_early || !(to_group && shares_group()) {
            sys::send_signal(child as i32, signal);
        }
        self.stop_requested = is_job_control_stop(signal) || (self.stop_requested && signal != libc::SIGCONT);
        let is_harmless =
            is_job_control_stop(signal) || matches!(signal, libc::SIGCONT | libc::SIGWINCH | libc::SIGURG);
        (!is_harmless).then_some(ReceivedSignal {
            signal,
            at_ms: now_ms,
            sender_pid: sender,
            sender_name,
            from_terminal,
        })
    }

    fn send_to_group(&self, child: u32, signal: i32) {
        if let Some(foreground) = self.foreground.as_ref().filter(|_| signal == libc::SIGCONT) {
            foreground.lend_to(child);
        }
        let leader = Pid::from_raw(child as i32);
        sys::send_signal(-leader.as_raw(), signal);
        if getpgid(Some(leader)).is_ok_and(|group| group != leader) {
            sys::send_signal(leader.as_raw(), signal);
        }
    }

    /// Stops the wrapper if job control has stopped `child`, so that the shell gets its prompt back.
    ///
    /// A SIGSTOP aimed at the command alone, as by a debugger, is not followed: nobody would continue us.
    pub fn follow_stop(&mut self, child: u32, outputs: &mut Outputs) {
        if !self.stop_requested && self.foreground.is_none() {
            return;
        }
        let Ok(Some(stopped)) = sys::wait(Some(child), libc::WSTOPPED) else { return };
        // Its last words belong before the shell's prompt.
        outputs.catch_up();
        if std::mem::take(&mut self.stop_requested) {
            self.foreground.iter().for_each(|foreground| _ = foreground.take_back_from(child));
            sys::take_default_action(if is_job_control_stop(stopped.status) { stopped.status } else { libc::SIGTSTP });
        } else if is_job_control_stop(stopped.status) {
            self.follow_stop_by_terminal(child, stopped.status);
        }
    }

    /// The terminal has stopped the command's own group, and does not know that ours is the same job.
    fn follow_stop_by_terminal(&mut self, child: u32, signal: i32) {
        let Some(foreground) = &mut self.foreground else { return };
        if signal != libc::SIGTSTP {
            foreground.note_asked_for();
            if foreground.lend_to(child) {
                return sys::send_signal(-(child as i32), libc::SIGCONT);
            }
        }
        let had_terminal = foreground.take_back_from(child);
        if !had_terminal && signal == libc::SIGTSTP {
            return;
        }
        // Our own copy stays pending, and is the one that stops us.
        let _ = Signal::try_from(signal).map(|signal| nix::sys::signal::kill(Pid::from_raw(0), signal));
        sys::take_default_action(signal);
        // PID 1 and a job without a shell cannot be stopped, and Ctrl-Z must not leave their command so for ever.
        if sys::take_pending(libc::SIGCONT).is_some() || had_terminal {
            self.send_to_group(child, libc::SIGCONT);
        }
    }
}

/// Lets SIGTERM and Ctrl-C end the wrapper again, before a write that may block for ever.
pub fn allow_interruption() {
    let _ = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP].into_iter().collect::<SigSet>().thread_unblock();
}
