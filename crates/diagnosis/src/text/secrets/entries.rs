//! Values that markup keeps apart from their name: XML elements, and pairs of `name` and `value` fields.

use super::names::Name;
use super::scan::{Word, glimpse, skip, span, split_name};
use super::value_shape::Hint;
use super::values::{self, measure, opening_quote};
use super::word_set::WordSet;
use std::ops::Range;

static NAME_LABELS: WordSet = WordSet::new("name key parameterkey optionname --name --key");
static VALUE_LABELS: WordSet = WordSet::new("value parametervalue --value --secret-string");

pub(super) fn value(word: &Word, name: Name) -> Option<Range<usize>> {
    let is_labelled = NAME_LABELS.has(word.earlier[0]);
    if is_labelled && let Some(value) = value_field(word, name.hint) {
        return Some(value);
    }
    let before_prefix = word.before().strip_suffix(':').and_then(|before| before.strip_suffix(word.earlier[0]));
    let is_tag = before_prefix.unwrap_or(word.before()).ends_with('<');
    if is_tag || (is_labelled && word.after().starts_with('"')) { content(word, word.after(), name.hint) } else { None }
}

/// As in a Kubernetes `env` entry: `name: DB_PASSWORD`, then `value: x`.
fn value_field(word: &Word, hint: Hint) -> Option<Range<usize>> {
    let rest = word.after().strip_prefix("</name>").unwrap_or(word.after());
    let labelled = skip(rest, " \t\n\"'\\,<");
    let (label, rest) = split_name(labelled);
    VALUE_LABELS.has(label).then_some(())?;
    if rest.starts_with('>') {
        return content(word, rest, hint);
    }
    let after_sign =
        if label.starts_with('-') { skip(rest, "=") } else { skip(rest, "\"'\\ ").strip_prefix([':', '='])? };
    let value = skip(after_sign, " ");
    let start = word.offset_of(value);
    let is_yaml = rest.starts_with(": ") && opening_quote(value).is_none();
    if !is_yaml {
        return values::quoted_or_bare(word.text, start, hint);
    }
    let seen = glimpse(value);
    let is_secret = seen.starts_with(['|', '>']) || hint.admits(&seen[..values::rest_of_line(seen)]);
    (is_secret && !seen.starts_with(super::MASK))
        .then(|| values::yaml_block(word.text, word.offset_of(labelled), start))
}

/// The text of the element whose opening tag ends in `tag`.
fn content(word: &Word, tag: &str, hint: Hint) -> Option<Range<usize>> {
    let attributes = span(glimpse(tag), |byte| !b"<>\n".contains(&byte));
    let inside = tag[attributes..].strip_prefix('>')?;
    if let Some(data) = inside.strip_prefix("<![CDATA[") {
        let length = |data: &str| values::until_quote(data, "]]>");
        return measure(word.text, word.offset_of(data), length, |value| hint.admits(value));
    }
    let inside = skip(inside, " \t\n");
    let length = |inside: &str| span(inside, |byte| byte != b'<' && byte != b'\n');
    measure(word.text, word.offset_of(inside), length, |value| {
        // With no closing tag it may be a usage text, as in `<token> is required`.
        let is_closed = skip(&inside[value.len()..], " \t\n").starts_with("</");
        if is_closed { hint.admits(value) } else { !value.contains(' ') && Hint::Possible.admits(value) }
    })
}
