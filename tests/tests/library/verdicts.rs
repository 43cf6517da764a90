//! What a caller gets back: outcomes, failures and errors.

use crate::{assert_cause, limited};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::mpsc::channel;
use std::time::Duration;
use whykilled_runner::{Baseline, Cause, Enforce, Error, Failure, Outcome, Running, Supervisor};
use whykilled_tests::MIB;
use whykilled_tests::host::{script, steps};

fn run(command: Command) -> Outcome {
    Supervisor::new().run(command).unwrap()
}

#[test]
fn a_success_has_its_status_and_its_peak() {
    let outcome = run(steps("hold 40 sleep 0.5")).into_result().unwrap();
    assert!(outcome.success() && outcome.status().unwrap().success());
    let peak = outcome.report().memory().peak_bytes().unwrap();
    assert!((39 * MIB..46 * MIB).contains(&peak), "{}", outcome.report());
}

#[test]
fn each_way_to_fail_keeps_the_commands_own_status() {
    for (line, raw_status, cause) in [
        ("exit 137", 137 << 8, Cause::PROGRAM_ERROR),
        ("kill -9 $$", 9, Cause::EXTERNAL_SIGNAL),
        ("ulimit -c 0; exec $W segv", 11, Cause::CRASH),
    ] {
        let outcome = run(script(line));
        assert_cause(&outcome, cause);
        assert_eq!(outcome.status().unwrap().into_raw() & !0x80, raw_status);
    }
}

#[test]
fn a_failure_is_one_line_a_whole_report_or_a_paragraph_of_any_size() {
    let failure = limited(32).run(script("$W hold 64 sleep 600; true")).unwrap().into_result().unwrap_err();
    assert_eq!(
        failure.to_string(),
        "workload under sh was stopped by whykilled: the run went over the 32 MiB of memory allowed by \
         Supervisor::memory (confirmed)"
    );
    assert!(format!("{failure:?}").contains("\n  victim "), "{failure:?}");
    assert!(failure.brief(1024).contains("Raise Supervisor::memory to at least "), "{}", failure.brief(1024));
    assert!((0..400).all(|budget| failure.brief(budget).len() <= budget));
}

#[test]
fn exit_0_after_a_timeout_is_no_success() {
    let supervisor = crate::heard(Supervisor::new()).0.timeout(Duration::from_secs(2));
    let outcome = supervisor.run(script("trap 'exit 0' TERM; while :; do sleep 0.05; done")).unwrap();
    assert_cause(&outcome, Cause::TIMEOUT);
    assert!(outcome.status().unwrap().success() && outcome.into_result().is_err());
}

#[test]
fn a_command_that_cannot_start_is_explained_by_its_own_path_and_directory() {
    use std::os::unix::fs::PermissionsExt;
    let directory = tempfile::tempdir().unwrap();
    let tool = directory.path().join("tool");
    // A file that this process had open for writing could be busy in another test's child.
    assert!(script(&format!("echo '#!/no/python' >{}", tool.display())).status().unwrap().success());
    std::fs::set_permissions(&tool, PermissionsExt::from_mode(0o755)).unwrap();
    let says = |program: &str, set_up: &dyn Fn(&mut Command) -> &mut Command, words: &str| {
        let mut command = Command::new(program);
        set_up(&mut command);
        let running = Supervisor::new().spawn(command).unwrap();
        assert_eq!(running.id(), None);
        let outcome = running.wait().unwrap();
        assert_cause(&outcome, Cause::START_FAILED);
        assert!(outcome.status().is_none() && outcome.report().summary().contains(words), "{}", outcome.report());
    };
    says("tool", &|command| command, "not found on PATH");
    // Running what is not a file gives "permission denied", as a directory that cannot be searched does.
    says("tmp", &|command| command.env("PATH", "/"), "not found on PATH");
    says("tool", &|command| command.env("PATH", directory.path()), "its interpreter /no/python does not");
    says("./tool", &|command| command.current_dir(directory.path()), "its interpreter /no/python does not");
    says("true", &|command| command.current_dir("/no/such"), "working directory /no/such does not exist");
    says("true", &|command| command.arg("a\0b"), "nul byte");
}

#[test]
fn a_limit_that_cannot_be_meant_or_kept_is_an_error_and_starts_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let touch = || steps(&format!("mark {}/ran", directory.path().display()));
    let by_guard = || Supervisor::new().enforce(Enforce::Guard);
    for (supervisor, words) in [
        (by_guard().memory(512), "write `512 << 20`"),
        (by_guard().cpus(f64::NAN), "Supervisor::cpus takes a number of cores"),
        (by_guard().pids(0), "Supervisor::pids takes a number from 1"),
        (by_guard().cpus(1.0), "Supervisor::cpus needs a cgroup, and Enforce::Guard keeps only a memory limit"),
    ] {
        for error in [supervisor.run(touch()).unwrap_err(), supervisor.spawn(touch()).unwrap_err()] {
            assert!(error.to_string().contains(words), "{error}");
        }
    }
    assert!(!directory.path().join("ran").exists());
}

#[test]
fn a_stall_is_told_while_the_command_runs() {
    let (sender, notices) = channel();
    let supervisor = Supervisor::new()
        .stall_after(Duration::from_millis(300))
        .on_notice(move |report| _ = sender.send(report.clone()));
    let running = supervisor.spawn(steps("read-socket")).unwrap();
    let stall = notices.iter().find(|report| report.to_string().contains("socket")).unwrap();
    assert_eq!(*stall.findings()[0].code(), Cause::STALLED);
    assert!(!running.is_finished());
}

#[test]
fn checkpoints_are_written_ahead_and_a_dropped_run_is_not_taken_for_one_that_was_cut_off() {
    let directory = tempfile::tempdir().unwrap();
    let (log, state) = (directory.path().join("log"), directory.path().join("state"));
    let supervisor =
        Supervisor::new().termination_log(&log).state_dir(&state).on_notice(|report| panic!("a notice: {report}"));
    let logged = || std::fs::read_to_string(&log).unwrap();
    assert!(supervisor.run(steps("sleep 0.1")).unwrap().success());
    assert_eq!(logged(), "");

    let running = supervisor.spawn(steps("sleep 600")).unwrap();
    whykilled_tests::wait_until("a checkpoint", || logged().contains("last seen: workload"));
    drop(running);
    assert!(logged().contains("cancelled the run"), "{}", logged());
    assert!(supervisor.run(steps("exit 0")).unwrap().success());
    let names = std::fs::read_dir(&state).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.map(|name| name.ends_with(".report.json")).collect::<Vec<bool>>(), [true; 3]);
}

#[test]
fn everything_can_cross_threads() {
    fn shared<T: Send + Sync + 'static>() {}
    fn sent(_: impl Send) {}
    shared::<(Supervisor, Running, Outcome, Failure, Error, Baseline)>();
    sent(Supervisor::new().run_async(steps("")));
}
