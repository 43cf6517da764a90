//! `whykilled recent` with a script in place of `journalctl`. The real one, and real kills, are in `guest/recent.rs`.
//!
//! The kernel's log of the machine that runs the tests is read too, so each test looks only for its own victims.

use serde_json::{Value, json};
use std::time::SystemTime;
use whykilled_tests::inspect::Answer;
use whykilled_tests::watch::Scene;
use whykilled_tests::{is_running, repository, wait_until};

/// Newest first for `--reverse`, as journalctl has it.
const JOURNALCTL: &str = r#"case "$*" in *--reverse*) tac entries;; *) cat entries;; esac"#;

#[derive(Default)]
struct Journal(Vec<Value>);

impl Journal {
    /// One that is a day old.
    fn new() -> Journal {
        Journal::default().said(86_400, "kernel", &["Linux version 6.12"])
    }

    /// Adds what `writer` logged so many seconds ago.
    fn said(mut self, seconds_ago: u64, writer: &str, messages: &[&str]) -> Journal {
        let unix_us = (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() - seconds_ago) * 1_000_000;
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap().trim().replace('-', "");
        for message in messages {
            let (transport, facility) = if writer == "kernel" { ("kernel", "0") } else { ("journal", "3") };
            self.0.push(json!({
                "__REALTIME_TIMESTAMP": unix_us.to_string(), "__MONOTONIC_TIMESTAMP": (unix_us % (1 << 40)).to_string(),
                "_BOOT_ID": boot, "_TRANSPORT": transport, "SYSLOG_FACILITY": facility, "_COMM": writer, "MESSAGE": message,
            }));
        }
        self
    }

    fn killed_by_kernel(self, seconds_ago: u64, pid: u32, unit: &str) -> Journal {
        let cgroup = format!("/system.slice/{unit}");
        self.said(seconds_ago, "kernel", &[
            "wk-etl invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0",
            "memory: usage 65536kB, limit 65536kB, failcnt 20",
            &format!("oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,oom_memcg={cgroup},task_memcg={cgroup},task=wk-etl,pid={pid},uid=0"),
            &format!("Memory cgroup out of memory: Killed process {pid} (wk-etl) total-vm:90000kB, anon-rss:64000kB, file-rss:0kB, shmem-rss:0kB"),
        ])
    }

    fn ask_through(&self, scene: &Scene, journalctl: &str, options: &str) -> Answer {
        std::fs::write(scene.path("entries"), self.0.iter().map(|entry| format!("{entry}\n")).collect::<String>())
            .unwrap();
        std::fs::write(scene.path("script"), format!("#!/bin/sh\n{journalctl}\n")).unwrap();
        // A file that this process wrote may still be open in another test's child, and could not be run then.
        scene.ask(&format!("cp script journalctl; chmod +x journalctl; PATH=$PWD:$PATH $WK recent {options}"))
    }

    fn ask(&self, options: &str) -> Answer {
        self.ask_through(&Scene::default(), JOURNALCTL, options)
    }

    /// The cause and the victim of each of our kills.
    fn kills(&self, options: &str) -> Vec<String> {
        let reports = self.ask(&format!("--json {options}")).exits(0).reports();
        assert!(reports.iter().all(|report| report["evidence"]["observed_at"].is_string()));
        let brief = |report: &Value| format!("{} {}", report["cause"], report["victim"]["name"]).replace('"', "");
        reports.iter().filter(|report| report["summary"].to_string().contains("wk-")).map(brief).collect()
    }
}

const AFTER_OOM: [&str; 4] = [
    "wk-etl.service: A process of this unit has been killed by the OOM killer.",
    "system.slice: A process of this unit has been killed by the OOM killer.",
    "wk-etl.service: Main process exited, code=killed, status=9/KILL",
    "wk-etl.service: Failed with result 'oom-kill'.",
];

#[test]
fn a_kill_that_the_kernel_and_systemd_both_log_is_one_report_and_its_repeat_another() {
    let journal = Journal::new().killed_by_kernel(7200, 4_100_001, "wk-etl.service").said(7200, "systemd", &AFTER_OOM);
    let journal = journal.killed_by_kernel(65, 4_100_002, "wk-etl.service").said(65, "systemd", &AFTER_OOM);
    let journal = journal.killed_by_kernel(60, 4_100_003, "wk-etl.service").said(59, "systemd", &AFTER_OOM);
    assert_eq!(journal.kills(""), ["oom_kill wk-etl"; 2]);
    assert_eq!(journal.kills("--since 3h"), ["oom_kill wk-etl"; 3]);
    assert_eq!(journal.kills("--since 10"), [""; 0]);
    journal.ask("--since 3h").says(", 2 h ").says("64 MiB").never_says("slice of systemd").never_says("as far as");
}

#[test]
fn a_kill_from_before_the_clock_was_set_back_has_no_negative_age() {
    let mut journal = Journal::new().killed_by_kernel(0, 4_100_001, "wk-etl.service");
    let an_hour_ahead_us = (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3600) * 1_000_000;
    for entry in &mut journal.0[1..] {
        entry["__REALTIME_TIMESTAMP"] = json!(an_hour_ahead_us.to_string());
    }
    journal.ask("").says("Z, just now whykilled: wk-etl");
}

#[test]
fn systemds_word_stands_where_the_kernels_is_missing_or_of_another_unit() {
    let journal = Journal::new().killed_by_kernel(70, 4_100_001, "other.service");
    let journal = journal.said(65, "systemd", &AFTER_OOM).said(60, "systemd", &AFTER_OOM);
    assert_eq!(journal.kills(""), ["oom_kill wk-etl", "oom_kill wk-etl.service", "oom_kill wk-etl.service"]);
}

#[test]
fn the_daemons_kills_are_one_report_each() {
    let mut journal = Journal::new();
    let sample = std::fs::read_to_string(repository().join("fixtures/logs/systemd-oomd.txt")).unwrap();
    for (head, message) in sample.replace("build.", "wk-build.").lines().filter_map(|line| line.split_once("]: ")) {
        journal = journal.said(300, if head.contains("oomd") { "systemd-oomd" } else { "systemd" }, &[message]);
    }
    let signalled = |signal: &str, pid: u32| {
        format!("sending {signal} to process {pid} uid 0 \"wk-ld\": badness 900, VmRSS 700 MiB")
    };
    let journal = journal
        .said(200, "earlyoom", &[&signalled("SIGTERM", 88), &signalled("SIGKILL", 88)])
        .said(200, "systemd", &["wk-ld.service: Main process exited, code=killed, status=9/KILL"])
        .said(190, "earlyoom", &[&signalled("SIGTERM", 89), "dryrun, not actually sending any signal"])
        .said(180, "earlyoom", &[&signalled("SIGTERM", 90), "kill failed: Operation not permitted"]);
    let kills = journal.kills("");
    assert_eq!(kills.len(), 2, "{kills:?}");
    assert!(kills[0].starts_with("userspace_oom_kill") && kills[0].ends_with("wk-build.service"), "{kills:?}");
    assert_eq!(kills[1], "userspace_oom_kill wk-ld");
}

#[test]
fn a_timeout_a_crash_and_a_bare_sigkill_are_kills_and_an_ordinary_end_is_not() {
    let journal = Journal::new()
        .said(
            500,
            "systemd",
            &[
                "wk-slow.service: State 'stop-sigterm' timed out. Killing.",
                "wk-slow.service: Killing process 7 (slow) with signal SIGKILL.",
                "wk-slow.service: Main process exited, code=killed, status=9/KILL",
                "wk-slow.service: Failed with result 'timeout'.",
            ],
        )
        .said(400, "kernel", &["wk-api[4100004]: segfault at 8 ip 00005581 sp 00007ffc error 4 in api[5581+1000]"])
        .said(399, "systemd", &["wk-api.service: Main process exited, code=dumped, status=11/SEGV"])
        .said(300, "systemd", &["wk-bare.service: Main process exited, code=killed, status=9/KILL"])
        .said(200, "systemd", &["wk-stopped.service: Main process exited, code=killed, status=15/TERM"])
        .said(200, "systemd", &["wk-bad.service: Main process exited, code=exited, status=1/FAILURE"])
        .said(200, "systemd", &["wk-left.scope: Killing process 9 (agent) with signal SIGKILL."])
        .said(100, "logger", &["wk-forged.service: A process of this unit has been killed by the OOM killer."]);
    assert_eq!(journal.kills(""), ["deadline_exceeded wk-slow.service", "crash wk-api", "unknown wk-bare.service"]);
}

#[test]
fn what_was_not_read_is_said_and_never_called_free_of_kills() {
    let (scene, journal) = (Scene::default(), Journal::new());
    let refused = "echo 'No journal files were opened due to insufficient permissions.' >&2; exit 1";
    let silent =
        r#"case "$*" in *--system*) echo '      Pass -q to turn off this notice.' >&2;; *) cat entries;; esac"#;
    for (journalctl, words) in [
        (refused, "join the group systemd-journal or adm"),
        (silent, "join the group systemd-journal or adm"),
        ("echo 'No journal files were found.' >&2", "journald does not run here"),
        ("echo 'Bad message' >&2; exit 1", "journalctl failed: Bad message"),
        ("printf '\\377{\\n[]\\n'", "found no entry"),
        ("sed 's/\"_BOOT_ID\":\"/&0/' entries", "before this boot"),
    ] {
        let answer = journal.ask_through(&scene, journalctl, "--json");
        answer
            .says("The journal was not read")
            .says(words)
            .never_says("earlyoom is logged")
            .never_says("no kill is logged");
        answer.reports();
    }
    let own = Journal::new().said(60, "systemd", &AFTER_OOM).ask_through(&scene, &silent.replace("cat", "tac"), "");
    own.exits(0).says("wk-etl.service").says("as far as the logs could be read").says("only your own entries");
    scene.ask("PATH=/nowhere $WK recent").says("there is no journalctl here");
    journal.ask("--since 2d").says("The journal starts at").never_says("no kill is logged");
    scene.ask("$WK recent --since yesterday").exits(2).says("write a duration");
}

#[test]
fn a_journalctl_that_hangs_is_ended_and_what_it_gave_is_kept() {
    let (scene, journal) = (Scene::default(), Journal::new().said(60, "systemd", &AFTER_OOM));
    let hangs =
        format!(r#"case "$*" in *--since*) echo $$ >hung; tac entries | head -4; exec sleep 600;; esac; {JOURNALCTL}"#);
    let answer = journal.ask_through(&scene, &hangs, "");
    answer.exits(0).says("wk-etl.service").says("read only back to").says("journalctl did not finish");
    wait_until("journalctl to end", || !is_running(scene.read("hung").trim().parse().unwrap()));
}

#[test]
fn explain_reads_the_reports_back() {
    let (scene, journal) = (Scene::default(), Journal::new().killed_by_kernel(60, 4_100_001, "wk-etl.service"));
    let first = journal.ask_through(&scene, JOURNALCTL, "--json >kills; cat kills").reports();
    assert_eq!(scene.ask("$WK explain --json kills").exits(0).reports(), first);
}
