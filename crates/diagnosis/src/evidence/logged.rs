//! Where a report was found, when it was read out of a container's log.

use super::record;
use crate::text::Text;

record! {
    /// The place of a report in a pod's logs.
    pub struct Logged {
        /// The container whose log has it.
        pub container: Text,
        /// When it was written there, in RFC 3339.
        pub at: Option<Text>,
        /// How many like it the log has, if there are several. This is the latest.
        pub count: Option<u32>,
        /// Its facts, if it was logged as text. Its other fields are then mostly null.
        pub rows: Vec<LoggedRow>,
    }
}

record! {
    /// One fact of a report that was logged as text.
    pub struct LoggedRow {
        /// A word or two, such as `victim`.
        pub label: Text,
        /// The fact.
        pub text: Text,
    }
}
