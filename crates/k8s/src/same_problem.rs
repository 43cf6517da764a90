//! Whether two pods have the same problem.

pub(crate) mod owner;

#[cfg(feature = "client")]
use crate::collect::Subject;
#[cfg(feature = "client")]
use whykilled_diagnosis::cause_of_waiting;
use whykilled_diagnosis::{Cause, Report, evidence_of};

/// A key that is the same for replicas whose statuses show the same problem, from one restart to the next.
///
/// Unless [`status_says_why`], their logs or their Events may still give different reasons.
#[cfg(feature = "client")]
pub(crate) fn of_status(subject: &Subject<'_>) -> String {
    let pod = subject.pod;
    let name = subject.status.map_or("", |status| &status.name);
    let words = |message: &str| shape(message, [&pod.metadata.name, &pod.spec.node_name]);
    let verdict = || of_report(&subject.report_without_log(None, Vec::new()));
    match (obstacle(subject), subject.last_run()) {
        _ if !subject.is_troubled() => format!("{name} {}", pod.status.phase),
        _ if subject.status.is_none() => format!("{} {}", pod.status.reason, verdict()),
        (Some((cause, _)), _) if cause == Cause::IMAGE_PULL => {
            let spec = pod.containers().find(|container| container.name == name);
            format!("{name} {cause} {}", spec.map_or("", |spec| &spec.image))
        }
        (Some((cause, message)), _) => format!("{name} {cause} {}", words(message)),
        (_, Some(run)) if run.reason == "OOMKilled" => format!("{name} {}", run.reason),
        (_, Some(run)) if run.message.is_empty() || run.reason != "Error" => {
            format!("{name} {} {:?} {}", run.reason, run.exit_code, words(&run.message))
        }
        // The message may be the end of a log, in which only the error is the same each time.
        (_, Some(_)) => format!("{name} {}", verdict()),
        (_, None) => name.to_owned(),
    }
}

/// What keeps a container from starting, and the message about it.
#[cfg(feature = "client")]
pub(crate) fn obstacle<'a>(subject: &Subject<'a>) -> Option<(Cause, &'a str)> {
    let waiting = subject.waiting()?;
    let cause = cause_of_waiting(&waiting.reason)?;
    // A failed start or hook shows in `waiting` only until the back-off begins, and in the last run for good.
    let lasts = subject.last_run().is_none() || [Cause::IMAGE_PULL, Cause::CONFIG_ERROR].contains(&cause);
    lasts.then_some((cause, &waiting.message))
}

/// Whether the status holds the reason itself. A bare exit code leaves that to the log or the Events.
#[cfg(feature = "client")]
pub(crate) fn status_says_why(subject: &Subject<'_>) -> bool {
    let has_words = subject.last_run().is_some_and(|run| run.reason == "OOMKilled" || !run.message.is_empty());
    subject.is_troubled() && (subject.status.is_none() || obstacle(subject).is_some() || has_words)
}

/// A key that is the same for reports that tell of the same problem. They have the Events and the log to go by.
pub(crate) fn of_report(report: &Report) -> String {
    let (cause, evidence) = (report.cause(), evidence_of(report));
    let pod = evidence.pod.as_deref();
    let own_names = [pod.and_then(|pod| pod.name.as_deref()), pod.and_then(|pod| pod.node.as_deref())];
    let words = |text: &str| shape(text, own_names.map(Option::unwrap_or_default));
    let summary = report.summary().replacen(evidence.subject.as_deref().unwrap_or_default(), "", 1);
    let code = report.exit().and_then(|exit| exit.code());
    let detail = match cause {
        // How a program takes being killed makes no difference.
        _ if [Cause::OOM_KILL, Cause::PROBE_FAILED].contains(cause) => String::new(),
        _ if *cause == Cause::IMAGE_PULL => {
            pod.and_then(|pod| pod.container.as_ref()?.image.as_deref()).unwrap_or_default().to_owned()
        }
        // The summary quotes no line, since none looks like an error.
        _ if *cause == Cause::PROGRAM_ERROR && code != Some(0) && !summary.contains(": ") => {
            let last_line = report.output_tail().and_then(|tail| tail.trim_end().lines().next_back());
            format!("{code:?} {}", words(last_line.unwrap_or_default()))
        }
        _ => format!("{code:?}"),
    };
    format!("{cause} {detail} {}", words(&summary))
}

/// A message without the words that differ between replicas: their own names, times, addresses, ids and amounts.
fn shape(message: &str, own_names: [&str; 2]) -> String {
    const BEFORE_A_CODE: [&str; 6] = ["code", "errno", "error", "http", "sqlstate", "status"];
    let words = message.split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter));
    let mut previous = "";
    let lasting = words.filter(|word| !word.is_empty()).filter(|word| {
        let before = std::mem::replace(&mut previous, word);
        let is_code = (3..=5).contains(&word.len())
            && BEFORE_A_CODE.iter().any(|label| label.eq_ignore_ascii_case(before))
            && word.starts_with(|first: char| first.is_ascii_digit());
        is_code || !(own_names.contains(word) || word.contains(|letter: char| letter.is_ascii_digit()))
    });
    lasting.collect::<Vec<_>>().join(" ")
}

#[cfg(all(test, feature = "client"))]
mod tests {
    use super::*;
    use crate::collect::subjects;
    use serde_json::{Value, json};

    fn key(name: &str, status: Value) -> String {
        let pod = crate::model::read(json!({"metadata": {"name": name}, "status": status})).unwrap();
        of_status(&subjects(&pod)[0])
    }

    fn crashed(name: &str, message: &str) -> String {
        let state = json!({"terminated": {"reason": "Error", "exitCode": 1, "message": message}});
        key(name, json!({"phase": "Failed", "containerStatuses": [{"name": "app", "state": state}]}))
    }

    #[test]
    fn replicas_are_alike_whatever_their_names_times_and_earlier_lines() {
        for (first, second) in [
            ("10:00:01 web-bcdfg lost 10.0.0.7:5432", "10:07:44 web-xzwvt lost 10.0.3.9:5432"),
            ("GET /cart\nError: no database\n    at main (a.js:1)", "GET /\nGET /shop\nError: no database"),
            ("failed, request 4f2a9c1e-abcd-4e1f", "failed, request 77b0d2aa-19c4-face"),
        ] {
            assert_eq!(crashed("web-bcdfg", first), crashed("web-xzwvt", second));
        }
    }

    #[test]
    fn one_exit_code_with_different_words_is_two_problems() {
        for (first, second) in [
            ("could not connect", "migration failed"),
            ("no licence", "wrong region"),
            ("the vault answered with status 403", "the vault answered with status 503"),
            (r#"{"at":1767,"error":"timeout"}"#, r#"{"at":1767,"error":"denied"}"#),
        ] {
            assert_ne!(crashed("web-bcdfg", first), crashed("web-xzwvt", second));
        }
    }

    #[test]
    fn evictions_differ_by_what_ran_short() {
        let evicted = |resource: &str, left: &str| {
            let message =
                format!("The node was low on resource: {resource}. Threshold quantity: 1Gi, available: {left}.");
            key("web", json!({"phase": "Failed", "reason": "Evicted", "message": message}))
        };
        assert_eq!(evicted("memory", "90Mi"), evicted("memory", "512Ki"));
        assert_ne!(evicted("memory", "90Mi"), evicted("ephemeral-storage", "90Mi"));
    }
}
