//! Follows a log line by line, and keeps the signs in it. Its memory is bounded, whatever the log's length.

use super::figures::meaning_of;
use super::matching::{Match, signs_in};
use super::sign::{Meaning, Sign, Weight};
use super::{error_line, quotation, weighing, without_margin};
use crate::evidence::Sighting;
use crate::text::{KnownSecrets, Text};
use std::collections::{BTreeMap, VecDeque};

/// Of the kills that a journal tells of in the same words, the latest so many are kept.
pub const MOST_KILLS: usize = 500;
const MOST_OF_A_SIGN: usize = 8;
/// Of a longer line, the words around the sign are kept.
const LINE_BYTES: usize = 2 << 10;
const SHOWN_BYTES: usize = 300;
/// What a test prints comes at most so many lines before its result.
const LINES_OF_A_TEST: u64 = 3;
/// A line that is shorter than this was rarely broken off.
const NARROWEST_WRAP: usize = 60;

/// A sign where it stands in the log. Nothing in it is masked yet.
pub(super) struct Seen {
    pub sign: &'static Sign,
    pub meaning: Meaning,
    /// Its line's number.
    pub at: u64,
    pub line: String,
    /// The message itself, in the line.
    message: String,
    pub figures: BTreeMap<String, String>,
    /// Whether a test printed it and then passed.
    pub in_passed_test: bool,
    pub is_second_hand: bool,
}

/// The signs of one log or stream so far.
#[derive(Default)]
pub struct LogScanner {
    seen: BTreeMap<&'static str, VecDeque<Seen>>,
    lines: u64,
    /// Those that were not passed over.
    lines_read: u64,
    /// Whether the last line had a keyword and no sign, as the first half of a wrapped message has.
    is_unfinished: bool,
    /// Whether the last line had a sign, and so was whole.
    had_sign: bool,
    /// Whether the next line is a sample that a text has announced.
    awaits_sample: bool,
    last_errno: Option<(&'static str, u64)>,
    forgotten_kills: u64,
}

/// What a whole log says.
#[derive(Default)]
pub struct ScannedLog {
    /// The signs that bear on how it ended, oldest first.
    pub sightings: Vec<Sighting>,
    /// Deaths that have nothing to do with each other: the signs of each, oldest first.
    pub kills: Vec<Vec<Sighting>>,
    /// How many more of those there were.
    pub forgotten_kills: u64,
    /// Whether it ends in a failure.
    pub failed: bool,
    /// Whether it ends in a success.
    pub succeeded: bool,
    /// Whether it states an error of its own after the last of `kills`.
    pub fails_anew: bool,
    /// The last exit code in it, if it failed.
    pub exit_code: Option<i32>,
    /// How many lines follow its last sign of trouble.
    pub lines_after: u64,
}

impl LogScanner {
    /// Takes a line. Returns where a sign of trouble starts in it, if one does.
    pub fn read(&mut self, previous: &str, line: &str) -> Option<usize> {
        if previous.ends_with("echo $?") && line.trim().parse::<u8>().is_ok() {
            return self.read("", &format!("exit status {}", line.trim())).map(|_| 0);
        }
        let is_said = |found: &Match| match found.sign.claim {
            Some(claim) if claim.weight == Weight::Record => {
                !quotation::is_quoted_record(previous, line, found.range.start)
            }
            _ => found.sign.meaning == Meaning::Forking || !quotation::is_quotation(previous, line, found.range.start),
        };
        self.lines_read += 1;
        let trouble = self.advance(previous, line, signs_in(line, self.lines_read, is_said));
        self.awaits_sample = quotation::leads_to_sample(previous, line, self.awaits_sample);
        trouble
    }

    /// Whether the line after `last` may change the meaning of the last ones.
    pub fn wants_line_after(&self, last: &str) -> bool {
        (self.is_unfinished && last.len() >= NARROWEST_WRAP)
            || self.last_errno.is_some_and(|(_, at)| self.lines - at < LINES_OF_A_TEST)
    }

    /// Whether it tells of any death or limit.
    pub fn has_trouble(&self) -> bool {
        self.seen.values().flatten().any(|seen| seen.meaning.is_trouble() && seen.sign.needs.is_empty())
    }

    /// Whether it, or its last lines in `end`, tells of any failure.
    pub fn has_failure(&self, end: &str) -> bool {
        self.seen.values().flatten().any(|seen| seen.meaning == Meaning::Failed)
            || error_line::last_errors(end, self.lines, |_| false).specific.is_some()
    }

    /// Counts lines that have no keyword, and were not looked at.
    pub fn pass_over(&mut self, lines: u64) {
        self.lines += lines;
        (self.is_unfinished, self.had_sign, self.awaits_sample) = (false, false, false);
    }

    fn advance(&mut self, previous: &str, line: &str, matches: Option<Vec<Match>>) -> Option<usize> {
        self.lines += 1;
        self.note_test_pass(line);
        if self.had_sign && quotation::was_heading(previous, line) {
            let heading = self.lines - 1;
            self.seen.values_mut().for_each(|seen| drop(seen.pop_back_if(|last| last.at == heading)));
        }
        let is_whole = |found: &Match| !found.sign.shares_its_line() && found.sign.meaning != Meaning::Mention;
        let has_sign = matches.iter().flatten().any(is_whole);
        let was_unfinished = std::mem::replace(&mut self.is_unfinished, matches.is_some() && !has_sign);
        let had_sign = std::mem::replace(&mut self.had_sign, has_sign);
        let may_go_on = was_unfinished || self.is_unfinished || looks_wrapped(previous, line);
        if may_go_on && !has_sign && !had_sign && !starts_anew(previous, line) {
            // A terminal wraps inside a word, and a tool between two.
            for joint in [" ", ""] {
                let head = previous.trim_end();
                let joined = format!("{head}{joint}{}", without_margin(line));
                let spans = |found: &Match| {
                    is_whole(found)
                        && (found.range.start + 4..found.range.end.saturating_sub(3)).contains(&head.len())
                        && !quotation::is_quotation("", &joined, found.range.start)
                };
                if let Some(found) = signs_in(&joined, self.lines_read, spans).filter(|found| !found.is_empty()) {
                    (self.is_unfinished, self.had_sign) = (false, true);
                    return self.keep(&joined, found).map(|_| 0);
                }
            }
        }
        self.keep(line, matches?)
    }

    fn keep(&mut self, line: &str, matches: Vec<Match>) -> Option<usize> {
        let mut trouble = None;
        for Match { sign, range, figures } in matches {
            let figure = |name: &str| figures.get(name).map(String::as_str);
            let meaning = meaning_of(sign, figure("signal"), figure("code"));
            if meaning == Meaning::Ended {
                continue;
            }
            if meaning.is_errno() {
                self.last_errno = Some((sign.id, self.lines));
            }
            trouble = trouble.or((meaning.is_cause() && sign.needs.is_empty()).then_some(range.start));
            let earlier = self.seen.entry(sign.id).or_default();
            earlier.pop_back_if(|last| last.figures == figures && sign.meaning == Meaning::Verdict);
            if earlier.len() >= if sign.for_each_victim { MOST_KILLS } else { MOST_OF_A_SIGN } {
                earlier.pop_front();
                self.forgotten_kills += u64::from(sign.for_each_victim);
            }
            let message = line[range.start..line.floor_char_boundary(range.end.min(range.start + 16))].to_owned();
            let is_second_hand =
                sign.claim.is_some() && (self.awaits_sample || quotation::is_second_hand(line, range.start));
            let line = words_around(line, range.start, LINE_BYTES).to_owned();
            earlier.push_back(Seen {
                sign,
                meaning,
                at: self.lines,
                line,
                message,
                figures,
                in_passed_test: false,
                is_second_hand,
            });
        }
        trouble
    }

    fn note_test_pass(&mut self, line: &str) {
        if let Some((id, at)) = self.last_errno
            && self.lines - at <= LINES_OF_A_TEST
            && quotation::is_test_pass(line)
            && let Some(seen) = self.seen.get_mut(id).and_then(VecDeque::back_mut)
        {
            seen.in_passed_test = true;
        }
    }

    /// Ends the log. `end` is its last lines, and `has_failed` says that its program is known to have failed after them.
    pub fn finish(self, end: &str, has_failed: bool, secrets: &KnownSecrets) -> ScannedLog {
        let (lines, forgotten_kills) = (self.lines, self.forgotten_kills);
        ScannedLog { forgotten_kills, ..weighing::weigh(&self.into_signs(), end, lines, has_failed, secrets) }
    }

    /// The signs that count, in the order of the log.
    pub(super) fn into_signs(self) -> Vec<Seen> {
        let mut seen: Vec<Seen> = self.seen.into_values().flatten().collect();
        seen.sort_by_key(|seen| seen.at);
        weighing::without_the_unfounded(seen)
    }
}

impl Seen {
    pub(super) fn figure(&self, name: &str) -> Option<&str> {
        self.figures.get(name).map(String::as_str)
    }

    /// The sign was matched before its line is masked, so that a mask cannot hide it.
    pub(super) fn masked(&self, secrets: &KnownSecrets) -> Sighting {
        let whole = Text::line(&secrets.mask(self.line.trim()));
        // A figure is judged in its line, since a name beside it may be all that shows it to be a secret.
        let is_shown = |(_, figure): &(&String, &String)| whole.contains(figure.as_str());
        let figures =
            self.figures.iter().filter(is_shown).map(|(name, text)| (name.clone(), Text::line(text).cut(200)));
        let start = whole.find(self.message.trim()).filter(|start| *start > SHOWN_BYTES * 2 / 3);
        let start = start.map_or(0, |start| whole.floor_char_boundary(start - SHOWN_BYTES / 3));
        let dots = if start > 0 { "..." } else { "" };
        let line = Text::line(&format!("{dots}{}", &whole[start..])).cut(SHOWN_BYTES);
        Sighting {
            sign: self.sign.id,
            is_in_doubt: self.is_second_hand,
            line,
            figures: figures.collect(),
            ..Sighting::default()
        }
    }
}

/// Terraform and uv wrap inside a box, and a terminal at its width.
fn looks_wrapped(previous: &str, line: &str) -> bool {
    previous.len() == 80 || line.trim_ascii_start().starts_with('│')
}

/// Whether the line is plainly an entry of its own, and no second half.
fn starts_anew(previous: &str, line: &str) -> bool {
    const LEVELS: [&str; 6] = ["INFO", "WARN", "ERROR", "DEBUG", "level=", "["];
    let line = without_margin(line);
    let starts_alike = line.get(..3) == without_margin(previous).get(..3);
    previous.is_empty() || line.is_empty() || starts_alike || LEVELS.iter().any(|level| line.starts_with(level))
}

/// At most `most` bytes around `focus`. Whole words only, since half of a secret is no longer recognised as one.
pub fn words_around(line: &str, focus: usize, most: usize) -> &str {
    if line.len() <= most {
        return line;
    }
    let start = line.floor_char_boundary(focus.saturating_sub(most / 2));
    let end = line.floor_char_boundary(start + most);
    // The second word may be the value of a name that was the first.
    let part = if start == 0 { &line[..end] } else { line[start..end].splitn(3, ' ').nth(2).unwrap_or_default() };
    if end == line.len() { part } else { part.rsplit_once(' ').map_or("", |(whole, _)| whole) }
}
