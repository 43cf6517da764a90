//! Examples that read the state and the logs of pods.

use crate::cluster::{SERVER, SHOP, job, manifest, pod_with_log, set_log};
use serde_json::{Value, json};
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::manual::{MEASUREMENTS, POD_NAMES, example};
use whykilled_tests::population::{self, ago, this_minute};
use whykilled_tests::rollout::{Namespace, crashing, exited, pod, ready, status};
use whykilled_tests::{Run, repository};

/// How long ago something happened, which grows while the test runs.
const AGES: &str = r"[0-9]+m ago";

fn add_pod(namespace: &Namespace<'_>, pod: Value, status: &Value) {
    let name = pod["metadata"]["name"].as_str().unwrap().to_owned();
    namespace.create("pods", pod);
    namespace.set(&[name], status);
}

/// What whykilled logs when a program crashes in a limit of 64 MiB.
fn crash_report(format: &str) -> String {
    let run = Run::with(&format!("--log-format {format} --enforce guard --memory 64Mi"));
    run.after("PATH=${W%/*}:$PATH; ulimit -c 0").command("workload hold 1 sleep 0.1 segv").stderr
}

#[test]
fn an_oom_killed_pod_is_explained_with_the_plugin_and_without() {
    let mut killed = crashing(3, "");
    killed["status"]["containerStatuses"][0]["lastState"] = exited(137, "");
    killed["status"]["containerStatuses"][0]["lastState"]["terminated"]["reason"] = json!("OOMKilled");
    add_pod(&SHOP, pod("web-0", "killed"), &killed);
    for each in [example("docs/start.md", "kubectl whykilled pod"), example("docs/explain.md", "kubectl get pod")] {
        each.in_cluster(&SHOP).succeeds().printed("killed by the kernel");
    }
}

#[test]
fn a_context_is_chosen() {
    add_pod(&SHOP, pod("web-5d9c7-x2x4q", "staged"), &ready());
    let staging = example("docs/connecting.md", "--context").in_cluster(&SHOP);
    let staging = staging.after("kubectl config rename-context lab staging; kubectl config unset current-context");
    staging.succeeds().printed("is running");
}

#[test]
fn a_traceback_is_read_from_the_log() {
    set_log(
        &SHOP,
        "web",
        "app",
        &std::fs::read_to_string(repository().join("fixtures/crash-logs/python.txt")).unwrap(),
    );
    add_pod(&SHOP, pod_with_log("web"), &crashing(334, ""));
    example("docs/pod.md", "pod web").in_cluster(&SHOP).succeeds();
}

#[test]
fn a_report_is_found_in_the_log_of_a_running_pod() {
    let namespace = Namespace { server: &SERVER, name: "default" };
    set_log(&namespace, "operator", "app", &crash_report("text"));
    add_pod(&namespace, pod_with_log("operator"), &ready());
    let found = example("docs/pod.md", "pod operator").in_cluster(&namespace);
    // The page's crash was in a container. Ours is under the guard, and waits to be measured.
    found.varying("hold 1 sleep 0.1|kept by the guard").varying(MEASUREMENTS).succeeds();
}

#[test]
fn the_log_of_a_pulumi_workspace_is_shown() {
    let (namespace, mut workspace) = (Namespace::new(&SERVER, "pulumi"), pod_with_log("app-workspace-0"));
    workspace["spec"]["containers"][0]["name"] = json!("pulumi");
    set_log(&namespace, "app-workspace-0", "pulumi", &crash_report("text"));
    namespace.create("pods", workspace);
    example("docs/operators.md", "kubectl logs").in_cluster(&namespace).succeeds().printed("SIGSEGV");
}

#[test]
fn the_sidecars_log_is_explained() {
    let (namespace, mut app) = (Namespace::new(&SERVER, "sidecar"), manifest("Deployment", "app", 1));
    app["spec"]["template"]["spec"]["nodeName"] = json!("logs");
    app["spec"]["template"]["spec"]["initContainers"] =
        json!([{"name": "whykilled", "image": "whykilled:0.1.0", "restartPolicy": "Always"}]);
    namespace.create("deployments", app);
    set_log(&namespace, &namespace.new_pods("app", 1)[0], "whykilled", &crash_report("json"));
    let explained = example("docs/sidecar.md", "kubectl logs").in_cluster(&namespace).succeeds();
    explained.printed("whykilled: workload crashed with SIGSEGV");
}

#[test]
fn a_cronjob_and_two_workloads_with_no_problem() {
    SERVER.kubectl(&["create", "cronjob", "nightly", "--image=app:1", "--schedule=0 0 31 2 *", "-n", SHOP.name]);
    for (minutes_ago, message) in [(30, "could not connect"), (20, "could not connect"), (10, "migration failed")] {
        let (name, mut state) = (format!("nightly-{}", this_minute() - minutes_ago), exited(1, message));
        state["terminated"]["finishedAt"] = json!(ago(minutes_ago * 60));
        SHOP.create("jobs", job(&name));
        SHOP.set(&SHOP.new_pods(&name, 1), &status("Failed", 0, state, json!({})));
    }
    SHOP.create("deployments", manifest("Deployment", "idle", 0));
    SHOP.create("statefulsets", manifest("StatefulSet", "db", 1));
    SHOP.set(&SHOP.new_pods("db", 1), &ready());
    example("docs/pods.md", "cronjob/nightly").in_cluster(&SHOP).varying(POD_NAMES).varying(AGES).succeeds();
}

#[test]
fn a_whole_cluster_is_surveyed() {
    let server = ApiServer::start();
    population::create(&server, 520, 3);
    // Of rows that are otherwise equal, the one with the latest death is first. These are the rows that the page shows.
    for (namespace, app, state) in [("team-00", "checkout", "lastState"), ("team-19", "invoices", "state")] {
        let namespace = Namespace { server: &server, name: namespace };
        let mut pod = server.get(&namespace.path(&format!("pods?labelSelector=app%3D{app}")))["items"][0].take();
        pod["status"]["containerStatuses"][0][state]["terminated"]["finishedAt"] = json!(ago(600));
        namespace.set(&[pod["metadata"]["name"].as_str().unwrap().to_owned()], &json!({"status": pod["status"]}));
    }
    let default = Namespace { server: &server, name: "default" };
    let no_nodes = "warning: The log could not be read: .*";
    example("docs/pods.md", "pods -A").in_cluster(&default).varying(AGES).varying(no_nodes).succeeds();
    example("docs/kubectl-plugin.md", "pods -A").in_cluster(&default).succeeds().printed("12 problems");
}
