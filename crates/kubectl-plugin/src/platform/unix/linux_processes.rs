//! What /proc says of processes.

use super::GroupMember;
use rustix::process::Signal;
pub(super) use whykilled_diagnosis::units::signal_name;

pub(super) fn is_ignored(pid: u32, signal: Signal) -> bool {
    let stat = procfs::process::Process::new(pid.cast_signed()).and_then(|process| process.stat());
    stat.is_ok_and(|stat| stat.sigignore & (1 << (signal.as_raw() - 1)) != 0)
}

pub(super) fn of_group(group: i32) -> Vec<GroupMember> {
    let all = procfs::process::all_processes().into_iter().flatten().filter_map(|process| process.ok()?.stat().ok());
    all.filter(|stat| stat.pgrp == group).map(|stat| GroupMember { pid: stat.pid, parent: stat.ppid }).collect()
}
