//! `wait` and `follow` with each right of the documented Role taken away in turn.

use crate::{LAST_WORDS, SERVER, add_event, follow, job, start, uid_of, waiting};
use serde_json::{Value, json};
use whykilled_tests::repository;
use whykilled_tests::rollout::{Namespace, crashing, ready, workload};

const KINDS: [&str; 4] = ["deployments", "statefulsets", "daemonsets", "jobs"];

/// Each verb of the documented Role on each of its resources, as a rule of its own.
fn documented_rules() -> Vec<Value> {
    let path = repository().join("docs/manifests/plugin-role.yaml");
    let role = SERVER.kubectl(&["create", "--dry-run=client", "-o", "json", "-f", path.to_str().unwrap()]);
    let (role, mut rules) = (serde_json::from_str::<Value>(&role).unwrap(), Vec::new());
    for rule in role["rules"].as_array().unwrap() {
        for resource in rule["resources"].as_array().unwrap() {
            let single = |verb| json!({"apiGroups": rule["apiGroups"], "resources": [resource], "verbs": [verb]});
            rules.extend(rule["verbs"].as_array().unwrap().iter().map(single));
        }
    }
    rules
}

/// Gives the user these rules, and waits until the server goes by them.
fn grant(namespace: &Namespace<'_>, user: &str, mut rules: Vec<Value>) {
    const RBAC: &str = "rbac.authorization.k8s.io";
    rules.push(json!({"apiGroups": [""], "resources": ["limitranges"], "verbs": ["list"]}));
    let path = |resource| format!("/apis/{RBAC}/v1/namespaces/{}/{resource}", namespace.name);
    SERVER.create(&path("roles"), &[json!({"metadata": {"name": user}, "rules": rules})]);
    let (role, subject) =
        (json!({"apiGroup": RBAC, "kind": "Role", "name": user}), json!({"kind": "User", "name": user}));
    SERVER
        .create(&path("rolebindings"), &[json!({"metadata": {"name": user}, "roleRef": role, "subjects": [subject]})]);
    let mut asking = SERVER.client("kubectl", &SERVER.kubeconfig());
    asking.args(["get", "--raw", &format!("/api/v1/namespaces/{}/limitranges", namespace.name), "--as", user]);
    assert!((0..100).any(|_| asking.output().unwrap().status.success()));
}

/// A user for each right, who has all the others. Returns each user with the words that name what it lacks.
fn users_who_lack_one_right(namespace: &Namespace<'_>) -> Vec<(String, String)> {
    let rules = documented_rules();
    let user = |rule: &Value| {
        let [verb, resource] = ["verbs", "resources"].map(|field| rule[field][0].as_str().unwrap());
        let user = format!("no-{verb}-{}", resource.replace('/', "-"));
        grant(namespace, &user, rules.iter().filter(|other| *other != rule).cloned().collect());
        (user, format!("{verb} on {resource}"))
    };
    rules.iter().map(user).collect()
}

/// Whether these commands would use the right at all. `get` is for `pod`, and for when `list` is denied.
fn is_used(right: &str) -> bool {
    let is_of_other_kind = right.ends_with("cronjobs") || right.ends_with("persistentvolumeclaims");
    !is_of_other_kind && (!right.starts_with("get on ") || right == "get on pods/log")
}

#[test]
fn without_any_one_right_wait_and_follow_do_what_they_can_and_name_it() {
    let namespace = Namespace::new(&SERVER, "one-right");
    let users = users_who_lack_one_right(&namespace);
    let script = "read -r line; exit 3";
    let follows: Vec<_> = users.iter().map(|(user, _)| follow(&namespace, &format!("--as {user}"), script)).collect();
    let mut pods = Vec::new();
    for kind in KINDS {
        namespace.create(kind, if kind == "jobs" { job(kind, 9) } else { workload(kind, json!({})) });
        pods.push(namespace.new_pods(kind, 1));
        namespace.set(pods.last().unwrap(), &crashing(1, &format!("{kind} say: {LAST_WORDS}")));
    }
    let targets = KINDS.map(|kind| format!("{kind}/{kind}")).join(" ");
    let mut waits = Vec::new();
    for ((user, right), mut following) in users.iter().zip(follows) {
        let mut waiting = start(&namespace, &format!("wait {targets} --as {user} --timeout 10m"));
        for plugin in [&mut following, &mut waiting] {
            if is_used(right) {
                plugin.until(&format!("needs {right}"));
            }
            for kind in KINDS.iter().filter(|_| right != "list on pods") {
                plugin.until(&format!("{kind} say: cannot reach"));
            }
        }
        let followed = following.ends(3, "is not ready yet");
        assert_eq!(followed.said.contains("The Role needs"), is_used(right), "{right}: {}", followed.said);
        waits.push(waiting);
    }
    pods[..3].iter().for_each(|pods| namespace.set(pods, &ready()));
    let done = whykilled_tests::rollout::exited(0, "");
    namespace.set(&pods[3], &whykilled_tests::rollout::status("Succeeded", 1, done, json!({})));
    waits.into_iter().for_each(|waiting| drop(waiting.ends(0, "job/jobs is ready")));
}

#[test]
fn wait_works_under_the_least_roles_of_rollout_status() {
    let namespace = Namespace::new(&SERVER, "least-role");
    let names = ["a", "b", "c", "d", "e", "f"];
    names.iter().for_each(|name| namespace.create("deployments", workload(name, json!({}))));
    let roles = [("by-name", json!(["get", "list", "watch"])), ("no-watch", json!(["get", "list"]))];
    let mut waits = Vec::new();
    for (user, verbs) in &roles {
        let rule = json!({"apiGroups": ["apps"], "resources": ["deployments"], "resourceNames": names, "verbs": verbs});
        grant(&namespace, user, vec![rule]);
        let mut plugin = start(&namespace, &format!("wait deployment {} --as {user}", names.join(" ")));
        plugin.until("The Role needs list on pods. Without it, what is wrong with a pod cannot be shown.");
        waits.push(plugin);
    }
    names.iter().for_each(|name| namespace.set(&namespace.new_pods(name, 1), &ready()));
    for (plugin, (user, _)) in waits.into_iter().zip(roles) {
        assert_eq!(plugin.ends(0, "").stdout.matches(" is ready: ").count(), names.len());
        SERVER.kubectl(&["rollout", "status", "deployment/a", "-n", namespace.name, "--as", user]);
    }
    start(&namespace, "wait deploy/a --as nobody").ends(2, "The Role needs list and watch on deployments.");
}

#[test]
fn the_role_of_the_first_release_still_shows_what_only_an_event_says() {
    let namespace = Namespace::new(&SERVER, "first-role");
    let rule = |group: &str, resources: Value, verbs: Value| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
    let rules = vec![
        rule("", json!(["pods"]), json!(["get", "list", "watch"])),
        rule("", json!(["events"]), json!(["list"])),
        rule("apps", json!(["deployments", "replicasets"]), json!(["list", "watch"])),
    ];
    grant(&namespace, "early", rules);
    let pods = crate::pending_deployment(&namespace);
    namespace.set(&pods, &waiting("ContainerCreating", ""));
    let mut plugin = start(&namespace, "wait deploy/web --as early");
    plugin.until("The Role needs watch on events. Without it, changes are seen some seconds late.");
    let message = "MountVolume.SetUp failed for volume \"tls\" : secret \"tls\" not found";
    add_event(&namespace, &pods[0], &uid_of(&namespace, &pods[0]), "FailedMount", message);
    plugin.until("secret \"tls\" not found");
    namespace.set(&pods, &ready());
    plugin.ends(0, "deployment/web is ready");
}
