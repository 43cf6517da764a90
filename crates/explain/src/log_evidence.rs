//! The evidence in a log's own words: one piece for the run as a whole, and one for each unrelated kill.

use whykilled_diagnosis::evidence::{Ending, Evidence, Output, ReportedKill, Sighting, Source};
use whykilled_diagnosis::gap;
use whykilled_diagnosis::signs::LogScanner;
use whykilled_diagnosis::text::{KnownSecrets, Text};

const SHOWN_LINES: usize = 10;
const SHOWN_LINE_BYTES: usize = 400;
/// A tool that fails says less than this afterwards.
const LINES_OF_AFTERMATH: u64 = 200;

/// What was kept of a log. Nothing in it is masked yet, since a later input may show what its secrets are.
pub(crate) struct LogText {
    pub scanner: LogScanner,
    pub around_sign: Option<String>,
    pub end: String,
    /// The pod that its entries name.
    pub origin: Option<String>,
}

pub(crate) struct Log {
    pub text: LogText,
    /// What to call its run.
    pub subject: String,
    /// Whether the same input has a killer's own record or a report.
    pub has_record: bool,
    /// Whether it has any of those, or a pod or an Event.
    pub has_object: bool,
}

pub(crate) struct LogEvidence {
    pub of_run: Evidence,
    /// Whether the run has a sign of a death or a limit that it did not get over.
    pub has_sign: bool,
    /// Whether it states an error of its own after the last of `kills`.
    pub fails_anew: bool,
    pub kills: Vec<Evidence>,
    pub forgotten_kills: u64,
}

impl Log {
    pub fn into_evidence(self, secrets: &KnownSecrets) -> LogEvidence {
        let LogText { scanner, around_sign, end, origin } = self.text;
        let scanned = scanner.finish(&end, false, secrets);
        let has_sign = scanned.sightings.iter().any(|sighting| !sighting.survived);
        let subject = origin.as_ref().map_or(self.subject, |origin| format!("the run in {origin}"));
        let evidence = |sightings: Vec<Sighting>| {
            let mut output = Output { origin: origin.as_deref().map(Text::line), ..Output::default() };
            let reported_kill = reported_kill(&sightings);
            output.add_signs(sightings);
            let subject = Some(Text::line(&subject));
            Evidence {
                source: Source::Log,
                ending: Ending::Failed,
                subject,
                output,
                reported_kill,
                ..Evidence::default()
            }
        };

        let mut of_run = evidence(scanned.sightings);
        (of_run.ending, of_run.exit_code) = match (scanned.failed || has_sign, scanned.succeeded) {
            (true, _) => (Ending::Failed, scanned.exit_code),
            (false, true) => (Ending::Ended, None),
            (false, false) => (Ending::Unknown, None),
        };
        let end = Text::new(&secrets.mask(&end));
        let around_sign = around_sign.filter(|_| has_sign && scanned.lines_after > 0);
        of_run.output.tail =
            Some(last_lines(&around_sign.map_or_else(|| end.clone(), |text| Text::new(&secrets.mask(&text)))));
        of_run.output.find_error(&[end]);
        if scanned.lines_after > LINES_OF_AFTERMATH {
            let summary =
                format!("It goes on for {} lines after this, so the run may have survived it.", scanned.lines_after);
            of_run.gaps.push(gap("log", &summary));
        }
        let kills = scanned.kills.into_iter().map(evidence).collect();
        LogEvidence {
            of_run,
            has_sign,
            fails_anew: scanned.fails_anew,
            kills,
            forgotten_kills: scanned.forgotten_kills,
        }
    }
}

fn last_lines(text: &str) -> Text {
    let last: Vec<&str> = text.lines().rev().filter(|line| !line.trim().is_empty()).take(SHOWN_LINES).collect();
    let shown: Vec<String> = last.iter().rev().map(|line| Text::new(line).cut(SHOWN_LINE_BYTES).to_string()).collect();
    Text::new(&shown.join("\n"))
}

/// The kill for memory among these signs, as a report stores it.
fn reported_kill(sightings: &[Sighting]) -> Option<ReportedKill> {
    let kills = || sightings.iter().filter(|sighting| !sighting.survived && sighting.killer().is_some());
    let first = kills().next()?;
    Some(ReportedKill {
        killer: first.killer()?,
        victim: first.figures.get("victim").cloned(),
        pid: first.figure("pid").and_then(|pid| pid.parse().ok()),
        signal: kills().rev().find_map(Sighting::signal_of_kill),
        lines: kills().map(|sighting| sighting.line.clone()).collect(),
    })
}
