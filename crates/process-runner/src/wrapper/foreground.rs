//! Lends the terminal to a command that has a process group of its own, as a shell does for a job.

use crate::sys;
use nix::unistd::getpgrp;
use rustix::fs::{Mode, OFlags};
use rustix::process::Pid;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};

/// Our controlling terminal.
pub(super) struct Foreground {
    terminal: OwnedFd,
    /// Whether the command is to have it whenever our own job does.
    is_wanted: bool,
}

impl Foreground {
    /// `None` without a controlling terminal.
    pub fn find() -> Option<Foreground> {
        let streams = [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()];
        let on_terminal = streams.map(|stream| sys::foreground_group(stream).map(|_| stream));
        let terminal = match on_terminal.iter().flatten().next() {
            Some(stream) => stream.try_clone_to_owned().ok()?,
            None => {
                rustix::fs::open("/dev/tty", OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).ok()?
            }
        };
        // In a pipeline, or after a script's `&`, the rest of our job may need it. Then the command has to ask.
        Some(Foreground { terminal, is_wanted: on_terminal[..2].iter().all(Option::is_some) })
    }

    pub fn is_held_by(&self, group: u32) -> bool {
        sys::foreground_group(self.terminal.as_fd()) == Some(group as i32)
    }

    fn is_ours(&self) -> bool {
        self.is_held_by(getpgrp().as_raw() as u32)
    }

    /// The terminal, if the command is to take it before it starts.
    pub fn for_launch(&self) -> Option<RawFd> {
        (self.is_wanted && self.is_ours()).then(|| self.terminal.as_raw_fd())
    }

    /// Notes that the command was stopped for using the terminal.
    pub fn note_asked_for(&mut self) {
        self.is_wanted = true;
    }

    /// Returns whether it was wanted, and ours to lend.
    pub fn lend_to(&self, group: u32) -> bool {
        self.is_wanted && self.is_ours() && self.give_to(group as i32)
    }

    /// Returns whether `group` had it.
    pub fn take_back_from(&self, group: u32) -> bool {
        let had_it = self.is_held_by(group);
        if had_it {
            self.reclaim();
        }
        had_it
    }

    pub fn reclaim(&self) {
        self.give_to(getpgrp().as_raw());
    }

    fn give_to(&self, group: i32) -> bool {
        Pid::from_raw(group).is_some_and(|group| rustix::termios::tcsetpgrp(&self.terminal, group).is_ok())
    }
}
