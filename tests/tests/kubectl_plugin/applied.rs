//! `wait` for all that was applied: files, kustomizations, selectors, and kinds other than workloads.

use crate::{LAST_WORDS, SERVER, start};
use serde_json::{Value, json};
use std::fs;
use whykilled_tests::rollout::{Namespace, crashing, ready, workload};

fn manifest(api_version: &str, kind: &str, mut object: Value) -> Value {
    (object["apiVersion"], object["kind"]) = (json!(api_version), json!(kind));
    object["metadata"]["labels"] = json!({"release": "shop"});
    object
}

fn deployment(name: &str) -> Value {
    manifest("apps/v1", "Deployment", workload(name, json!({})))
}

fn kubectl(namespace: &Namespace<'_>, words: &str) -> String {
    SERVER.kubectl(&words.split(' ').chain(["-n", namespace.name]).collect::<Vec<_>>())
}

/// Defines a kind in a group of the namespace's own, and waits for that as a user would.
fn define(namespace: &Namespace<'_>, kind: &str, columns: Value) -> String {
    let (group, plural) = (format!("{}.example.test", namespace.name), format!("{}s", kind.to_lowercase()));
    let version = json!({
        "name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
    });
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]});
    let name = format!("{plural}.{group}");
    SERVER.create(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        &[json!({"metadata": {"name": name}, "spec": spec})],
    );
    start(namespace, &format!("wait crd/{name}")).ends(0, "Established is True");
    // Discovery lags a moment behind.
    SERVER.get_until("/apis", |groups| groups.to_string().contains(&group).then_some(()));
    SERVER.get_until(&format!("/apis/{group}/v1"), |kinds| kinds.to_string().contains(&plural).then_some(()));
    let path = format!("/apis/{group}/v1/namespaces/{}/{plural}", namespace.name);
    let odd_spec = json!({"replicas": "many", "selector": "app=db", "template": 7});
    let mut object = manifest(&format!("{group}/v1"), kind, json!({"metadata": {"name": "main"}, "spec": odd_spec}));
    object["metadata"]["labels"] = json!({"stack": namespace.name});
    SERVER.create(&path, &[object]);
    path + "/main/status"
}

#[test]
fn all_that_was_applied_is_waited_for_however_it_is_named() {
    let (namespace, other) = (Namespace::new(&SERVER, "applied"), Namespace::new(&SERVER, "applied-too"));
    let directory = tempfile::tempdir().unwrap();
    let write = |name: &str, text: String| fs::write(directory.path().join(name), text).unwrap();
    let mut elsewhere = deployment("db");
    elsewhere["metadata"]["namespace"] = json!(other.name);
    write("db.json", json!({"apiVersion": "v1", "kind": "List", "items": [elsewhere]}).to_string());
    let passive = "# Settings\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {8080: x}\n---\n\
        apiVersion: v1\nkind: Secret\nmetadata: {name: database}\nstringData: {password: correct-horse}\n---\n\
        apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: 'applied:Viewer'}\n---\n";
    write("web.yaml", format!("{passive}{}\n", deployment("web")));
    write("notes.txt", "not a manifest".to_owned());
    let kubeconfig =
        fs::read_to_string(SERVER.kubeconfig()).unwrap().replace("user: lab}", "user: lab, namespace: applied}");
    let (path, kubeconfig_file) = (directory.path().to_str().unwrap(), tempfile::NamedTempFile::new().unwrap());
    fs::write(&kubeconfig_file, kubeconfig).unwrap();
    let names =
        SERVER.kubectl(&["apply", "-f", path, "-o", "name", "--kubeconfig", kubeconfig_file.path().to_str().unwrap()]);

    let mut plugin = start(&namespace, &format!("wait -f {path}"));
    plugin.until("deployment/db -n applied-too: ").until("deployment/web: ");
    namespace.set(&namespace.new_pods("web", 1), &ready());
    let db = other.new_pods("db", 1);
    other.set(&db, &crashing(3, LAST_WORDS));
    let failed = plugin.ends(1, "error: deployment/db -n applied-too failed");
    assert!(!failed.said.contains("configmap/settings"), "{}", failed.said);

    other.set(&db, &ready());
    let passed =
        start(&namespace, &format!("wait -f {path}")).ends(0, "secret/database is ready: there is nothing to wait for");
    assert_eq!(passed.stdout.lines().count(), 5, "{}", passed.stdout);
    // These names have no namespace.
    start(&namespace, &format!("wait {names}")).ends(2, "deployment/db was not found in the namespace applied");
    let local: Vec<&str> = names.lines().filter(|name| !name.ends_with("/db")).collect();
    assert_eq!(start(&namespace, &format!("wait {}", local.join(" "))).ends(0, "").stdout.lines().count(), 4);

    let selected = |words: &str| {
        start(&namespace, words)
            .ends(0, "")
            .stdout
            .lines()
            .map(|line| line.split(" is ").next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(selected("wait -l release=shop"), ["deployment/web"]);
    assert_eq!(selected("wait -A deploy,sts -l release=shop"), ["deployment/db -n applied-too", "deployment/web"]);
    assert_eq!(selected(&format!("wait -f {path} -l release")), ["deployment/db -n applied-too", "deployment/web"]);
    write("kustomization.yaml", "resources: [db.json]".to_owned());
    assert_eq!(selected(&format!("wait -k {path}")), ["deployment/db -n applied-too"]);

    for (words, wanted) in [
        (format!("wait -f {path}"), "kustomization.yaml: its object number 1 has no apiVersion"),
        (format!("wait -f {path}/notes.txt"), "it is not a manifest"),
        ("wait -l release=none".to_owned(), "nothing to wait for in the namespace applied has the labels release=none"),
        ("wait -l a=(".to_owned(), "unable to parse requirement"),
        ("wait cm/absent".to_owned(), "configmap/absent was not found"),
        ("wait gadget/web".to_owned(), "the server has no kind \"gadget\""),
    ] {
        start(&namespace, &words).ends(2, wanted);
    }
}

#[test]
fn a_manifest_as_windows_saves_it_reads_like_a_clean_one() {
    let namespace = Namespace::new(&SERVER, "windows");
    kubectl(&namespace, "create configmap settings");
    let text = "\u{feff}apiVersion: v1\r\nkind: ConfigMap\r\nmetadata:\r\n  name: settings\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        start(&namespace, &format!("wait -f /dev/null -f {}", file.path().display()))
            .ends(0, "configmap/settings is ready");
    }
}

#[test]
fn a_custom_resource_is_ready_by_its_conditions() {
    let namespace = Namespace::new(&SERVER, "custom");
    let status = define(
        &namespace,
        "Database",
        json!([{"name": "READY", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}]),
    );
    let set = |generation: u32, conditions: &[(&str, &str, &str)]| {
        let condition =
            |(kind, holds, message): &(&str, &str, &str)| json!({"type": kind, "status": holds, "message": message});
        let conditions: Vec<Value> = conditions.iter().map(condition).collect();
        SERVER.patch(&status, &json!({"status": {"observedGeneration": generation, "conditions": conditions}}));
    };
    SERVER.patch(&status, &json!({"status": {"host": "db"}}));
    let mut plugin = start(&namespace, "wait -l stack=custom");
    plugin.until("database/main: its controller has not said yet whether it is ready");
    set(1, &[("Ready", "True", ""), ("Synced", "False", "the quota is used up\x1b[2J")]);
    plugin.until("Synced is False (the quota is used up)");
    set(1, &[("Ready", "False", "creating"), ("Synced", "True", "")]);
    plugin.until("Ready is False (creating)");
    set(1, &[("Ready", "True", "")]);
    plugin.ends(0, "database/main is ready: Ready is True");

    kubectl(&namespace, r#"patch databases.custom.example.test main --type merge -p {"spec":{"size":2}}"#);
    let mut plugin = start(&namespace, "wait database.custom.example.test/main");
    plugin.until("its controller has not seen the change yet");
    set(2, &[("Ready", "False", ""), ("Stalled", "True", "no such size")]);
    assert!(plugin.ends(1, "error: database/main failed").last_line().contains("no such size"));

    let status = define(&namespace, "Monitor", json!([]));
    start(&namespace, "wait monitors/main").ends(0, "it has no Ready condition to wait for");
    SERVER.patch(&status, &json!({"status": {"observedGeneration": "1", "conditions": {"a": 1}, "phase": 3}}));
    start(&namespace, "wait monitors/main --timeout 0").ends(0, "it has no Ready condition to wait for");
    SERVER.patch(&status, &json!({"status": {"phase": "Provisioning"}}));
    start(&namespace, "wait monitors/main --timeout 0").ends(124, "its phase is Provisioning");

    let stalled = json!([{"type": "Stalled", "status": "True", "observedGeneration": 1}]);
    SERVER.patch(&status, &json!({"status": {"observedGeneration": null, "conditions": stalled}}));
    kubectl(&namespace, r#"patch monitors.custom.example.test main --type merge -p {"spec":{"size":2}}"#);
    start(&namespace, "wait monitors/main --timeout 0").ends(124, "its controller has not seen the change yet");
}

#[test]
fn a_claim_that_is_not_bound_is_followed_to_its_event() {
    let namespace = Namespace::new(&SERVER, "claims");
    for (name, reason, message, code, wanted) in [
        ("data", "ProvisioningFailed", "storageclass \"fast\" not found", 124, "storageclass \"fast\" not found"),
        ("later", "WaitForFirstConsumer", "waiting", 0, "it will be bound when a pod uses it"),
    ] {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        namespace.create("persistentvolumeclaims", json!({"metadata": {"name": name}, "spec": spec}));
        let uid = SERVER.get(&namespace.path(&format!("persistentvolumeclaims/{name}")))["metadata"]["uid"].take();
        let claim = json!({"kind": "PersistentVolumeClaim", "namespace": namespace.name, "name": name, "uid": uid});
        namespace.create(
            "events",
            json!({"metadata": {"name": name}, "involvedObject": claim, "reason": reason, "message": message}),
        );
        start(&namespace, &format!("wait pvc/{name} --timeout 0")).ends(code, wanted);
    }
}
