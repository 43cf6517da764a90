//! Prints reports.

use std::io::{self, Write};
use whykilled_diagnosis::Report;
use whykilled_diagnosis::render::{self, Style};
use whykilled_store::step_summary;

/// In GitHub Actions, adds failures to the step's summary and returns their annotations.
pub(crate) fn tell_actions<'a>(failures: impl Iterator<Item = &'a Report>) -> String {
    /// GitHub shows no more for one step.
    const MOST_ANNOTATIONS: usize = 10;
    let Some(path) = step_summary::path() else { return String::new() };
    let tell = |report| {
        let warning = step_summary::append(&path, report).err().map(|warning| format!("warning: {warning}\n"));
        warning.unwrap_or_default() + &render::github::annotation(report)
    };
    failures.take(MOST_ANNOTATIONS).map(tell).collect()
}

pub(crate) fn json_lines<'a>(reports: impl Iterator<Item = &'a Report>) -> String {
    reports.map(|report| render::json(report) + "\n").collect()
}

pub(crate) fn texts<'a>(reports: impl Iterator<Item = &'a Report>) -> String {
    reports.map(|report| render::text(report, Style::Colour)).collect::<Vec<_>>().join("\n")
}

/// A reader that has gone away is no error.
pub(crate) fn print(text: &str) -> io::Result<()> {
    let mut stdout = anstream::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
