//! Reads whykilled's own reports, however they were saved, for commands that want nothing else.

use crate::parsed_inputs::ParsedInputs;
use crate::refusal::Refusal;
use whykilled_diagnosis::Report;

/// Why an input gave no reports. Each has a sentence that names it.
pub enum NoReports {
    /// It is something else.
    Foreign(String),
    /// It has or may have a report that cannot be read.
    Unreadable(String),
}

impl From<NoReports> for String {
    fn from((NoReports::Foreign(sentence) | NoReports::Unreadable(sentence)): NoReports) -> String {
        sentence
    }
}

/// Every report that `read` finds in the input called `name`.
///
/// # Errors
///
/// If it has none, or a damaged one: the run that is missing may have been the largest.
pub fn own_reports(
    name: &str,
    read: impl FnOnce(&mut ParsedInputs) -> Result<(), Refusal>,
) -> Result<Vec<Report>, NoReports> {
    let no_report =
        || NoReports::Foreign(format!("{name} is not a whykilled report: `whykilled run --report FILE` writes one"));
    let mut parsed = ParsedInputs::keeping_every_report();
    read(&mut parsed).map_err(|refusal| match refusal {
        Refusal::Empty | Refusal::Unrecognised | Refusal::OtherKind(_) | Refusal::EmptyList => no_report(),
        Refusal::CutShort => NoReports::Unreadable(format!("{name} is cut short, or is not a whykilled report")),
        _ => NoReports::Unreadable(format!("{name} {refusal}")),
    })?;
    let is_damaged = !parsed.gaps.is_empty();
    match parsed.into_own_reports() {
        reports if reports.is_empty() => Err(no_report()),
        _ if is_damaged => {
            Err(NoReports::Unreadable(format!("{name} is cut short or damaged, so a run may be missing")))
        }
        reports => Ok(reports),
    }
}
