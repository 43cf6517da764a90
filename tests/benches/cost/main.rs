//! Every benchmark, run by `tests/lab/bench`. Each prints whykilled beside a peer measured in the same run.
//!
//! Arguments choose benchmarks by name. With none, all of them run.

mod explain_input;
mod fit;
mod guard;
mod many_rollouts;
mod measure;
mod operators;
mod pod_survey;
mod reruns;
mod rollout_wait;
mod sidecar;
mod sizing;
mod wrapper;

const BENCHMARKS: &[(&str, fn())] = &[
    ("start-up", wrapper::start_up),
    ("idle", wrapper::idle),
    ("output", wrapper::output),
    ("installs", wrapper::installs),
    ("operators", operators::run),
    ("guard-overshoot", guard::overshoot),
    ("guard-race", guard::race),
    ("fit-container", fit::container),
    ("fit-builds", fit::builds),
    ("fit-speed", fit::speed),
    ("fit-room", fit::room),
    ("explain", explain_input::run),
    ("wait", rollout_wait::run),
    ("many-rollouts", many_rollouts::run),
    ("pods", pod_survey::run),
    ("sidecar", sidecar::run),
    ("size-limits", sizing::limits),
    ("reruns", reruns::run),
];

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names: Vec<&str> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    for name in &chosen {
        assert!(names.contains(&name.as_str()), "no benchmark {name}; there are: {}", names.join(", "));
    }
    for (name, benchmark) in
        BENCHMARKS.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name))
    {
        println!("\n## {name}");
        benchmark();
    }
}
