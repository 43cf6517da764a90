//! `Supervisor::fit`.

use crate::{assert_cause, limited};
use whykilled_runner::Cause;
use whykilled_tests::host::script;

#[test]
fn workers_take_turns_and_the_report_says_so() {
    let jobs = script("for each in 1 2 3 4 5 6; do $W leak 70 200 sleep 0.2 & done; wait");
    let outcome = limited(200).fit(true).run(jobs).unwrap();
    assert_cause(&outcome, Cause::OK);
    let finding = outcome.report().findings().iter().find(|finding| *finding.code() == Cause::FITTED).unwrap();
    assert!(finding.summary().starts_with("Supervisor::fit held back"), "{}", outcome.report());
}

#[test]
fn a_lighter_setting_is_given_unless_the_caller_has_removed_it() {
    let line = r#"test "$PIP_COMPILE" = 0 # pip"#;
    assert!(limited(128).fit(true).run(script(line)).unwrap().success());
    let mut command = script(line);
    command.env_remove("PIP_COMPILE");
    assert!(!limited(128).fit(true).run(command).unwrap().success());
}
