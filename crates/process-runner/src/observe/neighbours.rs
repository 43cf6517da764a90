//! The large processes that share the run's cgroup, so that their deaths are not taken for ours.

use super::Tree;
use crate::engine::pace::thread_time;
use std::cmp::Reverse;
use std::time::Instant;
use whykilled_diagnosis::evidence::Neighbour;
use whykilled_diagnosis::text::Text;
use whykilled_observe::kernel::{CgroupDir, process};

const KEPT: usize = 8;
/// How many surveys may be made ahead of their time. The later ones wait the longer for it.
const EARLY_SURVEYS: u64 = 4;
/// The OOM reaper empties a victim before it is gone, so a lower figure counts only once it is this old.
const SHRINKING_MS: u64 = 1000;

struct Known {
    neighbour: Neighbour,
    /// When it was first seen to hold less than its figure, and how much that was.
    shrunk: Option<(u64, u64)>,
    /// Its figure when its name was read. A small launcher may since have become the large program.
    named_at_bytes: u64,
}

impl Known {
    fn new(pid: u32, bytes: u64) -> Option<Known> {
        let neighbour = Neighbour { pid, name: Text::line(&process::name(pid)?), bytes, ..Neighbour::default() };
        Some(Known { neighbour, shrunk: None, named_at_bytes: bytes })
    }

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
        if let Some(renamed) =
            (bytes / 2 > self.named_at_bytes).then(|| Known::new(self.neighbour.pid, bytes)).flatten()
        {
            *self = renamed;
        }
    }
}

#[derive(Default)]
pub(super) struct Neighbours {
    /// The largest that are alive, and the latest of those to have ended.
    known: Vec<Known>,
    next_survey_ms: u64,
    /// The pause that pays for the last survey.
    pause_ms: u64,
    /// The least memory that was neither ours nor a known neighbour's, since the last survey.
    least_unexplained_bytes: u64,
}

impl Neighbours {
    /// Looks for new neighbours, as often as 2% of our time allows. A large one can come and be killed between
    /// two such looks, so one is brought forward when a tenth of the limit has gone to nobody that is known.
    pub fn watch(&mut self, cgroup: &CgroupDir, tree: &Tree, others_bytes: u64, limit_bytes: u64, clock: Instant) {
        self.check(clock);
        let now_ms = clock.elapsed().as_millis() as u64;
        let unexplained = self.unexplained(others_bytes);
        self.least_unexplained_bytes = self.least_unexplained_bytes.min(unexplained);
        let has_stranger = unexplained - self.least_unexplained_bytes > limit_bytes / 10;
        let advance_ms = if has_stranger { self.pause_ms * EARLY_SURVEYS } else { 0 };
        if now_ms + advance_ms >= self.next_survey_ms {
            let started = thread_time();
            self.survey(cgroup, tree);
            self.pause_ms = (thread_time().saturating_sub(started) * 50).as_millis() as u64;
            self.next_survey_ms = self.next_survey_ms.max(now_ms) + self.pause_ms;
            self.least_unexplained_bytes = self.unexplained(others_bytes);
        }
    }

    fn unexplained(&self, others_bytes: u64) -> u64 {
        let alive = self.known.iter().filter(|known| known.is_alive());
        alive.fold(others_bytes, |rest, known| rest.saturating_sub(known.neighbour.bytes))
    }

    /// Adds the largest strangers. A known one that has died stays, for `check` to date its death.
    fn survey(&mut self, cgroup: &CgroupDir, tree: &Tree) {
        let (mut alive, mut dead): (Vec<Known>, Vec<Known>) = self.known.drain(..).partition(Known::is_alive);
        let mut outside = cgroup.processes().unwrap_or_default();
        outside.retain(|pid| *pid > 0 && !tree.contains(*pid));
        // One that is not listed has either left the cgroup or died just now.
        alive
            .retain(|known| outside.contains(&known.neighbour.pid) || process::resident(known.neighbour.pid).is_none());
        let strangers = outside.into_iter().filter(|pid| alive.iter().all(|known| known.neighbour.pid != *pid));
        let mut sizes: Vec<(u32, u64)> =
            strangers.take(2000).filter_map(|pid| Some((pid, process::resident(pid)?.held_bytes()))).collect();
        sizes.sort_by_key(|(_, bytes)| Reverse(*bytes));
        // A name costs a read, so only those that can take a place get one.
        let least_kept = alive.iter().map(|known| known.neighbour.bytes).min().filter(|_| alive.len() == KEPT);
        let larger = sizes.into_iter().take(KEPT).filter(|(_, bytes)| Some(*bytes) > least_kept);
        alive.extend(larger.filter_map(|(pid, bytes)| Known::new(pid, bytes)));
        alive.sort_by_key(|known| Reverse(known.neighbour.bytes));
        dead.sort_by_key(|known| Reverse(known.neighbour.gone_ms));
        self.known = dead.into_iter().take(KEPT).chain(alive.into_iter().take(KEPT)).collect();
    }

    /// Looks only at those that are known to be large.
    pub fn check(&mut self, clock: Instant) {
        for known in self.known.iter_mut().filter(|known| known.is_alive()) {
            let resident = process::resident(known.neighbour.pid);
            // Taken after the look, so that a death is never dated before the kill that caused it.
            let now_ms = clock.elapsed().as_millis() as u64;
            match resident {
                Some(resident) => known.holds(resident.held_bytes(), now_ms),
                None => known.neighbour.gone_ms = Some(now_ms),
            }
        }
    }

    /// The largest first, without processes that turned out to be the run's own.
    pub fn evidence(&self, is_ours: impl Fn(u32) -> bool) -> Vec<Neighbour> {
        let all = self.known.iter().map(|known| &known.neighbour);
        let mut neighbours: Vec<Neighbour> = all.filter(|neighbour| !is_ours(neighbour.pid)).cloned().collect();
        neighbours.sort_by_key(|neighbour| Reverse(neighbour.bytes));
        neighbours
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::{Child, Command, Stdio};
    use whykilled_observe::kernel::Version;

    const LIMIT: u64 = 1 << 30;

    /// A real process, which ends when it is waited for.
    fn running() -> Child {
        Command::new("cat").stdin(Stdio::piped()).spawn().unwrap()
    }

    fn listing(directory: &tempfile::TempDir, children: &[&Child]) -> CgroupDir {
        let pids: String = children.iter().map(|child| format!("{}\n", child.id())).collect();
        std::fs::write(directory.path().join("cgroup.procs"), pids).unwrap();
        CgroupDir::open(directory.path(), "/".into(), Version::Two).unwrap()
    }

    #[test]
    fn one_that_dies_during_a_survey_is_kept_and_one_that_left_the_cgroup_is_not() {
        let (directory, tree) = (tempfile::tempdir().unwrap(), Tree::new(0));
        let (mut dies, mut leaves) = (running(), running());
        let mut neighbours = Neighbours::default();
        neighbours.survey(&listing(&directory, &[&dies, &leaves]), &tree);
        dies.wait().unwrap();
        neighbours.survey(&listing(&directory, &[]), &tree);
        neighbours.check(Instant::now());
        let seen: Vec<_> = neighbours.evidence(|_| false).iter().map(|one| (one.pid, one.gone_ms.is_some())).collect();
        assert_eq!(seen, [(dies.id(), true)]);
        leaves.wait().unwrap();
    }

    #[test]
    fn memory_that_nobody_known_holds_brings_a_survey_forward_within_its_budget() {
        const HOUR_MS: u64 = 3_600_000;
        let (directory, mut stranger) = (tempfile::tempdir().unwrap(), running());
        let cgroup = listing(&directory, &[&stranger]);
        for (others_bytes, due_in_hours, found) in [(LIMIT / 11, 1, 0), (LIMIT / 9, 1, 1), (LIMIT / 9, 5, 0)] {
            let next_survey_ms = due_in_hours * HOUR_MS;
            let mut neighbours = Neighbours { next_survey_ms, pause_ms: HOUR_MS, ..Neighbours::default() };
            neighbours.watch(&cgroup, &Tree::new(0), others_bytes, LIMIT, Instant::now());
            assert_eq!(neighbours.known.len(), found);
            assert!(neighbours.next_survey_ms >= next_survey_ms);
        }
        stranger.wait().unwrap();
    }

    #[test]
    fn a_figure_falls_only_to_one_that_the_process_outlived() {
        let mut known = Known::new(std::process::id(), 100).unwrap();
        let figures = [(90, 0), (1, 1500), (1, 1600), (1, 2600), (120, 2700)].map(|(bytes, now_ms)| {
            known.holds(bytes, now_ms);
            known.neighbour.bytes
        });
        assert_eq!(figures, [100, 90, 90, 1, 120]);
    }
}
