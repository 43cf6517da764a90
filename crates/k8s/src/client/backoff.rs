//! Pauses between attempts.

use super::api::Failure;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(4);
/// A server that asks for more than this is asked again anyway.
const LONGEST_ASKED: Duration = Duration::from_secs(60);

/// A pause that doubles each time.
#[derive(Default)]
pub(crate) struct Backoff {
    attempts: u32,
}

impl Backoff {
    /// Pauses after a failed request, for at least as long as the server asked.
    pub(crate) async fn after(&mut self, failure: &Failure) {
        let asked = failure.retry_after.unwrap_or_default().min(LONGEST_ASKED);
        tokio::time::sleep(self.next(LONGEST).max(asked)).await;
    }

    /// The next pause, shortened at random so that clients that lost one server do not return together.
    pub(crate) fn next(&mut self, longest: Duration) -> Duration {
        let pause = FIRST.saturating_mul(1 << self.attempts.min(16)).min(longest);
        self.attempts = self.attempts.saturating_add(1);
        pause.mul_f64(0.75 + (RandomState::new().hash_one(()) % 250) as f64 / 1000.0)
    }
}

/// Makes a request, and a few more if the failure may pass.
pub(crate) async fn briefly<T, F: Future<Output = Result<T, Failure>>>(request: impl Fn() -> F) -> Result<T, Failure> {
    let (started, mut backoff) = (tokio::time::Instant::now(), Backoff::default());
    loop {
        match request().await {
            Err(failure) if failure.is_passing() && backoff.attempts < 3 && started.elapsed() < LONGEST => {
                backoff.after(&failure).await
            }
            result => return result,
        }
    }
}
