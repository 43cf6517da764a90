//! What is ordinary gets no warning and no advice, and its look-alike still does.

use crate::sh;
use nix::sys::signal::Signal;
use std::process::Command;
use whykilled_tests::{Ran, Run, signal, workload};

#[test]
fn a_total_that_climbs_with_more_and_more_jobs_is_no_leak() {
    let jobs = "for i in $(seq 16); do $W hold 12 await go 1 & sleep 0.25; done; echo >go; wait";
    let (sized, _) = sh(&format!("$WK --report a -- sh -c '{jobs}'; $WK size a"));
    assert!(sized.contains("resources:") && !sized.contains("leak"));
    assert!(sh("$WK --report a -- sh -c '$W grow 120 40; :'; $WK size a").0.contains("leak"));
}

#[test]
fn a_build_daemon_is_not_a_leaked_process() {
    let leaving = |name: &str, argument: &str| {
        let start = format!("setsid ./{name} print {argument} mark daemon sleep 300 >/dev/null 2>&1 &");
        let ran =
            Run::with("").after(&format!("cp $W {name}")).script(&format!("({start}); $W await daemon 1 sleep 1"));
        signal(ran.file("daemon").trim().parse().unwrap(), Signal::SIGKILL);
        ran
    };
    leaving("sccache", "up").cause("ok").quiet_on("leaked_processes");
    leaving("java", "org.gradle.launcher.daemon.bootstrap.GradleDaemon").cause("ok").quiet_on("leaked_processes");
    leaving("java", "org.example.Server").finding("leaked_processes");
}

/// Runs the workload under Terraform's name. It exits before it comes to the arguments.
fn terraform(launcher: &str, steps: &str, arguments: &str) -> Ran {
    Run::with("").after("cp $W terraform").command(&format!("{launcher} ./terraform {steps} {arguments}"))
}

#[test]
fn a_plan_with_changes_keeps_its_status_and_is_no_failure() {
    for launcher in ["", "env A=1"] {
        let ran = terraform(launcher, "print 'write a: no space left on device' exit 2", "plan -detailed-exitcode");
        assert!(ran.exits(2).cause("ok").stderr.is_empty() && ran.findings().is_empty());
        assert!(ran.report["summary"].as_str().unwrap().ends_with("there are changes"));
    }
}

#[test]
fn any_other_2_is_still_a_failure() {
    terraform("", "exit 2", "plan").cause("program_error");
    terraform("", "exit 1", "plan -detailed-exitcode").cause("program_error");
    Run::with("").command("$W exit 2 plan -detailed-exitcode").cause("program_error");
    let panic = "print 'panic: runtime error: index out of range [1] with length 1' print 'goroutine 1 [running]:' \
                 print '/src/main.go:12 +0x1d' exit 2";
    terraform("", panic, "plan -detailed-exitcode").cause("crash");
}

#[test]
fn in_the_library_a_plan_with_changes_is_ok_and_no_success() {
    let directory = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(workload(), directory.path().join("tofu")).unwrap();
    let mut command = Command::new(directory.path().join("tofu"));
    command.args(["exit", "2", "plan", "-detailed-exitcode"]);
    let outcome = whykilled_runner::Supervisor::new().run(command).unwrap();
    assert_eq!((outcome.report().cause().as_str(), outcome.success()), ("ok", false));
}

#[test]
fn a_stalled_tcp_connection_gets_no_advice_about_keyrings() {
    let ran = Run::with("--timeout 1500ms").command("$W read-socket");
    ran.finding("stalled").says("socket (127.0.0.1:").says("Check that the other end answers").never_says("keyring");
}

#[test]
fn a_failure_on_a_terminal_says_that_its_output_was_not_seen() {
    let on_terminal = |arguments: &str| {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let directory = tempfile::tempdir().unwrap();
        let mut shell = crate::shell(&directory, &format!("ulimit -c 0; $WK {arguments}"));
        String::from_utf8(shell.stdout(terminal.slave).output().unwrap().stderr).unwrap()
    };
    for ending in ["exit 1", "kill -ABRT $$"] {
        let said = on_terminal(&format!("-- sh -c '{ending}'"));
        assert!(said.contains("(likely)") && said.contains("was not seen") && !said.contains("no sign"), "{said}");
        assert!(said.contains("`--capture always`"), "{said}");
        let captured = on_terminal(&format!("--capture always -- sh -c '{ending}'"));
        assert!(captured.contains("whykilled: sh ") && !captured.contains("was not seen"), "{captured}");
    }
}
