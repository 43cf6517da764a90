//! Sizes for made-up runs.

use super::{Sizing, recommend};
use crate::report::Report;
use crate::rules::diagnose;
use serde_json::{Value, json};

/// A run of `command` that finished with this peak, with `more` laid over its evidence.
fn run(command: &str, peak_mib: u64, more: Value) -> Report {
    let mut evidence = json!({"source": "run", "ending": "ended", "exit_code": 0, "elapsed_ms": 10_000});
    evidence["command"] = command.split(' ').collect();
    evidence.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    evidence["memory"]["sampled_peak_bytes"] = (peak_mib << 20).into();
    diagnose(&serde_json::from_value(evidence).unwrap())
}

fn sized(reports: &[Report]) -> Sizing {
    recommend(reports).unwrap()
}

#[test]
fn a_limit_leaves_room_for_the_mapped_files_in_use() {
    let with = |mib: Option<u64>| {
        let more = json!({"memory": {"with_mapped_peak_bytes": mib.map(|mib| mib << 20)}});
        let memory = sized(&[run("app", 40, more)]).size.memory;
        (memory.limit_bytes >> 20, memory.reasoning)
    };
    let usual = "peak 40 MiB over 1 run, without page cache; the limit adds about a third";
    let with_files = format!("{usual}; with the mapped files in use it took");
    assert_eq!(with(None), (56, usual.to_owned()));
    assert_eq!(with(Some(42)), (56, format!("{with_files} 42 MiB, which the limit has room for")));
    assert_eq!(with(Some(100)), (112, format!("{with_files} 100 MiB, so the limit is raised to a little above that")));
}

#[test]
fn each_job_has_its_own_size_and_spread_and_the_whole_covers_them_all() {
    let runs = [
        ("pip install /tmp/a1/x", 90),
        ("tofu plan", 30),
        ("pip install /tmp/b2/x", 60),
        ("pip install /tmp/c3/x", 120),
    ];
    let mut reports = Vec::from(runs.map(|(command, peak)| run(command, peak, json!({}))));
    reports.push(run("pip install /tmp/d4/x", 1, json!({"exit_code": 1})));
    let sizing = sized(&reports);
    let answer = serde_json::to_value(&sizing).unwrap();
    let limits = [&answer, &answer["jobs"][0], &answer["jobs"][1]].map(|size| size["memory"]["limit_bytes"].clone());
    assert_eq!(limits, [160 << 20, 160 << 20, 40 << 20]);
    let spread = json!({"runs": 3, "least_bytes": 60 << 20, "median_bytes": 90 << 20, "most_bytes": 120 << 20});
    assert_eq!(answer["jobs"][0]["memory"]["spread"], spread);
    let blocks = sizing.to_yaml();
    assert!(blocks[0].contains("least 60 MiB, median 90 MiB, most 120 MiB") && blocks[1].starts_with("# tofu plan\n"));
}

#[test]
fn a_job_that_was_killed_is_not_vouched_for_by_another_and_is_offered_fit() {
    let stopped = json!({
        "exit_code": null, "exit_signal": 9, "stop": {"reason": "memory_budget", "limit_bytes": 100 << 20},
        "memory": {"at_end": [{"name": "cc1plus", "count": 4, "bytes": 100 << 20}]},
    });
    let sizing = sized(&[run("make", 100, stopped), run("tofu plan", 101, json!({}))]);
    let make = &sizing.jobs[0].size;
    assert!(
        make.memory.lower_bound && make.memory.limit_bytes == 160 << 20 && make.advice[0].setting() == Some("--fit")
    );
    assert_eq!(sizing.size.memory.limit_bytes, 160 << 20);
}

#[test]
fn a_task_gets_the_same_cpu_on_any_machine_and_a_service_what_it_used() {
    let on = |cores: u64, source: &str| {
        let cpu = json!({"user_ms": 640_000, "system_ms": 0});
        let cpu =
            sized(&[run("make", 100, json!({"source": source, "cpu": cpu, "elapsed_ms": 640_000 / cores}))]).size.cpu;
        cpu.map(|cpu| (cpu.request_cores, cpu.limit_cores, cpu.seconds)).unwrap()
    };
    assert_eq!([2, 8, 64].map(|cores| on(cores, "run")), [(1.0, 2.0, 640.0); 3]);
    assert_eq!(on(8, "watch"), (8.0, 12.0, 640.0));
}

#[test]
fn a_jvm_that_would_size_its_heap_by_the_limit_is_given_one() {
    let heap_for = |command: &str| {
        let words: Vec<&str> = command.split(' ').collect();
        let settings = crate::evidence::Settings::read("java", &words, |name| (name == "PATH").then_some("/bin"));
        let jvm =
            json!({"pid": 7, "name": "java", "command": words, "peak_rss_bytes": 300 << 20, "settings": settings});
        let advice = sized(&[run(command, 288, json!({"pid": 7, "processes": [jvm]}))]).size.advice;
        advice.first().map(|advice| advice.value_text().unwrap().to_owned())
    };
    assert_eq!(heap_for("java Main").as_deref(), Some("-Xmx256m"));
    assert_eq!([heap_for("java -Xmx200m Main"), heap_for("java -XX:MaxRAMPercentage=75 Main")], [None, None]);
}
