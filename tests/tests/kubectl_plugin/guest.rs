//! `pod` against pods that the kernel really killed, with the API server and the kubelet in the guest.

use serde_json::{Value, json};
use whykilled_tests::{kubelet, program};

/// The first run of each pod is killed, and the second stays up.
const DRIVE: &str = r#"
api() {
    curl -sS --cacert /run/lab/api/cert.pem -H "Authorization: Bearer $(</run/lab/api/token)" \
        -H 'Content-Type: application/json' "https://127.0.0.1:26443/api/v1/namespaces/default/pods" "$@"
}
for pod in "$plain" "$wrapped"; do api -d "$pod" >/dev/null; done
for _ in $(seq 100); do
    sleep 3
    api | jq -e '[.items[].status.containerStatuses[0] | .lastState.terminated and .state.running] | all' >/dev/null && break
done
"$plugin" pod plain --json >answer || exit

# The second time it finds the cluster as a pod would.
account=/var/run/secrets/kubernetes.io/serviceaccount
mkdir -p $account && cp /run/lab/api/token $account && cp /run/lab/api/cert.pem $account/ca.crt
printf default >$account/namespace && truncate -s -1 $account/token
env -i HOME=/run/lab KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT=26443 "$plugin" pod wrapped --json >>answer
"#;

fn pod(name: &str, wrapper: &str) -> Value {
    let work = "workload print loading print index grow 200 20";
    let script = format!("[ -e /state/ran ] && exec workload sleep 3600; : >/state/ran; exec {wrapper} {work}");
    let container = json!({
        "name": "app", "image": "localhost/lab:1", "command": ["sh", "-c", script],
        "resources": {"limits": {"memory": "64Mi"}}, "volumeMounts": [{"name": "state", "mountPath": "/state"}],
    });
    let spec = json!({
        "nodeName": "guest", "hostNetwork": true, "tolerations": [{"operator": "Exists"}],
        "containers": [container], "volumes": [{"name": "state", "emptyDir": {}}],
    });
    json!({"metadata": {"name": name}, "spec": spec})
}

#[test]
fn a_pod_that_ran_out_of_memory_is_diagnosed_from_its_status_its_events_and_its_previous_log() {
    let (plain, wrapped) = (pod("plain", ""), pod("wrapped", "whykilled run --"));
    let plugin = program("kubectl-whykilled");
    let answer = kubelet::drive(&format!("plain='{plain}' wrapped='{wrapped}' plugin='{}'{DRIVE}", plugin.display()));
    let reports: Vec<Value> = answer.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(reports.len(), 2, "{answer}");
    for report in &reports {
        let found = json!([report["cause"], report["confidence"], report["memory"]["limit_bytes"], report["gaps"]]);
        assert_eq!(found, json!(["oom_kill", "confirmed", 64 << 20, []]), "{report:#}");
        assert!(report["output_tail"].as_str().unwrap().contains("loading\nindex"), "{report:#}");
        assert!(report["evidence"]["pod"]["events"].to_string().contains("Started"), "{report:#}");
    }
    // The wrapper died with its child, and left its checkpoint in the termination message.
    assert!(reports[1]["basis"].to_string().contains("just before the end, whykilled wrote"), "{:#}", reports[1]);
}
