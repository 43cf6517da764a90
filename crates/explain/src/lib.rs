//! The readers behind `whykilled explain`. They turn saved logs, pods and Events into reports.
//!
//! This crate has no stable API. Run `whykilled explain --json` instead.

mod entries;
mod format;
mod input;
mod keywords;
mod lines;
mod log_evidence;
mod memory_budget;
mod own_reports;
mod parsed_inputs;
mod prefix;
mod reader;
pub mod recent;
mod refusal;

pub use keywords::keywords;
pub use own_reports::{NoReports, own_reports};
pub use parsed_inputs::{Explanation, ParsedInputs};
pub use reader::read;
pub use refusal::Refusal;
pub use whykilled_k8s::Owners;

#[cfg(test)]
mod tests;
