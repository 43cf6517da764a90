//! What is left behind when the wrapper dies with its command.

use crate::{sh_in, shell};
use nix::sys::signal::Signal;
use std::fs;
use std::process::Child;
use whykilled_tests::{Run, signal, wait_for, wait_until};

struct Container(tempfile::TempDir);

impl Container {
    fn new() -> Container {
        Container(tempfile::tempdir().unwrap())
    }

    fn start(&self, command: &str) -> Child {
        let script = format!("exec $WK --termination-log log --state-dir state {command} >/dev/null 2>&1");
        shell(&self.0, &script).spawn().unwrap()
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.0.path().join("log")).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    fn wait_for_log(&self, text: &str) -> String {
        wait_for(text, || Some(self.log()).filter(|log| log.contains(text)))
    }

    fn sh(&self, script: &str) -> (String, String) {
        sh_in(&self.0, script)
    }
}

fn kill(mut wrapper: Child) {
    signal(wrapper.id(), Signal::SIGKILL);
    wrapper.wait().unwrap();
}

#[test]
fn a_checkpoint_says_what_was_last_seen_and_gives_no_verdict() {
    let container = Container::new();
    let wrapper = container.start("--enforce guard --memory 100Mi -- $W grow 60 100 print unpacking sleep 300");
    // Words are read as they come and figures at the next sample, so either can reach the log first.
    container.wait_for_log("last said unpacking");
    container.wait_for_log("held by   workload 60");
    kill(wrapper);
    let log = container.log();
    assert!(
        log.starts_with(
            "whykilled: last seen: workload was running with 60 MiB of a 100 MiB limit in use\n  as of     20"
        ),
        "{log}"
    );
    assert!(
        log.len() <= 1024
            && [", checkpoint", "command", "held by   workload 60", " MiB in "].iter().all(|part| log.contains(part)),
        "{log}"
    );
}

#[test]
fn a_checkpoint_catches_up_with_a_change_too_small_to_be_news() {
    let container = Container::new();
    let wrapper = container.start("--enforce guard --memory 100Mi -- $W hold 58 await go 1 hold 2 sleep 300");
    container.wait_for_log("running with 58 MiB");
    fs::write(container.0.path().join("go"), "\n").unwrap();
    container.wait_for_log("running with 60 MiB");
    kill(wrapper);
}

#[test]
fn a_failure_replaces_the_checkpoint_and_a_clean_exit_leaves_nothing() {
    let log =
        Run::with("--termination-log log").script("sleep 0.2; seq 3000; echo 'fatal: no config'; exit 255").file("log");
    assert!(
        log.starts_with("whykilled: sh failed with exit code 255: fatal: no config\n")
            && log.contains("| 3000\n")
            && log.len() <= 4096,
        "{log}"
    );
    assert!(!log.contains("last seen"));
    assert_eq!(
        Run::with("--termination-log log").script("until [ -s log ]; do sleep 0.01; done").exits(0).file("log"),
        ""
    );
}

#[test]
fn what_the_program_wrote_there_is_kept_however_it_wrote_it() {
    for write in [">log", ">>log", "1<>log"] {
        let script = format!(
            "until [ -s log ]; do sleep 0.01; done; sleep 0.2; printf 'mine \\377' {write}; echo more; sleep 1.2"
        );
        let ran = Run::with("--termination-log log").script(&script);
        assert_eq!(fs::read(ran.directory.path().join("log")).unwrap(), b"mine \xff", "{write}");
        let log = Run::with("--termination-log log").script(&format!("{script}; exit 3")).file("log");
        assert!(log.contains("exit code 3") && log.ends_with("whykilled)\nmine \u{fffd}"), "{write}: {log}");
    }
}

#[test]
fn several_wrappers_share_the_log_and_a_clean_one_erases_only_its_own() {
    let container = Container::new();
    container.start("-- sh -c 'seq 2000; echo first failure; exit 4'").wait().unwrap();
    let waiting = container.start("-- $W print still-here sleep 300");
    container.wait_for_log("still-here\n");
    let clean: Vec<Child> = (0..8).map(|_| container.start("-- $W print brief grow 20 50")).collect();
    clean.into_iter().for_each(|mut wrapper| assert!(wrapper.wait().unwrap().success()));
    let log = container.log();
    kill(waiting);
    assert!(
        log.contains("first failure")
            && log.contains("last seen: workload")
            && !log.contains("brief")
            && log.len() <= 4096,
        "{log}"
    );
    assert_eq!((log.matches("whykilled: ").count(), log.matches("(end of whykilled)").count()), (2, 2), "{log}");
}

#[test]
fn the_next_start_says_once_that_the_last_run_was_cut_off() {
    for (held, confidence) in [(92, "probably for memory"), (30, "not near its limit")] {
        let container = Container::new();
        let wrapper = container
            .start(&format!("--enforce guard --memory 100Mi -- $W hold {held} sleep 0.2 print settled sleep 300"));
        wait_until("a checkpoint with the last words and the last figure", || {
            let stored = container.sh("cat state/*.checkpoint.json").0;
            let report: serde_json::Value = serde_json::from_str(&stored).unwrap_or_default();
            stored.contains("\"output_tail\":\"settled") && report["memory"]["peak_bytes"].as_u64() >= Some(held << 20)
        });
        assert_eq!(container.sh("$WK --state-dir state -- true").1, "", "a live run was taken for a dead one");
        kill(wrapper);
        let (_, said) = container
            .sh("for i in 1 2 3; do $WK --state-dir state -- true & done; wait; $WK --state-dir state -- true");
        assert!(
            said.matches("the last run was cut off").count() == 1
                && said.contains(confidence)
                && said.contains("last said settled")
        );
        assert_eq!(container.sh("grep -l '\"cause\":\"interrupted\"' state/* | wc -l").0, "1\n");
    }
}

#[test]
fn the_state_dir_is_private_and_bounded_and_keeps_failures_and_foreign_files() {
    let container = Container::new();
    let (shown, warnings) = container.sh(
        "$WK --quiet --state-dir state -- false; echo '{\"schema_ver' >state/1-1-1.checkpoint.json; echo x >state/1-2-3.report.json; echo x >state/notes
         for i in $(seq 40); do $WK --quiet --state-dir state -- true; done; $WK --state-dir state -- true
         stat -c %a state state/0* | sort -u; ls state/0* | wc -l; grep -l program_error state/* | wc -l; ls state | grep -v ^0 | xargs",
    );
    assert_eq!(shown, "600\n700\n26\n1\n1-1-1.checkpoint.json 1-2-3.report.json notes\n");
    assert_eq!(warnings.matches("warning: skipped").count(), 3);
}

#[test]
fn a_place_that_cannot_be_used_is_a_warning() {
    let ran = Run::with("--state-dir file/state --termination-log missing/log").file("file", "").script("exit 6");
    ran.exits(6).says("cannot use the state dir").says("cannot use the termination log");
}
