//! Where reports go, what form they take, and what never gets into them.

use crate::{sh, sh_in};
use serde_json::Value;
use whykilled_tests::Run;

#[test]
fn secrets_and_control_characters_reach_no_report_and_the_streams_keep_them() {
    let script = r#"printf '\033[31mGET https://bob:url-secret@example.com/x\033[0m\n\033]0;title\007'; echo "$NPM_TOKEN $2"
                    $W print "Authorization: Bearer header-secret" grow 100 200 print --api-key=child-secret"#;
    let run = Run::with("--enforce guard --memory 40Mi --termination-log log --state-dir state")
        .after("export NPM_TOKEN=env-secret");
    let ran = run.file("script.sh", script).command("sh script.sh --password arg-secret");
    assert!(ran.stdout.contains("\x1b[31mGET https://bob:url-secret@") && ran.stdout.contains("env-secret arg-secret"));
    let (stored, _) = sh_in(&ran.directory, "cat report.json log state/*");
    for text in [&stored, &ran.stderr] {
        assert!(!text.contains("-secret") && !text.contains('\x1b') && !text.contains("\\u00"), "{text}");
    }
    assert!(stored.contains("https://bob:***@example.com/x"));
}

#[test]
fn the_readmes_job_is_stopped_and_then_finishes_with_fit() {
    let readme = whykilled_tests::manual::Page::read("README.md");
    let run = |words: &str| {
        let (command, shown) = readme.block_with(words).unwrap().commands_and_output();
        let command = command.replace("cargo run -q -p whykilled --", "$WK");
        let (status, said) = sh(&format!("cd '{}'\n{command}echo $?", whykilled_tests::repository().display()));
        (status, said, shown)
    };
    let (status, said, shown) = run("run --enforce guard");
    assert!(status != "0\n" && said.lines().any(|line| shown.lines().next() == Some(line)), "{said}");
    let (status, said, shown) = run("--fit");
    let words = "whykilled: six-workers.sh finished with exit code 0, but --fit held back ";
    assert!(status == "0\n" && said.starts_with(words) && shown.starts_with(words), "{said}");
}

#[test]
fn a_json_log_is_one_line_under_16_kib() {
    let script =
        "i=0; while [ $i -lt 300 ]; do printf '\"\\\\%.0s' $(seq 50); echo ' ENOSPC EMFILE'; i=$((i+1)); done; exit 1";
    let ran = Run::with("--log-format json").file("script.sh", script).command("sh script.sh $(seq 5000)");
    assert!(ran.stderr.len() < 16 * 1024 && ran.stderr.lines().count() == 1);
    assert_eq!(serde_json::from_str::<Value>(&ran.stderr).unwrap()["exit"]["code"], 1);
}

#[test]
fn our_words_start_on_a_line_of_their_own() {
    assert!(Run::with("--log-format json").script("printf half >&2; exit 1").stderr.starts_with("half\n{"));
}

#[test]
fn quiet_never_speaks_and_summary_always_does() {
    assert_eq!(Run::with("--quiet").command("false").cause("program_error").stderr, "");
    assert_eq!(Run::with("--summary").command("true").says("true finished").stdout, "");
}

#[test]
fn a_regular_file_is_replaced_whole_through_a_link_and_keeps_its_mode() {
    let (shown, _) = sh("echo old >real; chmod 600 real; ln real kept; ln -s real link; $WK --report link -- true; \
                         cat kept; head -c 19 real; echo; stat -c %a real; ls -A | xargs");
    assert_eq!(shown, "old\n{\"schema_version\":1\n600\nkept link real\n");
}

#[test]
fn a_stream_a_fifo_or_a_device_is_written_in_place() {
    for script in [
        "$WK --report /dev/stdout -- echo first",
        "$WK --report /dev/stdout -- echo first >file; cat file",
        "mkfifo fifo; cat fifo >copy & $WK --report fifo -- echo first; wait; test -p fifo && cat copy",
        "$WK --report /dev/fd/5 -- echo first 5>file; cat file",
    ] {
        let (stdout, _) = sh(script);
        assert_eq!(serde_json::from_str::<Value>(stdout.strip_prefix("first\n").unwrap()).unwrap()["cause"], "ok");
    }
    assert_eq!(
        sh("$WK --report /dev/null -- true; test -c /dev/null && echo device"),
        ("device\n".into(), String::new())
    );
}

#[test]
fn a_report_that_cannot_be_written_is_a_warning_and_the_status_is_kept() {
    for (target, reason) in [
        ("missing/report", "No such file"),
        ("/dev/full", "No space left"),
        (".", "directory"),
        ("fifo", "nothing is reading it"),
    ] {
        let (status, stderr) = sh(&format!("mkfifo fifo; $WK --report {target} -- sh -c 'exit 7'; echo $?"));
        assert!(
            status == "7\n" && stderr.contains("warning: cannot write the report") && stderr.contains(reason),
            "{target}"
        );
    }
    let (status, stderr) =
        sh("ulimit -f 0; $WK --report report --state-dir state -- sleep 0.2; echo $?; ls -A . state | xargs");
    assert!(status == "0\n.: state state:\n" && stderr.contains("File too large"));
}

#[test]
fn a_wrapper_inside_another_leaves_the_outer_ones_report_alone() {
    let (shown, _) = sh("mkdir sub; WHYKILLED_REPORT=outer $WK -- sh -c '$WK -- true; $WK --report ./outer -- true; \
                         $WK --report inner -- true; cd sub; $WK -- true; ls .. . | xargs'; ls | xargs");
    assert_eq!(shown, ".: ..: inner sub\ninner outer sub\n");
}

#[test]
fn doctor_shows_the_limits_and_says_what_is_missing() {
    let (json, _) = sh("ulimit -n 77; $WK doctor --json");
    let checkup: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(checkup["limits"]["rlimits"]["open_files"], 77);
    assert!(
        checkup["checks"]
            .as_array()
            .unwrap()
            .iter()
            .any(|check| check["name"] == "processes" && check["available"] == true)
    );
    assert!(sh("ulimit -n 77; $WK doctor").0.contains("ulimit -n       77"));
}

#[test]
fn a_copy_of_the_binary_works_and_replaces_nothing_but_a_file() {
    let (shown, stderr) = sh(
        "umask 077; mkdir tools; $WK copy-self tools; stat -c %a tools/whykilled; tools/whykilled -- echo ran; $WK copy-self /dev/null; echo $?",
    );
    assert!(shown == "755\nran\n2\n" && stderr.contains("not a regular file"));
}
