//! Cuts a stream into lines, for a callback and for `tracing`.

use super::control::Control;
use super::supervisor::Supervisor;
use super::trace;
use crate::engine::Invocation;
use crate::output::Listener;
use std::fmt;
use std::process::Command;
use std::sync::Arc;
use whykilled_diagnosis::text::{KnownSecrets, MASK, Text, strip_controls};

/// A longer line comes in pieces, so that output with no newline cannot fill the host's memory.
const MOST_LINE_BYTES: usize = 1 << 20;
/// With its fields, an event must stay under the 16 KiB at which container runtimes split a line.
const MOST_LOGGED_BYTES: usize = 8 * 1024;

/// One of a command's two output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

impl fmt::Display for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Stream::Stdout => "stdout",
            Stream::Stderr => "stderr",
        })
    }
}

/// Sends the lines of one stream wherever the supervisor wants them.
pub(super) fn listener(stream: Stream, command: &Command, supervisor: &Supervisor, control: &Arc<Control>) -> Listener {
    let (callback, control) = (supervisor.on_line.clone(), Arc::clone(control));
    let mut censor =
        supervisor.logs_output.then(|| Censor { secrets: Invocation::of(command).secrets(), in_key: false });
    let mut splitter = Splitter::default();
    Box::new(move |bytes| {
        control.call(|| {
            splitter.push(bytes, |line, is_continuation| {
                // The rest of a cut line could begin with half of a secret.
                if let Some(censor) = censor.as_mut().filter(|_| !is_continuation) {
                    trace::line(stream, &censor.clean(line));
                }
                if let Some(callback) = &callback {
                    callback(stream, line);
                }
            });
        });
    })
}

#[derive(Default)]
struct Splitter {
    partial: Vec<u8>,
    /// Whether the start of the present line has been given out already.
    is_continuation: bool,
}

impl Splitter {
    /// Empty `bytes` are the end of the stream.
    fn push(&mut self, bytes: &[u8], mut each: impl FnMut(&str, bool)) {
        if bytes.is_empty() && !self.partial.is_empty() {
            each(&String::from_utf8_lossy(&std::mem::take(&mut self.partial)), self.is_continuation);
        }
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            let ended = part.strip_suffix(b"\n");
            self.partial.extend_from_slice(ended.unwrap_or(part));
            while self.partial.len() > MOST_LINE_BYTES {
                let starts_character = |at: &usize| self.partial[*at] & 0xC0 != 0x80;
                let end = (MOST_LINE_BYTES - 3..=MOST_LINE_BYTES).rfind(starts_character).unwrap_or(MOST_LINE_BYTES);
                each(
                    &String::from_utf8_lossy(&self.partial[..end]),
                    std::mem::replace(&mut self.is_continuation, true),
                );
                self.partial.drain(..end);
            }
            if ended.is_some() {
                let line = self.partial.strip_suffix(b"\r").unwrap_or(&self.partial);
                each(&String::from_utf8_lossy(line), std::mem::take(&mut self.is_continuation));
                self.partial.clear();
            }
        }
    }
}

/// Makes lines safe for a log.
struct Censor {
    secrets: KnownSecrets,
    /// A private key has many lines, and only its first says what it is.
    in_key: bool,
}

impl Censor {
    fn clean(&mut self, line: &str) -> Text {
        // Twice what is kept, so that a secret which the last cut goes through is still recognised.
        let line = strip_controls(&line[..line.floor_char_boundary(2 * MOST_LOGGED_BYTES)]);
        let was_in_key = self.in_key;
        let begins_key = line.contains("-----BEGIN") && line.contains("PRIVATE KEY");
        self.in_key = (was_in_key || begins_key) && !line.contains("-----END");
        if was_in_key { MASK.into() } else { Text::line(&self.secrets.mask(&line)).cut(MOST_LOGGED_BYTES) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(input: &[u8], chunk_bytes: usize) -> Vec<(String, bool)> {
        let (mut splitter, mut lines) = (Splitter::default(), Vec::new());
        for chunk in input.chunks(chunk_bytes).chain([&[][..]]) {
            splitter.push(chunk, |line, is_continuation| lines.push((line.to_owned(), is_continuation)));
        }
        lines
    }

    #[test]
    fn lines_are_the_same_wherever_reads_fall() {
        let input = b"one\r\n\ncaf\xc3\xa9 \xff\nno newline";
        for chunk_bytes in 1..=input.len() {
            let lines: Vec<String> = split(input, chunk_bytes).into_iter().map(|(line, _)| line).collect();
            assert_eq!(lines, ["one", "", "café \u{fffd}", "no newline"]);
        }
    }

    #[test]
    fn an_endless_line_comes_in_pieces_of_whole_characters() {
        let long = "€".repeat(MOST_LINE_BYTES / 2);
        let lines = split(format!("{long}\nnext\n").as_bytes(), 65536);
        assert_eq!(lines.iter().map(|(_, continues)| *continues).collect::<Vec<_>>(), [false, true, false]);
        assert!(lines[0].0.len() <= MOST_LINE_BYTES && lines[0].0.clone() + &lines[1].0 == long);
    }

    #[test]
    fn no_line_of_a_private_key_is_logged() {
        let mut censor = Censor { secrets: KnownSecrets::default(), in_key: false };
        let lines = ["-----BEGIN EC PRIVATE KEY-----", "MHcCAQEEIBody", "-----END EC PRIVATE KEY-----", "after"];
        let logged = lines.map(|line| censor.clean(line).to_string());
        assert_eq!(logged[1..], [MASK, MASK, "after"]);
    }
}
