//! The manual's commands that enter a running container. The suite `manual` has all that need no kubelet.

use crate::CLUSTER;
use crate::test_namespace::{HEALTHY, TestNamespace, deployment};
use serde_json::{Value, json};
use whykilled_tests::manual::{Example, example};
use whykilled_tests::rollout::Namespace;
use whykilled_tests::{Run, repository, wait_until};

fn in_namespace(namespace: &TestNamespace, example: Example) -> Example {
    example.in_cluster(&Namespace { server: &CLUSTER.server, name: namespace.namespace })
}

fn pod(name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
}

#[test]
fn a_container_is_inspected_from_kubectl_debug() {
    let mut namespace = TestNamespace::new("manual-debug");
    let mut spec = namespace.pod(HEALTHY);
    spec["containers"][0]["securityContext"] = json!({"runAsUser": 65532, "runAsGroup": 65532});
    spec["containers"][0]["resources"] = json!({"limits": {"memory": "64Mi"}});
    namespace.create(&pod("web-0", &spec));
    namespace.until_a_pod_has(&[r#""ready":true"#]);
    in_namespace(&namespace, example("docs/inspect.md", "kubectl debug")).succeeds().printed("of a 64 MiB limit");
}

#[test]
fn the_sidecar_sizes_its_pod() {
    let mut namespace = TestNamespace::new("manual-size");
    let plain = namespace.write("app.json", &deployment("app", namespace.pod(HEALTHY)));
    let injected = Run::with("").command(&format!("$WK inject --image whykilled:0.1.0 {plain}")).stdout;
    namespace.create(&serde_json::from_str(&injected).unwrap());
    namespace.until_a_pod_has(&[r#""phase":"Running""#]);
    wait_until("the sidecar's first checkpoint", || {
        let mut kubectl = CLUSTER.server.client("kubectl", &CLUSTER.server.kubeconfig());
        // The containers share their processes, and the sidecar's image has no shell.
        kubectl.args(["exec", "deployment/app", "-c", "app", "-n", namespace.namespace, "--", "sh", "-c"]);
        kubectl.arg("ls /proc/*/root/state/whykilled/*.json").output().unwrap().status.success()
    });
    in_namespace(&namespace, example("docs/sidecar.md", "kubectl exec")).succeeds().printed("resources:");
}

#[test]
fn the_shim_of_a_pulumi_workspace_is_first_on_its_path() {
    const PATH: &str = "/usr/local/sbin:/usr/bin:/bin";
    let mut namespace = TestNamespace::new("manual-pulumi");
    let manifest = repository().join("docs/manifests/pulumi-workspace.yaml").display().to_string();
    let workspace = CLUSTER.server.kubectl(&["patch", "--local", "--type=merge", "-p={}", "-o=json", "-f", &manifest]);
    let mut spec = serde_json::from_str::<Value>(&workspace).unwrap()["spec"]["podTemplate"]["spec"].take();
    spec["hostNetwork"] = json!(true);
    // Stands in for Pulumi's image. BusyBox has no printenv.
    let script = format!(r"printf '#!/bin/sh\necho $PATH\n' >/bin/printenv; chmod +x /bin/printenv; {HEALTHY}");
    let container = &mut spec["containers"][0];
    (container["image"], container["command"]) = (json!("localhost/lab:1"), json!(["sh", "-c", script]));
    container["env"] = json!([{"name": "PATH", "value": PATH}]);
    container["readinessProbe"] =
        json!({"exec": {"command": ["printenv", "PATH"]}, "timeoutSeconds": 60, "periodSeconds": 3});
    namespace.create(&pod("app-workspace-0", &spec));
    namespace.until_a_pod_has(&[r#""phase":"Running""#, r#""status":"True","type":"Ready""#]);
    let checked = in_namespace(&namespace, example("docs/operators.md", "kubectl exec")).succeeds();
    checked.printed(&format!("/usr/local/sbin/pulumi\n{PATH}\n"));
}
