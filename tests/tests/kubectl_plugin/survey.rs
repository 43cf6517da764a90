//! `pods` and `pod KIND/NAME`.

mod rights;
mod stand_in;
mod states;
mod workloads;

use crate::{Finished, start};
use serde_json::{Value, json};
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::population::{self, WAYS};
use whykilled_tests::program;
use whykilled_tests::rollout::Namespace;

/// One field of each report, by its JSON pointer.
fn column(finished: &Finished, pointer: &str) -> Value {
    let field = |line: &str| serde_json::from_str::<Value>(line).unwrap().pointer(pointer).cloned();
    finished.stdout.lines().map(field).collect()
}

#[test]
fn twelve_ways_to_fail_are_twelve_rows_among_pages_of_healthy_pods() {
    let server = ApiServer::start();
    population::create(&server, 520, 3);
    let team = |name| Namespace { server: &server, name };

    let all = start(&team("default"), "pods -A --json").ends(0, "");
    population::check(&all.stdout, 3);
    let states = column(&all, "/group/state");
    assert_eq!(states.as_array().unwrap()[8..], ["failing", "ended", "ended", "running_again"]);

    let text = start(&team("default"), "pods -A").ends(0, "12 problems among 520 pods in the cluster, 9 failing now.");
    assert_eq!(text.stdout.matches("\n  more  kubectl whykilled pod ").count(), WAYS.len(), "{}", text.stdout);
    assert!(!text.stdout.contains("together"), "{}", text.stdout);
    let checkout = text.stdout.lines().find(|line| line.starts_with("team-00")).unwrap();
    let figures: Vec<&str> = checkout.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect();
    assert_eq!(figures[..5], ["team-00", "deployment/checkout", "oom_kill", "3 of 3", "21"]);

    let api = start(&team("team-01"), "pods -l app=api --context lab").ends(0, "STRIPE_URL is not set");
    assert!(api.stdout.contains("kubectl whykilled pod deployment/api -n team-01 --context lab\n"), "{}", api.stdout);
    let recent = start(&team("team-19"), "pods --since 5m").ends(0, "6 pods had trouble ");
    assert!(recent.stdout.starts_with("Nothing is dying or stuck among ") && recent.stdout.lines().count() == 1);
    assert_eq!(column(&start(&team("team-00"), "pods --since 1s --json").ends(0, ""), "/cause"), json!(["oom_kill"]));
    start(&team("nowhere"), "pods").ends(0, "There are no pods in the namespace nowhere.");
    start(&team("team-00"), "pods -l a==b==c").ends(2, "the selector \"a==b==c\" cannot be used");

    // `explain` makes the same groups of the same pods, except in JSON.
    let saved = server.kubeconfig().with_file_name("pods.json");
    std::fs::write(&saved, server.kubectl(&["get", "pods,events", "-A", "-o", "json"])).unwrap();
    let explain = |flags: &[&str]| {
        let output = server.client(program("whykilled"), &saved).arg("explain").args(flags).arg(&saved).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let explained = explain(&[]);
    assert_eq!(explained.matches("whykilled: ").count(), WAYS.len() + 1, "{explained}");
    for way in &WAYS {
        assert!(explained.contains(&format!("3 pods of {} have this problem", way.workload)), "{explained}");
    }
    assert_eq!(explain(&["--json"]).lines().count(), 520);
    std::fs::write(&saved, server.kubectl(&["describe", "pods", "-n", "team-00", "-l", "app=checkout"])).unwrap();
    assert!(explain(&[]).contains("3 pods of deployment/checkout have this problem"), "{}", explain(&[]));
}
