//! Reads the flags and `WHYKILLED_*` variables of `run`, and turns them into the runner's options.

use crate::cli;
use crate::cli::run::{Arguments, CaptureChoice, EnforceChoice, Flags, GuardStops, Speak};
use clap::parser::ValueSource;
use clap::{Args, FromArgMatches};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;
use whykilled_runner::Options;
use whykilled_runner::{Capture, Enforce};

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
        arguments.flags.settle(|name| matches.value_source(name) == Some(ValueSource::CommandLine))?;
        Ok(arguments)
    }

    /// The same under a shim that was made with the options `stored`. Some variables are meant for an outer wrapper.
    pub fn under_shim(mut self, stored: &[String], is_plugin: bool) -> Arguments {
        let is_inherited = |flag: &str| !stored.iter().any(|word| word.split('=').next() == Some(flag));
        let flags = &mut self.flags;
        flags.capture.take_if(|_| is_inherited("--capture"));
        flags.report.take_if(|_| is_inherited("--report"));
        flags.html.take_if(|_| is_inherited("--html"));
        flags.speak.take_if(|speak| *speak == Speak::Always && is_inherited("--speak") && is_inherited("--summary"));
        Arguments { is_under_shim: true, is_plugin, ..self }
    }

    pub(super) fn speak(&self) -> Speak {
        self.flags.speak.unwrap_or_default()
    }

    pub(super) fn options(&self) -> Options {
        Options { shim: self.is_under_shim, plugin: self.is_plugin, ..self.flags.options() }
    }
}

/// Says what is wrong with these options together, whatever the variables are.
pub fn check_options(words: &[String]) -> Result<(), String> {
    let parser = Flags::augment_args(clap::Command::new("run")).no_binary_name(true).mut_args(|each| each.env(None));
    let flags = parser.try_get_matches_from(words).and_then(|matches| Flags::from_arg_matches(&matches));
    let message = |error: clap::Error| error.to_string().trim_start_matches("error: ").trim_end().to_owned();
    flags.and_then(|mut flags| flags.settle(|_| true)).map_err(message)
}

impl Flags {
    /// Refuses what cannot be meant, and puts `--summary` and `--quiet` into `speak`.
    fn settle(&mut self, is_flag: impl Fn(&str) -> bool) -> Result<(), clap::Error> {
        let conflict =
            |message: String| Err(clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message + "\n"));
        let wishes = [
            ("speak", self.speak),
            ("summary", self.summary.then_some(Speak::Always)),
            ("quiet", self.quiet.then_some(Speak::Never)),
        ];
        let mut wishes: Vec<(&str, Speak)> =
            wishes.into_iter().filter_map(|(name, wish)| Some((name, wish?))).collect();
        // A flag overrides the others' variables.
        if wishes.iter().any(|(name, _)| is_flag(name)) {
            wishes.retain(|(name, _)| is_flag(name));
        }
        if let Some([(one, _), (other, _)]) = wishes.windows(2).find(|pair| pair[0].1 != pair[1].1) {
            return conflict(format!("give --{one} or --{other}, not both"));
        }
        self.speak = wishes.first().map(|(_, wish)| *wish);
        // A stream can take both, but in a file the page would replace the report.
        let is_stream = |path: &PathBuf| path.starts_with("/dev") && !path.starts_with("/dev/shm");
        if self.html == self.report && self.html.as_ref().is_some_and(|path| !is_stream(path)) {
            return conflict("--report and --html name the same file".to_owned());
        }
        Ok(())
    }

    /// Whether something depends on our not being held up while the command runs.
    pub(super) fn has_deadline_or_guard(&self) -> bool {
        let has_guard = self.guard || self.fit || self.guard_stops.is_some() || self.memory.is_some();
        has_guard || self.stall_after.is_some() || self.timeout.is_some()
    }

    fn options(&self) -> Options {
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
            spares_command: self.guard_stops == Some(GuardStops::Descendant),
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
            kill_exit_code: self.kill_exit_code,
            ..defaults
        }
    }
}
