//! Pods as a chart, the controllers and a kubelet fill them in.

use super::{ago, this_minute};
use serde_json::{Value, json};

const NODES: usize = 200;
const HASH: &str = "6d8f7b9c54";

/// The times in the statuses.
pub struct Times {
    placed: String,
    started: String,
    pub(super) died: String,
}

impl Times {
    pub(super) fn now() -> Times {
        Times { placed: ago(7200), started: ago(3000), died: ago(1200) }
    }
}

/// One way to fail, and the row that it must give.
pub struct Way {
    /// Where its pods are.
    pub namespace: &'static str,
    /// Who owns them.
    pub workload: &'static str,
    /// The row's cause.
    pub cause: &'static str,
    /// The row's state.
    pub state: &'static str,
    pub(super) status: fn(&Times) -> Value,
    /// The reason and the message of an Event that each pod has.
    pub(super) event: Option<(&'static str, &'static str)>,
}

const fn failing(
    namespace: &'static str,
    workload: &'static str,
    cause: &'static str,
    status: fn(&Times) -> Value,
) -> Way {
    Way { namespace, workload, cause, state: "failing", status, event: None }
}

/// The twelve ways. Two are of one Deployment, and differ only in their last words.
pub const WAYS: [Way; 12] = [
    failing("team-00", "deployment/checkout", "oom_kill", |times| looping(times, "OOMKilled", 137, "")),
    failing("team-01", "deployment/api", "program_error", |times| {
        looping(times, "Error", 1, "Error: connect ECONNREFUSED 10.96.4.7:5432")
    }),
    failing("team-01", "deployment/api", "program_error", |times| {
        looping(times, "Error", 1, "Error: the variable STRIPE_URL is not set")
    }),
    failing("team-03", "daemonset/agent", "crash", |times| looping(times, "Error", 139, "")),
    failing("team-05", "deployment/web", "image_pull", |_| {
        held_up("ErrImagePull", "rpc error: code = NotFound desc = failed to resolve reference: not found")
    }),
    failing("team-08", "deployment/mailer", "config_error", |_| {
        held_up("CreateContainerConfigError", "secret \"smtp\" not found")
    }),
    failing("team-11", "deployment/ranker", "unschedulable", |_| {
        let message = "0/200 nodes are available: 200 Insufficient memory.";
        let condition =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
        json!({"phase": "Pending", "conditions": [condition]})
    }),
    Way {
        event: Some(("Killing", "Container app failed liveness probe, will be restarted")),
        ..failing("team-13", "deployment/gateway", "probe_failed", |times| looping(times, "Error", 137, ""))
    },
    Way {
        event: Some(("FailedMount", "MountVolume.SetUp failed for volume \"config\" : configmap \"db\" not found")),
        ..failing("team-15", "statefulset/db", "config_error", |_| held_up("ContainerCreating", ""))
    },
    Way {
        state: "ended",
        ..failing("team-17", "deployment/thumbnails", "evicted", |times| {
            let message = "The node was low on resource: ephemeral-storage. Threshold quantity: 10Gi, available: 9Gi.";
            let state = ended(times, "Error", 137, "");
            json!({"phase": "Failed", "reason": "Evicted", "message": message, "app": {"state": state}})
        })
    },
    Way {
        state: "ended",
        ..failing(
            "team-19",
            "cronjob/invoices",
            "program_error",
            |times| json!({"phase": "Failed", "app": {"state": ended(times, "Error", 2, "FATAL: the ledger is locked")}}),
        )
    },
    Way {
        state: "running_again",
        ..failing("team-19", "deployment/search", "oom_kill", |times| {
            let (state, last) = (json!({"running": {"startedAt": times.died}}), ended(times, "OOMKilled", 137, ""));
            json!({"phase": "Running", "app": {"state": state, "lastState": last, "restartCount": 2}})
        })
    },
];

// The statuses below are short forms for `in_full`, with what is particular to the container under `app`.

fn ended(times: &Times, reason: &str, code: i32, message: &str) -> Value {
    json!({"terminated": {"reason": reason, "exitCode": code, "message": message,
        "startedAt": times.started, "finishedAt": times.died}})
}

fn looping(times: &Times, reason: &str, code: i32, message: &str) -> Value {
    let state =
        json!({"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 5m0s restarting failed container"}});
    json!({"phase": "Running", "app": {"state": state, "lastState": ended(times, reason, code, message), "restartCount": 7}})
}

fn held_up(reason: &str, message: &str) -> Value {
    json!({"phase": "Pending", "app": {"state": {"waiting": {"reason": reason, "message": message}}}})
}

pub(super) fn healthy(times: &Times) -> Value {
    json!({"phase": "Running", "app": {"state": {"running": {"startedAt": times.placed}}}})
}

/// The status with all that a kubelet adds. A pod that has none of a container loses its node.
pub(super) fn in_full(pod: &mut Value, mut status: Value, number: usize, times: &Times) -> Value {
    let Some(Value::Object(particular)) = status.as_object_mut().unwrap().remove("app") else {
        pod["spec"]["nodeName"].take();
        return status;
    };
    let (spec, is_ready) = (&pod["spec"]["containers"][0], particular["state"].get("running").is_some());
    let mut container = json!({
        "name": "app", "image": spec["image"], "imageID": format!("localhost/app@sha256:{number:064x}"),
        "containerID": format!("containerd://{number:064x}"), "ready": is_ready, "started": is_ready, "restartCount": 0,
        "resources": spec["resources"], "allocatedResources": spec["resources"]["requests"],
        "volumeMounts": spec["volumeMounts"],
    });
    container.as_object_mut().unwrap().extend(particular);
    let kinds = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"];
    let conditions = kinds.map(|kind| {
        let holds = if is_ready || !kind.ends_with("Ready") { "True" } else { "False" };
        json!({"type": kind, "status": holds, "lastTransitionTime": times.placed})
    });
    let (address, host) = (format!("10.244.{}.{}", number / 250, number % 250), format!("10.1.0.{}", number % NODES));
    let Value::Object(common) = json!({
        "conditions": conditions, "containerStatuses": [container], "startTime": times.placed,
        "podIP": address, "podIPs": [{"ip": address}], "hostIP": host, "hostIPs": [{"ip": host}],
    }) else {
        unreachable!()
    };
    status.as_object_mut().unwrap().extend(common);
    status
}

pub(super) fn app(workload: &str) -> &str {
    workload.split_once('/').unwrap().1
}

/// The pod of a workload such as `deployment/web`.
pub(super) fn pod(namespace: &str, workload: &str, number: usize) -> Value {
    let app = app(workload);
    let (group, kind, owner) = match workload.split_once('/').unwrap().0 {
        "deployment" => ("apps/v1", "ReplicaSet", format!("{app}-{HASH}")),
        "statefulset" => ("apps/v1", "StatefulSet", app.to_owned()),
        "daemonset" => ("apps/v1", "DaemonSet", app.to_owned()),
        _ => ("batch/v1", "Job", format!("{app}-{}", this_minute() - number as u64 % 5)),
    };
    let mut metadata = json!({
        "name": format!("{owner}-{number:05x}"), "generateName": format!("{owner}-"), "namespace": namespace,
        "labels": {"app": app, "app.kubernetes.io/name": app, "app.kubernetes.io/instance": namespace},
        "annotations": {"checksum/config": format!("{:064x}", 7), "prometheus.io/scrape": "true"},
        "ownerReferences": [{"apiVersion": group, "kind": kind, "name": owner, "controller": true,
            "blockOwnerDeletion": true, "uid": "3f1c2a90-7b4e-4d2a-9c11-5e8f0a6b7c3d"}],
    });
    if kind == "ReplicaSet" {
        metadata["labels"]["pod-template-hash"] = json!(HASH);
    }
    let probe = json!({"httpGet": {"path": "/healthz", "port": "http"}, "periodSeconds": 10});
    let container = json!({
        "name": "app", "image": format!("localhost/{app}:1.4.2"), "ports": [{"name": "http", "containerPort": 8080}],
        "env": [
            {"name": "LOG_LEVEL", "value": "info"},
            {"name": "DB_HOST", "value": "db.data.svc.cluster.local"},
            {"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}},
            {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        ],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
        "livenessProbe": probe, "readinessProbe": probe,
        "securityContext": {"allowPrivilegeEscalation": false, "runAsNonRoot": true, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/app"},
            {"name": "kube-api-access", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"},
        ],
    });
    let access = json!([
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
    ]);
    let spec = json!({
        "containers": [container], "nodeName": format!("node-{:03}", number % NODES), "serviceAccountName": "default",
        "restartPolicy": if kind == "Job" { "Never" } else { "Always" },
        "volumes": [{"name": "config", "configMap": {"name": app}}, {"name": "kube-api-access", "projected": {"sources": access}}],
    });
    json!({"metadata": metadata, "spec": spec})
}
