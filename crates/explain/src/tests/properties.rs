//! Seeded properties of each parser.

use super::forms::{PASTINGS, SAMPLES};
use super::{check, explain, fixture, seeded, try_explain};
use crate::Refusal;
use crate::format::json_stream::{Fed, JsonStream};
use crate::prefix::without_prefix;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use whykilled_diagnosis::evidence::OomRecord;
use whykilled_diagnosis::{Confidence, Report, evidence_of};
use whykilled_k8s::place_of_kill;

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<i32>().prop_map(Value::from),
        any::<bool>().prop_map(Value::from),
        r#"[\]\[{}",\\é a]{0,6}"#.prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let fields = prop::collection::btree_map("[a-c\"]{1,2}", inner.clone(), 0..4);
        prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), fields.prop_map(|fields| json!(fields))]
    })
}

/// Each sample, with the length below which a cut leaves too little to go by, and that from which it leaves enough.
const CUTS: &[(&str, usize, usize)] = &[
    ("pods/crash-loop.json", 160, 192),
    ("pods/list.yaml", 136, 204),
    ("pods/crash-loop.kyaml", 253, 2668),
    ("pods/crash-loop.describe.txt", 60, 75),
    ("pods/liveness-137.describe.txt", 60, 72),
    ("pods/liveness-137.events.yaml", 608, 640),
    ("pods/liveness-137.events.txt", 116, 120),
    ("docker/oom-killed.json", 440, 484),
    ("linux-6.12/group-kill/kmsg", 4, 35),
    ("logs/systemd-oomd.txt", 12, 15),
    ("logs/earlyoom.txt", 429, 432),
    ("logs/operator.jsonl", 120, 402),
    ("logs/compiler-killed.txt", 51, 52),
];

/// Where, how many bytes go, and what takes their place.
type Edits = Vec<(Index, usize, String)>;

fn any_edits() -> impl Strategy<Value = Edits> {
    prop::collection::vec((any::<Index>(), 0..40usize, r#"[\]\[{}",:&*|\n\r\t\x1b\\ é-]{0,4}|9{30}|.{0,3}"#), 1..6)
}

fn damaged(sample: &str, edits: Edits) -> Vec<u8> {
    let mut bytes = fixture(sample).into_bytes();
    for (place, length, insert) in edits {
        let start = place.index(bytes.len() + 1);
        bytes.splice(start..bytes.len().min(start + length), insert.bytes());
    }
    bytes
}

fn has_control_character(text: &str) -> bool {
    text.contains(|character: char| character.is_control() && !"\n\t".contains(character))
}

/// Whether one case can still be read depends on what its damage hit, so the outcome is asserted of each format.
#[test]
fn every_format_is_still_answered_after_most_light_damage() {
    const CASES: usize = 24;
    assert!(CUTS.iter().map(|(sample, ..)| sample).eq(SAMPLES));
    let mut runner = TestRunner::new(seeded(1));
    for sample in SAMPLES {
        let mut answered = 0;
        for _ in 0..CASES {
            let bytes = damaged(sample, any_edits().new_tree(&mut runner).unwrap().current());
            let outcome = try_explain(&[&bytes]);
            answered += usize::from(outcome.as_ref().is_ok_and(|reports| !reports.is_empty()));
            let said = outcome
                .map_or_else(|refusal| refusal.to_string(), |reports| reports.iter().map(Report::to_string).collect());
            assert!(!has_control_character(&said), "{sample}: {said:?}");
        }
        assert!(answered > CASES / 2, "{sample}: {answered} of {CASES}");
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_cut_after_the_opening_is_answered_and_confirms_no_other_cause(
        (sample, _, answered_from) in prop::sample::select(CUTS),
        place in any::<Index>(),
    ) {
        let text = fixture(sample);
        let whole = explain(&[&text]);
        let length = answered_from + place.index(text.len() - answered_from);
        let reports = try_explain(&[&text.as_bytes()[..length]]).map_err(|refusal| refusal.to_string());
        prop_assert!(reports.as_ref().is_ok_and(|reports| !reports.is_empty()), "{length} bytes: {reports:?}");
        for report in reports.unwrap() {
            let is_claim = report.confidence() == Confidence::Confirmed;
            prop_assert!(!is_claim || whole.iter().any(|known| known.cause() == report.cause()), "{length} bytes: {report}");
        }
    }

    #[test]
    fn a_cut_within_the_opening_is_refused((sample, refused_below, _) in prop::sample::select(CUTS), place in any::<Index>()) {
        let length = place.index(refused_below);
        let refusal = try_explain(&[&fixture(sample).as_bytes()[..length]]).err();
        prop_assert!(refusal.as_ref().is_some_and(Refusal::needs_list_of_inputs), "{length} bytes: {refusal:?}");
    }

    #[test]
    fn damaged_text_in_a_message_is_reported_with_no_control_character(sample in prop::sample::select(SAMPLES), edits in any_edits()) {
        let message = String::from_utf8_lossy(&damaged(sample, edits)).into_owned();
        let ended = json!({"terminated": {"exitCode": 3, "reason": "Error", "message": message}});
        let reports = explain(&[&json!({"containerStatuses": [{"name": "app", "state": ended}]}).to_string()]);
        prop_assert_eq!(reports.len(), 1);
        prop_assert_eq!(reports[0].exit().and_then(|exit| exit.code()), Some(3));
        prop_assert!(!has_control_character(&reports[0].to_string()));
    }

    #[test]
    fn json_is_split_into_its_items_and_closed_wherever_it_is_cut(
        items in prop::collection::vec(any_json(), 0..4),
        step in 1..9usize,
        share in 0.0..1.0f64,
    ) {
        let items: Vec<Value> = items.into_iter().map(|item| json!({"a": item})).collect();
        let characters: Vec<char> = json!({"items": items, "z": 1}).to_string().chars().collect();
        let feed = |characters: &[char]| {
            let mut stream = JsonStream::default();
            let fed = characters.chunks(step).map(|piece| stream.feed(&String::from_iter(piece), false).unwrap()).last();
            let read: Vec<Value> = stream.items.iter().map(|item| serde_json::from_str(item).unwrap()).collect();
            (fed, read, stream.finish())
        };
        let (fed, read, rest) = feed(&characters);
        prop_assert!(matches!(fed, Some(Fed::Ended(_))));
        prop_assert_eq!((&read, rest), (&items, (r#"{"items":[],"z":1}"#.to_owned(), false)));

        let (_, read, (rest, is_cut)) = feed(&characters[..1 + ((characters.len() - 1) as f64 * share) as usize]);
        prop_assert!(is_cut && items.starts_with(&read) && serde_json::from_str::<Value>(&rest).is_ok(), "{rest}");
    }

    #[test]
    fn a_container_reads_the_same_as_json_as_yaml_and_as_a_description(
        code in 1..128i32,
        restarts in 0..500u32,
        // Lines of a message may look like the fields around it.
        lines in prop::collection::vec("(State: |Name: |- |Events:|kind: |# |\\{)?[a-z][a-z :\"]{0,12}[a-z]", 1..4),
        paste in prop::sample::select(PASTINGS),
    ) {
        let message = lines.join("\n");
        let ended = json!({"terminated": {"exitCode": code, "reason": "Error", "message": message}});
        let as_json = format!("{:#}\n", json!({"containerStatuses": [{"name": "app", "restartCount": restarts, "state": ended}]}));
        let as_yaml = format!(
            "containerStatuses:\n- name: app\n  restartCount: {restarts}\n  state:\n    terminated:\n      \
             exitCode: {code}\n      message: |-\n        {}\n      reason: Error\n",
            lines.join("\n        ")
        );
        let described = format!(
            "Containers:\n  app:\n    State:  Terminated\n      Reason:  Error\n      Message:  {message}\n      \
             Exit Code:  {code}\n    Restart Count:  {restarts}\n"
        );
        for text in [as_json, as_yaml, described] {
            let reports = explain(&[&paste(&text)]);
            prop_assert_eq!(reports.len(), 1, "{}", text);
            let restarts_read = evidence_of(&reports[0]).pod.as_ref().and_then(|pod| pod.container.as_ref()?.restarts);
            let read = (reports[0].exit().and_then(|exit| exit.code()), restarts_read, reports[0].output_tail());
            prop_assert_eq!(read, (Some(code), Some(restarts), Some(message.as_str())), "{}", text);
        }
    }

    #[test]
    fn a_row_of_events_gives_its_pod_and_its_message(
        name in "[a-z][a-z0-9-]{0,20}",
        age in "[1-9][smhd]( \\(x[2-9] over 9m\\))?|<unknown>",
        namespace in "([a-z]{1,8}   )?",
        message in "0/[1-9] nodes [a-z:/]{1,20}",
    ) {
        let row = format!("{namespace}{age}   Warning   FailedScheduling   pod/{name}   {message}\n");
        let within = if namespace.is_empty() { String::new() } else { format!("{}/", namespace.trim()) };
        check(&[&row], "unschedulable confirmed", &[&format!("pod {within}{name} has no node: {message}")]);
    }

    #[test]
    fn a_daemons_line_gives_its_victim_after_any_prefix(
        prefix in "(Jan 05 10:00:00 [a-z]{1,8} [a-z-]{1,12}\\[[0-9]{1,5}\\]: )?",
        name in "[a-zA-Z(][a-z0-9 :()-]{0,12}[a-z)]",
        unit in "[a-z][a-z0-9@-]{0,12}\\.service",
        pid in 2..4_000_000u32,
    ) {
        for (line, victim, pid) in [
            (format!("sending SIGKILL to process {pid} uid 0 \"{name}\": badness 9, VmRSS 5 MiB"), name.clone(), Some(pid)),
            (format!("Killed /a.slice/{unit} due to memory used (9) / total (10)"), format!("/a.slice/{unit}"), None),
            (format!("{unit}: systemd-oomd killed 3 process(es) in this unit."), unit.clone(), None),
        ] {
            let report = check(&[&format!("{prefix}{line}\n")], "userspace_oom_kill confirmed", &[]);
            let read = report.victim().map(|victim| (victim.name(), victim.pid()));
            prop_assert_eq!(read, Some((Some(victim.as_str()), pid)));
        }
    }

    #[test]
    fn a_cgroup_path_gives_its_pod_and_container_under_any_driver(
        uid in "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        id in "[0-9a-f]{64}",
        path in prop::sample::select(&[
            "/kubepods/burstable/pod{uid}/{id}",
            "/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod{u_d}.slice/cri-containerd-{id}.scope",
            "/kubepods.slice/kubepods-pod{u_d}.slice/crio-{id}.scope/container",
            "/system.slice/containerd.service/kubepods-burstable-pod{u_d}.slice:cri-containerd:{id}",
            // A node of kind is itself a container.
            "/docker/{node}/kubelet/kubepods/pod{uid}/{id}",
        ][..]),
    ) {
        let path = path.replace("{uid}", &uid).replace("{u_d}", &uid.replace('-', "_")).replace("{id}", &id);
        let record = OomRecord { victim_cgroup: Some(path.replace("{node}", &"0".repeat(64)).into()), ..OomRecord::default() };
        let place = place_of_kill(&record);
        prop_assert_eq!((place.pod_uid, place.container_id), (Some(uid), Some(id)));
    }

    #[test]
    fn a_timestamp_comes_off_and_leaves_the_indentation(
        stamp in "20[0-9]{2}-01-05[T ][0-9]{2}:[0-9]{2}:[0-9]{2}([.,][0-9]{1,9})?(Z|\\+01:00)?( stderr F)?|\\[10:00:00\\]",
        line in " {0,6}[a-z{\"-][ -_]{0,20}",
    ) {
        let stamped = format!("{stamp} {line}");
        prop_assert_eq!(without_prefix(&stamped), &line);
    }
}
