//! `wait` on a bad network, and on a server that is crowded, busy or restarting.

use crate::{LAST_WORDS, SERVER, follow_via, pending_deployment, start, start_via};
use nix::sys::signal::Signal;
use serde_json::json;
use std::process::Stdio;
use std::time::Duration;
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::crowd::{Staged, add_others, make_available};
use whykilled_tests::relay::Relay;
use whykilled_tests::rollout::{Namespace, crashing, pod, ready};
use whykilled_tests::{program, signal};

/// Lets the user `reader` wait for pods and create them. An administrator is never refused or throttled.
fn add_reader(namespace: &Namespace<'_>) {
    for command in ["role pods --verb list,watch,create --resource pods", "rolebinding pods --role pods --user reader"]
    {
        let words = ["create"].into_iter().chain(command.split(' ')).chain(["-n", namespace.name]);
        namespace.server.kubectl(&words.collect::<Vec<_>>());
    }
}

#[test]
fn watches_that_are_cut_are_taken_up_again_without_spinning() {
    let namespace = Namespace::new(&SERVER, "cut");
    let pods = pending_deployment(&namespace);
    let relay = Relay::start(SERVER.port(), Some(Duration::from_millis(400)));
    let kubeconfig = SERVER.kubeconfig_via(relay.port());
    start_via(&namespace, &kubeconfig, "wait deploy/web --timeout 6").ends(124, "0 available");
    // The watches share a connection. With one each, and no pause, they would make 60.
    assert!((3..25).contains(&relay.connections()), "{} connections", relay.connections());

    let mut plugin = start_via(&namespace, &kubeconfig, "wait deploy/web");
    namespace.set(&pods, &crashing(1, LAST_WORDS));
    plugin.until("check DB_HOST");
    namespace.set(&pods, &ready());
    plugin.ends(0, "deployment/web is ready");
}

#[test]
fn a_watch_that_died_in_silence_is_replaced() {
    let namespace = Namespace::new(&SERVER, "silent");
    let pods = pending_deployment(&namespace);
    let relay = Relay::start(SERVER.port(), None);
    let mut plugin = start_via(&namespace, &SERVER.kubeconfig_via(relay.port()), "wait deploy/web");
    namespace.set(&pods, &crashing(1, LAST_WORDS));
    plugin.until("check DB_HOST");
    relay.freeze();
    namespace.set(&pods, &ready());
    plugin.ends(0, "deployment/web is ready");
}

#[test]
fn the_api_server_may_restart_and_forget_where_a_watch_was() {
    let server = ApiServer::start();
    let namespace = Namespace::new(&server, "restart");
    add_reader(&namespace);
    server.create(&namespace.path("pods"), &[pod("stays", "a"), pod("goes", "a")]);
    let [mut stays, mut goes] = ["stays", "goes"].map(|pod| start(&namespace, &format!("wait pod/{pod} --as reader")));
    stays.until("it is pending");
    goes.until("it is pending");
    let version = server.get(&namespace.path("pods"))["metadata"]["resourceVersion"].take();

    // This one sleeps through a deletion that the server then forgets.
    signal(goes.child.id(), Signal::SIGSTOP);
    server.restart(|| {
        stays.until("the API server cannot be reached");
    });
    server.delete(&namespace.path("pods/goes"));
    namespace.set(&["stays".to_owned()], &ready());
    stays.ends(0, "pod/stays is ready");

    server.restart(|| {});
    let watch = format!("pods?watch=true&timeoutSeconds=5&resourceVersion={}", version.as_str().unwrap());
    let answer = server.get(&namespace.path(&watch));
    signal(goes.child.id(), Signal::SIGCONT);
    assert_eq!(answer["object"]["code"], 410);
    goes.ends(1, "was deleted while it was being waited for");
}

#[test]
fn a_server_that_answers_429_is_waited_for_and_a_403_ends_it() {
    const FLOW_CONTROL: &str = "/apis/flowcontrol.apiserver.k8s.io/v1";
    let namespace = Namespace::new(&SERVER, "busy");
    add_reader(&namespace);
    namespace.create("pods", pod("solo", "solo"));
    // The relay makes it ask again and again, as a long wait does.
    let relay = Relay::start(SERVER.port(), Some(Duration::from_secs(2)));
    let mut plugin = start_via(&namespace, &SERVER.kubeconfig_via(relay.port()), "wait pod/solo --as reader");
    plugin.until("it is pending");

    let no_seats =
        json!({"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    let level = json!({"metadata": {"name": "full"}, "spec": {"type": "Limited", "limited": no_seats}});
    let rule = json!({
        "subjects": [{"kind": "User", "user": {"name": "reader"}}],
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["busy"]}],
    });
    let spec = json!({"priorityLevelConfiguration": {"name": "full"}, "matchingPrecedence": 2, "rules": [rule]});
    SERVER.create(&format!("{FLOW_CONTROL}/prioritylevelconfigurations"), &[level]);
    SERVER.create(&format!("{FLOW_CONTROL}/flowschemas"), &[json!({"metadata": {"name": "full"}, "spec": spec})]);
    SERVER
        .get_until(&format!("{FLOW_CONTROL}/flowschemas/full"), |schema| schema["status"].get("conditions").map(drop));
    // Even so it serves one request at a time. One of these uploads that never end takes that place.
    let mut upload = SERVER.client("kubectl", &SERVER.kubeconfig());
    upload.args(["create", "--as", "reader", "-f", "-", "--raw", &namespace.path("pods")]);
    let uploads = [(); 3].map(|()| upload.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    plugin.until("the API server answers 429");
    for mut upload in uploads {
        // Waiting closes its stdin.
        upload.wait().unwrap();
    }

    SERVER.delete(&format!("{FLOW_CONTROL}/flowschemas/full"));
    namespace.set(&["solo".to_owned()], &crashing(1, LAST_WORDS));
    plugin.until("check DB_HOST");
    SERVER.kubectl(&["delete", "rolebinding", "pods", "-n", "busy"]);
    plugin.ends(2, "access denied");
}

#[test]
fn five_thousand_other_deployments_add_no_traffic() {
    let server = ApiServer::start();
    let (alone, crowd) = (Namespace::new(&server, "alone"), Namespace::new(&server, "crowd"));
    add_others(&crowd, 0..5000);
    let bytes = |namespace: &Namespace<'_>, others| {
        let mut staged = Staged::start(namespace, "web", None, program("kubectl-whykilled"), "wait");
        add_others(namespace, others);
        assert!(staged.finish().is_some(), "it did not end with success");
        staged.relay.received_bytes()
    };
    let (alone, crowded) = (bytes(&alone, 0..0), bytes(&crowd, 5000..5050));
    assert!(crowded * 10 <= alone * 12, "{crowded} bytes in the crowd, {alone} alone");
}

#[test]
fn a_hundred_objects_share_a_few_watches_and_outlast_a_cut() {
    let server = ApiServer::start();
    let namespace = Namespace::new(&server, "many");
    add_others(&namespace, 0..300);
    let relay = Relay::start(server.port(), None);
    let kubeconfig = server.kubeconfig_via(relay.port());
    let targets = |count| (0..count).map(|number| format!(" deploy/other-{number}")).collect::<String>();
    // The server counts the watches, which is what would grow if connections were shared and watches were not.
    let watches = || {
        let metrics = server.kubectl(&["get", "--raw", "/metrics"]);
        let is_ours = |line: &&str| line.starts_with("apiserver_longrunning_requests") && line.contains("\"apps\"");
        metrics
            .lines()
            .filter(is_ours)
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap())
            .sum::<u32>()
    };
    let mut plugin = start_via(&namespace, &kubeconfig, &format!("wait{}", targets(100)));
    plugin.until("deployment/other-99: its controller has not seen");
    assert!(watches() <= 4 && relay.connections() <= 4, "{} watches, {} connections", watches(), relay.connections());

    relay.cut();
    (0..100).for_each(|number| make_available(&namespace, &format!("other-{number}")));
    assert_eq!(plugin.ends(0, "").stdout.matches(" is ready: ").count(), 100);
}

#[test]
fn follow_outlasts_watches_that_are_cut() {
    let namespace = Namespace::new(&SERVER, "follow-cut");
    let relay = Relay::start(SERVER.port(), None);
    let mut plugin = follow_via(&namespace, &SERVER.kubeconfig_via(relay.port()), "", "read -r line; exit 1");
    relay.cut();
    let pods = pending_deployment(&namespace);
    relay.cut();
    namespace.set(&pods, &crashing(1, LAST_WORDS));
    plugin.until("check DB_HOST");
    plugin.ends(1, "deployment/web is not ready yet");
}

#[test]
fn follow_does_not_vouch_for_a_cluster_that_it_has_lost() {
    let namespace = Namespace::new(&SERVER, "follow-lost");
    let relay = Relay::start(SERVER.port(), None);
    let plugin =
        follow_via(&namespace, &SERVER.kubeconfig_via(relay.port()), "--request-timeout 3", "read -r line; exit 1");
    relay.freeze();
    namespace.set(&pending_deployment(&namespace), &crashing(1, LAST_WORDS));
    let failed = plugin.ends(1, "sh failed with exit status 1");
    assert!(!failed.said.contains("No rollout"), "{}", failed.said);
}
