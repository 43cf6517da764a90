//! `kubectl whykilled wait` beside `kubectl rollout status`, on a real API server.

use crate::measure::cpu_time;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::crowd::{Staged, add_others};
use whykilled_tests::repository;
use whykilled_tests::rollout::Namespace;

const OTHERS: u32 = 5000;
const CUT_AFTER: Duration = Duration::from_millis(400);
const CUT_FOR: Duration = Duration::from_secs(20);

pub fn run() {
    let plugin = release_build();
    let server = ApiServer::start();
    let (alone, crowd) = (Namespace::new(&server, "alone"), Namespace::new(&server, "crowd"));
    add_others(&crowd, 0..OTHERS);
    println!("The crowd is {OTHERS} Deployments and {OTHERS} pods; 50 more of each come during the wait.");
    println!("The relay cuts each connection after {CUT_AFTER:?}, for {CUT_FOR:?}.\n");
    println!(
        "| | bytes alone | in the crowd | ratio | notices, in the crowd | CPU, through the relay | notices, through the relay |"
    );
    println!("|---|---|---|---|---|---|---|");

    let waiters = [("whykilled", plugin.as_path(), "wait"), ("kubectl", Path::new("kubectl"), "rollout status")];
    for ((name, program, words), first_new) in waiters.into_iter().zip([OTHERS, OTHERS + 50]) {
        let measure = |namespace: &Namespace<'_>, others| {
            let mut staged = Staged::start(namespace, name, None, program, words);
            add_others(namespace, others);
            (staged.finish(), staged.relay.received_bytes())
        };
        let (_, bytes_alone) = measure(&alone, 0..0);
        let (noticed, bytes) = measure(&crowd, first_new..first_new + 50);

        let cut_name = format!("{name}-cut");
        let mut cut = Staged::start(&crowd, &cut_name, Some(CUT_AFTER), program, words);
        let (started, before) = (Instant::now(), cpu_time(cut.waiter.id()));
        std::thread::sleep(CUT_FOR);
        let share = (cpu_time(cut.waiter.id()) - before).div_duration_f64(started.elapsed());
        println!(
            "| {name} {words} | {bytes_alone} | {bytes} | {:.2} | {} | {:.2}% of a core | {} |",
            bytes as f64 / bytes_alone as f64,
            shown(noticed),
            share * 100.0,
            shown(cut.finish()),
        );
    }
}

fn shown(noticed: Option<Duration>) -> String {
    noticed.map_or_else(|| "it failed".to_owned(), |time| format!("{} ms", time.as_millis()))
}

/// Built here, since few benchmarks need it and it takes minutes.
pub fn release_build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--locked", "--package", "kubectl-whykilled"]).current_dir(repository());
    assert!(cargo.status().unwrap().success());
    repository().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into())).join("release/kubectl-whykilled")
}
