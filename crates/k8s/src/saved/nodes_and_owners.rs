//! What nodes, and the Jobs and Deployments that own pods, say of pods that are not there to ask.

use crate::collect::{self, Subject, Surroundings};
use crate::model::{self, Condition, Event, Pod, Reference};
use serde_json::Value;
use std::collections::BTreeMap;
use whykilled_diagnosis::evidence::{Evidence, OomRecord, Rollout, Source};
use whykilled_diagnosis::oom_log::OomLogParser;
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::{Gap, Report, diagnose};

const MOST_KEPT: usize = 500;
/// The reasons with which a controller gives up, and the kind that has each.
const FAILURES: &[(&str, &str)] = &[
    ("DeadlineExceeded", "Job"),
    ("BackoffLimitExceeded", "Job"),
    ("ProgressDeadlineExceeded", "Deployment"),
    ("FailedCreate", "workload"),
];

#[derive(Default)]
pub(super) struct NodesAndOwners {
    /// The latest telling Event of each object, by its kind, its namespace and its name.
    latest: BTreeMap<[String; 3], Event>,
    /// From the kernel's log, which node-problem-detector copies into Events.
    kills: Vec<OomRecord>,
}

impl NodesAndOwners {
    pub(super) fn len(&self) -> usize {
        self.latest.len() + self.kills.len()
    }

    /// Says whether it is of any use.
    pub(super) fn add_event(&mut self, event: Event) -> bool {
        let Reference { kind, namespace, name, .. } = &event.involved_object;
        let key = [kind, namespace, name].map(String::clone);
        let earlier = self.latest.get(&key);
        let counts = match (kind.as_str(), event.reason.as_str()) {
            ("Node", "OOMKilling") => return self.add_kill(&event.message),
            ("Node", "SystemOOM") => true,
            ("Node", "EvictionThresholdMet") => earlier.is_none_or(|earlier| earlier.reason != "SystemOOM"),
            ("Node" | "", _) => false,
            // This one is kept only to show that the refusals are over.
            (_, "SuccessfulCreate") => {
                if earlier.is_none_or(|earlier| earlier.reason == "FailedCreate") {
                    self.keep(key, event);
                }
                return false;
            }
            ("Job", "DeadlineExceeded" | "BackoffLimitExceeded") => true,
            (kind, reason) => reason == "FailedCreate" && (kind.ends_with("Set") || kind == "Job"),
        };
        counts && self.keep(key, event)
    }

    /// Says whether it is now the object's latest.
    fn keep(&mut self, key: [String; 3], event: Event) -> bool {
        let is_kept = match self.latest.get(&key) {
            Some(earlier) if earlier.reason == "SuccessfulCreate" || event.reason == "SuccessfulCreate" => {
                let ages = earlier.seen.last.zip(event.seen.last);
                earlier.last_time() <= event.last_time() && ages.is_none_or(|(earlier, this)| earlier >= this)
            }
            Some(_) => true,
            None => self.latest.len() < MOST_KEPT,
        };
        if is_kept {
            self.latest.insert(key, event);
        }
        is_kept
    }

    fn add_kill(&mut self, message: &str) -> bool {
        let mut parser = OomLogParser::default();
        let finished = message.lines().fold(None, |finished, line| parser.push(line).or(finished));
        let record = parser.finish().or(finished).filter(|_| self.kills.len() < MOST_KEPT);
        record.map(|record| self.kills.push(record)).is_some()
    }

    /// Takes a Job or a Deployment, its status or one condition, and says whether that shows a failure.
    pub(super) fn add_failure(&mut self, value: &Value) -> bool {
        let conditions =
            value.get("status").filter(|status| status.is_object()).unwrap_or(value)["conditions"].as_array();
        let failure = conditions.map_or(std::slice::from_ref(value), Vec::as_slice).iter().find_map(|condition| {
            let (_, kind) = FAILURES.iter().find(|(reason, _)| condition["reason"] == *reason)?;
            let condition: Condition = model::read(condition.clone()).ok()?;
            ["Failed", "ReplicaFailure", "Progressing"].contains(&condition.kind.as_str()).then_some((kind, condition))
        });
        let Some((kind, Condition { reason, message, .. })) = failure else { return false };
        let [namespace, name] =
            ["namespace", "name"].map(|field| value["metadata"][field].as_str().unwrap_or_default());
        let key = [value["kind"].as_str().unwrap_or(kind), namespace, name].map(str::to_owned);
        self.keep(key, Event { reason, message, ..Event::default() })
    }

    pub(super) fn add_kills_to(&mut self, kills: &mut Vec<OomRecord>) {
        self.kills.retain(|record| !kills.iter().any(|known| known.victim == record.victim));
        kills.append(&mut self.kills);
    }

    /// The reports on whatever `pods` and `kills` do not tell better.
    pub(super) fn diagnose(&self, pods: &[Pod], kills: &[OomRecord], gaps: &[Gap]) -> Vec<Report> {
        let report = |([kind, namespace, name], event): (&[String; 3], &Event)| {
            let owns =
                |pod: &Pod| pod.metadata.name.strip_prefix(name.as_str()).is_some_and(|rest| rest.starts_with('-'));
            let is_news = match event.reason.as_str() {
                "SuccessfulCreate" => false,
                "SystemOOM" => !kills.iter().any(|kill| event.message.ends_with(&format!("pid: {}", kill.victim.pid))),
                "DeadlineExceeded" | "FailedCreate" => pods.is_empty() || name.is_empty() || pods.iter().any(owns),
                _ => pods.is_empty(),
            };
            let mut evidence = is_news.then(|| evidence(kind, event))?;
            let kind = kind.to_lowercase();
            evidence.subject = Some(Text::line(&match namespace.as_str() {
                _ if name.is_empty() => format!("the {kind}"),
                "" | "default" => format!("{kind} {name}"),
                _ => format!("{kind} {namespace}/{name}"),
            }));
            evidence.gaps = gaps.to_vec();
            Some(diagnose(&evidence))
        };
        self.latest.iter().filter_map(report).collect()
    }
}

fn evidence(kind: &str, event: &Event) -> Evidence {
    if kind == "Node" {
        let around = Surroundings { events: Some(std::slice::from_ref(event)), ..Surroundings::default() };
        return Subject::whole(&Pod { is_partial: true, ..Pod::default() }).evidence(around);
    }
    let rollout = Rollout { failure: Some(collect::reason(&event.reason, &event.message)), ..Rollout::default() };
    Evidence { source: Source::Pod, rollout: Some(rollout), ..Evidence::default() }
}
