//! Looks at the targets of a wait until each has a verdict.

use super::monitor::{FIRST_CONTACT, Monitor};
use super::objects::{Revision, Workload};
use super::outcome::{Ending, Progress, Verdict};
use super::problems::gave_up;
use super::readiness::{Readiness, is_done};
use super::stability::Steadiness;
use super::target::Target;
use super::tracker::{Tracker, restart_limit};
use super::view::{Sight, was_restarted};
use super::watches::Interest;
use crate::Error;
use crate::client::api::Failure;
use crate::model::{Metadata, Pod};
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::Instant;
use whykilled_diagnosis::units;

/// The first lists of a large namespace take a while. Even a timeout of zero allows this long for them.
const FIRST_LISTS: Duration = Duration::from_secs(30);

/// The targets, by namespace and name.
struct Names(BTreeSet<(String, String)>);

impl Names {
    fn has(&self, object: &Metadata) -> bool {
        self.0.contains(&(object.namespace.clone(), object.name.clone()))
    }
}

impl Interest for Names {
    fn in_workload(&mut self, workload: &Workload, _: bool) -> bool {
        self.has(&workload.metadata)
    }

    fn in_revision(&mut self, Revision { metadata, .. }: &Revision, _: bool) -> bool {
        metadata.owner_references.iter().any(|owner| self.0.contains(&(metadata.namespace.clone(), owner.name.clone())))
    }

    fn in_pod(&mut self, pod: &Pod, _: bool) -> bool {
        !is_done(pod) || was_restarted(pod) || self.has(&pod.metadata)
    }
}

#[derive(Default)]
struct Course {
    verdict: Option<(Verdict, String)>,
    last_state: String,
}

pub(super) struct Waiting {
    monitor: Monitor,
    names: Names,
    /// One for each tracker.
    courses: Vec<Course>,
    max_restarts: Option<u32>,
    stable_for: Duration,
    started: Instant,
}

impl Waiting {
    pub(super) fn new(monitor: Monitor, max_restarts: Option<u32>, stable_for: Duration) -> Waiting {
        let name = |Target { namespace, name, .. }: &Target| (namespace.clone(), name.clone());
        let names = Names(monitor.trackers.iter().map(|tracker| name(&tracker.target)).collect());
        let courses = monitor.trackers.iter().map(|_| Course::default()).collect();
        Waiting { monitor, names, courses, max_restarts, stable_for, started: Instant::now() }
    }

    pub(super) fn pass(&mut self, number: usize, why: String) {
        self.courses[number].verdict = Some((Verdict::Ready, why));
    }

    pub(super) fn has_failure(&self) -> bool {
        self.courses.iter().any(|course| matches!(course.verdict, Some((Verdict::Failed, _))))
    }

    /// It may be cancelled.
    pub(super) async fn next_look(&mut self) {
        self.monitor.next_look(&mut self.names).await;
    }

    /// Says whether every target has a verdict. With `stopping`, one that is known well enough gets one.
    pub(super) fn look(&mut self, stopping: bool) -> Result<bool, Error> {
        for number in 0..self.courses.len() {
            // One that is ready can still go down while the others are waited for.
            let is_open = |(verdict, _): &(Verdict, String)| {
                *verdict == Verdict::Ready && !self.monitor.trackers[number].is_final()
            };
            if self.courses[number].verdict.as_ref().is_none_or(is_open) {
                self.courses[number].verdict = self.judge(number, stopping)?;
            }
        }
        self.monitor.end_look();
        Ok(self.courses.iter().all(|course| course.verdict.is_some()))
    }

    fn judge(&mut self, number: usize, stopping: bool) -> Result<Option<(Verdict, String)>, Error> {
        let Monitor { watches, trackers, lookups, .. } = &mut self.monitor;
        let tracker = &mut trackers[number];
        let sight = watches.look(&tracker.target);
        let (trouble, given_up) = watches.plan.trouble.take().map_or((None, false), |(it, gone)| (Some(it), gone));
        let had_time = self.started.elapsed() >= if trouble.is_some() { FIRST_CONTACT } else { FIRST_LISTS };
        let view = match sight {
            // Another object of its name means that it was deleted.
            Sight::Present(view) if tracker.view.as_ref().is_none_or(|earlier| earlier.uid == view.uid) => view,
            Sight::Denied(error) => return Err(error),
            Sight::Nothing => {
                return match trouble {
                    Some(failure) if given_up || (had_time && (stopping || failure.status.is_none())) => {
                        Err(failure.into())
                    }
                    None if had_time && stopping => Err(Failure::unreachable("it does not answer").into()),
                    _ => Ok(None),
                };
            }
            _ if tracker.view.is_none() => return Err(tracker.target.not_found()),
            _ => return Ok(Some((Verdict::Failed, "it was deleted while it was being waited for".to_owned()))),
        };
        let is_complete = view.is_complete || had_time || given_up;
        let readiness = view.readiness.clone();
        tracker.see(view, lookups);

        let state = match readiness {
            Readiness::Done(_) | Readiness::Failed(_) if !is_complete => return Ok(None),
            Readiness::Done(text) => match self.judge_ready(&self.monitor.trackers[number], text) {
                Ok(verdict) => return Ok(Some(verdict)),
                Err(state) => state,
            },
            Readiness::Waiting(state) if !given_up => state,
            _ => String::new(),
        };
        if let Some(why) = self.monitor.trackers[number].hopeless(self.max_restarts) {
            return Ok(Some((Verdict::Failed, why)));
        }
        let state = match trouble {
            Some(failure) if given_up => return Err(failure.into()),
            Some(Failure { status: None, .. }) => state + " (when last seen: the API server cannot be reached)",
            Some(Failure { status: Some(status), .. }) => {
                format!("{state} (when last seen: the API server answers {status})")
            }
            None => state,
        };
        if stopping && is_complete {
            return Ok(Some((Verdict::Unfinished, state)));
        }
        if state != self.courses[number].last_state {
            self.monitor.say(&Progress::state(&self.monitor.trackers[number].target, &state));
            self.courses[number].last_state = state;
        }
        self.monitor.say_news_of(number);
        Ok(None)
    }

    /// The verdict on a target that is ready now, or else its state while it has yet to stay so.
    fn judge_ready(&self, tracker: &Tracker, text: String) -> Result<(Verdict, String), String> {
        let Some(Steadiness { held_for, new_restarts, warning }) = &tracker.steadiness else { return Err(text) };
        let limit = restart_limit(tracker.target.kind, self.max_restarts).filter(|_| !self.stable_for.is_zero());
        if let Some((count, limit)) = new_restarts.zip(limit).filter(|(count, limit)| count > limit) {
            return Ok((Verdict::Failed, gave_up(count, limit)));
        }
        if *held_for < self.stable_for && !tracker.is_final() {
            let time = units::duration(units::millis(self.stable_for));
            return Err(format!("it is ready, and has to stay so with no restart for {time}"));
        }
        Ok((Verdict::Ready, warning.as_ref().map_or_else(|| text.clone(), |warning| format!("{text}; but {warning}"))))
    }

    /// The endings of all targets. One that has no verdict yet is given as it was last seen.
    pub(super) async fn finish(mut self) -> Vec<Ending> {
        let verdicts = self.courses.into_iter().map(|course| match course.verdict {
            None if course.last_state.is_empty() => (Verdict::Unfinished, "it has not been seen yet".to_owned()),
            verdict => verdict.unwrap_or((Verdict::Unfinished, course.last_state)),
        });
        let verdicts: Vec<(Verdict, String)> = verdicts.collect();
        let Monitor { trackers, lookups, .. } = &mut self.monitor;
        // Failures first, since there may not be time for all.
        for wanted in [Verdict::Failed, Verdict::Unfinished] {
            let chosen = trackers.iter_mut().zip(&verdicts).filter(|(_, (verdict, _))| *verdict == wanted);
            chosen.for_each(|(tracker, _)| tracker.ask_again(lookups));
        }
        let has_warning = |(tracker, (verdict, _)): (&Tracker, &(Verdict, String))| {
            *verdict != Verdict::Ready || tracker.steadiness.as_ref().is_some_and(|it| it.warning.is_some())
        };
        if trackers.iter().zip(&verdicts).any(has_warning) {
            self.monitor.last_look().await;
        }
        let gaps = self.monitor.gaps();
        let mut endings = Vec::new();
        for (number, (verdict, why)) in verdicts.into_iter().enumerate() {
            if verdict == Verdict::Ready {
                self.monitor.say_news_of(number);
            }
            endings.push(self.monitor.trackers[number].ending(verdict, &why, &gaps));
        }
        endings
    }
}
