//! Notices when a command has gone quiet, and says what it is doing instead.

use super::{Action, Settings, Tracker};
use whykilled_diagnosis::evidence::{Stall, Wait};

/// The present silence.
#[derive(Default)]
pub(super) struct Quiet {
    /// Where output cannot be seen, as on a terminal, any write by the tree counts as output.
    pub sees_output: bool,
    /// What the tree was doing when it was last asked. Dropped when output resumes, unless we are stopping it.
    pub stall: Option<Stall>,
    since_ms: u64,
    printed: u64,
    written: u64,
    /// How often this silence has been reported. The pause doubles each time.
    notices: u32,
}

impl Quiet {
    pub fn due_ms(&self, settings: &Settings) -> u64 {
        let pause_ms = settings.stall_after_ms.unwrap_or(u64::MAX).max(100);
        self.since_ms.saturating_add(pause_ms.saturating_mul(1 << self.notices.min(32)))
    }

    /// Takes either count, and returns whether it ends the silence.
    pub fn hear(&mut self, printed: Option<u64>, written: Option<u64>, now_ms: u64, is_stopping: bool) -> bool {
        let (printed, written) = (printed.unwrap_or(self.printed), written.unwrap_or(self.written));
        let has_spoken = (printed, written) != (self.printed, self.written);
        if has_spoken {
            let stall = self.stall.take().filter(|_| is_stopping);
            *self = Quiet { since_ms: now_ms, printed, written, notices: 0, stall, sees_output: self.sees_output };
        }
        has_spoken
    }
}

impl Tracker {
    pub(super) fn absorb_waits(&mut self, waits: &[(u32, Wait, Option<String>)]) {
        let is_known = !self.is_sidecar() && (self.quiet.sees_output || self.settings.stall_after_ms.is_some());
        let quiet_ms = is_known.then(|| self.now_ms.saturating_sub(self.quiet.since_ms));
        self.quiet.stall = Some(Stall { quiet_ms, ..self.figures.stall(&self.tree, waits, self.now_ms) });
        if !self.keep_timeout() && self.now_ms >= self.quiet.due_ms(&self.settings) {
            self.quiet.notices += 1;
            self.actions.push(Action::Stalled);
        }
    }

    /// What the processes were doing at the last [`Event::Inspect`](super::Event::Inspect).
    pub fn take_stall(&mut self) -> Option<Stall> {
        self.quiet.stall.take()
    }
}
