//! Reads one input. Any input is a stream of log lines with documents in it, so a pod pasted under a
//! prompt, or printed in the middle of a CI log, is found like one in a file of its own.

use crate::format::{self, Format, Line, Outcome};
use crate::input::{HandedBack, Input};
use crate::lines::{self, Sink, Then};
use crate::parsed_inputs::ParsedInputs;
use crate::prefix::without_prefix;
use crate::refusal::Refusal;
use std::io::Read;

struct Reader<'a> {
    formats: Vec<Box<dyn Format>>,
    input: Input<'a>,
}

/// Adds what `bytes` holds to `parsed`. `name` is what the user calls it, and `subject` what to call its run.
///
/// # Errors
///
/// If it cannot be read, holds nothing of use, or is beyond a limit.
pub fn read(bytes: impl Read, name: &str, subject: &str, parsed: &mut ParsedInputs) -> Result<(), Refusal> {
    let mut reader = Reader { formats: format::all(), input: Input::new(name, parsed) };
    lines::read(bytes, &mut reader)?;
    for place in 0..reader.formats.len() {
        reader.formats[place].finish(&mut reader.input)?;
        reader.read_handed_back()?;
    }
    reader.input.finish(subject)
}

impl Sink for Reader<'_> {
    fn take(&mut self, whole: &str, then: Then) -> Result<(), Refusal> {
        let input = &mut self.input;
        let is_start = std::mem::replace(&mut input.then, then) != Then::More;
        input.line_number += u64::from(is_start);
        input.has_text = input.has_text || !whole.trim().is_empty();
        input.parsed.allowance.earn(whole.len() + 1);
        let line =
            Line { whole, body: if is_start { without_prefix(whole) } else { whole }, is_start, then, origin: None };
        let open = self.formats.iter().position(|format| format.is_document() && format.wants_more());
        // A document that does not take the line has ended, and the line may begin another.
        self.offer(line, open.into_iter().chain(0..self.formats.len()))
    }

    fn skip(&mut self, lines: u64) {
        self.input.line_number += lines;
        self.formats.iter_mut().for_each(|format| format.skip(lines));
    }

    fn wants_more(&self) -> bool {
        self.input.then == Then::More || self.formats.iter().any(|format| format.wants_more())
    }
}

impl Reader<'_> {
    fn offer(&mut self, line: Line<'_>, places: impl Iterator<Item = usize>) -> Result<(), Refusal> {
        for place in places {
            let outcome = self.formats[place].read(line, &mut self.input)?;
            self.read_handed_back()?;
            if outcome == Outcome::Taken {
                break;
            }
        }
        Ok(())
    }

    fn read_handed_back(&mut self) -> Result<(), Refusal> {
        if self.input.handed_back.is_empty() {
            return Ok(());
        }
        let first = match self.input.may_unwrap() {
            true => self.formats.iter().take_while(|format| format.is_document()).count(),
            // Only the log is left, which hands nothing back. So no input can make a format recurse without end.
            false => self.formats.len() - 1,
        };
        self.input.wrapping += 1;
        for HandedBack { text, origin } in std::mem::take(&mut self.input.handed_back) {
            for whole in text.lines() {
                let (body, origin) = (without_prefix(whole), origin.as_deref());
                self.offer(
                    Line { whole, body, is_start: true, then: Then::Newline, origin },
                    first..self.formats.len(),
                )?;
            }
        }
        self.input.wrapping -= 1;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Echo;

    impl Format for Echo {
        fn keywords(&self) -> Vec<&'static str> {
            Vec::new()
        }

        fn read(&mut self, line: Line<'_>, input: &mut Input<'_>) -> Result<Outcome, Refusal> {
            input.hand_back(line.body, None);
            Ok(Outcome::Taken)
        }
    }

    #[test]
    fn a_line_that_a_format_keeps_handing_back_is_read_as_a_log_line() {
        let mut parsed = ParsedInputs::default();
        let mut reader = Reader { formats: format::all(), input: Input::new("input", &mut parsed) };
        reader.formats.insert(reader.formats.len() - 1, Box::new(Echo));
        reader.take("java.lang.OutOfMemoryError: Metaspace", Then::Newline).unwrap();
        reader.formats.last_mut().unwrap().finish(&mut reader.input).unwrap();
        assert!(reader.input.log.unwrap().scanner.has_trouble());
    }
}
