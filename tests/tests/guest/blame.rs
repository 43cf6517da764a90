//! Kills that are easy to pin on the wrong limit or the wrong process, seen as in a pod: with no kernel log.

use crate::{as_each, from_disk};
use whykilled_tests::cgroup::Cgroup;
use whykilled_tests::watch::Scene;
use whykilled_tests::{MIB, Ran, Run};

/// A cgroup that the user may make others in and move between, and a leaf of it to start in.
fn delegated() -> (Cgroup, Cgroup) {
    let parent = Cgroup::root().child().delegated();
    (parent.child().delegated(), parent)
}

#[test]
fn any_version_a_command_that_moved_to_a_sibling_is_killed_by_that_ones_limit() {
    for run in as_each("") {
        let (own, parent) = delegated();
        let sibling = parent.child().memory(64).delegated();
        let ran = run.inside(&own).script(&format!("{}; exec $W sleep 0.5 hold 200", sibling.enter()));
        ran.dies_of(9).cause("oom_kill").has("/confidence", "confirmed").has("/memory/limit_bytes", 64 * MIB);
        ran.says("it had moved to the cgroup /test");
    }
}

/// Makes a cgroup of 48 MiB below the one that the script is in, and runs a hog there for long enough to be sampled.
fn nested(own: &Cgroup) -> String {
    let directory = own.file("cgroup.procs").with_file_name("");
    format!(
        "cd {}; mkdir rest small; echo $PPID >rest/cgroup.procs; echo 0 >rest/cgroup.procs
         while read -r pid <cgroup.procs; do echo $pid >rest/cgroup.procs; done
         echo +memory >cgroup.subtree_control; echo 48M >small/memory.max
         sh -c 'echo 0 >small/cgroup.procs; exec $W sleep 0.5 hold 200'",
        directory.display()
    )
}

#[test]
fn a_cgroup_that_the_command_made_is_not_taken_for_the_machine() {
    let own = Cgroup::root().child().delegated();
    let ran = Run::with("").inside(&own).unprivileged().script(&nested(&own));
    ran.cause("oom_kill").has("/memory/limit_bytes", 48 * MIB).never_says("machine");
}

#[test]
fn variation_a_cgroup_that_the_command_made_and_removed_unseen_has_no_limit_claimed() {
    let own = Cgroup::root().child().delegated();
    let script = format!("kill -STOP $PPID; {}; rmdir small; kill -CONT $PPID; exit 137", nested(&own));
    let ran = Run::with("").inside(&own).unprivileged().script(&script);
    ran.cause("oom_kill").has("/memory/limit_bytes", ()).says("a cgroup below the run's own").never_says("machine");
}

/// Runs `command` beside a small neighbour that the kernel kills first. Once `go` is written, it outgrows the limit.
fn beside_a_likelier_victim(command: &str) -> Ran {
    let (scene, cgroup) = (Scene::default(), Cgroup::of_mib(128));
    let neighbour = scene.start(&format!(
        "rm -f /run/alive; mkfifo -m 666 /run/alive; install -m 666 /dev/null /run/go; {}
         exec choom -n 1000 -- $W hold 30 mark up await /run/go 1 hold 30 sleep 600 3<>/run/alive",
        cgroup.enter()
    ));
    scene.wait_for("up", "\n");
    // It ends by itself the moment that the neighbour dies. If it were allocating then, it could be killed too.
    let hog = "exec $W hold 90 sleep 0.5 sh 'exec </run/alive; echo >>/run/go; read line'";
    let ran = Run::with("").file("hog.sh", hog).inside(&cgroup).unprivileged().command(command);
    assert_eq!(neighbour.wait().code(), None);
    ran
}

#[test]
fn a_small_neighbour_that_the_kernel_prefers_is_not_taken_for_our_hog() {
    let ran = beside_a_likelier_victim("$W ignore-children sh '. ./hog.sh' exit 1");
    ran.exits(1).cause("program_error").says("oom_kill +1), and nothing ties it to");
}

#[test]
fn variation_the_same_under_a_shell() {
    let ran = beside_a_likelier_victim("sh -c 'sh hog.sh; exit 1'");
    ran.exits(1).cause("program_error").says("oom_kill +1), and nothing ties it to");
}

#[test]
fn variation_a_neighbours_death_does_not_account_for_our_own_just_after_it() {
    let ran = beside_a_likelier_victim("$W ignore-children sh 'exec $W hold 90 sleep 0.5 hold 100' exit 1");
    ran.exits(1).cause("oom_kill").has("/confidence", "likely").has("/victim/name", "workload");
}

/// A kill frees a memfd only after the kernel has stopped waiting for it, so a second kill could take the wrapper.
fn shielded() -> Run {
    Run::with("").after("echo -1000 >/proc/self/oom_score_adj")
}

#[test]
fn variation_a_memfd_that_fills_the_machine() {
    let ran = shielded().unprivileged().command("choom -n 1000 -- $W memfd 2000");
    ran.dies_of(9).cause("oom_kill").has("/memory/limit_scope", "host").says("whykilled: workload was killed");
}

#[test]
fn a_memfd_fills_the_limit_under_a_parent_that_notices_nothing() {
    let cgroup = Cgroup::of_mib(96);
    let run = shielded().inside(&cgroup).unprivileged();
    let ran = run.command("$W ignore-children sh 'exec choom -n 1000 -- $W memfd 300'");
    ran.exits(0).cause("ok").finding("oom_kill").says("in a memfd of workload").never_says("files on tmpfs");
}

#[test]
fn variation_a_kill_that_was_survived_does_not_explain_a_later_failure() {
    let cgroup = Cgroup::of_mib(64);
    let run = || Run::with("").inside(&cgroup).unprivileged();
    let later =
        |steps: &str| format!("$W hold 200; for i in {steps}; do sleep 1; echo step $i; done; cat settings.toml");
    let ran = run().script(&later("1 2 3 4 5 6"));
    ran.cause("program_error")
        .has("/confidence", "confirmed")
        .finding("oom_kill")
        .says("settings.toml")
        .has("/advice", serde_json::json!([]));
    run().script(&later("1 2 3")).cause("oom_kill").has("/confidence", "likely").says("went on for");
    run().script("$W hold 200 || exit 1").cause("oom_kill").has("/confidence", "confirmed");
}

#[test]
fn memory_high_is_named_and_the_timeout_is_kept_with_our_own_code_on_a_disk() {
    let cgroup = Cgroup::root().child();
    cgroup.write("memory.high", "32M");
    let ran = from_disk("--timeout 4s").inside(&cgroup).unprivileged().command("$W hold 100");
    ran.exits(124).cause("timeout").finding("memory_pressure").says("it reached memory.high, 32 MiB");
    ran.says("MemoryHigh=").never_says("raise --timeout").never_says("ulimit -l");
    let ran = Run::with("--timeout 4s").after("ulimit -l 64").inside(&cgroup).unprivileged().command("true");
    ran.exits(0).says("ulimit -l does not let it lock its pages");
}

#[test]
fn a_pods_limit_on_tasks_is_named_though_it_cannot_be_seen() {
    let pod = Cgroup::root().child();
    let container = pod.child();
    pod.write("pids.max", "10");
    let run = Run::with("").after("export KUBERNETES_SERVICE_HOST=127.0.0.1").inside(&container).in_own_cgroup_view();
    let ran = run.unprivileged().command("$W fork 20 sleep 0.5");
    ran.cause("pid_limit").says("cannot be seen from here").says("podPidsLimit");
}

#[test]
fn with_swap_the_guard_waits_until_that_is_full_too_and_a_kill_counts_it() {
    let _swap = whykilled_tests::cgroup::Swap::on();
    for zswap in ["N", "Y"] {
        std::fs::write("/sys/module/zswap/parameters/enabled", zswap).unwrap();
        let cgroup = Cgroup::of_mib(32);
        cgroup.write("memory.swap.max", "15M");
        let run = |options: &str| Run::with(options).inside(&cgroup).unprivileged();
        run("--guard").command("$W hold 35").exits(0);
        run("--guard").command("$W hold 35 leak 100 20").cause("memory_guard");
        let ran = run("").command("$W hold 200");
        ran.cause("oom_kill").has("/confidence", "confirmed").says("in swap").never_says("to at least 48Mi");
        let report = whykilled_diagnosis::Report::from_json(ran.report.to_string().as_bytes()).unwrap();
        let sizing = serde_json::to_value(whykilled_diagnosis::sizing::recommend(&[report])).unwrap();
        assert!(sizing["memory"]["limit_bytes"].as_u64().unwrap() > 48 << 20, "{sizing}");
    }
}
