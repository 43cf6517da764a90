//! The memory cgroups that processes of the run have moved to, as under `systemd-run --scope` or a build's sandbox.

use crate::kernel::{CgroupDir, Machine, Place, ProcessFiles, Version, listed_cgroup};
use std::path::PathBuf;
use whykilled_diagnosis::evidence::OtherCgroup;
use whykilled_diagnosis::text::Text;

/// Each costs descriptors. Further ones share a last entry, of which nothing is known.
const MOST: usize = 8;

pub(super) struct OtherCgroups {
    home: Option<Place>,
    /// The cgroup whose kills are counted anyway.
    counted: Option<PathBuf>,
    others: Vec<Other>,
    machine_kills_before: Option<u64>,
}

struct Other {
    listed: PathBuf,
    /// It and those of its ancestors that the run's cgroup is not in. Empty if it cannot be seen.
    levels: Vec<CgroupDir>,
    is_counted: bool,
}

impl OtherCgroups {
    pub fn new(home: Option<Place>, counted: Option<PathBuf>) -> OtherCgroups {
        OtherCgroups { home, counted, others: Vec::new(), machine_kills_before: None }
    }

    /// A cgroup's own count has a past, and may be found only after the kill. The machine's rise bounds it.
    pub fn begin(&mut self, machine: &Machine) {
        self.machine_kills_before = self.counted.as_ref().and_then(|_| machine.oom_kills());
    }

    /// The number of the cgroup that a process is in, unless that is the run's own.
    pub fn place_of(&mut self, process: ProcessFiles<'_>, has_ended: bool) -> Option<usize> {
        // Version 1 lists a process that is ending as being in the root.
        let home = self.home.as_ref().filter(|home| !has_ended || home.version == Version::Two)?;
        let membership = process.membership()?;
        let (version, listed) = listed_cgroup(&membership, "memory")?;
        let place = home.listed_as(listed);
        if place.as_ref() == Some(home) || (version == Version::One && !process.has_arguments()) {
            return None;
        }
        if let Some(known) = self.others.iter().position(|other| other.listed == listed) {
            return Some(known);
        }
        if self.others.len() <= MOST {
            let place = place.filter(|_| self.others.len() < MOST);
            let home_path = PathBuf::from("/").join(&home.relative);
            let mut levels = place.map(|place| place.open_levels()).unwrap_or_default();
            // Only version 2 counts the kills of the cgroups below.
            let below = levels.first().zip(self.counted.as_ref()).filter(|_| version == Version::Two);
            let is_counted = below.is_some_and(|(cgroup, counted)| cgroup.path.starts_with(counted));
            levels.retain(|cgroup| !home_path.starts_with(&cgroup.path));
            let listed = if self.others.len() < MOST { listed.to_owned() } else { PathBuf::new() };
            self.others.push(Other { listed, levels, is_counted });
        }
        Some(self.others.len() - 1)
    }

    /// The kills in those cgroups during the run that the run's own counter, which rose by `own_rise`, leaves out.
    pub fn kills(&self, machine: &Machine, own_rise: u64) -> u64 {
        let count = |other: &Other| other.levels.iter().find_map(CgroupDir::oom_kills).unwrap_or(u64::MAX);
        let ever = self.others.iter().filter(|other| !other.is_counted).map(count).fold(0, u64::saturating_add);
        let machine_rise = || Some(machine.oom_kills()?.saturating_sub(self.machine_kills_before?));
        (ever > 0).then(machine_rise).flatten().map_or(0, |rise| rise.saturating_sub(own_rise).min(ever))
    }

    pub fn cgroups(&self) -> Vec<OtherCgroup> {
        let describe = |other: &Other| {
            let limits = other.levels.iter().filter_map(|cgroup| {
                let limit = cgroup.memory_limit()??;
                let events = cgroup.memory_events();
                Some((events.ooms.or(events.limit_hits).map(|count| count > 0), limit))
            });
            let tightest = limits.min_by_key(|(reached, limit)| (*reached != Some(true), *limit));
            let is_seen = other.levels.iter().any(|cgroup| cgroup.memory_limit().is_some());
            OtherCgroup {
                path: Text::line(&other.listed.to_string_lossy()),
                limit_bytes: tightest.map(|(_, limit)| limit),
                reached_limit: tightest.map_or(is_seen.then_some(false), |(reached, _)| reached),
            }
        };
        self.others.iter().map(describe).collect()
    }
}
