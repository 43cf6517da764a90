//! What the kubelet says when it evicts a pod, or when its node runs out of memory.

use super::{Row, Table};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::rules::pod) enum Eviction {
    EmptyDirFull,
    OverOwnLimit,
    /// The pod never ran there.
    Refused,
    NodeLow,
    Shutdown,
    /// An autoscaler's or a descheduler's Event.
    Requested,
}

/// The message beside the reason `Evicted` or `TerminationByKubelet`.
pub(in crate::rules::pod) static EVICTIONS: Table<Eviction> = Table::new(&[
    Row {
        means: Eviction::EmptyDirFull,
        pattern: r#"Usage of EmptyDir volume "(?<volume>[^"]+)" exceeds the limit "(?<limit>[^"]+)""#,
        advice: "Write less there, or raise that emptyDir's sizeLimit.",
        samples: (
            &[r#"Usage of EmptyDir volume "data" exceeds the limit "1Gi". "#],
            "Container emptydir was using 1Ki, request is 0",
        ),
    },
    Row {
        means: Eviction::OverOwnLimit,
        pattern: concat!(
            "Pod ephemeral local storage usage exceeds the total limit of containers",
            r"|Container \S+ exceeded its local ephemeral storage limit"
        ),
        advice: "Its logs, its writable layer and its emptyDirs all count. Write less there, or raise resources.limits.ephemeral-storage.",
        samples: (
            &[
                "Pod ephemeral local storage usage exceeds the total limit of containers 5Mi. ",
                r#"Container app exceeded its local ephemeral storage limit "1Gi". "#,
            ],
            "The node was low on resource: ephemeral-storage. ",
        ),
    },
    Row {
        means: Eviction::Refused,
        pattern: r"The node (had condition|was low on resource): \[(?<condition>[\w ]+)\]",
        advice: "It never ran there. Look for what fills the node, with `kubectl describe node {node}`.",
        samples: (
            &["Pod was rejected: The node had condition: [DiskPressure]. "],
            "The node was low on resource: memory. ",
        ),
    },
    Row {
        means: Eviction::NodeLow,
        pattern: r"The node was low on resource: (?<resource>[\w-]+)",
        advice: "",
        samples: (
            &["The node was low on resource: memory. Container shutdown was using 1Gi, request is 0"],
            r#"Container low-on-resource exceeded its local ephemeral storage limit "1Gi". "#,
        ),
    },
    Row {
        means: Eviction::Shutdown,
        pattern: concat!("in response to imminent node shutdown", "|node is shutting"),
        advice: "Nothing in the pod caused this. Spot and preemptible nodes do it often.",
        samples: (
            &[
                "Pod was terminated in response to imminent node shutdown.",
                "Pod was rejected as the node is shutting down.",
            ],
            "Container node-shutdown was using 1Gi, request is 0",
        ),
    },
    Row {
        means: Eviction::Requested,
        pattern: "^Evicted pod",
        advice: "A PodDisruptionBudget limits how many go at once. Karpenter spares a pod with the annotation karpenter.sh/do-not-disrupt.",
        samples: (&["Evicted pod: Underutilized"], "Container evicted was using 1Gi, request is 0"),
    },
]);

/// The kubelet lists what used more than it requested.
pub(in crate::rules::pod) static USAGE: Table<()> = Table::new(&[Row {
    means: (),
    pattern: r"(Container|Pod) (?<name>\S+) was using (?<used>[\w.]+), (request is|which exceeds its request of) (?<request>\d+(\.\d+)?\w*)",
    advice: "",
    samples: (
        &[
            "Container app was using 19212Ki, request is 0, has larger consumption of memory. ",
            "Container app was using 1Gi, which exceeds its request of 100Mi.",
        ],
        "Threshold quantity: 100Mi, available: 48212Ki. ",
    ),
}]);

/// The message of a `SystemOOM` Event.
pub(in crate::rules::pod) static NODE_OOM: Table<()> = Table::new(&[Row {
    means: (),
    pattern: r"System OOM encountered(, victim process: (?<victim>.+), pid: (?<pid>\d+))?",
    advice: "Set resources.requests.memory of the node's pods to what they really use, give them limits, and reserve memory for the system. `kubectl describe node {node}` lists them, and the node's `dmesg` shows what held it.",
    samples: (
        &["System OOM encountered, victim process: java, pid: 4120", "System OOM encountered"],
        "Started container system-oom",
    ),
}]);
