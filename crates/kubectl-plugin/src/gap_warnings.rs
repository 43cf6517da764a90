//! Warns of what could not be read from the cluster.

use crate::output::say;
use std::collections::HashSet;
use whykilled_diagnosis::Gap;

/// The right that a gap asks for, as in `list on events`.
pub(crate) fn missing_right(gap: &Gap) -> Option<&str> {
    let (_, rest) = gap.summary().split_once("The Role needs ")?;
    rest.split('.').next()
}

/// Says each missing right once, and the first gap of each other source.
pub(crate) fn warn<'a>(gaps: impl Iterator<Item = &'a Gap>) {
    let mut told = HashSet::new();
    let new = gaps.filter(|gap| told.insert(missing_right(gap).unwrap_or(gap.source())));
    new.for_each(|gap| say(&format!("warning: {}", gap.summary())));
}
