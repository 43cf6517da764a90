//! Whether a rollout that is ready now can be trusted to stay so.

use super::problems::{Sample, count_restarts};
use crate::collect::Subject;
use crate::model::Pod;
use jiff::{SignedDuration, Timestamp};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;
use whykilled_diagnosis::units;

/// A container that died this lately is worth a warning. It is three times the kubelet's longest back-off.
const RECENT: SignedDuration = SignedDuration::from_mins(15);

/// A container that runs again after it died.
pub(super) struct Restart {
    pub(super) sample: Sample,
    ended: Option<Timestamp>,
}

/// Those in `pods`, the latest first.
pub(super) fn restarts(pods: &[Arc<Pod>]) -> Vec<Restart> {
    let mut restarts = Vec::new();
    for pod in pods {
        for (status, _) in pod.statuses().filter(|(it, _)| it.state.running.is_some() && it.restart_count > Some(0)) {
            let subject = Subject::named(pod, Some(&status.name));
            let id = format!("{} {} {}", pod.metadata.uid, status.name, subject.restarts());
            let ended = subject.last_run().and_then(|run| run.finished_at.0);
            restarts.push(Restart { sample: Sample::new(pod, &subject, id), ended });
        }
    }
    restarts.sort_by_key(|restart| std::cmp::Reverse(restart.ended));
    restarts
}

impl Restart {
    /// Nothing if it was long ago.
    fn warning(&self) -> Option<String> {
        let ago = Some(Timestamp::now().duration_since(self.ended?)).filter(|ago| *ago < RECENT)?;
        let subject = self.sample.subject();
        let how = if subject.last_run()?.reason == "OOMKilled" { "was killed for memory" } else { "died" };
        Some(format!(
            "container {} of pod {} {how} {} ago, and has had {}",
            subject.status?.name,
            subject.pod.metadata.name,
            units::duration(ago.as_secs().max(1).unsigned_abs() * 1000),
            count_restarts(subject.restarts())
        ))
    }
}

/// Measures how long a target has been ready with no restart. It goes by our own clock, which cannot be skewed.
#[derive(Default)]
pub(super) struct Stability {
    since: Option<Instant>,
    known: BTreeSet<String>,
}

impl Stability {
    pub(super) fn interrupt(&mut self) {
        self.since = None;
    }

    /// Takes the restarts of a target that is ready.
    pub(super) fn weigh(&mut self, restarts: &[Restart]) -> Steadiness {
        let fresh = restarts.iter().filter(|restart| self.known.insert(restart.sample.id.clone()));
        // The kubelet can restart a container so quickly that its pod never shows as not ready.
        let new_restarts =
            fresh.map(|restart| restart.sample.subject().restarts()).max().filter(|_| self.since.is_some());
        if new_restarts.is_some() {
            self.interrupt();
        }
        let held_for = self.since.get_or_insert_with(Instant::now).elapsed();
        Steadiness { held_for, new_restarts, warning: restarts.first().and_then(Restart::warning) }
    }
}

/// How far a target that is ready now can be trusted.
#[derive(Clone)]
pub(super) struct Steadiness {
    /// How long it has been ready with no restart.
    pub(super) held_for: Duration,
    /// The count of a container that was restarted since the last look.
    pub(super) new_restarts: Option<u32>,
    /// What to say of a recent death.
    pub(super) warning: Option<String>,
}
