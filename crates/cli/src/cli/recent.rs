//! The arguments of `whykilled recent`.

use std::time::Duration;
use whykilled_diagnosis::units::parse_duration;

/// Say what was just killed on this machine
#[derive(clap::Args)]
#[command(after_help = "It reads the kernel's log and the journal, and says what it could not read.")]
pub struct Arguments {
    /// How far back to look, such as 10m or 2d
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = parse_duration)]
    pub since: Duration,
    /// Print one JSON report a line, and notes on stderr
    #[arg(long)]
    pub json: bool,
}
