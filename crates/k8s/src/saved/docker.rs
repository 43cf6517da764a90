//! `docker inspect`, read as a pod of one container.

use crate::model::{
    self, Amounts, Container, ContainerStatus, Moment, Pod, Resources, Running, Scalar, State, Terminated, Variable,
};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Inspection {
    id: String,
    name: String,
    path: String,
    args: Vec<Scalar>,
    state: DockerState,
    restart_count: Option<u32>,
    config: Config,
    host_config: HostConfig,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct DockerState {
    running: bool,
    restarting: bool,
    #[serde(rename = "OOMKilled")]
    oom_killed: bool,
    exit_code: Option<i32>,
    error: String,
    started_at: Moment,
    finished_at: Moment,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Config {
    image: String,
    env: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct HostConfig {
    memory: u64,
    nano_cpus: u64,
}

/// Whether this is an inspected container, or its `State` alone.
pub(super) fn is_inspection(value: &Value) -> bool {
    value.get("State").unwrap_or(value).get("OOMKilled").is_some_and(Value::is_boolean)
}

pub(super) fn read(value: Value) -> Result<Pod, serde_json::Error> {
    let is_partial = value.get("HostConfig").is_none();
    let whole = if value.get("State").is_some() { value } else { json!({ "State": value }) };
    let Inspection { id, name, path, args, state, restart_count, config, host_config } = model::read(whole)?;
    let name = name.trim_start_matches('/').to_owned();
    let amount = |amount: u64, unit: &str| Scalar(if amount == 0 { String::new() } else { format!("{amount}{unit}") });
    let limits = Amounts { memory: amount(host_config.memory, ""), cpu: amount(host_config.nano_cpus, "n") };
    let variables = config.env.iter().filter_map(|variable| variable.split_once('='));

    let mut pod = Pod { docker: true, is_partial, ..Pod::default() };
    pod.metadata.name.clone_from(&name);
    pod.metadata.uid.clone_from(&id);
    pod.spec.containers.push(Container {
        name: name.clone(),
        image: config.image,
        command: model::given(&path).map(|path| Scalar(path.to_owned())).into_iter().collect(),
        args,
        env: variables
            .map(|(name, value)| Variable { name: name.to_owned(), value: Scalar(value.to_owned()) })
            .collect(),
        resources: Resources { limits, ..Resources::default() },
        ..Container::default()
    });
    let (state, last_state) = states(state);
    let status =
        ContainerStatus { name, container_id: id, restart_count, state, last_state, ..ContainerStatus::default() };
    pod.status.container_statuses.push(status);
    Ok(pod)
}

/// The present state, and the one before it.
fn states(state: DockerState) -> (State, State) {
    let is_running = state.running && !state.restarting;
    let never_started = state.started_at.0.is_none();
    let reason = match state {
        _ if state.oom_killed => "OOMKilled",
        _ if never_started && !state.error.is_empty() => "StartError",
        _ if state.exit_code == Some(0) => "Completed",
        _ => "Error",
    };
    let running = State { running: Some(Running { started_at: state.started_at }), ..State::default() };
    let ended = |terminated| State { terminated: Some(terminated), ..State::default() };
    let terminated = Terminated { reason: reason.to_owned(), message: state.error, ..Terminated::default() };
    match state.exit_code {
        // The flag is set on a running container when one of its other processes was killed.
        _ if is_running && state.oom_killed => (running, ended(terminated)),
        _ if is_running => (running, State::default()),
        Some(0) if never_started => Default::default(),
        exit_code => {
            let (started_at, finished_at) = (state.started_at, state.finished_at);
            (ended(Terminated { exit_code, started_at, finished_at, ..terminated }), State::default())
        }
    }
}
