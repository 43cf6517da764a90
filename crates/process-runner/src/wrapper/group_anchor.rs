//! Keeps our process group from being orphaned while `--fit` may have one of its members paused.
//!
//! A group is orphaned when no member has a parent in another group of the session, as after `disown` and a logout.
//! If a member is stopped at that moment, the kernel sends SIGHUP, which a job with no pauses would not have got. So
//! an idle process in a group of its own keeps an idle child in ours.

use super::group_signal_witness::tasks_are_scarce;
use crate::sys;
use nix::sys::wait::waitpid;
use nix::unistd::{Pid, getpgrp, getsid, setpgid};
use std::ffi::CStr;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsRawFd;

const TITLE: &CStr = c"group-anchor";

pub(super) struct GroupAnchor {
    pub pid: u32,
    /// Both processes end when this is closed.
    line: Option<PipeWriter>,
}

impl GroupAnchor {
    /// They inherit our blocked signals. The group of a session's leader is an orphan from the start, and needs none.
    pub fn start() -> Option<GroupAnchor> {
        let group = getpgrp();
        if getsid(None) == Ok(group) || tasks_are_scarce() {
            return None;
        }
        let (far_end, line) = io::pipe().ok()?;
        let pid = sys::fork_helper(TITLE, &[far_end.as_raw_fd()], || _ = keep_child_in(group, &far_end))?;
        Some(GroupAnchor { pid, line: Some(line) })
    }
}

fn keep_child_in(group: Pid, until_closed: &PipeReader) -> Option<()> {
    setpgid(Pid::this(), Pid::this()).ok()?;
    let (far_end, _line) = io::pipe().ok()?;
    let child = Pid::from_raw(sys::fork_helper(TITLE, &[far_end.as_raw_fd()], || wait_for_end_of(&far_end))? as i32);
    let _ = setpgid(child, group);
    wait_for_end_of(until_closed);
    // Only an exit brings SIGHUP. So the child leaves first, for the sake of a process that the user has stopped.
    let _ = setpgid(child, Pid::this());
    sys::send_signal(child.as_raw(), libc::SIGKILL);
    waitpid(child, None).ok().map(drop)
}

fn wait_for_end_of(mut pipe: &PipeReader) {
    let _ = io::copy(&mut pipe, &mut io::sink());
}

impl Drop for GroupAnchor {
    fn drop(&mut self) {
        self.line = None;
        // It is not killed, since it has its child to take out of our group first.
        sys::collect_helper(self.pid, libc::SIGCONT);
    }
}
