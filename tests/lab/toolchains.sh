# shellcheck shell=bash
# Source this from the repository's root. It fetches, on first use, what builds for other platforms.
# LAB_RUST_CROSS is the bin folder of the oldest supported Rust, with a standard library for each of those platforms.
# So every cross build also checks the `rust-version` of Cargo.toml.
LAB_TOOLS=${LAB_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/whykilled-lab}
oldest_rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
export LAB_RUST_CROSS=$LAB_TOOLS/rust-$oldest_rust/bin

fetch_toolchains() (
    set -e
    for program in aarch64-linux-gnu-gcc:gcc-aarch64-linux-gnu qemu-system-aarch64:qemu-system-arm; do
        command -v "${program%:*}" >/dev/null ||
            apt-get install -y -qq --no-install-recommends "${program#*:}" libc6-dev-arm64-cross
    done
    [[ ! -e $LAB_RUST_CROSS/../ready ]] || exit 0
    rm -rf "${LAB_RUST_CROSS%/bin}"
    # Without its dependencies, which are a C compiler that this machine has already.
    micromamba create -y -q -p "${LAB_RUST_CROSS%/bin}" -c conda-forge --no-deps "rust=$oldest_rust" \
        rust-std-{{x86_64,aarch64}-unknown-linux-gnu,aarch64-apple-darwin,x86_64-pc-windows-msvc}="$oldest_rust"
    touch "$LAB_RUST_CROSS/../ready"
)
fetch_toolchains >&2
