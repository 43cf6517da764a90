//! Passwords in SQL statements.

use super::scan::{Word, glimpse, skip, span};
use super::value_shape::Hint;
use super::values::{opening_quote, quoted_or_bare};
use super::word_set::WordSet;
use std::ops::Range;

static BEFORE_PASSWORD: WordSet = WordSet::new("with encrypted unencrypted login superuser");

pub(super) fn password(word: &Word) -> Option<Range<usize>> {
    let is = |word: &str, keyword: &str| word.eq_ignore_ascii_case(keyword);
    let keyword = word.as_str();
    let identifies = (is(keyword, "by") || is(keyword, "as")) && word.earlier.iter().any(|word| is(word, "identified"));
    if !(identifies || is(keyword, "password")) || !word.after().starts_with([' ', '(']) {
        return None;
    }
    let mut rest = skip(word.after(), " (");
    let is_set = is(word.earlier[0], "set") && rest.get(..4).is_some_and(|next| is(next, "for "));
    if is_set {
        let account = span(glimpse(rest), |byte| byte != b'=' && byte != b'\n');
        rest = skip(rest[account..].strip_prefix('=')?, " ");
    }
    let hint = match opening_quote(rest) {
        Some(_) if identifies || is_set || keyword == "PASSWORD" || BEFORE_PASSWORD.has(word.earlier[0]) => Hint::Sure,
        // Oracle needs no quotes, and neither does an English sentence.
        None if keyword == "BY" && !rest.starts_with("PASSWORD") => Hint::Sure,
        None if identifies => Hint::Likely,
        _ => return None,
    };
    quoted_or_bare(word.text, word.offset_of(rest), hint)
}
