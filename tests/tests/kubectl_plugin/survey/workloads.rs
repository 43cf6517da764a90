//! `pod KIND/NAME`, with the real controllers.

use super::column;
use crate::{LAST_WORDS, SERVER, start};
use serde_json::{Value, json};
use whykilled_tests::population::{ago, this_minute};
use whykilled_tests::rollout::{Namespace, crashing, exited, ready, status, workload};

fn job(name: &str, spec: Value) -> Value {
    let mut job = workload(name, spec);
    job["spec"]["manualSelector"] = json!(true);
    job["spec"]["template"]["spec"]["restartPolicy"] = json!("Never");
    job
}

fn ended(code: i32, message: &str, seconds_ago: u64) -> Value {
    let mut state = exited(code, message);
    state["terminated"]["finishedAt"] = json!(ago(seconds_ago));
    status(if code == 0 { "Succeeded" } else { "Failed" }, 0, state, json!({}))
}

#[test]
fn each_problem_of_a_workload_is_reported_once_with_its_count() {
    let namespace = Namespace::new(&SERVER, "survey-problems");
    namespace.create("deployments", workload("web", json!({"replicas": 4})));
    namespace.create("statefulsets", workload("db", json!({"replicas": 1})));
    namespace.create("deployments", workload("idle", json!({"replicas": 0})));
    let pods = namespace.new_pods("web", 4);
    namespace.set(&namespace.new_pods("db", 1), &ready());
    namespace.set(&pods[..2], &crashing(5, LAST_WORDS));
    namespace.set(&pods[2..3], &crashing(1, "the licence has expired"));
    namespace.set(&pods[3..], &ready());

    let text = start(&namespace, "pod deploy/web").ends(0, "deployment/web: 2 of 4 pods have this problem");
    assert!(text.stdout.contains("1 of 4 pods has this problem") && text.stdout.matches("whykilled: ").count() == 2);
    let replica_set = pods[0].rsplit_once('-').unwrap().0;
    for target in ["deployment web".to_owned(), format!("rs/{replica_set}")] {
        let found = start(&namespace, &format!("pod {target} --json")).ends(0, "the licence has expired");
        assert_eq!((column(&found, "/group/pods"), column(&found, "/group/restarts")), (json!([2, 1]), json!([10, 1])));
    }

    start(&namespace, "pod sts/db").ends(0, "statefulset/db is healthy: 1 of 1 pod is ready");
    start(&namespace, "pod deploy/idle").ends(0, "deployment/idle is scaled to zero");
    let several = start(&namespace, &format!("pod deploy/absent db-0 {} --json", pods[0]))
        .ends(2, "deployment/absent was not found in the namespace survey-problems");
    assert_eq!(column(&several, "/cause"), json!(["ok", "program_error"]));
    start(&namespace, "pod svc/web").ends(2, "\"svc\" is not a kind that `pod` takes");
    start(&namespace, "pod deploy/../web").ends(2, "is not a Kubernetes name");
}

#[test]
fn a_workload_without_pods_says_why() {
    let namespace = Namespace::new(&SERVER, "survey-podless");
    for (collection, name) in [("deployments", "web"), ("statefulsets", "db")] {
        let mut refused = workload(name, json!({"replicas": 1}));
        refused["spec"]["template"]["spec"]["priorityClassName"] = json!("absent");
        namespace.create(collection, refused);
    }
    namespace.create("jobs", job("slow", json!({"activeDeadlineSeconds": 1})));
    for (resource, wanted) in [
        ("deployments/web", "ReplicaFailure"),
        ("events?fieldSelector=involvedObject.name%3Ddb", "FailedCreate"),
        ("jobs/slow", "DeadlineExceeded"),
    ] {
        SERVER.get_until(&namespace.path(resource), |found| found.to_string().contains(wanted).then_some(()));
    }
    for target in ["deploy/web", "sts/db"] {
        let found = start(&namespace, &format!("pod {target} --json")).ends(0, "no PriorityClass with name absent");
        assert_eq!(column(&found, "/cause"), json!(["config_error"]));
    }
    start(&namespace, "pod job/slow").ends(0, "job/slow ran past its activeDeadlineSeconds");
}

#[test]
fn the_jobs_of_a_cronjob_are_one_workload_whose_last_attempt_comes_first() {
    let namespace = Namespace::new(&SERVER, "survey-cron");
    let create = "create cronjob nightly --image localhost/app:1 -n survey-cron --schedule".split(' ');
    // The 31st of February never comes.
    SERVER.kubectl(&create.chain(["0 0 31 2 *"]).collect::<Vec<_>>());
    start(&namespace, "pod cronjob/nightly").ends(0, "cronjob/nightly has not run yet");

    let minute = this_minute();
    let run = |name: String, status: Value| {
        let mut job = job(&name, json!({"backoffLimit": 0}));
        job["spec"]["template"]["metadata"]["labels"]["job-name"] = json!(name);
        namespace.create("jobs", job);
        namespace.set(&namespace.new_pods(&name, 1), &status);
    };
    run(format!("nightly-{}", minute - 30), ended(1, "could not connect", 1800));
    run(format!("nightly-{}", minute - 20), ended(1, "could not connect", 1200));
    run(format!("nightly-{}", minute - 10), ended(1, "migration failed", 600));
    run("import-20260105".to_owned(), ended(1, "no such file", 900));

    let rows = start(&namespace, "pods --json").ends(0, "");
    assert_eq!(column(&rows, "/group/workload"), json!(["cronjob/nightly", "job/import-20260105", "cronjob/nightly"]));
    assert_eq!(column(&rows, "/output_tail"), json!(["migration failed", "no such file", "could not connect"]));
    assert_eq!(column(&rows, "/group/pods"), json!([1, 1, 2]));
    start(&namespace, "pods").ends(0, "migration failed (the last failed attempt)");
    start(&namespace, "pod cj/nightly").ends(0, "2 of 3 pods had this problem (an earlier attempt");

    run(format!("nightly-{minute}"), ended(0, "", 1));
    let rows = start(&namespace, "pods --json").ends(0, "");
    assert_eq!(column(&rows, "/group/state"), json!(["ended", "succeeded_since", "succeeded_since"]));
}
