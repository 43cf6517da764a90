//! How long a paused worker waits for others that make no progress.
//!
//! Those others may be waiting for it: on a pipe, a lock, a socket, or in a loop. That cannot always be seen, so
//! every wait has an end, which is the sooner the more it looks like that.

use super::worker::Leave;
use whykilled_diagnosis::evidence::Wait;

/// What the processes that are not paused are doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Others {
    /// Each waits for another process.
    Blocked,
    /// Some wait for a timer, the network, or something that cannot be told.
    Asleep,
    /// Some use a core or a disk.
    #[default]
    Working,
}

impl Others {
    /// Takes what each waits for, and whether it has children. A parent that sleeps is taken to wait for those.
    pub fn doing(waits: impl Iterator<Item = (Wait, bool)>) -> Others {
        let each = waits.map(|(wait, has_children)| match wait {
            Wait::Running | Wait::Uninterruptible => Others::Working,
            Wait::PipeRead | Wait::PipeWrite | Wait::FileLock => Others::Blocked,
            _ if has_children => Others::Blocked,
            _ => Others::Asleep,
        });
        each.max().unwrap_or(Others::Blocked)
    }

    /// What a worker may do that has waited this long. `life_ms` is how long the workers of this run tend to take.
    pub fn leave_after(self, waited_ms: u64, life_ms: u64) -> Leave {
        let (for_reserves_ms, for_ceiling_ms) = match self {
            Others::Blocked => (50, 1000),
            Others::Asleep => (life_ms.saturating_mul(2).max(2000), life_ms.saturating_mul(4).max(30_000)),
            Others::Working => (life_ms.saturating_mul(4).max(10_000), life_ms.saturating_mul(8).max(600_000)),
        };
        if waited_ms >= for_ceiling_ms {
            Leave::BeyondCeiling
        } else if waited_ms >= for_reserves_ms {
            Leave::BeyondReserves
        } else if waited_ms >= life_ms.max(1000) {
            Leave::BeyondCores
        } else {
            Leave::None
        }
    }
}
