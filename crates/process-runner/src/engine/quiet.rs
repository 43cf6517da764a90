//! Notices when a command has gone quiet, and says what it is doing instead.

use super::{Engine, Host, Occasion};
use crate::options::Options;
use whykilled_diagnosis::evidence::{Ending, Stall};
use whykilled_diagnosis::units::millis;
use whykilled_observe::kernel;

/// The present silence.
#[derive(Default)]
pub(super) struct Quiet {
    since_ms: u64,
    /// What had been printed by then, where we can see it, and written at all, where we cannot.
    printed: u64,
    written: u64,
    /// How often this silence has been reported. The pause doubles each time.
    notices: u32,
    /// What the tree was doing when it was last asked. Dropped when output resumes, unless we are stopping it.
    pub stall: Option<Stall>,
}

impl Quiet {
    pub fn due_ms(&self, options: &Options) -> u64 {
        let pause_ms = options.stall_after.map_or(u64::MAX, millis).max(100);
        self.since_ms.saturating_add(pause_ms.saturating_mul(1 << self.notices.min(32)))
    }
}

impl Engine {
    /// Follows the output, and reports a silence that has lasted long enough.
    pub(super) fn watch_for_stall(&mut self, looked: bool, host: &mut dyn Host) {
        let now_ms = self.observer.now_ms();
        let is_due = now_ms >= self.quiet.due_ms(&self.options);
        let printed = self.outputs.progress();
        let needs_stand_in = self.outputs.has_unseen && self.options.stall_after.is_some() && (looked || is_due);
        let written = if needs_stand_in { self.bytes_written() } else { self.quiet.written };
        if (printed, written) != (self.quiet.printed, self.quiet.written) {
            let stall = self.quiet.stall.take().filter(|_| self.stopping.is_some());
            self.quiet = Quiet { since_ms: now_ms, printed, written, notices: 0, stall };
            self.pace.stir(now_ms);
        } else if is_due {
            self.quiet.notices += 1;
            if self.stopping.is_none() {
                self.sample(host);
                self.note_stall();
                let report = self.report(Ending::Running);
                self.outputs.say(&host.notice(&report, Occasion::Stall));
            }
        }
    }

    /// Output to a terminal cannot be seen, so any write by the tree counts as output.
    fn bytes_written(&self) -> u64 {
        let written = |pid: u32| kernel::field(&kernel::read_text(format!("/proc/{pid}/io"))?, "wchar");
        self.observer.tree.alive().take(64).filter_map(|member| written(member.pid)).fold(0, u64::wrapping_add)
    }

    /// Records what the tree is doing now.
    pub(super) fn note_stall(&mut self) {
        let is_known = !self.outputs.has_unseen || self.options.stall_after.is_some();
        let quiet_ms = is_known.then(|| self.observer.now_ms().saturating_sub(self.quiet.since_ms));
        self.quiet.stall = Some(self.observer.stall(quiet_ms));
    }
}
