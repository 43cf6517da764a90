//! The labelled facts of a report, worded once for every format that shows them.

use crate::codes::{Cause, Confidence, PeakSource, Scope};
use crate::evidence::{Ending, Evidence, Holder, Logged, LoggedRow, Output, Sample, Source};
use crate::facts::Facts;
use crate::facts::trend::ramp;
use crate::report::{Finding, QUOTE, Report};
use crate::text::{CommandLine, cut, file_name};
use crate::units::{MIB, cores, duration, percent, signal_name, size};

/// The label of the rows that quote the output.
pub(super) const LAST_SAID: &str = "last said";
const MEMORY: &str = "memory";
pub(super) const VICTIM: &str = "victim";
pub(super) const NOT_SEEN: &str = "not seen";
/// Those of a report on a run. Later releases must still read them back.
pub(super) const LABELS: &[&str] =
    &[VICTIM, "command", MEMORY, "held by", "cpu", "evidence", LAST_SAID, "also", NOT_SEEN];
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// One fact. Rows with the same label in a row belong together.
pub struct Row {
    /// A word or two, such as `victim`.
    pub label: &'static str,
    /// The fact, on one line.
    pub text: String,
}

/// The facts of a report, the most telling first. The verdict and the advice are not among them.
pub fn rows(report: &Report) -> Vec<Row> {
    if let Some(inspection) = &report.evidence.inspection {
        return super::inspection::rows(report, inspection);
    }
    let mut rows = Vec::new();
    if let Some(logged) = &report.evidence.logged {
        rows.push(Row { label: "logged", text: place_in_log(logged) });
        if !logged.rows.is_empty() {
            let known = |row: &LoggedRow| LABELS.iter().copied().find(|label| *label == row.label.as_str());
            rows.extend(
                logged.rows.iter().filter_map(|row| Some(Row { label: known(row)?, text: row.text.to_string() })),
            );
            return rows;
        }
    }
    let mut add = |label: &'static str, texts: &mut dyn Iterator<Item = String>| {
        rows.extend(texts.map(|text| Row { label, text }))
    };
    let (label, who) = who(report);
    add(label, &mut who.into_iter());
    add(MEMORY, &mut memory(report).into_iter());
    add("held by", &mut held_by(report).into_iter());
    add("cpu", &mut cpu(report).into_iter());
    add("evidence", &mut report.basis.iter().map(ToString::to_string));
    add(LAST_SAID, &mut last_said(report).into_iter());
    add("also", &mut report.findings.iter().skip(usize::from(lead_finding(report).is_some())).map(graded));
    // Once the verdict is certain, what else could not be read is of use only in the JSON.
    if report.confidence == Confidence::Unknown
        || !is_live(report)
        || (report.confidence == Confidence::Likely && report.cause == Cause::OOM_KILL)
    {
        add(NOT_SEEN, &mut report.gaps.iter().map(|gap| format!("{}: {}", gap.source, gap.summary)));
    }
    rows
}

fn place_in_log(logged: &Logged) -> String {
    let at = logged.at.as_ref().map(|time| format!("at {time} ")).unwrap_or_default();
    let count = logged.count.map(|count| format!(", as the latest of {count} like it")).unwrap_or_default();
    format!("{at}by whykilled in container {}{count}", logged.container)
}

/// A row's text for a format that draws the timeline itself.
pub(super) fn without_sparkline(row: &Row) -> String {
    if row.label != MEMORY {
        return row.text.clone();
    }
    row.text.split("   ").filter(|part| !part.starts_with(BARS)).collect::<Vec<&str>>().join(", ")
}

/// When a run that was watched has not failed, its first finding is the news, and belongs in the headline.
pub(super) fn lead_finding(report: &Report) -> Option<&Finding> {
    report.findings.first().filter(|_| report.cause == Cause::OK && is_live(report))
}

pub(super) fn graded(finding: &Finding) -> String {
    match finding.confidence {
        Confidence::Likely => format!("{} (likely)", finding.summary),
        _ => finding.summary.to_string(),
    }
}

fn is_live(report: &Report) -> bool {
    matches!(report.evidence.source, Source::Run | Source::Library | Source::Watch) || report.evidence.logged.is_some()
}

/// Whether the reader needs to know who held the memory and how it rose.
fn is_about_memory(report: &Report) -> bool {
    let codes = [Cause::OOM_KILL, Cause::MEMORY_GUARD, Cause::USERSPACE_OOM_KILL, Cause::HEAP_LIMIT, Cause::OK];
    codes.contains(&report.cause) || report.evidence.ending == Ending::CutOff
}

fn who(report: &Report) -> (&'static str, Option<String>) {
    let evidence = &report.evidence;
    let pid_text = |pid: Option<u32>| pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
    let Some(victim) = report.victim.as_ref().filter(|_| report.cause != Cause::PROGRAM_ERROR) else {
        let time = evidence
            .elapsed_ms
            .filter(|_| evidence.pid.is_some())
            .map(|elapsed| format!(", ran {}", duration(elapsed)));
        let command = readable(&evidence.command);
        return (
            "command",
            (!command.is_empty()).then(|| format!("{command}{}{}", pid_text(evidence.pid), time.unwrap_or_default())),
        );
    };
    let command = if victim.command.is_empty() {
        victim.name.as_deref().unwrap_or("unknown").to_owned()
    } else {
        readable(&victim.command)
    };
    let process = victim.pid.and_then(|pid| evidence.process(pid));
    let age = process
        // The clock may be that of a container or an operator, which is weeks older than the process.
        .and_then(|process| {
            let born_ms = if evidence.source == Source::Watch { process.first_seen_ms } else { began_ms(evidence) };
            Some(process.gone_ms?.saturating_sub(born_ms))
        })
        .or(evidence.elapsed_ms.filter(|_| evidence.source != Source::Watch && evidence.survivor.is_none()))
        .map(|age| format!("after {}", duration(age)));
    let ending: Vec<String> = victim.signal.map(signal_name).into_iter().chain(age).collect();
    let ending = if ending.is_empty() { String::new() } else { format!(", {}", ending.join(" ")) };
    (VICTIM, Some(format!("{command}{}{ending}", pid_text(victim.pid))))
}

/// When the run began, by a clock that may be that of the command above it.
fn began_ms(evidence: &Evidence) -> u64 {
    evidence.root().filter(|_| evidence.survivor.is_some()).map_or(0, |job| job.first_seen_ms)
}

/// A command that fits a line. Long paths lose their directories first, since they would push the arguments out.
pub(super) fn readable(command: &CommandLine) -> String {
    const MOST_BYTES: usize = 140;
    let whole = command.to_string();
    if whole.len() <= MOST_BYTES {
        return whole;
    }
    let shorten = |word: &str| {
        let is_long_path = word.starts_with('/') && word.len() > 30 && !word.contains(' ');
        if is_long_path { format!(".../{}", file_name(word)) } else { word.to_owned() }
    };
    cut(&CommandLine::new(command.words().map(shorten)).to_string(), MOST_BYTES)
}

fn memory(report: &Report) -> Option<String> {
    let memory = &report.memory;
    let evidence = &report.evidence;
    let limit = memory.limit_bytes.map(|bytes| match memory.scope() {
        Some(Scope::Host) => format!("the machine's {}", size(bytes)),
        Some(Scope::Ancestor) => format!("a parent cgroup's {} limit", size(bytes)),
        Some(Scope::Guard) => format!("a {} limit kept by the guard", size(bytes)),
        _ => format!("a {} limit", size(bytes)),
    });
    let in_use = Facts::new(evidence).used_of_limit().filter(|_| evidence.ending == Ending::CutOff);
    let sampled = if memory.source() == Some(PeakSource::Sampled) { " (sampled)" } else { "" };
    let mut text = match (in_use, memory.peak_bytes, limit) {
        (Some((used, _)), _, Some(limit)) => format!("{} of {limit}", size(used)),
        (_, Some(peak), Some(limit)) => format!("peak {}{sampled} of {limit}", size(peak)),
        (_, Some(peak), None) => format!("peak {}{sampled}", size(peak)),
        (_, None, limit) => limit.filter(|_| evidence.ending != Ending::NotStarted)?,
    };
    if is_about_memory(report) {
        let timeline = &evidence.memory.timeline;
        text.extend(sparkline(timeline, began_ms(evidence)).map(|line| format!("   {line}")));
        text.extend(ramp(timeline).map(|rise| format!("   +{} in {}", size(rise.bytes), duration(rise.millis))));
    }
    Some(text)
}

fn sparkline(timeline: &[Sample], began_ms: u64) -> Option<String> {
    const WIDTH: u128 = 12;
    let top = timeline.iter().map(|sample| sample.bytes).max().filter(|top| *top >= 4 * MIB && timeline.len() >= 4)?;
    let age = |sample: &Sample| u128::from(sample.at_ms.saturating_sub(began_ms));
    let end = age(timeline.last()?);
    let mut samples = timeline.iter().peekable();
    let mut level = 0;
    let bar = |column: u128| {
        let mut highest = None;
        while let Some(sample) = samples.next_if(|sample| age(sample) * WIDTH <= end * column) {
            highest = highest.max(Some(sample.bytes));
            level = sample.bytes;
        }
        BARS[(highest.unwrap_or(level) as f64 / top as f64 * 7.0).round() as usize]
    };
    Some((1..=WIDTH).map(bar).collect())
}

/// Who held the memory, if that matters: the bytes and the words for each, the largest first.
pub(super) fn holders(report: &Report) -> Vec<(u64, String)> {
    let evidence = &report.evidence;
    let was_killed =
        report.findings.iter().any(|finding| [Cause::OOM_KILL, Cause::MEMORY_GUARD].contains(&finding.code));
    let at_peak = report.cause == Cause::OK && evidence.ending == Ending::Ended && !was_killed;
    let own = if at_peak { &evidence.memory.at_peak } else { &evidence.memory.at_end };
    let logged = evidence.kernel_log.as_ref().and_then(|log| log.kills.last()).map(|record| &record.holders);
    let holders = logged
        .filter(|_| own.is_empty() && evidence.pid.is_none() && evidence.source != Source::Library)
        .unwrap_or(own);
    let describe = |holder: &Holder| match holder.count {
        0 | 1 => format!("{} {}", holder.name, size(holder.bytes)),
        count => format!("{count} x {} {}", holder.name, size(holder.bytes)),
    };
    let mut parts: Vec<(u64, String)> = holders.iter().map(|holder| (holder.bytes, describe(holder))).collect();
    if let Some(cgroup) =
        evidence.cgroup.as_ref().filter(|_| matches!(report.memory.scope(), Some(Scope::Own | Scope::Ancestor)))
    {
        let outside = cgroup
            .neighbours
            .iter()
            .map(|other| (other.bytes, format!("{} {} (not this run)", other.name, size(other.bytes))));
        let in_files = evidence.tmpfs_files_bytes().filter(|bytes| *bytes > 0);
        parts.extend(outside.chain(in_files.map(|bytes| (bytes, format!("files on tmpfs {}", size(bytes))))));
    }
    parts.sort_by_key(|(bytes, _)| std::cmp::Reverse(*bytes));
    let largest = parts.first().map_or(0, |(bytes, _)| *bytes);
    // When the real holder lived and died between two samples, naming the small ones would mislead.
    let is_telling = is_about_memory(report) && report.memory.peak_bytes.is_none_or(|peak| largest >= peak / 20);
    parts.retain(|(bytes, _)| is_telling && *bytes >= largest / 50);
    parts
}

pub(super) fn held_by(report: &Report) -> Option<String> {
    let shown: Vec<String> = holders(report).into_iter().take(4).map(|(_, text)| text).collect();
    (!shown.is_empty()).then(|| shown.join(", "))
}

fn cpu(report: &Report) -> Option<String> {
    let cpu = &report.cpu;
    let used = duration(((cpu.user_seconds? + cpu.system_seconds?) * 1000.0) as u64);
    let throttled = cpu
        .throttled_ratio
        .filter(|ratio| *ratio >= 0.01)
        .map(|ratio| format!(", throttled in {} of periods", percent(ratio)));
    let limit = cpu.limit_cores.map(|limit| format!(" under a limit of {}", cores(limit))).unwrap_or_default();
    let matters = throttled.is_some() || [Cause::OK, Cause::TIMEOUT, Cause::CPU_TIME_LIMIT].contains(&report.cause);
    matters.then(|| format!("{used} used{limit}{}", throttled.unwrap_or_default()))
}

fn last_said(report: &Report) -> Vec<String> {
    let Some(tail) = report.output_tail.as_ref() else { return Vec::new() };
    if !is_live(report) {
        // The reader of a pod's status has not seen the output scroll by.
        return tail.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect();
    }
    let mut output = Output { tail: Some(tail.clone()), ..Output::default() };
    let is_cited = |line: &&str| report.summary.ends_with(line) || report.basis.iter().any(|fact| fact.ends_with(line));
    let finished = report.cause == Cause::OK && report.evidence.ending == Ending::Ended;
    // What follows a program's own error is a stack or a hint, and says less than the error does.
    let line = if Facts::new(&report.evidence).failed_by_itself() {
        let is_quoted = report.basis.iter().any(|fact| fact.starts_with(QUOTE));
        if !is_quoted && report.cause != Cause::PROGRAM_ERROR {
            output.find_error(std::slice::from_ref(tail));
        }
        output.error_line.as_deref()
    } else {
        output.last_line()
    };
    line.filter(|line| !finished && !is_cited(line)).map(|line| cut(line, 200)).into_iter().collect()
}
