//! What few readers need, folded away: the processes, and what could not be read.

use super::Escaped;
use crate::evidence::Process;
use crate::render::rows;
use crate::report::Report;
use crate::text::cut;
use crate::units::{duration, signal_name, size};
use std::fmt::{self, Write};

pub(super) fn write(page: &mut String, report: &Report) -> fmt::Result {
    write_processes(page, report)?;
    // Where they bear on the verdict, the gaps are among the facts.
    if report.gaps.is_empty() || rows(report).iter().any(|row| row.label == rows::NOT_SEEN) {
        return Ok(());
    }
    writeln!(page, "<details><summary>Not seen</summary><dl>")?;
    for gap in &report.gaps {
        writeln!(page, "<dt>{}</dt><dd>{}</dd>", Escaped(&cut(&gap.source, 40)), Escaped(&gap.summary))?;
    }
    writeln!(page, "</dl></details>")
}

fn write_processes(page: &mut String, report: &Report) -> fmt::Result {
    let mut processes: Vec<&Process> = report.evidence.processes.iter().collect();
    // A process that only a log names has nothing to fill a row with.
    processes.retain(|process| process.peak_rss_bytes.is_some());
    if processes.is_empty() {
        return Ok(());
    }
    processes.sort_by_key(|process| (process.first_seen_ms, process.pid));
    writeln!(
        page,
        "<details><summary>Processes <span>the first, the largest and the last to end</span></summary><table>\n\
         <tr><th>process</th><th>pid</th><th>parent</th><th>seen</th><th>peak RSS</th><th>CPU</th><th>end</th></tr>"
    )?;
    for process in processes {
        let is_victim = report.victim.as_ref().is_some_and(|victim| victim.pid == Some(process.pid));
        write!(
            page,
            "<tr{}><td><b>{}</b><div>{}</div></td>",
            if is_victim { " class=\"victim\"" } else { "" },
            Escaped(&process.name),
            // The victim's is given in full, since the facts cut it short.
            Escaped(&cut(&process.command.to_string(), if is_victim { usize::MAX } else { 160 }))
        )?;
        let until_ms = process.gone_ms.unwrap_or(process.last_seen_ms);
        let cells = [
            Some(process.pid.to_string()),
            process.parent_pid.map(|pid| pid.to_string()),
            Some(format!("{} to {}", duration(process.first_seen_ms), duration(until_ms))),
            process.peak_rss_bytes.map(size),
            process.cpu_ms.map(duration),
            process.signal.map(signal_name).or(process.exit_code.map(|code| format!("exit {code}"))),
        ];
        for cell in cells {
            write!(page, "<td>{}</td>", cell.unwrap_or_default())?;
        }
        writeln!(page, "</tr>")?;
    }
    writeln!(page, "</table></details>")
}
