//! The Dockerfile and the release's images, under podman in the lab's guest. One boot serves every test.

use crate::release::EVERY_PLATFORM;
use crate::{VERSION, bash, building, documented, in_guest, target_dir};
use serde_json::{Value, json};
use std::sync::LazyLock;
use tempfile::TempDir;
use whykilled_tests::manual::Page;
use whykilled_tests::{repository, workload};

/// The image that the Dockerfile builds in.
fn rust_image() -> String {
    let dockerfile = std::fs::read_to_string(repository().join("Dockerfile")).unwrap();
    dockerfile.lines().find_map(|line| line.strip_prefix("FROM ")?.strip_suffix(" AS build")).unwrap().to_owned()
}

/// A folder with what the guest wrote.
static WRITTEN: LazyLock<TempDir> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(&*EVERY_PLATFORM, folder.path().join("dist")).unwrap();
    std::fs::create_dir(folder.path().join("app")).unwrap();
    std::fs::copy(workload(), folder.path().join("app/server")).unwrap();
    let snippet =
        Page::read("docs/install.md").blocks.into_iter().find(|block| block.language == "dockerfile").unwrap();
    let own = format!("FROM scratch\nCOPY server /app/server\n{}", snippet.text);
    std::fs::write(folder.path().join("app/Dockerfile"), own).unwrap();

    let (sysroot, target) = (bash(repository(), "rustc --print sysroot"), target_dir().display());
    let script = format!(
        r#". "$REPOSITORY/tests/tests/install/podman.sh"
        stand_in_for_rust docker.io/library/{rust} '{sysroot}' '{target}'
        (cd "$REPOSITORY" && {build} "${{lent[@]}}" --pull=never)
        docker image inspect whykilled:{VERSION} >built.json
        docker run --rm whykilled:{VERSION} --version >version
        docker build --quiet -t own app
        docker run --rm --memory 64m own grow 200 60 2>killed || echo $? >status
        docker rmi --force --all

        (cd dist && {load})
        docker image inspect whykilled:{VERSION} >released.json
        ln -s "$REPOSITORY/scripts" /run/scripts && ln -s "$PWD/dist" /run/dist && (cd /run && {push})
        docker rmi --force --all
        docker run --rm 127.0.0.1:5000/whykilled:{VERSION} --version >>version
        docker pull --quiet --arch arm64 127.0.0.1:5000/whykilled:{VERSION}
        docker image inspect 127.0.0.1:5000/whykilled:{VERSION} >pulled.json"#,
        rust = rust_image(),
        sysroot = sysroot.trim(),
        build = documented("docs/install.md", "docker build"),
        load = documented("docs/install.md", "docker load"),
        push = documented("docs/releasing.md", "push-image").replace("registry.example.com", "127.0.0.1:5000"),
    );
    // The guest's Cargo must find the static build up to date.
    let _building = building();
    bash(repository(), "cargo static --locked");
    in_guest("", "--mem 2048", folder.path(), &script);
    folder
});

fn written(name: &str) -> String {
    std::fs::read_to_string(WRITTEN.path().join(name)).unwrap()
}

#[test]
fn the_built_image_and_the_pushed_one_run() {
    assert_eq!(written("version"), format!("whykilled {VERSION}\n").repeat(2));
}

#[test]
fn copied_into_another_image_it_explains_a_real_kill_and_keeps_the_status() {
    let said = written("killed");
    assert!(said.contains("whykilled: server was killed by the kernel") && said.contains("64 MiB"), "{said}");
    assert_eq!(written("status"), "137\n");
}

#[test]
fn the_releases_images_are_set_up_as_the_dockerfiles_is() {
    for (name, architecture) in [("built.json", "amd64"), ("released.json", "amd64"), ("pulled.json", "arm64")] {
        let mut image = serde_json::from_str::<Value>(&written(name)).unwrap()[0].take();
        // podman adds these to what it builds.
        image["Config"].as_object_mut().unwrap().retain(|key, _| key != "Env" && key != "Labels");
        assert_eq!(image["Config"], json!({"User": "65534:65534", "Entrypoint": ["/whykilled"]}), "{name}");
        assert!(image["Architecture"] == architecture && image["RootFS"]["Layers"][1].is_null(), "{image}");
    }
}

#[test]
fn the_dockerfile_and_the_workflow_use_a_rust_that_builds_both_programs() {
    let plugin = std::fs::read_to_string(repository().join("crates/kubectl-plugin/Cargo.toml")).unwrap();
    let rust = plugin.lines().find_map(|line| line.strip_prefix("rust-version = ")).unwrap();
    assert_eq!(rust_image(), format!("rust:{}-bookworm", rust.trim_matches('"')));
    let workflow = std::fs::read_to_string(repository().join(".github/workflows/release.yml")).unwrap();
    assert!(workflow.contains(&format!("RUSTUP_TOOLCHAIN: {rust}\n")));
    assert!(workflow.contains(&format!("container: {}\n", rust_image())));
}
