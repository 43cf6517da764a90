//! Follows one target until it is ready, has failed, or is told to stop.

use super::outcome::{Ending, Progress, Verdict};
use super::problems::{self, Problem};
use super::target::{Kind, Target};
use super::view::{Sight, View, Watches};
use super::workload::Standing;
use crate::client::api::Failure;
use crate::client::inspect;
use crate::collect::{self, Surroundings};
use crate::model::Condition;
use crate::{Cluster, Error};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use whykilled_diagnosis::evidence::{Evidence, Reason, Rollout, Source};
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::{Cause, Report, diagnose, gap};

/// A server that cannot be reached for this long at the start is taken to be the wrong one.
const FIRST_CONTACT: Duration = Duration::from_secs(5);
/// Changes that come together, as those of many replicas do, are looked at together.
const SETTLE: Duration = Duration::from_millis(20);
/// How long Events and logs may hold up the final answer.
const LAST_LOOK: Duration = Duration::from_secs(3);
/// Some problems, such as a volume that cannot be mounted, show only in Events. Those are read at
/// these intervals, since a watch cannot select the Events of a set of pods.
const FIRST_POLL: Duration = Duration::from_secs(3);
const LONGEST_POLL: Duration = Duration::from_secs(30);
/// More kinds of problem than this, in one rollout, are not looked into.
const MAX_PROBLEMS: usize = 10;
/// The key of the problem that pods cannot be created.
const NO_PODS: &str = "(no pods)";

/// The result of looking into a problem: its key, whom it concerns, and the diagnosis.
type Inquiry = (String, String, Option<Report>);

pub(super) struct Follow {
    cluster: Cluster,
    target: Target,
    max_restarts: u32,
    progress: mpsc::UnboundedSender<Progress>,
    watches: Watches,
    started: Instant,
    /// The object that was there at first. Another one of its name means that it was deleted.
    uid: Option<String>,
    last_line: Text,
    inquiries: JoinSet<Inquiry>,
    being_asked: BTreeSet<String>,
    said: BTreeMap<String, Report>,
}

impl Follow {
    pub(super) fn new(
        cluster: &Cluster,
        target: Target,
        max_restarts: u32,
        progress: mpsc::UnboundedSender<Progress>,
    ) -> Follow {
        Follow {
            watches: Watches::start(cluster, &target),
            cluster: cluster.clone(),
            target,
            max_restarts,
            progress,
            started: Instant::now(),
            uid: None,
            last_line: Text::default(),
            inquiries: JoinSet::new(),
            being_asked: BTreeSet::new(),
            said: BTreeMap::new(),
        }
    }

    pub(super) async fn run(mut self, mut stopped: watch::Receiver<bool>) -> Result<Ending, Error> {
        let (mut interval, mut next_poll) = (FIRST_POLL, self.started + FIRST_POLL);
        loop {
            let polling = Instant::now() >= next_poll;
            if polling {
                interval = (interval * 3 / 2).min(LONGEST_POLL);
                next_poll = Instant::now() + interval;
            }
            let stopping = *stopped.borrow_and_update();
            if let Some(ending) = self.step(polling, stopping).await? {
                return Ok(ending);
            }
            let first_contact = self.started + FIRST_CONTACT;
            tokio::select! {
                () = self.watches.changed() => if self.uid.is_some() { sleep(SETTLE).await },
                Some(Ok(inquiry)) = self.inquiries.join_next() => self.say_problem(inquiry),
                Ok(()) = stopped.changed() => {}
                () = sleep_until(first_contact), if Instant::now() < first_contact => {}
                () = sleep_until(next_poll) => {}
            }
        }
    }

    async fn step(&mut self, polling: bool, stopping: bool) -> Result<Option<Ending>, Error> {
        let sight = self.watches.look();
        let (trouble, given_up) =
            self.watches.trouble().map_or((None, false), |(failure, given_up)| (Some(failure), given_up));
        // Even a timeout of zero allows for the first lists.
        let had_time = self.started.elapsed() >= FIRST_CONTACT;
        let view = match sight {
            Sight::Present(view) if *self.uid.get_or_insert_with(|| view.metadata.uid.clone()) == view.metadata.uid => {
                view
            }
            Sight::Nothing => {
                return match trouble {
                    Some(failure) if given_up || (had_time && (stopping || failure.status.is_none())) => {
                        Err(failure.into())
                    }
                    None if had_time && stopping => Err(Failure::unreachable("it does not answer").into()),
                    _ => Ok(None),
                };
            }
            _ if self.uid.is_none() => {
                return Err(Error::new(format!(
                    "{} was not found in the namespace {}",
                    self.target, self.cluster.namespace
                )));
            }
            _ => {
                return Ok(Some(self.ending(
                    Verdict::Failed,
                    "it was deleted while it was being waited for",
                    None,
                    Vec::new(),
                )));
            }
        };

        let problems = problems::group(view.unready.as_deref().unwrap_or_default());
        let is_complete = view.unready.is_some() || had_time;
        let state = match &view.standing {
            Standing::Done(text) => return Ok(Some(self.ending(Verdict::Ready, text, None, Vec::new()))),
            Standing::Failed(condition) if is_complete || given_up => {
                let text = [&condition.reason, &condition.message]
                    .map(String::as_str)
                    .into_iter()
                    .filter(|part| !part.is_empty());
                let text = text.collect::<Vec<_>>().join(": ");
                return Ok(Some(self.conclude(Verdict::Failed, text, &view, problems).await));
            }
            Standing::Failed(_) => return Ok(None),
            Standing::Waiting(text) => state_line(text, &view, trouble.as_ref()),
        };
        if let Some(failure) = trouble.filter(|_| given_up) {
            return Err(failure.into());
        }
        let retries = view.job_retries.filter(|retries| *retries >= self.max_restarts);
        let hopeless =
            problems.iter().find_map(|(key, problem)| problem.hopeless(self.max_restarts, self.said.get(key)));
        if let Some(why) = hopeless.or(retries.map(|retries| problems::gave_up(retries, self.max_restarts))) {
            return Ok(Some(self.conclude(Verdict::Failed, why, &view, problems).await));
        }
        if stopping && is_complete {
            return Ok(Some(self.conclude(Verdict::Unfinished, state, &view, problems).await));
        }

        self.say_state(&state);
        for (key, problem) in &problems {
            if (polling || problem.example.is_troubled()) && self.is_new(key) {
                self.inquire(key, problem);
            }
        }
        if (view.creation_failure.is_some() || (polling && view.has_no_pods)) && self.is_new(NO_PODS) {
            self.inquire_creation(&view);
        }
        Ok(None)
    }

    fn is_new(&mut self, key: &str) -> bool {
        self.said.len() + self.being_asked.len() < MAX_PROBLEMS
            && !self.said.contains_key(key)
            && self.being_asked.insert(key.to_owned())
    }

    /// Looks into a problem in a task of its own, so that a slow log does not hide the end of the rollout.
    fn inquire(&mut self, key: &str, problem: &Problem<'_>) {
        let (api, key, reach) = (self.cluster.api.clone(), key.to_owned(), problem.reach());
        let (pod, container) = (problem.example.pod.clone(), problem.example.status.map(|status| status.name.clone()));
        self.inquiries.spawn(async move {
            let subject = collect::Subject::named(&pod, container.as_deref());
            let report = inspect::subject(&api, &subject, &inspect::events(&api, &pod.metadata).await).await;
            // A pod that is merely starting is no problem.
            let is_problem = subject.is_troubled() || ![Cause::OK, Cause::UNKNOWN].contains(report.cause());
            (key, reach, is_problem.then_some(report))
        });
    }

    fn inquire_creation(&mut self, view: &View) {
        let (api, target, metadata) = (self.cluster.api.clone(), self.target.clone(), view.metadata.clone());
        let known = view.creation_failure.as_ref().map(reason);
        self.inquiries.spawn(async move {
            let failure = match known {
                None if target.kind != Kind::Deployment => {
                    let events = inspect::events(&api, &metadata).await.unwrap_or_default();
                    let refusals = events.into_iter().filter(|event| event.reason == "FailedCreate");
                    refusals
                        .max_by_key(|event| event.last_time())
                        .map(|event| collect::reason(&event.reason, &event.message))
                }
                known => known,
            };
            let report = failure.map(|failure| rollout_report(&target, false, "", Some(failure)));
            (NO_PODS.to_owned(), "its pods cannot be created".to_owned(), report)
        });
    }

    fn say_state(&mut self, state: &str) {
        let line = Text::line(state);
        if line != self.last_line {
            self.last_line = line.clone();
            self.send(line, None);
        }
    }

    fn say_problem(&mut self, (key, reach, report): Inquiry) {
        self.being_asked.remove(&key);
        if let Some(report) = report {
            self.send(Text::line(&reach), Some(report.clone()));
            self.said.insert(key, report);
        }
    }

    fn send(&self, text: Text, report: Option<Report>) {
        // Nobody listens once the wait has been dropped, and then this task is ending too.
        let _ = self.progress.send(Progress { target: self.target.to_string(), text, report });
    }

    /// Ends without success, with a fresh diagnosis of each problem that is still there.
    async fn conclude(
        &mut self,
        verdict: Verdict,
        why: String,
        view: &View,
        problems: BTreeMap<String, Problem<'_>>,
    ) -> Ending {
        let mut problems: Vec<_> = problems.into_iter().collect();
        problems.sort_by_cached_key(|(key, problem)| {
            (problem.hopeless(self.max_restarts, self.said.get(key)).is_none(), !problem.example.is_troubled())
        });
        problems.truncate(MAX_PROBLEMS);
        self.inquiries = JoinSet::new();
        problems.iter().for_each(|(key, problem)| self.inquire(key, problem));
        if view.creation_failure.is_some() || view.has_no_pods {
            self.inquire_creation(view);
        }
        let (deadline, mut fresh) = (Instant::now() + LAST_LOOK, BTreeMap::new());
        while let Ok(Some(Ok((key, _, report)))) = timeout_at(deadline, self.inquiries.join_next()).await {
            fresh.extend(report.map(|report| (key, report)));
        }

        let mut reports = Vec::new();
        let mut why = why;
        for (key, problem) in &problems {
            let from_status = || {
                let gaps = vec![gap("events", "The Events and the log did not come in time.")];
                problem
                    .example
                    .is_troubled()
                    .then(|| diagnose(&problem.example.evidence(Surroundings { gaps, ..Surroundings::default() })))
            };
            reports.extend(fresh.remove(key).or_else(|| self.said.remove(key)).or_else(from_status));
            if reports.len() == 1 && problem.pods > 1 && problem.example.is_troubled() {
                why += &format!("; {}", problem.reach());
            }
        }
        reports.extend(fresh.remove(NO_PODS));
        let failure = match &view.standing {
            Standing::Failed(condition) => Some(reason(condition)),
            _ => None,
        };
        if failure.is_some() && reports.is_empty() && self.target.kind == Kind::Job {
            // A Job that fails deletes the pods that were still restarting.
            reports.extend(std::mem::take(&mut self.said).into_values());
        }
        self.ending(verdict, &why, failure, reports)
    }

    fn ending(&self, verdict: Verdict, why: &str, failure: Option<Reason>, mut reports: Vec<Report>) -> Ending {
        let causes = reports.iter().map(|report| report.brief(1024));
        let text =
            [why.to_owned()].into_iter().chain(causes).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(". ");
        if reports.is_empty() {
            reports.push(rollout_report(&self.target, verdict == Verdict::Ready, why, failure));
        }
        Ending { target: self.target.to_string(), verdict, text: Text::line(&text), reports }
    }
}

fn state_line(standing: &str, view: &View, trouble: Option<&Failure>) -> String {
    let mut line = standing.to_owned();
    if let Some(pod) = &view.blocked_by {
        line += &format!(
            "; pod {pod} of an earlier revision is not ready, and may have to be deleted before it is replaced"
        );
    }
    match trouble.map(|failure| failure.status) {
        Some(None) => line + " (when last seen: the API server cannot be reached)",
        Some(Some(status)) => line + &format!(" (when last seen: the API server answers {status})"),
        None => line,
    }
}

fn reason(condition: &Condition) -> Reason {
    collect::reason(&condition.reason, &condition.message)
}

/// A report on the target as a whole, for when no pod is to blame.
fn rollout_report(target: &Target, done: bool, state: &str, failure: Option<Reason>) -> Report {
    let rollout = Some(Rollout { done, state: Text::line(state), failure });
    diagnose(&Evidence {
        source: Source::Pod,
        subject: Some(Text::line(&target.to_string())),
        rollout,
        ..Evidence::default()
    })
}
