//! Says why a Kubernetes pod died, and waits for a rollout while saying what holds it up.
//!
//! [`diagnose_pod`] needs no cluster:
//!
//! ```
//! use whykilled_diagnosis::Cause;
//!
//! let pod = br#"{"kind": "Pod", "metadata": {"name": "web"}, "status": {"phase": "Running", "containerStatuses": [
//!     {"name": "app", "restartCount": 4, "state": {"waiting": {"reason": "CrashLoopBackOff"}},
//!      "lastState": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}]}}"#;
//! let reports = whykilled_k8s::diagnose_pod(pod)?;
//! assert_eq!(*reports[0].cause(), Cause::OOM_KILL);
//! # Ok::<(), whykilled_k8s::Error>(())
//! ```
//!
//! The feature `client` adds `Cluster`, which reads pods from a live cluster and waits for rollouts.
//! It is built on kube, so the final binary must turn on a version feature of `k8s-openapi`. Any will do.

#[cfg(feature = "client")]
mod client;
mod collect;
mod error;
mod model;
mod same_problem;
mod saved;
#[cfg(feature = "client")]
#[doc(hidden)]
pub mod survey;
#[cfg(feature = "client")]
mod wait;

#[cfg(feature = "client")]
pub use client::Cluster;
pub use error::Error;
#[cfg(feature = "client")]
pub use wait::{Outcome, Progress, Wait};

// What `explain` and the kubectl plugin use. It is hidden from the manual because it may change in any release.
#[cfg(feature = "client")]
#[doc(hidden)]
pub use {
    client::{Connection, connect},
    wait::{Aftermath, Applied, Follow},
};
#[doc(hidden)]
pub use {
    collect::{place_of_kill, worst_first},
    saved::{Added, Alike, Description, EVENT_KEYWORDS, Mark, Owners, Saved},
};

use whykilled_diagnosis::Report;

/// Diagnoses a pod from its JSON. There is one report for each container in trouble, or else one for the pod.
///
/// # Errors
///
/// If the bytes are not the JSON of a pod.
pub fn diagnose_pod(json: &[u8]) -> Result<Vec<Report>, Error> {
    let value = serde_json::from_slice(json).map_err(|error| Error::new(format!("not JSON: {error}")))?;
    let mut saved = saved::Saved::default();
    saved.add(value, false)?;
    if !saved.has_pods() {
        return Err(Error::new("the JSON is not a pod"));
    }
    let mut reports = saved.diagnose(&mut Vec::new(), &[]);
    collect::worst_first(&mut reports);
    Ok(reports)
}
