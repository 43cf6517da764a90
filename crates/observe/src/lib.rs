//! How whykilled follows a run.
//!
//! This crate serves the other whykilled crates, and has no stable API.

pub mod kernel;

/// The present moment in RFC 3339, to the second.
pub fn now() -> String {
    let now = jiff::Timestamp::try_from(std::time::SystemTime::now()).unwrap_or_default();
    format!("{now:.0}")
}
