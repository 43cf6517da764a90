//! The command gets what it would have got without us, and its output arrives as it would have.

use crate::{sh, shell};
use nix::sys::signal::Signal;
use std::process::Stdio;
use whykilled_tests::{Run, is_running, signal, wait_until};

/// Runs `script` with `$RUN` empty and then as the wrapper, and expects the same stdout.
#[track_caller]
pub fn same_as_bare(script: &str) -> String {
    let (bare, _) = sh(&format!("RUN=env; {script}"));
    for options in ["", "--capture always", "--capture never"] {
        assert_eq!(sh(&format!("RUN=\"$WK run --quiet {options} --\"; {script}")).0, bare, "with {options:?}");
    }
    bare
}

#[test]
fn a_clean_run_is_silent() {
    assert_eq!(sh("$WK -- sh -c 'echo out; echo err >&2'"), ("out\n".into(), "err\n".into()));
}

#[test]
fn every_exit_code_is_kept() {
    assert_eq!(
        same_as_bare("for n in 0 1 2 124 125 127 137 255; do $RUN sh -c \"exit $n\"; echo $?; done").lines().count(),
        8
    );
}

#[test]
fn stdin_and_extra_descriptors_reach_the_command_and_no_others_do() {
    assert_eq!(same_as_bare("echo in | $RUN sh -c 'cat; echo extra >&7' 7>file; cat file"), "in\nextra\n");
    same_as_bare("$RUN ls /proc/self/fd 9</dev/null");
}

#[test]
fn closed_streams_stay_closed() {
    assert_eq!(
        same_as_bare("$RUN sh -c 'for n in 0 1 2; do test -e /proc/$$/fd/$n || echo $n closed >&3; done' 3>&1 <&- >&-"),
        "0 closed\n1 closed\n"
    );
}

#[test]
fn the_environment_and_the_arguments_are_unchanged() {
    same_as_bare("cd /; unset OLDPWD; ODD=$(printf 'a\\377b') $RUN env | sort");
    same_as_bare("$RUN printf '[%s]' '' --quiet -- \"$(printf '\\377')\" | od -c");
}

#[test]
fn ignored_and_blocked_signals_are_inherited_as_they_were() {
    let show = "grep -E 'SigBlk|SigIgn' /proc/self/status";
    let plain = same_as_bare(&format!("$RUN {show}"));
    assert_ne!(same_as_bare(&format!("env --ignore-signal=PIPE,HUP,CHLD --block-signal=USR1 $RUN {show}")), plain);
}

#[test]
fn merged_streams_keep_their_order() {
    let script = "sh -c 'i=0; while [ $i -lt 500 ]; do echo o$i; echo e$i >&2; i=$((i+1)); done'";
    assert!(same_as_bare(&format!("$RUN {script} 2>&1 | cat")).starts_with("o0\ne0\no1\n"));
    same_as_bare(&format!("$RUN {script} >file 2>&1; cat file"));
}

#[test]
fn bulk_binary_output_arrives_whole() {
    let (sums, _) = sh("head -c 30000000 /dev/urandom >in; cksum <in; $WK -- cat in | cksum; \
                        $WK --capture always -- cat in >out; cksum <out; $WK -- dd status=none bs=777 if=in | (sleep 0.3; cksum)");
    let sums: Vec<&str> = sums.lines().collect();
    assert_eq!(sums, [sums[0]; 4]);
}

#[test]
fn a_closed_reader_ends_the_writer_without_a_word() {
    assert_eq!(sh("($WK -- yes; echo $? >status) | head -n 1; cat status"), ("y\n141\n".into(), String::new()));
}

#[test]
fn a_write_that_fails_fails_in_the_command() {
    for command in ["/bin/echo hi", "seq 1000000"] {
        assert_eq!(same_as_bare(&format!("$RUN {command} >/dev/full; echo $?")), "1\n");
    }
    assert_eq!(same_as_bare("ulimit -f 1; $RUN head -c 9000 /dev/zero >file; echo $?"), "153\n");
}

#[test]
fn output_to_a_file_is_read_back_for_the_report() {
    let (_, stderr) = sh("echo 'error: an older run' >log; $WK -- sh -c 'echo the reason; exit 3' >>log");
    assert!(stderr.contains("exit code 3: the reason"));
}

#[test]
fn our_own_words_in_that_file_are_not_taken_for_the_commands() {
    let script = "echo the reason; until grep -q ^whykilled: log; do sleep 0.05; done; exit 3";
    let (log, _) = sh(&format!("$WK --stall-after 200ms -- sh -c '{script}' >log 2>&1; cat log"));
    assert!(log.contains("exit code 3: the reason"));
}

#[test]
fn small_writes_fit_in_the_readers_pipe_as_they_would_without_us() {
    // A parent that waits first and reads later relies on the pipe taking 64 KiB.
    let script = "$WK -- sh -c 'i=0; while [ $i -lt 100 ]; do echo $i; sleep 0.002; i=$((i+1)); done'";
    let mut wrapper = shell("/", script).stdout(Stdio::piped()).spawn().unwrap();
    wait_until("the wrapper to end unread", || wrapper.try_wait().unwrap().is_some());
    assert_eq!(wrapper.wait_with_output().unwrap().stdout.split(|byte| *byte == b'\n').count(), 101);
}

#[test]
fn a_reader_that_never_reads_stalls_neither_signals_nor_the_guard() {
    for (options, then, expected) in
        [("", "", "external_signal"), ("--enforce guard --memory 40Mi", "$W hold 80 sleep 60", "memory_guard")]
    {
        let directory = tempfile::tempdir().unwrap();
        let script = format!(
            "exec $WK --report report {options} -- sh -c 'yes & sleep 0.3; : >ready; {then}\nexec sleep 60' 2>&1"
        );
        let mut wrapper = shell(&directory, &script).stdout(Stdio::piped()).spawn().unwrap();
        wait_until("the pipe to be full", || directory.path().join("ready").exists());
        if then.is_empty() {
            signal(wrapper.id(), Signal::SIGTERM);
        }
        wait_until("the wrapper to end unread", || wrapper.try_wait().unwrap().is_some());
        assert!(
            std::fs::read_to_string(directory.path().join("report"))
                .unwrap()
                .contains(&format!("\"cause\":\"{expected}\""))
        );
    }
}

#[test]
fn a_daemon_that_keeps_the_pipes_is_neither_waited_for_nor_broken() {
    let mut running =
        Run::with("").start("sh -c '$W mark daemon await go 1 print later & $W await daemon 1 print now'");
    assert!(running.wait().success());
    assert!(is_running(running.pid_in("daemon")));
    std::fs::write(running.path("go"), "\n").unwrap();
    let ran = running.finish();
    assert_eq!(ran.stdout, "now\nlater\n");
    ran.cause("ok").finding("leaked_processes");
}

#[test]
fn a_script_without_a_first_line_runs_as_in_a_shell() {
    assert_eq!(same_as_bare("echo 'echo plain $1' >script; chmod +x script; $RUN ./script word"), "plain word\n");
}

#[test]
fn a_gibibyte_on_one_line_takes_bounded_memory() {
    let script = "$WK --report report -- sh -c 'head -c 1073741824 /dev/zero; grep VmHWM /proc/$PPID/status >peak; exit 1' 2>/dev/null | wc -c; \
                  tr -dc 0-9 <peak; echo; wc -c <report";
    let figures: Vec<u64> = sh(script).0.lines().map(|line| line.parse().unwrap()).collect();
    assert!(figures[0] == 1 << 30 && figures[1] < 24 * 1024 && figures[2] < 100_000, "{figures:?}");
}

#[test]
fn a_stall_notice_in_the_output_file_does_not_end_the_silence() {
    let script = "until [ $(wc -l <log) -ge 3 ]; do sleep 0.05; done";
    let (log, _) = sh(&format!("$WK --stall-after 200ms --log-format json -- sh -c '{script}' >log 2>&1; cat log"));
    let third: serde_json::Value = serde_json::from_str(log.lines().nth(2).unwrap()).unwrap();
    assert!(third["evidence"]["stall"]["quiet_ms"].as_u64() >= Some(800), "{third}");
}
