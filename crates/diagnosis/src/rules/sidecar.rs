//! What only the sidecar has to say: warnings about a container that runs, and that it outlived a death.

use super::table::{Role, verdicts};
use super::{Verdict, assemble, ending, go};
use crate::codes::Cause;
use crate::evidence::{Evidence, Source};
use crate::facts::Facts;
use crate::report::Report;

/// One report for each warning that holds for something that is running. Its cause is `ok`, and its first finding
/// is the warning. One about memory has a second, if a Go program's figures say what that memory is.
pub fn warnings(evidence: &Evidence) -> Vec<Report> {
    let facts = Facts::new(evidence);
    let report = |warning: Verdict| {
        let is_of_memory = [Cause::NEAR_LIMIT, Cause::MEMORY_GROWTH, Cause::MEMORY_PRESSURE].contains(&warning.cause);
        let of_go = is_of_memory.then(|| go::memory(&facts)).flatten();
        assemble(&facts, ending::without_failure(&facts), [warning].into_iter().chain(of_go).collect())
    };
    verdicts(&facts, &[Role::Warning]).chain(go::warning(&facts)).map(report).collect()
}

/// A child's death is reported as that of a run of its own. This says that the rest goes on.
pub(super) fn with_survivor(facts: &Facts<'_>, verdict: Verdict) -> Verdict {
    let evidence = facts.evidence;
    if let Some(command) = &evidence.survivor {
        let has_ended = evidence.process(command.pid).is_some_and(|command| command.gone_ms.is_some());
        let fate = if has_ended { "outlived it" } else { "goes on" };
        return verdict.because(format!("it ran under {} (pid {}), which {fate}", command.name, command.pid));
    }
    let dead = evidence.root().filter(|_| evidence.source == Source::Watch && verdict.cause != Cause::OK);
    let parent = dead.and_then(|dead| evidence.process(dead.parent_pid?)).filter(|parent| parent.gone_ms.is_none());
    verdict.because_of(parent.map(|parent| format!("its parent, {} (pid {}), outlived it", parent.name, parent.pid)))
}

#[cfg(test)]
mod tests {
    use crate::evidence::{CgroupLevel, CounterRise, Ending, Evidence, MemoryCgroup, OomKills, Process, Source};
    use crate::rules::diagnose;
    use crate::units::MIB;

    #[test]
    fn a_victim_that_takes_seconds_to_die_is_named_and_not_the_shell_that_went_first() {
        let process = |pid, mebibytes: u64, gone_ms: u64| Process {
            pid,
            held_bytes: Some(mebibytes * MIB),
            last_seen_ms: gone_ms - 20,
            gone_ms: Some(gone_ms),
            ..Process::default()
        };
        let own = CgroupLevel { limit_bytes: Some(128 * MIB), ooms: Some(1), ..CgroupLevel::default() };
        let rises = vec![CounterRise { after_ms: 9990, by_ms: 10_000, count: 3 }];
        let report = diagnose(&Evidence {
            source: Source::Watch,
            pid: Some(7),
            ending: Ending::Failed,
            processes: vec![process(7, 1, 10_050), process(8, 126, 12_500)],
            cgroup: Some(MemoryCgroup { version: 2, exclusive: true, levels: vec![own], ..MemoryCgroup::default() }),
            oom_kills: Some(OomKills { total: 3, rises, ..OomKills::default() }),
            ..Evidence::default()
        });
        assert_eq!(report.victim().and_then(|victim| victim.pid()), Some(8));
    }
}
