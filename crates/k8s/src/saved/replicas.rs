//! Puts together the reports on pods of one workload that have the same problem.

use super::Saved;
use crate::same_problem::{self, owner::Workload};
use std::collections::HashMap;
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::{Cause, Report, evidence_of};

const MOST_NAMED: usize = 3;

/// The workload of each saved pod that has an owner, by the pod's namespace and name.
pub struct Owners(HashMap<(String, String), Workload>);

/// A report that stands for one or more.
pub struct Alike<'a> {
    /// Of several, the one on the latest ending.
    pub report: &'a Report,
    /// A sentence on the pods that it stands for, if there are several.
    pub reach: Option<Text>,
}

impl Saved {
    /// Who owns the pods, which their reports do not say.
    pub fn owners(&self) -> Owners {
        let owned = self.pods.iter().filter(|pod| same_problem::owner::controller(pod).is_some());
        Owners(
            owned.map(|pod| ((pod.metadata.namespace.clone(), pod.metadata.name.clone()), Workload::of(pod))).collect(),
        )
    }
}

impl Owners {
    /// One entry for each workload and problem, in the order of `reports`. A Job's last attempt precedes its others.
    pub fn group<'a>(&self, reports: impl IntoIterator<Item = &'a Report>) -> Vec<Alike<'a>> {
        let mut groups: Vec<(Option<&Workload>, Vec<&Report>)> = Vec::new();
        let mut places = HashMap::new();
        for report in reports {
            let workload = self.of(report);
            let place = workload
                .map_or(groups.len(), |workload| *places.entry((workload, problem(report))).or_insert(groups.len()));
            match groups.get_mut(place) {
                Some((_, alike)) => alike.push(report),
                None => groups.push((workload, vec![report])),
            }
        }
        let latest_first = |report: &'a Report| std::cmp::Reverse(evidence_of(report).observed_at.as_deref());
        groups.iter_mut().for_each(|(_, alike)| alike.sort_by_key(|report| latest_first(report)));

        let mut first_places = HashMap::new();
        let mut placed: Vec<_> = groups.iter().enumerate().collect();
        for (place, (workload, _)) in &mut placed {
            if let Some(job) = workload.filter(|workload| workload.is_batch()) {
                *place = *first_places.entry(job).or_insert(*place);
            }
        }
        placed.sort_by_key(|(place, (_, alike))| (*place, latest_first(alike[0])));
        let entry = |(workload, alike): &(Option<&Workload>, Vec<&'a Report>)| Alike {
            report: alike[0],
            reach: workload.filter(|_| alike.len() > 1).map(|workload| reach(workload, alike)),
        };
        placed.into_iter().map(|(_, group)| entry(group)).collect()
    }

    fn of(&self, report: &Report) -> Option<&Workload> {
        let pod = evidence_of(report).pod.as_ref()?;
        self.0.get(&(pod.namespace.as_deref().unwrap_or_default().to_owned(), pod.name.as_deref()?.to_owned()))
    }
}

/// A report that is surer than the others, or has more to say, stays by itself.
fn problem(report: &Report) -> String {
    let container = evidence_of(report).pod.as_ref().and_then(|pod| Some(pod.container.as_ref()?.name.as_str()));
    let findings: Vec<&Cause> = report.findings().iter().map(|finding| finding.code()).collect();
    format!("{container:?} {} {findings:?} {}", report.confidence(), same_problem::of_report(report))
}

fn reach(workload: &Workload, alike: &[&Report]) -> Text {
    let others = &alike[1..];
    let names = others.iter().take(MOST_NAMED).filter_map(|report| evidence_of(report).pod.as_ref()?.name.as_deref());
    let mut names = names.collect::<Vec<_>>().join(", ");
    if others.len() > MOST_NAMED {
        names += &format!(" and {} more", others.len() - MOST_NAMED);
    }
    let cause = alike[0].cause();
    let is_wordless = *cause == Cause::PROGRAM_ERROR && alike[0].output_tail().is_none();
    let what =
        if is_wordless || *cause == Cause::UNKNOWN { "status, perhaps for different reasons" } else { "problem" };
    Text::line(&format!("{} pods of {workload} have this {what}. Besides this one: {names}.", alike.len()))
}
