//! What one rule has to say.

use super::case::Limit;
use crate::evidence::Process;
use crate::report::{Cause, Confidence, Victim};

/// How a fact starts when it is a line of the program's output.
pub(crate) const QUOTE: &str = "it printed: ";

/// A cause or a finding, with its grounds and its remedy.
pub(super) struct Verdict {
    pub cause: Cause,
    pub confidence: Confidence,
    pub summary: String,
    pub victim: Option<Victim>,
    pub basis: Vec<String>,
    pub advice: Vec<String>,
    /// The memory limit that was hit.
    pub limit: Option<Limit>,
    /// Causes beside which this finding would add nothing.
    pub redundant_after: Vec<Cause>,
}

impl Verdict {
    pub fn new(cause: Cause, confidence: Confidence, summary: impl Into<String>) -> Verdict {
        Verdict {
            cause,
            confidence,
            summary: summary.into(),
            victim: None,
            basis: Vec::new(),
            advice: Vec::new(),
            limit: None,
            redundant_after: Vec::new(),
        }
    }

    pub fn victim(mut self, victim: Option<Victim>) -> Verdict {
        self.victim = victim;
        self
    }

    pub fn because(self, fact: impl Into<String>) -> Verdict {
        self.because_of([fact.into()])
    }

    pub fn because_of(mut self, facts: impl IntoIterator<Item = String>) -> Verdict {
        self.basis.extend(facts);
        self
    }

    /// Cites a line of the program's output.
    pub fn because_it_said<'a>(self, line: impl Into<Option<&'a str>>) -> Verdict {
        self.because_of(line.into().map(|line| format!("{QUOTE}{line}")))
    }

    pub fn advise(self, sentence: impl Into<String>) -> Verdict {
        self.advise_all([sentence.into()])
    }

    pub fn advise_all(mut self, sentences: impl IntoIterator<Item = String>) -> Verdict {
        self.advice.extend(sentences);
        self
    }

    pub fn hit(mut self, limit: Limit) -> Verdict {
        self.limit = Some(limit);
        self
    }

    pub fn unless_cause_is(mut self, causes: &[Cause]) -> Verdict {
        self.redundant_after = causes.to_vec();
        self
    }
}

/// `Confirmed` if `proven`, else `Likely`.
pub(super) fn confirmed_if(proven: bool) -> Confidence {
    if proven { Confidence::Confirmed } else { Confidence::Likely }
}

impl From<&Process> for Victim {
    fn from(process: &Process) -> Victim {
        Victim {
            pid: Some(process.pid),
            signal: process.signal,
            name: Some(process.name.clone()),
            command: process.command.clone(),
        }
    }
}
