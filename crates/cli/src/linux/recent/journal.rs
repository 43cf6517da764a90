//! Reads the journal's entries about kills, and finds out how much of the journal that was.

use super::journalctl::{self, Failure, PATIENCE};
use serde_json::Value;
use std::ops::ControlFlow;
use whykilled_diagnosis::text::Text;
use whykilled_explain::recent::{Entry, Writer, date};
use whykilled_observe::kernel::LIVE;

/// journald sets these fields itself. Any program can choose its `SYSLOG_IDENTIFIER`.
const WRITERS: [&str; 9] =
    ["_TRANSPORT=kernel", "+", "_PID=1", "+", "_COMM=systemd", "+", "_COMM=systemd-oomd", "+", "_COMM=earlyoom"];
const MOST_BYTES: usize = 64 << 20;
const NO_RIGHT: &str = "only your own entries may be read, and most kills are in the system's. Run it with sudo, or \
    join the group systemd-journal or adm.";

#[derive(Default)]
pub struct Journal {
    /// Oldest first. There may be some even if it is not whole from any time on.
    pub entries: Vec<Entry>,
    /// The time from which it was read whole, up to now.
    pub whole_from_us: Option<i64>,
    /// Whether it has the kernel's messages. A container's journal does not.
    pub has_kernel: bool,
    /// Why it was not read whole, and how to get the rest.
    pub trouble: Option<String>,
}

pub fn read(from_us: i64) -> Journal {
    let mut journal = Journal::default();
    if let Err(failure) = journal.fill(from_us) {
        journal.trouble = Some(match failure {
            Failure::NotStarted(error) if error.kind() == std::io::ErrorKind::NotFound => {
                "there is no journalctl here. If the machine runs systemd, run it there and not in a container."
                    .to_owned()
            }
            Failure::NotStarted(error) => format!("journalctl could not be run: {error}"),
            Failure::TimedOut => {
                format!("journalctl did not finish in {} s. A shorter --since may help.", PATIENCE.as_secs())
            }
            Failure::Said(line) => format!("journalctl failed: {}", Text::line(&line).cut(200)),
        });
    }
    journal.entries.reverse();
    journal
}

fn is_about_rights(line: &str) -> bool {
    ["permissions", "Permission denied", "turn off this notice"].iter().any(|words| line.contains(words))
}

/// The first entry that journalctl gives, and what it said beside.
fn first(arguments: &[&str]) -> Result<(Option<Value>, String), Failure> {
    let mut found = None;
    let said = journalctl::entries(arguments, |entry| {
        found = Some(entry);
        ControlFlow::Break(())
    })?;
    Ok((found, said))
}

fn number(entry: &Value, field: &str) -> Option<u64> {
    entry[field].as_str()?.parse().ok()
}

fn unix_us(entry: &Value) -> Option<i64> {
    number(entry, "__REALTIME_TIMESTAMP")?.try_into().ok()
}

impl Journal {
    fn fill(&mut self, from_us: i64) -> Result<(), Failure> {
        let boot = LIVE.boot_id();
        let is_of_earlier_boot = |entry: &Value| boot.as_deref().is_some_and(|boot| entry["_BOOT_ID"] != boot);
        // Without the right to the system's entries, a query succeeds and shows none of them.
        let oldest_us = match first(&["--system"]) {
            Ok((Some(oldest), _)) => unix_us(&oldest),
            Ok((None, said)) | Err(Failure::Said(said)) if is_about_rights(&said) => {
                // A user's own manager logs the kills in that user's units.
                let _ = self.read_back_to(from_us, &is_of_earlier_boot);
                (self.trouble, self.whole_from_us) = (Some(NO_RIGHT.to_owned()), None);
                return Ok(());
            }
            other => other.map(|_| None)?,
        };
        if oldest_us.is_none() {
            let words = "journalctl found no entry of the system: journald does not run here, or stores nothing.";
            self.trouble = Some(words.to_owned());
            return Ok(());
        }
        let newest = first(&["--system", "--reverse"])?.0.unwrap_or_default();
        let of_kernel = first(&["--system", "--reverse", "_TRANSPORT=kernel"])?.0;
        self.has_kernel = of_kernel.is_some_and(|entry| !is_of_earlier_boot(&entry));
        let outcome = self.read_back_to(from_us, &is_of_earlier_boot);
        if is_of_earlier_boot(&newest) {
            let end = unix_us(&newest).map(date).unwrap_or_default();
            self.trouble = Some(format!("it ends at {end}, before this boot: journald does not write to it now."));
            self.whole_from_us = None;
        } else if outcome? {
            self.whole_from_us = oldest_us;
        } else {
            self.trouble = Some("it has too many entries to read.".to_owned());
        }
        Ok(())
    }

    /// From the newest back, so that what is cut off is the least wanted. Returns whether there was room for all.
    fn read_back_to(&mut self, from_us: i64, is_of_earlier_boot: &dyn Fn(&Value) -> bool) -> Result<bool, Failure> {
        let (since, mut bytes) = (format!("--since=@{}", from_us / 1_000_000), 0);
        journalctl::entries(&[&["--reverse", &since], &WRITERS[..]].concat(), |value| {
            self.whole_from_us = unix_us(&value).or(self.whole_from_us);
            if let Some(entry) = entry(&value, is_of_earlier_boot(&value)) {
                bytes += size_of::<Entry>() + entry.message.len();
                self.entries.push(entry);
            }
            if bytes < MOST_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(bytes < MOST_BYTES)
    }
}

fn entry(value: &Value, is_of_earlier_boot: bool) -> Option<Entry> {
    let writer = match (value["_TRANSPORT"].as_str(), value["_COMM"].as_str()) {
        // A program that writes to /dev/kmsg has the same transport, and another facility.
        (Some("kernel"), _) => (value["SYSLOG_FACILITY"] == "0").then_some(Writer::Kernel)?,
        (_, Some("systemd-oomd")) => Writer::Oomd,
        (_, Some("earlyoom")) => Writer::Earlyoom,
        (_, name) => (name == Some("systemd") || value["_PID"] == "1").then_some(Writer::Systemd)?,
    };
    let message = match &value["MESSAGE"] {
        // Text that is not UTF-8, or has a control character, comes as a list of bytes.
        Value::Array(bytes) => {
            let bytes: Vec<u8> = bytes.iter().filter_map(|byte| byte.as_u64()?.try_into().ok()).collect();
            String::from_utf8_lossy(&bytes).into_owned()
        }
        text => text.as_str()?.to_owned(),
    };
    let since_boot_us =
        ["_SOURCE_MONOTONIC_TIMESTAMP", "__MONOTONIC_TIMESTAMP"].iter().find_map(|field| number(value, field));
    Some(Entry {
        unix_us: unix_us(value)?,
        since_boot_us: since_boot_us.unwrap_or(0),
        is_of_earlier_boot,
        writer,
        message,
    })
}
