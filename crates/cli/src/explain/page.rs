//! `--html`: the reports as a page.

use crate::platform::output_file;
use std::path::{Path, PathBuf};
use whykilled_diagnosis::{Cause, Report, render};

/// Refuses to write over evidence, as `explain --html *.json` would.
pub(super) fn check(path: &Path, inputs: &[PathBuf]) -> Result<(), String> {
    const KINDS_OF_INPUT: [&str; 6] = ["json", "jsonl", "log", "txt", "yaml", "yml"];
    let identity = |path: &Path| {
        let file = path.metadata().ok().filter(|file| file.is_file() && file.len() > 0)?;
        Some(output_file::identity(path, &file))
    };
    let Some(existing) = identity(path) else { return Ok(()) };
    let is_named_like_input = path.extension().is_some_and(|found| KINDS_OF_INPUT.iter().any(|kind| found == *kind));
    if is_named_like_input || inputs.iter().any(|input| identity(input).as_ref() == Some(&existing)) {
        let path = path.display();
        return Err(format!("--html would write over {path}, which looks like an input: try --html report.html"));
    }
    Ok(())
}

/// Writes the page, failures first. With no report there is none, and an earlier one stays.
pub(super) fn write(path: &Path, reports: &[Report]) -> Result<(), String> {
    if reports.is_empty() {
        return Ok(());
    }
    let mut reports: Vec<&Report> = reports.iter().collect();
    reports.sort_by_key(|report| (*report.cause() == Cause::OK).then(|| report.findings().is_empty()));
    output_file::write(path, render::html(reports).as_bytes())
        .map_err(|error| format!("cannot write the page {}: {error}", path.display()))
}
