//! `whykilled recent`: what was just killed on this machine.

mod coverage;
mod journal;
mod journalctl;

use crate::cli::recent::Arguments;
use crate::console;
use coverage::Coverage;
use std::time::SystemTime;
use whykilled_diagnosis::render;
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::units::duration;
use whykilled_explain::recent::{self, Entry, Kills, Writer, date};
use whykilled_observe::kernel::LIVE;
use whykilled_observe::read::Ring;

/// The lines of one death spread over a while, so the journal is read from this much earlier.
const LEAD_US: i64 = 120_000_000;

fn now_us() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64
}

pub fn main(arguments: &Arguments) -> Result<(), String> {
    let since_us = (now_us() - arguments.since.as_micros() as i64).max(0);
    let journal = journal::read((since_us - LEAD_US).max(0));
    let ring = Ring::read(&LIVE);
    let coverage = Coverage::new(since_us, arguments.since, &ring, &journal);
    let kills = recent::kills(&ring.map(entries).unwrap_or_default(), &journal.entries, since_us);

    let mut notes = coverage.notes.clone();
    if !kills.reports.is_empty() && !LIVE.has_machine_pids() && coverage.has_ring {
        notes.push("The kernel's log is of the whole machine, and its pids are not this container's.".to_owned());
    }
    let conclusion = coverage.conclusion(&kills);
    let notes: String = notes.iter().map(|note| render::wrapped(&Text::line(note), "  ") + "\n").collect();
    let summary = format!("{conclusion}\n\n{notes}").trim_end().to_owned();
    if kills.reports.is_empty() && coverage.is_blind() {
        return Err(summary);
    }
    if arguments.json {
        kills.reports.iter().try_for_each(|(_, report)| console::print(&(render::json(report) + "\n")))?;
        console::warn(&summary);
        return Ok(());
    }
    print_text(&kills)?;
    console::print(&format!("whykilled: {summary}\n"))
}

fn entries(ring: Ring) -> Vec<Entry> {
    let entries = ring.records.into_iter().map(|record| Entry {
        unix_us: ring.boot_unix_us.saturating_add_unsigned(record.since_boot_us),
        since_boot_us: record.since_boot_us,
        is_of_earlier_boot: false,
        writer: Writer::Kernel,
        message: record.message,
    });
    entries.collect()
}

/// The latest comes last, where a terminal leaves it in view.
fn print_text(kills: &Kills) -> Result<(), String> {
    let (style, now_us) = (console::style_of(&std::io::stdout()), now_us());
    kills.reports.iter().try_for_each(|(unix_us, report)| {
        let seconds = now_us.saturating_sub(*unix_us).max(0).unsigned_abs() / 1_000_000;
        let age = if seconds == 0 { "just now".to_owned() } else { format!("{} ago", duration(seconds * 1000)) };
        console::print(&format!("{}, {age}\n{}\n", date(*unix_us), render::text(report, style)))
    })
}
