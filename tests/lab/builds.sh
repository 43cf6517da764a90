# shellcheck shell=bash
# Source this after installers.sh: it fetches, on first use, the real projects that the tests of --fit build.
LAB_BUILDS=$LAB_TOOLS/builds

fetch_builds() (
    set -e
    command -v ninja >/dev/null || apt-get install -y -qq ninja-build
    [[ -e /usr/bin/python3-config ]] || apt-get install -y -qq python3-dev
    rm -rf "$LAB_BUILDS"
    mkdir -p "$LAB_BUILDS" && cd "$LAB_BUILDS"
    apt-get download -qq googletest parallel
    for deb in *.deb; do dpkg -x "$deb" debian; done
    pip download -q --dest wheels --only-binary :all: 'pulumi-gcp==10.*' 'meson-python==0.22.*' 'pybind11==3.*' patchelf
    pip download -q --dest sources --no-deps --no-binary contourpy contourpy==1.3.3
    npm pack --silent tree-sitter@0.22.4 node-addon-api@8 node-gyp-build@4 >/dev/null
    touch ready
)
if [[ ! -e $LAB_BUILDS/ready ]]; then fetch_builds >&2; fi

export LAB_BUILDS
