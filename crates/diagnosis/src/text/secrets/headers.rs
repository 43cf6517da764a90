//! HTTP headers whose secret is more than one word.

use super::scan::{glimpse, span, split_name};
use super::value_shape::Hint;
use super::values::{bare, rest_of_line};
use super::word_set::WordSet;
use super::{MASK, prose};

static SCHEMES: WordSet = WordSet::new("bearer basic token digest negotiate ntlm oauth apikey aws4-hmac-sha256");

/// The length of the secret that `value` starts with, if `name` is such a header.
pub(super) fn length(name: &str, value: &str) -> Option<usize> {
    static AUTHORIZATION: WordSet = WordSet::new("authorization auth");
    static COOKIE: WordSet = WordSet::new("cookie cookies");
    if AUTHORIZATION.has_ending_of(name) {
        authorization(value)
    } else if COOKIE.has_ending_of(name) {
        cookies(value)
    } else {
        None
    }
}

/// Whether `value` is a scheme and a credential, such as `Bearer x`.
pub(super) fn has_credential(value: &str) -> bool {
    SCHEMES.has(split_name(value).0) && authorization(value).is_some()
}

fn authorization(value: &str) -> Option<usize> {
    let (scheme, rest) = split_name(value);
    let credential = rest.strip_prefix(' ')?;
    let seen = glimpse(credential);
    let first = &seen[..bare(seen)];
    if SCHEMES.has(scheme) {
        let has_parameters = split_name(seen).1.strip_prefix('=').is_some_and(|after| {
            after.trim_start_matches(['"', '\\']).starts_with(|next: char| next.is_ascii_alphanumeric())
        });
        if has_parameters {
            return Some(rest_of_line(value));
        }
        if first != MASK && (!Hint::Sure.admits(first) || prose::starts_message(first)) {
            return None;
        }
    } else if scheme.is_empty() || Hint::Likely.admits(scheme) || !Hint::Possible.admits(first) {
        return None;
    }
    Some(scheme.len() + 1 + bare(credential))
}

/// Which of the cookies is the session cannot be told, so all go.
fn cookies(value: &str) -> Option<usize> {
    let is_pair = |text: &str| matches!(split_name(text), (name, rest) if !name.is_empty() && rest.starts_with('='));
    is_pair(value).then_some(())?;
    let mut end = 0;
    loop {
        end += span(&value[end..], |byte| !(byte.is_ascii_whitespace() || b";\"'\\]}".contains(&byte)));
        let gap = if value[end..].starts_with("; ") { 2 } else { usize::from(value[end..].starts_with(';')) };
        if gap == 0 || !is_pair(&value[end + gap..]) {
            return Some(end);
        }
        end += gap;
    }
}
