//! What the kubelet, the runtimes and the scheduler say, as data.
//!
//! A message is a chain of errors with names in it. A pattern spells out one link of the chain in the words of
//! the program that prints it, so no name can match, whatever it is.

mod placement;
mod probes;
mod pulls;
mod removals;
mod starts;
mod volume_claims;

pub(super) use placement::{ADMISSION, CREATION, SCHEDULING};
pub(super) use probes::{PROBE_FAILURES, PROBE_KILLS};
pub(super) use pulls::PULLS;
pub(super) use removals::{EVICTIONS, Eviction, NODE_OOM, USAGE};
pub(super) use starts::{LAST_STEP, NO_ROOM, NoRoom, STARTS};
pub(super) use volume_claims::{CLAIMS, NAMES_A_CLAIM};

use regex::bytes::{Captures, Regex, RegexBuilder};
use std::sync::OnceLock;

/// What stands in a container's way, as far as the rules need to know.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Obstacle {
    /// Trouble that the pod may outlast.
    Passing,
    /// The spec names something that does not exist, but may yet be created.
    Missing,
    /// An image that only a new spec or a new push provides.
    NoImage,
    /// A spec that cannot run as it is.
    WrongSpec,
    /// It only repeats that there is one, and another message says which.
    Echo,
}

/// One message, in the wordings of the programs that print it.
pub(super) struct Row<T: 'static> {
    pub means: T,
    pattern: &'static str,
    /// It may have the blanks that `Facts::with_names` fills in.
    pub advice: &'static str,
    /// Messages that this row must be the first to match, and one that it must not match.
    #[cfg_attr(not(test), expect(dead_code))]
    samples: (&'static [&'static str], &'static str),
}

/// The messages on one subject. The first row that matches counts.
pub(super) struct Table<T: 'static> {
    rows: &'static [Row<T>],
    compiled: OnceLock<Vec<Option<Regex>>>,
}

/// A row that matched.
pub(super) struct Match<'a, T: 'static> {
    pub row: &'static Row<T>,
    message: &'a str,
    captures: Captures<'a>,
}

impl<T> Table<T> {
    const fn new(rows: &'static [Row<T>]) -> Table<T> {
        Table { rows, compiled: OnceLock::new() }
    }

    fn patterns(&self) -> impl Iterator<Item = (&'static Row<T>, &Regex)> {
        let compiled = self.compiled.get_or_init(|| self.rows.iter().map(|row| compile(row.pattern)).collect());
        self.rows.iter().zip(compiled).filter_map(|(row, regex)| Some((row, regex.as_ref()?)))
    }

    pub fn find<'a>(&self, message: &'a str) -> Option<Match<'a, T>> {
        self.patterns()
            .find_map(|(row, regex)| Some(Match { row, message, captures: regex.captures(message.as_bytes())? }))
    }

    /// Every match of every row.
    pub fn find_all<'a>(&self, message: &'a str) -> impl Iterator<Item = Match<'a, T>> {
        self.patterns().flat_map(move |(row, regex)| {
            regex.captures_iter(message.as_bytes()).map(move |captures| Match { row, message, captures })
        })
    }
}

impl<'a, T> Match<'a, T> {
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.message.get(self.captures.name(name)?.range())
    }

    /// The message without the layers that were wrapped around this link.
    pub fn innermost(&self) -> &'a str {
        self.captures.name("link").and_then(|link| self.message.get(link.start()..)).unwrap_or(self.message)
    }
}

/// A link neither begins nor ends inside a name or a path. C and Go capitalise the same errors differently.
fn compile(pattern: &str) -> Option<Regex> {
    let whole = format!(r#"(?:^|[\s"(\[])(?<link>{pattern})(?:$|[^\w/-])"#);
    RegexBuilder::new(&whole).unicode(false).case_insensitive(true).build().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T>(table: &Table<T>) {
        for row in table.rows {
            let (examples, look_alike) = row.samples;
            let regex = compile(row.pattern).unwrap_or_else(|| panic!("{} does not compile", row.pattern));
            assert!(!examples.is_empty() && !look_alike.is_empty(), "{} lacks a sample", row.pattern);
            for example in examples {
                assert_eq!(table.find(example).map(|found| found.row.pattern), Some(row.pattern), "{example}");
            }
            assert!(!regex.is_match(look_alike.as_bytes()), "{} matches {look_alike}", row.pattern);
        }
    }

    #[test]
    fn each_row_matches_its_examples_and_not_its_look_alike() {
        [&PULLS, &STARTS].into_iter().for_each(check);
        [&LAST_STEP, &SCHEDULING, &ADMISSION, &CREATION, &USAGE, &NODE_OOM, &CLAIMS, &NAMES_A_CLAIM]
            .into_iter()
            .for_each(check);
        check(&PROBE_KILLS);
        check(&PROBE_FAILURES);
        check(&EVICTIONS);
        check(&NO_ROOM);
    }
}
