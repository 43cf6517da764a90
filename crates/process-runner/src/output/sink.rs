//! Writes to one of our own standard streams without ever blocking.
//!
//! `O_NONBLOCK` cannot be used: the flag would be shared with everyone else who has the stream.

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::fs::FileType;
use std::os::fd::BorrowedFd;

/// A write of this much goes into a pipe whole, and does not block once `poll` has said that there is room.
const ATOMIC_BYTES: usize = libc::PIPE_BUF;

/// A standard stream of this process, with the bytes that it has not taken yet.
pub(crate) struct Sink {
    pub descriptor: BorrowedFd<'static>,
    pub kind: FileType,
    pending: Vec<u8>,
    sent: usize,
}

impl Sink {
    pub fn new(descriptor: BorrowedFd<'static>) -> Sink {
        let kind =
            rustix::fs::fstat(descriptor).map_or(FileType::Unknown, |stat| FileType::from_raw_mode(stat.st_mode));
        Sink { descriptor, kind, pending: Vec::new(), sent: 0 }
    }

    pub fn backlog(&self) -> &[u8] {
        &self.pending[self.sent..]
    }

    /// Writes what can be written now, and keeps the rest. After an error nothing is kept.
    pub fn send(&mut self, bytes: &[u8]) -> Result<(), Errno> {
        let written = if self.backlog().is_empty() { self.write_now(bytes)? } else { 0 };
        self.pending.extend_from_slice(&bytes[written..]);
        Ok(())
    }

    /// Writes as much of the backlog as can be written now.
    pub fn flush(&mut self) -> Result<(), Errno> {
        let written = self.write_now(self.backlog());
        self.sent += written.unwrap_or(self.backlog().len());
        if self.backlog().is_empty() {
            self.pending.clear();
            self.sent = 0;
        }
        written.map(drop)
    }

    fn write_now(&self, bytes: &[u8]) -> Result<usize, Errno> {
        // A file or /dev/null has no reader to wait for.
        let can_block = self.kind != FileType::RegularFile
            && (self.kind != FileType::CharacterDevice || rustix::termios::isatty(self.descriptor));
        let mut written = 0;
        while written < bytes.len() {
            let rest = &bytes[written..];
            if can_block && poll(&mut [PollFd::new(self.descriptor, PollFlags::POLLOUT)], PollTimeout::ZERO) != Ok(1) {
                break;
            }
            match nix::unistd::write(self.descriptor, if can_block { atomic_part(rest) } else { rest }) {
                Ok(0) | Err(Errno::EAGAIN | Errno::EINTR) => break,
                Ok(length) => written += length,
                Err(errno) => return Err(errno),
            }
        }
        Ok(written)
    }
}

/// Ends at a newline where it can, so that lines of several writers to one pipe stay whole.
fn atomic_part(bytes: &[u8]) -> &[u8] {
    match bytes.get(..ATOMIC_BYTES) {
        Some(part) => part
            .iter()
            .rposition(|byte| *byte == b'\n')
            .filter(|end| *end >= ATOMIC_BYTES / 2)
            .map_or(part, |end| &part[..=end]),
        None => bytes,
    }
}
