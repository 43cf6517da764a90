//! Pods and containers: what Kubernetes or Docker says of an ending, weighed against the other rules.

mod deleted;
pub(super) mod ending;
mod eviction;
pub(super) mod memory;
mod messages;
pub(super) mod node;
pub(super) mod probes;
pub(super) mod removal;
pub(super) mod rollout;
mod start_failure_wording;
pub(super) mod start_failures;
pub(super) mod termination_message;
pub(super) mod volume_claims;

pub use start_failures::{cannot_heal, cause_of_waiting};

use super::verdict::Verdict;
use crate::codes::{Cause, Confidence};
use crate::evidence::{Container, ContainerRun, Pod, PodEvent, Reason};
use crate::facts::Facts;
use crate::linux;
use crate::text::cut;
use crate::units::{cores, duration};

/// A CPU limit up to this slows a start enough to be worth a word.
const SMALL_CPU_LIMIT: f64 = 0.25;
/// An Event from longer than this before a run's end did not end it, unless the grace period is longer still.
const LONG_AGO_MS: u64 = 600_000;

/// The facts of a run that has a pod.
pub(super) struct PodFacts<'a> {
    facts: &'a Facts<'a>,
    pod: &'a Pod,
    name: String,
}

impl<'a> PodFacts<'a> {
    pub fn new(facts: &'a Facts<'a>) -> Option<PodFacts<'a>> {
        Some(PodFacts { facts, pod: facts.evidence.pod.as_deref()?, name: facts.name() })
    }

    fn container(&self) -> Option<&'a Container> {
        self.pod.container.as_ref()
    }

    fn run(&self) -> Option<&'a ContainerRun> {
        self.container()?.last_run.as_ref()
    }

    fn waiting(&self) -> Option<&'a Reason> {
        self.container()?.waiting.as_ref()
    }

    /// Whether nothing of its status was seen.
    fn has_only_events(&self) -> bool {
        self.container().is_none() && self.pod.phase.is_none()
    }

    /// Whether an Event is too old to bear on the end of the last run.
    fn is_long_past(&self, event: &PodEvent) -> bool {
        event.before_end_ms.is_some_and(|before| before > LONG_AGO_MS.saturating_add(self.pod.grace_ms.unwrap_or(0)))
    }

    /// The latest first.
    fn events(&self) -> impl Iterator<Item = &'a PodEvent> + use<'a> {
        self.pod.events.iter().flatten().rev()
    }

    /// The latest Event of this reason whose message starts with `start`.
    fn event(&self, code: &str, start: &str) -> Option<&'a PodEvent> {
        self.events().find(|event| event.reason.code.as_str() == code && event.reason.message.starts_with(start))
    }
}

/// A fact that quotes Kubernetes.
fn quoted(source: &str, reason: &Reason) -> String {
    let message = reason.message.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{source} {}{}{}", reason.code, if message.is_empty() { "" } else { ": " }, cut(&message, 1024))
}

/// Adds what is worth knowing of any container, whichever rule gave the cause.
pub(super) fn with_circumstances(facts: &Facts<'_>, mut verdict: Verdict) -> Verdict {
    let Some(pod) = PodFacts::new(facts) else { return verdict };
    let evidence = facts.evidence;
    let mut facts = Vec::new();
    if let Some(run) = pod.run() {
        let code = evidence.exit_code.map(|code| format!("exit code {code}"));
        let how: Vec<String> =
            [run.reason.code.to_string()].into_iter().filter(|code| !code.is_empty()).chain(code).collect();
        let lived = evidence.elapsed_ms.map(|lived| match lived {
            0..1000 => ", within a second of its start".to_owned(),
            _ => format!(", after {}", duration(lived)),
        });
        let at = evidence.observed_at.as_ref().map(|time| format!(" at {time}"));
        let when = at.unwrap_or_default() + &lived.unwrap_or_default();
        facts.extend((!how.is_empty()).then(|| format!("its last run ended{when}: {}", how.join(", "))));
        if run.reason.code.is_empty() && verdict.cause == Cause::PROGRAM_ERROR {
            // The reason was cut off, and OOMKilled comes with any exit code.
            verdict.confidence = Confidence::Likely;
        }
    }
    if let Some(container) = pod.container() {
        let ago = pod.run().and_then(|run| run.ago_ms).map(|ago| format!(", {} after that run ended", duration(ago)));
        let now = match &container.waiting {
            _ if container.running => format!(", and is running now{}", ago.unwrap_or_default()),
            Some(waiting) if !waiting.code.is_empty() => format!(", and is now in {}", waiting.code),
            _ => String::new(),
        };
        let restarts = container.restarts.filter(|restarts| *restarts > 0);
        facts.extend(
            restarts.map(|count| format!("it was restarted {count} time{}{now}", if count == 1 { "" } else { "s" })),
        );
    }
    if [Cause::PROGRAM_ERROR, Cause::CRASH].contains(&verdict.cause) {
        verdict = verdict.advise_all(ending::where_its_log_is(&pod));
    }
    verdict.basis.splice(..0, facts);
    verdict.basis.extend(termination_message::history(&pod, &verdict));
    // Advice that any log may get speaks of the host, which few users of a cluster can reach.
    let says = |words: &str| verdict.advice.iter().any(|advice| advice.summary().contains(words));
    if evidence.host.kubernetes
        && pod.container().is_some()
        && (says("`dmesg`") || says("`whykilled run"))
        && !says("{sidecar}")
    {
        verdict = verdict.advise("Without access to the node, whykilled's sidecar can tell next time. {sidecar}");
    }
    if pod.pod.gone { deleted::in_the_past(&pod, verdict) } else { verdict }
}

pub(super) fn small_cpu_limit(pod: &PodFacts<'_>) -> Option<Verdict> {
    let facts = pod.facts;
    let limit = facts.evidence.cpu.limit_cores.filter(|limit| *limit <= SMALL_CPU_LIMIT && pod.run().is_some())?;
    let summary =
        format!("its CPU limit is only {}, which slows its start, its probes and any garbage collector", cores(limit));
    let setting = if facts.evidence.host.kubernetes { "resources.limits.cpu" } else { "--cpus" };
    Some(
        Verdict::new(Cause::CPU_THROTTLED, Confidence::Likely, summary)
            .advise(format!("If it is slow to start or to answer, raise {setting} or remove it."))
            .unless_cause_is(&[Cause::OK, Cause::START_FAILED, Cause::IMAGE_PULL, Cause::CONFIG_ERROR, Cause::EVICTED]),
    )
}

pub(super) fn earlier_oom_kill(pod: &PodFacts<'_>) -> Option<Verdict> {
    let facts = pod.facts;
    let (confidence, summary) = if pod.container()?.was_oom_killed_earlier() {
        (Confidence::Confirmed, "the run before this one was OOMKilled".to_owned())
    } else {
        let record = facts.evidence.kernel_log.as_ref()?.kills.last()?;
        (Confidence::Confirmed, format!("the kernel log has an OOM kill of {} in this pod", record.victim.name))
    };
    Some(Verdict::new(Cause::OOM_KILL, confidence, summary).unless_cause_is(&[Cause::OOM_KILL]))
}

/// Whether the last run ended as the victim of a kernel record would have.
pub(super) fn may_be_logged_kill(facts: &Facts<'_>) -> bool {
    PodFacts::new(facts)
        .is_some_and(|pod| pod.run().is_some_and(|run| run.named_by_kernel) || ending::got(&pod, linux::SIGKILL))
}
