//! Examples that wait for workloads, or follow real Helm.

use crate::cluster::{SERVER, SHOP, job, manifest};
use serde_json::{Value, json};
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::manual::{Example, MEASUREMENTS, POD_NAMES, example};
use whykilled_tests::rollout::{Namespace, crashing, exited, ready, status};

/// A chart in `chart` that installs one object.
pub fn with_chart(example: Example, object: &Value) -> Example {
    example
        .file("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
        .file("chart/templates/object.yaml", format!("{object:#}"))
}

#[test]
fn a_crash_loop_ends_the_wait() {
    const LAST_WORDS: &str = "cannot reach the database with correct-horse\ncheck DB_HOST";
    SHOP.create("deployments", manifest("Deployment", "web", 3));
    let pods = SHOP.new_pods("web", 3);
    SHOP.set(&pods, &crashing(1, LAST_WORDS));
    SERVER.get_until(&SHOP.path("deployments/web"), |web| (web["status"]["updatedReplicas"] == 3).then_some(()));
    let wait = example("docs/wait.md", "deploy/web -n shop").in_cluster(&SHOP);
    let wait = wait.varying(POD_NAMES).start();
    wait.until("output", "check DB_HOST");
    SHOP.set(&pods, &crashing(3, LAST_WORDS));
    wait.fails_with(&[1]);
}

#[test]
fn each_way_to_name_what_to_wait_for() {
    let (namespace, mut web) = (Namespace::new(&SERVER, "targets"), manifest("Deployment", "web", 1));
    web["metadata"]["labels"] = json!({"app.kubernetes.io/instance": "web"});
    let waits = example("docs/wait.md", "wait -k")
        .in_cluster(&namespace)
        .file("manifests/web.json", web.to_string())
        .file("manifests/db.json", manifest("StatefulSet", "db", 1).to_string())
        .file("manifests/migrate.json", job("migrate").to_string())
        .file("overlays/prod/web.json", web.to_string())
        .file("overlays/prod/kustomization.yaml", "resources: [web.json]")
        .after("kubectl apply -f manifests/")
        .start();
    namespace.set(&namespace.new_pods("web", 1), &ready());
    namespace.set(&namespace.new_pods("db", 1), &ready());
    namespace.set(&namespace.new_pods("migrate", 1), &status("Succeeded", 0, exited(0, ""), json!({})));
    waits.fails_with(&[]).printed("job/migrate is ready");
}

#[test]
fn a_failed_hook_is_explained() {
    // A server of its own, since `follow` would also speak of what the other tests do in `shop`.
    let server = ApiServer::start();
    server.start_controllers();
    let (shop, mut hook) = (Namespace::new(&server, "shop"), job("migrate"));
    hook["metadata"]["annotations"] =
        json!({"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-failed"});
    let container = &mut hook["spec"]["template"]["spec"]["containers"][0];
    (container["name"], container["resources"]) = (json!("migrate"), json!({"limits": {"memory": "64Mi"}}));
    let follow = with_chart(example("docs/follow.md", "shop ./chart"), &hook);
    let follow = follow.in_cluster(&Namespace { server: &server, name: "default" });
    let follow = follow.varying(POD_NAMES).varying(MEASUREMENTS).start();
    // The Job fails, and Helm with it, only once the pod's phase says so. That keeps the order of the lines.
    let mut failed = status("Running", 0, exited(3, "error: column price already exists"), json!({}));
    failed["status"]["containerStatuses"][0]["name"] = json!("migrate");
    let pods = shop.new_pods("migrate", 1);
    shop.set(&pods, &failed);
    follow.until("output", "last said");
    shop.set(&pods, &json!({"status": {"phase": "Failed"}}));
    follow.fails_with(&[1]);
}

#[test]
fn a_release_that_comes_up_is_left_alone() {
    let namespace = Namespace::new(&SERVER, "healthy-release");
    let follow = with_chart(example("docs/start.md", "whykilled follow"), &manifest("Deployment", "web", 1));
    let follow = follow.in_cluster(&namespace).start();
    namespace.set(&namespace.new_pods("web", 1), &ready());
    follow.fails_with(&[]).printed("STATUS: deployed");
}

#[test]
fn a_release_that_cannot_come_up_is_interrupted() {
    let namespace = Namespace::new(&SERVER, "failing-release");
    let follow = with_chart(example("docs/follow.md", "--fail-fast"), &manifest("Deployment", "web", 1));
    let follow = follow.in_cluster(&namespace).start();
    namespace.set(&namespace.new_pods("web", 1), &crashing(3, "DB_HOST is not set"));
    follow.fails_with(&[1]).printed("DB_HOST is not set");
}
