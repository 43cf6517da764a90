//! The options of `run`, from flags and `WHYKILLED_*` variables.

use crate::cli::{self, LogFormat};
use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{FromArgMatches, Parser, ValueEnum};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;
use whykilled_diagnosis::units::{parse_cores, parse_duration, parse_size, parse_tasks};
use whykilled_runner::Options;
use whykilled_runner::{Capture, Enforce};

const EXIT_STATUS: &str = "Exit status: the command's own. 124 after --timeout, 125 if whykilled itself fails, \
    126 if the command cannot be executed, 127 if it is not found.";

/// Run a command, and say why if it fails or is killed
#[derive(Default, Parser)]
#[command(name = "run", bin_name = "whykilled run", after_help = EXIT_STATUS, args_override_self = true)]
pub struct Arguments {
    /// Write the JSON report to FILE, whatever the outcome
    #[arg(long, env = "WHYKILLED_REPORT", value_name = "FILE")]
    pub(super) report: Option<PathBuf>,
    /// Write a self-contained page with the timeline to FILE, whatever the outcome
    #[arg(long, env = "WHYKILLED_HTML", value_name = "FILE")]
    pub(super) html: Option<PathBuf>,
    /// How to speak on stderr [default: text]
    #[arg(long, env = "WHYKILLED_LOG_FORMAT", value_name = "FORMAT")]
    pub(super) log_format: Option<LogFormat>,
    /// Speak after a clean run too
    #[arg(long, env = "WHYKILLED_SUMMARY", value_parser = BoolishValueParser::new())]
    pub(super) summary: bool,
    /// Never speak
    #[arg(long, env = "WHYKILLED_QUIET", value_parser = BoolishValueParser::new())]
    pub(super) quiet: bool,
    /// Keep the end of the output for the report [default: auto]
    #[arg(long, env = "WHYKILLED_CAPTURE", value_name = "WHEN")]
    capture: Option<CaptureChoice>,
    /// Run the command in a process group of its own, and pass signals to all of that group
    #[arg(long, env = "WHYKILLED_SIGNAL_GROUP", value_parser = BoolishValueParser::new())]
    signal_group: bool,
    /// Send SIGTERM to the whole tree after this long, such as 90s or 1h30m
    #[arg(long, env = "WHYKILLED_TIMEOUT", value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    timeout: Option<Duration>,
    /// Send SIGKILL this long after our SIGTERM [default: 10s]
    #[arg(long, env = "WHYKILLED_KILL_AFTER", value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    kill_after: Option<Duration>,
    /// Say what the tree is doing after this long without output. Kills nothing
    #[arg(long, env = "WHYKILLED_STALL_AFTER", value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    pub(super) stall_after: Option<Duration>,
    /// Limit the memory of the whole tree, such as 512Mi or 1.5Gi
    #[arg(long, env = "WHYKILLED_MEMORY", value_name = "SIZE", value_parser = parse_size, allow_hyphen_values = true)]
    memory: Option<u64>,
    /// Limit the CPU to this many cores, such as 2 or 500m. Needs a cgroup
    #[arg(long, env = "WHYKILLED_CPUS", value_name = "N", value_parser = parse_cores, allow_hyphen_values = true)]
    cpus: Option<f64>,
    /// Limit the number of processes and threads. Needs a cgroup
    #[arg(long, env = "WHYKILLED_PIDS", value_name = "N", value_parser = parse_tasks, allow_hyphen_values = true)]
    pids: Option<u64>,
    /// How to keep the limits [default: auto]
    #[arg(long, env = "WHYKILLED_ENFORCE", value_name = "HOW")]
    enforce: Option<EnforceChoice>,
    /// Run in a cgroup of its own with no limit, for exact figures
    #[arg(long, env = "WHYKILLED_ISOLATE", value_parser = BoolishValueParser::new())]
    isolate: bool,
    /// Stop the command just short of the surrounding memory limit, so that the container lives
    #[arg(long, env = "WHYKILLED_GUARD", value_parser = BoolishValueParser::new())]
    guard: bool,
    /// Pause workers and choose lighter settings, to finish inside the memory limit
    #[arg(long, env = "WHYKILLED_FIT", value_parser = BoolishValueParser::new())]
    fit: bool,
    /// Keep a checkpoint, then the diagnosis, in FILE [default: /dev/termination-log, where it is writable]
    #[arg(long, env = "WHYKILLED_TERMINATION_LOG", value_name = "FILE")]
    termination_log: Option<PathBuf>,
    /// Keep checkpoints and reports in DIR, where they outlive the container
    #[arg(long, env = "WHYKILLED_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND", value_hint = clap::ValueHint::CommandWithArguments)]
    pub(super) command: Vec<OsString>,
    #[arg(skip)]
    plugin: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum CaptureChoice {
    /// Except from a terminal
    Auto,
    /// From a terminal too, through a pseudo-terminal
    Always,
    /// Leave the streams alone
    Never,
}

#[derive(Clone, Copy, ValueEnum)]
enum EnforceChoice {
    /// By a cgroup where one can be made, else by the guard
    Auto,
    /// By a cgroup, or fail
    Cgroup,
    /// By watching the tree and killing it. Memory only
    Guard,
}

/// The pod's termination log, if this is a pod.
pub fn default_termination_log() -> Option<PathBuf> {
    const PATH: &str = "/dev/termination-log";
    nix::unistd::access(PATH, nix::unistd::AccessFlags::W_OK).is_ok().then(|| PATH.into())
}

impl Arguments {
    /// Reads what follows `run` on the command line, and the environment.
    pub fn from_words(words: &[OsString]) -> Result<Arguments, clap::Error> {
        // With no option at all there is nothing to parse, and building the parser is a tenth of a short run.
        if let [separator, command @ ..] = words
            && separator == "--"
            && !command.is_empty()
            && !std::env::vars_os().any(|(name, _)| name.as_bytes().starts_with(b"WHYKILLED_"))
        {
            return Ok(Arguments { command: command.to_vec(), ..Arguments::default() });
        }
        let matches = cli::matches::<Arguments>(&[&["run".into()], words].concat())?;
        let mut arguments = Arguments::from_arg_matches(&matches)?;
        if arguments.summary && arguments.quiet {
            // A flag overrides the other one's variable.
            let is_flag = |name: &str| matches.value_source(name) == Some(ValueSource::CommandLine);
            (arguments.summary, arguments.quiet) = (is_flag("summary"), is_flag("quiet"));
            if arguments.summary == arguments.quiet {
                return Err(clap::Error::raw(
                    clap::error::ErrorKind::ArgumentConflict,
                    "give --summary or --quiet, not both\n",
                ));
            }
        }
        // A stream can take both, but in a file the page would replace the report.
        let is_stream = |path: &PathBuf| path.starts_with("/dev") && !path.starts_with("/dev/shm");
        if arguments.html == arguments.report && arguments.html.as_ref().is_some_and(|path| !is_stream(path)) {
            let message = "--report and --html name the same file\n";
            return Err(clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message));
        }
        Ok(arguments)
    }

    /// The same options for a provider under a shim. Files named for an outer wrapper are not ours to write.
    pub fn for_plugin(self, state_dir: PathBuf) -> Arguments {
        Arguments {
            plugin: true,
            state_dir: Some(state_dir),
            capture: None,
            report: None,
            html: None,
            summary: false,
            ..self
        }
    }

    pub(super) fn is_plugin(&self) -> bool {
        self.plugin
    }

    pub(super) fn options(&self) -> Options {
        let defaults = Options::default();
        // As for `timeout`, zero turns it off.
        let unless_zero = |duration: Option<Duration>| duration.filter(|duration| !duration.is_zero());
        Options {
            memory: self.memory,
            cpus: self.cpus,
            pids: self.pids,
            enforce: match self.enforce {
                None | Some(EnforceChoice::Auto) => Enforce::Auto,
                Some(EnforceChoice::Cgroup) => Enforce::Cgroup,
                Some(EnforceChoice::Guard) => Enforce::Guard,
            },
            isolate: self.isolate,
            guard: self.guard,
            fit: self.fit,
            timeout: unless_zero(self.timeout),
            kill_after: self.kill_after.unwrap_or(defaults.kill_after),
            stall_after: unless_zero(self.stall_after),
            capture: match self.capture {
                None | Some(CaptureChoice::Auto) => Capture::Auto,
                Some(CaptureChoice::Always) => Capture::Always,
                Some(CaptureChoice::Never) => Capture::Never,
            },
            signal_group: self.signal_group,
            termination_log: self
                .termination_log
                .clone()
                .or_else(default_termination_log)
                .filter(|path| path.as_os_str() != "/dev/null"),
            state_dir: self.state_dir.clone(),
            plugin: self.plugin,
            ..defaults
        }
    }
}
