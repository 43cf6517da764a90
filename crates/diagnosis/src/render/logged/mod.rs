//! Reads our own reports back out of a container's log, in either log format.
//!
//! Anything may write to a log, so all that is read is cleaned as any other text from outside is.

mod line_filter;

pub use line_filter::LineFilter;

use super::rows::LABELS;
use crate::codes::{Cause, Confidence};
use crate::evidence::{Advice, Logged, LoggedRow, Note, Source};
use crate::report::{Finding, Report};
use crate::text::{KnownSecrets, Text, strip_controls};
use serde_json::{Value, json};

const OPENING: &str = "whykilled: ";
const JSON_OPENING: &str = "{\"schema_version\":";
/// A margin, a label and the spaces after it.
const LABEL_COLUMN: usize = 12;
/// A report is written at once, but the runtime may put a few lines of another stream between its lines.
const MOST_LINES: usize = 200;
const MOST_SPAN_MS: i64 = 1000;
const LINE_BYTES: usize = 1024;

/// The text form has no code, so it is told from the headline.
static CAUSES: &[(&str, Cause)] = &[
    (" failed with exit code ", Cause::PROGRAM_ERROR),
    (" is running", Cause::OK),
    (" finished with exit code ", Cause::OK),
    (" was cut off", Cause::INTERRUPTED),
    (": it ran past its timeout", Cause::TIMEOUT),
    (" was killed by the kernel: it used up its ", Cause::CPU_TIME_LIMIT),
    (": memory was about to reach ", Cause::MEMORY_GUARD),
    (" of memory allowed by ", Cause::MEMORY_GUARD),
    (" was killed by the kernel", Cause::OOM_KILL),
    (" crashed", Cause::CRASH),
    (" was killed with SIGSYS", Cause::SECCOMP),
    (" was ended by SIG", Cause::EXTERNAL_SIGNAL),
    (" was told to stop by ", Cause::EXTERNAL_SIGNAL),
];
static FINDINGS: &[(&str, Cause)] = &[
    (" was killed by the kernel", Cause::OOM_KILL),
    (" was stopped by whykilled", Cause::MEMORY_GUARD),
    (" limit, not counting cache", Cause::NEAR_LIMIT),
    ("memory rose by ", Cause::MEMORY_GROWTH),
    (" was thrashing", Cause::MEMORY_PRESSURE),
    (" was throttled in ", Cause::CPU_THROTTLED),
    (" is spinning or computing", Cause::BUSY_LOOP),
    (" zombies were not collected", Cause::ZOMBIES),
];

/// A line of a log.
pub struct Line {
    /// When it was written, in milliseconds since 1970.
    pub at_ms: Option<i64>,
    /// What it says.
    pub text: String,
}

impl Line {
    /// The memory that it takes.
    pub fn size(&self) -> usize {
        size_of::<Line>() + self.text.len()
    }
}

/// The reports among `lines`, each with its time, oldest first. Their lines are taken out.
pub fn take_reports(lines: &mut Vec<Line>, container: &str, secrets: &KnownSecrets) -> Vec<(Option<i64>, Report)> {
    let mut is_taken = vec![false; lines.len()];
    let mut reports = Vec::new();
    for (start, line) in lines.iter().enumerate().filter(|(_, line)| may_open_report(&line.text)) {
        let found = from_json(&line.text, secrets).map(|report| (report, vec![0]));
        let Some((mut report, places)) = found.or_else(|| from_text(&lines[start..], secrets)) else { continue };
        places.into_iter().for_each(|place| is_taken[start + place] = true);
        let time = line.at_ms.and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok());
        let logged = report.evidence.logged.get_or_insert_default();
        (logged.container, logged.at) = (Text::line(container), time.map(|time| format!("{time:.0}").into()));
        reports.push((line.at_ms, report));
    }
    let mut is_taken = is_taken.into_iter();
    lines.retain(|_| is_taken.next() == Some(false));
    reports
}

/// Whether a report may begin with this line. On a terminal, a colour code comes first.
fn may_open_report(line: &str) -> bool {
    line.starts_with(JSON_OPENING)
        || line.starts_with(OPENING)
        || (line.starts_with('\x1b') && line.contains("whykilled:"))
}

/// Says that this report is the latest of `count` that are alike.
pub fn set_count(report: &mut Report, count: usize) {
    report.evidence.logged.get_or_insert_default().count = u32::try_from(count).ok().filter(|count| *count > 1);
}

/// A report on the end of a run, as a note to that run's status. It names a cause only if that is memory,
/// since the status and the log say more of any other.
pub fn as_note(report: &Report, container: &str, before_end_ms: u64) -> Note {
    let is_memory = [Cause::OOM_KILL, Cause::MEMORY_GUARD].contains(&report.cause);
    let rows =
        super::rows(report).into_iter().filter(|row| ["victim", "memory", "held by", "also"].contains(&row.label));
    Note {
        headline: Text::line(&super::headline(report)),
        before_end_ms: Some(before_end_ms),
        cause: is_memory.then(|| report.cause.clone()),
        // It may be of a child, whose death the container would have survived.
        confidence: is_memory.then_some(Confidence::Likely),
        facts: rows.map(|row| Text::line(&format!("{}: {}", row.label, row.text))).collect(),
        summary: is_memory
            .then(|| Text::line(&report.summary.replacen(&format!(" in container {container} "), " ", 1))),
        pieces_of_advice: report.advice.clone(),
        ..Note::default()
    }
}

fn from_json(line: &str, secrets: &KnownSecrets) -> Option<Report> {
    fn clean(value: &mut Value, is_one_line: bool, secrets: &KnownSecrets) {
        match value {
            Value::String(text) => {
                let masked = secrets.mask(&strip_controls(text));
                *text = if is_one_line { Text::line(&masked) } else { Text::new(&masked) }.to_string();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| clean(item, true, secrets)),
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(name, field)| clean(field, name != "output_tail", secrets))
            }
            _ => {}
        }
    }
    let mut value: Value = serde_json::from_str(line).ok()?;
    clean(&mut value, true, secrets);
    let mut report = Report::from_json(value.to_string().as_bytes()).ok()?;
    report.evidence.logged = None;
    // A pod may also log what `explain` or the plugin said of others.
    matches!(report.evidence.source, Source::Run | Source::Library | Source::Watch).then_some(report)
}

/// The report that begins with the first line, and the places of its lines.
fn from_text(lines: &[Line], secrets: &KnownSecrets) -> Option<(Report, Vec<usize>)> {
    let clean = |line: &Line| secrets.mask(&strip_controls(&line.text));
    let first = lines.first()?;
    let headline = clean(first).strip_prefix(OPENING)?.to_owned();
    let (mut places, mut rows, mut advice) = (vec![0], Vec::<LoggedRow>::new(), Vec::<Vec<String>>::new());
    let mut after_blank = false;
    for (place, line) in lines.iter().enumerate().take(MOST_LINES).skip(1) {
        let span = line.at_ms.zip(first.at_ms).map(|(this, first)| this.saturating_sub(first));
        let was_interrupted = places.len() < place;
        if (was_interrupted && span > Some(MOST_SPAN_MS)) || may_open_report(&line.text) {
            break;
        }
        let text = clean(line);
        let is_prose = text.strip_prefix("  ").is_some_and(|words| !words.starts_with(' '));
        if text.is_empty() {
            after_blank = true;
            places.push(place);
            continue;
        } else if let Some(row) =
            row(&text, rows.last()).filter(|_| advice.is_empty() && after_blank == rows.is_empty())
        {
            rows.push(row);
        } else if is_prose && after_blank && !rows.is_empty() {
            advice.push(vec![text]);
        } else if let Some(paragraph) = advice.last_mut().filter(|paragraph| is_prose && goes_on(paragraph, &text)) {
            paragraph.push(text);
        } else if span.is_some() {
            continue;
        } else {
            break;
        }
        after_blank = false;
        places.push(place);
    }
    // Our notes and warnings have no rows, and only a report on a run has one of these.
    let is_of_run = rows.iter().any(|row| ["victim", "command", "memory"].contains(&row.label.as_str()));
    if !is_of_run || headline.split(": ").next().is_some_and(|who| who.contains(" of pod ") || who.starts_with("pod "))
    {
        return None;
    }
    let mut report = with_headline(&headline)?;
    let joined = |paragraph: &Vec<String>| paragraph.iter().map(|line| line.trim()).collect::<Vec<_>>().join(" ");
    report.advice = advice.iter().map(|paragraph| Advice::in_words(joined(paragraph)).cut(LINE_BYTES)).collect();
    report.evidence.logged = Some(Box::new(Logged { rows, ..Logged::default() }));
    Some((report, places))
}

fn row(line: &str, above: Option<&LoggedRow>) -> Option<LoggedRow> {
    let (column, text) = line.split_at_checked(LABEL_COLUMN).filter(|(column, _)| column.ends_with(' '))?;
    let label = match column.strip_prefix("  ")?.trim_end() {
        "" => above?.label.clone(),
        label => Text::line(LABELS.iter().find(|known| **known == label)?),
    };
    Some(LoggedRow { label, text: Text::line(text).cut(LINE_BYTES) })
}

/// Whether this line can be the rest of a paragraph of ours: that one had not ended, or had no room for its first word.
fn goes_on(paragraph: &[String], line: &str) -> bool {
    let (last, words) = (paragraph.last().map_or("", String::as_str), line.trim_start());
    let first_word = if words.starts_with('`') { words } else { words.split(' ').next().unwrap_or_default() };
    !last.ends_with('.') || last.len() + 1 + first_word.len() > super::WIDTH
}

/// The reverse of [`super::headline`].
fn with_headline(headline: &str) -> Option<Report> {
    let code = |table: &'static [(&str, Cause)], text: &str| {
        let found = table.iter().filter_map(|(phrase, cause)| Some((text.find(phrase)?, cause)));
        // A later phrase may be in words that the headline quotes.
        found.min_by_key(|(place, _)| *place).map_or(Cause::UNKNOWN, |(_, cause)| cause.clone())
    };
    let grade = |word: Confidence| Some((headline.strip_suffix(&format!(" ({word})"))?, Some(word)));
    let (words, grade) = grade(Confidence::Confirmed).or_else(|| grade(Confidence::Likely)).unwrap_or((headline, None));
    let cause = code(CAUSES, words);
    let (summary, finding) = match words.split_once(", but ").filter(|_| cause == Cause::OK) {
        Some((summary, finding)) => (summary, Some(finding)),
        None => (words, None),
    };
    let is_ungraded = (cause == Cause::OK || cause == Cause::PROGRAM_ERROR) && !words.contains("looks like a SIGKILL");
    let confidence = match grade.filter(|_| finding.is_none()) {
        Some(grade) => grade,
        None if is_ungraded => Confidence::Confirmed,
        None => Confidence::Unknown,
    };
    let cause = if confidence == Confidence::Unknown && cause != Cause::INTERRUPTED { Cause::UNKNOWN } else { cause };
    let empty = json!({"schema_version": 1, "cause": cause, "confidence": confidence, "summary": ""});
    let mut report: Report = serde_json::from_value(empty).ok()?;
    report.summary = Text::line(summary).cut(LINE_BYTES);
    report.findings.extend(finding.map(|finding| Finding {
        code: code(FINDINGS, finding),
        confidence: grade.unwrap_or(Confidence::Confirmed),
        summary: Text::line(finding).cut(LINE_BYTES),
    }));
    Some(report)
}

#[cfg(test)]
mod tests;
