//! The user's credential: where it comes from, and when it is renewed.

mod exec;
mod oidc;
mod write_back;

use super::address::{basic, secret_header};
use super::config::{Settings, data_or_file, given};
use super::tls::Identity;
use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, Response};
use jiff::Timestamp;
use kube::client::ConfigExt;
use kube::config::AuthInfo;
use secrecy::{ExposeSecret, SecretString};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::Instant;
use tower::{BoxError, Layer, ServiceExt};

/// Files with a token or a certificate are read again this often, because they are replaced before they expire.
const REREAD: Duration = Duration::from_secs(60);
/// A renewal that failed or was due to a 401 is not repeated for this long, however many requests want it.
const REST: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub(super) struct Credential {
    pub(super) authorization: Option<HeaderValue>,
    pub(super) identity: Option<Identity>,
    expires: Option<Timestamp>,
}

impl Credential {
    fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= Timestamp::now())
    }

    /// One that has expired already shows that the clocks differ. It is not fetched anew for every request.
    fn lasting(self) -> Arc<Credential> {
        Arc::new(Credential { expires: if self.has_expired() { after(REST) } else { self.expires }, ..self })
    }
}

/// Gives one credential to all requests. Those that come during a renewal wait for it.
pub(super) struct Credentials(Arc<Mutex<State>>);

struct State {
    source: Source,
    credential: Arc<Credential>,
    /// Why the last renewal failed, if it did.
    failure: Option<String>,
    rests_until: Instant,
}

impl Credentials {
    pub(super) async fn log_in(settings: Settings, timeout: Option<Duration>) -> Result<Credentials, String> {
        let mut source = Source::new(settings, timeout)?;
        let credential = source.fetch(false).await?.lasting();
        let state = State { source, credential, failure: None, rests_until: Instant::now() };
        Ok(Credentials(Arc::new(Mutex::new(state))))
    }

    pub(super) async fn current(&self) -> Result<Arc<Credential>, String> {
        let state = Arc::clone(&self.0).lock_owned().await;
        if state.credential.has_expired() { renew(state, false).await } else { Ok(Arc::clone(&state.credential)) }
    }

    /// Another credential than the one that the server has refused, if there is one.
    pub(super) async fn instead_of(&self, refused: &Arc<Credential>) -> Result<Option<Arc<Credential>>, String> {
        let state = Arc::clone(&self.0).lock_owned().await;
        let is_renewed = !Arc::ptr_eq(refused, &state.credential);
        let latest = if is_renewed { Arc::clone(&state.credential) } else { renew(state, true).await? };
        Ok(Some(latest).filter(|new| new.authorization != refused.authorization || new.identity != refused.identity))
    }
}

/// It is a task of its own, so that a request that is dropped does not cut a login short or lose a new refresh token.
async fn renew(mut state: OwnedMutexGuard<State>, was_refused: bool) -> Result<Arc<Credential>, String> {
    let renewal = tokio::spawn(async move {
        let is_resting = Instant::now() < state.rests_until && (was_refused || state.failure.is_some());
        if !is_resting {
            state.failure = None;
            match state.source.fetch(was_refused).await {
                Ok(credential) => state.credential = credential.lasting(),
                // A file may be gone for a moment, or removed on purpose once it has been read.
                Err(_) if matches!(state.source, Source::Written(_)) => {
                    state.credential = Arc::new(Credential { expires: after(REREAD), ..(*state.credential).clone() });
                }
                Err(why) => state.failure = Some(why),
            }
            if was_refused || state.failure.is_some() {
                state.rests_until = Instant::now() + REST;
            }
        }
        state.failure.clone().map_or_else(|| Ok(Arc::clone(&state.credential)), Err)
    });
    renewal.await.map_err(|_| "the login was cut short")?
}

enum Source {
    /// The kubeconfig itself, and the files that it names.
    Written(Box<AuthInfo>),
    Exec(Box<exec::Plugin>),
    /// An `auth-provider` gives the token, beside any certificate that is written down.
    Oidc(oidc::Provider, Box<AuthInfo>),
    OtherProvider(Box<AuthInfo>),
}

impl Source {
    /// As in kubectl, a token or a password comes before any program, and a certificate before a plugin.
    fn new(settings: Settings, timeout: Option<Duration>) -> Result<Source, String> {
        let user = Box::new(settings.user);
        let has_header = exposed(&user.token).or(given(&user.token_file)).or(given(&user.username)).is_some();
        let has_certificate = given(&user.client_certificate_data).or(given(&user.client_certificate)).is_some();
        Ok(match (&user.auth_provider, &user.exec, settings.user_entry) {
            _ if has_header => Source::Written(user),
            (Some(provider), _, Some(entry)) if provider.name == "oidc" => {
                Source::Oidc(oidc::Provider::new(provider.config.clone(), entry), user)
            }
            (Some(_), _, _) => Source::OtherProvider(user),
            (None, Some(exec), _) if !has_certificate => {
                Source::Exec(Box::new(exec::Plugin::new(exec.clone(), &settings.cluster, timeout)?))
            }
            _ => Source::Written(user),
        })
    }

    async fn fetch(&mut self, was_refused: bool) -> Result<Credential, String> {
        match self {
            Source::Written(user) => written(user),
            Source::Exec(plugin) => plugin.run().await,
            Source::Oidc(provider, user) => {
                let (token, expires) = provider.id_token(was_refused).await?;
                Ok(Credential { authorization: Some(bearer(&token)?), expires, ..written(user)? })
            }
            Source::OtherProvider(user) => Ok(Credential { authorization: from_kube(user).await?, ..written(user)? }),
        }
    }
}

fn exposed(secret: &Option<SecretString>) -> Option<&str> {
    secret.as_ref().map(ExposeSecret::expose_secret).filter(|secret| !secret.is_empty())
}

fn bearer(token: &str) -> Result<HeaderValue, &'static str> {
    secret_header(format!("Bearer {}", token.trim())).ok_or("the token has characters that cannot be sent")
}

fn after(pause: Duration) -> Option<Timestamp> {
    Timestamp::now().checked_add(pause).ok()
}

fn written(user: &AuthInfo) -> Result<Credential, String> {
    let from_file = data_or_file("token file", None, given(&user.token_file));
    let from_file = from_file.and_then(|token| match token.as_deref().map(<[u8]>::trim_ascii) {
        Some([]) => Err("the token file is empty".to_owned()),
        token => Ok(token.map(|token| String::from_utf8_lossy(token).into_owned())),
    });
    let authorization = match (from_file, exposed(&user.token)) {
        (Ok(Some(token)), _) => Some(bearer(&token)?),
        (_, Some(token)) => Some(bearer(token)?),
        (Err(why), None) => return Err(why),
        (Ok(None), None) => given(&user.username).and_then(|name| basic(name, exposed(&user.password).unwrap_or(""))),
    };
    let certificate =
        data_or_file("client certificate", given(&user.client_certificate_data), given(&user.client_certificate))?;
    let identity = certificate.map(|certificate| {
        let key = data_or_file("client key", exposed(&user.client_key_data), given(&user.client_key))?;
        Identity::from_pem(&certificate, &key.ok_or("the kubeconfig's user has a client certificate, but no key")?)
    });
    Ok(Credential { authorization, identity: identity.transpose()?, expires: after(REREAD) })
}

/// kubectl has dropped every `auth-provider` but `oidc`. kube still knows one more.
async fn from_kube(user: &AuthInfo) -> Result<Option<HeaderValue>, String> {
    let (config, runtime) = (super::kube_config(user), tokio::runtime::Handle::current());
    let header = tokio::task::spawn_blocking(move || {
        let echo = tower::service_fn(|request: Request<String>| {
            std::future::ready(Ok::<_, BoxError>(Response::new(request.headers().get(AUTHORIZATION).cloned())))
        });
        let service = config.auth_layer().ok()??.layer(echo);
        runtime.block_on(service.oneshot(Request::default())).ok().map(Response::into_body)
    });
    // kube's own error quotes what the provider's command printed.
    let name = user.auth_provider.as_ref().map_or("", |provider| &provider.name);
    header
        .await
        .ok()
        .flatten()
        .ok_or(format!("the auth-provider \"{name}\" gives no token: use a credential plugin instead"))
}
