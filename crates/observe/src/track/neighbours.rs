//! The processes that share the run's cgroup and may be the kernel's choice, so that their deaths are not taken for ours.

use super::Tree;
use super::memory::MemoryWatch;
use crate::snapshot::{NeighboursLook, Request};
use std::cmp::Reverse;
use whykilled_diagnosis::evidence::{Neighbour, oom_score};
use whykilled_diagnosis::text::Text;

const KEPT: usize = 8;
/// How many searches may be made ahead of their time. The later ones wait the longer for it.
const EARLY_SEARCHES: u64 = 4;
/// The OOM reaper empties a victim before it is gone, so a lower figure counts only once it is this old.
const SHRINKING_MS: u64 = 1000;

struct Known {
    neighbour: Neighbour,
    /// When it was first seen to hold less than its figure, and how much that was.
    shrunk: Option<(u64, u64)>,
}

impl Known {
    fn is_alive(&self) -> bool {
        self.neighbour.gone_ms.is_none()
    }

    fn holds(&mut self, bytes: u64, now_ms: u64) {
        if bytes < self.neighbour.bytes {
            let (since_ms, bytes_then) = *self.shrunk.get_or_insert((now_ms, bytes));
            if now_ms < since_ms + SHRINKING_MS {
                return;
            }
            self.neighbour.bytes = bytes.max(bytes_then);
        } else {
            self.neighbour.bytes = bytes;
        }
        self.shrunk = None;
    }
}

#[derive(Default)]
pub(super) struct Neighbours {
    /// The likeliest victims that are alive, and the latest of those to have ended.
    known: Vec<Known>,
    next_search_ms: u64,
    /// The pause that pays for the last search.
    pause_ms: u64,
    /// The least memory that was neither ours nor a known neighbour's, since the last search.
    least_unexplained_bytes: Option<u64>,
}

impl Neighbours {
    /// Searches as often as 2% of our time allows, while others hold much or the limit is near. A large one can come
    /// and be killed between two searches, so one is brought forward when a tenth of the limit is unexplained.
    pub fn request(&mut self, memory: &MemoryWatch, tree: &Tree, now_ms: u64) -> Option<Request> {
        let headroom = memory.headroom.filter(|_| !memory.ownership.is_exclusive());
        let searches = headroom.is_some_and(|headroom| {
            let others_bytes = headroom.held_bytes.saturating_sub(tree.held_bytes());
            let is_near = headroom.room_bytes < headroom.limit_bytes / 2;
            (is_near || others_bytes > headroom.limit_bytes / 20)
                && self.is_search_due(others_bytes, headroom.limit_bytes, now_ms)
        });
        let known: Vec<u32> =
            self.known.iter().filter(|known| known.is_alive()).map(|known| known.neighbour.pid).collect();
        (searches || !known.is_empty())
            .then(|| Request::Neighbours { known, search_beyond: searches.then(|| tree.pids()) })
    }

    fn is_search_due(&mut self, others_bytes: u64, limit_bytes: u64, now_ms: u64) -> bool {
        let alive = self.known.iter().filter(|known| known.is_alive());
        let unexplained = alive.fold(others_bytes, |rest, known| rest.saturating_sub(known.neighbour.bytes));
        let least = *self.least_unexplained_bytes.insert(self.least_unexplained_bytes.unwrap_or(0).min(unexplained));
        let advance_ms = if unexplained - least > limit_bytes / 10 { self.pause_ms * EARLY_SEARCHES } else { 0 };
        let is_due = now_ms + advance_ms >= self.next_search_ms;
        if is_due {
            self.least_unexplained_bytes = Some(unexplained);
        }
        is_due
    }

    pub fn absorb(&mut self, look: NeighboursLook, limit_bytes: Option<u64>, now_ms: u64, cost_us: u64) {
        self.known.retain(|known| !(known.is_alive() && look.left.contains(&known.neighbour.pid)));
        for (pid, bytes) in look.known {
            match (self.alive(pid), bytes) {
                (Some(known), Some(bytes)) => known.holds(bytes, now_ms),
                (Some(known), None) => known.neighbour.gone_ms = Some(now_ms),
                (None, _) => {}
            }
        }
        let Some(found) = look.found else { return };
        self.pause_ms = cost_us * 50 / 1000;
        self.next_search_ms = self.next_search_ms.max(now_ms) + self.pause_ms;
        for stranger in found {
            // A small launcher may since have become the large program, so a known one is named anew.
            let (name, oom_score_adj) = (Text::line(&stranger.name), stranger.oom_score_adj.filter(|by| *by != 0));
            if let Some(Known { neighbour, .. }) = self.alive(stranger.pid) {
                (neighbour.name, neighbour.oom_score_adj) = (name, oom_score_adj);
            } else {
                let neighbour =
                    Neighbour { pid: stranger.pid, name, bytes: stranger.bytes, gone_ms: None, oom_score_adj };
                self.least_unexplained_bytes =
                    self.least_unexplained_bytes.map(|least| least.saturating_sub(stranger.bytes));
                self.known.push(Known { neighbour, shrunk: None });
            }
        }
        let (mut alive, mut dead): (Vec<Known>, Vec<Known>) = self.known.drain(..).partition(Known::is_alive);
        alive
            .sort_by_key(|known| Reverse(oom_score(known.neighbour.bytes, known.neighbour.oom_score_adj, limit_bytes)));
        dead.sort_by_key(|known| Reverse(known.neighbour.gone_ms));
        self.known = dead.into_iter().take(KEPT).chain(alive.into_iter().take(KEPT)).collect();
    }

    fn alive(&mut self, pid: u32) -> Option<&mut Known> {
        self.known.iter_mut().find(|known| known.is_alive() && known.neighbour.pid == pid)
    }

    /// The largest first, without processes that turned out to be the run's own.
    pub fn evidence(&self, tree: &Tree) -> Vec<Neighbour> {
        let all = self.known.iter().map(|known| &known.neighbour);
        let mut neighbours: Vec<Neighbour> =
            all.filter(|neighbour| tree.member(neighbour.pid).is_none()).cloned().collect();
        neighbours.sort_by_key(|neighbour| Reverse(neighbour.bytes));
        neighbours
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::Stranger;

    const LIMIT: u64 = 1 << 30;

    #[test]
    fn one_that_dies_is_kept_and_one_that_left_the_cgroup_is_not() {
        let mut neighbours = Neighbours::default();
        let found = Some([7, 8].map(|pid| Stranger { pid, bytes: 100, ..Stranger::default() }).into());
        neighbours.absorb(NeighboursLook { found, ..NeighboursLook::default() }, None, 0, 0);
        let later = NeighboursLook { known: vec![(7, None), (8, Some(100))], left: vec![8], found: Some(Vec::new()) };
        neighbours.absorb(later, None, 50, 0);
        let seen: Vec<_> = neighbours.evidence(&Tree::default()).iter().map(|one| (one.pid, one.gone_ms)).collect();
        assert_eq!(seen, [(7, Some(50))]);
    }

    #[test]
    fn memory_that_nobody_known_holds_brings_a_search_forward_within_its_budget() {
        const HOUR_MS: u64 = 3_600_000;
        for (others_bytes, due_in_hours, is_due) in
            [(LIMIT / 11, 1, false), (LIMIT / 9, 1, true), (LIMIT / 9, 5, false)]
        {
            let mut neighbours =
                Neighbours { next_search_ms: due_in_hours * HOUR_MS, pause_ms: HOUR_MS, ..Neighbours::default() };
            assert_eq!(neighbours.is_search_due(others_bytes, LIMIT, 0), is_due);
        }
    }

    #[test]
    fn a_figure_falls_only_to_one_that_the_process_outlived() {
        let mut known = Known { neighbour: Neighbour { bytes: 100, ..Neighbour::default() }, shrunk: None };
        let figures = [(90, 0), (1, 1500), (1, 1600), (1, 2600), (120, 2700)].map(|(bytes, now_ms)| {
            known.holds(bytes, now_ms);
            known.neighbour.bytes
        });
        assert_eq!(figures, [100, 90, 90, 1, 120]);
    }
}
