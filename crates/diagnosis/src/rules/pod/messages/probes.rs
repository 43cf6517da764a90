//! What the kubelet says of probes.

use super::{Row, Table};
use crate::evidence::ProbeKind;

/// The message of a `Killing` Event, and the probe that it blames.
pub(in crate::rules::pod) static PROBE_KILLS: Table<ProbeKind> = Table::new(&[
    Row {
        means: ProbeKind::Startup,
        pattern: r"Container \S+ failed startup probe",
        advice: "",
        samples: (&["Container app failed startup probe, will be restarted"], "Stopping container startup-probe"),
    },
    Row {
        means: ProbeKind::Liveness,
        pattern: concat!(
            r"\S*Container (\S+ )?failed liveness probe",
            "|is unhealthy, it will be killed and re-created"
        ),
        advice: "",
        samples: (
            &[
                "Container startup failed liveness probe, will be restarted",
                "Killing container with id docker://app:Container failed liveness probe.. Container will be killed and recreated.",
            ],
            "Stopping container liveness-probe",
        ),
    },
]);

/// The message of an `Unhealthy` Event, and what became of the probe.
pub(in crate::rules::pod) static PROBE_FAILURES: Table<&str> = Table::new(&[
    Row {
        means: "timed out",
        pattern: concat!(
            "context deadline exceeded",
            r"|Client\.Timeout exceeded",
            "|i/o timeout",
            r#"|command (".*" )?timed out"#,
            "|timeout: (failed to connect|health rpc)"
        ),
        advice: "If it was only busy, raise the livenessProbe's timeoutSeconds or failureThreshold.",
        samples: (
            &[
                r#"Liveness probe failed: Get "http://10.0.0.1/": context deadline exceeded"#,
                r#"Liveness probe failed: command "check db" timed out"#,
            ],
            r#"Liveness probe failed: Get "http://10.0.0.1/timeout": dial tcp 10.0.0.1:80: connect: connection refused"#,
        ),
    },
    Row {
        means: "got an error",
        pattern: r"HTTP probe failed with statuscode: 5\d\d",
        advice: "The program answered that it is unhealthy, so its log should say why. A livenessProbe should not check other services.",
        samples: (
            &["Liveness probe failed: HTTP probe failed with statuscode: 503"],
            "Liveness probe failed: HTTP probe failed with statuscode: 404",
        ),
    },
    Row {
        means: "was turned away",
        pattern: r"HTTP probe failed with statuscode: 4\d\d",
        advice: "Check the livenessProbe's path, and that it needs no login.",
        samples: (
            &["Liveness probe failed: HTTP probe failed with statuscode: 404"],
            r#"Liveness probe failed: Get "http://10.0.0.1/404": EOF"#,
        ),
    },
]);
