//! Full file systems, including the bus error that a full `/dev/shm` gives.

use super::verdict::{Verdict, confirmed_if};
use super::victim::Who;
use crate::codes::{Cause, Confidence};
use crate::evidence::{Mount, MountRole};
use crate::facts::Facts;
use crate::linux;
use crate::signs::Meaning;
use crate::units::{MIB, quantity, round_up, size};

pub(super) fn disk_full(facts: &Facts<'_>) -> Option<Verdict> {
    output_lost(facts).or_else(|| no_space(facts)).or_else(|| shared_memory_full(facts))
}

fn was_full(mount: &Mount) -> bool {
    mount.out_of_inodes || mount.least_free_bytes <= (mount.size_bytes / 50).min(16 * MIB)
}

fn output_lost(facts: &Facts<'_>) -> Option<Verdict> {
    facts.evidence.output.write_errno.filter(|errno| matches!(*errno, linux::ENOSPC | linux::EDQUOT))?;
    let summary = format!("the output of {} could not be written: the disk that it goes to is full", facts.name());
    Some(
        Verdict::new(Cause::DISK_FULL, Confidence::Confirmed, summary)
            .victim(facts, Who::Command)
            .advise("Free space there, or send the output elsewhere."),
    )
}

fn no_space(facts: &Facts<'_>) -> Option<Verdict> {
    /// A file system with more room than this did not fill and empty between two samples.
    const QUICKLY_FILLED: u64 = 1024 * MIB;
    let line = facts.said(Meaning::NoSpace)?;
    // /dev/shm is small in every container, and is to blame only if it was used.
    let mounts = || {
        facts
            .evidence
            .mounts
            .iter()
            .filter(|mount| mount.role != MountRole::SharedMemory || mount.growth_bytes > 0 || line.contains("shm"))
    };
    let full = mounts().filter(|mount| was_full(mount)).min_by_key(|mount| mount.role != MountRole::Named);
    // Installers delete their temporary files before they exit, so the full moment is easily missed.
    let suspect = mounts()
        .filter(|mount| mount.least_free_bytes < QUICKLY_FILLED)
        .min_by_key(|mount| (mount.role != MountRole::Named, mount.least_free_bytes));
    let ran_out = format!("{} ran out of disk space{}", facts.name(), facts.during());
    let verdict = match full.or(suspect) {
        Some(mount) => {
            let kind = if mount.tmpfs { "a tmpfs" } else { "a file system" };
            let holds = if mount.role == MountRole::Temporary { " that holds TMPDIR" } else { "" };
            let summary = format!("{ran_out} on {}, {kind} of {}{holds}", mount.mount_point, size(mount.size_bytes));
            let free = if mount.out_of_inodes {
                "no inodes".to_owned()
            } else {
                format!("as little as {}", size(mount.least_free_bytes))
            };
            Verdict::new(Cause::DISK_FULL, confirmed_if(full.is_some()), summary)
                .because(format!("{} had {free} free", mount.mount_point))
                .advise(remedy(facts, mount))
        }
        None => Verdict::new(Cause::DISK_FULL, Confidence::Likely, ran_out).advise(facts.for_pod_or(
            "Enlarge the volume that it wrote to, or write less there. While it runs, \
             `kubectl exec {pod}{-c} -- df -h` shows which is full, and `kubectl get pvc{-n}` lists the claims.",
            "Check `df -h` and `df -i` for the place it wrote to, and any quota. TMPDIR is often the small one.",
        )),
    };
    Some(verdict.victim(facts, Who::Command).because_it_said(line))
}

fn remedy(facts: &Facts<'_>, mount: &Mount) -> String {
    let habit = facts
        .tools(None)
        .into_iter()
        .find_map(|tool| tool.temporary_files)
        .map(|habit| format!(" {habit}"))
        .unwrap_or_default();
    let larger = round_up(mount.size_bytes.saturating_mul(4));
    match mount.role {
        MountRole::Temporary => {
            format!("Point TMPDIR (now {}) at a larger disk, or enlarge {}.{habit}", mount.directory, mount.mount_point)
        }
        MountRole::SharedMemory if facts.evidence.host.kubernetes => {
            format!(
                "Mount an emptyDir with `medium: Memory` and `sizeLimit: {}` at /dev/shm. It counts against the memory limit.",
                quantity(larger)
            )
        }
        MountRole::SharedMemory => format!(
            "Enlarge /dev/shm, with docker's `--shm-size {}m` for one. It counts against the memory limit.",
            larger / MIB
        ),
        _ => format!("Free space on {}, or enlarge it.{habit}", mount.mount_point),
    }
}

/// Touching a mapped page that tmpfs has no room for gives SIGBUS. So does a file that was cut short.
fn shared_memory_full(facts: &Facts<'_>) -> Option<Verdict> {
    let process = facts.ended_by(linux::SIGBUS)?;
    let mount = facts.evidence.mounts.iter().find(|mount| mount.role == MountRole::SharedMemory)?;
    // An unlinked file is gone with its process, and then only the high-water mark shows its size.
    let was_large_enough = facts.evidence.memory.largest_rss_bytes.is_some_and(|peak| peak >= mount.size_bytes);
    if !(was_full(mount) || (was_large_enough && mount.growth_bytes > 0)) {
        return None;
    }
    let summary = format!(
        "{} got a bus error because /dev/shm, which has {}, was full",
        Who::or_command(process).name(facts),
        size(mount.size_bytes)
    );
    Some(
        Verdict::new(Cause::DISK_FULL, confirmed_if(was_full(mount) && process.is_some()), summary)
            .victim(facts, Who::or_command(process))
            .because(format!("SIGBUS, and /dev/shm had as little as {} free", size(mount.least_free_bytes)))
            .advise(remedy(facts, mount)),
    )
}
