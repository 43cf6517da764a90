//! Where the programs under test are.

use std::path::{Path, PathBuf};

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests package is in the repository")
}

/// A program of this workspace: from `LAB_BIN` if it is there, as the lab's static builds are, or else from Cargo's build.
pub fn program(name: &str) -> PathBuf {
    let test = std::env::current_exe().expect("a test has a path");
    let built = test.ancestors().nth(2).map(Path::to_owned);
    let directories = std::env::var_os("LAB_BIN").map(PathBuf::from).into_iter().chain(built);
    let found = directories.map(|directory| directory.join(name)).find(|path| path.exists());
    found.unwrap_or_else(|| panic!("{name} is not built: run `cargo test --workspace` or `tests/lab/run`"))
}

/// The `whykilled` binary.
pub fn whykilled() -> String {
    program("whykilled").display().to_string()
}

/// The workload, which does what its arguments say. See `src/bin/workload/main.rs`.
pub fn workload() -> String {
    program("workload").display().to_string()
}
