# shellcheck shell=bash
# Source this in the lab's guest. It makes podman work there, under the name `docker` too, and starts a registry.
[[ -d /run/guest ]] || { echo "podman.sh: source me in the guest" >&2 && exit 2; }

# The root is an overlay, which cannot hold another: the images go on tmpfs.
mkdir -p /var/lib/containers /etc/containers /run/tools
mount -t tmpfs tmpfs /var/lib/containers
cat >/etc/containers/containers.conf <<'TOML'
[containers]
netns = "host"
default_ulimits = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
TOML
printf '[[registry]]\nlocation = "127.0.0.1:5000"\ninsecure = true\n' >/etc/containers/registries.conf
ln -s "$(command -v podman)" /run/tools/docker
export PATH=/run/tools:$PATH GOGC=400 GODEBUG=asyncpreemptoff=1

echo '{version: 0.1, storage: {inmemory: {}}, http: {addr: "127.0.0.1:5000"}}' >/run/registry.yaml
docker-registry serve /run/registry.yaml >/run/registry.log 2>&1 &

# stand_in_for_rust IMAGE SYSROOT TARGET-DIR: the guest reaches no registry, and would compile for an hour. So the
# official Rust image becomes an empty one, and each build step is lent the host's tools and its compiled crates.
stand_in_for_rust() {
    local root=/run/stand-in folder
    mkdir -p "$root"/{etc,tmp,usr}
    for folder in bin lib lib64; do ln -s "usr/$folder" "$root/$folder"; done
    tar -C "$root" -c . |
        podman import --quiet --change "ENV PATH=$2/bin:/usr/bin" --change "ENV CARGO_HOME=$HOME/.cargo" - "$1" >&2
    # shellcheck disable=SC2034 # For the caller's `docker build`.
    lent=(--volume /usr:/usr:ro --volume "$2:$2:ro" --volume "$HOME/.cargo:$HOME/.cargo" --volume "$3:/src/target")
}
