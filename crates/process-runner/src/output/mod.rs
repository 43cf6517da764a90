//! The command's output: passing it on unchanged, and keeping its end.

mod capture;
mod file;
mod pipe;
mod pty;
mod relay_helper;
mod sink;
mod tail;

pub(crate) use capture::Files;
pub(crate) use pipe::Listener;
pub(crate) use relay_helper::is_relay_helper;

use file::{Look, OutputFile};
use pipe::Pipe;
use relay_helper::RelayHelper;
use sink::{Kind, Sink};

use crate::cpu_allowance::CpuAllowance;
use crate::sys;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::collections::VecDeque;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::time::{Duration, SystemTime};
use whykilled_diagnosis::evidence::Output;
use whykilled_diagnosis::text::KnownSecrets;

/// How long the final report waits for a file on a mount that is slow to answer.
const LAST_LOOK: Duration = Duration::from_secs(2);

/// One of the streams that a command inherits from us.
pub(crate) type Inherited = BorrowedFd<'static>;

/// All the output of one run.
#[derive(Default)]
pub(crate) struct Outputs {
    pipes: Vec<Pipe>,
    files: Vec<OutputFile>,
    /// Our own words, which wait their turn like any other output.
    ours: Option<Sink>,
    /// The latest of them, which must not pass for the command's when a file is read back.
    said: VecDeque<String>,
    /// Learnt before the command runs, when asking a mount still holds up nothing.
    stderr_kind: Option<Kind>,
    went_to_terminal: bool,
    /// Whether some stream goes where we cannot see it.
    pub has_unseen: bool,
    /// Set when the pipes are there only for their listeners, and the report must hold none of the output.
    pub keeps_no_tail: bool,
    /// Set to have helpers relay once this process has used a part of it. Only the wrapper may fork.
    pub cpu_allowance: Option<CpuAllowance>,
    relay_helper: Option<RelayHelper>,
    /// Inherited descriptors to close, each as soon as no more output is to go there.
    unwanted: Vec<RawFd>,
    /// How long to wait for a file's mount: not at all while the command runs.
    patience: Duration,
    buffer: Vec<u8>,
}

impl Outputs {
    /// Closes our copies of these, so that the other end learns when the command closes its own.
    pub fn let_go_of(&mut self, descriptors: Vec<RawFd>) {
        self.unwanted = descriptors;
        self.close_unwanted();
    }

    fn close_unwanted(&mut self) {
        let is_idle = |descriptor: &mut RawFd| {
            !self.pipes.iter().any(|pipe| pipe.is_unfinished() && pipe.streams.contains(descriptor))
        };
        self.unwanted.extract_if(.., is_idle).for_each(sys::close_inherited);
    }

    /// Reads a pipe that leads to `listener` and nowhere else.
    pub fn listen(&mut self, source: OwnedFd, listener: Listener) {
        self.pipes.push(Pipe::new(source, Some(listener)));
    }

    /// Tells each listener that its stream has ended, even if a daemon still holds the pipe.
    pub fn end_listening(&mut self) {
        self.pipes.iter_mut().for_each(Pipe::end_listening);
    }

    /// Queues words of ours for stderr, after the command's and on a line of their own.
    pub fn say(&mut self, words: &str) {
        /// Beyond this nobody is reading.
        const MOST_BACKLOG: usize = 256 * 1024;
        const MOST_REMEMBERED: usize = 32;
        if words.is_empty() {
            return;
        }
        let stderr = rustix::stdio::stderr();
        let is_first = self.ours.is_none();
        let mid_line = match self.pipes.last().filter(|_| self.files.is_empty()) {
            Some(pipe) => pipe.tail.ends_mid_line(),
            None => self
                .files
                .last()
                .is_some_and(|file| self.look_at(file, 1).text.bytes().last().is_some_and(|last| last != b'\n')),
        };
        let kind = || rustix::fs::fstat(stderr).map_or(Kind::Device, |stat| Kind::of(stderr, &stat));
        let ours = self.ours.get_or_insert_with(|| Sink::new(stderr, self.stderr_kind.unwrap_or_else(kind)));
        let words = format!("{}{words}", if mid_line && is_first { "\n" } else { "" });
        if ours.backlog().len() < MOST_BACKLOG && ours.send(words.as_bytes()).is_err() {
            ours.set_backlog(&[]);
        }
        self.said.push_back(words);
        self.said.drain(..self.said.len().saturating_sub(MOST_REMEMBERED));
    }

    fn without_our_words(&self, text: String) -> String {
        self.said.iter().fold(text, |text, words| text.replace(words, ""))
    }

    fn look_at(&self, file: &OutputFile, max_bytes: usize) -> Look {
        file.look(max_bytes, self.patience)
    }

    /// A number that changes whenever the command prints something that we can see.
    pub fn progress(&self) -> u64 {
        let ours = |file: &OutputFile| self.ours.as_ref().filter(|_| file.is_stderr).map_or(0, |ours| ours.taken_bytes);
        let files = self.files.iter().map(|file| file.look(0, Duration::ZERO).written_bytes.wrapping_sub(ours(file)));
        self.pipes
            .iter()
            .map(|pipe| pipe.total_bytes)
            .chain(files)
            .chain(self.relay_helper.iter().map(RelayHelper::progress))
            .fold(0, u64::wrapping_add)
    }

    /// Whether anything has come through the first pipe, which is stdout.
    pub fn stdout_spoke(&self) -> bool {
        self.pipes.first().is_some_and(|pipe| pipe.total_bytes > 0)
    }

    /// Whether a line of this kind is near the start of a pipe, or in what is read back of a file.
    pub fn began_with(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let heads = self.pipes.iter().map(|pipe| String::from_utf8_lossy(&pipe.tail.head).into_owned());
        let files = self.files.iter().map(|file| self.look_at(file, tail::QUICK_BYTES).text);
        heads.chain(files).any(|text| text.lines().any(&is_wanted))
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
        if reading {
            self.start_shift_if_due();
        } else {
            self.end_shift();
        }
        let ours = self.ours.as_ref().filter(|ours| !ours.backlog().is_empty()).map(Sink::room);
        let pipes = self.pipes.iter().filter(|_| self.relay_helper.is_none()).flat_map(|pipe| {
            let [source, sink] = pipe.interests();
            [source.filter(|_| reading), sink]
        });
        let relay_helper = self.relay_helper.as_ref().map(RelayHelper::end);
        let wanted: Vec<Option<PollFd<'_>>> = others.into_iter().chain([ours, relay_helper]).chain(pipes).collect();
        let mut polled: Vec<PollFd<'_>> = wanted.iter().flatten().cloned().collect();
        let _ = poll(&mut polled, PollTimeout::try_from(timeout_ms).unwrap_or(PollTimeout::MAX));
        let mut results = polled.iter().map(|each| each.revents().unwrap_or(PollFlags::POLLERR));
        let events: Vec<PollFlags> = wanted
            .iter()
            .map(|each| each.as_ref().and_then(|_| results.next()).unwrap_or(PollFlags::empty()))
            .collect();

        for (pipe, events) in self.pipes.iter_mut().zip(events[N + 2..].chunks_exact(2)) {
            pipe.pump(events[0], events[1], &mut self.buffer);
        }
        if let Some(ours) = self.ours.as_mut().filter(|_| !events[N].is_empty())
            && ours.flush().is_err()
        {
            ours.set_backlog(&[]);
        }
        if !events[N + 1].is_empty() {
            self.end_shift();
        }
        self.close_unwanted();
        std::array::from_fn(|index| !events[index].is_empty())
    }

    /// Takes what the command has left in its pipes so far.
    pub fn catch_up(&mut self) {
        self.end_shift();
        for pipe in &mut self.pipes {
            pipe.take_rest(&mut self.buffer);
        }
    }

    /// Takes what the command left in its pipes when it ended. What comes later is a daemon's, and is not waited for.
    pub fn take_rest(&mut self) {
        if std::mem::replace(&mut self.patience, LAST_LOOK).is_zero() {
            self.catch_up();
        }
    }

    /// The descriptors that [`Outputs::relay`] needs. Empty when there is nothing to relay.
    pub fn unfinished(&self) -> Vec<RawFd> {
        // A forked relay would not have the thread.
        let ours = self.ours.iter().filter(|ours| !ours.backlog().is_empty() && !ours.has_thread());
        self.pipes.iter().flat_map(Pipe::descriptors).chain(ours.flat_map(Sink::descriptors)).collect()
    }

    /// Passes output on until its last writer has gone, so that a daemon which kept the pipes is not broken.
    pub fn relay(&mut self) {
        // After a fork their descriptors are closed, and must be neither polled nor closed again.
        std::mem::forget(self.ours.take_if(|ours| ours.has_thread()));
        self.unwanted.clear();
        while !self.unfinished().is_empty() {
            self.wait([], true, u64::MAX);
        }
    }

    /// Why output could not be passed on, unless its reader simply left.
    pub fn write_error(&self) -> Option<nix::errno::Errno> {
        self.pipes.iter().find_map(|pipe| pipe.write_error)
    }

    /// Whether a reader left while there was more for it than it had room for. Without us, that write would have failed.
    pub fn was_cut_short(&self) -> bool {
        self.pipes.iter().any(|pipe| pipe.was_cut_short)
    }

    /// The end of the output. A quick look, for a checkpoint, covers less of it. Signs count only if the run `has_failed`.
    pub fn evidence(&self, secrets: &KnownSecrets, quick: bool, has_failed: bool) -> Output {
        let max_bytes = if quick { tail::QUICK_BYTES } else { tail::KEPT_BYTES };
        let pipes = self.pipes.iter().map(|pipe| (pipe.spoke_at, pipe.tail.text(max_bytes)));
        let files = self
            .files
            .iter()
            .map(|file| self.look_at(file, max_bytes))
            .map(|look| (look.modified, self.without_our_words(look.text)));
        let mut streams: Vec<(Option<SystemTime>, String)> = pipes.chain(files).collect();
        if streams.is_empty() || self.keeps_no_tail {
            return Output { went_to_terminal: self.went_to_terminal, ..Output::default() };
        }
        streams.sort_by_key(|(spoke_at, _)| *spoke_at);
        let texts: Vec<&String> = streams.iter().map(|(_, text)| text).collect();
        let write_errno = self.write_error().map(|errno| errno as i32);
        Output {
            write_errno,
            went_to_terminal: self.went_to_terminal,
            ..Output::from_streams(&texts, has_failed, secrets)
        }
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
