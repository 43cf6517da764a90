//! For the wrapper: a report of each descendant that is killed for memory, while the command goes on.
//!
//! A loss is held back for a moment, so that a command which fails because of it gets one report and not two. Nothing
//! is forgotten for having been told: the report of the whole run still has it.

use super::evidence::focus;
use super::stopping::Stopping;
use super::tree::named;
use super::{Action, Tracker};
use whykilled_diagnosis::evidence::{
    CounterRise, DescendantStops, Ending, Evidence, Holder, Leftovers, MemoryCgroup, OomKills, Source, Stop,
};
use whykilled_diagnosis::text::KnownSecrets;
use whykilled_diagnosis::{Cause, Report, Victim, diagnose, tools};

/// How long a loss is held back.
const HOLD_MS: u64 = 500;
/// How long a killed process may take to end.
const DYING_MS: u64 = 5000;
/// How often a stop that is under way is looked at, and how often a kill whose victim is not known yet.
const STOP_CHECK_MS: u64 = 25;
const KILL_CHECK_MS: u64 = 250;

/// A stop whose victims have ended.
#[derive(Clone)]
struct Stopped {
    stop: Stop,
    ended_ms: u64,
    holders: Vec<Holder>,
}

#[derive(Default)]
pub(super) struct DescendantKills {
    untold_stops: Vec<Stopped>,
    stops: Option<DescendantStops>,
    /// The kills that were counted by then have been judged.
    judged_ms: Option<u64>,
    /// The cgroups' counters at that time, and the highest RSS of any process.
    judged_cgroup: Option<MemoryCgroup>,
    judged_spike_bytes: Option<u64>,
    /// The latest victims that were told of, so that none is blamed twice.
    told: Vec<u32>,
    check_at_ms: u64,
}

impl Tracker {
    fn unjudged_rises(&self) -> impl Iterator<Item = &CounterRise> {
        self.memory.rises().iter().filter(|rise| Some(rise.by_ms) > self.descendant_kills.judged_ms)
    }

    /// Whether the driver has been given every loss that there has been.
    pub fn has_told_losses(&self) -> bool {
        self.descendant_kills.untold_stops.is_empty()
            && !self.is_stopping_descendants()
            && self.unjudged_rises().next().is_none()
    }

    fn first_ripe_ms(&self) -> Option<u64> {
        let stop_ms = self.descendant_kills.untold_stops.first().map(|stopped| stopped.ended_ms);
        let kill_ms = self.unjudged_rises().next().map(|rise| rise.by_ms);
        Some(stop_ms.into_iter().chain(kill_ms).min()? + HOLD_MS)
    }

    pub(super) fn losses_due_ms(&self) -> u64 {
        if self.settings.source != Source::Run || self.root_ending.is_some() || self.is_stopping_tree() {
            return u64::MAX;
        }
        let due_ms = if self.is_stopping_descendants() { Some(0) } else { self.first_ripe_ms() };
        due_ms.map_or(u64::MAX, |due_ms| due_ms.max(self.descendant_kills.check_at_ms))
    }

    /// It is called when nothing is left to read.
    pub(super) fn settle_losses(&mut self) {
        let now_ms = self.now_ms;
        if now_ms < self.losses_due_ms() {
            return;
        }
        self.descendant_kills.check_at_ms = now_ms + STOP_CHECK_MS;
        if self.have_victims_freed_memory() {
            self.retire_descendant_stop();
        } else if self.is_stopping_descendants() {
            self.pace.hurry(now_ms, STOP_CHECK_MS.max(self.pace.cost_times(10)));
        }
        if self.first_ripe_ms().is_some_and(|ripe_ms| now_ms >= ripe_ms) && !self.is_racing() && !self.is_at_brink() {
            self.actions.push(Action::Lost);
        }
    }

    /// Moves a stop of descendants out of the way, so that another stop can begin.
    pub(super) fn retire_descendant_stop(&mut self) {
        let ended_ms = self.victims_gone_ms().filter(|gone_ms| *gone_ms > 0).unwrap_or(self.now_ms);
        let Some(stopping) = self.stopping.take_if(|stopping| !stopping.victims.is_empty()) else { return };
        self.descendant_kills.stops = Some(self.stops_with(&stopping));
        let holders = self.figures.holders_at_strike();
        self.descendant_kills.untold_stops.push(Stopped { stop: stopping.with_count(), ended_ms, holders });
    }

    fn stops_with(&self, latest: &Stopping) -> DescendantStops {
        let earlier = self.descendant_kills.stops.as_ref().map_or(0, |stops| stops.count);
        DescendantStops { count: earlier.saturating_add(1), last: latest.with_count() }
    }

    /// What the guard has stopped short of the whole tree.
    pub(super) fn descendant_stops(&self) -> Option<DescendantStops> {
        let under_way = self.stopping.as_ref().filter(|_| self.is_stopping_descendants());
        under_way.map(|stopping| self.stops_with(stopping)).or_else(|| self.descendant_kills.stops.clone())
    }

    /// The answer to [`Action::Lost`]: a report of each loss that has been held back long enough.
    pub fn take_losses(&mut self, secrets: &KnownSecrets) -> Vec<Report> {
        let is_ripe =
            self.descendant_kills.untold_stops.first().is_some_and(|first| self.now_ms >= first.ended_ms + HOLD_MS);
        let mut reports = if is_ripe { self.untold_jobs(secrets).iter().map(diagnose).collect() } else { Vec::new() };
        loop {
            let Some(rise) = self.unjudged_rises().next().filter(|rise| self.now_ms >= rise.by_ms + HOLD_MS).cloned()
            else {
                break;
            };
            let Some(kills) = self.report_rise(&rise, secrets) else {
                self.descendant_kills.check_at_ms = self.now_ms + KILL_CHECK_MS;
                break;
            };
            reports.extend(kills);
        }
        if self.has_told_losses() {
            self.tree.clear_suspects_but(self.descendant_kills.told.last().copied());
        }
        reports
    }

    /// The reports that were still held back when the command ended. That of the whole run tells of the last stop.
    pub fn take_last_losses(&mut self, secrets: &KnownSecrets) -> Vec<Report> {
        self.retire_descendant_stop();
        let last = self.descendant_kills.untold_stops.last().cloned();
        let mut jobs = self.untold_jobs(secrets);
        jobs.pop();
        self.descendant_kills.untold_stops.extend(last);
        jobs.iter().map(diagnose).collect()
    }

    fn note_told(&mut self, pid: Option<u32>) {
        let told = &mut self.descendant_kills.told;
        told.extend(pid);
        told.drain(..told.len().saturating_sub(256));
    }

    fn so_far(&self, stop: Option<Stop>, secrets: &KnownSecrets) -> Evidence {
        let root = self.tree.root();
        let evidence = self.observations(root.map(|root| root.pid), Ending::Failed, stop, &mut secrets.clone());
        Evidence { survivor: root.map(named), leftovers: Leftovers::default(), ..evidence }
    }

    /// The workers of one build may be stopped one after another. That is one loss. The job stopped last comes last.
    fn untold_jobs(&mut self, secrets: &KnownSecrets) -> Vec<Evidence> {
        let mut jobs: Vec<Evidence> = Vec::new();
        for Stopped { stop, holders, .. } in std::mem::take(&mut self.descendant_kills.untold_stops) {
            let (victim, at_ms, count) = (stop.largest_pid, stop.at_ms, 1 + stop.others_stopped.unwrap_or(0));
            self.note_told(victim);
            let mut evidence = self.so_far(Some(stop), secrets);
            (evidence.memory.at_end, evidence.kernel_log) = (holders, None);
            evidence.oom_kills.iter_mut().for_each(|kills| (kills.total, kills.rises) = (0, Vec::new()));
            let evidence = as_run_of_its_job(evidence, victim, at_ms);
            let earlier = jobs.iter().position(|job| is_same_job(job, &evidence)).map(|place| jobs.remove(place));
            jobs.push(earlier.map_or(evidence, |mut job| {
                job.stop.iter_mut().for_each(|first| *first.others_stopped.get_or_insert(0) += count);
                job
            }));
        }
        jobs
    }

    /// The reports of those kills in `rise` that were ours. `None` while a victim may still be dying.
    fn report_rise(&mut self, rise: &CounterRise, secrets: &KnownSecrets) -> Option<Vec<Report>> {
        let whole = self.so_far(None, secrets);
        let mut reports = Vec::new();
        for _ in 0..if self.memory.kills_group() { 1 } else { rise.count.min(32) } {
            let evidence = self.descendant_kills.only_news(whole.clone(), rise);
            // Told that the command failed, the rules would take a small process that vanished for the victim.
            let running = diagnose(&Evidence { ending: Ending::Running, ..evidence.clone() });
            let is_ours = running.findings().iter().any(|finding| *finding.code() == Cause::OOM_KILL);
            let victim = diagnose(&evidence).victim().and_then(Victim::pid).filter(|_| is_ours);
            let has_died = victim.and_then(|pid| evidence.process(pid)).is_some_and(|each| each.gone_ms.is_some());
            if reports.is_empty() && !has_died && self.now_ms < rise.by_ms + DYING_MS {
                return None;
            }
            if !is_ours || victim == whole.pid || (victim.is_none() && !reports.is_empty()) {
                break;
            }
            self.note_told(victim);
            reports.push(diagnose(&as_run_of_its_job(evidence, victim, rise.by_ms)));
        }
        self.descendant_kills.judged_ms = Some(rise.by_ms);
        if self.unjudged_rises().next().is_none() {
            self.descendant_kills.judged_cgroup = whole.cgroup;
        }
        self.descendant_kills.judged_spike_bytes = whole.memory.largest_rss_bytes;
        reports.retain(|report| *report.cause() == Cause::OOM_KILL);
        Some(reports)
    }
}

impl DescendantKills {
    /// Leaves out what belongs to earlier kills, which may have had another victim and another limit.
    fn only_news(&self, mut evidence: Evidence, rise: &CounterRise) -> Evidence {
        evidence.oom_kills =
            evidence.oom_kills.map(|kills| OomKills { total: rise.count, rises: vec![rise.clone()], ..kills });
        evidence.processes.retain(|process| process.gone_ms.is_none() || !self.told.contains(&process.pid));
        evidence.memory.largest_rss_bytes.take_if(|bytes| Some(*bytes) == self.judged_spike_bytes);
        if let Some(log) = &mut evidence.kernel_log {
            log.kills.retain(|record| !self.told.contains(&record.victim.pid));
        }
        if let Some((now, then)) = evidence.cgroup.as_mut().zip(self.judged_cgroup.as_ref()) {
            let since = |now: Option<u64>, then: Option<u64>| Some(now?.saturating_sub(then.unwrap_or(0)));
            for (now, then) in now.levels.iter_mut().zip(&then.levels) {
                (now.ooms, now.limit_hits) = (since(now.ooms, then.ooms), since(now.limit_hits, then.limit_hits));
            }
            now.ooms_below = since(now.ooms_below, then.ooms_below).filter(|count| *count > 0);
        }
        super::deaths::up_to_first_logged(evidence)
    }
}

/// Whether two stops struck one job, or workers of one name and parent that ran side by side.
fn is_same_job(earlier: &Evidence, later: &Evidence) -> bool {
    let are_fellows = earlier.root().zip(later.root()).is_some_and(|(one, other)| {
        let overlapped = earlier.stop.as_ref().is_some_and(|stop| other.first_seen_ms < stop.at_ms);
        overlapped && !tools::is_job(one) && (&one.name, one.parent_pid) == (&other.name, other.parent_pid)
    });
    earlier.pid == later.pid || are_fellows
}

/// Makes the evidence that of the victim's job, such as the pip that started a compiler, from its start to the kill.
fn as_run_of_its_job(mut evidence: Evidence, victim: Option<u32>, killed_ms: u64) -> Evidence {
    let Some(victim) = victim.and_then(|pid| evidence.process(pid)) else { return evidence };
    // The bound guards against a loop of reused pids.
    let line = std::iter::successors(Some(victim), |child| evidence.process(child.parent_pid?)).take(32);
    let job = line.take_while(|each| Some(each.pid) != evidence.pid).find(|each| tools::is_job(each)).unwrap_or(victim);
    let (pid, started_ms) = (job.pid, job.first_seen_ms);
    focus(&mut evidence, pid);
    evidence.exit_code.take_if(|code| *code == 0);
    if evidence.exit_code.is_some() || evidence.exit_signal.is_some() {
        evidence.ending = Ending::Ended;
    }
    let timeline = &mut evidence.memory.timeline;
    timeline.retain(|sample| sample.at_ms <= killed_ms);
    timeline.drain(..timeline.iter().rposition(|sample| sample.at_ms < started_ms).unwrap_or(0));
    evidence
}
