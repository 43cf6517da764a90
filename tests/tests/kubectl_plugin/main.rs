//! `kubectl whykilled` against a real API server and real controllers. The tests play the kubelet.

mod applied;
mod connecting;
mod following;
mod guest;
mod one_pod;
mod outages;
mod restarts;
mod rights;
mod rollouts;
mod survey;

use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::LazyLock;
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::rollout::{Namespace, exited, status, workload};

static SERVER: LazyLock<ApiServer> = LazyLock::new(|| {
    let server = ApiServer::start();
    server.start_controllers();
    server.create("/api/v1/nodes", &[json!({"metadata": {"name": "node-1"}})]);
    server
});

const LAST_WORDS: &str = "cannot reach the database with correct-horse\ncheck DB_HOST";

/// The plugin, running.
struct Plugin {
    child: Child,
    stderr: BufReader<ChildStderr>,
    said: String,
}

struct Finished {
    code: i32,
    said: String,
    stdout: String,
}

fn start_via(namespace: &Namespace<'_>, kubeconfig: &Path, arguments: &str) -> Plugin {
    let mut command = namespace.server.client(whykilled_tests::program("kubectl-whykilled"), kubeconfig);
    command.args(arguments.split(' ')).args(["-n", namespace.name]);
    // A test that goes wrong ends by this.
    if arguments.starts_with("wait") && !arguments.contains("--timeout") {
        command.args(["--timeout", "2m"]);
    }
    Plugin::spawn(&mut command)
}

/// `follow` around a shell script, once that has started. The script's stdin stays open until [`Plugin::ends`].
fn follow_via(namespace: &Namespace<'_>, kubeconfig: &Path, flags: &str, script: &str) -> Plugin {
    let mut command = namespace.server.client(whykilled_tests::program("kubectl-whykilled"), kubeconfig);
    command.args(["follow", "-n", namespace.name]).args(flags.split_whitespace()).stdin(Stdio::piped());
    let mut plugin = Plugin::spawn(command.args(["--", "sh", "-c", &format!("echo started >&2; {script}")]));
    plugin.until("started\n");
    plugin
}

fn follow(namespace: &Namespace<'_>, flags: &str, script: &str) -> Plugin {
    follow_via(namespace, &namespace.server.kubeconfig(), flags, script)
}

fn start(namespace: &Namespace<'_>, arguments: &str) -> Plugin {
    start_via(namespace, &namespace.server.kubeconfig(), arguments)
}

impl Plugin {
    fn spawn(command: &mut Command) -> Plugin {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Plugin { stderr: BufReader::new(child.stderr.take().unwrap()), child, said: String::new() }
    }

    fn until(&mut self, wanted: &str) -> &mut Plugin {
        while !self.said.contains(wanted) {
            assert_ne!(self.stderr.read_line(&mut self.said).unwrap(), 0, "it never said {wanted:?}:\n{}", self.said);
        }
        self
    }

    /// An end by a signal has the negative of its number as its `code`.
    fn ends(mut self, code: i32, wanted: &str) -> Finished {
        drop(self.child.stdin.take());
        while self.stderr.read_line(&mut self.said).unwrap() > 0 {}
        let output = self.child.wait_with_output().unwrap();
        let finished = Finished {
            code: output.status.code().unwrap_or_else(|| -output.status.signal().unwrap()),
            said: self.said,
            stdout: String::from_utf8(output.stdout).unwrap(),
        };
        let all = format!("{}{}", finished.said, finished.stdout);
        assert!(
            finished.code == code && all.contains(wanted),
            "wanted {code} and {wanted:?}, got {}:\n{all}",
            finished.code
        );
        assert!(!all.contains("correct-horse") && !all.contains('\x1b'), "{all}");
        finished
    }
}

impl Finished {
    fn last_line(&self) -> &str {
        self.said.lines().last().unwrap()
    }

    fn report(&self) -> Value {
        serde_json::from_str(self.stdout.lines().next().unwrap()).unwrap()
    }
}

/// A Deployment `web` whose one pod has no status yet.
fn pending_deployment(namespace: &Namespace<'_>) -> Vec<String> {
    namespace.create("deployments", workload("web", json!({"replicas": 1})));
    namespace.new_pods("web", 1)
}

fn new_image(tag: u32) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [{"name": "app", "image": format!("localhost/app:{tag}")}]}}}})
}

fn add_event(namespace: &Namespace<'_>, pod: &str, uid: &Value, reason: &str, message: &str) {
    let object = json!({"kind": "Pod", "namespace": namespace.name, "name": pod, "uid": uid});
    // A kubelet stamps each Event. This time is within the run that `exited` gives.
    let event = json!({"metadata": {"generateName": "event-"}, "involvedObject": object, "type": "Warning",
        "reason": reason, "message": message, "lastTimestamp": "2026-01-05T10:00:01Z"});
    namespace.create("events", event);
}

fn uid_of(namespace: &Namespace<'_>, pod: &str) -> Value {
    namespace.server.get(&namespace.path(&format!("pods/{pod}")))["metadata"]["uid"].clone()
}

fn job(name: &str, backoff_limit: u32) -> Value {
    let mut job = workload(name, json!({"backoffLimit": backoff_limit, "manualSelector": true}));
    job["spec"]["template"]["spec"]["restartPolicy"] = json!("Never");
    job
}

/// The status of a pod whose container has not started.
fn waiting(reason: &str, message: &str) -> Value {
    status("Pending", 0, json!({"waiting": {"reason": reason, "message": message}}), json!({}))
}

/// Lets the next pod of a Job end with this exit code and message.
fn end_attempt(namespace: &Namespace<'_>, job: &str, code: i32, message: &str) -> Vec<String> {
    let pods = namespace.new_pods(job, 1);
    let phase = if code == 0 { "Succeeded" } else { "Failed" };
    namespace.set(&pods, &status(phase, 0, exited(code, message), json!({})));
    pods
}
