//! The crate's one error type.

use whykilled_diagnosis::text::Text;

/// An argument or an object could not be used, or the cluster could not be read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(Text);

impl Error {
    /// Messages quote servers and files, so they are cleaned like any other text from outside.
    pub(crate) fn new(message: impl AsRef<str>) -> Error {
        Error(Text::line(message.as_ref()).cut(1024))
    }
}
