//! A container's Events, in order, and placed against its last run.

use super::{CLAIM, Subject, reason};
use crate::model::{Age, Event, given};
use jiff::SignedDuration;
use std::cmp::Reverse;
use whykilled_diagnosis::evidence::PodEvent;
use whykilled_diagnosis::text::KnownSecrets;

const MAX_EVENTS: usize = 30;
/// An Event and a status are stamped a moment apart.
pub(super) const SLACK: SignedDuration = SignedDuration::from_secs(2);
/// The longest that the kubelet waits before it starts a container again.
const MOST_BACK_OFF_SECONDS: i64 = 300;

/// When a table of Events was printed, which the table does not say.
#[derive(Clone, Copy)]
struct Printed {
    /// The latest that it can have been, in seconds since 1970.
    latest: i64,
    /// The earliest, if no Event was lost.
    earliest: Option<i64>,
}

/// Of the Events of objects that had one name in turn, those of the last.
pub(crate) fn of_last_namesake<'a>(events: impl Iterator<Item = &'a Event>) -> Vec<&'a Event> {
    let mut events: Vec<&Event> = events.collect();
    // An old pod's last Event may come after its successor's first, so they are ordered by how they began.
    let mut firsts = std::collections::BTreeMap::new();
    for event in &events {
        let time = event.first_timestamp.0.or(event.event_time.0).or(event.last_time());
        let (first, last) = firsts.entry(event.involved_object.uid.as_str()).or_insert((time, event.last_time()));
        (*first, *last) = (time.min(*first), event.last_time().max(*last));
    }
    let last =
        firsts.into_iter().filter(|(uid, _)| !uid.is_empty()).max_by_key(|(_, times)| *times).map(|(uid, _)| uid);
    events.retain(|event| given(&event.involved_object.uid).is_none_or(|uid| Some(uid) == last));
    events
}

impl Subject<'_> {
    /// The latest Events of this container and of the pod as a whole, oldest first.
    pub(super) fn events(&self, all: &[Event], secrets: &KnownSecrets) -> Vec<PodEvent> {
        let name = self.status.and_then(|status| given(&status.name));
        let concerns_it = |event: &&Event| name.zip(event.container()).is_none_or(|(name, about)| name == about);
        let mut events: Vec<&Event> =
            all.iter().filter(|event| event.involved_object.kind != CLAIM).filter(concerns_it).collect();
        if events.iter().all(|event| event.seen.last.is_some()) {
            events.sort_by_key(|event| Reverse(event.seen.last));
        } else {
            // Within one second, a failure comes after the step that led to it.
            events.sort_by_key(|event| event.last_time().map(|time| (time, event.kind == "Warning")));
        }
        let printed = self.printed(&events);
        let run = self.last_run().and_then(|run| run.started_at.0.zip(run.finished_at.0));
        let run = run.map(|(started, finished)| (started.as_second(), finished.as_second()));
        let latest = events[events.len().saturating_sub(MAX_EVENTS)..].iter().map(|event| {
            let (during_run, before_end) = run
                .and_then(|run| place(event, run, printed))
                .map_or_else(|| (None, before_last_start(event, &events)), |(during, before)| (during, Some(before)));
            PodEvent {
                reason: reason(&event.reason, &secrets.mask(&event.message)),
                during_run,
                before_end_ms: before_end.map(|seconds| u64::try_from(seconds).unwrap_or(0).saturating_mul(1000)),
            }
        });
        latest.collect()
    }

    /// Works that out from an Event whose time the status has too.
    fn printed(&self, events: &[&Event]) -> Option<Printed> {
        let youngest = |reason: &str| events.iter().rev().find(|event| event.reason == reason).map(|event| event.seen);
        let status = self.status?;
        let running = status.state.running.as_ref().map(|running| running.started_at);
        let last_start = running.or(self.last_run().map(|run| run.started_at))?.0?.as_second();
        let by_start = youngest("Started").and_then(|seen| {
            // The kubelet stops sending an Event that keeps repeating, so this one may be of an earlier start.
            let is_last = status.restart_count.is_some_and(|restarts| seen.count == restarts.checked_add(1));
            let age = seen.last?;
            Some(Printed { latest: last_start + age.most, earliest: is_last.then_some(last_start + age.least) })
        });
        let by_scheduling = youngest("Scheduled").and_then(|seen| {
            let (placed, age) = (self.pod.status.start_time.0?.as_second(), seen.last?);
            Some(Printed { latest: placed + age.most, earliest: Some(placed + age.least) })
        });
        // These come just before a start, so they still bound the time where the start's own Event is missing.
        let by_step = youngest("Created").or_else(|| youngest("Pulled")).filter(|_| by_start.is_none());
        let by_step = by_step.and_then(|seen| Some(Printed { latest: last_start + seen.last?.most, earliest: None }));
        by_start
            .into_iter()
            .chain(by_step)
            .chain(by_scheduling)
            .min_by_key(|printed| (printed.earliest.is_none(), printed.latest))
    }
}

/// Whether it happened during the run, and at least how many seconds before the run's end.
fn place(event: &Event, (started, finished): (i64, i64), printed: Option<Printed>) -> Option<(Option<bool>, i64)> {
    let end = finished + SLACK.as_secs();
    if let Some(last) = event.last_time() {
        let first = event.first_timestamp.0.or(event.event_time.0).unwrap_or(last);
        return Some((Some(first.as_second() <= end && last.as_second() >= started), finished - last.as_second()));
    }
    let (printed, last) = printed.zip(event.seen.last)?;
    let first = event.seen.first.unwrap_or(last);
    let latest = printed.latest - last.least;
    let during_run = match printed.earliest {
        _ if latest + SLACK.as_secs() < started => Some(false),
        Some(earliest) if earliest - first.most > end => Some(false),
        Some(earliest) if earliest - last.most >= started && printed.latest - first.least <= end => Some(true),
        _ => None,
    };
    Some((during_run, finished - latest))
}

/// With no times to go by: the last run ended at most one back-off before the latest start.
fn before_last_start(event: &Event, all: &[&Event]) -> Option<i64> {
    let is_start = |other: &&&Event| {
        ["Started", "Created"].contains(&other.reason.as_str())
            && event.container().zip(other.container()).is_none_or(|(own, other)| own == other)
    };
    let start = all.iter().rev().find(is_start)?;
    let by_age = |(event, start): (Age, Age)| event.least - start.most;
    let by_time = || Some(start.last_time()?.as_second() - event.last_time()?.as_second());
    Some(event.seen.last.zip(start.seen.last).map(by_age).or_else(by_time)? - MOST_BACK_OFF_SECONDS)
}
