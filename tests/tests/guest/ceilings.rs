//! Ceilings that are not an OOM kill: tasks, CPU, small file systems, and memory that is only just enough.

use crate::uncached_file;
use whykilled_tests::Run;
use whykilled_tests::cgroup::Cgroup;

/// Runs with a small tmpfs at `mount_point`.
fn with_tmpfs(mount_point: &str, size: &str) -> Run {
    let mount = format!("mkdir -p {mount_point}; mount -t tmpfs -o size={size} none {mount_point}");
    Run::with("").with_mounts(&mount)
}

#[test]
fn any_version_pids_max_is_named_and_zombies_where_they_are_why() {
    let many = "for i in $(seq 30); do $W sleep 1 & done";
    let ran = Run::with("--pids 12").script(many);
    ran.cause("pid_limit")
        .has("/confidence", "confirmed")
        .says("limit of 12 tasks")
        .says("Raise --pids")
        .quiet_on("zombies");

    let cgroup = Cgroup::root().child();
    cgroup.write("pids.max", "24");
    let script = "$W zombies 18 mark up sleep 5 & $W await up 1 sleep 2; for i in 1 2 3 4 5 6; do $W sleep 1 & done";
    Run::with("")
        .inside(&cgroup)
        .unprivileged()
        .script(script)
        .cause("pid_limit")
        .finding("zombies")
        .says("18 zombies");
}

#[test]
fn a_limit_on_tasks_that_was_not_reached_is_not_blamed() {
    Run::with("--pids 12").script("$W sleep 0.1 & wait; exit 1").cause("program_error").quiet_on("pid_limit");
}

#[test]
fn the_limit_on_a_users_processes_is_named() {
    let run = Run::with("").unprivileged().through("prlimit --nproc=10");
    run.script("for i in $(seq 30); do $W sleep 1 & done").cause("pid_limit").says("limited to 10 tasks (ulimit -u)");
}

#[test]
fn any_version_throttling_is_reported_with_its_share_and_an_idle_run_has_none() {
    let ran = Run::with("--cpus 0.1 --timeout 3").command("$W spin 300");
    ran.cause("timeout")
        .finding("cpu_throttled")
        .has("/cpu/limit_cores", 0.1)
        .says("under cpu: 100m")
        .says("Raise --cpus");
    assert!(ran.quiet_on("busy_loop").report["cpu"]["throttled_ratio"].as_f64() > Some(0.5));
    Run::with("--cpus 0.5").command("$W sleep 2").quiet_on("cpu_throttled");
}

#[test]
fn any_version_thrashing_near_the_limit_is_told_while_it_lasts() {
    let cgroup = Cgroup::of_mib(32);
    let run = Run::with("--stall-after 3 --timeout 5").inside(&cgroup);
    let ran = run.command(&format!("$W hold 26 map {} 40 300", uncached_file()));
    ran.cause("timeout").finding("memory_pressure").quiet_on("busy_loop").quiet_on("stalled");
    assert_eq!(ran.stderr.matches("was thrashing").count(), 2);

    let roomy = Cgroup::of_mib(256);
    let run = Run::with("--timeout 4").inside(&roomy);
    run.command(&format!("$W hold 26 map {} 4 300", uncached_file())).finding("busy_loop").quiet_on("memory_pressure");
}

#[test]
fn a_full_tmpdir_is_named_with_its_size() {
    let run = with_tmpfs("scratch", "4m").after("export TMPDIR=$PWD/scratch");
    let ran = run.script("head -c 9000000 /dev/zero >$TMPDIR/big");
    ran.cause("disk_full").has("/confidence", "confirmed").says("/scratch, a tmpfs of 4 MiB that holds TMPDIR");
}

#[test]
fn a_bus_error_in_a_full_dev_shm_names_it() {
    let ran = with_tmpfs("/dev/shm", "8m").script("ulimit -c 0; exec $W map /dev/shm/x 32 0");
    ran.dies_of(libc::SIGBUS).cause("disk_full").says("/dev/shm, which has 8 MiB, was full").says("--shm-size");
}

#[test]
fn a_full_disk_costs_the_report_and_not_the_status() {
    let fill = "mount -t tmpfs -o size=4k none full; head -c 4096 /dev/zero >full/filler";
    let run = Run::with("--state-dir full/state --termination-log full/log").after("mkdir full");
    let ran = run.with_mounts(fill).command("$W sleep 0.3 exit 7");
    ran.exits(7).cause("program_error").says("cannot write to the state dir: No space left");
}

#[test]
fn a_tmpdir_on_a_mount_that_never_answers_does_not_keep_the_timeout_from_firing() {
    let hung = "mkdir hung; ln -s hung link; exec 9<>/dev/fuse; \
                mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 none hung";
    let run = Run::with("--timeout 1").after("export TMPDIR=$PWD/link/below").with_mounts(hung);
    run.command("$W spin 600").exits(124).cause("timeout");
}

#[test]
fn size_leaves_room_for_a_mapped_file_in_use_and_none_for_one_that_is_read_once() {
    let limit_mib = |steps: &str| {
        let measured = Run::with("").command(&format!("$W hold 40 {steps}"));
        let report = measured.exits(0).directory.path().join("report.json");
        let answer = Run::with("").command(&format!("$WK size --json {}", report.display())).stdout;
        serde_json::from_str::<serde_json::Value>(&answer).unwrap()["memory"]["limit_bytes"].as_u64().unwrap() >> 20
    };
    assert!(limit_mib(&format!("cache {} 60", uncached_file())) <= 64);

    let looping = |seconds: u32| format!("map {} 60 {seconds}", uncached_file());
    let cgroup = Cgroup::of_mib(limit_mib(&looping(4)));
    Run::with("").inside(&cgroup).command(&format!("$W hold 40 {}", looping(1))).exits(0);
    assert!(cgroup.read("memory.events").contains("max 0\n"), "its pages were taken and read again");
}

#[test]
fn v1_only_a_process_that_sigkill_does_not_end_is_not_waited_for() {
    let frozen = Cgroup::root().child();
    let freeze = format!(
        "echo 0 >{}; echo FROZEN >{}",
        frozen.file("freezer.state").with_file_name("cgroup.procs").display(),
        frozen.file("freezer.state").display()
    );
    let ran = Run::with("--timeout 1 --kill-after 200ms --capture never").after("exec >out 2>&1").script(&freeze);
    frozen.write("freezer.state", "THAWED");
    ran.exits(124).cause("timeout");
    assert!(ran.file("out").contains("did not end after SIGKILL and was left behind"));
}

#[test]
fn whykilled_takes_only_one_of_few_tasks() {
    let cgroup = Cgroup::root().child();
    cgroup.write("pids.max", "8");
    assert_eq!(Run::with("").inside(&cgroup).command("$W sleep 1 fork-all").stdout, "6\n");
}
