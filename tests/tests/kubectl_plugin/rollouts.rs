//! What `wait` and `pod` make of each state of a rollout.

use crate::{LAST_WORDS, SERVER, add_event, job, new_image, pending_deployment, start, uid_of, waiting};
use serde_json::json;
use std::io::{BufRead, BufReader};
use whykilled_tests::program;
use whykilled_tests::rollout::{Namespace, crashing, exited, pod, ready, status, workload};

#[test]
fn every_kind_is_waited_for_at_once_and_a_finished_rollout_is_answered_from_its_state() {
    let namespace = Namespace::new(&SERVER, "kinds");
    let mut restarted = workload("web", json!({"replicas": 2}));
    restarted["spec"]["template"]["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/restartedAt": "2099-01-01T00:00:00Z"});
    namespace.create("deployments", restarted);
    namespace.create("statefulsets", workload("db", json!({"replicas": 1})));
    namespace.create("daemonsets", workload("agent", json!({})));
    namespace.create("jobs", job("migrate", 6));
    namespace.create("pods", pod("solo", "solo"));
    let targets = "deploy/web sts/db daemonsets.apps/agent job/migrate po/solo";
    let mut plugin = start(&namespace, &format!("wait {targets}"));
    plugin.until("deployment/web: 2 of 2 replicas updated, 0 available").until("pod/solo: it is pending");

    for (app, count) in [("web", 2), ("db", 1), ("agent", 1), ("solo", 1)] {
        namespace.set(&namespace.new_pods(app, count), &ready());
    }
    namespace.set(&namespace.new_pods("migrate", 1), &status("Succeeded", 0, exited(0, ""), json!({})));
    plugin.ends(0, "job/migrate is ready: 1 of 1 completions");

    let again = start(&namespace, &format!("wait {targets} --timeout 0 --json")).ends(0, "");
    assert_eq!((again.stdout.matches("\"cause\":\"ok\"").count(), again.said.as_str()), (5, ""));
}

#[test]
fn a_crash_loop_is_said_once_and_ends_the_wait_with_the_pods_own_message() {
    let namespace = Namespace::new(&SERVER, "crash-loop");
    namespace.create("deployments", workload("web", json!({"replicas": 3})));
    let pods = namespace.new_pods("web", 3);
    let mut plugin = start(&namespace, "wait deploy/web");
    namespace.set(&pods, &crashing(1, LAST_WORDS));
    plugin.until("check DB_HOST");
    namespace.set(&pods, &crashing(2, LAST_WORDS));
    namespace.set(&pods[..1], &crashing(3, LAST_WORDS));
    let first = plugin.ends(1, "3 pods have the same problem");
    assert_eq!(first.said.matches("last said").count(), 2, "once when seen, once at the end:\n{}", first.said);
    assert!(first.said.lines().last().unwrap().contains("cannot reach the database with ***"), "{}", first.said);

    let second = start(&namespace, "wait deploy/web --json").ends(1, "still failing after 3 restarts");
    assert_eq!(second.report()["cause"], "program_error");
    assert_eq!(second.report()["output_tail"], "cannot reach the database with ***\ncheck DB_HOST");
    start(&namespace, "wait deploy/web --max-restarts 4 --timeout 1").ends(124, "check DB_HOST");
}

#[test]
fn only_pods_of_the_present_revision_are_blamed() {
    let namespace = Namespace::new(&SERVER, "revisions");
    for (kind, spec) in [
        ("deployments", json!({"replicas": 1})),
        ("daemonsets", json!({"updateStrategy": {"type": "OnDelete"}})),
        ("statefulsets", json!({"replicas": 1})),
    ] {
        namespace.create(kind, workload(kind, spec));
        let old = namespace.new_pods(kind, 1);
        namespace.set(&old, &crashing(9, "the old one"));
        let wait = format!("wait {kind}/{kind}");
        start(&namespace, &wait).ends(1, "the old one");

        namespace.patch(&format!("{kind}/{kind}"), &new_image(2));
        let updated = start(&namespace, &format!("{wait} --timeout 2")).ends(124, "timed out after 2 s");
        assert!(!updated.said.contains("the old one"), "{}", updated.said);
        if kind == "statefulsets" {
            assert!(updated.said.contains("of an earlier revision is not ready"), "{}", updated.said);
        }

        // After a rollback, the same pod is of the present revision again.
        namespace.patch(
            &format!("{kind}/{kind}"),
            &json!({"spec": {"template": {"spec": {"containers": pod("", "")["spec"]["containers"]}}}}),
        );
        start(&namespace, &wait).ends(1, "the old one");
    }
}

#[test]
fn what_cannot_heal_fails_at_once_and_what_can_is_only_said() {
    let namespace = Namespace::new(&SERVER, "obstacles");
    let pods = pending_deployment(&namespace);
    namespace.set(&pods, &waiting("ContainerCreating", ""));
    let uid = uid_of(&namespace, &pods[0]);
    add_event(&namespace, &pods[0], &uid, "FailedMount", "MountVolume.SetUp failed: configmap \"settings\" not found");
    let mut plugin = start(&namespace, "wait deploy/web");
    plugin.until("configmap \"settings\" not found");
    namespace.set(&pods, &waiting("CreateContainerConfigError", "secret \"database\" not found"));
    plugin.until("secret \"database\" not found");

    // Only the Event says that the image does not exist.
    add_event(&namespace, &pods[0], &uid, "Failed", "Failed to pull image \"localhost/app:1\": manifest unknown");
    namespace.set(&pods, &waiting("ImagePullBackOff", "Back-off pulling image \"localhost/app:1\""));
    plugin.ends(1, "cannot heal by itself. container app of pod obstacles/web-");
}

#[test]
fn what_kubernetes_gave_up_on_has_failed() {
    let namespace = Namespace::new(&SERVER, "given-up");
    namespace.create("jobs", job("migrate", 0));
    let plugin = start(&namespace, "wait job/migrate");
    namespace.set(&namespace.new_pods("migrate", 1), &status("Failed", 0, exited(1, "no such table"), json!({})));
    assert!(plugin.ends(1, "no such table").said.contains("BackoffLimitExceeded"));

    namespace.create("deployments", workload("web", json!({"replicas": 1, "progressDeadlineSeconds": 1})));
    assert_eq!(
        start(&namespace, "wait deploy/web --json").ends(1, "ProgressDeadlineExceeded").report()["cause"],
        "deadline_exceeded"
    );
}

#[test]
fn pods_that_cannot_be_created_are_explained() {
    let namespace = Namespace::new(&SERVER, "refused");
    for kind in ["deployments", "statefulsets"] {
        let mut refused = workload(kind, json!({"replicas": 1}));
        refused["spec"]["template"]["spec"]["priorityClassName"] = json!("absent");
        namespace.create(kind, refused);
        let mut plugin = start(&namespace, &format!("wait {kind}/{kind}"));
        plugin.until("no PriorityClass with name absent");
        SERVER.delete(&namespace.path(&format!("{kind}/{kind}")));
        plugin.ends(1, "was deleted while it was being waited for");
    }
    start(&namespace, "wait deploy/absent").ends(2, "deployment/absent was not found in the namespace refused");
    start(&namespace, "pod absent").ends(2, "pod/absent was not found in the namespace refused");
}

#[test]
fn the_documented_role_is_enough_and_what_is_denied_is_said() {
    let namespace = Namespace::new(&SERVER, "rbac");
    let pods = pending_deployment(&namespace);
    namespace.set(&pods, &status("Running", 3, json!({"waiting": {"reason": "CrashLoopBackOff"}}), exited(137, "")));
    add_event(
        &namespace,
        &pods[0],
        &json!("an-earlier-pod"),
        "Killing",
        "Container app failed startup probe, will be restarted",
    );
    add_event(
        &namespace,
        &pods[0],
        &uid_of(&namespace, &pods[0]),
        "Killing",
        "Container app failed liveness probe, will be restarted",
    );
    let kubectl = |arguments: &str| SERVER.kubectl(&arguments.split(' ').chain(["-n", "rbac"]).collect::<Vec<_>>());
    SERVER.kubectl(&[
        "apply",
        "-n",
        "rbac",
        "-f",
        concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/manifests/plugin-role.yaml"),
    ]);
    kubectl("create rolebinding full --role whykilled-plugin --user full");
    kubectl("create role pods --verb get --resource pods");
    kubectl("create rolebinding pods --role pods --user pods");

    let full = start(&namespace, &format!("pod {} --as full --json", pods[0])).ends(0, "its liveness probe failed");
    assert_eq!((&full.report()["confidence"], &full.report()["gaps"]), (&json!("confirmed"), &json!([])));
    start(&namespace, "wait deploy/web --as full").ends(1, "its liveness probe failed");

    let bare = start(&namespace, &format!("pod pod/{} --as pods --json", pods[0]))
        .ends(0, "The Role needs list on events")
        .report();
    assert_eq!((&bare["cause"], &bare["gaps"][1]["source"]), (&json!("unknown"), &json!("pods/log")));
    start(&namespace, "wait deploy/web --as nobody").ends(2, "access denied: deployments.apps \"web\" is forbidden");
    start(&namespace, "wait deploy/web --token wrong").ends(2, "does not accept the credentials");
}

#[test]
fn kubectl_finds_the_plugin_and_passes_its_flags() {
    let namespace = Namespace::new(&SERVER, "through-kubectl");
    namespace.set(&pending_deployment(&namespace), &ready());
    let plugin = program("kubectl-whykilled");
    let path = format!("{}:{}", plugin.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut kubectl = SERVER.client("kubectl", "/absent".as_ref());
    kubectl
        .env("PATH", path)
        .args("whykilled wait deployment web --namespace=through-kubectl --context lab".split(' '));
    let output = kubectl.arg("--kubeconfig").arg(SERVER.kubeconfig()).output().unwrap();
    assert_eq!(output.stdout, b"deployment/web is ready: 1 of 1 replicas updated, 1 available\n", "{output:?}");
}

#[test]
fn on_a_terminal_the_progress_is_redrawn_and_then_erased() {
    let namespace = Namespace::new(&SERVER, "terminal");
    let pods = pending_deployment(&namespace);
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut plugin = SERVER.client(program("kubectl-whykilled"), &SERVER.kubeconfig());
    plugin.args("wait deploy/web -n terminal --timeout 2m".split(' '));
    let mut plugin = plugin.stdout(terminal.slave.try_clone().unwrap()).stderr(terminal.slave).spawn().unwrap();
    let mut screen = BufReader::new(std::fs::File::from(terminal.master));
    let mut shown = String::new();
    screen.read_line(&mut shown).unwrap();
    namespace.set(&pods, &ready());
    while !shown.contains("is ready") {
        screen.read_line(&mut shown).unwrap();
    }
    assert!(plugin.wait().unwrap().success());
    assert!(
        shown.starts_with("deployment/web: ") && shown.contains("\x1b[1F\x1b[Jdeployment/web is ready"),
        "{shown:?}"
    );
}
