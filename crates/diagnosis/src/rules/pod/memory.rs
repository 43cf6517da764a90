//! Containers that ran out of memory.

use super::{PodCase, note, quoted};
use crate::report::{Cause, Confidence};
use crate::rules::case::{Limit, Scope};
use crate::rules::verdict::Verdict;
use crate::rules::{memory_advice, oom};
use crate::units::{MIB, parse_quantity, size};

/// What a runtime says when the limit has no room even for its own init process.
const NO_ROOM_TO_START: &[&str] =
    &["OOM-killed", "inimum memory limit", "memory limit too low", "unable to set memory limit"];
/// Docker refuses less than this, and runc needs about as much.
const LEAST_USABLE_BYTES: u64 = 6 * MIB;

/// Whether a runtime's message says that the memory limit is too small to start in.
fn says_no_room(message: &str) -> bool {
    NO_ROOM_TO_START.iter().any(|phrase| message.contains(phrase))
        || (message.contains("unable to apply cgroup configuration") && message.contains("cannot allocate memory"))
}

pub(super) fn limit_too_small(pod: &PodCase<'_>) -> Option<Verdict> {
    let container = pod.container();
    if container.is_some_and(|container| container.running) {
        return None;
    }
    let failed_start = pod.run().map(|run| &run.reason).filter(|reason| super::obstacles::is_failed_start(reason));
    let in_status = failed_start.into_iter().chain(pod.waiting()).map(|reason| ("the status says", reason));
    let in_event =
        super::obstacles::standing_event(pod).filter(|_| pod.run().is_none()).map(|reason| ("Event", reason));
    let said = in_status.chain(in_event).find(|(_, reason)| says_no_room(&reason.message));

    let written = container.and_then(|container| container.memory_limit.as_deref());
    let bytes = written.and_then(parse_quantity).filter(|bytes| *bytes > 0.0);
    let is_tiny = bytes.is_some_and(|bytes| bytes <= MIB as f64);
    let was_killed = pod.run().is_some_and(|run| run.reason.code.as_str() == "OOMKilled")
        || said.is_some_and(|(_, reason)| reason.message.contains("OOM-killed"));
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
        None => format!(
            "Raise {}. The container runtime itself needs about {} of it to start a process.",
            memory_advice::limit_setting(pod.case, Scope::Own),
            size(LEAST_USABLE_BYTES)
        ),
    };
    let cause = if was_killed { Cause::OOM_KILL } else { Cause::CONFIG_ERROR };
    Some(
        Verdict::new(cause, Confidence::Confirmed, summary)
            .because_of(said.map(|(source, reason)| quoted(source, reason)))
            .advise(advice),
    )
}

/// The runtime or the kernel says that this run was killed for memory.
pub(super) fn killed(pod: &PodCase<'_>) -> Option<Verdict> {
    let run = pod.run()?;
    let is_reported = run.reason.code.as_str() == "OOMKilled";
    if run.named_by_kernel && (is_reported || pod.case.evidence.failed()) {
        let lost =
            (!is_reported).then(|| "the status does not say OOMKilled, so the runtime lost the event".to_owned());
        return Some(oom::oom_kill(pod.case)?.because_of(lost));
    }
    if !is_reported {
        return None;
    }
    note::verdict(pod).filter(|noted| noted.cause == Cause::OOM_KILL).or_else(|| Some(by_status(pod)))
}

fn by_status(pod: &PodCase<'_>) -> Verdict {
    let case = pod.case;
    let evidence = case.evidence;
    // Only the end of the container's first process shows in its exit code.
    let survived = evidence
        .exit_code
        .map_or(pod.container().is_some_and(|container| container.running), |code| code != 128 + libc::SIGKILL);
    let is_child = survived && evidence.exit_signal.is_none();
    let who = if is_child { format!("a child process in {}", pod.name) } else { pod.name.clone() };
    let has_none = pod.container().is_some_and(|container| container.resources_seen) && case.limit.is_none();
    let (limit, what) = match case.limit_bytes() {
        Some(bytes) => (
            Limit { bytes: Some(bytes), scope: Scope::Own },
            format!("it ran out of memory under a limit of {}", size(bytes)),
        ),
        None if has_none => {
            (Limit { bytes: None, scope: Scope::Host }, "it has no memory limit, so the machine ran out".to_owned())
        }
        None => (Limit { bytes: None, scope: Scope::Own }, "it ran out of memory".to_owned()),
    };
    let verdict =
        Verdict::new(Cause::OOM_KILL, Confidence::Confirmed, format!("{who} was killed by the kernel: {what}"))
            .victim(case.victim(None).filter(|_| !is_child))
            .because_of(
                is_child
                    .then(|| "its first process was not the victim, since that would give exit code 137".to_owned()),
            )
            .advise_all(memory_advice::after_kill(case, limit, None));
    if limit.bytes.is_some() || has_none { verdict.hit(limit) } else { verdict }
}

/// A SIGKILL in a pod in which the kernel is known to have killed another run.
pub(super) fn killed_in_same_pod(pod: &PodCase<'_>) -> Option<Verdict> {
    let evidence = pod.case.evidence;
    evidence.kernel_log.as_ref().filter(|log| !log.kills.is_empty() && super::ending::got(pod, libc::SIGKILL))?;
    let mut verdict =
        oom::oom_kill(pod.case)?.because("the record names this pod but not this run, which also ended by SIGKILL");
    verdict.confidence = Confidence::Likely;
    Some(verdict)
}
