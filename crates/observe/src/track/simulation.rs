//! The tracker against a simulated container, where every read costs time and the workers allocate meanwhile.

use super::*;
use crate::snapshot::{
    Counters, Level, MemoryUsage, Newcomer, Peek, Presence, ProcessLook, Request, Resident, RunState,
};
use proptest::prelude::*;
use whykilled_diagnosis::units::MIB;

const LIMIT: u64 = 256 * MIB;
const ROOT: u32 = 100;

#[derive(Clone, Copy, Debug, Default)]
struct Load {
    workers: u32,
    /// Of all the workers together.
    mebibytes_per_second: u64,
    /// Where they level off together.
    top_bytes: u64,
    /// How long we wait for a core after each sleep.
    wake_up_ms: u64,
    ignores_sigterm: bool,
    /// What they do once they have levelled off.
    then: Then,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Then {
    #[default]
    Rest,
    /// They fill the cgroup with cache, as fast as they allocated.
    WriteFiles,
    /// The same on a machine whose cache is full already, and so does not grow.
    WriteFilesOnFullMachine,
}

#[derive(Default)]
struct Container {
    load: Load,
    now_us: u64,
    /// What each process holds, the first one first. `None` once it has ended.
    held: Vec<Option<u64>>,
    cache_bytes: u64,
    most_bytes: u64,
    /// Each signal, with the room that was left.
    signals: Vec<(i32, u64)>,
    deaths: Vec<Death>,
    descendant_kills: Vec<whykilled_diagnosis::Report>,
    /// What was held when `--fit` first asked for a pause. None is carried out.
    held_at_pause_bytes: Option<u64>,
    /// When files were opened with no room left.
    opened_when_full_ms: Vec<u64>,
}

impl Container {
    fn held_bytes(&self) -> u64 {
        self.held.iter().flatten().sum()
    }

    fn pass(&mut self, micros: u64) {
        self.now_us += micros;
        let Load { workers, mebibytes_per_second, top_bytes, .. } = self.load;
        let alive = self.held.iter().skip(1).flatten().count().max(1) as u64;
        for bytes in self.held.iter_mut().skip(1).flatten() {
            *bytes =
                (*bytes + mebibytes_per_second * MIB * micros / 1_000_000 / alive).min(top_bytes / u64::from(workers));
        }
        if self.load.then != Then::Rest && self.held_bytes() + MIB > top_bytes {
            let written = mebibytes_per_second * MIB * micros / 1_000_000;
            self.cache_bytes = (self.cache_bytes + written).min(LIMIT - top_bytes);
        }
        self.most_bytes = self.most_bytes.max(self.held_bytes());
    }

    fn peek(&self) -> Peek {
        Peek {
            charged: vec![Some(self.held_bytes() + self.cache_bytes)],
            machine_held_bytes: self.held_bytes(),
            machine_cache_bytes: if self.load.then == Then::WriteFiles { self.cache_bytes } else { 0 },
            machine_is_full: self.load.then == Then::WriteFilesOnFullMachine,
        }
    }

    fn resident(&self, pid: u32) -> Option<Resident> {
        let bytes = self.held[(pid - ROOT) as usize]?;
        Some(Resident { anonymous_bytes: bytes, peak_bytes: bytes.max(1), ..Resident::default() })
    }

    fn read(&mut self, request: &Request) -> Snapshot {
        let started_ms = self.now_us / 1000;
        let look = |pid: &u32| match self.resident(*pid) {
            None => ProcessLook { pid: *pid, status: Some(libc::SIGKILL), ..ProcessLook::default() },
            resident => {
                let counters = Some(Counters { faults: self.now_us, ..Counters::default() });
                ProcessLook { pid: *pid, presence: Presence::Alive, counters, resident, ..ProcessLook::default() }
            }
        };
        let (files, reading) = match request {
            Request::Peek => (1, Reading::Peek(self.peek())),
            Request::Glance { .. } => {
                let usage = MemoryUsage {
                    held_bytes: self.held_bytes(),
                    cache_bytes: self.cache_bytes,
                    ..MemoryUsage::default()
                };
                (
                    2,
                    Reading::Glance(Glance {
                        usage: vec![Some(usage)],
                        peek: self.peek(),
                        kills: Some(0),
                        ..Glance::default()
                    }),
                )
            }
            Request::Limits => (10, Reading::Limits(Box::new(limits()))),
            Request::Newcomers(_) => {
                let alive = (ROOT + 1..=ROOT + self.load.workers).filter(|pid| self.resident(*pid).is_some());
                let worker = |pid| Newcomer { pid, parent: ROOT, name: "worker".into(), ..Newcomer::default() };
                (2, Reading::Newcomers(alive.map(worker).collect()))
            }
            Request::Processes(pids) => (4 * pids.len(), Reading::Processes(pids.iter().map(look).collect())),
            Request::Sizes { pids, .. } => {
                (pids.len(), Reading::Sizes(pids.iter().filter_map(|pid| Some((*pid, self.resident(*pid)?))).collect()))
            }
            Request::OpenSizes(pids) => (
                pids.len(),
                Reading::OpenSizes(pids.iter().filter_map(|pid| Some((*pid, self.resident(*pid)?))).collect()),
            ),
            Request::Memfds(_) => (1, Reading::Memfds(None)),
            Request::Neighbours { .. } => (1, Reading::Neighbours(Default::default())),
            Request::ResourcePressure { .. } => (2, Reading::ResourcePressure(ResourcePressure::default())),
            Request::Waits(_) => (10, Reading::Waits(Vec::new())),
            Request::States(pids) => {
                let state = RunState { is_runnable: true, cpu_ms: started_ms / 4, ..RunState::default() };
                (pids.len(), Reading::States(pids.iter().map(|pid| (*pid, state)).collect()))
            }
            Request::Blockers(_) => (10, Reading::Blockers(Vec::new())),
            other => panic!("nothing here calls for {other:?}"),
        };
        // We get only our share of two cores.
        let cost_us = 15 * files as u64;
        self.pass(cost_us * u64::from(1 + self.load.workers / 2));
        if self.held_bytes() + MIB > LIMIT && !matches!(request, Request::Glance { .. } | Request::OpenSizes(_)) {
            self.opened_when_full_ms.push(started_ms);
        }
        Snapshot { started_ms, ended_ms: self.now_us / 1000, cost_us, reading }
    }

    fn tell(&mut self, tracker: &mut Tracker, event: Event) {
        let mut inputs = vec![Input::Event { at_ms: self.now_us / 1000, event }];
        while let Some(input) = inputs.pop() {
            for action in tracker.step(input) {
                match action {
                    Action::Read(request) => inputs.push(Input::Snapshot(self.read(&request))),
                    Action::AskToStop => self.tell(tracker, Event::MayStop(false)),
                    Action::Signal(pids, signal) => self.signal(&pids, signal),
                    Action::Death(death) => self.deaths.push(death),
                    Action::Lost => self.descendant_kills.extend(tracker.take_losses(&KnownSecrets::default())),
                    Action::Pause(_) => self.held_at_pause_bytes = self.held_at_pause_bytes.or(Some(self.held_bytes())),
                    _ => {}
                }
            }
        }
    }

    fn signal(&mut self, pids: &[u32], signal: i32) {
        self.signals.push((signal, LIMIT.saturating_sub(self.held_bytes()) / MIB));
        if signal == libc::SIGKILL || (signal == libc::SIGTERM && !self.load.ignores_sigterm) {
            pids.iter().for_each(|pid| self.held[(pid - ROOT) as usize] = None);
        }
    }
}

fn limits() -> Limits {
    let level = Level { is_readable: true, limit_bytes: Some(LIMIT), ..Level::default() };
    Limits {
        levels: vec![level],
        surroundings: Some(Surroundings { cores: 2, ..Default::default() }),
        ..Limits::default()
    }
}

/// Runs until the tree has ended, or for three seconds longer than it takes to reach its top.
fn run(settings: Settings, load: Load) -> Container {
    let baseline =
        Baseline { version: Some(2), counts_own_kills: true, kills: Some(0), limits: limits(), ..Baseline::default() };
    let mut tracker = Tracker::new(Settings { kill_after_ms: 1000, ..settings }, baseline);
    let held = vec![Some(0); 1 + load.workers as usize];
    let mut container = Container { load, held, ..Container::default() };
    container.tell(&mut tracker, Event::Prepare);
    container.tell(&mut tracker, Event::Started { pid: ROOT, sees_output: true });
    let end_ms = load.top_bytes.min(2 * LIMIT) / MIB * 1000 / load.mebibytes_per_second + 3000;
    while container.now_us / 1000 < end_ms && (tracker.is_sidecar() || !tracker.is_over()) {
        let sleep_ms = tracker.due_ms().saturating_sub(container.now_us / 1000);
        container.pass(sleep_ms.min(end_ms) * 1000 + load.wake_up_ms * 1000 + 10);
        if container.held[0].is_none() {
            container.tell(&mut tracker, Event::RootEnded(Some(libc::SIGKILL)));
        }
        container.tell(&mut tracker, Event::Woke { printed: 0, has_exits: false, is_alarmed: false });
    }
    container
}

fn guard(source: Source) -> Settings {
    Settings { source, guard: true, ..Settings::default() }
}

fn loads(top_bytes: u64) -> impl Strategy<Value = Load> {
    let rates = prop_oneof![100..400u64, 400..3000u64];
    (1..=16u32, rates, 0..4u64, any::<bool>()).prop_map(
        move |(workers, mebibytes_per_second, wake_up_ms, ignores_sigterm)| Load {
            workers,
            mebibytes_per_second,
            top_bytes,
            wake_up_ms,
            ignores_sigterm,
            then: Then::Rest,
        },
    )
}

fn steady_leak(mebibytes_per_second: u64, wake_up_ms: u64, ignores_sigterm: bool) -> Load {
    Load { workers: 1, mebibytes_per_second, top_bytes: 2 * LIMIT, wake_up_ms, ignores_sigterm, then: Then::Rest }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn the_wrappers_guard_ends_the_whole_tree_short_of_the_limit(load in loads(8 * LIMIT)) {
        let container = run(guard(Source::Run), load);
        prop_assert!(container.most_bytes < LIMIT && container.held.iter().all(Option::is_none));
    }

    #[test]
    fn the_sidecars_guard_keeps_the_first_process_alive_and_counts_each_victim_once(load in loads(8 * LIMIT)) {
        let container = run(guard(Source::Watch), load);
        prop_assert!(container.most_bytes < LIMIT && container.held[0].is_some());
        prop_assert_eq!(container.deaths.len(), container.held.iter().filter(|held| held.is_none()).count());
    }

    #[test]
    fn a_guard_that_spares_the_command_keeps_either_limit_and_tells_of_each_victim(load in loads(8 * LIMIT), is_budget: bool) {
        let budget_bytes = is_budget.then_some(100 * MIB);
        let container = run(Settings { spares_command: true, budget_bytes, ..guard(Source::Run) }, load);
        let most_bytes = if is_budget { 125 * MIB } else { LIMIT };
        prop_assert!(container.most_bytes < most_bytes && container.held[0].is_some());
        let stops = container.descendant_kills.iter().filter_map(|report| whykilled_diagnosis::evidence_of(report).stop.as_ref());
        let told: u32 = stops.map(|stop| 1 + stop.others_stopped.unwrap_or(0)).sum();
        prop_assert_eq!(told as usize, container.held.iter().filter(|held| held.is_none()).count());
    }

    #[test]
    fn a_job_that_levels_off_at_85_percent_is_left_alone(load in loads(LIMIT / 100 * 85), is_sidecar: bool) {
        prop_assert_eq!(run(guard(if is_sidecar { Source::Watch } else { Source::Run }), load).signals, []);
    }

    #[test]
    fn files_that_a_job_writes_after_a_steep_climb_are_not_taken_for_its_memory(
        load in loads(LIMIT / 100 * 70),
        wake_up_ms in 0..80u64,
        then in prop_oneof![Just(Then::WriteFiles), Just(Then::WriteFilesOnFullMachine)],
    ) {
        prop_assert_eq!(run(guard(Source::Run), Load { wake_up_ms, then, ..load }).signals, []);
    }

    #[test]
    fn no_file_is_opened_while_a_kill_may_be_under_way_and_a_run_that_stays_full_is_still_sampled(load in loads(LIMIT)) {
        let opened_ms = run(Settings { source: Source::Run, ..Settings::default() }, load).opened_when_full_ms;
        let full_ms = LIMIT / MIB * 1000 / load.mebibytes_per_second;
        prop_assert!((full_ms + 300..full_ms + 1100).contains(&opened_ms[0]), "full at {full_ms}: {opened_ms:?}");
    }

    #[test]
    fn a_budget_is_overshot_by_less_than_a_quarter_and_never_enforced_early(load in loads(8 * LIMIT)) {
        let budget = Settings { source: Source::Run, budget_bytes: Some(100 * MIB), ..Settings::default() };
        prop_assert!((100..125).contains(&(run(budget, load).most_bytes / MIB)));
    }
}

#[test]
fn the_wait_for_a_kill_outlasts_a_slow_leak_and_a_stalled_machine() {
    for (mebibytes_per_second, wake_up_ms) in [(2, 0), (3, 0), (5, 0), (7, 0), (9, 0), (100, 60), (100, 200)] {
        let load = Load { top_bytes: LIMIT, ..steady_leak(mebibytes_per_second, wake_up_ms, false) };
        let opened_ms = run(Settings { source: Source::Run, ..Settings::default() }, load).opened_when_full_ms;
        let wait_end_ms = LIMIT / MIB * 1000 / mebibytes_per_second + 500 + 10 * wake_up_ms;
        assert!(opened_ms[0].abs_diff(wait_end_ms) < 100 + 2 * wake_up_ms, "{load:?}: {opened_ms:?}, {wait_end_ms}");
    }
}

#[test]
fn fit_pauses_a_crowd_while_it_holds_little_however_often_samples_come() {
    for mebibytes_per_second in [25, 50, 100, 200] {
        let load = Load { workers: 8, mebibytes_per_second, top_bytes: LIMIT / 2, ..Load::default() };
        let held_bytes = run(Settings { fit: true, ..guard(Source::Run) }, load).held_at_pause_bytes;
        assert!(held_bytes.is_some_and(|held| held < LIMIT / 5), "{held_bytes:?} at {mebibytes_per_second} MiB/s");
    }
}

#[test]
fn a_slow_leak_gets_sigterm_first_and_sigkill_only_if_it_goes_on() {
    let signals = |ignores_sigterm| run(guard(Source::Run), steady_leak(4, 0, ignores_sigterm)).signals;
    let [heeded, ignored] =
        [false, true].map(|ignores| signals(ignores).iter().map(|(signal, _)| *signal).collect::<Vec<_>>());
    assert_eq!(heeded, [libc::SIGTERM, libc::SIGCONT]);
    assert_eq!(ignored[..3], [libc::SIGTERM, libc::SIGCONT, libc::SIGKILL]);
}

#[test]
fn more_allocators_than_cores_are_halted_before_they_are_killed() {
    let signals = |workers| run(guard(Source::Run), Load { workers, ..steady_leak(2000, 0, true) }).signals;
    assert_eq!(signals(2)[0].0, libc::SIGKILL);
    assert!(matches!(signals(3)[..], [(libc::SIGSTOP, _), (libc::SIGKILL, _), ..]));
}

#[test]
fn the_later_we_get_a_core_the_more_room_the_guard_leaves() {
    let room_mib = |wake_up_ms| run(guard(Source::Run), steady_leak(200, wake_up_ms, true)).signals[0].1;
    assert!(room_mib(40) > room_mib(0) + 5, "{} and {}", room_mib(40), room_mib(0));
}
