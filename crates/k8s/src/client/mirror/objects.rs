//! Objects, to be found by their own name or by their owner's.

use super::Mirrored;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// `NAMESPACE/NAME`.
type Key = Box<str>;

pub(crate) struct Objects<T> {
    by_name: BTreeMap<Key, Arc<T>>,
    /// The owner's key, then the object's.
    by_owner: BTreeSet<(Key, Key)>,
}

fn key(namespace: &str, name: &str) -> Key {
    format!("{namespace}/{name}").into()
}

fn own_key(object: &impl Mirrored) -> Key {
    key(&object.metadata().namespace, &object.metadata().name)
}

fn owner_key(object: &impl Mirrored) -> Option<Key> {
    Some(key(&object.metadata().namespace, &object.owner()?.name))
}

impl<T> Default for Objects<T> {
    fn default() -> Objects<T> {
        Objects { by_name: BTreeMap::new(), by_owner: BTreeSet::new() }
    }
}

impl<T: Mirrored> Objects<T> {
    pub(crate) fn named(&self, namespace: &str, name: &str) -> Option<&Arc<T>> {
        self.by_name.get(&key(namespace, name))
    }

    /// Owners of several kinds can share a name, so the caller still has to check the kind or the UID.
    pub(crate) fn owned_by(&self, namespace: &str, name: &str) -> impl Iterator<Item = &Arc<T>> + use<'_, T> {
        let owner = key(namespace, name);
        let entries = self.by_owner.range((owner.clone(), Key::default())..);
        entries.take_while(move |(other, _)| *other == owner).filter_map(|(_, key)| self.by_name.get(key))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<T>> {
        self.by_name.values()
    }

    pub(super) fn has(&self, object: &T) -> bool {
        self.by_name.contains_key(&own_key(object))
    }

    pub(super) fn insert(&mut self, object: T) {
        self.remove(&object);
        let key = own_key(&object);
        self.by_owner.extend(owner_key(&object).map(|owner| (owner, key.clone())));
        self.by_name.insert(key, Arc::new(object));
    }

    pub(super) fn remove(&mut self, object: &T) {
        let key = own_key(object);
        if let Some(owner) = self.by_name.remove(&key).and_then(|earlier| owner_key(&*earlier)) {
            self.by_owner.remove(&(owner, key));
        }
    }
}
