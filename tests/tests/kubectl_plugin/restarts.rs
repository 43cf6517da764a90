//! How `wait` weighs restarts and a Job's attempts.

use crate::{LAST_WORDS, SERVER, end_attempt, job, pending_deployment, start};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use whykilled_tests::rollout::{Namespace, crashing, exited, pod, ready, status};
use whykilled_tests::signal;

/// Running and ready, after an OOM kill at this time.
pub fn ready_again(restarts: u32, killed_at: &Value) -> Value {
    let killed = json!({"exitCode": 137, "reason": "OOMKilled", "finishedAt": killed_at});
    status("Running", restarts, json!({"running": {"startedAt": killed_at}}), json!({"terminated": killed}))
}

#[test]
fn a_pod_that_is_ready_a_moment_after_an_oom_kill_gets_a_warning() {
    let namespace = Namespace::new(&SERVER, "flapping");
    let pods = pending_deployment(&namespace);
    let lately = SERVER.get(&namespace.path("deployments/web"))["metadata"]["creationTimestamp"].take();
    namespace.set(&pods, &ready_again(334, &lately));
    for target in ["deploy/web".to_owned(), format!("pod/{}", pods[0])] {
        let warned = start(&namespace, &format!("wait {target}")).ends(0, " ago, and has had 334 restarts");
        assert!(
            warned.stdout.contains("was killed for memory") && warned.said.contains("killed by the kernel"),
            "{}",
            warned.said
        );
    }

    namespace.set(&pods, &ready_again(334, &json!("2020-01-05T10:00:00Z")));
    let calm = start(&namespace, "wait deploy/web").ends(0, "");
    assert_eq!(calm.said + &calm.stdout, "deployment/web is ready: 1 of 1 replicas updated, 1 available\n");
}

#[test]
fn with_stable_for_it_has_to_stay_ready() {
    let namespace = Namespace::new(&SERVER, "stable");
    let pods = pending_deployment(&namespace);
    namespace.set(&pods, &ready());
    start(&namespace, "wait deploy/web --stable-for 1s").ends(0, "has to stay so with no restart for 1 s");

    // Neither status shows the pod as not ready.
    let long_ago = json!("2020-01-05T10:00:00Z");
    namespace.set(&pods, &ready_again(334, &long_ago));
    let mut plugin = start(&namespace, "wait deploy/web --stable-for 100s");
    plugin.until("has to stay so");
    namespace.set(&pods, &ready_again(335, &long_ago));
    let failed = plugin.ends(1, "still failing after 335 restarts");
    assert!(failed.last_line().contains("killed by the kernel"), "{}", failed.said);
}

#[test]
fn a_jobs_own_limit_counts_unless_one_is_given() {
    let namespace = Namespace::new(&SERVER, "patient-job");
    let mut retrying = job("migrate", 6);
    retrying["spec"]["template"]["spec"]["restartPolicy"] = json!("OnFailure");
    namespace.create("jobs", retrying);
    let pods = namespace.new_pods("migrate", 1);
    namespace.set(&pods, &crashing(4, "could not connect"));
    start(&namespace, "wait job/migrate --max-restarts 3").ends(1, "still failing after 4 restarts");

    let mut plugin = start(&namespace, "wait job/migrate");
    plugin.until("could not connect");
    namespace.set(&pods, &status("Succeeded", 4, exited(0, ""), exited(1, "could not connect")));
    plugin.ends(0, "job/migrate is ready");
}

#[test]
fn attempts_that_exit_1_for_different_reasons_are_different_problems() {
    let namespace = Namespace::new(&SERVER, "attempts");
    namespace.create("jobs", job("migrate", 1));
    let mut plugin = start(&namespace, "wait job/migrate");
    end_attempt(&namespace, "migrate", 1, "could not connect");
    plugin.until("could not connect");
    let mut later = exited(1, "migration failed");
    later["terminated"]["finishedAt"] = json!("2026-01-05T10:00:30Z");
    namespace.set(&namespace.new_pods("migrate", 1), &status("Failed", 0, later, json!({})));

    let afterwards = || start(&namespace, "wait job/migrate").ends(1, "BackoffLimitExceeded");
    for failed in [plugin.ends(1, "BackoffLimitExceeded"), afterwards()] {
        let place = |words| failed.last_line().find(words).unwrap_or_else(|| panic!("{}", failed.said));
        assert!(
            [place("migration failed"), place("Before that, "), place("could not connect")].is_sorted(),
            "{}",
            failed.said
        );
        assert!(!failed.said.contains("same problem"), "{}", failed.said);
    }
}

#[test]
fn sigterm_still_gives_the_last_report() {
    let namespace = Namespace::new(&SERVER, "terminated");
    let pods = pending_deployment(&namespace);
    namespace.set(&pods, &crashing(1, LAST_WORDS));
    let mut plugin = start(&namespace, "wait deploy/web --json");
    plugin.until("check DB_HOST");
    signal(plugin.child.id(), Signal::SIGTERM);
    let stopped = plugin.ends(-15, "error: deployment/web is not ready yet");
    assert!(stopped.last_line().contains("cannot reach the database"), "{}", stopped.said);
    assert_eq!(stopped.report()["cause"], "program_error");
}

#[test]
fn a_target_that_goes_down_while_another_is_waited_for_is_not_ready() {
    let namespace = Namespace::new(&SERVER, "goes-down");
    namespace.create("pods", pod("early", "early"));
    namespace.create("pods", pod("late", "late"));
    namespace.set(&["early".to_owned()], &ready());
    let mut plugin = start(&namespace, "wait pod/early pod/late");
    plugin.until("pod/late: it is pending");
    namespace.set(&["early".to_owned()], &crashing(5, LAST_WORDS));
    plugin.ends(1, "error: pod/early failed: still failing after 5 restarts");
}
