//! Reads Events and logs in tasks of their own, so that a slow log does not hide the end of a rollout.

use super::problems::Sample;
use crate::client::api::Api;
use crate::client::{AT_ONCE, inspect};
use std::sync::Arc;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use whykilled_diagnosis::Report;

/// The diagnosis of a sample, for the tracker with this number.
pub(super) struct Answer {
    pub(super) tracker: usize,
    pub(super) sample: Sample,
    pub(super) report: Report,
}

pub(super) struct PodLookups {
    api: Api,
    turns: Arc<Semaphore>,
    tasks: JoinSet<Answer>,
}

impl PodLookups {
    pub(super) fn new(api: &Api) -> PodLookups {
        PodLookups { api: api.clone(), turns: Arc::new(Semaphore::new(AT_ONCE)), tasks: JoinSet::new() }
    }

    pub(super) fn ask(&mut self, tracker: usize, sample: &Sample) {
        let (api, turns, sample) = (self.api.clone(), Arc::clone(&self.turns), sample.clone());
        self.tasks.spawn(async move {
            let _turn = turns.acquire().await;
            let events = inspect::events(&api, &sample.pod.metadata);
            let report = inspect::subject(&api, &sample.subject(), events).await;
            Answer { tracker, sample, report }
        });
    }

    /// Nothing if no question is open. It may be cancelled.
    pub(super) async fn next(&mut self) -> Option<Answer> {
        self.tasks.join_next().await?.ok()
    }
}
