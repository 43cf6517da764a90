//! A stand-in for the API server, for what a real one cannot be made to show: old times, logs and expired lists.

use crate::Finished;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};

/// A status and a body. With none, the connection stays open in silence.
pub(super) type Answer = Option<(u16, String)>;

pub(super) fn page(items: &[Value], next: &str) -> Answer {
    Some((200, json!({"metadata": {"resourceVersion": "1", "continue": next}, "items": items}).to_string()))
}

pub(super) struct StandIn {
    home: tempfile::TempDir,
    requests: Arc<Mutex<Vec<String>>>,
}

impl StandIn {
    /// `answer` gets each request's path and query.
    pub(super) fn start(mut answer: impl FnMut(&str) -> Answer + Send + 'static) -> StandIn {
        let (listener, home) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
        let kubeconfig = json!({
            "current-context": "it", "contexts": [{"name": "it", "context": {"cluster": "it", "namespace": "shop"}}],
            "clusters": [{"name": "it", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        });
        std::fs::write(home.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
        let stand_in = StandIn { home, requests: Arc::default() };
        let requests = Arc::clone(&stand_in.requests);
        std::thread::spawn(move || {
            let mut silent = Vec::new();
            for mut client in listener.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { continue };
                requests.lock().unwrap().push(path.to_owned());
                match answer(path) {
                    Some((status, body)) => {
                        drop(write!(client, "HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n{body}"))
                    }
                    None => silent.push(client),
                }
            }
        });
        stand_in
    }

    /// One that has these pods and no Events, and forbids the reading of workloads. `log` gets a pod's name.
    pub(super) fn with(pods: Vec<Value>, log: fn(&str) -> Answer) -> StandIn {
        StandIn::start(move |path| match path.split(['/', '?']).skip(5).collect::<Vec<_>>()[..] {
            _ if path.starts_with("/apis/") => Some((403, String::new())),
            ["pods", pod, "log", ..] => log(pod),
            ["pods", ..] => page(&pods, ""),
            _ => page(&[], ""),
        })
    }

    /// Runs the plugin, which must answer.
    pub(super) fn run(&self, arguments: &str) -> Finished {
        let output = self.command(whykilled_tests::program("kubectl-whykilled")).args(arguments.split(' ')).output();
        let output = output.unwrap();
        let [stdout, said] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(0), "{said}");
        Finished { code: 0, said, stdout }
    }

    pub(super) fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.home.path()).env("KUBECONFIG", self.home.path().join("kubeconfig"));
        command
    }

    /// How many requests so far had this in their path or query.
    pub(super) fn count(&self, wanted: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|path| path.contains(wanted)).count()
    }
}
