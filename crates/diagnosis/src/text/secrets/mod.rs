//! Finds secrets by their shape, by the name in front of them, or by the program that they are given to.
//!
//! The scanners are hand-written because a regex engine would double the wrapper's memory. Each stays linear in the
//! same way: it decides on a glimpse of bounded length, and reads further only over text that it then skips.

mod arguments;
mod command_text;
mod entries;
mod headers;
mod logins;
mod names;
mod nearby;
mod private_keys;
mod programs;
mod prose;
mod scan;
mod settings;
mod sql;
mod tokens;
mod urls;
mod value_shape;
mod values;
mod word_set;

pub(super) use arguments::Arguments;
pub(super) use names::holds_secret;
pub use names::is_secret_name;

use std::ops::Range;

/// What stands in for a secret.
pub const MASK: &str = "***";

/// Masks every secret that can be recognised in `text`. Masking the result again changes nothing.
pub(super) fn redact(mut text: String) -> String {
    // A mask changes how its neighbours read, so one pass may not be the last.
    const MOST_PASSES: usize = 8;
    for _ in 0..MOST_PASSES {
        match mask_once(&text) {
            Some(masked) => text = masked,
            None => return text,
        }
    }
    // Only text that was built for it gets here, and more passes would make it quadratic.
    MASK.to_owned()
}

/// The text with its secrets masked, if that changes it.
fn mask_once(text: &str) -> Option<String> {
    let secrets = secret_ranges(text);
    if secrets.is_empty() {
        return None;
    }
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for secret in secrets {
        if secret.start >= copied {
            masked.push_str(&text[copied..secret.start]);
            masked.push_str(MASK);
        }
        copied = copied.max(secret.end);
    }
    masked.push_str(&text[copied..]);
    (masked != text).then_some(masked)
}

/// Where the secrets are, by their start. Ranges may overlap.
pub(super) fn secret_ranges(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    private_keys::find(text, &mut found);
    urls::find_credentials(text, &mut found);
    command_text::find(text, &mut found);
    for piece in scan::runs(text, |byte| !byte.is_ascii_whitespace() && !scan::is_quote(byte)) {
        urls::find_in_path(text, piece.clone(), &mut found);
        found.extend(logins::password(text, piece));
    }
    find_by_word(text, &mut found);
    found.retain(|secret| !secret.is_empty());
    found.sort_by_key(|secret| secret.start);
    found
}

fn find_by_word(text: &str, found: &mut Vec<Range<usize>>) {
    let mut earlier = [""; 4];
    let (mut covered, mut previous_end, mut earlier_on_line) = (0, 0, 0);
    for range in scan::runs(text, scan::is_name_byte) {
        if text[previous_end..range.start].contains('\n') {
            earlier_on_line = 0;
        }
        previous_end = range.end;
        if range.start < covered {
            continue;
        }
        let word = scan::Word { text, start: range.start, end: range.end, earlier, earlier_on_line };
        let secret =
            tokens::issued(&word).or_else(|| sql::password(&word)).or_else(|| logins::in_pair(&word)).or_else(|| {
                let name = names::Name::read(word.as_str(), word.is_in_query())?;
                entries::value(&word, name).or_else(|| settings::value(&word, name))
            });
        let secret = secret.or_else(|| nearby::secret(&word));
        covered = secret.as_ref().map_or(covered, |secret| secret.end);
        // The next pass will not see a masked word, so counting it would take a pass for each item of a list.
        if secret.as_ref().is_none_or(|secret| secret.start != word.start) {
            earlier = [word.as_str(), earlier[0], earlier[1], earlier[2]];
            earlier_on_line += 1;
        }
        found.extend(secret);
    }
}

#[cfg(test)]
mod tests;
