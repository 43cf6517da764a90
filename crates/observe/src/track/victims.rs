//! Whom a guard stops when it must spare the first process: the sidecar's, and `--guard-stops descendant`.

use super::guard_margins::{self, LEAST_GRACE_MS};
use super::{Headroom, Member, Tracker};
use std::cmp::Reverse;
use whykilled_diagnosis::units::MIB;

/// Programs that only start the real command, and end when it does.
const INITS: &[&str] = &["tini", "tini-static", "dumb-init", "docker-init", "catatonit"];

fn held_by(members: &[&Member]) -> u64 {
    members.iter().map(|member| member.held_bytes()).sum()
}

impl Tracker {
    /// The first process, and the one that it started if it is an init.
    fn spared(&self) -> Vec<&Member> {
        let root = self.tree.root();
        let init = root.filter(|root| !self.is_sidecar() && INITS.contains(&root.name()));
        let under_init = init.and_then(|init| {
            let children = self.tree.alive().filter(|member| member.parent == Some(init.pid));
            children.min_by_key(|member| (member.first_seen_ms, member.pid))
        });
        root.into_iter().chain(under_init).collect()
    }

    /// The processes that may be stopped, and are not being stopped already. Whoever holds the most comes first.
    fn candidates(&self) -> Vec<&Member> {
        let spared = self.spared();
        let is_spared = |pid: u32| pid == 1 || spared.iter().any(|member| member.pid == pid);
        let is_dying = |pid: u32| self.stopping.as_ref().is_some_and(|stopping| stopping.victims.contains(&pid));
        let mut members: Vec<&Member> =
            self.tree.alive().filter(|member| !is_spared(member.pid) && !is_dying(member.pid)).collect();
        members.sort_by_key(|member| Reverse(member.held_bytes()));
        members
    }

    /// Whom to stop for the surrounding limit. While earlier victims `are_ending`, only those that cannot wait.
    pub(super) fn choose_victims(&self, headroom: &Headroom, are_ending: bool) -> Vec<u32> {
        let (candidates, least_bytes) = (self.candidates(), guard_margins::least_worth_stopping(headroom));
        let racers = self.too_fast_to_wait_for(&candidates, headroom);
        let chosen = if are_ending || held_by(&racers) >= least_bytes {
            racers
        } else if self.is_sidecar() {
            candidates.iter().copied().take(1).filter(|largest| largest.held_bytes() >= least_bytes).collect()
        } else {
            self.job_among(&candidates, headroom.limit_bytes)
        };
        self.with_their_descendants(chosen, &candidates)
    }

    /// Whom to stop so that the rest of the tree is within `--memory`.
    pub(super) fn choose_victims_for_budget(&self, budget_bytes: u64) -> Vec<u32> {
        let candidates = self.candidates();
        self.with_their_descendants(self.job_among(&candidates, budget_bytes), &candidates)
    }

    fn rate_of(&self, member: &Member) -> f64 {
        member.growth_bytes_per_ms(self.now_ms) as f64
    }

    /// Those that grow, if together they would use up the room while one of them ends.
    fn too_fast_to_wait_for<'a>(&self, candidates: &[&'a Member], headroom: &Headroom) -> Vec<&'a Member> {
        if self.climb.bytes_per_ms * LEAST_GRACE_MS <= headroom.room_bytes as f64 {
            return Vec::new();
        }
        // One that waits for a core grows little, and will make up for that once the others are gone.
        let fastest = candidates.iter().map(|member| self.rate_of(member)).fold(0.0, f64::max);
        // Memory that nobody known holds is with those that there was no time to read.
        let has_unexplained = headroom.held_bytes > self.tree.held_bytes() + headroom.limit_bytes / 8;
        let is_growing = |member: &&Member| match member.may_have_grown(self.now_ms) {
            true => has_unexplained,
            false => self.rate_of(member) > fastest / 20.0 && member.held_bytes() > 2 * MIB,
        };
        let growing: Vec<&Member> = candidates.iter().copied().filter(is_growing).collect();
        let outgrown: Vec<u32> = growing
            .iter()
            .filter(|_| !self.is_sidecar())
            .flat_map(|member| self.tree.ancestors(member).filter(|above| self.rate_of(above) <= self.rate_of(member)))
            .map(|above| above.pid)
            .collect();
        growing.into_iter().filter(|member| !outgrown.contains(&member.pid)).collect()
    }

    /// Whoever holds the memory, unless that is little and the command is what grows: stopping it would only put off the end.
    fn job_among<'a>(&self, candidates: &[&'a Member], limit_bytes: u64) -> Vec<&'a Member> {
        let job = self.holders_among(candidates, limit_bytes, limit_bytes / 4);
        let is_bystander =
            held_by(&job) < limit_bytes / 5 && self.rate_of_all(&self.spared()) > self.rate_of_all(candidates);
        if is_bystander { Vec::new() } else { job }
    }

    fn rate_of_all(&self, members: &[&Member]) -> f64 {
        members.iter().map(|member| self.rate_of(member)).sum()
    }

    /// The largest process, or enough of a crowd that holds `crowd_bytes`. A large one that only waits for a job below
    /// it, such as an operator under a shell, is passed over for that job.
    fn holders_among<'a>(&self, members: &[&'a Member], limit_bytes: u64, crowd_bytes: u64) -> Vec<&'a Member> {
        let least_bytes = guard_margins::least_worth_stopping_under(limit_bytes);
        let Some((largest, rest)) = members.split_first() else { return Vec::new() };
        if largest.held_bytes() < least_bytes {
            let enough = (1..=members.len()).find(|count| held_by(&members[..*count]) >= least_bytes);
            return members[..enough.filter(|_| held_by(members) >= crowd_bytes).unwrap_or(0)].to_vec();
        }
        let below: Vec<&Member> =
            rest.iter().copied().filter(|member| self.descends_from(member, &[largest])).collect();
        let is_outgrown = self.rate_of_all(&below) >= self.rate_of(largest);
        let job = is_outgrown.then(|| self.holders_among(&below, limit_bytes, 0)).filter(|job| !job.is_empty());
        job.unwrap_or_else(|| vec![largest])
    }

    fn descends_from(&self, member: &Member, others: &[&Member]) -> bool {
        self.tree.ancestors(member).any(|above| others.iter().any(|other| other.pid == above.pid))
    }

    /// Under the wrapper a victim's children would be orphans that keep their memory.
    fn with_their_descendants(&self, chosen: Vec<&Member>, candidates: &[&Member]) -> Vec<u32> {
        let mut pids: Vec<u32> = chosen.iter().map(|member| member.pid).collect();
        for member in candidates.iter().filter(|member| !self.is_sidecar() && self.descends_from(member, &chosen)) {
            if !pids.contains(&member.pid) {
                pids.push(member.pid);
            }
        }
        pids
    }
}
