//! Turns bytes into lines of text. It holds one buffer, whatever the input's size.
//!
//! The start and the end of an input are read line by line. In between, a keyword search picks the lines.

use crate::keywords;
use crate::refusal::Refusal;
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr2, memrchr2};
use std::borrow::Cow;
use std::io::Read;
use whykilled_diagnosis::text::strip_controls;

/// A longer line comes in pieces.
const BUFFER_BYTES: usize = 1 << 20;
/// So much is read line by line: at the start, at the end, and before the keyword of a document.
pub(crate) const CLOSE_BYTES: usize = 64 << 10;
const SNIFFED_BYTES: usize = 4096;

/// What follows a piece of text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Then {
    Newline,
    /// More of the same line.
    More,
    /// The end of the input, with no newline, so perhaps not the line's real end.
    End,
}

/// Where the lines go.
pub(crate) trait Sink {
    /// A line, free of colour codes. It ended in LF, CRLF or CR.
    fn take(&mut self, line: &str, then: Then) -> Result<(), Refusal>;
    /// So many lines had no keyword.
    fn skip(&mut self, lines: u64);
    /// Whether it needs the next line, even if that has no keyword.
    fn wants_more(&self) -> bool;
}

pub(crate) fn read(bytes: impl Read, sink: &mut impl Sink) -> Result<(), Refusal> {
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    let (mut is_first, mut searched) = (true, 0);
    loop {
        let (held, room) = (buffer.len(), BUFFER_BYTES - buffer.len());
        let at_end = text.by_ref().take(room as u64).read_to_end(&mut buffer)? < room;
        if is_first {
            refuse_binary(&buffer[..buffer.len().min(SNIFFED_BYTES)])?;
        }
        // A crash leaves NULs in a log.
        if memchr::memchr(0, &buffer[held..]).is_some() {
            buffer.retain(|byte| *byte != 0);
        }
        let whole = if at_end { buffer.len() } else { end_of_whole_lines(&buffer) };
        let mut block = Block { text: &buffer[..whole], done: 0, at_end, sink };
        if std::mem::take(&mut is_first) {
            block.read_to(if at_end && whole <= 4 * CLOSE_BYTES { whole } else { CLOSE_BYTES })?;
        }
        block.read_around_keywords(searched)?;
        block.skip_to(block.line_start(whole.saturating_sub(CLOSE_BYTES)));
        if at_end {
            return block.read_to(whole);
        }
        // What stays unread must leave room to go on.
        if buffer.len() - block.done > BUFFER_BYTES / 2 {
            block.read_to(whole)?;
        }
        let done = block.done;
        buffer.drain(..done);
        searched = whole - done;
    }
}

/// Up to the last line's end. A line that fills the buffer is cut between two words, or else two characters.
fn end_of_whole_lines(buffer: &[u8]) -> usize {
    // A CR at the very end may be half of a CRLF.
    let line_end = memrchr2(b'\n', b'\r', buffer.strip_suffix(b"\r").unwrap_or(buffer)).map_or(0, |last| last + 1);
    if buffer.len() - line_end <= BUFFER_BYTES / 2 {
        return line_end;
    }
    let space = memchr::memrchr(b' ', buffer).filter(|at| *at > buffer.len() - BUFFER_BYTES / 4);
    let character = || buffer.iter().rposition(|byte| byte & 0xc0 != 0x80).filter(|at| *at > line_end);
    space.or_else(character).unwrap_or(buffer.len())
}

struct Block<'a, S> {
    text: &'a [u8],
    /// The text before this was read or skipped.
    done: usize,
    at_end: bool,
    sink: &'a mut S,
}

impl<S: Sink> Block<'_, S> {
    /// The text before `searched` is known to have no keyword.
    fn read_around_keywords(&mut self, searched: usize) -> Result<(), Refusal> {
        self.read_to(0)?;
        while let Some(hit) = keywords::find(self.text, self.done.max(searched)) {
            let start = self.line_start(hit);
            let end = memchr2(b'\n', b'\r', &self.text[hit..]).map_or(self.text.len(), |offset| hit + offset);
            // The line before may show that this one is only quoted.
            let reach = if keywords::is_of_document(&self.text[start..end]) { CLOSE_BYTES } else { "\r\n".len() };
            self.skip_to(self.line_start(start.saturating_sub(reach)));
            self.read_to(end)?;
        }
        Ok(())
    }

    fn line_start(&self, at: usize) -> usize {
        let unread = self.text.get(self.done..at).unwrap_or_default();
        let unread = unread.strip_suffix(b"\r").filter(|_| self.text.get(at) == Some(&b'\n')).unwrap_or(unread);
        memrchr2(b'\n', b'\r', unread).map_or(self.done, |last| self.done + last + 1)
    }

    fn skip_to(&mut self, end: usize) {
        if end > self.done {
            self.sink.skip(memchr::memchr_iter(b'\n', &self.text[self.done..end]).count() as u64);
            self.done = end;
        }
    }

    /// Reads the lines that start before `end`, and any more that are wanted.
    fn read_to(&mut self, end: usize) -> Result<(), Refusal> {
        while self.done < self.text.len() && (self.done < end || self.sink.wants_more()) {
            let rest = &self.text[self.done..];
            let (length, ending, then) = match memchr2(b'\n', b'\r', rest) {
                Some(length) => (length, if rest[length..].starts_with(b"\r\n") { 2 } else { 1 }, Then::Newline),
                None => (rest.len(), 0, if self.at_end { Then::End } else { Then::More }),
            };
            self.done += length + ending;
            self.sink.take(&plain(&String::from_utf8_lossy(&rest[..length])), then)?;
        }
        Ok(())
    }
}

fn refuse_binary(head: &[u8]) -> Result<(), Refusal> {
    let is_odd = |byte: &&u8| **byte < b' ' && !b"\0\x07\x08\t\n\x0c\r\x1b".contains(byte);
    Err(Refusal::NotText(match head {
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [0xfd, b'7', b'z', ..] | [b'P', b'K', 3, 4, ..] => {
            "compressed: unpack it, or pipe it in, as in `zcat FILE | whykilled explain -`"
        }
        _ if head.starts_with(b"LPKSHHRH") => {
            "a binary journal: pipe it in with `journalctl --file FILE | whykilled explain -`"
        }
        [0, ..] if head.iter().all(|byte| *byte == 0) => "binary, not text",
        _ if head.starts_with(b"\x7fELF") || head.iter().filter(is_odd).count() * 20 > head.len() => "binary, not text",
        _ => return Ok(()),
    }))
}

/// Without colour codes and byte-order marks, and with the no-break spaces of a web page as spaces.
fn plain(line: &str) -> Cow<'_, str> {
    // These bytes begin an escape, a no-break space and a byte-order mark.
    match memchr::memchr3(0x1b, 0xc2, 0xef, line.as_bytes()) {
        None => Cow::Borrowed(line),
        Some(_) => Cow::Owned(strip_controls(line).replace('\u{a0}', " ")),
    }
}
