//! From what the user named, applied or selected, to the objects to wait for.

use super::rights::needs;
use super::target::{Kind, Promise, Target, is_built_in};
use crate::client::api::{Api, Failure};
use crate::client::backoff::briefly;
use crate::client::discovery::{Discovery, Served};
use crate::client::mirror::{Scope, Selection};
use crate::client::resource::{KNOWN, Resource};
use crate::client::{check_name, concurrently, pages};
use crate::model::{self, Metadata, given, part};
use crate::{Cluster, Error};
use serde_json::Value;

/// What a manifest says of the object that it stands for.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Applied {
    pub api_version: String,
    pub kind: String,
    /// Empty for the command's own.
    pub namespace: String,
    pub name: String,
}

#[derive(Debug, Default)]
pub(super) struct Wanted {
    /// Each is `KIND/NAME`, or with a selector only `KIND`.
    pub(super) words: Vec<String>,
    pub(super) applied: Vec<Applied>,
    pub(super) selector: Option<String>,
    /// Whether names and the selector are looked for in every namespace.
    pub(super) everywhere: bool,
}

part! {
    struct Listed {
        metadata: Metadata,
    }
}

struct Resolver<'a> {
    cluster: &'a Cluster,
    discovery: Discovery,
    /// The kinds that have a status.
    with_status: Vec<Resource>,
    warnings: Vec<String>,
}

impl Wanted {
    /// The targets in the order given, and warnings of what could not be searched.
    pub(super) async fn resolve(&self, cluster: &Cluster) -> Result<(Vec<Target>, Vec<String>), Error> {
        check_name(&cluster.namespace)?;
        let discovery = Discovery::new(&cluster.api);
        let mut resolver = Resolver { cluster, discovery, with_status: Vec::new(), warnings: Vec::new() };
        let (mut targets, mut kinds) = (Vec::new(), Vec::new());
        for word in &self.words {
            match word.split_once('/') {
                Some((typed, name)) => targets.extend(resolver.named(typed, name, self.everywhere).await?),
                None if self.selector.is_some() => kinds.push(resolver.kind_called(word).await?),
                None => {
                    let example = format!("write deployment/{word}, for example");
                    return Err(Error::new(format!("\"{word}\" is not KIND/NAME: {example}")));
                }
            }
        }
        for applied in &self.applied {
            targets.push(resolver.applied(applied).await?);
        }
        if let Some(selector) = &self.selector {
            let namespace = (!self.everywhere).then(|| cluster.namespace.clone());
            targets = resolver.selected(selector, namespace, kinds, targets).await?;
        }
        let mut distinct: Vec<Target> = Vec::new();
        for target in targets {
            if !distinct.contains(&target) {
                distinct.push(target);
            }
        }
        if distinct.is_empty() {
            return Err(Error::new("there is nothing to wait for: name a KIND/NAME"));
        }
        resolver.add_promises(&mut distinct).await;
        Ok((distinct, resolver.warnings))
    }
}

impl Resolver<'_> {
    fn take(&mut self, served: Served) -> Resource {
        self.with_status.extend(served.has_status.then(|| served.resource.clone()));
        served.resource
    }

    fn target(&self, resource: &Resource, namespace: &str, name: &str) -> Result<Target, Error> {
        let namespace = given(namespace).unwrap_or(&self.cluster.namespace);
        check_name(namespace)?;
        // Roles and their like may have nearly any name, as `system:viewer` has.
        if Kind::of(resource) != Kind::Passive || ["", ".", ".."].contains(&name) || name.contains(char::is_control) {
            check_name(name)?;
        }
        Ok(Target::new(resource, namespace, name, &self.cluster.namespace))
    }

    async fn kind_called(&mut self, typed: &str) -> Result<Resource, Error> {
        if let Some(known) = Resource::known(typed) {
            return Ok(known);
        }
        let unknown = || Error::new(format!("the server has no kind \"{typed}\": `kubectl api-resources` lists them"));
        let served = self.discovery.called(typed).await?.ok_or_else(unknown)?;
        Ok(self.take(served))
    }

    async fn named(&mut self, typed: &str, name: &str, everywhere: bool) -> Result<Vec<Target>, Error> {
        let resource = self.kind_called(typed).await?;
        let target = self.target(&resource, "", name)?;
        if !everywhere || !resource.is_namespaced {
            return Ok(vec![target]);
        }
        if target.kind == Kind::Passive {
            return Ok(vec![Target::new(&resource, "", name, "")]);
        }
        let scope = Scope { resource, namespace: None, selection: Selection::Name(name.to_owned()) };
        let found = search(self.cluster.api.clone(), scope.clone()).await.map_err(|failure| denied(&scope, failure))?;
        if found.is_empty() {
            return Err(Error::new(format!("{} was not found in any namespace", target.short())));
        }
        found.iter().map(|object| self.target(&scope.resource, &object.namespace, name)).collect()
    }

    async fn applied(&mut self, applied: &Applied) -> Result<Target, Error> {
        let Applied { api_version, kind, namespace, name } = applied;
        api_version.splitn(2, '/').try_for_each(check_name)?;
        let is_it = |resource: &Resource| resource.kind == *kind && resource.api_version() == *api_version;
        let resource = match KNOWN.into_iter().map(|(resource, _)| resource).find(is_it) {
            Some(known) => known,
            None => {
                let served = self.discovery.of_version(api_version).await?.iter().find(|kind| is_it(&kind.resource));
                let unknown = || Error::new(format!("the server has no kind {kind} in {api_version}, for {name}"));
                let served = served.cloned().ok_or_else(unknown)?;
                self.take(served)
            }
        };
        self.target(&resource, namespace, name)
    }

    /// As with `kubectl apply`, a selector beside named objects chooses among them.
    async fn selected(
        &mut self,
        selector: &str,
        namespace: Option<String>,
        mut kinds: Vec<Resource>,
        named: Vec<Target>,
    ) -> Result<Vec<Target>, Error> {
        let is_search = kinds.is_empty() && named.is_empty();
        if is_search {
            kinds
                .extend(KNOWN.map(|(resource, _)| resource).into_iter().filter(|kind| Kind::of(kind) != Kind::Passive));
            let custom = self.discovery.of_groups(|group| !is_built_in(group)).await?;
            kinds.extend(custom.into_iter().filter(|served| served.is_watchable).map(|served| self.take(served)));
        }
        let scope = |resource: &Resource, namespace| Scope {
            resource: resource.clone(),
            namespace,
            selection: Selection::Labels(selector.to_owned()),
        };
        let mut scopes: Vec<Scope> = kinds.iter().map(|kind| scope(kind, namespace.clone())).collect();
        for target in named.iter().filter(|target| target.kind != Kind::Passive) {
            let scope = scope(&target.resource, given(&target.namespace).map(str::to_owned));
            scopes.extend((!scopes.contains(&scope)).then_some(scope));
        }
        let found = concurrently(scopes.iter().map(|scope| search(self.cluster.api.clone(), scope.clone())).collect());

        let (mut targets, mut refused) = (Vec::new(), Vec::new());
        for (scope, found) in scopes.iter().zip(found.await) {
            let objects = match found {
                Err(failure) if is_search && failure.is_forbidden() => {
                    refused.push(scope.resource.full_name());
                    continue;
                }
                found => found.map_err(|failure| denied(scope, failure))?,
            };
            // Labels are handed down. What a controller made is waited for through its owner.
            let was_applied = |object: &&Metadata| object.controller().is_none();
            for object in objects.iter().filter(|object| !is_search || was_applied(object)) {
                let target = self.target(&scope.resource, &object.namespace, &object.name)?;
                targets.extend((kinds.contains(&scope.resource) || named.contains(&target)).then_some(target));
            }
        }
        let unsearched = (!refused.is_empty())
            .then(|| format!("Not every kind was searched. {}", needs("list", &super::outcome::some_of(&refused))));
        if targets.is_empty() {
            let place = namespace.filter(|_| named.is_empty()).map(|name| format!(" in the namespace {name}"));
            let (place, unsearched) = (place.unwrap_or_default(), unsearched.unwrap_or_default());
            return Err(Error::new(format!("nothing to wait for{place} has the labels {selector}. {unsearched}")));
        }
        self.warnings.extend(unsearched);
        Ok(targets)
    }

    async fn add_promises(&self, targets: &mut [Target]) {
        let mut examples: Vec<Target> = Vec::new();
        for target in targets.iter().filter(|target| target.kind == Kind::Conditions) {
            if !examples.iter().any(|example| example.resource == target.resource) {
                examples.push(target.clone());
            }
        }
        let asking = examples.iter().map(|example| promise_of_columns(self.cluster.api.clone(), example.clone()));
        for (example, of_column) in examples.iter().zip(concurrently(asking.collect()).await) {
            let has_status = self.with_status.contains(&example.resource);
            let promise = of_column.unwrap_or(if has_status { Promise::Status } else { Promise::Nothing });
            let of_its_kind = targets.iter_mut().filter(|target| target.resource == example.resource);
            of_its_kind.for_each(|target| target.promise = promise);
        }
    }
}

fn denied(scope: &Scope, failure: Failure) -> Error {
    super::rights::refusal(failure, "list", &scope.resource)
}

async fn search(api: Api, scope: Scope) -> Result<Vec<Metadata>, Failure> {
    let (path, (parameter, selector)) = (scope.path(), scope.selection.query());
    briefly(|| async {
        let mut found = Vec::new();
        let take = |json: &str| model::parse(json).map(|object: Listed| found.push(object.metadata));
        pages::list(&api, &path, &[(parameter, &selector)], take).await?;
        Ok(found)
    })
    .await
}

/// What a column READY in `kubectl get` promises. Unlike the kind's definition, the table takes no further right.
async fn promise_of_columns(api: Api, example: Target) -> Option<Promise> {
    const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";
    let (path, (parameter, selector)) =
        (example.resource.path(Some(&example.namespace)), Selection::Name(example.name).query());
    let query = [(parameter, selector.as_str()), ("includeObject", "None")];
    let table = briefly(|| async { api.open_as(TABLE, &path, &query).await?.bytes().await }).await;
    let table: Value = serde_json::from_slice(&table.unwrap_or_default()).unwrap_or_default();
    let is_ready = |column: &&Value| column["name"].as_str().is_some_and(|name| name.eq_ignore_ascii_case("ready"));
    // Unless the column has a description of its own, that is its JSONPath.
    let description = table["columnDefinitions"].as_array()?.iter().find(is_ready)?["description"].to_string();
    Some(if description.contains(".conditions[") { Promise::Condition } else { Promise::Readiness })
}
