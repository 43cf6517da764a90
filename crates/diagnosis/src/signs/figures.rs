//! The figures of a sign that was seen: as numbers, and in the sign's own summary and advice.

use super::sign::{Meaning, Sign};
use super::table;
use crate::codes::Cause;
use crate::evidence::{Killer, Sighting};
use crate::linux::{SIGABRT, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGKILL, SIGSEGV, SIGSYS, SIGTERM, SIGTRAP};
use crate::units::{MIB, next_limit, quantity, size};

/// How the names of each signal begin, in `kill -l` and in strsignal.
const SIGNALS: &[(i32, &[&str])] = &[
    (SIGKILL, &["kill"]),
    // C++ aborts in `terminate`.
    (SIGABRT, &["abrt", "abort", "iot", "terminate called"]),
    (SIGTERM, &["term"]),
    (SIGHUP, &["hup", "hangup"]),
    (SIGINT, &["int"]),
    (SIGSEGV, &["seg", "general protection"]),
    (SIGILL, &["ill", "invalid opcode"]),
    (SIGBUS, &["bus"]),
    (SIGFPE, &["fpe", "floating"]),
    (SIGTRAP, &["trap", "trace"]),
    (SIGSYS, &["sys", "bad system"]),
];

/// The signal that these figures tell of, by its name, its number, or an exit code that passes it on.
pub(super) fn signal_of(signal: Option<&str>, code: Option<&str>) -> Option<i32> {
    let by_name = |name: &str| {
        let lower = name.to_ascii_lowercase();
        let name = lower.trim_start_matches("sig");
        let is_it = |(number, starts): &&(i32, &[&str])| {
            name.parse() == Ok(*number) || starts.iter().any(|start| name.starts_with(start))
        };
        SIGNALS.iter().find(is_it).map(|(number, _)| *number)
    };
    // A shell adds 128. Python negates, and a program that exits with that leaves 256 - n.
    let by_code = |code: i32| {
        let passes_on = |signal: &i32| [128 + signal, -signal].contains(&code) || (*signal, code) == (SIGKILL, 247);
        // Programs exit with -1 and -2 of their own accord, and git with 129.
        let is_own_code = matches!(code, -1 | -2 | 129);
        SIGNALS.iter().map(|(number, _)| *number).find(passes_on).filter(|_| !is_own_code)
    };
    signal.and_then(by_name).or_else(|| by_code(code?.parse().ok()?))
}

/// What a sign means with these figures.
pub(super) fn meaning_of(sign: &Sign, signal: Option<&str>, code: Option<&str>) -> Meaning {
    match (sign.meaning, signal_of(signal, code)) {
        (Meaning::WorkerKilled, Some(SIGKILL)) => Meaning::WorkerKilled,
        (Meaning::WorkerKilled, None) if signal.or(code).is_none() => Meaning::WorkerKilled,
        (Meaning::Ended | Meaning::WorkerKilled, ending) => match ending {
            Some(SIGKILL) => Meaning::Killed,
            Some(SIGTERM | SIGHUP | SIGINT) => Meaning::Terminated,
            Some(_) => Meaning::Crashed,
            None if code.is_some_and(|code| code.parse() != Ok(0)) => Meaning::Failed,
            None => Meaning::Ended,
        },
        (meaning, _) => meaning,
    }
}

/// A sighting, with its row of the table.
#[derive(Clone, Copy)]
pub(crate) struct Shown<'a> {
    pub sign: &'static Sign,
    pub seen: &'a Sighting,
}

impl Sighting {
    pub(crate) fn shown(&self) -> Option<Shown<'_>> {
        Some(Shown { sign: table::signs().find(|sign| sign.id == self.sign)?, seen: self })
    }

    /// One of its figures.
    pub fn figure(&self, name: &str) -> Option<&str> {
        self.figures.get(name).map(|figure| figure.as_str())
    }

    /// What it shows.
    pub fn meaning(&self) -> Option<Meaning> {
        Some(meaning_of(self.shown()?.sign, self.figure("signal"), self.figure("code")))
    }

    /// The signal that it tells of.
    pub fn signal(&self) -> Option<i32> {
        signal_of(self.figure("signal"), self.figure("code"))
    }

    /// The same for a kill for memory, which is SIGKILL unless it says otherwise.
    pub fn signal_of_kill(&self) -> Option<i32> {
        self.signal().or(self.killer().map(|_| SIGKILL))
    }

    /// Who killed for memory, if it is one of those that the evidence has a word for.
    pub fn killer(&self) -> Option<Killer> {
        let sign = self.shown()?.sign;
        match sign.printer() {
            "systemd-oomd" => Some(Killer::SystemdOomd),
            "earlyoom" => Some(Killer::Earlyoom),
            _ => (*sign.claim?.cause == Cause::OOM_KILL).then_some(Killer::Kernel),
        }
    }

    /// A size in bytes. Platforms write MB and GB for the binary units.
    pub(crate) fn bytes(&self, name: &str) -> Option<u64> {
        let units = [("", None), ("_bytes", Some(0)), ("_mib", Some(2))];
        let (text, power) =
            units.into_iter().find_map(|(ending, power)| Some((self.figure(&format!("{name}{ending}"))?, power)))?;
        let text = text.replace(',', "").to_ascii_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let power = power.or_else(|| "bkmgt".find(unit.chars().next()?))?;
        Some((number.trim().parse::<f64>().ok()? * 1024f64.powi(power as i32)) as u64).filter(|bytes| *bytes > 0)
    }
}

impl Shown<'_> {
    /// A summary or a piece of advice with its figures filled in. `run` is what to call the whole run.
    pub fn worded(&self, template: &str, run: &str) -> String {
        // Split at the brackets, every second part is optional.
        let parts = template.split(['[', ']']).enumerate();
        let part = |(place, part): (usize, &str)| {
            let mut text = String::new();
            for (place_in_part, piece) in part.split(['{', '}']).enumerate() {
                if place_in_part % 2 == 0 {
                    text += piece;
                    continue;
                }
                match self.value(piece) {
                    Some(value) => text += &value,
                    None if piece == "name" || place % 2 == 0 => text += run,
                    None => return None,
                }
            }
            Some(text)
        };
        parts.filter_map(part).collect()
    }

    fn value(&self, name: &str) -> Option<String> {
        let seen = self.seen;
        match name {
            "more" => self.more_bytes().map(quantity),
            "more_mib" => self.more_bytes().map(|bytes| (bytes / MIB).to_string()),
            _ => seen.figure(name).map(str::to_owned).or_else(|| seen.bytes(name).map(size)),
        }
    }

    /// It, then the signs around it, as far as they have advice.
    pub fn advisers(&self) -> impl Iterator<Item = Shown<'_>> {
        let of_details = self.seen.details.iter().filter_map(|detail| detail.shown());
        let all = [*self].into_iter().chain(of_details.filter(|detail| detail.sign.meaning == Meaning::Detail));
        all.filter(|each| !each.sign.advice.is_empty())
    }

    /// A memory limit to try next.
    pub fn more_bytes(&self) -> Option<u64> {
        self.seen.bytes("limit").map(next_limit)
    }
}
