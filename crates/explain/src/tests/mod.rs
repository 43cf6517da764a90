//! From bytes to reports, on the recorded fixtures.

mod forms;
mod fragments;
mod kubernetes;
mod log_names;
mod logs;
mod pastes;
mod pod_names;
mod pods;
mod properties;
mod refusals;
mod reports;

use crate::{ParsedInputs, Refusal, read};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use whykilled_diagnosis::Report;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(137), failure_persistence: None, ..Config::default() }
}

fn fixture(path: &str) -> String {
    std::fs::read_to_string(format!("{}/../../fixtures/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn json_fixture(path: &str) -> Value {
    serde_json::from_str(&fixture(path)).unwrap()
}

fn try_explain(inputs: &[&[u8]]) -> Result<Vec<Report>, Refusal> {
    let mut parsed = ParsedInputs::default();
    inputs.iter().try_for_each(|input| read(*input, "input", "the run", &mut parsed))?;
    Ok(parsed.explain().reports)
}

fn explain(inputs: &[&str]) -> Vec<Report> {
    try_explain(&inputs.iter().map(|input| input.as_bytes()).collect::<Vec<_>>()).unwrap()
}

/// Checks that there is one report, with this cause and confidence and these words, and returns it.
#[track_caller]
fn check(inputs: &[&str], verdict: &str, words: &[&str]) -> Report {
    let mut reports = explain(inputs);
    assert_eq!(reports.len(), 1, "{reports:#?}");
    let report = reports.remove(0);
    assert_eq!(format!("{} {}", report.cause(), report.confidence()), verdict, "{report}");
    let text = report.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    for wanted in words {
        assert!(text.contains(wanted), "no {wanted:?} in:\n{report}");
    }
    assert!(!serde_json::to_string(&report).unwrap().contains("not-a-real"), "a secret shows:\n{report}");
    report
}
