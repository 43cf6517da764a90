//! Turns bytes, however they were saved, into lines of text. It holds one buffer, whatever the input's size.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use whykilled_diagnosis::internal::text::strip_controls;

/// A longer line comes in pieces.
const BUFFER_BYTES: usize = 1 << 20;
const SNIFFED_BYTES: u64 = 4096;

/// What follows a piece of text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Then {
    Newline,
    /// More of the same line.
    More,
    /// The end of the input, with no newline, so perhaps not the line's real end.
    End,
}

/// The input as UTF-8, or what it is if it is not text.
pub(super) fn decode<'a>(mut input: impl Read + 'a) -> io::Result<Result<Box<dyn Read + 'a>, &'static str>> {
    let mut head = Vec::new();
    input.by_ref().take(SNIFFED_BYTES).read_to_end(&mut head)?;
    let zeros_at = |offset| head.iter().skip(offset).step_by(2).filter(|byte| **byte == 0).count() * 2;
    let (even, odd, most) = (zeros_at(0), zeros_at(1), head.len() * 3 / 4);
    let unit: Option<fn([u8; 2]) -> u16> = match head[..] {
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [0xfd, b'7', b'z', ..] | [b'P', b'K', 3, 4, ..] => {
            return Ok(Err("compressed: unpack it, or pipe it in, as in `zcat FILE | whykilled explain -`"));
        }
        [b'L', b'P', b'K', b'S', b'H', b'H', b'R', b'H', ..] => {
            return Ok(Err("a binary journal: pipe it in with `journalctl --file FILE | whykilled explain -`"));
        }
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => return Ok(Err("in UTF-32: save it as UTF-8")),
        [0xff, 0xfe, ..] => Some(u16::from_le_bytes),
        [0xfe, 0xff, ..] => Some(u16::from_be_bytes),
        _ if odd > most && even < odd / 4 => Some(u16::from_le_bytes),
        _ if even > most && odd < even / 4 => Some(u16::from_be_bytes),
        _ if is_binary(&head) => return Ok(Err("binary, not text")),
        _ => None,
    };
    let whole = Cursor::new(head).chain(input);
    Ok(Ok(match unit {
        Some(unit) => {
            Box::new(Utf16 { input: BufReader::new(whole), unit, odd_bytes: Vec::new(), decoded: Cursor::default() })
        }
        None => Box::new(whole),
    }))
}

/// A run of NULs counts once, since a crash leaves one in a log.
fn is_binary(head: &[u8]) -> bool {
    let is_odd = |byte: u8| byte < b' ' && !b"\x07\x08\t\n\x0c\r\x1b".contains(&byte);
    let odd = head.chunk_by(|first, second| first == second).filter(|run| is_odd(run[0])).count();
    odd * 50 > head.len() || (!head.is_empty() && head.iter().all(|byte| *byte == 0))
}

struct Utf16<R> {
    input: BufReader<R>,
    unit: fn([u8; 2]) -> u16,
    /// Half a unit, or half a surrogate pair, from the end of the last read.
    odd_bytes: Vec<u8>,
    decoded: Cursor<String>,
}

impl<R: Read> Read for Utf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty() {
            let fresh = self.input.fill_buf()?;
            if fresh.is_empty() {
                return Ok(0);
            }
            self.odd_bytes.extend_from_slice(fresh);
            self.input.consume(self.input.buffer().len());
            let mut units: Vec<u16> = self.odd_bytes.as_chunks().0.iter().copied().map(self.unit).collect();
            units.pop_if(|last| (0xd800..0xdc00).contains(last));
            self.odd_bytes.drain(..units.len() * 2);
            self.decoded = Cursor::new(String::from_utf16_lossy(&units));
        }
        self.decoded.read(buffer)
    }
}

/// Calls `take` with each line, free of colour codes. A line ends in LF, CRLF or CR.
pub(super) fn each_line<E: From<io::Error>>(
    mut input: impl Read,
    mut take: impl FnMut(&str, Then) -> Result<(), E>,
) -> Result<(), E> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    let mut after_return = false;
    loop {
        let room = BUFFER_BYTES - buffer.len();
        let at_end = input.by_ref().take(room as u64).read_to_end(&mut buffer)? < room;
        let whole = match memchr::memrchr2(b'\n', b'\r', &buffer) {
            _ if at_end => buffer.len(),
            Some(last) => last + 1,
            // Not inside a character, nor inside a word if that can be helped.
            None => {
                let space = memchr::memrchr(b' ', &buffer).filter(|at| *at > BUFFER_BYTES / 2);
                space
                    .or_else(|| buffer.iter().rposition(|byte| byte & 0xc0 != 0x80).filter(|at| *at > 0))
                    .unwrap_or(buffer.len())
            }
        };
        // The strict check is several times faster, and nearly always passes.
        let text =
            str::from_utf8(&buffer[..whole]).map_or_else(|_| String::from_utf8_lossy(&buffer[..whole]), Cow::Borrowed);
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()) {
            if !(after_return && start == end) {
                take(&plain(&text[start..end]), Then::Newline)?;
            }
            after_return = text.as_bytes()[end] == b'\r';
            start = end + 1;
        }
        if start < text.len() {
            after_return = false;
            take(&plain(&text[start..]), if at_end { Then::End } else { Then::More })?;
        }
        if at_end {
            return Ok(());
        }
        buffer.drain(..whole);
    }
}

/// Without colour codes and byte-order marks, and with the no-break spaces of a web page as spaces.
fn plain(line: &str) -> Cow<'_, str> {
    // These bytes begin an escape, a no-break space and a byte-order mark.
    match memchr::memchr3(0x1b, 0xc2, 0xef, line.as_bytes()) {
        None => Cow::Borrowed(line),
        Some(_) if line.is_ascii() => Cow::Owned(strip_controls(line)),
        Some(_) => Cow::Owned(strip_controls(line).replace('\u{a0}', " ")),
    }
}

/// The line without the timestamp, quotation mark or code fence that a CI system, a mail or a chat put in front.
/// Its own indentation stays.
pub(super) fn without_prefix(mut line: &str) -> &str {
    for _ in 0..3 {
        match after_stamp(line).or_else(|| line.strip_prefix("> ")).or((line == ">").then_some("")) {
            Some(rest) => line = rest,
            None => break,
        }
    }
    match line.strip_prefix("```") {
        Some(language) if language.bytes().all(|byte| byte.is_ascii_lowercase()) => "",
        rest => {
            let line = rest.unwrap_or(line);
            line.strip_suffix("```").unwrap_or(line)
        }
    }
}

/// What follows `2026-12-25T07:14:33.5Z`, `[07:14:33]` or `2026-12-25 07:14:33,512`.
pub(super) fn after_stamp(line: &str) -> Option<&str> {
    // `gh run view --log` starts each line with the job and the step.
    let line = if line.starts_with(char::is_alphabetic) { after_columns(line)? } else { line };
    let (bytes, mut end, mut colons) = (line.as_bytes(), usize::from(line.starts_with('[')), 0);
    bytes.get(end).filter(|first| first.is_ascii_digit())?;
    while let Some(byte) = bytes.get(end) {
        match byte {
            b':' => colons += 1,
            b'0'..=b'9' | b'-' | b'/' | b'.' | b',' | b'T' | b'Z' | b'+' => {}
            b' ' if colons == 0 && end >= 8 => {}
            _ => break,
        }
        end += 1;
    }
    if colons < 2 {
        return None;
    }
    let rest = line[end..].strip_prefix(']').unwrap_or(&line[end..]);
    let rest = if rest.is_empty() { rest } else { rest.strip_prefix([' ', '\t'])? };
    // Container runtimes and GitLab name the stream next.
    Some(match rest.as_bytes() {
        [b's', b't', b'd', _, _, _, b' ', b'F' | b'P', b' ', ..] => &rest[9..],
        [b'0', b'0'..=b'9', b'O' | b'E', b' ' | b'+', ..] => &rest[4..],
        _ => rest,
    })
}

fn after_columns(line: &str) -> Option<&str> {
    Some(&line[memchr::memchr_iter(b'\t', line.as_bytes()).nth(1)? + 1..])
}
