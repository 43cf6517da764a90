//! Limits on CPU time, file size, tasks and open files.

use super::verdict::{Verdict, confirmed_if};
use super::victim::Who;
use crate::codes::{Cause, Confidence};
use crate::evidence::{PidLimit, Process};
use crate::facts::Facts;
use crate::linux;
use crate::signs::Meaning;
use crate::tools::Kind;
use crate::units::{duration, signal_name, size};

/// A plain `ulimit -t` ends a process with SIGKILL, so only its CPU time tells it from `kill -9`.
pub(super) fn cpu_time(facts: &Facts<'_>) -> Option<Verdict> {
    let used_it_up = |process: &Process| {
        let (Some(seconds), Some(used)) = (process.rlimits.cpu_seconds, process.cpu_ms) else { return false };
        // A descendant ran on after its last sample, and the kernel counts in ticks.
        let is_exact = Some(process.pid) == facts.evidence.pid;
        let unseen = if is_exact { 0 } else { process.gone_ms.unwrap_or(0).saturating_sub(process.last_seen_ms) };
        let limit = seconds.saturating_mul(1000);
        // On a busy machine those ticks run ahead of the time that `stat` shows, by up to a fifth.
        used.saturating_add(unseen.min(used)) >= limit - (limit / 4).min(500 + limit / 50)
    };
    let by_kill = || {
        let seen = facts.ended_by(linux::SIGKILL)?;
        let unseen =
            || facts.last_deaths().into_iter().find(|process| process.exit_code.is_none() && used_it_up(process));
        seen.filter(|process| used_it_up(process)).or_else(unseen).map(Some)
    };
    let process = facts.ended_by(linux::SIGXCPU).or_else(by_kill).filter(|_| facts.evidence.stop.is_none())?;
    let seconds =
        process.map_or_else(|| facts.rlimit(|limits| limits.cpu_seconds), |process| process.rlimits.cpu_seconds)?;
    let summary = format!(
        "{} was killed by the kernel: it used up its {seconds} s of CPU time (ulimit -t)",
        Who::or_command(process).name(facts)
    );
    let seen = process.and_then(|process| Some((process.signal?, process.cpu_ms?)));
    Some(
        Verdict::new(Cause::CPU_TIME_LIMIT, confirmed_if(seen.is_some()), summary)
            .victim(facts, Who::or_command(process))
            .because_of(
                seen.map(|(signal, used)| format!("{} after {} of CPU time", signal_name(signal), duration(used))),
            )
            .advise("Raise or lift the limit: `ulimit -t unlimited`, or LimitCPU= in a systemd unit."),
    )
}

pub(super) fn file_size(facts: &Facts<'_>) -> Option<Verdict> {
    // A file system's own maximum gives the same error, so without a limit this is not the cause.
    let limit = facts.rlimit(|limits| limits.file_size_bytes)?;
    let signalled = facts.ended_by(linux::SIGXFSZ);
    let line = facts.said(Meaning::FileTooLarge);
    if signalled.is_none() && line.is_none() {
        return None;
    }
    let process = signalled.flatten();
    let summary = format!(
        "{} wrote a file past the size limit of {} (ulimit -f)",
        Who::or_command(process).name(facts),
        size(limit)
    );
    Some(
        Verdict::new(Cause::FILE_SIZE_LIMIT, confirmed_if(process.is_some()), summary)
            .victim(facts, Who::or_command(process))
            .because_of(signalled.map(|_| "the kernel sent SIGXFSZ".to_owned()))
            .because_it_said(line)
            .advise("Raise or lift the limit: `ulimit -f unlimited`, or LimitFSIZE= in a systemd unit."),
    )
}

pub(super) fn pids(facts: &Facts<'_>) -> Option<Verdict> {
    /// Above this, `ulimit -u` is the distribution's default and not what a fork ran into.
    const DELIBERATE: u64 = 2048;
    let evidence = facts.evidence;
    let line = facts.said(Meaning::CannotFork);
    let cgroup = evidence.pids.as_ref();
    let refusals = cgroup.and_then(|pids| pids.refusals).filter(|count| *count > 0);
    let refused = format!("{} could not start a process or a thread", facts.name());
    // A pod's limit is on a cgroup above the container's. New kernels count the refusal there, and old ones here.
    let is_own_limit = |pids: &PidLimit| pids.limit.is_some_and(|limit| pids.peak.is_none_or(|peak| peak >= limit));
    let may_be_hidden = line.is_some() && cgroup.is_some_and(|pids| pids.has_hidden_parents);
    let hidden = |confidence: Confidence| {
        let setting =
            if evidence.host.kubernetes { "the kubelet's podPidsLimit" } else { "pids.max on the cgroups around it" };
        Verdict::new(
            Cause::PID_LIMIT,
            confidence,
            format!("{refused}, under a limit on tasks that cannot be seen from here"),
        )
        .advise(format!("Check {setting}, or run fewer jobs at once. Threads count too."))
    };
    let verdict = if may_be_hidden && refusals.is_some() && !cgroup.is_some_and(is_own_limit) {
        hidden(Confidence::Confirmed).because_of(refusals.map(|count| format!("pids.events: max +{count}")))
    } else if let Some((pids, count)) = cgroup.zip(refusals) {
        // In a shared cgroup the refusal may have been a neighbour's.
        let is_ours = pids.limit_is_ours || facts.cgroup().is_some_and(|cgroup| cgroup.exclusive);
        if line.is_none() && !(is_ours && (facts.failed_by_itself() || !facts.failed())) {
            return None;
        }
        let of_tasks = pids.limit.map(|limit| format!(" of {limit} tasks")).unwrap_or_default();
        let setting = match (pids.limit_is_ours, evidence.host.kubernetes) {
            (true, _) => evidence.source.option("--pids"),
            (false, true) => "the kubelet's podPidsLimit",
            (false, false) => "pids.max (docker's --pids-limit, systemd's TasksMax=)",
        };
        let target = pids.limit.map(|limit| format!(" to {} or more", limit.saturating_mul(2))).unwrap_or_default();
        Verdict::new(
            Cause::PID_LIMIT,
            Confidence::Confirmed,
            format!("{refused}: its cgroup is at its limit{of_tasks} (pids.max)"),
        )
        .because(format!("pids.events: max +{count}"))
        .advise(format!("Raise {setting}{target}, or run fewer jobs at once. Threads count too."))
    } else if let Some(limit) = line.and(facts.rlimit(|limits| limits.processes)).filter(|limit| *limit <= DELIBERATE) {
        Verdict::new(
            Cause::PID_LIMIT,
            Confidence::Likely,
            format!("{refused}: its user is limited to {limit} tasks (ulimit -u)"),
        )
        .advise(format!(
            "Raise it with `ulimit -u {}`. It counts every thread of this user on the machine.",
            2 * DELIBERATE
        ))
    } else if may_be_hidden && facts.rlimit(|limits| limits.address_space_bytes.or(limits.data_bytes)).is_none() {
        hidden(Confidence::Likely)
            .because("no limit that can be seen was reached, and the cgroups above this one are hidden")
    } else if line.is_some() && evidence.pid.is_none() {
        Verdict::new(Cause::PID_LIMIT, Confidence::Likely, refused).advise(facts.for_pod_or(
            "Start fewer threads or processes, or have the kubelet's podPidsLimit raised. \
             `kubectl exec {pod}{-c} -- cat /sys/fs/cgroup/pids.current` shows how many it has.",
            "Check pids.max and `ulimit -u` where it runs: `whykilled doctor` shows both. If its very first thread \
                 fails, under Docker before 20.10.10, the cause is that Docker's seccomp profile instead.",
        ))
    } else {
        return None;
    };
    Some(verdict.victim(facts, Who::Command).because_it_said(line))
}

pub(super) fn open_files(facts: &Facts<'_>) -> Option<Verdict> {
    // npm exits with the negated errno, and may have no descriptor left to say more with.
    let by_code = facts.evidence.exit_code == Some(256 - linux::EMFILE)
        && facts.tools(None).iter().any(|tool| tool.kind == Kind::Npm);
    let line = facts.said(Meaning::TooManyFiles);
    if line.is_none() && !by_code {
        return None;
    }
    let limit = facts.rlimit(|limits| limits.open_files);
    let advice = match limit {
        Some(65_536..) => "That limit is already high, so look for a leak of descriptors.".to_owned(),
        _ => format!(
            "Raise it with `ulimit -n {}` (docker's --ulimit nofile=, systemd's LimitNOFILE=).",
            limit.map_or(8192, |limit| (limit * 4).max(4096))
        ),
    };
    let count = limit.map_or_else(|| "on".to_owned(), |limit| format!("of {limit}"));
    Some(
        Verdict::new(
            Cause::OPEN_FILE_LIMIT,
            Confidence::Likely,
            format!("{} reached its limit {count} open files (ulimit -n)", facts.name()),
        )
        .victim(facts, Who::Command)
        .because_of(by_code.then(|| "npm's exit code 232 is EMFILE".to_owned()))
        .because_it_said(line)
        .advise(facts.for_pod_or(
            "A pod's spec cannot raise that limit, so look for a leak of descriptors. \
             `kubectl exec {pod}{-c} -- cat /proc/1/limits` shows it, and the program may raise it up to the hard limit.",
            &advice,
        )),
    )
}
