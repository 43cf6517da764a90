//! Each signal reaches the command exactly once, and the wrapper ends as the command did.

use crate::{sh, shell};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;
use whykilled_tests::{Run, children_of, is_running, signal, wait_until};

#[test]
fn the_wrapper_dies_of_the_commands_signal_without_a_core() {
    for number in [libc::SIGKILL, libc::SIGTERM, libc::SIGSEGV, 40] {
        let ran = Run::with("").after("ulimit -c unlimited || :").script(&format!("ulimit -c 0; kill -{number} $$"));
        ran.dies_of(number).has("/exit/signal", number).has("/exit/code", ());
        assert!(!ran.status.core_dumped());
    }
}

#[test]
fn a_signal_arrives_once_whether_it_is_sent_to_the_wrapper_or_to_its_group() {
    let mut wrapper =
        shell("/", "exec $WK -- $W echo-signals").process_group(0).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(wrapper.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "listening");
    wait_until("the witness", || children_of(wrapper.id()).len() == 2);
    for _ in 0..20 {
        killpg(Pid::from_raw(wrapper.id() as i32), Signal::SIGINT).unwrap();
        assert_eq!(lines.next().unwrap(), "got 2");
        // The wrapper takes signals in order, so a second SIGINT would come before this one.
        signal(wrapper.id(), Signal::SIGTERM);
        assert_eq!(lines.next().unwrap(), "got 15");
    }
    sh(&format!("kill -40 {}", wrapper.id()));
    assert_eq!(lines.next().unwrap(), "got 40");
    signal(wrapper.id(), Signal::SIGUSR1);
    assert!(wrapper.wait().unwrap().success());
    assert_eq!(lines.next(), None);
}

#[test]
fn a_signal_to_the_group_in_the_first_moment_arrives_once() {
    for _ in 0..40 {
        let output = shell("/", "exec $WK -- $W interrupt-group").process_group(0).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "1\n");
    }
}

#[test]
fn sigterm_is_passed_on_with_its_sender_and_the_command_gets_its_time() {
    let script = "trap 'sleep 0.5; echo unlocked; exit 1' TERM; echo locked; while :; do sleep 0.05; done";
    let running = Run::with("--kill-after 10ms").file("apply.sh", script).start("sh apply.sh");
    running.wait_for(".stdout", "locked");
    signal(running.pid(), Signal::SIGTERM);
    let ran = running.finish();
    ran.exits(1).cause("external_signal").says(&format!("(pid {})", std::process::id()));
    assert_eq!(ran.stdout, "locked\nunlocked\n");
}

#[test]
fn a_signal_that_is_handled_well_is_no_failure() {
    let running = Run::with("").start("sh -c 'trap \"exit 0\" TERM; echo up; while :; do sleep 0.05; done'");
    running.wait_for(".stdout", "up");
    signal(running.pid(), Signal::SIGTERM);
    assert_eq!(running.finish().exits(0).cause("ok").stderr, "");
}

#[test]
fn the_command_does_not_outlive_a_killed_wrapper() {
    let mut running = Run::with("").start("$W mark child sleep 300");
    running.pid_in("child");
    wait_until("the witness", || children_of(running.pid()).len() == 2);
    let children = children_of(running.pid());
    signal(running.pid(), Signal::SIGKILL);
    running.wait();
    wait_until("its children to end", || !children.iter().any(|(pid, _)| is_running(*pid)));
}

#[test]
fn orphans_are_reaped_while_the_command_runs() {
    let running = Run::with("").start("sh -c '($W mark orphan exit 9 &); $W await go 1'");
    let orphan = running.pid_in("orphan");
    wait_until("the orphan to be collected", || !std::path::Path::new(&format!("/proc/{orphan}")).exists());
    std::fs::write(running.path("go"), "\n").unwrap();
    running.finish().exits(0).cause("ok");
}

#[test]
fn a_timeout_ends_the_whole_tree_even_a_daemon_that_ignores_sigterm() {
    let script = "(trap '' TERM; setsid $W mark daemon sleep 300 &); $W await daemon 1; sleep 300";
    let ran = Run::with("--timeout 2 --kill-after 200ms").script(script);
    ran.exits(124).cause("timeout").says("SIGKILL followed").quiet_on("leaked_processes");
    assert!(!is_running(ran.file("daemon").trim().parse().unwrap()));
}

#[test]
fn a_timeout_is_124_even_if_the_command_then_exits_0_or_was_stopped() {
    Run::with("--timeout 1").script("trap 'exit 0' TERM; sleep 300 & wait").exits(124).cause("timeout");
    Run::with("--timeout 1 --kill-after 1h").script("kill -STOP $$").exits(124).says("is stopped");
    Run::with("--timeout 1h").command("true").exits(0).quiet_on("timeout");
}

#[test]
fn a_child_from_before_the_exec_is_not_part_of_the_run() {
    let running = Run::with("--timeout 500ms").after("$W mark server await go 1 >/dev/null 2>&1 &").start("sleep 300");
    let server = running.pid_in("server");
    running.finish().exits(124);
    assert!(is_running(server));
    signal(server, Signal::SIGKILL);
}
