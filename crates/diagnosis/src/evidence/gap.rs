//! What could not be read.

use crate::text::Text;
use serde::{Deserialize, Serialize};

/// Evidence that could not be read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "internal-schema", derive(schemars::JsonSchema))]
pub struct Gap {
    /// The file or interface that it would have come from.
    pub(crate) source: Text,
    /// What is missing, and how to get it.
    pub(crate) summary: Text,
}

impl Gap {
    /// The file or interface that it would have come from.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// What is missing, and how to get it. The wording may change.
    pub fn summary(&self) -> &str {
        &self.summary
    }
}

/// Records that `source` could not be read.
pub fn gap(source: &str, summary: &str) -> Gap {
    Gap { source: Text::line(source), summary: Text::line(summary) }
}
