//! What programs print when something dies or hits a limit, and how to read a log for it.
//!
//! `table/` holds the knowledge, and a [`LogScanner`] decides which of the signs in a log explain its end.

mod container_log;
mod error_line;
mod figures;
mod json_entries;
mod log_scanner;
mod matching;
mod output;
mod pattern;
mod quotation;
mod sign;
mod stack_traces;
mod table;
mod weighing;

pub(crate) use figures::Shown;
pub use log_scanner::{LogScanner, MOST_KILLS, ScannedLog, words_around};
pub use quotation::is_quoted_record;
pub use sign::Meaning;
pub(crate) use sign::Weight;
pub(crate) use stack_traces::is_frame;
pub use stack_traces::is_of_trace;

/// A reader of long logs can pass over the lines that have none of these, in any case.
pub fn keywords() -> impl Iterator<Item = &'static str> {
    // A sign that only shows which tool ran may be in every line, and counts only beside another.
    let is_worth_finding = |sign: &&sign::Sign| sign.meaning != Meaning::Detail || sign.needs.is_empty();
    table::signs().filter(is_worth_finding).flat_map(|sign| sign.keywords.iter().copied())
}

/// A line without the indentation and box drawing that tools put before nested output.
fn without_margin(line: &str) -> &str {
    line.trim_start_matches([' ', '\t', '│', '╷', '╵', '×', '╰', '├', '─', '▶'])
}

/// Every line that the table gives as an example.
#[cfg(test)]
pub(crate) fn examples() -> impl Iterator<Item = &'static str> {
    table::signs().flat_map(|sign| sign.examples.iter().copied())
}

#[cfg(test)]
mod tests;
