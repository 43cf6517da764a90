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

/// The same, with the sidecar beside it.
fn watched(share: &Path) -> Value {
    let mut pod = pod("watched", "", share);
    let sidecar = json!({
        "name": "whykilled", "image": "localhost/whykilled:1", "command": ["/whykilled", "watch"], "restartPolicy": "Always",
    });
    (pod["spec"]["initContainers"], pod["spec"]["shareProcessNamespace"]) = (json!([sidecar]), json!(true));
    pod
}

/// It stays up, and two of its jobs fail under a wrapper. The second one's stderr is thrown away.
fn operator(share: &Path) -> Value {
    let script = "whykilled run -- workload print $DB_PASSWORD exit 3; \
                  whykilled run --log-format json --container-log /proc/1/fd/1 -- workload segv 2>/dev/null; \
                  i=0; while [ $i -lt 6000 ]; do echo reconciled $i; i=$((i + 1)); done; \
                  exec workload sleep 3600";
    let mut pod = pod("operator", "", share);
    pod["spec"]["containers"][0]["command"][2] = json!(script);
    pod["spec"]["containers"][0]["env"] = json!([{"name": "DB_PASSWORD", "value": "correct-horse"}]);
    pod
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
    namespace.create("pods", watched(node.share()));
    namespace.create("pods", operator(node.share()));
    let all_run_after = |restarts: u32| {
        ["plain", "wrapped", "watched"].iter().all(|name| {
            let status = &server.get(&namespace.path(&format!("pods/{name}")))["status"]["containerStatuses"][0];
            status["restartCount"] == restarts && status["state"]["running"].is_object()
        })
    };
    // The runtime listens for OOM kills only once it has started the container, and loses one that comes sooner.
    node.wait_until("the first runs", || all_run_after(0));
    std::fs::write(node.share().join("go"), "").unwrap();
    node.wait_until("the second runs", || all_run_after(1));
    // The kubelet sends Events apart from statuses, and may be late with them.
    node.wait_until("the Events of both runs", || {
        ["plain", "wrapped"].iter().all(|name| {
            let events = server
                .get(&namespace.path(&format!("events?fieldSelector=reason%3DStarted,involvedObject.name%3D{name}")));
            events["items"].as_array().unwrap().iter().filter_map(|event| event["count"].as_u64()).sum::<u64>() == 2
        })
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

    let diagnose = |pod: &str| {
        let output = server.client(&plugin, &server.kubeconfig()).args(["pod", pod]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    // The sidecar's report is joined with the status, unless the emulator made it late.
    node.wait_until("the sidecar's report", || {
        let said = diagnose("watched");
        ["whykilled noted ", "whykilled wrote: ", "by whykilled in container whykilled"]
            .iter()
            .any(|sign| said.contains(sign))
    });
    node.wait_until("the operator's chatter", || {
        let is_running = server.get(&namespace.path("pods/operator"))["status"]["phase"] == "Running";
        is_running && server.kubectl(&["logs", "operator", "--tail", "1"]).contains("reconciled 5999")
    });
    let said = diagnose("operator");
    let headlines: Vec<&str> = said.lines().filter_map(|line| line.strip_prefix("whykilled: ")).collect();
    let [crash, failure, status] = headlines[..] else { panic!("{said}") };
    assert!(crash.starts_with("workload crashed with SIGSEGV") && status == "pod operator is running", "{said}");
    assert!(failure == "workload failed with exit code 3" && !said.contains("correct-horse"), "{said}");
    assert_eq!(said.matches("Z by whykilled in container app\n").count(), 2, "{said}");
}
