//! What one rule has to say.

use super::victim::Who;
use crate::codes::{Cause, Confidence};
use crate::evidence::Advice;
use crate::facts::{Facts, Limit};
use crate::report::{QUOTE, Victim};

/// A cause or a finding, with its grounds and its remedy.
pub(super) struct Verdict {
    /// The name of the rule that gave it.
    pub rule: &'static str,
    pub cause: Cause,
    pub confidence: Confidence,
    pub summary: String,
    pub victim: Option<Victim>,
    pub basis: Vec<String>,
    pub advice: Vec<Advice>,
    /// The memory limit that was hit.
    pub limit: Option<Limit>,
    /// Causes beside which this finding would add nothing.
    pub redundant_after: Vec<Cause>,
}

impl Verdict {
    pub fn new(cause: Cause, confidence: Confidence, summary: impl Into<String>) -> Verdict {
        Verdict {
            rule: "",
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

    pub fn given_by(self, rule: &'static str) -> Verdict {
        Verdict { rule, ..self }
    }

    pub fn victim(self, facts: &Facts<'_>, who: Who<'_>) -> Verdict {
        Verdict { victim: who.victim(facts), ..self }
    }

    /// The signal that ended the victim, where the cause tells that though no status did.
    pub fn killed_by(self, signal: i32) -> Verdict {
        Verdict { victim: self.victim.map(|victim| Victim { signal: Some(signal), ..victim }), ..self }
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

    pub fn advise(self, advice: impl IntoAdvice) -> Verdict {
        self.advise_all([advice])
    }

    pub fn advise_all(mut self, advice: impl IntoIterator<Item: IntoAdvice>) -> Verdict {
        self.advice.extend(advice.into_iter().map(IntoAdvice::into_advice));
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

/// Advice with a code, or a plain sentence, which gets the code `other`.
pub(super) trait IntoAdvice {
    fn into_advice(self) -> Advice;
}

impl IntoAdvice for Advice {
    fn into_advice(self) -> Advice {
        self
    }
}

impl<Sentence: AsRef<str>> IntoAdvice for Sentence {
    fn into_advice(self) -> Advice {
        Advice::in_words(self)
    }
}

/// `Confirmed` if `proven`, else `Likely`.
pub(super) fn confirmed_if(proven: bool) -> Confidence {
    if proven { Confidence::Confirmed } else { Confidence::Likely }
}
