//! Sorts what systemd, the daemons that kill and the kernel's fault handler logged into the lines of each death.

use super::{Entry, SECOND_US, Writer, date};
use crate::log_evidence::{Log, LogText};
use std::collections::{BTreeMap, BTreeSet};
use whykilled_diagnosis::evidence::Evidence;
use whykilled_diagnosis::signs::{LogScanner, Meaning};
use whykilled_diagnosis::text::{KnownSecrets, Text};

/// Between the lines of one death, a unit may take its whole stop timeout, which is 90 s by default.
const LONGEST_PAUSE_US: i64 = 100 * SECOND_US;
const MOST_LINES: usize = 32;
/// What systemd says of a unit whose process was killed or is about to be. Its other lines start no episode.
const OF_A_KILL: [&str; 8] = [
    "OOM killer",
    "systemd-oomd killed",
    "code=killed",
    "code=dumped",
    "timed out. ",
    "Watchdog timeout",
    "runtime time limit",
    "result 'oom-kill'",
];
/// The kernel's words for a fault that a process did not handle, and for a call that seccomp forbids.
const OF_A_FAULT: [&str; 4] = [" segfault at ", "] trap ", "] general protection", "type=1326"];

/// The lines about one death.
pub(super) struct Episode {
    /// The time of the first.
    pub unix_us: i64,
    /// The unit that they are about, if systemd or systemd-oomd wrote them.
    pub unit: Option<String>,
    /// The messages, each with its line for a report.
    lines: Vec<(String, String)>,
    last_us: i64,
}

/// Oldest first.
pub(super) fn of(ring: &[Entry], journal: &[Entry]) -> Vec<Episode> {
    let mut episodes = faults(ring, journal);
    // The episode that is open for each unit, and for each pid that earlyoom has signalled.
    let mut open: BTreeMap<String, usize> = BTreeMap::new();
    let mut earlyooms_victim = None;
    for entry in journal {
        let message = entry.message.as_str();
        let (victim, may_start) = match entry.writer {
            Writer::Kernel => continue,
            Writer::Systemd => (unit_at_start(message), OF_A_KILL.iter().any(|words| message.contains(words))),
            Writer::Oomd => (unit_in_path(message), true),
            Writer::Earlyoom => {
                let named = message.split_once(" to process ").and_then(|(_, rest)| rest.split(' ').next());
                earlyooms_victim = named.or(earlyooms_victim);
                let takes_back = message.contains("dryrun, not") || message.contains("kill failed: Operation not");
                (earlyooms_victim.filter(|_| named.is_some() || takes_back), named.is_some())
            }
        };
        let Some(victim) = victim else { continue };
        let goes_on = open.get(victim).copied().filter(|place| episodes[*place].goes_on_with(entry));
        let is_sequel = message.contains(": Consumed ") && message.contains("memory peak");
        let place = match goes_on {
            Some(place) if may_start || is_sequel || entry.writer == Writer::Earlyoom || is_result(message) => place,
            None if may_start => {
                let unit = (entry.writer != Writer::Earlyoom).then(|| victim.to_owned());
                episodes.push(Episode::starting_with(entry, unit));
                episodes.len() - 1
            }
            _ => continue,
        };
        open.insert(victim.to_owned(), place);
        episodes[place].add(entry);
    }
    episodes.sort_by_key(|episode| episode.unix_us);
    episodes
}

/// The journal repeats the ring's lines word for word, with their pid and addresses.
fn faults(ring: &[Entry], journal: &[Entry]) -> Vec<Episode> {
    let is_fault =
        |entry: &&Entry| entry.writer == Writer::Kernel && OF_A_FAULT.iter().any(|words| entry.message.contains(words));
    let mut entries: Vec<&Entry> = ring.iter().chain(journal).filter(is_fault).collect();
    entries.sort_by_key(|entry| entry.unix_us);
    let mut seen = BTreeSet::new();
    // The ring escapes a name that is not ASCII, so what comes after the name is compared.
    entries.retain(|entry| {
        seen.insert((entry.is_of_earlier_boot, entry.message.split_once('[').map_or(&*entry.message, |(_, rest)| rest)))
    });
    let episode = |entry: &Entry| {
        let mut episode = Episode::starting_with(entry, None);
        episode.add(entry);
        episode
    };
    entries.into_iter().map(episode).collect()
}

fn is_unit(name: &str) -> bool {
    [".service", ".scope", ".slice"].iter().any(|kind| name.ends_with(kind)) && !name.contains(' ')
}

fn unit_at_start(message: &str) -> Option<&str> {
    Some(message.split_once(": ")?.0).filter(|name| is_unit(name))
}

/// The unit in `Killed /system.slice/etl.service/worker due to ...`, or the cgroup if it is in none.
fn unit_in_path(message: &str) -> Option<&str> {
    let path = message.strip_prefix("Killed ").or_else(|| message.strip_prefix("Marked "))?.split(' ').next()?;
    path.rsplit('/').find(|name| is_unit(name)).or(Some(path))
}

/// The line with which systemd closes a unit's run.
fn is_result(message: &str) -> bool {
    [": Failed with result", ": Deactivated successfully", ": Succeeded"].iter().any(|words| message.contains(words))
}

impl Episode {
    fn starting_with(entry: &Entry, unit: Option<String>) -> Episode {
        Episode { unix_us: entry.unix_us, last_us: entry.unix_us, unit, lines: Vec::new() }
    }

    fn add(&mut self, entry: &Entry) {
        let writer = match entry.writer {
            Writer::Kernel => "kernel",
            Writer::Systemd => "systemd",
            Writer::Oomd => "systemd-oomd",
            Writer::Earlyoom => "earlyoom",
        };
        let message = entry.message.lines().next().unwrap_or_default();
        if self.lines.len() < MOST_LINES {
            self.lines.push((message.to_owned(), format!("{} {writer}: {message}", date(entry.unix_us))));
        }
        self.last_us = entry.unix_us;
    }

    /// A unit may be killed again within seconds: after its result, or in the same words if it carries on.
    fn goes_on_with(&self, entry: &Entry) -> bool {
        let is_closed = self.lines.iter().any(|(said, _)| is_result(said)) && !entry.message.contains(": Consumed ");
        let is_repeat = self.unit.is_some() && self.lines.iter().any(|(said, _)| *said == entry.message);
        entry.unix_us.saturating_sub(self.last_us) <= LONGEST_PAUSE_US && !is_closed && !is_repeat
    }

    /// Whether its unit is one that other units run in.
    pub fn holds_units(&self) -> bool {
        self.unit.as_ref().is_some_and(|unit| unit.ends_with(".slice") || unit.starts_with("user@"))
    }

    /// Whether its victim may have been in this unit. earlyoom does not say where its victim ran.
    pub fn may_hold(&self, unit: &str) -> bool {
        self.unit.is_none() || self.lines.iter().any(|(said, _)| said.contains(unit))
    }

    /// What the table of signs makes of its lines. `None` if they show no death.
    pub fn evidence(&self) -> Option<Evidence> {
        if self.lines.iter().any(|(said, _)| said.contains("kill failed")) {
            return None;
        }
        let mut scanner = LogScanner::default();
        self.lines.iter().for_each(|(_, line)| _ = scanner.read("", line));
        let subject = self.unit.clone().unwrap_or_else(|| "this machine".to_owned());
        let text = LogText { scanner, around_sign: None, end: String::new(), origin: None };
        let mut told =
            Log { text, subject, has_record: false, has_object: false }.into_evidence(&KnownSecrets::default());
        // The signs for an ordinary stop, and for any line with "killed" in it, are no kill.
        let is_death = |meaning| !matches!(meaning, Meaning::Mention | Meaning::Terminated);
        let has_death =
            told.has_sign && told.of_run.output.signs.iter().filter_map(|seen| seen.meaning()).any(is_death);
        let mut evidence = told.kills.drain(..).next().or(has_death.then_some(told.of_run))?;
        (evidence.observed_at, evidence.output.tail) = (Some(Text::line(&date(self.unix_us))), None);
        Some(evidence)
    }
}
