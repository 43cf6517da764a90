//! Why a PersistentVolumeClaim is not bound, in the words of the volume controller and of provisioners.

use super::{Row, Table};

/// What the scheduler and the kubelet say of a pod whose claim is not bound.
pub(in crate::rules::pod) static NAMES_A_CLAIM: Table<()> = Table::new(&[Row {
    means: (),
    pattern: concat!(
        "unbound (immediate )?PersistentVolumeClaims",
        "|available persistent volumes to bind",
        "|binding volumes",
        "|PVC is not bound"
    ),
    advice: "",
    samples: (
        &[
            "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims.",
            r#"running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded"#,
            "Unable to attach or mount volumes: error processing PVC shop/data: PVC is not bound",
        ],
        r#"persistentvolumeclaim "unbound" not found"#,
    ),
}]);

/// The message of a claim's Event.
pub(in crate::rules::pod) static CLAIMS: Table<()> = Table::new(&[
    Row {
        means: (),
        pattern: r#"storageclass(\.storage\.k8s\.io)? "\S+" not found"#,
        advice: "Create that StorageClass, or make the claim again with one that `kubectl get storageclass` lists: \
                 a claim's storageClassName cannot be changed.",
        samples: (&[r#"storageclass.storage.k8s.io "fast" not found"#], r#"secret "storageclass" not found"#),
    },
    Row {
        means: (),
        pattern: "no storage class is set",
        advice: "The claim has no StorageClass, and no PersistentVolume fits it. Give it a storageClassName that \
                 `kubectl get storageclass` lists, or create a volume for it.",
        samples: (
            &["no persistent volumes available for this claim and no storage class is set"],
            r#"storageclass.storage.k8s.io "no-storage" not found"#,
        ),
    },
    Row {
        means: (),
        pattern: "waiting for a volume to be created",
        advice: "This is normal for a minute or so. If it lasts, that provisioner is not running: \
                 `kubectl get csidrivers` lists the drivers that are installed.",
        samples: (
            &[
                "Waiting for a volume to be created either by the external provisioner 'csi.example.com' or manually by the system administrator.",
            ],
            "waiting for first consumer to be created before binding",
        ),
    },
    Row {
        means: (),
        pattern: concat!("already bound to a different claim", "|Cannot bind to requested volume"),
        advice: "The volume that the claim names is taken, or does not fit it. Compare the claim with `kubectl get pv`.",
        samples: (
            &[
                r#"volume "data" already bound to a different claim."#,
                r#"Cannot bind to requested volume "data": storageClassName does not match"#,
            ],
            "waiting for first consumer to be created before binding",
        ),
    },
]);
