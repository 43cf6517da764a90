//! `--fit`: what is held back, and that nothing hangs or is left stopped.

use nix::sys::signal::Signal;
use whykilled_tests::builds::sixteen_jobs;
use whykilled_tests::{Run, Running, is_running, is_stopped, signal, wait_until};

const FIT: &str = "--fit --enforce guard --memory 200Mi";
/// Slow enough for a debug build of whykilled on a busy machine.
const RATE: u32 = 200;

fn make(options: &str, mebibytes: u32) -> Run {
    Run::with(options).file("Makefile", sixteen_jobs(&format!("leak {mebibytes} {RATE} sleep 0.1")))
}

/// A worker holds 130 MiB until the file `go` is there. Another, whose pid is returned, is paused on its way to 130.
/// It is in a session of its own, so the kernel has no reason to continue it.
fn with_a_paused_worker(options: &str, script_goes_on: &str) -> (Running, u32) {
    let script = format!(
        "$W leak 130 {RATE} mark first await go 1 >/dev/null 2>&1 & $W await first 1
         setsid $W mark second leak 50 {RATE} mark half leak 80 {RATE} mark done >/dev/null 2>&1 &
         {script_goes_on}"
    );
    let running = Run::with(&format!("{FIT} {options}")).file("script.sh", script).start("sh script.sh");
    let pid = running.pid_in("second");
    running.wait_for("half", "\n");
    wait_until("the worker to be paused", || is_stopped(pid));
    (running, pid)
}

fn let_the_first_end(running: &Running) {
    std::fs::write(running.path("go"), "\n").unwrap();
    let first = running.pid_in("first");
    wait_until("the first worker to end", || !is_running(first));
}

#[test]
fn jobs_that_die_together_finish_in_turns_and_the_report_tells_what_they_would_need() {
    let job = format!("leak 60 {RATE} mark up await up 8");
    let bare = Run::with("--enforce guard --memory 200Mi").file("Makefile", sixteen_jobs(&job)).command("make -j8");
    bare.cause("memory_guard").says("With --fit");

    let ran = make(&format!("{FIT} --summary --html page.html"), 60).command("make -j8");
    ran.exits(0).cause("ok").finding("fitted").quiet_on("near_limit").says("x workload (up to 60 MiB each)");
    ran.says("for a limit of 200 MiB, which cost").says("it would run freely in 576 MiB");
    assert_eq!(ran.file("done").lines().count(), 16);
    for part in ["<h1>make finished with exit code 0, but --fit held back", "<h2>Paused", " x workload</title>"] {
        assert!(ran.file("page.html").contains(part), "{part}");
    }
    Run::with("--enforce guard --memory 576Mi").file("Makefile", sixteen_jobs(&job)).command("make -j8").exits(0);
}

#[test]
fn a_job_with_room_to_spare_is_left_alone_in_silence() {
    let ran = make("--fit --enforce guard --memory 8Gi", 20).command("make -j8");
    assert_eq!(ran.exits(0).quiet_on("fitted").has("/evidence/fit/pause_count", 0).stderr, "");
}

#[test]
fn a_worker_that_cannot_fit_alone_is_stopped_and_fewer_jobs_are_not_advised() {
    let ran = Run::with(FIT).command(&format!("$W leak 400 {RATE}"));
    ran.dies_of(9).cause("memory_guard").says("by itself, so fewer jobs would not help").quiet_on("fitted");
    let ran = make(FIT, 400).command("make -j3");
    ran.cause("memory_guard").says("fewer jobs would not help").never_says("With --fit").never_says("Run fewer");
}

#[test]
fn the_ends_of_a_pipeline_both_make_progress() {
    let script = format!("{{ $W leak 70 {RATE} sh 'head -c 20M /dev/zero'; }} | $W leak 80 {RATE} sh 'wc -c'");
    assert_eq!(Run::with(FIT).script(&script).exits(0).stdout.trim(), (20 << 20).to_string());
}

#[test]
fn workers_that_poll_for_one_another_all_get_there() {
    let script = format!("for each in 1 2 3; do $W leak 55 {RATE} mark up await up 3 & done; wait");
    Run::with(FIT).script(&script).exits(0).finding("fitted");
}

#[test]
fn a_pipeline_that_cannot_fit_comes_to_the_guard() {
    let script = format!("mkfifo line; $W leak 130 {RATE} cache line 1 & $W leak 130 {RATE} sh 'echo >line'; wait");
    Run::with(FIT).script(&script).cause("memory_guard");
}

#[test]
fn a_paused_worker_goes_on_when_whykilled_is_killed() {
    let (running, _) = with_a_paused_worker("", "wait");
    signal(running.pid(), Signal::SIGKILL);
    running.wait_for("done", "\n");
    let_the_first_end(&running);
}

#[test]
fn a_paused_worker_goes_on_when_the_command_ends_or_is_interrupted() {
    for is_interrupted in [false, true] {
        let (mut running, _) = with_a_paused_worker("", "exec $W await end 1");
        match is_interrupted {
            true => signal(running.pid(), Signal::SIGTERM),
            false => std::fs::write(running.path("end"), "\n").unwrap(),
        }
        assert_eq!(running.wait().success(), !is_interrupted);
        running.wait_for("done", "\n");
        let_the_first_end(&running);
    }
}

#[test]
fn a_paused_worker_takes_a_signal_to_end_while_there_is_still_no_room() {
    let (running, pid) = with_a_paused_worker("", "wait $!; echo $? >status; wait");
    signal(pid, Signal::SIGTERM);
    running.wait_for("status", "143\n");
    let_the_first_end(&running);
    running.finish().exits(0);
}

#[test]
fn a_worker_that_someone_continues_is_paused_again() {
    let (running, pid) = with_a_paused_worker("", "wait");
    signal(pid, Signal::SIGCONT);
    wait_until("the worker to be paused again", || is_stopped(pid));
    let_the_first_end(&running);
    assert_eq!(running.finish().exits(0).file("done").lines().count(), 1);
}

#[test]
fn a_worker_that_the_user_stops_during_its_pause_stays_stopped() {
    let (mut running, pid) = with_a_paused_worker("", "exec $W await end 1");
    signal(pid, Signal::SIGSTOP);
    let_the_first_end(&running);
    std::fs::write(running.path("end"), "\n").unwrap();
    assert!(running.wait().success() && is_stopped(pid));
    signal(pid, Signal::SIGCONT);
    running.wait_for("done", "\n");
}

#[test]
fn a_worker_that_the_user_stopped_before_stays_stopped_while_others_take_turns() {
    let script = format!("setsid $W mark stopped leak 10 {RATE} sh 'kill -STOP $PPID' >/dev/null 2>&1 & make -j8");
    let mut running = make(FIT, 60).file("script.sh", script).start("sh script.sh");
    let pid = running.pid_in("stopped");
    assert!(running.wait().success());
    wait_until("the worker to have stopped itself", || is_stopped(pid));
    signal(pid, Signal::SIGKILL);
}

/// The run is a job of a shell that exits once the file `leave` is there.
///
/// The shell leads a session, as a login shell does. If init, which adopts the job, were in the same one, the kernel
/// would send SIGHUP at the job's end with or without whykilled.
fn as_a_job(script: &str) -> Running {
    let run = Run::with(FIT).file("shell.sh", r#"set -m; "$@" & $W await leave 1"#).through("setsid bash shell.sh");
    run.file("script.sh", script).start("sh script.sh")
}

#[test]
fn a_paused_worker_gets_no_sighup_when_the_shell_that_started_the_job_exits() {
    let mut running = as_a_job(&format!(
        "$W leak 130 {RATE} mark first await go 1 & $W await first 1; $W mark second leak 130 {RATE} mark done"
    ));
    let pid = running.pid_in("second");
    wait_until("the worker to be paused", || is_stopped(pid));
    std::fs::write(running.path("leave"), "\n").unwrap();
    assert!(running.wait().success());
    let_the_first_end(&running);
    running.wait_for("report.json", "}\n");
    assert_eq!(running.finish().cause("ok").quiet_on("leaked_processes").file("done").lines().count(), 1);
}

#[test]
fn the_end_of_a_job_that_has_outlived_its_shell_sends_no_sighup_to_what_the_user_stopped() {
    let mut running = as_a_job("echo $PPID >wrapper; $W mark idle await never 1 >/dev/null 2>&1 & $W await end 1");
    let (wrapper, idle) = (running.pid_in("wrapper"), running.pid_in("idle"));
    std::fs::write(running.path("leave"), "\n").unwrap();
    assert!(running.wait().success());
    signal(idle, Signal::SIGSTOP);
    wait_until("the process to stop", || is_stopped(idle));
    std::fs::write(running.path("end"), "\n").unwrap();
    wait_until("whykilled to end", || !is_running(wrapper));
    assert!(is_stopped(idle));
    signal(idle, Signal::SIGKILL);
}

#[test]
fn a_job_of_a_shell_with_job_control_is_not_paused_since_the_shell_would_give_it_up() {
    let script = format!("$W leak 90 {RATE} mark first await go 1 & $W await first 1; $W leak 90 {RATE} mark go");
    let ran = Run::with(FIT).file("script.sh", format!("set -m; {script}")).command("bash script.sh");
    ran.exits(0).has("/evidence/fit/pause_count", 0);
}

#[test]
fn a_pause_is_not_taken_for_the_reason_of_a_stall() {
    let (running, pid) = with_a_paused_worker("--stall-after 4 --log-format json", "wait");
    let said = running.wait_for(".stderr", "}\n");
    let_the_first_end(&running);
    let report: serde_json::Value = serde_json::from_str(said.lines().next().unwrap()).unwrap();
    let activities = report["evidence"]["stall"]["activities"].as_array().unwrap();
    assert!(activities.iter().all(|activity| activity["pid"] != pid || activity["wait"] != "stopped"), "{report}");
}

#[test]
fn a_lighter_setting_reaches_the_tool_unless_the_user_has_set_it() {
    let pip = || Run::with(FIT).file("pip", "echo $PIP_COMPILE $KEPT").after("chmod +x pip; export KEPT=kept");
    assert_eq!(pip().command("./pip").finding("fitted").stdout, "0 kept\n");
    assert_eq!(pip().after("export PIP_COMPILE=yes").command("./pip").quiet_on("fitted").stdout, "yes kept\n");
    let configured = pip().file("pip.conf", "[install]\ncompile = yes\n").after("export PIP_CONFIG_FILE=pip.conf");
    assert_eq!(configured.command("./pip").quiet_on("fitted").stdout, "kept\n");
}
