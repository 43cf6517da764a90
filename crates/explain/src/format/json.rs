//! JSON that starts a line: an object, a list of them, a pasted part of one, or an entry of a structured log.

use super::inline_json::names_an_object;
use super::json_stream::{Fed, JsonStream};
use super::{Format, Line, Outcome};
use crate::input::Input;
use crate::lines::Then;
use crate::memory_budget;
use crate::refusal::Refusal;

/// JSON beyond the limits is refused if it starts this early. Later on, it is one odd line of a log.
const FIRST_LINES: u64 = 200;

#[derive(Default)]
pub(super) struct Json {
    stream: Option<JsonStream>,
    first_line: u64,
}

impl Format for Json {
    fn keywords(&self) -> Vec<&'static str> {
        vec![
            "\"apiVersion\": ",
            "\"exitCode\": ",
            "\"involvedObject\": ",
            "\"OOMKilled\": ",
            "\"schema_version\": ",
            "\"waiting\": ",
        ]
    }

    fn is_document(&self) -> bool {
        true
    }

    fn wants_more(&self) -> bool {
        self.stream.is_some()
    }

    fn read(&mut self, line: Line<'_>, input: &mut Input<'_>) -> Result<Outcome, Refusal> {
        let mut rest = line.body;
        // Documents may follow each other on one line, and a prompt may follow the last.
        while !rest.is_empty() || self.stream.is_some() {
            if self.stream.is_none() {
                (self.stream, self.first_line) = (JsonStream::begin(rest), input.line_number);
            }
            match self.feed(rest, line.then, input)? {
                Fed::Open => break,
                Fed::Ended(used) => rest = rest[used..].trim_start_matches([',', ' ', '\t']),
                Fed::Broken if rest.len() == line.body.len() => return Ok(Outcome::Passed),
                Fed::Broken => {
                    input.hand_back(rest, None);
                    break;
                }
            }
        }
        Ok(if line.body.is_empty() && self.stream.is_none() { Outcome::Passed } else { Outcome::Taken })
    }

    fn finish(&mut self, input: &mut Input<'_>) -> Result<(), Refusal> {
        let Some(stream) = self.stream.take() else { return Ok(()) };
        let (text, is_cut) = stream.finish();
        // A lone brace began something else.
        if !(is_cut && text == "{}") {
            self.parse(&text, is_cut, input)?;
            // In a log, a bracket that is never closed is nothing unusual.
            input.is_cut |= is_cut && (text.contains("\"apiVersion\"") || input.has_object || input.then == Then::End);
        }
        Ok(())
    }
}

impl Json {
    fn feed(&mut self, piece: &str, then: Then, input: &mut Input<'_>) -> Result<Fed, Refusal> {
        let Some(stream) = &mut self.stream else { return Ok(Fed::Broken) };
        let fed = match stream.feed(piece, then != Then::More) {
            Err(refusal) if self.first_line <= FIRST_LINES => return Err(refusal),
            fed => fed.unwrap_or(Fed::Broken),
        };
        for item in std::mem::take(&mut stream.items) {
            self.parse(&item, false, input)?;
        }
        if fed != Fed::Open {
            self.finish(input)?;
        }
        Ok(fed)
    }

    fn parse(&self, text: &str, is_cut: bool, input: &mut Input<'_>) -> Result<(), Refusal> {
        match memory_budget::json(text) {
            Err(refusal) if self.first_line <= FIRST_LINES => return Err(refusal),
            Ok(Ok(value)) => return input.add_value(value, is_cut),
            Ok(Err(error)) if text.contains("\"apiVersion\"") || names_an_object(text) => {
                input.note_damage(&format!("it is not valid JSON ({error} of the object)"));
                let before = input.parsed.saved.mark();
                input.add_loose_status(text, before);
            }
            _ => input.hand_back(text, None),
        }
        Ok(())
    }
}
