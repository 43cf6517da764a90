//! With each right taken out of the Role in turn, both commands do what they still can and name it once.

use crate::{SERVER, start};
use serde_json::json;
use whykilled_tests::rollout::{Namespace, crashing, workload};

const RIGHTS: [(&str, &str); 5] =
    [("list", "pods"), ("list", "events"), ("get", "pods/log"), ("get", "deployments"), ("get", "pods")];

/// Makes a user who has all the rights but these, and waits until the server acts on that.
fn user_without(namespace: &Namespace<'_>, user: &str, missing: &[(&str, &str)]) {
    let rules = RIGHTS.iter().filter(|right| !missing.contains(right));
    let rules =
        rules.map(|(verb, resource)| json!({"apiGroups": ["", "apps"], "verbs": [verb], "resources": [resource]}));
    let root = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{}", namespace.name);
    SERVER.create(&format!("{root}/roles"), &[json!({"metadata": {"name": user}, "rules": rules.collect::<Vec<_>>()})]);
    let binding = json!({"metadata": {"name": user}, "roleRef": {"kind": "Role", "name": user},
        "subjects": [{"kind": "User", "name": user}]});
    SERVER.create(&format!("{root}/rolebindings"), &[binding]);
    let mut ask = SERVER.client("kubectl", &SERVER.kubeconfig());
    ask.args(["auth", "can-i", "get", "pods", "--as", user, "-n", namespace.name]);
    whykilled_tests::wait_until("the Role is in force", || ask.output().unwrap().status.success());
}

#[test]
fn each_missing_right_is_named_once_and_the_rest_is_still_done() {
    let namespace = Namespace::new(&SERVER, "survey-rights");
    namespace.create("deployments", workload("web", json!({"replicas": 2})));
    let pods = namespace.new_pods("web", 2);
    for (pod, message) in pods.iter().zip(["the database is gone", "the licence has expired"]) {
        namespace.set(std::slice::from_ref(pod), &crashing(4, message));
        let object = json!({"kind": "Pod", "namespace": namespace.name, "name": pod});
        let event =
            json!({"metadata": {"name": pod}, "involvedObject": object, "type": "Warning", "reason": "BackOff"});
        namespace.create("events", event);
    }

    for (number, right @ (verb, resource)) in RIGHTS[..4].iter().enumerate() {
        let user = format!("lacking-{number}");
        user_without(&namespace, &user, &[*right]);
        for command in ["pods", "pod deploy/web"] {
            let found = start(&namespace, &format!("{command} --as {user}")).ends(0, "the database is gone");
            let all = found.said + &found.stdout;
            let times = usize::from((command, *resource) != ("pods", "deployments"));
            assert!(all.contains("the licence has expired"), "{all}");
            assert_eq!(all.matches(&format!("The Role needs {verb} on {resource}.")).count(), times, "{all}");
            assert_eq!(all.matches("The Role needs").count(), times, "{all}");
        }
    }

    user_without(&namespace, "blind", &RIGHTS[..2]);
    start(&namespace, "pods --as blind").ends(2, "The Role needs list on pods.");
    start(&namespace, "pod deploy/web --as blind").ends(0, "The Role needs list on pods.");
    start(&namespace, "pods -l app=web --as lacking-0").ends(2, "The Role needs list on pods.");
    start(&namespace, "pod deploy/absent --as lacking-3").ends(2, "The Role needs get on deployments.");
    let nobody = start(&namespace, "pod deploy/web --as nobody").ends(2, "The Role needs list on pods.");
    assert!(nobody.said.contains("The Role needs get on deployments."), "{}", nobody.said);
    let everywhere = start(&namespace, "pods -A --as lacking-3").ends(2, "The Role needs list on pods");
    assert!(everywhere.said.contains("ClusterRole") && everywhere.said.contains("-n NAMESPACE"), "{}", everywhere.said);
}
