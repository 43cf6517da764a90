//! The guard is a race. These say how close it is, and how often it is won.

use crate::measure::quantile;
use std::process::Command;
use whykilled_tests::cgroup::Cgroup;
use whykilled_tests::{MIB, is_guest, program, repository, whykilled, workload};

const RUNS: usize = 100;

/// The report of a run, if whykilled lived to give one.
fn report(script: &str) -> Option<serde_json::Value> {
    let output = Command::new("sh").args(["-c", script]).env("WK", whykilled()).env("W", workload()).output();
    serde_json::from_slice(&output.expect("sh starts").stderr).ok()
}

/// How far a flat-out allocator gets past `--enforce guard --memory`, at native speed.
pub fn overshoot() {
    const LIMIT: u64 = 300;
    let run = |_| {
        let script = format!("exec $WK --log-format json --enforce guard --memory {LIMIT}Mi -- $W hold 1500");
        let report = report(&script).expect("a report");
        assert_eq!(report["cause"], "memory_guard");
        // This is the kernel's high-water mark, so it includes what was allocated after the last sample.
        let peak = report["memory"]["largest_process_peak_bytes"].as_f64().expect("a peak") / MIB as f64;
        (peak - LIMIT as f64, peak * 1000.0 / report["evidence"]["stop"]["at_ms"].as_f64().expect("a stop"))
    };
    let (past, rates): (Vec<f64>, Vec<f64>) = (0..RUNS).map(run).unzip();
    let [median, high, most] = [0.5, 0.99, 1.0].map(|share| quantile(past.clone(), share));
    println!("{RUNS} runs at {:.0} MiB/s against {LIMIT} MiB:", quantile(rates, 0.5));
    println!("  past the limit by {median:.1} MiB (median), {high:.1} MiB (99th percentile), {most:.1} MiB (most)");
}

/// How often `--guard` stops the command before the kernel kills the whole cgroup. This needs the guest.
pub fn race() {
    if !is_guest() {
        let mut guest = Command::new(repository().join("tests/lab/guest-run"));
        guest.args(["--", "env"]).arg(format!("LAB_BIN={}", program("whykilled").with_file_name("").display()));
        let status = guest.arg(std::env::current_exe().expect("our own path")).arg("guard-race").status();
        return assert!(status.expect("guest-run starts").success());
    }
    let cgroup = Cgroup::of_mib(128);
    cgroup.write("memory.oom.group", "1");
    let allocators =
        [("20 MiB/s", "hold 100 grow 100 20"), ("100 MiB/s", "hold 70 grow 100 100"), ("flat out", "hold 500")];
    println!("{RUNS} runs each, in a cgroup of 128 MiB with memory.oom.group:");
    for (rate, steps) in allocators {
        let script = format!("{}; exec $WK --log-format json --guard -- $W {steps}", cgroup.enter());
        let won: Vec<serde_json::Value> =
            (0..RUNS).filter_map(|_| report(&script)).filter(|report| report["cause"] == "memory_guard").collect();
        let stopped_at = won.iter().filter_map(|report| report["evidence"]["stop"]["at_ms"].as_f64());
        let after = quantile(stopped_at.chain([0.0]).collect(), 0.5);
        println!("  {rate:<10} won {} of {RUNS}, typically {after:.0} ms into the run", won.len());
    }
}
