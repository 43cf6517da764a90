//! What can be checked in the manual with no lab: its links, its flags, and that a test runs each block of commands.

mod coverage;
mod flags;
mod links;
mod listed;
mod manifests;

use whykilled_tests::manual::Page;
use whykilled_tests::repository;

/// What a folder holds, relative to the repository.
fn paths_in(folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(repository().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<String> =
        entries.map(|path| path.strip_prefix(repository()).unwrap().display().to_string()).collect();
    paths.sort();
    paths
}

/// The pages at the root, such as `README.md`, and those in `docs`.
fn pages() -> Vec<Page> {
    let paths = [paths_in(""), paths_in("docs")].concat();
    paths.iter().filter(|path| path.ends_with(".md")).map(|path| Page::read(path)).collect()
}

#[track_caller]
fn assert_no_faults(faults: &[String], remedy: &str) {
    assert!(faults.is_empty(), "\n{}\n\n{remedy}\n", faults.join("\n"));
}
