//! The pool against an HTTP/2 server in memory.

use super::*;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use tokio::task::JoinSet;

const LARGE: usize = 4 << 20;
const LONG: Duration = Duration::from_secs(120);

#[derive(Default)]
struct Client {
    pool: Pool,
    dials: AtomicUsize,
}

/// It allows 100 streams on a connection, as kube-apiserver does.
async fn serve(stream: tokio::io::DuplexStream) -> Result<(), h2::Error> {
    let mut connection = h2::server::Builder::new().max_concurrent_streams(100).handshake(stream).await?;
    let (mut unanswered, mut watches) = (Vec::new(), Vec::new());
    while let Some((request, mut respond)) = connection.accept().await.transpose()? {
        match request.uri().path() {
            "/silent" => unanswered.push(respond),
            "/watch" => watches.push(respond.send_response(Response::new(()), false)?),
            "/large" => {
                respond.send_response(Response::new(()), false)?.send_data(Bytes::from(vec![0; LARGE]), true)?
            }
            _ => {
                respond.send_response(Response::new(()), true)?;
                connection.graceful_shutdown();
            }
        }
    }
    Ok(())
}

impl Client {
    async fn get(&self, path: &str, patience: Duration) -> Result<Body, Trouble> {
        let dial = async || {
            self.dials.fetch_add(1, SeqCst);
            tokio::task::yield_now().await;
            let (ours, theirs) = tokio::io::duplex(1 << 16);
            tokio::spawn(serve(theirs));
            Ok(Dialed::Http2(Box::new(ours)))
        };
        let request = Request::get(format!("https://cluster.test{path}")).body(String::new()).unwrap();
        self.pool.send(request, patience, dial).await.map(Response::into_body)
    }

    async fn at_once(self: &Arc<Client>, count: usize, path: &'static str) -> Vec<Body> {
        let clients = std::iter::repeat_n(Arc::clone(self), count);
        let requests = clients.map(|client| async move { client.get(path, LONG).await.unwrap() });
        requests.collect::<JoinSet<_>>().join_all().await
    }
}

#[tokio::test]
async fn requests_that_start_together_share_a_connection_until_the_server_allows_no_more() {
    let client = Arc::<Client>::default();
    let _watches = client.at_once(100, "/watch").await;
    assert_eq!(client.dials.load(SeqCst), 1);
    let _more = client.at_once(150, "/watch").await;
    assert_eq!(client.dials.load(SeqCst), 3);
}

#[tokio::test]
async fn answers_that_nobody_reads_do_not_stall_another() {
    let client = Arc::<Client>::default();
    let _unread = client.at_once(12, "/large").await;
    let read = timeout(LONG, client.get("/large", LONG).await.unwrap().collect()).await;
    assert_eq!((read.unwrap().unwrap().to_bytes().len(), client.dials.load(SeqCst)), (LARGE, 1));
}

#[tokio::test]
async fn watches_that_fall_silent_one_by_one_make_one_new_connection() {
    let client = Arc::<Client>::default();
    let mut watches = client.at_once(10, "/watch").await;
    for dials in [2, 3] {
        for silent in std::mem::take(&mut watches) {
            client.pool.fell_silent();
            drop(silent);
            watches.push(client.get("/watch", LONG).await.unwrap());
        }
        assert_eq!(client.dials.load(SeqCst), dials);
    }
}

#[tokio::test]
async fn a_request_without_an_answer_retires_its_connection_whatever_fell_silent_before() {
    let client = Client::default();
    let _old = client.get("/watch", LONG).await.unwrap();
    client.pool.fell_silent();
    let _new = client.get("/watch", LONG).await.unwrap();
    assert!(matches!(client.get("/silent", Duration::from_millis(10)).await, Err(Trouble::Silence)));
    client.get("/watch", LONG).await.unwrap();
    assert_eq!(client.dials.load(SeqCst), 3);
}

#[tokio::test]
async fn a_server_that_sends_us_away_costs_no_request() {
    let client = Client::default();
    let _watch = client.get("/watch", LONG).await.unwrap();
    for _ in 0..5 {
        client.get("/go-away", LONG).await.unwrap();
    }
    assert!(client.dials.load(SeqCst) > 1);
}
