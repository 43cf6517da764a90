//! What `pod` reads besides a pod's status.

use crate::{SERVER, start};
use serde_json::{Value, json};
use whykilled_tests::rollout::{Namespace, exited, pod, status, workload};

/// An Event on `[kind, name, uid]`, this many minutes past the hour.
fn add_event(namespace: &Namespace<'_>, [kind, name, uid]: [&str; 3], minute: u32, reason: &str, message: &str) {
    let time = format!("2026-01-05T10:{minute:02}:00Z");
    let level = if reason.contains("Failed") || reason == "Evicted" { "Warning" } else { "Normal" };
    let event = json!({
        "metadata": {"generateName": name}, "type": level, "reason": reason, "message": message,
        "involvedObject": {"kind": kind, "namespace": namespace.name, "name": name, "uid": uid},
        "firstTimestamp": time, "lastTimestamp": time,
    });
    namespace.create("events", event);
}

/// Makes a user of this name with these rights, each as `verb:resource`.
fn add_user(namespace: &Namespace<'_>, name: &str, rights: &[&str]) {
    let rule = |right: &&str| {
        let (verb, resource) = right.split_once(':').unwrap();
        json!({"apiGroups": [""], "verbs": [verb], "resources": [resource]})
    };
    let path = |resource: &str| format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{}/{resource}", namespace.name);
    let rules: Vec<Value> = rights.iter().map(rule).collect();
    SERVER.create(&path("roles"), &[json!({"metadata": {"name": name}, "rules": rules})]);
    SERVER.kubectl(&["create", "rolebinding", name, "--role", name, "--user", name, "-n", namespace.name]);
    // The server learns of a new binding a moment later.
    let (verb, resource) = rights[0].split_once(':').unwrap();
    let mut asking = SERVER.client("kubectl", &SERVER.kubeconfig());
    asking.args(["auth", "can-i", verb, resource, "--as", name, "-n", namespace.name]);
    assert!((0..600).any(|_| asking.output().unwrap().status.success()), "{name} never got its rights");
}

fn add_stuck_pod(namespace: &Namespace<'_>, name: &str, claim: &str, message: &str) {
    let mut stuck = pod(name, name);
    stuck["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]);
    namespace.create("pods", stuck);
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
    namespace.set(&[name.to_owned()], &json!({"status": {"conditions": [condition]}}));
}

#[test]
fn an_unbound_claim_is_followed_to_its_event() {
    const UNBOUND: &str = "0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims. not found";
    const WAITING: &str = "Waiting for a volume to be created either by the external provisioner 'csi.example.com' or \
                           manually by the system administrator. If volume creation is delayed, please verify.";
    let namespace = Namespace::new(&SERVER, "unbound");
    add_user(&namespace, "reader", &["get:pods", "list:events"]);
    let claim = |name, uid| ["PersistentVolumeClaim", name, uid];
    add_event(&namespace, claim("class", "old"), 1, "ProvisioningSucceeded", "Successfully provisioned volume pvc-1");
    add_event(
        &namespace,
        claim("class", "new"),
        2,
        "ProvisioningFailed",
        r#"storageclass.storage.k8s.io "fast" not found"#,
    );
    add_event(
        &namespace,
        claim("bare", "1"),
        2,
        "FailedBinding",
        "no persistent volumes available for this claim and no storage class is set",
    );
    add_event(&namespace, claim("driver", "2"), 2, "ExternalProvisioning", WAITING);
    add_event(
        &namespace,
        claim("quota", "3"),
        2,
        "ProvisioningFailed",
        "failed to provision volume: disk quota reached",
    );
    add_event(&namespace, claim("quota", "3"), 3, "ExternalProvisioning", WAITING);
    for (name, why, advice) in [
        ("class", r#"storageclass.storage.k8s.io "fast" not found"#, "Create that StorageClass"),
        ("bare", "no persistent volumes available", "Give it a storageClassName"),
        ("driver", "Waiting for a volume to be created", "that provisioner is not running"),
        ("quota", "failed to provision volume: disk quota reached", "storage driver"),
    ] {
        add_stuck_pod(&namespace, name, name, UNBOUND);
        let report = start(&namespace, &format!("pod {name} --as reader --json")).ends(0, "unschedulable").report();
        let summary = format!("pod unbound/{name} has no node: its claim {name} is not bound: {why}");
        assert!(report["summary"].as_str().unwrap().starts_with(&summary), "{report:#}");
        let said = report["advice"][0]["summary"].as_str().unwrap();
        assert!(said.contains(advice) && said.contains(&format!("`kubectl describe pvc {name} -n unbound`")), "{said}");
    }
    add_stuck_pod(&namespace, "large", "quota", "0/1 nodes are available: 1 Insufficient cpu.");
    start(&namespace, "pod large").ends(0, "has no node: 0/1 nodes are available: 1 Insufficient cpu");
}

#[test]
fn a_deleted_pod_is_explained_by_its_events_with_whatever_rights_there_are() {
    let namespace = Namespace::new(&SERVER, "bygone");
    add_event(&namespace, ["Pod", "db-0", "first"], 1, "Preempted", "Preempted by pod 1 on node node-1");
    add_event(&namespace, ["Pod", "db-0", "second"], 2, "Scheduled", "Successfully assigned bygone/db-0 to node-1");
    add_event(&namespace, ["Pod", "db-0", "second"], 3, "Evicted", "The node was low on resource: memory.");
    add_event(&namespace, ["Pod", "quiet", "1"], 3, "Killing", "Stopping container app");
    add_event(&namespace, ["Service", "absent", "2"], 3, "FailedSync", "no load balancer");
    let evicted = "pod bygone/db-0 is gone. Its last Events say that it was evicted: its node was low on memory";
    let said = start(&namespace, "pod db-0").ends(0, evicted).stdout;
    assert!(
        said.contains("`kubectl describe node node-1`") && said.contains("`kubectl whykilled pods -n bygone`"),
        "{said}"
    );
    start(&namespace, "pod quiet").ends(0, "pod bygone/quiet is gone, and its Events do not show why");
    start(&namespace, "pod absent").ends(2, "pod/absent was not found in the namespace bygone\n");

    namespace.create("pods", pod("web", "web"));
    add_user(&namespace, "lister", &["list:pods", "list:events"]);
    add_user(&namespace, "getter", &["get:pods"]);
    add_user(&namespace, "events", &["list:events"]);
    let listed = start(&namespace, "pod web --as lister").ends(0, "pod bygone/web has not started yet").stdout;
    assert!(listed.contains("The Role needs get on pods"), "{listed}");
    start(&namespace, "pod db-0 --as lister").ends(0, evicted);
    start(&namespace, "pod db-0 --as getter").ends(2, "The Role needs list on events");
    let unseen = start(&namespace, "pod db-0 --as events").ends(0, "pod bygone/db-0 was evicted").stdout;
    assert!(unseen.contains("The Role needs get on pods") && !unseen.contains(" is gone"), "{unseen}");
    start(&namespace, "pod web --as events").ends(2, "The Role needs get on pods.");
    start(&namespace, "pod web --as nobody").ends(2, "The Role needs get on pods and list on events.");
}

#[test]
fn advice_names_the_pods_own_workload() {
    let namespace = Namespace::new(&SERVER, "advice");
    namespace.create("deployments", workload("web", json!({"replicas": 1})));
    let pods = namespace.new_pods("web", 1);
    namespace.set(&pods, &status("Running", 3, json!({"waiting": {"reason": "CrashLoopBackOff"}}), exited(137, "")));
    let inject = "`kubectl get deployment/web -n advice -o yaml | whykilled inject --image WHYKILLED_IMAGE | kubectl apply -f -`";
    start(&namespace, &format!("pod {}", pods[0])).ends(0, inject);
}
