//! `whykilled shim`, with the workload standing in for a provider. The lab has the real ones.

use crate::{sh, sh_in, shell};
use nix::sys::signal::Signal;
use whykilled_tests::{is_running, signal, wait_for, wait_until};

#[test]
fn a_shim_passes_everything_through_from_any_directory_with_no_path() {
    let (stdout, stderr) = sh("$WK shim $W --out bin/provider --state-dir state; here=$PWD; cd /; \
                               PATH= $here/bin/provider print '1|6|unix|/tmp/x|grpc|' print --help; echo $?; grep -c '\"cause\":\"ok\"' $here/state/*");
    assert_eq!((stdout.as_str(), stderr.as_str()), ("1|6|unix|/tmp/x|grpc|\n--help\n0\n1\n", ""));
}

#[test]
fn only_a_shim_is_overwritten() {
    let (shown, stderr) = sh("echo precious >file; $WK shim $W --out file --state-dir s; echo $?; cat file
                              for i in 1 2; do $WK shim $W --out shim --state-dir s; echo $?; done
                              $WK shim shim --out other --state-dir s; $WK shim missing --out other --state-dir s; echo $?");
    assert_eq!(shown, "2\nprecious\n0\n0\n2\n");
    assert!(
        ["file exists and is not a shim", "is a shim itself", "missing: No such file"]
            .iter()
            .all(|part| stderr.contains(part))
    );
}

#[test]
fn a_killed_shim_takes_its_provider_along_and_that_is_a_normal_shutdown() {
    let directory = tempfile::tempdir().unwrap();
    sh_in(&directory, "$WK shim $W --out shim --state-dir state");
    let mut shim = shell(&directory, "exec ./shim mark provider print handshake sleep 300")
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let provider = wait_for("the provider", || {
        std::fs::read_to_string(directory.path().join("provider")).ok()?.trim().parse().ok()
    });
    wait_until("the checkpoint", || sh_in(&directory, "cat state/*.json").0.contains("\"handshake_seen\":true"));
    signal(shim.id(), Signal::SIGKILL);
    shim.wait().unwrap();
    wait_until("the provider to end", || !is_running(provider));
    assert_eq!(
        sh_in(&directory, "$WK --state-dir state -- true; cat state/* | grep -vc '\"cause\":\"ok\"'"),
        ("0\n".into(), String::new())
    );
}

#[test]
fn a_provider_that_fails_before_its_handshake_leaves_its_own_words() {
    let (report, _) =
        sh("$WK shim $W --out shim --state-dir state; ./shim eprint 'error: bad licence' exit 1 | cat; cat state/*");
    assert!(
        report.contains("\"cause\":\"start_failed\"") && report.contains("before its handshake: error: bad licence")
    );
}
