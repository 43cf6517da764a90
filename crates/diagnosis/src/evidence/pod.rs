//! Evidence from Kubernetes or Docker: what they say of a pod, one of its containers, or a rollout.

use super::{Settings, choice, record};
use crate::codes::{Cause, Confidence};
use crate::text::Text;
use std::fmt;

const OOM_KILLED: &str = "OOMKilled";

record! {
    /// A pod, as far as it bears on one report.
    pub struct Pod {
        /// Its name.
        pub name: Option<Text>,
        /// Its namespace.
        pub namespace: Option<Text>,
        /// Its UID.
        pub uid: Option<Text>,
        /// Its node.
        pub node: Option<Text>,
        /// Its phase. Null when its status was not seen.
        pub phase: Option<Text>,
        /// Whether it is ready.
        pub ready: Option<bool>,
        /// Whether it is being deleted.
        pub deleting: bool,
        /// Why it was ended or refused as a whole.
        pub ended_because: Option<Reason>,
        /// Why no node takes it.
        pub unscheduled_because: Option<Reason>,
        /// `activeDeadlineSeconds`.
        pub deadline_ms: Option<u64>,
        /// The container that the report is about. Null when it is about the whole pod.
        pub container: Option<Container>,
        /// Its latest Events, oldest first. Null when they were not seen.
        pub events: Option<Vec<PodEvent>>,
        /// The memory limit that its containers share, from `spec.resources`, as written.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub memory_limit: Option<Text>,
        /// Its quality of service class.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub qos_class: Option<Text>,
        /// Its `emptyDir` volumes. Null when its volumes were not seen.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub empty_dirs: Option<Vec<EmptyDir>>,
        /// The names of its scheduling gates.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub scheduling_gates: Vec<Text>,
        /// `terminationGracePeriodSeconds`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub grace_ms: Option<u64>,
        /// The workload that it belongs to, such as `deployment/web`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub owner: Option<Text>,
        /// The name of its container that runs `whykilled watch`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub sidecar: Option<Text>,
        /// Its PersistentVolumeClaims whose Events say that they are not bound, the latest first.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub claims: Vec<Claim>,
        /// Whether it no longer exists.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub gone: bool,
    }
}

record! {
    /// A PersistentVolumeClaim that is not bound.
    pub struct Claim {
        /// Its name.
        pub name: Text,
        /// Its Event that says why.
        pub event: Reason,
    }
}

record! {
    /// An `emptyDir` volume.
    pub struct EmptyDir {
        /// Its name.
        pub name: Text,
        /// Whether its files take memory, and not disk.
        pub in_memory: bool,
    }
}

record! {
    /// A reason as Kubernetes gives one.
    pub struct Reason {
        /// One word, such as `CrashLoopBackOff`.
        pub code: Text,
        /// The explanation.
        pub message: Text,
    }
}

record! {
    /// One container of a pod.
    pub struct Container {
        /// Its name.
        pub name: Text,
        /// Its image.
        pub image: Option<Text>,
        /// How often it was restarted.
        pub restarts: Option<u32>,
        /// Whether it is running now.
        pub running: bool,
        /// Whether it is meant to keep running, so that even exit 0 leads to a restart.
        pub always_restarts: bool,
        /// Why it is not running now.
        pub waiting: Option<Reason>,
        /// The last run that ended. The exit code and the times in the evidence are this run's.
        pub last_run: Option<ContainerRun>,
        /// The reason with which the run before that one ended.
        pub earlier_reason: Option<Text>,
        /// Its memory limit, as written.
        pub memory_limit: Option<Text>,
        /// Whether its resources were seen, so that a null limit means that it has none.
        pub resources_seen: bool,
        /// Its probes that end it when they fail.
        pub probes: Vec<Probe>,
        /// Its heap setting, from its command and its environment.
        pub settings: Settings,
        /// Its memory request, as written.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub memory_request: Option<Text>,
    }
}

record! {
    /// A run of a container that has ended.
    pub struct ContainerRun {
        /// The runtime's id for it.
        pub id: Option<Text>,
        /// The runtime's reason, and the termination message without whykilled's own part.
        pub reason: Reason,
        /// whykilled's own latest part of the termination message.
        pub note: Option<Note>,
        /// Whether the kernel record in the evidence names this very run, and not only its pod.
        pub named_by_kernel: bool,
        /// How long before this report it ended, if the pod was read from a live cluster.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub ago_ms: Option<u64>,
    }
}

impl ContainerRun {
    /// Whether the runtime says that the kernel killed it, or one of its processes, for memory.
    pub fn was_oom_killed(&self) -> bool {
        self.reason.code.as_str() == OOM_KILLED
    }
}

impl Container {
    /// The same for the run before its last one.
    pub fn was_oom_killed_earlier(&self) -> bool {
        self.earlier_reason.as_deref() == Some(OOM_KILLED)
    }
}

record! {
    /// What whykilled wrote into a termination message.
    pub struct Note {
        /// Its first line.
        pub headline: Text,
        /// How long before the container's end it was written.
        pub before_end_ms: Option<u64>,
        /// Its cause. A checkpoint has none.
        pub cause: Option<Cause>,
        /// How sure it was.
        pub confidence: Option<Confidence>,
        /// Its facts, one line each.
        pub facts: Vec<Text>,
        /// Its advice.
        pub advice: Option<Text>,
        /// Its verdict in words, without the grade. A checkpoint has none.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub summary: Option<Text>,
        /// The memory in use at a checkpoint.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub used_bytes: Option<u64>,
        /// The limit that it counted against.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub limit_bytes: Option<u64>,
        /// Its advice piece by piece, with the codes.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub pieces_of_advice: Vec<super::Advice>,
    }
}

record! {
    /// A liveness or startup probe.
    pub struct Probe {
        /// `liveness` or `startup`.
        pub kind: ProbeKind,
        /// `initialDelaySeconds`.
        pub delay_ms: u64,
        /// `periodSeconds`.
        pub period_ms: u64,
        /// `timeoutSeconds`.
        pub timeout_ms: u64,
        /// `failureThreshold`.
        pub failures: u64,
        /// The time between SIGTERM and SIGKILL.
        pub grace_ms: Option<u64>,
    }
}

choice! {
    /// What a probe decides.
    pub enum ProbeKind {
        /// Whether the container has started.
        Startup,
        /// Whether it may go on running.
        Liveness,
        /// Whether it gets traffic.
        Readiness,
    }
}

impl fmt::Display for ProbeKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            ProbeKind::Startup => "startup",
            ProbeKind::Liveness => "liveness",
            ProbeKind::Readiness => "readiness",
            ProbeKind::Unknown => "unknown",
        })
    }
}

record! {
    /// An Event of a pod.
    pub struct PodEvent {
        /// What happened.
        pub reason: Reason,
        /// Whether it happened during the container's last run. Null when it has no time.
        pub during_run: Option<bool>,
        /// At least how long before the end of that run it last happened. Null when that cannot be told.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub before_end_ms: Option<u64>,
    }
}

record! {
    /// A rollout that was waited for, when no pod is to blame.
    pub struct Rollout {
        /// Whether it is complete.
        pub done: bool,
        /// How far it came.
        pub state: Text,
        /// Why Kubernetes cannot go on with it.
        pub failure: Option<Reason>,
        /// Its namespace.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub namespace: Option<Text>,
    }
}

record! {
    /// A kill for memory that something other than the kernel logged.
    pub struct ReportedKill {
        /// Who killed.
        pub killer: Killer,
        /// The process, unit or cgroup that was killed.
        pub victim: Option<Text>,
        /// Its pid.
        pub pid: Option<u32>,
        /// The signal.
        pub signal: Option<i32>,
        /// The lines that say so.
        pub lines: Vec<Text>,
    }
}

choice! {
    /// Who kills for memory.
    pub enum Killer {
        /// systemd-oomd.
        SystemdOomd,
        /// earlyoom.
        Earlyoom,
        /// The kernel, by another program's account.
        Kernel,
    }
}
