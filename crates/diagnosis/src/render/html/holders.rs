//! Who held the memory, as bars against the limit: the picture for a report that has no timeline.

use super::Escaped;
use super::chart::write_label;
use super::memory::{COLOURS, drawn_limit};
use crate::render::rows;
use crate::report::Report;
use crate::text::cut;
use crate::units::size;
use std::fmt::{self, Write};

/// In pixels: the room for the limit's label, and for a bar with its own.
const ROOF: usize = 14;
const ROW: usize = 36;

pub(super) fn write(page: &mut String, report: &Report) -> fmt::Result {
    let holders = rows::holders(report);
    let Some(&(largest @ 1.., _)) = holders.first() else { return Ok(()) };
    let limit = drawn_limit(report, largest);
    let percent = |bytes: u64| bytes as f64 / largest.max(limit.unwrap_or(0)) as f64 * 99.0;
    let height = ROOF + ROW * holders.len().min(COLOURS.len());
    writeln!(
        page,
        "<h2>Memory <span>by who held it</span></h2>\n\
         <svg class=\"bars\" role=\"img\" aria-label=\"Who held the memory\" width=\"100%\" height=\"{height}\">"
    )?;
    // The bars are not stacked: the kernel's log counts a shared page once for each process.
    for (((bytes, words), class), top) in holders.iter().zip(COLOURS).zip((ROOF..).step_by(ROW)) {
        writeln!(
            page,
            "<text class=\"holder\" y=\"{}\">{}</text><rect class=\"{class}\" y=\"{}\" width=\"{:.2}%\" height=\"14\"/>",
            top + 13,
            Escaped(&cut(words, 100)),
            top + 18,
            percent(*bytes)
        )?;
    }
    if let Some(limit) = limit {
        let x = percent(limit);
        write!(page, "<line class=\"limit\" x1=\"{x:.2}%\" x2=\"{x:.2}%\" y2=\"{height}\"/>")?;
        write_label(page, "limit", x, 11.0, &format!("limit {}", size(limit)))?;
    }
    writeln!(page, "</svg>")
}
