//! A real etcd and kube-apiserver on loopback, for tests and benchmarks. It needs the lab's tools on PATH.

use serde_json::{Value, json};
use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Takes orders on stdin, and ends all that it started when stdin closes, however the test ends.
const KEEPER: &str = r#"
. "$1/apiserver.sh"
. "$1/control-plane.sh"
trap 'kill -9 $API_PID $ETCD_PID $CONTROLLERS_PID $SCHEDULER_PID 2>/dev/null; wait 2>/dev/null; rm -rf "$API_DIR"' EXIT
start_apiserver "${@:2}" >&2 || exit
echo done
while read -r order flag; do
    case $order in
        stop) kill -9 "$API_PID"; wait "$API_PID" 2>/dev/null ;;
        start) start_kube_apiserver "${@:3}" >&2 || exit ;;
        controllers)
            kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
                --controllers deployment,replicaset,statefulset,daemonset,job >"$2/controllers.log" 2>&1 &
            CONTROLLERS_PID=$! ;;
        control-plane) start_control_plane "$flag" >&2 || exit ;;
    esac
    echo done
done
"#;

/// Different ports of loopback that nothing listens on.
pub(crate) fn free_ports<const COUNT: usize>() -> [u16; COUNT] {
    [(); COUNT].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|free| free.local_addr().unwrap().port())
}

/// The running servers. Dropping it ends them.
pub struct ApiServer {
    directory: PathBuf,
    port: u16,
    keeper: Mutex<(Child, BufReader<ChildStdout>)>,
}

impl ApiServer {
    /// Starts them on free ports, and waits until they are ready.
    pub fn start() -> ApiServer {
        ApiServer::start_with(&[])
    }

    /// The same, with further flags for kube-apiserver.
    pub fn start_with(flags: &[&str]) -> ApiServer {
        let directory = tempfile::tempdir().unwrap().keep();
        let ports: [u16; 3] = free_ports();
        let mut keeper = Command::new("bash")
            .args(["-c", KEEPER, "keeper", concat!(env!("CARGO_MANIFEST_DIR"), "/lab")])
            .arg(&directory)
            .args(flags)
            .envs(["API_PORT", "ETCD_PORT", "PEER_PORT"].into_iter().zip(ports.map(|port| port.to_string())))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(keeper.stdout.take().unwrap());
        let server = ApiServer { directory, port: ports[0], keeper: Mutex::new((keeper, answers)) };
        server.order(None);
        server
    }

    /// Starts a whole control plane, with the scheduler and all controllers. `gates` is as for `--feature-gates`.
    pub fn start_control_plane(gates: &str) -> ApiServer {
        let flag = format!("--feature-gates={gates}");
        let server = ApiServer::start_with(&[&flag]);
        server.order(Some(&format!("control-plane {flag}")));
        server
    }

    fn order(&self, order: Option<&str>) {
        let (keeper, answers) = &mut *self.keeper.lock().unwrap();
        if let Some(order) = order {
            writeln!(keeper.stdin.as_ref().unwrap(), "{order}").unwrap();
        }
        let mut answer = String::new();
        answers.read_line(&mut answer).unwrap();
        assert_eq!(answer, "done\n", "the API server did not start: are the lab's tools on PATH?");
    }

    /// Adds the real controllers of Deployments, ReplicaSets, StatefulSets, DaemonSets and Jobs.
    /// There is no scheduler and no kubelet, so pods stay pending until a test sets their status.
    pub fn start_controllers(&self) {
        self.order(Some("controllers"));
    }

    /// Kills kube-apiserver, calls `meanwhile`, and starts it again on the same data.
    pub fn restart(&self, meanwhile: impl FnOnce()) {
        self.order(Some("stop"));
        meanwhile();
        self.order(Some("start"));
    }

    /// The port of the API server.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// A directory that is removed when the servers end, however the test does.
    pub(crate) fn directory(&self) -> &Path {
        &self.directory
    }

    /// A kubeconfig of an administrator.
    pub fn kubeconfig(&self) -> PathBuf {
        self.directory.join("kubeconfig")
    }

    /// The same, for reaching the server through a relay on this port.
    pub fn kubeconfig_via(&self, port: u16) -> PathBuf {
        let path = self.directory.join(format!("kubeconfig-{port}"));
        let direct = std::fs::read_to_string(self.kubeconfig()).unwrap();
        std::fs::write(&path, direct.replace(&format!("127.0.0.1:{}", self.port), &format!("127.0.0.1:{port}")))
            .unwrap();
        path
    }

    /// Reads an object or a list.
    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, "application/json", &[String::new()]).remove(0)
    }

    /// Creates objects in the collection at `path`, several at a time.
    pub fn create(&self, path: &str, objects: &[Value]) {
        self.send("POST", path, "application/json", &objects.iter().map(Value::to_string).collect::<Vec<_>>());
    }

    /// Creates a namespace.
    pub fn create_namespace(&self, name: &str) {
        self.create("/api/v1/namespaces", &[json!({"metadata": {"name": name}})]);
    }

    /// Applies a merge patch. End `path` in `/status` to act as a controller or a kubelet.
    pub fn patch(&self, path: &str, patch: &Value) {
        self.send("PATCH", path, "application/merge-patch+json", &[patch.to_string()]);
    }

    /// Deletes an object.
    pub fn delete(&self, path: &str) {
        self.send("DELETE", path, "application/json", &[String::new()]);
    }

    /// Reads `path` until `wanted` makes something of it.
    pub fn get_until<T>(&self, path: &str, wanted: impl Fn(&Value) -> Option<T>) -> T {
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            let value = self.get(path);
            if let Some(found) = wanted(&value) {
                return found;
            }
            assert!(Instant::now() < deadline, "{path} never became what was wanted: {value:#}");
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Runs kubectl as an administrator, and returns what it printed.
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        let output = self.client("kubectl", &self.kubeconfig()).args(arguments).output().unwrap();
        assert!(output.status.success(), "kubectl {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// A program that sees this kubeconfig, and nothing else of the environment but PATH.
    pub fn client(&self, program: impl AsRef<Path>, kubeconfig: &Path) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", &self.directory).env("KUBECONFIG", kubeconfig).stdin(Stdio::null());
        command
    }

    /// One request for each body, through one curl. Any refusal is a panic.
    fn send(&self, method: &str, path: &str, content_type: &str, bodies: &[String]) -> Vec<Value> {
        let token = std::fs::read_to_string(self.directory.join("token")).unwrap();
        let answers = tempfile::tempdir_in(&self.directory).unwrap();
        let mut config = String::from("parallel\nparallel-max = 8\n");
        for (index, body) in bodies.iter().enumerate() {
            let options = [
                ("url", format!("https://127.0.0.1:{}{path}", self.port)),
                ("request", method.to_owned()),
                ("cacert", self.directory.join("cert.pem").display().to_string()),
                ("header", format!("Authorization: Bearer {}", token.trim())),
                ("header", format!("Content-Type: {content_type}")),
                ("data-binary", body.clone()),
                ("output", answers.path().join(index.to_string()).display().to_string()),
            ];
            config += if index == 0 { "" } else { "next\n" };
            options
                .iter()
                .filter(|(_, value)| !value.is_empty())
                .for_each(|(name, value)| writeln!(config, "{name} = {}", json!(value)).unwrap());
        }
        let config_path = answers.path().join("config");
        std::fs::write(&config_path, config).unwrap();
        let output = self
            .client("curl", &self.kubeconfig())
            .args(["--no-progress-meter", "--config"])
            .arg(config_path)
            .output()
            .unwrap();
        assert!(output.status.success(), "{method} {path}: {}", String::from_utf8_lossy(&output.stderr));
        let read = |index: usize| {
            let answer: Value =
                serde_json::from_slice(&std::fs::read(answers.path().join(index.to_string())).unwrap()).unwrap();
            assert_ne!(answer["status"], "Failure", "{method} {path}: {}", answer["message"]);
            answer
        };
        (0..bodies.len()).map(read).collect()
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        if let Ok((keeper, _)) = self.keeper.get_mut() {
            // Waiting closes its stdin first.
            let _ = keeper.wait();
        }
    }
}
