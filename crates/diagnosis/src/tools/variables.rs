//! The environment variables that advice may have a program set.

use crate::text::Text;
use std::collections::BTreeMap;

/// Each holds one count, so a new value loses nothing.
#[rustfmt::skip]
const COUNTS: &[&str] = &[
    "CARGO_BUILD_JOBS", "CHILD_CONCURRENCY", "CMAKE_BUILD_PARALLEL_LEVEL", "GRPC_PYTHON_BUILD_EXT_COMPILER_JOBS",
    "JOBS", "MAX_JOBS", "POETRY_INSTALLER_MAX_WORKERS", "UV_CONCURRENT_BUILDS", "UV_CONCURRENT_DOWNLOADS",
];

/// Each holds a list of flags, so a new value must keep the others.
const LISTS: &[&str] = &["NODE_OPTIONS", "JAVA_TOOL_OPTIONS", "MAKEFLAGS", "GOFLAGS"];

const LONGEST_KEPT_BYTES: usize = 200;

type Lists = BTreeMap<Text, Option<Text>>;

/// A variable that a sentence says to set.
pub(crate) struct Assignment<'a> {
    pub variable: &'a str,
    pub text: &'a str,
    pub is_list: bool,
}

/// The known variables that a sentence of ours sets as `NAME=value`, in its order.
pub(crate) fn assignments_in(sentence: &str) -> impl Iterator<Item = Assignment<'_>> {
    sentence.split(' ').filter_map(|word| {
        let (variable, text) = word.trim_end_matches(['.', ',']).split_once('=')?;
        let is_list = LISTS.contains(&variable);
        (is_list || COUNTS.contains(&variable)).then_some(Assignment { variable, text, is_list })
    })
}

/// The lists that a process has. With no `PATH`, its environment was probably not readable.
pub(super) fn of_process<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Option<Lists> {
    variable("PATH")?;
    Some(LISTS.iter().filter_map(|name| Some((Text::from(*name), harmless(variable(name)?)))).collect())
}

/// The lists that a container may have. What its spec does not spell out may come from the image or a ConfigMap.
pub(super) fn of_container<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Lists {
    let known = |name: &str| harmless(variable(name).filter(|text| !text.is_empty())?);
    LISTS.iter().map(|name| (Text::from(*name), known(name))).collect()
}

/// The text, if it is only switches and numbers. Any other value may be a secret that no pattern knows.
fn harmless(text: &str) -> Option<Text> {
    let is_harmless = |word: &str| {
        let (flag, value) = word.split_once('=').unwrap_or((word, "0"));
        let number = value.trim_end_matches(['k', 'K', 'm', 'M', 'g', 'G']);
        flag.starts_with('-')
            // A system property is the program's own, and its number may be a PIN.
            && !flag.starts_with("-D")
            && flag.chars().all(|each| each.is_ascii_alphanumeric() || "-_:+".contains(each))
            && number.chars().all(|each| each.is_ascii_digit() || each == '.')
    };
    let words: Vec<&str> = text.split_whitespace().collect();
    let text = (text.len() <= LONGEST_KEPT_BYTES && words.iter().copied().all(is_harmless)).then(|| words.join(" "))?;
    Some(Text::line(&text)).filter(|cleaned| cleaned.as_str() == text)
}
