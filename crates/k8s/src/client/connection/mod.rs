//! Reaches the API server as kubectl does.
//!
//! kube reads the kubeconfig. Its client is not used, because it differs from kubectl's in certificates, proxies,
//! credential plugins and HTTP/2. Errors in here are plain sentences, and none holds a credential.

mod address;
mod config;
mod credentials;
mod pool;
mod proxy;
mod route;
mod tls;

pub use config::Connection;
pub(super) use pool::Body;

use super::api::Failure;
use crate::Error;
use address::Address;
use config::given;
use credentials::{Credential, Credentials};
use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderMap, Request, Response, StatusCode};
use kube::client::ConfigExt;
use kube::config::AuthInfo;
use pool::{Pool, Trouble};
use route::Route;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tower::{Layer, ServiceExt};

const SILENCE: &str = "it does not answer";

/// Carries requests to one server, with one user's credentials.
pub(super) struct Transport {
    namespace: String,
    route: Route,
    credentials: Credentials,
    impersonation: HeaderMap,
    /// The connections, and the client certificate that they were made with.
    pool: Mutex<(Arc<Pool>, Option<tls::Identity>)>,
}

impl Transport {
    /// Logs in too, which may take as long as a person needs. Nothing is sent to the API server yet.
    pub(super) async fn new(connection: &Connection) -> Result<Transport, Error> {
        Transport::set_up(connection).await.map_err(Error::new)
    }

    async fn set_up(connection: &Connection) -> Result<Transport, String> {
        let mut settings = connection.settings()?;
        let server = given(&settings.cluster.server).ok_or("the kubeconfig's cluster has no server: pass --server")?;
        let server = Address::of_server(server).map_err(|why| format!("the server's address {why}"))?;
        let route = Route::new(server, &settings.cluster)?;
        let impersonation = impersonation(&settings.user).await?;
        if !route.server().is_tls() {
            // kubectl never sends the user's credentials in the clear.
            settings.user = AuthInfo::default();
        }
        let namespace = given(&settings.namespace).unwrap_or("default").to_owned();
        let credentials = Credentials::log_in(settings, connection.login_timeout).await?;
        Ok(Transport { namespace, route, credentials, impersonation, pool: Mutex::default() })
    }

    /// The namespace of the flags, or else of the context.
    pub(super) fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Sends a GET, and returns the head of the answer. The server may stay silent for `patience`.
    pub(super) async fn get(
        &self,
        path_and_query: &str,
        accept: &str,
        patience: Duration,
    ) -> Result<Response<Body>, Failure> {
        let failure = |status, message| Failure { status: Some(status), message, retry_after: None };
        let path = format!("{}{path_and_query}", self.route.server().path.trim_end_matches('/'));
        let request = self.route.request(&path).header(ACCEPT, accept).body(String::new());
        let mut request = request.map_err(|error| failure(400, error.to_string()))?;
        request.headers_mut().extend(self.impersonation.clone());

        let credential = self.credentials.current().await.map_err(Failure::unreachable)?;
        let response = self.send(request.clone(), &credential, patience).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        match self.credentials.instead_of(&credential).await.map_err(|why| failure(401, why))? {
            Some(renewed) => self.send(request, &renewed, patience).await,
            None => Ok(response),
        }
    }

    async fn send(
        &self,
        mut request: Request<String>,
        credential: &Credential,
        patience: Duration,
    ) -> Result<Response<Body>, Failure> {
        if let Some(authorization) = &credential.authorization {
            request.headers_mut().entry(AUTHORIZATION).or_insert(authorization.clone());
        }
        let pool = {
            let mut pool = self.pool.lock().unwrap_or_else(PoisonError::into_inner);
            if pool.1 != credential.identity {
                *pool = (Arc::default(), credential.identity.clone());
            }
            Arc::clone(&pool.0)
        };
        let response = pool.send(request, patience, || self.route.dial(credential.identity.as_ref())).await;
        response.map_err(|trouble| match trouble {
            Trouble::Silence => Failure::unreachable(SILENCE),
            Trouble::Failed(why) => Failure::unreachable(format!("{why} ({})", self.route)),
        })
    }

    /// Says that the body of an answer has stopped coming, so that later requests take a new connection.
    pub(super) fn fell_silent(&self) -> Failure {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner).0.fell_silent();
        Failure::unreachable(SILENCE)
    }
}

/// A configuration that is good only for asking kube for its layers.
fn kube_config(user: &AuthInfo) -> kube::Config {
    let mut config = kube::Config::new(http::Uri::default());
    config.auth_info = user.clone();
    config
}

/// The headers that ask the server to act as another user.
async fn impersonation(user: &AuthInfo) -> Result<HeaderMap, String> {
    let layer = kube_config(user).extra_headers_layer();
    let layer = layer.map_err(|_| "the user or group to impersonate has characters that cannot be sent")?;
    let headers = tower::service_fn(async |request: Request<()>| Ok(request.into_parts().0.headers));
    layer.layer(headers).oneshot(Request::new(())).await
}
