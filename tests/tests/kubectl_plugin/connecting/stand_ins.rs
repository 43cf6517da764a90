//! Servers on loopback that stand in for a proxy, a gateway and an issuer. Their threads last as long as the tests.

use super::{HERE, key};
use serde_json::Value;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

pub(super) struct StandIn {
    pub(super) port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone, Debug)]
pub(super) struct Request {
    /// The method and the target.
    pub(super) line: String,
    /// With names in lower case.
    headers: Vec<(String, String)>,
    pub(super) body: String,
}

impl Request {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }

    fn read(client: &TcpStream) -> Option<Request> {
        let mut reader = BufReader::new(client);
        let mut lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let line = lines.next()?.strip_suffix(" HTTP/1.1")?.to_owned();
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let mut request = Request { line, headers: lines.filter_map(header).collect(), body: String::new() };
        let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
        reader.take(length).read_to_string(&mut request.body).ok()?;
        Some(request)
    }
}

impl StandIn {
    fn start(serve: impl Fn(TcpStream, &dyn Fn(&Request)) -> Option<()> + Send + Sync + 'static) -> StandIn {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stand_in = StandIn { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let shared = Arc::new((serve, Arc::clone(&stand_in.requests)));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = Arc::clone(&shared);
                thread::spawn(move || shared.0(client, &|request| shared.1.lock().unwrap().push(request.clone())));
            }
        });
        stand_in
    }

    /// Answers each request with a status and JSON, and keeps the connection open.
    pub(super) fn answering(answer: impl Fn(&Request) -> (u16, Value) + Send + Sync + 'static) -> StandIn {
        StandIn::start(move |mut client, note| {
            loop {
                let request = Request::read(&client)?;
                note(&request);
                let (status, body) = answer(&request);
                let (body, kind) = (body.to_string(), "Content-Type: application/json");
                let answer = format!("HTTP/1.1 {status} -\r\n{kind}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
                client.write_all(answer.as_bytes()).ok()?;
            }
        })
    }

    /// An HTTP proxy that takes every name for this port of loopback.
    pub(super) fn proxy(server_port: u16) -> StandIn {
        StandIn::start(move |mut client, note| {
            note(&Request::read(&client)?);
            client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").ok()?;
            join(client, server_port)
        })
    }

    /// The same for SOCKS 5. It wants a login and a name, which it notes as `USER:PASSWORD NAME`.
    pub(super) fn socks(server_port: u16) -> StandIn {
        StandIn::start(move |client, note| {
            let bytes = |count: usize| {
                let mut bytes = vec![0; count];
                (&client).read_exact(&mut bytes).ok().map(|()| bytes)
            };
            let field_after = |skipped: usize| String::from_utf8(bytes(bytes(skipped + 1)?[skipped].into())?).ok();
            let reply = |bytes: &[u8]| (&client).write_all(bytes).ok();
            field_after(1)?;
            reply(&[5, 2])?;
            let (user, password) = (field_after(1)?, field_after(0)?);
            reply(&[1, 0])?;
            let (name, _port) = (field_after(4)?, bytes(2)?);
            note(&Request { line: format!("{user}:{password} {name}"), headers: Vec::new(), body: String::new() });
            reply(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0])?;
            join(client, server_port)
        })
    }

    /// The requests since this was last called.
    pub(super) fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// Puts TLS in front of it, with the certificate `server` of keys.sh.
    pub(super) fn behind_tls(&self) -> TlsFront {
        let mut command = Command::new("python3");
        command.args([format!("{HERE}/tls_front.py"), key("server.crt"), key("server.key"), self.port.to_string()]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        TlsFront { port: port.parse().unwrap(), child }
    }
}

fn join(client: TcpStream, server_port: u16) -> Option<()> {
    let server = TcpStream::connect(("127.0.0.1", server_port)).ok()?;
    thread::scope(|scope| {
        for (mut from, mut to) in [(&client, &server), (&server, &client)] {
            scope.spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
        }
    });
    Some(())
}

pub(super) struct TlsFront {
    pub(super) port: u16,
    child: Child,
}

impl Drop for TlsFront {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        let _ = self.child.wait();
    }
}
