//! Groups a rollout's pods by what is wrong with them, and tells which problems will not heal.

use crate::collect::{self, Subject, Surroundings};
use crate::likeness;
use crate::model::Pod;
use std::collections::BTreeMap;
use whykilled_diagnosis::{Report, cannot_heal, evidence_of};

/// One thing that is wrong with one or more pods.
pub(super) struct Problem<'a> {
    /// The worst case of it.
    pub(super) example: Subject<'a>,
    pub(super) pods: usize,
}

/// By a key that is the same for all replicas, and stays the same from one restart to the next.
pub(super) fn group(unready: &[Pod]) -> BTreeMap<String, Problem<'_>> {
    let mut problems: BTreeMap<String, Problem<'_>> = BTreeMap::new();
    for subject in unready.iter().flat_map(collect::subjects) {
        let severity = |subject: &Subject<'_>| (subject.is_down(), subject.restarts());
        let problem = problems.entry(likeness::of_status(&subject)).or_insert(Problem { example: subject, pods: 0 });
        problem.pods += 1;
        if severity(&subject) > severity(&problem.example) {
            problem.example = subject;
        }
    }
    problems
}

impl Problem<'_> {
    /// Why there is no point in waiting, if there is none.
    pub(super) fn hopeless(&self, max_restarts: u32, said: Option<&Report>) -> Option<String> {
        let subject = &self.example;
        // What was said of it had the Events to go by.
        if said.is_some_and(|report| cannot_heal(evidence_of(report)))
            || cannot_heal(&subject.evidence(Surroundings::default()))
        {
            return Some("this cannot heal by itself".to_owned());
        }
        // A pod that has failed is replaced, not restarted. Evicted ones stay around for days.
        let is_looping =
            subject.is_down() && subject.pod.status.phase != "Failed" && subject.restarts() >= max_restarts;
        is_looping.then(|| gave_up(subject.restarts(), max_restarts))
    }

    /// Whom it concerns.
    pub(super) fn reach(&self) -> String {
        let name = &self.example.pod.metadata.name;
        if self.pods == 1 {
            format!("pod {name} has a problem")
        } else {
            format!("{} pods have the same problem as {name}", self.pods)
        }
    }
}

pub(super) fn gave_up(restarts: u32, max_restarts: u32) -> String {
    format!(
        "still failing after {restarts} restart{} (the most allowed is {max_restarts})",
        if restarts == 1 { "" } else { "s" }
    )
}
