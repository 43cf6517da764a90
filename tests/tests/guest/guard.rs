//! Cgroups in which the kernel kills everything at once, as in a pod: the guard, and what is written ahead.

use nix::sys::signal::Signal;
use std::collections::BTreeSet;
use std::time::Duration;
use whykilled_tests::cgroup::{Cgroup, is_v2};
use whykilled_tests::{Run, race, signal};

/// For a limit of 96 MiB. The guard has forgotten the steep start, after a second, before the leak reaches its margin.
const SLOW_LEAK: &str = "$W hold 70 leak 100 5";

fn container(mebibytes: u64) -> Cgroup {
    let cgroup = Cgroup::of_mib(mebibytes);
    if is_v2() {
        cgroup.write("memory.oom.group", "1");
    }
    cgroup
}

#[test]
fn any_version_the_guard_sends_term_to_a_slow_leak() {
    let cgroup = container(96);
    let ran = Run::with("--guard").inside(&cgroup).unprivileged().command(SLOW_LEAK);
    ran.dies_of(15).cause("memory_guard").has("/memory/limit_scope", "own").quiet_on("oom_kill");
    ran.says("workload was stopped by whykilled").says("about to reach the 96 MiB limit");
}

#[test]
fn the_guard_kills_a_program_that_ignores_term_and_exit_0_becomes_137() {
    let cgroup = container(96);
    let run = || Run::with("--guard").inside(&cgroup).unprivileged();
    run().script(&format!("trap '' TERM; exec {SLOW_LEAK}")).dies_of(9).cause("memory_guard").quiet_on("oom_kill");
    run().script(&format!("trap 'exit 0' TERM; {SLOW_LEAK} & wait")).exits(137).cause("memory_guard");
}

#[test]
fn the_guard_stops_eight_children_that_allocate_flat_out_and_spares_those_that_level_off() {
    assert!(race::wrapper_wins(8));
    assert!(race::wrapper_spares(8));
}

#[test]
fn with_no_limit_the_guard_says_at_the_start_that_it_can_do_nothing() {
    let ran = Run::with("--guard").script("echo started >&2");
    assert_eq!(
        ran.exits(0).stderr,
        "whykilled: warning: --guard does nothing here: no memory limit can be seen\nstarted\n"
    );
}

#[test]
fn the_guard_counts_tmpfs() {
    let cgroup = container(96);
    let script = "while $W cache /dev/shm/guard-$((i += 1)) 1; do :; done";
    let ran =
        Run::with("--guard").inside(&cgroup).unprivileged().script(&format!("$W cache /dev/shm/guard-0 75; {script}"));
    std::process::Command::new("sh").args(["-c", "rm /dev/shm/guard-*"]).status().unwrap();
    ran.cause("memory_guard").finding("tmpfs_in_memory");
}

#[test]
fn the_guard_spares_a_small_run_beside_files_that_it_did_not_write() {
    let cgroup = container(124);
    // This leaves less room than the guard's margin of 4 MiB.
    Run::with("").inside(&cgroup).command("$W cache /dev/shm/left 120").exits(0);
    Run::with("--guard").inside(&cgroup).script("sleep 1; rm /dev/shm/left").exits(0).cause("ok");
}

#[test]
fn a_group_kill_leaves_a_checkpoint() {
    let cgroup = container(64);
    let run = Run::with("--termination-log log --state-dir state").inside(&cgroup).unprivileged();
    let ran = run.command("$W print unpacking sleep 1 grow 200 100");
    assert!(ran.dies_of(9).report.is_null());
    let log = ran.file("log");
    assert!(
        ["last seen: workload", "of a 64 MiB limit", "last said unpacking", "--guard"]
            .iter()
            .all(|part| log.contains(part)),
        "{log}"
    );
    let state = ran.directory.path().join("state");
    let next = Run::with(&format!("--state-dir {}", state.display())).command("true");
    next.says("cut off, probably for memory");
}

#[test]
fn sigkill_at_200_random_moments_never_leaves_an_unreadable_checkpoint() {
    // Close to its limit and always moving, the run rewrites its checkpoint all the time.
    let cgroup = Cgroup::of_mib(12);
    let churn = format!("$W {}", "grow 8 300 print more free ".repeat(50));
    let mut seed: u64 = 1;
    let mut seen = BTreeSet::new();
    for _ in 0..200 {
        let run = Run::with("--termination-log log --state-dir state").inside(&cgroup);
        let running = run.start(&churn);
        running.wait_for("log", "whykilled");
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        std::thread::sleep(Duration::from_micros((seed >> 33) % 60_000));
        signal(running.pid(), Signal::SIGKILL);
        let ran = running.finish();
        let log = ran.file("log");
        assert!(log.starts_with("whykilled: last seen: ") && log.trim_end().ends_with("(end of whykilled)"), "{log}");
        for entry in std::fs::read_dir(ran.directory.path().join("state")).unwrap().flatten() {
            if entry.path().extension().is_some_and(|extension| extension == "json") {
                whykilled_diagnosis::Report::from_json(&std::fs::read(entry.path()).unwrap()).unwrap();
            }
        }
        seen.insert(log.lines().next().unwrap().to_owned());
    }
    assert!(seen.len() >= 5, "the kills did not land at different stages: {seen:?}");
}
