//! `scripts/release`, and the tarball and the wheel that it builds for this machine.

use crate::{VERSION, assert_diagnoses_a_pod, assert_diagnoses_a_run, bash, building, documented};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use tempfile::TempDir;
use whykilled_tests::{program, repository, whykilled};

/// The files for this machine.
pub static RELEASE: LazyLock<PathBuf> = LazyLock::new(|| {
    let temporary = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let _building = building();
    let (release, plugin) = (temporary.join("a release"), program("kubectl-whykilled"));
    let command = format!("PLUGIN='{}' {}", plugin.display(), documented("docs/releasing.md", "scripts/release"));
    bash(repository(), &format!("rm -rf '{0}' && {command} '{0}'", release.display()));
    release
});

/// The files for each target of the release workflow. The programs for macOS and Windows are placeholders.
pub static EVERY_PLATFORM: LazyLock<PathBuf> = LazyLock::new(|| {
    let release = RELEASE.with_file_name("every platform");
    let script = format!(
        r#"out='{out}' && rm -rf "$out" "$out.from" && cp -r '{own}' "$out"
        export HOST_BIN='{host}'
        (. tests/lab/build-arm64.sh && PLUGIN=$LAB_BIN/kubectl-whykilled scripts/release --target "$arm64" "$out")
        for target in $(grep -oP 'target: \K[\w-]+' .github/workflows/release.yml); do
            mkdir -p "$out.from/$target"
            [[ $target == *windows* ]] && exe=.exe || exe=
            for name in whykilled kubectl-whykilled; do echo "$target" >"$out.from/$target/$name$exe"; done
            scripts/release --target "$target" --from "$out.from/$target" "$out"
        done"#,
        out = release.display(),
        own = RELEASE.display(),
        host = program("kubectl-whykilled").parent().unwrap().display(),
    );
    let _building = building();
    bash(repository(), &script);
    release
});

/// A prefix with the tarball unpacked in it, as the manual says.
fn prefix() -> TempDir {
    let prefix = tempfile::tempdir().unwrap();
    let unpack = documented("docs/install.md", "tar -xzf").replace("sudo ", "");
    bash(&RELEASE, &unpack.replace("/usr/local", &prefix.path().display().to_string()));
    prefix
}

/// The other suites test the lab's static build, so what is shipped must be that very file.
fn assert_is_the_static_build(bin: &Path) {
    assert!(std::fs::read(bin.join("whykilled")).unwrap() == std::fs::read(whykilled()).unwrap());
    assert!(!bash(bin, "readelf --program-headers --dynamic whykilled").contains("NEEDED"));
}

#[test]
fn the_checksums_cover_every_file() {
    for (release, count) in [(&RELEASE, 3), (&EVERY_PLATFORM, 9)] {
        assert_eq!(bash(release, "sha256sum --check SHA256SUMS").matches(": OK\n").count(), count);
        assert_eq!(std::fs::read_dir(&**release).unwrap().count(), count + 1);
    }
}

#[test]
fn what_cannot_be_released_is_refused_with_the_reason() {
    for (arguments, reason) in [
        ("--target riscv64gc-unknown-linux-gnu", "there is no release for riscv64gc"),
        ("--target aarch64-apple-darwin", "name their folder with --from"),
        ("--target x86_64-pc-windows-msvc --from .", "must hold whykilled.exe and kubectl-whykilled.exe"),
        ("--from .", "--from is for macOS and Windows"),
        ("--target", "usage: "),
    ] {
        let said = bash(repository(), &format!("scripts/release {arguments} 2>&1 || echo $?"));
        assert!(said.contains(reason) && said.ends_with("\n2\n"), "{said}");
    }
}

#[test]
fn the_tarballs_programs_work() {
    let prefix = prefix();
    let bin = prefix.path().join("bin");
    assert_is_the_static_build(&bin);
    assert_diagnoses_a_run(&bin);
    assert_diagnoses_a_pod(&bin);
    bash(&bin, "\"$REPOSITORY/scripts/smoke-test\" .");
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
        "/usr/bin/python3 -m venv . && PATH=$PWD/bin && cd '{}' && {} && pip show whykilled",
        EVERY_PLATFORM.display(),
        documented("docs/install.md", "pip install")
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
