//! Everything that the inputs held, and the reports that come of joining it.

use super::log::LogText;
use std::collections::VecDeque;
use whykilled_diagnosis::internal::evidence::{Ending, Evidence, OomRecord, ReportedKill, Source};
use whykilled_diagnosis::internal::text::Text;
use whykilled_diagnosis::internal::{diagnose, gap};
use whykilled_diagnosis::{Cause, Gap, Report};
use whykilled_k8s::internal::{Saved, place_of_kill, worst_first};

/// Of the kills or the reports in logs, the latest so many are kept, so that memory stays bounded.
const MOST_KEPT: usize = 500;
/// How far back the first victim of a group kill is looked for.
const GROUP_REACH: usize = 16;

/// The latest items of a stream, and a count of the others.
pub(super) struct Latest<T> {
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
    pub(super) fn push(&mut self, item: T) {
        if self.items.len() >= self.most {
            self.items.pop_front();
            self.dropped += 1;
        }
        self.items.push_back(item);
    }

    fn loss(&self, what: &str) -> Option<String> {
        (self.dropped > 0).then(|| {
            format!("only the last {MOST_KEPT} {what} are explained; {} earlier ones are left out", self.dropped)
        })
    }
}

#[derive(Default)]
pub(super) struct Found {
    pub(super) saved: Saved,
    /// From state dirs.
    pub(super) reports: Vec<Report>,
    pub(super) logged_reports: Latest<Report>,
    kernel_kills: Latest<OomRecord>,
    pub(super) daemon_kills: Latest<ReportedKill>,
    /// Each log's text, with what to call its run.
    pub(super) logs: Vec<(String, LogText)>,
    /// What the inputs lack. Any report may be the poorer for it.
    pub(super) gaps: Vec<Gap>,
}

/// The reports, the worst first, and what the user should know about the inputs.
pub(super) struct Explanation {
    pub(super) reports: Vec<Report>,
    pub(super) warnings: Vec<String>,
}

impl Found {
    /// One that drops no report, however many there are.
    pub(super) fn keeping_every_report() -> Found {
        Found { logged_reports: Latest { most: usize::MAX, ..Latest::default() }, ..Found::default() }
    }

    /// Our own reports, as they were written.
    pub(super) fn into_own_reports(self) -> Vec<Report> {
        self.reports.into_iter().chain(self.logged_reports.items).collect()
    }

    pub(super) fn add_gap(&mut self, source: &str, summary: &str) {
        let gap = gap(source, summary);
        if !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }

    pub(super) fn add_kernel_kill(&mut self, record: OomRecord) {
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

    pub(super) fn explain(self) -> Explanation {
        let losses = [
            self.kernel_kills.loss("kernel kills"),
            self.daemon_kills.loss("kills"),
            self.logged_reports.loss("logged reports"),
        ];
        let mut warnings: Vec<String> = losses.into_iter().flatten().collect();
        let gaps = self.gaps;
        let judge = |mut evidence: Evidence| {
            evidence.gaps.extend_from_slice(&gaps);
            diagnose(&evidence)
        };
        let secrets = if self.logs.is_empty() { Default::default() } else { self.saved.secrets() };

        let mut kills = Vec::from(self.kernel_kills.items);
        let mut reports = self.saved.diagnose(&mut kills, &gaps);
        worst_first(&mut reports);
        let healthy = reports.split_off(reports.partition_point(|report| *report.cause() != Cause::OK));
        reports.extend(kills.into_iter().map(from_kernel).map(judge));
        reports.extend(self.daemon_kills.items.into_iter().map(from_daemon).map(judge));
        reports.extend(self.reports.into_iter().chain(self.logged_reports.items));

        let has_other_answer =
            !reports.is_empty() || !healthy.is_empty() || self.logs.iter().any(|(_, log)| log.has_sign);
        for (subject, log) in self.logs.iter().filter(|(_, log)| log.has_sign || !has_other_answer) {
            let report = judge(log.evidence(subject, &secrets));
            // Beside the killer's own record, the victims' complaints are only its echo.
            let is_echo = [Cause::UNKNOWN, Cause::OOM_KILL, Cause::PROGRAM_ERROR, Cause::ALLOCATION_FAILED]
                .contains(report.cause());
            if !(log.has_record && is_echo) {
                reports.push(report);
            }
        }
        reports.extend(healthy);
        let unshown = gaps
            .iter()
            .filter(|gap| !reports.iter().any(|report| *report.cause() != Cause::OK && report.gaps().contains(gap)));
        warnings.extend(unshown.map(|gap| format!("{}: {}", gap.source(), gap.summary())));
        Explanation { reports, warnings }
    }
}

fn from_kernel(record: OomRecord) -> Evidence {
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

fn from_daemon(kill: ReportedKill) -> Evidence {
    Evidence { source: Source::Log, ending: Ending::Failed, reported_kill: Some(kill), ..Evidence::default() }
}
