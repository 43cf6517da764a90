//! Puts what the tracker knows into evidence.

use super::Tracker;
use super::tree::named;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use whykilled_diagnosis::evidence::{Ending, Evidence, Leftovers, Stop};
use whykilled_diagnosis::gap;
use whykilled_diagnosis::text::KnownSecrets;

impl Tracker {
    /// All that was observed of the command's run. The driver adds its command line, its signals and its output.
    /// Secrets in the processes' arguments are added to `secrets`, for that output.
    pub fn evidence(&self, ending: Ending, secrets: &mut KnownSecrets) -> Evidence {
        let (status, ended_ms) = self.root_ending.filter(|_| ending == Ending::Ended).unzip();
        let status = status.flatten().map(ExitStatus::from_raw);
        let mut evidence =
            self.observations(self.tree.root().map(|root| root.pid), ending, self.stop().cloned(), secrets);
        (evidence.exit_code, evidence.exit_signal) =
            (status.and_then(|status| status.code()), status.and_then(|status| status.signal()));
        evidence.elapsed_ms = ended_ms.or(evidence.elapsed_ms);
        let has_succeeded = status.is_some_and(|status| status.success()) && !self.is_stopping_tree();
        evidence.descendant_stops = self.descendant_stops();
        evidence.stall = self.quiet.stall.clone().filter(|_| !has_succeeded);
        if matches!(ending, Ending::Ended | Ending::Unkillable) {
            evidence.leftovers.running_count = self.tree.alive().count() as u32;
            evidence.leftovers.running = self.tree.alive().take(5).map(named).collect();
        }
        evidence
    }

    /// Whether the command has exited with 0, with no stop of ours and no OOM kill nearby.
    pub fn has_ended_cleanly(&self) -> bool {
        let has_stopped = self.stopping.is_some() || self.descendant_stops().is_some();
        matches!(self.root_ending, Some((Some(0), _))) && !has_stopped && self.memory.kills() == 0
    }

    /// For the sidecar: the same, of a first process that still runs.
    pub fn evidence_so_far(&self) -> Evidence {
        self.evidence_about(self.tree.root().map_or(0, |root| root.pid), Ending::Running, None)
    }

    /// All that was observed, as the run of the process `pid`.
    pub(super) fn evidence_about(&self, pid: u32, ending: Ending, stop: Option<Stop>) -> Evidence {
        let mut evidence = self.observations(Some(pid), ending, stop, &mut self.secrets.clone());
        focus(&mut evidence, pid);
        if self.tree.root().is_some_and(|root| root.pid != pid) {
            // The container's zombies, which may be long gone, say nothing about one child's death.
            evidence.leftovers = Leftovers::default();
        }
        evidence
    }

    pub(super) fn observations(
        &self,
        pid: Option<u32>,
        ending: Ending,
        stop: Option<Stop>,
        secrets: &mut KnownSecrets,
    ) -> Evidence {
        let date = jiff::Timestamp::from_millisecond(self.began_unix_ms.saturating_add_unsigned(self.now_ms));
        let last_stop = stop.clone().or_else(|| Some(self.descendant_stops()?.last));
        let wanted = last_stop.and_then(|stop| stop.largest_pid).or(pid);
        let mut evidence = Evidence {
            source: self.settings.source,
            subject: self.settings.subject.clone(),
            pid,
            observed_at: date.ok().map(|date| format!("{date:.0}").into()),
            elapsed_ms: Some(self.now_ms),
            ending,
            stop,
            processes: self.tree.evidence(wanted, secrets, &self.memory.others),
            fit: self.fit_evidence(secrets),
            kernel_log: self.kernel_log.clone().filter(|_| self.needs_kernel_log()),
            ..Evidence::default()
        };
        self.memory.add_evidence(&mut evidence, &self.surroundings);
        self.figures.add_evidence(&mut evidence, &self.tree, self.now_ms);
        self.other_limits.add_evidence(&mut evidence, &self.surroundings);
        if let Some(cgroup) = &mut evidence.cgroup {
            cgroup.neighbours = self.neighbours.evidence(&self.tree);
        }
        evidence.memory.budget_bytes = self.settings.budget_bytes;
        evidence.rlimits = evidence.root().map(|root| root.rlimits.clone()).unwrap_or_default();
        (evidence.leftovers.zombie_count, evidence.leftovers.zombie_parent) = self.tree.most_zombies.clone();
        let host = &mut evidence.host;
        (host.memory_bytes, host.guarded) = (self.surroundings.memory_bytes, self.settings.guard);
        (host.kubernetes, host.gvisor) = (self.surroundings.is_pod, self.surroundings.is_gvisor);
        if ending == Ending::CutOff {
            return evidence;
        }
        if self.kernel_log.is_none() {
            evidence
                .gaps
                .push(gap("/dev/kmsg", "the kernel log is not readable; it would name the victim of an OOM kill"));
        }
        if pid.is_some() && evidence.processes.is_empty() {
            evidence.gaps.push(gap("/proc", "no process could be read, so memory and descendants were not seen"));
        }
        evidence
    }
}

/// Makes `pid` the process that the evidence is about.
pub(super) fn focus(evidence: &mut Evidence, pid: u32) {
    evidence.pid = Some(pid);
    if let Some(process) = evidence.root().cloned() {
        (evidence.exit_code, evidence.exit_signal) = (process.exit_code, process.signal);
        (evidence.command, evidence.rlimits) = (process.command, process.rlimits);
        evidence.elapsed_ms = process.gone_ms.or(evidence.elapsed_ms);
    }
}
