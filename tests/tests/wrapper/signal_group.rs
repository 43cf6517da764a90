//! `--signal-group`: each signal reaches the command's whole process group, once. See `terminal.rs` for job control.

use crate::shell;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use whykilled_tests::{children_of, signal};

/// Starts a parent and a child that both print their signals, and sends some to the process that `target` finds.
fn both_hear_each_signal_once(launcher: &str, target: fn(u32) -> u32) {
    let script = format!("exec {launcher} -- $W fork 1 echo-signals");
    let mut started = shell("/", &script).process_group(0).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(started.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut both_say = |line: &str| assert_eq!(lines.by_ref().take(2).collect::<Vec<_>>(), [line; 2]);
    both_say("listening");
    let wrapper = target(started.id());
    for _ in 0..10 {
        signal(wrapper, Signal::SIGHUP);
        both_say("got 1");
        if wrapper == started.id() {
            killpg(Pid::from_raw(wrapper as i32), Signal::SIGINT).unwrap();
            both_say("got 2");
        }
        signal(wrapper, Signal::SIGTERM);
        both_say("got 15");
    }
    signal(wrapper, Signal::SIGUSR1);
    assert!(started.wait().unwrap().success());
    assert_eq!(lines.next(), None);
}

#[test]
fn the_flag_and_the_variable_reach_the_commands_children() {
    both_hear_each_signal_once("$WK --signal-group", |wrapper| wrapper);
    both_hear_each_signal_once("env WHYKILLED_SIGNAL_GROUP=1 $WK", |wrapper| wrapper);
}

#[test]
fn it_works_as_pid_1() {
    let launcher = "unshare --map-root-user --fork --pid --mount-proc $WK --signal-group";
    both_hear_each_signal_once(launcher, |unshare| children_of(unshare)[0].0);
}
