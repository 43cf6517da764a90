//! Installing, packaging and depending on the crates.

use crate::{VERSION, assert_diagnoses_a_pod, assert_diagnoses_a_run, bash, building, target_dir};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// A git repository of the checkout as it is now, committed or not.
///
/// Its place and its dates are fixed, so that Cargo's cache gets no new clone with each run.
static SOURCE: LazyLock<PathBuf> = LazyLock::new(|| {
    let temporary = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let script = r#"
        rm -rf source && mkdir source && cd source
        git -C "$REPOSITORY" ls-files -z --cached --others --exclude-standard |
            tar -C "$REPOSITORY" --create --null --ignore-failed-read --files-from - | tar --extract
        export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=,DATE=2000-01-01T00:00:00Z}
        git init -q --initial-branch main && git add . && git commit -qm snapshot"#;
    bash(temporary, script);
    temporary.join("source")
});

#[test]
fn both_programs_install_from_a_git_url() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["whykilled", "kubectl-whykilled"] {
        let _building = building();
        bash(
            folder.path(),
            &format!("cargo install --locked --git 'file://{}' {name} --root . --debug", SOURCE.display()),
        );
    }
    assert_eq!(bash(folder.path(), "ls bin"), "kubectl-whykilled\nwhykilled\n");
    assert_diagnoses_a_run(&folder.path().join("bin"));
    assert_diagnoses_a_pod(&folder.path().join("bin"));
}

#[test]
fn each_crate_is_packaged_with_its_metadata_and_builds_from_its_package() {
    let metadata: Value = serde_json::from_str(&bash(&SOURCE, "cargo metadata --no-deps --format-version 1")).unwrap();
    let (published, private): (Vec<&Value>, Vec<&Value>) =
        metadata["packages"].as_array().unwrap().iter().partition(|package| package["publish"].is_null());
    let name_of = |package: &Value| package["name"].as_str().unwrap().to_owned();
    let exclusions: String = private.iter().map(|package| format!(" --exclude {}", name_of(package))).collect();

    let _building = building();
    // Cargo would check each package against the others as they were in an earlier run at this version.
    let forget = r#"rm -rf "${CARGO_HOME:-$HOME/.cargo}"/registry/src/-*/whykilled-* \
                           "$CARGO_TARGET_DIR"/debug/.fingerprint/whykilled-*/lib-*"#;
    bash(&SOURCE, forget);
    // Building the tests and the example from their packages would take long, and nobody will.
    bash(&SOURCE, "cargo package --workspace --locked --no-verify");
    // A package has lost the workspace's profile, and with another one every dependency would be built again.
    bash(&SOURCE, &format!("CARGO_PROFILE_DEV_DEBUG=false cargo package --workspace --locked{exclusions}"));

    assert!(published.len() >= 6);
    for package in published {
        let name = name_of(package);
        for field in ["description", "license", "readme", "rust_version"] {
            assert!(package[field].is_string(), "{name} has no {field}");
        }
        assert!(package["keywords"][0].is_string() && package["categories"][0].is_string(), "{name}");
        for file in ["LICENSE", "README.md"] {
            let unpack = format!("tar -xOf {name}-{VERSION}.crate {name}-{VERSION}/{file}");
            let packed = bash(&target_dir().join("package"), &unpack);
            assert!(packed == std::fs::read_to_string(SOURCE.join(file)).unwrap(), "{file} of {name}");
        }
    }
}

#[test]
fn the_runner_by_default_brings_neither_kubernetes_nor_dbus() {
    let project = tempfile::tempdir().unwrap();
    let main = r#"fn main() {
        let outcome = whykilled_runner::Supervisor::new().run(std::process::Command::new("false")).unwrap();
        print!("{}", outcome.report().cause().as_str());
    }"#;
    std::fs::create_dir(project.path().join("src")).unwrap();
    std::fs::write(project.path().join("src/main.rs"), main).unwrap();
    // The workspace's versions, so that a new release of some crate cannot break this test.
    std::fs::copy(SOURCE.join("Cargo.lock"), project.path().join("Cargo.lock")).unwrap();
    let manifest = format!(
        "[package]\nname = 'scratch'\nedition = '2024'\n[profile.dev]\ndebug = false\n\
         [dependencies]\nwhykilled-runner = {{ git = 'file://{}' }}",
        SOURCE.display()
    );
    std::fs::write(project.path().join("Cargo.toml"), manifest).unwrap();

    let _building = building();
    assert_eq!(bash(project.path(), "cargo run"), "program_error");
    let tree = bash(project.path(), "cargo tree --prefix none");
    assert!(tree.contains("\nwhykilled-diagnosis "));
    for heavy in ["kube", "k8s-openapi", "zbus", "cgroups-rs", "tokio", "clap"] {
        assert!(!tree.contains(&format!("\n{heavy}")), "{heavy} in {tree}");
    }
}
