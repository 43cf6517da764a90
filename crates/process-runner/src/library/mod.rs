//! The library: the engine as a guest in someone else's process.
//!
//! Unlike the wrapper it takes no signals, adopts no orphans, waits only for its own child and never moves its host.

mod baseline;
mod control;
mod job;
mod launch;
mod lines;
mod outcome;
mod running;
mod streams;
mod supervisor;
mod trace;

pub use baseline::Baseline;
pub use lines::Stream;
pub use outcome::{Failure, Outcome};
pub use running::Running;
pub use supervisor::Supervisor;
