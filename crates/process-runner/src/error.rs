//! The ways in which whykilled itself can fail.

use std::io;

/// whykilled could not do what was asked. A command that fails or is killed is not an error.
#[derive(thiserror::Error)]
#[error(transparent)]
pub struct Error(Problem);

/// The sentence itself, since this is what `unwrap` and a failing `main` show.
impl std::fmt::Debug for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "whykilled: {self}")
    }
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("{0}")]
    Unenforceable(String),
    #[error("could not {doing}: {error}")]
    System { doing: &'static str, error: io::Error },
}

impl Error {
    /// A limit was asked for that nothing here can enforce.
    pub(crate) fn unenforceable(message: String) -> Error {
        Error(Problem::Unenforceable(message))
    }

    /// For `map_err`: a system call failed while trying to do this.
    pub(crate) fn trying_to<E: Into<io::Error>>(doing: &'static str) -> impl FnOnce(E) -> Error {
        move |error| Error(Problem::System { doing, error: error.into() })
    }
}
