//! Real OOM kills: who died, and whose limit it was.

use crate::{as_both, as_each, from_disk, is_quick_build};
use whykilled_observe::kernel;
use whykilled_tests::cgroup::{Cgroup, is_v2};
use whykilled_tests::{MIB, Run, wait_until};

#[test]
fn any_version_our_own_limit() {
    for run in as_both("") {
        let cgroup = Cgroup::of_mib(64);
        let ran = run.inside(&cgroup).command("$W print loading grow 200 100");
        ran.dies_of(9).cause("oom_kill").has("/confidence", "confirmed").has("/victim/name", "workload");
        ran.has("/memory/limit_scope", "own").has("/memory/limit_bytes", 64 << 20);
        ran.says("last said loading").says("oom_kill +1").says("to at least ").says("MiB in ");
        assert!((55..=64).contains(&ran.mib("/memory/peak_bytes")));
    }
}

/// Code that had to be read again while the victim exits would get the wrapper killed too.
#[test]
fn any_version_the_code_that_we_use_is_not_reclaimed_and_the_rest_is() {
    let cgroup = Cgroup::of_mib(64);
    let running = from_disk("").inside(&cgroup).unprivileged().start("$W await go 1 grow 200 100");
    let bytes = |key: &str| kernel::process(running.pid()).status([key])[0].unwrap();
    wait_until("the lock", || bytes("VmLck") > 4 * MIB);
    let used = bytes("RssFile");
    // This fails once there is nothing left to take.
    let _ = std::fs::write(cgroup.file(if is_v2() { "memory.reclaim" } else { "memory.force_empty" }), "64M");
    let (kept, lockable) = (bytes("RssFile"), bytes("VmLck"));
    assert!(kept > used * 9 / 10 && (kept < lockable * 2 / 3 || is_quick_build()), "{used}, {kept}, {lockable}");
    std::fs::write(running.path("go"), "\n").unwrap();
    running.finish().dies_of(9).cause("oom_kill").has("/confidence", "confirmed").says("oom_kill +1");
}

#[test]
fn a_unit_that_kills_for_locking_memory_does_not_kill_the_wrapper() {
    let cgroup = Cgroup::of_mib(64);
    let filtered = || Run::with("").through("$W without-locks").inside(&cgroup);
    filtered().after("export INVOCATION_ID=1").command("$W sleep 0.3").exits(0).cause("ok");
    // Outside a unit the lock is taken, which shows that the filter works.
    filtered().after("unset INVOCATION_ID").command("$W sleep 60").dies_of(31);
}

#[test]
fn any_version_a_parents_limit() {
    for run in as_each("") {
        let parent = Cgroup::of_mib(64);
        let own = parent.child().memory(256);
        let ran = run.inside(&own).command("$W grow 200 200");
        ran.cause("oom_kill").has("/memory/limit_scope", "ancestor").has("/memory/limit_bytes", 64 << 20);
        ran.says("parent cgroup").never_says("Raise");
    }
}

#[test]
fn variation_a_parents_limit_that_a_container_cannot_see() {
    let parent = Cgroup::of_mib(64);
    let own = parent.child().memory(256);
    let ran = Run::with("").inside(&own).in_own_cgroup_view().unprivileged().command("$W grow 200 200");
    ran.cause("oom_kill").has("/memory/limit_scope", "outer").has("/memory/limit_bytes", ()).never_says("Raise");
}

#[test]
fn the_machines_memory() {
    let roomy = Cgroup::of_mib(4096);
    let [root, user] = as_both("");
    for run in [root, user.inside(&roomy)] {
        let ran = run.command("$W grow 2000 5000");
        ran.cause("oom_kill").has("/confidence", "confirmed").has("/memory/limit_scope", "host");
        ran.says("the machine ran out of memory").never_says("Raise");
    }
}

#[test]
fn any_version_a_killed_grandchild_is_named() {
    for run in as_each("") {
        let cgroup = Cgroup::of_mib(64);
        let script = "ln -s $W deep-in-the-build-tree; sh -c './deep-in-the-build-tree grow 200 100; :'; exit 1";
        let ran = run.inside(&cgroup).script(script);
        ran.exits(1).cause("oom_kill").has("/confidence", "confirmed").has("/victim/name", "deep-in-the-build-tree");
    }
}

#[test]
fn variation_a_kill_under_exit_0_is_a_finding_that_is_printed() {
    for run in as_each("") {
        let cgroup = Cgroup::of_mib(64);
        let ran = run.inside(&cgroup).script("$W hold 200; exit 0");
        ran.exits(0).cause("ok").finding("oom_kill").says("workload under sh was killed by the kernel");
    }
}

#[test]
fn variation_eight_compilers_are_counted_and_fewer_jobs_advised() {
    let cgroup = Cgroup::of_mib(128);
    let script = "ln -s $W cc1plus; for i in 1 2 3 4 5 6 7 8; do (./cc1plus mark up await up 8 grow 30 8 || kill 0) & done; wait";
    let run = Run::with("").inside(&cgroup).unprivileged().file("build.sh", script);
    let ran = run.script("setsid -w sh build.sh; exit 1");
    ran.cause("oom_kill").has("/victim/name", "cc1plus").says("8 x cc1plus").says("MAKEFLAGS=-j");
}

#[test]
fn files_on_tmpfs_explain_a_kill_with_a_small_rss() {
    for run in as_each("") {
        let cgroup = Cgroup::of_mib(64);
        let run = run.after("mkdir -m 777 scratch; export TMPDIR=$PWD/scratch").inside(&cgroup);
        // The kill frees so little that a second can follow and take the wrapper, so the wrapper is shielded.
        let run = run.after("echo -1000 >/proc/self/oom_score_adj").with_mounts("mount -t tmpfs none scratch");
        let ran = run.script("echo 0 >/proc/self/oom_score_adj; exec $W hold 8 sleep 0.2 cache scratch/big 200");
        ran.cause("oom_kill").finding("tmpfs_in_memory").says("files on tmpfs").says("Move TMPDIR to a disk");
        assert!(ran.mib("/memory/peak_bytes") > 32 && ran.mib("/memory/largest_process_peak_bytes") < 16);
    }
    let cgroup = Cgroup::of_mib(64);
    Run::with("").inside(&cgroup).command("$W hold 200").cause("oom_kill").quiet_on("tmpfs_in_memory");
}

#[test]
fn variation_a_go_memory_limit_above_the_cgroups_is_to_be_lowered() {
    let cgroup = Cgroup::of_mib(64);
    let run = |setting: &str| Run::with("").after(setting).inside(&cgroup).command("$W grow 200 200");
    run("export GOMEMLIMIT=1GiB").cause("oom_kill").finding("heap_above_limit").says("GOMEMLIMIT=48MiB");
    run("export GOMEMLIMIT=40MiB").cause("oom_kill").quiet_on("heap_above_limit");
}

#[test]
fn any_version_doctor_shows_the_limit_and_what_a_user_cannot_see() {
    let cgroup = Cgroup::of_mib(64).millicores(1500);
    let ran = Run::with("").inside(&cgroup).unprivileged().command("$WK doctor");
    let version = if is_v2() { "version 2" } else { "version 1" };
    for part in ["64 MiB", "1500m", version, "CAP_SYSLOG", "Delegate=yes"] {
        assert!(ran.stdout.contains(part), "no {part}");
    }
}
