//! Tells a leak from a build. In both the total climbs, but a leak is in processes that stay and are not building.

use super::Facts;
use super::trend::{Rise, growth};
use crate::evidence::{Process, Source};
use crate::tools::{Tool, is_build_program};
use std::collections::BTreeMap;

impl Facts<'_> {
    /// The steady rise in memory, if a leak could explain at least half of it.
    pub fn possible_leak(&self) -> Option<Rise> {
        let evidence = self.evidence;
        let rise = growth(&evidence.memory.timeline)?;
        // The sidecar warns of the limit that is coming, whoever climbs towards it.
        if evidence.source == Source::Watch {
            return Some(rise);
        }
        let slack_ms = rise.millis / 4;
        let held = |process: &Process| process.held_bytes.max(process.peak_rss_bytes).unwrap_or(0);
        let stayed = |process: &&Process| {
            // Jobs that join one by one add up to a climb, so a latecomer has to account for it alone.
            let lateness_ms = if held(process) >= rise.bytes / 2 { slack_ms } else { 0 };
            process.first_seen_ms <= rise.from_ms.saturating_add(lateness_ms)
                && process.last_seen_ms >= rise.from_ms.saturating_add(rise.millis - slack_ms)
        };
        let mut held_by_name: BTreeMap<&str, u64> = BTreeMap::new();
        for process in evidence.processes.iter().filter(stayed).filter(|process| !self.is_building(process)) {
            let total = held_by_name.entry(process.name.as_str()).or_default();
            *total = total.saturating_add(held(process));
        }
        let grown = held_by_name.into_iter().map(|(name, held)| held.min(self.rise_of(name, rise).unwrap_or(held)));
        (grown.fold(0, u64::saturating_add) >= rise.bytes / 2).then_some(rise)
    }

    /// How far the processes of one name climbed during `rise`, if the timeline follows that name.
    fn rise_of(&self, name: &str, rise: Rise) -> Option<u64> {
        let memory = &self.evidence.memory;
        let column = memory.series.iter().position(|known| known.as_str() == name)?;
        let highest_by = |end_ms: u64| {
            let samples = memory.timeline.iter().take_while(|sample| sample.at_ms <= end_ms);
            samples.filter_map(|sample| sample.by_name.get(column).copied()).max().unwrap_or(0)
        };
        Some(highest_by(u64::MAX) - highest_by(rise.from_ms))
    }

    /// Under npm or Gradle, a runtime may be a bundler or a server. One that finished well is taken for the first.
    fn is_building(&self, process: &Process) -> bool {
        let is_runtime = Tool::named(&process.name).is_some_and(Tool::is_bare_runtime);
        let is_under_build_tool = || {
            is_build_program("", &self.evidence.command)
                || self.tools(Some(process)).iter().any(|tool| !tool.is_bare_runtime())
        };
        is_build_program(&process.name, &process.command)
            || (is_runtime && self.evidence.exit_code == Some(0) && is_under_build_tool())
    }
}

#[cfg(test)]
mod tests {
    use crate::codes::Cause;
    use crate::rules::diagnose;
    use crate::sizing::recommend;
    use serde_json::{Value, json};

    /// A command line, the seconds at which it came and went, and the mebibytes that it reached.
    type Member = (&'static str, u64, u64, u64);

    /// Whether a leak is spoken of, in a run of 100 s whose total climbs to 1000 MiB. The first member is the root.
    fn warns(source: &str, exit_code: i32, members: &[Member]) -> bool {
        let process = |(pid, (command, from, to, mebibytes)): (usize, &Member)| {
            let words: Vec<&str> = command.split(' ').collect();
            json!({
                "pid": pid + 1, "parent_pid": pid.min(1), "name": words[0], "command": words,
                "first_seen_ms": from * 1000, "last_seen_ms": to * 1000, "held_bytes": mebibytes << 20,
            })
        };
        let processes: Vec<Value> = members.iter().enumerate().map(process).collect();
        let sample = |at: u64| json!({"at_ms": at * 1000, "bytes": (at * 10) << 20, "by_name": [600 << 20]});
        let evidence = json!({
            "source": source, "pid": 1, "command": processes[0]["command"], "ending": "ended", "exit_code": exit_code,
            "processes": processes,
            "memory": {
                "sampled_peak_bytes": 1000 << 20, "series": ["level"], "timeline": Vec::from_iter((0..=100).map(sample)),
            },
        });
        let report = diagnose(&serde_json::from_value(evidence).unwrap());
        let warns = report.findings.iter().any(|finding| finding.code == Cause::MEMORY_GROWTH);
        assert_eq!(recommend(&[report]).unwrap().to_yaml().concat().contains("leak"), warns, "{members:?}");
        warns
    }

    #[test]
    fn a_build_whose_total_climbs_is_no_leak() {
        let builds: [&[Member]; 7] = [
            &[("sh build.sh", 0, 100, 2), ("job", 10, 100, 90), ("job", 60, 100, 450), ("job", 80, 100, 450)],
            &[("sh build.sh", 0, 100, 2), ("level", 0, 100, 600), ("job", 80, 100, 400)],
            &[("cargo build", 0, 100, 20), ("rustc lib.rs", 1, 100, 980)],
            &[("make", 0, 100, 2), ("ld.lld -o app", 1, 100, 998)],
            &[("python3 -m pip install torch", 0, 100, 1000)],
            &[("npm run build", 0, 100, 40), ("node build.js", 1, 100, 960)],
            &[("gradlew build", 0, 100, 40), ("java -cp lib Main", 1, 100, 960)],
        ];
        for members in builds {
            assert!(!warns("run", 0, members), "{members:?}");
            assert!(warns("watch", 0, members), "{members:?}");
        }
    }

    #[test]
    fn processes_that_stay_and_grow_may_be_leaking() {
        let leaks: [(i32, &[Member]); 4] = [
            (0, &[("node server.js", 0, 100, 1000)]),
            (0, &[("uv run job.py", 0, 100, 20), ("python3 job.py", 1, 100, 980)]),
            (1, &[("npm start", 0, 100, 40), ("node server.js", 1, 100, 960)]),
            (1, &[("gunicorn", 0, 100, 20), ("gunicorn", 1, 100, 330), ("gunicorn", 1, 100, 330)]),
        ];
        for (exit_code, members) in leaks {
            assert!(warns("run", exit_code, members), "{members:?}");
        }
    }
}
