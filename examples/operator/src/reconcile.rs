//! Runs pip once for each generation of a resource, and writes down how it went.

use crate::resource::{self, PythonEnvironment};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Api, Client, Resource, ResourceExt};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use whykilled_runner::{Cause, Supervisor};

/// The most that the API server takes in an Event's note.
const NOTE_BYTES: usize = 1024;

pub struct Context {
    pub client: Client,
    pub environments: Api<PythonEnvironment>,
    pub supervisor: Supervisor,
    /// Each environment is installed in a directory below this one.
    pub root: PathBuf,
}

/// Trouble of the operator's own, which is retried. A failure of pip is a result, and goes in the status.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] kube::Error),
    #[error(transparent)]
    Supervisor(#[from] whykilled_runner::Error),
}

pub async fn reconcile(environment: Arc<PythonEnvironment>, context: Arc<Context>) -> Result<Action, Error> {
    let (name, spec) = (environment.name_any(), &environment.spec);
    let previous = environment.status.as_ref().and_then(|status| status.conditions.first());
    if previous.is_some_and(|ready| ready.observed_generation == environment.metadata.generation) {
        return Ok(Action::await_change());
    }

    let mut pip = Command::new("pip");
    pip.args(["install", "--no-input", "--upgrade", "--target"]).arg(context.root.join(&name));
    pip.arg("--").args(&spec.requirements);
    let supervisor =
        context.supervisor.clone().memory(spec.memory_mib << 20).timeout(Duration::from_secs(spec.timeout_seconds));
    let (type_, status, reason, message) = match supervisor.run_async(pip).await?.into_result() {
        Ok(outcome) => (EventType::Normal, "True", "Installed".to_owned(), outcome.report().brief(NOTE_BYTES)),
        Err(failure) => (EventType::Warning, "False", reason_for(failure.report().cause()), failure.brief(NOTE_BYTES)),
    };

    // A recorder that is kept folds Events of one reason into a series, which would keep the first diagnosis.
    let event =
        Event { type_, reason: reason.clone(), note: Some(message.clone()), action: "Install".into(), secondary: None };
    let recorder = Recorder::new(context.client.clone(), "pip-operator".into());
    recorder.publish(&event, &environment.object_ref(&resource::kind())).await?;

    let unchanged_since =
        previous.filter(|ready| ready.status == status).map(|ready| ready.last_transition_time.clone());
    let ready = Condition {
        type_: "Ready".to_owned(),
        status: status.to_owned(),
        reason,
        message,
        observed_generation: environment.metadata.generation,
        last_transition_time: unchanged_since.unwrap_or_else(|| Time(Timestamp::now())),
    };
    let patch = Patch::Merge(serde_json::json!({"status": {"conditions": [ready]}}));
    context.environments.patch_status(&name, &PatchParams::default(), &patch).await?;
    Ok(Action::await_change())
}

/// Kubernetes spells `memory_guard` as `MemoryGuard`.
fn reason_for(cause: &Cause) -> String {
    let words = cause.as_str().split('_').filter_map(|word| word.split_at_checked(1));
    words.map(|(first, rest)| first.to_uppercase() + rest).collect()
}
