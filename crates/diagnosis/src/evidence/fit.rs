//! What `--fit` did to keep a run inside its limit.

use super::record;
use crate::text::Text;

record! {
    /// What `--fit` did. Memory is what cannot be reclaimed.
    pub struct Fit {
        /// The tightest limit. Null if none could be seen, so that nothing was done.
        pub limit_bytes: Option<u64>,
        /// The variables that were set before the start.
        pub settings: Vec<LighterSetting>,
        /// The programs that were paused, the largest first.
        pub held_back: Vec<HeldBack>,
        /// The longest pauses, in the order of their starts.
        pub pauses: Vec<Pause>,
        /// How many there were in all.
        pub pause_count: u64,
        /// For how long at least one worker was paused.
        pub holding_ms: u64,
        /// An estimate of the time that this added: that in which a core had nothing to do but paused work.
        pub lost_ms: u64,
        /// The most workers that there were at once, paused ones included.
        pub most_workers: u32,
        /// What that many of the largest workers would hold at their peaks together, with all else under the limit.
        pub unheld_peak_bytes: u64,
        /// What the paused workers held when the guard stopped the run.
        pub paused_at_stop_bytes: u64,
    }
}

impl Fit {
    /// Whether the run was any different for it.
    pub fn did_something(&self) -> bool {
        !self.held_back.is_empty() || !self.settings.is_empty()
    }
}

record! {
    /// An environment variable that makes a tool need less memory.
    pub struct LighterSetting {
        /// Its name.
        pub name: Text,
        /// Its value.
        pub value: Text,
        /// The limit from which it is not set.
        pub unset_from_bytes: u64,
    }
}

record! {
    /// The workers of one program that were paused.
    pub struct HeldBack {
        /// The program.
        pub name: Text,
        /// How many of them were.
        pub count: u32,
        /// The highest of their peaks.
        pub peak_bytes: u64,
    }
}

record! {
    /// One pause of one worker.
    pub struct Pause {
        /// Its pid.
        pub pid: u32,
        /// Its name.
        pub name: Text,
        /// When it was paused.
        pub from_ms: u64,
        /// When it was resumed, or last seen.
        pub to_ms: u64,
    }
}
