//! A rollout that is staged by hand, so that what it costs to wait for it can be measured.
//!
//! The server must have no controllers, since they would take minutes over a crowded namespace.

use crate::relay::Relay;
use crate::rollout::{Namespace, pod, ready, workload};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};

/// A waiter has set up all its watches long before this.
const SETTLING: Duration = Duration::from_secs(2);

/// Adds a Deployment and a pod for each number.
pub fn add_others(namespace: &Namespace<'_>, numbers: Range<u32>) {
    let names: Vec<String> = numbers.map(|number| format!("other-{number}")).collect();
    for names in names.chunks(1000) {
        let deployments: Vec<Value> = names.iter().map(|name| workload(name, json!({}))).collect();
        let pods: Vec<Value> = names.iter().map(|name| pod(name, name)).collect();
        namespace.server.create(&namespace.path("deployments"), &deployments);
        namespace.server.create(&namespace.path("pods"), &pods);
    }
}

/// Adds a Deployment with its ReplicaSet and one pending pod, all of this name.
pub fn add_pending(namespace: &Namespace<'_>, name: &str) {
    let mut owners = json!([]);
    for (kind, collection, mut object) in [
        ("Deployment", "deployments", workload(name, json!({}))),
        ("ReplicaSet", "replicasets", workload(name, json!({}))),
        ("Pod", "pods", pod(name, name)),
    ] {
        object["metadata"]["labels"] = json!({"app": name});
        object["metadata"]["ownerReferences"] = owners;
        namespace.create(collection, object);
        let uid = namespace.server.get(&namespace.path(&format!("{collection}/{name}")))["metadata"]["uid"].take();
        owners = json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid}]);
    }
    let status = json!({"status": {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1}});
    namespace.patch(&format!("deployments/{name}/status"), &status);
}

/// Gives a Deployment the status that its controller would, once its one pod is ready.
pub fn make_available(namespace: &Namespace<'_>, name: &str) {
    let counts = ["observedGeneration", "replicas", "updatedReplicas", "readyReplicas", "availableReplicas"];
    let status: Value = counts.into_iter().map(|count| (count, 1)).collect();
    namespace.patch(&format!("deployments/{name}/status"), &json!({"status": status}));
}

/// A Deployment whose one pod is pending, and a program that waits for it through a relay.
pub struct Staged<'a> {
    namespace: &'a Namespace<'a>,
    name: &'a str,
    /// The program.
    pub waiter: Child,
    /// The relay.
    pub relay: Relay,
}

impl<'a> Staged<'a> {
    /// Runs `PROGRAM WORDS deployment/NAME`, and returns once that has settled. The relay cuts connections after `lifetime`.
    pub fn start(
        namespace: &'a Namespace<'a>,
        name: &'a str,
        lifetime: Option<Duration>,
        program: impl AsRef<Path>,
        words: &str,
    ) -> Staged<'a> {
        add_pending(namespace, name);
        let relay = Relay::start(namespace.server.port(), lifetime);
        let mut command = namespace.server.client(program, &namespace.server.kubeconfig_via(relay.port()));
        command.args(words.split(' ')).args([&format!("deployment/{name}"), "-n", namespace.name, "--timeout", "3m"]);
        let (output, input) = std::io::pipe().unwrap();
        let waiter = command.stdout(input.try_clone().unwrap()).stderr(input).spawn().unwrap();
        drop(command);
        let mut lines = BufReader::new(output).lines();
        lines.next().expect("it says that it is waiting").unwrap();
        std::thread::spawn(move || lines.map_while(Result::ok).count());
        std::thread::sleep(SETTLING);
        Staged { namespace, name, waiter, relay }
    }

    /// Completes the rollout. If the waiter then succeeds, returns how long that took, our own request included.
    pub fn finish(&mut self) -> Option<Duration> {
        let had_ended = self.waiter.try_wait().unwrap().is_some();
        self.namespace.set(&[self.name.to_owned()], &ready());
        let started = Instant::now();
        make_available(self.namespace, self.name);
        (self.waiter.wait().unwrap().success() && !had_ended).then(|| started.elapsed())
    }
}
