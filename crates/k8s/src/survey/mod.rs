//! What is dying or stuck among many pods.
//!
//! `listing` feeds each pod to a `census`, which keeps the `symptom`s of trouble in groups. `details` then reads the
//! Events and the logs of a few pods of each group, and `rows` makes the result.

mod census;
mod details;
mod listing;
mod nodes;
mod rows;
mod stalls;
mod symptom;
mod workload;
mod workload_health;

pub use nodes::SickNode;
pub use rows::{Attempt, Row, When};
pub use symptom::State;
pub use workload::{Target, WorkloadSurvey, workload};

use crate::client::{check_name, role_needs};
use crate::{Cluster, Error};
use census::Census;
use jiff::Timestamp;
use std::time::Duration;
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::{Gap, gap};

/// Which pods to look at.
pub struct Scope<'a> {
    /// Whether to look beyond the connection's namespace.
    pub all_namespaces: bool,
    /// A label selector, or nothing.
    pub selector: &'a str,
    /// How far back trouble that is over still counts.
    pub since: Duration,
}

/// What was found.
pub struct Survey {
    /// When it was made.
    pub now: Timestamp,
    /// The namespace, unless it covers all.
    pub namespace: Option<Text>,
    /// One for each workload and problem, the worst first.
    pub rows: Vec<Row>,
    /// The nodes on which many workloads had trouble together, the worst first.
    pub nodes: Vec<SickNode>,
    /// How many pods were looked at.
    pub pods: usize,
    /// How many of them are not ready yet, with no sign of trouble.
    pub starting: usize,
    /// How many had trouble only before the time asked for, and when the latest was.
    pub earlier: Option<(usize, Timestamp)>,
    /// Whether the pods could not be listed, so that only some were seen.
    pub is_partial: bool,
    /// What could not be read, apart from the gaps of the rows' reports.
    pub gaps: Vec<Gap>,
}

/// Surveys a namespace or the whole cluster.
///
/// # Errors
///
/// If the pods cannot be read.
pub async fn pods(cluster: &Cluster, scope: &Scope<'_>) -> Result<Survey, Error> {
    let namespace = (!scope.all_namespaces).then_some(cluster.namespace.as_str());
    namespace.map(check_name).transpose()?;
    let blank = Census::of_all(Timestamp::now(), scope.since);
    let census = match listing::all(&cluster.api, namespace, scope.selector, &blank).await {
        Err(failure) if failure.is_forbidden() => {
            let Some(namespace) = namespace else {
                let needs = role_needs("list on pods, and for -A it must be a ClusterRole with a ClusterRoleBinding");
                return Err(Error::new(format!(
                    "access denied: the pods of all namespaces could not be listed. {needs} Try -n NAMESPACE instead."
                )));
            };
            // Events have no labels to select by.
            let some =
                if scope.selector.is_empty() { listing::warned(&cluster.api, namespace, blank).await } else { blank };
            let survey = finish(cluster, some, Some(namespace)).await;
            // From some of the pods, nobody can say that all is well.
            return if survey.rows.is_empty() { Err(listing::denied(namespace)) } else { Ok(survey) };
        }
        Err(failure) if failure.status == Some(400) && !scope.selector.is_empty() => {
            return Err(Error::new(format!("the selector \"{}\" cannot be used: {}", scope.selector, failure.message)));
        }
        listed => listed?,
    };
    Ok(finish(cluster, census, namespace).await)
}

async fn finish(cluster: &Cluster, mut census: Census, namespace: Option<&str>) -> Survey {
    let nodes = nodes::sick(&census);
    let groups = census.take_groups();
    let (rows, starting) = rows::of(details::read(&cluster.api, groups).await, &census);
    let unreadable = census.unreadable.iter().map(|error| gap("pod", &format!("A pod was left out: {error}")));
    let partial = census.is_partial.then(|| {
        let needs = role_needs("list on pods");
        gap("pods", &format!("Pods could not be listed, so only those with a warning Event were seen. {needs}"))
    });
    Survey {
        now: census.now,
        namespace: namespace.map(Text::line),
        rows,
        nodes,
        pods: census.pods,
        starting: census.starting + starting,
        earlier: census.latest_earlier.map(|latest| (census.earlier, latest)),
        is_partial: census.is_partial,
        gaps: partial.into_iter().chain(unreadable).collect(),
    }
}
