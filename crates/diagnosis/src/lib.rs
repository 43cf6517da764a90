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

// The modules form layers, and each imports only from those below it. `layers.rs` reads this list and checks that.
//
// 1. `linux`, `text`, `codes`: numbers, strings and words.
// 2. `units`: reading and wording amounts.
// 3. `evidence`: what was observed.
// 4. `tools`, `oom_log`, `report`: what is known of programs, the kernel's records, and the verdict as data.
// 5. `signs`: what a line of output shows.
// 6. `facts`: figures and names that are worked out from evidence.
// 7. `rules`, `render`: from evidence to a report, and from a report to words.
// 8. `sizing`: from reports to limits.
mod codes;
mod facts;
#[cfg(test)]
mod layers;
mod linux;
mod report;
mod rules;

// The stable API.
pub use codes::{AdviceCode, Cause, Confidence};
pub use evidence::{Advice, Gap};
pub use report::{Cpu, Error, Exit, Finding, Memory, Report, Victim};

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
    codes::{GO_FINDINGS, KNOWN_ADVICE_CODES, KNOWN_CODES},
    evidence::gap,
    facts::trend::ends_of_ramp,
    report::{SCHEMA_VERSION, amend, evidence_of},
    rules::{cannot_heal, cause_of_waiting, diagnose, diagnose_inspection, warnings},
};

#[cfg(test)]
mod testing {
    use proptest::test_runner::{Config, RngSeed};

    /// The same cases on every run, and nothing written to disk.
    pub fn seeded() -> Config {
        Config { cases: 512, rng_seed: RngSeed::Fixed(137), failure_persistence: None, ..Config::default() }
    }
}
