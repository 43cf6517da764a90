//! The engine of `whykilled watch`: it follows processes that it did not start, and reports their deaths.
//!
//! This crate has no stable API. Use the `whykilled` command, its JSON reports and its metrics.

mod find;
mod go;
mod publisher;
mod watched;
mod watcher;

pub use find::Target;
pub use go::Endpoint;
pub use publisher::Message;
pub use watcher::{Options, watch};
