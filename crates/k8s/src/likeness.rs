//! Whether two pods have the same problem.

use crate::collect::Subject;
use whykilled_diagnosis::{Cause, Report, cause_of_waiting, evidence_of};

/// A key that is the same for replicas whose statuses show the same problem, from one restart to the next.
pub(crate) fn of_status(subject: &Subject<'_>) -> String {
    let name = subject.status.map_or("", |status| &status.name);
    let obstacle = subject.waiting().and_then(|waiting| cause_of_waiting(&waiting.reason));
    match (obstacle, subject.last_run()) {
        _ if !subject.pod.status.reason.is_empty() => subject.pod.status.reason.clone(),
        _ if !subject.is_troubled() => format!("{name} {}", subject.pod.status.phase),
        (Some(cause), run) if run.is_none() || [Cause::IMAGE_PULL, Cause::CONFIG_ERROR].contains(&cause) => {
            format!("{name} {cause}")
        }
        // A failed start or hook shows in `waiting` only until the back-off begins.
        (_, Some(run)) => format!("{name} {} {:?} {}", run.reason, run.exit_code, shape(&run.message)),
        (_, None) => name.to_owned(),
    }
}

/// A key that is the same for reports that tell of the same problem. They have the Events and the log to go by.
pub(crate) fn of_report(report: &Report) -> String {
    let subject = evidence_of(report).subject.as_deref().unwrap_or_default();
    let code = report.exit().and_then(|exit| exit.code());
    format!("{} {code:?} {}", report.cause(), shape(&report.summary().replacen(subject, "", 1)))
}

/// A message without the words that differ between replicas: times, addresses, ids and amounts.
fn shape(message: &str) -> String {
    let lasting = message.split_whitespace().filter(|word| !word.contains(|letter: char| letter.is_ascii_digit()));
    lasting.collect::<Vec<_>>().join(" ")
}
