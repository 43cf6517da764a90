//! The Dockerfile, followed by hand: no container engine is needed. `pods.rs` runs such an image under a kubelet.

use crate::{VERSION, bash, building, target_dir};
use whykilled_tests::repository;

/// What follows each use of an instruction.
fn arguments_of(instruction: &str) -> Vec<String> {
    let dockerfile = std::fs::read_to_string(repository().join("Dockerfile")).unwrap();
    dockerfile.lines().filter_map(|line| line.strip_prefix(instruction)?.strip_prefix(' ')).map(str::to_owned).collect()
}

#[test]
fn it_builds_with_the_oldest_rust_that_is_supported_and_ends_in_an_empty_image() {
    let manifest = std::fs::read_to_string(repository().join("Cargo.toml")).unwrap();
    let rust = manifest.lines().find_map(|line| line.strip_prefix("rust-version = ")).unwrap().trim_matches('"');
    assert_eq!(arguments_of("FROM"), [format!("rust:{rust}-bookworm AS build").as_str(), "scratch"]);
}

#[test]
fn its_one_file_runs_with_nothing_around_it() {
    let [run, workdir, user, entrypoint] =
        ["RUN", "WORKDIR", "USER", "ENTRYPOINT"].map(|name| arguments_of(name).concat());
    let copy = arguments_of("COPY").pop().unwrap();
    let (built, place) = copy.strip_prefix(&format!("--from=build {workdir}/")).unwrap().split_once(' ').unwrap();
    assert_eq!((place, entrypoint.as_str()), ("/whykilled", r#"["/whykilled"]"#));

    let image = tempfile::tempdir().unwrap();
    let build = format!("{run}\nmv {built} '{0}{place}' && chmod 755 '{0}'", image.path().display());
    let _building = building();
    bash(repository(), &build.replace("target/", &format!("{}/", target_dir().display())));

    let inside = format!("env -i \"$(command -v chroot)\" --userspec {user} . {place}");
    assert_eq!(bash(image.path(), &format!("{inside} run -- {place} --version")), format!("whykilled {VERSION}\n"));
}
