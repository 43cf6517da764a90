//! Warnings before death. The rules say what holds now; this says whether it has held long enough, and is news.

use super::Watched;
use crate::publisher::Publisher;
use std::collections::VecDeque;
use whykilled_diagnosis::evidence::Sample;
use whykilled_diagnosis::{Cause, Report, warnings};
use whykilled_observe::track::Event;

/// The pause between two checks: near the limit, while something happens, and otherwise.
const TIGHT_MS: u64 = 250;
const ACTIVE_MS: u64 = 1000;
const IDLE_MS: u64 = 5000;
/// A warning is given again only after it has not held for this long.
const REARM_MS: u64 = 600_000;
/// The steps of the two recent timelines, of `STEPS` each: a minute, and half an hour.
const STEP_MS: [u64; 2] = [1000, 30_000];
const STEPS: usize = 60;

/// How long a condition must last. A burst of work is throttled and looks like a loop, and is neither.
fn least_ms(code: &Cause) -> u64 {
    if *code == Cause::BUSY_LOOP {
        10_000
    } else if [Cause::CPU_THROTTLED, Cause::MEMORY_PRESSURE].contains(code) {
        5000
    } else {
        0
    }
}

fn code_of(warning: &Report) -> Option<&Cause> {
    Some(warning.findings().first()?.code())
}

struct Condition {
    code: Cause,
    since_ms: u64,
    seen_ms: u64,
    is_said: bool,
}

#[derive(Default)]
pub(super) struct Warnings {
    conditions: Vec<Condition>,
    checked_ms: u64,
    checked_cpu_ms: u64,
    busiest: Option<u32>,
    /// In the timeline of weeks, a leak that began lately is one step. These show it, with each step's high.
    recent: [VecDeque<Sample>; 2],
}

impl Warnings {
    /// Takes note of what holds now, and returns the codes that are to be said.
    fn news(&mut self, holding: &[&Cause], now_ms: u64) -> Vec<Cause> {
        self.conditions
            .retain(|known| holding.contains(&&known.code) || (known.is_said && now_ms < known.seen_ms + REARM_MS));
        for code in holding {
            match self.conditions.iter_mut().find(|known| known.code == **code) {
                Some(known) => known.seen_ms = now_ms,
                None => {
                    self.conditions.push(Condition {
                        code: (*code).clone(),
                        since_ms: now_ms,
                        seen_ms: now_ms,
                        is_said: false,
                    });
                }
            }
        }
        let is_ripe = |known: &&mut Condition| !known.is_said && now_ms >= known.since_ms + least_ms(&known.code);
        let say = |known: &mut Condition| {
            known.is_said = true;
            known.code.clone()
        };
        self.conditions.iter_mut().filter(is_ripe).map(say).collect()
    }

    fn record(&mut self, at_ms: u64, bytes: u64) {
        for (timeline, step_ms) in self.recent.iter_mut().zip(STEP_MS) {
            match timeline.back_mut().filter(|last| at_ms < last.at_ms + step_ms) {
                Some(last) => last.bytes = last.bytes.max(bytes),
                None => timeline.push_back(Sample { at_ms, bytes, ..Sample::default() }),
            }
            timeline.drain(..timeline.len().saturating_sub(STEPS));
        }
    }

    /// The recent timelines that rise to a new high, fast enough to reach the limit in ten times their span.
    /// The upstroke of a garbage collector's sawtooth reaches no new high.
    fn alarming(&self, room_bytes: u64) -> impl Iterator<Item = &VecDeque<Sample>> {
        let minute_ms = self.recent[0].front().map_or(0, |first| first.at_ms);
        let earlier = self.recent[1].iter().filter(|sample| sample.at_ms < minute_ms);
        let high_bytes = earlier.map(|sample| sample.bytes).max().unwrap_or(0);
        let is_alarming = move |(timeline, step_ms): &(&VecDeque<Sample>, u64)| {
            let first = timeline.iter().take(STEPS / 4).map(|sample| sample.bytes).max().unwrap_or(0);
            let last = timeline.back().map_or(0, |sample| sample.bytes);
            let rise = last.saturating_sub(first);
            // No two teeth are quite the same height.
            let is_new_high = last >= high_bytes + if *step_ms == STEP_MS[0] { rise / 4 } else { 0 };
            timeline.len() == STEPS && is_new_high && rise * 10 > room_bytes
        };
        self.recent.iter().zip(STEP_MS).filter(is_alarming).map(|(timeline, _)| timeline)
    }
}

impl Watched {
    /// Says what is newly wrong, if a check is due. It must follow a sample.
    pub(super) fn check_warnings(&mut self, publisher: &mut Publisher) {
        let tracker = &self.observer.tracker;
        let (now_ms, cpu_ms, headroom) = (self.observer.now_ms(), tracker.cpu_used_ms(), tracker.headroom());
        let state = &mut self.warnings;
        state.record(now_ms, tracker.tree().held_bytes());
        let since_ms = now_ms.saturating_sub(state.checked_ms);
        let is_working = cpu_ms.saturating_sub(state.checked_cpu_ms) * 100 > since_ms;
        let has_changed = tracker.changed_ms() + ACTIVE_MS > state.checked_ms;
        let pause_ms = match headroom {
            Some(headroom) if has_changed && headroom.room_bytes < headroom.limit_bytes / 5 => TIGHT_MS,
            _ if has_changed || is_working => ACTIVE_MS,
            _ => IDLE_MS,
        };
        if since_ms < pause_ms {
            return;
        }
        (state.checked_ms, state.checked_cpu_ms) = (now_ms, cpu_ms);

        // This reads every thread, so it is left out for a container that does nothing.
        if is_working {
            self.observer.tell(Event::Inspect);
            self.act(publisher);
        }
        let mut evidence = self.evidence_so_far();
        evidence.stall = self.observer.tracker.take_stall();
        let state = &mut self.warnings;
        let busiest = evidence.stall.as_ref().and_then(|stall| Some(stall.activities.first()?.pid));
        if std::mem::replace(&mut state.busiest, busiest) != busiest {
            // One process after another is work, not a loop.
            state.conditions.retain(|known| known.is_said || known.code != Cause::BUSY_LOOP);
        }
        let mut found = warnings(&evidence);
        for timeline in state.alarming(headroom.map_or(u64::MAX, |headroom| headroom.room_bytes)) {
            evidence.memory.timeline = timeline.iter().cloned().collect();
            found.extend(warnings(&evidence).into_iter().filter(|each| code_of(each) == Some(&Cause::MEMORY_GROWTH)));
        }
        // A warning of memory carries the Go finding with it, which then needs no warning of its own.
        let mut said: Vec<Cause> = Vec::new();
        for code in state.news(&found.iter().filter_map(code_of).collect::<Vec<&Cause>>(), now_ms) {
            if said.contains(&code) {
                publisher.count_warning(&self.identity.label, &code);
            } else if let Some(index) = found.iter().position(|each| code_of(each) == Some(&code)) {
                said.extend(found[index].findings().iter().map(|finding| finding.code().clone()));
                publisher.report_warning(&self.identity.label, &code, found.swap_remove(index));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use whykilled_diagnosis::units::MIB;

    /// The seconds at which `code` is said, over an hour in which it holds when `holds` says so.
    fn said_at(code: &Cause, holds: impl Fn(u64) -> bool) -> Vec<u64> {
        let mut state = Warnings::default();
        let holding = |second| if holds(second) { vec![code] } else { Vec::new() };
        (0..3600).filter(|second| !state.news(&holding(*second), second * 1000).is_empty()).collect()
    }

    #[test]
    fn a_condition_that_lasts_or_flickers_is_said_once() {
        assert_eq!(said_at(&Cause::NEAR_LIMIT, |second| second >= 7), [7]);
        assert_eq!(said_at(&Cause::NEAR_LIMIT, |second| second % 120 == 7), [7]);
    }

    #[test]
    fn it_is_said_again_after_ten_minutes_without_it() {
        assert_eq!(said_at(&Cause::NEAR_LIMIT, |second| second == 7 || second >= 700), [7, 700]);
    }

    #[test]
    fn bursts_of_work_are_no_loop() {
        assert!(said_at(&Cause::BUSY_LOOP, |second| second % 10 != 0).is_empty());
        assert_eq!(said_at(&Cause::BUSY_LOOP, |second| second >= 100), [110]);
    }

    #[test]
    fn a_leak_that_begins_after_a_day_is_alarming_and_a_sawtooth_is_not() {
        let is_alarming = |mebibytes: &dyn Fn(u64) -> u64| {
            let mut state = Warnings::default();
            (0..=86_460).for_each(|second| state.record(second * 1000, mebibytes(second) * MIB));
            state.alarming((512 - mebibytes(86_460)) * MIB).count() > 0
        };
        assert!(is_alarming(&|second| 100 + second.saturating_sub(86_400)));
        assert!(!is_alarming(&|second| 100 + (second + 59) % 120));
    }
}
