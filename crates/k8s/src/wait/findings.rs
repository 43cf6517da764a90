//! What Events and logs have shown of one target's problems. It outlasts the pods.

use super::pod_lookups::PodLookups;
use super::problems::{Problem, Sample};
use crate::collect::Surroundings;
use crate::same_problem;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;
use tokio::time::Instant;
use whykilled_diagnosis::{Cause, Report, cannot_heal, evidence_of, gap};

/// More kinds of problem than this, in one rollout, are not looked into.
pub(super) const MAX_PROBLEMS: usize = 10;
const MOST_KEPT: usize = 40;
/// A crash loop's log is read again for a later run, in case it says something new, but ever more rarely.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A node that is short of memory is slow to give a log. After this long, what the status shows is said without it.
const LOG_PATIENCE: Duration = Duration::from_secs(2);

struct Finding {
    problem: Problem,
    sample: Sample,
    /// Nothing until the answer has come.
    report: Option<Report>,
    asked: Instant,
    is_hopeless: bool,
    /// Whether what is known of it was said, or found to be the same as one that was.
    is_settled: bool,
}

/// The history of one problem.
struct Course {
    first_seen: Instant,
    rounds: u32,
    next_round: Instant,
}

#[derive(Default)]
pub(super) struct Findings {
    /// The oldest first.
    findings: VecDeque<Finding>,
    courses: BTreeMap<String, Course>,
    told: BTreeSet<String>,
    said: usize,
}

impl Finding {
    /// Nothing for a pod that is merely starting.
    fn diagnosis(&self) -> Option<Report> {
        let subject = self.sample.subject();
        match &self.report {
            Some(report) => {
                (subject.is_troubled() || ![Cause::OK, Cause::UNKNOWN].contains(report.cause())).then(|| report.clone())
            }
            None => subject.is_troubled().then(|| {
                let gaps = vec![gap("events", "The Events and the log did not come in time.")];
                subject.report_without_log(None, gaps)
            }),
        }
    }

    /// Whether it tells what `told` does not have yet, and then adds it. One problem can show first in an Event and
    /// then in the status, or in other words from one try to the next.
    fn is_news(&self, report: &Report, told: &mut BTreeSet<String>) -> bool {
        let is_told_by_status = !self.problem.needs_log && self.sample.subject().is_troubled();
        let has_new_status = !is_told_by_status || told.insert(format!("{} {}", self.problem.key, report.cause()));
        told.insert(same_problem::of_report(report)) && has_new_status
    }
}

impl Findings {
    fn of(&self, sample: &Sample) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.sample.id == sample.id)
    }

    /// Asks about what is new in `problems`.
    pub(super) fn ask(&mut self, problems: &[Problem], tracker: usize, lookups: &mut PodLookups) {
        let now = Instant::now();
        for problem in problems.iter().filter(|problem| problem.patience.is_some()).take(MAX_PROBLEMS) {
            let fresh: Vec<&Sample> = problem.samples().filter(|sample| self.of(sample).is_none()).collect();
            let course = self.courses.entry(problem.key.clone());
            let course = course.or_insert(Course { first_seen: now, rounds: 0, next_round: now });
            // A pod that has failed for good may be deleted at any moment.
            if fresh.is_empty() || (now < course.next_round && problem.example.pod.status.phase != "Failed") {
                continue;
            }
            course.next_round = now + Duration::from_secs((1 << course.rounds.min(8)) - 1).min(LONGEST_PAUSE);
            course.rounds += 1;
            fresh.into_iter().for_each(|sample| self.ask_about(problem, sample, tracker, lookups));
        }
    }

    /// Asks about all of `problems` once more, for the last word on them.
    pub(super) fn ask_again(&mut self, problems: &[Problem], tracker: usize, lookups: &mut PodLookups) {
        for problem in problems.iter().take(MAX_PROBLEMS) {
            problem.samples().for_each(|sample| self.ask_about(problem, sample, tracker, lookups));
        }
    }

    fn ask_about(&mut self, problem: &Problem, sample: &Sample, tracker: usize, lookups: &mut PodLookups) {
        lookups.ask(tracker, sample);
        if self.of(sample).is_none() {
            let is_hopeless = cannot_heal(&sample.subject().evidence(Surroundings::default()));
            let (problem, sample) = (problem.clone(), sample.clone());
            self.findings.push_back(Finding {
                problem,
                sample,
                report: None,
                asked: Instant::now(),
                is_hopeless,
                is_settled: false,
            });
            self.findings.drain(..self.findings.len().saturating_sub(MOST_KEPT));
        }
    }

    pub(super) fn learn(&mut self, sample: Sample, report: Report) {
        let Some(finding) = self.findings.iter_mut().find(|finding| finding.sample.id == sample.id) else { return };
        // A pod that has been deleted since has lost its log.
        if finding.report.as_ref().is_none_or(|earlier| report.gaps().len() <= earlier.gaps().len()) {
            finding.is_settled &= finding.report.is_some();
            finding.is_hopeless |= cannot_heal(evidence_of(&report));
            (finding.sample, finding.report) = (sample, Some(report));
        }
    }

    /// Whether this problem will stay until the spec changes.
    pub(super) fn cannot_heal(&self, problem: &Problem) -> bool {
        self.of(&problem.example).is_some_and(|finding| finding.is_hopeless)
    }

    /// The diagnoses that are now worth saying, each with whom it concerns. `problems` are the present ones.
    pub(super) fn news(&mut self, problems: &[Problem]) -> Vec<(String, Report)> {
        let mut news = Vec::new();
        let is_due = |finding: &Finding| finding.report.is_some() || finding.asked.elapsed() >= LOG_PATIENCE;
        for finding in self.findings.iter_mut().filter(|finding| !finding.is_settled && is_due(finding)) {
            let present = problems.iter().find(|problem| problem.key == finding.problem.key);
            let lasted = self.courses.get(&finding.problem.key).filter(|_| present.is_some());
            if lasted.map_or(Duration::ZERO, |course| course.first_seen.elapsed())
                < finding.problem.patience.unwrap_or(Duration::MAX)
            {
                continue;
            }
            finding.is_settled = true;
            if let Some(report) = finding.diagnosis()
                && self.said < MAX_PROBLEMS
                && finding.is_news(&report, &mut self.told)
            {
                self.said += 1;
                news.push((present.unwrap_or(&finding.problem).reach(&finding.sample), report));
            }
        }
        news
    }

    /// One report for each thing that is wrong in `problems`. With `history`, those that are past follow, the latest first.
    pub(super) fn reports(&self, problems: &[Problem], history: bool) -> Vec<Report> {
        let present = problems.iter().flat_map(Problem::samples).filter_map(|sample| self.of(sample));
        let is_failure = |finding: &&Finding| history && (problems.is_empty() || finding.sample.subject().is_down());
        let (mut reports, mut seen) = (Vec::new(), BTreeSet::new());
        for finding in present.chain(self.findings.iter().rev().filter(is_failure)) {
            reports.extend(finding.diagnosis().filter(|report| finding.is_news(report, &mut seen)));
        }
        reports.truncate(MAX_PROBLEMS);
        reports
    }
}
