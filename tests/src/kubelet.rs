//! Runs pods under a real kubelet in the lab's guest, and reads what became of them.

use crate::apiserver::{ApiServer, free_ports};
use crate::{program, repository};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// Only a test that has gone wrong waits this long.
const PATIENCE: Duration = Duration::from_secs(780);

/// A guest with a kubelet. Dropping it ends the guest.
///
/// There are three images: `localhost/lab:1` has `/bin/sh`, `/bin/whykilled` and `/bin/workload`;
/// `localhost/whykilled:1` has only `/whykilled`; and `localhost/workload:1` has only `/workload`.
pub struct Node {
    guest: Child,
    share: TempDir,
}

/// The pods of one boot, as they were when it ended.
pub struct Pods {
    list: Value,
    logs: String,
}

/// Boots a node, starts `manifests` as static pods, and stops when each has succeeded or failed.
pub fn run_pods(manifests: &[String]) -> Pods {
    let mut node = Node::boot(manifests, None, "");
    let mut pods = Pods { list: Value::Null, logs: String::new() };
    let have_ended = node.runs_until(|share| {
        pods.list = serde_json::from_str(&read(share, "pods.json")).unwrap_or_default();
        let phases = pods.items().map(|pod| &pod["status"]["phase"]);
        phases.filter(|phase| *phase == "Succeeded" || *phase == "Failed").count() == manifests.len()
    });
    pods.logs = node.stop();
    let statuses: Vec<String> =
        pods.items().map(|pod| format!("{} {}", pod["metadata"]["name"], pod["status"])).collect();
    // The node is then at fault, and a test's own assertion would not say how.
    let unstarted: Vec<&String> =
        statuses.iter().filter(|status| status.contains(r#""reason":"StartError""#)).collect();
    unstarted.iter().for_each(|status| eprintln!("a container did not start: {status}"));
    assert!(have_ended, "not every pod ended:\n{}\n{}", statuses.join("\n"), pods.logs);
    pods
}

impl Node {
    /// Boots a node that joins `server` under the name `localhost`.
    pub fn join(server: &ApiServer) -> Node {
        Node::join_with(server, "")
    }

    /// The same, with further lines for the kubelet's configuration.
    pub fn join_with(server: &ApiServer, configuration: &str) -> Node {
        Node::boot(&[], Some(server), configuration)
    }

    /// A directory that the guest sees at the same path.
    pub fn share(&self) -> &Path {
        self.share.path()
    }

    /// Polls until `condition` holds, and fails the test if it never does.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        assert!(self.runs_until(|_| condition()), "gave up waiting for {what}:\n{}", self.stop());
    }

    fn boot(manifests: &[String], server: Option<&ApiServer>, configuration: &str) -> Node {
        // A guest ends when its directory is removed. So it ends with its server, even if it is never dropped.
        let parent = server.map_or_else(std::env::temp_dir, |server| server.directory().to_owned());
        let share = tempfile::tempdir_in(parent).expect("a scratch directory");
        let place = |path: String| -> PathBuf {
            let path = share.path().join(path);
            fs::create_dir_all(path.parent().expect("a parent")).expect("a scratch directory");
            path
        };
        for name in ["whykilled", "workload"] {
            for path in [format!("bin/{name}"), format!("images/{name}/{name}")] {
                fs::copy(program(name), place(path)).expect("a copy of the static build");
            }
        }
        for (index, manifest) in manifests.iter().enumerate() {
            // The lab has no pod network.
            let manifest = manifest.replacen("\nspec:\n", "\nspec:\n  hostNetwork: true\n", 1);
            fs::write(place(format!("pods/{index}.yaml")), manifest).expect("a manifest");
        }
        let mut guest = Command::new(repository().join("tests/lab/kubelet-run"));
        if let Some(server) = server {
            let [port] = free_ports();
            guest.env("KUBECONFIG", server.kubeconfig()).env("NODE_PORT", port.to_string());
        }
        Node { guest: guest.arg(share.path()).arg(configuration).spawn().expect("kubelet-run starts"), share }
    }

    /// Whether `condition` came to hold before the guest or our patience ended.
    fn runs_until(&mut self, mut condition: impl FnMut(&Path) -> bool) -> bool {
        let started = Instant::now();
        while !condition(self.share.path()) {
            if started.elapsed() > PATIENCE || self.guest.try_wait().expect("it is our child").is_some() {
                return false;
            }
            std::thread::sleep(Duration::from_millis(500));
        }
        true
    }

    /// Ends the guest, and returns the containers' logs.
    fn stop(&mut self) -> String {
        fs::write(self.share().join("stop"), "").expect("a scratch directory");
        self.guest.wait().expect("it is our child");
        read(self.share(), "logs.txt")
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.stop();
    }
}

fn read(share: &Path, name: &str) -> String {
    String::from_utf8_lossy(&fs::read(share.join(name)).unwrap_or_default()).into_owned()
}

impl Pods {
    fn items(&self) -> impl Iterator<Item = &Value> {
        self.list["items"].as_array().into_iter().flatten()
    }

    /// The status of a pod. The kubelet adds its node's name to that of a static pod.
    pub fn status(&self, pod: &str) -> &Value {
        let found = self.items().find(|item| item["metadata"]["name"] == format!("{pod}-guest"));
        &found.unwrap_or_else(|| panic!("no pod {pod}"))["status"]
    }

    /// The last hundred lines of each run of a container that the kubelet still has, oldest first.
    pub fn logs(&self, pod: &str, container: &str) -> String {
        let is_wanted = |file: &&str| {
            let path = file.lines().next().unwrap_or_default();
            path.contains(&format!("_{pod}-guest_")) && path.contains(&format!("/{container}/"))
        };
        let lines = self.logs.split("==> ").filter(is_wanted).flat_map(|file| file.lines().skip(1));
        // Each line starts with its time, its stream and whether it is whole.
        lines.filter_map(|line| line.splitn(4, ' ').nth(3)).map(|line| format!("{line}\n")).collect()
    }
}
