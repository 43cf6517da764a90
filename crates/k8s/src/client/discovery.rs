//! Asks the server which kinds it has. Every user may.

use super::api::{Api, Failure};
use super::backoff::briefly;
use super::concurrently;
use super::resource::Resource;
use crate::model::{self, part};
use std::collections::BTreeMap;

part! {
    struct Groups {
        groups: Vec<Group>,
    }

    struct Group {
        name: String,
        /// The preferred one first.
        versions: Vec<GroupVersion>,
    }

    struct GroupVersion {
        group_version: String,
    }

    struct Resources {
        resources: Vec<Listed>,
    }

    struct Listed {
        name: String,
        kind: String,
        namespaced: bool,
        short_names: Vec<String>,
        verbs: Vec<String>,
    }
}

/// A kind that the server has.
#[derive(Clone)]
pub(crate) struct Served {
    pub(crate) resource: Resource,
    pub(crate) short_names: Vec<String>,
    /// Whether it has a status that only controllers write.
    pub(crate) has_status: bool,
    pub(crate) is_watchable: bool,
}

/// Asks for each group's kinds once.
pub(crate) struct Discovery {
    api: Api,
    groups: Option<Vec<Group>>,
    /// By `apiVersion`.
    kinds: BTreeMap<String, Vec<Served>>,
}

impl Discovery {
    pub(crate) fn new(api: &Api) -> Discovery {
        Discovery { api: api.clone(), groups: None, kinds: BTreeMap::new() }
    }

    /// The kinds of one `apiVersion`, such as `apps/v1`. There are none if the server does not have it.
    pub(crate) async fn of_version(&mut self, api_version: &str) -> Result<&[Served], Failure> {
        if !self.kinds.contains_key(api_version) {
            let kinds = fetch(self.api.clone(), api_version.to_owned()).await?;
            self.kinds.insert(api_version.to_owned(), kinds);
        }
        Ok(self.kinds.get(api_version).map_or(&[], Vec::as_slice))
    }

    /// The kinds of the groups that `is_wanted`, each in the server's preferred version. The core group is not one.
    pub(crate) async fn of_groups(&mut self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Served>, Failure> {
        if self.groups.is_none() {
            let groups: Groups =
                model::read(briefly(|| self.api.get("/apis", &[])).await?).map_err(Failure::unreadable)?;
            self.groups = Some(groups.groups);
        }
        let groups = self.groups.iter().flatten().filter(|group| is_wanted(&group.name));
        let versions: Vec<String> =
            groups.flat_map(|group| &group.versions).map(|version| version.group_version.clone()).collect();
        let missing: Vec<String> = versions.iter().filter(|name| !self.kinds.contains_key(*name)).cloned().collect();
        let fetched = concurrently(missing.iter().map(|name| fetch(self.api.clone(), name.clone())).collect()).await;
        // Most clusters have some add-on's API that is down, and that must not hide the others.
        self.kinds.extend(missing.into_iter().zip(fetched.into_iter().map(Result::unwrap_or_default)));

        let mut kinds: Vec<Served> = Vec::new();
        for served in versions.iter().filter_map(|version| self.kinds.get(version)).flatten() {
            let Resource { group, kind, .. } = &served.resource;
            if !kinds.iter().any(|other| other.resource.kind == *kind && other.resource.group == *group) {
                kinds.push(served.clone());
            }
        }
        Ok(kinds)
    }

    /// The kind that a user means by `cm`, `certificates` or `certificate.cert-manager.io`.
    pub(crate) async fn called(&mut self, typed: &str) -> Result<Option<Served>, Failure> {
        let is_meant = |served: &Served| {
            served.resource.is_called(typed, &served.short_names.iter().map(String::as_str).collect::<Vec<_>>())
        };
        if let Some(core) = self.of_version("v1").await?.iter().find(|served| is_meant(served)) {
            return Ok(Some(core.clone()));
        }
        let lower_case = typed.to_ascii_lowercase();
        let may_have_it = |group: &str| !typed.contains('.') || lower_case.ends_with(group);
        Ok(self.of_groups(may_have_it).await?.into_iter().find(is_meant))
    }
}

async fn fetch(api: Api, api_version: String) -> Result<Vec<Served>, Failure> {
    let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
    let path = format!("/{}/{api_version}", if group.is_empty() { "api" } else { "apis" });
    let listed: Resources = match briefly(|| api.get(&path, &[])).await {
        Err(failure) if failure.status == Some(404) => return Ok(Vec::new()),
        answer => model::read(answer?).map_err(Failure::unreadable)?,
    };
    let served = |kind: &Listed| Served {
        resource: Resource {
            group: group.to_owned().into(),
            version: version.to_owned().into(),
            kind: kind.kind.clone().into(),
            plural: kind.name.clone().into(),
            is_namespaced: kind.namespaced,
        },
        short_names: kind.short_names.clone(),
        has_status: listed.resources.iter().any(|other| other.name.strip_suffix("/status") == Some(&kind.name)),
        is_watchable: kind.verbs.iter().any(|verb| verb == "watch"),
    };
    Ok(listed.resources.iter().filter(|kind| !kind.name.contains('/')).map(served).collect())
}
