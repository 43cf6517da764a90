//! The log lines of systemd-oomd and earlyoom, and of programs that pass on news of an OOM kill.

use whykilled_diagnosis::internal::evidence::{Killer, ReportedKill};
use whykilled_diagnosis::internal::text::Text;

const HEARSAY: &[&str] = &[
    "OOMKilled",
    "killed by the OOM killer",
    "with result 'oom-kill'",
    "Container killed due to memory usage",
    "System OOM encountered",
    // Our own words, where only the text was kept.
    " was killed by the kernel: ",
];
/// Words before `OOMKilled` that make it something that happened, and not the name of an alert or a topic.
const BEFORE_A_STATE: &[&str] =
    &["reason", "status", "state", "was", "were", "been", "got", "is", "with", "terminated"];

/// Every line that is of interest here has one of these.
pub(super) const KEYWORDS: &[&str] = &[
    " due to memory ",
    " due to swap ",
    "systemd-oomd killed",
    " to process ",
    "at or below SIG",
    HEARSAY[0],
    HEARSAY[1],
    HEARSAY[2],
    HEARSAY[3],
    HEARSAY[4],
    HEARSAY[5],
];

const LINE_BYTES: usize = 400;

/// Gathers the lines of each kill.
#[derive(Default)]
pub(super) struct DaemonLog {
    /// earlyoom's reason comes on the line before its kill.
    reason: Option<Text>,
    last: Option<ReportedKill>,
    /// The last line that passes on news of an OOM kill. It counts only where nothing better is found.
    pub(super) hearsay: Option<String>,
}

fn kept(line: &str) -> Text {
    Text::line(line.trim()).cut(LINE_BYTES)
}

fn word_before<'a>(line: &'a str, mark: &str) -> Option<&'a str> {
    line.split_once(mark)?.0.rsplit(' ').next()
}

fn is_hearsay(line: &str) -> bool {
    let is_state = |(before, after): (&str, &str)| {
        let words = before.split(|letter: char| !letter.is_alphabetic());
        let word = words.rev().find(|word| !word.is_empty()).unwrap_or_default().to_lowercase();
        let value = after.trim_start_matches(['"', '\\', ':', '=', ' ']);
        let is_labelled = BEFORE_A_STATE.contains(&word.as_str()) || word.ends_with("reason");
        // The column of `kubectl get pods`, with or without `Init:`.
        let is_column = before.trim_end_matches("Init:").ends_with("  ");
        !value.starts_with("false") && (is_labelled || is_column || value.starts_with("true") || line.contains("137"))
    };
    line.split_once(HEARSAY[0]).is_some_and(is_state) || HEARSAY[1..].iter().any(|phrase| line.contains(phrase))
}

impl DaemonLog {
    /// Takes a line, and returns the kill before it once another one is seen.
    pub(super) fn push(&mut self, line: &str) -> Option<ReportedKill> {
        if line.contains("at or below SIG") {
            self.reason = Some(kept(line));
            return None;
        }
        let Some(kill) = oomd(line).or_else(|| self.earlyoom(line)) else {
            if is_hearsay(line) {
                self.hearsay = Some(line[..line.floor_char_boundary(16 * LINE_BYTES)].to_owned());
            }
            return None;
        };
        // systemd repeats oomd's kill under the unit's name, and earlyoom goes from SIGTERM to SIGKILL.
        let same_victim = |last: &&mut ReportedKill| {
            let is_unit_of = |unit: &ReportedKill, cgroup: &ReportedKill| {
                unit.victim
                    .as_ref()
                    .zip(cgroup.victim.as_ref())
                    .is_some_and(|(unit, path)| path.ends_with(&format!("/{unit}")))
            };
            last.lines.len() < 4
                && (kill.pid.is_some() && kill.pid == last.pid || is_unit_of(&kill, last) || is_unit_of(last, &kill))
        };
        match self.last.as_mut().filter(same_victim) {
            Some(last) => {
                last.signal = kill.signal;
                last.lines.extend(kill.lines.last().cloned());
                None
            }
            None => self.last.replace(kill),
        }
    }

    pub(super) fn take_last(&mut self) -> Option<ReportedKill> {
        self.last.take()
    }

    /// `sending SIGTERM to process 12 uid 0 "node": badness 900, VmRSS 700 MiB`
    fn earlyoom(&mut self, line: &str) -> Option<ReportedKill> {
        let (signal, rest) = line.split_once("sending ")?.1.split_once(" to process ")?;
        let signal =
            [("SIGTERM", libc::SIGTERM), ("SIGKILL", libc::SIGKILL)].into_iter().find(|(name, _)| *name == signal)?.1;
        let (name, figures) = rest.split_once('"')?.1.split_once("\": ")?;
        figures.contains("VmRSS").then(|| ReportedKill {
            killer: Killer::Earlyoom,
            victim: Some(kept(name)),
            pid: rest.split(' ').next().and_then(|pid| pid.parse().ok()),
            signal: Some(signal),
            lines: self.reason.take().into_iter().chain([kept(line)]).collect(),
        })
    }
}

/// `Killed /system.slice/a.service due to memory pressure for ...`, or `a.service: systemd-oomd killed 3 process(es)`.
fn oomd(line: &str) -> Option<ReportedKill> {
    let has_reason = [" due to memory pressure for ", " due to memory used (", " due to swap used ("]
        .iter()
        .any(|reason| line.contains(reason));
    let cgroup = || {
        line.split_once("Killed /").or_else(|| line.split_once("Marked /")).filter(|_| has_reason)?.1.split(' ').next()
    };
    let victim = cgroup()
        .map(|path| format!("/{path}"))
        .or_else(|| word_before(line, ": systemd-oomd killed").map(str::to_owned))?;
    Some(ReportedKill {
        killer: Killer::SystemdOomd,
        victim: Some(kept(&victim)),
        pid: None,
        signal: Some(libc::SIGKILL),
        lines: vec![kept(line)],
    })
}

/// A kill of which there is only another program's word.
pub(super) fn from_hearsay(line: &str) -> ReportedKill {
    let unit = word_before(line, ": Failed with result").or_else(|| word_before(line, ": A process of this unit"));
    ReportedKill { killer: Killer::Kernel, victim: unit.map(kept), lines: vec![kept(line)], ..ReportedKill::default() }
}
