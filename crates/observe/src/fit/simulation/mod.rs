//! The scheduler against seeded random builds.

mod build;

use super::Scheduler;
use build::{Build, Job, LIMIT, Outcome, Step};
use proptest::prelude::*;
use proptest::test_runner::Config;
use std::ops::Range;
use whykilled_diagnosis::evidence::Wait;

fn fitted(build: &Build) -> Outcome {
    build.run(Some(Scheduler::default())).expect("the build ends")
}

/// It climbs to half of its peak, then more slowly to the rest, and goes on working, as a compiler does.
fn compile(mebibytes: u64) -> Job {
    let steps = vec![Step::Grow(mebibytes / 2, mebibytes), Step::Grow(mebibytes, mebibytes * 3), Step::Work(mebibytes)];
    Job { name: "cc1plus", processes: vec![steps], has_host: false, after: None }
}

fn builds_of(jobs: impl Strategy<Value = Vec<Job>>) -> impl Strategy<Value = Build> {
    (jobs, 2..=16usize, 1..=16u64).prop_map(|(jobs, slots, cores)| Build { jobs, slots, cores, is_outpaced: false })
}

/// Up to three processes that grow, work, sleep and wait for one another, in any way.
fn any_job(mebibytes: Range<u64>) -> impl Strategy<Value = Job> {
    let waits = prop_oneof![
        4 => Just(Wait::PipeRead), 4 => Just(Wait::PipeWrite), 4 => Just(Wait::FileLock),
        2 => Just(Wait::Sleep), 2 => Just(Wait::Socket), 2 => Just(Wait::Events), 1 => Just(Wait::Running),
    ];
    let rest = prop_oneof![(10..300u64).prop_map(Step::Work), (10..3000u64).prop_map(Step::Sleep)];
    let stage = (mebibytes, 10..60u64, rest, waits)
        .prop_map(|(mebibytes, millis, rest, wait)| [Step::Grow(mebibytes, millis), rest, Step::Meet(wait)]);
    let processes =
        (1..=2usize, prop_oneof![3 => Just(1usize), 1 => 2..=3usize]).prop_flat_map(move |(stages, count)| {
            prop::collection::vec(
                prop::collection::vec(stage.clone(), stages).prop_map(|stages| stages.concat()),
                count,
            )
        });
    (
        prop::sample::select(&["cc1plus", "python", "node"][..]),
        processes,
        any::<bool>(),
        prop::option::weighted(0.3, 0..8usize),
    )
        .prop_map(|(name, processes, has_host, after)| Job { name, processes, has_host, after })
}

fn graphs(mebibytes: Range<u64>) -> impl Strategy<Value = Build> {
    builds_of(prop::collection::vec(any_job(mebibytes), 2..8).prop_map(|mut jobs| {
        jobs.iter_mut().enumerate().for_each(|(index, job)| job.after = job.after.filter(|after| *after < index));
        jobs
    }))
}

proptest! {
    #![proptest_config(Config { cases: 2000, ..crate::testing::seeded() })]

    /// Many of these cannot fit. They must still come to the guard, which here lets them go on.
    #[test]
    fn no_graph_of_jobs_deadlocks(build in graphs(1..600), is_outpaced: bool) {
        let build = Build { is_outpaced, ..build };
        prop_assert!(build.run(Some(Scheduler::default())).is_some());
    }
}

proptest! {
    #![proptest_config(Config { cases: 64, ..crate::testing::seeded() })]

    #[test]
    fn a_build_with_room_to_spare_is_never_paused(build in graphs(1..6)) {
        prop_assert_eq!(fitted(&build).pauses, 0);
    }

    #[test]
    fn equal_jobs_of_up_to_seven_tenths_of_the_limit_stay_inside_it(
        build in builds_of((100..717u64).prop_map(|mebibytes| vec![compile(mebibytes); 8])),
    ) {
        prop_assert!(fitted(&build).peak_bytes <= LIMIT);
    }

    #[test]
    fn unequal_jobs_of_up_to_half_of_the_limit_stay_inside_it(
        build in builds_of(prop::collection::vec(prop_oneof![20..100u64, 100..512u64].prop_map(compile), 12)),
    ) {
        prop_assert!(fitted(&build).peak_bytes <= LIMIT);
    }
}

#[test]
fn a_crowd_of_jobs_is_kept_from_filling_the_limit_while_it_waits() {
    let jobs = vec![compile(200); 150];
    assert!(fitted(&Build { jobs, slots: 150, cores: 4, is_outpaced: false }).peak_bytes <= LIMIT);
}
