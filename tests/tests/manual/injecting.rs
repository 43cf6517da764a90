//! Examples that put the sidecar, its monitoring or the example operator into a cluster.

use crate::cluster::{SERVER, manifest};
use crate::rollouts::with_chart;
use serde_json::json;
use whykilled_tests::installers::lab_file;
use whykilled_tests::manual::{Example, example};
use whykilled_tests::rollout::{Namespace, ready};
use whykilled_tests::{program, repository, wait_until};

const IMAGE: &str = "registry.example.com/whykilled:0.1.0";

fn with_manifests(example: Example) -> Example {
    example.file("manifests/app.json", manifest("Deployment", "app", 1).to_string())
}

fn in_manifests_folder(example: Example) -> Example {
    example.after(&format!("cd '{}/docs/manifests'", repository().display()))
}

/// Defines a kind of another project's operator. Its schema is not in the lab, so any content is accepted.
fn define(group: &str, version: &str, kind: &str, scope: &str) {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = json!([{"name": version, "served": true, "storage": true, "schema": schema}]);
    let spec = json!({"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions});
    let definition = json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": spec});
    SERVER.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &[definition]);
    wait_until(kind, || {
        SERVER.client("kubectl", &SERVER.kubeconfig()).args(["get", &plural]).output().unwrap().status.success()
    });
}

#[test]
fn manifests_and_a_chart_are_injected() {
    with_manifests(example("docs/start.md", "whykilled inject")).succeeds().printed(IMAGE);
    let check = example("docs/inject.md", "helm template").link("bin/helm", lab_file("helm3/bin/helm"));
    with_chart(check, &manifest("Deployment", "app", 1)).succeeds();
}

#[test]
fn a_new_deployment_gets_the_sidecar() {
    let namespace = Namespace::new(&SERVER, "new");
    with_manifests(example("docs/inject.md", "manifests/ | kubectl")).in_cluster(&namespace).succeeds();
    assert!(SERVER.get(&namespace.path("deployments/app"))["spec"].to_string().contains(IMAGE));
}

#[test]
fn a_running_deployment_gets_the_sidecar() {
    let namespace = Namespace::new(&SERVER, "running");
    namespace.create("deployments", manifest("Deployment", "app", 1));
    namespace.set(&namespace.new_pods("app", 1), &ready());
    // `apply` is refused if the controller changes the Deployment after `get`.
    SERVER.get_until(&namespace.path("deployments/app"), |app| app.to_string().find("NewReplicaSetAvailable"));
    example("docs/inject.md", "kubectl get deployments").in_cluster(&namespace).succeeds();
    assert!(SERVER.get(&namespace.path("deployments/app"))["spec"].to_string().contains(IMAGE));
}

#[test]
fn crossplanes_runtime_config_gets_the_sidecar() {
    const CONFIGS: &str = "/apis/pkg.crossplane.io/v1beta1/deploymentruntimeconfigs";
    define("pkg.crossplane.io", "v1beta1", "DeploymentRuntimeConfig", "Cluster");
    let (version, kind) = ("pkg.crossplane.io/v1beta1", "DeploymentRuntimeConfig");
    SERVER
        .create(CONFIGS, &[json!({"apiVersion": version, "kind": kind, "metadata": {"name": "default"}, "spec": {}})]);
    let namespace = Namespace::new(&SERVER, "crossplane");
    example("docs/inject.md", "deploymentruntimeconfig").in_cluster(&namespace).succeeds();
    assert!(SERVER.get(&format!("{CONFIGS}/default"))["spec"].to_string().contains(IMAGE));
}

#[test]
fn the_admission_policy_adds_the_sidecar_to_a_labelled_workload() {
    let namespace = Namespace::new(&SERVER, "policy");
    namespace.create("deployments", manifest("Deployment", "app", 1));
    in_manifests_folder(example("docs/inject.md", "admission-policy.yaml")).in_cluster(&namespace).succeeds();
    // The server takes up a new policy in its own time, so the first pod may have come too soon.
    wait_until("a pod with the sidecar", || {
        let pods = SERVER.get(&namespace.path("pods"));
        SERVER.delete(&namespace.path("pods"));
        pods.to_string().contains(IMAGE)
    });
}

#[test]
fn the_monitor_and_the_rules_are_applied() {
    define("monitoring.coreos.com", "v1", "PodMonitor", "Namespaced");
    define("monitoring.coreos.com", "v1", "PrometheusRule", "Namespaced");
    let namespace = Namespace::new(&SERVER, "monitoring");
    in_manifests_folder(example("docs/fleet.md", "podmonitor.yaml")).in_cluster(&namespace).succeeds();
    for name in ["alerts", "sizing"] {
        let path = format!("/apis/monitoring.coreos.com/v1/namespaces/monitoring/prometheusrules/whykilled-{name}");
        assert!(SERVER.get(&path)["spec"]["groups"][0]["rules"][0]["expr"].is_string());
    }
}

#[test]
fn the_example_operator_reports_a_typo() {
    example("docs/library.md", "pip-operator")
        .in_cluster(&Namespace { server: &SERVER, name: "default" })
        .link("examples", repository().join("examples"))
        .link("bin/pip-operator", program("pip-operator"))
        // `cargo run -p NAME -- FOLDER` is the program as it is built already, with its folder inside ours.
        .after(r#"cargo() { "$3" "$HOME$5" >operator.log 2>&1; }"#)
        .after("export PIP_NO_INDEX=1 PIP_DISABLE_PIP_VERSION_CHECK=1")
        .ends_with_the_next_block()
        .succeeds();
}
