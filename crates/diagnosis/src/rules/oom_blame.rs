//! Decides whether an OOM kill struck this run, and which of its processes.
//!
//! A counter in a shared cgroup says only that somebody died. It is ours if a process of ours died at
//! that moment, by SIGKILL or in a way not seen, and no neighbour that the kernel would choose first died with it.

use super::Verdict;
use crate::codes::Confidence;
use crate::evidence::{CounterRise, Neighbour, OomRecord, Process, Source, oom_score};
use crate::facts::Facts;
use crate::linux;
use crate::signs::Meaning;
use crate::units::{MIB, asks_to_end, duration};

/// A process that was killed can still be seen alive for a moment, longer under a CPU limit.
const DYING_MS: u64 = 500;
const LINGERING_MS: u64 = 5000;

/// Nothing wakes us when a neighbour dies, so that can be noticed this much later.
const NOTICING_MS: u64 = 10_000;

pub(super) struct Blame<'a> {
    pub process: Option<&'a Process>,
    pub record: Option<&'a OomRecord>,
    /// Whether nothing else could have looked the same.
    pub proven: bool,
}

/// How a kill bears on the failure of the run. The times are how long the command went on after it.
pub(super) enum Bearing {
    /// The command was the victim, passed the kill on, or gave up right after it.
    Direct,
    /// It may have been finishing other work, as `make -j` does, or it may have got over the kill.
    Doubtful(u64),
    /// It went on working, and ended for a reason of its own.
    Survived(u64),
}

impl Bearing {
    /// The verdict on a kill as the cause of the failure, if it may be that.
    pub fn as_cause(&self, facts: &Facts<'_>, verdict: Verdict) -> Option<Verdict> {
        match self {
            Bearing::Direct => Some(verdict),
            Bearing::Doubtful(later_ms) => {
                let (name, later) = (facts.name(), duration(*later_ms));
                let fact =
                    format!("{name} went on for {later} after the kill, so it may have failed for another reason");
                Some(Verdict { confidence: Confidence::Likely, ..verdict.because(fact) })
            }
            Bearing::Survived(_) => None,
        }
    }

    /// The same as a finding, if the command got over the kill before it failed for another reason.
    pub fn as_survived(&self, facts: &Facts<'_>, verdict: Verdict) -> Option<Verdict> {
        let Bearing::Survived(later_ms) = self else { return None };
        let summary =
            format!("{} earlier, {}. {} went on after that", duration(*later_ms), verdict.summary, facts.name());
        Some(Verdict { summary, advice: Vec::new(), ..verdict })
    }
}

pub(super) fn bearing(facts: &Facts<'_>, blame: &Blame<'_>) -> Bearing {
    let last_rise_ms = facts.evidence.oom_kills.as_ref().and_then(|kills| Some(kills.rises.last()?.by_ms));
    bearing_of(
        facts,
        blame.process,
        blame.process.and_then(|process| process.gone_ms).max(last_rise_ms),
        linux::SIGKILL,
    )
}

/// The same for any kill for memory, whoever sent its `signal`.
pub(super) fn bearing_of(facts: &Facts<'_>, victim: Option<&Process>, killed_ms: Option<u64>, signal: i32) -> Bearing {
    /// Cleaning up after a failure takes no longer than this, and starts no process later than `CLEAN_UP_MS`.
    const GIVING_UP_MS: u64 = 5000;
    const CLEAN_UP_MS: u64 = 1500;
    /// A script that answers a failure with `kill 0` does so sooner.
    const REACTING_MS: u64 = 400;
    /// A command that goes on for this long is a service, and not a build that finishes its other jobs.
    const FINISHING_MS: u64 = 1_800_000;
    let evidence = facts.evidence;
    let is_own_run = matches!(evidence.source, Source::Run | Source::Library) && !was_unwatched(facts);
    let is_victim = victim.is_some_and(|process| Some(process.pid) == evidence.pid);
    let Some(killed_ms) = killed_ms.filter(|_| is_own_run && facts.failed() && !is_victim) else {
        return Bearing::Direct;
    };
    let later_ms = evidence.elapsed_ms.unwrap_or(0).saturating_sub(killed_ms);
    let was_told_to_end = evidence
        .signals
        .iter()
        .any(|received| asks_to_end(received.signal) && received.at_ms > killed_ms.saturating_add(REACTING_MS));
    let is_told_of = [Meaning::WorkerKilled, Meaning::PluginLost].iter().any(|meaning| facts.sign(*meaning).is_some());
    let is_passed_on = evidence.exit_code == Some(signal.saturating_add(128));
    let crashed_later = evidence.exit_signal.is_some_and(linux::is_crash_signal) && later_ms > REACTING_MS;
    if was_told_to_end || crashed_later {
        return Bearing::Survived(later_ms);
    }
    if is_told_of || (is_passed_on && later_ms <= GIVING_UP_MS) {
        return Bearing::Direct;
    }
    if later_ms > FINISHING_MS {
        return Bearing::Survived(later_ms);
    }
    if is_passed_on {
        return Bearing::Doubtful(later_ms);
    }
    let worked_on = evidence.processes.iter().any(|process| process.first_seen_ms > killed_ms + CLEAN_UP_MS);
    let is_about_kill = |line: &str| facts.signs_of(Meaning::Killed).any(|shown| shown.seen.line.contains(line));
    let has_other_error = evidence.output.error_line.as_deref().is_some_and(|line| !is_about_kill(line));
    match (later_ms > GIVING_UP_MS, worked_on) {
        (true, _) if !facts.failed_by_itself() || (worked_on && has_other_error) => Bearing::Survived(later_ms),
        (false, false) if !has_other_error || later_ms <= GIVING_UP_MS / 2 => Bearing::Direct,
        _ => Bearing::Doubtful(later_ms),
    }
}

pub(super) fn blame<'a>(facts: &Facts<'a>) -> Option<Blame<'a>> {
    let evidence = facts.evidence;
    let records = evidence.kernel_log.as_ref().map_or(&[][..], |log| &log.kills);
    if was_unwatched(facts) {
        return by_status_alone(facts, records);
    }
    // An earlier kill in a pod does not explain how this run of its container ended.
    let is_earlier = evidence.pod.is_some() && !super::pod::may_be_logged_kill(facts);
    if evidence.processes.is_empty() && evidence.pid.is_none() && !records.is_empty() && !is_earlier {
        // A saved log or a pod: whoever collected the evidence has chosen the records that belong to it.
        return Some(Blame { process: None, record: records.last(), proven: true });
    }
    if let Some(named) = named_in_log(facts, records) {
        return Some(named);
    }
    let kills = evidence.oom_kills.as_ref().filter(|kills| kills.total > 0)?;
    let exclusive = facts.cgroup().is_some_and(|cgroup| cgroup.exclusive);
    let struck = kills.rises.iter().rev().find_map(|rise| died_at(facts, rise, exclusive));
    if exclusive {
        return Some(Blame { process: struck, record: None, proven: true });
    }
    let log_names_others = evidence.kernel_log.as_ref().is_some_and(|log| {
        let names_unseen = |record: &OomRecord| is_unseen_spike(facts, record.victim.held_bytes);
        log.same_pids && log.kills.len() as u64 >= kills.total && !log.kills.iter().any(names_unseen)
    });
    if log_names_others {
        return None;
    }
    match struck {
        Some(process) => {
            // With over half the limit it was the kernel's choice, and had it exited there would have been room.
            let was_largest = facts.limit_bytes().is_some_and(|limit| held(process) > limit / 2);
            let sure_of_death = process.signal == Some(linux::SIGKILL)
                || evidence.exit_code == Some(128 + linux::SIGKILL)
                || was_largest;
            Some(Blame {
                process: Some(process),
                record: None,
                proven: sure_of_death
                    && is_substantial(facts, tree_weight(facts))
                    && !has_likelier_neighbour(facts, process),
            })
        }
        None => is_unseen_spike(facts, None).then_some(Blame { process: None, record: None, proven: false }),
    }
}

/// Whether the library's caller spawned the command for itself, so that none of its processes was seen.
pub(super) fn was_unwatched(facts: &Facts<'_>) -> bool {
    facts.evidence.source == Source::Library && facts.evidence.processes.is_empty()
}

/// A counter that rose some time during the run, and a death that looks like a SIGKILL, may be two events.
/// Only the command's pid in the kernel log proves that they are one.
fn by_status_alone<'a>(facts: &Facts<'a>, records: &'a [OomRecord]) -> Option<Blame<'a>> {
    let evidence = facts.evidence;
    let kills = evidence.oom_kills.as_ref().filter(|kills| kills.total > 0)?;
    let likely = Blame { process: None, record: None, proven: false };
    if evidence.exit_signal != Some(linux::SIGKILL) {
        let passed_on = evidence.exit_code == Some(128 + linux::SIGKILL)
            || facts.said(Meaning::Killed).or(facts.said(Meaning::WorkerKilled)).is_some();
        return passed_on.then_some(likely);
    }
    let Some(pid) = evidence.pid.filter(|_| evidence.kernel_log.as_ref().is_some_and(|log| log.same_pids)) else {
        return Some(likely);
    };
    let names_it =
        |record: &&OomRecord| record.victim.pid == pid || record.bystanders.iter().any(|task| task.pid == pid);
    match records.iter().rfind(names_it) {
        Some(record) => Some(Blame { process: None, record: Some(record), proven: true }),
        None => ((records.len() as u64) < kills.total).then_some(likely),
    }
}

/// The kernel log settles it where its pids are ours.
fn named_in_log<'a>(facts: &Facts<'a>, records: &'a [OomRecord]) -> Option<Blame<'a>> {
    facts.evidence.kernel_log.as_ref().filter(|log| log.same_pids)?;
    records.iter().rev().find_map(|record| {
        let mut tasks = std::iter::once(&record.victim).chain(&record.bystanders);
        let process = tasks.find_map(|task| facts.evidence.process(task.pid))?;
        Some(Blame { process: Some(process), record: Some(record), proven: true })
    })
}

fn weight(process: &Process) -> u64 {
    held(process).max(process.peak_rss_bytes.unwrap_or(0))
}

/// What it last held, in memory or in swap.
fn held(process: &Process) -> u64 {
    process.held_bytes.unwrap_or(0).saturating_add(process.swapped_bytes.unwrap_or(0))
}

/// Whether the kernel would choose this neighbour before `bytes` of `process`. A small one with a high
/// `oom_score_adj` goes before a large one without.
fn goes_first(facts: &Facts<'_>, neighbour: &Neighbour, process: &Process, bytes: u64) -> bool {
    score(facts, neighbour.bytes, neighbour.oom_score_adj) > score(facts, bytes, process.oom_score_adj)
}

fn score(facts: &Facts<'_>, bytes: u64, oom_score_adj: Option<i32>) -> i128 {
    oom_score(bytes, oom_score_adj, facts.limit_bytes().or(facts.evidence.host.memory_bytes))
}

/// The most that the run can have put into its cgroup: its own peak and files on tmpfs.
fn tree_weight(facts: &Facts<'_>) -> u64 {
    let tmpfs = facts.cgroup().and_then(|cgroup| cgroup.tmpfs_bytes).unwrap_or(0);
    facts.peak_bytes().unwrap_or(0).saturating_add(tmpfs)
}

/// Beside a process that the kernel would choose first, ours is in doubt, even if that one lived.
/// One that was never seen shows by the memory that went with it.
fn has_likelier_neighbour(facts: &Facts<'_>, process: &Process) -> bool {
    let Some(cgroup) = facts.cgroup().filter(|cgroup| !cgroup.kills_group) else { return false };
    let ours = tree_weight(facts);
    let freed = cgroup.held_bytes.zip(cgroup.held_after_bytes).map_or(0, |(held, left)| held.saturating_sub(left));
    // If ours was not seen to get SIGKILL, the kill after such a neighbour's may have been another's too.
    let is_rival = |other: &&Neighbour| {
        let is_recent = |gone: u64| gone.saturating_add(NOTICING_MS) >= process.last_seen_ms;
        other.gone_ms.is_none_or(|gone| process.signal.is_none() && is_recent(gone))
    };
    freed.saturating_sub(ours) > ours
        || cgroup.neighbours.iter().filter(is_rival).any(|other| goes_first(facts, other, process, ours))
}

/// Whether a far larger process of the run lives on, which the kernel would have chosen first. A higher score alone
/// is not enough, because a helper can end before its `oom_score_adj` has been read.
fn is_dwarfed_by_survivor(facts: &Facts<'_>, process: &Process) -> bool {
    let own_score = score(facts, weight(process), process.oom_score_adj);
    let dwarfs = |other: &Process| {
        held(other) / 4 > weight(process) && score(facts, held(other), other.oom_score_adj) > own_score
    };
    facts.evidence.processes.iter().any(|other| other.gone_ms.is_none() && dwarfs(other))
}

fn is_substantial(facts: &Facts<'_>, bytes: u64) -> bool {
    let entered = facts.evidence.processes.iter().filter_map(|process| process.other_cgroup.as_ref()?.limit_bytes);
    bytes >= entered.chain(facts.limit_bytes()).min().map_or(32 * MIB, |limit| (limit / 10).min(256 * MIB))
}

/// Whether a process that was last seen and found gone at these times can have been killed in this rise.
fn in_window_of(rise: &CounterRise, last_seen_ms: u64, gone_ms: Option<u64>) -> bool {
    gone_ms.is_some_and(|gone| rise.after_ms <= gone) && last_seen_ms <= rise.by_ms.saturating_add(DYING_MS)
}

/// The process of ours that this rise of the counter is best explained by.
fn died_at<'a>(facts: &Facts<'a>, rise: &CounterRise, exclusive: bool) -> Option<&'a Process> {
    let could_be_killed = |process: &&Process| {
        let status_fits = process.exit_code.is_none() && process.signal.is_none_or(|signal| signal == linux::SIGKILL);
        // The sidecar is not starved along with the container, so it can see a large victim linger for seconds.
        let may_linger = exclusive
            && facts.evidence.source == Source::Watch
            && process.first_seen_ms <= rise.by_ms
            && is_substantial(facts, weight(process));
        let last_seen_ms = process.last_seen_ms.saturating_sub(if may_linger { LINGERING_MS } else { 0 });
        status_fits && in_window_of(rise, last_seen_ms, process.gone_ms)
    };
    // In a group kill everything dies of SIGKILL, and the kernel chose the largest.
    let process = facts.evidence.processes.iter().filter(could_be_killed).max_by_key(|process| {
        let known_kill = process.signal.is_some();
        (known_kill || is_substantial(facts, weight(process)), held(process).max(weight(process) / 2), known_kill)
    })?;
    if exclusive {
        return Some(process);
    }

    let neighbours = facts.cgroup().map_or(&[][..], |cgroup| &cgroup.neighbours);
    let is_near = |rise: &CounterRise, gone: u64| in_window_of(rise, gone.saturating_sub(NOTICING_MS), Some(gone));
    let likelier = neighbours.iter().filter(|neighbour| goes_first(facts, neighbour, process, weight(process)));
    let deaths: Vec<u64> = likelier.filter_map(|other| other.gone_ms).filter(|gone| is_near(rise, *gone)).collect();
    // A death accounts for one kill. A second victim can follow before the first has freed its memory.
    let rises = facts.evidence.oom_kills.iter().flat_map(|kills| &kills.rises);
    let kills = rises.filter(|rise| deaths.iter().any(|gone| is_near(rise, *gone))).map(|rise| rise.count);
    let are_all_accounted_for = deaths.len() as u64 >= kills.fold(0, u64::saturating_add).max(rise.count);
    if are_all_accounted_for && !facts.cgroup().is_some_and(|cgroup| cgroup.kills_group) {
        return None;
    }
    if process.signal.is_none() {
        // Small helpers come and go all the time. Only a crowd or tmpfs makes a small process the kernel's choice.
        let passed_on = facts.evidence.exit_code == Some(128 + linux::SIGKILL);
        let one_of_many = facts.peak_bytes().is_some_and(|peak| weight(process) >= peak / 32)
            && facts.evidence.failed()
            && !is_dwarfed_by_survivor(facts, process);
        let fits = is_substantial(facts, held(process))
            || ((passed_on || one_of_many) && is_substantial(facts, tree_weight(facts)));
        return fits.then_some(process);
    }
    // If what is left, plus all that we held, is far below the limit, then someone else's memory went too.
    let left = facts.cgroup().and_then(|cgroup| cgroup.held_after_bytes);
    let adds_up = left
        .zip(facts.limit_bytes())
        .is_some_and(|(left, limit)| left.saturating_add(tree_weight(facts)) >= limit / 10 * 9);
    (adds_up || is_substantial(facts, tree_weight(facts))).then_some(process)
}

/// Whether the kernel's high-water mark shows a huge process of ours that no sample caught.
fn is_unseen_spike(facts: &Facts<'_>, logged_bytes: Option<u64>) -> bool {
    let Some(spike) = facts.evidence.memory.largest_rss_bytes else { return false };
    let was_seen = facts.evidence.processes.iter().any(|process| weight(process) >= spike / 2);
    let fills_limit = facts.limit_bytes().is_some_and(|limit| spike >= limit / 4 * 3);
    // It may have died under a limit that was never seen, such as that of a cgroup which the command made.
    let is_passed_on = facts.evidence.exit_code == Some(128 + linux::SIGKILL) && is_substantial(facts, spike);
    let is_logged = |logged: u64| is_substantial(facts, spike) && logged.abs_diff(spike) < spike / 10;
    !was_seen && logged_bytes.map_or(fills_limit || is_passed_on, is_logged)
}
