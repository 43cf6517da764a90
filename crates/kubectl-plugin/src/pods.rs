//! `kubectl whykilled pods`.

pub(crate) mod row_format;
mod table;

use crate::output::{print, say};
use crate::{Failure, gap_warnings, next_command, platform};
use std::io::{self, IsTerminal};
use std::time::Duration;
use whykilled_diagnosis::units::parse_duration;
use whykilled_k8s::survey::{self, Scope};
use whykilled_k8s::{Connection, connect};

/// List what is dying or stuck, one row for each workload and cause
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 answered, whatever was found; 2 unusable arguments or no access.")]
pub(crate) struct Pods {
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Look only at pods with these labels, as in app=web,tier!=cache
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// How far back to show trouble that is over; what is failing now always shows
    #[arg(long, value_name = "D", default_value = "24h", value_parser = parse_duration)]
    since: Duration,
    /// Print one JSON report for each row, one a line
    #[arg(long)]
    json: bool,
}

impl Pods {
    pub(crate) async fn run(self, connection: &Connection) -> Result<i32, Failure> {
        let (cluster, flags) = (&connect(connection).await?, next_command::flags_of(connection));
        let selector = self.selector.as_deref().unwrap_or_default();
        let scope = Scope { all_namespaces: self.all_namespaces, selector, since: self.since };
        let survey = survey::pods(cluster, &scope).await?;
        if self.json {
            print(&survey.rows.iter().map(row_format::json_line).collect::<String>())?;
            table::notes(&survey, &flags).iter().for_each(|note| say(note));
        } else {
            print(&table::text(&survey, &scope, &flags, terminal_width()))?;
        }
        gap_warnings::warn(survey.gaps.iter().chain(survey.rows.iter().flat_map(|row| row.report.gaps())));
        Ok(0)
    }
}

/// A pipe has none, so that a search finds each line whole.
fn terminal_width() -> Option<usize> {
    const NARROWEST: u16 = 40;
    let size = platform::terminal_size(io::stdout()).filter(|(columns, _)| *columns >= NARROWEST);
    io::stdout().is_terminal().then(|| size.map_or(80, |(columns, _)| usize::from(columns)))
}
