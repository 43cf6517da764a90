//! Standard streams: what the caller set is kept, and the rest is passed on or given out by line.

use crate::{assert_cause, heard, next_pid};
use std::io::Write;
use std::process::Stdio;
use std::sync::mpsc::channel;
use whykilled_runner::{Capture, Cause, Stream, Supervisor};
use whykilled_tests::host::{is_host, rerun, script};
use whykilled_tests::{is_running, wait_until};

#[test]
fn lines_come_with_their_stream_and_the_last_needs_no_newline() {
    let (sender, lines) = channel();
    let supervisor = Supervisor::new().on_line(move |stream, line| _ = sender.send((stream, line.to_owned())));
    assert!(supervisor.run(script("seq 50000; printf 'last words' >&2")).unwrap().success());
    let (stdout, stderr): (Vec<_>, Vec<_>) = lines.try_iter().partition(|(stream, _)| *stream == Stream::Stdout);
    assert!(stdout.into_iter().map(|(_, line)| line).eq((1..=50000).map(|number| number.to_string())));
    assert_eq!(stderr, [(Stream::Stderr, "last words".to_owned())]);
}

#[test]
fn a_stream_that_the_caller_set_is_not_overridden() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"from stdin\n").unwrap();
    drop(writer);
    let mut command = script("cat; echo noise >&2");
    command.stdin(reader).stdout(file.reopen().unwrap());
    // Only a field of the command counts, and not text that looks like one.
    command.arg("\n    stderr: Some(");
    let (supervisor, lines) = heard(Supervisor::new());
    assert!(supervisor.run(command).unwrap().success());
    assert_eq!(std::fs::read_to_string(file.path()).unwrap(), "from stdin\n");
    assert_eq!(lines.try_iter().collect::<Vec<String>>(), ["noise"]);
}

#[test]
fn piped_streams_are_collected_whole_and_still_explain_a_failure() {
    let mut command = script("cat; head -c 3000000 /dev/zero; echo 'Error: no state' >&2; exit 1");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let failure = Supervisor::new().run(command).unwrap().into_result().unwrap_err();
    assert_eq!(failure.to_string(), "sh failed with exit code 1: Error: no state");
    assert_eq!((failure.outcome().stdout().len(), failure.outcome().stderr()), (3_000_000, &b"Error: no state\n"[..]));
}

#[test]
fn capture_never_keeps_output_out_of_the_report_and_not_from_the_callback() {
    let (supervisor, lines) = heard(Supervisor::new().capture(Capture::Never));
    let outcome = supervisor.run(script("echo $((6 * 7)); exit 1")).unwrap();
    assert_eq!((outcome.report().output_tail(), lines.try_recv().unwrap().as_str()), (None, "42"));
}

#[test]
fn a_secret_that_only_the_command_was_given_is_masked() {
    let mut command = script("echo \"Error: refused $REGISTRY_TOKEN\"; exit 1");
    command.env("REGISTRY_TOKEN", "plain-looking-words");
    let failure = heard(Supervisor::new()).0.run(command).unwrap().into_result().unwrap_err();
    let all = format!("{failure} {failure:?} {:?} {}", failure.outcome(), serde_json::json!(failure.report()));
    assert!(all.contains("Error: refused") && !all.contains("plain-looking-words"), "{all}");
}

#[test]
fn output_is_passed_on_in_order_and_the_hosts_own_is_not_taken_for_it() {
    if !is_host() {
        for launch in [r#""$@" 2>&1 | (sleep 0.5; cat)"#, r#"log=$(mktemp); "$@" >"$log" 2>&1; cat "$log"; rm "$log""#]
        {
            let printed = rerun(launch);
            assert!(printed.contains("\n39999\n40000\nError: the command's\nthe host goes on\n"), "{launch}");
        }
        return;
    }
    let (gate, opener) = std::io::pipe().unwrap();
    let mut command = script("read go; seq 40000; echo \"Error: the command's\" >&2; exit 1");
    command.stdin(gate);
    let running = Supervisor::new().spawn(command).unwrap();
    println!("FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory");
    drop(opener);
    let outcome = running.wait().unwrap();
    println!("the host goes on");
    assert_cause(&outcome, Cause::PROGRAM_ERROR);
    assert!(outcome.report().summary().ends_with("Error: the command's"), "{}", outcome.report());
}

#[test]
fn a_daemon_that_keeps_the_pipes_neither_holds_up_the_run_nor_is_broken_by_its_end() {
    let directory = tempfile::tempdir().unwrap();
    let mut command = script("$W await go 1 print late mark survived & echo $!");
    command.current_dir(directory.path());
    let (supervisor, lines) = heard(Supervisor::new());
    let outcome = supervisor.run(command).unwrap().into_result().unwrap();
    assert_eq!(*outcome.report().findings()[0].code(), Cause::LEAKED_PROCESSES);
    let daemon = next_pid(&lines);
    std::fs::write(directory.path().join("go"), "\n").unwrap();
    wait_until("the daemon to end", || !is_running(daemon));
    assert!(directory.path().join("survived").exists() && lines.try_recv().is_err());
}

#[test]
fn a_terminal_stays_one_and_is_heard_only_if_capture_is_always() {
    if !is_host() {
        rerun(r#"script --quiet --return --command "$(printf '%q ' "$@")" /dev/null"#);
        return;
    }
    for (capture, tail) in [(Capture::Always, Some("a terminal")), (Capture::Auto, None)] {
        let command = script("test -t 1 -a -t 2 && echo a terminal; exit 1");
        let outcome = Supervisor::new().capture(capture).run(command).unwrap();
        assert_eq!(outcome.report().output_tail().map(str::trim), tail);
        assert_eq!(whykilled_diagnosis::evidence_of(outcome.report()).output.went_to_terminal, tail.is_none());
    }
}
