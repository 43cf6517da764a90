//! How whykilled follows a run.
//!
//! ```text
//! Reader { machine, clock } --Snapshot--> Tracker::step --Action--> the wrapper, the library or the sidecar
//!         (or a trace)                       ^ pure                            |
//!                                            +------------Event----------------+
//! ```
//!
//! [`kernel`] and [`read`] are the only readers of `/proc` and of cgroups. [`track`] decides everything, and has no
//! files, clock or signals, so a recorded [`trace`] or a simulation can drive it. An [`Observer`] joins the two.
//!
//! This crate serves the other whykilled crates, and has no stable API.

pub mod clock;
mod fit;
pub mod kernel;
mod observer;
pub mod read;
pub mod snapshot;
mod sys;
pub mod trace;
pub mod track;

pub use observer::Observer;
pub use sys::{ShortSlice, exit_status_of_reaped};

#[cfg(test)]
mod testing {
    use proptest::test_runner::{Config, RngSeed};

    /// The same cases on every run, and nothing written to disk.
    pub fn seeded() -> Config {
        Config { cases: 256, rng_seed: RngSeed::Fixed(137), failure_persistence: None, ..Config::default() }
    }
}
