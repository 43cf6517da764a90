//! Limits kept by a cgroup that whykilled makes below its own.

use nix::sys::signal::Signal;
use whykilled_tests::cgroup::{Cgroup, is_v2};
use whykilled_tests::{Ran, Run, is_running, signal, wait_until};

#[track_caller]
fn assert_killed_by_its_own_cgroup(ran: &Ran) {
    ran.cause("oom_kill").has("/confidence", "confirmed").has("/evidence/cgroup/created", true);
    ran.has("/memory/limit_scope", "own").has("/memory/limit_bytes", 48 << 20).has("/memory/peak_source", "cgroup");
    ran.says("set by --memory").says("Raise --memory");
}

#[track_caller]
fn assert_as_it_was(cgroup: &Cgroup) {
    assert_eq!(cgroup.children(), [""; 0].map(std::path::PathBuf::from));
    assert!(!is_v2() || cgroup.read("cgroup.subtree_control").trim().is_empty());
}

#[test]
fn memory_from_the_root() {
    assert_killed_by_its_own_cgroup(&Run::with("--memory 48Mi").command("$W hold 200"));
    assert!(Cgroup::root().children().is_empty());
}

#[test]
fn any_version_memory_from_a_delegated_cgroup_that_we_occupy() {
    let cgroup = Cgroup::root().child().delegated();
    let ran = Run::with("--memory 48Mi").inside(&cgroup).unprivileged().script("cat /proc/self/cgroup; $W hold 200");
    assert_killed_by_its_own_cgroup(&ran);
    assert!(
        ran.stdout.lines().any(|line| line.contains(":/test") && line.contains("/whykilled-")),
        "it left its cgroup"
    );
    assert_as_it_was(&cgroup);
}

#[test]
fn any_version_the_cgroup_is_removed_on_every_path() {
    let cgroup = Cgroup::root().child().delegated();
    let run = |options: &str| {
        Run::with(&format!("--memory 48Mi --cpus 1 --pids 50 {options}")).inside(&cgroup).unprivileged()
    };
    let endings: [&dyn Fn(); 5] = [
        &|| _ = run("").command("true").exits(0),
        &|| _ = run("").command("no-such-program").exits(127),
        &|| _ = run("--timeout 500ms").script("(setsid $W sleep 300 &); $W sleep 300").exits(124),
        &|| {
            let running = run("").start("$W mark child sleep 300");
            running.pid_in("child");
            signal(running.pid(), Signal::SIGTERM);
            running.finish().dies_of(15);
        },
        &|| {
            let ran = run("").script("(setsid $W mark daemon sleep 300 >/dev/null 2>&1 &); $W await daemon 1");
            assert!(is_running(ran.file("daemon").trim().parse().unwrap()));
        },
    ];
    for ending in endings {
        ending();
        assert_as_it_was(&cgroup);
    }
}

#[test]
fn the_next_run_clears_away_the_cgroup_of_a_wrapper_that_was_killed() {
    let mut running = Run::with("--memory 48Mi").start("$W mark child sleep 300");
    let child = running.pid_in("child");
    signal(running.pid(), Signal::SIGKILL);
    running.wait();
    wait_until("the command to end", || !std::path::Path::new(&format!("/proc/{child}")).exists());
    Run::with("--isolate").command("true").exits(0);
    assert!(Cgroup::root().children().is_empty());
}

#[test]
fn isolate_sees_children_that_no_sample_could() {
    let script = "kill -STOP $PPID; $W fork 3 hold 20 mark up await up 4; kill -CONT $PPID";
    let ran = Run::with("--isolate").script(script);
    ran.cause("ok").has("/memory/peak_source", "cgroup").has("/memory/limit_bytes", ());
    assert!((80..=90).contains(&ran.mib("/memory/peak_bytes")));
}

#[test]
fn without_a_cgroup_memory_falls_back_to_the_guard_and_other_limits_are_refused() {
    let cgroup = Cgroup::root().child();
    let run = |options: &str| Run::with(options).inside(&cgroup).unprivileged();
    run("--memory 48Mi").command("$W grow 200 100").cause("memory_guard").has("/memory/limit_scope", "guard");
    for options in ["--cpus 1", "--pids 9", "--memory 48Mi --enforce cgroup"] {
        let ran = run(options).command("echo started");
        assert_eq!(ran.exits(125).says("systemd-run --user --scope -p Delegate=yes").stdout, "");
    }
}

#[test]
fn a_limit_of_ours_never_loosens_the_one_around_it() {
    let cgroup = Cgroup::of_mib(48).delegated();
    let ran = Run::with("--memory 1Gi").inside(&cgroup).unprivileged().command("$W grow 200 200");
    ran.cause("oom_kill").has("/memory/limit_bytes", 48 << 20).never_says("Raise --memory");
}
