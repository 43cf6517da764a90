//! Runs pods under a real kubelet in the lab's guest, and reads what became of them.

use crate::{program, repository};
use serde_json::Value;
use std::fs;
use std::process::Command;

/// The pods of one boot, as they were when it ended.
pub struct Pods {
    list: Value,
    logs: String,
}

/// Boots the guest, starts `manifests` as static pods, and stops when the jq `condition` holds for the pod list.
///
/// There are three images: `localhost/lab:1` has `/bin/sh`, `/bin/whykilled` and `/bin/workload`;
/// `localhost/whykilled:1` has only `/whykilled`; and `localhost/workload:1` has only `/workload`.
pub fn run_pods(manifests: &[String], condition: &str) -> Pods {
    boot(manifests, condition, None).0
}

/// Boots the guest with an API server too, and runs a bash script there with KUBECONFIG set.
/// Returns what that wrote to the file `answer`. The images are the same.
pub fn drive(script: &str) -> String {
    boot(&[], "the script's success", Some(script)).1
}

fn boot(manifests: &[String], condition: &str, script: Option<&str>) -> (Pods, String) {
    let share = tempfile::tempdir().expect("a scratch directory");
    let place = |path: String| {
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
    if let Some(script) = script {
        fs::write(place("drive".to_owned()), script).expect("a script");
    }
    let lab = repository().join("tests/lab");
    let mut guest = Command::new(lab.join("guest-run"));
    guest.args(["--mem", "3072", "--share"]).arg(share.path()).arg("--").arg(lab.join("kubelet-run"));
    let status = guest.arg(share.path()).arg(condition).status().expect("guest-run starts");
    let file =
        |name: &str| String::from_utf8_lossy(&fs::read(share.path().join(name)).unwrap_or_default()).into_owned();
    let pods = Pods { list: serde_json::from_str(&file("pods.json")).unwrap_or_default(), logs: file("logs.txt") };
    let statuses: Vec<String> =
        pods.items().map(|pod| format!("{} {}", pod["metadata"]["name"], pod["status"])).collect();
    assert!(status.success(), "{condition} never held:\n{}\n{}", statuses.join("\n"), pods.logs);
    (pods, file("answer"))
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
