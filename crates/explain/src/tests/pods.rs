//! The verdict on each kind of pod.

use super::{check, explain, fixture, json_fixture};
use serde_json::{Value, json};
use whykilled_diagnosis::evidence::{CgroupLevel, Ending, Evidence, MemoryCgroup, Stop, StopReason};
use whykilled_diagnosis::render::termination;
use whykilled_diagnosis::text::CommandLine;
use whykilled_diagnosis::units::MIB;
use whykilled_diagnosis::{Cause, diagnose};

/// The pod "oom" of the recorded list, whose kill is in the recorded kernel log.
fn killed_pod() -> Value {
    json_fixture("kubernetes-1.34/pods.json")["items"][1].clone()
}

fn ending(pod: &mut Value) -> &mut Value {
    let status = &mut pod["status"]["containerStatuses"][0];
    let state = if status["state"].get("terminated").is_some() { "state" } else { "lastState" };
    &mut status[state]["terminated"]
}

#[test]
fn each_recorded_pod_has_its_cause_as_an_object_and_as_a_description() {
    let events = fixture("pods/events.json");
    for (pod, verdict, words) in [
        (
            "oom-then-running",
            "oom_kill confirmed",
            &["limit of 32 MiB", "after 7 s", "is running now", "CPU limit is only 100m"][..],
        ),
        ("liveness-137", "probe_failed confirmed", &["liveness", "connection refused"]),
        ("startup-exit-0", "probe_failed confirmed", &["startup", "exit code 0"]),
        (
            "crash-loop",
            "program_error confirmed",
            &["cannot reach the database as app with *** check DB_HOST and the network policy"],
        ),
        ("init-fails", "program_error confirmed", &["init container migrate", "no such table"]),
        ("limit-128m", "config_error confirmed", &["too small", "probably meant 128Mi"]),
        ("limit-too-small", "oom_kill confirmed", &["limit of 1Mi is too small", "container init was OOM-killed"]),
        ("hook-fails", "hook_failed confirmed", &["postStart"]),
        ("no-command", "start_failed confirmed", &["/bin/serve"]),
        ("no-image", "image_pull confirmed", &["localhost/absent:1", "cannot reach the registry"]),
        ("no-secret", "config_error confirmed", &["secret \"database\" not found"]),
        ("no-volume", "config_error confirmed", &["configmap \"settings\" not found"]),
        ("no-node", "unschedulable confirmed", &["affinity"]),
        ("deadline", "deadline_exceeded confirmed", &["activeDeadlineSeconds"]),
        ("evicted-disk", "evicted confirmed", &["its own ephemeral-storage limit"]),
        ("evicted-memory", "evicted confirmed", &["low on memory", "a culprit", "against a request of 100 MiB"]),
        ("evicted-bystander", "evicted confirmed", &["low on memory", "bystander"]),
    ] {
        check(&[&fixture(&format!("pods/{pod}.json")), &events], verdict, words);
        assert_eq!(check(&[&fixture(&format!("pods/{pod}.describe.txt"))], verdict, words).gaps(), []);
    }
}

#[test]
fn an_old_kill_of_a_running_pod_gives_its_limits() {
    let mut pod = json_fixture("pods/oom-then-running.json");
    pod["status"]["containerStatuses"][0]["restartCount"] = json!(334);
    pod["spec"]["containers"][0]["env"] = json!([{"name": "JAVA_TOOL_OPTIONS", "value": "-Xmx2g"}]);
    let report =
        check(&[&pod.to_string().replace("32Mi", "1536Mi")], "oom_kill confirmed", &["334 times", "-Xmx1152m"]);
    assert_eq!((report.memory().limit_bytes(), report.cpu().limit_cores()), (Some(1536 * MIB), Some(0.1)));
    let findings: Vec<&str> = report.findings().iter().map(|finding| finding.code().as_str()).collect();
    assert_eq!(findings, ["heap_above_limit", "cpu_throttled"]);
}

#[test]
fn oom_killed_with_exit_code_0_or_1_was_a_child() {
    for code in [0, 1] {
        let mut pod = json_fixture("kubernetes-1.34/pods-single-process-kill.json")["items"][0].clone();
        ending(&mut pod)["exitCode"] = json!(code);
        check(&[&pod.to_string()], "oom_kill confirmed", &["a child process", "wrapper survived"]);
    }
}

#[test]
fn a_probe_is_likely_from_the_timing_and_confirmed_by_an_event_of_that_run() {
    let mut pod = json_fixture("pods/liveness-137.json");
    check(&[&pod.to_string()], "probe_failed likely", &["2 failures 5 s apart"]);
    check(&[&fixture("pods/startup-exit-0.json")], "probe_failed likely", &["startup"]);
    for events in ["pods/liveness-137.events.yaml", "pods/liveness-137.events.txt"] {
        check(&[&pod.to_string(), &fixture(events)], "probe_failed confirmed", &["/healthz"]);
        check(&[&fixture(events)], "probe_failed confirmed", &["pod liveness-137"]);
    }
    let events = fixture("pods/events.json");
    let uid = pod["metadata"]["uid"].as_str().unwrap();
    check(&[&pod.to_string(), &events.replace(uid, "an-earlier-pod")], "probe_failed likely", &[]);

    ending(&mut pod)["exitCode"] = json!(143);
    check(&[&pod.to_string(), &events], "probe_failed confirmed", &[]);
    *ending(&mut pod) = json!({"exitCode": 137, "reason": "Error", "startedAt": "2027-01-01T00:00:00Z", "finishedAt": "2027-01-01T09:00:00Z"});
    check(&[&pod.to_string(), &events], "unknown unknown", &["dmesg"]);
    ending(&mut pod)["exitCode"] = json!(1);
    check(&[&pod.to_string(), &events], "program_error confirmed", &[]);
}

#[test]
fn a_kernel_record_shows_an_oom_kill_that_the_runtime_lost() {
    let mut pod = killed_pod();
    ending(&mut pod)["reason"] = json!("Error");
    pod["spec"]["containers"][0]["livenessProbe"] =
        json!({"periodSeconds": 2, "failureThreshold": 1, "terminationGracePeriodSeconds": 1});
    check(&[&pod.to_string()], "probe_failed likely", &[]);

    let log = fixture("kubernetes-1.34/dmesg.txt").lines().take(5).collect::<Vec<_>>().join("\n");
    let uid = pod["metadata"]["uid"].as_str().unwrap().to_owned();
    let by_systemd = log
        .replace(&format!("pod{uid}/"), &format!("kubepods-pod{}.slice/cri-containerd-", uid.replace('-', "_")))
        .replace(",task=", ".scope,task=");
    for log in [&log, &by_systemd] {
        let report = check(
            &[log, &pod.to_string()],
            "oom_kill confirmed",
            &["hog in container main", "the runtime lost the event"],
        );
        assert_eq!(report.victim().unwrap().pid(), Some(529));
    }
    let of_earlier_run = log.replace("872525a2", "00000000");
    check(&[&pod.to_string(), &of_earlier_run], "oom_kill likely", &["this pod but not this run", "limit of 64 MiB"]);

    let of_other_pod = of_earlier_run.replace(&uid[..8], "00000000");
    let causes = |inputs: &[&str]| explain(inputs).iter().map(|report| report.cause().to_string()).collect::<Vec<_>>();
    assert_eq!(causes(&[&pod.to_string(), &of_other_pod]), ["probe_failed", "oom_kill"]);
    ending(&mut pod)["exitCode"] = json!(1);
    assert_eq!(causes(&[&pod.to_string(), &of_earlier_run]), ["program_error", "oom_kill"]);
}

#[test]
fn an_eviction_with_no_figure_blames_nobody() {
    let mut pod = json_fixture("pods/evicted-memory.json");
    pod["status"]["message"] =
        json!("The node was low on resource: ephemeral-storage. Threshold quantity: 1Gi, available: 900Mi. ");
    check(&[&pod.to_string()], "evicted confirmed", &["low on ephemeral-storage", "no figure shows"]);
}

/// The block that the wrapper writes at `time`, with `held` MiB of 64 in use.
fn block(time: &str, held: u64, stopped: bool) -> String {
    let level = CgroupLevel { limit_bytes: Some(64 * MIB), ..CgroupLevel::default() };
    let stop =
        Stop { reason: StopReason::SurroundingLimit, signal: 9, limit_bytes: level.limit_bytes, ..Stop::default() };
    let evidence = Evidence {
        command: CommandLine::new(["pip", "install"]),
        pid: Some(7),
        observed_at: Some(time.into()),
        ending: if stopped { Ending::Ended } else { Ending::CutOff },
        exit_signal: stopped.then_some(9),
        stop: stopped.then_some(stop),
        cgroup: Some(MemoryCgroup { levels: vec![level], held_bytes: Some(held * MIB), ..MemoryCgroup::default() }),
        ..Evidence::default()
    };
    termination::block(&diagnose(&evidence), 4096)
}

#[test]
fn our_own_note_counts_only_if_it_is_close_to_the_end() {
    let (close, old) = ("2026-12-25T05:22:52Z", "2026-12-25T05:12:53Z");
    for (reason, note, verdict, words) in [
        (
            "OOMKilled",
            block(close, 62, false),
            "oom_kill confirmed",
            "just before the end, whykilled wrote: last seen: pip",
        ),
        ("OOMKilled", block(old, 5, false), "oom_kill confirmed", "history, from 10 min 0 s before the end"),
        ("Error", block(close, 62, false), "oom_kill likely", "62 MiB of a 64 MiB limit"),
        ("Error", block(close, 5, false), "unknown unknown", "just before the end"),
        ("Error", block(old, 62, false), "unknown unknown", "not its cause"),
        ("Error", block(close, 62, true), "memory_guard confirmed", "pip was stopped by whykilled"),
        ("Error", block(old, 62, true), "unknown unknown", "history"),
    ] {
        let mut pod = killed_pod();
        ending(&mut pod)["reason"] = json!(reason);
        ending(&mut pod)["message"] = json!(format!("the program's own words\n{note}"));
        let report = check(&[&pod.to_string()], verdict, &[words]);
        assert_eq!(report.output_tail(), Some("the program's own words"));
        assert!(!report.advice().is_empty());
    }
}

#[test]
fn other_endings_are_not_taken_for_more_than_they_show() {
    for (ended, verdict, words) in [
        (json!({"exitCode": 137, "reason": "ContainerStatusUnknown"}), "unknown unknown", "made up"),
        (json!({"exitCode": 2, "reason": "Error"}), "program_error confirmed", "FallbackToLogsOnError"),
        (json!({"exitCode": 143, "reason": "Error"}), "external_signal likely", "SIGTERM"),
        (json!({"exitCode": 139, "reason": "Error"}), "crash likely", "SIGSEGV"),
        (json!({"exitCode": 0, "reason": "Completed"}), "program_error likely", "stay in the foreground"),
        (
            json!({"exitCode": 134, "reason": "Error", "message": "FATAL ERROR: JavaScript heap out of memory"}),
            "heap_limit likely",
            "heap",
        ),
        (
            json!({"exitCode": 255, "reason": "Error", "message": "exec /app: exec format error"}),
            "start_failed likely",
            "architecture",
        ),
    ] {
        let mut pod = json_fixture("pods/crash-loop.json");
        *ending(&mut pod) = ended;
        check(&[&pod.to_string()], verdict, &[words]);
    }
}

#[test]
fn a_sidecar_that_was_stopped_after_the_work_is_no_failure() {
    let ended =
        |name: &str, code: i32| json!([{"name": name, "state": {"terminated": {"exitCode": code, "reason": "Error"}}}]);
    let spec = json!({"restartPolicy": "Never", "initContainers": [{"name": "proxy", "restartPolicy": "Always"}], "containers": [{"name": "work"}]});
    let status = json!({"phase": "Succeeded", "initContainerStatuses": ended("proxy", 137), "containerStatuses": ended("work", 0)});
    check(
        &[&json!({"kind": "Pod", "metadata": {"name": "job"}, "spec": spec, "status": status}).to_string()],
        "ok confirmed",
        &["completed"],
    );
}

#[test]
fn docker_containers_are_read_like_pods() {
    let killed = fixture("docker/oom-killed.json");
    check(&[&killed], "oom_kill confirmed", &["container import", "32 MiB", "docker's --memory"]);
    check(&[&killed, &fixture("docker/dmesg.txt")], "oom_kill confirmed", &["dd in container import"]);
    check(&[&json_fixture("docker/oom-killed.json")[0]["State"].to_string()], "oom_kill confirmed", &["the container"]);
    check(&[&fixture("docker/stopped.json")], "unknown unknown", &["docker stop"]);
}

#[test]
fn a_list_of_5000_pods_is_read_as_json_and_as_yaml() {
    let pod = json_fixture("pods/no-node.json");
    let (compact, uid) = (pod.to_string(), pod["metadata"]["uid"].as_str().unwrap());
    let items: Vec<String> = (0..5000).map(|number| compact.replace(uid, &number.to_string())).collect();
    let as_json = format!(r#"{{"apiVersion":"v1","items":[{}],"kind":"List"}}"#, items.join(","));
    let item = |number| {
        let metadata = format!("uid: u{number}\n    annotations: {{note: {}}}", "x".repeat(1500));
        format!("- kind: Pod\n  metadata:\n    {metadata}\n  status:\n    phase: Failed\n    reason: Evicted\n")
    };
    let as_yaml = format!("apiVersion: v1\nitems:\n{}kind: List\n", (0..5000).map(item).collect::<String>());
    for (list, cause) in [(as_json, Cause::UNSCHEDULABLE), (as_yaml, Cause::EVICTED)] {
        assert_eq!(
            explain(&[&list]).iter().filter(|report| *report.cause() == cause && report.gaps().is_empty()).count(),
            5000
        );
    }
}
