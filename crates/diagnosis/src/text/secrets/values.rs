//! Where a value ends.

use super::scan::{glimpse, is_quote, span, split_name};
use super::value_shape::Hint;
use std::ops::Range;

/// Longest first. The first two are a quote inside quotes, as shells trace it.
const QUOTES: [&str; 10] = [r"'\''", r#"'"'"'"#, r#"\\\""#, r#"""""#, r#"\""#, r"\'", "\"", "'", "`", "&quot;"];

pub(super) fn opening_quote(text: &str) -> Option<&'static str> {
    QUOTES.into_iter().find(|quote| text.starts_with(quote))
}

/// The value at `start` as `length` measures it, if a glimpse of it `is_secret`.
pub(super) fn measure(
    text: &str,
    start: usize,
    length: impl Fn(&str) -> usize,
    is_secret: impl FnOnce(&str) -> bool,
) -> Option<Range<usize>> {
    let seen = glimpse(&text[start..]);
    is_secret(&seen[..length(seen)]).then(|| start..start + length(&text[start..]))
}

/// What is inside the quotes that open at `start`, if it `is_secret`.
pub(super) fn quoted(text: &str, start: usize, is_secret: impl FnOnce(&str) -> bool) -> Option<Range<usize>> {
    let quote = opening_quote(&text[start..])?;
    // Before these, the quote more likely closes something, as in `prompt "Password:" timed out`.
    let is_inside = |value: &str| !value.starts_with([' ', ',', ')', ']']) && is_secret(value);
    measure(text, start + quote.len(), |inside| until_quote(inside, quote), is_inside)
}

/// The value at `start`, with or without quotes, if `hint` admits it.
pub(super) fn quoted_or_bare(text: &str, start: usize, hint: Hint) -> Option<Range<usize>> {
    match opening_quote(&text[start..]) {
        Some(_) => quoted(text, start, |value| hint.admits(value)),
        None => measure(text, start, bare, |value| hint.admits(value)),
    }
}

/// The length up to the closing quote, or to the end of the line if there is none.
pub(super) fn until_quote(inside: &str, quote: &str) -> usize {
    let (bytes, mut at) = (inside.as_bytes(), 0);
    while at < bytes.len() && bytes[at] != b'\n' {
        if bytes[at..].starts_with(quote.as_bytes()) {
            // SQL doubles a quote to escape it.
            if !(quote == "'" && bytes[at..].starts_with(b"''") && at > 0) {
                break;
            }
            at += 1;
        } else if bytes[at] == b'\\' && matches!(bytes.get(at + 1), Some(b'\\' | b'"' | b'\'')) {
            at += 1;
        }
        at += 1;
    }
    at
}

/// The length of a value without quotes. A password may hold `,`, `;` or `&`, so they end it only before another field.
pub(super) fn bare(text: &str) -> usize {
    let mut at = 0;
    loop {
        at += span(&text[at..], |byte| !(byte.is_ascii_whitespace() || is_quote(byte) || b",;&\\<".contains(&byte)));
        let rest = &text[at..];
        let goes_on = match rest.as_bytes().first() {
            Some(b',' | b';' | b'&') => !starts_field(&rest[1..]),
            Some(b'\\') => !(rest[1..].starts_with(['"', '\'', '\\', 'n', 'r']) || rest.starts_with("\\u0026")),
            Some(b'<') => !rest.starts_with("</"),
            _ => false,
        };
        if !goes_on {
            return without_closers(&text[..at]).len();
        }
        at += 1;
    }
}

fn starts_field(text: &str) -> bool {
    let (name, rest) = split_name(text);
    // ADO has names of two words, such as `Initial Catalog`.
    let rest = rest.strip_prefix(' ').map_or(rest, |second| split_name(second).1);
    !name.is_empty() && rest.starts_with(['=', ':', '['])
}

/// A value without the punctuation of the list or sentence around it.
pub(super) fn without_closers(value: &str) -> &str {
    let value = value.strip_suffix(':').filter(|list| list.ends_with([']', ')'])).unwrap_or(value);
    value.trim_end_matches([',', ';', ')', ']', '}', '\\'])
}

pub(super) fn rest_of_line(text: &str) -> usize {
    span(text, |byte| byte != b'\n')
}

/// YAML's value at `start`: the rest of its line, and the lines that are indented further than its key.
pub(super) fn yaml_block(text: &str, key_start: usize, start: usize) -> Range<usize> {
    let margin = text[..key_start].bytes().rev().take_while(|byte| *byte != b'\n').count();
    let mut end = start + rest_of_line(&text[start..]);
    while end < text.len() && span(&text[end + 1..], |byte| byte == b' ') > margin {
        end += 1 + rest_of_line(&text[end + 1..]);
    }
    start..end
}
