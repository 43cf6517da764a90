//! Reports as one self-contained page, which runs no script and fetches nothing.

mod chart;
mod cpu;
mod details;
mod holders;
mod marks;
mod memory;
mod pauses;

use super::{headline, rows};
use crate::codes::{Cause, Confidence};
use crate::evidence::Source;
use crate::report::Report;
use crate::text::cut;
use std::fmt::{self, Write};

const STYLE: &str = include_str!("style.css");
/// The SHA-256 of [`STYLE`], the one thing that the page's policy allows. A test gives the new value after an edit.
const STYLE_HASH: &str = "Slj9EX8yNwIjfZW1CAFepQsFLl01YYaZw6OCQRh4VNY=";

/// Text that stays text, in an element or in a quoted attribute.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' => formatter.write_str("&amp;"),
            '<' => formatter.write_str("&lt;"),
            '>' => formatter.write_str("&gt;"),
            '"' => formatter.write_str("&quot;"),
            '\'' => formatter.write_str("&#39;"),
            _ => formatter.write_char(character),
        })
    }
}

/// The page for these reports, in their order.
pub fn html<'a>(reports: impl IntoIterator<Item = &'a Report>) -> String {
    let mut page = String::new();
    // Writing to a string cannot fail.
    let _ = write_page(&mut page, &reports.into_iter().collect::<Vec<&Report>>());
    page
}

fn write_page(page: &mut String, reports: &[&Report]) -> fmt::Result {
    let title = match reports {
        [report] => cut(&report.summary, 120),
        _ => format!("{} reports", reports.len()),
    };
    writeln!(
        page,
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; \
         style-src 'sha256-{STYLE_HASH}'; base-uri 'none'; form-action 'none'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>whykilled: {}</title>\n<style>{STYLE}</style>\n</head>\n<body>\n<main>",
        Escaped(&title)
    )?;
    if reports.len() != 1 {
        writeln!(page, "<nav><h1>{title}</h1><ol>")?;
        for (number, report) in (1..).zip(reports) {
            let (tone, text) = (tone(report), cut(&headline(report), 200));
            writeln!(page, "<li class=\"{tone}\"><a href=\"#report-{number}\">{}</a></li>", Escaped(&text))?;
        }
        writeln!(page, "</ol></nav>")?;
    }
    for (number, report) in (1..).zip(reports) {
        writeln!(page, "<article id=\"report-{number}\" class=\"{}\">", tone(report))?;
        write_verdict(page, report)?;
        write_timeline(page, report)?;
        write_facts(page, report)?;
        if let Some(tail) = report.output_tail().filter(|tail| !tail.trim().is_empty()) {
            let tail = Escaped(tail.trim_end());
            writeln!(page, "<h2>Last output</h2>\n<div class=\"output\" tabindex=\"0\"><pre>\n{tail}</pre></div>")?;
        }
        details::write(page, report)?;
        writeln!(page, "</article>")?;
    }
    writeln!(page, "<footer>Made by whykilled {}</footer>\n</main>\n</body>\n</html>", env!("CARGO_PKG_VERSION"))
}

/// The class that gives a report its colour.
fn tone(report: &Report) -> &'static str {
    match &report.cause {
        cause if *cause == Cause::OK && report.findings.is_empty() => "well",
        cause if [Cause::OK, Cause::UNKNOWN].contains(cause) => "unsure",
        _ => "failed",
    }
}

fn write_verdict(page: &mut String, report: &Report) -> fmt::Result {
    let exit = report.exit.as_ref();
    let code = exit.and_then(|exit| exit.code).map(|code| format!("exit code {code}"));
    let signal = exit.and_then(|exit| exit.signal).map(crate::units::signal_name);
    let when = report.evidence.observed_at.as_ref().map(|time| match time.parse::<jiff::Timestamp>() {
        Ok(time) => time.strftime("%F %T UTC").to_string(),
        Err(_) => time.to_string(),
    });
    write!(page, "<header><p class=\"about\"><b>{}</b>", Escaped(report.cause.as_str()))?;
    if report.cause != Cause::OK && report.confidence != Confidence::Unknown {
        write!(page, " <span class=\"{0}\">{0}</span>", report.confidence)?;
    }
    for detail in [code, signal, when].into_iter().flatten() {
        write!(page, " <span>{}</span>", Escaped(&detail))?;
    }
    // The facts leave out the finding that leads.
    let title = if rows::lead_finding(report).is_some() { headline(report) } else { report.summary.to_string() };
    writeln!(page, "</p>\n<h1>{}</h1></header>", Escaped(&title))?;
    if !report.advice.is_empty() {
        writeln!(page, "<section class=\"advice\"><h2>What to do</h2>")?;
        for advice in &report.advice {
            writeln!(page, "<p>{}</p>", with_code(&advice.summary))?;
        }
        writeln!(page, "</section>")?;
    }
    Ok(())
}

/// A sentence, with what stands between backticks set as code.
fn with_code(sentence: &str) -> String {
    let mut markup = String::new();
    let mut rest = sentence;
    while let Some((before, after)) = rest.split_once('`')
        && let Some((code, after)) = after.split_once('`')
    {
        markup += &format!("{}<code>{}</code>", Escaped(before), Escaped(code));
        rest = after;
    }
    format!("{markup}{}", Escaped(rest))
}

fn write_timeline(page: &mut String, report: &Report) -> fmt::Result {
    let evidence = &report.evidence;
    // A stored report may have been edited, so nothing is assumed of the order.
    let mut samples: Vec<_> = evidence.memory.timeline.iter().collect();
    samples.sort_by_key(|sample| sample.at_ms);
    match samples[..] {
        [first, .., last] if first.at_ms < last.at_ms => {
            let marks = marks::of(report);
            let end_ms = marks.iter().flat_map(|mark| &mark.times_ms).fold(last.at_ms, |end, at| end.max(*at));
            let time = chart::Time::whole_run(end_ms.max(evidence.elapsed_ms.unwrap_or(0)));
            let timeline = chart::Timeline { report, samples: &samples, time, marks: &marks };
            memory::write(page, timeline)?;
            pauses::write(page, timeline)?;
            cpu::write(page, timeline)
        }
        _ => {
            holders::write(page, report)?;
            if evidence.pid.is_some() && evidence.source != Source::Log {
                writeln!(page, "<p class=\"note\">This report has too few samples for a timeline.</p>")?;
            }
            Ok(())
        }
    }
}

fn write_facts(page: &mut String, report: &Report) -> fmt::Result {
    let mut rows = rows(report);
    // The output has a section of its own.
    rows.retain(|row| row.label != rows::LAST_SAID);
    // The reader of a ticket did not type the command, and a victim deep in the tree does not give it away.
    let evidence = &report.evidence;
    let is_descendant = report.victim.as_ref().is_some_and(|victim| victim.pid != evidence.pid);
    if is_descendant && !evidence.command.is_empty() && rows.first().is_some_and(|row| row.label == rows::VICTIM) {
        rows.insert(0, rows::Row { label: "command", text: cut(&evidence.command.to_string(), 400) });
    }
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(page, "<h2>Facts</h2>\n<dl>")?;
    for group in rows.chunk_by(|one, next| one.label == next.label) {
        write!(page, "<dt>{}</dt>", group[0].label)?;
        for row in group {
            writeln!(page, "<dd>{}</dd>", Escaped(&rows::without_sparkline(row)))?;
        }
    }
    writeln!(page, "</dl>")
}

#[cfg(test)]
mod tests;
