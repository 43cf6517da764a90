//! Why an image cannot be pulled, in the words of containerd, CRI-O, Docker and the kubelet.

use super::Obstacle::{self, Echo, NoImage, Passing};
use super::{Row, Table};

/// A wrong architecture also ends in `not found`, and a refusal in `does not exist`, so these go first.
pub(in crate::rules::pod) static PULLS: Table<Obstacle> = Table::new(&[
    Row {
        means: NoImage,
        pattern: concat!(
            "no match for platform in manifest",
            r"|no matching manifest for \S+( \S+)? in the manifest list entries",
            "|no image found in (manifest list|image index) for architecture"
        ),
        advice: "The image is not built for the node's architecture. Build it for that platform too.",
        samples: (
            &[
                r#"failed to pull and unpack image "app:1": no match for platform in manifest: not found"#,
                "no matching manifest for linux/arm64/v8 in the manifest list entries",
                r#"choosing image instance: no image found in image index for architecture arm64, variant "v8", OS linux"#,
            ],
            "registry.example.com/platform:1: not found",
        ),
    },
    Row {
        means: NoImage,
        pattern: concat!("invalid reference format", "|couldn't parse image (reference|name)"),
        advice: "The name is not a valid image reference. Look for capitals, spaces or a variable that was not filled in.",
        samples: (
            &[
                r#"Failed to apply default image tag "App:1": couldn't parse image name "App:1": invalid reference format"#,
            ],
            r#"failed to resolve reference "invalid:format""#,
        ),
    },
    Row {
        means: NoImage,
        pattern: "is not present with pull policy of Never",
        advice: "imagePullPolicy is Never, and the node does not have the image. Load it there, or change the policy.",
        samples: (
            &[r#"Container image "app:1" is not present with pull policy of Never"#],
            r#"Container image "never:1" already present on machine"#,
        ),
    },
    Row {
        means: Passing,
        pattern: concat!("short name mode is enforcing", r#"|short-name "\S+" did not resolve"#),
        advice: "CRI-O does not guess the registry. Write the image's name in full, with the registry's host.",
        samples: (
            &["short name mode is enforcing, but image name app:1 returns ambiguous list"],
            "registry.example.com/short-name:1: not found",
        ),
    },
    Row {
        means: Passing,
        pattern: concat!(
            "429 Too Many Requests",
            "|toomanyrequests: (you have|too many|rate|retry|quota|data limit)",
            "|pull rate limit"
        ),
        advice: "The registry is limiting pulls. Log in with an imagePullSecret, or use a mirror.",
        samples: (
            &[
                "unexpected status code https://registry.example.com/v2/app/manifests/1: 429 Too Many Requests",
                "toomanyrequests: Rate exceeded",
            ],
            "registry.example.com/app:toomanyrequests: not found",
        ),
    },
    Row {
        means: Passing,
        pattern: "pull QPS exceeded",
        advice: "The kubelet is limiting its own pulls, and will try again. Its registryPullQPS sets the rate.",
        samples: (&[r#"Failed to pull image "app:1": pull QPS exceeded"#], r#"Failed to pull image "qps:exceeded""#),
    },
    Row {
        means: Passing,
        pattern: "no space left on device",
        advice: "The node's disk is too full for the image. Free it or enlarge it, or make the image smaller.",
        samples: (
            &["failed to extract layer sha256:0a: write /var/lib/containerd/a: no space left on device"],
            "registry.example.com/enospc:1: not found",
        ),
    },
    Row {
        // It is a refusal, which a pull secret may yet end.
        means: Passing,
        pattern: "repository does not exist",
        advice: "The registry has no such repository, or hides it. Check the repository's name, and the pod's imagePullSecrets. `kubectl get secrets{-n} --field-selector type=kubernetes.io/dockerconfigjson` lists those that it can use.",
        samples: (
            &["pull access denied for app, repository does not exist or may require 'docker login'"],
            "registry.example.com/repository:1: not found",
        ),
    },
    Row {
        means: Passing,
        pattern: concat!(
            "40[13] (Unauthorized|Forbidden)",
            "|requested access to the resource is denied",
            "|pull access denied",
            "|insufficient_scope",
            "|authentication required",
            "|no basic auth credentials",
            "|authorization failed",
            "|invalid username/password",
            r"|\S+: (unauthorized|denied)(: |$)\w*"
        ),
        advice: "The registry refused. Check the repository's name, and the pod's imagePullSecrets. `kubectl get secrets{-n} --field-selector type=kubernetes.io/dockerconfigjson` lists those that it can use.",
        samples: (
            &[
                "failed to authorize: failed to fetch anonymous token: unexpected status: 401 Unauthorized",
                "reading manifest 1 in registry.example.com/app: unauthorized: access to the requested resource is not authorized",
                r#"Error response from daemon: Head "https://registry.example.com/v2/app/manifests/1": denied"#,
            ],
            r#"failed to resolve reference "denied:1": registry.example.com/denied: not found"#,
        ),
    },
    Row {
        means: Passing,
        pattern: concat!(
            "x509: (certificate|cannot validate|failed to)",
            "|tls: failed to verify certificate",
            "|server gave HTTP response to HTTPS client"
        ),
        advice: "The node does not trust the registry. Give its runtime the registry's certificate authority, or serve valid TLS there.",
        samples: (
            &[
                r#"Head "https://registry.example.com/v2/": x509: certificate signed by unknown authority"#,
                "http: server gave HTTP response to HTTPS client",
            ],
            "registry.example.com/x509: not found",
        ),
    },
    Row {
        means: Passing,
        pattern: concat!("Source image rejected", "|signature validation failed"),
        advice: "The node's signature policy refuses the image. Sign it, or change the policy.",
        samples: (
            &["Source image rejected: A signature was required, but no signature exists"],
            "registry.example.com/signature:rejected: not found",
        ),
    },
    Row {
        means: Passing,
        pattern: concat!(
            "dial tcp",
            "|no such host",
            "|i/o timeout",
            "|TLS handshake timeout",
            "|connection reset by peer",
            "|while waiting for connection",
            "|50[234] (Bad Gateway|Service Unavailable|Gateway Time-?out)"
        ),
        advice: "The node cannot reach the registry. Check its name, and the node's network and proxy.",
        samples: (
            &["pinging container registry registry.example.com: dial tcp: lookup registry.example.com: no such host"],
            "registry.example.com/timeout:1: not found",
        ),
    },
    Row {
        // What is not found here is missing from the node's own store.
        means: Passing,
        pattern: concat!(
            "failed to extract layer",
            "|failed to prepare extraction snapshot",
            r"|content digest \S+ not found"
        ),
        advice: "The node could not unpack the image, and will try again. If it keeps failing, remove the image from that node.",
        samples: (
            &[
                "failed to extract layer sha256:0a: failed to get reader from content store: content digest sha256:1b: not found",
                r#"failed to prepare extraction snapshot "extract-1": parent snapshot sha256:0a does not exist: not found"#,
            ],
            "registry.example.com/extract@sha256:0a: not found",
        ),
    },
    Row {
        means: NoImage,
        pattern: concat!(
            "manifest unknown",
            "|name unknown",
            r"|\S+: not found",
            r"|manifest for \S+ not found",
            "|404 Not Found",
            "|was deleted or has expired"
        ),
        advice: "The registry has no such image. Check the tag, and that it was pushed.",
        samples: (
            &[
                r#"failed to resolve reference "app:1": registry.example.com/app:1: not found"#,
                "reading manifest 1 in registry.example.com/app: manifest unknown",
                "Error response from daemon: manifest for app:1 not found",
            ],
            r#"Failed to pull image "not-found:1": unexpected EOF"#,
        ),
    },
    Row {
        means: Passing,
        pattern: "context (deadline exceeded|canceled)",
        advice: "The pull was given up before it ended. Look at the image's size and the node's network.",
        samples: (&["failed to copy: context canceled"], "registry.example.com/context:canceled: not found"),
    },
    Row {
        means: Echo,
        pattern: r#"^Back-off pulling image "\S+"$|^Error: \w+$"#,
        advice: "",
        samples: (
            &[r#"Back-off pulling image "app:1""#, "Error: ImagePullBackOff"],
            r#"Back-off pulling image "app:1": ErrImagePull: unexpected EOF"#,
        ),
    },
]);
