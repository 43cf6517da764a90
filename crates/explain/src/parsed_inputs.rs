//! Everything that the inputs held, and the reports that come of joining it.

use crate::log_evidence::Log;
use crate::memory_budget::Allowance;
use crate::refusal::Refusal;
use std::collections::{HashSet, VecDeque};
use whykilled_diagnosis::evidence::{Ending, Evidence, OomRecord, Source};
use whykilled_diagnosis::signs::MOST_KILLS;
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::{Cause, Gap, Report, diagnose, gap};
use whykilled_k8s::{Owners, Saved, place_of_kill, worst_first};

/// Of the kills or the reports in logs, the latest so many are kept, so that memory stays bounded.
const MOST_KEPT: usize = MOST_KILLS;
/// How far back the first victim of a group kill is looked for.
const GROUP_REACH: usize = 16;

/// The latest items of a stream, and a count of the others.
pub(crate) struct Latest<T> {
    items: VecDeque<T>,
    most: usize,
    dropped: u64,
}

impl<T> Default for Latest<T> {
    fn default() -> Self {
        Latest { items: VecDeque::new(), most: MOST_KEPT, dropped: 0 }
    }
}

impl<T> Latest<T> {
    pub(crate) fn push(&mut self, item: T) {
        if self.items.len() >= self.most {
            self.items.pop_front();
            self.dropped += 1;
        }
        self.items.push_back(item);
    }
}

fn loss(what: &str, dropped: u64) -> Option<String> {
    (dropped > 0)
        .then(|| format!("only the last {MOST_KEPT} {what} are explained; {dropped} earlier ones are left out"))
}

/// What all the inputs so far held.
#[derive(Default)]
pub struct ParsedInputs {
    pub(crate) saved: Saved,
    /// From state dirs.
    reports: Vec<Report>,
    pub(crate) logged_reports: Latest<Report>,
    kernel_kills: Latest<OomRecord>,
    pub(crate) logs: Vec<Log>,
    pub(crate) allowance: Allowance,
    /// What the inputs lack. Any report may be the poorer for it.
    pub(crate) gaps: Vec<Gap>,
    /// Faults that the user can mend. They are gaps too, and are easily overlooked there.
    pub(crate) damage: Vec<String>,
}

/// What came of the inputs.
pub struct Explanation {
    /// The worst first.
    pub reports: Vec<Report>,
    /// What the user should know about the inputs.
    pub warnings: Vec<String>,
    /// Tells which of the reports are on replicas of one workload.
    pub owners: Owners,
}

impl ParsedInputs {
    /// One that drops no report, however many there are.
    pub(crate) fn keeping_every_report() -> ParsedInputs {
        ParsedInputs { logged_reports: Latest { most: usize::MAX, ..Latest::default() }, ..ParsedInputs::default() }
    }

    pub(crate) fn keeps_every_report(&self) -> bool {
        self.logged_reports.most == usize::MAX
    }

    /// Adds the reports of a state dir.
    ///
    /// # Errors
    ///
    /// If there are none.
    pub fn add_stored(&mut self, reports: Vec<Report>) -> Result<(), Refusal> {
        let result = if reports.is_empty() { Err(Refusal::NoStateDir) } else { Ok(()) };
        self.reports.extend(reports);
        result
    }

    /// Our own reports, as they were written.
    pub(crate) fn into_own_reports(self) -> Vec<Report> {
        self.reports.into_iter().chain(self.logged_reports.items).collect()
    }

    pub(crate) fn add_gap(&mut self, source: &str, summary: &str) {
        let gap = gap(source, summary);
        if !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }

    pub(crate) fn add_kernel_kill(&mut self, record: OomRecord) {
        let kills = &mut self.kernel_kills.items;
        let is_repeat = |earlier: &OomRecord| earlier.victim == record.victim;
        match kills.iter().rev().take(GROUP_REACH).position(is_repeat).map(|back| kills.len() - 1 - back) {
            // After `grep "Killed process"`, all that shows a group kill is its first victim coming again.
            Some(first)
                if record.victim_cgroup.is_none() && kills.range(first..).all(|kill| kill.victim_cgroup.is_none()) =>
            {
                let bystanders: Vec<_> = kills.drain(first + 1..).map(|kill| kill.victim).collect();
                kills[first].bystanders.extend(bystanders);
                kills[first].bystanders.truncate(4 * GROUP_REACH);
            }
            _ => self.kernel_kills.push(record),
        }
    }

    /// Joins what belongs together, and judges it.
    pub fn explain(self) -> Explanation {
        let losses =
            [loss("kernel kills", self.kernel_kills.dropped), loss("logged reports", self.logged_reports.dropped)];
        let mut warnings: Vec<String> = losses.into_iter().flatten().chain(self.damage).collect();
        let gaps = self.gaps;
        let judge = |mut evidence: Evidence| {
            evidence.gaps.extend_from_slice(&gaps);
            diagnose(&evidence)
        };
        let secrets = if self.logs.is_empty() { Default::default() } else { self.saved.secrets() };

        let owners = self.saved.owners();
        let mut kills = Vec::from(self.kernel_kills.items);
        let mut reports = self.saved.diagnose(&mut kills, &gaps);
        worst_first(&mut reports);
        let healthy = reports.split_off(reports.partition_point(|report| *report.cause() != Cause::OK));
        reports.extend(kills.into_iter().map(from_kernel).map(judge));
        reports.extend(self.reports.into_iter().chain(self.logged_reports.items));

        let recorded: HashSet<Cause> = reports.iter().map(|report| report.cause().clone()).collect();
        let mut runs = Vec::new();
        for log in self.logs {
            let (has_record, has_object) = (log.has_record, log.has_object);
            let told = log.into_evidence(&secrets);
            warnings.extend(loss("kills", told.forgotten_kills));
            // A record or a status says more of the same death than a line does.
            let mut known = if has_object { recorded.clone() } else { HashSet::new() };
            let kills: Vec<Report> =
                told.kills.into_iter().map(judge).filter(|kill| !is_echo(kill, &known, false)).collect();
            known.extend(kills.iter().map(|kill| kill.cause().clone()));
            let has_record = has_record || kills.iter().any(|kill| *kill.cause() != Cause::UNKNOWN);
            reports.extend(kills);
            let run = judge(told.of_run);
            let is_new = told.fails_anew && *run.cause() == Cause::PROGRAM_ERROR;
            if is_new || !is_echo(&run, &known, has_record) {
                runs.push((told.has_sign || is_new, run));
            }
        }
        let has_other_answer = !reports.is_empty() || !healthy.is_empty() || runs.iter().any(|(has_sign, _)| *has_sign);
        reports.extend(runs.into_iter().filter(|(has_sign, _)| *has_sign || !has_other_answer).map(|(_, run)| run));
        reports.extend(healthy);
        let unshown = gaps
            .iter()
            .filter(|gap| !reports.iter().any(|report| *report.cause() != Cause::OK && report.gaps().contains(gap)));
        for warning in unshown.map(|gap| format!("{}: {}", gap.source(), gap.summary())) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        Explanation { reports, warnings, owners }
    }
}

pub(crate) fn from_kernel(record: OomRecord) -> Evidence {
    let place = place_of_kill(&record);
    let container = place.container_id.map(|id| format!("container {}", &id[..12]));
    let mut evidence = Evidence { source: Source::Log, ending: Ending::Failed, ..Evidence::default() };
    evidence.host.kubernetes = place.pod_uid.is_some();
    let cgroup =
        || record.victim_cgroup.as_ref().filter(|path| path.as_str() != "/").map(|path| format!("cgroup {path}"));
    let subject = match (container, place.pod_uid) {
        (Some(container), Some(uid)) => Some(format!("{container} of the pod with UID {uid}")),
        (container, uid) => container.or(uid.map(|uid| format!("the pod with UID {uid}"))).or_else(cgroup),
    };
    evidence.subject = subject.map(|subject| Text::line(&subject));
    evidence.add_kill(record);
    evidence
}

/// Whether a report from a log's words adds nothing to the `known` causes of the same input.
fn is_echo(report: &Report, known: &HashSet<Cause>, has_record: bool) -> bool {
    // Beside the killer's own record, the victims' complaints are only its effect.
    let effects =
        [Cause::UNKNOWN, Cause::OOM_KILL, Cause::PROGRAM_ERROR, Cause::ALLOCATION_FAILED, Cause::EXTERNAL_SIGNAL];
    let cause = report.cause();
    known.contains(cause) || (*cause == Cause::UNKNOWN && !known.is_empty()) || (has_record && effects.contains(cause))
}
