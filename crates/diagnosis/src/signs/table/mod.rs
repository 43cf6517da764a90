//! Every sign. `sign.rs` says how to read a row.
//!
//! A line is the first sign that it fits, so a particular message stands before the general one that it contains.

mod build_tools;
mod ci_services;
mod deadlines;
mod endings;
mod kubernetes;
mod limits;
mod machines;
mod misleading;
mod platform_memory;
mod progress;
mod runtimes;
mod starting;

use super::sign::Sign;

const PARTS: &[&[Sign]] = &[
    machines::SIGNS,
    platform_memory::SIGNS,
    ci_services::SIGNS,
    deadlines::SIGNS,
    kubernetes::SIGNS,
    misleading::SIGNS,
    runtimes::SIGNS,
    build_tools::SIGNS,
    limits::SIGNS,
    starting::SIGNS,
    progress::SIGNS,
    endings::SIGNS,
];

pub(super) fn signs() -> impl Iterator<Item = &'static Sign> {
    PARTS.iter().copied().flatten()
}

/// What the parts of the table are written in.
mod words {
    pub(super) use crate::codes::Cause;
    pub(super) use crate::signs::sign::Meaning::*;
    pub(super) use crate::signs::sign::{Meaning, Sign, sign};

    pub(super) const OOM: &Cause = &Cause::OOM_KILL;
    /// A platform that measures memory and kills by itself.
    pub(super) const OVER_QUOTA: &Cause = &Cause::USERSPACE_OOM_KILL;
    pub(super) const DEADLINE: &Cause = &Cause::DEADLINE_EXCEEDED;
}
