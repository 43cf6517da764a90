//! `wait` on Jobs, which the real controller tries again or gives up on.

use crate::test_namespace::{GATE, TestNamespace, failing};
use serde_json::{Value, json};

/// The Job `migrate`. Its script finds the number of its try in `$try`.
fn job(test: &TestNamespace, restart_policy: &str, mut spec: Value, script: &str) -> Value {
    spec["template"]["spec"] = test.pod(&format!("echo >>/case/tries; try=$(wc -l </case/tries); {script}"));
    spec["template"]["spec"]["restartPolicy"] = json!(restart_policy);
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"}, "spec": spec})
}

#[test]
fn a_cron_job_has_nothing_to_wait_for_and_a_job_made_from_it_is_explained() {
    let test = TestNamespace::new("cron");
    let job = job(&test, "Never", json!({"backoffLimit": 0}), &failing(4, "the bucket is read-only"));
    let spec = json!({"schedule": "@yearly", "suspend": true, "jobTemplate": {"spec": job["spec"]}});
    test.create(&json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "backup"}, "spec": spec}));
    test.wait("cronjob/backup").ends(0);

    test.kubectl("create job once --from cronjob/backup");
    test.wait("job/once").ends(1).last_says(&["job/once", "exit code 4", "the bucket is read-only"]);
}

#[test]
fn a_pod_failure_policy_ends_the_wait_at_the_first_try_with_the_pods_own_message() {
    let test = TestNamespace::new("failure-policy");
    let rule = json!({"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}});
    let spec = json!({"backoffLimit": 6, "podFailurePolicy": {"rules": [rule]}});
    test.create(&job(&test, "Never", spec, &failing(42, "the schema is too new")));
    test.wait("job/migrate").ends(1).last_says(&["PodFailurePolicy", "exit code 42", "the schema is too new"]);
    assert_eq!(test.kubectl("get pods -o name").lines().count(), 1);
}

#[test]
fn a_job_has_as_many_tries_as_its_own_limit_gives_unless_max_restarts_is_given() {
    let test = TestNamespace::new("fifth-try");
    // The kubelet restarts a container far sooner than the controller would replace a pod.
    let script = format!("case $try in 1 | 5) {GATE} ;; esac; [ $try = 5 ] || exit 1");
    test.create(&job(&test, "OnFailure", json!({"backoffLimit": 6}), &script));
    let [mut patient, mut strict] = ["job/migrate", "job/migrate --max-restarts 1"].map(|flags| test.wait(flags));
    patient.stderr.until(&["0 of 1 completions"]);
    strict.stderr.until(&["0 of 1 completions"]);
    test.open_gate();
    strict.ends(1).last_says(&["the most allowed is 1", "exit code 1"]);
    test.open_gate();
    patient.ends(0);
    assert_eq!(test.kubectl("get pods -o jsonpath={..restartCount}"), "4");
}

#[test]
fn the_last_try_is_the_reason_though_only_its_log_differs_from_the_first() {
    let test = TestNamespace::alone("last-try");
    let script = "if [ $try = 1 ]; then echo 'could not connect'; else echo 'migration failed'; fi; exit 1";
    test.create(&job(&test, "Never", json!({"backoffLimit": 1}), script));
    let ended = test.wait("job/migrate").ends(1);
    ended.says(&["exit code 1: could not connect"]).last_says(&["BackoffLimitExceeded", "migration failed"]);
    assert!(!ended.stderr.contains("the same problem"));
}
