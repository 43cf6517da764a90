//! A random string soon after talk of a secret, in any notation: `API key provided: x`, `auth=("ann", "x")`.

use super::names::alludes_to_secret;
use super::scan::{Word, glimpse, is_name_byte, span};
use super::value_shape::is_random;
use std::ops::Range;

pub(super) fn secret(word: &Word) -> Option<Range<usize>> {
    let is_flag_or_path = word.as_str().starts_with('-') || word.before().ends_with('/');
    if is_flag_or_path || !is_random(word.as_str()) {
        return None;
    }
    let alludes = |earlier: &&str| alludes_to_secret(glimpse(earlier));
    let label = word.earlier[0];
    // People need a request's ID to report a failure.
    let is_id = ["id", "Id", "ID"].iter().any(|end| label.ends_with(end)) && !alludes(&label);
    (!is_id && word.earlier.iter().take(word.earlier_on_line).any(alludes)).then(|| {
        let base64 = span(word.after(), |byte| is_name_byte(byte) || b"+/=".contains(&byte));
        word.start..word.start + word.text[word.start..word.end + base64].trim_end_matches('.').len()
    })
}
