# shellcheck shell=bash
# Source this after installers.sh: it provides what builds a release and what reads one, fetching it on first use.
fetch_shipping_tools() (
    set -e
    for program in chromium:chromium fish:fish man:man-db zsh:zsh; do
        command -v "${program%:*}" >/dev/null || apt-get install -y -qq --no-install-recommends "${program#*:}"
    done
    [[ -e $LAB_INSTALLERS/python/bin/wheel ]] || "$LAB_INSTALLERS/python/bin/pip" install -q 'maturin==1.*' wheel
)
fetch_shipping_tools >&2
