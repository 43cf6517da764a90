//! Builds of other people's projects that die in a limit which has room for each of their compilers alone.

use crate::{Ran, Run};

/// One build. Its scripts have the lab's downloads in `$LAB_BUILDS`, and the number of jobs in `$JOBS`.
pub struct Build {
    /// What it is.
    pub name: &'static str,
    /// A limit in which eight jobs die.
    pub limit_mib: u64,
    /// Sets it up in the working directory.
    pub prepare: &'static str,
    command: &'static str,
    /// What it makes, as a pattern of the shell.
    products: &'static str,
}

/// GoogleTest and GoogleMock: 13 files, of which one takes twice the memory of most.
pub const CPP: Build = Build {
    name: "g++",
    limit_mib: 512,
    prepare: r#"cp -r "$LAB_BUILDS"/debian/usr/src/googletest/google* .
        objects=$(ls google*/src/*.cc | grep -v 'all.cc\|main.cc' | sed 's/cc$/o/' | xargs)
        printf '%s\n' 'CPPFLAGS = -Igoogletest -Igoogletest/include -Igooglemock/include' "all: $objects" >Makefile"#,
    command: "make -s -j$JOBS",
    products: "google*/src/*.o",
};

/// Crates that this project depends on, so that they are at hand.
pub const CARGO: Build = Build {
    name: "cargo",
    limit_mib: 320,
    prepare: r#"mkdir src; echo 'fn main() {}' >src/main.rs
        printf '%s\n' '[package]' 'name = "sample"' 'edition = "2024"' '[profile.dev]' 'debug = false' '[dependencies]' \
            'regex-syntax = "0.8"' 'aho-corasick = "1"' 'clap_builder = "4"' 'bytes = "1"' 'http = "1"' >Cargo.toml
        unset CARGO_TARGET_DIR; export CARGO_INCREMENTAL=0"#,
    command: "cargo build -q --offline -j$JOBS",
    products: "target/debug/deps/*.rlib target/debug/sample",
};

/// ContourPy, which Meson and Ninja build.
pub const PIP: Build = Build {
    name: "pip",
    limit_mib: 896,
    prepare: "",
    command: r#"pip install -q --no-index --no-deps --no-cache-dir --find-links "$LAB_BUILDS/wheels" --target site -Ccompile-args=-j$JOBS -Csetup-args=-Doptimization=0 "$LAB_BUILDS"/sources/contourpy-*.tar.gz"#,
    products: "site/contourpy/*.so",
};

/// Tree-sitter's binding, which node-gyp builds.
pub const NPM: Build = Build {
    name: "npm",
    limit_mib: 512,
    prepare: r#"echo '{}' >package.json
        export npm_config_cache=$PWD/cache npm_config_nodedir=$(dirname "$(dirname "$(realpath "$(command -v node)")")")
        export npm_config_build_from_source=true npm_config_update_notifier=false CXXFLAGS=-O0 CFLAGS=-O0"#,
    command: r#"npm install --silent --offline --no-audit --no-fund "$LAB_BUILDS"/*.tgz"#,
    products: "node_modules/tree-sitter/build/Release/*.node",
};

impl Build {
    /// Builds it from nothing. What it made is summed up in the file `sums`.
    pub fn run(&self, run: Run, jobs: u32) -> Ran {
        let Build { prepare, command, products, .. } = self;
        run.after(&format!("export JOBS={jobs} PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore"))
            .after(prepare)
            .command(&format!("sh -c '{command} && sha256sum {products} >sums'"))
    }

    /// The options that keep its limit without touching a cgroup.
    pub fn limited(&self) -> String {
        format!("--enforce guard --memory {}Mi", self.limit_mib)
    }
}

/// Sixteen jobs for `make`, each of which runs the workload with these steps.
pub fn sixteen_jobs(steps: &str) -> String {
    format!("jobs = $(shell seq 16)\nall: $(jobs)\n$(jobs):\n\t@$(W) {steps} mark done\n")
}
