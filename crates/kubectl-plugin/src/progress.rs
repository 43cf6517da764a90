//! Shows a wait as it goes: lines that are redrawn on a terminal, and plain lines anywhere else.

use crate::platform;
use std::io::{self, IsTerminal, Write};
use whykilled_diagnosis::render::{self, Style};
use whykilled_diagnosis::text::cut;
use whykilled_k8s::Progress;

pub(crate) struct ProgressDisplay {
    is_live: bool,
    /// Each target with its latest state.
    states: Vec<(String, String)>,
    /// How many lines at the bottom of the terminal are ours to redraw.
    drawn: usize,
}

impl ProgressDisplay {
    pub(crate) fn on_stderr() -> ProgressDisplay {
        let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        // Some CI systems supply a terminal, and then keep every redraw in their log.
        let is_live = io::stderr().is_terminal() && !is_dumb && std::env::var_os("CI").is_none();
        ProgressDisplay { is_live: is_live && platform::allow_cursor_moves_on_stderr(), states: Vec::new(), drawn: 0 }
    }

    /// Progress that cannot be shown does not stop the wait, so errors are dropped.
    pub(crate) fn show(&mut self, step: &Progress) {
        self.clear();
        let line = render::github::without_commands(&step.to_string());
        match step.report() {
            Some(report) => drop(writeln!(anstream::stderr(), "{line}:\n{}", render::text(report, Style::Colour))),
            None if !self.is_live || step.is_warning() => drop(writeln!(io::stderr(), "{line}")),
            None => match self.states.iter_mut().find(|(target, _)| target == step.target()) {
                Some((_, state)) => *state = line,
                None => self.states.push((step.target().to_owned(), line)),
            },
        }
        // A line that wrapped, or scrolled out of sight, could not be erased.
        let size = platform::terminal_size(io::stderr()).filter(|(columns, rows)| *columns > 1 && *rows > 1);
        let (columns, rows) = size.map_or((80, 24), |(columns, rows)| (usize::from(columns), usize::from(rows)));
        let lines: Vec<String> =
            self.states.iter().take(rows - 1).map(|(_, state)| cut(state, columns - 1) + "\n").collect();
        self.drawn = lines.len();
        let _ = io::stderr().write_all(lines.concat().as_bytes());
    }

    pub(crate) fn clear(&mut self) {
        if self.drawn > 0 {
            let _ = write!(io::stderr(), "\x1b[{}F\x1b[J", std::mem::take(&mut self.drawn));
        }
    }
}
