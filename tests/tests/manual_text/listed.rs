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
    ("README.md", "cargo test --workspace", CannotRun("it runs this very test")),
    ("docs/architecture.md", "tests/lab/run cluster", CannotRun("it is a suite of the lab itself")),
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
        "docs/performance.md",
        "tests/lab/bench",
        CannotRun("it is a benchmark, which makes a release build and measures time"),
    ),
    ("README.md", "run --enforce guard", ReadBy("tests/tests/wrapper/reports.rs", "the_readmes_job_is_stopped")),
    ("README.md", "--fit", ReadBy("tests/tests/wrapper/reports.rs", "the_readmes_job_is_stopped")),
    ("CONTRIBUTING.md", "cargo fmt", CannotRun("it runs this very test")),
    ("CONTRIBUTING.md", "UPDATE_SCHEMA", CannotRun("it rewrites the repository's schema")),
    ("CONTRIBUTING.md", "record-traces", CannotRun("it rewrites the repository's traces and snapshots")),
    ("CONTRIBUTING.md", "INSTA_UPDATE", CannotRun("it rewrites the repository's snapshots")),
    ("CONTRIBUTING.md", "tests/lab/run", CannotRun("it is the lab itself")),
    ("CONTRIBUTING.md", ".ci/run", CannotRun("it runs this very test")),
    ("CONTRIBUTING.md", "--lib signs", ReadBy("tests/tests/install/cargo.rs", "each_recipe_for_contributors")),
    ("CONTRIBUTING.md", "--lib pastes", ReadBy("tests/tests/install/cargo.rs", "each_recipe_for_contributors")),
    ("CONTRIBUTING.md", "--lib rules", ReadBy("tests/tests/install/cargo.rs", "each_recipe_for_contributors")),
    ("docs/install.md", "cargo install", ReadBy("tests/tests/install/cargo.rs", "both_programs_install_from_a_clone")),
    ("docs/install.md", "tar -xzf", ReadBy("tests/tests/install/release.rs", "the_tarballs_programs_work")),
    ("docs/install.md", "pip install", ReadBy("tests/tests/install/release.rs", "the_wheel_installs_with_only_pip")),
    ("docs/install.md", "kubectl krew", ReadBy("tests/tests/install/krew.rs", "krew_installs_a_plugin_that_works")),
    (
        "docs/install.md",
        "docker build",
        ReadBy("tests/tests/install/image.rs", "the_built_image_and_the_pushed_one_run"),
    ),
    ("docs/install.md", "docker load", ReadBy("tests/tests/install/image.rs", "the_releases_images_are_set_up")),
    (
        "docs/releasing.md",
        "scripts/release",
        ReadBy("tests/tests/install/release.rs", "the_checksums_cover_every_file"),
    ),
    ("docs/releasing.md", "krew-manifest", ReadBy("tests/tests/install/krew.rs", "krew_takes_the_right_file")),
    (
        "docs/releasing.md",
        "push-image",
        ReadBy("tests/tests/install/image.rs", "the_built_image_and_the_pushed_one_run"),
    ),
];
