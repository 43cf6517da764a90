//! `explain` and `size` as commands: what goes to which stream, and with which exit status.

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};

/// Runs in `fixtures/`, and returns stdout and stderr.
#[track_caller]
fn run(arguments: &str, stdin: impl Into<Vec<u8>>, status: i32) -> (String, String) {
    let mut command = cargo_bin_cmd!("whykilled");
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures")).args(arguments.split(' '));
    let output = command.write_stdin(stdin).assert().code(status).get_output().clone();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn report(peak_mib: u64) -> Value {
    let memory = json!({"peak_bytes": peak_mib << 20, "peak_source": "cgroup"});
    json!({"schema_version": 1, "cause": "ok", "confidence": "confirmed", "summary": "done",
           "exit": {"code": 0}, "memory": memory})
}

#[test]
fn json_is_one_report_a_line_and_nothing_else() {
    let (stdout, stderr) = run("explain --json kubernetes-1.34/pods.json kubernetes-1.34/dmesg.txt", "", 0);
    let causes: Vec<Value> =
        stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["cause"].take()).collect();
    assert_eq!((json!(causes), stderr.as_str()), (json!(["oom_kill", "oom_kill", "unknown"]), ""));
}

#[test]
fn an_unusable_input_exits_2_after_the_others_are_explained() {
    let (stdout, stderr) = run("explain absent.json docker/oom-killed.json -", "", 2);
    assert!(stdout.contains("container import was killed"), "{stdout}");
    for wanted in ["absent.json cannot be read: No such file", "stdin is empty", "kubectl describe pod NAME"] {
        assert!(stderr.contains(wanted), "{stderr}");
    }
}

#[test]
fn healthy_pods_are_counted_and_not_listed() {
    let pod = json!({"kind": "Pod", "metadata": {"name": "web"}, "status": {"phase": "Running"}});
    let (stdout, _) = run("explain - pods/no-image.json", json!([pod, pod, pod]).to_string(), 0);
    assert!(stdout.ends_with("\nwhykilled: 3 other pods are healthy or have completed\n"), "{stdout}");
}

#[test]
fn replicas_share_a_report_and_a_jobs_last_attempt_comes_first() {
    let pod = |owner: &str, minute: u32, message: &str| {
        let (kind, name) = owner.split_once('/').unwrap();
        let run = json!({"reason": "Error", "exitCode": 1, "message": message,
                         "finishedAt": format!("2026-01-05T10:{minute}:00Z")});
        let owners = json!([{"kind": kind, "name": name, "controller": true}]);
        json!({"kind": "Pod", "metadata": {"name": format!("{name}-{minute}"), "ownerReferences": owners},
               "status": {"phase": "Failed", "containerStatuses": [{"name": "app", "state": {"terminated": run}}]}})
    };
    let attempts = (10..15).map(|minute| pod("Job/migrate", minute, "could not connect"));
    let others = [
        pod("Job/migrate", 15, "migration failed"),
        pod("StatefulSet/db", 10, "could not connect"),
        pod("DaemonSet/mute", 10, ""),
        pod("DaemonSet/mute", 11, ""),
    ];
    let pods = Value::from_iter(attempts.chain(others)).to_string();
    let (stdout, _) = run("explain -", pods.clone(), 0);
    let headlines = stdout.lines().filter_map(|line| line.strip_prefix("whykilled: container app of pod "));
    let names: Vec<&str> = headlines.filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(names, ["migrate-15", "migrate-14", "db-10", "mute-11"]);
    let words = stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for wanted in [
        "5 pods of job/migrate have this problem. Besides this one: migrate-13, migrate-12, migrate-11 and 1 more.",
        "2 pods of daemonset/mute have this status, perhaps for different reasons.",
    ] {
        assert!(words.contains(wanted), "{stdout}");
    }
    assert_eq!(run("explain --json -", pods, 0).0.lines().count(), 9);
}

#[test]
fn a_damaged_object_of_a_yaml_list_is_named_and_the_others_are_explained() {
    let item = |number: usize| {
        let metadata = format!("  metadata:\n    name: web-{number}\n    annotations:\n      note: {:a<1000}\n", "");
        format!("- apiVersion: v1\n  kind: Pod\n{metadata}  status:\n    phase: Failed\n    reason: Evicted\n")
    };
    // A long list is read in parts.
    for count in [3, 60] {
        let list = format!("apiVersion: v1\nitems:\n{}kind: List\n", (0..count).map(item).collect::<String>());
        let (stdout, stderr) = run("explain --json -", list.replacen("  kind: Pod", "\tkind: Pod", 1), 0);
        assert_eq!(stdout.matches(r#""cause":"evicted""#).count(), count - 1);
        assert!(stderr.contains("indented with tabs"), "{stderr}");
    }
}

#[test]
fn size_reads_reports_however_they_were_saved() {
    let (large, small) = (report(400), report(10));
    let clean = run("size --json -", format!("{large}\n{small}\n"), 0);
    assert!(serde_json::from_str::<Value>(&clean.0).unwrap()["memory"]["limit_bytes"].as_u64() > Some(400 << 20));

    let from_windows = format!("\u{feff}{:#}", json!([large, small])).replace('\n', "\r\n");
    let in_log = format!("starting\n2026-01-05T10:00:00Z {large}\napp-1 | {small}\n");
    let in_utf16 = from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [in_utf16, from_windows.into_bytes(), in_log.into_bytes()] {
        assert_eq!(run("size --json -", saved, 0), clean);
    }
    let long_ago = format!("{large}\n{}", format!("{small}\n").repeat(600));
    let limit = |sizing: &str| serde_json::from_str::<Value>(sizing).unwrap()["memory"]["limit_bytes"].take();
    assert_eq!(limit(&run("size --json -", long_ago, 0).0), limit(&clean.0));
}

#[test]
fn size_does_not_answer_from_part_of_its_input() {
    let cut = format!("{}\n{}", report(10), &report(400).to_string()[..60]);
    assert!(run("size -", cut, 2).1.contains("stdin is cut short"));
    let (_, stderr) = run("size - pods/crash-loop.json", report(10).to_string(), 2);
    assert!(stderr.contains("pods/crash-loop.json is not a whykilled report"), "{stderr}");
}
