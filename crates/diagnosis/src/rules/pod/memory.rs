//! Containers that ran out of memory.

use super::messages::{NO_ROOM, NoRoom};
use super::{PodFacts, quoted, termination_message};
use crate::codes::{Cause, Confidence, Scope};
use crate::evidence::Advice;
use crate::facts::Limit;
use crate::linux;
use crate::rules::verdict::Verdict;
use crate::rules::victim::Who;
use crate::rules::{memory_advice, oom};
use crate::units::{MIB, next_limit, parse_quantity, quantity, size};

/// Docker refuses less than this, and runc needs about as much.
const LEAST_USABLE_BYTES: u64 = 6 * MIB;
/// Under a limit up to this, an init process that vanishes has probably been killed for memory.
const TIGHT_BYTES: u64 = 32 * MIB;
/// What a limit that lacks its unit may have been meant as. Outside of this, the guess is too wild to act on.
const MEANT_BYTES: std::ops::RangeInclusive<u64> = LEAST_USABLE_BYTES..=65_536 * MIB;
/// A limit this far above the request, and this many times it, may well be more than the node had free.
const FAR_ABOVE_REQUEST: (u64, u64) = (2048 * MIB, 4);

pub(in crate::rules) fn limit_too_small(pod: &PodFacts<'_>) -> Option<Verdict> {
    let container = pod.container();
    if container.is_some_and(|container| container.running) {
        return None;
    }
    let failed_start = pod.run().map(|run| &run.reason).filter(|reason| super::start_failures::is_failed_start(reason));
    let in_status = failed_start.into_iter().chain(pod.waiting()).map(|reason| ("the status says", reason));
    let in_event =
        super::start_failures::standing_event(pod).filter(|_| pod.run().is_none()).map(|reason| ("Event", reason));
    let said = in_status
        .chain(in_event)
        .filter(|(_, reason)| !reason.message.is_empty())
        .find_map(|(source, reason)| Some((quoted(source, reason), NO_ROOM.find(&reason.message)?.row.means)));

    let written = container.and_then(|container| container.memory_limit.as_deref());
    let bytes = written.and_then(parse_quantity).filter(|bytes| *bytes > 0.0);
    let is_tiny = bytes.is_some_and(|bytes| bytes <= MIB as f64);
    let is_guess = !is_tiny && said.as_ref().is_some_and(|(_, means)| *means == NoRoom::InitLost);
    if is_guess && bytes.is_none_or(|bytes| bytes > TIGHT_BYTES as f64) {
        return None;
    }
    let was_killed = pod.run().is_some_and(|run| run.was_oom_killed())
        || said.as_ref().is_some_and(|(_, means)| *means == NoRoom::Killed);
    if said.is_none() && !is_tiny && !(was_killed && bytes.is_some_and(|bytes| bytes < LEAST_USABLE_BYTES as f64)) {
        return None;
    }

    let of_size = written.map(|written| format!(" of {written}")).unwrap_or_default();
    let summary = format!("{} cannot start: its memory limit{of_size} is too small", pod.name);
    let number =
        written.map(|written| written.trim_end_matches('m')).filter(|number| is_tiny && number.parse::<f64>().is_ok());
    let advice = match number.zip(written) {
        Some((number, written)) if number != written => {
            format!("It probably meant {number}Mi: to Kubernetes, m is thousandths of a byte.")
        }
        Some((number, _)) => format!("It probably meant {number}Mi: a bare number is bytes."),
        None if is_guess => format!(
            "Raise {}. The container runtime's own init process counts against it, and it died.",
            memory_advice::limit_setting(pod.facts, Scope::Own)
        ),
        None => format!(
            "Raise {}. The container runtime itself needs about {} of it to start a process.",
            memory_advice::limit_setting(pod.facts, Scope::Own),
            size(LEAST_USABLE_BYTES)
        ),
    };
    let meant = number.and_then(|number| number.parse::<u64>().ok()?.checked_mul(MIB));
    let advice = match meant.filter(|meant| MEANT_BYTES.contains(meant)) {
        Some(meant) => Advice::in_words(advice).raises_memory("resources.limits.memory", meant),
        None => Advice::in_words(advice),
    };
    let cause = if was_killed || is_guess { Cause::OOM_KILL } else { Cause::CONFIG_ERROR };
    let confidence = if is_guess { Confidence::Likely } else { Confidence::Confirmed };
    Some(Verdict::new(cause, confidence, summary).because_of(said.map(|(fact, _)| fact)).advise(advice))
}

/// The runtime or the kernel says that this run was killed for memory.
pub(in crate::rules) fn killed(pod: &PodFacts<'_>) -> Option<Verdict> {
    let run = pod.run()?;
    let is_reported = run.was_oom_killed();
    if run.named_by_kernel && (is_reported || pod.facts.evidence.failed()) {
        let lost =
            (!is_reported).then(|| "the status does not say OOMKilled, so the runtime lost the event".to_owned());
        return Some(oom::oom_kill(pod.facts)?.because_of(lost));
    }
    if !is_reported {
        return None;
    }
    termination_message::verdict(pod).filter(|noted| noted.cause == Cause::OOM_KILL).or_else(|| Some(by_status(pod)))
}

fn by_status(pod: &PodFacts<'_>) -> Verdict {
    let facts = pod.facts;
    let evidence = facts.evidence;
    // Only the end of the container's first process shows in its exit code.
    let survived = evidence
        .exit_code
        .map_or(pod.container().is_some_and(|container| container.running), |code| code != 128 + linux::SIGKILL);
    let is_child = survived && evidence.exit_signal.is_none();
    let who = if is_child { format!("a child process in {}", pod.name) } else { pod.name.clone() };
    let (limit, what, advice) = what_ran_out(pod);
    let verdict =
        Verdict::new(Cause::OOM_KILL, Confidence::Confirmed, format!("{who} was killed by the kernel: {what}"))
            .victim(facts, if is_child { Who::SOME_PROCESS } else { Who::Command })
            .because_of(
                is_child
                    .then(|| "its first process was not the victim, since that would give exit code 137".to_owned()),
            )
            .advise_all(advice);
    Verdict { limit, ..verdict }
}

/// `OOMKilled` does not say whose memory ran out: the container's, the pod's or the node's. The spec narrows it down.
fn what_ran_out(pod: &PodFacts<'_>) -> (Option<Limit>, String, Vec<Advice>) {
    let facts = pod.facts;
    let usual = |limit| memory_advice::after_kill(facts, limit, None);
    let Some((limit, bytes)) = facts.limit.zip(facts.limit_bytes()) else {
        if pod.container().is_some_and(|container| container.resources_seen) {
            let limit = Limit { bytes: None, scope: Scope::Host };
            return (Some(limit), "it has no memory limit, so the machine ran out".to_owned(), usual(limit));
        }
        return (None, "it ran out of memory".to_owned(), usual(Limit { bytes: None, scope: Scope::Own }));
    };
    let raised = quantity(next_limit(bytes));
    if limit.scope == Scope::Ancestor {
        let advice = format!(
            "Raise the pod's spec.resources.limits.memory to at least {raised}. All its containers count against \
             that, so the one that was killed may not be the one that grew."
        );
        let advice = Advice::in_words(advice).raises_memory(memory_advice::POD_LIMIT, next_limit(bytes));
        return (Some(limit), format!("it ran out of memory under its pod's limit of {}", size(bytes)), vec![advice]);
    }
    let request = pod.container().and_then(|container| parse_quantity(container.memory_request.as_ref()?));
    let (gap, times) = FAR_ABOVE_REQUEST;
    let is_far_below = |request: &u64| bytes.saturating_sub(*request) >= gap && bytes / times >= *request;
    let (what, mut advice) = match request.map(|request| request as u64).filter(is_far_below) {
        Some(request) => (
            format!("it reached its limit of {}, or its node ran out of memory first", size(bytes)),
            vec![
                Advice::in_words(format!(
                    "It requests only {}, so its node need not have had {} free, and OOMKilled looks the same either \
                     way. A SystemOOM Event in `kubectl describe node {{node}}` means that it was the node.",
                    size(request),
                    size(bytes)
                )),
                // If it was the node, a higher limit makes things worse, so this is not for a program to do.
                Advice::in_words(format!(
                    "If the node ran out, set resources.requests.memory to what it really uses. If it reached its \
                     limit, raise resources.limits.memory to at least {raised}."
                )),
            ],
        ),
        None => (format!("it ran out of memory under a limit of {}", size(bytes)), usual(limit)),
    };
    advice.extend(pod.pod.memory_limit.as_ref().map(|shared| {
        Advice::in_words(format!(
            "Its containers also share the pod's spec.resources.limits.memory of {shared}, which may need raising too."
        ))
    }));
    (Some(limit), what, advice)
}

/// A SIGKILL in a pod in which the kernel is known to have killed another run.
pub(in crate::rules) fn killed_in_same_pod(pod: &PodFacts<'_>) -> Option<Verdict> {
    let evidence = pod.facts.evidence;
    evidence.kernel_log.as_ref().filter(|log| !log.kills.is_empty() && super::ending::got(pod, linux::SIGKILL))?;
    let mut verdict =
        oom::oom_kill(pod.facts)?.because("the record names this pod but not this run, which also ended by SIGKILL");
    verdict.confidence = Confidence::Likely;
    Some(verdict)
}
