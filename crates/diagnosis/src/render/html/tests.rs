use super::*;
use base64::prelude::*;
use proptest::prelude::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const MIB: u64 = 1 << 20;

/// A run of ten seconds in which a compiler climbs to a limit of 100 MiB under a CPU limit.
fn stored() -> Value {
    let sample = |second: u64| {
        json!({"at_ms": second * 1000, "bytes": second * 10 * MIB, "by_name": [10 * MIB, (second - 1) * 10 * MIB],
               "cpu_ms": second * 500, "periods": second * 10, "throttled_periods": second * 5})
    };
    json!({
        "schema_version": 1, "cause": "oom_kill", "confidence": "confirmed", "summary": "cc was killed",
        "exit": {"code": 2}, "victim": {"pid": 8, "signal": 9, "name": "cc", "command": ["cc", "big.c"]},
        "memory": {"limit_bytes": 100 * MIB, "limit_scope": "own", "peak_bytes": 100 * MIB},
        "cpu": {"user_seconds": 4.0, "system_seconds": 1.0, "limit_cores": 0.5, "throttled_ratio": 0.5},
        "gaps": [{"source": "/dev/kmsg", "summary": "not readable"}],
        "basis": ["oom_kill +1"], "advice": [{"summary": "Run `make -j1`."}], "output_tail": "compiling\n",
        "findings": [{"code": "cpu_throttled", "confidence": "likely", "summary": "it was throttled"}],
        "evidence": {
            "source": "run", "pid": 7, "elapsed_ms": 10_000, "ending": "ended", "exit_code": 2, "command": ["make", "all"],
            "observed_at": "2026-01-02T03:04:05+01:00",
            "processes": [{"pid": 8, "parent_pid": 7, "name": "cc", "command": ["/bin/cc", "big.c"], "signal": 9,
                           "first_seen_ms": 2000, "gone_ms": 10_000, "peak_rss_bytes": 95 * MIB}],
            "cgroup": {"tmpfs_bytes": 0, "neighbours": [{"name": "agent", "bytes": 1}, {"bytes": 1}]},
            "oom_kills": {"rises": [{"by_ms": 10_000}]},
            "memory": {"series": ["make", "cc"], "timeline": (1..=10).map(sample).collect::<Vec<Value>>(),
                       "at_end": [{"name": "cc", "count": 2, "bytes": 90 * MIB}]},
        },
    })
}

fn page_of(stored: &Value) -> String {
    html([&Report::from_json(stored.to_string().as_bytes()).unwrap()])
}

/// Calls `change` on each number and string.
fn each_leaf(value: &mut Value, change: &mut impl FnMut(&str, &mut Value), key: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_leaf(item, change, key)),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| each_leaf(field, change, key)),
        leaf => change(key, leaf),
    }
}

#[test]
fn the_policy_names_the_style_sheet() {
    // A browser hashes the text after it has normalised the line ends.
    assert_eq!(STYLE_HASH, BASE64_STANDARD.encode(Sha256::digest(STYLE.replace("\r\n", "\n"))));
}

#[test]
fn the_parts_come_in_order() {
    let page = page_of(&stored());
    let parts = ["confirmed</span>", "<h1>cc was killed", "<code>make -j1</code>", "limit 100 MiB", "OOM kill at 10 s"];
    let below = ["cc <span>up to 90 MiB", "<h2>CPU", "limit 500m", "<h2>Throttling", "<dt>victim", "compiling</pre>"];
    let places: Vec<usize> = parts.iter().chain(&below).map(|part| page.find(part).expect(part)).collect();
    assert!(places.is_sorted(), "{places:?}");
    assert!(page.contains("<dd>peak 100 MiB of a 100 MiB limit, +50 MiB in 5 s</dd>"));
}

#[test]
fn the_stack_meets_the_limit_where_the_kill_is_marked() {
    let page = page_of(&stored());
    // The top is 110 MiB, so 100 MiB lies 9.09% below it: 20 of 220 pixels, under a roof of 27.
    assert!(page.contains(" 100.00,9.09 100.00,100.00 10.00,100.00 \"><title>cc</title>"));
    assert!(page.contains(" 100.00,90.91 100.00,100.00 10.00,100.00 \"><title>make</title>"));
    assert!(page.contains("<line class=\"limit\" x2=\"100%\" y1=\"47.0\""));
    assert!(page.contains("<line class=\"mark\" x1=\"100.00%\""));
}

#[test]
fn a_reader_who_was_not_there_gets_the_command_the_time_and_the_details() {
    let page = page_of(&stored());
    for part in [
        "<dt>command</dt><dd>make all</dd>",
        "2026-01-02 02:04:05 UTC",
        "<title>40 MiB at 4 s\ncc 30 MiB\nmake 10 MiB</title>",
        "<tr class=\"victim\"><td><b>cc</b><div>/bin/cc big.c</div></td><td>8</td><td>7</td><td>2 s to 10 s</td>\
         <td>95 MiB</td><td></td><td>SIGKILL</td></tr>",
        "<dt>/dev/kmsg</dt><dd>not readable</dd>",
    ] {
        assert!(page.contains(part), "{part}");
    }
}

#[test]
fn with_no_timeline_the_holders_are_drawn_against_the_limit() {
    let mut stored = stored();
    stored["evidence"]["memory"]["timeline"] = json!([]);
    let page = page_of(&stored);
    assert!(page.contains(">2 x cc 90 MiB</text>") && page.contains("width=\"89.10%\""), "{page}");
    assert!(page.contains("<line class=\"limit\" x1=\"99.00%\""));
}

#[test]
fn a_strangers_kill_is_not_marked() {
    let mut stored = stored();
    stored["cause"] = "program_error".into();
    stored["victim"] = Value::Null;
    let page = page_of(&stored);
    assert!(!page.contains("OOM kill") && page.contains("exit code 2 at 10 s"));
}

#[test]
fn what_the_chart_cannot_show_is_said() {
    let mut stored = stored();
    assert!(!page_of(&stored).contains("class=\"note\""));
    stored["evidence"]["elapsed_ms"] = 12_000.into();
    assert!(page_of(&stored).contains("There is no sample after 10 s."));
    stored["memory"] = json!({"limit_bytes": 8192 * MIB, "peak_bytes": 900 * MIB});
    stored["evidence"]["cgroup"]["tmpfs_bytes"] = (7000 * MIB).into();
    let page = page_of(&stored);
    for note in ["The limit, 8 GiB, is far above", "a peak of 900 MiB, which no sample caught", "about 6.84 GiB more"] {
        assert!(page.contains(note), "{note}");
    }
}

#[test]
fn a_spike_at_the_end_of_a_long_run_gets_a_close_up() {
    let mut stored = stored();
    assert!(!page_of(&stored).contains("Memory in the last"));
    let delay = &mut |key: &str, leaf: &mut Value| {
        if ["at_ms", "by_ms", "elapsed_ms"].contains(&key) {
            *leaf = (leaf.as_u64().unwrap() + 3_600_000).into();
        }
    };
    each_leaf(&mut stored, delay, "");
    assert!(page_of(&stored).contains("<h2>Memory in the last 15 s</h2>"));
}

#[test]
fn several_reports_get_an_index_and_need_no_timeline() {
    let bare = br#"{"schema_version": 1, "cause": "evicted", "confidence": "likely", "summary": "web was evicted"}"#;
    let reports = [Report::from_json(bare).unwrap(), Report::from_json(stored().to_string().as_bytes()).unwrap()];
    let page = html(&reports);
    assert!(page.contains("<a href=\"#report-1\">web was evicted (likely)</a>") && page.contains("id=\"report-2\""));
    assert!(!html(&reports[..1]).contains("<h2>"), "no empty sections");
}

#[test]
fn every_string_stays_text() {
    let mut stored = stored();
    let spoil = &mut |key: &str, leaf: &mut Value| {
        if leaf.is_string() && !["confidence", "source", "ending", "limit_scope"].contains(&key) {
            *leaf = "\"'><x &lt; `<x>` `".into();
        }
    };
    each_leaf(&mut stored, spoil, "");
    let report = Report::from_json(stored.to_string().as_bytes()).unwrap();
    stored["evidence"]["memory"]["timeline"] = json!([]);
    for page in [html([&report]), html([&report, &report]), page_of(&stored)] {
        assert!(page.contains("&quot;&#39;&gt;&lt;x &amp;lt;"));
        assert!(!page.contains("<x") && !page.contains("\"'"));
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_numbers_give_a_small_page_with_finite_places(
        odd in prop::collection::vec(prop::option::weighted(0.4, prop_oneof![
            0..3u64, 0..20_000u64, any::<u64>(), u64::MAX - 2..=u64::MAX, (0..64u32).prop_map(|bit| 1 << bit),
        ]), 128),
        odd_real in prop::sample::select(vec![0.0, -1.0, 1e-320, 1e-9, 0.5, 1e308, f64::MAX, f64::MIN]),
        samples in 0..=10usize,
        ending in prop::sample::select(vec!["ended", "cut_off", "running", "failed"]),
        cause in prop::sample::select(vec!["oom_kill", "ok", "timeout"]),
        is_stopped: bool,
    ) {
        let mut stored = stored();
        stored["cause"] = cause.into();
        stored["evidence"]["ending"] = ending.into();
        stored["evidence"]["stop"] = is_stopped.then(|| json!({"reason": "timeout", "at_ms": 9000})).into();
        stored["evidence"]["memory"]["timeline"].as_array_mut().unwrap().truncate(samples);
        let mut odd = odd.into_iter().cycle();
        let spoil = &mut |key: &str, leaf: &mut Value| match odd.next().flatten() {
            Some(_) if leaf.is_f64() => *leaf = odd_real.into(),
            Some(number) if ["_ms", "bytes", "periods", "by_name"].iter().any(|end| key.ends_with(end)) => {
                *leaf = number.into();
            }
            _ => {}
        };
        each_leaf(&mut stored, spoil, "");
        let page = page_of(&stored);
        prop_assert!(page.ends_with("</html>\n") && page.len() < 32 * 1024);
        for tag in page.split('<').filter_map(|rest| Some(rest.split_once('>')?.0)) {
            prop_assert!(!tag.contains("NaN") && !tag.contains("inf") && !tag.contains("width=\"-"), "{}", tag);
        }
    }
}
