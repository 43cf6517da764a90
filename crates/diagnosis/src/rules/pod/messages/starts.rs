//! Why a container cannot start once it has a node: its spec, its volumes, its sandbox and its program.

use super::Obstacle::{self, Echo, Missing, Passing, WrongSpec};
use super::{Row, Table};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::rules::pod) enum NoRoom {
    Killed,
    Refused,
    /// The runtime's init process went away, and the message does not say why.
    InitLost,
}

/// The memory limit has no room even for the runtime's own init process.
pub(in crate::rules::pod) static NO_ROOM: Table<NoRoom> = Table::new(&[
    Row {
        means: NoRoom::Killed,
        pattern: "container init was OOM-killed",
        advice: "",
        samples: (
            &["unable to start container process: container init was OOM-killed (memory limit too low?)"],
            r#"exec: "/bin/OOM-killed": permission denied"#,
        ),
    },
    Row {
        means: NoRoom::Refused,
        pattern: concat!(
            "minimum memory limit",
            r"|memory limit (\d+ |could be )?too low",
            "|unable to set memory limit",
            "|unable to apply cgroup configuration: .*: cannot allocate memory"
        ),
        advice: "",
        samples: (
            &[
                "Minimum memory limit allowed is 6MB",
                "set memory limit 1048576 too low; should be at least 12582912",
                "unable to apply cgroup configuration: mkdir /sys/fs/cgroup/a: cannot allocate memory",
            ],
            r#"secret "memory-limit-too-low" not found"#,
        ),
    },
    Row {
        means: NoRoom::InitLost,
        pattern: r"(write|read) init-p: (broken pipe|connection reset by peer)|can't get final child's PID from pipe: EOF",
        advice: "",
        samples: (
            &["sending config to init process caused: write init-p: broken pipe"],
            "write /dev/stdout: broken pipe",
        ),
    },
]);

/// What a runtime prints as the container's only output, after it has reported the container as started.
pub(in crate::rules::pod) static LAST_STEP: Table<()> = Table::new(&[Row {
    means: (),
    pattern: concat!(
        r"^exec \S+: (exec format error|no such file or directory|permission denied|operation not permitted|argument list too long)$",
        r#"|exec user process caused:? "?[a-z ]+"#,
        r"|exec container process (\(missing dynamic library\?\) )?`[^`]+`: [a-z ]+"
    ),
    advice: "",
    samples: (
        &[
            "exec /app: exec format error",
            "standard_init_linux.go:228: exec user process caused: no such file or directory",
            r#"{"msg":"exec container process `/app`: Exec format error","level":"error"}"#,
        ],
        "exec /bin/migrate: exit status 1",
    ),
}]);

/// From the kubelet, runc, crun, gVisor, and the network and storage plugins.
pub(in crate::rules::pod) static STARTS: Table<Obstacle> = Table::new(&[
    Row {
        means: WrongSpec,
        pattern: concat!(
            "container has runAsNonRoot and image (will run as root|has non-numeric user)",
            "|container's runAsUser breaks non-root policy"
        ),
        advice: "Set securityContext.runAsUser to a number other than 0, or use an image with a numeric user.",
        samples: (
            &["container has runAsNonRoot and image has non-numeric user (app), cannot verify user is non-root"],
            r#"secret "root" not found"#,
        ),
    },
    Row {
        means: WrongSpec,
        pattern: "no command specified",
        advice: "The image has no entrypoint. Give the container a `command`.",
        samples: (&["failed to generate spec: no command specified"], r#"configmap "no-command" not found"#),
    },
    Row {
        means: Missing,
        pattern: concat!(
            r"couldn't find key \S+ in (Secret|ConfigMap)",
            "|(configmap|secret) references non-existent (config|secret) key"
        ),
        advice: "Add that key to it, or correct the key's name in the spec.",
        samples: (
            &[
                "couldn't find key url in Secret shop/database",
                "configmap references non-existent config key: app.conf",
            ],
            r#"exec: "find": permission denied"#,
        ),
    },
    Row {
        means: Missing,
        pattern: r#"(serviceaccount|persistentvolumeclaim)s? "\S+" not found"#,
        advice: "Create what is missing in the pod's namespace, or correct the name in the spec.",
        samples: (&[r#"persistentvolumeclaim "data" not found"#], r#"secret "serviceaccount" not found"#),
    },
    Row {
        means: Missing,
        pattern: r#"(secret|configmap)s? "\S+" not found"#,
        advice: "Create what is missing in the pod's namespace, or correct the name in the spec. `kubectl get secrets,configmaps{-n}` lists what is there.",
        samples: (
            &[r#"MountVolume.SetUp failed for volume "tls" : secret "web-tls" not found"#],
            "driver name secrets.example.com not found in the list of registered CSI drivers",
        ),
    },
    Row {
        means: Missing,
        pattern: "hostPath type check failed",
        advice: "Create that path on the node, or correct the volume's hostPath and its type.",
        samples: (
            &["hostPath type check failed: /data is not a directory"],
            r#"exec: "/hostPath/check": permission denied"#,
        ),
    },
    Row {
        means: Passing,
        pattern: r#"((exec:? |exec container process |failed to load )\S+: |exec user process caused:? "?)?exec format error"#,
        advice: "The image is built for another architecture, or the entrypoint is a script with no #! line.",
        samples: (
            &[
                "exec /app: exec format error",
                "exec container process `/app`: Exec format error",
                "creating process: failed to load /app: exec format error",
            ],
            r#"exec: "/bin/format-error": permission denied"#,
        ),
    },
    Row {
        means: Passing,
        pattern: concat!(
            r"^exec \S+: no such file or directory",
            r#"|exec user process caused:? "?no such file or directory"#,
            r"|exec container process \(missing dynamic library\?\)"
        ),
        advice: "The file exists, but its interpreter or dynamic loader does not. Look for CRLF line endings, or a glibc binary on Alpine.",
        samples: (
            &[
                "exec /start.sh: no such file or directory",
                "exec container process (missing dynamic library?) `/app`: No such file or directory",
            ],
            r#"exec: "/app": stat /app: no such file or directory"#,
        ),
    },
    Row {
        means: Passing,
        pattern: concat!(
            r#"(exec: \\*"[^"]*": )?executable file (`[^`]*` )?not found"#,
            r#"|exec: \\*"[^"]*": stat .*: no such file or directory"#,
            r"|error finding executable \S+ in PATH",
            r"|failed to load \S+: no such file or directory"
        ),
        advice: "The image has no such program. Check `command` against the image, and that each argument is an item of its own.",
        samples: (
            &[
                r#"runc create failed: exec: "serve -v": executable file not found in $PATH"#,
                r#"exec: "/app": stat /app: no such file or directory"#,
                "container create failed: executable file `serve` not found in $PATH: No such file or directory",
                r#"error finding executable "serve" in PATH [/bin]: no such file or directory"#,
            ],
            "open /var/lib/exec/log.json: no such file or directory",
        ),
    },
    Row {
        means: Passing,
        pattern: concat!(
            r"(exec:? |exec container process |failed to load )\S+: (stat \S+ )?(permission denied|is a directory)",
            r#"|exec user process caused:? "?permission denied"#,
            "|open executable: (permission denied|operation not permitted)",
            "|the path `[^`]+` (exists but it is not executable|is not a regular file)"
        ),
        advice: "Make the program executable for the container's user.",
        samples: (
            &[
                r#"exec: "/start.sh": permission denied"#,
                "container create failed: open executable: Permission denied",
                "container create failed: the path `/start.sh` exists but it is not executable: Operation not permitted",
            ],
            "mkdir /exec: permission denied",
        ),
    },
    Row {
        means: Passing,
        pattern: concat!(r"(error )?mounting \S+ to rootfs", "|mount `[^`]+` to `[^`]+`"),
        advice: "A volume cannot go at its mountPath. Look for a file mounted over a directory or the reverse, a subPath that the volume lacks, or a read-only parent.",
        samples: (
            &[
                r#"error mounting "/var/lib/kubelet/a" to rootfs at "/etc/app.conf": not a directory"#,
                "container create failed: mount `/var/lib/kubelet/a` to `etc/app.conf`: Not a directory",
            ],
            r#"secret "rootfs" not found"#,
        ),
    },
    Row {
        means: Passing,
        pattern: concat!("unable to find user", "|no users found"),
        advice: "The image has no such user. Give securityContext.runAsUser as a number.",
        samples: (&["unable to find user app: no matching entries in passwd file"], r#"secret "no-users" not found"#),
    },
    Row {
        means: Passing,
        pattern: "no space left on device",
        advice: "The node has run out of disk, inodes or a kernel table. See `kubectl describe node {node}`.",
        samples: (&["mkdir /var/lib/kubelet/pods/a: no space left on device"], r#"secret "ENOSPC" not found"#),
    },
    Row {
        means: Passing,
        pattern: concat!("failed to reserve (container|sandbox) name", "|name is reserved"),
        advice: "The runtime is still busy with an earlier try. Look at the load on the disk of node {node}.",
        samples: (&[r#"failed to reserve container name "app_web_shop_0""#], r#"secret "reserved" not found"#),
    },
    Row {
        means: Passing,
        pattern: concat!(r#"no runtime for "\S+" is configured"#, "|failed to find runtime handler"),
        advice: "The node has no such runtime. Correct runtimeClassName, or select nodes that have it.",
        samples: (
            &[r#"failed to get sandbox runtime: no runtime for "runsc" is configured"#],
            r#"secret "no-runtime" not found"#,
        ),
    },
    Row {
        means: Passing,
        pattern: concat!(
            "failed to assign an IP address",
            "|no IP addresses available",
            "|no (more )?(free|available) (IPs|addresses)",
            "|IPAM CIDR is exhausted"
        ),
        advice: "The network plugin has no address for it. Look for a full subnet or pod range, or a node with too many pods.",
        samples: (
            &[
                r#"failed to setup network for sandbox "0a": failed to allocate for range 0: no IP addresses available in range set"#,
            ],
            r#"failed to setup network for sandbox "no-ip": timeout"#,
        ),
    },
    Row {
        means: Passing,
        pattern: concat!(
            "failed to (setup|set up) (network for sandbox|sandbox container)",
            "|failed to create pod network sandbox",
            "|network is not ready",
            "|cni (plugin not initialized|config uninitialized)"
        ),
        advice: "This is the node's trouble and not the pod's. Find the network plugin's pod with `kubectl get pods -A --field-selector spec.nodeName={node}`.",
        samples: (
            &[
                r#"failed to setup network for sandbox "0a": plugin type="calico" failed (add)"#,
                "network is not ready: container runtime network not ready",
            ],
            r#"MountVolume.SetUp failed for volume "network" : timed out"#,
        ),
    },
    Row {
        means: Passing,
        pattern: "failed (to )?create pod sandbox",
        advice: "This is the node's trouble and not the pod's. Look for its container runtime's state in `kubectl describe node {node}`.",
        samples: (
            &["Failed to create pod sandbox: rpc error: code = DeadlineExceeded"],
            r#"exec: "/sandbox": permission denied"#,
        ),
    },
    Row {
        means: Passing,
        pattern: "Multi-Attach error for volume",
        advice: "Another node still holds the volume. Wait for the old pod to go, or use the Recreate strategy with ReadWriteOnce volumes.",
        samples: (
            &[r#"Multi-Attach error for volume "pvc-1" Volume is already exclusively attached to one node"#],
            r#"AttachVolume.Attach failed for volume "multi-attach" : timed out"#,
        ),
    },
    Row {
        means: Passing,
        pattern: r"driver name \S+ not found in the list of registered CSI drivers",
        advice: "The volume's storage driver does not run on this node. Install it, or let it tolerate the node's taints.",
        samples: (
            &[
                r#"MountVolume.MountDevice failed for volume "data" : driver name csi.example.com not found in the list of registered CSI drivers"#,
            ],
            r#"configmap "csi-drivers" not found"#,
        ),
    },
    Row {
        means: Passing,
        pattern: concat!("failed to sync (secret|configmap) cache", r#"|object "\S+" not registered"#),
        advice: "The kubelet could not read it from the API server. That usually passes; if it does not, see `kubectl describe node {node}`.",
        samples: (
            &[
                r#"MountVolume.SetUp failed for volume "tls" : failed to sync secret cache: timed out waiting for the condition"#,
            ],
            r#"secret "cache" not found"#,
        ),
    },
    Row {
        means: Passing,
        pattern: r"(Mount|Attach|Map)Volume\.\w+ failed for volume",
        advice: "Look at the volume's claim with `kubectl describe pvc{-n}`, at its storage driver, and at whether another node still holds it.",
        samples: (
            &[r#"AttachVolume.Attach failed for volume "pvc-1" : rpc error: code = Internal"#],
            r#"exec: "/volume": permission denied"#,
        ),
    },
    Row {
        means: Echo,
        pattern: "Unable to (attach or )?mount volumes",
        advice: "A volume is not ready. Look at its claim with `kubectl describe pvc{-n}`, and at its storage driver.",
        samples: (
            &["Unable to attach or mount volumes: unmounted volumes=[data]: timed out waiting for the condition"],
            r#"secret "unable-to-mount" not found"#,
        ),
    },
    Row {
        means: Echo,
        pattern: r"^Error: \w+$",
        advice: "",
        samples: (&["Error: CreateContainerConfigError"], "Error: context deadline exceeded"),
    },
]);
