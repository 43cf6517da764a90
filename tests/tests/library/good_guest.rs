//! What the library must not do to the process that it lives in.

use crate::{assert_cause, heard, next_pid, runtime};
use std::fs::{self, File};
use std::process::Command;
use whykilled_runner::{Cause, Supervisor};
use whykilled_tests::host::{is_host, rerun, script, steps};
use whykilled_tests::{is_running, repository, wait_until};

#[test]
fn the_hosts_signals_cgroup_and_other_children_are_left_alone() {
    if !is_host() {
        return drop(rerun(r#"exec "$@""#));
    }
    let state = || {
        let status = fs::read_to_string("/proc/thread-self/status").unwrap();
        let signals =
            status.lines().filter(|line| ["SigBlk", "SigIgn", "SigCgt"].iter().any(|key| line.starts_with(key)));
        let is_subreaper = nix::sys::prctl::get_child_subreaper().unwrap();
        (signals.collect::<String>(), fs::read_to_string("/proc/self/cgroup").unwrap(), is_subreaper)
    };
    let mut other_child = steps("exit 7").spawn().unwrap();
    wait_until("a zombie", || !is_running(other_child.id()));
    let before = state();
    let (supervisor, lines) = heard(Supervisor::new());
    let running = supervisor.spawn(script("cut -d' ' -f5 /proc/$$/stat; sleep 600")).unwrap();
    assert_eq!(Some(next_pid(&lines)), running.id(), "it leads a process group");
    assert!(supervisor.run(steps("sleep 0.1")).unwrap().success());
    assert!(runtime().block_on(supervisor.run_async(steps("sleep 0.1"))).unwrap().success());
    assert_eq!(state(), before);
    drop(running);
    assert_eq!(other_child.wait().unwrap().code(), Some(7));
}

#[test]
fn a_spawning_thread_that_ends_does_not_kill_the_child() {
    let (gate, opener) = std::io::pipe().unwrap();
    let mut command = Command::new("cat");
    command.stdin(gate);
    let spawn = || (Supervisor::new().spawn(command).unwrap(), fs::canonicalize("/proc/thread-self").unwrap());
    let (running, thread) = std::thread::spawn(spawn).join().unwrap();
    wait_until("the thread to be gone", || !thread.exists());
    drop(opener);
    assert_cause(&running.wait().unwrap(), Cause::OK);
}

#[test]
fn a_host_that_ignores_sigchld_is_told_that_the_status_is_lost() {
    if !is_host() {
        return drop(rerun(r#"trap '' CHLD; exec "$@""#));
    }
    let outcome = Supervisor::new().run(steps("sleep 0.1 exit 3")).unwrap();
    assert_cause(&outcome, Cause::UNKNOWN);
    assert!(outcome.status().is_none() && outcome.report().to_string().contains("SIGCHLD is ignored"));
}

#[test]
fn a_host_that_is_short_of_descriptors_gets_an_error_or_the_right_status() {
    if !is_host() {
        return drop(rerun(r#"ulimit -n 64; exec "$@""#));
    }
    let commands: Vec<Command> = (0..40).map(|_| steps("exit 3")).collect();
    let mut hoard: Vec<File> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
    let mut errors = 0;
    for command in commands {
        match Supervisor::new().run(command) {
            Ok(outcome) => assert_eq!(outcome.report().summary(), "workload failed with exit code 3"),
            Err(error) => {
                assert!(error.to_string().contains("ulimit -n"), "{error}");
                errors += 1;
            }
        }
        hoard.pop();
    }
    assert!((1..30).contains(&errors), "{errors}");
}

#[test]
fn with_default_features_it_brings_no_runtime_bus_or_cluster_client() {
    let tree = Command::new(env!("CARGO"))
        .args(["tree", "--offline", "--package", "whykilled-runner", "--edges", "normal", "--prefix", "none"])
        .current_dir(repository())
        .output()
        .unwrap();
    let crates = String::from_utf8(tree.stdout).unwrap();
    assert!(crates.contains("whykilled-diagnosis"), "{}", String::from_utf8_lossy(&tree.stderr));
    assert!(!["zbus", "kube", "k8s", "tokio"].iter().any(|name| crates.lines().any(|line| line.starts_with(name))));
}
