//! One captured stream: a pipe from the command, whose bytes are kept, shown and passed on.

use super::sink::Sink;
use super::tail::{KEPT_BYTES, Tail};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, SpliceFFlags, fcntl, splice, tee};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::fs::FileType;
use std::os::fd::{AsFd, OwnedFd};

/// From this much in the pipe at once, pages are handed on by reference instead of being copied.
/// Small writes are not: each would take up a whole page of the reader's pipe.
const BULK_BYTES: usize = 32 * 1024;
const LARGE_PIPE_BYTES: i32 = 1024 * 1024;

/// Sees every byte of a stream, and then an empty slice at its end.
pub(crate) type Listener = Box<dyn FnMut(&[u8]) + Send>;

pub(crate) struct Pipe {
    /// Closed when every writer has gone, or our own reader has.
    pub(super) source: Option<OwnedFd>,
    pub(super) sink: Option<Sink>,
    listener: Option<Listener>,
    pub(super) tail: Tail,
    pub(super) total_bytes: u64,
    pub(super) spoke_at: Option<std::time::SystemTime>,
    pub(super) write_error: Option<Errno>,
    /// Set while a hand-over by reference waits for room.
    sink_is_full: bool,
    enlarged: bool,
}

impl Pipe {
    /// Returns the pipe and the end that the command writes to.
    pub fn open(sink: Sink) -> std::io::Result<(Pipe, OwnedFd)> {
        let (reader, writer) = std::io::pipe()?;
        Ok((Pipe::new(reader.into(), Some(sink), None), writer.into()))
    }

    pub fn new(source: OwnedFd, sink: Option<Sink>, listener: Option<Listener>) -> Pipe {
        Pipe {
            source: Some(source),
            sink,
            listener,
            tail: Tail::default(),
            total_bytes: 0,
            spoke_at: None,
            write_error: None,
            sink_is_full: false,
            enlarged: false,
        }
    }

    pub(super) fn has_backlog(&self) -> bool {
        self.sink.as_ref().is_some_and(|sink| !sink.backlog().is_empty())
    }

    /// What to wait for on the source and on the sink. While the reader is slow the pipe is not read,
    /// so the command is held back just as it would be without us.
    pub(super) fn interests(&self) -> [Option<PollFd<'_>>; 2] {
        let is_blocked = self.has_backlog() || self.sink_is_full;
        let source =
            self.source.as_ref().filter(|_| !is_blocked).map(|source| PollFd::new(source.as_fd(), PollFlags::POLLIN));
        // With no events asked for, `poll` still reports a reader that has gone.
        let events = if is_blocked { PollFlags::POLLOUT } else { PollFlags::empty() };
        let sink =
            self.sink.as_ref().filter(|sink| is_blocked || (self.source.is_some() && sink.kind == FileType::Fifo));
        [source, sink.map(|sink| PollFd::new(sink.descriptor, events))]
    }

    /// Acts on what `poll` said of the two interests.
    pub(super) fn pump(&mut self, source: PollFlags, sink: PollFlags, buffer: &mut Vec<u8>) {
        if sink.intersects(PollFlags::POLLERR | PollFlags::POLLNVAL) {
            return self.fail(Errno::EPIPE);
        }
        if !sink.is_empty() {
            self.sink_is_full = false;
            if let Some(Err(errno)) = self.sink.as_mut().map(Sink::flush) {
                return self.fail(errno);
            }
        }
        if source.is_empty() {
            return;
        }
        match self.waiting_bytes() {
            0 if source.contains(PollFlags::POLLHUP) => self.close(),
            0 => {}
            waiting if waiting >= BULK_BYTES && self.hand_over(waiting, buffer) => {}
            waiting => self.copy(waiting.min(KEPT_BYTES), buffer),
        }
    }

    fn waiting_bytes(&self) -> usize {
        self.source.as_ref().and_then(|source| rustix::io::ioctl_fionread(source).ok()).unwrap_or(0) as usize
    }

    /// Reads `length` bytes that are known to be there, and keeps them.
    fn take<'a>(&mut self, length: usize, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        if buffer.len() < length {
            buffer.resize(length, 0);
        }
        let read =
            self.source.as_ref().and_then(|source| nix::unistd::read(source, &mut buffer[..length]).ok()).unwrap_or(0);
        let bytes = &buffer[..read];
        self.tail.push(bytes);
        self.total_bytes += read as u64;
        self.spoke_at = Some(std::time::SystemTime::now());
        if let Some(listener) = self.listener.as_mut().filter(|_| read > 0) {
            listener(bytes);
        }
        bytes
    }

    fn copy(&mut self, length: usize, buffer: &mut Vec<u8>) {
        let bytes = self.take(length, buffer);
        if let Some(Err(errno)) = self.sink.as_mut().map(|sink| sink.send(bytes)) {
            self.fail(errno);
        }
    }

    /// Moves pages from pipe to pipe, copying only the last of them for the tail. False if that is not possible.
    fn hand_over(&mut self, waiting: usize, buffer: &mut Vec<u8>) -> bool {
        let Some(source) = &self.source else { return false };
        if self.total_bytes > 4 * LARGE_PIPE_BYTES as u64 && !std::mem::replace(&mut self.enlarged, true) {
            let _ = fcntl(source, FcntlArg::F_SETPIPE_SZ(LARGE_PIPE_BYTES));
        }
        let Some(sink) = self.sink.as_ref().filter(|sink| sink.kind == FileType::Fifo && self.listener.is_none())
        else {
            return false;
        };
        let unseen = waiting.saturating_sub(KEPT_BYTES);
        let moved = match unseen {
            0 => tee(source, sink.descriptor, waiting, SpliceFFlags::SPLICE_F_NONBLOCK),
            _ => splice(source, None, sink.descriptor, None, unseen, SpliceFFlags::SPLICE_F_NONBLOCK),
        };
        match moved {
            Ok(length) if unseen == 0 => drop(self.take(length, buffer)),
            Ok(length) => {
                self.tail.skip();
                self.total_bytes += length as u64;
            }
            Err(Errno::EAGAIN) => self.sink_is_full = true,
            Err(_) => return false,
        }
        true
    }

    /// Takes all that the command left in the pipe. What a daemon writes later is not waited for.
    pub(super) fn take_rest(&mut self, buffer: &mut Vec<u8>) {
        self.sink_is_full = false;
        let mut left = self.waiting_bytes();
        while left > 0 && self.source.is_some() {
            let length = left.min(KEPT_BYTES);
            self.copy(length, buffer);
            left -= length;
        }
        let Some(source) = &self.source else { return };
        let mut state = [PollFd::new(source.as_fd(), PollFlags::POLLIN)];
        if poll(&mut state, PollTimeout::ZERO).is_ok() && state[0].revents() == Some(PollFlags::POLLHUP) {
            self.close();
        }
    }

    /// Closing our end passes the failure on: the command's next write gets SIGPIPE.
    fn fail(&mut self, errno: Errno) {
        self.write_error = Some(errno).filter(|errno| !matches!(errno, Errno::EPIPE | Errno::ECONNRESET));
        self.sink = None;
        self.sink_is_full = false;
        self.close();
    }

    fn close(&mut self) {
        self.source = None;
        self.end_listening();
    }

    pub(super) fn end_listening(&mut self) {
        if let Some(mut listener) = self.listener.take() {
            listener(&[]);
        }
    }
}
