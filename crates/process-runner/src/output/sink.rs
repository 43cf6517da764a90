//! Writes to one of our own standard streams without ever blocking.
//!
//! `O_NONBLOCK` cannot be set on it: the flag would be shared with everyone else who has the stream.

use super::Inherited;
use crate::mount_thread::{self, OnMount};
use crate::sys;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::fs::{FileType, Mode, OFlags, Stat};
use std::io::{PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::time::Duration;

/// A write of this much goes into a pipe whole, and does not block once `poll` has said that there is room.
const ATOMIC_BYTES: usize = libc::PIPE_BUF;

/// What a stream leads to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Pipe,
    Socket,
    Null,
    Terminal,
    Device,
    File { may_hang: bool },
}

impl Kind {
    pub fn of(stream: Inherited, stat: &Stat) -> Kind {
        match FileType::from_raw_mode(stat.st_mode) {
            FileType::Fifo => Kind::Pipe,
            FileType::Socket => Kind::Socket,
            FileType::RegularFile => Kind::File { may_hang: mount_thread::may_hang(stream) },
            FileType::CharacterDevice if stat.st_rdev == rustix::fs::makedev(1, 3) => Kind::Null,
            FileType::CharacterDevice if rustix::termios::isatty(stream) => Kind::Terminal,
            _ => Kind::Device,
        }
    }
}

/// A standard stream of this process, with the bytes that it has not taken yet.
pub(super) struct Sink {
    pub stream: Inherited,
    pub kind: Kind,
    /// A terminal opened once more, not to block: `poll` promises it room for only a few bytes.
    reopened: Option<OwnedFd>,
    thread: Option<WritingThread>,
    /// How much it has taken in all.
    pub taken_bytes: u64,
    pending: Vec<u8>,
    sent: usize,
    /// Whether the last write that did not fail ran out of room.
    was_full: bool,
}

/// Writes to a file on a mount that may hang.
struct WritingThread {
    writes: OnMount<PipeWriter, Result<usize, Errno>>,
    /// Readable when a write has returned.
    bell: PipeReader,
    is_writing: bool,
}

impl Sink {
    pub fn new(stream: Inherited, kind: Kind) -> Sink {
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let reopen = || rustix::fs::open(format!("/proc/self/fd/{}", stream.as_raw_fd()), flags, Mode::empty()).ok();
        // Opening the master side of a pty again would make a new one.
        let is_master = || rustix::fs::fstat(stream).is_ok_and(|stat| stat.st_rdev == rustix::fs::makedev(5, 2));
        let reopened = (kind == Kind::Terminal && !is_master()).then(reopen).flatten();
        let thread = (kind == Kind::File { may_hang: true }).then(WritingThread::start).flatten();
        Sink { stream, kind, reopened, thread, taken_bytes: 0, pending: Vec::new(), sent: 0, was_full: false }
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        self.reopened.as_ref().map_or(self.stream, AsFd::as_fd)
    }

    /// What a forked helper must keep in order to write.
    pub fn descriptors(&self) -> [RawFd; 2] {
        [self.stream.as_raw_fd(), self.descriptor().as_raw_fd()]
    }

    pub fn has_thread(&self) -> bool {
        self.thread.is_some()
    }

    /// What to wait for before [`Sink::flush`].
    pub fn room(&self) -> PollFd<'_> {
        match &self.thread {
            Some(thread) => PollFd::new(thread.bell.as_fd(), PollFlags::POLLIN),
            None => PollFd::new(self.descriptor(), PollFlags::POLLOUT),
        }
    }

    pub fn backlog(&self) -> &[u8] {
        &self.pending[self.sent..]
    }

    /// Replaces the backlog, without writing.
    pub fn set_backlog(&mut self, bytes: &[u8]) {
        (self.pending, self.sent) = (bytes.to_vec(), 0);
    }

    /// Writes what can be written now, and keeps the rest.
    pub fn send(&mut self, bytes: &[u8]) -> Result<(), Errno> {
        let (written, result) = if self.backlog().is_empty() { self.write_now(bytes) } else { (0, Ok(())) };
        self.pending.extend_from_slice(&bytes[written..]);
        result
    }

    /// Writes as much of the backlog as can be written now.
    pub fn flush(&mut self) -> Result<(), Errno> {
        let pending = std::mem::take(&mut self.pending);
        let (written, result) = self.write_now(&pending[self.sent..]);
        (self.pending, self.sent) = (pending, self.sent + written);
        if self.backlog().is_empty() {
            self.pending.clear();
            self.sent = 0;
        }
        result
    }

    /// After the reader has left: whether the backlog and `more_bytes` would have met a closed stream without us too,
    /// however soon they had been written.
    pub fn would_have_refused(&self, more_bytes: usize) -> bool {
        let unsent = self.backlog().len() + more_bytes;
        match self.kind {
            _ if unsent == 0 => false,
            Kind::Pipe => {
                let unread = rustix::io::ioctl_fionread(self.stream).unwrap_or(0) as usize;
                fcntl(self.stream, FcntlArg::F_GETPIPE_SZ).is_ok_and(|room| unread + unsent > room as usize)
            }
            // A reader that shuts down only its reading gives `poll` no sign, so that was not just now.
            Kind::Socket => {
                self.was_full || poll(&mut [PollFd::new(self.stream, PollFlags::empty())], PollTimeout::ZERO) == Ok(0)
            }
            _ => false,
        }
    }

    /// Returns how much was written before the room ran out or a write failed.
    fn write_now(&mut self, bytes: &[u8]) -> (usize, Result<(), Errno>) {
        let mut written = 0;
        while written < bytes.len() {
            match self.write_once(&bytes[written..]) {
                Ok(0) | Err(Errno::EAGAIN | Errno::EINTR) => break,
                Ok(length) => (written, self.taken_bytes) = (written + length, self.taken_bytes + length as u64),
                Err(errno) => return (written, Err(errno)),
            }
        }
        self.was_full = written < bytes.len();
        (written, Ok(()))
    }

    fn write_once(&mut self, bytes: &[u8]) -> Result<usize, Errno> {
        if let Some(thread) = &mut self.thread {
            return thread.write(self.stream, bytes);
        }
        match self.kind {
            // `poll` calls a socket full long before it is.
            Kind::Socket => sys::send_without_waiting(self.stream, atomic_part(bytes)),
            Kind::Pipe | Kind::Terminal if self.reopened.is_none() => match poll(&mut [self.room()], PollTimeout::ZERO)
            {
                Ok(1) => nix::unistd::write(self.stream, atomic_part(bytes)),
                _ => Err(Errno::EAGAIN),
            },
            _ => nix::unistd::write(self.descriptor(), bytes),
        }
    }
}

impl WritingThread {
    fn start() -> Option<WritingThread> {
        let (bell, ringer) = std::io::pipe().ok()?;
        Some(WritingThread { writes: OnMount::new(ringer, true), bell, is_writing: false })
    }

    /// Starts the write and says to try again. The next call, which is for after the bell, gives its result.
    fn write(&mut self, stream: Inherited, bytes: &[u8]) -> Result<usize, Errno> {
        if std::mem::take(&mut self.is_writing) {
            let _ = self.bell.read(&mut [0]);
            self.writes.wait(Duration::MAX);
            match self.writes.take_result() {
                Some(Ok(0) | Err(Errno::EAGAIN | Errno::EINTR)) | None => {}
                Some(result) => return result,
            }
        }
        let bytes = bytes.to_vec();
        self.writes.start(move |ringer| {
            let result = nix::unistd::write(stream, &bytes);
            let _ = ringer.write(&[0]);
            result
        });
        self.is_writing = true;
        Err(Errno::EAGAIN)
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
