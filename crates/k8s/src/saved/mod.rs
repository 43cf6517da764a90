//! Pods, Events and containers as users saved them, gathered from any number of inputs and joined.

mod broken_statuses;
mod describe;
mod described_fields;
mod docker;
mod event_messages;
mod event_rows;
mod fragments;
mod nodes_and_owners;
mod outline;
mod replicas;

pub use describe::Description;
pub use event_messages::EVENT_KEYWORDS;
pub use replicas::{Alike, Owners};

use crate::Error;
use crate::collect::{self, Place, Subject, Surroundings, names_run, place_of_kill};
use crate::model::{self, Event, Pod, PodStatus, given};
use fragments::{as_status, is_status};
use nodes_and_owners::NodesAndOwners;
use serde_json::{Value, json};
use std::collections::HashMap;
use whykilled_diagnosis::evidence::OomRecord;
use whykilled_diagnosis::text::KnownSecrets;
use whykilled_diagnosis::{Cause, Gap, Report, diagnose};

/// The kubelet repeats itself, so a pod's latest Events say all that its earlier ones do.
const MAX_EVENTS_OF_A_POD: usize = 200;

/// What became of a value.
#[derive(Debug, PartialEq)]
pub enum Added {
    /// It was a pod, an Event or a container, or a part of one.
    Whole,
    /// The same, but a pod's status has lost its end.
    Incomplete,
    /// It was a pod with nothing of its status, which says nothing.
    NoStatus,
    /// It is a Kubernetes object of this other kind.
    OtherKind(String),
    /// It is nothing of that sort, so here it is back.
    Foreign(Value),
}

/// Everything that was read so far.
#[derive(Default)]
pub struct Saved {
    pods: Vec<Pod>,
    /// Where each pod is, by its UID.
    places: HashMap<String, usize>,
    /// By the name of their pod.
    events: HashMap<String, Vec<Event>>,
    /// By the namespace and the name of their claim.
    claim_events: HashMap<(String, String), Vec<Event>>,
    others: NodesAndOwners,
    /// How many pods and parts of pods were taken, with those that replaced or completed another.
    taken: usize,
}

/// A point in the reading, to tell later whether a pod was taken since.
#[derive(Clone, Copy)]
pub struct Mark(usize);

impl Saved {
    /// How many pods there are, or traces of pods in Events and in the failures of their owners and nodes.
    pub fn pod_count(&self) -> usize {
        self.pods.len().max(self.events.len()) + self.others.len()
    }

    /// The present point in the reading.
    pub fn mark(&self) -> Mark {
        Mark(self.taken)
    }

    pub(crate) fn has_pods(&self) -> bool {
        !self.pods.is_empty() || !self.events.is_empty()
    }

    /// Takes a parsed document, or an item of a list. `is_cut` says that its end is known to be missing.
    ///
    /// # Errors
    ///
    /// If it is a pod or an Event with a field of the wrong type.
    pub fn add(&mut self, mut value: Value, is_cut: bool) -> Result<Added, Error> {
        let wrong = |error: serde_json::Error| {
            // The parser quotes the value that it did not expect, and that may be a secret.
            let expected =
                error.to_string().rsplit_once(", expected ").map(|(_, expected)| match expected.as_bytes() {
                    [b'i' | b'u', b'3' | b'6', _] => "a whole number".to_owned(),
                    [b's', b't', b'r', b'u', b'c', b't', ..] => "an object".to_owned(),
                    _ => expected.to_owned(),
                });
            let place = expected.map(|expected| format!(", where {expected} belongs"));
            Error::new(format!("a field has the wrong type{}", place.unwrap_or_default()))
        };
        if value["type"].is_string() && value["object"]["kind"].is_string() {
            // `--watch --output-watch-events` wraps each object.
            value = value["object"].take();
        }
        unquote_numbers(&mut value);
        let has = |field: &str| value.get(field).is_some();
        let kind =
            value["kind"].as_str().filter(|_| has("apiVersion") || has("metadata") || has("items")).unwrap_or_default();
        let kind = if value["status"].get("containerStatuses").is_some() { "Pod" } else { kind };
        if (has("involvedObject") || has("regarding")) && has("reason") {
            let event: Event = model::read(value).map_err(wrong)?;
            // Other Events may quote a log.
            let log = json!({ "log": event.message });
            if !self.add_event(event) {
                return Ok(Added::Foreign(log));
            }
        } else if self.others.add_failure(&value) {
            return Ok(Added::Whole);
        } else if docker::is_inspection(&value) {
            self.add_pod(docker::read(value).map_err(wrong)?);
        } else if !["", "Pod"].contains(&kind) {
            return Ok(Added::OtherKind(kind.to_owned()));
        } else if kind == "Pod"
            || is_status(&value["status"])
            || (has("metadata") && value["spec"]["containers"].is_array())
        {
            // A pod from a server always has a phase, and in any order of fields `qosClass` is among the last.
            let is_from_server = value["metadata"]["creationTimestamp"].is_string();
            let is_cut = (is_cut && value["status"]["qosClass"].is_null())
                || (is_from_server && value["status"]["phase"].is_null());
            let mut pod: Pod = model::read(value).map_err(wrong)?;
            pod.is_partial = pod.spec.containers.is_empty();
            if is_only_phase(&pod) || (pod.status == PodStatus::default() && (!is_cut || pod.metadata.name.is_empty()))
            {
                return Ok(Added::NoStatus);
            }
            if is_cut {
                doubt_health(&mut pod);
            }
            self.add_pod(pod);
            return Ok(if is_cut { Added::Incomplete } else { Added::Whole });
        } else {
            match as_status(value) {
                Ok(status) => {
                    let pod = Pod { status: model::read(status).map_err(wrong)?, is_partial: true, ..Pod::default() };
                    if is_only_phase(&pod) {
                        return Ok(Added::NoStatus);
                    }
                    self.add_pod(pod);
                }
                Err(value) => return Ok(Added::Foreign(value)),
            }
        }
        Ok(Added::Whole)
    }

    /// Takes YAML or JSON that gave no pod or parsed only in part, and says whether it held a container's status.
    /// `before` is from before any part of this text was added.
    pub fn add_loose_status(&mut self, text: &str, before: Mark) -> bool {
        let container_statuses = broken_statuses::statuses(text);
        if container_statuses.is_empty() {
            return false;
        }
        let is_explained = |subject: &Subject<'_>| {
            subject.last_run().is_some()
                || subject.waiting().is_some_and(|waiting| waiting.reason != "CrashLoopBackOff")
        };
        let was_begun = self.taken > before.0;
        match self.pods.last_mut().filter(|_| was_begun) {
            // Nothing comes after `qosClass` that bears on a container.
            Some(pod) if !pod.status.qos_class.is_empty() && pod.statuses().next().is_some() => {}
            Some(pod) if collect::subjects(pod).iter().any(is_explained) => {}
            Some(pod) => (pod.status.container_statuses, pod.is_partial) = (container_statuses, true),
            None => {
                let status = PodStatus { container_statuses, ..PodStatus::default() };
                self.add_pod(Pod { status, is_partial: true, ..Pod::default() });
            }
        }
        true
    }

    /// Takes a described pod. Nothing is returned if it described something else.
    pub fn add_description(&mut self, description: Description) -> Option<Added> {
        let (pod, events, is_cut) = description.finish();
        let mut is_known = pod.is_some();
        for event in events {
            is_known |= self.add_event(event);
        }
        if let Some(mut pod) = pod {
            // The conditions come after the containers.
            if (is_cut || pod.status.phase == "Running") && pod.status.conditions.is_empty() && pod.is_partial {
                doubt_health(&mut pod);
            }
            self.add_pod(pod);
        }
        is_known.then_some(if is_cut { Added::Incomplete } else { Added::Whole })
    }

    /// Takes a line, and says whether it was a row of a table of Events that bears on a diagnosis.
    pub fn add_listed_event(&mut self, line: &str) -> bool {
        event_rows::listed_event(line).is_some_and(|event| self.add_event(event))
    }

    /// A later copy of a pod replaces an earlier one, as in the output of a watch.
    fn add_pod(&mut self, mut pod: Pod) {
        self.taken += 1;
        if self.pods.last_mut().is_some_and(|earlier| fragments::join(earlier, &pod)) {
            return;
        }
        let place = given(&pod.metadata.uid)
            .map_or(self.pods.len(), |uid| *self.places.entry(uid.to_owned()).or_insert(self.pods.len()));
        match self.pods.get_mut(place) {
            // A description has no resource version, and less in it than the object.
            Some(earlier)
                if pod.metadata.resource_version.is_empty() && !earlier.metadata.resource_version.is_empty() => {}
            Some(_) if pod.status == PodStatus::default() => {}
            Some(earlier) => {
                keep_pull_errors(earlier, &mut pod);
                *earlier = pod;
            }
            None => self.pods.push(pod),
        }
    }

    /// Says whether it is of any use.
    fn add_event(&mut self, event: Event) -> bool {
        let about = &event.involved_object;
        let is_of_pod = about.kind == "Pod";
        let events = match about.kind.as_str() {
            "Pod" => self.events.entry(about.name.clone()).or_default(),
            collect::CLAIM => self.claim_events.entry((about.namespace.clone(), about.name.clone())).or_default(),
            _ => return self.others.add_event(event),
        };
        if events.len() >= MAX_EVENTS_OF_A_POD {
            events.remove(0);
        }
        events.push(event);
        // A claim's Events count only beside a pod that waits for it.
        is_of_pod
    }

    /// The secrets in the pods' specs, for masking logs that came with them.
    pub fn secrets(&self) -> KnownSecrets {
        let mut secrets = KnownSecrets::default();
        self.pods.iter().for_each(|pod| collect::secrets_of(pod, &mut secrets));
        secrets
    }

    /// The reports on all pods, each with `gaps`. The kernel records that went into one are taken out of `kills`.
    pub fn diagnose(mut self, kills: &mut Vec<OomRecord>, gaps: &[Gap]) -> Vec<Report> {
        self.others.add_kills_to(kills);
        let places: Vec<Place> = kills.iter().map(place_of_kill).collect();
        let mut used = vec![false; kills.len()];
        let pods = std::mem::take(&mut self.pods);
        let mut reports = Vec::new();
        for pod in &pods {
            let events = self.take_events(pod, pods.len() == 1);
            for subject in collect::subjects(pod) {
                let joined = join(&subject, &places);
                let kill = joined.last().map(|(index, is_this_run)| (&kills[*index], *is_this_run));
                let around = Surroundings { events: events.as_deref(), kill, gaps: gaps.to_vec(), log: None };
                let report = diagnose(&subject.evidence(around));
                joined.iter().for_each(|(index, _)| used[*index] |= *report.cause() == Cause::OOM_KILL);
                reports.push(report);
            }
        }
        let of_others = self.others.diagnose(&pods, kills, gaps);
        let mut used = used.into_iter();
        kills.retain(|_| used.next() != Some(true));

        // Beside pods, the Events of a whole namespace are only there to be searched.
        let mut strays: Vec<(String, Vec<Event>)> =
            self.events.into_iter().filter(|(_, events)| pods.is_empty() && !events.is_empty()).collect();
        strays.sort_by(|first, second| first.0.cmp(&second.0));
        let mut from_events: Vec<(bool, Report)> =
            strays.iter().map(|(name, events)| from_events(name, events, gaps)).collect();
        if !of_others.is_empty() || from_events.iter().any(|(has_trouble, _)| *has_trouble) {
            from_events.retain(|(has_trouble, _)| *has_trouble);
        }
        reports.extend(from_events.into_iter().map(|(_, report)| report));
        reports.extend(of_others);
        reports
    }

    /// By UID where both have one, since a StatefulSet's pods keep their names.
    fn take_events(&mut self, pod: &Pod, is_only_pod: bool) -> Option<Vec<Event>> {
        let metadata = &pod.metadata;
        let agree = |first: &str, second: &str| first.is_empty() || second.is_empty() || first == second;
        // A pasted fragment has no name. With one pod's Events beside it, they are taken to be its own.
        let mut named = self.events.keys().filter(|name| !name.is_empty());
        let of_one_pod = || named.next().filter(|_| is_only_pod && named.next().is_none()).cloned();
        let name = given(&metadata.name).map(str::to_owned).or_else(of_one_pod);
        let belongs = |event: &mut Event| {
            let about = &event.involved_object;
            agree(&about.namespace, &metadata.namespace)
                && (agree(&about.uid, &metadata.uid) || about.uid == metadata.annotations.static_uid.0)
        };
        let mut taken = Vec::new();
        for name in name.into_iter().chain(is_only_pod.then(String::new)) {
            taken.extend(self.events.get_mut(&name).into_iter().flat_map(|events| events.extract_if(.., belongs)));
        }
        for claim in collect::awaited_claims(pod) {
            // A table of one namespace's Events does not name it.
            let keys = [metadata.namespace.clone(), String::new()].map(|namespace| (namespace, claim.clone()));
            taken.extend(keys.iter().find_map(|key| self.claim_events.get(key)).into_iter().flatten().cloned());
        }
        Some(taken).filter(|events| !events.is_empty())
    }
}

/// A status that has lost its end can show trouble, but never that there is none.
fn doubt_health(pod: &mut Pod) {
    if !collect::subjects(pod).iter().any(Subject::is_troubled) {
        pod.status = PodStatus::default();
    }
}

/// The end of a status says `Running` even of a pod whose containers keep dying.
fn is_only_phase(pod: &Pod) -> bool {
    let has_nothing_else = pod.metadata.name.is_empty() && pod.statuses().next().is_none();
    pod.status.phase == "Running" && has_nothing_else && !Subject::whole(pod).is_troubled()
}

/// Converters and templates quote numbers.
fn unquote_numbers(value: &mut Value) {
    const NUMERIC: &[&str] = &["Code", "Count", "Seconds", "Threshold", "generation", "signal", "Memory", "NanoCpus"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(unquote_numbers),
        Value::Object(fields) => {
            for (name, field) in fields {
                match field.as_str().and_then(|text| text.parse::<i64>().ok()) {
                    Some(number) if NUMERIC.iter().any(|ending| name.ends_with(ending)) => *field = number.into(),
                    _ => unquote_numbers(field),
                }
            }
        }
        _ => {}
    }
}

/// The back-off that follows a failed pull may not repeat why it failed.
fn keep_pull_errors(earlier: &Pod, later: &mut Pod) {
    for (before, after) in earlier.status.container_statuses.iter().zip(&mut later.status.container_statuses) {
        if let Some((before, after)) = before.state.waiting.as_ref().zip(after.state.waiting.as_mut())
            && (before.reason.as_str(), after.reason.as_str()) == ("ErrImagePull", "ImagePullBackOff")
        {
            after.clone_from(before);
        }
    }
}

/// A report on a pod of which there are only Events, and whether they show any trouble.
fn from_events(name: &str, events: &[Event], gaps: &[Gap]) -> (bool, Report) {
    let report = diagnose(&collect::from_events(name, events, gaps.to_vec()));
    // A preemption and a probe's kill are Normal.
    (events.iter().any(|event| event.kind == "Warning") || *report.cause() != Cause::UNKNOWN, report)
}

/// The kernel records of this container, the one that bears most on its last run last.
/// Each comes with whether it is of that very run.
fn join(subject: &Subject<'_>, places: &[Place]) -> Vec<(usize, bool)> {
    let (pod, metadata) = (subject.pod, &subject.pod.metadata);
    let others = || {
        pod.statuses()
            .map(|(status, _)| status)
            .filter(|other| subject.status.is_some_and(|own| own.name != other.name))
    };
    let mut joined = Vec::new();
    for (index, place) in places.iter().enumerate() {
        let is_this_run = subject.run_id().is_some_and(|id| names_run(place, id));
        let in_pod =
            place.pod_uid.as_ref().is_some_and(|uid| *uid == metadata.uid || *uid == metadata.annotations.static_uid.0);
        let of_other = in_pod
            && others().any(|other| {
                let runs = [&other.state, &other.last_state].into_iter().filter_map(|state| state.terminated.as_ref());
                runs.map(|run| &run.container_id).chain([&other.container_id]).any(|id| names_run(place, id))
            });
        if is_this_run || (in_pod && !of_other) {
            joined.push((index, is_this_run));
        }
    }
    joined.sort_by_key(|(_, is_this_run)| *is_this_run);
    joined
}
