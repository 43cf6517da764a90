//! Keeps a copy of the objects that a selector matches.
//!
//! kube's watcher is not used: it reconnects at once after a clean close, retries a 403 for ever,
//! and does not tell of what vanished during a relist.

use super::api::{Api, Failure};
use super::backoff::Backoff;
use crate::model;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::Instant;

/// The server is asked to end each watch after this long. One that outlives it is dead.
const WATCH_SECONDS: u64 = 10;
const WATCH_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS + 3);
/// A watch that was accepted and then cut is taken up again within this, so that little is seen late.
const LONGEST_REWATCH: Duration = Duration::from_secs(1);
/// A server that has just started refuses everyone until it has loaded its RBAC rules.
const STARTUP_REFUSALS: Duration = Duration::from_secs(10);

/// What is known of the selected objects.
pub(crate) struct Contents<T> {
    /// By name. Nothing until the first list has come.
    pub(crate) objects: Option<BTreeMap<String, T>>,
    /// Why the copy may be stale.
    pub(crate) trouble: Option<Failure>,
    /// Whether that trouble is for good.
    pub(crate) given_up: bool,
}

/// A copy that follows the server until it is dropped.
pub(crate) struct Mirror<T> {
    contents: watch::Receiver<Contents<T>>,
    task: JoinHandle<()>,
}

impl<T: DeserializeOwned + Send + Sync + 'static> Mirror<T> {
    /// `selector` is a query parameter, so the server does the selecting.
    pub(crate) fn start(api: &Api, path: String, selector: (&'static str, String)) -> Mirror<T> {
        let (sender, contents) = watch::channel(Contents { objects: None, trouble: None, given_up: false });
        let follower = Follower { api: api.clone(), path, selector, sender, version: None };
        Mirror { contents, task: tokio::spawn(follower.run()) }
    }

    pub(crate) fn contents(&self) -> watch::Ref<'_, Contents<T>> {
        self.contents.borrow()
    }

    pub(crate) async fn changed(&mut self) {
        if self.contents.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

impl<T> Drop for Mirror<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Follower<T> {
    api: Api,
    path: String,
    selector: (&'static str, String),
    sender: watch::Sender<Contents<T>>,
    /// Where the next watch starts. Without it, a list comes first.
    version: Option<String>,
}

impl<T: DeserializeOwned> Follower<T> {
    async fn run(mut self) {
        let (mut backoff, mut rewatch) = (Backoff::default(), Backoff::default());
        let mut last_outage: Option<Instant> = None;
        loop {
            let started = Instant::now();
            let result = self.follow().await;
            if started.elapsed().as_secs() >= WATCH_SECONDS / 2 {
                (backoff, rewatch) = Default::default();
            }
            let Err(failure) = result else {
                backoff = Backoff::default();
                tokio::time::sleep_until(started + rewatch.next(LONGEST_REWATCH)).await;
                continue;
            };
            match failure.status {
                None => last_outage = Some(Instant::now()),
                Some(429) => {}
                // Our version may be too old for the server, or too new after its restart.
                Some(_) => self.version = None,
            }
            let given_up =
                !failure.is_passing() && last_outage.is_none_or(|outage| outage.elapsed() > STARTUP_REFUSALS);
            if failure.status != Some(410) {
                self.sender
                    .send_modify(|contents| (contents.trouble, contents.given_up) = (Some(failure.clone()), given_up));
            }
            if given_up {
                return;
            }
            backoff.after(&failure).await;
        }
    }

    /// Follows the server for the life of one watch.
    async fn follow(&mut self) -> Result<(), Failure> {
        let version = match self.version.clone() {
            Some(version) => version,
            None => self.list().await?,
        };
        let seconds = WATCH_SECONDS.to_string();
        let query = [
            (self.selector.0, self.selector.1.as_str()),
            ("watch", "true"),
            ("resourceVersion", &version),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds),
        ];
        let mut answer = self.api.open(&self.path, &query).await?;
        self.sender.send_if_modified(|contents| contents.trouble.take().is_some());
        // However a watch ends, the next one starts where it left off. If the server is gone, that one will say so.
        while let Ok(Some(line)) = answer.line(WATCH_SILENCE).await {
            self.apply(serde_json::from_slice(&line).map_err(unreadable)?)?;
        }
        Ok(())
    }

    async fn list(&mut self) -> Result<String, Failure> {
        let mut list = self.api.get(&self.path, &[(self.selector.0, &self.selector.1)]).await?;
        let version = metadata(&list, "resourceVersion");
        if version.is_empty() {
            // Taken for an empty list, a proxy's stray answer would say that everything was deleted.
            return Err(unreadable("it is not a list"));
        }
        let items = list.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
        let objects = items.into_iter().map(|item| Ok((metadata(&item, "name"), model::read(item)?)));
        let objects = objects.collect::<serde_json::Result<_>>().map_err(unreadable)?;
        self.sender.send_modify(|contents| contents.objects = Some(objects));
        Ok(self.version.insert(version).clone())
    }

    fn apply(&mut self, mut event: Value) -> Result<(), Failure> {
        let object = event.get_mut("object").map(Value::take).unwrap_or_default();
        let (name, version) = (metadata(&object, "name"), metadata(&object, "resourceVersion"));
        match event["type"].as_str() {
            Some("ERROR") => {
                let code = object["code"].as_u64().and_then(|code| code.try_into().ok());
                return Err(Failure::from_status(code.unwrap_or(500), &object));
            }
            Some("ADDED" | "MODIFIED") => {
                let object = model::read(object).map_err(unreadable)?;
                self.sender.send_modify(|contents| drop(contents.objects.get_or_insert_default().insert(name, object)));
            }
            Some("DELETED") => {
                self.sender.send_modify(|contents| drop(contents.objects.get_or_insert_default().remove(&name)))
            }
            _ => {}
        }
        self.version = Some(version).filter(|version| !version.is_empty());
        Ok(())
    }
}

fn metadata(object: &Value, field: &str) -> String {
    object["metadata"][field].as_str().unwrap_or_default().to_owned()
}

fn unreadable(error: impl std::fmt::Display) -> Failure {
    Failure {
        status: Some(502),
        message: format!("the API server's answer cannot be read: {error}"),
        retry_after: None,
    }
}
