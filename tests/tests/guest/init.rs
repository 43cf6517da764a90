//! whykilled as the first process of a PID namespace.

use nix::sys::signal::Signal;
use whykilled_tests::{Run, children_of, signal};

fn as_init() -> Run {
    Run::with("").through("unshare --fork --pid --mount-proc").unprivileged()
}

#[test]
fn a_death_by_signal_becomes_128_plus_n() {
    let ran = as_init().script("echo $PPID; kill -9 $$");
    assert_eq!(ran.exits(137).has("/exit/signal", 9).stdout, "1\n");
}

#[test]
fn term_from_the_runtime_is_passed_on() {
    let running = as_init().file("job.sh", "trap 'exit 3' TERM; echo up; sleep 300 & wait").start("sh job.sh");
    running.wait_for(".stdout", "up");
    signal(children_of(running.pid())[0].0, Signal::SIGTERM);
    running.finish().exits(3).cause("external_signal").says("from outside its container");
}

#[test]
fn orphans_are_collected() {
    let script = "for i in 1 2 3 4 5 6 7 8; do ($W sleep 0.1 mark done &); done; $W await done 8 sleep 1; \
                  cat /proc/[0-9]*/stat | grep -c ') Z '; exit 0";
    assert_eq!(as_init().script(script).cause("ok").quiet_on("zombies").stdout, "0\n");
}
