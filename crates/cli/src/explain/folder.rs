//! The reports in a state dir, or in any folder.

use crate::console;
use std::path::Path;
use whykilled_diagnosis::Report;
use whykilled_diagnosis::text::Text;
use whykilled_explain::{NoReports, own_reports};
use whykilled_store::read_state_dir;

#[derive(Default)]
pub(super) struct Folder {
    pub reports: Vec<Report>,
    /// A line for each file that should have been a report.
    pub unreadable: Vec<String>,
}

/// Reads a folder and those directly in it, since CI artifacts are downloaded into a folder each.
pub(super) fn read(path: &Path) -> Folder {
    let mut folder = Folder::default();
    folder.add(path, 1);
    folder
}

impl Folder {
    fn add(&mut self, path: &Path, levels_below: u32) {
        let stored = read_state_dir(path);
        stored.warnings.iter().for_each(|warning| console::warn(warning));
        // What else is in a state dir was not put there to be read.
        let is_state_dir = !stored.reports.is_empty();
        self.reports.extend(stored.reports);
        for other in &stored.others {
            let name = Text::line(&other.display().to_string());
            let is_hidden = other.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            if other.is_dir() && (is_state_dir || is_hidden) {
                continue;
            }
            if is_state_dir {
                console::warn(&format!("skipped {name}: whykilled did not write it"));
            } else if other.is_dir() && levels_below > 0 {
                self.add(other, levels_below - 1);
            } else if is_hidden || !other.is_file() {
                console::warn(&format!("skipped {name}: name it to have it read"));
            } else {
                match own_reports(&name, |found| super::read(other, found)) {
                    Ok(reports) => self.reports.extend(reports),
                    Err(NoReports::Foreign(_)) => {
                        console::warn(&format!("skipped {name}: it is not a whykilled report"))
                    }
                    Err(NoReports::Unreadable(sentence)) => self.unreadable.push(sentence),
                }
            }
        }
    }
}
