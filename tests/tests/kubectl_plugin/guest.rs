//! `pod` against pods that the kernel really killed, under a kubelet in the guest.

use serde_json::{Value, json};
use std::path::Path;
use std::process::Command;
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::kubelet::Node;
use whykilled_tests::program;
use whykilled_tests::rollout::Namespace;

/// Its first run waits for the file `go` in `share` and is then killed. Its second stays up.
fn pod(name: &str, wrapper: &str, share: &Path) -> Value {
    // A burst after a stall of the emulator could come before the wrapper's first checkpoint.
    let work = "workload print loading print index leak 200 20";
    let script = format!(
        "[ -e /state/ran ] && exec workload sleep 3600; : >/state/ran; \
         until [ -e /share/go ]; do workload sleep 1; done; exec {wrapper} {work}"
    );
    let container = json!({
        "name": "app", "image": "localhost/lab:1", "command": ["sh", "-c", script],
        "resources": {"limits": {"memory": "64Mi"}},
        "volumeMounts": [{"name": "state", "mountPath": "/state"}, {"name": "share", "mountPath": "/share"}],
    });
    let spec = json!({
        "nodeName": "localhost", "hostNetwork": true, "tolerations": [{"operator": "Exists"}], "containers": [container],
        "volumes": [{"name": "state", "emptyDir": {}}, {"name": "share", "hostPath": {"path": share}}],
    });
    json!({"metadata": {"name": name}, "spec": spec})
}

/// Runs `program` so that it finds the cluster as a pod would. The account's files are in a mount namespace of its own.
fn as_in_a_pod(server: &ApiServer, program: &Path) -> Command {
    let script = r#"
        mount -t tmpfs tmpfs /var/run
        account=/var/run/secrets/kubernetes.io/serviceaccount
        mkdir -p $account
        printf %s "$(cat "$HOME/token")" >$account/token
        cp "$HOME/cert.pem" $account/ca.crt
        printf default >$account/namespace
        exec "$0" "$@""#;
    let mut command = server.client("unshare", &server.kubeconfig());
    command.args(["--mount", "--propagation", "private", "sh", "-ec", script]).arg(program).env_remove("KUBECONFIG");
    command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", server.port().to_string());
    command
}

#[test]
fn a_pod_that_ran_out_of_memory_is_diagnosed_from_its_status_its_events_and_its_previous_log() {
    let server = ApiServer::start();
    let namespace = Namespace { server: &server, name: "default" };
    let mut node = Node::join(&server);
    namespace.create("pods", pod("plain", "", node.share()));
    namespace.create("pods", pod("wrapped", "whykilled run --", node.share()));
    let both_run_after = |restarts: u32| {
        let pods = server.get(&namespace.path("pods"));
        let mut statuses = (0..2).map(|index| &pods["items"][index]["status"]["containerStatuses"][0]);
        statuses.all(|status| status["restartCount"] == restarts && status["state"]["running"].is_object())
    };
    // The runtime listens for OOM kills only once it has started the container, and loses one that comes sooner.
    node.wait_until("the first runs", || both_run_after(0));
    std::fs::write(node.share().join("go"), "").unwrap();
    node.wait_until("the second runs", || both_run_after(1));
    // The kubelet sends Events apart from statuses, and may be late with them.
    node.wait_until("the Events of both runs", || {
        let events = server.get(&namespace.path("events?fieldSelector=reason%3DStarted"));
        events["items"].as_array().unwrap().iter().filter_map(|event| event["count"].as_u64()).sum::<u64>() == 4
    });

    let plugin = program("kubectl-whykilled");
    let clients = [("plain", server.client(&plugin, &server.kubeconfig())), ("wrapped", as_in_a_pod(&server, &plugin))];
    let reports = clients.map(|(pod, mut plugin)| {
        let output = plugin.args(["pod", pod, "--json"]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    });
    for report in &reports {
        let found = json!([report["cause"], report["confidence"], report["memory"]["limit_bytes"], report["gaps"]]);
        assert_eq!(found, json!(["oom_kill", "confirmed", 64 << 20, []]), "{report:#}");
        assert!(report["output_tail"].as_str().unwrap().contains("loading\nindex"), "{report:#}");
        assert!(report["evidence"]["pod"]["events"].to_string().contains("Started"), "{report:#}");
    }
    // The wrapper died with its child, and left its checkpoint in the termination message.
    assert!(reports[1]["basis"].to_string().contains("just before the end, whykilled wrote"), "{:#}", reports[1]);
}
