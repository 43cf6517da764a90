//! What a `tracing` subscriber sees.

use crate::runtime;
use tracing::Instrument;
use whykilled_runner::Supervisor;
use whykilled_tests::host::{is_host, rerun, script};

#[test]
fn a_run_is_a_span_under_the_callers_and_its_lines_findings_and_verdict_are_events() {
    // `tracing` remembers for the whole process that nobody listened, and other tests run with no subscriber.
    if !is_host() {
        return drop(rerun(r#"exec "$@""#));
    }
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().without_time().with_writer(log.reopen().unwrap()).finish();
    let mut command = script(r#"sleep 3 & printf '\033[31mError: %s refused\033[0m\n' "$DB_PASSWORD" >&2; exit 2"#);
    command.env("DB_PASSWORD", "plain-looking-words");
    let outcome = tracing::subscriber::with_default(subscriber, || {
        let supervisor = Supervisor::new().log_output(true);
        runtime().block_on(supervisor.run_async(command).instrument(tracing::info_span!("reconcile"))).unwrap()
    });
    let logged = std::fs::read_to_string(log.path()).unwrap();
    let span = format!("reconcile:run{{program=\"sh\" pid={}}}: ", outcome.report().victim().unwrap().pid().unwrap());
    let events: Vec<&str> = logged.lines().map(|line| line.split_once(&span).expect(&logged).1).collect();
    let [line, finding, verdict] = events[..] else { panic!("{logged}") };
    assert!(line.starts_with("whykilled::output: Error: ") && line.ends_with(" refused stream=stderr"), "{line}");
    assert!(finding.contains("code=\"leaked_processes\""), "{finding}");
    assert!(
        verdict.starts_with("whykilled: sh failed with exit code 2") && verdict.contains("cause=\"program_error\"")
    );
    assert!(!logged.contains("plain-looking-words") && !logged.contains("[31m"), "{logged}");
}
