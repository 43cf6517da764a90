//! The value after a secret's name and a separator: `token=x`, `"password": "x"`, `:secret => 'x'`, `('auth', 'x')`.

use super::names::{Name, is_plain_qualifier};
use super::scan::{Word, glimpse, is_name_byte, skip, span, split_name};
use super::value_shape::{Hint, is_generated, is_number};
use super::values::{self, bare, measure, opening_quote};
use super::{headers, is_secret_name, prose};
use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
enum Separator {
    /// `name=value` and Go's `Name:value`.
    Tight,
    /// `name = value` and `name => value`, which may be source code.
    Spaced,
    /// `name: value`, which may be a sentence.
    Colon,
    /// `('name', 'value')`, which may be a list of names.
    Comma,
}

/// What languages print between the separator and the value itself.
const WRAPPERS: [&str; 7] = ["[]string{", "Some(", "SecretStr(", "Secret(", "String(", "[", "("];

pub(super) fn value(word: &Word, name: Name) -> Option<Range<usize>> {
    let (separator, rest) = separator(word)?;
    let is_described = !name.is_password
        && is_mid_sentence(word)
        && is_plain_qualifier(word.earlier[0])
        && prose::is_plain_word(word.as_str());
    let hint = if is_described { Hint::Possible } else { name.hint }.min(strongest_hint(word, separator)?);
    let unwrapped = WRAPPERS.iter().find_map(|wrapper| rest.strip_prefix(wrapper));
    let is_wrapped = unwrapped.is_some();
    let rest = unwrapped.unwrap_or(rest);
    // Python's bytes, SQL Server's Unicode strings and the shell's `$'...'`.
    let rest = rest.strip_prefix(['b', 'u', 'N', '$']).filter(|rest| opening_quote(rest).is_some()).unwrap_or(rest);
    let (text, start) = (word.text, word.offset_of(rest));

    if opening_quote(rest).is_some() {
        let hint = if separator == Separator::Colon && is_mid_sentence(word) && !name.is_password {
            hint.min(Hint::Likely)
        } else {
            hint
        };
        return values::quoted(text, start, |value| {
            let is_message = value.contains(' ') && prose::starts_message(value) && !is_generated(value);
            (hint.admits(value) && !is_message) || headers::has_credential(value)
        });
    }
    if separator == Separator::Comma {
        return None;
    }
    if let Some(length) = headers::length(word.as_str(), rest) {
        return Some(start..start + length);
    }
    if separator == Separator::Tight && word.before().ends_with(';') && name.is_password && hint >= Hint::Likely {
        return in_connection_string(text, start);
    }
    if rest.starts_with('{') && !is_generated(split_name(&rest[1..]).0) {
        return None;
    }
    match separator {
        Separator::Colon if !is_wrapped => after_colon(word, Name { hint, ..name }, start),
        _ if word.is_in_query() => measure(text, start, query_field, |value| hint.admits(value)),
        _ => measure(text, start, bare, |value| {
            let is_lexeme = word.as_str() == "token" && prose::is_constant(value);
            let hint = if is_wrapped || is_lexeme { hint.min(Hint::Likely) } else { hint };
            hint.admits(value) && !is_source_code(value, &rest[value.len()..], separator)
        }),
    }
}

/// The separator after the name, and the text after that.
fn separator<'a>(word: &Word<'a>) -> Option<(Separator, &'a str)> {
    let closed = skip(word.after(), "\"'\\]");
    let closed = closed.strip_prefix("&quot;").unwrap_or(closed);
    let spaced = skip(closed, " \t");
    if spaced.starts_with("==") || spaced.starts_with("::") {
        return None;
    }
    if let Some(rest) = spaced.strip_prefix(',') {
        let is_quoted = word.after().starts_with(['"', '\'', '\\']);
        return is_quoted.then(|| (Separator::Comma, skip(rest, " ")));
    }
    let sign = ["=>", ":=", "=", ":", "%3D"].into_iter().find(|sign| spaced.starts_with(sign))?;
    let rest = skip(&spaced[sign.len()..], " \t");
    let is_tight = rest.len() + sign.len() == spaced.len();
    match sign {
        _ if is_tight => Some((Separator::Tight, rest)),
        ":" => Some((Separator::Colon, rest)),
        // The variable is empty, and what follows is another word.
        "=" if spaced.len() == closed.len() && !Hint::Possible.admits(split_name(rest).0) => None,
        _ => Some((Separator::Spaced, rest)),
    }
}

/// How far the name can be trusted where it stands.
fn strongest_hint(word: &Word, separator: Separator) -> Option<Hint> {
    let (before, has_colon) = (word.before(), word.after().starts_with(':'));
    match separator {
        Separator::Comma => Some(Hint::Likely),
        // A test's result.
        Separator::Colon if word.as_str() == "PASS" => None,
        // A URL's user, whose password ends at the host.
        _ if has_colon && before.ends_with("//") => None,
        // The end of a path, or a part of an ARN.
        _ if has_colon && before.ends_with(['/', ':']) => Some(Hint::Possible),
        _ => Some(Hint::Sure),
    }
}

fn is_mid_sentence(word: &Word) -> bool {
    word.before().strip_suffix(' ').is_some_and(|before| before.ends_with(char::is_alphabetic))
}

/// After `name: ` comes a value in YAML and in headers, and a reason in an error.
fn after_colon(word: &Word, name: Name, start: usize) -> Option<Range<usize>> {
    let seen = glimpse(&word.text[start..]);
    let line = &seen[..values::rest_of_line(seen)];
    if matches!(line, "|" | "|-" | "|+" | ">" | ">-") {
        return (name.hint == Hint::Sure).then(|| values::yaml_block(word.text, word.start, start));
    }
    let (first, rest) = line.split_at(bare(line));
    if prose::starts_message(first) || is_source_code(first, rest, Separator::Colon) {
        return None;
    }
    let goes_on = rest.starts_with(' ') && !skip(rest, " ").is_empty() && !skip(rest, " ").starts_with('#');
    let is_plain = prose::is_plain_word(first);
    let starts_line =
        || word.before().bytes().rev().find(|byte| !b" -".contains(byte)).is_none_or(|byte| byte == b'\n');
    if name.is_password && name.hint == Hint::Sure && is_plain && goes_on && !prose::is_message(line) && starts_line() {
        return Some(start..start + values::rest_of_line(&word.text[start..]));
    }
    let strongest = if first.ends_with(':') || (prose::is_constant(first) && !name.is_password) {
        Hint::Possible
    } else if (goes_on && (is_plain || (is_number(first) && !name.is_password)))
        || (is_mid_sentence(word) && (goes_on || !name.is_password))
    {
        Hint::Likely
    } else {
        Hint::Sure
    };
    measure(word.text, start, bare, |value| name.hint.min(strongest).admits(value))
}

/// Whether it is an expression in a line that a traceback quotes.
fn is_source_code(value: &str, after: &str, separator: Separator) -> bool {
    let (identifier, rest) = split_name(value);
    if identifier.is_empty() || identifier.contains(|next: char| next.is_ascii_digit() || next == '-') {
        return false;
    }
    let is_argument = after.starts_with([',', ')']) && is_secret_name(identifier);
    let is_field = separator == Separator::Spaced && (identifier.contains('.') || identifier == "await");
    (rest.starts_with(['(', '[']) || (rest.is_empty() && (is_argument || is_field))) && !is_generated(value)
}

fn query_field(rest: &str) -> usize {
    let end = span(rest, |byte| !(byte.is_ascii_whitespace() || b"&<>\"'\\".contains(&byte)));
    values::without_closers(rest[..end].trim_end_matches(':')).len()
}

/// ADO and ODBC allow spaces in a value, and anything between braces.
fn in_connection_string(text: &str, start: usize) -> Option<Range<usize>> {
    let seen = glimpse(&text[start..]);
    if seen.starts_with('{') {
        let length = |inside: &str| span(inside, |byte| byte != b'}' && byte != b'\n');
        return measure(text, start + 1, length, |value| Hint::Sure.admits(value));
    }
    let field = span(seen, |byte| is_name_byte(byte) || byte == b' ');
    let length = |rest: &str| if seen[field..].starts_with(';') { field.max(bare(rest)) } else { bare(rest) };
    measure(text, start, length, |value| Hint::Sure.admits(value))
}
