//! Looks twice at a tree that someone else started, and gives the evidence of `whykilled inspect`.
//!
//! It only reads: no signal is sent, and nothing is attached to.

mod access;
mod blockers;
mod cgroups;
mod details;
mod look;
mod sockets;
mod waits;

use crate::kernel::{self, Machine, Stat};
use cgroups::Cgroups;
use look::Look;
use nix::time::{ClockId, clock_gettime};
use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};
use whykilled_diagnosis::evidence::{
    Activity, Ending, Evidence, Holder, Inspected, Inspection, Leftovers, NamedProcess, Source, Stall,
};
use whykilled_diagnosis::gap;
use whykilled_diagnosis::text::{CommandLine, Text};
use whykilled_diagnosis::units::millis;

/// Watches the process that `pid` is, or is a thread of, for `window`.
///
/// # Errors
///
/// If there is no such process, or none that has anything to show.
pub fn inspect(machine: &Machine, pid: u32, window: Duration) -> Result<Evidence, String> {
    let pid = machine.process(pid).thread_group().ok_or_else(|| access::missing(machine, pid))?;
    let root = machine.process(pid).stat().ok_or_else(|| access::missing(machine, pid))?;
    if root.flags & libc::PF_KTHREAD as u32 != 0 {
        return Err(format!("{pid} is the kernel thread {}, which has no memory or limits to inspect", root.comm));
    }
    if pid == std::process::id() {
        return Err(format!("process {pid} is whykilled itself"));
    }
    let mut evidence = Evidence { source: Source::Inspect, pid: Some(pid), ..Evidence::default() };
    evidence.observed_at = Some(format!("{:.0}", jiff::Timestamp::now()).into());
    if kernel::is_zombie(&root) {
        return Ok(ended(machine, &root, evidence));
    }

    let mut cgroups = Cgroups::default();
    let before = Look::at(machine, pid);
    before.processes.iter().for_each(|process| _ = cgroups.place_of(machine, process.pid));
    let started = Instant::now();
    std::thread::sleep(window);
    let after = Look::at(machine, pid);
    let window_ms = millis(after.began - started);
    let is_same = |stat: &Stat| stat.starttime == root.starttime && !kernel::is_zombie(stat);
    if !after.processes.first().is_some_and(|first| is_same(&first.stat)) {
        return Ok(ended(machine, &root, evidence));
    }

    let mut inspection = Inspection { window_ms, cores: after.cores_since(&before), ..Inspection::default() };
    let mut waits = waits::Waits::default();
    for process in &after.processes {
        let earlier = before.find(process);
        let mut inspected = process.since(earlier, before.began);
        inspected.confines = cgroups.place_of(machine, process.pid);
        waits.read(machine, process, earlier, &mut inspected);
        inspection.processes.push(inspected);
    }
    inspection.confines = cgroups.confines();
    details::add(machine, &mut inspection.processes, &mut evidence);
    waits.finish(machine, &mut inspection.processes);
    if !machine.process(pid).stat().is_some_and(|stat| is_same(&stat)) {
        return Ok(ended(machine, &root, Evidence { gaps: Vec::new(), ..evidence }));
    }

    (evidence.ending, evidence.elapsed_ms) = (Ending::Running, age_ms(&root));
    let memory_stall_ratio = cgroups.add_evidence(machine, &inspection, &mut evidence);
    let activities = after.major_faults_since(&before).map(|(place, major_faults_per_second)| {
        let Inspected { pid, name, cores, wait, .. } = inspection.processes[place].clone();
        Activity { pid, name, cores, wait, major_faults_per_second, target: None }
    });
    let activities = activities.into_iter().collect();
    evidence.stall = Some(Stall { window_ms, memory_stall_ratio, activities, ..Stall::default() });
    evidence.memory.at_end = holders(&inspection.processes);
    evidence.leftovers = zombies(&inspection.processes);
    (evidence.cpu.user_ms, evidence.cpu.system_ms) = Some(after.cpu_ms()).unzip();
    [evidence.host.memory_bytes, inspection.machine_available_bytes] = machine.memory(["MemTotal", "MemAvailable"]);
    evidence.host.gvisor = machine.is_gvisor();
    evidence.gaps.extend(access::gaps(machine, &inspection, &waits.refusals));
    if after.left_out > 0 {
        let words = format!("the tree is too large, so {} of its processes were not read", after.left_out);
        evidence.gaps.push(gap("/proc", &words));
    }
    Ok(Evidence { inspection: Some(Box::new(inspection)), ..evidence })
}

/// The evidence of a process that was a zombie already, or ended meanwhile.
fn ended(machine: &Machine, first_seen: &Stat, evidence: Evidence) -> Evidence {
    let zombie = machine.process(first_seen.pid as u32).stat();
    let zombie = zombie.filter(|stat| stat.starttime == first_seen.starttime && kernel::is_zombie(stat));
    let status = zombie.as_ref().and_then(kernel::zombie_status).map(ExitStatus::from_raw);
    // A parent that collects it in a moment is not worth naming.
    let uncollected_by = kernel::is_zombie(first_seen).then(|| named(machine, first_seen.ppid as u32));
    Evidence {
        ending: Ending::Ended,
        subject: Some(Text::line(first_word(&first_seen.comm))),
        command: CommandLine::default(),
        exit_code: status.and_then(|status| status.code()),
        exit_signal: status.and_then(|status| status.signal()),
        inspection: Some(Box::new(Inspection { uncollected_by, ..Inspection::default() })),
        ..evidence
    }
}

/// The kernel's name for a process may be the start of a title, with a secret in it that is cut too short to be known.
fn first_word(short_name: &str) -> &str {
    short_name.split(' ').next().unwrap_or_default()
}

/// Names a process that need not be in the tree. Its arguments are not read, since that may hang.
fn named(machine: &Machine, pid: u32) -> NamedProcess {
    let short_name = machine.process(pid).stat().map(|stat| stat.comm);
    NamedProcess { pid, name: Text::line(first_word(short_name.as_deref().unwrap_or("a process"))) }
}

fn age_ms(stat: &Stat) -> Option<u64> {
    let since_boot = Duration::from(clock_gettime(ClockId::CLOCK_BOOTTIME).ok()?);
    millis(since_boot).checked_sub(stat.starttime.saturating_mul(1000) / rustix::param::clock_ticks_per_second().max(1))
}

fn holders(processes: &[Inspected]) -> Vec<Holder> {
    const MOST_HOLDERS: usize = 8;
    let mut by_name: BTreeMap<&Text, Holder> = BTreeMap::new();
    for (name, bytes) in processes.iter().filter_map(|process| Some((&process.name, process.held_bytes?))) {
        let holder = by_name.entry(name).or_insert_with(|| Holder { name: name.clone(), ..Holder::default() });
        (holder.count, holder.bytes) = (holder.count + 1, holder.bytes.saturating_add(bytes));
    }
    let mut holders: Vec<Holder> = by_name.into_values().collect();
    holders.sort_by_key(|holder| std::cmp::Reverse(holder.bytes));
    holders.truncate(MOST_HOLDERS);
    holders
}

/// Those that were zombies at both looks, and the parent of most of them.
fn zombies(processes: &[Inspected]) -> Leftovers {
    let mut by_parent: BTreeMap<u32, u32> = BTreeMap::new();
    for zombie in processes.iter().filter(|process| process.is_zombie && process.is_unmoved) {
        *by_parent.entry(zombie.parent_pid).or_default() += 1;
    }
    let Some((pid, zombie_count)) = by_parent.into_iter().max_by_key(|(_, count)| *count) else {
        return Leftovers::default();
    };
    let parent = processes.iter().find(|process| process.pid == pid);
    let zombie_parent = parent.map(|parent| NamedProcess { pid, name: parent.name.clone() });
    Leftovers { zombie_count, zombie_parent, ..Leftovers::default() }
}
