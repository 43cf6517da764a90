//! Counts pages that several processes of the tree share only once.
//!
//! The exact figure (PSS) walks page tables and takes milliseconds, so it is read only for processes
//! that can be sharing, and only as often as a small share of our time allows.

use super::member::{Member, Members};
use whykilled_diagnosis::units::MIB;

/// Sharing less than this is not worth measuring.
const LEAST_BYTES: u64 = MIB / 2;
/// A child that has run this little since its fork owns almost nothing yet.
const FEW_FAULTS: u64 = 100;

#[derive(Default)]
pub(super) struct SharedPages {
    page_bytes: u64,
    /// The processes that were measured last.
    measured: Vec<u32>,
    next_ms: u64,
}

impl SharedPages {
    pub fn new(page_bytes: u64) -> SharedPages {
        SharedPages { page_bytes, ..SharedPages::default() }
    }

    /// Each page fault since it was measured may have turned a shared page into a private one, which RSS does not show.
    fn copied_bytes(&self, member: &Member) -> u64 {
        member.counters.faults.saturating_sub(member.faults_at_discount.unwrap_or(0)).saturating_mul(self.page_bytes)
    }

    /// A fork shares no more than its parent had had by then, nor more than it started with. That is what it had when
    /// first read, less the pages that it had faulted in. A parent that has not been read may have had anything.
    fn most_inherited(&self, fork: &Member) -> u64 {
        let parents = fork.parents_peak_bytes.unwrap_or(u64::MAX);
        let (anonymous_bytes, faults) = fork.at_first;
        let own_bytes = faults.saturating_sub(FEW_FAULTS).saturating_mul(self.page_bytes);
        parents.min(anonymous_bytes.saturating_sub(own_bytes).saturating_add(fork.resident.shared_bytes))
    }

    /// Gives each fork that has not been measured the discount that its faults suggest. Returns the sharers.
    pub fn estimate(&self, members: &mut Members) -> Vec<u32> {
        let sharers = sharers(members);
        for pid in members.keys().copied().collect::<Vec<u32>>() {
            let parents_peak_bytes = members.get(&pid).and_then(|member| parents_peak_bytes(member, members));
            let Some(member) = members.get_mut(&pid).filter(|member| member.is_alive()) else { continue };
            member.parents_peak_bytes = member.parents_peak_bytes.or(parents_peak_bytes);
            let inherited = self.most_inherited(member);
            if sharers.binary_search(&pid).is_err() {
                (member.shared_discount, member.faults_at_discount) = (0, None);
            } else if member.faults_at_discount.is_none() && member.is_fork {
                member.shared_discount =
                    member.resident.held_bytes().saturating_sub(self.copied_bytes(member)).min(inherited);
            }
        }
        sharers
    }

    pub fn bounds(&self, members: &Members) -> (u64, u64) {
        let sharers = sharers(members);
        let bounds = |member: &Member| {
            let held = member.held_bytes();
            if sharers.binary_search(&member.pid).is_err() {
                return (held, held);
            }
            let most = held + self.copied_bytes(member).min(member.shared_discount);
            if member.faults_at_discount.is_some() {
                return (held, most);
            }
            let inherited = if member.is_fork { self.most_inherited(member) } else { 0 };
            (
                member.resident.anonymous_bytes.saturating_sub(inherited).saturating_add(member.memfd_bytes).min(held),
                most,
            )
        };
        let each = members.values().filter(|member| member.is_alive()).map(|member| bounds(member));
        each.fold((0, 0), |(least, most), (low, high)| (least + low, most + high))
    }

    /// The processes to measure now, if any. If the total could be above `exact_above`, it is measured whatever that costs.
    pub fn due(&mut self, members: &mut Members, now_ms: u64, exact_above: Option<u64>) -> Option<Vec<u32>> {
        let sharers = self.estimate(members);
        let has_faulted = |pid: &u32| members.get(pid).is_some_and(|member| self.copied_bytes(member) > 0);
        let is_stale = sharers != self.measured || sharers.iter().any(has_faulted);
        let is_due = now_ms >= self.next_ms || exact_above.is_some_and(|limit| self.bounds(members).1 > limit);
        if !(is_stale && is_due) {
            return None;
        }
        self.measured.clone_from(&sharers);
        Some(sharers).filter(|sharers| !sharers.is_empty())
    }

    /// Takes a measurement. The next one waits until `next_ms`.
    pub fn absorb(&mut self, members: &mut Members, shares: &[(u32, Option<u64>)], next_ms: u64) {
        self.next_ms = next_ms;
        let before: u64 = shares.iter().filter_map(|(pid, _)| members.get(pid)).map(|each| each.held_bytes()).sum();
        // If one ended meanwhile, those read after it have inherited its share, and the sum is too high.
        let one_ended = shares.iter().any(|(_, share)| share.is_none());
        if one_ended && shares.iter().filter_map(|(_, share)| *share).sum::<u64>() > before {
            return;
        }
        for (pid, share) in shares {
            let has_parent =
                members.get(pid).and_then(|member| members.get(&member.parent?)).is_some_and(|each| each.is_alive());
            let Some((member, share)) = members.get_mut(pid).zip(*share) else { continue };
            let held = member.resident.held_bytes();
            // Between vfork and exec a child borrows its parent's memory, and both report all of it as their own.
            // After the exec it has next to nothing, and its RSS from a moment before is void.
            let borrows = member.is_fork && has_parent && member.counters.faults < FEW_FAULTS && share > held / 10 * 9;
            member.shared_discount = if borrows { held } else { held.saturating_sub(share) };
            member.faults_at_discount = Some(member.counters.faults);
        }
    }
}

fn parents_peak_bytes(fork: &Member, members: &Members) -> Option<u64> {
    let parent = members.get(&fork.parent?).filter(|parent| parent.is_alive() && parent.resident.peak_bytes > 0)?;
    let is_fresh = fork.is_fork && parent.last_seen_ms >= fork.first_seen_ms;
    is_fresh.then(|| parent.high_water_bytes().max(parent.resident.held_bytes()))
}

/// Forks that still run their parent's program, those parents, and users of shared memory. Sorted.
fn sharers(members: &Members) -> Vec<u32> {
    let alive = || members.values().filter(|member| member.is_alive());
    let forks = alive().filter(|member| member.is_fork && member.resident.held_bytes() >= LEAST_BYTES);
    let mut sharers: Vec<u32> = forks.flat_map(|fork| [Some(fork.pid), fork.parent]).flatten().collect();
    sharers.extend(alive().filter(|member| member.resident.shared_bytes >= LEAST_BYTES).map(|member| member.pid));
    sharers.retain(|pid| members.get(pid).is_some_and(|each| each.is_alive()));
    sharers.sort_unstable();
    sharers.dedup();
    if sharers.len() < 2 { Vec::new() } else { sharers }
}
