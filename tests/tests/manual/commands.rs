//! Examples that need only whykilled, the repository's fixtures and the usual Unix tools.

use whykilled_tests::manual::{MEASUREMENTS, example};

/// A short run may end before its memory is read, and the row names any limit that the tests themselves run under.
const MEMORY_ROW: &str = r"(?m)^  memory .*";

#[test]
fn saved_evidence_is_explained_word_for_word() {
    example("docs/start.md", "whykilled explain fixtures/").succeeds();
    example("docs/explain.md", "whykilled explain fixtures/").succeeds();
    example("docs/signs.md", "whykilled explain -").succeeds();
    example("docs/report.md", "whykilled explain --json").succeeds();
}

#[test]
fn a_saved_pod_becomes_a_page() {
    example("docs/html.md", "whykilled explain --html").succeeds().wrote("pod.html", "CrashLoopBackOff");
}

#[test]
fn a_kill_by_a_process() {
    let counter_of_either_cgroup_version = r"memory\.(events|oom_control)";
    let kill = example("docs/causes.md", "kill -9").varying(MEMORY_ROW).varying(counter_of_either_cgroup_version);
    kill.varying(MEASUREMENTS).start().fails_with(&[137]);
}

#[test]
fn a_timeout() {
    example("docs/command-line.md", "--timeout").varying(MEMORY_ROW).varying(MEASUREMENTS).start().fails_with(&[124]);
}

#[test]
fn the_debug_log() {
    example("docs/command-line.md", "WHYKILLED_LOG=debug").succeeds().printed("DEBUG");
}

#[test]
fn a_shim_keeps_its_limit() {
    example("docs/shim.md", "whykilled shim tail").varying(MEASUREMENTS).start().fails_with(&[137]);
}

#[test]
fn a_sleeping_process_is_inspected() {
    example("docs/inspect.md", "whykilled inspect $!").succeeds().printed("sleeping on a timer");
}

#[test]
fn the_doctor_lists_the_evidence() {
    example("docs/limits.md", "whykilled doctor").succeeds().printed("Limits here");
}
