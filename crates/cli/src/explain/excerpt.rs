//! Keeps the part of a long log that explains it: the lines around the last sign of trouble, or else its end.

/// As far back as the rules look.
const KEPT_BYTES: usize = 32 << 10;
const LINE_BYTES: usize = 4 << 10;
/// A tool goes on for a few lines after the sign, and ends with its exit code.
const LINES_AFTER: usize = 6;

#[derive(Default)]
pub(super) struct Excerpt {
    recent: String,
    /// Where in `recent` the last sign ends. Copying waits until it is about to be dropped.
    sign_end: Option<usize>,
    around_sign: Option<String>,
    pub(super) lines_since_sign: u64,
}

impl Excerpt {
    /// Adds a line. Of a long one, the words around `focus` are kept.
    pub(super) fn push(&mut self, line: &str, focus: usize) {
        if self.recent.len() > 4 * KEPT_BYTES {
            self.set_aside();
            self.recent.drain(..start_of_last_part(&self.recent));
        }
        self.recent.push_str(if line.len() <= LINE_BYTES { line } else { words_around(line, focus) });
        self.recent.push('\n');
        self.lines_since_sign += 1;
    }

    /// Says that the line just added is a sign.
    pub(super) fn mark(&mut self) {
        self.sign_end = Some(self.recent.len());
        self.lines_since_sign = 0;
    }

    pub(super) fn last_line(&self) -> &str {
        self.last_lines().next().unwrap_or_default()
    }

    /// The last first.
    pub(super) fn last_lines(&self) -> impl Iterator<Item = &str> {
        self.recent.lines().rev()
    }

    fn set_aside(&mut self) {
        if let Some(end) = self.sign_end.take() {
            let after: usize = self.recent[end..].split_inclusive('\n').take(LINES_AFTER).map(str::len).sum();
            let part = &self.recent[..end + after];
            self.around_sign = Some(part[start_of_last_part(part)..].to_owned());
        }
    }

    pub(super) fn finish(mut self) -> String {
        self.set_aside();
        self.around_sign.unwrap_or_else(|| self.recent.split_off(start_of_last_part(&self.recent)))
    }
}

fn start_of_last_part(text: &str) -> usize {
    let from = text.len().saturating_sub(KEPT_BYTES);
    if from == 0 { 0 } else { memchr::memchr(b'\n', &text.as_bytes()[from..]).map_or(0, |newline| from + newline + 1) }
}

/// Whole words only, since half of a secret is no longer recognised as one.
fn words_around(line: &str, focus: usize) -> &str {
    let start = line.floor_char_boundary(focus.saturating_sub(LINE_BYTES / 2));
    let part = &line[start..line.floor_char_boundary(start + LINE_BYTES)];
    // The second word may be the value of a name that was the first.
    let part = if start == 0 { part } else { part.splitn(3, ' ').nth(2).unwrap_or_default() };
    if part.as_bytes().as_ptr_range().end == line.as_bytes().as_ptr_range().end {
        part
    } else {
        part.rsplit_once(' ').map_or("", |(whole, _)| whole)
    }
}
