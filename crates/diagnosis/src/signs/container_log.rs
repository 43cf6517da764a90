//! What a container said at its end: in its log, and in its termination message.

use super::{json_entries, stack_traces, without_margin};
use crate::evidence::Output;
use crate::text::{KnownSecrets, Text, cut, strip_controls};

/// What is further from the end than this was survived. The lines of stack traces do not count.
const WEIGHED_LINES: usize = 60;
const SHOWN_LINES: usize = 12;
const SHOWN_LINE_BYTES: usize = 400;
const MESSAGE_BYTES: usize = 8192;

impl Output {
    /// Its tail has the end of the log with the error in it, and then the whole message.
    pub fn from_container(log: Option<&str>, message: &str, secrets: &KnownSecrets) -> Output {
        let end = last_words(&strip_controls(log.unwrap_or_default()));
        let mut output = Output::from_streams(&[end.as_str(), message], true, secrets);
        let clean = |text: &str| Text::new(&secrets.mask(text));
        let end = clean(&end);
        let message = clean(message).cut(MESSAGE_BYTES);
        // With FallbackToLogsOnError the message is the log's end, and may begin in the middle of a line.
        let said = message.trim();
        let is_copy = end.trim_end().ends_with(said) || (said.contains('\n') && end.contains(said));
        let message = if is_copy { Text::default() } else { message };

        // JSON may have hidden a secret behind its escapes.
        let streams = [clean(&json_entries::in_words(&end)), message];
        output.find_error(&streams);
        let [end, message] = streams;
        let is_news = |line: &&str| !line.trim().is_empty() && !message.lines().any(|said| said == *line);
        let lines: Vec<&str> = end.lines().filter(is_news).collect();
        let error = output.error_line.as_deref().and_then(|error| place_of(error, &lines));
        let shown =
            stack_traces::folded(&lines, error, SHOWN_LINES).into_iter().map(|line| cut(&line, SHOWN_LINE_BYTES));
        let shown: Vec<String> = shown.chain(message.lines().map(str::to_owned)).collect();
        output.tail = (log.is_some() || !shown.is_empty()).then(|| Text::new(&shown.join("\n")));
        output.error_line = output.error_line.map(|line| Text::line(json_entries::without_level(&line)));
        output
    }
}

fn last_words(log: &str) -> String {
    let lines: Vec<&str> = log.lines().collect();
    let in_traces = stack_traces::in_traces(&lines);
    let mut counted = (0..lines.len()).rev().filter(|place| !in_traces[*place] && !lines[*place].trim().is_empty());
    lines[counted.nth(WEIGHED_LINES - 1).unwrap_or(0)..].join("\n")
}

/// The error may have been cut short, or put together from two lines.
fn place_of(error: &str, lines: &[&str]) -> Option<usize> {
    let start = error.trim_end_matches("...");
    let holds_it = lines.iter().rposition(|line| line.replace('\t', " ").contains(start));
    let begins_it =
        |line: &&str| Some(without_margin(line)).is_some_and(|line| line.len() > 8 && error.starts_with(line));
    holds_it.or_else(|| lines.iter().rposition(begins_it))
}
