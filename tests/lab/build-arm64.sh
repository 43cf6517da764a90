# shellcheck shell=bash
# Source this from the repository's root, in a subshell. It points Cargo at the toolchain for arm64, and builds
# for arm64 into LAB_BIN: the static whykilled, the workload, the plugin, and the tests of tests/tests/guest.
# shellcheck source=tests/lab/toolchains.sh
. tests/lab/toolchains.sh
arm64=aarch64-unknown-linux-gnu
export PATH=$LAB_RUST_CROSS:$PATH CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}/cross
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc LAB_BIN=$CARGO_TARGET_DIR/lab
mkdir -p "$LAB_BIN"
cargo static-for --target "$arm64" --locked
cp -f "$CARGO_TARGET_DIR/$arm64/release/whykilled" "$LAB_BIN/"
rustc --edition 2024 -O --target "$arm64" -C linker=aarch64-linux-gnu-gcc -C target-feature=+crt-static -C strip=symbols \
    -o "$LAB_BIN/workload" tests/src/bin/workload/main.rs
# kube declares a newer Rust than it needs.
cargo build --target "$arm64" --locked --ignore-rust-version --message-format json-render-diagnostics \
    --package kubectl-whykilled --package whykilled-tests --features whykilled-tests/lab --bin kubectl-whykilled --test guest |
    jq -r 'select(.executable and .target.name != "workload") | .executable, .target.name' |
    while read -r program && read -r name; do cp -f "$program" "$LAB_BIN/$name"; done
