//! Finds the nodes on which many workloads had trouble together.

use super::census::Census;
use super::symptom::Stall;
use crate::same_problem::owner::Workload;
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, BTreeSet};
use whykilled_diagnosis::text::Text;

const TOGETHER: SignedDuration = SignedDuration::from_mins(5);
const MANY: usize = 3;
/// In a cluster with trouble all over, fewer than this can share a node by chance.
const MANY_AMONG_OTHERS: usize = 5;

/// A node that may be the real cause of several rows.
pub struct SickNode {
    /// Its name.
    pub name: Text,
    /// How many workloads had trouble there within five minutes.
    pub workloads: usize,
    /// When the last of them had.
    pub at: Timestamp,
}

struct Failure<'a> {
    at: Timestamp,
    workload: &'a Workload,
    was_lost: bool,
}

pub(super) fn sick(census: &Census) -> Vec<SickNode> {
    let mut failures: BTreeMap<&str, Vec<Failure<'_>>> = BTreeMap::new();
    for ((workload, _), group) in &census.groups {
        // What fails alike on several nodes brings its trouble with it.
        let is_confined = group.members().map(|member| &member.node).collect::<BTreeSet<_>>().len() == 1;
        for member in group.members().filter(|member| !member.node.is_empty() && (is_confined || member.was_lost)) {
            // A missing image or Secret is missing on every node.
            let could_be_node = member.symptom.is_death || member.symptom.stall.is_some_and(|how| how != Stall::Young);
            if let Some(at) = member.symptom.at.filter(|_| could_be_node) {
                failures.entry(&member.node).or_default().push(Failure { at, workload, was_lost: member.was_lost });
            }
        }
    }
    let troubled = census.groups.keys().map(|(workload, _)| workload).collect::<BTreeSet<_>>().len();
    let judge = |(node, mut failures): (&str, Vec<Failure<'_>>)| {
        if workloads(failures.iter()) < MANY {
            return None;
        }
        failures.sort_by_key(|failure| failure.at);
        let spans = (0..failures.len()).map(|first| {
            let rest = &failures[first..];
            &rest[..rest.partition_point(|failure| failure.at.duration_since(rest[0].at) <= TOGETHER)]
        });
        let pods_here = census.pods_on_nodes.get(node).copied().unwrap_or_default();
        let points_here = |span: &&[Failure<'_>]| {
            let count = workloads(span.iter());
            let stands_out =
                (count >= MANY && count * 2 > troubled) || (count >= MANY_AMONG_OTHERS && span.len() * 2 >= pods_here);
            // With a single node, everything happens there.
            workloads(span.iter().filter(|failure| failure.was_lost)) >= MANY
                || (stands_out && census.pods_on_nodes.len() > 1)
        };
        let span = spans.filter(points_here).max_by_key(|span| workloads(span.iter()))?;
        Some(SickNode { name: Text::line(node), workloads: workloads(span.iter()), at: span.last()?.at })
    };
    let mut sick: Vec<SickNode> = failures.into_iter().filter_map(judge).collect();
    sick.sort_by_key(|node| std::cmp::Reverse(node.workloads));
    sick
}

fn workloads<'a>(failures: impl Iterator<Item = &'a Failure<'a>>) -> usize {
    failures.map(|failure| failure.workload).collect::<BTreeSet<_>>().len()
}
