//! `kubectl whykilled pods -A` beside `kubectl get pods -A -o json`, on a real API server.

use crate::measure::{quantile, seconds};
use crate::rollout_wait::release_build;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::population::{self, WAYS};

const PODS: usize = 10_000;
const FAILING_IN_EACH_WAY: usize = 25;
const ROUNDS: usize = 5;
const MOST_OF_THE_TIME: f64 = 0.5;
const MOST_OF_THE_MEMORY: f64 = 0.2;

/// `PLUGIN` may name a binary to measure in place of a fresh release build.
pub fn run() {
    let plugin = std::env::var_os("PLUGIN").map_or_else(release_build, PathBuf::from);
    let (server, started) = (ApiServer::start(), Instant::now());
    population::create(&server, PODS, FAILING_IN_EACH_WAY);
    let failing = FAILING_IN_EACH_WAY * WAYS.len();
    println!("{PODS} pods, of which {failing} fail in {} ways, made in {:.0?}.\n", WAYS.len(), started.elapsed());

    let folder = tempfile::tempdir().unwrap();
    let (output, peak) = (folder.path().join("output"), folder.path().join("peak"));
    let measure = |program: &Path, words: &str, stdout: Stdio| {
        let mut time = server.client("time", &server.kubeconfig());
        time.args(["--format", "%M", "--output"]).arg(&peak).arg(program).args(words.split(' '));
        let elapsed = seconds(time.stdout(stdout).stderr(Stdio::piped()));
        [elapsed, std::fs::read_to_string(&peak).unwrap().trim().parse::<f64>().unwrap() / 1024.0]
    };
    let round = |_| {
        let ours = measure(&plugin, "pods -A --json", std::fs::File::create(&output).unwrap().into());
        population::check(&std::fs::read_to_string(&output).unwrap(), FAILING_IN_EACH_WAY);
        [ours, measure(Path::new("kubectl"), "get pods -A -o json", Stdio::null())]
    };
    // The first round warms the server up.
    let rounds = (0..=ROUNDS).map(round).collect::<Vec<_>>().split_off(1);
    let median = |figure: &dyn Fn(&[[f64; 2]; 2]) -> f64| quantile(rounds.iter().map(figure).collect(), 0.5);

    println!("| | time | peak memory |\n|---|---|---|");
    for (who, name) in ["whykilled pods -A", "kubectl get pods -A -o json"].into_iter().enumerate() {
        println!("| {name} | {:.2} s | {:.0} MiB |", median(&|round| round[who][0]), median(&|round| round[who][1]));
    }
    let [time, memory] = [0, 1].map(|figure| median(&|[ours, theirs]| ours[figure] / theirs[figure]));
    println!("| ratio, the median of {ROUNDS} rounds | {time:.3} | {memory:.3} |");
    assert!(time <= MOST_OF_THE_TIME && memory <= MOST_OF_THE_MEMORY, "the ratios miss their targets");
}
