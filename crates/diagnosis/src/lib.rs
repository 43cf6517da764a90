//! The report of whykilled: why a process died, which limit it hit
//! and what to change.
//!
//! `whykilled-runner` makes a [`Report`] by running a command. This crate alone is enough to read one:
//!
//! ```
//! use whykilled_diagnosis::{Cause, Report};
//!
//! let json = br#"{"schema_version": 1, "cause": "oom_kill", "confidence": "confirmed",
//!                 "summary": "pip was killed", "memory": {"limit_bytes": 536870912}}"#;
//! let report = Report::from_json(json)?;
//! assert_eq!(*report.cause(), Cause::OOM_KILL);
//! assert_eq!(report.memory().limit_bytes(), Some(512 << 20));
//! assert_eq!(report.memory().peak_bytes(), None);
//! # Ok::<(), whykilled_diagnosis::Error>(())
//! ```

mod report;
mod rules;

// The stable API.
pub use report::{Advice, Cause, Confidence, Cpu, Error, Exit, Finding, Gap, Memory, Report, Victim};

// What the other whykilled crates use. It is hidden from the manual because it may change in any release.
#[doc(hidden)]
pub mod evidence;
#[doc(hidden)]
pub mod oom_log;
#[doc(hidden)]
pub mod render;
#[doc(hidden)]
pub mod signs;
#[doc(hidden)]
pub mod sizing;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod tools;
#[doc(hidden)]
pub mod units;
#[doc(hidden)]
pub use {
    report::{KNOWN_CODES, SCHEMA_VERSION, evidence_of, gap},
    rules::{cannot_heal, cause_of_waiting, diagnose, ends_of_ramp, warnings},
};

#[cfg(test)]
mod testing {
    use proptest::test_runner::{Config, RngSeed};

    /// The same cases on every run, and nothing written to disk.
    pub fn seeded() -> Config {
        Config { cases: 512, rng_seed: RngSeed::Fixed(137), failure_persistence: None, ..Config::default() }
    }
}
