//! Tells of every change to the objects in one scope, by whatever means the user's rights allow.
//!
//! kube's watcher is not used: it reconnects at once after a clean close, retries a 403 for ever,
//! and does not tell of what vanished during a relist.

use super::{Mirrored, Scope, Selection};
use crate::client::api::{Api, Failure};
use crate::client::backoff::Backoff;
use crate::client::pages;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, sleep, sleep_until};

/// The server is asked to end each watch after this long. One that outlives it is dead.
const WATCH_SECONDS: u64 = 10;
const WATCH_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS + 3);
/// A watch that was accepted and then cut is taken up again within this, so that little is seen late.
const LONGEST_REWATCH: Duration = Duration::from_secs(1);
/// A server that has just started refuses everyone until it has loaded its RBAC rules.
const STARTUP_REFUSALS: Duration = Duration::from_secs(10);
/// Without a watch, the pause between two lists is this, or so many times as long as the list took.
const SHORTEST_POLL: Duration = Duration::from_secs(2);
const POLL_FACTOR: u32 = 20;

pub(super) enum Update<T> {
    /// A list begins. It replaces all that is known once it is complete.
    Listing,
    Listed(T),
    Complete,
    Changed(T),
    Deleted(T),
    /// What is known may be stale, or is fresh again.
    Trouble(Option<Failure>),
    /// Nothing more will come.
    GivenUp(Failure),
    /// The user may not use this verb.
    Lacks(&'static str),
}

/// How the server is asked. Each refusal leads to the next.
#[derive(Clone, Copy, PartialEq)]
enum Means {
    Watch,
    List,
    Get,
}

pub(super) struct Feed<T> {
    api: Api,
    scope: Arc<Scope>,
    updates: mpsc::UnboundedSender<(Arc<Scope>, Update<T>)>,
    means: Means,
    /// Where the next watch starts. Without it, a list comes first.
    version: Option<String>,
}

impl<T: Mirrored> Feed<T> {
    pub(super) fn new(api: Api, scope: Arc<Scope>, updates: mpsc::UnboundedSender<(Arc<Scope>, Update<T>)>) -> Feed<T> {
        Feed { api, scope, updates, means: Means::Watch, version: None }
    }

    /// It watches while it has one of `watches`, and lists from time to time while it has none.
    pub(super) async fn run(mut self, watches: Arc<Semaphore>) {
        let (mut backoff, mut rewatch) = (Backoff::default(), Backoff::default());
        let (mut last_outage, mut permit): (Option<Instant>, _) = (None, None);
        loop {
            let started = Instant::now();
            permit = permit.or_else(|| watches.try_acquire().ok()).filter(|_| self.means == Means::Watch);
            let result = if permit.is_some() { self.watch().await } else { self.list().await.map(drop) };
            if started.elapsed().as_secs() >= WATCH_SECONDS / 2 {
                (backoff, rewatch) = Default::default();
            }
            let Err(failure) = result else {
                backoff = Backoff::default();
                if permit.is_some() {
                    sleep_until(started + rewatch.next(LONGEST_REWATCH)).await;
                } else {
                    self.version = None;
                    self.send(Update::Trouble(None));
                    sleep(SHORTEST_POLL.max(started.elapsed() * POLL_FACTOR)).await;
                }
                continue;
            };
            let was_watching = self.version.is_some();
            match failure.status {
                None => last_outage = Some(Instant::now()),
                Some(429) => {}
                // Our version may be too old for the server, or too new after its restart.
                Some(_) => self.version = None,
            }
            if !failure.is_passing() && last_outage.is_none_or(|outage| outage.elapsed() > STARTUP_REFUSALS) {
                if failure.is_forbidden() && self.make_do(was_watching) {
                    continue;
                }
                return self.send(Update::GivenUp(failure));
            }
            if failure.status != Some(410) {
                self.send(Update::Trouble(Some(failure.clone())));
            }
            backoff.after(&failure).await;
        }
    }

    /// After a refusal, goes on to the next means. Says whether there is one.
    fn make_do(&mut self, was_watching: bool) -> bool {
        if self.means == Means::Get {
            return false;
        }
        self.send(Update::Lacks(if was_watching { "watch" } else { "list" }));
        self.means = if was_watching { Means::List } else { Means::Get };
        was_watching || matches!(self.scope.selection, Selection::Name(_))
    }

    fn send(&self, update: Update<T>) {
        // Nobody listens once the mirror has been dropped, and then this task is ending too.
        let _ = self.updates.send((Arc::clone(&self.scope), update));
    }

    fn read(&self, object: Value) -> serde_json::Result<T> {
        T::read(&self.scope.resource, object)
    }

    /// Follows the server for the life of one watch.
    async fn watch(&mut self) -> Result<(), Failure> {
        let version = match self.version.clone() {
            Some(version) => version,
            None => self.list().await?,
        };
        let (seconds, (parameter, selector)) = (WATCH_SECONDS.to_string(), self.scope.selection.query());
        let query = [
            (parameter, selector.as_str()),
            ("watch", "true"),
            ("resourceVersion", &version),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds),
        ];
        let mut answer = self.api.open(&self.scope.path(), &query).await?;
        self.send(Update::Trouble(None));
        // However a watch ends, the next one starts where it left off. If the server is gone, that one will say so.
        while let Ok(Some(line)) = answer.line(WATCH_SILENCE).await {
            self.apply(serde_json::from_slice(&line).map_err(Failure::unreadable)?)?;
        }
        Ok(())
    }

    async fn list(&mut self) -> Result<String, Failure> {
        self.send(Update::Listing);
        let path = self.scope.path();
        let take = |object: Value| self.read(object).map(|object| self.send(Update::Listed(object)));
        let version = match &self.scope.selection {
            Selection::Name(name) if self.means == Means::Get => {
                match self.api.get(&format!("{path}/{name}"), &[]).await {
                    Err(failure) if failure.status == Some(404) => {}
                    object => take(object?).map_err(Failure::unreadable)?,
                }
                String::new()
            }
            selection => {
                let (parameter, selector) = selection.query();
                pages::list(&self.api, &path, &[(parameter, &selector)], |json| take(serde_json::from_str(json)?))
                    .await?
            }
        };
        self.send(Update::Complete);
        Ok(self.version.insert(version).clone())
    }

    fn apply(&mut self, mut event: Value) -> Result<(), Failure> {
        let object = event.get_mut("object").map(Value::take).unwrap_or_default();
        let version = object["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        match event["type"].as_str() {
            Some("ERROR") => {
                let code = object["code"].as_u64().and_then(|code| code.try_into().ok());
                return Err(Failure::from_status(code.unwrap_or(500), &object));
            }
            Some("ADDED" | "MODIFIED") => self.send(Update::Changed(self.read(object).map_err(Failure::unreadable)?)),
            Some("DELETED") => self.send(Update::Deleted(self.read(object).map_err(Failure::unreadable)?)),
            _ => {}
        }
        self.version = version.filter(|version| !version.is_empty());
        Ok(())
    }
}
