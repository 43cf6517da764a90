//! Why a pod has no place: the API server, the scheduler or the kubelet turned it down.

use super::{Row, Table};

/// A message lists a reason for each node. Those that rule out a node which the pod could have had go first.
pub(in crate::rules::pod) static SCHEDULING: Table<()> = Table::new(&[
    Row {
        means: (),
        pattern: "Insufficient (cpu|memory|ephemeral-storage)",
        advice: "No node has room for its requests. Lower resources.requests, or add a node. `kubectl describe nodes` shows what is taken.",
        samples: (
            &["0/3 nodes are available: 1 node(s) had untolerated taint {a: b}, 2 Insufficient memory."],
            "1 node(s) had untolerated taint {Insufficient: memory}",
        ),
    },
    Row {
        means: (),
        pattern: concat!("Too many pods", "|Insufficient pods"),
        advice: "The nodes run as many pods as they may. Add a node, or raise the kubelet's maxPods.",
        samples: (&["0/1 nodes are available: 1 Too many pods."], r#"persistentvolumeclaim "too-many-pods" not found"#),
    },
    Row {
        means: (),
        pattern: r"\d+ Insufficient \S+",
        advice: "No node has that resource free. Add one that has, and check that its device plugin runs.",
        samples: (
            &["0/2 nodes are available: 2 Insufficient example.com/gpu."],
            r#"persistentvolumeclaim "insufficient" not found"#,
        ),
    },
    Row {
        means: (),
        pattern: concat!(
            "unbound (immediate )?PersistentVolumeClaims",
            r#"|persistentvolumeclaim "\S+" (not found|is being deleted)"#,
            "|volume node affinity conflict",
            "|match PersistentVolume's node affinity",
            "|available persistent volumes to bind",
            "|no available volume zone",
            "|exceed max volume count",
            "|not have enough free storage"
        ),
        advice: "Its volume is not bound, or is tied to other nodes. Look at its claim with `kubectl describe pvc{-n}`.",
        samples: (
            &[
                "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims.",
                "2 node(s) had volume node affinity conflict",
            ],
            "1 node(s) had untolerated taint {persistentvolumeclaim: true}",
        ),
    },
    Row {
        means: (),
        pattern: "didn't have free ports",
        advice: "Its hostPort is taken on each node that it could have. Drop the hostPort, or run fewer replicas.",
        samples: (
            &["1 node(s) didn't have free ports for the requested pod ports"],
            "1 node(s) had untolerated taint {free: ports}",
        ),
    },
    Row {
        means: (),
        pattern: "didn't match pod topology spread constraints",
        advice: "Loosen its topologySpreadConstraints, or add a node in the zone that lacks one.",
        samples: (
            &["3 node(s) didn't match pod topology spread constraints"],
            "1 node(s) had untolerated taint {topology: spread}",
        ),
    },
    Row {
        means: (),
        pattern: "didn't (match|satisfy) (Pod's node affinity(/selector)?|node selector|(existing )?pods? (anti-)?affinity)",
        advice: "Compare its nodeSelector and affinity with `kubectl get nodes --show-labels`, and with the labels of the pods there.",
        samples: (
            &["1 node(s) didn't match Pod's node affinity/selector.", "2 node(s) didn't match pod anti-affinity rules"],
            "1 node(s) had untolerated taint {affinity: true}",
        ),
    },
    Row {
        means: (),
        pattern: r"had (untolerated )?taints? \{node\.(cloudprovider\.)?kubernetes\.io/\S+",
        advice: "Kubernetes itself put that taint there, since the node is not ready or is under pressure. See `kubectl describe nodes`.",
        samples: (
            &["1 node(s) had untolerated taint {node.kubernetes.io/disk-pressure: }"],
            "1 node(s) had untolerated taint {node-role.kubernetes.io/control-plane: }",
        ),
    },
    Row {
        means: (),
        pattern: "had (untolerated )?taints?",
        advice: "Give it a toleration for that taint, or add a node without it.",
        samples: (
            &["1 node(s) had untolerated taint {team: data}", "1 node(s) had untolerated taint(s)"],
            r#"persistentvolumeclaim "taint" not found"#,
        ),
    },
    Row {
        means: (),
        pattern: concat!("were unschedulable", "|no nodes available to schedule pods"),
        advice: "No node is open for pods. Uncordon one of `kubectl get nodes`, or add one.",
        samples: (&["1 node(s) were unschedulable"], r#"persistentvolumeclaim "unschedulable" not found"#),
    },
]);

/// The kubelet turns down a pod that was placed on its node.
pub(in crate::rules::pod) static ADMISSION: Table<()> = Table::new(&[
    Row {
        means: (),
        pattern: "Node didn't have enough resource",
        advice: "The kubelet saw less room than the scheduler did. A new pod usually gets a node, unless nodeName pins it.",
        samples: (
            &["Pod was rejected: Node didn't have enough resource: cpu, requested: 150, used: 3900, capacity: 4000"],
            "The node was low on resource: memory.",
        ),
    },
    Row {
        means: (),
        pattern: r"Predicate \w+ failed",
        advice: "The kubelet saw other labels or ports than the scheduler did, as after a restart of the node. A new pod usually gets a node.",
        samples: (&["Pod was rejected: Predicate NodeAffinity failed"], "Container predicate was using 1Ki"),
    },
    Row {
        means: (),
        pattern: "Allocate failed due to",
        advice: "The node's device plugin had no healthy device for it, as just after a restart of the node. Look for that plugin's pod in `kubectl describe node {node}`.",
        samples: (
            &["Pod was rejected: Allocate failed due to no healthy devices present"],
            "Container allocate was using 1Ki",
        ),
    },
    Row {
        means: (),
        pattern: "^Pod was rejected",
        advice: "Compare what the message names in its spec with what the node allows.",
        samples: (
            &[r#"Pod was rejected: forbidden sysctl: "net.core.somaxconn" not allowlisted"#],
            "Container rejected was using 1Ki",
        ),
    },
]);

/// The API server turns down a controller's pod.
pub(in crate::rules::pod) static CREATION: Table<()> = Table::new(&[
    Row {
        means: (),
        pattern: "exceeded quota",
        advice: "Raise the namespace's ResourceQuota, or ask for less. A rolling update needs room for old and new pods at once. See `kubectl describe quota{-n}`.",
        samples: (
            &[r#"pods "web-1" is forbidden: exceeded quota: compute, requested: limits.memory=1Gi"#],
            r#"serviceaccount "exceeded-quota" not found"#,
        ),
    },
    Row {
        means: (),
        pattern: r"failed quota: \S+ must specify",
        advice: "The namespace's ResourceQuota needs those requests and limits on every container. See `kubectl describe quota{-n}`.",
        samples: (
            &[r#"pods "web-1" is forbidden: failed quota: compute: must specify limits.cpu"#],
            r#"serviceaccount "quota" not found"#,
        ),
    },
    Row {
        means: (),
        pattern: r"(maximum|minimum) \S+ usage per (Container|Pod) is",
        advice: "Bring its requests and limits inside the namespace's LimitRange: see `kubectl describe limitrange{-n}`.",
        samples: (
            &[r#"pods "web-1" is forbidden: maximum memory usage per Container is 1Gi, but limit is 2Gi"#],
            r#"serviceaccount "maximum" not found"#,
        ),
    },
    Row {
        means: (),
        pattern: concat!("violates PodSecurity", "|unable to validate against any"),
        advice: "Change its securityContext as the message says, or relax the namespace's policy.",
        samples: (
            &[r#"pods "web-1" is forbidden: violates PodSecurity "restricted:latest": runAsNonRoot != true"#],
            r#"serviceaccount "podsecurity" not found"#,
        ),
    },
    Row {
        means: (),
        pattern: concat!(r#"serviceaccount "\S+" not found"#, "|no PriorityClass with name"),
        advice: "Create what is missing, or correct the name in the spec.",
        samples: (
            &[r#"error looking up service account shop/web: serviceaccount "web" not found"#],
            r#"pods "serviceaccount" is forbidden: exceeded quota: compute"#,
        ),
    },
    Row {
        means: (),
        pattern: "failed calling webhook",
        advice: "An admission webhook does not answer. Look at its pods and its Service, which `kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations -o yaml` names.",
        samples: (
            &[r#"Internal error occurred: failed calling webhook "inject.example.com""#],
            r#"serviceaccount "webhook" not found"#,
        ),
    },
]);
