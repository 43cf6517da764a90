//! `--fit` around real builds and installs. `tests/lab/bench fit-builds` repeats the build, and has three more.

use whykilled_tests::Run;
use whykilled_tests::builds::CPP;

#[test]
fn a_cpp_build_that_dies_bare_makes_the_same_objects_as_with_no_limit() {
    CPP.run(Run::with(&CPP.limited()), 8).cause("memory_guard").says("With --fit");
    let fitted = CPP.run(Run::with(&format!("--fit {}", CPP.limited())), 8);
    assert_eq!(fitted.exits(0).finding("fitted").file("sums"), CPP.run(Run::with(""), 2).exits(0).file("sums"));
}

#[test]
fn pip_installs_pulumi_gcp_in_128_mib() {
    let install = "pip install -q --disable-pip-version-check --no-index --find-links $LAB_BUILDS/wheels --target site pulumi-gcp";
    let ran = Run::with("--fit --summary --enforce guard --memory 128Mi").command(install);
    ran.exits(0).says("--fit set PIP_COMPILE=0 for a limit of 128 MiB; it would run freely in 256 MiB");
    assert!(ran.file("site/pulumi_gcp/__init__.py").contains("compute"));
}
