//! The arguments of `whykilled run`.

use super::LogFormat;
use clap::builder::BoolishValueParser;
use clap::{Args, Parser, ValueEnum};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use whykilled_diagnosis::units::{parse_cores, parse_duration, parse_size, parse_tasks};

/// The exit status for a bad flag, or for a failure of whykilled itself.
pub const OUR_FAILURE: i32 = 125;

const EXIT_STATUS: &str = "Exit status: the command's own. 124 after --timeout, 125 if whykilled itself fails, \
    126 if the command cannot be executed, 127 if it is not found.";

/// Run a command, and say why if it fails or is killed
#[derive(Default, Parser)]
#[command(name = "run", bin_name = "whykilled run", after_help = EXIT_STATUS, args_override_self = true)]
pub struct Arguments {
    #[command(flatten)]
    pub flags: Flags,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND", value_hint = clap::ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
    #[arg(skip)]
    pub is_under_shim: bool,
    #[arg(skip)]
    pub is_plugin: bool,
}

// A doc comment here would replace the summary of each command that has these.
#[derive(Default, Args)]
#[group(skip)]
pub struct Flags {
    /// Write the JSON report to FILE, whatever the outcome
    #[arg(long, env = "WHYKILLED_REPORT", value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Write a self-contained page with the timeline to FILE, whatever the outcome
    #[arg(long, env = "WHYKILLED_HTML", value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// The format of the diagnosis on stderr [default: text]
    #[arg(long, env = "WHYKILLED_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
    /// When to print a diagnosis [default: failures]
    #[arg(long, env = "WHYKILLED_SPEAK", value_name = "WHEN")]
    pub speak: Option<Speak>,
    /// The same as --speak always
    #[arg(long, env = "WHYKILLED_SUMMARY", value_parser = BoolishValueParser::new())]
    pub summary: bool,
    /// The same as --speak never
    #[arg(long, env = "WHYKILLED_QUIET", value_parser = BoolishValueParser::new())]
    pub quiet: bool,
    /// Write the diagnosis to FILE as well as to stderr [default for a shim in a container: the container's log]
    #[arg(long, env = "WHYKILLED_CONTAINER_LOG", value_name = "FILE")]
    pub container_log: Option<PathBuf>,
    /// Exit with N, from 1 to 255, when the cause is a kill for memory
    #[arg(long, env = "WHYKILLED_KILL_EXIT_CODE", value_name = "N", value_parser = clap::value_parser!(u8).range(1..), allow_hyphen_values = true)]
    pub kill_exit_code: Option<u8>,
    /// Keep the end of the output for the report [default: auto]
    #[arg(long, env = "WHYKILLED_CAPTURE", value_name = "WHEN")]
    pub capture: Option<CaptureChoice>,
    /// Run the command in a process group of its own, and pass signals to all of that group
    #[arg(long, env = "WHYKILLED_SIGNAL_GROUP", value_parser = BoolishValueParser::new())]
    pub signal_group: bool,
    /// Send SIGTERM to the whole tree after this long, such as 90s or 1h30m
    #[arg(long, env = "WHYKILLED_TIMEOUT", value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    pub timeout: Option<Duration>,
    /// Send SIGKILL this long after our SIGTERM [default: 10s]
    #[arg(long, env = "WHYKILLED_KILL_AFTER", value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    pub kill_after: Option<Duration>,
    /// Print what the processes are doing after this long without output. Kills nothing
    #[arg(long, env = "WHYKILLED_STALL_AFTER", value_name = "DURATION", value_parser = parse_duration, allow_hyphen_values = true)]
    pub stall_after: Option<Duration>,
    /// Limit the memory of the whole tree, such as 512Mi or 1.5Gi
    #[arg(long, env = "WHYKILLED_MEMORY", value_name = "SIZE", value_parser = parse_size, allow_hyphen_values = true)]
    pub memory: Option<u64>,
    /// Limit the CPU to this many cores, such as 2 or 500m. Needs a cgroup
    #[arg(long, env = "WHYKILLED_CPUS", value_name = "N", value_parser = parse_cores, allow_hyphen_values = true)]
    pub cpus: Option<f64>,
    /// Limit the number of processes and threads. Needs a cgroup
    #[arg(long, env = "WHYKILLED_PIDS", value_name = "N", value_parser = parse_tasks, allow_hyphen_values = true)]
    pub pids: Option<u64>,
    /// How to enforce the limits [default: auto]
    #[arg(long, env = "WHYKILLED_ENFORCE", value_name = "HOW")]
    pub enforce: Option<EnforceChoice>,
    /// Run in a cgroup of its own with no limit, for exact figures
    #[arg(long, env = "WHYKILLED_ISOLATE", value_parser = BoolishValueParser::new())]
    pub isolate: bool,
    /// Stop the command just short of the surrounding memory limit, so that the container survives
    #[arg(long, env = "WHYKILLED_GUARD", value_parser = BoolishValueParser::new())]
    pub guard: bool,
    /// What the guard stops. `descendant` turns the guard on [default: tree]
    #[arg(long, env = "WHYKILLED_GUARD_STOPS", value_name = "WHAT")]
    pub guard_stops: Option<GuardStops>,
    /// Pause workers and choose lighter settings, to finish inside the memory limit
    #[arg(long, env = "WHYKILLED_FIT", value_parser = BoolishValueParser::new())]
    pub fit: bool,
    /// Keep a checkpoint, then the diagnosis, in FILE [default: /dev/termination-log, where it is writable]
    #[arg(long, env = "WHYKILLED_TERMINATION_LOG", value_name = "FILE")]
    pub termination_log: Option<PathBuf>,
    /// Keep checkpoints and reports in DIR, where they outlive the container
    #[arg(long, env = "WHYKILLED_STATE_DIR", value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Speak {
    /// After any failure, and when a descendant is killed for memory
    #[default]
    Failures,
    /// Only after a kill, a limit or a hang
    Kills,
    /// After a successful run too
    Always,
    /// Not at all
    Never,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum GuardStops {
    /// The command and all its descendants
    Tree,
    /// Only the descendant that holds the memory, so that the command survives
    Descendant,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CaptureChoice {
    /// Except from a terminal
    Auto,
    /// From a terminal too, through a pseudo-terminal
    Always,
    /// Leave the streams alone
    Never,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum EnforceChoice {
    /// By a cgroup where one can be made, else by the guard
    Auto,
    /// By a cgroup, or fail
    Cgroup,
    /// By watching the tree and killing it. Memory only
    Guard,
}
