//! The krew manifest, as the real krew reads it.

use crate::release::EVERY_PLATFORM;
use crate::{VERSION, assert_diagnoses_a_pod, bash, documented};
use tempfile::TempDir;

/// A folder that stands for the repository, with the release and its manifest in `dist`.
fn with_manifest() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let links = format!("ln -s \"$REPOSITORY/scripts\" . && mkdir dist && ln -s '{}'/* dist", EVERY_PLATFORM.display());
    bash(folder.path(), &format!("{links} && {}", documented("docs/releasing.md", "krew-manifest")));
    folder
}

/// Before it installs anything, krew wants an index. An empty one keeps it off the network.
const KREW: &str = "export KREW_ROOT=$(mktemp -d -p \"$PWD\" krew.XXX) KREW_NO_UPGRADE_CHECK=1 KUBECONFIG=/dev/null
    git init -q \"$KREW_ROOT/index/default\"";

#[test]
fn krew_installs_a_plugin_that_works() {
    let folder = with_manifest();
    let install = documented("docs/install.md", "kubectl krew");
    bash(folder.path(), &format!("{KREW}; ln -s \"$KREW_ROOT/bin\" bin; cd dist; {install}"));
    assert_diagnoses_a_pod(&folder.path().join("bin"));
}

#[test]
fn krew_takes_the_right_file_on_each_platform() {
    let folder = with_manifest();
    let manifest = std::fs::read_to_string(folder.path().join("dist/whykilled.yaml")).unwrap();
    for (os, arch, platform) in [
        ("linux", "arm64", "aarch64-linux"),
        ("darwin", "arm64", "aarch64-macos"),
        ("darwin", "amd64", "x86_64-macos"),
        ("windows", "amd64", "x86_64-windows"),
    ] {
        let tarball = format!("whykilled-{VERSION}-{platform}.tar.gz");
        let address = format!("https://git.example.com/tools/whykilled/releases/download/v{VERSION}/{tarball}");
        assert!(manifest.contains(&address), "{manifest}");
        // krew refuses a tarball whose checksum is not that of the platform's entry.
        let install = format!(
            "{KREW}; KREW_OS={os} KREW_ARCH={arch} kubectl krew install --manifest dist/whykilled.yaml --archive dist/{tarball}
             tar -xzOf dist/{tarball} --wildcards '*/bin/kubectl-whykilled*' | cmp - \"$KREW_ROOT\"/bin/kubectl-whykilled*"
        );
        bash(folder.path(), &install);
    }
}

#[test]
fn the_address_is_that_of_where_it_runs() {
    let manifest = |variables: &str| {
        let script =
            format!("env -u GITHUB_REPOSITORY {variables} \"$REPOSITORY/scripts/krew-manifest\" . 2>&1 || echo $?");
        bash(&EVERY_PLATFORM, &script)
    };
    let fork = manifest("GITHUB_SERVER_URL=https://git.example.com GITHUB_REPOSITORY=Fork/why");
    assert!(fork.contains("homepage: \"https://git.example.com/Fork/why\"\n"), "{fork}");
    assert_eq!(manifest(""), "krew-manifest: outside GitHub Actions, give the repository's URL\n2\n");
}
