//! What `wait` and `follow` share: the watches, the trackers, and the open questions about their pods.

use super::outcome::Progress;
use super::pod_lookups::{Answer, PodLookups};
use super::target::Target;
use super::tracker::Tracker;
use super::watches::{Interest, Plan, Watches};
use crate::client::api::Api;
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::{Instant, sleep_until, timeout_at};
use whykilled_diagnosis::{Gap, gap};

/// A server that cannot be reached for this long at the start is taken to be the wrong one.
pub(super) const FIRST_CONTACT: Duration = Duration::from_secs(5);
/// Some things become true by time alone. They are noticed within this.
const TICK: Duration = Duration::from_millis(500);
/// Changes that come together, as those of many replicas do, are looked at together.
const SETTLE: Duration = Duration::from_millis(20);
/// In a busy namespace, looking takes no more than one part in this of the time, if that delays nothing by a tick.
const REST_FACTOR: u32 = 100;
/// How long Events and logs may hold up the final answer.
const LAST_LOOK: Duration = Duration::from_secs(5);

pub(super) type Listener = Box<dyn FnMut(&Progress) + Send>;

pub(super) struct Monitor {
    pub(super) watches: Watches,
    pub(super) lookups: PodLookups,
    pub(super) trackers: Vec<Tracker>,
    listener: Listener,
    warned: BTreeSet<String>,
    look_began: Instant,
    rest_until: Instant,
    next_tick: Instant,
}

impl Monitor {
    pub(super) fn new(api: &Api, plan: Plan, listener: Listener) -> Monitor {
        let (watches, lookups, now) = (Watches::new(api, plan), PodLookups::new(api), Instant::now());
        let (trackers, warned) = (Vec::new(), BTreeSet::new());
        Monitor { watches, lookups, trackers, listener, warned, look_began: now, rest_until: now, next_tick: now }
    }

    /// Returns the new tracker's number.
    pub(super) fn track(&mut self, target: Target) -> usize {
        self.trackers.push(Tracker::new(target, self.trackers.len()));
        self.trackers.len() - 1
    }

    pub(super) fn say(&mut self, progress: &Progress) {
        (self.listener)(progress);
    }

    pub(super) fn say_news_of(&mut self, number: usize) {
        self.trackers[number].news().iter().for_each(&mut self.listener);
    }

    /// Each warning is said once.
    pub(super) fn warn(&mut self, warning: String) {
        if !self.warned.contains(&warning) {
            let target = self.trackers.first().map(|tracker| tracker.target.to_string()).unwrap_or_default();
            (self.listener)(&Progress::warning(target, &warning));
            self.warned.insert(warning);
        }
    }

    pub(super) fn gaps(&self) -> Vec<Gap> {
        self.warned.iter().map(|warning| gap("cluster", warning)).collect()
    }

    /// Call this after each look at the targets.
    pub(super) fn end_look(&mut self) {
        std::mem::take(&mut self.watches.plan.warnings).into_iter().for_each(|warning| self.warn(warning));
        self.watches.stop_unused();
        let now = Instant::now();
        self.rest_until = now + (now.duration_since(self.look_began) * REST_FACTOR).clamp(SETTLE, TICK);
        self.next_tick = now + TICK;
    }

    /// Waits until it is time to look again. It may be cancelled.
    pub(super) async fn next_look(&mut self, interest: &mut impl Interest) {
        loop {
            let (watches, rest_until) = (&mut self.watches, self.rest_until);
            let arrival = async {
                sleep_until(rest_until).await;
                watches.arrival().await;
            };
            tokio::select! {
                Some(answer) = self.lookups.next() => {
                    self.learn(answer);
                    break;
                }
                () = arrival => if self.watches.apply(interest) { break },
                () = sleep_until(self.next_tick) => {
                    self.watches.apply(interest);
                    break;
                }
            }
        }
        self.look_began = Instant::now();
    }

    fn learn(&mut self, Answer { tracker, sample, report }: Answer) {
        self.trackers[tracker].findings.learn(sample, report);
    }

    /// Gives the open questions a moment to be answered.
    pub(super) async fn last_look(&mut self) {
        let deadline = Instant::now() + LAST_LOOK;
        while let Ok(Some(answer)) = timeout_at(deadline, self.lookups.next()).await {
            self.learn(answer);
        }
    }
}
