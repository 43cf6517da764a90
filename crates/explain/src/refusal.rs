//! What `explain` refuses, and why. docs/explain.md states these limits.

use std::io;
use whykilled_diagnosis::units::{MIB, size};

/// For one object. The API server stores none above 1.5 MiB. A list may be of any size.
pub(crate) const MAX_OBJECT_BYTES: usize = 32 * MIB as usize;
/// A pod nests about 12 deep.
pub(crate) const MAX_DEPTH: usize = 64;
/// The nodes that the aliases of one YAML document may expand to.
pub(crate) const MAX_YAML_ALIASES: usize = 250_000;
/// The most that Kubernetes supports in one cluster.
pub(crate) const MAX_PODS: usize = 150_000;

/// Why an input cannot be used. Each message follows the input's name.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum Refusal {
    #[error("cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("is a directory with no whykilled report in it: name the files instead")]
    NoStateDir,
    #[error("is empty")]
    Empty,
    #[error("is {0}")]
    NotText(&'static str),
    #[error("has no pod, no report and no sign of a kill, and does not look like a log")]
    Unrecognised,
    #[error("has a {0} and no pod: save its pods with `kubectl get pods -o json`")]
    OtherKind(String),
    #[error("is an empty list: check the namespace and the selector")]
    EmptyList,
    #[error("is cut short or damaged, or is a manifest with no status: nothing in it says how anything ended")]
    CutShort,
    #[error("has a damaged object: {0}")]
    Damaged(String),
    #[error("cannot be read: {0}")]
    BadReport(String),
    #[error("has an object larger than the limit of {}", size(MAX_OBJECT_BYTES as u64))]
    ObjectTooLarge,
    #[error("is nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("is YAML beyond the limits: {MAX_DEPTH} levels of nesting, or aliases that expand to many times its size")]
    YamlTooComplex,
    #[error("has an object with too many values for its size: reading it would take over 20 times that in memory")]
    TooDense,
    #[error("has more than the limit of {MAX_PODS} pods")]
    TooManyPods,
}

impl Refusal {
    /// Whether the user may not know what to bring.
    pub fn needs_list_of_inputs(&self) -> bool {
        matches!(
            self,
            Refusal::NoStateDir
                | Refusal::Empty
                | Refusal::NotText(_)
                | Refusal::Unrecognised
                | Refusal::OtherKind(_)
                | Refusal::CutShort
        )
    }
}
