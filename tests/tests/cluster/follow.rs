//! `follow` around real Helm, with the chart beside this file.
//!
//! Helm gets more time than any test takes. A test that wants it to give up cancels it, once `follow` has spoken.
//! How soon `follow` spoke is printed, and never asserted.

use crate::process::{Ended, Process};
use crate::test_namespace::{GATE, TestNamespace, deployment, failing, never_ready, watch};
use nix::sys::signal::Signal::{SIGCONT, SIGSTOP, SIGTERM};
use serde_json::{Value, json};
use std::time::Instant;

const MIGRATION: &str = "echo 'error: column price already exists'; exit 3";

/// The values of a release that crashes.
fn crashing() -> Value {
    json!({"script": failing(7, "DB_HOST is not set"), "becomesReady": false})
}

/// `kubectl whykilled FOLLOW -- helm upgrade --install --wait`, with this major of Helm and these further flags.
fn helm(test: &TestNamespace, follow: &str, major: u8, flags: &[&str], mut values: Value) -> Process {
    values["directory"] = json!(test.directory);
    let mut command = test.plugin(follow);
    command.args(["--", &format!("{}/helm{major}/bin/helm", std::env::var("LAB_TOOLS").unwrap())]);
    command.args(["upgrade", "--install", "--wait", "--timeout", "20m", "-n", test.namespace]).args(flags);
    command.args(["shop", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/chart")]);
    Process::start(command.args(["--values", &test.write("values.json", &values)]))
}

/// Waits for the report that has `reason`, and prints how long after a pod first showed `sign` it came.
#[track_caller]
fn explains(test: &mut TestNamespace, follow: &mut Process, sign: &str, reason: &str) {
    let said = follow.stderr.until(&["whykilled: ", reason]);
    let appeared = test.until_a_pod_has(&[sign]);
    print_delay(test, appeared, said);
}

fn print_delay(test: &TestNamespace, appeared: Instant, said: Instant) {
    println!("delay of follow, {}: {:.2} s", test.namespace, said.saturating_duration_since(appeared).as_secs_f64());
}

/// Cancels Helm, which must still be waiting.
#[track_caller]
fn cancel(follow: Process) -> Ended {
    follow.signal_helm(SIGTERM);
    follow.ends(1)
}

#[test]
fn an_oom_kill_is_explained_while_helm_waits() {
    let mut test = TestNamespace::new("oom-kill");
    let script = format!("{GATE}; exec workload print loading leak 200 40");
    let mut follow = helm(&test, "follow", 4, &[], json!({"script": script, "becomesReady": false}));
    // The runtime listens for OOM kills only once it has started the container, and loses one that comes sooner.
    test.until_a_pod_has(&[r#""running":"#]);
    test.open_gate();
    explains(&mut test, &mut follow, "OOMKilled", "64 MiB");
    cancel(follow).last_says(&["deployment/web", "memory", "64 MiB"]);
}

#[test]
fn a_crash_is_explained_from_its_log_while_helm_waits() {
    let mut test = TestNamespace::alone("crash");
    let script = "echo starting; echo 'error: DB_HOST is not set' >&2; exit 7";
    let mut follow = helm(&test, "follow", 3, &[], json!({"script": script, "becomesReady": false}));
    explains(&mut test, &mut follow, r#""exitCode":7"#, "DB_HOST is not set");
    cancel(follow).last_says(&["deployment/web", "exit code 7", "DB_HOST is not set"]);
}

#[test]
fn a_missing_secret_is_named_and_helm_succeeds_once_it_is_there() {
    let mut test = TestNamespace::new("missing-secret");
    let mut events = watch(test.namespace, "events");
    // It can heal, so even this flag leaves Helm alone.
    let mut follow = helm(&test, "follow --fail-fast", 4, &[], json!({"secret": "database"}));
    let reason = r#"cannot start: secret "database" not found"#;
    let said = follow.stderr.until(&["whykilled: ", reason]);
    // An Event and the status both have it, and either may come first.
    let appeared =
        events.stdout.until(&["database", "not found"]).min(test.until_a_pod_has(&["CreateContainerConfigError"]));
    print_delay(&test, appeared, said);
    test.kubectl("create secret generic database");
    let ended = follow.ends(0);
    assert!(ended.stdout.contains("STATUS: deployed"));
    assert_eq!(ended.stderr.matches(reason).count(), 1);
}

#[test]
fn the_log_of_a_failed_hook_is_kept_after_helm_deletes_its_job() {
    let mut test = TestNamespace::alone("failed-hook");
    let mut follow = helm(&test, "follow", 3, &[], json!({"hook": format!("{GATE}; {MIGRATION}")}));
    test.until_a_pod_has(&[r#""running":"#]);
    // The log is there for only a second or two, which on a busy machine would make this a test of speed.
    follow.signal_helm(SIGSTOP);
    test.open_gate();
    explains(&mut test, &mut follow, r#""exitCode":3"#, "column price already exists");
    follow.signal_helm(SIGCONT);
    follow.ends(1).last_says(&["job/migrate", "exit code 3", "column price already exists"]);
    assert_eq!(test.kubectl("get jobs -o name"), "");
}

#[test]
fn a_hook_that_helm_deletes_at_once_is_still_the_reason() {
    let mut test = TestNamespace::new("deleted-hook");
    let mut follow = helm(&test, "follow", 4, &[], json!({"hook": MIGRATION}));
    explains(&mut test, &mut follow, r#""exitCode":3"#, "exit code 3");
    let ended = follow.ends(1);
    ended.last_says(&["job/migrate", "exit code 3"]);
    // Its log may come too late, but is never disowned, even if its lines are older than the start in its status.
    assert!(!ended.stderr.contains("another run"));
    assert_eq!(test.kubectl("get jobs -o name"), "");
}

fn the_reason_outlasts_a_rollback(namespace: &'static str, major: u8, flag: &str) {
    let mut test = TestNamespace::new(namespace);
    assert_eq!(helm(&test, "follow", major, &[], json!({})).ends(0).stderr, "");
    let mut follow = helm(&test, "follow", major, &[flag], crashing());
    explains(&mut test, &mut follow, r#""exitCode":7"#, "DB_HOST is not set");
    cancel(follow).says(&["has been rolled back"]).last_says(&["deployment/web", "DB_HOST is not set"]);
    test.wait("deployment/web").ends(0);
}

#[test]
fn the_reason_outlasts_a_rollback_by_helm_3() {
    the_reason_outlasts_a_rollback("atomic", 3, "--atomic");
}

#[test]
fn the_reason_outlasts_a_rollback_by_helm_4() {
    the_reason_outlasts_a_rollback("rollback-on-failure", 4, "--rollback-on-failure");
}

#[test]
fn fail_fast_interrupts_helm_so_that_it_marks_the_release_as_failed() {
    let test = TestNamespace::new("fail-fast");
    let follow = helm(&test, "follow --fail-fast", 3, &[], crashing());
    follow.ends(1).last_says(&["deployment/web failed", "DB_HOST is not set"]);
    // A release that was left pending would refuse the next upgrade.
    assert_eq!(test.kubectl("get secrets -o jsonpath={..labels.status}"), "failed");
}

#[test]
fn a_healthy_chart_gets_no_word_though_its_neighbour_was_already_crashing() {
    let mut test = TestNamespace::new("healthy");
    // It crashes once before Helm starts, and once while a hook keeps Helm waiting.
    test.create(&deployment("neighbour", never_ready(test.pod(&format!("{GATE}; exit 7")))));
    test.open_gate();
    test.until_a_pod_has(&[r#""exitCode":7"#]);
    let hook = "until [ -e /case/crashed-again ]; do sleep 1; done";
    let follow = helm(&test, "follow --fail-fast", 4, &[], json!({"hook": hook}));
    test.until_a_pod_has(&[r#""job-name":"migrate""#]);
    test.open_gate();
    test.until_a_pod_has(&[r#""restartCount":2"#]);
    std::fs::write(test.directory.join("crashed-again"), "").unwrap();

    let ended = follow.ends(0);
    assert_eq!(ended.stderr, "");
    let lines: Vec<&str> = ended.stdout.lines().filter(|line| !line.starts_with("LAST DEPLOYED: ")).collect();
    let helms_own = [
        r#"Release "shop" does not exist. Installing it now."#,
        "NAME: shop",
        "NAMESPACE: healthy",
        "STATUS: deployed",
        "REVISION: 1",
        "DESCRIPTION: Install complete",
        "TEST SUITE: None",
    ];
    assert_eq!(lines, helms_own);
}
