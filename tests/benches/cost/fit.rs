//! `--fit`: whether builds finish, and how long they take beside a fixed number of jobs and GNU parallel.

use crate::measure::{is_chosen, race};
use std::time::Instant;
use whykilled_tests::builds::{Build, CARGO, CPP, NPM, PIP};
use whykilled_tests::{Ran, Run, is_guest, race};

fn runs(default: usize) -> usize {
    std::env::var("RUNS").map_or(default, |count| count.parse().expect("a number"))
}

fn seconds(ran: &Ran) -> f64 {
    ran.exits(0).report["evidence"]["elapsed_ms"].as_f64().expect("its time") / 1000.0
}

/// How often `make -j8` finishes in a real cgroup that the kernel kills as a whole.
pub fn container() {
    if !is_guest() {
        return crate::measure::in_guest("fit-container", "finished", &[("RUNS", runs(20).to_string())]);
    }
    for (options, runs) in [("", 3), ("--fit", runs(20))] {
        let finished = (0..runs).filter(|_| race::make_in_a_container(options).status.success()).count();
        println!("  make -j8 {options}: finished {finished} of {runs}");
        assert_eq!(finished, if options.is_empty() { 0 } else { runs });
    }
}

/// How often real builds finish in a limit where they die bare, with the same products as with no limit.
pub fn builds() {
    let mut is_good_enough = true;
    for build in [CPP, CARGO, PIP, NPM].into_iter().filter(|build| is_chosen(build.name)) {
        let (Build { name, limit_mib, .. }, unlimited) = (&build, build.run(Run::with(""), 8));
        let sums = unlimited.exits(0).file("sums");
        let [peak, largest] = ["/memory/peak_bytes", "/evidence/memory/high_water_bytes"].map(|at| unlimited.mib(at));
        let bare = build.run(Run::with(&build.limited()), 8).report["cause"].clone();
        let is_same = |ran: &Ran| ran.status.success() && ran.file("sums") == sums;
        let (runs, same) = (runs(5), (0..runs(5)).map(|_| build.run(fitted(&build), 8)).filter(is_same).count());
        println!("  {name}: {peak} MiB with no limit, {largest} MiB in one process");
        println!("  {name} in {limit_mib} MiB: {bare} bare; fitted, the same products in {same} of {runs}");
        is_good_enough &= bare == "memory_guard" && same == runs;
    }
    assert!(is_good_enough, "each build must die bare, and finish every time when fitted");
}

fn fitted(build: &Build) -> Run {
    Run::with(&format!("--fit {}", build.limited()))
}

/// The most jobs, up to the number of cores, with which `survives` holds. More than that are no faster.
fn best_jobs(survives: impl Fn(u32) -> bool) -> u32 {
    let cores = std::thread::available_parallelism().expect("our cores").get() as u32;
    (1..=cores.min(8)).rev().find(|jobs| survives(*jobs)).expect("one job fits")
}

/// The time of a real build.
pub fn speed() {
    let jobs = best_jobs(|jobs| CPP.run(Run::with(&CPP.limited()), jobs).status.success());
    println!("GoogleTest in {} MiB:", CPP.limit_mib);
    race(runs(5), [&format!("make -j{jobs}"), "--fit make -j8"], |index| match index {
        0 => seconds(&CPP.run(Run::with(""), jobs)),
        _ => seconds(&CPP.run(fitted(&CPP), 8)),
    });
    let equal = [90; 16];
    let unequal = [170, 170, 30, 30, 30, 30, 30, 30, 170, 30, 30, 30, 30, 30, 30, 30];
    for sizes in [equal, unequal] {
        synthetic(&sizes);
    }
}

/// Jobs that take their memory in ten steps, with work between. Each is a line of `jobs`, and a target of `make`.
fn jobs_of(sizes: &[u32], options: &str) -> Run {
    let line = |size: &u32| format!("$W {}\n", format!("hold {} work 40 ", size / 10).repeat(10));
    let target = |(index, size)| format!("all: {index}\n{index}:\n\t@exec ${}", line(size));
    let makefile: String = sizes.iter().enumerate().map(target).collect();
    Run::with(options).file("jobs", sizes.iter().map(line).collect::<String>()).file("Makefile", makefile)
}

fn synthetic(sizes: &[u32]) {
    const LIMITED: &str = "--enforce guard --memory 256Mi";
    let make = |options: &str, jobs: u32| jobs_of(sizes, options).command(&format!("make -j{jobs}"));
    let jobs = best_jobs(|jobs| make(LIMITED, jobs).status.success());
    let parallel = |options: &str| {
        let line = "perl $LAB_BUILDS/debian/usr/bin/parallel --will-cite -j8 --memsuspend 170M -a jobs";
        jobs_of(sizes, options).after("export PARALLEL_HOME=$PWD").command(line)
    };
    println!("Jobs of {sizes:?} MiB in 256 MiB:");
    println!("  parallel --memsuspend in that limit: {}", parallel(LIMITED).report["cause"]);
    race(runs(5), [&format!("make -j{jobs}"), "--fit make -j8", "parallel, no limit"], |index| match index {
        0 => seconds(&make("", jobs)),
        1 => seconds(&make(&format!("--fit {LIMITED}"), 8)),
        _ => seconds(&parallel("")),
    });
}

/// What it costs a build that has room to spare, beside the same build with no whykilled at all.
pub fn room() {
    let scratch = jobs_of(&[90; 8], "");
    let fit = format!("{} --fit --enforce guard --memory 16Gi --", whykilled_tests::whykilled());
    race(runs(30), ["make -j8", "--fit make -j8"], |index| {
        let mut make = crate::measure::command(&format!("{} make -j8", if index == 0 { "" } else { &fit }));
        let started = Instant::now();
        assert!(
            make.env("W", whykilled_tests::workload()).current_dir(scratch.path("")).status().expect("make").success()
        );
        started.elapsed().as_secs_f64()
    });
}
