//! Fetches what a pod's status leaves out: its Events and its last log lines.

use super::api::{Api, Failure};
use super::backoff::briefly;
use super::{check_name, path};
use crate::collect::{self, Subject, Surroundings};
use crate::model::{self, Event, Metadata, Pod};
use crate::{Cluster, Error};
use serde_json::Value;
use whykilled_diagnosis::{Report, diagnose, gap};

const LOG_LINES: &str = "60";
/// The server keeps the start when it cuts a log, so this is far above what those lines take.
const LOG_BYTES: &str = "1048576";

/// The reports on the pod of this name.
pub(crate) async fn named_pod(cluster: &Cluster, name: &str) -> Result<Vec<Report>, Error> {
    check_name(&cluster.namespace)?;
    check_name(name)?;
    let path = format!("{}/{name}", path("", &cluster.namespace, "pods"));
    let object = briefly(|| cluster.api.get(&path, &[])).await.map_err(|failure| match failure.status {
        Some(404) => Error::new(format!("pod/{name} was not found in the namespace {}", cluster.namespace)),
        _ => failure.into(),
    })?;
    let pod: Pod = model::read(object).map_err(|error| Error::new(format!("pod/{name} cannot be read: {error}")))?;
    Ok(self::pod(&cluster.api, &pod).await)
}

/// The reports on a pod, with everything that may be read.
pub(crate) async fn pod(api: &Api, pod: &Pod) -> Vec<Report> {
    let events = events(api, &pod.metadata).await;
    let mut reports = Vec::new();
    for subject in collect::subjects(pod) {
        reports.push(self::subject(api, &subject, &events).await);
    }
    collect::worst_first(&mut reports);
    reports
}

pub(crate) async fn subject(api: &Api, subject: &Subject<'_>, events: &Result<Vec<Event>, Failure>) -> Report {
    let mut around = Surroundings { events: events.as_deref().ok(), ..Surroundings::default() };
    if let Err(failure) = events {
        around.gaps.push(gap("events", &missing("Events", failure, "list on events")));
    }
    match log(api, subject).await {
        Some(Ok(log)) => around.log = Some(log),
        Some(Err(failure)) => around.gaps.push(gap("pods/log", &missing("The log", &failure, "get on pods/log"))),
        None => {}
    }
    diagnose(&subject.evidence(around))
}

fn missing(what: &str, failure: &Failure, permission: &str) -> String {
    match failure.status {
        Some(403) => format!("{what} could not be read: access is forbidden. The Role needs {permission}."),
        _ => format!("{what} could not be read: {}", failure.message),
    }
}

/// By UID, since an earlier object of the same name has Events too.
pub(crate) async fn events(api: &Api, object: &Metadata) -> Result<Vec<Event>, Failure> {
    let (path, selector) = (path("", &object.namespace, "events"), format!("involvedObject.uid={}", object.uid));
    let query = [("fieldSelector", selector.as_str())];
    let mut list = briefly(|| api.get(&path, &query)).await?;
    let items = list.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
    Ok(items.into_iter().filter_map(|item| model::read(item).ok()).collect())
}

/// The end of the log of the run that the report is about. There is none if the container never ran.
async fn log(api: &Api, subject: &Subject<'_>) -> Option<Result<String, Failure>> {
    let (container, previous) = subject.logged_run()?;
    let metadata = &subject.pod.metadata;
    let path = format!("{}/{}/log", path("", &metadata.namespace, "pods"), metadata.name);
    let previous = previous.to_string();
    let query =
        [("container", container), ("previous", &previous), ("tailLines", LOG_LINES), ("limitBytes", LOG_BYTES)];
    let bytes = async { api.open(&path, &query).await?.bytes().await }.await;
    Some(bytes.and_then(|bytes| match String::from_utf8_lossy(&bytes) {
        // The kubelet says this with status 200.
        log if log.starts_with("unable to retrieve container logs for ") => {
            Err(Failure::unreachable("the node no longer has it"))
        }
        log => Ok(log.into_owned()),
    }))
}
