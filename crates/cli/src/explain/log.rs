//! Reads the lines of one input that are no document: kernel records, daemons' kills and tools' messages.

use super::daemons::{self, DaemonLog};
use super::entries;
use super::excerpt::Excerpt;
use super::found::{Found, Latest};
use super::keywords::{Hits, Keywords, Unfinished};
use super::lines::{after_stamp, without_prefix};
use serde_json::Value;
use whykilled_diagnosis::internal::evidence::{Ending, Evidence, OomRecord, Output, ReportedKill, Source};
use whykilled_diagnosis::internal::gap;
use whykilled_diagnosis::internal::kernel::OomLogParser;
use whykilled_diagnosis::internal::text::{KnownSecrets, Text, strip_controls};
use whykilled_diagnosis::internal::tools::{sign_of, without_margin};

/// Whether an input is a log at all shows within so many lines.
const SAMPLED_LINES: u64 = 500;
const LEVELS: &[&str] =
    &["INFO", "WARN", "ERROR", "DEBUG", "level=", "error:", "Error:", "warning:", "kernel: ", "npm error", "##["];
const SHOWN_LINES: usize = 10;
/// How CI systems and build tools end the log of a run that went well.
const SUCCESSES: &[&str] =
    &["Job succeeded", "Finished: SUCCESS", "exit code 0", "exited with code 0", "BUILD SUCCESS"];
/// A tool that fails says less than this afterwards.
const LINES_OF_AFTERMATH: u64 = 200;

#[derive(Default)]
pub(super) struct LogScanner {
    kernel: OomLogParser,
    daemons: DaemonLog,
    excerpt: Excerpt,
    unfinished: Option<Unfinished>,
    lines: u64,
    looks_like_log: bool,
    has_sign: bool,
    /// Whether it holds a killer's own record or a report, which say more than a tool's guess.
    pub(super) has_record: bool,
    /// Whether the kernel began to describe an OOM and has not named its victim.
    in_kernel_record: bool,
}

/// What one log says by its text alone.
pub(super) struct LogText {
    excerpt: String,
    hearsay: Option<String>,
    /// How far the log goes on after its last sign, if that is far.
    goes_on_for: Option<u64>,
    pub(super) has_sign: bool,
    pub(super) has_record: bool,
    pub(super) ends_in_kernel_record: bool,
}

impl LogScanner {
    /// Whether a structured entry must be parsed even though it has no keyword.
    pub(super) fn wants_every_line(&self) -> bool {
        self.lines < SAMPLED_LINES || self.kernel.wants_every_line()
    }

    pub(super) fn note_entry(&mut self) {
        self.looks_like_log = true;
    }

    /// Takes a line that is known to have no keyword.
    pub(super) fn skip(&mut self, line: &str) {
        self.unfinished = None;
        self.excerpt.push(line, 0);
    }

    /// Takes a line. `body` is its end, without a timestamp.
    pub(super) fn push(
        &mut self,
        line: &str,
        body: &str,
        (hits, unfinished): (Hits, Unfinished),
        keywords: &Keywords,
        found: &mut Found,
    ) {
        self.lines += 1;
        if !self.looks_like_log && self.lines < SAMPLED_LINES {
            self.looks_like_log = is_log_line(line);
        }
        if hits.kernel || self.kernel.wants_every_line() {
            let finished = self.kernel.push(line);
            self.add_kernel_record(finished, found);
            self.in_kernel_record = self.kernel.wants_every_line();
        }
        if hits.daemon {
            let finished = self.daemons.push(line);
            self.add_daemon_kill(finished, &mut found.daemon_kills);
        }

        let start = without_margin(body);
        let wrapped = self.unfinished.replace(unfinished).and_then(|before| keywords.wrapped_into(before, start));
        if let Some(joint) = wrapped {
            let whole = format!("{}{joint}{start}", self.excerpt.last_line());
            return self.add_text(&whole, keywords.search(&whole).0.sign);
        }
        self.add_text(body, hits.sign);
    }

    fn add_text(&mut self, text: &str, phrase_start: Option<usize>) {
        self.excerpt.push(text, phrase_start.unwrap_or(0));
        let Some(start) = phrase_start else { return };
        if sign_of(self.excerpt.last_line()).is_none() {
            // Some phrases count only at the start of a line, and a prefix or a progress bar has taken that.
            let Some((before, phrase)) = text.split_at_checked(start) else { return };
            let after_prefix = before.trim_end().ends_with([':', '|', ']'])
                || before.trim_end().ends_with(|last: char| last.is_ascii_digit());
            let is_glued_on = phrase.trim_end() == "Killed" && !before.ends_with("OOM");
            let stands_alone = if phrase.starts_with("Killed") { is_glued_on } else { after_prefix };
            if !stands_alone || sign_of(phrase).is_none() || sign_of(&format!("{phrase} {before}")).is_none() {
                return;
            }
            self.excerpt.push(phrase, 0);
        }
        self.excerpt.mark();
        self.has_sign = true;
    }

    fn add_kernel_record(&mut self, record: Option<OomRecord>, found: &mut Found) {
        self.has_record |= record.is_some();
        record.into_iter().for_each(|record| found.add_kernel_kill(record));
    }

    fn add_daemon_kill(&mut self, kill: Option<ReportedKill>, kills: &mut Latest<ReportedKill>) {
        self.has_record |= kill.is_some();
        kill.into_iter().for_each(|kill| kills.push(kill));
    }

    /// Nothing, if the input shows no sign of being a log.
    pub(super) fn finish(mut self, found: &mut Found) -> Option<LogText> {
        let (record, kill) = (std::mem::take(&mut self.kernel).finish(), self.daemons.take_last());
        self.add_kernel_record(record, found);
        self.add_daemon_kill(kill, &mut found.daemon_kills);
        let hearsay = self.daemons.hearsay.filter(|_| !self.has_record);
        let lines_after = self.excerpt.lines_since_sign;
        let is_success = |line: &str| SUCCESSES.iter().any(|words| line.contains(words));
        let survived = self.excerpt.last_lines().take(lines_after.min(3) as usize).any(is_success);
        let has_sign = (self.has_sign && !survived) || hearsay.is_some() || self.in_kernel_record;
        (has_sign || self.has_sign || self.has_record || self.looks_like_log).then(|| LogText {
            goes_on_for: (self.has_sign && lines_after > LINES_OF_AFTERMATH).then_some(lines_after),
            excerpt: self.excerpt.finish(),
            hearsay,
            has_sign,
            has_record: self.has_record,
            ends_in_kernel_record: self.in_kernel_record,
        })
    }
}

fn is_log_line(line: &str) -> bool {
    // A time of day, as in syslog and klog, or the seconds since boot, as in dmesg and /dev/kmsg.
    let is_time = |word: &str| after_stamp(word).is_some();
    let since_boot = line
        .trim_start()
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
        .is_some_and(|(stamp, _)| stamp.contains('.') && stamp.trim().parse::<f64>().is_ok());
    since_boot
        || line.contains(",-;")
        || line.split_whitespace().take(4).any(is_time)
        || LEVELS.iter().any(|level| line.contains(level))
}

impl LogText {
    pub(super) fn evidence(&self, subject: &str, secrets: &KnownSecrets) -> Evidence {
        // Entries that were skipped unparsed are worded now.
        let worded = self.excerpt.lines().map(|line| {
            let entry = serde_json::from_str::<Value>(line).ok().map(entries::payload).filter(entries::is_entry);
            entry.map_or_else(|| line.to_owned(), |entry| without_prefix(&entries::text(&entry)).to_owned())
        });
        let text = Text::new(&secrets.mask(&strip_controls(&worded.collect::<Vec<_>>().join("\n"))));
        let mut output = Output::from_streams(std::slice::from_ref(&text));
        let last: Vec<&str> = text.lines().rev().filter(|line| !line.trim().is_empty()).take(SHOWN_LINES).collect();
        let shown: Vec<String> = last.iter().rev().map(|line| Text::new(line).cut(400).to_string()).collect();
        output.tail = Some(Text::new(&shown.join("\n")));
        let exit_code = last.iter().take(3).find_map(|line| exit_code(line));
        let mut reported_kill = self.hearsay.as_ref().map(|line| daemons::from_hearsay(&secrets.mask(line)));
        if self.ends_in_kernel_record {
            reported_kill.get_or_insert_with(|| daemons::from_hearsay("the kernel invoked its OOM killer"));
        }
        let aftermath = |lines| format!("It goes on for {lines} lines after this, so the run may have survived it.");
        Evidence {
            source: Source::Log,
            gaps: self.goes_on_for.iter().map(|lines| gap("log", &aftermath(lines))).collect(),
            subject: Some(Text::line(subject)),
            ending: if self.has_sign || exit_code.is_some() { Ending::Failed } else { Ending::Unknown },
            exit_code,
            output,
            reported_kill,
            ..Evidence::default()
        }
    }
}

/// The code in a CI system's last word: `Process completed with exit code 1.`, `Job failed: exit code 137`.
fn exit_code(line: &str) -> Option<i32> {
    let (_, rest) = line.rsplit_once("exit code").or_else(|| line.rsplit_once("exit status"))?;
    rest.trim_matches([':', ' ', '.']).parse().ok().filter(|code| (1..256).contains(code))
}
