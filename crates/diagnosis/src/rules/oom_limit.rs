//! Whose limit set the OOM killer off.

use super::oom_blame::Blame;
use crate::codes::Scope;
use crate::evidence::{Advice, Constraint, MemoryCgroup, OomRecord};
use crate::facts::{Facts, Limit};
use crate::units::{next_limit, quantity, size};

/// The limit of a cgroup that the command itself entered or made.
pub(super) struct Entered<'a> {
    /// `None` if the cgroup was gone before it could be read.
    path: Option<&'a str>,
    bytes: Option<u64>,
    /// Whether its own counters or the kernel log say that it was reached.
    pub is_certain: bool,
}

impl<'a> Entered<'a> {
    /// `None` if the victim was in the run's own cgroup, or another limit is known to have been hit.
    pub fn of(facts: &Facts<'a>, blame: &Blame<'a>) -> Option<Entered<'a>> {
        let other = blame.process.and_then(|process| process.other_cgroup.as_ref());
        let path = other.map(|other| other.path.as_str()).filter(|path| !path.is_empty());
        let bytes = other.and_then(|other| other.limit_bytes);
        let was_below = facts.cgroup().is_some_and(|cgroup| cgroup.ooms_below.is_some());
        if let Some(record) = blame.record.filter(|record| record.limit_bytes.is_some()) {
            let is_its = record.constraint == Constraint::Cgroup && (record.limit_bytes == bytes || was_below);
            return is_its.then_some(Entered { path, bytes: record.limit_bytes, is_certain: true });
        }
        let reached = other.map(|other| other.reached_limit);
        match reached {
            Some(Some(true)) => Some(Entered { path, bytes, is_certain: true }),
            _ if facts.cgroup().and_then(by_counters).is_some() => None,
            _ if was_below => Some(Entered { path, bytes: None, is_certain: true }),
            Some(None) => Some(Entered { path, bytes: None, is_certain: false }),
            Some(Some(false)) | None => None,
        }
    }

    pub fn limit(&self) -> Limit {
        Limit { bytes: self.bytes, scope: if self.is_certain { Scope::Own } else { Scope::Outer } }
    }

    fn name(&self) -> String {
        self.path.map_or_else(|| "a cgroup below the run's own".to_owned(), |path| format!("the cgroup {path}"))
    }

    pub fn what_ran_out(&self) -> String {
        let of_size = self.bytes.map(|bytes| format!(" of {}", size(bytes))).unwrap_or_default();
        if self.is_certain {
            format!("it had moved to {}, which reached its memory limit{of_size}", self.name())
        } else {
            "it had moved to another cgroup, whose limit could not be read".to_owned()
        }
    }

    pub fn advice(&self) -> Advice {
        let target =
            self.bytes.map(|bytes| format!(" to at least {}", quantity(next_limit(bytes)))).unwrap_or_default();
        let advice = Advice::in_words(format!(
            "Look at whatever put it there, such as systemd-run or a build's sandbox, and raise the limit of that \
             cgroup{target}. A limit around whykilled does not change it."
        ));
        match self.path.zip(self.bytes).filter(|_| self.is_certain) {
            Some((path, bytes)) => advice.raises_memory(path, next_limit(bytes)),
            None => advice,
        }
    }
}

pub(super) fn limit_hit(facts: &Facts<'_>, record: Option<&OomRecord>) -> Limit {
    let host = Limit { bytes: facts.evidence.host.memory_bytes, scope: Scope::Host };
    let by_counters = facts.cgroup().and_then(by_counters);
    match record {
        Some(record) if record.constraint == Constraint::Host => {
            Limit { bytes: host.bytes.or(record.limit_bytes), ..host }
        }
        Some(record) if record.constraint == Constraint::Cgroup => {
            let above = record
                .limit_cgroup
                .as_ref()
                .zip(record.victim_cgroup.as_ref())
                .is_some_and(|(limit, own)| limit != own);
            // A pod's own limit is the sum of its containers', so with one container it is hit first.
            let same_as_own = facts.evidence.host.kubernetes
                && record.limit_bytes.is_some()
                && record.limit_bytes == own_limit(facts);
            // A saved record may be all that there is, and then only its paths show that the limit is the pod's.
            let parent = record.victim_cgroup.as_ref().and_then(|own| own.rsplit_once('/')).map(|(parent, _)| parent);
            let same_as_own = same_as_own
                || (facts.evidence.host.kubernetes
                    && facts.evidence.pid.is_none()
                    && record.limit_bytes.zip(own_limit(facts)).is_none()
                    && parent == record.limit_cgroup.as_deref());
            let logged =
                Limit { bytes: record.limit_bytes, scope: Scope::at_depth(usize::from(above && !same_as_own)) };
            let known =
                Limit { bytes: logged.bytes.or(own_limit(facts).filter(|_| logged.scope == Scope::Own)), ..logged };
            by_counters.filter(|_| logged.bytes.is_none()).unwrap_or(known)
        }
        _ => by_counters.unwrap_or(match facts.cgroup() {
            Some(cgroup) if cgroup.sees_root => host,
            Some(_) if own_limit_was_full(facts) => Limit { bytes: own_limit(facts), scope: Scope::Own },
            _ => Limit { bytes: None, scope: Scope::Outer },
        }),
    }
}

fn own_limit(facts: &Facts<'_>) -> Option<u64> {
    facts.cgroup()?.levels.first()?.limit_bytes
}

/// In a pod the hidden parent often fills a few pages before the container does.
fn own_limit_was_full(facts: &Facts<'_>) -> bool {
    let Some((cgroup, limit)) = facts.cgroup().zip(own_limit(facts)) else { return false };
    let touched = cgroup.levels.first().and_then(|level| level.peak_bytes).is_none_or(|peak| peak >= limit / 10 * 9);
    touched && cgroup.held_bytes.max(facts.peak_bytes()).is_some_and(|held| held >= limit / 2)
}

fn by_counters(cgroup: &MemoryCgroup) -> Option<Limit> {
    let mut limited = cgroup.levels.iter().enumerate().filter(|(_, level)| level.limit_bytes.is_some());
    let (depth, level) = if cgroup.version == 1 {
        // Version 1 counts only how often a cgroup was full, and cache can fill one. The kill belongs to
        // the run's own limit only if memory that cannot be reclaimed was a large part of it.
        let only_cache =
            |limit: Option<u64>| cgroup.held_bytes.zip(limit).is_some_and(|(held, limit)| held < limit / 3);
        limited.find(|(depth, level)| level.limit_hits > Some(0) && !(*depth == 0 && only_cache(level.limit_bytes)))?
    } else {
        limited.find(|(_, level)| level.ooms > Some(0))?
    };
    Some(Limit { bytes: level.limit_bytes, scope: Scope::at_depth(depth) })
}

pub(super) fn what_ran_out(facts: &Facts<'_>, limit: Limit) -> String {
    let of_size = limit.bytes.map(|bytes| format!(" of {}", size(bytes))).unwrap_or_default();
    match limit.scope {
        Scope::Own | Scope::Guard if facts.cgroup().is_some_and(|cgroup| cgroup.created) => {
            format!("the run reached the memory limit{of_size} set by {}", facts.evidence.source.option("--memory"))
        }
        Scope::Own | Scope::Guard if facts.evidence.host.kubernetes => {
            format!("its container reached its memory limit{of_size}")
        }
        Scope::Own | Scope::Guard => format!("its cgroup reached its memory limit{of_size}"),
        Scope::Ancestor => format!("a cgroup above its own reached a memory limit{of_size}"),
        Scope::Host => "the machine ran out of memory".to_owned(),
        Scope::Outer if facts.is_unseen(limit) => "memory ran out, at a limit that could not be read".to_owned(),
        Scope::Outer => "memory ran out above its cgroup, in a parent or on the machine".to_owned(),
    }
}
