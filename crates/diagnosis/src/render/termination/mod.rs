//! Our part of a container's termination message: how it is written, and how it is read back.
//!
//! The file is shared with the program and with other wrappers, so each run owns one block:
//!
//! ```text
//! whykilled: last seen: pip was running with 480 MiB of a 512 MiB limit in use
//!   as of     2026-01-05T10:00:00Z, pid 12, checkpoint, used=503316480, limit=536870912
//!   ...
//!   (end of whykilled)
//! ```
//!
//! The second line is for programs, and the rest is for people. Its fields are set apart by a comma and a space:
//!
//! 1. When the block was written, in RFC 3339.
//! 2. `pid` and the command's pid, or `pid none`.
//! 3. `checkpoint`, or the cause and its confidence, as in `oom_kill confirmed`.
//! 4. Any number of `key=value`. A checkpoint under a memory limit has `used` and `limit`, in bytes.
//!    Each piece of advice that a program can act on has `advice=FIRST+COUNT CODE SETTING VALUE`: which lines of the
//!    advice are its words, counted from 0, and then a number, or `=` and a text, or no value.
//!
//! Every release passes over the fields that it does not know, so new ones go at the end. A block that is
//! shortened to make room keeps this line.

mod read;

pub use read::{Block, Body, split};

use super::{Row, Style, headline, rows, table, wrapped};
use crate::codes::AdviceCode;
use crate::evidence::{Advice, Ending};
use crate::facts::Facts;
use crate::report::Report;
use crate::text::cut;
use crate::units::size;

const OPENING: &str = "whykilled: ";
const STAMP: &str = "  as of     ";
const CLOSING: &str = "  (end of whykilled)\n";
const CHECKPOINT: &str = "checkpoint";
const USED: &str = "used=";
const LIMIT: &str = "limit=";
const ADVICE: &str = "advice=";

/// The least room in which a block can say anything.
pub const LEAST_BLOCK_BYTES: usize = 256;

/// A report as a block of at most `max_bytes`, with what matters most in its first kibibyte.
pub fn block(report: &Report, max_bytes: usize) -> String {
    let evidence = &report.evidence;
    let is_checkpoint = evidence.ending == Ending::CutOff && evidence.stop.is_none();
    let (first, kind) = if is_checkpoint {
        let facts = Facts::new(evidence);
        let figures = facts.used_of_limit().map(|(used, limit)| format!(", {USED}{used}, {LIMIT}{limit}"));
        (last_seen(&facts), format!("{CHECKPOINT}{}", figures.unwrap_or_default()))
    } else {
        (headline(report), format!("{} {}", report.cause, report.confidence))
    };
    let time = evidence.observed_at.as_deref().unwrap_or("an unknown time");
    let mut stamp =
        format!("{STAMP}{time}, pid {}, {kind}", evidence.pid.map_or_else(|| "none".to_owned(), |pid| pid.to_string()));
    let room = max_bytes.saturating_sub(CLOSING.len());
    let first = format!("{OPENING}{}\n", cut(&first, room.saturating_sub(OPENING.len() + stamp.len() + 2).min(400)));
    let (mut body, mut left) = (String::new(), room.saturating_sub(first.len() + stamp.len() + 1));
    let mut add_if_it_fits = |part: &str, field: &str| {
        let Some(rest) = left.checked_sub(part.len() + field.len()) else { return false };
        left = rest;
        body.push_str(part);
        stamp.push_str(field);
        true
    };

    let is_lead = |row: &Row| matches!(row.label, "victim" | "command" | "memory" | "held by" | "last said");
    let (lead, detail): (Vec<Row>, Vec<Row>) = rows(report).into_iter().partition(is_lead);
    for row in lead {
        add_if_it_fits(&table(&[Row { text: cut(&row.text, 180), ..row }], Style::Plain), "");
    }
    // A checkpoint has nothing to prove or to advise, except how to get a real report next time.
    let mut lines_of_advice = 0;
    for advice in report.advice.iter().filter(|advice| !is_checkpoint || *advice.code() == AdviceCode::USE_GUARD) {
        let words = wrapped(advice.summary(), "  ");
        let field = advice_field(advice, lines_of_advice, words.lines().count()).filter(|_| !is_checkpoint);
        if add_if_it_fits(&words, &field.unwrap_or_default()) {
            lines_of_advice += words.lines().count();
        }
    }
    if !is_checkpoint {
        add_if_it_fits(&table(&detail, Style::Plain), "");
    }
    let mut text = format!("{first}{stamp}\n{body}");
    if let Some(tail) = report.output_tail.as_ref().filter(|_| !is_checkpoint) {
        text.push_str(&quoted_tail(tail, room.saturating_sub(text.len())));
    }
    text + CLOSING
}

fn advice_field(advice: &Advice, first_line: usize, lines: usize) -> Option<String> {
    let words = advice.to_words().filter(|words| !words.contains(", "))?;
    Some(format!(", {ADVICE}{first_line}+{lines} {words}"))
}

fn last_seen(facts: &Facts<'_>) -> String {
    let held = facts.evidence.memory.timeline.last().map(|sample| format!(" with {} in use", size(sample.bytes)));
    let of_limit =
        facts.used_of_limit().map(|(used, limit)| format!(" with {} of a {} limit in use", size(used), size(limit)));
    format!("last seen: {} was running{}", facts.name(), of_limit.or(held).unwrap_or_default())
}

/// The last lines that fit, each behind a bar so that none can pass for a line of ours.
fn quoted_tail(tail: &str, mut room: usize) -> String {
    let mut lines = Vec::new();
    for line in tail.lines().rev() {
        let line = format!("  | {}\n", cut(line, 1000));
        let Some(left) = room.checked_sub(line.len()) else { break };
        room = left;
        lines.push(line);
    }
    lines.into_iter().rev().collect()
}
