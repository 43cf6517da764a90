//! What a wait tells its caller, on the way and at the end.

use super::target::Target;
use std::fmt;
use std::time::Duration;
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::{Report, units};

/// The end of a log has room for this many targets.
const MOST_LINES: usize = 10;

/// A change in a target's state, a new problem, or a warning. `Display` gives one line.
#[derive(Clone, Debug)]
pub struct Progress {
    target: String,
    text: Text,
    report: Option<Report>,
    is_warning: bool,
}

impl Progress {
    pub(super) fn state(target: &Target, state: &str) -> Progress {
        let (target, text) = (target.to_string(), Text::line(state).cut(2048));
        Progress { target, text, report: None, is_warning: false }
    }

    pub(super) fn problem(target: &Target, reach: &str, report: Report) -> Progress {
        Progress { report: Some(report), ..Progress::state(target, reach) }
    }

    pub(super) fn warning(target: String, warning: &str) -> Progress {
        Progress { target, text: Text::line(warning), report: None, is_warning: true }
    }

    /// Whether it is about the wait as a whole, such as a right that is missing.
    #[doc(hidden)]
    pub fn is_warning(&self) -> bool {
        self.is_warning
    }

    /// The target, such as `deployment/web`.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// The diagnosis, if this is a problem. It is of one pod, and stands for all that share the problem.
    pub fn report(&self) -> Option<&Report> {
        self.report.as_ref()
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", if self.is_warning { "warning" } else { &self.target }, self.text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Failed,
    /// It was not ready when it was deleted or changed again.
    Abandoned,
    Unfinished,
    /// It is between two crashes, for all that is known.
    Unsteady,
    Ready,
}

/// How the wait for one target ended.
#[derive(Clone, Debug)]
pub(super) struct Ending {
    pub(super) target: String,
    pub(super) verdict: Verdict,
    pub(super) text: Text,
    /// Never empty.
    pub(super) reports: Vec<Report>,
    /// Whether the reports say more than its state does.
    pub(super) is_explained: bool,
}

/// How a wait ended. `Display` gives a line for each target, with the reason if it is not ready.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The worst first.
    endings: Vec<Ending>,
    /// Nothing if it was stopped from outside.
    timeout: Option<Duration>,
}

impl Outcome {
    pub(super) fn new(mut endings: Vec<Ending>, timeout: Option<Duration>) -> Outcome {
        endings.sort_by_key(|ending| (ending.verdict, !ending.is_explained));
        Outcome { endings, timeout }
    }

    /// Whether every target is ready.
    pub fn is_ready(&self) -> bool {
        self.endings.iter().all(|ending| ending.verdict == Verdict::Ready)
    }

    /// Whether the time ran out before anything had failed for good.
    pub fn timed_out(&self) -> bool {
        self.timeout.is_some() && self.endings.first().is_some_and(|worst| worst.verdict == Verdict::Unfinished)
    }

    /// At least one report for each target, the failed ones first. A ready target's has the cause `ok`.
    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.endings.iter().flat_map(|ending| &ending.reports)
    }

    /// The reports that are worth reading in full. Targets that are merely not ready have none.
    #[doc(hidden)]
    pub fn explanations(&self) -> impl Iterator<Item = &Report> {
        let is_telling = |ending: &&Ending| ending.is_explained || ending.verdict == Verdict::Failed;
        self.endings.iter().filter(is_telling).flat_map(|ending| &ending.reports)
    }

    /// A line for each of the worst targets that are not ready, and a count of the rest.
    #[doc(hidden)]
    pub fn failures(&self) -> String {
        let unready = || self.endings.iter().filter(|ending| ending.verdict != Verdict::Ready);
        let mut lines: Vec<String> = unready().take(MOST_LINES).map(|ending| self.line(ending)).collect();
        let rest: Vec<String> = unready().skip(MOST_LINES).map(|ending| ending.target.clone()).collect();
        lines.extend((!rest.is_empty()).then(|| format!("Not ready either: {}.", some_of(&rest))));
        lines.join("\n")
    }

    fn line(&self, Ending { target, verdict, text, .. }: &Ending) -> String {
        let state = match (verdict, self.timeout.filter(|_| self.timed_out())) {
            (Verdict::Ready, _) => "is ready".to_owned(),
            (Verdict::Unsteady, _) => "is ready for the moment".to_owned(),
            (Verdict::Failed, _) => "failed".to_owned(),
            (Verdict::Abandoned, _) => "did not become ready".to_owned(),
            (Verdict::Unfinished, Some(time)) => format!("timed out after {}", units::duration(units::millis(time))),
            (Verdict::Unfinished, None) => "is not ready yet".to_owned(),
        };
        format!("{target} {state}: {text}")
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.endings.iter().map(|ending| self.line(ending)).collect::<Vec<_>>().join("\n"))
    }
}

/// The first few names, and how many more there are.
pub(super) fn some_of(names: &[String]) -> String {
    match names.split_at_checked(MOST_LINES) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
