//! Decides where the command's standard streams lead, without overriding what the caller chose.

use super::control::Control;
use super::lines::{self, Stream};
use super::supervisor::Supervisor;
use crate::options::Capture;
use crate::output::{Files, Inherited, Outputs};
use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

/// What was done with the output streams that the caller had not set.
#[derive(Default)]
pub(super) struct Plan {
    /// Those that were given a pipe for the sake of their lines.
    for_lines: Vec<Stream>,
    /// How many go through us to this process's own.
    passed_on: usize,
}

/// All that came through stdout and stderr, where the caller asked for `Stdio::piped()`.
#[derive(Default)]
pub(super) struct Collected([Arc<Mutex<Vec<u8>>>; 2]);

impl Collected {
    pub fn take(&self) -> [Vec<u8>; 2] {
        self.0.each_ref().map(|bytes| std::mem::take(&mut *bytes.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

/// Whether the caller has left stdin, stdout and stderr as they were.
///
/// `Command` has no getters for them, and only its alternate `Debug` form tells. That form is not promised, so
/// it is tried out first. If it has changed, every stream counts as the caller's: the report loses its output,
/// and the caller nothing.
fn untouched(command: &Command) -> [bool; 3] {
    fn by_debug(command: &Command) -> [bool; 3] {
        // A newline in an argument is escaped, so nothing else can begin a line this way.
        let text = format!("{command:#?}");
        ["stdin", "stdout", "stderr"].map(|name| !text.contains(&format!("\n    {name}: Some(")))
    }
    static DEBUG_TELLS: LazyLock<bool> = LazyLock::new(|| {
        by_debug(Command::new("").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::inherit())) == [false; 3]
    });
    if *DEBUG_TELLS { by_debug(command) } else { [false; 3] }
}

/// Sets the streams that the caller has not.
pub(super) fn arrange(command: &mut Command, supervisor: &Supervisor, outputs: &mut Outputs) -> io::Result<Plan> {
    let [stdin_is_free, stdout_is_free, stderr_is_free] = untouched(command);
    // Outside the terminal's foreground group, a read from it would stop the command for ever.
    if stdin_is_free && io::stdin().is_terminal() {
        command.stdin(Stdio::null());
    }
    let capture = supervisor.options.capture;
    outputs.keeps_no_tail = capture == Capture::Never;
    let free = [(Stream::Stdout, stdout_is_free), (Stream::Stderr, stderr_is_free)]
        .into_iter()
        .filter_map(|(stream, is_free)| is_free.then_some(stream));
    if supervisor.on_line.is_some() || supervisor.logs_output {
        let for_lines: Vec<Stream> = free.collect();
        for_lines.iter().for_each(|stream| set(command, *stream, Stdio::piped()));
        return Ok(Plan { for_lines, ..Plan::default() });
    }
    // A file is not read back as the wrapper does it: the host and its other runs write there too.
    let passed_on: Vec<Inherited> = free.map(inherited).filter(|_| capture != Capture::Never).collect();
    let mut plan = Plan::default();
    for pipe in outputs.capture(&passed_on, capture, Files::Piped) {
        for descriptor in pipe.streams {
            let stream = if descriptor == libc::STDOUT_FILENO { Stream::Stdout } else { Stream::Stderr };
            set(command, stream, pipe.writer.try_clone()?.into());
            plan.passed_on += 1;
        }
    }
    Ok(plan)
}

fn inherited(stream: Stream) -> Inherited {
    match stream {
        Stream::Stdout => rustix::stdio::stdout(),
        Stream::Stderr => rustix::stdio::stderr(),
    }
}

fn set(command: &mut Command, stream: Stream, target: Stdio) {
    match stream {
        Stream::Stdout => command.stdout(target),
        Stream::Stderr => command.stderr(target),
    };
}

impl Plan {
    /// Hands the pipes of a command that has started to the engine.
    pub fn connect(
        self,
        child: &mut Child,
        command: &Command,
        supervisor: &Supervisor,
        control: &Arc<Control>,
        outputs: &mut Outputs,
    ) -> Collected {
        child.stdin = None;
        let collected = Collected::default();
        let pipes = [
            (Stream::Stdout, child.stdout.take().map(OwnedFd::from)),
            (Stream::Stderr, child.stderr.take().map(OwnedFd::from)),
        ];
        let mut seen = self.passed_on;
        for ((stream, pipe), whole) in pipes.into_iter().zip(collected.0.clone()) {
            let Some(pipe) = pipe else { continue };
            seen += 1;
            if self.for_lines.contains(&stream) {
                outputs.listen(pipe, lines::listener(stream, command, supervisor, control));
            } else {
                let collect = move |bytes: &[u8]| whole.lock().unwrap_or_else(PoisonError::into_inner).extend(bytes);
                outputs.listen(pipe, Box::new(collect));
            }
        }
        outputs.has_unseen = seen < 2;
        collected
    }
}
