//! Commands that are quoted as text: a shell's trace, a Python list, a JSON array or a Go slice.
//!
//! A shell's splitter will not do. The command sits inside a sentence or inside other quotes, which need not balance.

use super::MASK;
use super::arguments::{Arguments, Claim};
use super::programs::READ_FROM_STDIN;
use super::scan::{is_quote, runs, skip, split_name};
use super::value_shape::Hint;
use super::values::{self, measure, opening_quote, until_quote, without_closers};
use std::ops::Range;

pub(super) fn find(text: &str, found: &mut Vec<Range<usize>>) {
    let mut arguments = Arguments::default();
    let mut pipe = Pipe::default();
    let (mut previous_end, mut covered, mut in_quotes) = (0, 0, false);
    for run in runs(text, |byte| !byte.is_ascii_whitespace() && !is_quote(byte)) {
        let starts_line = text[previous_end..run.start].contains('\n');
        let raw = &text[run.clone()];
        // A backslash continues a shell's line, a comma a list, and a dash a YAML sequence.
        if starts_line && !text[..previous_end].ends_with(['\\', ',']) && raw != "-" {
            (arguments, pipe, in_quotes) = Default::default();
        }
        previous_end = run.end;
        if run.start < covered || (starts_line && raw == "-") {
            continue;
        }
        let piece = Piece::new(text, run);
        let is_closed = text[previous_end..].starts_with(['"', '\'']);
        in_quotes = (in_quotes || (piece.quote.is_some() && piece.word.starts_with(char::is_alphabetic))) && !is_closed;
        if !piece.word.is_empty() {
            let secret = arguments
                .claims(piece.word)
                .filter(|claim| arguments.may_claim_in_text(piece.word, claim))
                .find_map(|claim| piece.secret(&claim));
            arguments.advance(if secret.is_some() { "" } else { piece.word });
            covered = secret.as_ref().map_or(covered, |secret| secret.end);
            found.extend(secret);
            found.extend(pipe.advance(&piece));
        }
        let ends_command = matches!(raw, "|" | "||" | "&&") || raw.ends_with(';');
        if ends_command && !(in_quotes && raw.ends_with(';') && !starts_program(&text[previous_end..])) {
            arguments = Arguments::default();
        }
    }
}

/// Whether a script goes on with a command that has flags, where SQL would go on with words.
fn starts_program(rest: &str) -> bool {
    split_name(skip(rest, " ")).1.starts_with(" -")
}

/// A word of a command, without the punctuation around it.
struct Piece<'a> {
    text: &'a str,
    start: usize,
    word: &'a str,
    /// The quote that opens right before it.
    quote: Option<&'static str>,
}

impl<'a> Piece<'a> {
    fn new(text: &'a str, run: Range<usize>) -> Piece<'a> {
        let unopened = skip(&text[run.clone()], "[({,");
        let start = run.end - unopened.len();
        let quote = ["\\\"", "\"", "'", "`"].into_iter().find(|quote| text[..start].ends_with(quote));
        Piece { text, start, word: without_closers(unopened), quote }
    }

    fn secret(&self, claim: &Claim) -> Option<Range<usize>> {
        let (start, holds) = (self.start + claim.start, |value: &str| claim.holds(value));
        // The quote before these closed a name, as in `"password":` and `key="password">`.
        if self.quote.is_some() && self.word.starts_with([':', '=', '>']) && claim.start == 0 {
            return None;
        }
        let rest = &self.word[claim.start..claim.end.unwrap_or(self.word.len())];
        match self.quote {
            Some(quote) if claim.end.is_none() => measure(self.text, start, |inside| until_quote(inside, quote), holds),
            None if rest.is_empty() && opening_quote(&self.text[start..]).is_some() => {
                values::quoted(self.text, start, holds)
            }
            _ => holds(rest).then(|| start..start + rest.len()),
        }
    }
}

/// Follows `echo SECRET | docker login --password-stdin`, where the secret comes before what gives it away.
#[derive(Default)]
struct Pipe {
    is_echo: bool,
    is_piped: bool,
    echoed: Option<Range<usize>>,
}

impl Pipe {
    fn advance(&mut self, piece: &Piece) -> Option<Range<usize>> {
        match piece.word {
            "echo" | "printf" => *self = Pipe { is_echo: true, ..Pipe::default() },
            "|" => (self.is_echo, self.is_piped) = (false, true),
            "&&" | "||" => *self = Pipe::default(),
            word if self.is_echo && (word.ends_with(MASK) || Hint::Likely.admits(word)) => {
                // `chpasswd` reads `user:password`.
                self.echoed = Some(piece.start + word.find(':').map_or(0, |colon| colon + 1)..piece.start + word.len());
            }
            word if self.is_piped && READ_FROM_STDIN.has(word) => {
                // Without `-S`, sudo passes its input on.
                let reads_it = word != "sudo" || piece.text[piece.start..].starts_with("sudo -S");
                return self.echoed.take_if(|_| reads_it);
            }
            _ => {}
        }
        None
    }
}
