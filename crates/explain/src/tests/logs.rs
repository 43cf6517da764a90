//! The verdict on each kind of log.

use super::{check, explain, fixture};
use serde_json::{Value, json};
use whykilled_diagnosis::render;

#[test]
fn a_group_kill_is_one_report_even_after_grep() {
    let log = fixture("linux-6.12/group-kill/kmsg");
    let grepped: Vec<&str> = log.lines().filter(|line| line.contains("Killed process")).collect();
    let as_entries: Vec<String> = log
        .lines()
        .map(|line| json!({"MESSAGE": line.split_once(';').unwrap().1, "PRIORITY": "4"}).to_string())
        .collect();
    for log in [log.clone(), grepped.join("\n"), as_entries.join("\n")] {
        let report = check(&[&log], "oom_kill confirmed", &["as bystanders: wrap"]);
        assert_eq!(report.victim().unwrap().name(), Some("hog"));
    }
}

#[test]
fn a_kernel_log_says_whose_limit_it_was() {
    for (log, scope) in [("own-limit", "own"), ("parent-limit", "ancestor"), ("host-oom", "host")] {
        let report = check(&[&fixture(&format!("linux-6.12/{log}/kmsg"))], "oom_kill confirmed", &["hog"]);
        assert_eq!(report.memory().limit_scope(), Some(scope));
    }
    let in_tmpfs = fixture("linux-6.12/group-kill/kmsg").replace(";shmem 4096", ";shmem 60000000");
    check(&[&in_tmpfs], "oom_kill confirmed", &["files on tmpfs"]);
}

#[test]
fn a_kernel_log_that_ends_before_the_victim_says_so() {
    let log = fixture("linux-6.12/own-limit/kmsg");
    check(&[&log[..2000]], "oom_kill likely", &["cut short"]);
}

#[test]
fn daemons_that_kill_for_memory_are_named() {
    check(
        &[&fixture("logs/systemd-oomd.txt")],
        "userspace_oom_kill confirmed",
        &["/system.slice/build.service", "71.02% > 50.00%"],
    );
    let report = check(
        &[&fixture("logs/earlyoom.txt")],
        "userspace_oom_kill confirmed",
        &["dd was killed by earlyoom", "low memory!"],
    );
    assert_eq!(report.victim().unwrap().signal(), Some(15));
    check(&[fixture("logs/systemd-oomd.txt").lines().last().unwrap()], "oom_kill likely", &["build.service"]);
}

#[test]
fn a_tools_word_that_its_compiler_was_killed_is_likely_and_no_more() {
    let log = fixture("logs/compiler-killed.txt");
    let in_box = log.replace("Killed signal terminated", "Killed signal\n  │ terminated");
    let broken_mid_word = log.replace("terminated program", "termin\nated program");
    let buried = format!("{log}{}", "INFO uploading the logs of this job\n".repeat(20_000));
    for log in [&log, &in_box, &broken_mid_word, &buried] {
        check(&[log], "oom_kill likely", &["cc1plus", "MAKEFLAGS=-j2"]);
    }
    check(&[&buried], "oom_kill likely", &["goes on for 20002 lines"]);
    check(&[&format!("{log}trying again with one job\nJob succeeded\n")], "ok likely", &["did not end the run"]);
}

#[test]
fn signal_killed_alone_settles_nothing() {
    let log = fixture("logs/operator.jsonl");
    let entries: Vec<Value> = log
        .lines()
        .map(|line| json!({"insertId": "1", "jsonPayload": serde_json::from_str::<Value>(line).unwrap()}))
        .collect();
    let from_docker: String =
        log.lines().map(|line| format!("{}\n", json!({"log": line, "stream": "stderr"}))).collect();
    let late = format!("{}{log}", "{\"level\":\"info\",\"msg\":\"idle\"}\n".repeat(1000));
    for log in [log.clone(), serde_json::to_string_pretty(&entries).unwrap(), from_docker, late] {
        check(&[&log], "unknown unknown", &["signal: killed", "whykilled run -- COMMAND"]);
    }
    check(
        &["  ━━━━━━━━╺━━━ 610.2/797.1 MB 48.1 MB/s eta 0:00:04Killed\n"],
        "unknown unknown",
        &["looks like a SIGKILL"],
    );
}

#[test]
fn text_that_is_no_killers_record_is_never_confirmed() {
    for (log, verdict) in [
        ("app-1  | panic: runtime error: invalid memory address or nil pointer dereference\n", "crash likely"),
        ("#8 12.31 MemoryError\n", "allocation_failed likely"),
        ("ERROR: [Errno 28] No space left on device\n", "disk_full likely"),
        (
            "ERROR: Could not open requirements file\nError: Process completed with exit code 1.\n",
            "program_error likely",
        ),
        ("Error: Process completed with exit code 137.\n", "unknown unknown"),
        // `pip show` begins as a described pod does.
        ("Name: torch\nVersion: 2\nERROR: [Errno 28] No space left on device\n", "disk_full likely"),
        ("ERROR task pod failed, reason=OOMKilled\n", "oom_kill likely"),
        ("INFO loaded the alert rule OOMKilled\n", "unknown unknown"),
        ("INFO container exited 137, OOMKilled=false\n", "unknown unknown"),
        ("whykilled: pip was killed by the kernel: its container ran out of memory (confirmed)\n", "oom_kill likely"),
        // As Cloud Logging's console shows an entry: neither JSON nor YAML.
        (
            "{\n insertId: \"x\"\n jsonPayload: {\n  error: \"No space left on device\"\n  msg: \"a\"\n }\n}\n",
            "disk_full likely",
        ),
        ("2026-01-05 10:00:00 INFO the cache is out of memory, evicting\n", "unknown unknown"),
    ] {
        check(&[log], verdict, &[]);
    }
}

#[test]
fn our_own_report_is_read_back_from_a_file_or_a_log() {
    let report = explain(&[&fixture("pods/oom-then-running.json")]).remove(0);
    let line = render::json(&report);
    let mut payload: Value = serde_json::from_str(&line).unwrap();
    payload["memory"]["limit_bytes"] = json!(33_554_432.0);
    let in_cloud_logging = serde_json::to_string_pretty(&json!([{"jsonPayload": payload}])).unwrap();
    let in_log = format!("{}app-1  | {line}\nsignal: killed\n", "INFO working\n".repeat(1000));
    for input in [&line, &serde_json::to_string_pretty(&report).unwrap(), &in_cloud_logging, &in_log] {
        assert_eq!(explain(&[input]), std::slice::from_ref(&report));
    }
}

#[test]
fn a_log_is_masked_with_the_secrets_of_the_pod_beside_it() {
    let log = "ERROR login with not-a-real-password failed: No space left on device, token=abcdef123456\n";
    let reports = serde_json::to_string(&explain(&[log, &fixture("pods/crash-loop.json")])).unwrap();
    assert!(
        reports.contains("disk_full") && !reports.contains("not-a-real") && !reports.contains("abcdef123456"),
        "{reports}"
    );
}

#[test]
fn a_manifest_that_a_log_quotes_shows_no_secret() {
    let entry = json!({"level": "error", "env": [{"name": "DB_PASSWORD", "value": "not-a-real-password"}]});
    for quoted in ["  - name: DB_PASSWORD\n    value: not-a-real-password".to_owned(), format!("{entry:#}")] {
        check(&[&format!("INFO applying\n{quoted}\nsignal: killed\n")], "unknown unknown", &["DB_PASSWORD"]);
    }
}

#[test]
fn the_events_of_a_node_are_read_as_its_log() {
    let event =
        |message: &str| json!({"involvedObject": {"kind": "Node"}, "reason": "A", "message": message}).to_string();
    let killed = "Memory cgroup out of memory: Killed process 12 (node) total-vm:900kB, anon-rss:500kB";
    check(&[&event(killed)], "oom_kill confirmed", &["node (pid 12)"]);
    check(&[&event("System OOM encountered, victim process: node, pid: 12")], "oom_kill likely", &["pid: 12"]);
    check(&[&event("Starting kubelet.")], "unknown unknown", &[]);
}

#[test]
fn a_log_of_endless_kills_keeps_the_latest() {
    let kill = |pid| format!("Out of memory: Killed process {pid} (hog) total-vm:8kB, anon-rss:4kB\n");
    let reports = explain(&[&(1..=600).map(kill).collect::<String>()]);
    assert_eq!((reports.len(), reports[499].victim().unwrap().pid()), (500, Some(600)));
}

#[test]
fn an_old_kill_in_a_journal_does_not_hide_a_later_error() {
    let journal = "Jan 01 10:00:00 n1 systemd[1]: api.service: State 'stop-sigterm' timed out. Killing.\n\
        Jan 09 12:00:00 n1 api[99]: KeyError: 'port'\n\
        Jan 09 12:00:00 n1 systemd[1]: api.service: Main process exited, code=exited, status=1/FAILURE\n";
    let causes: Vec<String> = explain(&[journal]).iter().map(|report| report.cause().to_string()).collect();
    assert_eq!(causes, ["deadline_exceeded", "program_error"]);
}
