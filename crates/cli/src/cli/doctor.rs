//! The arguments of `whykilled doctor`.

/// Show the limits here, which evidence is visible, and how to get the rest
#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}
