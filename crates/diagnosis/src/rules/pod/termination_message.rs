//! What whykilled itself wrote into the termination message. A note says nothing of what came after it,
//! so it counts only if it is close to the container's end.

use super::PodFacts;
use crate::codes::{Cause, Confidence};
use crate::evidence::{Advice, Note};
use crate::linux;
use crate::rules::ending::is_near_limit;
use crate::rules::memory_advice;
use crate::rules::verdict::Verdict;
use crate::units::{duration, size};

/// Both times are given to the second, and a runtime takes a moment to see an exit.
const CLOSE_MS: u64 = 10_000;

fn note<'a>(pod: &PodFacts<'a>) -> Option<&'a Note> {
    pod.run()?.note.as_ref()
}

fn is_close(note: &&Note) -> bool {
    note.before_end_ms.is_some_and(|before| before <= CLOSE_MS)
}

fn facts(note: &Note) -> impl Iterator<Item = String> {
    note.facts.iter().map(|fact| format!("whykilled noted {fact}"))
}

fn advice(note: &Note) -> Vec<Advice> {
    // Evidence that was stored before advice had codes has only the words.
    let in_words = note.advice.as_deref().filter(|_| note.pieces_of_advice.is_empty()).map(Advice::in_words);
    note.pieces_of_advice.iter().cloned().chain(in_words).collect()
}

/// The wrapper saw the end from inside, so it knows more than the status does.
pub(in crate::rules) fn verdict(pod: &PodFacts<'_>) -> Option<Verdict> {
    let note = note(pod).filter(is_close)?;
    let was_killed = pod.run()?.was_oom_killed();
    // Who sent a signal is better seen from outside.
    let says_why = |cause: &Cause| ![Cause::OK, Cause::UNKNOWN, Cause::EXTERNAL_SIGNAL].contains(cause);
    let cause = note.cause.clone().filter(|cause| says_why(cause) && (was_killed || pod.facts.evidence.failed()))?;
    let confidence = note.confidence.unwrap_or(Confidence::Unknown);
    let summary = note.summary.as_ref().unwrap_or(&note.headline);
    let confidence = if was_killed { Confidence::Confirmed } else { confidence };
    Some(
        Verdict::new(cause, confidence, format!("in {}, {summary}", pod.name))
            .because_of(facts(note))
            .advise_all(advice(note)),
    )
}

/// A SIGKILL just after a checkpoint that was near the limit. A climb earns no allowance here, since the status
/// does not say `OOMKilled`, and that speaks against memory.
pub(in crate::rules) fn last_seen_near_limit(pod: &PodFacts<'_>) -> Option<Verdict> {
    let note =
        note(pod).filter(is_close).filter(|note| note.cause.is_none() && super::ending::got(pod, linux::SIGKILL))?;
    let (used, limit) =
        note.used_bytes.zip(note.limit_bytes).filter(|(used, limit)| is_near_limit(*used, *limit, false))?;
    let (used, limit) = (size(used), size(limit));
    let summary = format!("{} got SIGKILL just after it was seen with {used} of a {limit} limit in use", pod.name);
    let advice = pod.facts.limit.map(|limit| memory_advice::after_kill(pod.facts, limit, None));
    Some(
        Verdict::new(Cause::OOM_KILL, Confidence::Likely, summary)
            .because("the status does not say OOMKilled, but a runtime can lose that event")
            .advise_all(advice.unwrap_or_default()),
    )
}

/// The note as facts, if it did not become the verdict.
pub(super) fn history(pod: &PodFacts<'_>, chosen: &Verdict) -> Vec<String> {
    let is_verdict = verdict(pod).is_some_and(|noted| noted.summary == chosen.summary);
    let Some(note) = note(pod).filter(|_| !is_verdict) else { return Vec::new() };
    let headline = &note.headline;
    match note.before_end_ms {
        Some(_) if is_close(&note) => {
            [format!("just before the end, whykilled wrote: {headline}")].into_iter().chain(facts(note)).collect()
        }
        Some(before) => {
            vec![format!("history, from {} before the end and so not its cause: {headline}", duration(before))]
        }
        None => vec![format!("history, from a time that cannot be placed: {headline}")],
    }
}
