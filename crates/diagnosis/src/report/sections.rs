//! The sections of a report.

use crate::codes::{Cause, Confidence, PeakSource, Scope};
use crate::text::{CommandLine, Text};
use serde::{Deserialize, Serialize};

/// Declares a section with private fields. Each plain number gets a getter with the field's doc.
macro_rules! section {
    (
        $(#[$meta:meta])*
        pub struct $name:ident {
            numbers { $($(#[doc = $doc:literal])* $number:ident: $number_type:ty,)* }
            $($(#[$field_meta:meta])* $field:ident: $field_type:ty,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "internal-schema", derive(schemars::JsonSchema))]
        pub struct $name {
            $($(#[doc = $doc])* pub(crate) $number: $number_type,)*
            $($(#[$field_meta])* pub(crate) $field: $field_type,)*
        }

        impl $name {
            $($(#[doc = $doc])* pub fn $number(&self) -> $number_type { self.$number })*
        }
    };
}

section! {
    /// How the command ended.
    pub struct Exit {
        numbers {
            /// Its exit code. There is none after a signal.
            code: Option<i32>,
            /// The signal that ended it.
            signal: Option<i32>,
        }
    }
}

section! {
    /// The process whose death explains the failure. It may be a descendant of the command.
    pub struct Victim {
        numbers {
            /// Its pid.
            pid: Option<u32>,
            /// The signal that ended it.
            signal: Option<i32>,
        }
        /// Its name.
        name: Option<Text>,
        /// Its arguments, without secrets.
        #[serde(default)]
        command: CommandLine,
    }
}

impl Victim {
    /// Its name.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Its arguments, without secrets. Empty when they are not known.
    pub fn command(&self) -> impl Iterator<Item = &str> {
        self.command.words()
    }
}

section! {
    /// Memory use against its limit.
    #[derive(Default)]
    pub struct Memory {
        numbers {
            /// The limit that was hit, or else the tightest.
            limit_bytes: Option<u64>,
            /// The best figure for the peak of the whole tree, less cache that can be reclaimed.
            peak_bytes: Option<u64>,
            /// The highest RSS of one process, mapped files included.
            largest_process_peak_bytes: Option<u64>,
        }
        /// Whose limit it is: `own`, `ancestor`, `host`, `outer` (one of those two) or `guard`.
        limit_scope: Option<Text>,
        /// Where the peak comes from: `cgroup`, `sampled` or `rusage`.
        peak_source: Option<Text>,
    }
}

impl Memory {
    /// Whose limit it is: `own`, `ancestor`, `host`, `outer` (one of those two) or `guard`.
    pub fn limit_scope(&self) -> Option<&str> {
        self.limit_scope.as_deref()
    }

    /// Where the peak comes from: `cgroup`, `sampled` or `rusage`.
    pub fn peak_source(&self) -> Option<&str> {
        self.peak_source.as_deref()
    }

    pub(crate) fn scope(&self) -> Option<Scope> {
        Scope::from_word(self.limit_scope()?)
    }

    pub(crate) fn source(&self) -> Option<PeakSource> {
        PeakSource::from_word(self.peak_source()?)
    }
}

section! {
    /// CPU use against its limit.
    #[derive(Default)]
    pub struct Cpu {
        numbers {
            /// Time that the tree spent in user mode.
            user_seconds: Option<f64>,
            /// Time that the tree spent in the kernel.
            system_seconds: Option<f64>,
            /// The tightest CPU limit.
            limit_cores: Option<f64>,
            /// The share of CPU periods that were throttled, from 0 to 1.
            throttled_ratio: Option<f64>,
        }
    }
}

section! {
    /// Something worth saying besides the cause.
    pub struct Finding {
        numbers {
            /// How sure it is.
            confidence: Confidence,
        }
        /// Its code.
        code: Cause,
        /// One line for people.
        summary: Text,
    }
}

impl Finding {
    /// Its code.
    pub fn code(&self) -> &Cause {
        &self.code
    }

    /// One line for people. The wording may change.
    pub fn summary(&self) -> &str {
        &self.summary
    }
}
