//! Puts what the engine knows into evidence, without the secrets that the command was given.

use super::Engine;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use whykilled_diagnosis::evidence::{Ending, Evidence, Plugin, Source, StartFailure};
use whykilled_diagnosis::text::{CommandLine, KnownSecrets};
use whykilled_diagnosis::{Report, diagnose, gap};

/// A command as it was asked for.
#[derive(Default)]
pub(crate) struct Invocation {
    /// The program and its arguments.
    pub words: Vec<OsString>,
    /// The variables that it gets besides our own.
    pub variables: Vec<(OsString, OsString)>,
}

impl Invocation {
    pub fn of(command: &Command) -> Invocation {
        Invocation {
            words: std::iter::once(command.get_program()).chain(command.get_args()).map(OsString::from).collect(),
            variables: command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect(),
        }
    }

    pub fn command_line(&self, secrets: &KnownSecrets) -> CommandLine {
        CommandLine::new(self.words.iter().map(|word| secrets.mask(&word.to_string_lossy())))
    }

    pub fn temporary_directory(&self) -> PathBuf {
        self.variables
            .iter()
            .find(|(name, _)| name == "TMPDIR")
            .map_or_else(std::env::temp_dir, |(_, value)| value.into())
    }

    pub fn secrets(&self) -> KnownSecrets {
        let mut secrets = KnownSecrets::default();
        for (name, value) in std::env::vars_os().chain(self.variables.iter().cloned()) {
            secrets.add_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
        secrets.add_arguments(self.words.iter().map(|word| word.to_string_lossy()));
        secrets
    }
}

impl Engine {
    /// Judges the run as it stands.
    pub(super) fn report(&mut self, ending: Ending) -> Report {
        diagnose(&self.evidence(ending))
    }

    /// The report of a command that could not be started.
    pub fn report_not_started(&mut self, failure: StartFailure) -> Report {
        diagnose(&Evidence { start_failure: Some(failure), ..self.evidence(Ending::NotStarted) })
    }

    fn evidence(&mut self, ending: Ending) -> Evidence {
        let mut secrets = self.invocation.secrets();
        let exit = self.exit.filter(|_| ending == Ending::Ended);
        let status = exit.map(|(waited, _)| ExitStatus::from_raw(waited.status));
        let mut evidence = Evidence {
            source: self.source,
            command: self.invocation.command_line(&secrets),
            pid: (ending != Ending::NotStarted).then_some(self.root),
            elapsed_ms: exit.map(|(_, ended_ms)| ended_ms),
            ending,
            exit_code: status.and_then(|status| status.code()),
            exit_signal: status.and_then(|status| status.signal()),
            stop: self.stopping.as_ref().map(|stopping| stopping.stop.clone()),
            signals: self.signals.clone(),
            stall: self
                .quiet
                .stall
                .clone()
                .filter(|_| status.is_none_or(|status| !status.success()) || self.stopping.is_some()),
            plugin: self.options.plugin.then(|| Plugin { handshake_seen: self.outputs.stdout_spoke() }),
            ..Evidence::default()
        };
        self.observer.add_processes(&mut evidence, &mut secrets);
        evidence.output = self.outputs.evidence(&secrets, ending == Ending::CutOff, evidence.failed());
        self.observer.add_evidence(&mut evidence);
        if matches!(ending, Ending::Ended | Ending::Unkillable) {
            self.observer.add_leftovers(&mut evidence);
        }
        // A command that ends before the first sample leaves only its name behind.
        if let Some(root) =
            evidence.processes.iter_mut().find(|process| process.pid == self.root && process.command.is_empty())
        {
            root.command = evidence.command.clone();
        }

        let options = &self.options;
        evidence.memory.budget_bytes = self.enforcement.budget_bytes;
        evidence.host.guarded = options.guard;
        evidence.cpu.limit_is_ours =
            options.cpus.zip(evidence.cpu.limit_cores).is_some_and(|(asked, found)| (asked - found).abs() < 0.001);
        if let Some(pids) = &mut evidence.pids {
            pids.limit_is_ours = options.pids.is_some() && options.pids == pids.limit;
        }
        let mut missing = |source: &str, summary: &str| evidence.gaps.push(gap(source, summary));
        if let Some(reason) = &self.enforcement.why_no_cgroup {
            missing("cgroup", &format!("the run has no cgroup of its own, so its memory was sampled: {reason}"));
        }
        if self.outputs.has_unseen && self.source == Source::Library {
            missing("output", "a stream was left alone: a terminal, or one that was set on the Command");
        } else if self.outputs.has_unseen {
            missing("output", "a stream was left alone, such as a terminal; `--capture always` keeps its end");
        }
        if self.reaped_elsewhere {
            missing(
                "waitid",
                "something else in this process collected the command, or SIGCHLD is ignored, so its status is lost",
            );
        }
        evidence
    }
}
