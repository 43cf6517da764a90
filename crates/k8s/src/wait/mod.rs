//! Waits for rollouts, or follows those that a command starts, and says what holds them up.
//!
//! `watches` keeps copies of objects, `view` puts one target's state together from them, and a `tracker` looks
//! into that target's problems. `waiting` and `follow` decide what to track, and when it is over.

mod baseline;
mod existence;
mod findings;
mod follow;
mod monitor;
mod objects;
mod outcome;
mod pod_lookups;
mod problems;
mod readiness;
mod resolve;
mod revision;
mod rights;
mod stability;
mod target;
mod tracker;
mod view;
mod waiting;
mod watches;

pub use follow::{Aftermath, Follow};
pub use outcome::{Outcome, Progress};
pub use resolve::Applied;

use crate::client::concurrently;
use crate::{Cluster, Error};
use monitor::{Listener, Monitor};
use resolve::Wanted;
use std::fmt;
use std::pin::pin;
use std::time::Duration;
use target::Kind;
use tokio::time::{Instant, sleep_until};
use waiting::Waiting;
use watches::Plan;

/// When one target fails, the others get this long to show whether they have failed too.
const GRACE_AFTER_FAILURE: Duration = Duration::from_millis(200);

/// A wait that has not begun. [`Cluster::wait`] makes one.
///
/// ```no_run
/// # async fn deploy() -> Result<(), Box<dyn std::error::Error>> {
/// let cluster = whykilled_k8s::Cluster::from_environment().await?;
/// let outcome = cluster.wait(["deployment/web"]).on_progress(|step| eprintln!("{step}")).run().await?;
/// if !outcome.is_ready() {
///     return Err(outcome.to_string().into());
/// }
/// # Ok(()) }
/// ```
#[must_use = "nothing happens until `run` is awaited"]
pub struct Wait {
    cluster: Cluster,
    wanted: Wanted,
    timeout: Duration,
    max_restarts: Option<u32>,
    stable_for: Duration,
    on_progress: Listener,
}

impl Wait {
    pub(crate) fn new(cluster: Cluster, words: Vec<String>) -> Wait {
        Wait {
            cluster,
            wanted: Wanted { words, ..Wanted::default() },
            timeout: Duration::from_secs(600),
            max_restarts: None,
            stable_for: Duration::ZERO,
            on_progress: Box::new(|_| {}),
        }
    }

    /// How long to wait. The default is ten minutes, and zero looks once.
    pub fn timeout(mut self, timeout: Duration) -> Wait {
        self.timeout = timeout;
        self
    }

    /// Fails once a container is down after this many restarts. The default is 3, and for a Job its own limit.
    pub fn max_restarts(mut self, restarts: u32) -> Wait {
        self.max_restarts = Some(restarts);
        self
    }

    /// A target counts as ready once it has stayed so, with no restart, for this long. The default is zero.
    pub fn stable_for(mut self, time: Duration) -> Wait {
        self.stable_for = time;
        self
    }

    /// Is called when a target's state changes, once for each new problem, and once for each missing right.
    pub fn on_progress(mut self, callback: impl FnMut(&Progress) + Send + 'static) -> Wait {
        self.on_progress = Box::new(callback);
        self
    }

    /// Adds the objects of manifests, and those that a label selector matches in one namespace or in all.
    #[doc(hidden)]
    pub fn also(mut self, applied: Vec<Applied>, selector: Option<String>, everywhere: bool) -> Wait {
        self.wanted = Wanted { applied, selector, everywhere, ..self.wanted };
        self
    }

    /// Waits until every target is ready, one fails, or the time is up. Dropping the future stops it.
    ///
    /// # Errors
    ///
    /// If a target is misspelt or does not exist, if access to it is denied, or if the API server never answers.
    /// A failed rollout is no error: it is an [`Outcome`].
    pub async fn run(self) -> Result<Outcome, Error> {
        self.run_until(std::future::pending()).await
    }

    /// The same, but ends with what is known when `stop` comes.
    #[doc(hidden)]
    pub async fn run_until(self, stop: impl Future<Output = ()>) -> Result<Outcome, Error> {
        let (timeout, mut stop) = (self.timeout, pin!(stop));
        let mut deadline = Instant::now().checked_add(timeout);
        let mut waiting = tokio::select! {
            waiting = self.begin() => waiting?,
            () = &mut stop => return Err(Error::new("it was stopped before it had found what to wait for")),
        };
        loop {
            let is_due = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            if waiting.look(is_due)? {
                return Ok(Outcome::new(waiting.finish().await, Some(timeout)));
            }
            if waiting.has_failure() {
                deadline = deadline.into_iter().chain([Instant::now() + GRACE_AFTER_FAILURE]).min();
            }
            tokio::select! {
                () = waiting.next_look() => {}
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() && !is_due => {}
                () = &mut stop => return Ok(Outcome::new(waiting.finish().await, None)),
            }
        }
    }

    async fn begin(self) -> Result<Waiting, Error> {
        if self.stable_for >= self.timeout && !self.stable_for.is_zero() {
            return Err(Error::new("nothing can be stable for that long within the timeout: raise --timeout"));
        }
        let api = &self.cluster.api;
        let (targets, warnings) = self.wanted.resolve(&self.cluster).await?;
        let passive: Vec<usize> = (0..targets.len()).filter(|number| targets[*number].kind == Kind::Passive).collect();
        let checks = passive.iter().map(|number| existence::check(api.clone(), targets[*number].clone()));
        let checks = concurrently(checks.collect()).await;

        let mut monitor = Monitor::new(api, Plan::for_targets(&targets), self.on_progress);
        targets.into_iter().for_each(|target| _ = monitor.track(target));
        warnings.into_iter().for_each(|warning| monitor.warn(warning));
        let mut waiting = Waiting::new(monitor, self.max_restarts, self.stable_for);
        for (number, check) in passive.into_iter().zip(checks) {
            waiting.pass(number, check?);
        }
        Ok(waiting)
    }
}

impl fmt::Debug for Wait {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Wait")
            .field("targets", &self.wanted.words)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
