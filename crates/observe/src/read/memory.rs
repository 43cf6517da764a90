//! Reads a memory cgroup and its ancestors.

use super::other_cgroups::OtherCgroups;
use crate::kernel::{CgroupDir, KeptFile, Machine, Place, Version, field};
use crate::snapshot::{Baseline, Glance, Level, Limits, MemoryEvents, MemoryUsage, Peek};
use std::os::fd::{AsFd, BorrowedFd};

pub(super) struct MemoryCgroups {
    /// The innermost cgroup that has the controller, then its ancestors.
    levels: Vec<OpenLevel>,
    /// The first level's count of kills. On version 2 it wakes `poll` when it changes, until it is read.
    kills: Option<KeptFile>,
    /// Whether the count of the whole machine serves, for lack of that one.
    counts_machine: bool,
    kills_before: u64,
    /// Whether the first level's use is read even if no level has a limit.
    is_always_read: bool,
    has_swap: bool,
    meminfo: Option<KeptFile>,
    pub elsewhere: OtherCgroups,
}

struct OpenLevel {
    cgroup: CgroupDir,
    limit_bytes: Option<u64>,
    stat: Option<KeptFile>,
    current: Option<KeptFile>,
}

impl OpenLevel {
    fn read(&mut self, is_whole: bool) -> Level {
        let cgroup = &self.cgroup;
        let limit = cgroup.memory_limit();
        self.limit_bytes = limit.unwrap_or(self.limit_bytes);
        let is_whole_v2 = is_whole && cgroup.version == Version::Two;
        let high_bytes = is_whole_v2.then(|| cgroup.memory_high()).flatten();
        let has_limit = self.limit_bytes.or(high_bytes).is_some();
        Level {
            is_readable: limit.is_some(),
            limit_bytes: self.limit_bytes,
            high_bytes,
            peak_bytes: is_whole.then(|| cgroup.memory_peak()).flatten(),
            events: if has_limit { cgroup.memory_events() } else { MemoryEvents::default() },
            kills_group: is_whole_v2 && cgroup.kills_group(),
        }
    }

    fn charged_bytes(&mut self) -> Option<u64> {
        self.limit_bytes?;
        self.current =
            self.current.take().or_else(|| self.cgroup.open_file(self.cgroup.memory_use_file()).map(KeptFile));
        self.current.as_ref()?.text()?.trim().parse().ok()
    }

    fn usage(&mut self) -> Option<MemoryUsage> {
        if self.stat.is_none() {
            // This is needed after a kill. Opening a file allocates, and so does its first read.
            self.charged_bytes();
        }
        self.stat = self.stat.take().or_else(|| self.cgroup.open_file("memory.stat").map(KeptFile));
        self.cgroup.usage_in(&self.stat.as_ref()?.text()?)
    }
}

impl MemoryCgroups {
    pub fn open(machine: &Machine, place: Option<Place>, is_exclusive: bool) -> (MemoryCgroups, Baseline) {
        let mut cgroups = place.as_ref().map(Place::open_levels).unwrap_or_default();
        // On version 2 a cgroup may lack the controller, and its memory is then its parent's.
        let may_count = |(depth, cgroup): &(usize, &CgroupDir)| *depth == 0 || cgroup.version == Version::Two;
        let counted = cgroups.iter().enumerate().filter(may_count).find_map(|(depth, cgroup)| {
            let file = KeptFile(cgroup.open_file(cgroup.oom_kills_file())?);
            let text = file.text()?;
            Some((depth, file, field(&text, "oom_kill")?, field(&text, "oom")))
        });
        let (skipped, kills, count, subtree_ooms) = match counted {
            Some((depth, file, count, ooms)) => (depth, Some(file), Some(count), ooms),
            None => (0, None, machine.oom_kills(), None),
        };
        let mut levels: Vec<OpenLevel> = cgroups
            .drain(skipped..)
            .map(|cgroup| OpenLevel { cgroup, limit_bytes: None, stat: None, current: None })
            .collect();
        let read_levels = levels.iter_mut().map(|level| level.read(false)).collect();
        let own = levels.first().map(|level| &level.cgroup);
        let baseline = Baseline {
            version: own.map(|own| if own.version == Version::One { 1 } else { 2 }),
            paths: levels.iter().map(|level| level.cgroup.path.to_string_lossy().into_owned()).collect(),
            is_ancestors: skipped > 0,
            limit_file: own.map_or("memory.max", CgroupDir::memory_limit_file).to_owned(),
            kills_file: own.map_or("memory.events", CgroupDir::oom_kills_file).to_owned(),
            counts_own_kills: kills.is_some(),
            kills: count,
            limits: Limits { levels: read_levels, subtree_ooms, ..Limits::default() },
            ..Baseline::default()
        };
        let cgroups = MemoryCgroups {
            elsewhere: OtherCgroups::new(place, own.filter(|_| kills.is_some()).map(|own| own.path.clone())),
            levels,
            counts_machine: kills.is_none(),
            kills,
            kills_before: count.unwrap_or(0),
            is_always_read: is_exclusive,
            has_swap: false,
            meminfo: None,
        };
        (cgroups, baseline)
    }

    pub fn own(&self) -> Option<&CgroupDir> {
        self.levels.first().map(|level| &level.cgroup)
    }

    pub fn sees_root(&self) -> bool {
        self.levels.last().is_some_and(|level| level.cgroup.is_machine_root())
    }

    pub fn tightest_limit(&self) -> Option<u64> {
        self.levels.iter().filter_map(|level| level.limit_bytes).min()
    }

    pub fn alarm(&self) -> Option<BorrowedFd<'_>> {
        self.own().filter(|own| own.version == Version::Two)?;
        self.kills.as_ref().map(|file| file.0.as_fd())
    }

    pub fn limits(&mut self, machine: &Machine) -> Limits {
        let levels: Vec<Level> = self.levels.iter_mut().map(|level| level.read(true)).collect();
        let sees_all = self.sees_root() && levels.iter().all(|level| level.is_readable);
        let inherited_bytes = self.own().filter(|_| !sees_all).and_then(CgroupDir::inherited_memory_limit);
        self.is_always_read |= inherited_bytes.is_some();
        self.has_swap = self.has_usage() && machine.memory(["SwapTotal"])[0] > Some(0);
        // Not through the kept file: reading that would silence an alarm that no glance has followed yet.
        let subtree_ooms = self.own().and_then(CgroupDir::subtree_ooms);
        Limits { levels, inherited_bytes, subtree_ooms, others: self.elsewhere.cgroups(), ..Limits::default() }
    }

    fn has_usage(&self) -> bool {
        self.is_always_read || self.tightest_limit().is_some()
    }

    fn charged(&mut self) -> Vec<Option<u64>> {
        self.levels.iter_mut().map(OpenLevel::charged_bytes).collect()
    }

    pub fn peek(&mut self, machine: &Machine) -> Peek {
        let charged = self.charged();
        if charged.iter().all(Option::is_none) {
            return Peek::default();
        }
        self.meminfo = self.meminfo.take().or_else(|| KeptFile::open(&machine.path("proc/meminfo")));
        let text = self.meminfo.as_ref().and_then(KeptFile::text).unwrap_or_default();
        let sum = |keys: [&str; 2]| keys.iter().filter_map(|key| field(&text, key)).fold(0, u64::saturating_add);
        Peek {
            charged,
            machine_held_bytes: sum(["AnonPages", "Shmem"]),
            machine_cache_bytes: sum(["Active(file)", "Inactive(file)"]),
            machine_is_full: field(&text, "MemFree") <= field(&text, "MemTotal").map(|total| total / 8),
        }
    }

    pub fn glance(&mut self, machine: &Machine, with_peek: bool) -> Glance {
        let mut glance = Glance::default();
        let charged_before = if with_peek { self.charged() } else { Vec::new() };
        if self.has_usage() {
            let usage = |(depth, level): (usize, &mut OpenLevel)| {
                (depth == 0 || level.limit_bytes.is_some()).then(|| level.usage()).flatten()
            };
            glance.usage = self.levels.iter_mut().enumerate().map(usage).collect();
        }
        if with_peek {
            glance.peek = self.peek(machine);
            if self.own().is_some_and(|own| own.version == Version::Two) {
                add_pages_in_flight(&mut glance, &charged_before);
            }
        }
        if self.has_swap {
            let allowances = self.levels.iter().filter_map(|level| level.cgroup.swap_allowance());
            glance.swap_room_bytes = allowances.fold(machine.memory(["SwapFree"])[0].unwrap_or(0), u64::min);
            glance.swapped_bytes = self.own().and_then(CgroupDir::swapped_bytes);
        }
        // The counter is read last, so that a figure from after a kill never passes for one from before.
        if self.counts_machine {
            glance.kills = machine.oom_kills();
        } else {
            glance.kills = self.kills.as_ref().and_then(|file| field(&file.text()?, "oom_kill"));
            // Once the cgroup is removed its file would wake `poll` for ever.
            self.kills.take_if(|_| glance.kills.is_none());
            let own_rise = glance.kills.map_or(0, |kills| kills.saturating_sub(self.kills_before));
            glance.kills_elsewhere = self.elsewhere.kills(machine, own_rise);
            if own_rise > 0 && self.own().is_some_and(|own| own.version == Version::Two) {
                glance.unfreed_bytes = unfreed_bytes(&glance.usage, &self.charged());
            }
        }
        glance
    }
}

/// A victim's pages leave `memory.stat` first, and are uncharged later in batches. With large pages, one batch can be
/// all that the cgroup has.
fn unfreed_bytes(usage: &[Option<MemoryUsage>], charged: &[Option<u64>]) -> u64 {
    let levels = usage.iter().zip(charged).filter_map(|(usage, charged)| usage.zip(*charged));
    let unlisted =
        levels.map(|(usage, charged)| charged.saturating_sub(usage.held_bytes).saturating_sub(usage.cache_bytes));
    unlisted.max().unwrap_or(0)
}

/// A page is charged before it is cleared, and is in `memory.stat` only afterwards. Each process that waits for a core
/// in between hides a huge page. Cache may have come or gone during the glance, so the lower of two peeks counts.
/// Version 1 is left out, since its charge has kernel caches that its `memory.stat` lacks.
fn add_pages_in_flight(glance: &mut Glance, charged_before: &[Option<u64>]) {
    for ((usage, charged), before) in glance.usage.iter_mut().zip(&mut glance.peek.charged).zip(charged_before) {
        *charged = (*charged).min(*before);
        if let Some((usage, charged)) = usage.as_mut().zip(*charged) {
            usage.held_bytes = usage.held_bytes.max(charged.saturating_sub(usage.cache_bytes));
        }
    }
}
