//! Runs in a cgroup whose counters tell of memory trouble that was not theirs.

use crate::{as_each, uncached_file};
use nix::sys::signal::Signal;
use std::process::Command;
use whykilled_tests::cgroup::{Cgroup, is_v2};
use whykilled_tests::{Run, signal, workload};

fn oom_kill_a_neighbour(cgroup: &Cgroup) {
    let script = format!("{}; exec {} grow 200 200", cgroup.enter(), workload());
    assert_eq!(Command::new("sh").args(["-c", &script]).status().unwrap().code(), None);
}

#[test]
fn kill_9_in_a_cgroup_that_had_an_earlier_oom() {
    for run in as_each("") {
        let cgroup = Cgroup::of_mib(64);
        oom_kill_a_neighbour(&cgroup);
        let running = run.inside(&cgroup).start("$W hold 40 mark child sleep 300");
        signal(running.pid_in("child"), Signal::SIGKILL);
        let ran = running.finish();
        ran.dies_of(9).cause("external_signal").has("/confidence", "confirmed").quiet_on("oom_kill");
        assert!(ran.mib("/memory/peak_bytes") < 50, "the cgroup's old peak was taken for ours");
    }
}

#[test]
fn a_neighbours_oom_while_our_child_exits_1() {
    for run in as_each("") {
        let cgroup = Cgroup::of_mib(64);
        let running = run.inside(&cgroup).start("$W hold 8 mark child await go 1 eprint 'error: no such file' exit 1");
        running.pid_in("child");
        oom_kill_a_neighbour(&cgroup);
        std::fs::write(running.path("go"), "\n").unwrap();
        running.finish().exits(1).cause("program_error").says("nothing ties it to").never_says("Raise");
    }
}

#[test]
fn variation_a_neighbours_oom_while_helpers_of_ours_come_and_go() {
    let cgroup = Cgroup::of_mib(64);
    let run = Run::with("").inside(&cgroup).unprivileged();
    let running =
        run.file("job.sh", "echo $$ >up; until [ -e go ]; do $W hold 2 sleep 0.05; done; exit 1").start("sh job.sh");
    running.pid_in("up");
    oom_kill_a_neighbour(&cgroup);
    std::fs::write(running.path("go"), "\n").unwrap();
    running.finish().cause("program_error");
}

#[test]
fn variation_kill_9_some_time_after_a_neighbours_oom() {
    for run in as_each("") {
        let cgroup = Cgroup::of_mib(64);
        let running = run.inside(&cgroup).start("$W hold 10 mark child await go 1 sleep 2 mark later sleep 300");
        running.pid_in("child");
        oom_kill_a_neighbour(&cgroup);
        std::fs::write(running.path("go"), "\n").unwrap();
        signal(running.pid_in("later"), Signal::SIGKILL);
        running.finish().cause("external_signal").never_says("Raise");
    }
}

#[test]
fn any_version_page_cache_at_the_limit_is_no_trouble_and_does_not_set_off_the_guard() {
    let cgroup = Cgroup::of_mib(32);
    let ran = Run::with("--guard").inside(&cgroup).command(&format!("$W hold 8 cache {} 70", uncached_file()));
    let times_full =
        if is_v2() { cgroup.read("memory.events") } else { format!("max {}", cgroup.read("memory.failcnt")) };
    assert!(!times_full.contains("max 0\n"), "the cache never filled the limit");
    ran.exits(0).cause("ok").quiet_on("near_limit").quiet_on("oom_kill");
    assert!(ran.stderr.is_empty() && ran.mib("/memory/peak_bytes") < 16);
}

#[test]
fn any_version_missing_or_garbled_kernel_files_are_gaps_and_the_status_is_kept() {
    let hidden = "mount -t tmpfs none /sys/fs/cgroup; mount --bind /dev/null /proc/vmstat";
    let cgroup = Cgroup::of_mib(64);
    let files = if is_v2() { ["memory.events", "memory.max"] } else { ["memory.oom_control", "memory.limit_in_bytes"] };
    let binds = files.map(|file| format!("mount --bind /bin/sh {}", cgroup.file(file).display()));
    let garbled = format!("{}; mount --bind /bin/sh /proc/vmstat", binds.join("; "));
    // Version 1 tells the limit in memory.stat as well.
    for (breakage, limit) in [(hidden, None), (&garbled, (!is_v2()).then_some(64 << 20))] {
        let run = Run::with("").inside(&cgroup).with_mounts(breakage);
        let ran = run.unprivileged().command("$W grow 200 200");
        ran.dies_of(9)
            .cause("unknown")
            .has("/memory/limit_bytes", limit)
            .says("not seen")
            .says("neither shown nor ruled out");
    }
}
