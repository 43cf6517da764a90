//! A running program, whose lines are kept with the time at which each was read.

use nix::sys::signal::Signal;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};
use whykilled_tests::{children_of, signal};

/// Only a test that has gone wrong waits this long for one thing.
const PATIENCE: Duration = Duration::from_secs(420);

pub struct Lines {
    coming: Receiver<(Instant, String)>,
    read: Vec<(Instant, String)>,
}

impl Lines {
    fn of(stream: impl Read + Send + 'static) -> Lines {
        let (sender, coming) = channel();
        let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
        std::thread::spawn(move || lines.try_for_each(|line| sender.send((Instant::now(), line))));
        Lines { coming, read: Vec::new() }
    }

    /// Waits for a line that has all of `parts`, and says when the first such came.
    #[track_caller]
    pub fn until(&mut self, parts: &[&str]) -> Instant {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some((time, _)) = self.read.iter().find(|(_, line)| has(line, parts)) {
                return *time;
            }
            assert!(self.read_one(deadline), "it ended, and no line had {parts:?}:\n{}", self.text());
        }
    }

    #[track_caller]
    fn whole(&mut self) -> String {
        let deadline = Instant::now() + PATIENCE;
        while self.read_one(deadline) {}
        self.text()
    }

    /// False at the end of the stream.
    #[track_caller]
    fn read_one(&mut self, deadline: Instant) -> bool {
        let next = self.coming.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        assert!(next != Err(RecvTimeoutError::Timeout), "gave up waiting after:\n{}", self.text());
        next.map(|line| self.read.push(line)).is_ok()
    }

    fn text(&self) -> String {
        self.read.iter().map(|(_, line)| format!("{line}\n")).collect()
    }
}

fn has(text: &str, parts: &[&str]) -> bool {
    parts.iter().all(|part| text.contains(part))
}

/// Dropping it ends the program and its children.
pub struct Process {
    child: Child,
    pub stdout: Lines,
    pub stderr: Lines,
}

pub struct Ended {
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn start(command: &mut Command) -> Process {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, stderr) = (Lines::of(child.stdout.take().unwrap()), Lines::of(child.stderr.take().unwrap()));
        Process { child, stdout, stderr }
    }

    /// Sends a signal to the helm that this program started, which must still run.
    #[track_caller]
    pub fn signal_helm(&self, which: Signal) {
        let helm = children_of(self.child.id()).into_iter().find(|(_, name)| name == "helm");
        signal(helm.unwrap_or_else(|| panic!("helm has ended:\n{}", self.stderr.text())).0, which);
    }

    /// Waits for the end, which must be with this exit code.
    #[track_caller]
    pub fn ends(mut self, code: i32) -> Ended {
        let (stderr, stdout) = (self.stderr.whole(), self.stdout.whole());
        println!("--- {}\n{stdout}{stderr}", std::thread::current().name().unwrap());
        assert_eq!(self.child.wait().unwrap().code(), Some(code));
        Ended { stdout, stderr }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            for (pid, _) in children_of(self.child.id()) {
                let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid as i32), Signal::SIGKILL);
            }
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

impl Ended {
    /// Checks the last line on stderr, which is all that many a CI page shows.
    #[track_caller]
    pub fn last_says(&self, parts: &[&str]) -> &Ended {
        let last = self.stderr.trim_end().lines().last().unwrap_or_default();
        assert!(has(last, parts), "wanted {parts:?} in {last:?}");
        self
    }

    #[track_caller]
    pub fn says(&self, parts: &[&str]) -> &Ended {
        assert!(has(&self.stderr, parts), "wanted {parts:?}");
        self
    }
}
