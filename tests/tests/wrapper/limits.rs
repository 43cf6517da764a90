//! Resource limits that any user can set, each beside a failure that only looks like it.

use crate::sh;
use whykilled_tests::Run;

#[test]
fn a_cpu_time_limit_is_told_from_kill_9() {
    Run::with("")
        .script("ulimit -t 1; exec $W spin 100")
        .dies_of(libc::SIGKILL)
        .cause("cpu_time_limit")
        .has("/confidence", "confirmed")
        .says("1 s of CPU time");
    Run::with("")
        .script("ulimit -c 0; ulimit -S -t 1; exec $W spin 100")
        .dies_of(libc::SIGXCPU)
        .cause("cpu_time_limit");
    Run::with("")
        .script("(ulimit -t 1; exec $W spin 100); exit $?")
        .exits(137)
        .cause("cpu_time_limit")
        .has("/victim/name", "workload");
    Run::with("").script("ulimit -t 100; kill -9 $$").cause("external_signal");
}

#[test]
fn a_file_size_limit_needs_the_limit() {
    Run::with("")
        .script("ulimit -c 0; ulimit -f 2; exec head -c 9000 /dev/zero >file")
        .cause("file_size_limit")
        .says("1 KiB (ulimit -f)");
    Run::with("")
        .script("ulimit -f 2; trap '' XFSZ; exec head -c 9000 /dev/zero >file")
        .exits(1)
        .cause("file_size_limit");
    Run::with("").script("echo 'upload refused: File too large'; exit 1").cause("program_error");
}

#[test]
fn a_refused_allocation_names_the_address_space_limit() {
    let ran = Run::with("").script("ulimit -c 0; ulimit -v 300000; exec $W hold 400");
    ran.cause("allocation_failed").says("address-space limit (ulimit -v) of 293 MiB").quiet_on("crash");
    Run::with("").script("ulimit -v 300000; echo 'error: no such package'; exit 1").cause("program_error");
}

#[test]
fn the_open_file_limit_is_named_and_inotify_is_not_taken_for_it() {
    Run::with("")
        .after("ulimit -n 20")
        .script("exec paste $(yes /dev/null | head -n 30)")
        .cause("open_file_limit")
        .says("limit of 20 open files");
    Run::with("").script("echo 'inotify_init: Too many open files'; exit 1").cause("program_error");
    Run::with("").script("exit 232").cause("program_error");
}

#[test]
fn a_full_disk_is_no_more_than_likely_when_none_is_seen_to_be_full() {
    Run::with("").script("echo x | cat >/dev/full").cause("disk_full").has("/confidence", "likely");
    Run::with("")
        .script("echo 'ENOSPC: System limit for number of file watchers reached'; exit 1")
        .cause("program_error");
}

#[test]
fn a_bus_error_from_a_short_file_is_a_crash_and_not_a_full_disk() {
    Run::with("")
        .after("ulimit -c 0")
        .file("short", "x")
        .command("$W map short 1 0")
        .dies_of(libc::SIGBUS)
        .cause("crash");
}

#[test]
fn talk_of_threads_is_no_pid_limit_when_there_is_none() {
    Run::with("").script("echo \"RuntimeError: can't start new thread\"; exit 1").cause("program_error");
}

/// A script that goes on doing `step`, each time in a new process, until whykilled's share of the work has taken
/// more CPU time than `ulimit -t 1` allows one process.
fn until_relaying_took_seconds(step: &str) -> String {
    let helpers_ticks = "$(cut -d ' ' -f 16,17 /proc/$PPID/stat | tr ' ' +)";
    format!("while [ $(({helpers_ticks})) -lt 120 ]; do {step}; done")
}

#[test]
fn relaying_under_a_cpu_time_limit_loses_neither_the_command_nor_its_output() {
    let script = until_relaying_took_seconds("dd if=/dev/zero bs=4k count=5000 status=none; echo >>rounds");
    let (stdout, stderr) = sh(&format!(
        "cat >job <<'END'\n{script}; echo >&2; echo 'Error: the last words' >&2; exit 3\nEND
         (ulimit -t 1; $WK -- sh job; echo $? >status) | wc -c; echo $(($(wc -l <rounds) * 4096 * 5000)); cat status"
    ));
    let figures: Vec<&str> = stdout.lines().collect();
    assert_eq!(figures, [figures[1], figures[1], "3"]);
    assert!(stderr.contains("exit code 3: Error: the last words"));
}

#[test]
fn sampling_under_a_cpu_time_limit_gives_way_and_signals_still_pass() {
    // Each signal costs whykilled some CPU time, which gets it near the limit sooner than sampling would.
    let script = "trap 'exit 7' TERM
        until grep -q 'no longer guarded' .stderr; do
            sh -c 'i=0; while [ $i -lt 300 ]; do kill -URG $0; i=$((i+1)); done' $PPID
        done
        kill $PPID; while :; do sleep 0.05; done";
    Run::with("--enforce guard --memory 1Gi").after("ulimit -t 1").script(script).exits(7);
}

#[test]
fn whykilled_takes_only_one_of_few_processes() {
    // Root is exempt from the limit, and any other user's processes are counted apart in a user namespace.
    let (counts, _) = sh("cp $WK $W .; chmod 755 .; user=$((3000000 + $$))
        for run in env './whykilled --' 'setsid ./whykilled --'; do
            user=$((user + 5000000)) idle='unshare --user'
            [ $(id -u) = 0 ] && idle=\"setpriv --reuid $user --regid $user --clear-groups\"
            $idle prlimit --nproc=8 $run ./workload sleep 0.3 fork-all
        done");
    assert_eq!(counts, "7\n6\n6\n");
}

#[test]
fn explain_refuses_a_dense_pod_within_twenty_times_its_size() {
    for mebibytes in [8, 30] {
        let extra = r#"{"a":0},"#.repeat(mebibytes << 17);
        let pod = format!(r#"{{"kind":"Pod","status":{{"phase":"Failed","reason":"Evicted"}},"extra":[{extra}0]}}"#);
        let ran = Run::with("").file("pod.json", pod).script("ulimit -v 1048576; exec $WK explain pod.json");
        assert!(ran.exits(2).stderr.contains("too many values for its size"));
        assert!(ran.mib("/memory/largest_process_peak_bytes") <= 20 * mebibytes as u64);
    }
}
