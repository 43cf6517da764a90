//! Watches a set of processes and their cgroup, and turns what it saw into evidence.
//!
//! It neither starts, signals nor waits for anything, so the wrapper, the library and the sidecar share it.

mod ceilings;
mod discovery;
mod disks;
mod kernel_log;
mod member;
mod memory_watch;
mod neighbours;
mod sharing;
mod timeline;
mod tree;
mod waiting;

pub use discovery::{Discovery, Newcomer};
pub use kernel_log::{has_machine_pids, open_kernel_log};
pub use member::Member;
pub use memory_watch::Headroom;
pub use tree::Tree;

use ceilings::Ceilings;
use disks::Disks;
use kernel_log::KernelLogWatch;
use memory_watch::MemoryWatch;
use neighbours::Neighbours;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::Instant;
use timeline::{RecentHigh, Timeline};
use whykilled_diagnosis::evidence::{Activity, Ending, Evidence, Holder, MountRole, Sample, Stall};
use whykilled_diagnosis::text::{KnownSecrets, Text};
use whykilled_diagnosis::{gap, units};
use whykilled_observe::kernel::{self, CgroupPaths, MemoryUsage, Throttling};

/// Rates are measured over one to two of these.
const MARK_MS: u64 = 400;
/// Memory that moves by less between two samples only creeps.
const MARKED_BYTES: u64 = 4 * units::MIB;

/// Who else is in the memory cgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// Others may be.
    Shared,
    /// Others may be, even around an entrypoint: `kubectl exec` and probes come and go unseen.
    /// Files that appear on tmpfs are taken for the run's.
    Foremost,
    /// Nobody.
    Exclusive,
    /// Nobody, and it was made for this run.
    Created,
}

/// How much a sample differs from the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Nothing of note.
    None,
    /// The same processes, whose memory moved by little.
    Creep,
    /// A process came, went or was killed, or memory moved by much.
    Marked,
}

/// The cgroup's counters at one moment.
#[derive(Clone, Copy, Default)]
struct Mark {
    at_ms: u64,
    throttling: Throttling,
    stall_ms: u64,
}

/// The watcher of one run or one container.
pub struct Observer {
    /// The processes. The caller adds them.
    pub tree: Tree,
    /// Use against the nearest limit, as of the last glance.
    pub headroom: Option<Headroom>,
    /// Above this total, shared pages are measured exactly whatever that costs.
    pub exact_above: Option<u64>,
    started: Instant,
    memory: MemoryWatch,
    ceilings: Ceilings,
    neighbours: Neighbours,
    disks: Disks,
    kernel_log: Option<KernelLogWatch>,
    timeline: Timeline,
    peak: (u64, Vec<Holder>),
    /// The same with what only the cgroup shows, such as files on tmpfs.
    whole_peak_bytes: u64,
    recent: RecentHigh<Vec<Holder>>,
    /// How things stood when an OOM kill or a guard last struck.
    struck: Option<(Vec<Holder>, Option<MemoryUsage>)>,
    /// User and system time of processes that the caller reaped, and the highest totals so far.
    reaped_ms: (u64, u64),
    cpu_ms: (u64, u64),
    /// The two latest marks, the older first.
    marks: [Mark; 2],
}

impl Observer {
    /// Takes the baseline of the counters and starts the clock. At most `most_pidfds` descriptors go to processes.
    pub fn new(paths: &CgroupPaths, ownership: Ownership, most_pidfds: usize) -> Observer {
        Observer {
            tree: Tree::new(most_pidfds),
            headroom: None,
            exact_above: None,
            memory: MemoryWatch::new(paths.memory.as_ref(), ownership),
            ceilings: Ceilings::new(paths),
            neighbours: Neighbours::default(),
            disks: Disks::default(),
            kernel_log: KernelLogWatch::new(),
            timeline: Timeline::default(),
            peak: (0, Vec::new()),
            whole_peak_bytes: 0,
            recent: RecentHigh::default(),
            struck: None,
            reaped_ms: (0, 0),
            cpu_ms: (0, 0),
            marks: [Mark::default(); 2],
            started: Instant::now(),
        }
    }

    /// The time since the baseline.
    pub fn now_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    /// A descriptor that `poll` reports with `POLLPRI` when the cgroup's memory counters change.
    pub fn alarm(&self) -> Option<BorrowedFd<'_>> {
        self.memory.alarm()
    }

    /// Must be called after the alarm has fired.
    pub fn silence_alarm(&mut self) {
        self.memory.silence_alarm();
    }

    /// Follows the free space of `/dev/shm`, and of the temporary directory of each process.
    pub fn watch_disks(&mut self, temporary: &Path) {
        self.disks.watch(MountRole::Temporary, temporary);
        self.disks.watch(MountRole::SharedMemory, Path::new("/dev/shm"));
    }

    /// The cheap look: the cgroup's use and its kill counter. Returns whether that counter rose.
    pub fn glance(&mut self) -> bool {
        let now_ms = self.now_ms();
        self.headroom = self.memory.read_usage(now_ms);
        // The counter is read last, so that a figure from after a kill never replaces the one from before.
        let rose = self.check_kills();
        if let Some(usage) = self.memory.usage {
            self.memory.recent.offer(usage.held_bytes, now_ms, || Some(usage));
            let whole = self.memory.whole_share(usage, || self.tree.held_bytes());
            self.whole_peak_bytes = self.whole_peak_bytes.max(whole);
        }
        rose
    }

    /// Reads only the kill counter, and returns whether it rose.
    pub fn check_kills(&mut self) -> bool {
        let Some(after_ms) = self.memory.read_kills(self.now_ms()) else { return false };
        self.tree.mark_suspects(after_ms);
        self.note_strike();
        true
    }

    /// How far the kill counter has risen since the baseline.
    pub fn oom_kills(&self) -> u64 {
        self.memory.total_kills()
    }

    /// Makes the baseline zero, for a cgroup that is new and was found a moment after its first process started.
    pub fn count_from_zero(&mut self) {
        self.memory.count_from_zero();
    }

    /// Drops the kills that were counted by `by_ms`, so that they are not taken to explain a later death.
    pub fn forget_kills(&mut self, by_ms: u64) {
        self.memory.forget_kills(by_ms);
        if self.oom_kills() == 0 {
            self.struck = None;
        }
    }

    /// What the whole cgroup held at the last glance, if nothing else runs in it.
    pub fn cgroup_held_bytes(&self) -> Option<u64> {
        self.memory.usage.filter(|_| self.memory.is_exclusive()).map(|usage| usage.held_bytes)
    }

    /// The CPU time of the processes, as of the last sample.
    pub fn cpu_used_ms(&self) -> u64 {
        self.cpu_ms.0 + self.cpu_ms.1
    }

    /// Files on tmpfs in the cgroup, as of the last glance.
    pub fn tmpfs_bytes(&self) -> u64 {
        self.memory.usage.map_or(0, |usage| usage.tmpfs_bytes)
    }

    /// Keeps who holds the memory now, for the report of a kill that is about to change it.
    pub fn note_strike(&mut self) {
        self.struck = Some((self.recent.value.clone(), self.memory.recent.value));
    }

    /// The full look: every process.
    pub fn sample(&mut self) -> Change {
        let now_ms = self.now_ms();
        let changes = self.tree.changes;
        self.tree.refresh(now_ms, self.exact_above);
        let killed = self.glance();
        let (bytes, holders) = (self.tree.held_bytes(), self.tree.holders());
        let before = self.timeline.samples.last().map_or(0, |sample| sample.bytes);
        let moved = bytes.abs_diff(before) > (before / 100).max(units::MIB / 2);

        let (others, limit) =
            self.headroom.map_or((0, 0), |headroom| (headroom.held_bytes.saturating_sub(bytes), headroom.limit_bytes));
        match self.memory.own().filter(|_| others > limit / 20 && !self.memory.is_exclusive()) {
            Some(cgroup) => self.neighbours.watch(cgroup, &self.tree, others, limit, self.started),
            None => self.neighbours.check(self.started),
        }
        let (user, system) = self.tree.cpu_ms();
        let before_ms = self.cpu_ms;
        self.cpu_ms = (before_ms.0.max(user + self.reaped_ms.0), before_ms.1.max(system + self.reaped_ms.1));
        if self.cpu_ms != before_ms || moved {
            for directory in self.tree.alive().filter_map(|member| member.identity.settings.tmpdir.as_deref()).take(16)
            {
                self.disks.watch(MountRole::Temporary, Path::new(directory));
            }
            self.disks.sample();
        }
        let throttling = self.ceilings.throttling();
        if now_ms >= self.marks[1].at_ms + MARK_MS {
            let mark = Mark {
                at_ms: now_ms,
                throttling: throttling.unwrap_or_default(),
                stall_ms: self.memory.stall_ms().unwrap_or(0),
            };
            self.marks = [self.marks[1], mark];
            self.tree.mark();
        }
        if bytes > 0 {
            let (periods, throttled_periods) =
                throttling.map(|counters| (counters.periods, counters.throttled_periods)).unzip();
            let cpu_ms = self.cpu_ms.0 + self.cpu_ms.1;
            self.timeline.push(
                Sample { at_ms: now_ms, bytes, by_name: Vec::new(), cpu_ms, periods, throttled_periods },
                &holders,
            );
        }
        if bytes > self.peak.0 {
            self.peak = (bytes, holders.clone());
        }
        self.recent.offer(bytes, now_ms, || holders);
        if killed || changes != self.tree.changes || (moved && bytes.abs_diff(before) >= MARKED_BYTES) {
            Change::Marked
        } else if moved {
            Change::Creep
        } else {
            Change::None
        }
    }

    /// Accounts for a child that the caller reaps. `max_rss_bytes` is its `ru_maxrss`, if that is really its own.
    pub fn note_reaped(&mut self, user_ms: u64, system_ms: u64, max_rss_bytes: Option<u64>) {
        self.reaped_ms = (self.reaped_ms.0 + user_ms, self.reaped_ms.1 + system_ms);
        let tree = &mut self.tree;
        if let Some(bytes) = max_rss_bytes.filter(|bytes| *bytes > tree.largest_rss_bytes) {
            tree.largest_rss_bytes = bytes;
            // How much of it was mapped files is not told, so the most that any process had is taken off.
            tree.high_water_bytes = tree.high_water_bytes.max(bytes.saturating_sub(tree.most_file_bytes));
        }
    }

    /// What the processes are doing, as of the last sample. This reads every thread of up to 32 processes.
    pub fn stall(&mut self, quiet_ms: Option<u64>) -> Stall {
        let [since, _] = self.marks;
        let window_ms = self.now_ms().saturating_sub(since.at_ms).max(1);
        let rate = |rise: u64| rise as f64 / window_ms as f64;
        let cores = |member: &Member| {
            // A stream of children too short-lived to be seen shows as time that their parent collects.
            let children = rate(member.counters.children_ms().saturating_sub(member.marks[0].children_ms())).min(0.5);
            rate(member.counters.own_ms().saturating_sub(member.marks[0].own_ms())) + children
        };
        let mut members: Vec<&Member> = self.tree.alive().collect();
        members
            .sort_by_key(|member| std::cmp::Reverse(((cores(member) * 20.0) as u64, member.first_seen_ms, member.pid)));
        let activity = |member: &&Member| {
            let (wait, target) = waiting::waiting(member.pid);
            Activity {
                pid: member.pid,
                name: Text::line(member.name()),
                cores: cores(member),
                major_faults_per_second: rate(
                    member.counters.major_faults.saturating_sub(member.marks[0].major_faults),
                ) * 1000.0,
                wait,
                target: target.map(|target| Text::line(&target).cut(200)),
            }
        };
        let throttling =
            self.ceilings.throttling().map(|now| now.since(since.throttling)).filter(|counters| counters.periods >= 3);
        Stall {
            quiet_ms,
            window_ms,
            throttled_ratio: throttling.map(|counters| counters.throttled_periods as f64 / counters.periods as f64),
            memory_stall_ratio: self
                .memory
                .stall_ms()
                .map(|stalled| rate(stalled.saturating_sub(since.stall_ms)).min(1.0)),
            activities: members.iter().take(32).map(activity).collect(),
        }
    }

    /// Lists the processes worth naming. Secrets in their arguments are added to `secrets`, for the output.
    pub fn add_processes(&self, evidence: &mut Evidence, secrets: &mut KnownSecrets) {
        let wanted = evidence.stop.as_ref().and_then(|stop| stop.largest_pid).or(evidence.pid);
        evidence.processes = self.tree.evidence(wanted, secrets);
    }

    /// Fills in all else that was observed. The caller sets the ending, the stop, the processes and the output first.
    pub fn add_evidence(&mut self, evidence: &mut Evidence) {
        let now_ms = self.now_ms();
        let has_ended = !matches!(evidence.ending, Ending::Running | Ending::CutOff);
        let struck = self.struck.clone().filter(|_| has_ended || evidence.stop.is_some());
        let (holders, usage) = struck.unwrap_or_else(|| (self.recent.value.clone(), self.memory.recent.value));
        evidence.observed_at = Some(whykilled_observe::now().into());
        evidence.elapsed_ms.get_or_insert(now_ms);

        let positive = |bytes: u64| (bytes > 0).then_some(bytes);
        let memory = &mut evidence.memory;
        memory.sampled_peak_bytes = positive(self.peak.0.max(self.whole_peak_bytes));
        memory.high_water_bytes = positive(self.tree.high_water_bytes);
        memory.largest_rss_bytes = positive(self.tree.largest_rss_bytes);
        (memory.at_peak, memory.at_end) = (self.peak.1.clone(), holders);
        (memory.series, memory.timeline) = (self.timeline.series.clone(), self.timeline.samples.clone());
        self.memory.add_evidence(evidence, usage, now_ms);
        if let Some(cgroup) = &mut evidence.cgroup {
            cgroup.neighbours =
                self.neighbours.evidence(|pid| evidence.processes.iter().any(|process| process.pid == pid));
        }

        let (user, system) = self.tree.cpu_ms();
        let was_seen = !evidence.processes.is_empty();
        evidence.cpu.user_ms = was_seen.then_some(self.cpu_ms.0.max(user + self.reaped_ms.0));
        evidence.cpu.system_ms = was_seen.then_some(self.cpu_ms.1.max(system + self.reaped_ms.1));
        self.ceilings.add_evidence(evidence);
        evidence.rlimits = evidence.root().map(|root| root.rlimits.clone()).unwrap_or_default();
        (evidence.leftovers.zombie_count, evidence.leftovers.zombie_parent) = self.tree.most_zombies.clone();
        evidence.host.kubernetes =
            std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() || Path::new("/dev/termination-log").exists();
        if evidence.ending == Ending::CutOff {
            // A checkpoint may be racing with the OOM killer, and the rest is slow.
            return;
        }
        evidence.host.memory_bytes = kernel::machine_memory("MemTotal");
        self.disks.add_evidence(evidence);
        let kills = self.oom_kills();
        match &mut self.kernel_log {
            // Without a kill of ours, the log holds only other people's.
            Some(log) => evidence.kernel_log = (kills > 0 || evidence.oom_kills.is_none()).then(|| log.evidence(kills)),
            None => evidence
                .gaps
                .push(gap("/dev/kmsg", "the kernel log is not readable; it would name the victim of an OOM kill")),
        }
        if evidence.pid.is_some() && !was_seen {
            evidence.gaps.push(gap("/proc", "no process could be read, so memory and descendants were not seen"));
        }
    }

    /// Lists the processes that are still running, after the command has ended.
    pub fn add_leftovers(&self, evidence: &mut Evidence) {
        evidence.leftovers.running_count = self.tree.alive().count() as u32;
        evidence.leftovers.running = self.tree.alive().take(5).map(tree::named).collect();
    }
}
