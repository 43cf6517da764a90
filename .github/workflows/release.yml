# A tag such as v0.1.0 publishes a release. Started by hand on a branch, this only builds the files.
# docs/releasing.md describes the scripts. They are tested by `tests/lab/run`, so keep the logic in them.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    shell: bash
env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  desktop:
    strategy:
      matrix:
        include:
          - {runner: macos-15, target: aarch64-apple-darwin}
          - {runner: macos-15-intel, target: x86_64-apple-darwin}
          # Otherwise the programs would need Visual C++'s runtime to be installed.
          - {runner: windows-2025, target: x86_64-pc-windows-msvc, rustflags: -C target-feature=+crt-static}
    runs-on: ${{ matrix.runner }}
    env:
      RUSTFLAGS: ${{ matrix.rustflags }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: |
          cargo install --locked --path crates/cli --root built
          cargo install --locked --path crates/kubectl-plugin --root built
      - run: scripts/smoke-test built/bin
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: built/bin

  pack:
    needs: desktop
    runs-on: ubuntu-24.04
    # The plugin would need a glibc as new as the runner's. Built here, it needs 2.34.
    container: rust:1.95-bookworm
    env:
      PIPX_BIN_DIR: /usr/local/bin
    steps:
      - uses: actions/checkout@v5
      - name: The tag is the version
        if: github.ref_type == 'tag'
        run: diff <(echo "$GITHUB_REF_NAME") <(echo "v$(scripts/version)")
      - run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update --target aarch64-unknown-linux-gnu
          apt-get update
          apt-get install -y gcc-aarch64-linux-gnu pipx
          pipx install 'maturin==1.*'
          pipx install wheel
      - uses: actions/download-artifact@v5
        with:
          pattern: "{aarch64,x86_64}-*"
          path: built
      - run: |
          scripts/release --target x86_64-unknown-linux-gnu dist
          scripts/release --target aarch64-unknown-linux-gnu dist
          for folder in built/*; do scripts/release --target "${folder##*/}" --from "$folder" dist; done
          scripts/krew-manifest dist >dist/whykilled.yaml
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  try-linux:
    needs: pack
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - run: |
          sudo tar -xzf dist/*-"$(uname -m)"-linux.tar.gz --strip-components 1 -C /usr/local
          scripts/smoke-test /usr/local/bin
      - uses: ./
        with:
          run: whykilled doctor
          options: --summary

  publish:
    needs: try-linux
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - name: Push the image, if the repository names GitHub's registry in a variable
        if: vars.IMAGE_REGISTRY != ''
        env:
          REGISTRY: ${{ vars.IMAGE_REGISTRY }}
        run: |
          podman login --username "$GITHUB_ACTOR" --password-stdin "$REGISTRY" <<<"$GH_TOKEN"
          scripts/push-image dist "$REGISTRY/$GITHUB_REPOSITORY"
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
