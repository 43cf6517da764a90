//! `--fit` in a container that the kernel kills as a whole.

use whykilled_tests::cgroup::Cgroup;
use whykilled_tests::{Run, race};

#[test]
fn make_with_eight_jobs_dies_bare_and_finishes_when_fitted() {
    race::make_in_a_container("").dies_of(9);
    assert_eq!(race::make_in_a_container("--fit").exits(0).finding("fitted").file("done").lines().count(), 16);
}

#[test]
fn any_version_a_limit_of_its_own_is_fitted_and_one_worker_that_is_too_large_is_stopped_by_the_guard() {
    let run = || Run::with("--fit --memory 96Mi");
    run().script("for each in 1 2 3; do $W leak 50 100 & done; wait").exits(0).finding("fitted").quiet_on("oom_kill");
    let cgroup = Cgroup::of_mib(96);
    let ran = Run::with("--fit").inside(&cgroup).unprivileged().command("$W hold 70 leak 100 20");
    ran.cause("memory_guard").says("fewer jobs would not help");
}

#[test]
fn with_no_limit_it_says_at_the_start_that_it_can_do_nothing() {
    let ran = Run::with("--fit").command("true");
    assert_eq!(ran.exits(0).stderr, "whykilled: warning: --fit does nothing here: no memory limit can be seen\n");
}
