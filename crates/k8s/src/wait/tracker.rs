//! Keeps track of one target: says what is new, and knows what to say at the end.

use super::findings::Findings;
use super::outcome::{Ending, Progress, Verdict};
use super::pod_lookups::PodLookups;
use super::problems::{Problem, gave_up};
use super::readiness::{Readiness, explanation};
use super::stability::{self, Stability, Steadiness};
use super::target::{Kind, Target};
use super::view::View;
use crate::collect;
use whykilled_diagnosis::evidence::{Evidence, Reason, Rollout, Source};
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::{Gap, Report, amend, diagnose};

/// How often a container may be restarted, unless the user says.
const USUAL_RESTARTS: u32 = 3;

pub(super) struct Tracker {
    pub(super) target: Target,
    /// Its place among all trackers.
    number: usize,
    /// The latest. It is kept when the object is deleted.
    pub(super) view: Option<Box<View>>,
    pub(super) findings: Findings,
    stability: Stability,
    /// Nothing unless it was ready when it was last seen.
    pub(super) steadiness: Option<Steadiness>,
    has_said_creation_failure: bool,
    /// Whether a problem of it was said.
    pub(super) has_spoken: bool,
    /// Whether the rollout was deleted or replaced, so that its pods may have gone before it was last seen.
    pub(super) is_gone: bool,
}

/// The limit on restarts. A Job has one of its own, which counts unless the user gives one.
pub(super) fn restart_limit(kind: Kind, given: Option<u32>) -> Option<u32> {
    given.or((kind != Kind::Job).then_some(USUAL_RESTARTS))
}

impl Tracker {
    pub(super) fn new(target: Target, number: usize) -> Tracker {
        let findings = Findings::default();
        Tracker {
            target,
            number,
            view: None,
            stability: Stability::default(),
            steadiness: None,
            findings,
            has_said_creation_failure: false,
            has_spoken: false,
            is_gone: false,
        }
    }

    pub(super) fn readiness(&self) -> Option<&Readiness> {
        self.view.as_ref().map(|view| &view.readiness)
    }

    /// Whether it stays ready once it is.
    pub(super) fn is_final(&self) -> bool {
        self.target.kind == Kind::Passive || self.view.as_ref().is_some_and(|view| view.is_final)
    }

    fn problems(&self) -> &[Problem] {
        self.view.as_ref().map_or(&[], |view| &view.problems)
    }

    /// Takes its present state, and looks into what is new in it.
    pub(super) fn see(&mut self, mut view: Box<View>, lookups: &mut PodLookups) {
        self.steadiness = None;
        if matches!(view.readiness, Readiness::Done(_)) {
            let restarts = stability::restarts(&view.restarted);
            let steadiness = self.stability.weigh(&restarts);
            let latest = restarts.first().filter(|_| steadiness.warning.is_some() || steadiness.new_restarts.is_some());
            view.problems = latest.map(|latest| Problem::of_one(latest.sample.clone())).into_iter().collect();
            self.steadiness = Some(steadiness);
        }
        // Until its pods have been listed, their old restarts would pass for new ones.
        if self.steadiness.is_none() || !view.is_complete {
            self.stability.interrupt();
        }
        self.findings.ask(&view.problems, self.number, lookups);
        self.view = Some(view);
    }

    /// The problems that have not been said yet.
    pub(super) fn news(&mut self) -> Vec<Progress> {
        let Some(view) = &self.view else { return Vec::new() };
        let mut news = self.findings.news(&view.problems);
        if !self.has_said_creation_failure && view.creation_failure.is_some() {
            self.has_said_creation_failure = true;
            let report = self.report(false, "", view.creation_failure.clone(), &[]);
            news.push(("its pods cannot be created".to_owned(), report));
        }
        self.has_spoken |= !news.is_empty();
        news.into_iter().map(|(reach, report)| Progress::problem(&self.target, &reach, report)).collect()
    }

    /// Why there is no point in waiting, if there is none.
    pub(super) fn hopeless(&self, max_restarts: Option<u32>) -> Option<String> {
        let view = self.view.as_ref()?;
        let limit = restart_limit(self.target.kind, max_restarts);
        match &view.readiness {
            Readiness::Done(_) => None,
            Readiness::Failed(condition) => Some(explanation(condition)),
            Readiness::Waiting(_) if view.problems.iter().any(|problem| self.findings.cannot_heal(problem)) => {
                Some("this cannot heal by itself".to_owned())
            }
            Readiness::Waiting(_) if self.target.kind == Kind::Job => {
                let limit = limit?;
                let down = view.problems.iter().map(|problem| problem.example.subject()).filter(|it| it.is_down());
                let restarts =
                    down.filter(|it| it.will_restart()).map(|it| it.restarts()).chain(view.job_retries).max();
                restarts.filter(|restarts| *restarts >= limit).map(|restarts| gave_up(restarts, limit))
            }
            Readiness::Waiting(_) => view.problems.iter().find_map(|problem| problem.exhausted(limit?)),
        }
    }

    /// Prepares for [`Tracker::ending`].
    pub(super) fn ask_again(&mut self, lookups: &mut PodLookups) {
        let Some(view) = &mut self.view else { return };
        view.problems.sort_by_key(|problem| !self.findings.cannot_heal(problem));
        self.findings.ask_again(&view.problems, self.number, lookups);
    }

    /// `gaps` are what could not be read of the cluster as a whole.
    pub(super) fn ending(&self, verdict: Verdict, why: &str, gaps: &[Gap]) -> Ending {
        let view = self.view.as_ref().filter(|_| verdict != Verdict::Ready);
        // A Job that fails deletes the pods that were still restarting.
        let history = self.target.kind == Kind::Job || (self.is_gone && self.problems().is_empty());
        let mut reports = view.map(|view| self.findings.reports(&view.problems, history)).unwrap_or_default();
        if self.is_gone || self.problems().is_empty() {
            reports = reports.into_iter().map(amend::after_deletion).collect();
        }
        let creation_failure = view.and_then(|view| view.creation_failure.clone());
        reports.extend(creation_failure.map(|failure| self.report(false, "", Some(failure), gaps)));

        let shared = self.problems().first().filter(|problem| problem.pods > 1 && !reports.is_empty());
        let shared = shared.filter(|problem| problem.example.subject().is_troubled() && self.target.kind != Kind::Job);
        let lead =
            shared.map_or_else(|| why.to_owned(), |problem| format!("{why}; {}", problem.reach(&problem.example)));
        let brief = |(place, report): (usize, &Report)| {
            let is_earlier_attempt = place > 0 && self.target.kind == Kind::Job && report.exit().is_some();
            format!("{}{}", if is_earlier_attempt { "Before that, " } else { "" }, report.brief(1024))
        };
        let parts = [lead].into_iter().chain(reports.iter().enumerate().map(brief));
        let joined = |text: String, part: String| format!("{}. {part}", text.trim_end_matches('.'));
        let text = parts.filter(|part| !part.is_empty()).reduce(joined).unwrap_or_default();
        let is_explained = !reports.is_empty();
        if !is_explained {
            let failure = match view.map(|view| &view.readiness) {
                Some(Readiness::Failed(condition)) => Some(collect::reason(&condition.reason, &condition.message)),
                _ => None,
            };
            reports.push(self.report(verdict == Verdict::Ready, why, failure, gaps));
        }
        Ending { target: self.target.to_string(), verdict, text: Text::line(&text), reports, is_explained }
    }

    /// A report on the target as a whole, for when no pod is to blame.
    fn report(&self, done: bool, state: &str, failure: Option<Reason>, gaps: &[Gap]) -> Report {
        let namespace = crate::model::given(&self.target.namespace).map(Text::line);
        diagnose(&Evidence {
            source: Source::Pod,
            subject: Some(Text::line(&self.target.short())),
            rollout: Some(Rollout { done, state: Text::line(state).cut(2048), failure, namespace }),
            gaps: gaps.to_vec(),
            ..Evidence::default()
        })
    }
}
