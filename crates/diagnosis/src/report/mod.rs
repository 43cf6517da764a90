//! The report: the verdict on one run, and the evidence for it.

pub mod amend;
mod sections;

pub use sections::{Cpu, Exit, Finding, Memory, Victim};

use crate::codes::{Cause, Confidence};
use crate::evidence::{Advice, Evidence, Gap};
use crate::text::Text;
use serde::{Deserialize, Serialize};

/// The version of the JSON form that this release writes.
pub const SCHEMA_VERSION: u32 = 1;

/// How a fact starts when it is a line of the program's output.
pub(crate) const QUOTE: &str = "it printed: ";

/// Why a process died, and what to change.
///
/// `Display` gives the text that the command line prints, and serde gives the JSON report.
/// No string in it holds a known kind of secret or a terminal control character.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "internal-schema", derive(schemars::JsonSchema))]
#[cfg_attr(
    feature = "internal-schema",
    schemars(description = "Why a process died, and what to change. A value that is not known is null.")
)]
pub struct Report {
    /// The version of this format.
    pub(crate) schema_version: u32,
    /// Why it ended.
    pub(crate) cause: Cause,
    /// How sure that is.
    pub(crate) confidence: Confidence,
    /// The verdict in one line.
    pub(crate) summary: Text,
    /// How the command ended. Null while it runs, and when no ending was seen.
    pub(crate) exit: Option<Exit>,
    /// The process whose death explains the failure.
    pub(crate) victim: Option<Victim>,
    /// Memory use against its limit.
    #[serde(default)]
    pub(crate) memory: Memory,
    /// CPU use against its limit.
    #[serde(default)]
    pub(crate) cpu: Cpu,
    /// The facts that the verdict rests on, one line each.
    #[serde(default)]
    pub(crate) basis: Vec<Text>,
    /// All else that is worth saying.
    #[serde(default)]
    pub(crate) findings: Vec<Finding>,
    /// What to change, the most useful first.
    #[serde(default)]
    pub(crate) advice: Vec<Advice>,
    /// What could not be read.
    #[serde(default)]
    pub(crate) gaps: Vec<Gap>,
    /// The last output. Null when it was not captured.
    pub(crate) output_tail: Option<Text>,
    /// What was observed.
    #[serde(default)]
    pub(crate) evidence: Box<Evidence>,
}

impl Report {
    /// Reads a JSON report of this release or an earlier one.
    ///
    /// # Errors
    ///
    /// If the bytes are not a report, or if its `schema_version` is newer than this release.
    pub fn from_json(json: &[u8]) -> Result<Report, Error> {
        #[derive(Deserialize)]
        struct Version {
            schema_version: u32,
        }

        let version: Version = serde_json::from_slice(json).map_err(Problem::NotAReport)?;
        if version.schema_version > SCHEMA_VERSION {
            return Err(Problem::Newer(version.schema_version).into());
        }
        Ok(serde_json::from_slice(json).map_err(Problem::NotAReport)?)
    }

    /// Why it ended.
    pub fn cause(&self) -> &Cause {
        &self.cause
    }

    /// How sure that is.
    pub fn confidence(&self) -> Confidence {
        self.confidence
    }

    /// The verdict in one line. The wording may change.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// How the command ended, if it has and that was seen.
    pub fn exit(&self) -> Option<&Exit> {
        self.exit.as_ref()
    }

    /// The process whose death explains the failure.
    pub fn victim(&self) -> Option<&Victim> {
        self.victim.as_ref()
    }

    /// Memory use against its limit.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// CPU use against its limit.
    pub fn cpu(&self) -> &Cpu {
        &self.cpu
    }

    /// All else that is worth saying.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// What to change, the most useful first.
    pub fn advice(&self) -> &[Advice] {
        &self.advice
    }

    /// What could not be read.
    pub fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    /// The last output, if it was captured.
    pub fn output_tail(&self) -> Option<&str> {
        self.output_tail.as_deref()
    }
}

/// The evidence inside a report. Its Rust types are not stable, so this is no method.
pub fn evidence_of(report: &Report) -> &Evidence {
    &report.evidence
}

/// A report could not be read.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Problem);

#[derive(Debug, thiserror::Error)]
enum Problem {
    // The parser's message may quote the input.
    #[error("not a whykilled report: {}", Text::line(&.0.to_string()).cut(200))]
    NotAReport(serde_json::Error),
    #[error("the report has schema version {0}, and this whykilled reads up to {SCHEMA_VERSION}: upgrade whykilled")]
    Newer(u32),
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Error(problem)
    }
}
