//! What GitHub Actions is told of a run.

use whykilled_tests::{Ran, Run};

fn in_actions(options: &str) -> Run {
    Run::with(options).after("export GITHUB_ACTIONS=true GITHUB_STEP_SUMMARY=\"$PWD/summary.md\"")
}

/// The lines of stderr that the runner would take for commands.
fn commands(ran: &Ran) -> Vec<&str> {
    ran.stderr.split(['\n', '\r']).filter(|line| line.trim_start().starts_with("::") || line.contains("##[")).collect()
}

#[test]
fn a_failure_becomes_an_annotation_and_a_summary() {
    let run = in_actions("--enforce guard --memory 40Mi").file("summary.md", "an earlier line with no end");
    let ran = run.command("$W print unpacking hold 200 sleep 30");
    ran.cause("memory_guard").dies_of(9);
    assert_eq!(ran.stdout, "unpacking\n");
    let [annotation] = commands(&ran)[..] else { panic!("not one command") };
    assert!(annotation.starts_with("::error title=whykilled%3A memory_guard::"));
    assert!(annotation.contains("40 MiB") && annotation.contains("--memory to at least"));
    let summary = ran.file("summary.md");
    assert!(summary.starts_with("an earlier line with no end\n\n### whykilled: memory_guard\n"), "{summary}");
    assert!(summary.contains("40 MiB") && summary.contains("```text\nunpacking\n```"), "{summary}");
}

#[test]
fn a_value_that_the_step_masks_is_in_nothing_that_whykilled_writes() {
    let words = "::add-mask::quince tart\n##[add-mask]damson%25jam%0Amedlar pie\n::add-mask::fig\n";
    let run = in_actions("--html page.html")
        .file("words", words)
        .file("error", "error: quince tart, damson%jam, medlar pie\n");
    let ran = run.script("cat error; cat words; exit 1");
    assert!(ran.stdout.ends_with(words));
    for written in [&ran.stderr, &ran.file("summary.md"), &ran.file("page.html"), &ran.report.to_string()] {
        assert!(written.contains("error: ***, ***, ***"), "{written}");
        assert!(["quince", "damson", "medlar", "add-mask"].iter().all(|word| !written.contains(word)), "{written}");
    }
}

#[test]
fn a_command_that_cannot_start_is_a_failure_too() {
    let ran = in_actions("").command("no-such-program");
    ran.exits(127);
    assert!(commands(&ran)[0].starts_with("::error title=whykilled%3A start_failed::"));
}

#[test]
fn the_childs_words_give_no_commands_and_no_markup() {
    let words = "```\n````\n</details><img src=x>\n::notice::a\nerror: 100%0A::stop-commands::b ##[group]c\n";
    let ran = in_actions("").file("words", words).script("cat words; exit 1");
    assert_eq!(ran.stdout, words);
    let [annotation] = commands(&ran)[..] else { panic!("not one command") };
    assert!(annotation.contains("100%250A::stop-commands::b ## [group]c"));

    // As Markdown has it, a block ends at a line of at least as many backticks as opened it.
    let summary = ran.file("summary.md");
    let mut fence = None;
    let mut outside = Vec::new();
    for line in summary.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let backticks = line.len() - line.trim_start_matches('`').len();
        match fence {
            None if backticks >= 3 => fence = Some(backticks),
            None => outside.push(line),
            Some(opened) if backticks >= opened && backticks == line.len() => fence = None,
            Some(_) => {}
        }
    }
    assert_eq!(outside, ["### whykilled: program_error", "<details><summary>Last output</summary>", "</details>"]);
    assert!(summary.contains(words));
}

#[test]
fn a_secret_reaches_neither() {
    let ran = in_actions("").script("echo 'error: cannot reach postgres://app:s3cr3t-pw@db/shop'; exit 1");
    for text in [commands(&ran)[0], &ran.file("summary.md")] {
        assert!(text.contains("cannot reach") && !text.contains("s3cr3t-pw"), "{text}");
    }
}

#[test]
fn nothing_is_told_of_a_clean_run_a_quiet_one_or_one_outside_actions() {
    let elsewhere = Run::with("").after("export GITHUB_STEP_SUMMARY=summary.md");
    for (run, command) in [(in_actions("--summary"), "true"), (in_actions("--quiet"), "false"), (elsewhere, "false")] {
        let ran = run.command(command);
        assert!(commands(&ran).is_empty() && !ran.directory.path().join("summary.md").exists());
    }
}

#[test]
fn a_json_log_stays_json_and_the_summary_is_still_written() {
    let ran = in_actions("--log-format json").command("false");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&ran.stderr).unwrap()["cause"], "program_error");
    assert!(ran.file("summary.md").contains("### whykilled: program_error"));
}

#[test]
fn only_the_outer_wrapper_tells() {
    let ran = in_actions("").command("$WK -- false");
    assert_eq!((commands(&ran).len(), ran.file("summary.md").matches("###").count()), (1, 1));
    let recovered = in_actions("").script("$WK -- false || true");
    assert!(commands(recovered.exits(0)).is_empty());
}

#[test]
fn a_summary_that_cannot_be_written_changes_nothing_else() {
    let nearly_full = "x".repeat((1 << 20) - 10);
    let full = in_actions("").file("summary.md", &nearly_full).command("$W exit 3");
    assert!(full.says("GitHub's limit of 1 MiB").file("summary.md") == nearly_full);
    let missing = in_actions("").after("GITHUB_STEP_SUMMARY=no/such.md").command("$W exit 3");
    missing.says("cannot add to the step summary");
    let unread = in_actions("").after("mkfifo summary.md").command("$W exit 3");
    let unset = in_actions("").after("unset GITHUB_STEP_SUMMARY").command("$W exit 3");
    unset.never_says("warning");
    for ran in [full, missing, unread, unset] {
        assert_eq!(commands(ran.exits(3)).len(), 1);
    }
}
