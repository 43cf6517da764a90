//! Runs `journalctl`, within bounds on its time and on its lines.

use serde_json::Value;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

pub const PATIENCE: Duration = Duration::from_secs(10);
const MOST_LINE_BYTES: u64 = 256 << 10;

/// Why it gave less than was asked for.
pub enum Failure {
    NotStarted(io::Error),
    TimedOut,
    /// It failed, with this last line on stderr.
    Said(String),
}

enum Output {
    Entry(Value),
    Complaint(String),
}

/// Gives each entry to `take`, until that has had enough. Returns its last line on stderr, which may be only a hint.
pub fn entries(arguments: &[&str], take: impl FnMut(Value) -> ControlFlow<()>) -> Result<String, Failure> {
    let mut child = Command::new("journalctl")
        .args(["--no-pager", "--all", "--output=json"])
        .args(arguments)
        .envs([("SYSTEMD_COLORS", "0"), ("SYSTEMD_LOG_TARGET", "console"), ("LC_ALL", "C")])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(Failure::NotStarted)?;
    let outcome = follow(&mut child, take);
    // One that hangs on a disk may not even die, so it is not waited for.
    let _ = (child.kill(), child.try_wait());
    outcome
}

fn follow(child: &mut std::process::Child, mut take: impl FnMut(Value) -> ControlFlow<()>) -> Result<String, Failure> {
    let deadline = Instant::now() + PATIENCE;
    let (sender, outputs) = mpsc::sync_channel(256);
    let entry = |line: &[u8]| serde_json::from_slice(line).ok().filter(Value::is_object).map(Output::Entry);
    let complaint = |line: &[u8]| Some(Output::Complaint(String::from_utf8_lossy(line).trim().to_owned()));
    child.stdout.take().into_iter().try_for_each(|stream| relay(stream, sender.clone(), entry))?;
    child.stderr.take().into_iter().try_for_each(|stream| relay(stream, sender.clone(), complaint))?;
    drop(sender);
    let mut said = String::new();
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        match outputs.recv_timeout(left) {
            Ok(Output::Entry(entry)) => {
                if take(entry).is_break() {
                    return Ok(said);
                }
            }
            Ok(Output::Complaint(line)) => said = if line.is_empty() { said } else { line },
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => match child.try_wait().map_err(Failure::NotStarted)? {
                Some(status) if status.success() => return Ok(said),
                Some(status) => return Err(Failure::Said(if said.is_empty() { status.to_string() } else { said })),
                None => std::thread::sleep(Duration::from_millis(1)),
            },
        }
    }
    Err(Failure::TimedOut)
}

fn relay(
    stream: impl Read + Send + 'static,
    sender: mpsc::SyncSender<Output>,
    parse: fn(&[u8]) -> Option<Output>,
) -> Result<(), Failure> {
    let pass_on = move || {
        let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
        while stream.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
            if parse(&std::mem::take(&mut line)).is_some_and(|output| sender.send(output).is_err()) {
                break;
            }
        }
    };
    std::thread::Builder::new().spawn(pass_on).map(drop).map_err(Failure::NotStarted)
}
