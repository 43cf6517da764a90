//! Pauses processes for `--fit`, in such a way that none stays stopped that only we had stopped.

use crate::sys;
use std::collections::BTreeMap;
use std::os::fd::{AsFd, OwnedFd};
use whykilled_observe::kernel::{self, Stat};

/// These take a stop of their child for the user's doing: they stop too, or give the child up.
const FOLLOW_STOPS: &[&str] = &["su", "runuser", "sudo", "doas", "nsenter", "script", "login", "gdb", "lldb", "rr"];
/// These do so under job control, which shows in that the child has a process group of its own.
const SHELLS: &[&str] = &["sh", "ash", "dash", "bash", "zsh", "ksh", "mksh", "fish", "tcsh", "csh", "nu", "busybox"];

/// The processes that we have stopped. Each is resumed when this is dropped.
pub(super) struct Pauses {
    /// Both ends of a pipe for each. When they are closed, as they are if we are killed, the kernel sends it SIGCONT.
    tethers: BTreeMap<u32, [OwnedFd; 2]>,
    most: usize,
}

impl Pauses {
    /// It may use this many descriptors.
    pub fn new(most_descriptors: u64) -> Pauses {
        Pauses { tethers: BTreeMap::new(), most: usize::try_from(most_descriptors / 2).unwrap_or(usize::MAX) }
    }

    /// Returns those that may not be paused, or that someone else has stopped.
    pub fn pause(&mut self, pids: &[u32]) -> Vec<u32> {
        // They allocate meanwhile, so as little as possible is read.
        let mut parents = BTreeMap::new();
        let is_refused = |pid: &u32| {
            let Some(own) = kernel::process(*pid).stat() else { return false };
            let is_stopped = matches!(own.state, 'T' | 't');
            if self.tethers.contains_key(pid) {
                // If the last SIGSTOP is still on its way, a second would stay pending and pass for the user's.
                let signals = [libc::SIGCONT, libc::SIGSTOP].into_iter().filter(|_| !is_stopped);
                signals.for_each(|signal| sys::send_signal(*pid as i32, signal));
                return false;
            }
            let parent = parents.entry(own.ppid).or_insert_with(|| kernel::process(own.ppid as u32).stat());
            is_stopped || parent.as_ref().is_some_and(|parent| would_notice(parent, &own)) || self.stop(*pid).is_none()
        };
        pids.iter().copied().filter(is_refused).collect()
    }

    fn stop(&mut self, pid: u32) -> Option<()> {
        let tether = (self.tethers.len() < self.most).then(|| tether(pid).ok())??;
        sys::try_signal(pid, libc::SIGSTOP).ok()?;
        self.tethers.insert(pid, tether);
        Some(())
    }

    /// A stop signal that came during the pause is still pending, and SIGCONT would discard it.
    pub fn resume(&mut self, pid: u32) {
        let Some(standing) = self.untie(pid).and_then(|()| kernel::process(pid).standing()) else { return };
        if standing.is_stopped && standing.is_pending(libc::SIGSTOP) {
            return;
        }
        sys::send_signal(pid as i32, libc::SIGCONT);
        for signal in [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU] {
            if standing.is_pending(signal) {
                sys::send_signal(pid as i32, signal);
            }
        }
    }

    pub fn resume_all(&mut self) {
        while let Some(pid) = self.tethers.keys().next().copied() {
            self.resume(pid);
        }
    }

    fn untie(&mut self, pid: u32) -> Option<()> {
        self.tethers.remove(&pid)?.iter().for_each(|end| _ = rustix::fs::fcntl_setfl(end, rustix::fs::OFlags::empty()));
        Some(())
    }
}

impl Drop for Pauses {
    fn drop(&mut self) {
        self.resume_all();
    }
}

/// Whichever end is closed first, the other one tells its owner.
fn tether(pid: u32) -> std::io::Result<[OwnedFd; 2]> {
    let (reader, writer) = std::io::pipe()?;
    let ends = [OwnedFd::from(reader), OwnedFd::from(writer)];
    ends.iter().try_for_each(|end| sys::signal_on_activity(end.as_fd(), pid, libc::SIGCONT))?;
    Ok(ends)
}

/// Whether a parent would act on its child's being stopped, which could change the command's result.
fn would_notice(parent: &Stat, child: &Stat) -> bool {
    // A script has the name of its file, so this goes by the program.
    let is_shell =
        || kernel::process(child.ppid as u32).program_name().is_some_and(|name| SHELLS.contains(&name.as_str()));
    let has_own_group = child.pgrp != parent.pgrp && child.session == parent.session;
    FOLLOW_STOPS.contains(&parent.comm.as_str()) || (has_own_group && is_shell())
}
