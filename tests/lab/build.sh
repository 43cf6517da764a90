# shellcheck shell=bash
# Source this from the repository's root. It builds the static whykilled and the workload into LAB_BIN.
# LAB_QUICK=1 leaves out link-time optimisation, for a faster edit-and-test loop. LAB_FEATURES then adds features.
LAB_BIN=${CARGO_TARGET_DIR:-$PWD/target}/lab
export LAB_BIN
mkdir -p "$LAB_BIN"
if [[ ${LAB_QUICK-} ]]; then
    # Exported, so that a test of the release finds this build.
    export CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16 CARGO_PROFILE_RELEASE_OPT_LEVEL=1 \
        CARGO_PROFILE_RELEASE_INCREMENTAL=true
    cargo static --features "${LAB_FEATURES-}"
else
    cargo static --locked
fi
cp -f "$LAB_BIN/../$(rustc --print host-tuple)/release/whykilled" "$LAB_BIN/"
rustc --edition 2024 -O -C target-feature=+crt-static -C strip=symbols -o "$LAB_BIN/workload" tests/src/bin/workload/main.rs
