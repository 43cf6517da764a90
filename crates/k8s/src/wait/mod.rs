//! Waits for rollouts, and says what holds them up.

mod follow;
mod outcome;
mod problems;
mod target;
mod view;
mod workload;

pub use outcome::{Outcome, Progress};

use crate::client::check_name;
use crate::{Cluster, Error};
use follow::Follow;
use outcome::Verdict;
use std::fmt;
use std::time::Duration;
use target::Target;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;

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
    targets: Vec<String>,
    timeout: Duration,
    max_restarts: u32,
    on_progress: Box<dyn FnMut(&Progress) + Send>,
}

impl Wait {
    pub(crate) fn new(cluster: Cluster, targets: Vec<String>) -> Wait {
        Wait { cluster, targets, timeout: Duration::from_secs(600), max_restarts: 3, on_progress: Box::new(|_| {}) }
    }

    /// How long to wait. The default is ten minutes, and zero looks once.
    pub fn timeout(mut self, timeout: Duration) -> Wait {
        self.timeout = timeout;
        self
    }

    /// Fails once a container is down after this many restarts. The default is 3.
    pub fn max_restarts(mut self, restarts: u32) -> Wait {
        self.max_restarts = restarts;
        self
    }

    /// Is called when a target's state changes, and once for each new problem.
    pub fn on_progress(mut self, callback: impl FnMut(&Progress) + Send + 'static) -> Wait {
        self.on_progress = Box::new(callback);
        self
    }

    /// Waits until every target is ready, one fails, or the time is up. Dropping the future stops it.
    ///
    /// # Errors
    ///
    /// If a target is misspelt or does not exist, if access is denied, or if the API server never answers.
    /// A failed rollout is no error: it is an [`Outcome`].
    pub async fn run(mut self) -> Result<Outcome, Error> {
        let targets = self.targets()?;
        let (progress, mut steps) = mpsc::unbounded_channel();
        let (stop, stopped) = watch::channel(false);
        let mut tasks = JoinSet::new();
        for (place, target) in targets.into_iter().enumerate() {
            let follow = Follow::new(&self.cluster, target, self.max_restarts, progress.clone());
            let stopped = stopped.clone();
            tasks.spawn(async move { (place, follow.run(stopped).await) });
        }

        let mut deadline = Instant::now().checked_add(self.timeout);
        let mut endings = Vec::new();
        loop {
            tokio::select! {
                biased;
                Some(step) = steps.recv() => (self.on_progress)(&step),
                finished = tasks.join_next() => {
                    let Some(finished) = finished else { break };
                    let (place, ending) = finished.map_err(|error| Error::new(format!("the wait was cut off: {error}")))?;
                    let ending = ending?;
                    if ending.verdict == Verdict::Failed {
                        deadline = deadline.into_iter().chain([Instant::now() + GRACE_AFTER_FAILURE]).min();
                    }
                    endings.push((place, ending));
                }
                () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    deadline = None;
                    stop.send_replace(true);
                }
            }
        }
        while let Ok(step) = steps.try_recv() {
            (self.on_progress)(&step);
        }
        endings.sort_by_key(|(place, _)| *place);
        Ok(Outcome::new(endings.into_iter().map(|(_, ending)| ending).collect(), self.timeout))
    }

    fn targets(&self) -> Result<Vec<Target>, Error> {
        check_name(&self.cluster.namespace)?;
        let mut targets = Vec::new();
        for text in &self.targets {
            let target = Target::parse(text)?;
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        if targets.is_empty() { Err(Error::new("there is nothing to wait for: name a KIND/NAME")) } else { Ok(targets) }
    }
}

impl fmt::Debug for Wait {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Wait")
            .field("targets", &self.targets)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
