//! The descriptors that the wrapper was started with. They are the command's, and our copies must not be felt.

use crate::output::Inherited;
use crate::sys;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, StatxFlags};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use whykilled_observe::kernel;

/// Fills closed standard streams with descriptors that the command does not inherit, so that no file of ours
/// is taken for one. Returns those of stdout and stderr that were open.
pub(super) fn reserve_standard_streams() -> Vec<Inherited> {
    let streams = [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()];
    let mut states = streams.map(|stream| PollFd::new(stream, PollFlags::empty()));
    let _ = poll(&mut states, PollTimeout::ZERO);
    let mut open = Vec::new();
    for (stream, state) in streams.into_iter().zip(states) {
        if state.revents() == Some(PollFlags::POLLNVAL) {
            std::mem::forget(rustix::fs::open("/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()));
        } else if stream.as_raw_fd() != libc::STDIN_FILENO {
            open.push(stream);
        }
    }
    open
}

/// The inherited descriptors, other than the `needed` ones, whose closing someone may wait for.
pub(super) fn unwanted(needed: &[RawFd]) -> Vec<RawFd> {
    let is_init = std::process::id() == 1;
    sys::inherited_descriptors(|descriptor| {
        let is_standard = descriptor.as_raw_fd() <= libc::STDERR_FILENO;
        match file_type(descriptor) {
            _ if needed.contains(&descriptor.as_raw_fd()) => false,
            // A container's other processes reach its log as `/proc/1/fd/1`.
            _ if is_standard && is_init => false,
            Some(FileType::Fifo | FileType::Socket) => true,
            // Closing a file may wait for its mount, and would drop a record lock that we hold for the command.
            Some(FileType::RegularFile | FileType::Directory) => !is_standard && has_shared_lock(descriptor),
            _ => !is_standard,
        }
    })
}

/// From what the kernel has cached, so that no mount is asked.
fn file_type(descriptor: BorrowedFd<'_>) -> Option<FileType> {
    let cached = rustix::fs::statx(descriptor, c"", AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC, StatxFlags::TYPE);
    let mode =
        cached.map(|file| file.stx_mode.into()).or_else(|_| rustix::fs::fstat(descriptor).map(|file| file.st_mode));
    mode.ok().map(FileType::from_raw_mode)
}

/// Whether it has a lock that lasts until its last copy is closed, as `flock` takes.
fn has_shared_lock(descriptor: BorrowedFd<'_>) -> bool {
    let details = kernel::process(std::process::id()).descriptor_info(descriptor.as_raw_fd()).unwrap_or_default();
    (details.contains(" FLOCK ") || details.contains(" OFDLCK ")) && !details.contains(" POSIX ")
}
