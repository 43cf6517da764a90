//! How a workload itself is doing: healthy, idle on purpose, or unable to make its pods.

use super::census::Tally;
use super::{State, Survey, listing};
use crate::client::api::Api;
use crate::client::role_needs;
use crate::client::selector::Selector;
use crate::collect;
use crate::model::{Condition, Event, Metadata, Moment, Reference, part};
use crate::same_problem::owner::Workload;
use serde_json::Value;
use whykilled_diagnosis::amend::reworded;
use whykilled_diagnosis::evidence::{Evidence, Reason, Rollout, Source};
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::{Cause, Gap, Report, diagnose, gap};

part! {
    /// A workload of any kind.
    struct Object {
        metadata: Metadata,
        spec: Spec,
        status: Status,
    }

    struct Spec {
        replicas: Option<usize>,
        selector: Selector,
        suspend: bool,
    }

    struct Status {
        conditions: Vec<Condition>,
        desired_number_scheduled: usize,
        /// A number for a Job, and a list for a CronJob.
        active: Value,
        last_schedule_time: Moment,
        last_successful_time: Moment,
    }
}

pub(super) struct WorkloadHealth<'a> {
    pub(super) workload: &'a Workload,
    pub(super) object: Option<&'a Object>,
    pub(super) tally: Tally,
    pub(super) pods: &'a Survey,
}

impl WorkloadHealth<'_> {
    fn condition(&self, kind: &str, holds: bool) -> Option<&Condition> {
        Condition::find(&self.object?.status.conditions, kind, holds)
    }

    fn has(&self, state: State) -> bool {
        self.pods.rows.iter().any(|row| row.state == state)
    }

    /// How many pods should be there now, as far as that is known. For a Job, it is whether any should.
    fn wanted(&self) -> Option<usize> {
        let Object { spec, status, .. } = self.object?;
        let is_over = self.is_complete() || self.job_failure().is_some();
        Some(match self.workload.kind.as_str() {
            "DaemonSet" => status.desired_number_scheduled,
            "Job" => usize::from(!is_over && !spec.suspend),
            "CronJob" => usize::from(status.active.is_array()),
            _ => spec.replicas.unwrap_or(1),
        })
    }

    /// Why its controller cannot go on, where no pod shows that.
    pub(super) async fn failure(&self, api: &Api, gaps: &mut Vec<Gap>) -> Option<Reason> {
        let is_shown = self.has(State::Failing) || (self.workload.is_batch() && self.has(State::Ended));
        let gave_up = self.job_failure().or(self.condition("Progressing", false));
        let gave_up = gave_up.filter(|condition| !is_shown || condition.reason == "DeadlineExceeded");
        if let Some(condition) = self.condition("ReplicaFailure", true).or(gave_up) {
            return Some(collect::reason(&condition.reason, &condition.message));
        }
        // An Event outlives the refusal that it tells of, so it counts only while pods are missing.
        if self.pods.is_partial || self.wanted().map_or(self.tally.pods > 0, |wanted| self.tally.live >= wanted) {
            return None;
        }
        let mut latest: Option<Event> = None;
        for reason in ["reason=FailedCreate", "reason=SuccessfulCreate"] {
            let keep = |event: Event| {
                let is_later = latest.as_ref().is_none_or(|latest| event.last_time() > latest.last_time());
                if is_later && self.makes_its_pods(&event.involved_object) {
                    latest = Some(event);
                }
            };
            if let Err(failure) = listing::events(api, &self.workload.namespace, reason, keep).await {
                let why = if failure.is_forbidden() { role_needs("list on events") } else { failure.message };
                gaps.push(gap("events", &format!("Events could not be read. {why}")));
                return None;
            }
            latest.as_ref()?;
        }
        let refusal = latest.filter(|event| event.reason == "FailedCreate")?;
        Some(collect::reason(&refusal.reason, &refusal.message))
    }

    /// Whether an object is the workload, or one of its ReplicaSets or Jobs.
    fn makes_its_pods(&self, object: &Reference) -> bool {
        let Workload { kind, name, .. } = self.workload;
        match (kind.as_str(), object.kind.as_str()) {
            ("Deployment", "ReplicaSet") | ("CronJob", "Job") => {
                object.name.rsplit_once('-').is_some_and(|(owner, _)| owner == name)
            }
            _ => {
                (&object.kind, &object.name) == (kind, name)
                    && self.object.is_none_or(|own| own.metadata.uid == object.uid)
            }
        }
    }

    fn report(&self, rollout: Rollout) -> Report {
        let subject = Some(Text::line(&self.workload.to_string()));
        let rollout = Rollout { namespace: Some(Text::line(&self.workload.namespace)), ..rollout };
        diagnose(&Evidence { source: Source::Pod, subject, rollout: Some(rollout), ..Evidence::default() })
    }

    pub(super) fn failed(&self, failure: Reason) -> Report {
        let is_out_of_tries = failure.code.as_str() == "BackoffLimitExceeded";
        let report = self.report(Rollout { failure: Some(failure), ..Rollout::default() });
        if !is_out_of_tries {
            return report;
        }
        let what = "failed more often than its backoffLimit allows";
        if self.pods.is_partial || self.tally.pods > 0 {
            return reworded(report, &Cause::UNKNOWN, what, None);
        }
        let advice = "With `restartPolicy: OnFailure`, the pod is deleted when the Job fails. With `Never`, failed pods \
                      are kept, and so are their logs.";
        reworded(report, &Cause::UNKNOWN, &format!("{what}, and its pods are gone"), Some(advice.to_owned()))
    }

    /// How it is doing. Nothing, if a pod's report says that better.
    pub(super) fn without_failure(&self) -> Option<Report> {
        if self.has(State::Failing) || (self.workload.is_batch() && self.has(State::Ended) && !self.is_complete()) {
            return None;
        }
        let (cause, what, advice) = match self.without_pods() {
            Some(idle) => idle,
            None if self.pods.is_partial => {
                let available = self.condition("Available", true).map_or("", |_| " is available, and");
                (Cause::UNKNOWN, format!("{available} has pods that could not be listed").trim().to_owned(), None)
            }
            None => self.by_pods(),
        };
        let rollout = Rollout { done: cause == Cause::OK, state: Text::line(&what), ..Rollout::default() };
        Some(reworded(self.report(rollout), &cause, &what, advice))
    }

    /// The second condition comes first, while the Job's pods are being ended.
    fn job_failure(&self) -> Option<&Condition> {
        self.condition("Failed", true).or(self.condition("FailureTarget", true))
    }

    fn is_complete(&self) -> bool {
        self.condition("Complete", true).or(self.condition("SuccessCriteriaMet", true)).is_some()
    }

    /// Why it is right for it to have no pod now, if it is.
    fn without_pods(&self) -> Option<(Cause, String, Option<String>)> {
        let Object { spec, status, .. } = self.object.filter(|_| self.wanted() == Some(0))?;
        let ok = |what: &str| (Cause::OK, what.to_owned(), None);
        let Workload { namespace, kind, name } = self.workload;
        Some(match (kind.as_str(), status.last_schedule_time.0) {
            _ if self.is_complete() => ok("has completed"),
            _ if spec.suspend => ok("is suspended, so it starts no pods"),
            ("CronJob", None) => ok("has not run yet"),
            ("CronJob", Some(last)) if status.last_successful_time.0 >= Some(last) => {
                ok(&format!("succeeded in its last run, that of {last}"))
            }
            ("CronJob", Some(last)) => (
                Cause::UNKNOWN,
                format!("has no success on record for its last run, that of {last}, and no pod shows why"),
                Some(format!(
                    "Its Job may still be there: `kubectl whykilled pod job/{name}-{} -n {namespace}`.",
                    last.as_second() / 60
                )),
            ),
            ("DaemonSet", _) => (
                Cause::UNKNOWN,
                "has no pods, since no node is meant to run it".to_owned(),
                Some("Compare its nodeSelector, its affinity and its tolerations with the nodes.".to_owned()),
            ),
            _ => ok("is scaled to zero, so it has no pods"),
        })
    }

    fn by_pods(&self) -> (Cause, String, Option<String>) {
        let Tally { live, ready, .. } = self.tally;
        let wanted = self.wanted().filter(|_| !self.workload.is_batch()).unwrap_or(live).max(live);
        let count = format!("{ready} of {wanted} {} ready", if wanted == 1 { "pod is" } else { "pods are" });
        let (cause, what) = match live {
            0 if self.object.is_none() && !self.tally.successes.is_empty() => {
                (Cause::OK, "has ended, and its last pod succeeded".into())
            }
            0 => (Cause::UNKNOWN, "has no running pod, and nothing here shows why".to_owned()),
            _ if ready < wanted => {
                (Cause::UNKNOWN, format!("is not ready yet, and nothing shows an obstacle: {count}"))
            }
            _ if self.workload.is_batch() => (Cause::OK, format!("is running: {count}")),
            _ => (Cause::OK, format!("is healthy: {count}")),
        };
        let Workload { namespace, .. } = self.workload;
        let advice = (cause != Cause::OK)
            .then(|| format!("If it stays so, see `kubectl describe {} -n {namespace}`.", self.workload));
        (cause, what, advice)
    }
}
