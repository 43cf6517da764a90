//! `/metrics`, `/healthz` and `/reports`, served by a thread of their own from what the sampler last published.

use http_body_util::Full;
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::Registry;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

/// With this many open the oldest is closed, so that idle connections cannot keep a scrape out.
const MOST_CONNECTIONS: usize = 32;
const MOST_HEAD_BYTES: usize = 16 * 1024;
const HEAD_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(15);
/// A flood of connections must not use up a CPU limit that the sampler shares.
const ACCEPT_PAUSE: Duration = Duration::from_millis(1);
/// The sampler turns at least twice a second. After this long without, it is stuck.
const STUCK_SECONDS: u64 = 30;

const TEXT: &str = "text/plain; charset=utf-8";

/// What the sampler shares with the endpoint.
pub(super) struct Pages {
    registry: Registry,
    /// Locked only to swap or clone the handle.
    reports: Mutex<Bytes>,
    started: Instant,
    alive_second: AtomicU64,
}

impl Pages {
    pub fn new(registry: Registry) -> Pages {
        Pages { registry, reports: Mutex::new("[]\n".into()), started: Instant::now(), alive_second: AtomicU64::new(0) }
    }

    pub fn set_reports(&self, json: String) {
        *self.reports.lock().unwrap_or_else(PoisonError::into_inner) = json.into();
    }

    pub fn note_alive(&self) {
        self.alive_second.store(self.started.elapsed().as_secs(), Ordering::Relaxed);
    }

    fn page(&self, request: &Request<Incoming>) -> (StatusCode, &'static str, Bytes) {
        let is_stuck = self.started.elapsed().as_secs() > self.alive_second.load(Ordering::Relaxed) + STUCK_SECONDS;
        match request.uri().path() {
            _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
                (StatusCode::METHOD_NOT_ALLOWED, TEXT, "only GET and HEAD\n".into())
            }
            _ if !request.body().is_end_stream() => (StatusCode::PAYLOAD_TOO_LARGE, TEXT, "send no body\n".into()),
            "/healthz" if is_stuck => (StatusCode::SERVICE_UNAVAILABLE, TEXT, "sampling has stopped\n".into()),
            "/healthz" => (StatusCode::OK, TEXT, "ok\n".into()),
            "/reports" => (
                StatusCode::OK,
                "application/json",
                self.reports.lock().unwrap_or_else(PoisonError::into_inner).clone(),
            ),
            "/metrics" => {
                let mut text = String::new();
                // Writing to a string cannot fail.
                let _ = prometheus_text::encode(&mut text, &self.registry);
                (StatusCode::OK, prometheus_text::CONTENT_TYPE, text.into())
            }
            _ => (StatusCode::NOT_FOUND, TEXT, "there are /metrics, /healthz and /reports\n".into()),
        }
    }

    fn answer(&self, request: &Request<Incoming>) -> Response<Full<Bytes>> {
        let (status, kind, body) = self.page(request);
        let mut response = Response::new(Full::new(body));
        *response.status_mut() = status;
        for (name, value) in [(CONTENT_TYPE, kind), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (ALLOW, "GET, HEAD")] {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }
}

/// Starts to serve, and returns the address that was bound.
pub(super) fn serve(address: SocketAddr, pages: Arc<Pages>) -> std::io::Result<SocketAddr> {
    let listener = std::net::TcpListener::bind(address).or_else(|error| {
        // `[::]` takes IPv4 too, unless the kernel has no IPv6.
        let lacks_ipv6 = address.ip() == Ipv6Addr::UNSPECIFIED && error.raw_os_error() == Some(libc::EAFNOSUPPORT);
        if lacks_ipv6 { std::net::TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())) } else { Err(error) }
    })?;
    listener.set_nonblocking(true)?;
    let bound = listener.local_addr()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().enable_time().build()?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    std::thread::Builder::new().name("http".into()).spawn(move || runtime.block_on(accept(listener, pages)))?;
    Ok(bound)
}

async fn accept(listener: TcpListener, pages: Arc<Pages>) {
    let mut open: VecDeque<JoinHandle<()>> = VecDeque::new();
    loop {
        let accepted = listener.accept().await;
        open.retain(|connection| !connection.is_finished());
        // An error means that descriptors ran out, or that the client has already gone.
        let pause = if accepted.is_ok() { ACCEPT_PAUSE } else { ACCEPT_PAUSE * 100 };
        open.extend(accepted.map(|(stream, _)| tokio::spawn(converse(stream, pages.clone()))));
        open.drain(..open.len().saturating_sub(MOST_CONNECTIONS)).for_each(|oldest| oldest.abort());
        tokio::time::sleep(pause).await;
    }
}

/// Answers one request. hyper itself refuses one that is malformed, too large or too slow.
async fn converse(stream: TcpStream, pages: Arc<Pages>) {
    let service = service_fn(|request| std::future::ready(Ok::<_, Infallible>(pages.answer(&request))));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MOST_HEAD_BYTES)
        .keep_alive(false)
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service);
    let _ = tokio::time::timeout(CONNECTION_TIMEOUT, connection).await;
}
