//! Reads the pages of the manual, and runs their blocks of commands.

mod example;
mod markdown;
mod output;

pub use example::{Example, Started, example};
pub use markdown::{Block, Located, Page};
pub use output::{MEASUREMENTS, POD_NAMES};
