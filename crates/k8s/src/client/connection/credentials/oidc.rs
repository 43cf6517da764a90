//! The `auth-provider` named `oidc`: an ID token in the kubeconfig, which a refresh token renews.

use super::write_back::{self, ProviderConfig};
use crate::client::connection::address::{Address, basic};
use crate::client::connection::config::UserEntry;
use crate::client::connection::pool::{Pool, Trouble};
use crate::client::connection::route::Route;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use jiff::Timestamp;
use kube::config::Cluster;
use serde_json::Value;
use std::io::Write;
use std::time::Duration;
use whykilled_diagnosis::text::Text;

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 1 << 20;

pub(super) struct Provider {
    config: ProviderConfig,
    entry: UserEntry,
    /// What the file held when it was last read or written.
    saved: ProviderConfig,
}

impl Provider {
    pub(super) fn new(config: ProviderConfig, entry: UserEntry) -> Provider {
        Provider { saved: config.clone(), config, entry }
    }

    /// An ID token, and when it expires.
    ///
    /// It is used to its last second. kubectl and helm renew theirs 10 s early, so one that runs beside us goes
    /// first. It has to: a refresh token may be good only once, and they do not read the file again.
    pub(super) async fn id_token(&mut self, was_refused: bool) -> Result<(String, Option<Timestamp>), String> {
        let refused = self.setting(ID_TOKEN).filter(|_| was_refused).map(str::to_owned);
        let is_good = |token: &str| {
            Some(token) != refused.as_deref() && expiry(token).is_some_and(|expires| expires > Timestamp::now())
        };
        if !self.setting(ID_TOKEN).is_some_and(is_good)
            && let Some(latest) = write_back::read(&self.entry).filter(|latest| *latest != self.saved)
        {
            (self.config, self.saved) = (latest.clone(), latest);
        }
        if !self.setting(ID_TOKEN).is_some_and(is_good) {
            let tokens = self.refresh().await.map_err(|why| format!("cannot renew the OIDC token: {why}"))?;
            self.keep(tokens).await;
        }
        let token = self.setting(ID_TOKEN).unwrap_or_default();
        Ok((token.to_owned(), expiry(token)))
    }

    fn setting(&self, name: &str) -> Option<&str> {
        self.config.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn required(&self, name: &str) -> Result<&str, String> {
        self.setting(name).ok_or(format!("the kubeconfig's user has no {name}"))
    }

    /// The settings that change.
    async fn refresh(&self) -> Result<ProviderConfig, String> {
        let (refresh_token, client) = (self.required(REFRESH_TOKEN)?, self.required("client-id")?);
        let issuer = self.required("idp-issuer-url")?.trim_end_matches('/');
        let (status, discovery) = self.ask(&format!("{issuer}/.well-known/openid-configuration"), None).await?;
        let endpoint = discovery["token_endpoint"].as_str();
        let endpoint = endpoint.ok_or(format!("the issuer answers {status}, and names no token endpoint"))?;

        // Some issuers want the client's name and secret in a header, and others in the form.
        let secret = self.setting("client-secret");
        let mut fields = vec![("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
        let escape = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let login = basic(&escape(client), &escape(secret.unwrap_or_default()));
        let (mut status, mut answer) = self.ask(endpoint, Some((&fields, login))).await?;
        if !status.is_success() {
            fields.push(("client_id", client));
            fields.extend(secret.map(|secret| ("client_secret", secret)));
            (status, answer) = self.ask(endpoint, Some((&fields, None))).await?;
        }
        if !status.is_success() {
            // Only the standard's code is quoted, because a description may repeat the token.
            let is_code = |code: &&str| code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
            let code = answer["error"].as_str().filter(is_code).map(|code| format!(" ({code})")).unwrap_or_default();
            return Err(format!("the issuer answers {status}{code}; log in again"));
        }
        let token = |name: &str| answer[name].as_str().filter(|token| !token.is_empty()).map(str::to_owned);
        let id_token = token("id_token").ok_or("the issuer gave no ID token; log in again with the scope openid")?;
        let refresh_token = token("refresh_token").unwrap_or(refresh_token.to_owned());
        Ok([(ID_TOKEN.to_owned(), id_token), (REFRESH_TOKEN.to_owned(), refresh_token)].into())
    }

    /// A file that cannot be written does not end the command, since the new token works all the same.
    async fn keep(&mut self, tokens: ProviderConfig) {
        self.config.extend(tokens.clone());
        match write_back::save(&self.entry, &tokens).await {
            Ok(()) => self.saved = self.config.clone(),
            Err(error) => {
                let warning = format!("cannot save the renewed OIDC token in {}: {error}", self.entry.file.display());
                let _ = writeln!(std::io::stderr(), "warning: {}. You may have to log in again.", Text::line(&warning));
            }
        }
    }

    /// Gets the URL, or posts a form to it with an optional login.
    async fn ask(&self, url: &str, post: Option<Form<'_>>) -> Result<(StatusCode, Value), String> {
        let trust = Cluster {
            certificate_authority: self.config.get("idp-certificate-authority").cloned(),
            certificate_authority_data: self.config.get("idp-certificate-authority-data").cloned(),
            ..Cluster::default()
        };
        let route = Route::new(Address::of_server(url).map_err(|why| format!("the issuer's address {why}"))?, &trust)?;
        let (mut request, mut body) = (route.request(&route.server().path), String::new());
        if let Some((fields, login)) = post {
            body = form_urlencoded::Serializer::new(body).extend_pairs(fields).finish();
            request = request.method(Method::POST).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
            request = login.into_iter().fold(request, |request, login| request.header(AUTHORIZATION, login));
        }
        let request = request.body(body).map_err(|error| error.to_string())?;
        let exchange = async {
            let (head, body) = Pool::default().send(request, PATIENCE, || route.dial(None)).await?.into_parts();
            let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await;
            let body = body.map_err(|error| Trouble::Failed(error.to_string()))?;
            Ok((head.status, serde_json::from_slice(&body.to_bytes()).unwrap_or_default()))
        };
        let answer = tokio::time::timeout(PATIENCE, exchange).await.unwrap_or(Err(Trouble::Silence));
        answer.map_err(|trouble| match trouble {
            Trouble::Silence => format!("the issuer does not answer ({route})"),
            Trouble::Failed(why) => format!("cannot reach the issuer: {why} ({route})"),
        })
    }
}

type Form<'a> = (&'a [(&'a str, &'a str)], Option<HeaderValue>);

/// The time in a JWT's claim `exp`.
fn expiry(token: &str) -> Option<Timestamp> {
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    Some(Timestamp::from_second(claims["exp"].as_f64()? as i64).unwrap_or(Timestamp::MAX))
}
