//! Reads the Events and the log of each group's examples, a few at a time and within a deadline.

use super::census::{Example, Group, Member};
use super::stalls;
use crate::client::api::Api;
use crate::client::{concurrently, inspect};
use crate::collect::Subject;
use crate::same_problem::owner::Workload;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};
use whykilled_diagnosis::{Cause, Confidence, Report, gap};

/// For all of them together. What has not come by then is a gap.
const TIME_FOR_ALL: Duration = Duration::from_secs(30);

/// A report, and the pods that it is taken to hold for.
pub(super) struct Finding {
    pub(super) workload: Workload,
    pub(super) pod: String,
    pub(super) report: Report,
    /// The one that the report is about comes first.
    pub(super) members: Vec<Member>,
}

/// One finding for each example. The members that were not read go with their group's first.
pub(super) async fn read(api: &Api, groups: Vec<(Workload, Group)>) -> Vec<Finding> {
    let deadline = Instant::now() + TIME_FOR_ALL;
    let mut readings = Vec::new();
    for (workload, Group { examples, mut others }) in groups {
        for example in examples {
            let (workload, others) = (workload.clone(), std::mem::take(&mut others));
            readings.push(async move {
                let report = report(api, &example, deadline).await;
                let Example { mut member, pod, .. } = example;
                member.is_known |= gives_reason(&report, &member);
                Finding { workload, pod: pod.metadata.name, report, members: [vec![member], others].concat() }
            });
        }
    }
    concurrently(readings).await
}

/// Whether the report rests on more than a bare status, which is all there is when the log or the Events are missing.
fn gives_reason(report: &Report, member: &Member) -> bool {
    let source = if member.symptom.is_death { "pods/log" } else { "events" };
    let is_proven = report.confidence() == Confidence::Confirmed && *report.cause() != Cause::PROGRAM_ERROR;
    is_proven || report.gaps().iter().all(|gap| gap.source() != source)
}

async fn report(api: &Api, example: &Example, deadline: Instant) -> Report {
    let subject = Subject::named(&example.pod, example.member.symptom.container.as_deref());
    let without = |events, sources: &[&str]| {
        let late = |source: &&str| {
            let what = if *source == "events" { "Events" } else { "The log" };
            gap(source, &format!("{what} could not be read in time."))
        };
        subject.report_without_log(events, sources.iter().map(late).collect())
    };
    let events = match Instant::now() < deadline {
        true => timeout_at(deadline, inspect::events(api, &example.pod.metadata)).await.ok(),
        false => None,
    };
    let report = match &events {
        // The log would not say why, and a node that is down takes long not to give it.
        Some(Ok(events)) if example.member.symptom.is_silent() => without(Some(events.as_slice()), &[]),
        Some(events) => timeout_at(deadline, inspect::subject(api, &subject, std::future::ready(events.clone())))
            .await
            .unwrap_or_else(|_| without(events.as_deref().ok(), &["pods/log"])),
        None if subject.logged_run().is_some() => without(None, &["events", "pods/log"]),
        None => without(None, &["events"]),
    };
    stalls::of_stall(report, example)
}
