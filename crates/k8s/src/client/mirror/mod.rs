//! Copies of what is on the server, which follow it until they are no longer asked for.

mod feed;
mod objects;

pub(crate) use objects::Objects;

use super::api::{Api, Failure};
use super::resource::Resource;
use crate::model::{Metadata, Reference};
use feed::{Feed, Update};
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;

/// What a mirror holds of each object.
pub(crate) trait Mirrored: Sized + Send + Sync + 'static {
    fn read(resource: &Resource, object: Value) -> serde_json::Result<Self>;

    fn metadata(&self) -> &Metadata;

    /// The object that it is looked up by. A static pod's node counts, so that `follow` takes it for no bare pod.
    fn owner(&self) -> Option<&Reference> {
        self.metadata().controller().or(self.metadata().owner_references.first())
    }
}

/// Which objects a mirror is of. The server does the selecting.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Scope {
    pub(crate) resource: Resource,
    /// Nothing for all of them.
    pub(crate) namespace: Option<String>,
    pub(crate) selection: Selection,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Selection {
    All,
    Name(String),
    Labels(String),
    Fields(&'static str),
}

impl Scope {
    pub(crate) fn path(&self) -> String {
        self.resource.path(self.namespace.as_deref())
    }
}

impl Selection {
    pub(crate) fn query(&self) -> (&'static str, String) {
        match self {
            Selection::All => ("labelSelector", String::new()),
            Selection::Name(name) => ("fieldSelector", format!("metadata.name={name}")),
            Selection::Labels(labels) => ("labelSelector", labels.clone()),
            Selection::Fields(fields) => ("fieldSelector", (*fields).to_owned()),
        }
    }
}

/// The copy of one scope.
pub(crate) struct Mirror<T> {
    /// Nothing until the first list is complete.
    pub(crate) objects: Option<Objects<T>>,
    /// Whether the server has settled the moment of the first list, so that any later change will be seen as one.
    pub(crate) has_begun: bool,
    /// Why the copy may be stale.
    pub(crate) trouble: Option<Failure>,
    /// Whether that trouble is for good.
    pub(crate) given_up: bool,
    /// The verb that was refused.
    pub(crate) lacks: Option<&'static str>,
    /// Whether a list has been asked for that is not complete yet.
    awaits_list: bool,
    incoming: Objects<T>,
    was_asked_for: bool,
    task: JoinHandle<()>,
}

impl<T> Mirror<T> {
    pub(crate) fn is_denied(&self) -> bool {
        self.given_up && self.trouble.as_ref().is_some_and(Failure::is_forbidden)
    }
}

impl<T> Drop for Mirror<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// The mirrors whose objects are of one type.
pub(crate) struct Mirrors<T> {
    api: Api,
    watches: Arc<Semaphore>,
    mirrors: BTreeMap<Arc<Scope>, Mirror<T>>,
    sender: mpsc::UnboundedSender<(Arc<Scope>, Update<T>)>,
    updates: mpsc::UnboundedReceiver<(Arc<Scope>, Update<T>)>,
    next: Option<(Arc<Scope>, Update<T>)>,
    /// Whether `next` has already waited for one look.
    was_held: bool,
}

impl<T: Mirrored> Mirrors<T> {
    /// A mirror that gets none of `watches` lists from time to time.
    pub(crate) fn new(api: &Api, watches: &Arc<Semaphore>) -> Mirrors<T> {
        let (sender, updates) = mpsc::unbounded_channel();
        let (api, watches) = (api.clone(), Arc::clone(watches));
        Mirrors { api, watches, mirrors: BTreeMap::new(), sender, updates, next: None, was_held: false }
    }

    /// The mirror of the first of `wider` that the user is not denied, or else of `scope`. It starts if it is new.
    pub(crate) fn get(&mut self, wider: Vec<Scope>, scope: Scope) -> &Mirror<T> {
        let scope = wider.into_iter().find(|wide| !self.one(wide.clone()).is_denied()).unwrap_or(scope);
        self.one(scope)
    }

    fn one(&mut self, scope: Scope) -> &Mirror<T> {
        let mirror = self.mirrors.entry(Arc::new(scope)).or_insert_with_key(|scope| {
            let feed = Feed::new(self.api.clone(), Arc::clone(scope), self.sender.clone());
            Mirror {
                objects: None,
                has_begun: false,
                trouble: None,
                given_up: false,
                lacks: None,
                awaits_list: true,
                incoming: Objects::default(),
                was_asked_for: true,
                task: tokio::spawn(feed.run(Arc::clone(&self.watches))),
            }
        });
        mirror.was_asked_for = true;
        mirror
    }

    /// Lists everything anew. Only that shows that no change is still on its way.
    pub(crate) fn list_again(&mut self) {
        for (scope, mirror) in self.mirrors.iter_mut().filter(|(_, mirror)| !mirror.given_up && !mirror.awaits_list) {
            let feed = Feed::new(self.api.clone(), Arc::clone(scope), self.sender.clone());
            std::mem::replace(&mut mirror.task, tokio::spawn(feed.run(Arc::clone(&self.watches)))).abort();
            mirror.awaits_list = true;
        }
    }

    pub(crate) fn awaits_list(&self) -> bool {
        self.mirrors.values().any(|mirror| mirror.awaits_list && !mirror.given_up)
    }

    /// Stops those that were not asked for since the last call.
    pub(crate) fn stop_unused(&mut self) {
        self.mirrors.retain(|_, mirror| std::mem::take(&mut mirror.was_asked_for));
    }

    /// Waits until there is something to apply. It may be cancelled.
    pub(crate) async fn arrival(&mut self) {
        if self.next.is_none() {
            self.next = self.updates.recv().await;
        }
    }

    /// Applies what has arrived, and sets `changed` if that made a difference. Only objects that `keep` accepts are
    /// held. It is also told whether the object is of a mirror's first list.
    ///
    /// It stops after a first list, and once `changed` is set it stops short of a removal. So the caller sees every
    /// object's first and last state.
    pub(crate) fn apply(&mut self, changed: &mut bool, mut keep: impl FnMut(&T, bool) -> bool) {
        while let Some((scope, update)) = self.next.take().or_else(|| self.updates.try_recv().ok()) {
            let was_held = std::mem::take(&mut self.was_held);
            // What a stopped feed had sent is not for a later mirror of the same scope.
            let is_its_own = |(key, _): &(&Arc<Scope>, &mut Mirror<T>)| Arc::ptr_eq(key, &scope);
            let Some((_, mirror)) = self.mirrors.range_mut::<Scope, _>(&*scope..=&*scope).find(is_its_own) else {
                continue;
            };
            let update = match update {
                Update::Changed(object) if !keep(&object, false) => Update::Deleted(object),
                Update::Listed(object) if !keep(&object, mirror.objects.is_none()) => {
                    *changed |= !std::mem::replace(&mut mirror.has_begun, true);
                    continue;
                }
                update => update,
            };
            if *changed && !was_held && mirror.would_lose(&update) {
                (self.next, self.was_held) = (Some((scope, update)), true);
                return;
            }
            let was_unknown = mirror.objects.is_none();
            *changed |= mirror.apply(update);
            if was_unknown && mirror.objects.is_some() {
                return;
            }
        }
    }
}

impl<T: Mirrored> Mirror<T> {
    fn would_lose(&self, update: &Update<T>) -> bool {
        self.objects.as_ref().is_some_and(|objects| match update {
            Update::Deleted(object) => objects.has(object),
            update => matches!(update, Update::Complete),
        })
    }

    /// Says whether it made a difference.
    fn apply(&mut self, update: Update<T>) -> bool {
        match update {
            Update::Listing => {
                self.incoming = Objects::default();
                return false;
            }
            Update::Listed(object) => {
                self.incoming.insert(object);
                return false;
            }
            Update::Complete => {
                self.objects = Some(std::mem::take(&mut self.incoming));
                (self.has_begun, self.awaits_list) = (true, false);
            }
            Update::Changed(object) => self.objects.get_or_insert_default().insert(object),
            Update::Deleted(object) => match self.objects.as_mut().filter(|objects| objects.has(&object)) {
                Some(objects) => objects.remove(&object),
                None => return false,
            },
            Update::Trouble(None) => return self.trouble.take().is_some(),
            Update::Trouble(failure) => self.trouble = failure,
            Update::GivenUp(failure) => (self.objects, self.trouble, self.given_up) = (None, Some(failure), true),
            Update::Lacks(verb) => self.lacks = Some(verb),
        }
        true
    }
}
