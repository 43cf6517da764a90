//! `kubectl whykilled wait`.

use crate::output::{json_lines, print, tell_failure};
use crate::platform::signals::{self, Signals};
use crate::progress::ProgressDisplay;
use crate::{Failure, kind_and_names, manifests};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use whykilled_diagnosis::units::parse_duration;
use whykilled_k8s::{Applied, Connection, connect};

const FAILED: i32 = 1;
const TIMED_OUT: i32 = 124;

/// Wait for rollouts, and say each problem as soon as it shows
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 ready; 1 failed; 124 timed out; 2 unusable arguments or no access.")]
pub(crate) struct Wait {
    /// An object of any kind, as in deploy/web, or what `kubectl apply -o name` printed
    #[arg(value_name = "KIND/NAME", required_unless_present_any = ["filename", "kustomize", "selector"])]
    targets: Vec<String>,
    /// Wait for the objects in this file or directory; - is stdin; may be repeated
    #[arg(short, long, value_name = "PATH", value_delimiter = ',')]
    filename: Vec<PathBuf>,
    /// Read the directories of -f with all that are below them
    #[arg(short = 'R', long, requires = "filename")]
    recursive: bool,
    /// Wait for the objects that this kustomization builds
    #[arg(short, long, value_name = "DIR")]
    kustomize: Option<PathBuf>,
    /// Wait for the objects that have these labels
    #[arg(short = 'l', long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    selector: Option<String>,
    /// Look for KIND/NAME and for the labels in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// How long to wait; 0 looks once
    #[arg(long, value_name = "D", default_value = "10m", value_parser = parse_duration)]
    timeout: Duration,
    /// Fail once a container is down after this many restarts [default: 3; for a Job, its own backoffLimit]
    #[arg(long, value_name = "N")]
    max_restarts: Option<u32>,
    /// Count a target as ready only once it has stayed so for this long, with no restart
    #[arg(long, value_name = "D", value_parser = parse_duration)]
    stable_for: Option<Duration>,
    /// Print the final reports on stdout, one JSON report a line
    #[arg(long)]
    json: bool,
}

impl Wait {
    pub(crate) async fn run(self, connection: &Connection) -> Result<i32, Failure> {
        let applied = self.applied()?;
        let words = targets(&self.targets);
        let mut wait = connect(connection).await?.wait(words).also(applied, self.selector, self.all_namespaces);
        if let Some(restarts) = self.max_restarts {
            wait = wait.max_restarts(restarts);
        }
        let display = Arc::new(Mutex::new(ProgressDisplay::on_stderr()));
        let shared = Arc::clone(&display);
        let wait = wait
            .timeout(self.timeout)
            .stable_for(self.stable_for.unwrap_or_default())
            .on_progress(move |step| shared.lock().unwrap_or_else(PoisonError::into_inner).show(step));

        let (mut signals, mut signal) = (Signals::that_stop_a_wait()?, None);
        let outcome = wait.run_until(async { signal = Some(signals.next().await) }).await;
        display.lock().unwrap_or_else(PoisonError::into_inner).clear();
        let status = outcome.map_err(Failure::from).and_then(|outcome| {
            if self.json {
                print(&json_lines(outcome.reports()))?;
            }
            if !outcome.is_ready() {
                tell_failure(outcome.explanations(), &format!("error: {}", outcome.failures()));
                return Ok(if outcome.timed_out() { TIMED_OUT } else { FAILED });
            }
            print(&if self.json { String::new() } else { format!("{outcome}\n") })?;
            Ok(0)
        });
        signal.map_or(status, |signal| Ok(signals::end_by(signal)))
    }

    fn applied(&self) -> Result<Vec<Applied>, String> {
        let paths = whykilled_store::expand_wildcards(&self.filename)?;
        let files = paths.iter().map(|path| manifests::from_path(path, self.recursive));
        let built = self.kustomize.iter().map(|path| manifests::from_kustomization(path));
        let applied = files.chain(built).collect::<Result<Vec<_>, _>>()?.concat();
        match self.filename.iter().chain(&self.kustomize).next() {
            Some(path) if applied.is_empty() => Err(format!("there is no object in {}", path.display())),
            _ => Ok(applied),
        }
    }
}

/// Any word may be a kind here, and as for kubectl, `deploy,sts` is two kinds.
fn targets(arguments: &[String]) -> Vec<String> {
    let words: Vec<String> = arguments.iter().flat_map(|words| words.split_whitespace()).map(str::to_owned).collect();
    let has_slash = words.iter().any(|word| word.contains('/'));
    match &words[..] {
        [kinds] if !has_slash => kinds.split(',').map(str::to_owned).collect(),
        words => kind_and_names::expand(words, |_| !has_slash),
    }
}
