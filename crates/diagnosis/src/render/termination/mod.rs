//! Our part of a container's termination message: how it is written, and how it is read back.
//!
//! The file is shared with the program and with other wrappers, so each run owns one block:
//!
//! ```text
//! whykilled: last seen: pip was running with 480 MiB of a 512 MiB limit in use
//!   as of     2026-01-05T10:00:00Z, pid 12, checkpoint
//!   ...
//!   (end of whykilled)
//! ```
//!
//! The second line ends in `checkpoint`, or in the cause and its confidence.

mod read;

pub(crate) use read::use_of_limit;
pub use read::{Block, Body, split};

use super::{Row, Style, headline, rows, table, wrapped};
use crate::evidence::Ending;
use crate::report::Report;
use crate::rules::Case;
use crate::text::cut;
use crate::units::size;

const OPENING: &str = "whykilled: ";
const STAMP: &str = "  as of     ";
const CLOSING: &str = "  (end of whykilled)\n";
const CHECKPOINT: &str = "checkpoint";

/// The least room in which a block can say anything.
pub const LEAST_BLOCK_BYTES: usize = 256;

/// A report as a block of at most `max_bytes`, with what matters most in its first kibibyte.
pub fn block(report: &Report, max_bytes: usize) -> String {
    let evidence = &report.evidence;
    let is_checkpoint = evidence.ending == Ending::CutOff && evidence.stop.is_none();
    let (first, kind) = if is_checkpoint {
        (last_seen(report), CHECKPOINT.to_owned())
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

fn last_seen(report: &Report) -> String {
    let case = Case::new(&report.evidence);
    let held = report.evidence.memory.timeline.last().map(|sample| format!(" with {} in use", size(sample.bytes)));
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
