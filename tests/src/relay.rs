//! A TCP relay on loopback that counts what passes, and can cut or freeze connections.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

#[derive(Default)]
struct Counters {
    connections: AtomicU64,
    received: AtomicU64,
    /// Connections with a lower number than this are frozen.
    frozen_below: AtomicU64,
    clients: Mutex<Vec<TcpStream>>,
}

/// A relay to one port. Its threads last as long as the test does.
pub struct Relay {
    port: u16,
    counters: Arc<Counters>,
}

impl Relay {
    /// Relays to `server_port`. With a `lifetime`, each connection is cut after that long.
    pub fn start(server_port: u16, lifetime: Option<Duration>) -> Relay {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Relay { port: listener.local_addr().unwrap().port(), counters: Arc::default() };
        let counters = Arc::clone(&relay.counters);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let number = counters.connections.fetch_add(1, SeqCst);
                let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else { continue };
                if lifetime.is_none() {
                    counters.clients.lock().unwrap().push(client.try_clone().unwrap());
                }
                for (from, to, is_answer) in [(&client, &server, false), (&server, &client, true)] {
                    let (from, to, counters) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), Arc::clone(&counters));
                    thread::spawn(move || pass_on(from, to, number, is_answer, &counters));
                }
                if let Some(lifetime) = lifetime {
                    thread::spawn(move || {
                        thread::sleep(lifetime);
                        let _ = (client.shutdown(Shutdown::Both), server.shutdown(Shutdown::Both));
                    });
                }
            }
        });
        relay
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// How many connections were made to it.
    pub fn connections(&self) -> u64 {
        self.counters.connections.load(SeqCst)
    }

    /// The bytes that the server has sent through it.
    pub fn received_bytes(&self) -> u64 {
        self.counters.received.load(SeqCst)
    }

    /// Cuts the connections that are open now, if they have no lifetime.
    pub fn cut(&self) {
        self.counters.clients.lock().unwrap().drain(..).for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }

    /// The connections that are open now stay open, and never carry another byte.
    pub fn freeze(&self) {
        self.counters.frozen_below.store(self.connections(), SeqCst);
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, number: u64, is_answer: bool, counters: &Counters) {
    let _ = to.set_nodelay(true);
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = from.read(&mut buffer).unwrap_or(0);
        while number < counters.frozen_below.load(SeqCst) {
            thread::park();
        }
        counters.received.fetch_add(if is_answer { length as u64 } else { 0 }, SeqCst);
        if length == 0 || to.write_all(&buffer[..length]).is_err() {
            let _ = to.shutdown(Shutdown::Both);
            return;
        }
    }
}
