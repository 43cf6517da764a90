//! Whom a process waits on: its children, the other end of its pipe, the holder of its lock, or its tracer.

use crate::kernel::{self, Machine, ProcessFiles};
use crate::read::waiting::link;
use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use whykilled_diagnosis::evidence::{Inspected, NamedProcess, Wait};

const MOST_AWAITED: usize = 4;
/// The search for the other end of a pipe looks at no more descriptors than this.
const MOST_SEARCHED: usize = 50_000;

/// A pipe as `/proc/PID/fd` names it, and which end of it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PipeEnd {
    pub name: String,
    pub writes: bool,
}

/// The permissions of a descriptor's link tell how it was opened, without touching the file.
pub(super) fn is_open_to(process: ProcessFiles<'_>, descriptor: u32, write: bool) -> bool {
    let link = std::fs::symlink_metadata(process.path(&format!("fd/{descriptor}")));
    link.is_ok_and(|link| link.permissions().mode() & if write { 0o200 } else { 0o400 } != 0)
}

pub(super) fn add(machine: &Machine, pipes: &[(u32, PipeEnd)], processes: &mut [Inspected]) {
    let names: BTreeMap<u32, _> = processes.iter().map(|process| (process.pid, process.name.clone())).collect();
    let mut children: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    for child in processes.iter().filter(|process| !process.is_zombie) {
        children.entry(child.parent_pid).or_default().push(child.pid);
    }
    let mut other_ends = other_ends(machine, pipes, &names);
    let mut holders = if processes.iter().any(|process| process.wait == Wait::FileLock) {
        lock_holders(machine)
    } else {
        BTreeMap::new()
    };
    for process in processes {
        let awaited = match process.wait {
            Wait::Child => children.remove(&process.pid),
            Wait::PipeRead | Wait::PipeWrite => other_ends.remove(&process.pid),
            Wait::FileLock => holders.remove(&process.pid).map(|holder| vec![holder]),
            Wait::Stopped => machine.process(process.pid).status(["TracerPid"])[0].map(|tracer| vec![tracer as u32]),
            _ => None,
        };
        let name = |pid: u32| match names.get(&pid) {
            Some(name) => NamedProcess { pid, name: name.clone() },
            None => super::named(machine, pid),
        };
        process.awaited = awaited.into_iter().flatten().filter(|pid| *pid > 0).take(MOST_AWAITED).map(name).collect();
    }
}

/// For each waiting process, those that hold the other end of its pipe. The tree is searched first.
fn other_ends<T>(machine: &Machine, pipes: &[(u32, PipeEnd)], tree: &BTreeMap<u32, T>) -> BTreeMap<u32, Vec<u32>> {
    let other_end = |end: &PipeEnd| PipeEnd { name: end.name.clone(), writes: !end.writes };
    let mut holders: BTreeMap<PipeEnd, Vec<u32>> = pipes.iter().map(|(_, end)| (other_end(end), Vec::new())).collect();
    let mut pids = if pipes.is_empty() { Vec::new() } else { machine.pids().unwrap_or_default() };
    pids.retain(|pid| *pid != std::process::id());
    pids.sort_by_key(|pid| !tree.contains_key(pid));
    let descriptors =
        pids.into_iter().flat_map(|pid| machine.process(pid).list("fd").into_iter().map(move |fd| (pid, fd)));
    for (pid, descriptor) in descriptors.take(MOST_SEARCHED) {
        let Some(name) = link(machine.process(pid), descriptor) else { continue };
        for writes in [false, true] {
            let wanted = holders.get_mut(&PipeEnd { name: name.clone(), writes });
            let wanted = wanted.filter(|found| found.last() != Some(&pid) && found.len() <= MOST_AWAITED);
            if let Some(found) = wanted.filter(|_| is_open_to(machine.process(pid), descriptor, writes)) {
                found.push(pid);
            }
        }
    }
    let others = |(pid, end): &(u32, PipeEnd)| {
        let mut found = holders.get(&other_end(end)).cloned().unwrap_or_default();
        // One that holds both ends waits on itself only if nobody else can act.
        if found.len() > 1 {
            found.retain(|other| other != pid);
        }
        (*pid, found)
    };
    pipes.iter().map(others).collect()
}

/// For each process that waits for a lock, the one that took it. `/proc/locks` lists waiters below it, with an arrow.
fn lock_holders(machine: &Machine) -> BTreeMap<u32, u32> {
    let locks = kernel::read(machine.path("proc/locks"), 1 << 20).unwrap_or_default();
    let (mut holders, mut holder) = (BTreeMap::new(), None);
    for line in String::from_utf8_lossy(&locks).lines() {
        let pid = line.split_whitespace().filter(|word| *word != "->").nth(4).and_then(|pid| pid.parse::<u32>().ok());
        if line.contains("->") {
            holders.extend(pid.zip(holder));
        } else {
            // A lock outlives the process that took it, in whoever inherited the descriptor.
            holder = pid.filter(|pid| machine.process(*pid).stat().is_some());
        }
    }
    holders
}
