//! `kubectl whykilled`: says why a pod died, and what holds up a rollout.

mod args;
mod cluster_flags;
mod output;
mod pod;
mod pods;
mod progress;

use args::{Arguments, Command};
use clap::Parser;
use output::{json_lines, print, tell_actions, texts};
use progress::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};
use whykilled_diagnosis::Cause;
use whykilled_diagnosis::render;
use whykilled_k8s::Wait;
use whykilled_k8s::connect;

const FAILED: u8 = 1;
const UNUSABLE: u8 = 2;
const TIMED_OUT: u8 = 124;

type Failure = Box<dyn std::error::Error>;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Failure::from).and_then(|runtime| {
        let result = runtime.block_on(run(arguments));
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        result
    });
    ExitCode::from(result.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "kubectl whykilled: {error}");
        UNUSABLE
    }))
}

async fn run(Arguments { command, cluster }: Arguments) -> Result<u8, Failure> {
    let connection = cluster.into();
    match command {
        Command::Pods(pods) => pods.run(&connect(&connection).await?).await,
        Command::Pod(pod) => pod.run(&connect(&connection).await?).await,
        Command::Wait { targets, timeout, max_restarts, json } => {
            let cluster = connect(&connection).await?;
            wait(cluster.wait(args::with_kinds(targets)).timeout(timeout).max_restarts(max_restarts), json).await
        }
        Command::Generate { directory } => Ok(args::generate(&directory).map(|()| 0)?),
    }
}

async fn wait(wait: Wait, json: bool) -> Result<u8, Failure> {
    let display = Arc::new(Mutex::new(Display::on_stderr()));
    let shared = Arc::clone(&display);
    let outcome =
        wait.on_progress(move |step| shared.lock().unwrap_or_else(PoisonError::into_inner).show(step)).run().await;
    display.lock().unwrap_or_else(PoisonError::into_inner).clear();
    let outcome = outcome?;
    if json {
        print(&json_lines(outcome.reports()))?;
    }
    if outcome.is_ready() {
        if !json {
            print(&format!("{outcome}\n"))?;
        }
        return Ok(0);
    }
    // The verdict comes last, where a CI log is read first.
    let failures = || outcome.reports().filter(|report| *report.cause() != Cause::OK);
    let verdict = render::github::without_commands(&format!("error: {outcome}"));
    let _ = writeln!(anstream::stderr(), "\n{}\n{}{verdict}", texts(failures()), tell_actions(failures()));
    Ok(if outcome.timed_out() { TIMED_OUT } else { FAILED })
}
