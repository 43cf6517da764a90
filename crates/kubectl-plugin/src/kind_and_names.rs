//! kubectl also takes `deployment web db` for `deployment/web deployment/db`.

/// Joins the first word to each of the others, if it is a kind. Other words stay as they are.
pub(crate) fn expand(words: &[String], is_kind: impl Fn(&str) -> bool) -> Vec<String> {
    match words {
        [kind, names @ ..] if is_kind(kind) && !names.is_empty() => {
            names.iter().map(|name| format!("{kind}/{name}")).collect()
        }
        _ => words.to_vec(),
    }
}
