//! Pods that no longer exist, of which only Events are left.

use super::{PodFacts, quoted};
use crate::codes::Cause;
use crate::rules::verdict::Verdict;

/// Says that the pod is gone, and drops the advice to ask it.
pub(super) fn in_the_past(pod: &PodFacts<'_>, mut verdict: Verdict) -> Verdict {
    let name = &pod.name;
    verdict.summary = match verdict.summary.strip_prefix(name.as_str()) {
        Some(_) if verdict.cause == Cause::UNKNOWN => {
            format!("{name} is gone, and its Events show that it kept failing, but not why")
        }
        Some(rest) => format!("{name} is gone. Its last Events say that it{rest}"),
        None => {
            verdict.basis = pod.events().take(1).map(|event| quoted("its last Event is", &event.reason)).collect();
            format!("{name} is gone, and its Events do not show why")
        }
    };
    verdict.advice.retain(|advice| !advice.summary().contains("{pod}"));
    verdict.advise(
        "Its status and its log went with it. `kubectl whykilled pods{-n}` says how the pods there are doing now.",
    )
}
