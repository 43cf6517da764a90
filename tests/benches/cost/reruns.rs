//! How many reruns it takes to reach a limit that works, by following a report's advice or by adding half each time.

use whykilled_diagnosis::units::round_up;
use whykilled_tests::installers::{lab_file, provider};
use whykilled_tests::{MIB, Ran, Run};

const HEAVY_SOURCE: &str =
    "#include <regex>\n#include <future>\nbool f(std::string s) { return std::regex_match(s, std::regex(s)); }\n";

fn make(run: Run) -> Ran {
    let makefile = ".PHONY: all\nall: 1.o 2.o 3.o 4.o\n%.o:\n\tg++ -c heavy.cc -o $@\n";
    run.file("heavy.cc", HEAVY_SOURCE).file("Makefile", makefile).command("make -j4")
}

fn pip(run: Run) -> Ran {
    let wheels = lab_file("installers/wheels");
    run.command(&format!("pip install --disable-pip-version-check --no-index --find-links {wheels} --target site rich"))
}

fn npm(run: Run) -> Ran {
    run.node_project("true").command(&format!("npm install {}/*.tgz", lab_file("installers/tarballs")))
}

fn tofu(run: Run) -> Ran {
    let binary = provider("aws");
    let folder = binary.rsplit_once('/').expect("a path").0;
    run.terraform_project("aws", folder, "resource \"aws_s3_bucket\" \"one\" {}").command("tofu validate")
}

/// The reruns, and the limit that they ended at.
fn climb(job: fn(Run) -> Ran, mut limit: u64, next: fn(&Ran, u64) -> u64) -> (usize, u64) {
    let mut reruns = 0;
    loop {
        let ran = job(Run::with(&format!("--quiet --enforce guard --memory {limit}")));
        if ran.status.success() {
            return (reruns, limit / MIB);
        }
        (reruns, limit) = (reruns + 1, next(ran.cause("memory_guard"), limit));
    }
}

fn advised(ran: &Ran, _: u64) -> u64 {
    let mut advice = ran.report["advice"].as_array().into_iter().flatten();
    advice
        .find(|advice| advice["code"] == "raise_memory_limit")
        .and_then(|advice| advice["value"].as_u64())
        .expect("a limit")
}

pub fn run() {
    let jobs = [("make -j4", make as fn(Run) -> Ran, 128), ("pip", pip, 16), ("npm", npm, 32), ("tofu", tofu, 128)];
    // Each run prints its own output, so the results come last.
    let results = jobs.map(|(name, job, first_mib)| {
        let (by_half, half_mib) = climb(job, first_mib * MIB, |_, limit| round_up(limit + limit / 2));
        let (by_advice, advice_mib) = climb(job, first_mib * MIB, advised);
        format!("  {name} from {first_mib} MiB: {by_advice} to {advice_mib} MiB by the advice, {by_half} to {half_mib} MiB by halves")
    });
    println!("Reruns:\n{}", results.join("\n"));
}
