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
//!
//! Every release passes over the fields that it does not know, so new ones go at the end. A block that is
//! shortened to make room keeps this line.

mod read;

pub use read::{Block, Body, split};

use super::{Row, Style, headline, rows, table, wrapped};
use crate::case::Case;
use crate::evidence::Ending;
use crate::report::Report;
use crate::text::cut;
use crate::units::size;

const OPENING: &str = "whykilled: ";
const STAMP: &str = "  as of     ";
const CLOSING: &str = "  (end of whykilled)\n";
const CHECKPOINT: &str = "checkpoint";
const USED: &str = "used=";
const LIMIT: &str = "limit=";

/// The least room in which a block can say anything.
pub const LEAST_BLOCK_BYTES: usize = 256;

/// A report as a block of at most `max_bytes`, with what matters most in its first kibibyte.
pub fn block(report: &Report, max_bytes: usize) -> String {
    let evidence = &report.evidence;
    let is_checkpoint = evidence.ending == Ending::CutOff && evidence.stop.is_none();
    let (first, kind) = if is_checkpoint {
        let case = Case::new(evidence);
        let figures = case.used_of_limit().map(|(used, limit)| format!(", {USED}{used}, {LIMIT}{limit}"));
        (last_seen(&case), format!("{CHECKPOINT}{}", figures.unwrap_or_default()))
    } else {
        (headline(report), format!("{} {}", report.cause, report.confidence))
    };
    let time = evidence.observed_at.as_deref().unwrap_or("an unknown time");
    let stamp = format!(
        "{STAMP}{time}, pid {}, {kind}\n",
        evidence.pid.map_or_else(|| "none".to_owned(), |pid| pid.to_string())
    );
    let room = max_bytes.saturating_sub(CLOSING.len());
    let mut text =
        format!("{OPENING}{}\n{stamp}", cut(&first, room.saturating_sub(OPENING.len() + stamp.len() + 1).min(400)));

    // A checkpoint has nothing to prove or to advise, except how to get a real report next time.
    let is_lead = |row: &Row| matches!(row.label, "victim" | "command" | "memory" | "held by" | "last said");
    let (lead, detail): (Vec<Row>, Vec<Row>) = rows(report).into_iter().partition(is_lead);
    let advice = report
        .advice
        .iter()
        .filter(|advice| !is_checkpoint || advice.summary.contains(evidence.source.option("--guard")));
    let mut parts: Vec<String> =
        lead.into_iter().map(|row| table(&[Row { text: cut(&row.text, 180), ..row }], Style::Plain)).collect();
    parts.extend(advice.map(|advice| wrapped(&advice.summary, "  ")));
    if !is_checkpoint {
        parts.push(table(&detail, Style::Plain));
    }
    for part in parts {
        if text.len() + part.len() <= room {
            text.push_str(&part);
        }
    }
    if let Some(tail) = report.output_tail.as_ref().filter(|_| !is_checkpoint) {
        text.push_str(&quoted_tail(tail, room.saturating_sub(text.len())));
    }
    text + CLOSING
}

fn last_seen(case: &Case<'_>) -> String {
    let held = case.evidence.memory.timeline.last().map(|sample| format!(" with {} in use", size(sample.bytes)));
    let of_limit =
        case.used_of_limit().map(|(used, limit)| format!(" with {} of a {} limit in use", size(used), size(limit)));
    format!("last seen: {} was running{}", case.name(), of_limit.or(held).unwrap_or_default())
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
