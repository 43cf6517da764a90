//! One captured stream: a pipe or a pty from the command, whose bytes are kept, shown and passed on.

use super::pty::Pty;
use super::sink::{Kind, Sink};
use super::tail::{KEPT_BYTES, Tail};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, SpliceFFlags, fcntl, splice, tee};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};

/// From this much in the pipe at once, pages are handed on by reference instead of being copied.
/// Small writes are not: each would take up a whole page of the reader's pipe.
const BULK_BYTES: usize = 32 * 1024;
const LARGE_PIPE_BYTES: i32 = 1024 * 1024;
/// A pty hands out at most a page at a time.
const PTY_READ_BYTES: usize = 8192;
/// More than a pty can hold, so that what comes beyond it is a daemon's.
const PTY_REST_BYTES: usize = 128 * 1024;

/// Sees every byte of a stream, and then an empty slice at its end.
pub(crate) type Listener = Box<dyn FnMut(&[u8]) + Send>;

pub(crate) struct Pipe {
    /// Closed when every writer has gone, or our own reader has.
    pub(super) source: Option<OwnedFd>,
    /// Set if the source is a pty.
    pty: Option<Pty>,
    sink: Option<Sink>,
    /// The standard streams that it stands in for.
    pub(super) streams: Vec<RawFd>,
    listener: Option<Listener>,
    pub(super) tail: Tail,
    pub(super) total_bytes: u64,
    pub(super) spoke_at: Option<std::time::SystemTime>,
    pub(super) write_error: Option<Errno>,
    /// Whether its reader left before output that only our buffers had room for.
    pub(super) was_cut_short: bool,
    /// Set while a hand-over by reference waits for room.
    sink_is_full: bool,
    enlarged: bool,
}

impl Pipe {
    /// Returns the pipe and the end that the command writes to.
    pub(super) fn open(sink: Sink, streams: Vec<RawFd>) -> std::io::Result<(Pipe, OwnedFd)> {
        let (pty, reader, writer) = match (sink.kind == Kind::Terminal).then(|| Pty::open(sink.stream)) {
            Some(Ok((pty, reader, writer))) => (Some(pty), reader, writer),
            // Where there is no pty to be had, a pipe still shows the output.
            _ => std::io::pipe().map(|(reader, writer)| (None, reader.into(), writer.into()))?,
        };
        Ok((Pipe { pty, sink: Some(sink), streams, ..Pipe::new(reader, None) }, writer))
    }

    pub fn new(source: OwnedFd, listener: Option<Listener>) -> Pipe {
        Pipe {
            source: Some(source),
            pty: None,
            sink: None,
            streams: Vec::new(),
            listener,
            tail: Tail::default(),
            total_bytes: 0,
            spoke_at: None,
            write_error: None,
            was_cut_short: false,
            sink_is_full: false,
            enlarged: false,
        }
    }

    pub(super) fn has_backlog(&self) -> bool {
        self.sink.as_ref().is_some_and(|sink| !sink.backlog().is_empty())
    }

    pub(super) fn is_unfinished(&self) -> bool {
        self.source.is_some() || self.has_backlog()
    }

    /// What a forked helper must keep in order to finish it.
    pub(super) fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        let sink = self.sink.iter().filter(|_| self.is_unfinished()).flat_map(Sink::descriptors);
        self.source.iter().map(AsRawFd::as_raw_fd).chain(sink)
    }

    /// What to wait for on the source and on the sink. While the reader is slow the pipe is not read,
    /// so the command is held back just as it would be without us.
    pub(super) fn interests(&self) -> [Option<PollFd<'_>>; 2] {
        let is_blocked = self.has_backlog() || self.sink_is_full;
        let source =
            self.source.as_ref().filter(|_| !is_blocked).map(|source| PollFd::new(source.as_fd(), PollFlags::POLLIN));
        let sink = self.sink.as_ref().and_then(|sink| match sink.kind {
            _ if is_blocked => Some(sink.room()),
            // With no events asked for, `poll` still reports a reader that has gone.
            Kind::Pipe | Kind::Socket if self.source.is_some() => Some(PollFd::new(sink.stream, PollFlags::empty())),
            _ => None,
        });
        [source, sink]
    }

    /// Acts on what `poll` said of the two interests.
    pub(super) fn pump(&mut self, source: PollFlags, sink: PollFlags, buffer: &mut Vec<u8>) {
        self.keep_terminals_alike();
        if sink.intersects(PollFlags::POLLERR | PollFlags::POLLHUP | PollFlags::POLLNVAL) {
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
        if self.pty.is_some() {
            self.copy_from_pty(buffer);
            return;
        }
        match if source == PollFlags::POLLHUP { 0 } else { self.waiting_bytes() } {
            0 if source.contains(PollFlags::POLLHUP) => self.close(),
            0 => {}
            waiting if waiting >= BULK_BYTES && self.hand_over(waiting, buffer) => {}
            waiting => self.copy(waiting.min(KEPT_BYTES), buffer),
        }
    }

    fn keep_terminals_alike(&mut self) {
        if let Some((pty, master)) = self.pty.as_mut().zip(self.source.as_ref()) {
            pty.keep_alike(master);
        }
    }

    /// Returns how much there was.
    fn copy_from_pty(&mut self, buffer: &mut Vec<u8>) -> usize {
        let Some((pty, master)) = self.pty.as_ref().zip(self.source.as_ref()) else { return 0 };
        buffer.resize(buffer.len().max(PTY_READ_BYTES), 0);
        match pty.read(master, &mut buffer[..PTY_READ_BYTES]) {
            Err(Errno::EAGAIN | Errno::EINTR) => 0,
            Ok(0) | Err(_) => {
                self.close();
                0
            }
            Ok(length) => {
                self.keep(&buffer[..length]);
                self.send(&buffer[..length]);
                length
            }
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
        self.keep(&buffer[..read]);
        &buffer[..read]
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.tail.push(bytes);
        self.total_bytes += bytes.len() as u64;
        self.spoke_at = Some(std::time::SystemTime::now());
        if let Some(listener) = self.listener.as_mut().filter(|_| !bytes.is_empty()) {
            listener(bytes);
        }
    }

    fn send(&mut self, bytes: &[u8]) {
        if let Some(Err(errno)) = self.sink.as_mut().map(|sink| sink.send(bytes)) {
            self.fail(errno);
        }
    }

    fn copy(&mut self, length: usize, buffer: &mut Vec<u8>) {
        let bytes = self.take(length, buffer);
        self.send(bytes);
    }

    /// Moves pages from pipe to pipe, copying only the last of them for the tail. False if that is not possible.
    fn hand_over(&mut self, waiting: usize, buffer: &mut Vec<u8>) -> bool {
        let Some(source) = &self.source else { return false };
        if self.total_bytes > 4 * LARGE_PIPE_BYTES as u64 && !std::mem::replace(&mut self.enlarged, true) {
            let _ = fcntl(source, FcntlArg::F_SETPIPE_SZ(LARGE_PIPE_BYTES));
        }
        let Some(sink) = self.sink.as_ref().filter(|sink| sink.kind == Kind::Pipe && self.listener.is_none()) else {
            return false;
        };
        let unseen = waiting.saturating_sub(KEPT_BYTES);
        let moved = match unseen {
            0 => tee(source, sink.stream, waiting, SpliceFFlags::SPLICE_F_NONBLOCK),
            _ => splice(source, None, sink.stream, None, unseen, SpliceFFlags::SPLICE_F_NONBLOCK),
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
        if self.pty.is_some() {
            self.keep_terminals_alike();
            let most_bytes = self.total_bytes + PTY_REST_BYTES as u64;
            while self.total_bytes < most_bytes && self.copy_from_pty(buffer) > 0 {}
            return;
        }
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
        if matches!(errno, Errno::EPIPE | Errno::ECONNRESET) {
            self.was_cut_short = self.sink.as_ref().is_some_and(|sink| sink.would_have_refused(self.waiting_bytes()));
        } else if self.pty.is_none() {
            // A terminal that has hung up is a reader that left.
            self.write_error = Some(errno);
        }
        self.sink = None;
        self.sink_is_full = false;
        self.close();
    }

    /// What a helper that has relayed for a while hands back, for [`Pipe::resume_from`].
    pub(super) fn account(&self) -> [Vec<u8>; 4] {
        let errno = self.write_error.map_or(0, |errno| errno as u8);
        let flags = [self.source.is_some().into(), self.sink.is_some().into(), self.was_cut_short.into(), errno];
        let backlog = self.sink.as_ref().map(Sink::backlog).unwrap_or_default();
        [flags.to_vec(), self.total_bytes.to_ne_bytes().to_vec(), self.tail.to_vec(), backlog.to_vec()]
    }

    pub(super) fn resume_from<'a>(&mut self, account: &mut impl Iterator<Item = &'a [u8]>) {
        let [flags, total, tail, backlog] = std::array::from_fn(|_| account.next().unwrap_or_default());
        // The old backlog was the helper's to write, even if it was killed and gave no account.
        self.sink.iter_mut().for_each(|sink| sink.set_backlog(backlog));
        self.sink_is_full = false;
        let (&[has_source, has_sink, was_cut_short, errno], Ok(total)) = (flags, total.try_into()) else { return };
        if u64::from_ne_bytes(total) != self.total_bytes {
            self.tail.skip();
            self.keep(tail);
            self.total_bytes = u64::from_ne_bytes(total);
        }
        self.was_cut_short = was_cut_short != 0;
        self.write_error = (errno != 0).then(|| Errno::from_raw(errno.into()));
        self.sink.take_if(|_| has_sink == 0);
        self.source.take_if(|_| has_source == 0);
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
