//! Chooses how each stream is seen: through a pipe or a pty, by reading a file back, or not at all.

use super::file::OutputFile;
use super::pipe::Pipe;
use super::sink::{Kind, Sink};
use super::{Inherited, Outputs};
use crate::options::Capture;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::fs::Stat;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

/// The end that the command writes to, and the standard streams that it must replace there.
pub(crate) struct Redirection {
    pub writer: OwnedFd,
    pub streams: Vec<RawFd>,
}

/// How output to a regular file is seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Files {
    ReadBack,
    /// For a file that others write to as well.
    Piped,
}

/// Where one or both of the streams lead.
struct Destination {
    stat: Stat,
    first: Inherited,
    streams: Vec<RawFd>,
}

impl Outputs {
    /// Arranges to see `streams` as `capture` asks. Streams that lead to one place share a pipe, which keeps their order.
    pub fn capture(&mut self, streams: &[Inherited], capture: Capture, files: Files) -> Vec<Redirection> {
        let mut destinations: Vec<Destination> = Vec::new();
        for stream in streams {
            let Ok(stat) = rustix::fs::fstat(stream) else {
                self.has_unseen = true;
                continue;
            };
            match destinations
                .last_mut()
                .filter(|last| (last.stat.st_dev, last.stat.st_ino) == (stat.st_dev, stat.st_ino))
            {
                Some(shared) => shared.streams.push(stream.as_raw_fd()),
                None => destinations.push(Destination { stat, first: *stream, streams: vec![stream.as_raw_fd()] }),
            }
        }
        let mut states: Vec<PollFd<'_>> =
            destinations.iter().map(|destination| PollFd::new(destination.first, PollFlags::empty())).collect();
        let _ = poll(&mut states, PollTimeout::ZERO);
        let is_unread = states.iter().map(|state| state.revents().is_some_and(|events| !events.is_empty()));
        let arranged = destinations.into_iter().zip(is_unread);
        arranged.filter_map(|(destination, is_unread)| self.arrange(destination, is_unread, capture, files)).collect()
    }

    fn arrange(&mut self, to: Destination, is_unread: bool, capture: Capture, files: Files) -> Option<Redirection> {
        let kind = Kind::of(to.first, &to.stat);
        if to.streams.contains(&libc::STDERR_FILENO) {
            self.stderr_kind = Some(kind);
        }
        let is_relayed = match kind {
            // With no reader left, the command's very first write has to fail.
            _ if capture == Capture::Never || is_unread => false,
            Kind::Pipe | Kind::Socket | Kind::Null => true,
            Kind::Terminal => capture == Capture::Always,
            // What a device makes of a write, as `/dev/full` does, is for the command to hear.
            Kind::Device => false,
            Kind::File { .. } if files == Files::Piped => true,
            Kind::File { may_hang } => match OutputFile::open(to.first, to.stat.st_size.unsigned_abs(), may_hang) {
                Some(mut file) => {
                    file.is_stderr = to.streams.contains(&libc::STDERR_FILENO);
                    self.files.push(file);
                    return None;
                }
                // A relay that is left behind would not have the mount's thread.
                None => capture == Capture::Always && !may_hang,
            },
        };
        self.went_to_terminal |= kind == Kind::Terminal && capture == Capture::Auto;
        // With no descriptors to spare, the command still runs, only unheard.
        let opened = is_relayed.then(|| Pipe::open(Sink::new(to.first, kind), to.streams.clone()).ok()).flatten();
        self.has_unseen |= opened.is_none();
        let (pipe, writer) = opened?;
        self.pipes.push(pipe);
        Some(Redirection { writer, streams: to.streams })
    }
}
