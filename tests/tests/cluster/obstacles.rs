//! `wait` on Deployments that something holds up, in the words of the real scheduler, kubelet and runtime.

use crate::test_namespace::{HEALTHY, TestNamespace, deployment, failing, never_ready};
use serde_json::json;

/// Checks that `wait` says this of the Deployment, and does not give up before its time.
#[track_caller]
fn is_said_and_waited_for(test: &TestNamespace, name: &str, parts: &[&str]) {
    // The first has all the time that the cluster needs. The second then finds the obstacle there.
    test.wait(&format!("deployment/{name}")).stderr.until(parts);
    test.wait(&format!("deployment/{name} --timeout 5")).ends(124).says(parts);
}

#[test]
fn a_paused_deployment_is_said_to_be_and_is_ready_after_its_resume() {
    let test = TestNamespace::new("paused");
    let mut web = deployment("web", test.pod(HEALTHY));
    web["spec"]["paused"] = json!(true);
    test.create(&web);
    let mut wait = test.wait("deployment/web");
    wait.stderr.until(&["kubectl rollout resume"]);
    test.kubectl("rollout resume deployment/web");
    wait.ends(0).says(&["is paused"]);
}

#[test]
fn a_container_that_is_never_restarted_ends_the_wait_though_its_pod_restarts_always() {
    let test = TestNamespace::new("own-policy");
    let mut pod = never_ready(test.pod(&failing(5, "the licence has expired")));
    pod["containers"][0]["restartPolicy"] = json!("Never");
    // This one keeps the pod from failing as a whole.
    pod["containers"].as_array_mut().unwrap().push(json!({"name": "proxy", "image": "localhost/lab:1"}));
    test.create(&deployment("web", pod));
    test.wait("deployment/web").ends(1).last_says(&["container app", "exit code 5", "the licence has expired"]);
    assert_eq!(test.kubectl("get pods -o jsonpath={..phase},{..restartCount}"), "Running,0 0");
}

#[test]
fn a_registry_that_refuses_is_waited_for_and_one_without_the_image_is_not() {
    let test = TestNamespace::new("registry");
    std::fs::write(test.directory.join("registry.sh"), include_str!("registry.sh")).unwrap();
    let script = "nc -ll -p 5000 127.0.0.1 -e sh /case/registry.sh & \
                  until netstat -ltn | grep 127.0.0.1:5000; do sleep 1; done; : >/case/listening; wait";
    test.create(&deployment("registry", test.pod(script)));
    test.wait("deployment/registry").ends(0);
    whykilled_tests::wait_until("the registry", || test.directory.join("listening").exists());
    for name in ["private", "forbidden", "absent"] {
        let mut pod = test.pod(HEALTHY);
        pod["containers"][0]["image"] = json!(format!("127.0.0.1:5000/{name}:1"));
        test.create(&deployment(name, pod));
    }
    // The runtime's words for this are "repository does not exist or may require authorization".
    is_said_and_waited_for(&test, "private", &["pull access denied"]);
    is_said_and_waited_for(&test, "forbidden", &["403 Forbidden"]);
    test.wait("deployment/absent").ends(1).last_says(&["cannot heal by itself", "127.0.0.1:5000/absent:1"]);
}

#[test]
fn an_unbound_claim_is_followed_to_its_event() {
    let test = TestNamespace::new("claim");
    let spec = json!({"storageClassName": "fast", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    test.create(
        &json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec}),
    );
    let mut pod = test.pod(HEALTHY);
    pod["volumes"][0] = json!({"name": "case", "persistentVolumeClaim": {"claimName": "data"}});
    test.create(&deployment("web", pod));
    is_said_and_waited_for(&test, "web", &[r#"storageclass.storage.k8s.io "fast" not found"#]);
}

#[test]
fn a_pod_too_large_for_the_node_is_waited_for() {
    let test = TestNamespace::new("too-large");
    let mut pod = test.pod(HEALTHY);
    pod["containers"][0]["resources"] = json!({"requests": {"memory": "64Gi"}});
    test.create(&deployment("web", pod));
    is_said_and_waited_for(&test, "web", &["Insufficient memory"]);
}
