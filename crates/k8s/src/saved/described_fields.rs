//! The values of the fields of a described pod and its containers.

use crate::model::{
    Amounts, Container, ContainerStatus, Metadata, Moment, Probe, Reference, Running, Scalar, State, Terminated,
    Waiting,
};

/// Reads `ReplicaSet/web-64b7f69c5c`.
pub(super) fn controller(value: &str) -> Option<Reference> {
    let (kind, name) = value.split_once('/')?;
    Some(Reference { kind: kind.to_owned(), name: name.to_owned(), controller: true, ..Reference::default() })
}

/// Keeps the one label that tells a Deployment's pod.
pub(super) fn label(metadata: &mut Metadata, line: &str) {
    if let Some(hash) = line.trim().strip_prefix("pod-template-hash=") {
        metadata.labels.template_hash = Scalar(hash.to_owned());
    }
}

pub(super) fn container_field(container: &mut Container, status: &mut ContainerStatus, key: &str, value: &str) {
    let state = || match value {
        "Waiting" => State { waiting: Some(Waiting::default()), ..State::default() },
        "Running" => State { running: Some(Running::default()), ..State::default() },
        "Terminated" => State { terminated: Some(Terminated::default()), ..State::default() },
        _ => State::default(),
    };
    match key {
        "Container ID" => status.container_id = value.to_owned(),
        "Image" => container.image = value.to_owned(),
        "State" => status.state = state(),
        "Last State" => status.last_state = state(),
        "Ready" => status.ready = Some(value == "True"),
        "Restart Count" => status.restart_count = value.parse().ok(),
        "Liveness" => container.liveness_probe = Some(probe(value)),
        "Startup" => container.startup_probe = Some(probe(value)),
        _ => {}
    }
}

/// Sets one field, and says whether it began a termination message.
pub(super) fn state_field(state: &mut State, key: &str, value: &str) -> bool {
    match (state, key) {
        (State { waiting: Some(waiting), .. }, "Reason") => waiting.reason = value.to_owned(),
        (State { waiting: Some(waiting), .. }, "Message") => waiting.message = value.to_owned(),
        (State { running: Some(running), .. }, "Started") => running.started_at = Moment::parse(value),
        (State { terminated: Some(terminated), .. }, _) => {
            match key {
                "Reason" => terminated.reason = value.to_owned(),
                "Message" => terminated.message = value.to_owned(),
                "Exit Code" => terminated.exit_code = value.parse().ok(),
                "Signal" => terminated.signal = value.parse().ok(),
                "Started" => terminated.started_at = Moment::parse(value),
                "Finished" => terminated.finished_at = Moment::parse(value),
                _ => {}
            }
            return key == "Message";
        }
        _ => {}
    }
    false
}

pub(super) fn amount(amounts: &mut Amounts, key: &str, value: &str) {
    match key {
        "cpu" => amounts.cpu = Scalar(value.to_owned()),
        "memory" => amounts.memory = Scalar(value.to_owned()),
        _ => {}
    }
}

/// Reads `http-get http://:80/ delay=5s timeout=1s period=10s #success=1 #failure=3`.
fn probe(text: &str) -> Probe {
    let figure =
        |name: &str| text.rsplit(' ').find_map(|word| word.strip_prefix(name)?.trim_end_matches('s').parse().ok());
    Probe {
        initial_delay_seconds: figure("delay=").unwrap_or(0),
        period_seconds: figure("period="),
        timeout_seconds: figure("timeout="),
        failure_threshold: figure("#failure="),
        termination_grace_period_seconds: None,
    }
}
