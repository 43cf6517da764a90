//! Who holds the memory, by name.

use super::Tree;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use whykilled_diagnosis::evidence::Holder;
use whykilled_diagnosis::text::Text;

const MOST_HOLDERS: usize = 8;

/// Adds up the processes of each name, the largest first.
pub(super) fn by_name<'a>(sizes: impl Iterator<Item = (&'a str, u64)>) -> Vec<Holder> {
    let mut totals: BTreeMap<&str, (u32, u64)> = BTreeMap::new();
    for (name, bytes) in sizes.filter(|(_, bytes)| *bytes > 0) {
        let total = totals.entry(name).or_default();
        *total = (total.0 + 1, total.1 + bytes);
    }
    let mut totals: Vec<(&str, (u32, u64))> = totals.into_iter().collect();
    totals.sort_by_key(|(_, (_, bytes))| Reverse(*bytes));
    let holder = |(name, (count, bytes))| Holder { name: Text::line(name), count, bytes };
    totals.into_iter().take(MOST_HOLDERS).map(holder).collect()
}

/// What each process held when a guard struck.
///
/// A fork that was found before its exec has its parent's name, and a guard may have had no time to look again.
/// The samples after the stop tell which program it had become.
pub(super) struct HeldAtStop {
    pub at_ms: u64,
    /// Each name and size, with the pid of a process whose name is in doubt.
    sizes: Vec<(String, u64, Option<u32>)>,
}

impl HeldAtStop {
    pub fn new(tree: &Tree, at_ms: u64) -> HeldAtStop {
        let sizes =
            tree.alive().map(|each| (each.name().to_owned(), each.held_bytes(), each.is_fork.then_some(each.pid)));
        HeldAtStop { at_ms, sizes: sizes.collect() }
    }

    pub fn holders(&self) -> Vec<Holder> {
        by_name(self.sizes.iter().map(|(name, bytes, _)| (name.as_str(), *bytes)))
    }

    pub fn learn_names(&mut self, tree: &Tree) {
        for (name, _, pid) in &mut self.sizes {
            if let Some(member) = pid.and_then(|pid| tree.member(pid)) {
                member.name().clone_into(name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::figures::Figures;
    use super::*;
    use crate::snapshot::ResourcePressure;
    use whykilled_diagnosis::evidence::{Ending, Evidence};

    #[test]
    fn forks_that_were_stopped_unread_count_under_the_program_that_they_had_become() {
        let (mut tree, mut figures) = (Tree::new(4096, true), Figures::default());
        for pid in 1..=3 {
            let member = tree.add(pid, 0);
            (member.identity.name, member.is_fork, member.resident.anonymous_bytes) = ("bash".into(), pid > 1, 100);
        }
        figures.note_stop(&tree, 10);
        for pid in 2..=3 {
            let member = tree.add(pid, 0);
            (member.identity.name, member.gone_ms) = ("cc".into(), Some(11));
        }
        figures.note_sample(&mut tree, &ResourcePressure::default(), 12);

        let mut evidence = Evidence { ending: Ending::Ended, ..Evidence::default() };
        figures.add_evidence(&mut evidence, &tree, 13);
        let right = by_name([("cc", 100), ("cc", 100), ("bash", 100)].into_iter());
        assert_eq!([&evidence.memory.at_end, &evidence.memory.at_peak], [&right, &right]);
        assert_eq!(evidence.memory.timeline[0].by_name, [100, 200]);
    }
}
