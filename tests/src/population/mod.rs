//! A cluster's worth of pods on a real API server, some of which fail in twelve ways.
//!
//! The server must have no controllers: the pods' owners and nodes do not exist.

mod pods;

pub use pods::{WAYS, Way};

use crate::apiserver::ApiServer;
use pods::Times;
use serde_json::{Value, json};
use std::fmt::Write;
use std::process::Command;

const NAMESPACES: usize = 20;
const REPLICAS: usize = 10;

/// The time so many seconds ago, as Kubernetes writes it.
pub fn ago(seconds: u64) -> String {
    let output =
        Command::new("date").args(["-u", "+%FT%TZ", "-d", &format!("{seconds} seconds ago")]).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// The minute that a CronJob would put in the name of a Job that it starts now.
pub fn this_minute() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() / 60
}

/// Creates `total` pods, of which `each` fail in each of the [`WAYS`].
pub fn create(server: &ApiServer, total: usize, each: usize) {
    let times = Times::now();
    let namespaces: Vec<String> = (0..NAMESPACES).map(|number| format!("team-{number:02}")).collect();
    let objects: Vec<Value> = namespaces.iter().map(|name| json!({"metadata": {"name": name}})).collect();
    server.create("/api/v1/namespaces", &objects);

    let failing = (0..WAYS.len() * each).map(|number| {
        let way = &WAYS[number / each];
        (pods::pod(way.namespace, way.workload, number), (way.status)(&times))
    });
    let healthy = (WAYS.len() * each..total).map(|number| {
        let service = number / REPLICAS;
        let pod = pods::pod(&namespaces[service % NAMESPACES], &format!("deployment/service-{service}"), number);
        (pod, pods::healthy(&times))
    });
    let (mut creations, mut reports) = (Vec::new(), Vec::new());
    for (number, (mut pod, status)) in failing.chain(healthy).enumerate() {
        let status = pods::in_full(&mut pod, status, number, &times);
        let [namespace, name] = ["namespace", "name"].map(|field| pod["metadata"][field].as_str().unwrap());
        let path = format!("/api/v1/namespaces/{namespace}/pods");
        reports.push((format!("{path}/{name}/status?fieldManager=kubelet"), json!({"status": status}).to_string()));
        creations.push((format!("{path}?fieldManager=kube-controller-manager"), pod.to_string()));
    }
    send(server, "POST", "application/json", &creations);
    send(server, "PATCH", "application/merge-patch+json", &reports);

    for way in &WAYS {
        let Some((reason, message)) = way.event else { continue };
        let (root, app) = (format!("/api/v1/namespaces/{}", way.namespace), pods::app(way.workload));
        let event = |pod: &Value| {
            let Value::Object(pod) = &pod["metadata"] else { panic!("{pod}") };
            let object = json!({"kind": "Pod", "namespace": way.namespace, "name": pod["name"], "uid": pod["uid"]});
            json!({"metadata": {"generateName": "event-"}, "involvedObject": object, "type": "Warning",
                "reason": reason, "message": message, "lastTimestamp": times.died})
        };
        let list = server.get(&format!("{root}/pods?labelSelector=app%3D{app}"));
        server.create(
            &format!("{root}/events"),
            &list["items"].as_array().unwrap().iter().map(event).collect::<Vec<_>>(),
        );
    }
}

/// Panics unless the output of `pods -A --json` is one row for each of the [`WAYS`], and nothing else.
pub fn check(json_lines: &str, each: usize) {
    let row = |line: &str| {
        let report: Value = serde_json::from_str(line).unwrap();
        let group = &report["group"];
        json!([group["namespace"], group["workload"], report["cause"], group["state"], group["pods"]]).to_string()
    };
    let mut found: Vec<String> = json_lines.lines().map(row).collect();
    let mut wanted = WAYS.map(|way| json!([way.namespace, way.workload, way.cause, way.state, each]).to_string());
    found.sort();
    wanted.sort();
    assert_eq!(found, wanted);
}

/// Sends each body to its own path. Thousands of answers would fill the disk, so only a refusal is noticed.
fn send(server: &ApiServer, method: &str, content_type: &str, requests: &[(String, String)]) {
    let beside_kubeconfig = |name| server.kubeconfig().with_file_name(name);
    let token = std::fs::read_to_string(beside_kubeconfig("token")).unwrap();
    let common = format!(
        "request = {method}\ncacert = {:?}\noauth2-bearer = {}\nheader = \"Content-Type: {content_type}\"\n\
         output = /dev/null\nfail\nretry = 5\n",
        beside_kubeconfig("cert.pem"),
        token.trim()
    );
    // curl goes through all of its requests each time that one ends.
    for some in requests.chunks(1000) {
        let mut config = String::new();
        for (path, body) in some {
            let (next, port) = (if config.is_empty() { "" } else { "next\n" }, server.port());
            writeln!(config, "{next}{common}url = https://127.0.0.1:{port}{path}\ndata-binary = {}", json!(body))
                .unwrap();
        }
        std::fs::write(beside_kubeconfig("requests"), config).unwrap();
        let mut curl = server.client("curl", &server.kubeconfig());
        curl.args(["--no-progress-meter", "--parallel", "--parallel-max", "8", "--fail-early", "--config"]);
        let output = curl.arg(beside_kubeconfig("requests")).output().unwrap();
        assert!(output.status.success(), "{method}: {}", String::from_utf8_lossy(&output.stderr));
    }
}
