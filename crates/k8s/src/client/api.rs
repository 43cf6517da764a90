//! Requests to the API server. Every one is a GET, and every one has a deadline.

use super::connection::{Body, Transport};
use crate::Error;
use http_body_util::BodyExt;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::timeout;

/// How long the server may stay silent during a request.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(10);
/// Far above the list of a rollout's pods, and a bound on what a broken server can make us hold.
const MAX_BODY_BYTES: usize = 512 << 20;

#[derive(Clone)]
pub(crate) struct Api {
    transport: Arc<Transport>,
    patience: Duration,
}

/// Why a request gave no answer.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    /// The HTTP status. There is none when the server was not reached or fell silent.
    pub(crate) status: Option<u16>,
    pub(crate) message: String,
    pub(crate) retry_after: Option<Duration>,
}

impl Failure {
    pub(crate) fn unreachable(message: impl Into<String>) -> Failure {
        Failure { status: None, message: message.into(), retry_after: None }
    }

    pub(crate) fn unreadable(error: impl std::fmt::Display) -> Failure {
        let message = format!("the API server's answer cannot be read: {error}");
        Failure { status: Some(502), message, retry_after: None }
    }

    /// Reads the `Status` object with which the server explains a refusal.
    pub(crate) fn from_status(code: u16, status: &Value) -> Failure {
        let message = status["message"].as_str().map_or_else(|| format!("HTTP status {code}"), str::to_owned);
        let retry_after = status["details"]["retryAfterSeconds"].as_u64().map(Duration::from_secs);
        Failure { status: Some(code), message, retry_after }
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        self.status == Some(403)
    }

    /// Whether asking again may give another answer.
    pub(crate) fn is_passing(&self) -> bool {
        self.status.is_none_or(|status| matches!(status, 408 | 410 | 429 | 500..))
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        Error::new(match failure.status {
            None => format!("cannot reach the API server: {}", failure.message),
            Some(401) => format!("the API server does not accept the credentials: {}", failure.message),
            Some(403) => format!("access denied: {}", failure.message),
            Some(_) => failure.message,
        })
    }
}

/// The innermost cause, which is the one that says what happened.
pub(super) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

impl Api {
    pub(super) fn new(transport: Transport, patience: Option<Duration>) -> Api {
        Api { transport: Arc::new(transport), patience: patience.unwrap_or(DEFAULT_PATIENCE) }
    }

    /// The body of a successful answer.
    pub(crate) async fn open(&self, path: &str, query: &[(&str, &str)]) -> Result<Answer, Failure> {
        self.open_as("application/json, */*", path, query).await
    }

    /// The same, in one of the forms that `accept` lists.
    pub(crate) async fn open_as(&self, accept: &str, path: &str, query: &[(&str, &str)]) -> Result<Answer, Failure> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let response = self.transport.get(&format!("{path}?{query}"), accept, self.patience).await?;
        let (head, body) = response.into_parts();
        let answer = Answer { api: self.clone(), body, received: Vec::new(), searched: 0 };
        if head.status.is_success() {
            return Ok(answer);
        }
        let status = serde_json::from_slice(&answer.bytes().await.unwrap_or_default()).unwrap_or_default();
        let mut failure = Failure::from_status(head.status.as_u16(), &status);
        let retry_after =
            head.headers.get(http::header::RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        failure.retry_after = retry_after.map(Duration::from_secs).or(failure.retry_after);
        Err(failure)
    }

    pub(crate) async fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Value, Failure> {
        let bytes = self.open(path, query).await?.bytes().await?;
        serde_json::from_slice(&bytes).map_err(|_| Failure::unreachable("the answer is not JSON"))
    }
}

/// The body of an answer, read as it comes.
pub(crate) struct Answer {
    api: Api,
    body: Body,
    received: Vec<u8>,
    /// How much of `received` is known to hold no newline.
    searched: usize,
}

impl Answer {
    /// Receives more, and says whether there was any.
    async fn receive(&mut self, patience: Duration) -> Result<bool, Failure> {
        let Some(frame) = timeout(patience, self.body.frame()).await.map_err(|_| self.api.transport.fell_silent())?
        else {
            return Ok(false);
        };
        let frame = frame.map_err(|error| Failure::unreachable(root_cause(&error)))?;
        self.received.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        if self.received.len() > MAX_BODY_BYTES {
            return Err(Failure::unreachable("its answer is too large"));
        }
        Ok(true)
    }

    pub(crate) async fn bytes(mut self) -> Result<Vec<u8>, Failure> {
        while self.receive(self.api.patience).await? {}
        Ok(self.received)
    }

    /// The next whole line, or nothing at the end of the body.
    pub(crate) async fn line(&mut self, patience: Duration) -> Result<Option<Vec<u8>>, Failure> {
        loop {
            if let Some(offset) = self.received[self.searched..].iter().position(|byte| *byte == b'\n') {
                let end = std::mem::take(&mut self.searched) + offset;
                return Ok(Some(self.received.drain(..=end).collect()));
            }
            self.searched = self.received.len();
            if !self.receive(patience).await? {
                return Ok(None);
            }
        }
    }
}
