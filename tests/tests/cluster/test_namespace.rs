//! One test's part of the cluster, and the workloads that it puts there.

use crate::CLUSTER;
use crate::process::Process;
use serde_json::{Value, json};
use std::any::Any;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{PoisonError, RwLock};
use std::time::Instant;
use whykilled_tests::program;

static NODE: RwLock<()> = RwLock::new(());

/// A namespace, and a directory that its containers see as `/case`. Dropping it deletes the pods.
pub struct TestNamespace {
    pub namespace: &'static str,
    pub directory: PathBuf,
    pods: Process,
    _hold_on_node: Box<dyn Any>,
}

impl TestNamespace {
    pub fn new(namespace: &'static str) -> TestNamespace {
        TestNamespace::holding(namespace, Box::new(NODE.read().unwrap_or_else(PoisonError::into_inner)))
    }

    /// For a test that needs a log. The plugin waits only seconds for one, and an emulated kubelet that is starting
    /// other pods can take longer.
    pub fn alone(namespace: &'static str) -> TestNamespace {
        TestNamespace::holding(namespace, Box::new(NODE.write().unwrap_or_else(PoisonError::into_inner)))
    }

    fn holding(namespace: &'static str, hold: Box<dyn Any>) -> TestNamespace {
        CLUSTER.server.create_namespace(namespace);
        let directory = CLUSTER.node.share().join(namespace);
        std::fs::create_dir(&directory).unwrap();
        TestNamespace { namespace, directory, pods: watch(namespace, "pods"), _hold_on_node: hold }
    }

    /// Runs kubectl in the namespace, and returns what it printed.
    pub fn kubectl(&self, arguments: &str) -> String {
        CLUSTER.server.kubectl(&arguments.split(' ').chain(["-n", self.namespace]).collect::<Vec<_>>())
    }

    /// `kubectl whykilled ARGUMENTS` in the namespace.
    pub fn plugin(&self, arguments: &str) -> Command {
        let mut command = kubectl(&format!("whykilled {arguments} -n {}", self.namespace));
        let plugin = program("kubectl-whykilled");
        command.env("PATH", format!("{}:{}", plugin.parent().unwrap().display(), std::env::var("PATH").unwrap()));
        command
    }

    pub fn wait(&self, arguments: &str) -> Process {
        Process::start(&mut self.plugin(&format!("wait {arguments}")))
    }

    /// Waits until the JSON of a pod has had all of `parts`, and says when it first did.
    #[track_caller]
    pub fn until_a_pod_has(&mut self, parts: &[&str]) -> Instant {
        self.pods.stdout.until(parts)
    }

    /// Writes a file of the directory, and returns its path.
    pub fn write(&self, name: &str, object: &Value) -> String {
        let path = self.directory.join(name);
        std::fs::write(&path, object.to_string()).unwrap();
        path.display().to_string()
    }

    /// Lets one run of a container go past `GATE`.
    pub fn open_gate(&self) {
        std::fs::write(self.directory.join("go"), "").unwrap();
    }

    pub fn create(&self, object: &Value) {
        self.kubectl(&format!("create -f {}", self.write("object.json", object)));
    }

    /// The spec of a pod whose one container runs `script`.
    pub fn pod(&self, script: &str) -> Value {
        let container = json!({
            "name": "app", "image": "localhost/lab:1", "command": ["sh", "-c", script],
            "volumeMounts": [{"name": "case", "mountPath": "/case"}],
        });
        json!({
            "hostNetwork": true, "terminationGracePeriodSeconds": 1, "containers": [container],
            "volumes": [{"name": "case", "hostPath": {"path": self.directory}}],
        })
    }
}

impl Drop for TestNamespace {
    fn drop(&mut self) {
        let run = |arguments: &str| kubectl(arguments).args(["-n", self.namespace]).output().unwrap().stdout;
        if std::thread::panicking() {
            println!("{}", String::from_utf8_lossy(&run("get deployments,jobs,pods,events")));
        }
        // Deleting the namespace would leave its pods at work for some seconds more.
        run("delete deployments,cronjobs,jobs,pods --all --wait=false");
    }
}

/// Prints each state of each such object as a line of JSON.
pub fn watch(namespace: &str, resource: &str) -> Process {
    Process::start(kubectl(r"get --watch -o jsonpath={@}{'\n'}").args([resource, "-n", namespace]))
}

fn kubectl(arguments: &str) -> Command {
    let mut command = CLUSTER.server.client("kubectl", &CLUSTER.server.kubeconfig());
    command.args(arguments.split(' '));
    command
}

/// A script that stays up.
pub const HEALTHY: &str = "exec sleep 3600";

/// A step of a script that waits for `TestNamespace::open_gate`.
pub const GATE: &str = "until [ -e /case/go ]; do sleep 1; done; rm /case/go";

/// A script that fails, and leaves its message in the pod's status as well as in its log.
pub fn failing(code: u8, message: &str) -> String {
    format!("echo 'error: {message}' | tee /dev/termination-log; exit {code}")
}

pub fn deployment(name: &str, pod: Value) -> Value {
    let labels = json!({"app": name});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

/// Keeps the first container from being ready in the moment before it fails.
pub fn never_ready(mut pod: Value) -> Value {
    pod["containers"][0]["readinessProbe"] = json!({"exec": {"command": ["workload"]}, "initialDelaySeconds": 3600});
    pod
}
