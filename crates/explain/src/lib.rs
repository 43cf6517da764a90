//! The readers behind `whykilled explain`. They turn saved logs, pods and Events into reports.
//!
//! This crate has no stable API. Run `whykilled explain --json` instead.

mod budget;
mod entries;
mod format;
mod found;
mod input;
mod keywords;
mod lines;
mod own_reports;
mod prefix;
mod reader;
pub mod recent;
mod refusal;
mod told;

pub use found::{Explanation, Found};
pub use keywords::keywords;
pub use own_reports::{NoReports, own_reports};
pub use reader::read;
pub use refusal::Refusal;
pub use whykilled_k8s::Owners;

#[cfg(test)]
mod tests;
