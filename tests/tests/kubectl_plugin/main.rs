//! `kubectl whykilled` against a real API server and real controllers. The tests play the kubelet.

mod connecting;
mod guest;
mod one_pod;
mod outages;
mod rollouts;
mod survey;

use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStderr, Stdio};
use std::sync::LazyLock;
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::rollout::{Namespace, workload};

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
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    Plugin { stderr: BufReader::new(child.stderr.take().unwrap()), child, said: String::new() }
}

fn start(namespace: &Namespace<'_>, arguments: &str) -> Plugin {
    start_via(namespace, &namespace.server.kubeconfig(), arguments)
}

impl Plugin {
    fn until(&mut self, wanted: &str) -> &mut Plugin {
        while !self.said.contains(wanted) {
            assert_ne!(self.stderr.read_line(&mut self.said).unwrap(), 0, "it never said {wanted:?}:\n{}", self.said);
        }
        self
    }

    fn ends(mut self, code: i32, wanted: &str) -> Finished {
        while self.stderr.read_line(&mut self.said).unwrap() > 0 {}
        let output = self.child.wait_with_output().unwrap();
        let finished = Finished {
            code: output.status.code().unwrap(),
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
    fn report(&self) -> Value {
        serde_json::from_str(self.stdout.lines().next().unwrap()).unwrap()
    }
}

/// A Deployment `web` whose one pod has no status yet.
fn pending_deployment(namespace: &Namespace<'_>) -> Vec<String> {
    namespace.create("deployments", workload("web", json!({"replicas": 1})));
    namespace.new_pods("web", 1)
}
