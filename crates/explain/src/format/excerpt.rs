//! Keeps the parts of a long log that explain it: the lines around the last sign of trouble, and its end.

use whykilled_diagnosis::signs::words_around;

/// As far back as the rules look.
const KEPT_BYTES: usize = 32 << 10;
/// Only the last few lines before a sign are shown.
const BYTES_BEFORE: usize = 8 << 10;
const LINE_BYTES: usize = 4 << 10;
/// A tool goes on for a few lines after the sign, and ends with its exit code.
const LINES_AFTER: usize = 6;

#[derive(Default)]
pub(super) struct Excerpt {
    recent: String,
    last_line_start: usize,
    /// Where in `recent` the last sign ends. Copying waits until it is about to be dropped.
    sign_end: Option<usize>,
    lines_since_sign: usize,
    around_sign: Option<String>,
}

impl Excerpt {
    /// Adds a line. `sign` is where a sign of trouble starts in it.
    pub(super) fn push(&mut self, line: &str, sign: Option<usize>) {
        if self.recent.len() > 4 * KEPT_BYTES {
            self.set_aside();
            self.recent.drain(..start_of_last(KEPT_BYTES, &self.recent));
        }
        self.last_line_start = self.recent.len();
        self.recent.push_str(words_around(line, sign.unwrap_or(0), LINE_BYTES));
        self.recent.push('\n');
        self.lines_since_sign += 1;
        if sign.is_some() {
            (self.sign_end, self.lines_since_sign) = (Some(self.recent.len()), 0);
        }
    }

    /// Says that lines are left out here, so that those around the hole are never shown as neighbours.
    pub(super) fn pass_over(&mut self) {
        self.set_aside();
        self.recent.clear();
        self.last_line_start = 0;
    }

    pub(super) fn wants_next_line(&self) -> bool {
        self.sign_end.is_some() && self.lines_since_sign < LINES_AFTER
    }

    pub(super) fn last_line(&self) -> &str {
        self.recent[self.last_line_start..].trim_end_matches('\n')
    }

    fn set_aside(&mut self) {
        if let Some(end) = self.sign_end.take() {
            let after: usize = self.recent[end..].split_inclusive('\n').take(LINES_AFTER).map(str::len).sum();
            let start = start_of_last(BYTES_BEFORE, &self.recent[..end]);
            self.around_sign = Some(self.recent[start..end + after].to_owned());
        }
    }

    /// The lines around the last sign, and the last lines.
    pub(super) fn finish(mut self) -> (Option<String>, String) {
        self.set_aside();
        let end = self.recent.split_off(start_of_last(KEPT_BYTES, &self.recent));
        (self.around_sign, end)
    }
}

/// Where the whole lines in the last `bytes` of the text start.
fn start_of_last(bytes: usize, text: &str) -> usize {
    let from = text.len().saturating_sub(bytes);
    if from == 0 { 0 } else { memchr::memchr(b'\n', &text.as_bytes()[from..]).map_or(0, |newline| from + newline + 1) }
}
