//! What was observed, as plain data. Collectors fill it in; only the rules interpret it.
//!
//! Evidence is stored inside reports, so fields are only ever added, and each has a default. One that is added
//! is left out when empty, so that the schema does not require it of earlier reports.
//! Times named `*_ms` count from the start of the run.

mod advice;
mod fit;
mod gap;
mod go;
mod inspection;
mod logged;
mod memory;
mod pod;
mod process;
mod system;

pub use advice::Advice;
pub(crate) use advice::assignment;
pub use fit::*;
pub use gap::*;
pub use go::*;
pub use inspection::*;
pub use logged::*;
pub use memory::*;
pub use pod::*;
pub use process::*;
pub use system::*;

use crate::text::{CommandLine, Text};
use std::collections::BTreeMap;

/// Declares a stored record: every field is public, optional when read, and described in the schema.
macro_rules! record {
    ($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "internal-schema", derive(schemars::JsonSchema))]
        #[serde(default)]
        pub struct $name { $($fields)* }
    };
}

/// Declares a stored choice. A word from a later release reads as `Unknown`.
macro_rules! choice {
    ($(#[$meta:meta])* pub enum $name:ident { $($variants:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "internal-schema", derive(schemars::JsonSchema))]
        #[serde(rename_all = "snake_case")]
        pub enum $name {
            $($variants)*
            /// Not known.
            #[default]
            #[serde(other)]
            Unknown,
        }
    };
}
pub(crate) use {choice, record};

record! {
    /// Everything that is known about one run, container or logged kill.
    pub struct Evidence {
        /// Who collected it.
        pub source: Source,
        /// What it is about, where the command does not say: a pod, a container, a file.
        pub subject: Option<Text>,
        /// The command that was run.
        pub command: CommandLine,
        /// The pid of that command, the root of the tree.
        pub pid: Option<u32>,
        /// When the last observation was made, in RFC 3339.
        pub observed_at: Option<Text>,
        /// How long it had run by then.
        pub elapsed_ms: Option<u64>,
        /// How it ended.
        pub ending: Ending,
        /// The exit code, if it exited.
        pub exit_code: Option<i32>,
        /// The signal, if one ended it.
        pub exit_signal: Option<i32>,
        /// Why it could not be started.
        pub start_failure: Option<StartFailure>,
        /// Set when whykilled itself stopped it.
        pub stop: Option<Stop>,
        /// Set when the guard stopped descendants, and spared the command.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub descendant_stops: Option<DescendantStops>,
        /// Set when this is about a descendant of the wrapped command: that command, which goes on.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub survivor: Option<NamedProcess>,
        /// The last signals that were sent to whykilled while it ran.
        pub signals: Vec<ReceivedSignal>,
        /// The processes worth naming: the root, the largest and the latest to die.
        pub processes: Vec<Process>,
        /// Memory use over time.
        pub memory: MemoryUse,
        /// The memory cgroup that it ran in.
        pub cgroup: Option<MemoryCgroup>,
        /// Rises of the OOM kill counter. Null when no counter could be read.
        pub oom_kills: Option<OomKills>,
        /// OOM kills in the kernel log. Null when the log could not be read.
        pub kernel_log: Option<KernelLog>,
        /// CPU use and throttling.
        pub cpu: CpuUse,
        /// The limit on the number of tasks.
        pub pids: Option<PidLimit>,
        /// The resource limits of the root process.
        pub rlimits: Rlimits,
        /// File systems that it was likely to write to.
        pub mounts: Vec<Mount>,
        /// What it printed.
        pub output: Output,
        /// What the tree was doing when it went quiet or ran out of time.
        pub stall: Option<Stall>,
        /// Set when it comes from `whykilled inspect`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub inspection: Option<Box<Inspection>>,
        /// Processes that outlived it, and zombies.
        pub leftovers: Leftovers,
        /// Set when it ran as a Terraform plugin under a shim.
        pub plugin: Option<Plugin>,
        /// Set when it comes from the status of a pod or a container.
        pub pod: Option<Box<Pod>>,
        /// Set when it is about a whole rollout.
        pub rollout: Option<Rollout>,
        /// A kill for memory that a daemon or another program logged.
        pub reported_kill: Option<ReportedKill>,
        /// The machine or container around it.
        pub host: Host,
        /// Set when the run had `--fit`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub fit: Option<Fit>,
        /// Set when the sidecar read a Go program's metrics, or saved its heap profile.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub go: Option<Box<GoProgram>>,
        /// Set when the report was read out of a container's log.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub logged: Option<Box<Logged>>,
        /// The pid of a whykilled that this run is inside, if a signal ended it. A report has it in its advice.
        #[serde(skip)]
        pub outer_wrapper: Option<u32>,
        /// What could not be read. A report moves these to its own `gaps`.
        #[serde(skip)]
        pub gaps: Vec<Gap>,
    }
}

choice! {
    /// Who collected the evidence.
    pub enum Source {
        /// The wrapper, which started the command.
        Run,
        /// The library, which started the command for its host.
        Library,
        /// The sidecar, which watched from outside.
        Watch,
        /// The status of a pod or a container.
        Pod,
        /// A saved log.
        Log,
        /// `whykilled inspect`, which looked at a running tree for a moment.
        Inspect,
    }
}

choice! {
    /// How a run ended.
    pub enum Ending {
        /// It is still running.
        Running,
        /// It ended. Its code or its signal is given, if that is known.
        Ended,
        /// It ended badly, with a status that is not known.
        Failed,
        /// It never started.
        NotStarted,
        /// A checkpoint: it was running, and nothing later is known.
        CutOff,
        /// It was sent SIGKILL and did not end.
        Unkillable,
    }
}

record! {
    /// A stop that whykilled itself made.
    pub struct Stop {
        /// Why.
        pub reason: StopReason,
        /// When the first signal was sent.
        pub at_ms: u64,
        /// The last signal that was sent.
        pub signal: i32,
        /// The time allowed, for a timeout.
        pub timeout_ms: Option<u64>,
        /// The memory limit, for a guard.
        pub limit_bytes: Option<u64>,
        /// The memory that counted against that limit.
        pub used_bytes: Option<u64>,
        /// Whether that limit is set on a cgroup above the run's own.
        pub limit_is_ancestors: bool,
        /// The largest process at that moment.
        pub largest_pid: Option<u32>,
        /// How many more processes a guard that spares the first one stopped with it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub others_stopped: Option<u32>,
    }
}

record! {
    /// What the guard did under `--guard-stops descendant`.
    pub struct DescendantStops {
        /// How often it stopped something.
        pub count: u32,
        /// The latest of those stops.
        pub last: Stop,
    }
}

choice! {
    /// Why whykilled stopped a run.
    pub enum StopReason {
        /// `--timeout`.
        Timeout,
        /// `--memory`, with no cgroup to enforce it.
        MemoryBudget,
        /// `--guard`: the surrounding limit was about to be hit.
        SurroundingLimit,
        /// The library's caller ended the run, or dropped it.
        Cancelled,
    }
}

record! {
    /// A signal that was sent to whykilled and reached the command.
    pub struct ReceivedSignal {
        /// Its number.
        pub signal: i32,
        /// When it came.
        pub at_ms: u64,
        /// The sender. Null for the kernel, and for a process in an outer PID namespace.
        pub sender_pid: Option<u32>,
        /// The sender's name, if it was still there.
        pub sender_name: Option<Text>,
        /// Whether the terminal sent it, as for Ctrl-C.
        pub from_terminal: bool,
    }
}

record! {
    /// Why a program could not be started.
    pub struct StartFailure {
        /// What was wrong.
        pub problem: StartProblem,
        /// The error number.
        pub errno: Option<i32>,
        /// The file, interpreter, architecture or error text that the problem is about.
        pub detail: Text,
    }
}

choice! {
    /// What kept a program from starting.
    pub enum StartProblem {
        /// No such file, on `PATH` or at the path given.
        NotFound,
        /// The file lacks the execute permission.
        NotExecutable,
        /// The file is on a `noexec` mount.
        NoexecMount,
        /// The path is a directory.
        Directory,
        /// An ELF file for another processor.
        WrongArchitecture,
        /// A binary file that is not a Linux program.
        NotAProgram,
        /// An ELF file whose dynamic loader is missing.
        MissingLoader,
        /// A script whose interpreter is missing.
        MissingInterpreter,
        /// A script whose first line ends in a carriage return.
        CrlfShebang,
        /// The working directory does not exist.
        MissingDirectory,
    }
}

record! {
    /// What a command printed.
    pub struct Output {
        /// The last lines. A report moves these to its `output_tail`.
        #[serde(skip)]
        pub tail: Option<Text>,
        /// Lines that a rule knows, oldest first, including some from before the tail.
        pub notable: Vec<Text>,
        /// What those lines show, oldest first. Only the rules need it, so a report does not keep it.
        #[serde(skip)]
        pub signs: Vec<Sighting>,
        /// The line that best says why it failed. A report does not keep it either.
        #[serde(skip)]
        pub error_line: Option<Text>,
        /// The pod that a structured log names. A report has it among its facts.
        #[serde(skip)]
        pub origin: Option<Text>,
        /// Why output could not be passed on, if that happened.
        pub write_errno: Option<i32>,
        /// Whether some of it went straight to a terminal, and so was not seen.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub went_to_terminal: bool,
    }
}

/// A message of the table of signs, as one log had it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sighting {
    /// The sign's id.
    pub sign: &'static str,
    /// The line that it is in.
    pub line: Text,
    /// What its pattern captured, by name.
    pub figures: BTreeMap<String, Text>,
    /// Whether the run went on from it.
    pub survived: bool,
    /// Whether it may be of another run, or the run may have ended for another reason.
    pub is_in_doubt: bool,
    /// Nearby lines that add figures or advice.
    pub details: Vec<Sighting>,
}

record! {
    /// A Terraform plugin under a shim.
    pub struct Plugin {
        /// Whether it printed its handshake line.
        pub handshake_seen: bool,
    }
}

impl Source {
    /// What its user calls the option that the command line calls `flag`.
    pub fn option(self, flag: &'static str) -> &'static str {
        match flag {
            _ if self != Source::Library => flag,
            "--memory" => "Supervisor::memory",
            "--cpus" => "Supervisor::cpus",
            "--pids" => "Supervisor::pids",
            "--isolate" => "Supervisor::isolate",
            "--guard" => "Supervisor::guard",
            "--fit" => "Supervisor::fit",
            "--timeout" => "Supervisor::timeout",
            "--capture always" => "Supervisor::capture(Capture::Always)",
            "--enforce guard" => "Enforce::Guard",
            _ => flag,
        }
    }
}

impl Evidence {
    /// The process with this pid. If the pid was used twice, the later one.
    pub fn process(&self, pid: u32) -> Option<&Process> {
        self.processes.iter().rev().find(|process| process.pid == pid)
    }

    /// The command's own process.
    pub fn root(&self) -> Option<&Process> {
        self.process(self.pid?)
    }

    /// The cgroup's files on tmpfs, less a memfd, which is counted for its process already.
    pub(crate) fn tmpfs_files_bytes(&self) -> Option<u64> {
        let in_memfd = self.processes.iter().filter_map(|process| process.memfd_bytes).max().unwrap_or(0);
        let rest = self.cgroup.as_ref()?.tmpfs_bytes?.saturating_sub(in_memfd);
        // A memfd's figure may lag behind, so a smaller rest is files only as far as some mount has grown.
        let growth = self.mounts.iter().filter(|mount| mount.tmpfs).map(|mount| mount.growth_bytes).max();
        Some(if rest > in_memfd { rest } else { rest.min(growth.unwrap_or(0)) })
    }

    /// Adds a saved kernel record, with what it shows of the cgroup and of who held the memory.
    pub fn add_kill(&mut self, record: OomRecord) {
        if record.limit_bytes.is_some() && record.limit_cgroup == record.victim_cgroup {
            let level = CgroupLevel { limit_bytes: record.limit_bytes, ..CgroupLevel::default() };
            self.cgroup = Some(MemoryCgroup { levels: vec![level], ..MemoryCgroup::default() });
        }
        if let Some(cgroup) = &mut self.cgroup {
            cgroup.tmpfs_bytes = record.shmem_bytes;
        }
        self.memory.at_end.clone_from(&record.holders);
        self.kernel_log.get_or_insert_default().kills.push(record);
    }

    /// Whether it is known to have ended badly.
    pub fn failed(&self) -> bool {
        match self.ending {
            Ending::Failed | Ending::NotStarted | Ending::Unkillable => true,
            Ending::Ended => self.exit_signal.is_some() || self.exit_code.is_some_and(|code| code != 0),
            Ending::Running | Ending::CutOff | Ending::Unknown => false,
        }
    }
}
