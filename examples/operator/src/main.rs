//! An example operator. For each `PythonEnvironment` in its namespace it runs `pip install`, and when that
//! fails, it says why in the resource's `Ready` condition and in an Event.
//!
//! ```text
//! kubectl apply -f examples/operator/manifests.yaml
//! cargo run -p pip-operator -- /tmp/environments
//! ```

mod reconcile;
mod resource;

use futures_util::StreamExt;
use kube::runtime::controller::{Action, Config, Controller};
use kube::{Api, Client};
use reconcile::{Context, reconcile};
use std::sync::Arc;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};
use whykilled_runner::{Enforce, Supervisor};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt().init();
    let root = std::env::args_os().nth(1).ok_or("usage: pip-operator DIRECTORY")?.into();
    let client = Client::try_default().await?;
    let kind = resource::kind();
    let environments = Api::default_namespaced_with(client.clone(), &kind);

    // A pod cannot make cgroups, so each run's own limit is kept by sampling. The guard keeps all runs together
    // under the container's limit, where the kernel would kill the operator too.
    let supervisor =
        Supervisor::new().enforce(Enforce::Guard).guard(true).stall_after(Duration::from_secs(60)).log_output(true);
    let context = Arc::new(Context { client, environments: environments.clone(), supervisor, root });
    let controller = Controller::new_with(environments, Default::default(), kind)
        .with_config(Config::default().concurrency(4))
        .run(reconcile, |_, _, _| Action::requeue(Duration::from_secs(30)), context)
        .for_each(async |result| {
            if let Err(error) = result {
                tracing::warn!(error = &error as &dyn std::error::Error);
            }
        });

    // Returning drops the runs that are under way, which kills them. They start again with the operator.
    let mut terminated = signal(SignalKind::terminate())?;
    tokio::select! {
        () = controller => {}
        _ = terminated.recv() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    Ok(())
}
