//! Arguments that are wrong are refused before anything starts, with a form that is right.

use assert_cmd::cargo::cargo_bin_cmd;

fn refusal(arguments: &[&str], status: i32) -> String {
    let output = cargo_bin_cmd!("whykilled").args(arguments).assert().code(status).stdout("").get_output().clone();
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_bad_option_of_run_exits_125_and_shows_a_right_form() {
    for (options, expected) in [
        (&["--memory", "512m"][..], "did you mean 512Mi?"),
        (&["--memory", "lots"], "512Mi"),
        (&["--memory", "-1Gi"], "512Mi"),
        (&["--timeout", "soon"], "1h30m"),
        (&["--cpus", "0"], "500m"),
        (&["--pids", "0"], "256"),
        (&["--capture", "maybe"], "auto, always, never"),
        (&["--memroy", "1Gi"], "--memory"),
        (&["--summary", "--quiet"], "not both"),
        (&["--enforce", "guard", "--cpus", "1"], "systemd-run --user --scope -p Delegate=yes"),
        (&["--enforce", "guard", "--pids", "9"], "--pids needs a cgroup"),
    ] {
        let message = refusal(&[&["run"], options, &["--", "echo", "started"]].concat(), 125);
        assert!(message.contains(expected), "{options:?}: {message}");
    }
    assert!(refusal(&["run"], 125).contains("COMMAND"));
    assert!(refusal(&["--"], 125).contains("COMMAND"));
}

#[test]
fn other_commands_exit_2() {
    assert!(refusal(&[], 2).contains("Usage"));
    assert!(refusal(&["size"], 2).contains("REPORT"));
    assert!(refusal(&["doctor", "--nope"], 2).contains("--nope"));
}

#[test]
fn a_refused_argument_is_quoted_without_its_secret() {
    assert!(!refusal(&["run", "--memory", "https://me:hunter2@example.com", "--", "true"], 125).contains("hunter2"));
}

#[test]
fn variables_stand_in_for_flags_and_an_empty_one_is_unset() {
    let run = |name: &str, value: &str, flags: &[&str]| {
        cargo_bin_cmd!("whykilled").env(name, value).arg("run").args(flags).args(["--", "false"]).assert()
    };
    run("WHYKILLED_QUIET", "true", &[]).code(1).stderr("");
    run("WHYKILLED_SUMMARY", "1", &["--quiet"]).code(1).stderr("");
    run("WHYKILLED_TIMEOUT", "", &[]).code(1);
    run("WHYKILLED_TIMEOUT", "soon", &[]).code(125);
}
