//! `whykilled inspect`: what a running tree is doing now.

use crate::cli::inspect::Arguments;
use crate::console;
use std::time::Duration;
use whykilled_diagnosis::{diagnose_inspection, render};
use whykilled_observe::kernel::LIVE;

/// Ten periods of a CPU limit, and a hundred ticks of a process's CPU time.
const WINDOW: Duration = Duration::from_secs(1);

pub fn main(arguments: &Arguments) -> Result<(), String> {
    let evidence = whykilled_observe::read::inspect(&LIVE, arguments.pid, WINDOW)?;
    if let Some(process) = evidence.pid.filter(|process| *process != arguments.pid) {
        console::warn(&format!("{} is a thread, so this is about its process, {process}", arguments.pid));
    }
    let report = diagnose_inspection(&evidence);
    console::print(&if arguments.json {
        render::json(&report) + "\n"
    } else {
        render::text(&report, console::style_of(&std::io::stdout()))
    })
}
