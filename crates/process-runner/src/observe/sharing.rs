//! Counts pages that several processes of the tree share only once.
//!
//! The exact figure (PSS) walks page tables and takes milliseconds, so it is read only for processes
//! that can be sharing, and only as often as a small share of our time allows.

use super::member::Member;
use std::collections::BTreeMap;
use std::time::Instant;
use whykilled_diagnosis::units::MIB;
use whykilled_observe::kernel::process;

/// Sharing less than this is not worth measuring.
const LEAST_BYTES: u64 = MIB / 2;
/// A child that has run this little since its fork owns almost nothing yet.
const FEW_FAULTS: u64 = 100;

#[derive(Default)]
pub(super) struct Sharing {
    /// The processes that were measured last.
    measured: Vec<u32>,
    next_ms: u64,
}

impl Sharing {
    /// Updates each member's discount. If the total could be above `exact_above`, it is measured whatever that costs.
    pub fn update(&mut self, members: &mut BTreeMap<u32, Member>, now_ms: u64, exact_above: Option<u64>) {
        let sharers = sharers(members);
        let page = rustix::param::page_size() as u64;
        let mut stale = sharers != self.measured;
        // Each fault may have turned a shared page into a private one, which RSS does not show.
        let mut could_be = 0;
        for member in members.values_mut().filter(|member| member.is_alive()) {
            if sharers.binary_search(&member.pid).is_err() {
                (member.shared_discount, member.faults_at_discount) = (0, None);
            } else {
                let faults = member.counters.faults.saturating_sub(member.faults_at_discount.unwrap_or(0));
                stale |= faults > 0;
                if member.faults_at_discount.is_none() && member.forked_without_exec {
                    member.shared_discount = member.resident.held_bytes().saturating_sub(faults * page);
                }
                could_be += (faults * page).min(member.shared_discount);
            }
            could_be += member.held_bytes();
        }
        if stale && (now_ms >= self.next_ms || exact_above.is_some_and(|limit| could_be > limit)) {
            let started = Instant::now();
            measure(members, &sharers);
            self.next_ms = now_ms + (started.elapsed() * 20).as_millis() as u64;
            self.measured = sharers;
        }
    }
}

/// Forks that still run their parent's program, those parents, and users of shared memory. Sorted.
fn sharers(members: &BTreeMap<u32, Member>) -> Vec<u32> {
    let alive = || members.values().filter(|member| member.is_alive());
    let forks = alive().filter(|member| member.forked_without_exec && member.resident.held_bytes() >= LEAST_BYTES);
    let mut sharers: Vec<u32> = forks.flat_map(|fork| [Some(fork.pid), fork.parent]).flatten().collect();
    sharers.extend(alive().filter(|member| member.resident.shared_bytes >= LEAST_BYTES).map(|member| member.pid));
    sharers.retain(|pid| members.get(pid).is_some_and(Member::is_alive));
    sharers.sort_unstable();
    sharers.dedup();
    if sharers.len() < 2 { Vec::new() } else { sharers }
}

fn measure(members: &mut BTreeMap<u32, Member>, sharers: &[u32]) {
    let before: u64 = sharers.iter().filter_map(|pid| members.get(pid)).map(Member::held_bytes).sum();
    let shares: Vec<Option<u64>> = sharers.iter().map(|pid| process::proportional_bytes(*pid)).collect();
    // If one ended meanwhile, those read after it have inherited its share, and the sum is too high.
    let one_ended =
        shares.contains(&None) || sharers.iter().any(|pid| process::stat(*pid).is_none_or(|stat| stat.vsize == 0));
    if one_ended && shares.iter().flatten().sum::<u64>() > before {
        return;
    }
    for (pid, share) in sharers.iter().zip(shares) {
        let has_parent = members.get(pid).and_then(|member| members.get(&member.parent?)).is_some_and(Member::is_alive);
        let Some((member, share)) = members.get_mut(pid).zip(share) else { continue };
        let held = member.resident.held_bytes();
        // Between vfork and exec a child borrows its parent's memory, and both report all of it as their own.
        // After the exec it has next to nothing, and its RSS from a moment before is void.
        let borrows =
            member.forked_without_exec && has_parent && member.counters.faults < FEW_FAULTS && share > held / 10 * 9;
        member.shared_discount = if borrows { held } else { held.saturating_sub(share) };
        member.faults_at_discount = Some(member.counters.faults);
    }
}
