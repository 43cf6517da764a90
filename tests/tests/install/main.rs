//! Each way to install whykilled, followed by real work with the result in a clean folder.
//!
//! What is not the static build uses the dev profile and the workspace's target directory, to reuse their builds.

mod arm64;
mod cargo;
mod github;
mod image;
mod krew;
mod release;

use serde_json::Value;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::manual::Page;
use whykilled_tests::rollout::{Namespace, crashing, pod};
use whykilled_tests::{repository, workload};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn target_dir() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

/// Held while building: one build replaces the programs that another is about to copy.
fn building() -> MutexGuard<'static, ()> {
    static BUILDING: Mutex<()> = Mutex::new(());
    BUILDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a script in `directory`, and returns its stdout. `$REPOSITORY` is the checkout.
#[track_caller]
fn bash(directory: &Path, script: &str) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-euo", "pipefail", "-c", script]).current_dir(directory);
    let output = bash.env("REPOSITORY", repository()).env("CARGO_TARGET_DIR", target_dir()).output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    println!("$ {script}\n{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{}\n{stdout}", output.status);
    stdout
}

/// Runs a script as root in the lab's guest, in `directory`, which alone it can write to for good.
#[track_caller]
fn in_guest(variables: &str, options: &str, directory: &Path, script: &str) {
    std::fs::write(directory.join("script.sh"), script).unwrap();
    let command = "env REPOSITORY=\"$REPOSITORY\" bash -euo pipefail script.sh >&2";
    bash(directory, &format!("{variables} \"$REPOSITORY/tests/lab/guest-run\" {options} --share . -- {command}"));
}

/// The block of commands with these words in a page of the manual.
fn documented(page: &str, words: &str) -> String {
    Page::read(page).block_with(words).unwrap().commands().trim_end().to_owned()
}

/// The whykilled in `bin` stops a run that goes over its limit, and explains its own report.
fn assert_diagnoses_a_run(bin: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let whykilled = |arguments: &str| {
        let mut command = Command::new("whykilled");
        command.env_clear().env("PATH", bin).env("WHYKILLED_TERMINATION_LOG", "/dev/null").current_dir(&folder);
        command.args(arguments.split(' ')).output().unwrap()
    };
    std::fs::copy(workload(), folder.path().join("hog")).unwrap();
    let ran = whykilled("run --enforce guard --memory 40Mi --report run.json --html run.html -- ./hog grow 400 200");
    assert!(String::from_utf8_lossy(&ran.stderr).contains("40 MiB") && !ran.status.success(), "{ran:?}");
    assert!(std::fs::read_to_string(folder.path().join("run.html")).unwrap().contains("<svg"));
    let report: Value = serde_json::from_slice(&whykilled("explain --json run.json").stdout).unwrap();
    assert!(report["cause"] == "memory_guard" && report["victim"]["name"] == "hog", "{report}");
}

/// kubectl finds the plugin in `bin`, which diagnoses a pod of a real API server.
fn assert_diagnoses_a_pod(bin: &Path) {
    static SERVER: LazyLock<ApiServer> = LazyLock::new(|| {
        let server = ApiServer::start();
        let namespace = Namespace::new(&server, "shop");
        namespace.create("pods", pod("web", "web"));
        namespace.set(&["web".to_owned()], &crashing(3, "DB_HOST is not set"));
        server
    });
    let mut kubectl = SERVER.client(bash(bin, "command -v kubectl").trim(), &SERVER.kubeconfig());
    kubectl.env("PATH", bin).current_dir("/").args(["whykilled", "pod", "web", "-n", "shop", "--json"]);
    let output = kubectl.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(report["cause"] == "program_error" && report.to_string().contains("DB_HOST is not set"), "{report}");
}
