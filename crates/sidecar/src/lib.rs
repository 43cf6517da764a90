//! The engine of `whykilled watch`: it follows processes that it did not start, and reports their deaths.
//!
//! This crate has no stable API. Use the `whykilled` command, its JSON reports and its metrics.

mod find;
mod outlet;
mod watched;
mod watcher;

/// For the `whykilled` command only. Anything here may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::find::Target;
    pub use crate::outlet::Message;
    pub use crate::watcher::{Options, watch};
}
