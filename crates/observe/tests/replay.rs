//! Real runs, recorded by `tests/lab/record-traces`, told to the tracker again. Each report is pinned by a snapshot.

use std::path::Path;
use whykilled_observe::trace::replay;

#[test]
fn each_trace_gives_the_reports_that_its_run_gave() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/traces");
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(&folder);
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let _bound = settings.bind_to_scope();

    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let traces: Vec<_> = files.filter(|path| path.extension().is_some_and(|ending| ending == "jsonl")).collect();
    assert!(traces.len() >= 30);
    let differs = |path: &&std::path::PathBuf| {
        let reports = replay(&std::fs::read_to_string(path).unwrap()).unwrap();
        assert!(!reports.is_empty(), "{path:?}");
        let show =
            |report: &whykilled_diagnosis::Report| format!("{} {}\n{report}\n", report.cause(), report.confidence());
        let shown: String = reports.iter().map(show).collect();
        // One difference must not hide the others.
        std::panic::catch_unwind(|| insta::assert_snapshot!(path.file_stem().unwrap().to_str(), shown)).is_err()
    };
    assert_eq!(traces.iter().filter(differs).collect::<Vec<_>>(), [&""; 0].map(Path::new));
}
