//! Verdicts that rest on a sign in the output alone.

use super::crash::by_signal;
use super::verdict::Verdict;
use super::victim::Who;
use crate::codes::{Cause, Confidence};
use crate::evidence::Source;
use crate::facts::Facts;
use crate::linux;
use crate::signs::{Meaning, Shown, Weight};
use crate::units::size;

/// What a killer or the victim itself says happened.
pub(super) fn account(facts: &Facts<'_>) -> Option<Verdict> {
    let verdict = strongest(facts, |weight, _| weight > Weight::Hint)?;
    Some(verdict.unless_cause_is(&[Cause::OOM_KILL, Cause::MEMORY_GUARD, Cause::TIMEOUT]))
}

pub(super) fn hint(facts: &Facts<'_>) -> Option<Verdict> {
    strongest(facts, |_, cause| *cause != Cause::UNKNOWN)
}

pub(super) fn open_question(facts: &Facts<'_>) -> Option<Verdict> {
    strongest(facts, |_, _| true)
}

/// Of equals, the latest.
fn strongest(facts: &Facts<'_>, is_wanted: fn(Weight, &Cause) -> bool) -> Option<Verdict> {
    let claims = facts.signs().filter_map(|shown| Some((shown, shown.sign.claim?)));
    let (shown, claim) = claims
        .filter(|(_, claim)| is_wanted(claim.weight, claim.cause))
        .min_by_key(|(_, claim)| std::cmp::Reverse((claim.weight, claim.confidence == Confidence::Confirmed)))?;
    // A command or a container only passes the record on, and it may be of something else.
    let confidence = match claim.confidence {
        Confidence::Confirmed if facts.evidence.source != Source::Log || shown.seen.is_in_doubt => Confidence::Likely,
        confidence => confidence,
    };
    let name = facts.name();
    let is_guess_at_memory = *claim.cause == Cause::OOM_KILL && claim.confidence == Confidence::Likely;
    if is_guess_at_memory && let Some(verdict) = killed_with_room(shown, &name) {
        return Some(verdict);
    }
    let verdict = Verdict::new(claim.cause.clone(), confidence, shown.worded(claim.summary, &name));
    let lines = shown.seen.details.iter().chain([shown.seen]).map(|seen| seen.line.as_str());
    Some(
        lines
            .fold(verdict, Verdict::because_it_said)
            .victim(facts, Who::told_of_by(shown))
            .advise_all(facts.advice_of(shown)),
    )
}

/// A SIGKILL whose own figures speak against memory, as Lambda's report can.
fn killed_with_room(shown: Shown<'_>, name: &str) -> Option<Verdict> {
    let figures = shown.seen.bytes("used").zip(shown.seen.bytes("limit"));
    let (used, limit) = figures.filter(|(used, limit)| *used < limit / 2)?;
    let summary = format!(
        "{name} got SIGKILL with only {} of its {} in use, so probably not for memory",
        size(used),
        size(limit)
    );
    Some(
        Verdict::new(Cause::UNKNOWN, Confidence::Unknown, summary)
            .because_it_said(shown.seen.line.as_str())
            .advise("Look for a part of the program that kills its own process, or for a stop of its host."),
    )
}

/// A SIGKILL that the output or the exit code tells of, where no counter could be read.
pub(super) fn unexplained_kill(facts: &Facts<'_>) -> Option<Verdict> {
    let evidence = facts.evidence;
    let kills = facts.signs_of(Meaning::Killed);
    let shown =
        kills.min_by_key(|shown| (shown.seen.figure("victim").is_none(), shown.seen.figure("signal").is_none()));
    if evidence.oom_kills.is_some() || (shown.is_none() && evidence.exit_code != Some(128 + linux::SIGKILL)) {
        return None;
    }
    let named = shown.and_then(Who::named_by);
    let happened = match (named, evidence.exit_code) {
        (Some(who), _) => format!("{} was killed by what looks like a SIGKILL", who.name(facts)),
        (None, Some(code)) => format!("{} failed with exit code {code} after what looks like a SIGKILL", facts.name()),
        (None, None) => format!("{} was killed by what looks like a SIGKILL", Who::SOME_PROCESS.name(facts)),
    };
    Some(
        Verdict::new(Cause::UNKNOWN, Confidence::Unknown, format!("{happened}, and nothing here shows who sent it"))
            .victim(facts, named.unwrap_or(Who::Command))
            .because_it_said(shown.map(|shown| shown.seen.line.as_str()))
            .because("the OOM killer, a timeout and `kill -9` all look the same without the kernel's counters")
            .advise(facts.for_pod_or(
                "Most often it is the kernel's OOM killer, when memory runs out. To be sure, use whykilled's sidecar, \
                 which reads the kernel's counters. {sidecar}",
                "Most often it is the kernel's OOM killer, when memory runs out. To be sure, look for \"Killed process\" \
                 in the host's `dmesg`, or run it as `whykilled run -- COMMAND` where its cgroup can be read.",
            ))
            .advise_all(facts.advice_with(Meaning::Killed)),
    )
}

/// Where the processes were watched, they say more of a SIGTERM than any line does.
pub(super) fn termination(facts: &Facts<'_>) -> Option<Verdict> {
    let shown = facts.sign(Meaning::Terminated).filter(|_| facts.evidence.source == Source::Log)?;
    let verdict = by_signal(facts, Who::told_of_by(shown), shown.seen.signal()?, false);
    Some(verdict.because_it_said(shown.seen.line.as_str()))
}

/// A death in words that no other sign knows.
pub(super) fn mention(facts: &Facts<'_>) -> Option<Verdict> {
    let line = facts.said(Meaning::Mention).filter(|_| facts.evidence.source == Source::Log)?;
    let summary = format!("{} says that something was killed or died, and does not show why", facts.name());
    Some(Verdict::new(Cause::UNKNOWN, Confidence::Unknown, summary).because_it_said(line).advise(
        "Add what the killer wrote: the host's `dmesg`, which shows a kill for memory, or the pod's status and Events. \
         Or run it as `whykilled run -- COMMAND`.",
    ))
}

/// The last death or limit that a logged run got over.
pub(super) fn survived(facts: &Facts<'_>) -> Option<Verdict> {
    let seen =
        facts.evidence.output.signs.iter().rfind(|seen| seen.survived && facts.evidence.source == Source::Log)?;
    let cause = match seen.meaning()? {
        Meaning::Verdict => seen.shown()?.sign.claim?.cause.clone(),
        Meaning::WorkerKilled => Cause::OOM_KILL,
        Meaning::NodeHeap | Meaning::JavaHeap => Cause::HEAP_LIMIT,
        Meaning::Crashed | Meaning::GoPanic => Cause::CRASH,
        _ => Cause::UNKNOWN,
    };
    let confidence = if cause == Cause::UNKNOWN { Confidence::Unknown } else { Confidence::Likely };
    Some(Verdict::new(cause, confidence, format!("this did not end the run: {}", seen.line)))
}
