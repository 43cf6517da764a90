//! Reads whykilled's own reports, however they were saved, for commands that want nothing else.

use super::{Found, Keywords, Refusal, read};
use std::path::PathBuf;
use whykilled_diagnosis::Report;

/// Every report in these files and state dirs. An input with none, or with a damaged one, is an error:
/// the run that is missing may have been the largest.
pub fn own_reports(paths: &[PathBuf]) -> Result<Vec<Report>, String> {
    let keywords = Keywords::new()?;
    let mut reports = Vec::new();
    for path in paths {
        let no_report =
            |name: &str| format!("{name} is not a whykilled report: `whykilled run --report FILE` writes one");
        let mut found = Found::keeping_every_report();
        read(path, &keywords, &mut found).map_err(|(name, refusal)| match refusal {
            Refusal::Empty | Refusal::Unrecognised | Refusal::OtherKind(_) | Refusal::EmptyList => no_report(&name),
            Refusal::CutShort => format!("{name} is cut short, or is not a whykilled report"),
            _ => format!("{name} {refusal}"),
        })?;
        let is_damaged = !found.gaps.is_empty();
        let found = found.into_own_reports();
        let name = super::name_of(path);
        if found.is_empty() {
            return Err(no_report(&name));
        }
        if is_damaged {
            return Err(format!("{name} is cut short or damaged, so a run may be missing"));
        }
        reports.extend(found);
    }
    Ok(reports)
}
