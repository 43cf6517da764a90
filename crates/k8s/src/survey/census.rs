//! Counts pods as they are listed, and keeps of those in trouble only what the rows need.

use super::symptom::{self, Stall, State, Symptom};
use crate::collect::Subject;
use crate::model::{self, Pod, Reference, Scalar, State as ContainerState, part};
use crate::same_problem;
use crate::same_problem::owner::{Workload, controller};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

/// For one workload, the logs of so many pods with the same status are compared.
const EXAMPLES_OF_ONE_WORKLOAD: usize = 10;

part! {
    /// What only a survey needs of a pod.
    struct Extras {
        metadata: ExtraMetadata,
        spec: ExtraSpec,
    }

    struct ExtraMetadata {
        finalizers: Vec<String>,
        annotations: ExtraAnnotations,
    }

    struct ExtraAnnotations {
        #[serde(rename = "batch.kubernetes.io/job-completion-index")]
        completion_index: Scalar,
    }

    struct ExtraSpec {
        readiness_gates: Vec<Reference>,
    }
}

/// One pod of a group.
#[derive(Clone)]
pub(super) struct Member {
    pub(super) symptom: Symptom,
    pub(super) node: String,
    pub(super) restarts: u32,
    pub(super) created: Option<Timestamp>,
    /// Which part of an indexed Job it worked on.
    index: String,
    /// Whether its own reason is known, from its status or from what was read of it.
    pub(super) is_known: bool,
    /// Whether Kubernetes or the node ended it or lost it.
    pub(super) was_lost: bool,
}

/// A member whose Events and log are to be read.
#[derive(Clone)]
pub(super) struct Example {
    pub(super) member: Member,
    pub(super) pod: Pod,
    pub(super) extras: Extras,
}

/// The pods of one workload whose statuses show the same trouble.
#[derive(Clone, Default)]
pub(super) struct Group {
    /// The most telling first.
    pub(super) examples: Vec<Example>,
    pub(super) others: Vec<Member>,
}

/// All the pods of one workload.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub(super) pods: usize,
    pub(super) live: usize,
    pub(super) ready: usize,
    /// When a pod last succeeded, by its index.
    pub(super) successes: BTreeMap<String, Option<Timestamp>>,
}

#[derive(Clone, Default)]
pub(super) struct Census {
    pub(super) now: Timestamp,
    /// Trouble that was over before this is only counted.
    oldest: Option<Timestamp>,
    /// If there is one, the pods of all others are passed over.
    only: Option<Workload>,
    pub(super) groups: BTreeMap<(Workload, String), Group>,
    pub(super) tallies: HashMap<Workload, Tally>,
    pub(super) pods_on_nodes: HashMap<String, usize>,
    pub(super) pods: usize,
    pub(super) starting: usize,
    pub(super) earlier: usize,
    pub(super) latest_earlier: Option<Timestamp>,
    /// Why the first pod that made no sense did not.
    pub(super) unreadable: Option<String>,
    pub(super) is_partial: bool,
}

/// A server leaves nulls only where they do no harm, and the direct way is several times as fast.
fn parse<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|_| model::parse(json))
}

impl Census {
    pub(super) fn of_all(now: Timestamp, since: Duration) -> Census {
        Census { now, oldest: now.checked_sub(since).ok(), ..Census::default() }
    }

    pub(super) fn of_one(now: Timestamp, workload: Workload) -> Census {
        Census { now, only: Some(workload), ..Census::default() }
    }

    pub(super) fn add(&mut self, json: &str) {
        let Ok(pod) = parse::<Pod>(json) else {
            // The parser's own message would quote the value, which may be a secret.
            let name = parse::<serde_json::Value>(json).unwrap_or_default()["metadata"]["name"].take();
            self.unreadable.get_or_insert_with(|| format!("a field of {name} has the wrong type."));
            return;
        };
        let Some(workload) = self.workload_of(&pod) else { return };
        let extras = || parse::<Extras>(json).unwrap_or_default();
        self.pods += 1;
        if !pod.spec.node_name.is_empty() {
            *self.pods_on_nodes.entry(pod.spec.node_name.clone()).or_default() += 1;
        }
        let tally = self.tallies.entry(workload.clone()).or_default();
        let (is_live, is_ready) = (symptom::is_live(&pod), symptom::is_ready(&pod));
        tally.pods += 1;
        tally.live += usize::from(is_live);
        tally.ready += usize::from(is_live && is_ready);
        if workload.is_batch() && pod.status.phase == "Succeeded" {
            let latest = tally.successes.entry(extras().metadata.annotations.completion_index.0).or_default();
            *latest = symptom::ended_at(&pod).max(*latest);
        }

        let is_recent = |symptom: &Symptom| {
            symptom.state == State::Failing || symptom.at.zip(self.oldest).is_none_or(|(at, oldest)| at >= oldest)
        };
        let (recent, earlier): (Vec<_>, Vec<_>) = symptom::all(&pod, self.now).into_iter().partition(is_recent);
        if recent.is_empty() {
            self.starting += usize::from(is_live && !is_ready && !symptom::is_finishing(&pod));
            self.earlier += usize::from(!earlier.is_empty());
            self.latest_earlier = earlier.iter().map(|symptom| symptom.at).fold(self.latest_earlier, Option::max);
        }
        for symptom in recent {
            self.keep(workload.clone(), pod.clone(), extras(), symptom);
        }
    }

    /// Whether a pod of this name is worth a request. A controller starts a pod's name with its own, cut to fit.
    pub(super) fn may_include(&self, pod: &str) -> bool {
        const MOST_KEPT_OF_A_NAME: usize = 50;
        self.only
            .as_ref()
            .is_none_or(|only| pod.starts_with(only.name.get(..MOST_KEPT_OF_A_NAME).unwrap_or(&only.name)))
    }

    fn workload_of(&self, pod: &Pod) -> Option<Workload> {
        let workload = Workload::of(pod);
        let Some(only) = &self.only else { return Some(workload) };
        let is_direct = controller(pod).is_some_and(|owner| owner.kind == only.kind && owner.name == only.name);
        (is_direct || workload == *only).then(|| only.clone())
    }

    fn keep(&mut self, workload: Workload, mut pod: Pod, extras: Extras, symptom: Symptom) {
        if symptom.stall.is_some() {
            // The report is to be about the stall, and not about a run that ended before it.
            let statuses = pod.status.init_container_statuses.iter_mut().chain(&mut pod.status.container_statuses);
            statuses.for_each(|status| status.last_state = ContainerState::default());
        }
        let subject = Subject::named(&pod, symptom.container.as_deref());
        let key = match symptom.stall {
            Some(Stall::Young | Stall::Unstarted) => format!("unstarted {:?}", symptom.container),
            Some(stall @ Stall::Terminating) => format!("{stall:?} {:?}", extras.metadata.finalizers),
            Some(stall) => format!("{stall:?} {:?}", symptom.container),
            None => same_problem::of_status(&subject),
        };
        let is_silent = symptom.is_silent();
        let has_vanished = subject.last_run().is_some_and(|run| run.reason.ends_with("Unknown"));
        let member = Member {
            node: pod.spec.node_name.clone(),
            restarts: subject.restarts(),
            created: pod.metadata.creation_timestamp.0,
            index: extras.metadata.annotations.completion_index.0.clone(),
            is_known: is_silent || (symptom.stall.is_none() && same_problem::status_says_why(&subject)),
            was_lost: symptom::was_removed(&pod)
                || has_vanished
                || (is_silent && extras.metadata.finalizers.is_empty() && extras.spec.readiness_gates.is_empty()),
            symptom,
        };
        let most = if self.only.is_some() && !member.is_known { EXAMPLES_OF_ONE_WORKLOAD } else { 1 };
        let Group { examples, others } = self.groups.entry((workload, key)).or_default();
        let place = examples.partition_point(|example| example.member.rank() <= member.rank());
        examples.insert(place, Example { member, pod, extras });
        others.extend(examples.drain(most.min(examples.len())..).map(|example| example.member));
    }

    /// The groups, the worst first, so that a deadline cuts off the least important.
    pub(super) fn take_groups(&mut self) -> Vec<(Workload, Group)> {
        let mut groups = Vec::new();
        for ((workload, _), mut group) in std::mem::take(&mut self.groups) {
            let successes = self.tallies.get(&workload).map(|tally| &tally.successes);
            let examples = group.examples.iter_mut().map(|example| &mut example.member);
            for member in examples.chain(&mut group.others).filter(|member| member.symptom.state == State::Ended) {
                let success = successes.and_then(|successes| successes.get(&member.index));
                if success.is_some_and(|at| *at >= member.symptom.at) {
                    member.symptom.state = State::SucceededSince;
                }
            }
            groups.push((workload, group));
        }
        groups.sort_by_key(|(_, group)| group.members().map(|member| member.symptom.state).min());
        groups
    }
}

impl Member {
    /// Lower is more telling: the latest death, which for a Job is its last attempt, or else the longest wait.
    pub(super) fn rank(&self) -> impl Ord + use<> {
        let Symptom { state, at, is_death, .. } = self.symptom;
        (state, Reverse(at.filter(|_| is_death)), at, Reverse(self.restarts), Reverse(self.created))
    }
}

impl Group {
    pub(super) fn members(&self) -> impl Iterator<Item = &Member> {
        self.examples.iter().map(|example| &example.member).chain(&self.others)
    }
}
