use super::*;
use crate::render::{Style, log_line, text};
use std::path::Path;

const AT: &str = "  logged    at 2026-01-05T10:00:00Z by whykilled in container app\n";

fn read(log: &str, secrets: &KnownSecrets) -> (Vec<Report>, Vec<String>) {
    let mut lines = log.lines().map(|text| Line { at_ms: Some(1_767_607_200_000), text: text.to_owned() }).collect();
    let reports = take_reports(&mut lines, "app", secrets).into_iter().map(|(_, report)| report).collect();
    (reports, lines.into_iter().map(|line| line.text).collect())
}

fn fixture(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures").join(path)
}

fn oom_kill() -> Report {
    Report::from_json(&std::fs::read(fixture("schema-1/reports/oom-kill.json")).unwrap()).unwrap()
}

#[test]
fn the_text_of_each_recorded_run_is_read_back_with_its_words_and_its_cause() {
    let files = fixture("traces").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut count = 0;
    for file in files.filter(|file| file.extension().is_some_and(|ending| ending == "snap")) {
        let snapshot = std::fs::read_to_string(&file).unwrap();
        // The line above each report has its cause and its confidence.
        let pairs = snapshot.lines().zip(snapshot.lines().skip(1));
        let verdicts: Vec<&str> = pairs.filter(|(_, next)| next.starts_with(OPENING)).map(|(line, _)| line).collect();
        let (reports, _) = read(&snapshot, &KnownSecrets::default());
        assert_eq!(reports.len(), verdicts.len(), "{file:?}");
        for (report, verdict) in reports.iter().zip(verdicts) {
            assert!(snapshot.contains(&report.to_string().replace(AT, "")), "{file:?}:\n{report}");
            let is_memory = verdict.starts_with("oom_kill") || verdict.starts_with("memory_guard");
            if is_memory || report.cause != Cause::UNKNOWN {
                assert_eq!(format!("{} {}", report.cause, report.confidence), verdict, "{file:?}");
            }
            count += 1;
        }
    }
    assert!(count >= 30, "{count}");
}

#[test]
fn each_form_is_found_between_the_lines_of_a_chatty_program() {
    let written = oom_kill();
    for form in [log_line(&written), text(&written, Style::Plain), text(&written, Style::Colour)] {
        let log: String = form.lines().map(|line| format!("GET /items 200\n{line}\n")).collect();
        let (reports, rest) = read(&(log + "  indented words of the program's own"), &KnownSecrets::default());
        assert_eq!(reports.len(), 1, "{form}");
        assert_eq!((&reports[0].cause, &reports[0].summary), (&written.cause, &written.summary));
        assert_eq!(reports[0].advice.len(), written.advice.len());
        assert!(reports[0].to_string().contains(AT), "{}", reports[0]);
        assert_eq!(rest.len(), form.lines().count() + 1, "{rest:?}");
    }
}

#[test]
fn notes_and_reports_on_other_pods_are_no_reports() {
    let of_pod = std::fs::read(fixture("schema-1/reports/probe-failed.json")).unwrap();
    let of_pod = Report::from_json(&of_pod).unwrap();
    let log = format!(
        "whykilled: warning: no limit\n\n  it goes on\n{}\n{of_pod}\n{{\"schema_version\":1}}",
        log_line(&of_pod)
    );
    assert_eq!(read(&log, &KnownSecrets::default()).0, []);
}

#[test]
fn a_look_alike_brings_no_control_character_and_no_secret() {
    let mut secrets = KnownSecrets::default();
    secrets.add_variable("DB_PASSWORD", "correct\"horse");
    let evil = "a\x1b[2J\x1b]0;title\x07\u{9b}1m\u{202e}\x08 corr\x1b[0mect\"horse --token=hunter2hunter2";
    let forged = json!({
        "cause": evil, "confidence": "likely", "summary": format!("{evil}\nwhykilled: forged"), "basis": [evil],
        "victim": {"name": evil}, "advice": [{"summary": evil}], "evidence": {"source": "run"},
    });
    let json = forged.to_string().replacen('{', "{\"schema_version\":1,", 1);
    let (reports, _) = read(&format!("{json}\nwhykilled: {evil}\n\n  victim    {evil}\n\n  {evil}"), &secrets);
    assert_eq!(reports.len(), 2);
    for report in reports {
        let shown = text(&report, Style::Plain) + &crate::render::json(&report);
        assert!(
            !shown.contains(|letter: char| letter != '\n' && (letter.is_control() || letter == '\u{202e}')),
            "{shown:?}"
        );
        assert!(!shown.contains("horse") && !shown.contains("hunter2") && !shown.contains("\nwhykilled"), "{shown}");
    }
}
