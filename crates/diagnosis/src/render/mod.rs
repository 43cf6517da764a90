//! A report in each of its forms: text, one JSON line, a short paragraph, a termination message, a page.

pub mod github;
mod html;
mod inspection;
pub mod logged;
mod rows;
pub mod termination;

pub use html::html;
pub use rows::{Row, rows};

use crate::codes::{Cause, Confidence};
use crate::evidence::{Evidence, Output};
use crate::report::Report;
use crate::text::cut;
use std::fmt::{self, Write};

/// The columns that a paragraph may take.
const WIDTH: usize = 100;

/// Whether text carries colour codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// No codes.
    Plain,
    /// ANSI colours, for a terminal.
    Colour,
}

impl Style {
    fn paint(self, code: &str, text: &str) -> String {
        match self {
            Style::Plain => text.to_owned(),
            Style::Colour => format!("\x1b[{code}m{text}\x1b[0m"),
        }
    }
}

/// The verdict with its confidence, on one line.
pub fn headline(report: &Report) -> String {
    if let Some(finding) = rows::lead_finding(report) {
        return format!("{}, but {}", report.summary, rows::graded(finding));
    }
    match report.confidence {
        Confidence::Unknown => report.summary.to_string(),
        // These end in the program's own words, or need no grading.
        Confidence::Confirmed if [Cause::OK, Cause::PROGRAM_ERROR].contains(&report.cause) => {
            report.summary.to_string()
        }
        confidence => format!("{} ({confidence})", report.summary),
    }
}

/// The report for people, ending in a newline.
pub fn text(report: &Report, style: Style) -> String {
    let colour = match (report.cause == Cause::OK, report.findings.is_empty()) {
        (true, true) => "1;32",
        (true, false) => "1;33",
        (false, _) => "1;31",
    };
    let mut text = format!("{} {}\n", style.paint(colour, "whykilled:"), style.paint("1", &headline(report)));
    let rows = rows(report);
    if !rows.is_empty() {
        text.push('\n');
        text.push_str(&table(&rows, style));
    }
    for advice in &report.advice {
        text.push('\n');
        text.push_str(&wrapped(&advice.summary, "  "));
    }
    github::without_commands(&text)
}

/// Rows in two columns. Facts are never wrapped, so that a search finds a name or a path whole.
pub fn table(rows: &[Row], style: Style) -> String {
    let mut text = String::new();
    let mut previous = "";
    for row in rows {
        let label = if row.label == previous { "" } else { row.label };
        let _ = writeln!(text, "  {} {}", style.paint("2", &format!("{label:<9}")), row.text);
        previous = row.label;
    }
    text
}

/// A paragraph in lines of at most 100 columns. What stands between backticks stays on one line.
pub fn wrapped(paragraph: &str, margin: &str) -> String {
    let mut in_code = false;
    let words = paragraph.split(|character| {
        in_code ^= character == '`';
        character == ' ' && !in_code
    });
    let mut text = String::new();
    let mut column = 0;
    for word in words {
        let width = word.chars().count();
        if column > 0 && column + 1 + width > WIDTH {
            text.push('\n');
            column = 0;
        }
        let separator = if column == 0 { margin } else { " " };
        let _ = write!(text, "{separator}{word}");
        column += separator.len() + width;
    }
    text + "\n"
}

/// The whole report as JSON on one line, without a newline.
pub fn json(report: &Report) -> String {
    // A report has only string keys, so it always serialises.
    github::json_without_commands(&serde_json::to_string(report).unwrap_or_default())
}

/// The report as one JSON line under 16 KiB, where container runtimes split a log line.
pub fn log_line(report: &Report) -> String {
    const MOST_BYTES: usize = 16 * 1024 - 256;
    let mut short = report.clone();
    short.evidence.memory.timeline.clear();
    short.evidence.processes.clear();
    short.evidence.fit.iter_mut().for_each(|fit| fit.pauses.clear());
    short.evidence.go.iter_mut().for_each(|go| drop(go.samples.drain(..go.samples.len().saturating_sub(1))));
    let mut line = json(&short);
    // Escaping can double the text, so it is measured, not reckoned.
    for budget in [2048, 512, 64] {
        if line.len() <= MOST_BYTES {
            break;
        }
        shorten(&mut short, budget);
        line = json(&short);
    }
    line
}

/// Drops the evidence and cuts each text to `budget` bytes.
fn shorten(report: &mut Report, budget: usize) {
    const MOST_ITEMS: usize = 12;
    let subject = report.evidence.subject.as_ref().map(|subject| subject.cut(budget));
    *report.evidence = Evidence { subject, source: report.evidence.source, ..Evidence::default() };
    report.output_tail = report.output_tail.as_ref().map(|tail| tail.last_lines(budget));
    report.basis.truncate(MOST_ITEMS);
    report.findings.truncate(MOST_ITEMS);
    report.advice.truncate(MOST_ITEMS);
    report.gaps.truncate(MOST_ITEMS);
    let findings = report.findings.iter_mut().map(|finding| &mut finding.summary);
    report.advice.iter_mut().for_each(|advice| *advice = advice.cut(budget));
    let gaps = report.gaps.iter_mut().flat_map(|gap| [&mut gap.source, &mut gap.summary]);
    for text in [&mut report.summary].into_iter().chain(&mut report.basis).chain(findings).chain(gaps) {
        *text = text.cut(budget);
    }
}

impl Report {
    /// One paragraph of at most `max_bytes`, for a status condition or an Event.
    ///
    /// It holds the verdict, then as much of the advice and the last output as fits.
    pub fn brief(&self, max_bytes: usize) -> String {
        brief(self, max_bytes)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(text(self, Style::Plain).trim_end())
    }
}

fn brief(report: &Report, max_bytes: usize) -> String {
    let mut text = headline(report);
    if text.len() >= max_bytes {
        return cut(&text, max_bytes);
    }
    if !text.ends_with('.') {
        text.push('.');
    }
    let mut output = Output { tail: report.output_tail.clone(), ..Output::default() };
    if report.evidence.pod.is_some() {
        // The end of a stack trace says nothing.
        output.tail = output.tail.filter(|tail| !tail.lines().any(crate::signs::is_frame));
    }
    let last_output =
        output.last_line().filter(|line| !text.contains(line)).map(|line| format!("Last output: {}", cut(line, 200)));
    let in_headline = usize::from(rows::lead_finding(report).is_some());
    let findings = report.findings.iter().skip(in_headline).map(|finding| format!("Also, {}.", finding.summary));
    for part in report.advice.iter().map(|advice| advice.summary.to_string()).chain(findings).chain(last_output) {
        // The first sentence of a piece of advice is the change itself.
        let first_sentence = part.find(". ").map(|stop| &part[..=stop]);
        if let Some(fitting) = [Some(part.as_str()), first_sentence]
            .into_iter()
            .flatten()
            .find(|part| text.len() + 1 + part.len() <= max_bytes)
        {
            let _ = write!(text, " {fitting}");
        }
    }
    text
}
