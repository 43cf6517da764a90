//! Follows a memory cgroup and its ancestors: use against each limit, and the OOM kill counter.

use super::Ownership;
use super::timeline::RecentHigh;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use whykilled_diagnosis::evidence::{CgroupLevel, CounterRise, Evidence, MemoryCgroup, OomKills};
use whykilled_diagnosis::gap;
use whykilled_diagnosis::text::Text;
use whykilled_observe::kernel::{self, CgroupDir, MemoryEvents, MemoryUsage, Place, Version};

/// Limits can be changed while a pod runs.
const REREAD_LIMITS_MS: u64 = 5000;

struct Level {
    cgroup: CgroupDir,
    limit: Option<u64>,
    events_before: MemoryEvents,
    /// The latest that could be read: a container's cgroup is removed soon after it dies.
    events: MemoryEvents,
    peak: Option<u64>,
}

/// Use against the limit that has the least room left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Headroom {
    /// That limit.
    pub limit_bytes: u64,
    /// What counts against it and cannot be reclaimed.
    pub held_bytes: u64,
    /// What can still be allocated, swap included.
    pub room_bytes: u64,
    /// Whether the limit is on a cgroup above the run's own.
    pub is_ancestors: bool,
}

pub(super) struct MemoryWatch {
    /// The innermost cgroup that has the controller, then its ancestors.
    levels: Vec<Level>,
    ownership: Ownership,
    /// Where version 1 tells of a tighter limit on an ancestor that cannot be seen.
    hidden_limit: Option<u64>,
    limits_read_ms: Option<u64>,
    has_swap: bool,
    /// `None` if no counter can be read. Without one in a cgroup, that of the whole machine serves.
    kills: Option<Kills>,
    stall_before_ms: Option<u64>,
    /// `memory.events`, which wakes `poll` when it changes.
    alarm: Option<OwnedFd>,
    pub usage: Option<MemoryUsage>,
    pub recent: RecentHigh<Option<MemoryUsage>>,
    least_tmpfs_bytes: u64,
    most_cache_bytes: u64,
}

struct Kills {
    in_cgroup: bool,
    count: u64,
    read_ms: u64,
    total: u64,
    rises: Vec<CounterRise>,
}

fn machine_kills() -> Option<u64> {
    kernel::field(&kernel::read_text("/proc/vmstat")?, "oom_kill")
}

impl MemoryWatch {
    /// Takes the baseline. It is on the path to every spawn, so it reads only what a quick death could change.
    pub fn new(place: Option<&Place>, mut ownership: Ownership) -> MemoryWatch {
        let mut cgroups = place.map(Place::open_levels).unwrap_or_default();
        // On version 2 a cgroup may lack the controller, and its memory is then its parent's.
        let counted = cgroups.iter().enumerate().find_map(|(depth, cgroup)| Some((depth, cgroup.oom_kills()?)));
        if let Some((depth @ 1.., _)) = counted.filter(|_| place.is_some_and(|place| place.version == Version::Two)) {
            cgroups.drain(..depth);
            ownership = Ownership::Shared;
        }
        let own_count = counted
            .filter(|(depth, _)| *depth == 0 || cgroups.first().is_some_and(|cgroup| cgroup.version == Version::Two));
        let kills = own_count.map(|(_, count)| (true, count)).or_else(|| Some((false, machine_kills()?)));
        let level = |cgroup: CgroupDir| {
            let limit = cgroup.memory_limit().flatten();
            let events = if limit.is_some() { cgroup.memory_events() } else { MemoryEvents::default() };
            Level { cgroup, limit, events_before: events, events, peak: None }
        };
        let levels: Vec<Level> = cgroups.into_iter().map(level).collect();
        MemoryWatch {
            levels,
            ownership: if own_count.is_some() { ownership } else { Ownership::Shared },
            hidden_limit: None,
            limits_read_ms: None,
            has_swap: false,
            kills: kills.map(|(in_cgroup, count)| Kills { in_cgroup, count, read_ms: 0, total: 0, rises: Vec::new() }),
            stall_before_ms: None,
            alarm: None,
            usage: None,
            recent: RecentHigh::default(),
            least_tmpfs_bytes: u64::MAX,
            most_cache_bytes: 0,
        }
    }

    pub fn own(&self) -> Option<&CgroupDir> {
        self.levels.first().map(|level| &level.cgroup)
    }

    pub fn is_exclusive(&self) -> bool {
        matches!(self.ownership, Ownership::Exclusive | Ownership::Created)
    }

    /// How much of `usage` is the run's, where the cgroup shows more than its processes do.
    pub fn whole_share(&self, usage: MemoryUsage, in_processes: impl Fn() -> u64) -> u64 {
        match (self.ownership, usage.tmpfs_bytes.saturating_sub(self.least_tmpfs_bytes)) {
            (Ownership::Exclusive | Ownership::Created, _) => usage.held_bytes,
            (Ownership::Foremost, files @ 1..) => in_processes().saturating_add(files).min(usage.held_bytes),
            _ => 0,
        }
    }

    pub fn has_limit(&self) -> bool {
        self.hidden_limit.is_some() || self.levels.iter().any(|level| level.limit.is_some())
    }

    pub fn alarm(&self) -> Option<BorrowedFd<'_>> {
        self.alarm.as_ref().map(AsFd::as_fd)
    }

    /// Reading the file rearms it. Once the cgroup is removed it would wake `poll` for ever, so it is closed.
    pub fn silence_alarm(&mut self) {
        self.alarm.take_if(|alarm| rustix::io::pread(&*alarm, &mut [0; 256], 0).is_err());
    }

    fn read_limits(&mut self, now_ms: u64) {
        if self.limits_read_ms.is_some_and(|read| now_ms < read + REREAD_LIMITS_MS) {
            return;
        }
        if self.limits_read_ms.replace(now_ms).is_none() {
            self.stall_before_ms = self.own().and_then(CgroupDir::memory_stall_ms);
            self.alarm = self.own().and_then(|own| own.open_file("memory.events"));
            self.silence_alarm();
        }
        for level in &mut self.levels {
            let limit = level.cgroup.memory_limit().unwrap_or(level.limit);
            if level.limit.is_none() && limit.is_some() {
                level.events_before = level.cgroup.memory_events();
            }
            level.limit = limit;
        }
        let visible = self.levels.iter().filter_map(|level| level.limit).min();
        self.hidden_limit = self
            .own()
            .and_then(CgroupDir::inherited_memory_limit)
            .filter(|limit| visible.is_none_or(|visible| *limit < visible));
        self.has_swap = self.has_limit() && kernel::machine_memory("SwapTotal") > Some(0);
    }

    /// Reads the use of each limited level. Without a limit or a cgroup of our own there is nothing to learn.
    pub fn read_usage(&mut self, now_ms: u64) -> Option<Headroom> {
        self.read_limits(now_ms);
        if !self.has_limit() && !self.is_exclusive() {
            return None;
        }
        let usage = self.own()?.memory_usage()?;
        self.usage = Some(usage);
        self.least_tmpfs_bytes = self.least_tmpfs_bytes.min(usage.tmpfs_bytes);
        self.most_cache_bytes = self.most_cache_bytes.max(usage.cache_bytes);
        let swap_free = if self.has_swap { kernel::machine_memory("SwapFree").unwrap_or(0) } else { 0 };
        let swap = if swap_free > 0 {
            self.levels.iter().filter_map(|level| level.cgroup.swap_allowance()).fold(swap_free, u64::min)
        } else {
            0
        };
        let headroom = |limit_bytes: u64, held_bytes: u64, is_ancestors: bool| Headroom {
            limit_bytes,
            held_bytes,
            room_bytes: limit_bytes.saturating_sub(held_bytes).saturating_add(swap),
            is_ancestors,
        };
        let visible = self.levels.iter().enumerate().filter_map(|(depth, level)| {
            let limit = level.limit?;
            Some(headroom(limit, if depth == 0 { usage } else { level.cgroup.memory_usage()? }.held_bytes, depth > 0))
        });
        visible
            .chain(self.hidden_limit.map(|limit| headroom(limit, usage.held_bytes, true)))
            .min_by_key(|each| each.room_bytes)
    }

    /// Reads the kill counter. If it rose, returns the time of the reading before.
    pub fn read_kills(&mut self, now_ms: u64) -> Option<u64> {
        let own = self.levels.first().map(|level| &level.cgroup);
        let kills = self.kills.as_mut()?;
        let count = if kills.in_cgroup { own?.oom_kills() } else { machine_kills() }?;
        let after_ms = std::mem::replace(&mut kills.read_ms, now_ms);
        let rise = count.saturating_sub(std::mem::replace(&mut kills.count, count));
        if rise == 0 {
            return None;
        }
        kills.total += rise;
        kills.rises.push(CounterRise { after_ms, by_ms: now_ms, count: rise });
        kills.rises.drain(..kills.rises.len().saturating_sub(32));
        self.read_events();
        Some(after_ms)
    }

    pub fn count_from_zero(&mut self) {
        if let Some(kills) = self.kills.as_mut().filter(|kills| kills.in_cgroup) {
            kills.count = 0;
        }
        if let Some(MemoryEvents { limit_hits, ooms }) = self.levels.first_mut().map(|own| &mut own.events_before) {
            (*limit_hits, *ooms) = (limit_hits.and(Some(0)), ooms.and(Some(0)));
        }
    }

    pub fn forget_kills(&mut self, by_ms: u64) {
        let Some(kills) = &mut self.kills else { return };
        kills.rises.retain(|rise| rise.by_ms > by_ms);
        kills.total = kills.rises.iter().map(|rise| rise.count).sum();
        if kills.total == 0 {
            self.levels.iter_mut().for_each(|level| level.events_before = level.events);
        }
    }

    pub fn total_kills(&self) -> u64 {
        self.kills.as_ref().map_or(0, |kills| kills.total)
    }

    pub fn stall_ms(&self) -> Option<u64> {
        Some(self.own()?.memory_stall_ms()?.saturating_sub(self.stall_before_ms?))
    }

    fn read_events(&mut self) {
        for level in &mut self.levels {
            level.peak = level.cgroup.memory_peak().or(level.peak);
            if let Some(events) =
                level.limit.map(|_| level.cgroup.memory_events()).filter(|events| events.limit_hits.is_some())
            {
                level.events = events;
            }
        }
    }

    /// `at_end` is the use when last seen, or when a kill struck.
    pub fn add_evidence(&mut self, evidence: &mut Evidence, at_end: Option<MemoryUsage>, now_ms: u64) {
        self.read_limits(now_ms);
        self.read_events();
        let file = self.own().map_or("memory.events", CgroupDir::oom_kills_file);
        evidence.oom_kills = self.kills.as_ref().map(|kills| OomKills {
            counter: format!("{} oom_kill", if kills.in_cgroup { file } else { "/proc/vmstat" }).into(),
            total: kills.total,
            rises: kills.rises.clone(),
        });
        let is_root = self.own().is_some_and(CgroupDir::is_machine_root);
        match &self.kills {
            None => evidence
                .gaps
                .push(gap(file, "no OOM kill counter could be read, so a SIGKILL cannot be told from an OOM kill")),
            Some(kills) if !kills.in_cgroup && !is_root => {
                evidence.gaps.push(gap(file, "not readable, so OOM kills were counted for the whole machine"));
            }
            Some(_) => {}
        }
        let Some(own) = self.levels.first() else {
            evidence.gaps.push(gap("/sys/fs/cgroup", "no memory cgroup can be seen, so its limit is not known"));
            return;
        };
        if own.cgroup.memory_limit().is_none() && own.limit.is_none() && !is_root {
            evidence
                .gaps
                .push(gap(own.cgroup.memory_limit_file(), "missing or unreadable, so the memory limit is not known"));
        }
        let rise = |before: Option<u64>, after: Option<u64>| Some(after?.saturating_sub(before?));
        let levels = self.levels.iter().map(|level| CgroupLevel {
            path: Text::line(&level.cgroup.path.to_string_lossy()),
            limit_bytes: level.limit,
            peak_bytes: level.peak,
            ooms: rise(level.events_before.ooms, level.events.ooms),
            limit_hits: rise(level.events_before.limit_hits, level.events.limit_hits),
            ..CgroupLevel::default()
        });
        let hidden = self.hidden_limit.map(|limit| CgroupLevel {
            path: "(not visible)".into(),
            limit_bytes: Some(limit),
            ..CgroupLevel::default()
        });
        evidence.cgroup = Some(MemoryCgroup {
            version: if own.cgroup.version == Version::One { 1 } else { 2 },
            created: self.ownership == Ownership::Created,
            exclusive: self.is_exclusive(),
            kills_group: self.levels.iter().any(|level| level.cgroup.kills_group()),
            sees_root: self.levels.last().is_some_and(|level| level.cgroup.is_machine_root()),
            levels: levels.chain(hidden).collect(),
            held_bytes: at_end.map(|usage| usage.held_bytes),
            held_after_bytes: self.usage.map(|usage| usage.held_bytes),
            tmpfs_bytes: at_end.map(|usage| usage.tmpfs_bytes),
            stall_ratio: self
                .stall_ms()
                .filter(|_| now_ms > 0)
                .map(|stalled| (stalled as f64 / now_ms as f64).min(1.0)),
            ..MemoryCgroup::default()
        });
        if self.ownership == Ownership::Created {
            // The peak includes cache, of which only samples are known, so it is trusted while that is small.
            let peak = own.peak.filter(|peak| self.most_cache_bytes <= peak / 10);
            evidence.memory.cgroup_peak_bytes = peak.map(|peak| peak - self.most_cache_bytes);
        }
    }
}
