//! The kinds of text that can be read. A new one is a file here and a line in [`all`].

mod description;
mod event_rows;
mod excerpt;
mod inline_json;
mod json;
pub(crate) mod json_stream;
mod kernel_log;
mod log;
mod yaml;
mod yaml_text;

use crate::input::Input;
use crate::lines::Then;
use crate::refusal::Refusal;

/// A line, or a piece of a very long one.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    pub whole: &'a str,
    /// Its end, without a timestamp or a quotation mark.
    pub body: &'a str,
    /// False for the later pieces of a long line.
    pub is_start: bool,
    pub then: Then,
    /// The pod that the structured entry around it names.
    pub origin: Option<&'a str>,
}

/// Whether a format has used a line up.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Taken,
    /// The next format gets it.
    Passed,
}

/// A reader of one kind of text. It is offered each line that no format before it has taken.
pub(crate) trait Format {
    /// In the middle of a long input, only lines with one of these and their neighbours are offered.
    fn keywords(&self) -> Vec<&'static str>;

    /// Whether it takes whole documents. One of these is read from well before its keyword, and while it
    /// [wants more](Self::wants_more) no other format sees a line.
    fn is_document(&self) -> bool {
        false
    }

    /// Whether it needs the next line, even if that has no keyword.
    fn wants_more(&self) -> bool {
        false
    }

    fn read(&mut self, line: Line<'_>, input: &mut Input<'_>) -> Result<Outcome, Refusal>;

    /// Says that so many lines were not offered.
    fn skip(&mut self, _lines: u64) {}

    /// Ends the input.
    fn finish(&mut self, _input: &mut Input<'_>) -> Result<(), Refusal> {
        Ok(())
    }
}

/// In the order in which they are offered a line: documents, then the others, then the log, which takes what is left.
pub(crate) fn all() -> Vec<Box<dyn Format>> {
    let mut formats: Vec<Box<dyn Format>> = vec![
        Box::<json::Json>::default(),
        Box::<yaml::Yaml>::default(),
        Box::<description::Described>::default(),
        Box::new(inline_json::InlineJson),
        Box::new(event_rows::EventRows),
        Box::<kernel_log::KernelLog>::default(),
    ];
    formats.sort_by_key(|format| !format.is_document());
    formats.push(Box::<log::Log>::default());
    formats
}
