//! The files that whykilled keeps: state dirs, reports and the step summary of GitHub Actions.
//!
//! This crate serves the other whykilled crates, and has no stable API.

#[cfg_attr(unix, path = "platform/unix.rs")]
#[cfg_attr(windows, path = "platform/windows.rs")]
mod platform;
mod profiles;
mod replace;
mod state_dir;
pub mod step_summary;

#[doc(hidden)]
pub use platform::expand_wildcards;
pub use profiles::write_profile;
pub use replace::replace;
pub use state_dir::{StateDir, StoredReports, read_state_dir};
