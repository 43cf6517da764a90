//! `kubectl whykilled follow`.

use crate::output::{say, tell_failure, texts};
use crate::platform::signals::{self, Signals};
use crate::{deploy_target, next_command, platform};
use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;
use tokio::process::Child;
use whykilled_diagnosis::text::Text;
use whykilled_k8s::{Aftermath, Connection, Progress, connect};

const OWN_FAILURE: i32 = 125;
const CANNOT_EXECUTE: i32 = 126;
const NOT_FOUND: i32 = 127;
/// So many workloads that were in trouble before are named.
const MOST_EARLIER: usize = 5;

/// Run helm, pulumi, tofu or any other command, and explain the workloads that change meanwhile
#[derive(clap::Args)]
#[command(after_help = "Exit status: the command's own. 2 for invalid arguments, 125 if follow itself fails, \
    126 if the command cannot be executed, 127 if it is not found.")]
pub(crate) struct Follow {
    /// Follow the workloads of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Interrupt the command once a rollout cannot succeed
    #[arg(long)]
    fail_fast: bool,
    /// Give up once a container is down after this many restarts [default: 3; for a Job, its own backoffLimit]
    #[arg(long, value_name = "N", requires = "fail_fast")]
    max_restarts: Option<u32>,
    /// The command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Follow {
    /// Nothing that goes wrong with the cluster keeps the command from running, or changes its status.
    pub(crate) async fn run(self, mut connection: Connection) -> i32 {
        let Some((program, arguments)) = self.command.split_first() else { return OWN_FAILURE };
        let name = Text::line(program.to_string_lossy().rsplit(std::path::is_separator).next().unwrap_or_default());
        deploy_target::fill_in(&mut connection, &self.command);
        let begun = async {
            let cluster = connect(&connection).await?;
            whykilled_k8s::Follow::begin(&cluster, self.all_namespaces, show).await
        };
        let unfollowed = |error| say(&format!("whykilled: warning: {name} runs without being followed: {error}"));
        let mut follow = begun.await.map_err(unfollowed).ok();

        // Signals are caught first. One that came just after the start would end us, and leave the command running.
        let start = |mut signals: Signals| Ok((signals.start(program, arguments, self.fail_fast)?, signals));
        let ended = match Signals::for_a_command().and_then(start) {
            Ok((child, signals)) => self.attend(child, signals, follow.as_mut(), &name).await,
            Err(error) => {
                let hint = platform::hint_for_failed_start(&error);
                say(&format!("whykilled: cannot run {}: {error}{hint}", Text::line(&program.to_string_lossy())));
                return if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE };
            }
        };
        let (status, was_interrupted) = match ended {
            Ok(ended) => ended,
            Err(error) => {
                say(&format!("whykilled: cannot wait for {name}: {error}"));
                return OWN_FAILURE;
            }
        };
        let flags = next_command::flags_of(&connection);
        let command = |verb: &str, target: &str| {
            next_command::kubectl(&["whykilled", verb].into_iter().chain(target.split(' ')).collect::<Vec<_>>(), &flags)
        };
        match follow {
            Some(follow) if was_interrupted || !status.success() => {
                let how = if was_interrupted {
                    "was interrupted by --fail-fast".to_owned()
                } else {
                    signals::how_it_failed(status)
                };
                tell_why(&format!("{name} {how}"), &follow.aftermath().await, |target| command("pod", target));
            }
            Some(follow) => follow.still_troubled().iter().for_each(|target| {
                say(&format!(
                    "whykilled: {name} succeeded, but a rollout has not been seen to recover: `{}`",
                    command("wait", target)
                ));
            }),
            None => {}
        }
        signals::end_as(status)
    }

    /// Returns how the command ended, and whether we interrupted it.
    async fn attend(
        &self,
        mut child: Child,
        mut signals: Signals,
        mut follow: Option<&mut whykilled_k8s::Follow>,
        name: &str,
    ) -> io::Result<(ExitStatus, bool)> {
        let mut was_interrupted = false;
        loop {
            let hopeless = async {
                match &mut follow {
                    Some(follow) if self.fail_fast && !was_interrupted => {
                        follow.explain_until_hopeless(self.max_restarts).await
                    }
                    Some(follow) => follow.explain().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                status = child.wait() => return Ok((status?, was_interrupted)),
                signal = signals.next() => child.id().into_iter().for_each(|child| signals.pass_on(signal, child)),
                why = hopeless => {
                    say(&format!("whykilled: interrupting {name}, since {why}"));
                    signals::interrupt(&mut child);
                    was_interrupted = true;
                }
            }
        }
    }
}

fn show(step: &Progress) {
    match step.report() {
        Some(report) => say(&format!("whykilled: {step}:\n{}", texts([report].into_iter()))),
        None => say(&format!("whykilled: {step}")),
    }
}

fn tell_why(
    failure: &str,
    Aftermath { unready, earlier, rollouts, place }: &Aftermath,
    look_at: impl Fn(&str) -> String,
) {
    let mut verdict = match rollouts {
        _ if !unready.is_ready() => format!("whykilled: {failure}, and meanwhile:\n{}", unready.failures()),
        None => format!("whykilled: {failure}. The cluster could not be watched, so a problem there is not ruled out."),
        Some(0) => format!("whykilled: {failure}. No rollout began {place}."),
        Some(_) => format!("whykilled: {failure}. No rollout that began {place} has a problem."),
    };
    // A second try with the same chart changes nothing, and still waits for what the first one broke.
    if unready.explanations().next().is_none() && !earlier.is_empty() {
        verdict += "\nThese were not ready before it began. To see why:";
        earlier.iter().take(MOST_EARLIER).for_each(|target| verdict += &format!("\n  {}", look_at(target)));
    }
    tell_failure(unready.explanations(), &verdict);
}
