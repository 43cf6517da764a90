//! Every row of the table against its own examples, and whole logs.

use super::log_scanner::{LogScanner, Seen};
use super::sign::Meaning;
use super::table;
use crate::evidence::Output;
use crate::text::KnownSecrets;
use std::collections::BTreeSet;

fn ids_in(text: &str) -> Vec<&'static str> {
    signs_of(text).iter().map(|seen| seen.sign.id).collect()
}

fn signs_of(text: &str) -> Vec<Seen> {
    let mut scanner = LogScanner::default();
    text.lines().fold("", |previous, line| {
        scanner.read(previous, line);
        line
    });
    scanner.into_signs()
}

#[test]
fn every_sign_is_found_in_its_examples_and_not_in_its_look_alike() {
    let mut faults = Vec::new();
    for sign in table::signs() {
        let has_keyword =
            |text: &str| sign.keywords.iter().any(|word| text.to_lowercase().contains(&word.to_lowercase()));
        if sign.examples.is_empty() {
            faults.push(format!("{} has no example: add one with .like", sign.id));
        }
        // One with no keyword would never reach the pattern, and so would test nothing.
        if !has_keyword(sign.look_alike) {
            faults.push(format!("{} has no look-alike with one of its keywords: add one with .unlike", sign.id));
        }
        for example in sign.examples.iter().filter(|example| !ids_in(example).contains(&sign.id)) {
            let why = match ids_in(example) {
                _ if !has_keyword(example) => "it has none of the sign's keywords".to_owned(),
                ids if ids.is_empty() => {
                    "the pattern does not match, or quotation.rs takes it for a mention".to_owned()
                }
                ids => format!("it is read as {ids:?}. If the pattern matches, move the row ahead of those"),
            };
            faults.push(format!("{} is not found in its example {example:?}: {why}", sign.id));
        }
        if ids_in(sign.look_alike).contains(&sign.id) {
            faults.push(format!("{} matches its look-alike: narrow the pattern", sign.id));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_example_has_the_figures_that_its_words_need() {
    for (sign, example) in table::signs().flat_map(|sign| sign.examples.iter().map(move |example| (sign, example))) {
        let seen = signs_of(example).into_iter().find(|seen| seen.sign.id == sign.id);
        let seen = seen.unwrap_or_else(|| panic!("{} is not found in its example {example:?}", sign.id));
        let sighting = seen.masked(&KnownSecrets::default());
        let template = format!("{} {}", sign.claim.map_or("", |claim| claim.summary), sign.advice);
        // A figure that is missing shows as the run's name.
        let worded = sighting.shown().unwrap().worded(&template.replace("{name}", ""), "MISSING");
        assert!(!worded.contains("MISSING"), "the pattern of {} has no named group for a figure in: {worded}", sign.id);
    }
}

#[test]
fn no_two_signs_have_one_id() {
    let mut ids = BTreeSet::new();
    for sign in table::signs() {
        assert!(ids.insert(sign.id), "two signs have the id {}", sign.id);
    }
}

#[test]
fn no_example_counts_as_the_name_of_a_test_or_inside_an_assertion() {
    let examples = table::signs().filter(|sign| sign.meaning != Meaning::Forking).flat_map(|sign| sign.examples);
    for example in examples.filter(|example| !example.contains(['\n', '"'])) {
        for line in [
            format!("  ✕ handles {example} (4 ms)"),
            format!("not ok 3 - {example}"),
            format!("--- FAIL: TestRead/{example} (0.00s)"),
            format!("E       assert classify(\"{example}\") == 3"),
            format!("  12 |   const text = \"{example}\";"),
        ] {
            assert_eq!(ids_in(&line), [""; 0], "{line}");
        }
    }
}

#[test]
fn the_error_line_is_the_one_that_a_person_would_quote() {
    let cases = include_str!("error_lines.txt").split("\n====\n");
    for case in cases {
        let (wanted, output) = case.split_once('\n').unwrap();
        let output = Output::from_streams(&[output], true, &KnownSecrets::default());
        assert_eq!(output.error_line.as_deref(), Some(wanted));
    }
}

#[test]
fn the_routine_lines_of_common_logs_have_no_keyword() {
    for line in [
        r#"10.0.0.4 - - [05/Jan/2026:10:00:00 +0000] "GET /items/7 HTTP/1.1" 200 512 "-" "curl/8.5.0""#,
        r#"level=info msg="request done" status=200 duration=3ms timeout=30s error=null"#,
        "> Task :app:compileJava UP-TO-DATE",
        "INFO org.apache.spark.executor.Executor: Finished task 3.0 in stage 1.0",
        "[ 42%] Building CXX object src/CMakeFiles/shop.dir/cart.cc.o",
        "tests/test_cart.py::test_total PASSED [ 42%]",
    ] {
        let found: Vec<&str> =
            super::keywords().filter(|word| line.to_lowercase().contains(&word.to_lowercase())).collect();
        assert!(found.is_empty(), "a long log of such lines would be read line by line: {found:?} in {line}");
    }
}
