//! 200 runs at once through the tokio API, in a host that holds 300 MiB.

use crate::{exists, limited, runtime};
use nix::sys::signal::Signal;
use std::time::Duration;
use whykilled_runner::{Cause, Confidence};
use whykilled_tests::host::{is_host, rerun, script};
use whykilled_tests::{MIB, children_of, is_running, signal, wait_until};

const RUNS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Succeeds,
    Fails,
    OutgrowsItsLimit,
    IsKilled,
    IsCancelled,
}

fn count(what: &str) -> usize {
    std::fs::read_dir(format!("/proc/self/{what}")).unwrap().count()
}

#[test]
fn each_of_200_concurrent_runs_gets_its_own_verdict_and_nothing_is_left() {
    if !is_host() {
        return drop(rerun(r#"ulimit -Sn hard; exec "$@""#));
    }
    let ballast = std::hint::black_box(vec![1u8; 300 << 20]);
    let runtime = runtime();
    let before = (count("task"), count("fd"));
    let everyone = runtime
        .block_on(async { tokio::time::timeout(Duration::from_secs(300), run_all()).await.expect("every run ends") });
    wait_until("every thread and descriptor to be given back", || (count("task"), count("fd")) == before);
    assert_eq!(children_of(std::process::id()), []);
    assert!(everyone.iter().all(|pids| !exists(pids[0]) && !pids.iter().copied().any(is_running)));
    drop(ballast);
}

/// Returns the pids of each run, the command's first.
async fn run_all() -> Vec<Vec<u32>> {
    use Fate::*;
    let (gate, opener) = std::io::pipe().unwrap();
    let mut runs = Vec::new();
    // A run this close to its limit is sampled every millisecond or two, so those start last.
    let others = [Succeeds, Fails, IsKilled, IsCancelled].into_iter().cycle().take(RUNS - 20);
    for (index, fate) in others.chain([OutgrowsItsLimit; 20]).enumerate() {
        let mut command = script(&match fate {
            Succeeds | IsKilled => "echo $$; read go; exit 0".to_owned(),
            Fails => format!("echo $$; read go; echo 'Error: number {index}' >&2; exit 3"),
            OutgrowsItsLimit => "echo $$; read go; exec $W hold 12 sleep 600".to_owned(),
            IsCancelled => "sleep 600 & echo $$ $!; wait".to_owned(),
        });
        command.stdin(gate.try_clone().unwrap());
        let (sender, lines) = tokio::sync::mpsc::unbounded_channel();
        let supervisor = limited(if fate == OutgrowsItsLimit { 8 } else { 1024 })
            .on_line(move |_, line| _ = sender.send(line.to_owned()));
        runs.push((fate, lines, tokio::spawn(async move { supervisor.run_async(command).await })));
    }
    let mut everyone: Vec<Vec<u32>> = Vec::new();
    for (_, lines, _) in &mut runs {
        everyone.push(lines.recv().await.unwrap().split(' ').map(|pid| pid.parse().unwrap()).collect());
    }
    assert_eq!(everyone.iter().filter(|pids| is_running(pids[0])).count(), RUNS);
    println!("{} descriptors and {} threads for {RUNS} runs", count("fd"), count("task"));

    for ((fate, _, task), pids) in runs.iter().zip(&everyone) {
        match fate {
            IsKilled => signal(pids[0], Signal::SIGKILL),
            IsCancelled => task.abort(),
            _ => {}
        }
    }
    drop(opener);
    for (index, (fate, _, task)) in runs.into_iter().enumerate() {
        let (cause, words) = match fate {
            Succeeds => (Cause::OK, "exit code 0".to_owned()),
            Fails => (Cause::PROGRAM_ERROR, format!("exit code 3: Error: number {index}")),
            OutgrowsItsLimit => (Cause::MEMORY_GUARD, "allowed by Supervisor::memory".to_owned()),
            IsKilled => (Cause::EXTERNAL_SIGNAL, "not by the kernel's OOM killer".to_owned()),
            IsCancelled => {
                assert!(task.await.unwrap_err().is_cancelled());
                continue;
            }
        };
        let outcome = task.await.unwrap().unwrap();
        let report = outcome.report();
        assert_eq!((report.cause(), report.confidence()), (&cause, Confidence::Confirmed), "{report}");
        assert!(report.summary().ends_with(&words), "{report}");
        let most = report.memory().peak_bytes().max(report.memory().largest_process_peak_bytes());
        assert!(most < Some(32 * MIB), "the host's memory is not the command's: {report}");
    }
    everyone
}
