//! Verdicts that need a clock or a whole workload, neither of which the rules have.

use super::census::Example;
use super::sighting::Stall;
use serde_json::{Value, json};
use whykilled_diagnosis::{Cause, Gap, Report, evidence_of};

/// A report's fields can be set only by reading it, which also cleans the new text.
fn edited(report: Report, edit: impl FnOnce(&mut Value)) -> Report {
    let Ok(mut fields) = serde_json::to_value(&report) else { return report };
    edit(&mut fields);
    serde_json::from_value(fields).unwrap_or(report)
}

/// The same evidence with another verdict. `what` follows the name of the report's subject.
pub(super) fn reworded(report: Report, cause: &Cause, what: &str, advice: Option<String>) -> Report {
    let summary = format!("{} {what}", evidence_of(&report).subject.as_deref().unwrap_or("it"));
    edited(report, |fields| {
        fields["cause"] = json!(cause);
        fields["confidence"] = json!(if *cause == Cause::UNKNOWN { "unknown" } else { "confirmed" });
        fields["summary"] = json!(summary);
        fields["advice"] = advice.iter().map(|summary| json!({ "summary": summary })).collect();
    })
}

/// The report without the gaps that are told elsewhere.
pub fn without_gaps(report: &Report, is_told: impl Fn(&Gap) -> bool) -> Report {
    let kept: Vec<&Gap> = report.gaps().iter().filter(|gap| !is_told(gap)).collect();
    edited(report.clone(), |fields| fields["gaps"] = json!(kept))
}

/// To the rules, a pod that is being deleted or whose containers all run is healthy, however long that has lasted.
pub(super) fn of_stall(report: Report, Example { member, pod, extras }: &Example) -> Report {
    let (finalizers, node) = (extras.metadata.finalizers.join(", "), &pod.spec.node_name);
    let look_at_node = format!("Check that its node is up: `kubectl describe node {node}`.");
    let is_running = pod.statuses().any(|(status, _)| status.state.running.is_some());
    let (what, advice) = match member.sighting.stall {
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
