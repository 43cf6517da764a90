//! Fetches what a pod's status leaves out: its Events, those of its claims, and its logs.

mod by_name;
mod logs;
mod own_reports;

pub(crate) use by_name::named_pod;

use super::api::{Api, Failure};
use super::backoff::briefly;
use super::concurrently;
use super::resource::{EVENTS, Resource};
use crate::client::role_needs;
use crate::collect::{self, Subject, Surroundings};
use crate::model::{self, Event, Metadata, Pod};
use logs::{LINES_OF_A_SEARCH, LINES_OF_AN_END, Log};
use own_reports::{CLOSE_MS, OwnReports};
use serde_json::Value;
use whykilled_diagnosis::evidence::Evidence;
use whykilled_diagnosis::{Gap, Report, diagnose, gap};

/// Each takes a request.
const MOST_CLAIMS: usize = 8;

/// The reports on a pod, with everything that may be read. Those that whykilled itself logged there come first.
pub(crate) async fn pod(api: &Api, pod: &Pod) -> Vec<Report> {
    let subjects = collect::subjects(pod);
    let of_runs = concurrently(subjects.iter().map(|subject| logs::of_run(api, subject, LINES_OF_A_SEARCH)).collect());
    let (events, claims, of_runs, mut own) = tokio::join!(
        events(api, &pod.metadata),
        claim_events(api, pod),
        of_runs,
        OwnReports::fetch(api, pod, &subjects)
    );
    let mut all = Vec::new();
    for (subject, log) in subjects.iter().zip(of_runs) {
        all.push(evidence(subject, &events, &claims, log, &mut own, CLOSE_MS));
    }
    if let Some(first) = all.first_mut().filter(|first| first.gaps.iter().all(|gap| gap.source() != logs::SOURCE)) {
        first.gaps.extend(own.gap.take());
    }
    let mut reports: Vec<Report> = all.iter().map(diagnose).collect();
    collect::worst_first(&mut reports);
    own.around(reports, pod)
}

/// The report on one container or pod. It asks for one log, or for the Events of the claims that it waits for.
/// The log does not wait for `events`, since the pod may be deleted at any moment.
pub(crate) async fn subject(
    api: &Api,
    subject: &Subject<'_>,
    events: impl Future<Output = Result<Vec<Event>, Failure>>,
) -> Report {
    let (log, events, claims) =
        tokio::join!(logs::of_run(api, subject, LINES_OF_AN_END), events, claim_events(api, subject.pod));
    // With only one report to give, the last that we logged in that run becomes part of it, however old.
    diagnose(&evidence(subject, &events, &claims, log, &mut OwnReports::default(), u64::MAX))
}

fn evidence(
    subject: &Subject<'_>,
    events: &Result<Vec<Event>, Failure>,
    of_claims: &[Event],
    log: Option<Result<Log, Failure>>,
    own: &mut OwnReports,
    reach_of_note_ms: u64,
) -> Evidence {
    let all_events = events.as_deref().map(|events| [events, of_claims].concat());
    let mut around = Surroundings { events: all_events.as_deref().ok(), ..Surroundings::default() };
    around.gaps.extend(events.as_ref().err().map(events_gap));
    match log {
        Some(Ok(mut log)) => {
            own.take_from(&mut log, subject.pod, subject.status.map_or("", |status| &status.name));
            around.log = Some(log.text());
        }
        Some(Err(failure)) => around.gaps.push(logs::gap("The log", &failure)),
        None => {}
    }
    let mut evidence = subject.evidence(around);
    if let Some(run) = evidence.pod.as_mut().and_then(|pod| pod.container.as_mut()?.last_run.as_mut()) {
        let ended = subject.last_run().and_then(|run| run.finished_at.0);
        let ago = ended.and_then(|ended| u64::try_from(jiff::Timestamp::now().duration_since(ended).as_secs()).ok());
        run.ago_ms = ago.map(|seconds| seconds * 1000);
        // The wrapper's own verdict in the status says all that its report in the log does.
        let logged = own.take_note(subject, reach_of_note_ms);
        run.note = run.note.take().filter(|note| note.cause.is_some() || logged.is_none()).or(logged);
    }
    evidence
}

fn events_gap(failure: &Failure) -> Gap {
    gap("events", &missing("Events", failure, "list on events"))
}

fn missing(what: &str, failure: &Failure, permission: &str) -> String {
    match failure.status {
        Some(403) => format!("{what} could not be read: access is forbidden. {}", role_needs(permission)),
        _ => format!("{what} could not be read: {}", failure.message),
    }
}

/// By UID, since an earlier object of the same name has Events too.
pub(crate) async fn events(api: &Api, object: &Metadata) -> Result<Vec<Event>, Failure> {
    select(api, &object.namespace, &EVENTS, &format!("involvedObject.uid={}", object.uid)).await
}

/// The Events of every object of this kind that has had this name.
async fn events_by_name(api: &Api, namespace: &str, kind: &str, name: &str) -> Result<Vec<Event>, Failure> {
    select(api, namespace, &EVENTS, &format!("involvedObject.kind={kind},involvedObject.name={name}")).await
}

/// The Events of the claims that a pod may be waiting for. If they are denied, so are the pod's, and a gap says so.
async fn claim_events(api: &Api, pod: &Pod) -> Vec<Event> {
    let ask = |claim: String| {
        let (api, namespace) = (api.clone(), pod.metadata.namespace.clone());
        async move { events_by_name(&api, &namespace, collect::CLAIM, &claim).await.unwrap_or_default() }
    };
    concurrently(collect::awaited_claims(pod).take(MOST_CLAIMS).map(ask).collect()).await.concat()
}

/// The few objects that a field selector picks.
async fn select<T: serde::de::DeserializeOwned>(
    api: &Api,
    namespace: &str,
    resource: &Resource,
    selector: &str,
) -> Result<Vec<T>, Failure> {
    let (path, query) = (resource.path(Some(namespace)), [("fieldSelector", selector)]);
    let mut list = briefly(|| api.get(&path, &query)).await?;
    let items = list.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
    Ok(items.into_iter().filter_map(|item| model::read(item).ok()).collect())
}
