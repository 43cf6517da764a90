//! What is promised to last: the JSON schema, the codes, and files that an earlier release stored.

use serde_json::Value;
use std::fs;
use whykilled_diagnosis::Report;
use whykilled_tests::{Run, repository};

/// A run in a directory that has a copy of `fixtures/schema-1/`.
fn with_stored_files(options: &str) -> Run {
    Run::with(options).after(&format!("cp -r {}/fixtures/schema-1/* .", repository().display()))
}

/// Whether `whole` has everything that `part` has. Later releases may add fields.
fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            part.iter().all(|(key, value)| whole.get(key).is_some_and(|own| holds(own, value)))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(own, value)| holds(own, value))
        }
        (Value::Number(own), Value::Number(value)) if own.is_f64() => {
            (own.as_f64().unwrap() - value.as_f64().unwrap()).abs() < 1e-9
        }
        _ => whole == part,
    }
}

#[test]
fn the_committed_schema_is_that_of_the_types() {
    let generator = schemars::generate::SchemaSettings::draft2020_12().for_serialize().into_generator();
    let schema = serde_json::to_string_pretty(&generator.into_root_schema_for::<Report>()).unwrap() + "\n";
    let path = repository().join("docs/report.schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(&path, &schema).unwrap();
    }
    let committed: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    assert!(committed == serde_json::from_str::<Value>(&schema).unwrap(), "run this test with UPDATE_SCHEMA=1");
}

#[test]
fn reports_of_schema_1_open_whole() {
    let files: Vec<_> = fs::read_dir(repository().join("fixtures/schema-1/reports")).unwrap().flatten().collect();
    assert_eq!(files.len(), 6);
    for file in files {
        let stored: Value = serde_json::from_slice(&fs::read(file.path()).unwrap()).unwrap();
        let opened = Run::with("").command(&format!("$WK explain --json {}", file.path().display()));
        assert!(holds(&serde_json::from_str(&opened.exits(0).stdout).unwrap(), &stored), "{file:?}");
    }
}

#[test]
fn a_state_dir_of_schema_1_is_explained_sized_and_taken_over() {
    let ran = with_stored_files("").command("$WK explain --json state-dir");
    let cause = |line: &str| Report::from_json(line.as_bytes()).unwrap().cause().to_string();
    assert_eq!(ran.stdout.lines().map(cause).collect::<Vec<String>>(), ["ok", "program_error", "interrupted"]);
    assert!(with_stored_files("").command("$WK size state-dir").stdout.contains("memory: 96Mi"));
    with_stored_files("--state-dir state-dir")
        .command("true")
        .says("cut off, probably for memory")
        .never_says("warning");
}

#[test]
fn a_termination_message_of_schema_1_is_kept_beside_a_new_one() {
    let ran = with_stored_files("--termination-log termination-message.txt").command("false");
    let stored = fs::read_to_string(repository().join("fixtures/schema-1/termination-message.txt")).unwrap();
    let message = ran.file("termination-message.txt");
    let (blocks, other) = whykilled_diagnosis::render::termination::split(&message);
    assert_eq!((blocks.len(), other.trim()), (2, ""));
    assert!(stored.starts_with(blocks[1].text) && blocks[1].headline.starts_with("last seen"));
}

#[test]
fn a_shim_of_the_first_format_runs_and_can_be_replaced() {
    let script = "cat $WK shim-trailer.txt >shim; chmod +x shim; ./shim handshake 2>/dev/null
                  $WK shim $W --out shim --state-dir state && ./shim print replaced";
    assert_eq!(with_stored_files("").script(script).stdout, "handshake\nreplaced\n");
}

#[test]
fn a_report_of_a_later_release_keeps_its_unknown_code() {
    let json = br#"{"schema_version": 1, "cause": "new_code", "confidence": "new_grade", "summary": "x", "new": 1,
                    "evidence": {"source": "new_source", "new": {}}}"#;
    assert_eq!(Report::from_json(json).unwrap().cause().as_str(), "new_code");
}
