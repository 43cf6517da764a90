//! `whykilled run` around real installers, runtimes and compilers. Memory is limited only by the guard.

mod compilers;
mod fit;
mod node;
mod python;
mod terraform;

use whykilled_tests::{Ran, Run, whykilled};

const LIMITED: &str = "--enforce guard --memory 300Mi";

/// Runs a command with no limit, and then again under the limit that `size` gives for that run.
fn rerun_under_the_advised_limit(run: impl Fn(Run) -> Ran) {
    let first = run(Run::with(""));
    let report = first.exits(0).directory.path().join("report.json");
    let sizing = std::process::Command::new(whykilled()).args(["size", "--json"]).arg(report).output().unwrap();
    let sizing: serde_json::Value = serde_json::from_slice(&sizing.stdout).unwrap();
    let limit = sizing["memory"]["limit_bytes"].as_u64().unwrap();
    println!("peak {} MiB, limit {} MiB", first.mib("/memory/peak_bytes"), limit >> 20);
    // Node and a provider are large programs, whose own pages need room beside the peak.
    assert!(limit * 2 <= first.report["evidence"]["memory"]["with_mapped_peak_bytes"].as_u64().unwrap() * 3);
    run(Run::with(&format!("--enforce guard --memory {limit}"))).exits(0).cause("ok");
}
