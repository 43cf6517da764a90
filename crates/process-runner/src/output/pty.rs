//! A pseudo-terminal that stands in for the real one as the command's stdout and stderr.
//!
//! It carries only output. The real one stays the command's stdin and its controlling terminal, so keys,
//! Ctrl-C and job control never pass through us.

use super::Inherited;
use crate::sys;
use nix::errno::Errno;
use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, OptionalActions, OutputModes, SpecialCodeIndex, Termios};
use std::os::fd::{AsFd, OwnedFd};

/// What is kept alike between the two terminals.
pub(super) struct Pty {
    real: Inherited,
    /// The stand-in's settings when they were last looked at.
    modes: Termios,
    size: [u16; 4],
}

impl Pty {
    /// Returns it with the side that we read and the side that the command writes to.
    pub fn open(real: Inherited) -> std::io::Result<(Pty, OwnedFd, OwnedFd)> {
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let master = rustix::fs::open("/dev/ptmx", flags, Mode::empty())?;
        let writer = sys::open_pty_for_writing(master.as_fd())?;
        // A pager opens stderr's terminal by name to read keys, and takes `/dev/tty` if it cannot.
        let _ = rustix::fs::fchmod(&writer, Mode::WUSR);
        termios::tcsetattr(&master, OptionalActions::Now, &termios::tcgetattr(real)?)?;
        let mut pty = Pty { real, modes: termios::tcgetattr(&master)?, size: [0; 4] };
        pty.copy_size(&master);
        Ok((pty, master, writer))
    }

    /// Returns whether it had changed.
    fn copy_size(&mut self, master: &OwnedFd) -> bool {
        let Ok(window) = termios::tcgetwinsize(self.real) else { return false };
        let size = [window.ws_row, window.ws_col, window.ws_xpixel, window.ws_ypixel];
        std::mem::replace(&mut self.size, size) != size && termios::tcsetwinsize(master, window).is_ok()
    }

    /// Gives the stand-in the real window's size, and the real terminal the modes that the command set on the stand-in.
    pub fn keep_alike(&mut self, master: &OwnedFd) {
        let foreground = || termios::tcgetpgrp(self.real).ok();
        let foreground_before = foreground();
        if self.copy_size(master)
            && let Some(group) = foreground_before
        {
            // The command may have answered the terminal's own signal before the new size was there.
            sys::send_signal(-group.as_raw_nonzero().get(), libc::SIGWINCH);
        }
        let Ok(modes) = termios::tcgetattr(master) else { return };
        // From the background this would change the terminal under another job.
        if !are_alike(&modes, &self.modes) && foreground_before.is_some_and(is_ours) {
            let _ = termios::tcsetattr(self.real, OptionalActions::Now, &modes);
        }
        self.modes = modes;
    }

    /// Reads what the command wrote, without the carriage returns that the stand-in added: the real terminal adds its own.
    pub fn read(&self, master: &OwnedFd, buffer: &mut [u8]) -> Result<usize, Errno> {
        let half = buffer.len() / 2;
        let mut length = nix::unistd::read(master, &mut buffer[..half])?;
        if !self.modes.output_modes.contains(OutputModes::OPOST | OutputModes::ONLCR) {
            return Ok(length);
        }
        // The two bytes are written together, but a read can end between them.
        while buffer[..length].ends_with(b"\r")
            && buffer.get_mut(length..=length).is_some_and(|next| nix::unistd::read(master, next) == Ok(1))
        {
            length += 1;
        }
        let mut kept = 0;
        for index in 0..length {
            if !buffer[index..length].starts_with(b"\r\n") {
                buffer[kept] = buffer[index];
                kept += 1;
            }
        }
        Ok(kept)
    }
}

/// Whether a process group is our own, or one that a child of ours leads.
fn is_ours(group: rustix::process::Pid) -> bool {
    group.as_raw_nonzero().get() == nix::unistd::getpgrp().as_raw()
        || sys::wait(Some(group.as_raw_nonzero().get() as u32), libc::WEXITED | libc::WNOWAIT).is_ok()
}

fn are_alike(one: &Termios, other: &Termios) -> bool {
    let essence = |modes: &Termios| {
        let timing = [SpecialCodeIndex::VMIN, SpecialCodeIndex::VTIME].map(|index| modes.special_codes[index]);
        (modes.input_modes, modes.output_modes, modes.local_modes, timing)
    };
    essence(one) == essence(other)
}
