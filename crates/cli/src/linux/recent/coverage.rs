//! Which kills could have been seen, and since when. "None" is said only of what was read.

use super::journal::Journal;
use std::collections::BTreeMap;
use std::time::Duration;
use whykilled_diagnosis::units::{duration, millis};
use whykilled_explain::recent::{Kills, date};
use whykilled_observe::read::Ring;

pub struct Coverage {
    since_us: i64,
    span: String,
    /// From when the kernel's kills are known, by either log, and those of systemd and the daemons.
    kernel_from_us: Option<i64>,
    others_from_us: Option<i64>,
    pub has_ring: bool,
    /// What was not read, and how to get it.
    pub notes: Vec<String>,
}

impl Coverage {
    pub fn new(since_us: i64, span: Duration, ring: &Result<Ring, String>, journal: &Journal) -> Coverage {
        let start = |ring: &Ring| ring.boot_unix_us.saturating_add_unsigned(ring.whole_from_us.unwrap_or(0));
        let by_journal = journal.whole_from_us.filter(|_| journal.has_kernel);
        let kernel_from_us = ring.as_ref().ok().map(start).into_iter().chain(by_journal).min();
        let mut notes = Vec::new();
        // The journal has all that the ring would add.
        if by_journal.is_none_or(|from_us| from_us > since_us) {
            notes.extend(match ring {
                Err(why) => Some(format!("The kernel's log was not read: {why}")),
                Ok(ring) if start(ring) <= since_us => None,
                Ok(ring) if ring.whole_from_us.is_some() => Some(format!(
                    "The kernel's log starts at {}: its older records are gone. log_buf_len= makes it larger.",
                    date(start(ring))
                )),
                Ok(ring) => Some(format!("The kernel's log starts at {}, when the machine booted.", date(start(ring)))),
            });
            notes.extend(ring.as_ref().ok().filter(|ring| ring.suspended.as_secs() > 0).map(|ring| {
                let asleep = duration(millis(ring.suspended));
                format!(
                    "The machine has been suspended, so a kill may be up to {asleep} older than the kernel's log says."
                )
            }));
        }
        let late_start = journal.whole_from_us.filter(|from_us| *from_us > since_us).map(date);
        notes.extend(match (&journal.trouble, journal.whole_from_us, late_start) {
            (Some(why), None, _) => Some(format!("The journal was not read: {why}")),
            (Some(why), _, Some(start)) => Some(format!("The journal was read only back to {start}: {why}")),
            (None, _, Some(start)) => Some(format!(
                "The journal starts at {start}. Storage= and SystemMaxUse= in journald.conf decide how much it keeps."
            )),
            _ => None,
        });
        if journal.whole_from_us.is_some() && !journal.has_kernel && ring.is_err() {
            notes.push("The journal has none of the kernel's messages, as in a container.".to_owned());
        }
        let span = whole_units(span);
        Coverage {
            since_us,
            span,
            kernel_from_us,
            others_from_us: journal.whole_from_us,
            has_ring: ring.is_ok(),
            notes,
        }
    }

    pub fn is_blind(&self) -> bool {
        self.kernel_from_us.is_none() && self.others_from_us.is_none()
    }

    /// The answer in one sentence, given the kills that were found.
    pub fn conclusion(&self, kills: &Kills) -> String {
        let in_span = format!("in the last {}", self.span);
        let is_whole =
            [self.kernel_from_us, self.others_from_us].iter().all(|from| from.is_some_and(|us| us <= self.since_us));
        let when =
            |from_us: i64| if from_us <= self.since_us { in_span.clone() } else { format!("since {}", date(from_us)) };
        let of_one = |killers: &str, from_us: Option<i64>| match from_us {
            Some(from_us) => format!("no kill by {killers} is logged {}", when(from_us)),
            None => format!("kills by {killers} could not be seen"),
        };
        match (kills.reports.len() + kills.left_out, is_whole) {
            (0, true) => format!("no kill is logged {in_span}, by the kernel, systemd, systemd-oomd or earlyoom"),
            (0, false) if self.is_blind() => "no log could be read, so what was killed is not known".to_owned(),
            (0, false) => format!(
                "{}; {}",
                of_one("the kernel", self.kernel_from_us),
                of_one("systemd, systemd-oomd or earlyoom", self.others_from_us)
            ),
            (count, _) => {
                let counted =
                    if count == 1 { "1 kill".to_owned() } else { format!("{count} kills ({})", by_cause(kills)) };
                format!("{counted} {in_span}{}", if is_whole { "" } else { ", as far as the logs could be read" })
            }
        }
    }
}

/// `12 crash, 1 oom_kill`, so that the one kill does not drown among the others.
fn by_cause(kills: &Kills) -> String {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    kills.reports.iter().for_each(|(_, report)| *counts.entry(report.cause().as_str()).or_default() += 1);
    let left_out = (kills.left_out > 0).then(|| format!("{} earlier ones that are not shown", kills.left_out));
    counts.iter().map(|(cause, count)| format!("{count} {cause}")).chain(left_out).collect::<Vec<String>>().join(", ")
}

/// `1 h` and not `1 h 0 min`.
fn whole_units(span: Duration) -> String {
    duration(millis(span)).trim_end_matches(" 0 min").trim_end_matches(" 0 s").to_owned()
}
