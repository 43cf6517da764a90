//! The kernel's OOM killer: whether it struck, and whose limit set it off.

use super::oom_blame::{Blame, blame, was_unwatched};
use super::verdict::confirmed_if;
use super::victim::Who;
use super::{Verdict, memory_advice};
use crate::case::{Case, Limit};
use crate::codes::{Cause, Confidence, Scope};
use crate::evidence::{Constraint, MemoryCgroup, OomRecord};
use crate::linux;
use crate::signs::Meaning;
use crate::units::size;

pub(super) fn oom_kill(case: &Case<'_>) -> Option<Verdict> {
    let blame = blame(case)?;
    let limit = limit_hit(case, blame.record);
    let who = match (blame.process, blame.record) {
        _ if was_unwatched(case) && case.evidence.exit_signal == Some(linux::SIGKILL) => Who::Command,
        (Some(process), _) => Who::Process(process),
        (None, Some(record)) => Who::Logged(&record.victim),
        (None, None) => Who::SOME_PROCESS,
    };
    let name = who.name(case);
    let summary = format!("{name} was killed by the kernel{}: {}", case.during(), what_ran_out(case, limit));
    Some(
        Verdict::new(Cause::OOM_KILL, confirmed_if(blame.proven), summary)
            .victim(case, who)
            .killed_by(linux::SIGKILL)
            .hit(limit)
            .because_of(basis(case, &blame))
            .advise_all(memory_advice::after_kill(case, limit, blame.process)),
    )
}

/// With no counter to read, a build tool's word that its worker got SIGKILL most often means memory.
pub(super) fn reported_by_tool(case: &Case<'_>) -> Option<Verdict> {
    let shown =
        case.sign(Meaning::WorkerKilled).filter(|_| case.evidence.oom_kills.is_none() && blame(case).is_none())?;
    let worker = Who::named_by(shown).unwrap_or(Who::Unseen("a compiler or worker"));
    let summary = format!("{} got SIGKILL, which in such work usually means memory", worker.name(case));
    Some(
        Verdict::new(Cause::OOM_KILL, Confidence::Likely, summary)
            .victim(case, worker)
            .because_it_said(shown.seen.line.as_str())
            .advise("Run fewer jobs at once, or give it more memory.")
            .advise_all(case.advice_with(Meaning::WorkerKilled))
            .advise("To be sure, run it as `whykilled run -- COMMAND`, which reads the kernel's counters.")
            .unless_cause_is(&[Cause::DEADLINE_EXCEEDED, Cause::EVICTED, Cause::EXTERNAL_SIGNAL, Cause::TIMEOUT]),
    )
}

pub(super) fn neighbour_killed(case: &Case<'_>) -> Option<Verdict> {
    // A run that went well has no use for news of others.
    let kills = case.evidence.oom_kills.as_ref().filter(|kills| kills.total > 0 && case.evidence.failed())?;
    let summary = format!(
        "an OOM kill happened nearby ({} +{}), and nothing ties it to a process of {}",
        kills.counter,
        kills.total,
        case.name()
    );
    blame(case).is_none().then(|| Verdict::new(Cause::OOM_KILL, Confidence::Unknown, summary))
}

/// The fact that rules the OOM killer out, where the counters allow that.
pub(super) fn ruled_out(case: &Case<'_>) -> Option<String> {
    let kills = case.evidence.oom_kills.as_ref()?;
    Some(match kills.total {
        0 => format!("{} did not rise, which rules out the kernel's OOM killer in this cgroup", kills.counter),
        total => format!("{} rose by {total}, but for a process outside this run or at another time", kills.counter),
    })
}

fn limit_hit(case: &Case<'_>, record: Option<&OomRecord>) -> Limit {
    let host = Limit { bytes: case.evidence.host.memory_bytes, scope: Scope::Host };
    let by_counters = case.cgroup().and_then(by_counters);
    match record {
        Some(record) if record.constraint == Constraint::Host => {
            Limit { bytes: host.bytes.or(record.limit_bytes), ..host }
        }
        Some(record) if record.constraint == Constraint::Cgroup => {
            let above = record
                .limit_cgroup
                .as_ref()
                .zip(record.victim_cgroup.as_ref())
                .is_some_and(|(limit, own)| limit != own);
            // A pod's own limit is the sum of its containers', so with one container it is hit first.
            let same_as_own =
                case.evidence.host.kubernetes && record.limit_bytes.is_some() && record.limit_bytes == own_limit(case);
            // A saved record may be all that there is, and then only its paths show that the limit is the pod's.
            let parent = record.victim_cgroup.as_ref().and_then(|own| own.rsplit_once('/')).map(|(parent, _)| parent);
            let same_as_own = same_as_own
                || (case.evidence.host.kubernetes
                    && case.evidence.pid.is_none()
                    && record.limit_bytes.zip(own_limit(case)).is_none()
                    && parent == record.limit_cgroup.as_deref());
            let logged =
                Limit { bytes: record.limit_bytes, scope: Scope::at_depth(usize::from(above && !same_as_own)) };
            let known =
                Limit { bytes: logged.bytes.or(own_limit(case).filter(|_| logged.scope == Scope::Own)), ..logged };
            by_counters.filter(|_| logged.bytes.is_none()).unwrap_or(known)
        }
        _ => by_counters.unwrap_or(match case.cgroup() {
            Some(cgroup) if cgroup.sees_root => host,
            Some(_) if own_limit_was_full(case) => Limit { bytes: own_limit(case), scope: Scope::Own },
            _ => Limit { bytes: None, scope: Scope::Outer },
        }),
    }
}

fn own_limit(case: &Case<'_>) -> Option<u64> {
    case.cgroup()?.levels.first()?.limit_bytes
}

/// In a pod the hidden parent often fills a few pages before the container does.
fn own_limit_was_full(case: &Case<'_>) -> bool {
    let Some((cgroup, limit)) = case.cgroup().zip(own_limit(case)) else { return false };
    let touched = cgroup.levels.first().and_then(|level| level.peak_bytes).is_none_or(|peak| peak >= limit / 10 * 9);
    touched && cgroup.held_bytes.max(case.peak_bytes()).is_some_and(|held| held >= limit / 2)
}

fn by_counters(cgroup: &MemoryCgroup) -> Option<Limit> {
    let mut limited = cgroup.levels.iter().enumerate().filter(|(_, level)| level.limit_bytes.is_some());
    let (depth, level) = if cgroup.version == 1 {
        // Version 1 counts only how often a cgroup was full, and cache can fill one. The kill belongs to
        // the run's own limit only if memory that cannot be reclaimed was a large part of it.
        let only_cache =
            |limit: Option<u64>| cgroup.held_bytes.zip(limit).is_some_and(|(held, limit)| held < limit / 3);
        limited.find(|(depth, level)| level.limit_hits > Some(0) && !(*depth == 0 && only_cache(level.limit_bytes)))?
    } else {
        limited.find(|(_, level)| level.ooms > Some(0))?
    };
    Some(Limit { bytes: level.limit_bytes, scope: Scope::at_depth(depth) })
}

fn what_ran_out(case: &Case<'_>, limit: Limit) -> String {
    let of_size = limit.bytes.map(|bytes| format!(" of {}", size(bytes))).unwrap_or_default();
    match limit.scope {
        Scope::Own | Scope::Guard if case.cgroup().is_some_and(|cgroup| cgroup.created) => {
            format!("the run reached the memory limit{of_size} set by {}", case.evidence.source.option("--memory"))
        }
        Scope::Own | Scope::Guard if case.evidence.host.kubernetes => {
            format!("its container reached its memory limit{of_size}")
        }
        Scope::Own | Scope::Guard => format!("its cgroup reached its memory limit{of_size}"),
        Scope::Ancestor => format!("a cgroup above its own reached a memory limit{of_size}"),
        Scope::Host => "the machine ran out of memory".to_owned(),
        Scope::Outer if case.is_unseen(limit) => "memory ran out, at a limit that could not be read".to_owned(),
        Scope::Outer => "memory ran out above its cgroup, in a parent or on the machine".to_owned(),
    }
}

fn basis(case: &Case<'_>, blame: &Blame<'_>) -> Vec<String> {
    let mut facts = Vec::new();
    if let Some(kills) = case.evidence.oom_kills.as_ref().filter(|kills| kills.total > 0) {
        let levels = case.cgroup().map_or(&[][..], |cgroup| &cgroup.levels);
        let ooms = levels.iter().find_map(|level| Some((level.ooms.filter(|count| *count > 0)?, &level.path)));
        let ooms = ooms.map(|(count, path)| format!(", oom +{count} in {path}")).unwrap_or_default();
        facts.push(format!("{} +{}{ooms}", kills.counter, kills.total));
    }
    match (blame.record, blame.process) {
        (Some(record), _) => {
            let victim = &record.victim;
            let holding = victim.held_bytes.map(|bytes| format!(", holding {}", size(bytes))).unwrap_or_default();
            let when = record.logged_at.as_ref().map(|time| format!(" ({time})")).unwrap_or_default();
            facts.push(format!("kernel log{when}: killed process {} ({}){holding}", victim.pid, victim.name));
            if !record.bystanders.is_empty() {
                let names: Vec<&str> = record.bystanders.iter().take(5).map(|task| task.name.as_str()).collect();
                facts.push(format!(
                    "memory.oom.group then killed {} more, as bystanders: {}",
                    record.bystanders.len(),
                    names.join(", ")
                ));
            }
        }
        (None, Some(process)) if process.signal.is_none() => {
            facts.push(format!("{} vanished as the counter rose; its exit status was not seen", process.name));
        }
        (None, Some(process)) => facts.push(format!("{} got SIGKILL as the counter rose", process.name)),
        (None, None) if was_unwatched(case) => {
            facts.push(
                "it failed as after a SIGKILL, but was not watched: the kill may have been a neighbour's".to_owned(),
            );
        }
        (None, None) => facts.push("the victim lived and died between two samples".to_owned()),
    }
    facts
}
