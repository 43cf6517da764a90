//! Gets the pods for a census.

use super::census::Census;
use crate::Error;
use crate::client::api::{Api, Failure};
use crate::client::backoff::briefly;
use crate::client::resource::{EVENTS, PODS};
use crate::client::{check_name, pages, role_needs};
use crate::model::{self, Event};
use std::collections::BTreeSet;

const MOST_FRESH_STARTS: usize = 2;
/// Each of these takes a request of its own.
const MOST_WARNED_PODS: usize = 100;

/// Counts every pod that the selector matches. `blank` is the census to start from, each time that the list must.
pub(super) async fn all(api: &Api, namespace: Option<&str>, selector: &str, blank: &Census) -> Result<Census, Failure> {
    let (path, selectors) = (PODS.path(namespace), [("labelSelector", selector)]);
    let whole_list = || async {
        let mut census = blank.clone();
        let count = |json: &str| {
            census.add(json);
            Ok(())
        };
        pages::list(api, &path, &selectors, count).await.map(|_| census)
    };
    // A token expires only after minutes, by when `briefly` has no patience left.
    for _ in 0..MOST_FRESH_STARTS {
        match briefly(whole_list).await {
            Err(failure) if failure.status == Some(pages::EXPIRED) => {}
            result => return result,
        }
    }
    whole_list().await
}

/// Without the right to list pods: counts those that a warning names, as far as they can be read one by one.
pub(super) async fn warned(api: &Api, namespace: &str, mut census: Census) -> Census {
    census.is_partial = true;
    let mut names = BTreeSet::new();
    // Whatever fails here, the right that the user is told of is the one to list pods.
    let _ = events(api, namespace, "type=Warning,involvedObject.kind=Pod", |event| {
        let name = event.involved_object.name;
        if check_name(&name).is_ok() && census.may_include(&name) {
            names.insert(name);
        }
    })
    .await;
    for name in names.iter().take(MOST_WARNED_PODS) {
        match api.get(&format!("{}/{name}", PODS.path(Some(namespace))), &[]).await {
            Ok(pod) => census.add(&pod.to_string()),
            Err(failure) if failure.status == Some(404) => {}
            Err(_) => break,
        }
    }
    census
}

/// Gives `take` each Event that the field selector matches.
pub(super) async fn events(
    api: &Api,
    namespace: &str,
    fields: &str,
    mut take: impl FnMut(Event),
) -> Result<(), Failure> {
    let read = |json: &str| model::parse(json).map(&mut take);
    pages::list(api, &EVENTS.path(Some(namespace)), &[("fieldSelector", fields)], read).await.map(drop)
}

pub(super) fn denied(namespace: &str) -> Error {
    let needs = role_needs("list on pods");
    Error::new(format!("access denied: the pods in the namespace {namespace} could not be listed. {needs}"))
}
