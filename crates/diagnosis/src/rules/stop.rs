//! Stops that whykilled made itself: the timeout and the two memory guards.

use super::oom_blame::{Bearing, bearing_of};
use super::victim::Who;
use super::{Verdict, memory_advice};
use crate::codes::{Cause, Confidence, Scope};
use crate::evidence::{Ending, Source, Stop, StopReason};
use crate::facts::{Facts, Limit};
use crate::linux;
use crate::units::{duration, signal_name, size};

pub(super) fn stopped_by_us(facts: &Facts<'_>) -> Option<Verdict> {
    let stop = facts.evidence.stop.as_ref()?;
    let verdict = match stop.reason {
        StopReason::Timeout => timeout(facts, stop),
        StopReason::MemoryBudget | StopReason::SurroundingLimit => guard(facts, stop),
        StopReason::Cancelled => cancelled(facts, stop),
        StopReason::Unknown => return None,
    };
    Some(if facts.evidence.ending == Ending::Unkillable {
        verdict.because("it did not end after SIGKILL and was left behind").advise(
            "A process that survives SIGKILL is frozen, or stuck in the kernel, most often on a network or FUSE \
             mount. Check those; it ends when the kernel lets go of it.",
        )
    } else {
        verdict
    })
}

/// Under `--guard-stops descendant`, a stop that the command may have failed of. With no failure it is a finding.
pub(super) fn stopped_descendant(facts: &Facts<'_>) -> Option<Verdict> {
    let (verdict, bearing) = last_descendant_stop(facts)?;
    bearing.as_cause(facts, verdict)
}

pub(super) fn survived_stop(facts: &Facts<'_>) -> Option<Verdict> {
    let (verdict, bearing) = last_descendant_stop(facts)?;
    bearing.as_survived(facts, verdict)
}

fn last_descendant_stop(facts: &Facts<'_>) -> Option<(Verdict, Bearing)> {
    let stops = facts.evidence.descendant_stops.as_ref()?;
    let (stop, count) = (&stops.last, stops.count);
    let victim = stop.largest_pid.and_then(|pid| facts.evidence.process(pid));
    let ended_ms = victim.and_then(|victim| victim.gone_ms).unwrap_or(stop.at_ms);
    let verdict =
        guard(facts, stop).because_of((count > 1).then(|| format!("that was the last of {count} such stops")));
    Some((verdict, bearing_of(facts, victim, Some(ended_ms), stop.signal)))
}

fn timeout(facts: &Facts<'_>, stop: &Stop) -> Verdict {
    let allowed = duration(stop.timeout_ms.unwrap_or(stop.at_ms));
    let summary =
        format!("{} was stopped by whykilled{}: it ran past its timeout of {allowed}", facts.name(), facts.during());
    let verdict = Verdict::new(Cause::TIMEOUT, Confidence::Confirmed, summary).victim(facts, Who::Command);
    let verdict = match stop.signal {
        linux::SIGKILL => verdict.because("SIGTERM did not end the whole tree, so SIGKILL followed"),
        signal => verdict.because(format!("whykilled sent {} to the whole tree", signal_name(signal))),
    };
    // More time is no remedy for any of these.
    let troubles = [super::hang::stalled, super::hang::busy_loop, super::resource_pressure::memory_pressure];
    let hung = troubles.iter().any(|rule| rule(facts).is_some());
    let timeout = facts.evidence.source.option("--timeout");
    if hung { verdict } else { verdict.advise(format!("If it was making progress, raise {timeout}.")) }
}

fn cancelled(facts: &Facts<'_>, stop: &Stop) -> Verdict {
    let summary =
        format!("{} was stopped{}: the program that started it cancelled the run", facts.name(), facts.during());
    Verdict::new(Cause::EXTERNAL_SIGNAL, Confidence::Confirmed, summary)
        .victim(facts, Who::Command)
        .because(format!("whykilled sent {} to the whole tree", signal_name(stop.signal)))
}

fn guard(facts: &Facts<'_>, stop: &Stop) -> Verdict {
    let largest = stop.largest_pid.and_then(|pid| facts.evidence.process(pid));
    let limit_text = stop.limit_bytes.map_or_else(|| "its".to_owned(), |bytes| format!("the {}", size(bytes)));
    let (scope, reason) = match stop.reason {
        StopReason::MemoryBudget => {
            let memory = facts.evidence.source.option("--memory");
            (Scope::Guard, format!("the run went over {limit_text} of memory allowed by {memory}"))
        }
        _ => (
            Scope::at_depth(usize::from(stop.limit_is_ancestors)),
            format!("memory was about to reach {limit_text} limit, where the kernel would have killed it"),
        ),
    };
    let limit = Limit { bytes: stop.limit_bytes, scope };
    let used = stop.used_bytes.map_or_else(|| "memory".to_owned(), size);
    let summary =
        format!("{} was stopped by whykilled{}: {reason}", Who::or_command(largest).name(facts), facts.during());
    Verdict::new(Cause::MEMORY_GUARD, Confidence::Confirmed, summary)
        .victim(facts, Who::or_command(largest))
        .hit(limit)
        .because(format!("the guard saw {used} that could not be reclaimed, and sent {}", signal_name(stop.signal)))
        .because_of(stop.others_stopped.map(|count| match facts.evidence.source {
            Source::Watch => format!("it killed {count} more that grew too fast to wait for"),
            _ => format!("it stopped {count} more with it"),
        }))
        .advise_all(memory_advice::after_kill(facts, limit, largest))
}
