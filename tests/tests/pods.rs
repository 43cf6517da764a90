//! The manifests of `docs/manifests/` under a real kubelet: non-root, no capabilities, a read-only root.

use serde_json::Value;
use std::sync::LazyLock;
use whykilled_tests::kubelet::{Pods, run_pods};
use whykilled_tests::repository;

/// A documented manifest with only its name, its images and its program changed.
fn pod(manifest: &str, name: &str, image: &str, arguments: &[&str]) -> String {
    let text = std::fs::read_to_string(repository().join("docs/manifests").join(manifest)).unwrap();
    text.replacen("  name: app", &format!("  name: {name}"), 1)
        .replace("OnFailure", "Never")
        .replace("whykilled:0.1.0", "localhost/whykilled:1")
        .replace("example.com/app:1.0", &format!("localhost/{image}:1"))
        .replace("[/app/server]", &serde_json::to_string(arguments).unwrap())
}

fn script(name: &str, script: &str) -> String {
    pod("entrypoint.yaml", name, "lab", &["/bin/sh", "-c", script])
}

fn unguarded(manifest: String) -> String {
    manifest.replace("--guard, ", "")
}

static PODS: LazyLock<Pods> = LazyLock::new(|| {
    // Every volume of the lab is tmpfs, so page cache has to come from a large file of the host.
    let large_file = format!("{}/conda/bin/kube-apiserver", std::env::var("LAB_TOOLS").unwrap());
    let other_file = large_file.replace("kube-apiserver", "kube-controller-manager");
    let cache = script(
        "cache",
        "workload hold 40 cache /one 70 cache /other 60 && busybox cat /sys/fs/cgroup/memory.peak",
    )
    .replace(
        "mountPath: /state}",
        "mountPath: /state}\n        - {name: one, mountPath: /one}\n        - {name: other, mountPath: /other}",
    ) + &format!(
        "    - {{name: one, hostPath: {{path: {large_file}}}}}\n    - {{name: other, hostPath: {{path: {other_file}}}}}\n"
    );
    let manifests = [
        unguarded(script("group-kill", "echo unpacking the big one; workload sleep 1 grow 500 20")),
        pod(
            "init-container.yaml",
            "guarded",
            "workload",
            &["/workload", "print", "loading", "hold", "90", "grow", "100", "3"],
        ),
        cache,
        script("steady", "workload hold 109 sleep 3"),
        script("misconfigured", "echo starting; echo 'fatal: DATABASE_URL is not set' >&2; exit 255"),
        unguarded(script(
            "restarted",
            "test -e /state/ran && exit 0; : >/state/ran; workload print first-run hold 115 sleep 6 hold 500",
        ))
        .replace("Never", "OnFailure"),
    ];
    run_pods(&manifests)
});

fn ending(pod: &str) -> &'static Value {
    let ending = &PODS.status(pod)["containerStatuses"][0]["state"]["terminated"];
    println!("{ending}\n{}\n{}", ending["message"].as_str().unwrap_or_default(), PODS.logs(pod, "app"));
    ending
}

#[track_caller]
fn assert_first_kibibyte_has(ending: &Value, parts: &[&str]) {
    let message = ending["message"].as_str().unwrap();
    for part in parts {
        assert!(message[..message.floor_char_boundary(1024)].contains(part), "no {part:?}");
    }
}

#[test]
fn after_a_group_kill_the_message_names_the_process_the_limit_and_the_last_output() {
    let ending = ending("group-kill");
    assert_eq!(ending["reason"], "OOMKilled");
    assert_first_kibibyte_has(
        ending,
        &["whykilled: last seen", "workload 1", "128 MiB limit", "unpacking the big one", "--guard"],
    );
}

#[test]
fn the_guard_saves_a_container_that_has_no_shell() {
    let ending = ending("guarded");
    assert_eq!(ending["reason"], "Error");
    assert_first_kibibyte_has(
        ending,
        &[
            "workload was stopped by whykilled",
            "memory was about to reach the 128 MiB limit",
            "resources.limits.memory",
        ],
    );
}

#[test]
fn page_cache_at_the_limit_does_not_set_off_the_guard() {
    assert_eq!(ending("cache")["reason"], "Completed");
    // The pod's cgroup has the same limit and holds the sandbox too, so it is the one that counts being full.
    let peak: u64 = PODS.logs("cache", "app").trim().parse().unwrap();
    assert!(peak > 124 << 20, "the cache never filled the limit");
}

#[test]
fn a_job_at_85_percent_finishes_and_leaves_no_message() {
    let ending = ending("steady");
    assert_eq!((&ending["reason"], &ending["message"]), (&"Completed".into(), &Value::Null));
    assert_eq!(PODS.logs("steady", "app"), "");
}

#[test]
fn a_configuration_error_reaches_the_pods_status() {
    let ending = ending("misconfigured");
    assert_eq!(ending["exitCode"], 255);
    assert_first_kibibyte_has(ending, &["fatal: DATABASE_URL is not set", "| starting"]);
}

#[test]
fn after_a_restart_the_new_run_reports_the_one_that_was_cut_off() {
    assert_eq!(ending("restarted")["reason"], "Completed");
    let logs = PODS.logs("restarted", "app");
    for part in ["the last run was cut off", "probably for memory", "128 MiB limit", "last said first-run"] {
        assert!(logs.contains(part), "no {part:?}");
    }
}
