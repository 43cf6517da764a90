//! What a pod's spec shows of the workload around it, for advice that names things.

use crate::model::{Container, Pod, given};
use whykilled_diagnosis::text::file_name;

/// Its workload, as kubectl takes it.
pub(super) fn owner(pod: &Pod) -> Option<String> {
    let owner = pod.metadata.controller()?;
    Some(match pod.deployment() {
        Some(deployment) => format!("deployment/{deployment}"),
        None => format!("{}/{}", owner.kind.to_lowercase(), owner.name),
    })
}

/// The name of its container that runs `whykilled watch`. Our image has the program as its entrypoint.
pub(super) fn sidecar(pod: &Pod) -> Option<&str> {
    let watches = |container: &&Container| {
        let words: Vec<&str> = container.command.iter().chain(&container.args).map(|word| word.0.as_str()).collect();
        match words[..] {
            ["watch", ..] => container.name.contains("whykilled") || container.image.contains("whykilled"),
            [program, "watch", ..] => file_name(program) == "whykilled",
            _ => false,
        }
    };
    given(&pod.containers().find(watches)?.name)
}
