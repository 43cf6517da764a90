//! The open connections to one server.
//!
//! hyper-util's pool is not used. It dials once for each request that starts before HTTP/2 is agreed on,
//! and it queues requests behind watches when the server's limit of streams is reached.

mod link;
#[cfg(test)]
mod tests;

pub(super) use link::{Dialed, Stream};

use super::tls::explain;
use http::{Request, Response};
use http_body_util::BodyExt;
use http_body_util::combinators::BoxBody;
use hyper::body::{Bytes, Incoming};
use link::Link;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;
use tokio::time::{Instant, timeout};

/// A connection that was open may have been closed meanwhile, and so may the next one.
const RESENDS: u32 = 2;

pub(in crate::client) type Body = BoxBody<Bytes, hyper::Error>;

#[derive(Debug)]
pub(super) enum Trouble {
    Silence,
    Failed(String),
}

#[derive(Default)]
pub(super) struct Pool {
    links: Mutex<Links>,
    /// Held while dialing, so that others wait for that connection. It keeps the last failure, and its time.
    dialing: tokio::sync::Mutex<Option<(Instant, String)>>,
}

#[derive(Default)]
struct Links {
    open: Vec<Link>,
    /// The tickets of connections that take no more requests. They last as long as an answer is read from them.
    retired: Vec<Weak<()>>,
    /// The last connection could not be shared, so the next is not worth waiting for.
    is_http1: bool,
}

impl Pool {
    /// Sends a request that does no harm if it arrives twice, and returns the head of the answer.
    pub(super) async fn send<F: Future<Output = Result<Dialed, String>>>(
        &self,
        request: Request<String>,
        patience: Duration,
        dial: impl Fn() -> F,
    ) -> Result<Response<Body>, Trouble> {
        let mut used = None;
        let attempts = async {
            let mut resends = 0..RESENDS;
            loop {
                let (mut link, is_new) = self.link(&dial).await?;
                used = Some(Arc::downgrade(&link.ticket));
                match link.send(request.clone()).await {
                    Ok(response) => return Ok(self.hand_over(link, response)),
                    Err(_) if !is_new && resends.next().is_some() => {}
                    Err(error) => return Err(explain(&error)),
                }
            }
        };
        let Ok(result) = timeout(patience, attempts).await else {
            let mut links = self.links();
            if used.is_some_and(|used| !links.retired.iter().any(|retired| retired.ptr_eq(&used))) {
                links.retire_all();
            }
            return Err(Trouble::Silence);
        };
        result.map_err(Trouble::Failed)
    }

    /// When one connection has died in silence, the others have too, so all are replaced.
    ///
    /// Its answers notice one by one. While some are left, the silence is taken for theirs, and the new connection
    /// is kept. If that one is dead too, the next request on it finds out.
    pub(super) fn fell_silent(&self) {
        let mut links = self.links();
        if links.retired.iter().all(|ticket| ticket.strong_count() == 0) {
            links.retire_all();
        }
    }

    fn links(&self) -> MutexGuard<'_, Links> {
        self.links.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A connection with room for a request, and whether it was made for this one.
    async fn link<F: Future<Output = Result<Dialed, String>>>(
        &self,
        dial: &impl Fn() -> F,
    ) -> Result<(Link, bool), String> {
        if let Some(link) = self.links().lend() {
            return Ok((link, false));
        }
        let asked = Instant::now();
        let last_failure = self.dialing.lock().await;
        if let Some(link) = self.links().lend() {
            return Ok((link, false));
        }
        if let Some((_, why)) = last_failure.as_ref().filter(|(failed, _)| *failed > asked) {
            return Err(why.clone());
        }
        let mut turn = Some(last_failure).filter(|_| !self.links().is_http1);
        let link = async { Link::new(dial().await?).await.map_err(|error| explain(&error)) }.await;
        if let (Err(why), Some(last_failure)) = (&link, &mut turn) {
            **last_failure = Some((Instant::now(), why.clone()));
        }
        let link = link?;
        let (mut links, shared) = (self.links(), link.share());
        links.is_http1 = shared.is_none();
        links.open.extend(shared);
        Ok((link, true))
    }

    /// Gives the ticket to the answer. A connection of HTTP/1.1 returns, and is ready again once that is read.
    fn hand_over(&self, link: Link, response: Response<Incoming>) -> Response<Body> {
        let ticket = Arc::clone(&link.ticket);
        if link.share().is_none() {
            self.links().open.push(link);
        }
        let hold_ticket = move |error| {
            let _ = &ticket;
            error
        };
        response.map(|body| body.map_err(hold_ticket).boxed())
    }
}

impl Links {
    fn lend(&mut self) -> Option<Link> {
        self.open.retain(|link| !link.is_closed());
        let index = self.open.iter().position(Link::has_room)?;
        Some(self.open[index].share().unwrap_or_else(|| self.open.remove(index)))
    }

    fn retire_all(&mut self) {
        self.retired.retain(|ticket| ticket.strong_count() > 0);
        self.retired.extend(self.open.drain(..).map(|link| Arc::downgrade(&link.ticket)));
    }
}
