//! The console, the shell and Ctrl-C on Windows.

pub(crate) mod signals;

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle};
use whykilled_diagnosis::text::CommandLine;
use windows_sys::Win32::Foundation::ERROR_BAD_EXE_FORMAT;
use windows_sys::Win32::System::Console::{ENABLE_VIRTUAL_TERMINAL_PROCESSING, GetConsoleMode, SetConsoleMode};

/// The main thread has 1 MiB, and the readers of nested input recurse. This gives as much as Linux does.
pub(crate) fn with_large_stack(work: fn() -> i32) -> i32 {
    match std::thread::Builder::new().stack_size(8 << 20).spawn(work) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => work(),
    }
}

/// Columns and rows.
pub(crate) fn terminal_size(stream: impl AsHandle) -> Option<(u16, u16)> {
    terminal_size::terminal_size_of(stream).map(|(columns, rows)| (columns.0, rows.0))
}

/// A console must be told to read escape sequences, and an old one cannot. Git Bash's terminal is no console.
#[allow(unsafe_code)]
pub(crate) fn allow_cursor_moves_on_stderr() -> bool {
    let (stderr, mut mode) = (io::stderr().as_raw_handle(), 0);
    // SAFETY: both calls check the handle, and `mode` outlives the first.
    unsafe {
        GetConsoleMode(stderr, &mut mode) == 0 || SetConsoleMode(stderr, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0
    }
}

/// cmd and PowerShell both take double quotes, and a backslash is an ordinary letter to them.
pub(crate) fn quoted(command: &CommandLine) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || r"-_./\:=@".contains(letter);
    let quote = |word: &str| match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => format!("\"{}\"", word.replace('"', "\"\"")),
    };
    command.words().map(quote).collect::<Vec<_>>().join(" ")
}

pub(crate) fn hint_for_failed_start(error: &io::Error) -> &'static str {
    let is_no_program = error.raw_os_error() == Some(ERROR_BAD_EXE_FORMAT.cast_signed());
    if is_no_program { ". Put a script's interpreter before it, as in `pwsh deploy.ps1`." } else { "" }
}
