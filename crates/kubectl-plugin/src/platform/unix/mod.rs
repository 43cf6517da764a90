//! The terminal, the shell and signals on Linux and macOS.

#[cfg_attr(target_os = "linux", path = "linux_processes.rs")]
#[cfg_attr(not(target_os = "linux"), path = "macos_processes.rs")]
mod processes;
pub(crate) mod signals;

use rustix::io::Errno;
use std::io;
use std::os::fd::AsFd;
use whykilled_diagnosis::text::CommandLine;

/// A process of a process group.
struct GroupMember {
    pid: i32,
    parent: i32,
}

/// The main thread has 8 MiB.
pub(crate) fn with_large_stack(work: fn() -> i32) -> i32 {
    work()
}

/// Columns and rows.
pub(crate) fn terminal_size(stream: impl AsFd) -> Option<(u16, u16)> {
    rustix::termios::tcgetwinsize(stream).ok().map(|size| (size.ws_col, size.ws_row))
}

pub(crate) fn allow_cursor_moves_on_stderr() -> bool {
    true
}

pub(crate) fn quoted(command: &CommandLine) -> String {
    command.to_string()
}

pub(crate) fn hint_for_failed_start(error: &io::Error) -> &'static str {
    if Errno::from_io_error(error) == Some(Errno::NOEXEC) { ". A script needs a #! line." } else { "" }
}
