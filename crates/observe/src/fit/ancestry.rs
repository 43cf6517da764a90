//! Who descends from whom, among all the processes of the run.

use super::Process;
use std::collections::{BTreeMap, BTreeSet};

/// A process with this many children is taken to be the one that starts the jobs.
const MANY_CHILDREN: usize = 4;
/// A reused pid can make the parents form a circle.
const MOST_GENERATIONS: usize = 32;

#[derive(Default)]
pub(super) struct Ancestry {
    parents: BTreeMap<u32, Option<u32>>,
    child_counts: BTreeMap<u32, usize>,
}

impl Ancestry {
    pub fn of(processes: &[Process<'_>]) -> Ancestry {
        let mut child_counts = BTreeMap::new();
        for parent in processes.iter().filter_map(|process| process.parent) {
            *child_counts.entry(parent).or_default() += 1;
        }
        Ancestry { parents: processes.iter().map(|process| (process.pid, process.parent)).collect(), child_counts }
    }

    pub fn pids(&self) -> impl Iterator<Item = u32> {
        self.parents.keys().copied()
    }

    pub fn contains(&self, pid: u32) -> bool {
        self.parents.contains_key(&pid)
    }

    pub fn has_children(&self, pid: u32) -> bool {
        self.child_counts.contains_key(&pid)
    }

    /// The nearest first.
    pub fn ancestors(&self, pid: u32) -> impl Iterator<Item = u32> {
        let parent_of = |pid: &u32| self.parents.get(pid).copied().flatten().filter(|parent| self.contains(*parent));
        std::iter::successors(parent_of(&pid), parent_of).take(MOST_GENERATIONS)
    }

    /// The processes that started these as jobs among many.
    pub fn starters_of(&self, pids: &[u32]) -> BTreeSet<u32> {
        let has_many = |pid: &u32| self.child_counts.get(pid).is_some_and(|count| *count >= MANY_CHILDREN);
        pids.iter().filter_map(|pid| self.ancestors(*pid).find(has_many)).collect()
    }

    /// How many processes two lines of descent share. The two ends of a pipeline share more than two jobs do.
    pub fn kinship(&self, one: u32, other: u32) -> usize {
        let line = |pid: u32| self.ancestors(pid).chain([pid]);
        line(one).filter(|ancestor| line(other).any(|others| others == *ancestor)).count()
    }
}
