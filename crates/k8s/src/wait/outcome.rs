//! What a wait tells its caller, on the way and at the end.

use std::fmt;
use std::time::Duration;
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::{Report, units};

/// A change in a target's state, or a new problem. `Display` gives one line.
#[derive(Clone, Debug)]
pub struct Progress {
    pub(super) target: String,
    pub(super) text: Text,
    pub(super) report: Option<Report>,
}

impl Progress {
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
        write!(formatter, "{}: {}", self.target, self.text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Failed,
    Unfinished,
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
}

/// How a wait ended. `Display` gives a line for each target, with the reason if it is not ready.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The worst first.
    endings: Vec<Ending>,
    timeout: Duration,
}

impl Outcome {
    pub(super) fn new(mut endings: Vec<Ending>, timeout: Duration) -> Outcome {
        endings.sort_by_key(|ending| ending.verdict);
        Outcome { endings, timeout }
    }

    /// Whether every target is ready.
    pub fn is_ready(&self) -> bool {
        self.endings.iter().all(|ending| ending.verdict == Verdict::Ready)
    }

    /// Whether the time ran out before anything had failed for good.
    pub fn timed_out(&self) -> bool {
        self.endings.first().is_some_and(|worst| worst.verdict == Verdict::Unfinished)
    }

    /// At least one report for each target, the failed ones first. A ready target's has the cause `ok`.
    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.endings.iter().flat_map(|ending| &ending.reports)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (place, Ending { target, verdict, text, .. }) in self.endings.iter().enumerate() {
            let state = match verdict {
                Verdict::Ready => "is ready".to_owned(),
                Verdict::Failed => "failed".to_owned(),
                Verdict::Unfinished if self.timed_out() => {
                    format!("timed out after {}", units::duration(units::millis(self.timeout)))
                }
                Verdict::Unfinished => "is not ready yet".to_owned(),
            };
            write!(formatter, "{}{target} {state}: {text}", if place == 0 { "" } else { "\n" })?;
        }
        Ok(())
    }
}
