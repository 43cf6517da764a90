//! What can be learnt of processes with no /proc. All of it is POSIX.

use super::GroupMember;
use rustix::process::Signal;
use std::process::Command;

/// The answer is for this process. A child has inherited it, unless it has changed it since.
#[allow(unsafe_code)]
pub(super) fn is_ignored(_pid: u32, signal: Signal) -> bool {
    // SAFETY: all zeros are a valid `sigaction`. With no new action, the call only writes the current one to it.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal.as_raw(), std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

pub(super) fn of_group(group: i32) -> Vec<GroupMember> {
    let listing = Command::new("/bin/ps").args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="]).output();
    let member = |line: &str| {
        let mut numbers = line.split_whitespace().map_while(|number| number.parse().ok());
        let (pid, parent) = (numbers.next()?, numbers.next()?);
        (numbers.next()? == group).then_some(GroupMember { pid, parent })
    };
    String::from_utf8_lossy(&listing.map(|listing| listing.stdout).unwrap_or_default())
        .lines()
        .filter_map(member)
        .collect()
}

/// The numbers differ from those of Linux, which the reports use.
pub(super) fn signal_name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal).map_or_else(|| format!("signal {signal}"), str::to_owned)
}
