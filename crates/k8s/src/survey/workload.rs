//! The problems of one workload's pods, and what the workload itself says.

use super::census::Census;
use super::workload_health::{Object, WorkloadHealth};
use super::{Survey, finish, listing};
use crate::client::api::Failure;
use crate::client::backoff::briefly;
use crate::client::resource::{CRON_JOBS, DAEMON_SETS, DEPLOYMENTS, JOBS, PODS, REPLICA_SETS, Resource, STATEFUL_SETS};
use crate::client::{check_name, role_needs};
use crate::same_problem::owner::Workload;
use crate::{Cluster, Error, model};
use jiff::Timestamp;
use whykilled_diagnosis::{Gap, Report, gap};

const OWNERS: [Resource; 6] = [DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS, REPLICA_SETS, JOBS, CRON_JOBS];

/// What a user names after `pod`.
pub enum Target<'a> {
    /// A pod, by its name.
    Pod(&'a str),
    /// Something that has pods, as `KIND/NAME`.
    Workload(&'a str),
}

impl Target<'_> {
    /// Reads `NAME` or `KIND/NAME`.
    pub fn of(typed: &str) -> Target<'_> {
        match typed.split_once('/') {
            None => Target::Pod(typed),
            Some((kind, name)) if Resource::known(kind) == Some(PODS) => Target::Pod(name),
            Some(_) => Target::Workload(typed),
        }
    }

    /// Whether a word is `pod`, or a kind that [`workload`] takes.
    pub fn is_kind(word: &str) -> bool {
        Resource::known(word).is_some_and(|resource| resource == PODS || OWNERS.contains(&resource))
    }
}

/// What was found of one workload.
pub struct WorkloadSurvey {
    /// The report on the workload itself, unless the problems of its pods say it all.
    pub own: Option<Report>,
    /// Its pods. Their trouble counts however long ago it was.
    pub pods: Survey,
}

/// Surveys the pods of a `KIND/NAME`.
///
/// # Errors
///
/// If there is no such workload, or neither it nor a pod of it can be read.
pub async fn workload(cluster: &Cluster, typed: &str) -> Result<WorkloadSurvey, Error> {
    let (api, namespace) = (&cluster.api, cluster.namespace.as_str());
    let (kind, name) = typed.split_once('/').unwrap_or((typed, ""));
    let resource = Resource::known(kind).filter(|resource| OWNERS.contains(resource)).ok_or_else(|| {
        Error::new(format!(
            "\"{kind}\" is not a kind that `pod` takes: use pod, deployment, statefulset, daemonset, replicaset, job \
             or cronjob. For the pods of anything else, use `kubectl whykilled pods -l SELECTOR`"
        ))
    })?;
    check_name(namespace)?;
    check_name(name)?;
    let workload = Workload { namespace: namespace.to_owned(), kind: resource.kind.to_string(), name: name.to_owned() };

    let path = format!("{}/{name}", resource.path(Some(namespace)));
    let mut gaps = Vec::new();
    // Pods can outlive their owner, and its kind can be a namesake from another API group.
    let object: Option<Object> = match briefly(|| api.get(&path, &[])).await {
        Ok(object) => Some(model::read(object).map_err(Failure::unreadable)?),
        Err(failure) if failure.status == Some(404) => None,
        Err(failure) if failure.is_forbidden() => {
            let needs = role_needs(&format!("get on {}", resource.plural));
            gaps.push(gap(&resource.plural, &format!("{workload} itself could not be read. {needs}")));
            None
        }
        Err(failure) => return Err(failure.into()),
    };
    let is_absent = object.is_none() && gaps.is_empty();
    let selector = object.as_ref().map(|object| object.spec.selector.query()).unwrap_or_default();
    let blank = Census::of_one(Timestamp::now(), workload.clone());
    let census = match listing::all(api, Some(namespace), &selector, &blank).await {
        Err(failure) if failure.is_forbidden() => listing::warned(api, namespace, blank).await,
        listed => listed?,
    };
    let tally = census.tallies.get(&workload).cloned().unwrap_or_default();
    let mut pods = finish(cluster, census, Some(namespace)).await;

    if is_absent && pods.pods == 0 {
        return Err(Error::new(format!("{workload} was not found in the namespace {namespace}")));
    }
    let health = WorkloadHealth { workload: &workload, object: object.as_ref(), tally, pods: &pods };
    let own = match health.failure(api, &mut gaps).await {
        Some(failure) => Some(health.failed(failure)),
        None if object.is_none() && pods.pods == 0 => {
            let found = match pods.is_partial {
                true => listing::denied(namespace).to_string(),
                false => format!("no pod in the namespace {namespace} belongs to {workload}."),
            };
            return Err(Error::new(format!("{found} {}", gaps.first().map_or("", Gap::summary))));
        }
        None => health.without_failure(),
    };
    pods.gaps.extend(gaps);
    Ok(WorkloadSurvey { own, pods })
}
