//! Turns exits and rises of the OOM kill counter into exactly one report for each death.
//!
//! A child's death is held back for a moment. If the first process follows it, as in a group kill or when a
//! shell passes on 137, the two are one death.

use super::evidence::focus;
use super::group_kill::GroupKill;
use super::read_queue::Chore;
use super::stopping::Stopping;
use super::{Action, Death, Tracker};
use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use whykilled_diagnosis::evidence::{Ending, Evidence, OomKills, Stop};
use whykilled_diagnosis::{Cause, Report, Victim, diagnose, evidence_of, gap, tools};

/// How long a child's death is held back.
const HOLD_MS: u64 = 1000;
/// How long a killed process may take to end: it has to free its memory, perhaps under a CPU limit.
const DYING_MS: u64 = 5000;
/// How long the runtime gets to collect the first process, which on new kernels gives us its status.
const COLLECTING_MS: u64 = 200;
/// A first process that fails this soon after a child was killed for memory has failed because of it.
const AFTERMATH_MS: u64 = 5000;
const RECHECK_MS: u64 = 25;
/// Children that die by a signal are reported in bursts of at most this many, and then one each `REFILL_MS`.
const BURST: u64 = 20;
const REFILL_MS: u64 = 10_000;

/// A child that has ended, and is not yet counted.
struct Held {
    pid: u32,
    at_ms: u64,
    /// What it is counted as, unless it turns out to be the victim of a kill.
    cause: Cause,
    report: Option<Report>,
}

/// A child's death that has had its report.
#[derive(Clone, Copy)]
struct Reported {
    died_ms: u64,
    signal: Option<i32>,
    for_memory: bool,
}

impl Reported {
    /// Whether it is why the first process has now exited with `code`.
    fn explains(&self, code: i32, now_ms: u64) -> bool {
        self.signal == Some(code - 128) || (self.for_memory && now_ms <= self.died_ms + AFTERMATH_MS)
    }
}

#[derive(Default)]
pub(super) struct Deaths {
    /// Stops whose victims have ended, each with how many others it struck.
    pub unreported_stops: Vec<(Evidence, usize)>,
    /// The descendants that have ended since the kill counter was last read.
    ended: Vec<u32>,
    /// Set once the first process has had its report.
    is_done: bool,
    held: Vec<Held>,
    /// The latest victims that were reported, so that none is blamed twice.
    reported: VecDeque<u32>,
    last_reported: Option<Reported>,
    /// Set while there are kills to report: when the oldest was counted, and when to judge it.
    kills: Option<(u64, u64)>,
    /// The last group kill that the first process outlived.
    group_kill: Option<GroupKill>,
    /// Set when the first process has ended: whether the kill counter could still be read then.
    counted_to_the_end: Option<bool>,
    recheck_ms: Option<u64>,
    /// When the allowance for reports of children is full again.
    refilled_ms: u64,
    is_muted: bool,
}

impl Deaths {
    pub fn due_ms(&self) -> u64 {
        let held = self.held.first().map(|held| held.at_ms + HOLD_MS);
        self.recheck_ms.or(held).unwrap_or(u64::MAX)
    }

    fn is_reported(&self, pid: u32) -> bool {
        self.reported.contains(&pid)
    }

    fn remember(&mut self, report: &Report, now_ms: u64) {
        let victim = report.victim();
        self.reported.extend(victim.and_then(Victim::pid));
        self.reported.drain(..self.reported.len().saturating_sub(256));
        let died_ms = evidence_of(report).elapsed_ms.unwrap_or(now_ms);
        let for_memory = [Cause::OOM_KILL, Cause::MEMORY_GUARD].contains(report.cause());
        let signal = victim.and_then(Victim::signal).or(for_memory.then_some(libc::SIGKILL));
        self.last_reported = Some(Reported { died_ms, signal, for_memory });
    }

    /// Takes one report out of the allowance, if there is one left.
    fn may_speak(&mut self, now_ms: u64) -> bool {
        let refilled_ms = self.refilled_ms.max(now_ms) + REFILL_MS;
        let may = refilled_ms <= now_ms + BURST * REFILL_MS;
        if may {
            self.refilled_ms = refilled_ms;
        }
        may
    }
}

impl Tracker {
    /// Reads what the deaths since the last look will be judged by, while the cgroup is still there.
    pub(super) fn prepare_for_deaths(&mut self) {
        let ended = self.tree.take_ended();
        let root_has_just_ended = !self.is_running() && self.deaths.counted_to_the_end.is_none();
        if !self.is_sidecar() || (ended.is_empty() && !root_has_just_ended) {
            return;
        }
        // The counter rises before SIGKILL is sent, so after this read no kill of these is still to be counted.
        self.read_queue.add([Chore::Glance]);
        let has_failed = |pid: &u32| {
            self.tree.member(*pid).and_then(|member| member.status).is_some_and(|status| libc::WIFSIGNALED(status))
        };
        if root_has_just_ended || ended.iter().any(has_failed) {
            self.read_queue.add([Chore::Limits, Chore::KernelLog]);
        }
        self.deaths.ended.extend(ended);
    }

    /// Counts, holds back or reports each death. It is called when nothing is left to read.
    pub(super) fn settle_deaths(&mut self) {
        let is_watched = self.tree.root().is_some() && !self.is_starting();
        if !is_watched || self.deaths.is_done || (self.is_running() && self.is_racing()) {
            return;
        }
        if !self.is_running() {
            // The runtime removes a container's cgroup a moment after its death.
            self.deaths.counted_to_the_end.get_or_insert(!self.memory.lost_counter);
        }
        for (evidence, others) in std::mem::take(&mut self.deaths.unreported_stops) {
            self.report_stopped(&evidence, others);
        }
        for pid in std::mem::take(&mut self.deaths.ended) {
            self.note_death(pid);
        }
        self.deaths.is_done = !self.settle(self.read_queue.is_concluding);
    }

    /// Whether the first process has ended and had its report.
    pub fn is_done(&self) -> bool {
        self.deaths.is_done
    }

    fn root_pid(&self) -> u32 {
        self.tree.root().map_or(0, |root| root.pid)
    }

    fn announce(&mut self, death: Death) {
        self.actions.push(Action::Death(death));
    }

    /// A stop as the death of its largest victim, with the number of the others.
    pub(super) fn evidence_of_stop(&mut self, stopping: Stopping) -> (Evidence, usize) {
        self.deaths.reported.extend(&stopping.victims);
        let (stop, others) = (stopping.with_count(), stopping.victims.len().saturating_sub(1));
        let pid = stop.largest_pid.unwrap_or(0);
        let has_status = self.tree.member(pid).is_some_and(|victim| victim.status.is_some());
        (self.evidence_about(pid, if has_status { Ending::Ended } else { Ending::Failed }, Some(stop)), others)
    }

    fn report_stopped(&mut self, evidence: &Evidence, others: usize) {
        (0..others).for_each(|_| self.announce(Death::Counted(Cause::MEMORY_GUARD)));
        self.report_child(diagnose(evidence));
    }

    fn report_stop(&mut self) {
        if let Some((evidence, others)) = self.stopping.take().map(|stopping| self.evidence_of_stop(stopping)) {
            self.report_stopped(&evidence, others);
        }
    }

    fn note_death(&mut self, pid: u32) {
        if self.deaths.is_reported(pid)
            || self.stopping.as_ref().is_some_and(|stopping| stopping.victims.contains(&pid))
        {
            return;
        }
        let member = self.tree.member(pid);
        let is_provider = member.is_some_and(|member| tools::is_terraform_provider(member.name()));
        let status = member.and_then(|member| member.status).map(ExitStatus::from_raw);
        let (at_ms, has_kills) = (self.now_ms, self.memory.kills() > 0);
        let cause = match status.map(|status| status.signal().ok_or(status.success())) {
            None | Some(Ok(libc::SIGKILL)) if has_kills => {
                return self.deaths.held.push(Held { pid, at_ms, cause: Cause::UNKNOWN, report: None });
            }
            None => Cause::UNKNOWN,
            Some(Err(true)) => Cause::OK,
            // A child's exit code is an answer to its parent: `terraform plan` exits 2 when there are changes.
            Some(Err(false)) => Cause::PROGRAM_ERROR,
            // These are how a pipeline and Terraform end what they no longer need.
            Some(Ok(libc::SIGPIPE)) => Cause::OK,
            Some(Ok(libc::SIGKILL)) if is_provider => Cause::EXTERNAL_SIGNAL,
            Some(Ok(_)) => {
                // Judged now: among many short-lived processes it would soon be forgotten.
                let report = diagnose(&without_kills(self.evidence_about(pid, Ending::Ended, None)));
                let cause = report.cause().clone();
                let report = Some(report).filter(|report| report.exit().is_some() && self.deaths.held.len() < 32);
                return self.deaths.held.push(Held { pid, at_ms, cause, report });
            }
        };
        self.announce(Death::Counted(cause));
    }

    /// Reports what has been held back long enough, or everything `at_once`. Returns false if its life is over.
    fn settle(&mut self, at_once: bool) -> bool {
        let now_ms = self.now_ms;
        if self.memory.kills() > 0 {
            // In a group kill the first process is about to follow.
            self.deaths
                .kills
                .get_or_insert((now_ms, now_ms + if self.memory.kills_group() { DYING_MS } else { HOLD_MS }));
        }
        if !at_once && self.deaths.recheck_ms.is_some_and(|recheck_ms| now_ms < recheck_ms) {
            return true;
        }
        if !self.is_running() && (at_once || self.has_come_to_rest(now_ms)) {
            self.report_ending();
            return false;
        }
        if self.is_running() {
            self.settle_children(if at_once { u64::MAX } else { now_ms });
        }
        self.deaths.recheck_ms = (!self.is_calm()).then_some(now_ms + RECHECK_MS);
        if !self.is_calm() {
            self.pace.hurry(now_ms, RECHECK_MS.max(self.pace.cost_times(10)));
        }
        true
    }

    fn has_come_to_rest(&self, now_ms: u64) -> bool {
        let root = self.tree.root();
        let waited_ms = now_ms.saturating_sub(root.and_then(|root| root.gone_ms).unwrap_or(0));
        let awaits_status = root.is_some_and(|root| root.status.is_none()) && self.tree.contains(self.root_pid());
        let patience_ms = match (self.tree.alive().next().is_none(), self.memory.kills()) {
            (true, _) if !awaits_status => 0,
            // The kernel's victim may be the last of its group to go.
            (false, 1..) => DYING_MS,
            _ => COLLECTING_MS,
        };
        waited_ms >= patience_ms
    }

    fn settle_children(&mut self, now_ms: u64) {
        let is_ripe = |at_ms: u64| now_ms >= at_ms + HOLD_MS;
        if self.victims_gone_ms().is_some_and(is_ripe) || now_ms == u64::MAX {
            self.report_stop();
        }
        if self.deaths.kills.is_some_and(|(_, judge_ms)| now_ms >= judge_ms) {
            self.report_kills(now_ms, true);
        }
        let kills_since_ms = self.deaths.kills.map(|(counted_ms, _)| counted_ms.saturating_sub(HOLD_MS));
        let is_settled = |held: &mut Held| {
            is_ripe(held.at_ms)
                && (held.report.is_some() || kills_since_ms.is_none_or(|since_ms| held.at_ms < since_ms))
        };
        for held in self.deaths.held.extract_if(.., is_settled).collect::<Vec<Held>>() {
            self.release(held);
        }
    }

    fn release(&mut self, held: Held) {
        let now_ms = self.now_ms;
        match held.report {
            _ if self.deaths.is_reported(held.pid) => {}
            Some(report) if self.deaths.may_speak(now_ms) => self.report_child(report),
            report => {
                self.announce(Death::Counted(held.cause));
                if report.is_some() && !std::mem::replace(&mut self.deaths.is_muted, true) {
                    self.announce(Death::TooMany { every_ms: REFILL_MS });
                }
            }
        }
    }

    fn report_child(&mut self, report: Report) {
        self.deaths.remember(&report, self.now_ms);
        self.announce(Death::Child(Box::new(report)));
    }

    /// The evidence of the first process's run, without the victims that have been reported.
    fn fresh_evidence(&self, ending: Ending, stop: Option<Stop>) -> Evidence {
        let mut evidence = self.evidence_about(self.root_pid(), ending, stop);
        evidence.processes.retain(|process| process.gone_ms.is_none() || !self.deaths.is_reported(process.pid));
        evidence
    }

    /// Reports each kill that was counted at least `HOLD_MS` before `now_ms`, as the death of its victim.
    /// A kill whose victim was not seen is reported only `with_unseen`.
    fn report_kills(&mut self, now_ms: u64, with_unseen: bool) {
        let mut evidence = self.fresh_evidence(Ending::Failed, None);
        let Some(kills) = evidence.oom_kills.clone() else { return };
        (evidence.exit_code, evidence.exit_signal) = (None, None);
        // How the first process ended is judged apart.
        evidence.processes.retain(|process| process.pid != self.root_pid() || process.gone_ms.is_none());
        for rise in &kills.rises {
            let age_ms = now_ms.saturating_sub(rise.by_ms);
            evidence.oom_kills = Some(OomKills { total: rise.count, rises: vec![rise.clone()], ..kills.clone() });
            let is_echo = self.deaths.group_kill.is_some_and(|kill| kill.is_just_before(rise));
            let events = if self.memory.kills_group() { u64::from(!is_echo) } else { rise.count.min(32) };
            for index in 0..events {
                let mut own = up_to_first_logged(evidence.clone());
                let report = diagnose(&own);
                let is_ours = *report.cause() == Cause::OOM_KILL;
                let victim = report.victim().and_then(Victim::pid).filter(|_| is_ours);
                let process = victim.and_then(|pid| evidence.process(pid));
                let has_died = process.is_some_and(|each| each.gone_ms.is_some());
                if index == 0 && age_ms < if has_died { HOLD_MS } else { DYING_MS } {
                    // Its victim may still be dying. Looking is dear, so the next look is a little later.
                    self.deaths.kills = Some((rise.by_ms, now_ms + HOLD_MS / 4));
                    return;
                }
                if self.memory.kills_group() {
                    if self.deaths.group_kill.is_some_and(|kill| kill.accounts_for(rise, process)) {
                        break;
                    }
                    self.deaths.group_kill = Some(GroupKill::new(rise, process));
                }
                match victim.filter(|pid| *pid != self.root_pid() && evidence.process(*pid).is_some()) {
                    Some(pid) => {
                        focus(&mut own, pid);
                        own.ending = if own.exit_signal.is_some() { Ending::Ended } else { Ending::Failed };
                        self.report_child(diagnose(&own));
                        evidence.processes.retain(|process| process.pid != pid);
                    }
                    None if is_ours && victim.is_none() && with_unseen => self.report_child(report),
                    None => break,
                }
            }
            self.memory.forget_kills(rise.by_ms);
            if self.memory.kills() == 0 {
                self.figures.forget_strike();
            }
        }
        self.deaths.kills = None;
    }

    /// Reports how the first process ended, and the deaths before it that were not the same event.
    fn report_ending(&mut self) {
        let now_ms = self.now_ms;
        let mut report = self.judge_ending();
        let is_kill = *report.cause() == Cause::OOM_KILL;
        if is_kill {
            self.deaths.reported.extend(report.victim().and_then(Victim::pid));
        }
        // Without a group kill, each count is a death of its own.
        let is_one_kill = is_kill && (self.memory.kills_group() || self.memory.kills() == 1);
        if self.memory.kills() > 0 && !is_one_kill {
            self.report_kills(u64::MAX, !is_kill);
        }
        if !is_kill && *report.cause() != Cause::MEMORY_GUARD {
            self.report_stop();
            report = self.judge_ending();
        }
        let victim = report.victim().and_then(Victim::pid);
        for mut held in std::mem::take(&mut self.deaths.held) {
            let is_bystander = is_kill && held.report.is_none();
            // When a container ends, the runtime kills what is left of it.
            held.report.take_if(|_| held.cause == Cause::EXTERNAL_SIGNAL && *report.cause() != Cause::OK);
            if !is_bystander && victim != Some(held.pid) {
                self.release(held);
            }
        }

        let code = report.exit().and_then(|exit| exit.code()).filter(|_| *report.cause() == Cause::PROGRAM_ERROR);
        let aftermath = code.zip(self.deaths.last_reported).filter(|(code, last)| last.explains(*code, now_ms));
        self.announce(match aftermath {
            Some((code, Reported { died_ms, .. })) => {
                let report = Box::new(diagnose(&Evidence { oom_kills: None, ..evidence_of(&report).clone() }));
                Death::Aftermath { report, code, later_ms: now_ms.saturating_sub(died_ms) }
            }
            None => Death::FirstProcess(Box::new(report)),
        });
    }

    fn judge_ending(&self) -> Report {
        let has_kills = self.memory.kills() > 0;
        let succeeded = self.tree.root().is_some_and(|root| root.status == Some(0));
        // If the kernel struck all the same, the guard came too late.
        let stop = self.stop().filter(|_| !has_kills && !succeeded).cloned();
        let mut evidence = self.fresh_evidence(Ending::Ended, stop);
        if !has_kills {
            evidence = without_kills(evidence);
            if self.deaths.counted_to_the_end == Some(false) || self.settings.is_starting {
                evidence.oom_kills = None;
                evidence.gaps.push(gap("cgroup", "it was removed before its last counters could be read"));
            }
        }
        if evidence.exit_code.is_some() || evidence.exit_signal.is_some() {
            return diagnose(&evidence);
        }
        evidence.gaps.push(gap(
            "exit status",
            "before Linux 6.15 only the same user can read it, and only until the parent collects it. For a pod, \
             `kubectl whykilled pod NAME` has it",
        ));
        let as_failure = diagnose(&Evidence { ending: Ending::Failed, ..evidence.clone() });
        if *as_failure.cause() == Cause::OOM_KILL { as_failure } else { diagnose(&evidence) }
    }
}

/// For a death that no OOM kill explains. The kernel log would then add nothing either.
fn without_kills(mut evidence: Evidence) -> Evidence {
    if let Some(kills) = &mut evidence.oom_kills {
        (kills.total, kills.rises) = (0, Vec::new());
        evidence.gaps.retain(|gap| gap.source() != "/dev/kmsg");
    }
    evidence.kernel_log = None;
    evidence
}

/// The rules take the kernel's latest record that names a process. Kills are reported oldest first.
pub(super) fn up_to_first_logged(mut evidence: Evidence) -> Evidence {
    let records = evidence.kernel_log.iter().flat_map(|log| &log.kills);
    let first = records.map(|record| record.victim.pid).position(|pid| evidence.process(pid).is_some());
    if let Some((log, first)) = evidence.kernel_log.as_mut().zip(first) {
        log.kills.truncate(first + 1);
    }
    evidence
}
