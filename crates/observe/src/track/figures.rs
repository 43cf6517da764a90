//! The run's figures over time: its peak, who held what when a kill struck, its CPU time and its rates.

use super::memory::MemoryWatch;
use super::memory_holders::HeldAtStop;
use super::pace::{Change, Pace};
use super::timeline::{RecentHigh, Timeline};
use super::{Member, Ownership, Reaped, Tree};
use crate::snapshot::{MemoryUsage, ResourcePressure, Throttling};
use std::cmp::Reverse;
use whykilled_diagnosis::evidence::{Activity, Ending, Evidence, Holder, Sample, Stall, Wait};
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::units::MIB;

/// Rates are measured over one to two of these.
const MARK_MS: u64 = 400;
/// Memory that moves by less between two samples only creeps.
const MARKED_BYTES: u64 = 4 * MIB;

/// The cgroup's counters at one moment, counted from the first sample.
#[derive(Clone, Copy, Default)]
struct Mark {
    at_ms: u64,
    throttling: Option<Throttling>,
    stall_ms: Option<u64>,
}

/// The cgroup's use, and what it has in swap.
type Use = Option<(MemoryUsage, Option<u64>)>;

#[derive(Default)]
pub(super) struct Figures {
    /// The highest totals of user and system time so far.
    pub cpu_ms: (u64, u64),
    /// The same of the processes that the driver has reaped.
    reaped_ms: (u64, u64),
    timeline: Timeline,
    peak: (u64, Vec<Holder>),
    /// The peak with what only the cgroup shows, such as files on tmpfs.
    whole_peak_bytes: u64,
    with_mapped_peak_bytes: u64,
    recent_holders: RecentHigh<Vec<Holder>>,
    recent_use: RecentHigh<Use>,
    /// How things stood when an OOM kill or a guard last struck.
    struck: Option<(Vec<Holder>, Use)>,
    held_at_stop: Option<HeldAtStop>,
    least_tmpfs_bytes: Option<u64>,
    most_cache_bytes: u64,
    /// The counters as the first sample read them.
    origin: Option<Mark>,
    latest: Mark,
    /// The two latest marks, the older first.
    marks: [Mark; 2],
}

impl Figures {
    /// Takes note of a glance.
    pub fn note_usage(&mut self, memory: &MemoryWatch, tree: &Tree, now_ms: u64) {
        let Some(usage) = memory.usage else { return };
        self.recent_use.offer(usage.held_bytes + memory.swapped_bytes.unwrap_or(0), now_ms, || {
            Some((usage, memory.swapped_bytes))
        });
        self.most_cache_bytes = self.most_cache_bytes.max(usage.cache_bytes);
        let least_tmpfs_bytes =
            self.least_tmpfs_bytes.insert(self.least_tmpfs_bytes.unwrap_or(u64::MAX).min(usage.tmpfs_bytes));
        let whole = match (memory.ownership, usage.tmpfs_bytes - *least_tmpfs_bytes) {
            (Ownership::Exclusive | Ownership::Created, _) => usage.held_bytes,
            (Ownership::Foremost, files @ 1..) => {
                // A memfd is among the files.
                let in_processes: u64 = tree.alive().map(|member| member.held_bytes() - member.memfd_bytes).sum();
                in_processes.saturating_add(files).min(usage.held_bytes)
            }
            _ => 0,
        };
        self.whole_peak_bytes = self.whole_peak_bytes.max(whole);
    }

    /// Keeps who holds the memory now, for the report of a kill that is about to change it.
    pub fn note_strike(&mut self) {
        self.struck = Some((self.recent_holders.value.clone(), self.recent_use.value));
    }

    /// The same for a stop by a guard, which does not wait for a sample.
    pub fn note_stop(&mut self, tree: &Tree, now_ms: u64) {
        self.note_holders(tree, now_ms);
        self.note_strike();
        self.held_at_stop = Some(HeldAtStop::new(tree, now_ms));
    }

    fn correct_names_at_stop(&mut self, tree: &Tree) {
        let Some(held) = &mut self.held_at_stop else { return };
        let before = held.holders();
        held.learn_names(tree);
        let holders = held.holders();
        if holders == before {
            return;
        }
        let struck = self.struck.as_mut().map(|(holders, _)| holders);
        let kept = [&mut self.peak.1, &mut self.recent_holders.value].into_iter().chain(struck);
        kept.filter(|kept| **kept == before).for_each(|kept| kept.clone_from(&holders));
        if let Some(sample) = self.timeline.samples.pop_if(|sample| sample.at_ms == held.at_ms) {
            self.timeline.push(sample, &holders);
        }
    }

    pub fn holders_at_strike(&self) -> Vec<Holder> {
        self.struck.as_ref().map(|(holders, _)| holders.clone()).unwrap_or_default()
    }

    pub fn forget_strike(&mut self) {
        (self.struck, self.held_at_stop) = (None, None);
    }

    pub fn note_reaped(&mut self, reaped: &Reaped) {
        self.reaped_ms = (self.reaped_ms.0 + reaped.user_ms, self.reaped_ms.1 + reaped.system_ms);
    }

    fn total_cpu_ms(&self, tree: &Tree) -> (u64, u64) {
        let (user, system) = tree.cpu_ms();
        (self.cpu_ms.0.max(user + self.reaped_ms.0), self.cpu_ms.1.max(system + self.reaped_ms.1))
    }

    fn sampled_bytes(&self) -> u64 {
        self.timeline.samples.last().map_or(0, |sample| sample.bytes)
    }

    /// Makes a sample due if the tree has moved far towards its budget since the last.
    pub fn hurry_if_moved(&self, tree: &Tree, budget_bytes: u64, pace: &mut Pace, now_ms: u64) {
        if tree.held_bytes().abs_diff(self.sampled_bytes()) > (budget_bytes / 16).max(MIB) {
            pace.hurry(now_ms, 0);
        }
    }

    /// Adds what the tree holds now to the timeline.
    pub fn note_holders(&mut self, tree: &Tree, now_ms: u64) {
        let (bytes, holders) = (tree.held_bytes(), tree.holders());
        if bytes > 0 {
            let counters = self.latest.throttling.map(|counters| (counters.periods, counters.throttled_periods));
            let ((periods, throttled_periods), cpu_ms) = (counters.unzip(), self.cpu_ms.0 + self.cpu_ms.1);
            let sample = Sample { at_ms: now_ms, bytes, by_name: Vec::new(), cpu_ms, periods, throttled_periods };
            self.timeline.push(sample, &holders);
        }
        if bytes > self.peak.0 {
            self.peak = (bytes, holders.clone());
        }
        self.recent_holders.offer(bytes, now_ms, || holders);
    }

    /// Ends a sample, and says how far memory has moved.
    pub fn note_sample(&mut self, tree: &mut Tree, pressure: &ResourcePressure, now_ms: u64) -> Change {
        let origin = *self.origin.get_or_insert(Mark {
            at_ms: now_ms,
            throttling: pressure.throttling,
            stall_ms: pressure.stall_ms,
        });
        // A container's cgroup is removed soon after it dies, and then the last figures stand.
        self.latest = Mark {
            at_ms: now_ms,
            throttling: pressure
                .throttling
                .map(|now| now.since(origin.throttling.unwrap_or_default()))
                .or(self.latest.throttling),
            stall_ms: pressure
                .stall_ms
                .zip(origin.stall_ms)
                .map(|(now, then)| now.saturating_sub(then))
                .or(self.latest.stall_ms),
        };
        if now_ms >= self.marks[1].at_ms + MARK_MS {
            self.marks = [self.marks[1], self.latest];
            tree.mark();
        }
        self.cpu_ms = self.total_cpu_ms(tree);
        self.correct_names_at_stop(tree);
        let (before, bytes) = (self.sampled_bytes(), tree.held_bytes());
        self.note_holders(tree, now_ms);
        self.with_mapped_peak_bytes = self.with_mapped_peak_bytes.max(bytes + tree.mapped_in_use_bytes());
        let has_moved = bytes.abs_diff(before) > (before / 100).max(MIB / 2);
        match (has_moved, std::mem::take(&mut tree.is_active)) {
            (true, _) if bytes.abs_diff(before) >= MARKED_BYTES => Change::Marked,
            (true, _) => Change::Creep,
            (false, true) => Change::Work,
            (false, false) => Change::None,
        }
    }

    /// A rise since the older mark, for each millisecond.
    fn rate(&self, rise: u64, now_ms: u64) -> f64 {
        rise as f64 / now_ms.saturating_sub(self.marks[0].at_ms).max(1) as f64
    }

    fn cores(&self, member: &Member, now_ms: u64) -> f64 {
        let (now, then) = (member.counters, member.marks[0]);
        // A stream of children too short-lived to be seen shows as time that their parent collects.
        let children = self.rate(now.children_ms().saturating_sub(then.children_ms()), now_ms).min(0.5);
        self.rate(now.own_ms().saturating_sub(then.own_ms()), now_ms) + children
    }

    /// The processes that matter most to a stall, the busiest first.
    pub fn busiest(&self, tree: &Tree, now_ms: u64) -> Vec<u32> {
        let mut members: Vec<&Member> = tree.alive().collect();
        members.sort_by_key(|member| {
            Reverse(((self.cores(member, now_ms) * 20.0) as u64, member.first_seen_ms, member.pid))
        });
        members.iter().take(32).map(|member| member.pid).collect()
    }

    /// What the processes are doing, as of the last sample.
    pub fn stall(&self, tree: &Tree, waits: &[(u32, Wait, Option<String>)], now_ms: u64) -> Stall {
        let [since, _] = self.marks;
        let activity = |(pid, wait, target): &(u32, Wait, Option<String>)| {
            let member = tree.member(*pid)?;
            let major_faults = member.counters.major_faults.saturating_sub(member.marks[0].major_faults);
            Some(Activity {
                pid: *pid,
                name: Text::line(member.name()),
                cores: self.cores(member, now_ms),
                major_faults_per_second: self.rate(major_faults, now_ms) * 1000.0,
                wait: *wait,
                target: target.as_ref().map(|target| Text::line(target).cut(200)),
            })
        };
        let throttling = self.latest.throttling.map(|now| now.since(since.throttling.unwrap_or_default()));
        let throttling = throttling.filter(|counters| counters.periods >= 3);
        let stalled_ms = self.latest.stall_ms.map(|stalled| stalled.saturating_sub(since.stall_ms.unwrap_or(0)));
        Stall {
            quiet_ms: None,
            window_ms: now_ms.saturating_sub(since.at_ms).max(1),
            throttled_ratio: throttling.map(|counters| counters.throttled_periods as f64 / counters.periods as f64),
            memory_stall_ratio: stalled_ms.map(|stalled| self.rate(stalled, now_ms).min(1.0)),
            activities: waits.iter().filter_map(activity).collect(),
        }
    }

    /// Adds memory and CPU. The ending, the stop, the processes and the cgroup must be there already.
    pub fn add_evidence(&self, evidence: &mut Evidence, tree: &Tree, now_ms: u64) {
        let has_ended = !matches!(evidence.ending, Ending::Running | Ending::CutOff);
        let struck = self.struck.clone().filter(|_| has_ended || evidence.stop.is_some());
        let (holders, at_end) = struck.unwrap_or_else(|| (self.recent_holders.value.clone(), self.recent_use.value));
        let positive = |bytes: u64| (bytes > 0).then_some(bytes);
        let memory = &mut evidence.memory;
        memory.sampled_peak_bytes = positive(self.peak.0.max(self.whole_peak_bytes));
        memory.with_mapped_peak_bytes = positive(self.with_mapped_peak_bytes);
        memory.high_water_bytes = positive(tree.high_water_bytes);
        memory.largest_rss_bytes = positive(tree.largest_rss_bytes);
        (memory.at_peak, memory.at_end) = (self.peak.1.clone(), holders);
        (memory.series, memory.timeline) = (self.timeline.series.clone(), self.timeline.samples.clone());
        if let Some(cgroup) = &mut evidence.cgroup {
            cgroup.held_bytes = at_end.map(|(usage, _)| usage.held_bytes);
            cgroup.tmpfs_bytes = at_end.map(|(usage, _)| usage.tmpfs_bytes);
            cgroup.swapped_bytes = at_end.and_then(|(_, swapped)| positive(swapped?));
            let stalled_ms = self.latest.stall_ms.filter(|_| now_ms > 0);
            cgroup.stall_ratio = stalled_ms.map(|stalled| (stalled as f64 / now_ms as f64).min(1.0));
            // The peak includes cache, of which only samples are known, so it is trusted while that is small.
            let peak = cgroup.levels.first().and_then(|own| own.peak_bytes).filter(|_| cgroup.created);
            let peak = peak.filter(|peak| self.most_cache_bytes <= peak / 10);
            memory.cgroup_peak_bytes = peak.map(|peak| peak - self.most_cache_bytes);
        }
        let cpu = &mut evidence.cpu;
        (cpu.user_ms, cpu.system_ms) = (!evidence.processes.is_empty()).then(|| self.total_cpu_ms(tree)).unzip();
        cpu.periods = self.latest.throttling.map(|counters| counters.periods);
        cpu.throttled_periods = self.latest.throttling.map(|counters| counters.throttled_periods);
        cpu.throttled_ms = self.latest.throttling.map(|counters| counters.throttled_ms);
    }
}
