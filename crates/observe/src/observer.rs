//! Joins a reader to a tracker, so that a driver deals only in events and in actions on the run.

use crate::clock::SystemClock;
use crate::kernel::LIVE;
use crate::read::{Reader, Scope};
use crate::snapshot::{Newcomer, Reading, Request, Snapshot};
use crate::trace::Recorder;
use crate::track::{Action, Event, Input, Reaped, Settings, Tracker};
use std::collections::VecDeque;
use std::os::fd::BorrowedFd;
use whykilled_diagnosis::evidence::{Evidence, Source};

/// Follows one run or one container on this machine.
pub struct Observer {
    /// All that is known.
    pub tracker: Tracker,
    reader: Reader,
    actions: VecDeque<Action>,
    recorder: Recorder,
}

impl Observer {
    /// Takes the baseline of the counters and starts the clock.
    pub fn new(settings: Settings, scope: Scope) -> Observer {
        let (reader, baseline) = Reader::new(LIVE.clone(), Box::new(SystemClock::start()), scope);
        tracing::debug!(target: "whykilled::read", "{baseline:?}");
        let recorder = Recorder::start(&settings, &baseline);
        Observer { tracker: Tracker::new(settings, baseline), reader, actions: VecDeque::new(), recorder }
    }

    /// The time since the baseline.
    pub fn now_ms(&self) -> u64 {
        self.reader.now_ms()
    }

    /// How long the driver may sleep before it must tell [`Event::Woke`].
    pub fn due_in_ms(&self) -> u64 {
        self.tracker.due_ms().saturating_sub(self.now_ms())
    }

    /// Readable when a process has ended.
    pub fn exits(&self) -> Option<BorrowedFd<'_>> {
        self.reader.exits()
    }

    /// Reported by `poll` with `POLLPRI` when the cgroup's memory counters change.
    pub fn alarm(&self) -> Option<BorrowedFd<'_>> {
        self.reader.alarm()
    }

    /// Tells the tracker. [`Observer::next_action`] has what follows from it.
    pub fn tell(&mut self, event: Event) {
        let at_ms = self.now_ms();
        if let Event::Started { pid, .. } = event {
            self.reader.begin(pid, self.tracker.settings().source != Source::Watch);
        }
        self.step(Input::Event { at_ms, event });
    }

    /// Takes a last look at a child that the driver is about to reap.
    pub fn reap(&mut self, reaped: Reaped) {
        let snapshot = self.read(&Request::Processes(vec![reaped.pid]));
        self.step(Input::Snapshot(snapshot));
        self.reader.forget(reaped.pid);
        self.tell(Event::Reaped(reaped));
    }

    /// Reads what the tracker asks for, until it wants something else done or nothing.
    /// `adopts` says whether a process belongs to the run although its parent does not.
    pub fn next_action(&mut self, adopts: impl Fn(&Newcomer) -> bool) -> Option<Action> {
        loop {
            let action = self.actions.pop_front()?;
            let Action::Read(request) = action else { return Some(action) };
            let mut snapshot = self.read(&request);
            if let Reading::Newcomers(newcomers) = &mut snapshot.reading {
                newcomers.iter_mut().for_each(|newcomer| newcomer.is_adopted = adopts(newcomer));
            }
            self.step(Input::Snapshot(snapshot));
        }
    }

    /// Tells the tracker, and reads what it asks for. For a caller that has nothing to signal or to report meanwhile.
    pub fn tell_and_read(&mut self, event: Event) {
        self.tell(event);
        while self.next_action(|_| false).is_some() {}
    }

    /// Ends the trace, if one is recorded, with what only the driver knows of the run.
    pub fn record_outcome(&mut self, evidence: &Evidence) {
        self.recorder.outcome(evidence);
    }

    fn read(&mut self, request: &Request) -> Snapshot {
        let snapshot = self.reader.read(request);
        let Snapshot { ended_ms, cost_us, reading, .. } = &snapshot;
        tracing::debug!(target: "whykilled::read", at_ms = ended_ms, cost_us, "{reading}");
        snapshot
    }

    fn step(&mut self, input: Input) {
        self.recorder.input(&input);
        self.actions.extend(self.tracker.step(input));
        // A read that is still to be made must not hold up a signal.
        self.actions.make_contiguous().sort_by_key(|action| matches!(action, Action::Read(_)));
    }
}
