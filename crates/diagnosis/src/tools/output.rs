//! Picks out of a command's output the lines that matter.

use super::signs::sign_of;
use super::{catalog, without_margin};
use crate::evidence::Output;
use crate::text::Text;

/// The size of a report's `output_tail`.
pub const TAIL_BYTES: usize = 4096;
const LINE_BYTES: usize = 300;
/// An error further from the end than this was survived, so it does not explain the failure.
const REACH_IN_LINES: usize = 200;

/// Words that mark a line as the error itself.
const ERROR_MARKS: &[&str] =
    &["error", "err!", "fatal", "exception", "failed", "panic", "cannot", "denied", "not found"];

/// What tools print after or around the real error.
#[rustfmt::skip]
const BOILERPLATE: &[&str] = &[
    "[notice]", "note: This", "hint: See above", "A complete log of this run", "npm notice", "/docs/cli/",
    "See above for output", "Encountered error while generating", "subprocess-exited-with-error",
    "failed-wheel-build-for-install", "metadata-generation-failed", "[end of output]", "npm error path ", "npm error command ", "npm error code ",
    "npm error errno", "npm error syscall", "Node.js v", "Running pip as the 'root' user", "This is related to npm",
];

impl Output {
    /// Summarises the end of a command's streams, given in the order in which they last spoke.
    pub fn from_streams(streams: &[Text]) -> Output {
        let spoken: Vec<&Text> = streams.iter().filter(|stream| !stream.trim().is_empty()).collect();
        // Each stream gets its share, so that a flood on one does not hide the error on the other.
        let share = (TAIL_BYTES / spoken.len().max(1)).saturating_sub(1);
        let tails: Vec<String> = spoken.iter().map(|stream| stream.last_lines(share).to_string()).collect();
        let notable = spoken.iter().flat_map(|stream| notable_lines(stream)).collect();
        Output { tail: Some(Text::new(&tails.join("\n"))), notable, write_errno: None }
    }

    /// The last line that says anything.
    pub fn last_line(&self) -> Option<&str> {
        self.telling_lines().next_back()
    }

    /// The line that best says why the program failed.
    pub fn error_line(&self) -> Option<&str> {
        let is_marked = |line: &&str| {
            let lower = line.to_ascii_lowercase();
            ERROR_MARKS.iter().any(|mark| lower.contains(mark))
        };
        let recent = || self.telling_lines().rev().take(30);
        // A line that starts "Error:" is the message; what follows it is detail or a stack.
        let is_headline =
            |line: &&str| line.split_once(':').is_some_and(|(first, _)| !first.contains(' ') && is_marked(&first));
        // Buffered stdout is often flushed after the error on stderr, which is then further up in the tail.
        let earlier = || self.telling_lines().rfind(is_headline);
        recent()
            .find(is_headline)
            .or_else(|| recent().take(5).find(is_marked))
            .or_else(earlier)
            .or_else(|| self.last_line())
    }

    fn telling_lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        let lines = self.tail.as_deref().unwrap_or_default().lines();
        lines
            .filter(|line| !BOILERPLATE.iter().any(|noise| line.contains(noise)))
            .map(|line| without_margin(line).trim_end())
            .filter(|line| line.contains(char::is_alphanumeric))
    }
}

/// The latest line with each sign in it, and the latest that marks a phase of each tool.
fn notable_lines(stream: &str) -> Vec<Text> {
    let mut phased: Vec<&str> = Vec::new();
    let mut signs = Vec::new();
    let mut notable = Vec::new();
    for (distance, line) in stream.lines().rev().enumerate() {
        let known = phased.len() + signs.len();
        let in_reach = distance < REACH_IN_LINES;
        let sign = sign_of(line).filter(|sign| (in_reach || sign.precedes_dump()) && !signs.contains(sign));
        signs.extend(sign);
        for tool in catalog::TOOLS.iter().filter(|_| in_reach) {
            if !phased.contains(&tool.name) && tool.phase_of(line).is_some() {
                phased.push(tool.name);
            }
        }
        if phased.len() + signs.len() > known {
            notable.push(around_sign(line.trim()));
        }
    }
    notable.reverse();
    notable
}

/// Shortens a line, keeping its middle instead of its start if that is where the sign is.
fn around_sign(line: &str) -> Text {
    let start = Text::line(line).cut(LINE_BYTES);
    if sign_of(&start) == sign_of(line) {
        return start;
    }
    let at = super::sign_phrases().filter_map(|phrase| line.find(phrase)).min().unwrap_or(0);
    Text::line(&line[line.floor_char_boundary(at.saturating_sub(LINE_BYTES / 2))..]).cut(LINE_BYTES)
}
