//! The sidecar's tracker against a scripted container that kills as a group, and whose first process outlives that.

use super::*;
use crate::snapshot::{Counters, Level, Newcomer, Presence, ProcessLook, Request, Resident};
use std::ops::Range;
use whykilled_diagnosis::Victim;
use whykilled_diagnosis::units::MIB;

const ROOT: u32 = 100;

struct Script<'a> {
    /// When each child lives, and the mebibytes that it holds. Their pids follow the first process's.
    children: &'a [(Range<u64>, u64)],
    /// When the kernel adds one to `oom_kill`.
    counts_ms: &'a [u64],
    /// When the sidecar gets no core.
    starved_ms: Range<u64>,
}

impl Script<'_> {
    fn resident(&self, pid: u32, now_ms: u64) -> Option<Resident> {
        let (life_ms, mebibytes) =
            if pid == ROOT { &(0..u64::MAX, 1) } else { &self.children[(pid - ROOT - 1) as usize] };
        let bytes = mebibytes * MIB;
        life_ms.contains(&now_ms).then(|| Resident { anonymous_bytes: bytes, peak_bytes: bytes, ..Resident::default() })
    }

    fn read(&self, request: &Request, now_ms: u64) -> Reading {
        let look = |pid: &u32| match self.resident(*pid, now_ms) {
            None => ProcessLook { pid: *pid, ..ProcessLook::default() },
            resident => {
                let counters = Some(Counters { faults: now_ms, ..Counters::default() });
                ProcessLook { pid: *pid, presence: Presence::Alive, counters, resident, ..ProcessLook::default() }
            }
        };
        match request {
            Request::Glance { .. } => {
                let kills = self.counts_ms.iter().filter(|at_ms| **at_ms <= now_ms).count() as u64;
                Reading::Glance(Glance { kills: Some(kills), ..Glance::default() })
            }
            Request::Limits => Reading::Limits(Box::new(limits())),
            Request::Newcomers(_) => {
                let pids = (ROOT + 1..).take(self.children.len()).filter(|pid| self.resident(*pid, now_ms).is_some());
                let child = |pid| Newcomer { pid, parent: ROOT, name: "child".into(), ..Newcomer::default() };
                Reading::Newcomers(pids.map(child).collect())
            }
            Request::Processes(pids) => Reading::Processes(pids.iter().map(look).collect()),
            Request::Memfds(_) => Reading::Memfds(None),
            Request::ResourcePressure { .. } => Reading::ResourcePressure(ResourcePressure::default()),
            other => panic!("nothing here calls for {other:?}"),
        }
    }

    /// The victim of each report.
    fn victims(&self) -> Vec<Option<u32>> {
        let baseline = Baseline {
            version: Some(2),
            counts_own_kills: true,
            kills: Some(0),
            limits: limits(),
            ..Baseline::default()
        };
        let settings = Settings { source: Source::Watch, ownership: Ownership::Exclusive, ..Settings::default() };
        let (mut tracker, mut victims) = (Tracker::new(settings, baseline), Vec::new());
        let awake = (0..20_000).step_by(10).filter(|now_ms| !self.starved_ms.contains(now_ms));
        let wakes = awake.map(|now_ms| (now_ms, Event::Sample));
        for (at_ms, event) in [(0, Event::Started { pid: ROOT, sees_output: false })].into_iter().chain(wakes) {
            let mut inputs = vec![Input::Event { at_ms, event }];
            while let Some(input) = inputs.pop() {
                for action in tracker.step(input) {
                    match action {
                        Action::Read(request) => {
                            let reading = self.read(&request, at_ms);
                            inputs.push(Input::Snapshot(Snapshot {
                                started_ms: at_ms,
                                ended_ms: at_ms,
                                cost_us: 1,
                                reading,
                            }));
                        }
                        Action::Death(Death::Child(report)) => victims.push(report.victim().and_then(Victim::pid)),
                        _ => {}
                    }
                }
            }
        }
        victims
    }
}

fn limits() -> Limits {
    let level = Level { is_readable: true, limit_bytes: Some(128 * MIB), kills_group: true, ..Level::default() };
    Limits { levels: vec![level], ..Limits::default() }
}

#[test]
fn the_second_count_of_a_victim_is_no_second_kill_however_late_it_comes_or_is_read() {
    for (second_ms, starved_ms) in [(1020, 0..0), (1900, 0..0), (4000, 0..0), (1020, 1010..3000)] {
        let children = &[(100..second_ms + 50, 120)];
        let script = Script { children, counts_ms: &[1000, second_ms], starved_ms };
        assert_eq!(script.victims(), [Some(101)], "counted again at {second_ms}");
    }
}

#[test]
fn neither_a_bystander_nor_a_helper_is_made_the_victim_of_a_late_count() {
    for other in [(200..1950, 2), (1960..2100, 2)] {
        let script = Script { children: &[(100..1950, 120), other], counts_ms: &[1000, 1900], starved_ms: 0..0 };
        assert_eq!(script.victims(), [Some(101)]);
    }
}

#[test]
fn another_kill_is_reported_even_if_it_comes_while_the_first_victim_lingers_or_its_own_was_not_seen() {
    let victims = |children| Script { children, counts_ms: &[1000, 1900, 3000, 3900], starved_ms: 0..0 }.victims();
    assert_eq!(victims(&[(100..1950, 120), (2000..3950, 120)]), [Some(101), Some(102)]);
    assert_eq!(victims(&[(100..3500, 120), (2000..3950, 120)]), [Some(101), Some(102)]);
    let unseen = Script { children: &[(100..1050, 120)], counts_ms: &[1000, 1010, 3000, 3010], starved_ms: 0..0 };
    assert_eq!(unseen.victims(), [Some(101), None]);
}
