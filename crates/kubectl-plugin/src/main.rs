//! `kubectl whykilled`: says why a pod died, and what holds up a rollout.

mod args;
mod cluster_flags;
mod deploy_target;
mod follow;
mod gap_warnings;
mod kind_and_names;
mod manifests;
mod next_command;
mod output;
#[cfg_attr(unix, path = "platform/unix/mod.rs")]
#[cfg_attr(windows, path = "platform/windows/mod.rs")]
mod platform;
mod pod;
mod pods;
mod progress;
mod wait;

use args::{Arguments, Command};
use clap::Parser;
use whykilled_diagnosis::text::Text;
use whykilled_k8s::connect;

const UNUSABLE: i32 = 2;

type Failure = Box<dyn std::error::Error>;

fn main() {
    // An `ExitCode` has 8 bits, and a command's status on Windows has 32.
    std::process::exit(platform::with_large_stack(parse_and_run))
}

fn parse_and_run() -> i32 {
    let arguments = Arguments::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Failure::from).and_then(|runtime| {
        let result = runtime.block_on(run(arguments));
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|error| {
        output::say(&format!("kubectl whykilled: {}", Text::new(&error.to_string())));
        UNUSABLE
    })
}

async fn run(Arguments { command, cluster }: Arguments) -> Result<i32, Failure> {
    let connection = cluster.into();
    match command {
        Command::Pods(pods) => pods.run(&connection).await,
        Command::Pod(pod) => pod.run(&connect(&connection).await?).await,
        Command::Wait(wait) => wait.run(&connection).await,
        Command::Follow(follow) => Ok(follow.run(connection).await),
        Command::Generate { directory } => Ok(args::generate(&directory).map(|()| 0)?),
    }
}
