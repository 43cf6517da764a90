//! One connection, of HTTP/2 or of HTTP/1.1.

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio::io::{AsyncRead, AsyncWrite};

/// How much of one answer may arrive before it is read.
const STREAM_WINDOW: u32 = 1 << 20;
/// The most that HTTP/2 allows, so that answers that nobody reads cannot use up the room of the others.
const CONNECTION_WINDOW: u32 = (1 << 31) - 1;

pub(in crate::client::connection) trait Duplex:
    AsyncRead + AsyncWrite + Send + Unpin
{
}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub(in crate::client::connection) type Stream = Box<dyn Duplex>;

/// A new connection, by what is spoken on it.
pub(in crate::client::connection) enum Dialed {
    Http2(Stream),
    Http1(Stream),
    /// HTTP/1.1 with a proxy, which is told each request's whole URL.
    Forwarding(Stream),
}

pub(super) struct Link {
    sender: Sender,
    /// Each request holds a clone until its answer is dropped, so the clones count the streams.
    pub(super) ticket: Arc<()>,
}

enum Sender {
    Http2 { sender: http2::SendRequest<String>, max_streams: Arc<AtomicUsize> },
    Http1 { sender: http1::SendRequest<String>, is_forwarding: bool },
}

impl Link {
    pub(super) async fn new(dialed: Dialed) -> hyper::Result<Link> {
        let is_forwarding = matches!(dialed, Dialed::Forwarding(_));
        let sender = match dialed {
            Dialed::Http2(stream) => {
                let mut builder = http2::Builder::new(TokioExecutor::new());
                builder.initial_stream_window_size(STREAM_WINDOW).initial_connection_window_size(CONNECTION_WINDOW);
                let (sender, mut driver) = builder.handshake(TokioIo::new(stream)).await?;
                // Only the driver knows the server's limit.
                let max_streams = Arc::new(AtomicUsize::new(driver.current_max_send_streams()));
                let latest = Arc::clone(&max_streams);
                tokio::spawn(std::future::poll_fn(move |context| {
                    latest.store(driver.current_max_send_streams(), Relaxed);
                    Pin::new(&mut driver).poll(context)
                }));
                Sender::Http2 { sender, max_streams }
            }
            Dialed::Http1(stream) | Dialed::Forwarding(stream) => {
                let (sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
                tokio::spawn(driver);
                Sender::Http1 { sender, is_forwarding }
            }
        };
        Ok(Link { sender, ticket: Arc::default() })
    }

    /// Another handle on the connection, if it can carry several requests at once.
    pub(super) fn share(&self) -> Option<Link> {
        let Sender::Http2 { sender, max_streams } = &self.sender else { return None };
        let sender = Sender::Http2 { sender: sender.clone(), max_streams: Arc::clone(max_streams) };
        Some(Link { sender, ticket: Arc::clone(&self.ticket) })
    }

    pub(super) fn has_room(&self) -> bool {
        match &self.sender {
            // The count includes the pool's own ticket.
            Sender::Http2 { max_streams, .. } => Arc::strong_count(&self.ticket) <= max_streams.load(Relaxed),
            Sender::Http1 { sender, .. } => sender.is_ready(),
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        match &self.sender {
            Sender::Http2 { sender, .. } => sender.is_closed(),
            Sender::Http1 { sender, .. } => sender.is_closed(),
        }
    }

    /// The request has its whole URL.
    pub(super) async fn send(&mut self, mut request: Request<String>) -> hyper::Result<Response<Incoming>> {
        match &mut self.sender {
            Sender::Http2 { sender, .. } => sender.send_request(request).await,
            Sender::Http1 { sender, is_forwarding } => {
                let url = request.uri().clone();
                let host = url.authority().and_then(|authority| authority.as_str().parse().ok());
                request.headers_mut().extend(host.map(|host| (http::header::HOST, host)));
                if let Some(path) = url.path_and_query().filter(|_| !*is_forwarding) {
                    *request.uri_mut() = path.clone().into();
                }
                sender.send_request(request).await
            }
        }
    }
}
