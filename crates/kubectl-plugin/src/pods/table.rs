//! A survey for people: a line of figures for each row, and under it the reason, the fix and the next command.

use super::row_format::{self, age, counted};
use crate::next_command::kubectl;
use std::fmt::Write;
use whykilled_diagnosis::render::github;
use whykilled_diagnosis::text::{Text, cut};
use whykilled_diagnosis::{Advice, Confidence, evidence_of};
use whykilled_k8s::survey::{Row, Scope, State, Survey, Target};

const HEADINGS: [&str; 4] = ["CAUSE", "PODS", "RESTARTS", "LAST"];
const GUTTER: &str = "  ";
/// Where the text under a row begins.
const MARGIN: usize = 8;
/// In a pipe, one long name must not push every row's figures this far to the right.
const WIDTH_OF_A_PIPE: usize = 120;
const MOST_NODES: usize = 5;
const MOST_REASON_BYTES: usize = 300;
const MOST_FIX_BYTES: usize = 160;

/// `width` is the terminal's, if there is one to wrap for.
pub(super) fn text(survey: &Survey, scope: &Scope<'_>, flags: &[String], width: Option<usize>) -> String {
    if survey.rows.is_empty() {
        return github::without_commands(&all_clear(survey, scope)) + "\n";
    }
    let namespaces = survey.rows.iter().map(|row| row.namespace.len()).max().unwrap_or_default();
    let name = |row: &Row| match survey.namespace {
        Some(_) => row.workload.to_string(),
        None => format!("{:namespaces$}{GUTTER}{}", row.namespace, row.workload),
    };
    let lines: Vec<(String, [String; 4])> = survey.rows.iter().map(|row| (name(row), figures(row, survey))).collect();
    let widths: [usize; 4] = std::array::from_fn(|column| {
        lines.iter().map(|(_, figures)| figures[column].len()).fold(HEADINGS[column].len(), usize::max)
    });
    let room = width.unwrap_or(WIDTH_OF_A_PIPE).saturating_sub(widths.iter().map(|width| width + GUTTER.len()).sum());
    let names = lines.iter().map(|(name, _)| name.len()).chain(survey.rows.iter().map(|row| heading(row.state).len()));
    let name_width = names.max().unwrap_or_default().min(room);
    let line = |name: &str, figures: [&str; 4]| {
        // A name is never cut, since it is what gets copied.
        let is_too_long = name.len() > name_width && width.is_some();
        let mut line = if is_too_long { format!("{name}\n{:name_width$}", "") } else { format!("{name:name_width$}") };
        line.extend(figures.iter().zip(widths).map(|(figure, width)| format!("{GUTTER}{figure:width$}")));
        line.trim_end().to_owned()
    };

    let (mut text, mut section) = (String::new(), None);
    for (row, (name, figures)) in survey.rows.iter().zip(&lines) {
        if section.replace(row.state) != Some(row.state) {
            let _ = writeln!(text, "\x1b[2m{}\x1b[0m", line(heading(row.state), HEADINGS));
        }
        let colour = if row.state <= State::Ended { "1;31" } else { "1;33" };
        let _ = writeln!(text, "\x1b[{colour}m{}\x1b[0m", line(name, figures.each_ref().map(String::as_str)));
        let wrap = |words: String| wrapped(&words, MARGIN, width);
        let details = [("why", Some(wrap(reason(row)))), ("fix", fix(row).map(wrap)), ("more", Some(next(row, flags)))];
        for (label, detail) in details {
            text.extend(detail.map(|detail| format!("  \x1b[2m{label:4}\x1b[0m  {detail}\n")));
        }
        text.push('\n');
    }
    // These come last, where a long list leaves them on the screen.
    for note in [total(survey, scope)].into_iter().chain(notes(survey, flags)) {
        let _ = writeln!(text, "{}", wrapped(&note, 0, width));
    }
    github::without_commands(&text)
}

fn heading(state: State) -> &'static str {
    match state {
        State::Failing => "FAILING NOW",
        State::Ended => "FAILED OR EVICTED",
        State::RunningAgain => "RUNNING AGAIN",
        State::SucceededSince => "SUCCEEDED SINCE",
    }
}

fn figures(row: &Row, survey: &Survey) -> [String; 4] {
    [
        row.report.cause().to_string(),
        row.workload_pods.map_or_else(|| row.pods.to_string(), |all| format!("{} of {all}", row.pods)),
        row.restarts.to_string(),
        row_format::when(row, survey.now).unwrap_or_else(|| "-".to_owned()),
    ]
}

/// The report's summary, without the name of the one pod that it is about.
fn reason(row: &Row) -> String {
    let report = &row.report;
    let summary = match evidence_of(report).subject.as_deref() {
        Some(subject) => {
            let short = subject.split_once(" of pod ").map_or("the pod", |(container, _)| container);
            report.summary().replacen(subject, short, 1)
        }
        None => report.summary().to_owned(),
    };
    let remarks = [
        (report.confidence() == Confidence::Likely).then(|| "likely".to_owned()),
        row_format::attempt(row).map(str::to_owned),
        (1..row.pods).contains(&row.known).then(|| format!("read from {} of the {} pods", row.known, row.pods)),
    ];
    let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join("; ");
    cut(&summary, MOST_REASON_BYTES) + &if remarks.is_empty() { remarks } else { format!(" ({remarks})") }
}

/// The first sentences of the first advice. To read the log is no fix, and the next command does that.
fn fix(row: &Row) -> Option<String> {
    let advice = row.report.advice().iter().map(Advice::summary).find(|advice| !advice.contains("`kubectl logs"))?;
    let mut sentences = advice.split_inclusive(". ");
    let mut fix = sentences.next()?.to_owned();
    for sentence in sentences {
        if fix.len() + sentence.len() > MOST_FIX_BYTES {
            break;
        }
        fix += sentence;
    }
    Some(fix.trim_end().to_owned())
}

/// For several pods it names the workload, whose report compares their logs.
fn next(row: &Row, flags: &[String]) -> String {
    let kind = row.workload.split('/').next().unwrap_or_default();
    let target = if row.pods > 1 && Target::is_kind(kind) { &row.workload } else { &row.pod };
    kubectl(&["whykilled", "pod", target, "-n", &row.namespace], flags)
}

fn place(survey: &Survey, scope: &Scope<'_>) -> String {
    let labelled =
        if scope.selector.is_empty() { String::new() } else { format!("with {} ", Text::line(scope.selector)) };
    let namespace = survey.namespace.as_ref();
    labelled + &namespace.map_or_else(|| "in the cluster".to_owned(), |name| format!("in the namespace {name}"))
}

fn among(survey: &Survey, scope: &Scope<'_>) -> String {
    let starting = if survey.starting > 0 { format!(" ({} still starting)", survey.starting) } else { String::new() };
    format!("among {} {}{starting}", counted(survey.pods, "pod"), place(survey, scope))
}

fn all_clear(survey: &Survey, scope: &Scope<'_>) -> String {
    if survey.pods == 0 {
        return format!("There are no pods {}.", place(survey, scope));
    }
    let earlier = earlier(survey).map(|earlier| format!(" {earlier}")).unwrap_or_default();
    format!("Nothing is dying or stuck {}.{earlier}", among(survey, scope))
}

fn total(survey: &Survey, scope: &Scope<'_>) -> String {
    let failing = survey.rows.iter().filter(|row| row.state == State::Failing).count();
    let failing = if failing == 0 { "none".to_owned() } else { failing.to_string() };
    let earlier = earlier(survey).map(|earlier| format!(" {earlier}")).unwrap_or_default();
    format!("{} {}, {failing} failing now.{earlier}", counted(survey.rows.len(), "problem"), among(survey, scope))
}

fn earlier(survey: &Survey) -> Option<String> {
    let (pods, latest) = survey.earlier?;
    Some(format!("{} had trouble {} ago or earlier: see --since.", counted(pods, "pod"), age(latest, survey.now)))
}

/// What holds for several rows at once.
pub(super) fn notes(survey: &Survey, flags: &[String]) -> Vec<String> {
    let named = survey.nodes.iter().take(MOST_NODES).map(|node| {
        format!(
            "{} workloads had trouble together on the node {}, {} ago. Look there first: `{}`",
            node.workloads,
            node.name,
            age(node.at, survey.now),
            kubectl(&["describe", "node", &node.name], flags)
        )
    });
    let others = survey.nodes.len().saturating_sub(MOST_NODES);
    named.chain((others > 0).then(|| format!("The same happened on {}.", counted(others, "more node")))).collect()
}

/// Breaks a paragraph that starts at the column `margin`. What stands between backticks stays on one line.
fn wrapped(paragraph: &str, margin: usize, width: Option<usize>) -> String {
    let Some(width) = width else { return paragraph.to_owned() };
    // A program's own words may have a backtick that is never closed.
    let is_paired = paragraph.matches('`').count().is_multiple_of(2);
    let mut lines: Vec<String> = Vec::new();
    for piece in paragraph.split(' ') {
        let is_in_code = lines.last().is_some_and(|word| word.matches('`').count() % 2 == 1);
        match lines.last_mut().filter(|_| is_paired && is_in_code) {
            Some(word) => *word += &format!(" {piece}"),
            None => lines.push(piece.to_owned()),
        }
    }
    lines.dedup_by(|word, line| {
        let fits = margin + line.chars().count() + 1 + word.chars().count() <= width;
        if fits {
            *line += &format!(" {word}");
        }
        fits
    });
    lines.join(&format!("\n{:margin$}", ""))
}
