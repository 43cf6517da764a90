//! Keeps, of a log of any length, only the lines that may be part of our reports.

use super::{Line, MOST_LINES, may_open_report};
use std::collections::VecDeque;

/// Room for several hundred reports.
const MOST_BYTES: usize = 2 << 20;

/// The latest such lines.
#[derive(Default)]
pub struct LineFilter {
    lines: VecDeque<Line>,
    bytes: usize,
    /// How many more lines may belong to the last report that began.
    reach: usize,
    follows_foreign: bool,
}

impl LineFilter {
    /// Takes the next line.
    pub fn push(&mut self, line: Line) {
        self.reach = if may_open_report(&line.text) { MOST_LINES } else { self.reach.saturating_sub(1) };
        let is_foreign = !(self.reach == MOST_LINES || line.text.is_empty() || line.text.starts_with("  "));
        // One line is enough to show that others came in between.
        let followed_foreign = std::mem::replace(&mut self.follows_foreign, is_foreign || self.reach == 0);
        if self.follows_foreign && followed_foreign {
            return;
        }
        self.bytes += line.size();
        self.lines.push_back(line);
        while self.bytes > MOST_BYTES {
            self.bytes -= self.lines.pop_front().map_or(self.bytes, |old| old.size());
        }
    }

    /// What it kept.
    pub fn into_lines(self) -> Vec<Line> {
        self.lines.into()
    }
}
