//! No block of commands is forgotten: a test runs it as an `example`, or `listed.rs` accounts for it.

use crate::listed::{Account, LISTED};
use crate::{assert_no_faults, pages, paths_in};
use regex::Regex;
use whykilled_tests::manual::Page;
use whykilled_tests::repository;

const REMEDY: &str = "\
A block is known by its page and by some words of its commands that no other block of that page has.
For a new block, add a test to tests/tests/manual/ that calls example(\"PAGE\", \"WORDS\").
If a test runs it in another way, or it cannot run in the lab, add a line to tests/tests/manual_text/listed.rs.
For a block that has changed or gone, change the words or remove the entry.";

fn source(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap_or_default()
}

/// The page and the words of each call to `example` in the end-to-end tests, after the file that has the call.
fn examples() -> Vec<[String; 3]> {
    let call = Regex::new(r#"(?m)^ *//.*|example\([ \n]*"([^"]+)",[ \n]*"([^"]+)""#).unwrap();
    let calls_in = |file: &String| -> Vec<[String; 3]> {
        let text = source(file);
        // A comment matches too, so that a call inside it does not.
        let calls = call.captures_iter(&text).filter(|found| found.get(1).is_some());
        calls.map(|found| [file, &found[1], &found[2]].map(str::to_owned)).collect()
    };
    let suites = paths_in("tests/tests").into_iter().filter(|path| repository().join(path).is_dir());
    let folders = suites.chain(["tests/tests".to_owned()]);
    let files: Vec<String> =
        folders.flat_map(|folder| paths_in(&folder)).filter(|path| path.ends_with(".rs")).collect();
    files.iter().flat_map(calls_in).collect()
}

/// Each entry is where it is written, a page, and some words.
fn faults_of(pages: &[Page], entries: &[[String; 3]]) -> Vec<String> {
    let (mut faults, mut covered) = (Vec::new(), Vec::new());
    for [origin, path, words] in entries {
        let page = pages.iter().find(|page| page.path == *path).ok_or(format!("there is no page {path}"));
        match page.and_then(|page| page.block_with(words)) {
            Ok(block) => covered.push((path, block.line)),
            Err(why) => faults.push(format!("{origin} is stale: {why}")),
        }
    }
    for page in pages {
        for block in &page.blocks {
            let place = format!("{}:{}", page.path, block.line);
            let is_mislabelled = ["", "bash", "shell", "zsh", "shell-session"].contains(&block.language.as_str())
                || (block.commands().is_empty() && (block.language == "console" || block.text.starts_with("$ ")));
            if is_mislabelled {
                faults
                    .push(format!("{place}: mark commands as sh, `$ commands` with output as console, output as text"));
            } else if let Some(first) = block.commands().lines().next()
                && !covered.contains(&(&page.path, block.line))
            {
                faults.push(format!("{place}: no test runs the block that starts with {first:?}"));
            }
        }
    }
    faults
}

#[test]
fn every_block_of_commands_is_run_or_listed_and_no_entry_is_stale() {
    let listed =
        LISTED.iter().map(|(page, words, _)| ["tests/tests/manual_text/listed.rs", page, words].map(str::to_owned));
    let entries: Vec<[String; 3]> = listed.chain(examples()).collect();
    assert_no_faults(&faults_of(&pages(), &entries), REMEDY);
}

#[test]
fn each_listed_test_exists_and_names_the_page_or_the_command() {
    let fault = |(page, words, account): &(&str, &str, Account)| {
        let (file, test, needed) = match *account {
            Account::ReadBy(file, test) => (file, test, page.rsplit('/').next().unwrap()),
            Account::RepeatedBy(file, test) => (file, test, *words),
            Account::CannotRun(reason) => return reason.is_empty().then(|| format!("{page}: {words:?} has no reason")),
        };
        let text = source(file);
        let missing = [&format!("fn {test}"), needed].into_iter().find(|wanted| !text.contains(wanted))?.to_owned();
        Some(format!("{file} does not contain {missing:?}, so it does not run {words:?} of {page}"))
    };
    let faults: Vec<String> = LISTED.iter().filter_map(fault).collect();
    assert_no_faults(&faults, "Correct the entry in tests/tests/manual_text/listed.rs, or the test that it names.");
}

#[test]
fn a_forgotten_block_a_mislabelled_one_and_a_stale_or_vague_entry_are_faults() {
    let faults = |source: &str, words: &[&str]| {
        let entries: Vec<[String; 3]> =
            words.iter().map(|words| ["list", "new.md", words].map(str::to_owned)).collect();
        faults_of(&[Page::parse("new.md", source)], &entries).join("\n")
    };
    let two = "```sh\nls\n```\n- In a list:\n  ```console\n  $ ls -l\n  total 0\n  ```\n";
    assert_eq!(faults(two, &["ls", "-l"]), "");
    assert_eq!(faults(two, &["ls"]), "new.md:5: no test runs the block that starts with \"ls -l\"");
    assert!(faults(two, &["ls", "-l", "total"]).contains("stale: new.md has 0 blocks"));
    assert!(faults(two, &["ls", "-l", "s"]).contains("stale: new.md has 2 blocks"));
    for mislabelled in ["```bash\nls\n```", "```\nls\n```", "```text\n$ ls\n```", "```console\nls\n```"] {
        assert!(faults(mislabelled, &[]).contains("mark commands as sh"), "{mislabelled}");
    }
}
