//! Tells a signal sent to our whole process group from one sent to us alone.
//!
//! The command is in our group, so it has had the first kind already, and Terraform takes a second
//! SIGINT as "abort now". Nothing in a signal says which kind it is. So an idle process sits in the
//! group with every signal blocked, and is asked whether it got the same one.

use crate::sys;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;
use whykilled_observe::kernel::LIVE;

/// No pid is this large.
const NOT_PENDING: u32 = u32::MAX;
/// Under a limit of this many processes or fewer, the command may well need the one that a helper would take.
const FEW_TASKS: u64 = 256;

pub(super) struct GroupSignalWitness {
    pub pid: u32,
    line: UnixStream,
}

impl GroupSignalWitness {
    /// It inherits our blocked signals, and ends when we do.
    pub fn start() -> Option<GroupSignalWitness> {
        if tasks_are_scarce() {
            return None;
        }
        let (line, mut far_end) = UnixStream::pair().ok()?;
        line.set_read_timeout(Some(Duration::from_secs(1))).ok()?;
        let pid = sys::fork_helper(c"signal-witness", &[far_end.as_raw_fd()], || {
            let mut signal = [0];
            while far_end.read_exact(&mut signal).is_ok() {
                let sender = sys::take_pending(signal[0].into()).unwrap_or(NOT_PENDING);
                let _ = far_end.write_all(&sender.to_ne_bytes());
            }
        })?;
        Some(GroupSignalWitness { pid, line })
    }

    /// Whether it has this signal from this sender too. `None` if it does not answer.
    ///
    /// The kernel signals a group's newest member first, so its copy is there before ours.
    pub fn also_got(&mut self, signal: i32, sender: u32) -> Option<bool> {
        let mut answer = [0; 4];
        self.line.write_all(&[signal as u8]).and_then(|()| self.line.read_exact(&mut answer)).ok()?;
        Some(u32::from_ne_bytes(answer) == sender)
    }
}

pub(super) fn tasks_are_scarce() -> bool {
    let for_user = rustix::process::getrlimit(rustix::process::Resource::Nproc).current;
    let cgroups = LIVE.own_cgroups().pids.map(|place| place.open_levels()).unwrap_or_default();
    cgroups.iter().filter_map(|cgroup| cgroup.pid_limit()).chain(for_user).any(|limit| limit <= FEW_TASKS)
}

impl Drop for GroupSignalWitness {
    fn drop(&mut self) {
        sys::collect_helper(self.pid, libc::SIGKILL);
    }
}
