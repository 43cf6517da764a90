//! Time, as something that is passed in.

use std::time::{Duration, Instant, SystemTime};

/// The three clocks that a reader needs.
pub trait Clock: Send + Sync {
    /// The time since the run began.
    fn now_ms(&self) -> u64;
    /// The CPU time of this thread. A look's cost is measured by it, since being throttled is not a cost of ours.
    fn cpu_time(&self) -> Duration;
    /// The date, in milliseconds since 1970.
    fn unix_ms(&self) -> i64;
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

    fn cpu_time(&self) -> Duration {
        thread_time()
    }

    fn unix_ms(&self) -> i64 {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
    }
}

/// The CPU time of this thread.
pub fn thread_time() -> Duration {
    nix::time::clock_gettime(nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default()
}
