//! One row for each workload and problem, the worst first.

use super::census::{Census, Member};
use super::details::Finding;
use super::symptom::{Stall, State};
use crate::same_problem;
use crate::same_problem::owner::Workload;
use jiff::Timestamp;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::{Cause, Report};

/// One problem of one workload.
pub struct Row {
    /// The workload's namespace.
    pub namespace: Text,
    /// As in `deployment/web`.
    pub workload: Text,
    /// The pod that the report is about.
    pub pod: Text,
    /// Where the problem stands for the pod that is worst off.
    pub state: State,
    /// How many pods it concerns.
    pub pods: usize,
    /// For how many of them the reason is known to be this one. The others only have the same status.
    pub known: usize,
    /// How many pods the workload has, if all were seen.
    pub workload_pods: Option<usize>,
    /// The restarts of the container in all of these pods.
    pub restarts: u64,
    /// When it happened, if the statuses say.
    pub when: Option<When>,
    /// Its place among a Job's failed attempts, if there are several.
    pub attempt: Option<Attempt>,
    /// The report on the most telling pod.
    pub report: Report,
}

/// The time of a problem.
#[derive(Clone, Copy)]
pub enum When {
    /// The latest death.
    Last(Timestamp),
    /// The start of a problem that goes on without any death.
    Since(Timestamp),
}

/// Which of a Job's failed attempts a report is about.
#[derive(Clone, Copy)]
pub enum Attempt {
    /// The latest.
    Last,
    /// One before that.
    Earlier,
}

/// The rows, and how many pods turned out to be merely starting.
pub(super) fn of(mut findings: Vec<Finding>, census: &Census) -> (Vec<Row>, usize) {
    let is_starting = |finding: &mut Finding| {
        finding.members[0].symptom.stall == Some(Stall::Young)
            && [Cause::OK, Cause::UNKNOWN].contains(finding.report.cause())
    };
    let starting = findings.extract_if(.., is_starting).map(|finding| finding.members.len()).sum();

    let mut findings = merged(findings);
    findings.sort_by_cached_key(|finding| {
        let first = &finding.members[0];
        let has_none_ready = census.tallies.get(&finding.workload).is_some_and(|tally| tally.ready == 0);
        // What is failing now is weighed by its reach, and what is over by how fresh it is.
        let reach = (state(finding) == State::Failing)
            .then(|| (has_none_ready && !finding.workload.is_batch(), finding.members.len(), restarts(finding)));
        (state(finding), Reverse(reach), Reverse((first.symptom.at, first.created)), finding.workload.clone())
    });

    // By workload: how many attempts failed, and which was the last.
    let mut attempts: HashMap<Workload, (usize, _)> = HashMap::new();
    let time_of = |member: &Member| (member.symptom.at, member.created);
    let is_attempt = |finding: &&Finding| {
        finding.workload.is_batch() && matches!(state(finding), State::Ended | State::SucceededSince)
    };
    for finding in findings.iter().filter(is_attempt) {
        let (count, last) = attempts.entry(finding.workload.clone()).or_default();
        *count += finding.members.len();
        *last = time_of(&finding.members[0]).max(*last);
    }

    let row = |finding: Finding| {
        let first = &finding.members[0];
        let several = attempts.get(&finding.workload).filter(|(count, _)| *count > 1 && is_attempt(&&finding));
        Row {
            namespace: Text::line(&finding.workload.namespace),
            workload: Text::line(&finding.workload.to_string()),
            pod: Text::line(&finding.pod),
            state: state(&finding),
            pods: finding.members.len(),
            known: finding.members.iter().filter(|member| member.is_known).count(),
            workload_pods: census.tallies.get(&finding.workload).filter(|_| !census.is_partial).map(|tally| tally.pods),
            restarts: restarts(&finding),
            when: match first.symptom.is_death {
                true => finding.members.iter().filter_map(|member| member.symptom.at).max().map(When::Last),
                false => first.symptom.at.map(When::Since),
            },
            attempt: several.map(|(_, last)| if time_of(first) == *last { Attempt::Last } else { Attempt::Earlier }),
            report: finding.report,
        }
    };
    (findings.into_iter().map(row).collect(), starting)
}

/// Different statuses can turn out to have one reason, such as a probe that ends runs with 137 and with 143.
fn merged(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_cached_key(|finding| (finding.members[0].rank(), finding.pod.clone()));
    let mut by_problem: BTreeMap<_, Finding> = BTreeMap::new();
    for finding in findings {
        let symptom = &finding.members[0].symptom;
        // A pod can have died of something before, and be stuck on the same thing now.
        let sort = (symptom.container.clone(), symptom.stall.is_some());
        let key = (finding.workload.clone(), sort, same_problem::of_report(&finding.report));
        match by_problem.get_mut(&key) {
            Some(first) => first.members.extend(finding.members),
            None => drop(by_problem.insert(key, finding)),
        }
    }
    by_problem.into_values().collect()
}

fn state(finding: &Finding) -> State {
    finding.members.iter().map(|member| member.symptom.state).min().unwrap_or(State::Failing)
}

fn restarts(finding: &Finding) -> u64 {
    finding.members.iter().map(|member| u64::from(member.restarts)).sum()
}
