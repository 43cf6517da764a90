//! `--enforce guard` against many allocators. That is a race for the cores, so it is run with the build that ships:
//! one without optimisation uses several times the CPU time, and waits as many times as long for a core.

use whykilled_tests::Run;

/// Other tests share the cores. The benchmark `guard-overshoot` has them alone, and demands this of 9 runs in 10.
#[test]
fn sixteen_children_that_allocate_flat_out_are_stopped_within_a_quarter_of_the_limit() {
    let forks = "exec $W fork 15 tally 30 counts sleep 60";
    let programs = "for each in $(seq 16); do $W tally 30 counts sleep 60 & done; wait";
    for script in [forks, programs] {
        let stopped_at = |_| Run::with("--enforce guard --memory 100Mi").script(script).file("counts").len();
        let mut mebibytes: Vec<usize> = (0..15).map(stopped_at).collect();
        mebibytes.sort_unstable();
        assert!(mebibytes[7] < 125, "{mebibytes:?}");
    }
}
