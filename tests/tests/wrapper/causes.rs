//! Endings that are not a limit, each beside what it could be mistaken for.

use nix::sys::signal::Signal;
use whykilled_tests::{Run, signal, workload};

#[test]
fn kill_9_is_an_external_signal_with_the_oom_killer_ruled_out() {
    let running = Run::with("").start("$W hold 50 mark child sleep 300");
    signal(running.pid_in("child"), Signal::SIGKILL);
    running
        .finish()
        .dies_of(9)
        .cause("external_signal")
        .has("/victim/signal", 9)
        .says("rules out the kernel's OOM killer")
        .never_says("Raise");
}

#[test]
fn exit_137_is_never_a_memory_cause() {
    Run::with("")
        .script("exit 137")
        .exits(137)
        .cause("program_error")
        .has("/confidence", "likely")
        .quiet_on("oom_kill");
}

#[test]
fn a_killed_descendant_is_the_victim_when_its_status_became_the_exit_code() {
    // The shell is stopped meanwhile, so that the zombie is there to be read on any kernel.
    let script = "$W mark child sleep 300 & $W await child 1 sleep 1; (kill -STOP $$; kill -9 $(cat child); sleep 1; kill -CONT $$) & wait $(cat child)";
    Run::with("").script(script).exits(137).cause("external_signal").has("/victim/name", "workload");
}

#[test]
fn a_helper_that_the_program_killed_itself_explains_nothing() {
    let ran =
        Run::with("").script("$W sleep 300 & sleep 0.3; kill -9 $!; sleep 0.2; echo 'Error: bad input' >&2; exit 1");
    ran.cause("program_error").has("/summary", "sh failed with exit code 1: Error: bad input");
    assert!(ran.findings().is_empty());
}

#[test]
fn a_program_that_replaces_its_launcher_and_fails_at_once_is_named() {
    for launcher in ["env", "nice", "sh -c 'exec \"$@\"' sh"] {
        Run::with("").command(&format!("{launcher} /bin/false")).has("/summary", "false failed with exit code 1");
    }
}

#[test]
fn alarming_words_on_a_clean_run_are_ignored() {
    let words = "out of memory\nMemoryError\nJavaScript heap out of memory\nNo space left on device\nToo many open files\npanic: x\nKilled\n";
    let ran = Run::with("").file("words", words).command("cat words");
    assert!(ran.cause("ok").findings().is_empty() && ran.stderr.is_empty());
}

#[test]
fn words_never_overrule_a_counter_or_a_signal() {
    let ran = Run::with("").script("echo 'g++: fatal error: Killed signal terminated program cc1plus'; exit 1");
    ran.cause("program_error").quiet_on("oom_kill");
    Run::with("")
        .script("echo 'No space left on device'; kill -TERM $$")
        .cause("external_signal")
        .quiet_on("disk_full");
}

#[test]
fn an_error_that_was_survived_long_ago_is_not_the_cause() {
    Run::with("")
        .script("echo 'Too many open files, retrying'; seq 500; echo 'error: 3 tests failed'; exit 1")
        .cause("program_error");
}

#[test]
fn an_error_on_stderr_is_found_behind_later_stdout() {
    let ran = Run::with("").script("echo 'Error: no config' >&2; sleep 0.1; seq 5000; exit 1");
    ran.has("/summary", "sh failed with exit code 1: Error: no config");
}

#[test]
fn crashes_and_seccomp_are_told_apart() {
    let run = |step: &str| Run::with("").after("ulimit -c 0").command(&format!("$W {step}"));
    run("segv").dies_of(libc::SIGSEGV).cause("crash").says("not a lack of memory");
    run("illegal").dies_of(libc::SIGILL).cause("crash").says("illegal instruction").quiet_on("seccomp");
    run("seccomp").dies_of(libc::SIGSYS).cause("seccomp").quiet_on("crash");
}

#[test]
fn a_crash_below_a_shell_is_a_crash_and_a_bare_139_is_not() {
    Run::with("").script("ulimit -c 0; $W sleep 0.3 segv; exit $?").exits(139).cause("crash");
    Run::with("").script("exit 139").cause("program_error");
}

#[test]
fn a_crash_signal_that_someone_sent_is_not_a_crash() {
    let running = Run::with("").after("ulimit -c 0").start("sh -c 'echo up; exec sleep 300'");
    running.wait_for(".stdout", "up");
    signal(running.pid(), Signal::SIGABRT);
    running.finish().cause("external_signal");
}

#[test]
fn a_panic_that_a_test_runner_reports_is_not_our_crash() {
    Run::with("").script("echo 'panic: boom [recovered]'; echo FAIL; exit 1").cause("program_error");
}

#[test]
fn each_reason_for_not_starting_is_named() {
    let start = |content: &[u8]| Run::with("").file("program", content).after("chmod +x program").command("./program");
    let mut foreign = std::fs::read("/bin/sh").unwrap();
    foreign[18..20].copy_from_slice(&22u16.to_le_bytes());
    start(&foreign).exits(126).cause("start_failed").says("another architecture (s390x");
    let script = Run::with("").file("python", &foreign).file("pip", "#!./python\n").after("chmod +x python pip");
    script.command("./pip").exits(126).says("another architecture (s390x");
    let mut no_loader = std::fs::read("/bin/sh").unwrap();
    let loader = no_loader.windows(4).position(|window| window == b"/ld-").unwrap();
    no_loader[loader + 1] = b'X';
    start(&no_loader).exits(127).cause("start_failed").says("dynamic loader").says("/Xd-");
    start(b"#!/bin/sh\r\necho hi\r\n").exits(127).says("CRLF");
    start(b"#!/no/such/python\n").exits(127).says("its interpreter /no/such/python does not");
    start(b"PK\x03\x04\0\0").exits(126).says("not a Linux program");
    Run::with("").file("program", "").command("./program").exits(126).says("chmod +x");
    Run::with("").command("/").exits(126).says("is a directory");
    Run::with("").command("no-such-program").exits(127).says("not found on PATH");
    Run::with("").command("''").exits(127).cause("start_failed");
}

#[test]
fn a_script_that_exits_127_did_start() {
    Run::with("").script("no-such-program").exits(127).cause("program_error").says("not found");
}

#[test]
fn eight_compilers_are_counted_and_fewer_jobs_advised() {
    let run = || Run::with("--enforce guard --memory 200Mi").after(&format!("ln -s {} cc1plus", workload()));
    let ran = run().script("for i in 1 2 3 4 5 6 7 8; do ./cc1plus mark up await up 8 grow 100 50 & done; wait");
    ran.says("8 x cc1plus").says("MAKEFLAGS=-j");
    run().script("./cc1plus grow 300 400; :").has("/victim/name", "cc1plus").never_says("fewer at once");
}
