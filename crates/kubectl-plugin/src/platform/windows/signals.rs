//! Ctrl-C and Ctrl-Break, which are all that Windows has for signals.
//!
//! The console gives each to all of its processes. A program can single out only a process group, and only with
//! Ctrl-Break. Go programs, such as helm, pulumi and tofu, take that for Ctrl-C.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::ExitStatus;
use tokio::process::{Child, Command};
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};
use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, GenerateConsoleCtrlEvent};
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

/// Keys that no longer end this process by themselves.
pub(crate) struct Signals {
    ctrl_c: CtrlC,
    ctrl_break: CtrlBreak,
    /// Whether the command has a process group of its own, which Ctrl-C does not reach.
    has_own_group: bool,
}

impl Signals {
    pub(crate) fn that_stop_a_wait() -> io::Result<Signals> {
        Ok(Signals { ctrl_c: ctrl_c()?, ctrl_break: ctrl_break()?, has_own_group: false })
    }

    pub(crate) fn for_a_command() -> io::Result<Signals> {
        Signals::that_stop_a_wait()
    }

    /// Starts the command that signals are passed on to. [`interrupt`] needs `may_interrupt`.
    pub(crate) fn start(&mut self, program: &OsStr, arguments: &[OsString], may_interrupt: bool) -> io::Result<Child> {
        self.has_own_group = may_interrupt;
        // A shell tries each ending in PATHEXT, and so finds `npm.cmd`. std tries only `.exe`.
        let program = which::which(program).unwrap_or_else(|_| program.into());
        let flags = if may_interrupt { CREATE_NEW_PROCESS_GROUP } else { 0 };
        Command::new(program).args(arguments).creation_flags(flags).spawn()
    }

    /// It may be cancelled.
    pub(crate) async fn next(&mut self) -> u32 {
        tokio::select! {
            _ = self.ctrl_c.recv() => CTRL_C_EVENT,
            _ = self.ctrl_break.recv() => CTRL_BREAK_EVENT,
        }
    }

    /// Passes an event on to a child, unless the console has sent it one too.
    pub(crate) fn pass_on(&self, event: u32, child: u32) {
        if self.has_own_group && event == CTRL_C_EVENT {
            send_ctrl_break(child);
        }
    }
}

/// Returns whether it was sent.
#[allow(unsafe_code)]
fn send_ctrl_break(group: u32) -> bool {
    // SAFETY: the call takes only numbers.
    unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, group) != 0 }
}

/// Sends Ctrl-Break to a child and to all below it. With no console, as in a service, the child can only be killed.
pub(crate) fn interrupt(child: &mut Child) {
    if child.id().is_some_and(|group| !send_ctrl_break(group)) {
        // It may have ended meanwhile.
        let _ = child.start_kill();
    }
}

/// How a command that did not succeed ended, as the rest of a sentence about it.
pub(crate) fn how_it_failed(status: ExitStatus) -> String {
    match status.code().unwrap_or_default() {
        STATUS_CONTROL_C_EXIT => "was ended by Ctrl-C".to_owned(),
        // The codes of crashes are known in hexadecimal.
        code @ ..0 => format!("failed with exit status {code:#X}"),
        code => format!("failed with exit status {code}"),
    }
}

/// The command's code, with all of its 32 bits.
pub(crate) fn end_as(status: ExitStatus) -> i32 {
    status.code().unwrap_or_default()
}

/// The status that Windows gives a process that does not catch the event.
pub(crate) fn end_by(_event: u32) -> i32 {
    STATUS_CONTROL_C_EXIT
}
