//! Reads a list page by page, so that memory does not grow with the cluster.

use super::api::{Api, Failure};
use serde::Deserialize;
use serde_json::value::RawValue;

/// As many as kubectl asks for.
const PAGE_SIZE: &str = "500";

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
        let bytes = api.open(path, &query).await?.bytes().await?;
        let page: Page<'_> = serde_json::from_slice(&bytes).map_err(|_| Failure::unreadable("it is not a list"))?;
        page.items.iter().flatten().try_for_each(|item| take(item.get())).map_err(Failure::unreadable)?;
        if page.metadata.next.is_empty() {
            return Ok(page.metadata.resource_version);
        }
        next = page.metadata.next;
    }
}
