//! Finds a pod by its name with whatever rights there are, and falls back on its Events.

use super::{events_by_name, missing, select};
use crate::client::api::Failure;
use crate::client::backoff::briefly;
use crate::client::resource::PODS;
use crate::client::{check_name, role_needs};
use crate::collect;
use crate::model::{self, Event, Pod};
use crate::{Cluster, Error};
use whykilled_diagnosis::amend::add_gap;
use whykilled_diagnosis::{Gap, Report, diagnose, gap};

/// The reports on the pod of this name, or on the last one that had it.
pub(crate) async fn named_pod(cluster: &Cluster, name: &str) -> Result<Vec<Report>, Error> {
    let Cluster { api, namespace, .. } = cluster;
    check_name(namespace)?;
    check_name(name)?;
    let path = format!("{}/{name}", PODS.path(Some(namespace)));
    let denial = match briefly(|| api.get(&path, &[])).await {
        Ok(object) => {
            let pod = model::read(object).map_err(|error| Error::new(format!("pod/{name} cannot be read: {error}")))?;
            return Ok(super::pod(api, &pod).await);
        }
        Err(failure) if failure.status == Some(404) => return gone(cluster, name, None).await,
        Err(failure) if failure.is_forbidden() => failure,
        Err(failure) => return Err(failure.into()),
    };
    let needs = role_needs("get on pods");
    let listed = gap("pods", &format!("The pod was looked up in a list, since getting it is forbidden. {needs}"));
    match select::<Pod>(api, namespace, &PODS, &format!("metadata.name={name}")).await.as_deref() {
        Ok([]) => gone(cluster, name, Some(listed)).await,
        Ok([pod, ..]) => {
            let mut reports = super::pod(api, pod).await;
            reports.last_mut().into_iter().for_each(|report| add_gap(report, listed.clone()));
            Ok(reports)
        }
        Err(failure) if failure.is_forbidden() => unseen(cluster, name, denial).await,
        Err(failure) => Err(failure.clone().into()),
    }
}

async fn gone(cluster: &Cluster, name: &str, gap: Option<Gap>) -> Result<Vec<Report>, Error> {
    let not_found = format!("pod/{name} was not found in the namespace {}", cluster.namespace);
    match last_events(cluster, name).await {
        Ok(events) if events.is_empty() => Err(Error::new(not_found)),
        Ok(events) => {
            let mut evidence = collect::from_events(name, &events, Vec::from_iter(gap));
            evidence.pod.iter_mut().for_each(|pod| pod.gone = true);
            Ok(vec![diagnose(&evidence)])
        }
        Err(failure) => Err(Error::new(format!("{not_found}. {}", missing("Its Events", &failure, "list on events")))),
    }
}

/// A pod that may not be read, and may or may not exist.
async fn unseen(cluster: &Cluster, name: &str, denial: Failure) -> Result<Vec<Report>, Error> {
    let needs = match last_events(cluster, name).await {
        Ok(events) if !events.is_empty() => {
            let gaps = vec![gap("pods", &missing("The pod", &denial, "get on pods"))];
            return Ok(vec![diagnose(&collect::from_events(name, &events, gaps))]);
        }
        Err(failure) if failure.is_forbidden() => "get on pods and list on events",
        _ => "get on pods",
    };
    Err(Error::new(format!("{}. {}", Error::from(denial), role_needs(needs))))
}

/// The Events of the last pod of this name. A StatefulSet's pods keep theirs.
async fn last_events(cluster: &Cluster, name: &str) -> Result<Vec<Event>, Failure> {
    let events = events_by_name(&cluster.api, &cluster.namespace, "Pod", name).await?;
    Ok(collect::of_last_namesake(events.iter()).into_iter().cloned().collect())
}
