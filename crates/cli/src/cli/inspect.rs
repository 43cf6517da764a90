//! The arguments of `whykilled inspect`.

/// Say what a running process and its descendants are doing now
#[derive(clap::Args)]
#[command(after_help = "It watches for one second, and only reads. Under `kubectl debug --target`, PID is usually 1.")]
pub struct Arguments {
    /// Print one JSON report, on one line
    #[arg(long)]
    pub json: bool,
    /// The process at the top of the tree
    #[arg(value_name = "PID", value_parser = parse_pid)]
    pub pid: u32,
}

fn parse_pid(text: &str) -> Result<u32, String> {
    let pid = text.trim().parse().ok().filter(|pid| *pid > 0);
    pid.ok_or_else(|| "write one process's number, such as 412; `pgrep -o NAME` finds it".to_owned())
}
