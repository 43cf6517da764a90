//! `kubectl whykilled`: says why a pod died, and what holds up a rollout.

mod args;
mod progress;

use args::{Arguments, Command};
use clap::Parser;
use progress::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};
use whykilled_diagnosis::render::{self, Style};
use whykilled_diagnosis::{Cause, Report};
use whykilled_k8s::connect;
use whykilled_k8s::{Cluster, Wait};
use whykilled_store::step_summary;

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
        Command::Pod { name, json } => pod(&connect(&connection).await?, &name, json).await,
        Command::Wait { targets, timeout, max_restarts, json } => {
            let cluster = connect(&connection).await?;
            wait(cluster.wait(args::with_kinds(targets)).timeout(timeout).max_restarts(max_restarts), json).await
        }
        Command::Generate { directory } => Ok(args::generate(&directory).map(|()| 0)?),
    }
}

async fn pod(cluster: &Cluster, name: &str, json: bool) -> Result<u8, Failure> {
    let name = ["pod/", "pods/", "po/"].iter().find_map(|kind| name.strip_prefix(kind)).unwrap_or(name);
    let reports = cluster.diagnose_pod(name).await?;
    print(&if json { json_lines(reports.iter()) } else { texts(reports.iter()) })?;
    Ok(0)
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

/// In GitHub Actions, adds failures to the step's summary and returns their annotations.
fn tell_actions<'a>(failures: impl Iterator<Item = &'a Report>) -> String {
    /// GitHub shows no more for one step.
    const MOST_ANNOTATIONS: usize = 10;
    let Some(path) = step_summary::path() else { return String::new() };
    let tell = |report| {
        let warning = step_summary::append(&path, report).err().map(|warning| format!("warning: {warning}\n"));
        warning.unwrap_or_default() + &render::github::annotation(report)
    };
    failures.take(MOST_ANNOTATIONS).map(tell).collect()
}

fn json_lines<'a>(reports: impl Iterator<Item = &'a Report>) -> String {
    reports.map(|report| render::json(report) + "\n").collect()
}

fn texts<'a>(reports: impl Iterator<Item = &'a Report>) -> String {
    reports.map(|report| render::text(report, Style::Colour)).collect::<Vec<_>>().join("\n")
}

/// A reader that has gone away is no error.
fn print(text: &str) -> io::Result<()> {
    let mut stdout = anstream::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
