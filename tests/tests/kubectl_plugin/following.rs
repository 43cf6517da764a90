//! `follow` around a command. The tests make the command's changes, and play the kubelet.

use crate::restarts::ready_again;
use crate::{LAST_WORDS, Plugin, SERVER, add_event, follow, job, new_image, pending_deployment, uid_of, waiting};
use nix::sys::signal::Signal;
use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use whykilled_tests::rollout::{Namespace, crashing, exited, pod, ready, status, workload};
use whykilled_tests::{program, signal};

const FAILS: &str = "read -r line; exit 3";

#[test]
fn a_healthy_rollout_beside_old_trouble_leaves_the_commands_output_alone() {
    let namespace = Namespace::new(&SERVER, "follow-quiet");
    let old = pending_deployment(&namespace);
    namespace.set(&old, &crashing(9, "the old one"));
    let quiet = follow(&namespace, "--fail-fast", "printf 'a\\377'|od -An -tx1; read -r line; exit 0");
    let failing = follow(&namespace, "", FAILS);

    namespace.set(&old, &crashing(10, "the old one"));
    namespace.patch("deployments/web", &json!({"spec": {"replicas": 2}}));
    namespace.set(&namespace.new_pods("web", 1), &crashing(4, "the old one"));
    namespace.create("deployments", workload("api", json!({})));
    let pods = namespace.new_pods("api", 1);
    let mut starting = status("Running", 0, json!({"running": {"startedAt": "2026-01-05T10:00:00Z"}}), json!({}));
    starting["status"]["conditions"][0]["status"] = json!("False");
    starting["status"]["containerStatuses"][0]["ready"] = json!(false);
    namespace.set(&pods, &waiting("ContainerCreating", ""));
    add_event(
        &namespace,
        &pods[0],
        &uid_of(&namespace, &pods[0]),
        "FailedAttachVolume",
        "Multi-Attach error for volume \"data\"",
    );
    namespace.set(&pods, &starting);
    add_event(
        &namespace,
        &pods[0],
        &uid_of(&namespace, &pods[0]),
        "Unhealthy",
        "Readiness probe failed: connection refused",
    );
    namespace.set(&pods, &ready());
    SERVER.get_until(&namespace.path("deployments/api"), |api| api["status"].get("availableReplicas").map(drop));

    let failed = failing
        .ends(3, "sh failed with exit status 3. No rollout that began in the namespace follow-quiet has a problem.");
    assert_eq!(failed.last_line(), "  kubectl whykilled pod deployment/web -n follow-quiet");
    assert!(!failed.said.contains("the old one"), "{}", failed.said);
    let quiet = quiet.ends(0, "");
    assert_eq!((quiet.said.as_str(), quiet.stdout.as_str()), ("started\n", " 61 ff\n"));
}

#[test]
fn the_evidence_outlasts_a_rollback_and_a_deleted_hook() {
    let namespace = Namespace::new(&SERVER, "follow-evidence");
    namespace.set(&pending_deployment(&namespace), &ready());
    let mut plugin = follow(&namespace, "", FAILS);
    namespace.patch("deployments/web", &new_image(2));
    let pods = namespace.new_pods("web", 1);
    namespace.set(&pods, &waiting("CreateContainerConfigError", "secret \"database\" not found"));
    plugin.until("secret \"database\" not found");
    let original = pod("", "")["spec"]["containers"].take();
    namespace.patch("deployments/web", &json!({"spec": {"template": {"spec": {"containers": original}}}}));

    namespace.create("jobs", job("hook", 0));
    let pods = namespace.new_pods("hook", 1);
    namespace.set(&pods, &waiting("CreateContainerConfigError", "configmap \"schema\" not found"));
    plugin.until("configmap \"schema\" not found");
    // It sleeps through the pod's failure and deletion. The Job comes by another watch, in no fixed order with those.
    signal(plugin.child.id(), Signal::SIGSTOP);
    namespace.set(&pods, &status("Failed", 0, exited(1, "no such table"), json!({})));
    SERVER.get_until(&namespace.path("jobs/hook"), |job| job["status"].get("conditions").map(drop));
    SERVER.delete(&namespace.path(&format!("pods/{}", pods[0])));
    signal(plugin.child.id(), Signal::SIGCONT);
    plugin.until("no such table");
    SERVER.delete(&namespace.path("jobs/hook?propagationPolicy=Background"));

    let failed = plugin.ends(3, "whykilled: sh failed with exit status 3, and meanwhile:\n");
    let last: Vec<&str> = failed.said.lines().rev().take(2).collect();
    let says = |words: [&str; 3]| last.iter().any(|line| words.iter().all(|word| line.contains(word)));
    assert!(!last.concat().contains("kubectl logs"), "{}", failed.said);
    assert!(says(["job/hook", "has since been deleted", "no such table"]), "{}", failed.said);
    assert!(says(["deployment/web", "has since been rolled back", "secret \"database\" not found"]), "{}", failed.said);
}

#[test]
fn fail_fast_interrupts_a_script_and_what_it_runs_once_nothing_can_help() {
    let namespace = Namespace::new(&SERVER, "follow-fast");
    let script = "trap 'echo cleaning up >&2; exit 7' INT TERM; sleep 600";
    let mut plugin = follow(&namespace, "--fail-fast", script);
    let pods = pending_deployment(&namespace);
    namespace.set(&pods, &crashing(1, LAST_WORDS));
    plugin.until("check DB_HOST");
    assert!(!plugin.said.contains("interrupting"), "{}", plugin.said);
    namespace.set(&pods, &crashing(3, LAST_WORDS));
    let failed = plugin.ends(7, "interrupting sh, since deployment/web cannot succeed: still failing after 3 restarts");
    assert!(
        failed.said.contains("cleaning up")
            && failed.last_line().starts_with("deployment/web failed: still failing")
            && failed.last_line().contains("cannot reach the database"),
        "{}",
        failed.said
    );
}

#[test]
fn a_problem_that_passes_is_taken_back_and_all_namespaces_can_be_followed() {
    let server = whykilled_tests::apiserver::ApiServer::start();
    let (here, there) = (Namespace::new(&server, "here"), Namespace::new(&server, "there"));
    let mut plugin = follow(&here, "-A", "read -r line; exit 0");
    for name in ["heals", "stays"] {
        there.create("pods", pod(name, name));
        there.set(&[name.to_owned()], &crashing(1, LAST_WORDS));
        plugin.until(&format!("pod/{name} -n there: pod {name} has a problem"));
    }
    there.set(&["heals".to_owned()], &ready());
    plugin.until("pod/heals -n there: it has recovered, and is ready");
    assert!(
        plugin
            .ends(0, "")
            .last_line()
            .ends_with("not been seen to recover: `kubectl whykilled wait pod/stays -n there`")
    );
}

#[test]
fn the_command_ends_as_it_would_alone_whatever_becomes_of_the_cluster() {
    let namespace = Namespace::new(&SERVER, "follow-status");
    follow(&namespace, "", "kill -SEGV $$").ends(-11, "sh was ended by SIGSEGV");
    follow(&namespace, "--token wrong", "exit 0").ends(0, "does not accept the credentials");
    follow(&namespace, "--context absent", "exit 200").ends(200, "sh runs without being followed");

    let mut plugin = follow(&namespace, "", "trap 'exit 9' TERM; echo trapped >&2; while :; do sleep 0.1; done");
    plugin.until("trapped");
    signal(plugin.child.id(), Signal::SIGTERM);
    plugin.ends(9, "No rollout began in the namespace follow-status");

    for (command, code) in [("absent-program", 127), ("/dev/null", 126)] {
        let mut plugin = SERVER.client(program("kubectl-whykilled"), &SERVER.kubeconfig());
        Plugin::spawn(plugin.args(["follow", "--", command])).ends(code, "cannot run");
    }
}

#[test]
fn ctrl_c_reaches_the_command_once() {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let script =
        "trap 'echo interrupt' INT; trap 'echo done; exit 0' USR2; echo parent $PPID; while :; do sleep 0.05; done";
    // A suite that runs in a shell's background has SIGINT ignored.
    let mut plugin = SERVER.client("env", &SERVER.kubeconfig());
    plugin
        .args(["--default-signal=INT", "setsid", "--ctty", "--wait"])
        .arg(program("kubectl-whykilled"))
        .args(["follow", "--", "sh", "-c", script]);
    let mut child = plugin.stdin(terminal.slave).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let pid = lines.next().unwrap().strip_prefix("parent ").unwrap().parse().unwrap();
    let mut keyboard = std::fs::File::from(terminal.master);
    keyboard.write_all(b"\x03").unwrap();
    assert_eq!(lines.next().unwrap(), "interrupt");
    // Signals are passed on in order, so a second interrupt would come before this one.
    signal(pid, Signal::SIGUSR2);
    assert_eq!(lines.collect::<Vec<_>>(), ["done"]);
    assert!(child.wait().unwrap().success());
}

#[test]
fn an_old_pod_that_blocks_a_statefulsets_repair_is_named_and_its_crash_is_not_blamed() {
    let namespace = Namespace::new(&SERVER, "follow-blocked");
    namespace.create("statefulsets", workload("db", json!({})));
    namespace.set(&namespace.new_pods("db", 1), &crashing(9, "the old one"));
    let plugin = follow(&namespace, "--fail-fast", FAILS);
    namespace.patch("statefulsets/db", &new_image(2));
    SERVER.get_until(&namespace.path("statefulsets/db"), |db| (db["status"]["observedGeneration"] == 2).then_some(()));
    let failed = plugin.ends(3, "`kubectl delete pod db-0 -n follow-blocked`");
    assert!(!failed.said.contains("the old one"), "{}", failed.said);
}

#[test]
fn a_crash_loop_has_not_recovered_just_because_it_is_ready_between_two_crashes() {
    let namespace = Namespace::new(&SERVER, "follow-flapping");
    let mut plugin = follow(&namespace, "", FAILS);
    let pods = pending_deployment(&namespace);
    let lately = SERVER.get(&namespace.path("deployments/web"))["metadata"]["creationTimestamp"].take();
    namespace.set(&pods, &ready_again(3, &lately));
    plugin.until("killed by the kernel");
    let failed = plugin.ends(3, "deployment/web is ready for the moment: container app of pod web-");
    assert!(
        failed.last_line().contains("killed by the kernel") && !failed.said.contains("recovered"),
        "{}",
        failed.said
    );
}

#[test]
fn what_an_earlier_revision_left_in_the_status_is_not_held_against_its_repair() {
    // With no controllers, the status stays as it is in the moment after the repair.
    let server = whykilled_tests::apiserver::ApiServer::start();
    let namespace = Namespace::new(&server, "repair");
    whykilled_tests::crowd::add_pending(&namespace, "web");
    let plugin = follow(&namespace, "--fail-fast", FAILS);
    namespace.patch("deployments/web", &new_image(2));
    let conditions = json!([
        {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded", "message": "ReplicaSet \"web-old\" has timed out progressing."},
        {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "pods \"web-old-x\" is forbidden"},
    ]);
    namespace.patch("deployments/web/status", &json!({"status": {"observedGeneration": 2, "conditions": conditions}}));
    namespace.set(&["web".to_owned()], &crashing(9, "web-old has crashed"));
    let waited = crate::start(&namespace, "wait deploy/web --timeout 1").ends(124, "0 available");
    for finished in [waited, plugin.ends(3, "deployment/web is not ready yet")] {
        assert!(!finished.said.contains("web-old"), "{}", finished.said);
    }

    // A StatefulSet that is rolled back has equal revisions while pods of the bad one still run.
    namespace.create("statefulsets", workload("db", json!({"replicas": 3})));
    let status = json!({"observedGeneration": 1, "replicas": 3, "readyReplicas": 3, "updatedReplicas": 1, "currentRevision": "a", "updateRevision": "a"});
    namespace.patch("statefulsets/db/status", &json!({"status": status}));
    crate::start(&namespace, "wait sts/db --timeout 0").ends(124, "1 of 3 replicas updated");
}

#[test]
fn a_pod_that_was_there_before_is_not_blamed_when_its_statefulset_is_scaled() {
    let namespace = Namespace::new(&SERVER, "follow-scaled");
    namespace.create("statefulsets", workload("db", json!({"podManagementPolicy": "Parallel"})));
    let old = namespace.new_pods("db", 1);
    namespace.set(&old, &ready());
    SERVER.get_until(&namespace.path("statefulsets/db"), |db| db["status"].get("readyReplicas").map(drop));
    let mut plugin = follow(&namespace, "--fail-fast", FAILS);
    namespace.patch("statefulsets/db", &json!({"spec": {"replicas": 2}}));
    namespace.set(&old, &crashing(334, "the old one"));
    namespace.set(&namespace.new_pods("db", 1), &crashing(1, "the new one"));
    plugin.until("the new one");
    assert!(!plugin.ends(3, "statefulset/db is not ready yet").said.contains("the old one"));
}
