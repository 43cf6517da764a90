//! Installing, packaging and depending on the crates.

use crate::{VERSION, assert_diagnoses_a_pod, assert_diagnoses_a_run, bash, building, documented, target_dir};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const PRODUCTS: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/products");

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

/// Runs Cargo on the dependencies that the workspace has built. Its products go elsewhere, since other suites are
/// running the workspace's programs.
#[track_caller]
fn cargo(directory: &Path, arguments: &str) -> String {
    let places = format!("CARGO_BUILD_BUILD_DIR='{}' CARGO_TARGET_DIR='{PRODUCTS}'", target_dir().display());
    let _building = building();
    bash(directory, &format!("{places} cargo {arguments}"))
}

/// A workspace of nothing but these packages, unpacked, in which each stands in for its published self.
///
/// Cargo's own check takes a package's siblings from its cache, where they may be those of an earlier run.
fn unpack(names: &[String]) -> PathBuf {
    let workspace = Path::new(env!("CARGO_TARGET_TMPDIR")).join("unpacked");
    bash(&SOURCE, &format!("rm -rf '{0}' && mkdir '{0}' && cp Cargo.lock '{0}'", workspace.display()));
    let mut manifest = format!(
        "[workspace]\nresolver = '3'\nmembers = ['*-{VERSION}']\n[profile.dev]\ndebug = false\n[patch.crates-io]\n"
    );
    for name in names {
        // A package's dates are fixed, and Cargo would take its files to be unchanged.
        bash(&workspace, &format!("tar --touch -xf '{PRODUCTS}/package/{name}-{VERSION}.crate'"));
        manifest += &format!("{name} = {{ path = '{name}-{VERSION}' }}\n");
    }
    std::fs::write(workspace.join("Cargo.toml"), manifest).unwrap();
    workspace
}

#[test]
fn both_programs_install_from_a_git_url() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["whykilled", "kubectl-whykilled"] {
        cargo(folder.path(), &format!("install --locked --git 'file://{}' {name} --root . --debug", SOURCE.display()));
    }
    assert_eq!(bash(folder.path(), "ls bin"), "kubectl-whykilled\nwhykilled\n");
    assert_diagnoses_a_run(&folder.path().join("bin"));
    assert_diagnoses_a_pod(&folder.path().join("bin"));
}

#[test]
fn both_programs_install_from_a_clone() {
    let folder = tempfile::tempdir().unwrap();
    for command in documented("docs/install.md", "cargo install").lines() {
        let arguments = command.strip_prefix("cargo ").unwrap();
        cargo(&SOURCE, &format!("{arguments} --root '{}' --debug", folder.path().display()));
    }
    bash(&SOURCE, &format!("scripts/smoke-test '{}/bin'", folder.path().display()));
}

#[test]
fn each_crate_is_packaged_with_its_metadata_and_builds_from_its_package() {
    let metadata: Value = serde_json::from_str(&bash(&SOURCE, "cargo metadata --no-deps --format-version 1")).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let published: Vec<&Value> = packages.iter().filter(|package| package["publish"].is_null()).collect();
    let names: Vec<String> = published.iter().map(|package| package["name"].as_str().unwrap().to_owned()).collect();
    assert_eq!(names.len(), std::fs::read_dir(SOURCE.join("crates")).unwrap().count(), "{names:?}");

    cargo(&SOURCE, "package --workspace --locked --no-verify");
    let unpacked = unpack(&names);
    for (package, name) in published.iter().zip(&names) {
        // One at a time, so that none leans on a feature that only another turns on.
        cargo(&unpacked, &format!("build --package {name}"));
        for field in ["description", "license", "readme", "rust_version"] {
            assert!(package[field].is_string(), "{name} has no {field}");
        }
        assert!(package["keywords"][0].is_string() && package["categories"][0].is_string(), "{name}");
        for file in ["LICENSE", "README.md"] {
            let packed = std::fs::read_to_string(unpacked.join(format!("{name}-{VERSION}/{file}"))).unwrap();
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

    assert_eq!(cargo(project.path(), "run"), "program_error");
    let tree = bash(project.path(), "cargo tree --prefix none");
    assert!(tree.contains("\nwhykilled-diagnosis "));
    for heavy in ["kube", "k8s-openapi", "zbus", "cgroups-rs", "tokio", "clap"] {
        assert!(!tree.contains(&format!("\n{heavy}")), "{heavy} in {tree}");
    }
}

#[test]
fn each_recipe_for_contributors_names_tests_that_exist_and_pass() {
    for words in ["--lib signs", "--lib pastes", "--lib rules"] {
        let command = documented("CONTRIBUTING.md", words);
        let said = cargo(whykilled_tests::repository(), command.strip_prefix("cargo ").unwrap());
        assert!(said.contains("test result: ok.") && !said.contains(" 0 passed"), "{said}");
    }
}
