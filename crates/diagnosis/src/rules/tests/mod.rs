//! What must hold for any evidence. The cases are stored reports with some of their values replaced.

mod advice;
mod pods;

use super::diagnose;
use crate::codes::{Cause, Confidence, KNOWN_CODES};
use crate::evidence::{Ending, Evidence, Source};
use crate::report::Report;
use crate::{render, sizing};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};
use std::sync::LazyLock;

static STORED: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/schema-1/reports");
    let mut paths: Vec<_> = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let report = |path| serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap();
    paths.iter().map(|path| report(path)["evidence"].take()).collect()
});

#[test]
fn every_code_has_a_row_in_the_manual() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/causes.md")).unwrap();
    let missing: Vec<_> = KNOWN_CODES.iter().filter(|code| !page.contains(&format!("\n| `{code}` |"))).collect();
    assert!(missing.is_empty(), "add a row to docs/causes.md for each of {missing:?}");
}

/// The pointer of every value. A timeline would outnumber all the rest, so long lists give only their ends.
fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
    found.push(at.to_owned());
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, field)| pointers(field, &format!("{at}/{key}"), found)),
        Value::Array(items) => (items.iter().enumerate())
            .filter(|(index, _)| *index < 2 || index + 1 == items.len())
            .for_each(|(index, item)| pointers(item, &format!("{at}/{index}"), found)),
        _ => {}
    }
}

fn any_evidence() -> impl Strategy<Value = Evidence> {
    let odd = json!([
        null,
        true,
        false,
        0,
        1,
        9,
        137,
        -1,
        i32::MAX,
        i32::MIN,
        u32::MAX,
        u64::MAX,
        u64::MAX,
        u64::MAX,
        1e308,
        -0.5,
        "",
        "é\u{1b}[2J",
        "cut_off",
        "running",
        "ended",
        "timeout",
        "cc1plus",
        "MemoryError",
        "Killed",
        [],
        {},
        [{}, {}]
    ]);
    let change = (any::<Index>(), prop::sample::select(odd.as_array().unwrap().clone()), any::<Option<Index>>());
    (any::<Index>(), prop::collection::vec(change, 0..60)).prop_map(|(start, changes)| {
        let mut value = start.get(&STORED).clone();
        let mut places = Vec::new();
        pointers(&value, "", &mut places);
        for (place, odd, donor) in changes {
            let place = place.get(&places[1..]);
            let new = donor.and_then(|donor| donor.get(&STORED).pointer(place).cloned()).unwrap_or(odd);
            let Some(old) = value.pointer_mut(place).map(|slot| std::mem::replace(slot, new)) else { continue };
            // Only the part that changed is read back, to see whether the new value has a fitting type.
            let top = place.split('/').nth(1).unwrap();
            if serde_json::from_value::<Evidence>(json!({top: value[top]})).is_err() {
                *value.pointer_mut(place).unwrap() = old;
            }
        }
        serde_json::from_value(value).unwrap()
    })
}

/// The evidence of a wrapped command that ended by itself.
fn as_run(evidence: Evidence, exit_code: Option<i32>, exit_signal: Option<i32>) -> Evidence {
    let (source, ending) = (Source::Run, Ending::Ended);
    let (pod, rollout, reported_kill, stop, pid) = (None, None, None, None, evidence.pid.or(Some(1)));
    Evidence { source, ending, exit_code, exit_signal, pod, rollout, reported_kill, stop, pid, ..evidence }
}

#[test]
fn a_run_that_was_cut_off_is_blamed_on_memory_only_near_its_limit() {
    for (before, last, expected) in [(90, 90, true), (75, 75, false), (70, 75, true), (20, 60, false)] {
        let timeline = [before, last].map(|mebibytes: u64| json!({"bytes": mebibytes << 20}));
        let evidence = json!({"ending": "cut_off", "memory": {"budget_bytes": 100 << 20, "timeline": timeline}});
        let report = diagnose(&serde_json::from_value(evidence).unwrap());
        assert_eq!((report.cause, report.confidence == Confidence::Likely), (Cause::INTERRUPTED, expected), "{last}");
    }
}

#[test]
fn a_cgroups_memory_pressure_is_not_pinned_on_a_run_beside_a_larger_neighbour() {
    for (neighbour, findings) in [(1, 1), (100, 0)] {
        let cgroup = json!({"stall_ratio": 0.3, "neighbours": [{"bytes": neighbour << 20}]});
        let memory = json!({"sampled_peak_bytes": 10 << 20});
        let evidence =
            json!({"ending": "ended", "exit_code": 0, "elapsed_ms": 5000, "cgroup": cgroup, "memory": memory});
        assert_eq!(diagnose(&serde_json::from_value(evidence).unwrap()).findings.len(), findings);
    }
}

#[test]
fn a_few_major_faults_are_thrashing_only_where_cache_has_no_room() {
    for (used, faults, expected) in [(28, 13, true), (28, 3, false), (10, 13, false), (10, 139, true)] {
        let cgroup = json!({"levels": [{"limit_bytes": 32 << 20, "limit_hits": 900}]});
        let stall = json!({"window_ms": 2000, "activities": [{"pid": 7, "major_faults_per_second": faults}]});
        let memory = json!({"sampled_peak_bytes": used << 20});
        let evidence = json!({"ending": "running", "cgroup": cgroup, "memory": memory, "stall": stall});
        let findings = diagnose(&serde_json::from_value(evidence).unwrap()).findings;
        assert_eq!(findings.iter().any(|it| it.summary.contains("thrashing")), expected, "{used} MiB, {faults} faults");
    }
}

#[test]
fn a_kill_in_a_shared_cgroup_is_not_confirmed_if_more_was_freed_than_the_run_could_have_held() {
    for (left, confidence) in [(100, Confidence::Confirmed), (4, Confidence::Likely)] {
        let evidence = json!({
            "source": "run", "ending": "ended", "exit_signal": 9, "pid": 7,
            "processes": [{"pid": 7, "held_bytes": 26 << 20, "signal": 9, "last_seen_ms": 900, "gone_ms": 1100}],
            "memory": {"sampled_peak_bytes": 26 << 20},
            "oom_kills": {"total": 1, "rises": [{"after_ms": 950, "by_ms": 1000, "count": 1}]},
            "cgroup": {
                "version": 2, "levels": [{"limit_bytes": 128 << 20, "ooms": 1}],
                "held_bytes": 127 << 20, "held_after_bytes": left << 20,
            },
        });
        let report = diagnose(&serde_json::from_value(evidence).unwrap());
        assert_eq!((report.cause, report.confidence), (Cause::OOM_KILL, confidence));
    }
}

#[test]
fn a_small_helper_that_ends_as_the_machines_counter_rises_is_a_victim_only_among_its_like() {
    // Under 1 GiB, each point of `oom_score_adj` weighs 1 MiB.
    let survivors = [(2, 0, true), (36, 0, false), (36, -1, false), (36, -50, true), (36, -1000, true), (2, 50, true)];
    for (survivor, adjustment, is_blamed) in survivors {
        let evidence = json!({
            "source": "watch", "ending": "failed", "pid": 7,
            "processes": [
                {"pid": 7, "held_bytes": survivor << 20, "oom_score_adj": adjustment, "last_seen_ms": 2000},
                {"pid": 8, "parent_pid": 7, "peak_rss_bytes": 2 << 20, "last_seen_ms": 900, "gone_ms": 1100},
            ],
            "memory": {"sampled_peak_bytes": 36 << 20},
            "host": {"memory_bytes": 1 << 30},
            "oom_kills": {"total": 2, "rises": [{"after_ms": 950, "by_ms": 1000, "count": 2}]},
        });
        let cause = diagnose(&serde_json::from_value(evidence).unwrap()).cause;
        assert_eq!(cause == Cause::OOM_KILL, is_blamed, "{survivor} MiB at {adjustment}");
    }
}

#[test]
fn files_beside_a_memfd_are_told_from_a_figure_that_lags() {
    let files_bytes = |memfd_bytes: u64, growth_bytes: u64| {
        let evidence = json!({
            "cgroup": {"tmpfs_bytes": 100},
            "processes": [{"memfd_bytes": memfd_bytes}],
            "mounts": [{"tmpfs": true, "growth_bytes": growth_bytes}],
        });
        serde_json::from_value::<Evidence>(evidence).unwrap().tmpfs_files_bytes().unwrap()
    };
    assert_eq!([files_bytes(60, 0), files_bytes(60, 40), files_bytes(10, 0), files_bytes(120, 40)], [0, 40, 90, 0]);
}

#[test]
fn output_on_a_terminal_leaves_a_limit_open_after_an_error_or_an_abort() {
    for (source, code, signal, cause, option) in [
        ("run", Some(1), None, Cause::PROGRAM_ERROR, Some("`--capture always`")),
        ("run", None, Some(6), Cause::CRASH, Some("`--capture always`")),
        ("run", Some(134), None, Cause::PROGRAM_ERROR, Some("`--capture always`")),
        ("library", Some(1), None, Cause::PROGRAM_ERROR, Some("`Supervisor::capture(Capture::Always)`")),
        ("run", None, Some(11), Cause::CRASH, None),
        ("run", Some(0), None, Cause::OK, None),
    ] {
        let judged = |went_to_terminal: bool| {
            let evidence = json!({
                "source": source, "command": ["node"], "pid": 7, "ending": "ended", "exit_code": code,
                "exit_signal": signal, "oom_kills": {}, "output": {"went_to_terminal": went_to_terminal},
            });
            diagnose(&serde_json::from_value(evidence).unwrap())
        };
        let (seen, unseen) = (judged(false), judged(true));
        assert_eq!((&seen.cause, seen.confidence, &unseen.cause), (&cause, Confidence::Confirmed, &cause));
        let text = unseen.to_string();
        match option {
            Some(option) => {
                assert!(text.contains("was not seen, so a limit is not ruled out") && text.contains(option), "{text}");
                assert!(unseen.confidence == Confidence::Likely && !text.contains("no sign"), "{text}");
            }
            None => assert_eq!(text, seen.to_string()),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, ..crate::testing::seeded() })]

    #[test]
    fn any_evidence_is_judged_and_shown_within_every_budget(evidence in any_evidence(), budget in 256..4096_usize) {
        let report = diagnose(&evidence);
        let block = render::termination::block(&report, budget);
        prop_assert!(block.len() <= budget && render::termination::split(&block).1.is_empty(), "{block}");
        prop_assert!(report.brief(budget - 256).len() <= budget - 256 && render::log_line(&report).len() < 16 * 1024);
        prop_assert!(!report.to_string().contains('\x1b') && !report.summary().contains('\n'));
        prop_assert!(!render::html(std::slice::from_ref(&report)).contains('\x1b'));
        prop_assert_eq!(Report::from_json(render::json(&report).as_bytes()).unwrap().summary, report.summary.clone());
        if let Some(sizing) = sizing::recommend(&[report]) {
            prop_assert!(sizing.size.memory.request_bytes <= sizing.size.memory.limit_bytes && !sizing.to_yaml().is_empty());
        }
    }

    #[test]
    fn exit_0_is_ok_and_no_oom_kill_is_claimed_without_a_counter_or_a_record(evidence in any_evidence()) {
        prop_assert_eq!(diagnose(&as_run(evidence.clone(), Some(0), None)).cause, Cause::OK);
        let unproven = Evidence { oom_kills: None, kernel_log: None, ..evidence };
        for (code, signal) in [(Some(137), None), (None, Some(9))] {
            let report = diagnose(&as_run(unproven.clone(), code, signal));
            prop_assert!(report.cause != Cause::OOM_KILL || report.confidence != Confidence::Confirmed);
            let counted = Evidence { oom_kills: Some(Default::default()), ..unproven.clone() };
            prop_assert_ne!(diagnose(&as_run(counted, code, signal)).cause, Cause::OOM_KILL);
        }
    }
}
