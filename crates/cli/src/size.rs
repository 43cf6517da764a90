//! `whykilled size`: requests and limits from reports.

use crate::{console, explain};
use std::path::PathBuf;
use whykilled_diagnosis::sizing::{self, Sizing};
use whykilled_store::expand_wildcards;

/// Give memory and CPU requests and limits from reports
#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON object instead of a `resources:` block for each job
    #[arg(long)]
    json: bool,
    /// Reports of `run --report`, lists or logs of them, folders, state dirs, or - for stdin
    #[arg(required = true, value_name = "REPORT")]
    reports: Vec<PathBuf>,
}

pub fn main(arguments: &Arguments) -> Result<(), String> {
    let sizings = sizing::for_each_container(explain::own_reports(&expand_wildcards(&arguments.reports)?)?);
    if sizings.is_empty() {
        return Err("no report has a memory figure: the command never started, or ended before it was measured".into());
    }
    console::print(&if arguments.json {
        sizings.iter().map(|sizing| serde_json::to_string(sizing).unwrap_or_default() + "\n").collect()
    } else {
        sizings.iter().flat_map(Sizing::to_yaml).collect::<Vec<String>>().join("---\n")
    })
}
