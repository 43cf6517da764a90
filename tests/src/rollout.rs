//! Workloads for the API server, and the statuses that a kubelet would give their pods.

use crate::apiserver::ApiServer;
use serde_json::{Value, json};

/// One namespace of an API server.
pub struct Namespace<'a> {
    /// The server.
    pub server: &'a ApiServer,
    /// Its name.
    pub name: &'a str,
}

/// A workload whose pods have the label `app=NAME` and one container, `app`.
pub fn workload(name: &str, spec: Value) -> Value {
    let mut object = json!({"metadata": {"name": name}, "spec": spec});
    object["spec"]["selector"] = json!({"matchLabels": {"app": name}});
    object["spec"]["template"] = pod(name, name);
    object["spec"]["template"]["metadata"]["name"].take();
    object
}

/// A pod with the label `app=APP`.
pub fn pod(name: &str, app: &str) -> Value {
    let container =
        json!({"name": "app", "image": "localhost/app:1", "env": [{"name": "DB_PASSWORD", "value": "correct-horse"}]});
    let spec =
        json!({"containers": [container], "terminationGracePeriodSeconds": 0, "tolerations": [{"operator": "Exists"}]});
    json!({"metadata": {"name": name, "labels": {"app": app}}, "spec": spec})
}

/// The status of a pod whose one container has these states.
pub fn status(phase: &str, restarts: u32, state: Value, last_state: Value) -> Value {
    let ready = state.get("running").is_some();
    // In a merge patch, a state that is not set to null stays.
    let whole = |state: Value| json!({"running": state["running"], "waiting": state["waiting"], "terminated": state["terminated"]});
    let container = json!({
        "name": "app", "image": "localhost/app:1", "imageID": "", "ready": ready, "restartCount": restarts,
        "state": whole(state), "lastState": whole(last_state),
    });
    let condition = json!({"type": "Ready", "status": if ready { "True" } else { "False" }, "lastTransitionTime": "2026-01-05T10:00:00Z"});
    json!({"status": {"phase": phase, "conditions": [condition], "containerStatuses": [container]}})
}

/// Running and ready.
pub fn ready() -> Value {
    status("Running", 0, json!({"running": {"startedAt": "2026-01-05T10:00:00Z"}}), json!({}))
}

/// The state of a container that ended with this code and termination message.
pub fn exited(code: i32, message: &str) -> Value {
    let reason = if code == 0 { "Completed" } else { "Error" };
    let (started, finished) = ("2026-01-05T10:00:00Z", "2026-01-05T10:00:02Z");
    json!({"terminated": {"exitCode": code, "reason": reason, "message": message, "startedAt": started, "finishedAt": finished}})
}

/// In a crash loop.
pub fn crashing(restarts: u32, message: &str) -> Value {
    status("Running", restarts, json!({"waiting": {"reason": "CrashLoopBackOff"}}), exited(1, message))
}

impl<'a> Namespace<'a> {
    /// Creates one.
    pub fn new(server: &'a ApiServer, name: &'a str) -> Namespace<'a> {
        server.create_namespace(name);
        Namespace { server, name }
    }

    /// The path of a collection such as `pods`, or of something in it such as `deployments/web/status`.
    pub fn path(&self, resource: &str) -> String {
        let root = match resource.split(['/', '?']).next() {
            Some("pods" | "events" | "persistentvolumeclaims") => "api",
            Some("jobs") => "apis/batch",
            _ => "apis/apps",
        };
        format!("/{root}/v1/namespaces/{}/{resource}", self.name)
    }

    /// Creates an object in a collection.
    pub fn create(&self, collection: &str, object: Value) {
        self.server.create(&self.path(collection), &[object]);
    }

    /// Applies a merge patch.
    pub fn patch(&self, resource: &str, patch: &Value) {
        self.server.patch(&self.path(resource), patch);
    }

    /// Waits until `count` pods of this app have no status yet, and returns their names.
    pub fn new_pods(&self, app: &str, count: usize) -> Vec<String> {
        self.server.get_until(&self.path(&format!("pods?labelSelector=app%3D{app}")), |list| {
            let fresh = list["items"].as_array()?.iter().filter(|pod| pod["status"].get("containerStatuses").is_none());
            let names: Vec<String> = fresh.map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()).collect();
            (names.len() == count).then_some(names)
        })
    }

    /// Gives pods a status, as their kubelet would.
    pub fn set(&self, pods: &[String], status: &Value) {
        pods.iter().for_each(|pod| self.patch(&format!("pods/{pod}/status"), status));
    }
}
