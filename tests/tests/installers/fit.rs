//! `--fit` around real builds and installs. `tests/lab/bench fit-builds` repeats the builds, and has two more.

use whykilled_tests::Run;
use whykilled_tests::builds::{Build, CARGO, CPP};

fn dies_bare_and_makes_the_same_when_fitted(build: &Build) {
    build.run(Run::with(&build.limited()), 8).cause("memory_guard").says("With --fit");
    let fitted = build.run(Run::with(&format!("--fit {}", build.limited())), 8);
    let unlimited = build.run(Run::with(""), 2);
    assert_eq!(fitted.exits(0).finding("fitted").file("sums"), unlimited.exits(0).file("sums"));
}

#[test]
fn a_cpp_build_is_fitted() {
    dies_bare_and_makes_the_same_when_fitted(&CPP);
}

#[test]
fn a_cargo_build_is_fitted() {
    dies_bare_and_makes_the_same_when_fitted(&CARGO);
}

#[test]
fn pip_installs_pulumi_gcp_in_128_mib() {
    let install = "pip install -q --disable-pip-version-check --no-index --find-links $LAB_BUILDS/wheels --target site pulumi-gcp";
    let ran = Run::with("--fit --summary --enforce guard --memory 128Mi").command(install);
    ran.exits(0).says("--fit set PIP_COMPILE=0 for a limit of 128 MiB; it would run freely in 256 MiB");
    assert!(ran.file("site/pulumi_gcp/__init__.py").contains("compute"));
}
