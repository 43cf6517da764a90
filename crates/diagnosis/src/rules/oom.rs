//! The kernel's OOM killer: whether it struck, and whether that is why the run failed.

use super::oom_blame::{Blame, bearing, blame, was_unwatched};
use super::oom_limit::{Entered, limit_hit, what_ran_out};
use super::verdict::confirmed_if;
use super::victim::Who;
use super::{Verdict, memory_advice};
use crate::codes::{Cause, Confidence};
use crate::facts::Facts;
use crate::linux;
use crate::signs::Meaning;
use crate::units::size;

pub(super) fn oom_kill(facts: &Facts<'_>) -> Option<Verdict> {
    let blame = blame(facts)?;
    bearing(facts, &blame).as_cause(facts, describe(facts, &blame))
}

/// A kill that the command got over before it failed for another reason.
pub(super) fn survived_kill(facts: &Facts<'_>) -> Option<Verdict> {
    let blame = blame(facts)?;
    bearing(facts, &blame).as_survived(facts, describe(facts, &blame))
}

fn describe(facts: &Facts<'_>, blame: &Blame<'_>) -> Verdict {
    let who = match (blame.process, blame.record) {
        _ if was_unwatched(facts) && facts.evidence.exit_signal == Some(linux::SIGKILL) => Who::Command,
        (Some(process), _) => Who::Process(process),
        (None, Some(record)) => Who::Logged(&record.victim),
        (None, None) => Who::SOME_PROCESS,
    };
    let name = who.name(facts);
    let (limit, ran_out, advice, is_proven) = match Entered::of(facts, blame) {
        Some(entered) => {
            let is_proven = blame.proven && (entered.is_certain || blame.record.is_some());
            (entered.limit(), entered.what_ran_out(), vec![entered.advice()], is_proven)
        }
        None => {
            let limit = limit_hit(facts, blame.record);
            (limit, what_ran_out(facts, limit), memory_advice::after_kill(facts, limit, blame.process), blame.proven)
        }
    };
    let summary = format!("{name} was killed by the kernel{}: {ran_out}", facts.during());
    Verdict::new(Cause::OOM_KILL, confirmed_if(is_proven), summary)
        .victim(facts, who)
        .killed_by(linux::SIGKILL)
        .hit(limit)
        .because_of(basis(facts, blame))
        .advise_all(advice)
}

/// With no counter to read, a build tool's word that its worker got SIGKILL most often means memory.
pub(super) fn reported_by_tool(facts: &Facts<'_>) -> Option<Verdict> {
    let shown =
        facts.sign(Meaning::WorkerKilled).filter(|_| facts.evidence.oom_kills.is_none() && blame(facts).is_none())?;
    let worker = Who::named_by(shown).unwrap_or(Who::Unseen("a compiler or worker"));
    let summary = format!("{} got SIGKILL, which in such work usually means memory", worker.name(facts));
    Some(
        Verdict::new(Cause::OOM_KILL, Confidence::Likely, summary)
            .victim(facts, worker)
            .because_it_said(shown.seen.line.as_str())
            .advise("Run fewer jobs at once, or give it more memory.")
            .advise_all(facts.advice_with(Meaning::WorkerKilled))
            .advise(facts.for_pod_or(
                "To be sure, use whykilled's sidecar, which reads the kernel's counters. {sidecar}",
                "To be sure, run it as `whykilled run -- COMMAND`, which reads the kernel's counters.",
            ))
            .unless_cause_is(&[Cause::DEADLINE_EXCEEDED, Cause::EVICTED, Cause::EXTERNAL_SIGNAL, Cause::TIMEOUT]),
    )
}

pub(super) fn neighbour_killed(facts: &Facts<'_>) -> Option<Verdict> {
    // A run that went well has no use for news of others.
    let kills = facts.evidence.oom_kills.as_ref().filter(|kills| kills.total > 0 && facts.failed())?;
    let summary = format!(
        "an OOM kill happened nearby ({} +{}), and nothing ties it to a process of {}",
        kills.counter,
        kills.total,
        facts.name()
    );
    blame(facts).is_none().then(|| Verdict::new(Cause::OOM_KILL, Confidence::Unknown, summary))
}

/// The fact that rules the OOM killer out, where the counters allow that.
pub(super) fn ruled_out(facts: &Facts<'_>) -> Option<String> {
    let kills = facts.evidence.oom_kills.as_ref()?;
    Some(match kills.total {
        0 => format!("{} did not rise, which rules out the kernel's OOM killer in this cgroup", kills.counter),
        total => format!("{} rose by {total}, but for a process outside this run or at another time", kills.counter),
    })
}

fn basis(facts: &Facts<'_>, blame: &Blame<'_>) -> Vec<String> {
    let mut proof = Vec::new();
    if let Some(kills) = facts.evidence.oom_kills.as_ref().filter(|kills| kills.total > 0) {
        let levels = facts.cgroup().map_or(&[][..], |cgroup| &cgroup.levels);
        let ooms = levels.iter().find_map(|level| Some((level.ooms.filter(|count| *count > 0)?, &level.path)));
        let ooms = ooms.map(|(count, path)| format!(", oom +{count} in {path}")).unwrap_or_default();
        proof.push(format!("{} +{}{ooms}", kills.counter, kills.total));
    }
    let swapped = facts.cgroup().and_then(|cgroup| cgroup.swapped_bytes);
    proof.extend(swapped.map(|bytes| format!("its cgroup had another {} in swap", size(bytes))));
    match (blame.record, blame.process) {
        (Some(record), _) => {
            let victim = &record.victim;
            let holding = victim.held_bytes.map(|bytes| format!(", holding {}", size(bytes))).unwrap_or_default();
            let when = record.logged_at.as_ref().map(|time| format!(" ({time})")).unwrap_or_default();
            proof.push(format!("kernel log{when}: killed process {} ({}){holding}", victim.pid, victim.name));
            if !record.bystanders.is_empty() {
                let names: Vec<&str> = record.bystanders.iter().take(5).map(|task| task.name.as_str()).collect();
                proof.push(format!(
                    "memory.oom.group then killed {} more, as bystanders: {}",
                    record.bystanders.len(),
                    names.join(", ")
                ));
            }
        }
        (None, Some(process)) if process.signal.is_none() => {
            proof.push(format!("{} vanished as the counter rose; its exit status was not seen", process.name));
        }
        (None, Some(process)) => proof.push(format!("{} got SIGKILL as the counter rose", process.name)),
        (None, None) if was_unwatched(facts) => {
            proof.push(
                "it failed as after a SIGKILL, but was not watched: the kill may have been a neighbour's".to_owned(),
            );
        }
        (None, None) => proof.push("the victim lived and died between two samples".to_owned()),
    }
    proof
}
