//! What is said of a command that makes no progress, while it lasts.

use nix::sys::signal::Signal;
use whykilled_tests::{Run, signal};

/// What `--stall-after` says of a script, which is then ended.
fn stall_of(script: &str) -> serde_json::Value {
    let running = Run::with("--stall-after 1 --log-format json").file("script.sh", script).start("sh script.sh");
    let line = running.wait_for(".stderr", "\n").lines().next().unwrap().to_owned();
    let tree = whykilled_tests::children_of(running.pid())
        .into_iter()
        .flat_map(|(pid, _)| whykilled_tests::children_of(pid).into_iter().map(|(pid, _)| pid).chain([pid]));
    tree.collect::<Vec<u32>>()
        .into_iter()
        .for_each(|pid| _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid as i32), Signal::SIGKILL));
    running.finish();
    let report: serde_json::Value = serde_json::from_str(&line).unwrap();
    assert_eq!((&report["cause"], &report["exit"]), (&"ok".into(), &serde_json::Value::Null));
    assert_eq!(report["findings"].as_array().unwrap().len(), 1, "{report}");
    report["findings"][0].clone()
}

#[track_caller]
fn assert_finding(finding: serde_json::Value, code: &str, parts: &[&str]) {
    assert!(
        finding["code"] == code && parts.iter().all(|part| finding["summary"].as_str().unwrap().contains(part)),
        "{finding}"
    );
}

#[test]
fn a_stall_names_the_process_and_what_it_waits_on() {
    assert_finding(stall_of("$W read-socket; :"), "stalled", &["workload (pid", "socket (127.0.0.1:"]);
    assert_finding(
        stall_of("exec 3>lock; flock 3; flock lock true; :"),
        "stalled",
        &["flock (pid", "file lock", "/lock"],
    );
}

#[test]
fn a_silent_spin_is_a_busy_loop_and_not_a_stall() {
    assert_finding(stall_of("$W spin 300; :"), "busy_loop", &["workload (pid"]);
}

#[test]
fn a_command_that_keeps_talking_is_not_stalled_and_a_stall_kills_nothing() {
    assert_eq!(Run::with("--stall-after 3").script("for i in $(seq 40); do echo $i; sleep 0.1; done").stderr, "");
    let running = Run::with("--stall-after 200ms").start("$W await go 1");
    running.wait_for(".stderr", "with no output for");
    std::fs::write(running.path("go"), "\n").unwrap();
    running.finish().exits(0).cause("ok").quiet_on("stalled");
}

#[test]
fn a_timeout_says_what_the_tree_was_doing() {
    Run::with("--timeout 1500ms")
        .command("$W read-socket")
        .cause("timeout")
        .finding("stalled")
        .says("waiting on a socket");
    Run::with("--timeout 1500ms").command("$W spin 300").finding("busy_loop").quiet_on("stalled");
    let talking = Run::with("--timeout 1500ms").script("$W spin 300 & while :; do echo more; sleep 0.05; done");
    talking.quiet_on("busy_loop").quiet_on("stalled").says("raise --timeout");
}

#[test]
fn a_process_left_running_is_reported_and_one_that_was_waited_for_is_not() {
    let ran = Run::with("--summary").script("(setsid $W mark daemon sleep 300 >/dev/null 2>&1 &); $W await daemon 1");
    let daemon = ran.file("daemon").trim().parse().unwrap();
    signal(daemon, Signal::SIGKILL);
    ran.cause("ok").finding("leaked_processes").says(&format!("workload (pid {daemon})"));
    Run::with("").script("$W sleep 0.2 & wait").quiet_on("leaked_processes");
}

#[test]
fn zombies_are_reported_with_their_parent_and_collected_children_are_not() {
    Run::with("--summary")
        .command("$W zombies 20 sleep 2")
        .finding("zombies")
        .says("20 zombies were not collected by workload");
    Run::with("").command("$W fork 20 sleep 0.2").quiet_on("zombies");
}
