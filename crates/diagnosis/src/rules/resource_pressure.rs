//! Findings about a run that is short of CPU or memory, whether or not that ended it.

use super::Verdict;
use super::memory_advice::{limit_setting, raising, use_the_guard};
use crate::codes::{Cause, Confidence, Scope};
use crate::evidence::{Advice, Ending, MountRole, StopReason};
use crate::facts::Facts;
use crate::units::{MIB, cores, duration, next_limit, percent, quantity, size};

const KILLS: &[Cause] = &[Cause::OOM_KILL, Cause::MEMORY_GUARD, Cause::INTERRUPTED];

pub(super) fn cpu_throttled(facts: &Facts<'_>) -> Option<Verdict> {
    let evidence = facts.evidence;
    let cpu = &evidence.cpu;
    let recent = evidence.stall.as_ref().and_then(|stall| stall.throttled_ratio);
    // A few periods say nothing: any short burst is throttled.
    let overall = facts.throttled_ratio().filter(|_| cpu.periods >= Some(10));
    let ratio = recent.into_iter().chain(overall).reduce(f64::max).filter(|ratio| *ratio >= 0.25)?;
    let limit = cpu.limit_cores;
    let under = limit.map(|limit| format!(" under cpu: {}", cores(limit))).unwrap_or_default();
    // Throttled time is summed over CPUs, so it can exceed the time that passed.
    let lost = cpu.throttled_ms.zip(evidence.elapsed_ms.filter(|elapsed| *elapsed > 0));
    let lost = lost.map(|(held, elapsed)| {
        format!(", and lost up to {} of its time", percent((held as f64 / elapsed as f64).min(ratio).min(0.99)))
    });
    let busiest = evidence.stall.as_ref().and_then(|stall| stall.activities.first());
    let who = busiest.map_or_else(|| facts.name(), |activity| format!("{} (pid {})", activity.name, activity.pid));
    let summary =
        format!("{who} was throttled in {} of CPU periods{under}{}", percent(ratio), lost.unwrap_or_default());
    let (setting, words) = match (cpu.limit_is_ours, evidence.host.kubernetes) {
        (true, _) => (evidence.source.option("--cpus"), None),
        (false, true) => ("resources.limits.cpu", None),
        (false, false) => ("cpu.max", Some("the CPU limit (docker's --cpus, systemd's CPUQuota=)")),
    };
    let wanted = limit.map(|limit| (limit * 2.0).max(1.0));
    let target = wanted.map(|wanted| format!(" to {} or more", cores(wanted))).unwrap_or_default();
    let advice = Advice::in_words(format!("Raise {}{target}, or remove it.", words.unwrap_or(setting)));
    let advice = wanted.into_iter().fold(advice, |advice, wanted| advice.raises_cpu(setting, wanted));
    Some(Verdict::new(Cause::CPU_THROTTLED, Confidence::Confirmed, summary).advise(advice))
}

pub(super) fn memory_pressure(facts: &Facts<'_>) -> Option<Verdict> {
    let evidence = facts.evidence;
    let recent = evidence.stall.as_ref().and_then(|stall| stall.memory_stall_ratio);
    let overall = facts.cgroup().and_then(|cgroup| cgroup.stall_ratio).filter(|_| evidence.elapsed_ms >= Some(1000));
    // The figure is the whole cgroup's, and beside a larger neighbour it is more likely that one's.
    let mut neighbours = facts.cgroup().into_iter().flat_map(|cgroup| &cgroup.neighbours);
    let is_bystander = neighbours.any(|neighbour| Some(neighbour.bytes) > facts.peak_bytes());
    let overall = overall.filter(|_| !is_bystander);
    let waited = recent.into_iter().chain(overall).reduce(f64::max).filter(|ratio| *ratio >= 0.1);
    if let Some(verdict) = above_memory_high(facts, waited) {
        return Some(verdict);
    }
    // Version 1 has no pressure file. Reading pages back from disk while at the limit is the same thing.
    let at_limit = facts.cgroup().is_some_and(|cgroup| cgroup.levels.iter().any(|level| level.limit_hits > Some(0)));
    let activities = evidence.stall.iter().flat_map(|stall| &stall.activities);
    // One fault reads many pages ahead, so on a slow disk or a busy machine they are few. Where cache has next to no
    // room, even those few are pages that were just dropped.
    let room = facts.limit.and_then(|limit| limit.bytes).zip(facts.peak_bytes());
    let least_faults = if room.is_some_and(|(limit, used)| used >= limit / 5 * 4) { 10.0 } else { 50.0 };
    let thrasher = activities
        .filter(|activity| at_limit && activity.major_faults_per_second >= least_faults)
        .max_by_key(|activity| activity.major_faults_per_second as u64);
    let who = thrasher.map_or_else(|| facts.name(), |activity| format!("{} (pid {})", activity.name, activity.pid));
    let (confidence, how) = match (waited, thrasher) {
        (Some(ratio), _) => {
            (Confidence::Confirmed, format!("its cgroup spent {} of the time waiting for memory", percent(ratio)))
        }
        (None, Some(activity)) => (
            Confidence::Likely,
            format!("it reads {:.0} pages a second back from disk", activity.major_faults_per_second),
        ),
        (None, None) => return None,
    };
    // A kill comes with its own advice on this limit.
    let was_killed = evidence.oom_kills.as_ref().is_some_and(|kills| kills.total > 0)
        || evidence
            .stop
            .as_ref()
            .is_some_and(|stop| stop.reason == StopReason::SurroundingLimit && !stop.limit_is_ancestors);
    let advice = facts.limit.filter(|limit| at_limit && limit.scope == Scope::Own && !was_killed).and_then(|limit| {
        let (setting, bytes) = (limit_setting(facts, limit.scope), next_limit(limit.bytes?));
        let words =
            format!("Raise {setting} to at least {}, to leave room for the files that it needs.", quantity(bytes));
        Some(raising(facts, limit, bytes, words))
    });
    Some(Verdict::new(Cause::MEMORY_PRESSURE, confidence, format!("{who} was thrashing: {how}")).advise_all(advice))
}

/// `memory.high` never kills. The kernel makes whatever allocates above it sleep, for up to seconds at a time.
fn above_memory_high(facts: &Facts<'_>, waited: Option<f64>) -> Option<Verdict> {
    let crossed = facts.cgroup()?.levels.iter().filter(|level| level.high_hits > Some(0));
    let (level, high) = crossed.filter_map(|level| Some((level, level.high_bytes?))).min_by_key(|(_, high)| *high)?;
    // Page cache crosses it too, and is dropped at next to no cost.
    let holds_it = facts.peak_bytes() >= Some(high / 10 * 9);
    let is_measured = facts.cgroup()?.stall_ratio.is_some();
    if waited.is_none() && (is_measured || !holds_it) {
        return None;
    }
    let lost = waited.map(|ratio| format!(", and its cgroup spent {} of the time waiting", percent(ratio)));
    let summary = format!(
        "{} was slowed down by the kernel: it reached memory.high, {}{}",
        facts.name(),
        size(high),
        lost.unwrap_or_default()
    );
    let setting = if facts.evidence.host.kubernetes {
        "the container's memory request and limit, from which the kubelet sets memory.high,"
    } else {
        "memory.high (systemd's MemoryHigh=)"
    };
    let needed = next_limit(high.max(facts.peak_bytes().unwrap_or(0)));
    Some(
        Verdict::new(Cause::MEMORY_PRESSURE, super::verdict::confirmed_if(waited.is_some()), summary)
            .because(format!("memory.events: high +{} in {}", level.high_hits.unwrap_or(0), level.path))
            .advise(format!(
                "Raise {setting} to at least {}. It was held back, so it may need more.",
                quantity(needed)
            )),
    )
}

pub(super) fn tmpfs_in_memory(facts: &Facts<'_>) -> Option<Verdict> {
    let limit = facts.limit.filter(|limit| limit.scope != Scope::Guard)?.bytes?;
    let bytes = facts.cgroup()?.tmpfs_bytes.filter(|bytes| *bytes >= (limit / 5).max(4 * MIB))?;
    let in_memfd = bytes.saturating_sub(facts.evidence.tmpfs_files_bytes()?);
    let writer = facts.evidence.processes.iter().max_by_key(|process| process.memfd_bytes);
    if let Some(writer) = writer.filter(|_| in_memfd >= bytes / 2) {
        let summary = format!("{} of the {} limit was in a memfd of {}", size(in_memfd), size(limit), writer.name);
        let advice =
            "A memfd is a file that lives in memory, and shows in no process's RSS. Allow for it in the limit.";
        return Some(Verdict::new(Cause::TMPFS_IN_MEMORY, Confidence::Confirmed, summary).advise(advice));
    }
    let mounts = facts.evidence.mounts.iter().filter(|mount| mount.tmpfs && mount.growth_bytes >= bytes / 4);
    let mount = mounts.max_by_key(|mount| mount.growth_bytes);
    let place = mount.map(|mount| format!(" ({})", mount.mount_point)).unwrap_or_default();
    let summary = format!("{} of the {} limit was files on tmpfs{place} or shared memory", size(bytes), size(limit));
    let advice = match mount.map(|mount| mount.role) {
        Some(MountRole::SharedMemory) => {
            "Files in /dev/shm count as memory: move them, or TMPDIR, to a disk, or allow for them in the limit."
        }
        _ => "Files on tmpfs count as memory. Move TMPDIR to a disk; in a pod, take `medium: Memory` off the emptyDir.",
    };
    Some(Verdict::new(Cause::TMPFS_IN_MEMORY, Confidence::Confirmed, summary).advise(advice))
}

pub(super) fn near_limit(facts: &Facts<'_>) -> Option<Verdict> {
    // With workers to hold back, `--fit` fills the room on purpose.
    let limit = facts.limit.filter(|_| facts.evidence.fit.as_ref().is_none_or(|fit| fit.held_back.is_empty()))?;
    let limit_bytes = limit.bytes?;
    let running = facts.evidence.ending == Ending::Running;
    // After the end, only the run's own peak counts: a neighbour may have filled the cgroup.
    let used = if running { facts.used_of_limit().map(|(used, _)| used) } else { facts.peak_bytes() };
    let has_lost = || facts.evidence.descendant_stops.is_some() || super::oom_blame::blame(facts).is_some();
    let used = used.filter(|used| *used >= limit_bytes / 10 * 9 && !has_lost())?;
    let verb = if running { "is" } else { "peaked" };
    let summary = format!("memory {verb} at {} of the {} limit, not counting cache", size(used), size(limit_bytes));
    let advice = (limit.scope != Scope::Ancestor).then(|| {
        let (setting, bytes) = (limit_setting(facts, limit.scope), next_limit(limit_bytes));
        raising(facts, limit, bytes, format!("There is little room left: raise {setting} to {}.", quantity(bytes)))
    });
    Some(
        Verdict::new(Cause::NEAR_LIMIT, Confidence::Confirmed, summary)
            .advise_all(advice)
            .advise_all(use_the_guard(facts))
            .unless_cause_is(KILLS),
    )
}

pub(super) fn memory_growth(facts: &Facts<'_>) -> Option<Verdict> {
    let evidence = facts.evidence;
    let running = evidence.ending == Ending::Running;
    // A short job that loads its data and ends grows all its life, and that is no leak.
    let least_ms = if running { 5000 } else { 45_000 };
    let rise = facts.possible_leak().filter(|rise| rise.millis >= least_ms)?;
    // Garbage piles up at an even pace too.
    if !running && super::go::is_steady(facts) {
        return None;
    }
    let left = facts.used_of_limit().filter(|_| running).map(|(used, limit)| {
        let seconds = limit.saturating_sub(used) as f64 / rise.bytes_per_second();
        format!(
            "; at this rate it reaches the {} limit in {}",
            size(limit),
            duration((seconds.ceil().max(1.0) * 1000.0) as u64)
        )
    });
    let summary = format!(
        "memory rose by {} in {} and has not levelled off{}",
        size(rise.bytes),
        duration(rise.millis),
        left.unwrap_or_default()
    );
    let advice = "If this is a leak, a higher limit only delays the kill: take a heap profile.";
    let advice = Some(advice).filter(|_| !super::go::has_verdict(facts));
    Some(Verdict::new(Cause::MEMORY_GROWTH, Confidence::Likely, summary).advise_all(advice))
}
