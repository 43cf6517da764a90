//! Reads a list page by page, so that memory does not grow with the cluster.

use super::api::{Api, Failure};
use super::backoff::briefly;
use serde::Deserialize;
use serde_json::value::RawValue;

/// As many as kubectl asks for.
const PAGE_SIZE: &str = "500";
/// The status for a page of a list that the server no longer has. The list must then start over.
pub(crate) const EXPIRED: u16 = 410;

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMetadata {
    /// Required: taken for an empty list, a proxy's stray answer would say that everything was deleted.
    resource_version: String,
    #[serde(default, rename = "continue")]
    next: String,
}

/// Gives the JSON of each item to `take`, and returns the list's resource version.
///
/// After a failure, some items have been given and others not.
pub(crate) async fn list(
    api: &Api,
    path: &str,
    selectors: &[(&str, &str)],
    mut take: impl FnMut(&str) -> serde_json::Result<()>,
) -> Result<String, Failure> {
    let mut next = String::new();
    loop {
        let paging = [("limit", PAGE_SIZE), ("continue", &next)];
        let query: Vec<_> = selectors.iter().chain(&paging).copied().filter(|(_, value)| !value.is_empty()).collect();
        let bytes = if next.is_empty() { fetch(api, path, &query).await } else { resume(api, path, &query).await }?;
        let page: Page<'_> = serde_json::from_slice(&bytes).map_err(|_| Failure::unreadable("it is not a list"))?;
        page.items.iter().flatten().try_for_each(|item| take(item.get())).map_err(Failure::unreadable)?;
        if page.metadata.next.is_empty() {
            return Ok(page.metadata.resource_version);
        }
        if page.metadata.next == next {
            return Err(Failure::unreadable("it gives the same page again"));
        }
        next = page.metadata.next;
    }
}

async fn fetch(api: &Api, path: &str, query: &[(&str, &str)]) -> Result<Vec<u8>, Failure> {
    api.open(path, query).await?.bytes().await
}

/// A later page is asked for again, since giving up would waste those before it. An expired token stays expired.
async fn resume(api: &Api, path: &str, query: &[(&str, &str)]) -> Result<Vec<u8>, Failure> {
    let unless_expired = || async {
        match fetch(api, path, query).await {
            Err(failure) if failure.status == Some(EXPIRED) => Ok(Err(failure)),
            result => result.map(Ok),
        }
    };
    briefly(unless_expired).await?
}
