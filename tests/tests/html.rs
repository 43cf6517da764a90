//! When `--html` writes its page. `browser.rs` checks what the page holds.

use std::process::Command;
use whykilled_tests::{Run, repository, whykilled};

/// Runs `explain` beside a copy of a saved pod. Returns its status, its stderr and the directory.
fn explain(arguments: &str) -> (i32, String, tempfile::TempDir) {
    let directory = tempfile::tempdir().unwrap();
    for (fixture, name) in [("no-image.json", "a.json"), ("no-image.json", "pod"), ("list.yaml", "list.yaml")] {
        std::fs::copy(repository().join("fixtures/pods").join(fixture), directory.path().join(name)).unwrap();
    }
    let output =
        Command::new(whykilled()).arg("explain").args(arguments.split(' ')).current_dir(&directory).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap(), directory)
}

#[test]
fn a_run_writes_its_page_whatever_the_outcome() {
    for (command, cause, code) in [("true", "ok", 0), ("$W exit 3", "program_error", 3), ("./no", "start_failed", 127)]
    {
        let ran = Run::with("--quiet --html page.html").command(command);
        assert!(ran.exits(code).file("page.html").contains(&format!("<b>{cause}</b>")));
        assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("", ""));
    }
}

#[test]
fn a_stored_report_gives_the_same_page() {
    let ran = Run::with("--html page.html --enforce guard --memory 40Mi").command("$W print busy grow 200 200");
    let (code, _, directory) = explain(&format!("--html again.html {}/report.json", ran.directory.path().display()));
    assert!(code == 0 && ran.file("page.html").contains("limit 40 MiB</text>"));
    assert_eq!(std::fs::read_to_string(directory.path().join("again.html")).unwrap(), ran.file("page.html"));
}

#[test]
fn a_page_that_cannot_be_written_is_a_warning_for_a_run_and_an_error_for_explain() {
    Run::with("--html no/page.html").command("$W exit 3").exits(3).says("cannot write the page");
    let (code, said, _) = explain("--html no/page.html a.json");
    assert!(code == 2 && said.contains("cannot write the page no/page.html"), "{said}");
}

#[test]
fn an_inner_wrapper_leaves_the_page_to_the_outer_one() {
    let ran = Run::with("").after("export WHYKILLED_HTML=page.html").script("$WK -- true; test ! -e page.html");
    assert!(ran.exits(0).file("page.html").contains("sh script.sh"));
}

#[test]
fn a_page_never_replaces_evidence() {
    let ran = Run::with("--html report.json").command("true");
    assert!(ran.exits(125).stderr.contains("--report and --html name the same file"));
    for (arguments, name) in [("--html a.json list.yaml", "a.json"), ("--html ./pod pod", "pod")] {
        let (code, said, directory) = explain(arguments);
        assert!(code == 2 && said.contains("looks like an input"), "{said}");
        assert!(std::fs::read(directory.path().join(name)).unwrap().starts_with(b"{"));
    }
}

#[test]
fn what_could_be_explained_is_drawn_although_an_input_is_missing() {
    let (code, _, directory) = explain("--json --html page.html a.json missing.json");
    let page = std::fs::read_to_string(directory.path().join("page.html")).unwrap();
    assert!(code == 2 && page.contains("<b>image_pull</b>"));
    let (code, _, directory) = explain("--html page.html missing.json");
    assert!(code == 2 && !directory.path().join("page.html").exists());
}
