//! A diagnosis after the fact, for a caller that spawns for itself.

use crate::assert_cause;
use whykilled_runner::{Baseline, Cause};
use whykilled_tests::host::script;

#[test]
fn a_sigkill_with_no_rise_of_the_counter_is_not_memory_and_no_peak_is_made_up() {
    let mut command = script("kill -9 $$");
    let outcome = Baseline::take(&command).diagnose(command.status().unwrap());
    assert_cause(&outcome, Cause::EXTERNAL_SIGNAL);
    let report = outcome.report();
    assert!(report.to_string().contains("rules out the kernel's OOM killer"), "{report}");
    assert_eq!((report.memory().peak_bytes(), report.cpu().user_seconds(), report.output_tail()), (None, None, None));
}

#[test]
fn the_output_names_a_full_disk_and_its_secrets_are_masked() {
    let mut command = script("echo \"using $API_TOKEN\"; seq 10 >/dev/full");
    command.env("API_TOKEN", "plain-looking-words");
    let outcome = Baseline::take(&command).diagnose_output(&command.output().unwrap());
    assert_cause(&outcome, Cause::DISK_FULL);
    let tail = outcome.report().output_tail().unwrap();
    assert!(tail.starts_with("using ") && !tail.contains("plain-looking-words"), "{tail}");
}
