//! The API server that the examples share, with real controllers. The tests play the kubelet.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::LazyLock;
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::repository;
use whykilled_tests::rollout::{Namespace, pod, workload};

/// It ends with this process.
pub static SERVER: LazyLock<ApiServer> = LazyLock::new(|| {
    // The admission policy's file lists the flags that it needs.
    let policy = std::fs::read_to_string(repository().join("docs/manifests/admission-policy.yaml")).unwrap();
    let server =
        ApiServer::start_with(&policy.lines().filter_map(|line| line.strip_prefix("#   ")).collect::<Vec<_>>());
    server.start_controllers();
    server
});

/// Several pages name this namespace. Their workloads have different names and labels.
pub static SHOP: LazyLock<Namespace<'static>> = LazyLock::new(|| Namespace::new(&SERVER, "shop"));

/// A node that runs nothing, and serves logs from the folder `containerLogs` beside the kubeconfig.
static LOG_SERVER: LazyLock<Child> = LazyLock::new(|| {
    let mut python = SERVER.client("/usr/bin/python3", &SERVER.kubeconfig());
    python
        .arg(repository().join("tests/tests/manual/log_server.py"))
        .current_dir(SERVER.kubeconfig().parent().unwrap());
    let mut child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let port: u16 = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
    let addresses = json!([{"type": "InternalIP", "address": "127.0.0.1"}]);
    let status = json!({"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}});
    SERVER.create("/api/v1/nodes", &[json!({"metadata": {"name": "logs"}, "status": status})]);
    child
});

/// A pod on the node that serves logs, with a limit of 64 MiB.
pub fn pod_with_log(name: &str) -> Value {
    let mut pod = pod(name, &format!("pod-{name}"));
    pod["spec"]["nodeName"] = json!("logs");
    pod["spec"]["containers"][0]["resources"] = json!({"limits": {"memory": "64Mi"}});
    pod
}

/// Sets the log of a container of the node that serves logs. Each line is stamped within the run of `rollout::exited`.
pub fn set_log(namespace: &Namespace<'_>, pod: &str, container: &str, log: &str) {
    LazyLock::force(&LOG_SERVER);
    let folder = SERVER.kubeconfig().with_file_name("containerLogs").join(namespace.name).join(pod);
    std::fs::create_dir_all(&folder).unwrap();
    let stamped: String = log.lines().flat_map(|line| ["2026-01-05T10:00:01.000000000Z ", line, "\n"]).collect();
    std::fs::write(folder.join(container), stamped).unwrap();
}

/// The manifest of a Deployment or a StatefulSet.
pub fn manifest(kind: &str, name: &str, replicas: u32) -> Value {
    let mut object = workload(name, json!({"replicas": replicas}));
    (object["apiVersion"], object["kind"]) = (json!("apps/v1"), json!(kind));
    object
}

/// The manifest of a Job that fails at its first failed pod.
pub fn job(name: &str) -> Value {
    let mut job = workload(name, json!({"backoffLimit": 0, "manualSelector": true}));
    (job["apiVersion"], job["kind"]) = (json!("batch/v1"), json!("Job"));
    job["spec"]["template"]["spec"]["restartPolicy"] = json!("Never");
    job["spec"]["template"]["metadata"]["labels"]["job-name"] = json!(name);
    job
}
