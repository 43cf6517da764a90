//! Verdicts on a pod that is stuck. They need a clock, which the rules do not have.

use super::census::Example;
use super::symptom::Stall;
use whykilled_diagnosis::amend::reworded;
use whykilled_diagnosis::{Cause, Report};

/// To the rules, a pod that is being deleted or whose containers all run is healthy, however long that has lasted.
pub(super) fn of_stall(report: Report, Example { member, pod, extras }: &Example) -> Report {
    let (finalizers, node) = (extras.metadata.finalizers.join(", "), &pod.spec.node_name);
    let look_at_node = format!("Check that its node is up: `kubectl describe node {node}`.");
    let is_running = pod.statuses().any(|(status, _)| status.state.running.is_some());
    let (what, advice) = match member.symptom.stall {
        Some(Stall::Terminating) if !finalizers.is_empty() && !is_running => (
            format!("is stuck in Terminating: it still has the finalizer {finalizers}"),
            "Check the controller that is to remove that finalizer.".to_owned(),
        ),
        Some(Stall::Terminating) => {
            ("is stuck in Terminating: its node has not confirmed that it has stopped".to_owned(), look_at_node)
        }
        Some(Stall::Unreported) if *report.cause() == Cause::OK => (
            "is not ready, although its containers were when its node last reported".to_owned(),
            match extras.spec.readiness_gates.is_empty() {
                true => look_at_node,
                false => format!("Check the controller that sets its readinessGates. {look_at_node}"),
            },
        ),
        _ => return report,
    };
    reworded(report, &Cause::UNKNOWN, &what, Some(advice))
}
