//! Dropping, terminating and timing out: the whole tree goes, and the command is reaped.

use crate::{assert_cause, exists, heard, next_pid, runtime};
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;
use whykilled_runner::{Cause, Supervisor};
use whykilled_tests::host::{script, steps};
use whykilled_tests::{is_running, wait_until};

/// Prints the pids of itself, an orphan in its group, and a child in a session of its own. None heeds SIGTERM.
const FAMILY: &str = "trap '' TERM; echo $$; (sleep 600 & echo $!); setsid sh -c 'echo $$; exec sleep 600' & wait";

#[test]
fn dropping_the_handle_ends_the_whole_tree_before_it_returns() {
    let (supervisor, lines) = heard(Supervisor::new());
    let running = supervisor.spawn(script(FAMILY)).unwrap();
    let pids = [(); 3].map(|()| next_pid(&lines));
    assert_eq!(running.id(), Some(pids[0]));
    drop(running);
    assert!(!exists(pids[0]) && !pids.into_iter().any(is_running));
}

#[test]
fn dropping_the_future_ends_the_group_and_the_descendants_that_were_seen() {
    let (supervisor, lines) = heard(Supervisor::new().stall_after(Duration::from_millis(200)));
    // A stall is reported from a fresh sample, so after one that follows the last line all three are known.
    let (sender, mut stalls) = tokio::sync::mpsc::unbounded_channel();
    let supervisor = supervisor.on_notice(move |_| _ = sender.send(()));
    let mut pids: Vec<u32> = Vec::new();
    runtime().block_on(async {
        let all_are_known = async {
            while pids.len() < 3 {
                stalls.recv().await;
                pids.extend(lines.try_iter().map(|line| line.parse::<u32>().unwrap()));
            }
            while stalls.try_recv().is_ok() {}
            stalls.recv().await;
        };
        tokio::select! {
            outcome = supervisor.run_async(script(FAMILY)) => panic!("{outcome:?}"),
            () = all_are_known => {}
        }
    });
    wait_until("the tree to end", || !exists(pids[0]) && !pids.iter().copied().any(is_running));
}

#[test]
fn terminate_gives_time_to_clean_up_and_then_kills() {
    let (supervisor, lines) = heard(Supervisor::new().kill_after(Duration::from_secs(600)));
    // The child speaks after its exec. Until then it has the shell's handler, which would swallow the signal.
    let cleans_up = "trap 'echo unlocked; exit 1' TERM; sh -c 'echo $$; exec sleep 600' & wait";
    let running = supervisor.spawn(script(cleans_up)).unwrap();
    next_pid(&lines);
    running.terminate();
    let outcome = running.wait().unwrap();
    assert_cause(&outcome, Cause::EXTERNAL_SIGNAL);
    assert!(outcome.report().summary().ends_with("the program that started it cancelled the run"));
    assert_eq!((outcome.status().unwrap().code(), lines.try_recv().unwrap().as_str()), (Some(1), "unlocked"));

    let running = supervisor.kill_after(Duration::from_millis(100)).spawn(script(FAMILY)).unwrap();
    let pids = [(); 3].map(|()| next_pid(&lines));
    running.terminate();
    runtime().block_on(running.finished());
    assert!(running.is_finished() && !pids.into_iter().any(is_running));
    assert_eq!(running.wait().unwrap().status().unwrap().signal(), Some(9));
}

#[test]
fn terminating_a_run_that_has_finished_changes_nothing() {
    let running = Supervisor::new().spawn(steps("exit 0")).unwrap();
    wait_until("its end", || running.is_finished());
    running.terminate();
    assert!(running.wait().unwrap().success());
}

#[test]
fn a_panic_in_a_callback_kills_the_run_and_reaches_the_caller() {
    let supervisor = Supervisor::new().on_line(|_, line| std::panic::panic_any(line.parse::<u32>().unwrap()));
    let command = || script("echo $$; exec sleep 600");
    let ways: [&dyn Fn(); 3] =
        [&|| drop(supervisor.run(command())), &|| drop(supervisor.spawn(command()).unwrap().wait()), &|| {
            drop(runtime().block_on(supervisor.run_async(command())))
        }];
    for way in ways {
        let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(way)).unwrap_err();
        assert!(!exists(*panic.downcast().unwrap()));
    }
}
