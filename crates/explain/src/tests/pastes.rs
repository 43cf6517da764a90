//! The verdict on each paste in `fixtures/pasted-pods` and `fixtures/pasted-logs`.

use super::{check, fixture, try_explain};
use std::collections::BTreeSet;

pub(super) struct Paste {
    pub(super) title: String,
    verdict: String,
    /// Words of the report, and whether it must have them or must not.
    words: Vec<(String, bool)>,
    pub(super) text: String,
}

pub(super) fn of_pods() -> Vec<Paste> {
    pastes("pasted-pods")
}

fn of_logs() -> Vec<Paste> {
    pastes("pasted-logs")
}

fn pastes(folder: &str) -> Vec<Paste> {
    let entries = std::fs::read_dir(format!("{}/../../fixtures/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let names: BTreeSet<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    let names = names.iter().filter(|name| *name != "README.md");
    let files: Vec<String> = names.map(|name| fixture(&format!("{folder}/{name}"))).collect();
    let paste = |entry: &str| {
        let mut lines = entry.lines().peekable();
        let title = lines.next().unwrap().to_owned();
        let verdict = lines.next().unwrap().strip_prefix("? ").unwrap().to_owned();
        let words = std::iter::from_fn(|| lines.next_if(|line| line.starts_with("+ ") || line.starts_with("! ")));
        let words = words.map(|line| (line[2..].to_owned(), line.starts_with('+'))).collect();
        Paste { title, verdict, words, text: lines.flat_map(|line| [line, "\n"]).collect() }
    };
    format!("\n{}", files.concat()).split("\n=== ").skip(1).map(paste).collect()
}

#[test]
fn each_paste_has_its_verdict_however_it_is_indented() {
    let mut faults = Vec::new();
    for Paste { title, verdict, words, text } in of_pods().into_iter().chain(of_logs()) {
        for indent in ["", "    "] {
            let text: String = text.lines().map(|line| format!("{indent}{line}\n")).collect();
            // A quotation mark or a code fence counts only at the start of a line.
            let text = text.replace("\n    >", "\n>").replace("    ```", "```");
            let reports = try_explain(&[text
                .strip_prefix("    ")
                .filter(|rest| rest.starts_with('>'))
                .unwrap_or(&text)
                .as_bytes()]);
            let reports = reports.unwrap_or_default();
            let verdicts: Vec<String> =
                reports.iter().map(|one| format!("{} {}", one.cause(), one.confidence())).collect();
            let said: String = reports.iter().map(ToString::to_string).collect();
            let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
            if verdicts != [verdict.as_str()]
                || words.iter().any(|(words, is_wanted)| said.contains(words) != *is_wanted)
            {
                faults.push(format!("{title}: wanted {verdict} {words:?}, got {verdicts:?} {said}"));
                break;
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_kill_or_a_limit_is_found_in_the_middle_of_a_long_log() {
    let routine = "2026-01-05T10:00:00Z INFO served a request in 3 ms\n".repeat(6000);
    let is_of_sign = |paste: &Paste| paste.verdict.ends_with("confirmed");
    for Paste { title, verdict, text, .. } in of_logs().into_iter().filter(is_of_sign) {
        println!("{title}");
        check(&[&format!("{routine}{text}{routine}")], &verdict, &[]);
    }
}
