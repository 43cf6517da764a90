//! Which pods get a row, what is read for it, and how it is shown.

use super::column;
use super::stand_in::{Answer, StandIn, page};
use serde_json::{Value, json};
use std::io::Read;
use whykilled_tests::population::ago;

const MINUTE: u64 = 60;
const HOUR: u64 = 3600;
const MONTH: u64 = 30 * 24 * HOUR;

fn no_log(_: &str) -> Answer {
    Some((200, String::new()))
}

/// A pod of the StatefulSet that its name starts with. It was placed, and its readiness last turned, `age` seconds ago.
fn pod(name: &str, age: u64, phase: &str, mut container: Value) -> Value {
    let is_ready = container["ready"] == true;
    container["name"] = json!("app");
    let owner = json!({"kind": "StatefulSet", "name": name.split('-').next(), "controller": true});
    let ready =
        json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }, "lastTransitionTime": ago(age)});
    json!({
        "metadata": {"name": name, "namespace": "shop", "uid": name, "ownerReferences": [owner]},
        "spec": {"containers": [{"name": "app"}], "restartPolicy": "Always", "nodeName": format!("node-of-{name}")},
        "status": {"phase": phase, "startTime": ago(age), "conditions": [ready], "containerStatuses": [container]},
    })
}

fn running(ready: bool, age: u64) -> Value {
    json!({"ready": ready, "state": {"running": {"startedAt": ago(age)}}})
}

fn run(reason: &str, code: i32, ended: u64, lived: u64) -> Value {
    json!({"terminated": {"reason": reason, "exitCode": code, "startedAt": ago(ended + lived), "finishedAt": ago(ended)}})
}

fn restarted(ready: bool, restarts: u32, reason: &str, ended: u64, lived: u64) -> Value {
    let mut container = running(ready, ended);
    (container["restartCount"], container["lastState"]) = (json!(restarts), run(reason, 137, ended, lived));
    container
}

fn crashing(name: &str) -> Value {
    let state = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    pod(name, HOUR, "Running", json!({"state": state, "restartCount": 9, "lastState": run("Error", 1, MINUTE, 2)}))
}

fn with(mut pod: Value, pointer: &str, field: &str, value: Value) -> Value {
    pod.pointer_mut(pointer).unwrap()[field] = value;
    pod
}

fn deleted(pod: Value, due: u64) -> Value {
    with(pod, "/metadata", "deletionTimestamp", json!(ago(due)))
}

#[test]
fn pods_that_start_finish_leave_or_died_long_ago_get_no_row() {
    let creating = json!({"state": {"waiting": {"reason": "ContainerCreating"}}});
    let slow_probe = json!({"periodSeconds": 60, "failureThreshold": 60});
    let leaving = pod("leaving-0", HOUR, "Failed", json!({"state": run("Error", 143, 1, HOUR)}));
    let pods = vec![
        pod("new-0", 0, "Pending", creating.clone()),
        pod("pulling-0", MINUTE, "Pending", creating),
        pod("booting-0", MINUTE, "Running", running(false, MINUTE)),
        with(
            pod("slow-0", 20 * MINUTE, "Running", running(false, 20 * MINUTE)),
            "/spec/containers/0",
            "startupProbe",
            slow_probe,
        ),
        pod("done-0", HOUR, "Succeeded", json!({"state": run("Completed", 0, HOUR, 5)})),
        with(leaving, "/metadata", "deletionTimestamp", json!("2999-01-01T00:00:00Z")),
        pod("old-0", MONTH, "Running", restarted(true, 1, "OOMKilled", MONTH, HOUR)),
    ];
    let server = StandIn::with(pods, no_log);
    assert_eq!(
        server.run("pods").stdout,
        "Nothing is dying or stuck among 7 pods in the namespace shop (4 still starting). \
         1 pod had trouble 30d ago or earlier: see --since.\n"
    );
    assert_eq!(column(&server.run("pods --since 31d --json"), "/group/workload"), json!(["statefulset/old"]));
}

#[test]
fn what_is_stuck_or_keeps_dying_is_failing_now_whatever_the_time_asked_for() {
    let stopped = json!({"state": run("Completed", 0, HOUR, 5)});
    let cases = [
        (pod("a-0", HOUR, "Pending", json!({"state": {"waiting": {"reason": "ContainerCreating"}}})), "not started"),
        (pod("b-0", HOUR, "Running", running(false, HOUR)), "is running and not ready"),
        (pod("c-0", 5, "Running", running(false, HOUR)), "is running and not ready"),
        (pod("d-0", HOUR, "Running", restarted(false, 1, "OOMKilled", MONTH, HOUR)), "is running and not ready"),
        (pod("e-0", 5, "Running", restarted(true, 334, "OOMKilled", MINUTE, 20)), "killed by the kernel"),
        (deleted(pod("f-0", HOUR, "Running", running(true, HOUR)), HOUR), "its node has not confirmed"),
        (
            with(deleted(pod("g-0", HOUR, "Succeeded", stopped), HOUR), "/metadata", "finalizers", json!(["a.b/keep"])),
            "it still has the finalizer a.b/keep",
        ),
        (
            with(pod("h-0", MINUTE, "Running", running(true, HOUR)), "/status/conditions/0", "status", json!("False")),
            "is not ready, although its containers were",
        ),
    ];
    for (pod, wanted) in cases {
        let found = StandIn::with(vec![pod], no_log).run("pods --since 1s --json");
        assert_eq!(column(&found, "/group/state"), json!(["failing"]), "{wanted}");
        let report = found.report();
        assert!(report["cause"] != "ok" && report["summary"].as_str().unwrap().contains(wanted), "{report}");
    }
}

#[test]
fn many_workloads_that_die_together_point_at_their_node() {
    let on = |node: &str, pod: Value| with(pod, "/spec", "nodeName", json!(node));
    let survey = |nodes: [&str; 3], reason: &str, apart: u64| {
        let dead = ["a-0", "b-0", "c-0"].into_iter().zip(nodes).zip(1..).map(|((name, node), place)| {
            on(node, pod(name, HOUR, "Running", restarted(true, 1, reason, HOUR + place * apart, HOUR)))
        });
        let pods = dead.chain([on("node-1", pod("fine-0", HOUR, "Running", running(true, HOUR)))]).collect();
        StandIn::with(pods, no_log).run("pods").stdout
    };
    let together = survey(["node-2"; 3], "OOMKilled", 10);
    assert!(together.contains("3 workloads had trouble together on the node node-2"), "{together}");
    assert!(together.ends_with("`kubectl describe node node-2`\n"), "{together}");
    // A cluster's only node is to blame only for what a node does.
    assert!(survey(["node-1"; 3], "Unknown", 10).contains("together on the node node-1"));
    for apart in [
        survey(["node-1"; 3], "OOMKilled", 10),
        survey(["node-2"; 3], "OOMKilled", HOUR),
        survey(["node-2", "node-2", "node-3"], "OOMKilled", 10),
    ] {
        assert!(!apart.contains("together"), "{apart}");
    }
}

#[test]
fn one_log_is_read_for_a_row_and_it_is_not_claimed_for_the_other_pods() {
    let log = |pod: &str| {
        let error = if pod == "web-1" { "the disk is read-only" } else { "no route to db" };
        Some((200, format!("{pod} starts\nError: {error}\x1b[2J\n")))
    };
    let replicas = |count| (0..count).map(|number| crashing(&format!("web-{number}"))).collect();
    let server = StandIn::with(replicas(3), log);
    let rows = server.run("pods").stdout;
    assert!(rows.contains("(read from 1 of the 3 pods)") && !rows.contains('\x1b'), "{rows}");
    assert_eq!((server.count("/log?"), server.count("/events?")), (1, 1));

    let compared = server.run("pod sts/web").stdout;
    for wanted in ["2 of 3 pods have this problem", "no route to db", "1 of 3 pods has this problem", "is read-only"] {
        assert!(compared.contains(wanted), "{compared}");
    }
    let many = StandIn::with(replicas(14), |_| Some((200, "Error: no route to db\n".to_owned())));
    let compared = many.run("pod sts/web").stdout;
    assert!(compared.contains("14 of 14 pods have this status") && compared.contains("of 4 was not"), "{compared}");
}

#[test]
fn a_log_that_never_comes_costs_its_row_only_the_log() {
    let log = |pod: &str| (pod != "mute-0").then(|| (200, "Error: no route to db\n".to_owned()));
    let found = StandIn::with(vec![crashing("mute-0"), crashing("web-0")], log).run("pods");
    assert!(found.stdout.contains("statefulset/mute") && found.stdout.contains("no route to db"), "{}", found.stdout);
    assert!(found.said.starts_with("warning: The log could not be read"), "{}", found.said);
}

#[test]
fn a_list_whose_token_expires_starts_over_and_counts_no_pod_twice() {
    let (first, second) = ([crashing("web-0")], [crashing("web-1"), json!({"metadata": {"name": "odd"}, "spec": 7})]);
    let mut refusals = vec![429, 410];
    let server = StandIn::start(move |path| match path {
        _ if path.contains("continue=") => refusals.pop().map_or(page(&second, ""), |code| Some((code, String::new()))),
        _ if path.contains("/pods?") => page(&first, "more"),
        _ => page(&[], ""),
    });
    let found = server.run("pods --json");
    assert_eq!((column(&found, "/group/pods"), server.count("/pods?")), (json!([2]), 5));
    assert!(found.said.contains("A pod was left out: a field of \"odd\" has the wrong type"), "{}", found.said);
}

#[test]
fn on_a_terminal_only_a_command_may_be_wider_than_the_screen() {
    let long = format!("{}-0", "kubeprometheusstackalertmanager".repeat(2));
    let log = |_: &str| Some((200, format!("Error: {}\n", "the pool has no connection left, ".repeat(5))));
    let server = StandIn::with(vec![crashing(&long), crashing("web-0")], log);
    let size = nix::pty::Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
    let terminal = nix::pty::openpty(&size, None).unwrap();
    let mut plugin = server.command(whykilled_tests::program("kubectl-whykilled"));
    let mut child = plugin.arg("pods").env("NO_COLOR", "1").stdout(terminal.slave).spawn().unwrap();
    drop(plugin);
    let (mut screen, mut shown) = (std::fs::File::from(terminal.master), Vec::new());
    // Other tests' children may hold the terminal open, so its last line marks the end.
    while !shown.ends_with(b"failing now.\r\n") {
        let mut byte = [0];
        screen.read_exact(&mut byte).unwrap();
        shown.extend(byte);
    }
    assert!(child.wait().unwrap().success());
    let shown = String::from_utf8(shown).unwrap();
    assert!(shown.lines().all(|line| line.len() <= 80 || line.contains("kubectl ")), "{shown}");
    assert_eq!(shown.matches("program_error  1 of 1  9").count(), 2, "{shown}");
}
