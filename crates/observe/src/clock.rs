//! Time, as something that is passed in.

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use std::time::{Instant, SystemTime};

/// The longest time between two of the scheduler's ticks.
const TICK_US: u64 = 10_000;

/// The three clocks that a reader needs.
pub trait Clock: Send + Sync {
    /// The time since the run began.
    fn now_ms(&self) -> u64;
    /// What this thread has used so far.
    fn usage(&self) -> ThreadUsage;
    /// The date, in milliseconds since 1970.
    fn unix_ms(&self) -> i64;
}

/// What a look's cost is worked out from. Time spent waiting for a core is not a cost of ours.
///
/// The thread's CPU clock would be simpler. But reading it makes the scheduler notice that a guard's short slice is
/// used up, and the guard then waits for a core between seeing the limit and acting on it.
#[derive(Clone, Copy, Debug, Default)]
pub struct ThreadUsage {
    at_us: u64,
    /// Its CPU time up to the last tick or switch.
    counted_us: u64,
    /// How often it has left its core.
    switches: u64,
}

impl ThreadUsage {
    /// The CPU time since `before`: exact if the thread has kept its core, and otherwise right to within a tick.
    pub fn cost_us_since(self, before: ThreadUsage) -> u64 {
        let uncounted_us = if self.switches == before.switches { TICK_US } else { 0 };
        self.at_us.saturating_sub(before.at_us).min(self.counted_us.saturating_sub(before.counted_us) + uncounted_us)
    }
}

/// The machine's own clocks.
pub struct SystemClock(Instant);

impl SystemClock {
    /// A clock whose run begins now.
    pub fn start() -> SystemClock {
        SystemClock(Instant::now())
    }
}

impl Clock for SystemClock {
    fn now_ms(&self) -> u64 {
        self.0.elapsed().as_millis() as u64
    }

    fn usage(&self) -> ThreadUsage {
        let at_us = self.0.elapsed().as_micros() as u64;
        getrusage(UsageWho::RUSAGE_THREAD).map_or(ThreadUsage { at_us, ..ThreadUsage::default() }, |usage| {
            ThreadUsage {
                at_us,
                counted_us: (usage.user_time() + usage.system_time()).num_microseconds().unsigned_abs(),
                switches: (usage.voluntary_context_switches() + usage.involuntary_context_switches()) as u64,
            }
        })
    }

    fn unix_ms(&self) -> i64 {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_leaves_out_a_wait_for_the_core_and_a_pause_of_the_machine() {
        let cost_us = |at_us, counted_us, switches| {
            ThreadUsage { at_us, counted_us, switches }.cost_us_since(ThreadUsage::default())
        };
        assert_eq!(cost_us(300, 0, 0), 300, "no tick has counted it yet");
        assert_eq!(cost_us(300, 2000, 0), 300, "a tick has counted earlier work too");
        assert_eq!(cost_us(50_000, 200, 1), 200);
        assert_eq!(cost_us(5_000_000, 0, 0), TICK_US);
    }
}
