//! Pauses processes for `--fit`, in such a way that none stays stopped that only we had stopped.

use crate::sys;
use std::collections::BTreeMap;
use std::os::fd::{AsFd, OwnedFd};
use whykilled_observe::kernel;

/// These take a stop of their child for the user's Ctrl-Z: they stop too, or give the child up.
const FOLLOW_STOPS: &[&str] = &["su", "runuser", "sudo", "doas", "nsenter", "script", "login"];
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

    /// Returns false if it may not be paused, or if someone else has stopped it.
    pub fn pause(&mut self, pid: u32) -> bool {
        let Some(standing) = kernel::process(pid).standing() else { return true };
        if self.tethers.contains_key(&pid) {
            if !standing.is_stopped {
                // If the last SIGSTOP is still on its way, a second would stay pending and pass for the user's.
                sys::send_signal(pid as i32, libc::SIGCONT);
                sys::send_signal(pid as i32, libc::SIGSTOP);
            }
            return true;
        }
        let is_others = standing.is_stopped || standing.is_traced || standing.is_pending(libc::SIGSTOP);
        if is_others || self.tethers.len() >= self.most || would_be_noticed(pid) {
            return false;
        }
        let Ok(tether) = tether(pid) else { return false };
        self.tethers.insert(pid, tether);
        sys::try_signal(pid, libc::SIGSTOP).is_ok() || self.untie(pid).is_none()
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

/// Whether its parent would act on its being stopped, which could change the command's result.
fn would_be_noticed(pid: u32) -> bool {
    let own = kernel::process(pid).stat();
    let parent = own.as_ref().and_then(|own| kernel::process(own.ppid as u32).stat());
    own.zip(parent).is_some_and(|(own, parent)| {
        let has_job_control = own.pgrp != parent.pgrp && own.session == parent.session;
        FOLLOW_STOPS.contains(&parent.comm.as_str()) || (has_job_control && is_shell(own.ppid as u32))
    })
}

/// A script has the name of its file, so this goes by the program.
fn is_shell(pid: u32) -> bool {
    kernel::process(pid).program_name().is_some_and(|name| SHELLS.contains(&name.as_str()))
}
