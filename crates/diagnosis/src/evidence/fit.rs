//! Evidence about what `--fit` did.

use super::record;

record! {
    /// What `--fit` did to keep the run inside its limit.
    pub struct Fit {}
}
