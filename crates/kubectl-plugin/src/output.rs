//! Prints reports.

use std::io::{self, Write};
use whykilled_diagnosis::Report;
use whykilled_diagnosis::render::{self, Style};
use whykilled_store::step_summary;

/// GitHub shows no more annotations for one step, and nobody reads more reports.
const MOST_FAILURES: usize = 10;

/// Writes to stderr in one piece, since a command that we run may be writing there too. Errors are dropped.
pub(crate) fn say(text: &str) {
    let _ = anstream::stderr().write_all((render::github::without_commands(text) + "\n").as_bytes());
}

/// The reports in full, and then the verdict. That comes last, where a CI log is read first.
pub(crate) fn tell_failure<'a>(failures: impl Iterator<Item = &'a Report>, verdict: &str) {
    let failures: Vec<&Report> = failures.take(MOST_FAILURES).collect();
    if !failures.is_empty() {
        let _ = write!(anstream::stderr(), "\n{}\n{}", texts(failures.iter().copied()), tell_actions(&failures));
    }
    say(verdict);
}

/// In GitHub Actions, adds failures to the step's summary and returns their annotations.
fn tell_actions(failures: &[&Report]) -> String {
    let Some(path) = step_summary::path() else { return String::new() };
    let tell = |report| {
        let warning = step_summary::append(&path, report).err().map(|warning| format!("warning: {warning}\n"));
        warning.unwrap_or_default() + &render::github::annotation(report)
    };
    failures.iter().copied().map(tell).collect()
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
