//! The tarball and the wheel of `scripts/release`.

use crate::{VERSION, assert_diagnoses_a_pod, assert_diagnoses_a_run, bash, building};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use tempfile::TempDir;
use whykilled_tests::{program, whykilled};

static RELEASE: LazyLock<PathBuf> = LazyLock::new(|| {
    let temporary = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let _building = building();
    let release = format!("PLUGIN='{}' \"$REPOSITORY/scripts/release\"", program("kubectl-whykilled").display());
    bash(temporary, &format!("rm -rf 'a release' && {release} 'a release'"));
    temporary.join("a release")
});

/// A prefix with the tarball unpacked in it, as the manual says.
fn prefix() -> TempDir {
    let prefix = tempfile::tempdir().unwrap();
    let tarball = format!("whykilled-{VERSION}-{}-linux.tar.gz", std::env::consts::ARCH);
    bash(&RELEASE, &format!("tar -xzf {tarball} --strip-components 1 -C '{}'", prefix.path().display()));
    prefix
}

/// The other suites test the lab's static build, so what is shipped must be that very file.
fn assert_is_the_static_build(bin: &Path) {
    assert!(std::fs::read(bin.join("whykilled")).unwrap() == std::fs::read(whykilled()).unwrap());
    assert!(!bash(bin, "readelf --program-headers --dynamic whykilled").contains("NEEDED"));
}

#[test]
fn the_checksums_cover_both_files() {
    assert_eq!(bash(&RELEASE, "sha256sum --check SHA256SUMS").matches(": OK\n").count(), 2);
}

#[test]
fn the_tarballs_programs_work() {
    let prefix = prefix();
    let bin = prefix.path().join("bin");
    assert_is_the_static_build(&bin);
    assert_diagnoses_a_run(&bin);
    assert_diagnoses_a_pod(&bin);
    assert_eq!(bash(prefix.path(), "find bin share ! -perm -o=r -o -type f -perm /go=w"), "");
    assert!(prefix.path().join("share/doc/whykilled/LICENSE").exists());
}

#[test]
fn man_finds_a_page_for_each_command() {
    let prefix = prefix();
    let pages = [
        ("whykilled", "whykilled-doctor(1)"),
        ("whykilled-run", "WHYKILLED_HTML"),
        ("whykilled-explain", "--html"),
        ("kubectl-whykilled-wait", "--max-restarts"),
    ];
    for (page, words) in pages {
        // Only PATH leads man there, as it will for a user.
        let text = bash(prefix.path(), &format!("env -i PATH=\"$PWD/bin:/usr/bin:/bin\" MANWIDTH=200 man {page}"));
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn the_shells_take_the_completions() {
    let prefix = prefix();
    let share = prefix.path().join("share");
    for (program, command, typed, whole) in
        [("whykilled", "run", "--stall", "--stall-after"), ("kubectl-whykilled", "wait", "--max", "--max-restarts")]
    {
        let in_bash = format!(
            ". bash-completion/completions/{program}; COMP_WORDS=({program} {command} {typed}) COMP_CWORD=2
             completer=$(complete -p {program} | grep -oP -- '-F \\K\\S+')
             set +eu; $completer {program} {typed} {command}; echo \"${{COMPREPLY[*]}}\""
        );
        assert_eq!(bash(&share, &in_bash).trim(), whole);
        let in_fish =
            format!("source fish/vendor_completions.d/{program}.fish; complete -C '{program} {command} {typed}'");
        assert!(bash(&share, &format!("HOME=$PWD fish --no-config -c \"{in_fish}\"")).starts_with(whole));
        // zsh completes only at a terminal, so this stops at loading the function.
        let in_zsh = format!(
            "fpath+=($PWD/zsh/site-functions); autoload compinit; compinit -uD; autoload +X $_comps[{program}]; \
             functions $_comps[{program}]"
        );
        assert!(bash(&share, &format!("zsh -fc '{in_zsh}'")).contains(whole));
    }
}

#[test]
fn kubectl_completes_the_plugin() {
    let prefix = prefix();
    let complete = |words: &str| {
        let kubectl = "env -i PATH=\"$PWD/bin:$PATH\" HOME=\"$PWD\" KUBECONFIG=/dev/null kubectl";
        bash(prefix.path(), &format!("{kubectl} __complete whykilled {words}"))
    };
    assert_eq!(complete("w"), "wait\n:4\n");
    assert_eq!(complete("wait deploy/web --max"), "--max-restarts\n:4\n");
}

#[test]
fn the_wheel_installs_with_only_pip() {
    let folder = tempfile::tempdir().unwrap();
    let install = format!(
        "/usr/bin/python3 -m venv . && bin/pip install -q --no-index --find-links '{}' whykilled && bin/pip show whykilled",
        RELEASE.display()
    );
    assert!(bash(folder.path(), &install).contains(&format!("Version: {VERSION}\nSummary: Run a command")));
    assert_is_the_static_build(&folder.path().join("bin"));
    assert_diagnoses_a_run(&folder.path().join("bin"));
}

#[test]
fn pip_takes_the_wheel_for_alpine_too() {
    let folder = tempfile::tempdir().unwrap();
    let platform = format!("--platform musllinux_1_1_{} --only-binary :all:", std::env::consts::ARCH);
    bash(folder.path(), &format!("pip install -q --no-index -f '{}' {platform} -t . whykilled", RELEASE.display()));
    assert_is_the_static_build(&folder.path().join("bin"));
}
