//! The command's output: passing it on unchanged, and keeping its end.

mod pipe;
mod sink;
mod tail;

pub(crate) use pipe::Listener;

use pipe::Pipe;
use sink::Sink;

use crate::options::Capture;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::fs::{FileType, Stat};
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::time::SystemTime;
use whykilled_diagnosis::evidence::Output;
use whykilled_diagnosis::text::KnownSecrets;

/// One of the streams that a command inherits from us.
pub(crate) type Inherited = BorrowedFd<'static>;

/// All the output of one run.
#[derive(Default)]
pub(crate) struct Outputs {
    pipes: Vec<Pipe>,
    files: Vec<OutputFile>,
    /// Our own words, which wait their turn like any other output.
    ours: Option<Sink>,
    /// Whether some stream goes where we cannot see it.
    pub has_unseen: bool,
    /// Set when the pipes are there only for their listeners, and the report must hold none of the output.
    pub keeps_no_tail: bool,
    buffer: Vec<u8>,
}

/// A file that the command writes to directly. With a pipe between them, a full disk or `ulimit -f` would
/// fail our write instead of the command's, and it could exit 0 with its output lost.
struct OutputFile {
    reader: File,
    start: u64,
}

/// The write end of a pipe, and the standard streams that it must replace in the command.
pub(crate) struct Redirection {
    pub writer: OwnedFd,
    pub streams: Vec<RawFd>,
}

impl Outputs {
    /// Arranges to see `streams` as `capture` asks. Streams that lead to one place share a pipe, which keeps their order.
    pub fn capture(&mut self, streams: &[Inherited], capture: Capture) -> Vec<Redirection> {
        let mut redirections: Vec<Redirection> = Vec::new();
        let mut previous: Option<(Stat, bool)> = None;
        for stream in streams {
            let Some(stat) = rustix::fs::fstat(stream).ok().filter(|_| capture != Capture::Never) else {
                self.has_unseen = true;
                continue;
            };
            if let Some((_, piped)) =
                previous.filter(|(other, _)| (other.st_dev, other.st_ino) == (stat.st_dev, stat.st_ino))
            {
                redirections
                    .last_mut()
                    .filter(|_| piped)
                    .into_iter()
                    .for_each(|shared| shared.streams.push(stream.as_raw_fd()));
                continue;
            }
            let kind = FileType::from_raw_mode(stat.st_mode);
            let is_null = kind == FileType::CharacterDevice && stat.st_rdev == rustix::fs::makedev(1, 3);
            let wants_pipe = capture == Capture::Always || matches!(kind, FileType::Fifo | FileType::Socket) || is_null;
            // With no descriptors to spare, the command still runs, only unheard.
            let opened = wants_pipe.then(|| Pipe::open(Sink::new(*stream)).ok()).flatten();
            let piped = opened.is_some();
            if let Some((pipe, writer)) = opened {
                self.pipes.push(pipe);
                redirections.push(Redirection { writer, streams: vec![stream.as_raw_fd()] });
            } else {
                let reader = (kind == FileType::RegularFile)
                    .then(|| File::open(format!("/proc/self/fd/{}", stream.as_raw_fd())).ok())
                    .flatten();
                self.has_unseen |= reader.is_none();
                self.files.extend(reader.map(|reader| OutputFile { reader, start: stat.st_size.unsigned_abs() }));
            }
            previous = Some((stat, piped));
        }
        redirections
    }

    /// Reads a pipe that leads to `listener` and nowhere else.
    pub fn listen(&mut self, source: OwnedFd, listener: Listener) {
        self.pipes.push(Pipe::new(source, None, Some(listener)));
    }

    /// Tells each listener that its stream has ended, even if a daemon still holds the pipe.
    pub fn end_listening(&mut self) {
        self.pipes.iter_mut().for_each(Pipe::end_listening);
    }

    /// Queues words of ours for stderr, after the command's and on a line of their own.
    pub fn say(&mut self, words: &str) {
        /// Beyond this nobody is reading.
        const MOST_BACKLOG: usize = 256 * 1024;
        if words.is_empty() {
            return;
        }
        let stderr = rustix::stdio::stderr();
        let is_first = self.ours.is_none();
        let mid_line = match self.pipes.last().filter(|_| self.files.is_empty()) {
            Some(pipe) => pipe.tail.ends_mid_line(),
            None => self.files.last().is_some_and(|file| !matches!(file.text(1).as_str(), "" | "\n")),
        };
        let ours = self.ours.get_or_insert_with(|| Sink::new(stderr));
        if ours.backlog().len() < MOST_BACKLOG {
            let _ = ours.send(format!("{}{words}", if mid_line && is_first { "\n" } else { "" }).as_bytes());
        }
    }

    /// A number that changes whenever the command prints something that we can see.
    pub fn progress(&self) -> u64 {
        let files =
            self.files.iter().filter_map(|file| Some(file.reader.metadata().ok()?.len().saturating_sub(file.start)));
        self.pipes.iter().map(|pipe| pipe.total_bytes).chain(files).sum()
    }

    /// Whether anything has come through the first pipe, which is stdout.
    pub fn stdout_spoke(&self) -> bool {
        self.pipes.first().is_some_and(|pipe| pipe.total_bytes > 0)
    }

    pub fn has_backlog(&self) -> bool {
        self.pipes.iter().any(Pipe::has_backlog) || self.ours.as_ref().is_some_and(|ours| !ours.backlog().is_empty())
    }

    /// Waits for output or for one of `others`, and moves what output there is. Returns what `poll` said of `others`.
    ///
    /// With `reading` off, only the backlog is worked on.
    pub fn wait<const N: usize>(
        &mut self,
        others: [Option<PollFd<'_>>; N],
        reading: bool,
        timeout_ms: u64,
    ) -> [bool; N] {
        let ours = self
            .ours
            .as_ref()
            .filter(|ours| !ours.backlog().is_empty())
            .map(|ours| PollFd::new(ours.descriptor, PollFlags::POLLOUT));
        let pipes = self.pipes.iter().flat_map(|pipe| {
            let [source, sink] = pipe.interests();
            [source.filter(|_| reading), sink]
        });
        let wanted: Vec<Option<PollFd<'_>>> = others.into_iter().chain([ours]).chain(pipes).collect();
        let mut polled: Vec<PollFd<'_>> = wanted.iter().flatten().cloned().collect();
        let _ = poll(&mut polled, PollTimeout::try_from(timeout_ms).unwrap_or(PollTimeout::MAX));
        let mut results = polled.iter().map(|each| each.revents().unwrap_or(PollFlags::POLLERR));
        let events: Vec<PollFlags> = wanted
            .iter()
            .map(|each| each.as_ref().and_then(|_| results.next()).unwrap_or(PollFlags::empty()))
            .collect();

        for (pipe, events) in self.pipes.iter_mut().zip(events[N + 1..].chunks_exact(2)) {
            pipe.pump(events[0], events[1], &mut self.buffer);
        }
        if let Some(ours) = self.ours.as_mut().filter(|_| !events[N].is_empty()) {
            let _ = ours.flush();
        }
        std::array::from_fn(|index| !events[index].is_empty())
    }

    /// Takes what the command left in its pipes when it ended.
    pub fn take_rest(&mut self) {
        for pipe in &mut self.pipes {
            pipe.take_rest(&mut self.buffer);
        }
    }

    /// The descriptors that [`Outputs::relay`] needs. Empty when there is nothing to relay.
    pub fn unfinished(&self) -> Vec<RawFd> {
        let open = self.pipes.iter().filter(|pipe| pipe.source.is_some() || pipe.has_backlog());
        let pipes = open.flat_map(|pipe| {
            [pipe.source.as_ref().map(AsRawFd::as_raw_fd), pipe.sink.as_ref().map(|sink| sink.descriptor.as_raw_fd())]
        });
        let ours = self.ours.as_ref().filter(|ours| !ours.backlog().is_empty()).map(|ours| ours.descriptor.as_raw_fd());
        pipes.chain([ours]).flatten().collect()
    }

    /// Passes output on until its last writer has gone, so that a daemon which kept the pipes is not broken.
    pub fn relay(&mut self) {
        while !self.unfinished().is_empty() {
            self.wait([], true, u64::MAX);
        }
    }

    /// Why output could not be passed on, unless its reader simply left.
    pub fn write_error(&self) -> Option<nix::errno::Errno> {
        self.pipes.iter().find_map(|pipe| pipe.write_error)
    }

    /// The end of the output. A quick look, for a checkpoint, covers less of it. Signs count only if the run `has_failed`.
    pub fn evidence(&self, secrets: &KnownSecrets, quick: bool, has_failed: bool) -> Output {
        let max_bytes = if quick { 4096 } else { tail::KEPT_BYTES };
        let pipes = self.pipes.iter().map(|pipe| (pipe.spoke_at, pipe.tail.text(max_bytes)));
        let files = self
            .files
            .iter()
            .map(|file| (file.reader.metadata().and_then(|file| file.modified()).ok(), file.text(max_bytes)));
        let mut streams: Vec<(Option<SystemTime>, String)> = pipes.chain(files).collect();
        if streams.is_empty() || self.keeps_no_tail {
            return Output::default();
        }
        streams.sort_by_key(|(spoke_at, _)| *spoke_at);
        let texts: Vec<&String> = streams.iter().map(|(_, text)| text).collect();
        let write_errno = self.write_error().map(|errno| errno as i32);
        Output { write_errno, ..Output::from_streams(&texts, has_failed, secrets) }
    }
}

/// The end of output that someone else collected.
pub(crate) fn evidence_of_whole(streams: &[&[u8]], has_failed: bool, secrets: &KnownSecrets) -> Output {
    let end = |bytes: &&[u8]| {
        let skipped = bytes.len().saturating_sub(tail::KEPT_BYTES);
        tail::whole_lines(&bytes[skipped..], skipped > 0)
    };
    let texts: Vec<String> = streams.iter().map(end).collect();
    if texts.is_empty() { Output::default() } else { Output::from_streams(&texts, has_failed, secrets) }
}

impl OutputFile {
    fn text(&self, max_bytes: usize) -> String {
        let end = self.reader.metadata().map_or(0, |file| file.len());
        let start = end.saturating_sub(max_bytes as u64).max(self.start.min(end));
        let mut bytes = vec![0; (end - start) as usize];
        let length = self.reader.read_at(&mut bytes, start).unwrap_or(0);
        tail::whole_lines(&bytes[..length], start > self.start)
    }
}
