//! The blocks of commands that no test runs as an `example`.

use Account::{CannotRun, ReadBy, RepeatedBy};

/// What becomes of a block. A test is given as its file and the start of its name.
pub enum Account {
    /// The test reads the block from the page, and runs it.
    ReadBy(&'static str, &'static str),
    /// The test has its own copy of the command, with the same words.
    RepeatedBy(&'static str, &'static str),
    /// Why no test can run it.
    CannotRun(&'static str),
}

/// The page, some words of the block's commands that no other block of the page has, and what becomes of the block.
pub const LISTED: &[(&str, &str, Account)] = &[
    (
        "README.md",
        "cargo run -q",
        ReadBy("tests/tests/wrapper/reports.rs", "the_readmes_first_command_shows_its_diagnosis"),
    ),
    ("README.md", "cargo test --workspace", CannotRun("it runs this very test")),
    ("docs/architecture.md", "tests/lab/run cluster", CannotRun("it is a suite of the lab itself")),
    ("docs/architecture.md", "tests/lab/record-traces", CannotRun("it rewrites the repository's traces and snapshots")),
    (
        "docs/connecting.md",
        "HTTPS_PROXY",
        RepeatedBy("tests/tests/kubectl_plugin/connecting/proxies.rs", "no_proxy_and_loopback_exempt_a_server"),
    ),
    (
        "docs/go-and-python.md",
        "go mod edit",
        ReadBy("tests/tests/bindings/main.rs", "the_manuals_go_program_is_set_up"),
    ),
    (
        "docs/inject.md",
        "--post-renderer-args inject",
        ReadBy("tests/tests/inject/helm.rs", "helm_3_runs_it_as_a_program"),
    ),
    ("docs/inject.md", "helm plugin install", ReadBy("tests/tests/inject/helm.rs", "helm_4_runs_it_as_a_plugin")),
    (
        "docs/install.md",
        "install --locked --git",
        RepeatedBy("tests/tests/install/cargo.rs", "both_programs_install_from_a_git_url"),
    ),
    (
        "docs/install.md",
        "--strip-components 1",
        RepeatedBy("tests/tests/install/release.rs", "the_tarballs_programs_work"),
    ),
    (
        "docs/install.md",
        "pip install",
        RepeatedBy("tests/tests/install/release.rs", "the_wheel_installs_with_only_pip"),
    ),
    ("docs/install.md", "docker build", CannotRun("the lab has no Docker daemon")),
    (
        "docs/install.md",
        "scripts/release",
        RepeatedBy("tests/tests/install/release.rs", "the_checksums_cover_both_files"),
    ),
    (
        "docs/performance.md",
        "tests/lab/bench",
        CannotRun("it is a benchmark, which makes a release build and measures time"),
    ),
];
