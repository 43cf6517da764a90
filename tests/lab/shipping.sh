# shellcheck shell=bash
# Source this after installers.sh: it provides what builds a release and what reads one, fetching it on first use.
fetch_shipping_tools() (
    set -e
    for program in chromium:chromium fish:fish man:man-db podman:podman zsh:zsh; do
        command -v "${program%:*}" >/dev/null || apt-get install -y -qq --no-install-recommends "${program#*:}"
    done
    [[ -e $LAB_INSTALLERS/python/bin/wheel ]] || "$LAB_INSTALLERS/python/bin/pip" install -q 'maturin==1.*' wheel
    [[ ! -e $LAB_TOOLS/shipping/ready ]] || exit 0
    rm -rf "$LAB_TOOLS/shipping"
    micromamba create -y -q -p "$LAB_TOOLS/shipping" -c conda-forge actionlint kubectl-krew
    # Unpacked, not installed, so that no service starts.
    cd "$LAB_TOOLS/shipping" && apt-get download -qq docker-registry
    dpkg-deb --fsys-tarfile docker-registry_*.deb | tar -x --strip-components 2 ./usr/bin/docker-registry
    touch ready
)
fetch_shipping_tools >&2
export PATH=$PATH:$LAB_TOOLS/shipping/bin
