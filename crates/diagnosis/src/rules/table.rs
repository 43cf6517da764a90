//! The list of all rules. Among rules of one role, the earlier row goes first.

use super::pod::PodFacts;
// Every module of rules, so that a new row needs no import.
use super::*;

/// The `tracing` target that tells which rules fired.
pub(super) const TRACE: &str = "whykilled::rules";

/// What becomes of a rule's verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// What Kubernetes says that it did, or a log that shows no failure. It goes before anything that is inferred.
    Account,
    /// On a failure the first of these that applies is the cause, and the others are findings.
    Cause,
    /// It gives the cause only when no limit does: a process that hits a limit also ends somehow.
    Ending,
    /// It is never the cause.
    Finding,
    /// A finding that tells of a death to come, so the sidecar gives it while the process runs. A new one also
    /// needs a row in `FINDINGS` in `render/logged/mod.rs`, and in `WARNINGS` in the sidecar's `metrics.rs`.
    Warning,
}

pub(super) struct Rule {
    name: &'static str,
    role: Role,
    judge: fn(&Facts<'_>) -> Option<Verdict>,
}

/// A row whose name is the path of its function. A rule marked `of a pod` applies only where there is one.
macro_rules! rule {
    ($role:ident, $judge:path) => {
        Rule { name: stringify!($judge), role: Role::$role, judge: $judge }
    };
    ($role:ident of a pod, $judge:path) => {
        Rule { name: stringify!($judge), role: Role::$role, judge: |facts| $judge(&PodFacts::new(facts)?) }
    };
}

const RULES: &[Rule] = &[
    rule!(Account of a pod, pod::removal::removed),
    rule!(Account of a pod, pod::memory::limit_too_small),
    rule!(Account of a pod, pod::start_failures::waiting),
    rule!(Account of a pod, pod::memory::killed),
    rule!(Account of a pod, pod::start_failures::failed_start),
    rule!(Account of a pod, pod::probes::by_event),
    rule!(Account of a pod, pod::termination_message::verdict),
    rule!(Account of a pod, pod::termination_message::last_seen_near_limit),
    rule!(Account of a pod, pod::memory::killed_in_same_pod),
    rule!(Account of a pod, pod::probes::by_timing),
    rule!(Account of a pod, pod::start_failures::by_event),
    rule!(Account of a pod, pod::volume_claims::being_provisioned),
    rule!(Account of a pod, pod::probes::by_failures),
    rule!(Account of a pod, pod::removal::replaced),
    rule!(Account of a pod, pod::node::trouble),
    rule!(Account of a pod, pod::ending::by_status),
    rule!(Account, pod::rollout::rollout),
    rule!(Account, log::cause),
    rule!(Cause, stop::stopped_by_us),
    rule!(Cause, oom::oom_kill),
    rule!(Cause, stop::stopped_descendant),
    rule!(Cause, limits::cpu_time),
    rule!(Cause, limits::file_size),
    rule!(Cause, output_signs::account),
    rule!(Cause, oom::reported_by_tool),
    rule!(Cause, heap::heap_limit),
    rule!(Cause, limits::pids),
    rule!(Cause, heap::allocation_failed),
    rule!(Cause, limits::open_files),
    rule!(Cause, disk::disk_full),
    rule!(Cause, start::not_started),
    rule!(Cause, start::plugin_not_started),
    SIGNAL_TO_ROOT,
    rule!(Ending, crash::signal_to_descendant),
    rule!(Ending, crash::reported_crash),
    rule!(Ending, crash::plugin_lost),
    rule!(Ending, output_signs::hint),
    rule!(Ending, output_signs::unexplained_kill),
    rule!(Ending, output_signs::open_question),
    rule!(Ending, output_signs::termination),
    rule!(Ending, output_signs::mention),
    rule!(Finding, output_signs::survived),
    rule!(Finding, oom::survived_kill),
    rule!(Finding, stop::survived_stop),
    rule!(Finding, oom::neighbour_killed),
    rule!(Finding of a pod, pod::earlier_oom_kill),
    rule!(Finding, fit::fitted),
    rule!(Finding, heap::heap_above_limit),
    rule!(Finding, resource_pressure::tmpfs_in_memory),
    rule!(Warning, resource_pressure::cpu_throttled),
    rule!(Finding of a pod, pod::small_cpu_limit),
    rule!(Warning, resource_pressure::memory_pressure),
    rule!(Warning, resource_pressure::near_limit),
    rule!(Warning, resource_pressure::memory_growth),
    rule!(Finding, go::memory),
    rule!(Warning, hang::busy_loop),
    rule!(Finding, hang::stalled),
    rule!(Finding, hang::leaked_processes),
    rule!(Warning, hang::zombies),
];

/// The one ending that is still worth telling after the OOM kill of another process.
pub(super) const SIGNAL_TO_ROOT: Rule = rule!(Ending, crash::signal_to_root);

impl Rule {
    pub fn apply(&self, facts: &Facts<'_>) -> Option<Verdict> {
        let verdict = (self.judge)(facts)?.given_by(self.name);
        // No summary: it may quote the command.
        let (cause, confidence) = (&verdict.cause, verdict.confidence);
        tracing::debug!(target: TRACE, rule = self.name, role = ?self.role, %cause, %confidence, "fired");
        Some(verdict)
    }
}

/// The verdicts of the rules that have one of these roles and apply. Each rule is tried only when it is asked for.
pub(super) fn verdicts(facts: &Facts<'_>, roles: &[Role]) -> impl Iterator<Item = Verdict> {
    RULES.iter().filter(|rule| roles.contains(&rule.role)).filter_map(|rule| rule.apply(facts))
}
