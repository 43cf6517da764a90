//! What holds for the advice of every report: those of all saved inputs, and those of real runs.

use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use whykilled_diagnosis::units::{cores, quantity};
use whykilled_diagnosis::{KNOWN_ADVICE_CODES, Report, diagnose};
use whykilled_explain::ParsedInputs;
use whykilled_observe::trace::replay;
use whykilled_tests::{MIB, Run, repository};

fn files_below(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

fn reports_of(file: &Path) -> Vec<Report> {
    let content = std::fs::read(file).unwrap();
    if file.parent().is_some_and(|folder| folder.ends_with("traces")) {
        let is_trace = file.extension().is_some_and(|ending| ending == "jsonl");
        return if is_trace { replay(&String::from_utf8(content).unwrap()).unwrap() } else { Vec::new() };
    }
    // Some fixtures are lists of what to expect, or inputs to refuse.
    let mut found = ParsedInputs::default();
    whykilled_explain::read(&content[..], "input", "the run", &mut found)
        .map_or(Vec::new(), |()| found.explain().reports)
}

/// A throttled run that filled a container which kills as a group. No fixture has the advice that this gets.
fn strained() -> Report {
    let evidence = json!({
        "source": "run", "ending": "ended", "exit_code": 0, "memory": {"sampled_peak_bytes": 99 * MIB},
        "cgroup": {"kills_group": true, "levels": [{"limit_bytes": 100 * MIB}]},
        "cpu": {"limit_cores": 0.75, "periods": 100, "throttled_periods": 90},
    });
    diagnose(&serde_json::from_value(evidence).unwrap())
}

fn is_sound(advice: &Value, report: &Value) -> bool {
    let words = advice["summary"].as_str().unwrap();
    let (Some(setting), Some(value)) = (advice.get("setting"), advice.get("value")) else { return false };
    let scope = report["memory"]["limit_scope"].as_str();
    match (advice["code"].as_str().unwrap(), setting.as_str()) {
        ("raise_memory_limit", Some(_)) => value.as_u64().is_some_and(|bytes| {
            (words.contains(&quantity(bytes)) || words.contains(&format!(" {}", bytes / MIB)))
                && Some(bytes) > report["memory"]["limit_bytes"].as_u64()
                && !matches!(scope, Some("host" | "outer"))
        }),
        ("raise_cpu_limit", Some(_)) => value.as_f64().is_some_and(|amount| words.contains(&cores(amount))),
        ("set_variable", Some(name)) => value
            .as_str()
            .is_some_and(|text| words.replace('\'', "").contains(&format!("{name}={text}")) && !text.contains("***")),
        ("use_fit" | "use_guard", Some(option)) => words.contains(option) && value.is_null(),
        // A figure for a limit of the run's own is never left to the words alone.
        ("other", None) => value.is_null() && !words.starts_with("Raise resources.limits.memory to"),
        _ => false,
    }
}

#[test]
fn every_piece_of_advice_in_the_fixtures_has_a_code_that_agrees_with_its_words() {
    let mut seen = BTreeSet::new();
    // Reports that were stored with no codes open as they are.
    let is_stored = |file: &PathBuf| file.iter().any(|part| part == "schema-1" || part == "sidecar");
    let files = files_below(&repository().join("fixtures")).into_iter().filter(|file| !is_stored(file));
    for report in files.flat_map(|file| reports_of(&file)).chain([strained()]) {
        let report = serde_json::to_value(report).unwrap();
        for advice in report["advice"].as_array().unwrap() {
            assert!(is_sound(advice, &report), "{advice} after {}", report["summary"]);
            seen.insert(advice["code"].as_str().unwrap().to_owned());
        }
    }
    assert_eq!(seen, KNOWN_ADVICE_CODES.iter().map(|code| code.to_string()).collect());
}

#[test]
fn every_code_has_a_row_in_the_manual() {
    let page = std::fs::read_to_string(repository().join("docs/report.md")).unwrap();
    assert!(KNOWN_ADVICE_CODES.iter().all(|code| page.contains(&format!("\n| `{code}` |"))));
}

#[test]
fn a_program_that_follows_the_advice_finishes() {
    let stopped = Run::with("--enforce guard --memory 64Mi").command("$W hold 80");
    stopped.cause("memory_guard").has("/advice/0/code", "raise_memory_limit").has("/advice/0/setting", "--memory");
    let limit = &stopped.report["advice"][0]["value"];
    Run::with(&format!("--enforce guard --memory {limit}")).command("$W hold 80").exits(0);
}
