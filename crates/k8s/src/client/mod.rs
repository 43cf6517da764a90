//! Reading from a live cluster.

pub(crate) mod api;
pub(crate) mod backoff;
mod connection;
pub(crate) mod discovery;
pub(crate) mod inspect;
pub(crate) mod mirror;
pub(crate) mod pages;
pub(crate) mod resource;
pub(crate) mod selector;

pub use connection::Connection;

use crate::{Error, Wait};
use api::Api;
use futures_util::StreamExt;
use std::fmt;
use std::path::PathBuf;
use whykilled_diagnosis::Report;

/// How many short requests are made at once.
pub(crate) const AT_ONCE: usize = 8;

/// A connection to one namespace of a cluster. It only reads, and needs a tokio runtime.
#[derive(Clone)]
pub struct Cluster {
    pub(crate) api: Api,
    pub(crate) namespace: String,
}

impl Cluster {
    /// Uses `KUBECONFIG`, else `~/.kube/config`, else the service account of the pod that this runs in.
    ///
    /// # Errors
    ///
    /// If none of those can be used.
    pub async fn from_environment() -> Result<Cluster, Error> {
        connect(&Connection::default()).await
    }

    /// Uses the current context of one kubeconfig file.
    ///
    /// # Errors
    ///
    /// If the file cannot be used.
    pub async fn from_kubeconfig(path: impl Into<PathBuf>) -> Result<Cluster, Error> {
        connect(&Connection { kubeconfig: Some(path.into()), ..Connection::default() }).await
    }

    /// The same connection, for another namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: impl Into<String>) -> Cluster {
        Cluster { api: self.api.clone(), namespace: namespace.into() }
    }

    /// Diagnoses a pod from its status, its Events and its last log lines.
    ///
    /// There is one report for each container in trouble, or else one for the pod.
    /// Events and logs that may not be read are listed in its gaps.
    ///
    /// # Errors
    ///
    /// If the pod itself cannot be read.
    pub async fn diagnose_pod(&self, name: &str) -> Result<Vec<Report>, Error> {
        inspect::named_pod(self, name).await
    }

    /// Prepares to wait for targets such as `deployment/web`, `sts/db` or `certificate.cert-manager.io/web`.
    pub fn wait<S: Into<String>>(&self, targets: impl IntoIterator<Item = S>) -> Wait {
        Wait::new(self.clone(), targets.into_iter().map(Into::into).collect())
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Cluster").field("namespace", &self.namespace).finish_non_exhaustive()
    }
}

/// Sets up a connection from kubectl's flags. Nothing is sent yet.
///
/// # Errors
///
/// If the flags and the kubeconfig do not name a cluster.
pub async fn connect(connection: &Connection) -> Result<Cluster, Error> {
    let transport = connection::Transport::new(connection).await?;
    let namespace = transport.namespace().to_owned();
    Ok(Cluster { api: Api::new(transport, connection.request_timeout), namespace })
}

/// Names go into paths and selectors, where other characters would mean something.
pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte);
    if name.starts_with(|first: char| first.is_ascii_alphanumeric()) && name.bytes().all(is_allowed) {
        return Ok(());
    }
    Err(Error::new(format!("\"{name}\" is not a Kubernetes name, which has only lower-case letters, digits, - and .")))
}

/// The sentence that names missing RBAC permissions, such as `list on pods`. The kubectl plugin reads them back out of
/// it, up to the first full stop.
pub(crate) fn role_needs(permissions: &str) -> String {
    format!("The Role needs {permissions}.")
}

/// Runs requests, [`AT_ONCE`] at a time, and returns their results in order.
pub(crate) async fn concurrently<F: Future>(requests: Vec<F>) -> Vec<F::Output> {
    // Taken in order, one slow request would keep the others from starting.
    let numbered: Vec<_> =
        requests.into_iter().enumerate().map(|(place, request)| async move { (place, request.await) }).collect();
    let mut results: Vec<_> = futures_util::stream::iter(numbered).buffer_unordered(AT_ONCE).collect().await;
    results.sort_by_key(|(place, _)| *place);
    results.into_iter().map(|(_, result)| result).collect()
}
