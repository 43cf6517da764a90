//! What is known about each tool. Adding one is an entry here and a file in `fixtures/tools/`.

use super::{Kind, Phase, Runtime, Tool};

const NONE: Tool = Tool {
    name: "",
    kind: Kind::Other,
    programs: &[],
    phases: &[],
    fewer_jobs: None,
    runtime: None,
    temporary_files: None,
};

const fn phase(marker: &'static str, doing: &'static str, lighter: Option<&'static str>) -> Phase {
    Phase { marker, doing, lighter }
}

const BUILD_JOBS: &str = "Run fewer at once: MAKEFLAGS=-j{jobs} for make, CMAKE_BUILD_PARALLEL_LEVEL={jobs} for CMake.";
const PYTHON_BUILD_JOBS: &str = "Run fewer at once: MAKEFLAGS=-j{jobs} for make, CMAKE_BUILD_PARALLEL_LEVEL={jobs} \
    for CMake, MAX_JOBS={jobs} for PyTorch's extensions.";
const PIP_WHEEL: &str = "pip was building from source. If a wheel exists for this platform, \
    `--prefer-binary` or `--only-binary :all:` avoids the build.";
const PIP_CACHE: &str = "pip can hold a whole download in memory while it caches it: try `--no-cache-dir`.";
const NODE_TEMPORARY: &str = "Node's package managers also fill their cache under the home directory.";
const TERRAFORM_PHASES: &[Phase] = &[
    phase("Initializing provider plugins", "installing providers", None),
    phase(": Refreshing state...", "refreshing state", None),
    phase(": Reading...", "reading data sources", None),
    phase(": Creating...", "applying", Some(APPLY_CUT_SHORT)),
    phase(": Modifying...", "applying", Some(APPLY_CUT_SHORT)),
    phase(": Destroying...", "applying", Some(APPLY_CUT_SHORT)),
];
const APPLY_CUT_SHORT: &str = "The apply was cut short: check for a stale state lock, and for resources \
    that were created and not recorded.";

/// Compilers that only their own build tool starts.
pub(super) const STARTERS: &[(&str, &str)] = &[("rustc", "cargo"), ("compile", "go")];

pub(super) const TOOLS: &[Tool] = &[
    Tool {
        name: "pip",
        programs: &["pip"],
        phases: &[
            phase("Collecting ", "collecting packages", None),
            phase("Processing ", "collecting packages", None),
            phase("Downloading ", "downloading", Some(PIP_CACHE)),
            phase(
                "pip is looking at multiple versions",
                "backtracking",
                Some("Pin versions, so that pip has fewer to try."),
            ),
            phase("Installing build dependencies", "preparing a build", Some(PIP_WHEEL)),
            phase("Getting requirements to build", "preparing a build", Some(PIP_WHEEL)),
            phase("Preparing metadata", "preparing a build", Some(PIP_WHEEL)),
            phase("Building wheel for", "building a wheel", Some(PIP_WHEEL)),
            phase("Installing collected packages", "installing packages", None),
        ],
        fewer_jobs: Some(PYTHON_BUILD_JOBS),
        temporary_files: Some("pip downloads, unpacks and builds in TMPDIR."),
        ..NONE
    },
    Tool {
        name: "uv",
        programs: &["uv", "uvx"],
        phases: &[
            phase("Resolved ", "preparing packages", None),
            phase(
                "Downloading ",
                "downloading",
                Some("uv downloads many files at once: try UV_CONCURRENT_DOWNLOADS=4."),
            ),
            phase(
                "Building ",
                "building a wheel",
                Some("If a wheel exists for this platform, `--no-build` avoids the build."),
            ),
            phase("Prepared ", "installing packages", None),
        ],
        fewer_jobs: Some(
            "Run fewer at once: set UV_CONCURRENT_BUILDS=1, and MAKEFLAGS=-j{jobs} for a build with make.",
        ),
        temporary_files: Some("uv unpacks and builds in its cache, which UV_CACHE_DIR moves."),
        ..NONE
    },
    Tool {
        name: "poetry",
        programs: &["poetry"],
        phases: &[
            phase(
                "Resolving dependencies",
                "resolving",
                Some("Commit poetry.lock, so that an install need not resolve."),
            ),
            phase(
                "Package operations:",
                "installing packages",
                Some("Poetry installs in parallel: try POETRY_INSTALLER_MAX_WORKERS=1."),
            ),
        ],
        fewer_jobs: Some(
            "Run fewer at once: set POETRY_INSTALLER_MAX_WORKERS=1, and MAKEFLAGS=-j{jobs} for a build with make.",
        ),
        temporary_files: Some("Poetry builds in TMPDIR and caches in POETRY_CACHE_DIR."),
        ..NONE
    },
    Tool {
        name: "npm",
        kind: Kind::Npm,
        programs: &["npm", "npm-cli.js", "npx", "npx-cli.js"],
        phases: &[
            phase("npm warn deprecated", "installing packages", None),
            phase("npm error command sh -c", "running a script", None),
            phase("npm ERR! command sh -c", "running a script", None),
            phase("> ", "running a script", None),
        ],
        fewer_jobs: Some("Run fewer at once: set JOBS={jobs}, which node-gyp reads."),
        temporary_files: Some(NODE_TEMPORARY),
        ..NONE
    },
    Tool {
        name: "yarn",
        programs: &["yarn", "yarn.js", "yarnpkg"],
        phases: &[
            phase("Resolving packages", "resolving", None),
            phase("Fetching packages", "downloading", Some("Yarn fetches in parallel: try `--network-concurrency 1`.")),
            phase("Linking dependencies", "linking", None),
            phase(
                "Building fresh packages",
                "running install scripts",
                Some("Yarn runs scripts in parallel: try CHILD_CONCURRENCY=1."),
            ),
            phase("$ ", "running a script", None),
        ],
        fewer_jobs: Some("Run fewer at once: set CHILD_CONCURRENCY=1 and JOBS={jobs}."),
        temporary_files: Some(NODE_TEMPORARY),
        ..NONE
    },
    Tool {
        name: "pnpm",
        programs: &["pnpm", "pnpm.cjs", "pnpm.mjs"],
        phases: &[
            phase("Progress: resolved", "installing packages", None),
            phase(
                "install$ ",
                "running install scripts",
                Some("pnpm runs scripts in parallel: try `--child-concurrency 1`."),
            ),
            phase("> ", "running a script", None),
        ],
        fewer_jobs: Some("Run fewer at once: pass `--child-concurrency 1` and set JOBS={jobs}."),
        temporary_files: Some(NODE_TEMPORARY),
        ..NONE
    },
    Tool { name: "node", programs: &["node", "nodejs"], runtime: Some(Runtime::Node), ..NONE },
    Tool { name: "terraform", kind: Kind::Terraform, programs: &["terraform"], phases: TERRAFORM_PHASES, ..NONE },
    Tool { name: "tofu", kind: Kind::Terraform, programs: &["tofu"], phases: TERRAFORM_PHASES, ..NONE },
    Tool {
        name: "provider",
        kind: Kind::Provider,
        programs: &["terraform-provider-*"],
        runtime: Some(Runtime::Go),
        ..NONE
    },
    Tool {
        name: "go",
        programs: &["go"],
        phases: &[phase("go: downloading ", "downloading or compiling modules", None)],
        fewer_jobs: Some("Run fewer at once: set GOFLAGS=-p={jobs}."),
        runtime: Some(Runtime::Go),
        temporary_files: Some("Go builds in GOTMPDIR, or else TMPDIR."),
        ..NONE
    },
    Tool {
        name: "java",
        kind: Kind::Family,
        programs: &["java", "mvn", "gradle", "gradlew"],
        runtime: Some(Runtime::Java),
        ..NONE
    },
    Tool {
        name: "make",
        kind: Kind::Family,
        programs: &["make", "gmake", "ninja"],
        fewer_jobs: Some("Run fewer at once: pass -j{jobs}."),
        ..NONE
    },
    Tool {
        name: "cargo",
        programs: &["cargo"],
        fewer_jobs: Some("Run fewer at once: set CARGO_BUILD_JOBS={jobs}."),
        ..NONE
    },
    Tool {
        name: "compiler",
        kind: Kind::Compiler,
        programs: &["cc1", "cc1plus", "lto1", "f951", "clang", "clang++", "cicc", "rustc", "compile"],
        fewer_jobs: Some(BUILD_JOBS),
        temporary_files: Some("Compilers write intermediate files to TMPDIR."),
        ..NONE
    },
];
