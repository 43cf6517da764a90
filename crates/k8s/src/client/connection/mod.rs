//! Reaches the API server as kubectl does.

mod config;

pub use config::Connection;

use super::api::{Failure, root_cause};
use crate::Error;
use std::sync::{Mutex, PoisonError};

pub(super) type Body = kube::client::Body;

/// Carries requests to one server, with one user's credentials.
pub(super) struct Transport {
    config: kube::Config,
    client: Mutex<kube::Client>,
}

impl Transport {
    pub(super) async fn new(connection: &Connection) -> Result<Transport, Error> {
        let config = connection.config().await?;
        let client = kube::Client::try_from(config.clone())
            .map_err(|error| Error::new(format!("cannot set up the client: {error}")))?;
        Ok(Transport { config, client: Mutex::new(client) })
    }

    /// The namespace of the flags, or else of the context.
    pub(super) fn namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// Sends a GET, and returns the head of the answer. The server may stay silent for `patience`.
    pub(super) async fn get(
        &self,
        path_and_query: &str,
        accept: &str,
        patience: std::time::Duration,
    ) -> Result<http::Response<Body>, Failure> {
        let request = http::Request::get(path_and_query)
            .header(http::header::USER_AGENT, concat!("whykilled/", env!("CARGO_PKG_VERSION")))
            .header(http::header::ACCEPT, accept)
            .body(Body::from(Vec::new()))
            .map_err(|error| Failure { status: Some(400), message: error.to_string(), retry_after: None })?;
        let client = self.client.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let response = tokio::time::timeout(patience, client.send(request)).await.map_err(|_| self.fell_silent())?;
        response.map_err(|error| Failure::unreachable(format!("{} ({})", root_cause(&error), self.config.cluster_url)))
    }

    /// When one connection has died in silence, the idle ones have too, so all are replaced.
    pub(super) fn fell_silent(&self) -> Failure {
        if let Ok(fresh) = kube::Client::try_from(self.config.clone()) {
            *self.client.lock().unwrap_or_else(PoisonError::into_inner) = fresh;
        }
        Failure::unreachable("it does not answer")
    }
}
