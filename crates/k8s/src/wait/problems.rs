//! Groups a rollout's pods by what their statuses show.

use super::objects::{Notice, hash};
use crate::collect::{self, Subject};
use crate::model::Pod;
use crate::same_problem;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

/// Where only the logs can tell pods' failures apart, this many are read.
const MOST_SAMPLES: usize = 3;
/// Healthy pods fail a probe or two while they start, and wait for an address or for a volume that another node has.
const STARTING_PATIENCE: Duration = Duration::from_secs(30);
const SCHEDULING_PATIENCE: Duration = Duration::from_secs(5);
/// A Secret or ConfigMap may be applied a moment after the pod that mounts it.
const MOUNTING_PATIENCE: Duration = Duration::from_secs(2);

/// One container, or one whole pod, as it was at one moment.
#[derive(Clone)]
pub(super) struct Sample {
    pub(super) pod: Arc<Pod>,
    container: Option<String>,
    /// Stays the same for as long as there is nothing new to learn from Events and logs.
    pub(super) id: String,
}

/// One or more pods whose statuses show the same thing.
#[derive(Clone)]
pub(super) struct Problem {
    pub(super) key: String,
    /// The worst and latest case.
    pub(super) example: Sample,
    /// Further cases, if they may have failed for other reasons.
    others: Vec<Sample>,
    pub(super) pods: usize,
    /// How long it has to last before it is worth saying. Nothing for pods that are merely starting.
    pub(super) patience: Option<Duration>,
    /// Whether the reason is only in each pod's log.
    pub(super) needs_log: bool,
}

impl Sample {
    pub(super) fn new(pod: &Arc<Pod>, subject: &Subject<'_>, id: String) -> Sample {
        Sample { pod: Arc::clone(pod), container: subject.status.map(|status| status.name.clone()), id }
    }

    pub(super) fn subject(&self) -> Subject<'_> {
        Subject::named(&self.pod, self.container.as_deref())
    }
}

/// A status's key can take a whole diagnosis, so it is kept from one look to the next.
#[derive(Default)]
pub(super) struct StatusKeys {
    present: HashMap<u64, String>,
    earlier: HashMap<u64, String>,
}

impl StatusKeys {
    fn of(&mut self, subject: &Subject<'_>) -> String {
        let metadata = &subject.pod.metadata;
        let id = hash(&(&metadata.uid, &metadata.resource_version, subject.status.map(|status| &status.name)));
        let key = || self.earlier.remove(&id).unwrap_or_else(|| same_problem::of_status(subject));
        self.present.entry(id).or_insert_with(key).clone()
    }

    /// Forgets those that were not asked for since the last call.
    pub(super) fn forget_unused(&mut self) {
        self.earlier = std::mem::take(&mut self.present);
    }
}

/// Takes each pod with its warning Events. The most telling problem is first: of a Job's attempts, the last.
pub(super) fn group(unready: &[(Arc<Pod>, Vec<Arc<Notice>>)], keys: &mut StatusKeys) -> Vec<Problem> {
    let mut groups: BTreeMap<String, Vec<(Sample, Option<Duration>)>> = BTreeMap::new();
    for (pod, warnings) in unready {
        let reasons: BTreeSet<&str> = warnings.iter().map(|notice| notice.reason.as_str()).collect();
        for subject in collect::subjects(pod) {
            let mut key = keys.of(&subject);
            if !subject.is_troubled() {
                key += &format!(" {reasons:?}");
            }
            let run = subject.last_run().filter(|_| needs_log(&subject));
            let id = format!("{key} {reasons:?} {:?}", run.map(|run| (&pod.metadata.uid, run.finished_at.0)));
            groups.entry(key).or_default().push((Sample::new(pod, &subject, id), patience(&subject, warnings)));
        }
    }
    let ended = |sample: &Sample| sample.subject().last_run().and_then(|run| run.finished_at.0);
    let problem = |(key, mut cases): (String, Vec<(Sample, Option<Duration>)>)| {
        cases.sort_by_cached_key(|(case, _)| {
            Reverse((case.subject().is_down(), case.subject().restarts(), ended(case)))
        });
        let (pods, mut cases) = (cases.len(), cases.into_iter());
        let (example, patience) = cases.next()?;
        let needs_log = needs_log(&example.subject());
        let others = cases.map(|(case, _)| case).take(if needs_log { MOST_SAMPLES - 1 } else { 0 }).collect();
        Some(Problem { key, example, others, pods, patience, needs_log })
    };
    let mut problems: Vec<Problem> = groups.into_iter().filter_map(problem).collect();
    problems.sort_by_cached_key(|problem| Reverse((problem.example.subject().is_troubled(), ended(&problem.example))));
    problems
}

fn patience(subject: &Subject<'_>, warnings: &[Arc<Notice>]) -> Option<Duration> {
    let lacks_object = |it: &Arc<Notice>| it.reason == "FailedMount" && it.message.contains("not found");
    match subject.is_troubled() {
        true if subject.pod.spec.node_name.is_empty() && subject.status.is_none() => Some(SCHEDULING_PATIENCE),
        true => Some(Duration::ZERO),
        // The kubelet has given up on one try, and the status will show that in a moment.
        false if warnings.iter().any(|notice| notice.reason == "Failed") => Some(Duration::ZERO),
        false if warnings.iter().any(lacks_object) => Some(MOUNTING_PATIENCE),
        false => (!warnings.is_empty()).then_some(STARTING_PATIENCE),
    }
}

fn needs_log(subject: &Subject<'_>) -> bool {
    subject.is_troubled() && subject.last_run().is_some() && !same_problem::status_says_why(subject)
}

impl Problem {
    pub(super) fn of_one(example: Sample) -> Problem {
        let (key, needs_log) = (same_problem::of_status(&example.subject()), needs_log(&example.subject()));
        Problem { key, example, others: Vec::new(), pods: 1, patience: Some(Duration::ZERO), needs_log }
    }

    pub(super) fn samples(&self) -> impl Iterator<Item = &Sample> {
        [&self.example].into_iter().chain(&self.others)
    }

    /// Why a container that keeps failing, or is not started again, is given up on.
    pub(super) fn exhausted(&self, max_restarts: u32) -> Option<String> {
        let subject = self.example.subject();
        let status = &subject.pod.status;
        if !subject.is_down() {
            return None;
        }
        if status.phase == "Failed" {
            // Such a pod is replaced, not restarted. Evicted ones stay around for days, and do not count.
            let replaced = u32::try_from(self.pods - 1).unwrap_or(u32::MAX);
            return (status.reason.is_empty() && replaced >= max_restarts).then(|| gave_up(replaced, max_restarts));
        }
        if !subject.will_restart() {
            return Some("a container has failed, and its restartPolicy does not start it again".to_owned());
        }
        (subject.restarts() >= max_restarts).then(|| gave_up(subject.restarts(), max_restarts))
    }

    /// Whom the report on `sample` concerns.
    pub(super) fn reach(&self, sample: &Sample) -> String {
        let name = &sample.pod.metadata.name;
        match (self.pods, self.needs_log) {
            (1, _) => format!("pod {name} has a problem"),
            (pods, false) => format!("{pods} pods have the same problem as {name}"),
            (pods, true) => format!("{name} is one of {pods} pods that ended with this exit code"),
        }
    }
}

pub(super) fn gave_up(restarts: u32, max_restarts: u32) -> String {
    format!("still failing after {} (the most allowed is {max_restarts})", count_restarts(restarts))
}

pub(super) fn count_restarts(restarts: u32) -> String {
    format!("{restarts} restart{}", if restarts == 1 { "" } else { "s" })
}
