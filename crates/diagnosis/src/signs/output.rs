//! Picks out of a command's output the lines that matter.

use super::log_scanner::LogScanner;
use super::{error_line, without_margin};
use crate::evidence::Output;
use crate::text::{KnownSecrets, Text, strip_controls};
use crate::tools::phase_lines;

/// The size of a report's `output_tail`.
const TAIL_BYTES: usize = 4096;
const LINE_BYTES: usize = 300;

/// What tools print last, whatever happened. These are no pattern, since a clean run needs its last line too.
#[rustfmt::skip]
const SIGN_OFFS: &[&str] = &[
    "[notice]", "note: This", "hint: See above", "A complete log of this run", "npm notice", "/docs/cli/",
    "See above for output", "[end of output]", "Node.js v", "Running pip as the 'root' user",
];

impl Output {
    /// Summarises the end of a command's streams, given in the order in which they last spoke.
    ///
    /// Signs are looked for only if it `has_failed`, so that a clean run compiles no pattern.
    pub fn from_streams(streams: &[impl AsRef<str>], has_failed: bool, secrets: &KnownSecrets) -> Output {
        let mut secrets = secrets.clone();
        let plain = streams.iter().map(|stream| secrets.take_declared(strip_controls(stream.as_ref())));
        let plain: Vec<String> = plain.filter(|stream| !stream.trim().is_empty()).collect();
        let masked: Vec<Text> = plain.iter().map(|stream| Text::new(&secrets.mask(stream))).collect();
        // Each stream gets its share, so that a flood on one does not hide the error on the other.
        let share = (TAIL_BYTES / masked.len().max(1)).saturating_sub(1);
        let tails: Vec<String> = masked.iter().map(|stream| stream.last_lines(share).to_string()).collect();
        let phases = masked.iter().flat_map(|stream| phase_lines(stream));
        let mut output = Output {
            tail: Some(Text::new(&tails.join("\n"))),
            notable: phases.map(|line| Text::line(line.trim()).cut(LINE_BYTES)).collect(),
            ..Output::default()
        };
        if has_failed {
            for stream in &plain {
                let mut scanner = LogScanner::default();
                stream.lines().fold("", |previous, line| {
                    scanner.read(previous, line);
                    line
                });
                output.add_signs(scanner.finish(stream, true, &secrets).sightings);
            }
            output.find_error(&masked);
            let mut lines = masked.iter().flat_map(|stream| stream.lines());
            let unhandled = lines.rfind(|line| line.starts_with(error_line::UNHANDLED));
            output.notable.extend(unhandled.map(|line| Text::line(line).cut(LINE_BYTES)));
        }
        output
    }

    /// Adds the signs of one stream.
    pub fn add_signs(&mut self, sightings: Vec<crate::evidence::Sighting>) {
        self.notable.extend(sightings.iter().map(|sighting| sighting.line.clone()));
        self.signs.extend(sightings);
    }

    /// Notes the line that best says why the program failed. Of two as good, the later stream's.
    pub fn find_error(&mut self, streams: &[Text]) {
        let best = streams.iter().rev().filter_map(|stream| error_line::best(stream)).min_by_key(|(kind, _)| *kind);
        self.error_line = best.map(|(_, line)| Text::line(&line).cut(LINE_BYTES));
    }

    /// Whether .NET ended it for an exception. It aborts then, and as PID 1 that ends in SIGSEGV.
    pub fn has_unhandled_exception(&self) -> bool {
        self.notable.iter().any(|line| line.starts_with(error_line::UNHANDLED))
    }

    /// The last line that says anything.
    pub fn last_line(&self) -> Option<&str> {
        let lines = self.tail.as_deref().unwrap_or_default().lines().rev();
        lines
            .filter(|line| !SIGN_OFFS.iter().any(|noise| line.contains(noise)))
            .map(|line| without_margin(line).trim_end())
            .find(|line| line.contains(char::is_alphanumeric))
    }
}
