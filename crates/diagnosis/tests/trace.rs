//! What the rules tell `tracing`. It has a process to itself, since a subscriber is global.

use std::sync::Arc;
use whykilled_diagnosis::diagnose;

#[test]
fn each_rule_that_fires_is_traced_and_nothing_of_the_command_is() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let writer = Arc::new(log.reopen().unwrap());
    let subscriber = tracing_subscriber::fmt().without_time().with_max_level(tracing::Level::DEBUG).with_writer(writer);
    tracing::subscriber::set_global_default(subscriber.finish()).unwrap();

    let evidence = serde_json::json!({
        "command": ["private-name"], "ending": "ended", "exit_signal": 11, "leftovers": {"zombie_count": 9},
    });
    assert!(diagnose(&serde_json::from_value(evidence).unwrap()).summary().contains("private-name"));
    let expected = [
        r#"DEBUG whykilled::rules: fired rule="crash::signal_to_root" role=Ending cause=crash confidence=confirmed"#,
        r#"DEBUG whykilled::rules: fired rule="hang::zombies" role=Warning cause=zombies confidence=confirmed"#,
        r#"DEBUG whykilled::rules: verdict rule="crash::signal_to_root" cause=crash confidence=confirmed"#,
    ];
    assert_eq!(std::fs::read_to_string(log.path()).unwrap().lines().collect::<Vec<&str>>(), expected);
}
