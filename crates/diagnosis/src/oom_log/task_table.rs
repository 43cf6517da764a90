//! The table of processes in an OOM record. Its columns differ between kernels, so its header decides.

use super::lines;
use crate::evidence::Holder;

const MAX_COLUMNS: usize = 16;
/// Beyond so many names, or rows, the smallest makes room.
const MAX_TRACKED: usize = 128;
const MAX_HOLDERS: usize = 8;

#[derive(Default)]
pub(super) struct TaskTable {
    /// The number of figures between the pid and the name. Zero before a header was seen.
    figures: usize,
    total_vm_column: usize,
    held_columns: Vec<usize>,
    page_tables_column: Option<usize>,
    /// Here `bytes` counts pages.
    holders: Vec<Holder>,
    rows: Vec<Row>,
    page_bytes: Option<u64>,
}

struct Row {
    pid: u32,
    total_vm_pages: u64,
    held_pages: u64,
    page_tables_bytes: u64,
}

impl TaskTable {
    pub(super) fn from_header(line: &str) -> Option<TaskTable> {
        let (head, _) = line.split_once("tgid total_vm")?;
        let columns: Vec<&str> = line[head.rfind(']')? + 1..].split_whitespace().take(MAX_COLUMNS).collect();
        let column = |name: &str| columns.iter().position(|column| *column == name);
        let held_columns = match column("rss_anon").zip(column("rss_shmem")) {
            Some((anonymous, shared)) => vec![anonymous, shared],
            None => vec![column("rss")?],
        };
        Some(TaskTable {
            figures: column("name")?,
            total_vm_column: column("total_vm")?,
            held_columns,
            page_tables_column: column("pgtables_bytes"),
            ..TaskTable::default()
        })
    }

    /// Takes a line, and says whether it was a row.
    pub(super) fn push_row(&mut self, line: &str) -> bool {
        // The pid's brackets come after those of a timestamp, if there is one.
        let mut candidates = line.match_indices('[').take(4).filter(|_| self.figures > 0);
        let Some((row, name)) = candidates.find_map(|(at, _)| self.parse_row(&line[at + 1..])) else { return false };
        let name = lines::name(name);
        match self.holders.iter_mut().find(|holder| holder.name == name) {
            Some(holder) => {
                holder.count = holder.count.saturating_add(1);
                holder.bytes = holder.bytes.saturating_add(row.held_pages);
            }
            None => {
                keep_largest(&mut self.holders, Holder { name, count: 1, bytes: row.held_pages }, |holder| holder.bytes)
            }
        }
        keep_largest(&mut self.rows, row, |row| row.held_pages);
        true
    }

    fn parse_row<'a>(&self, from_pid: &'a str) -> Option<(Row, &'a str)> {
        let (pid, mut rest) = from_pid.split_once(']')?;
        let mut row = Row { pid: pid.trim().parse().ok()?, total_vm_pages: 0, held_pages: 0, page_tables_bytes: 0 };
        for column in 0..self.figures {
            let (figure, after) = rest.trim_start().split_once(' ')?;
            let pages = figure.parse::<i64>().ok()?.unsigned_abs();
            if column == self.total_vm_column {
                row.total_vm_pages = pages;
            } else if self.held_columns.contains(&column) {
                row.held_pages = row.held_pages.saturating_add(pages);
            } else if Some(column) == self.page_tables_column {
                row.page_tables_bytes = pages;
            }
            rest = after;
        }
        Some((row, rest.trim()))
    }

    /// The table counts pages and does not say their size. The victim's is given in bytes too.
    pub(super) fn learn_page_size(&mut self, pid: u32, total_vm_bytes: u64) {
        let row = self.rows.iter().find(|row| row.pid == pid);
        let measured = row.and_then(|row| total_vm_bytes.checked_div(row.total_vm_pages));
        self.page_bytes =
            measured.and_then(|size| [4096, 16_384, 65_536].into_iter().min_by_key(|real: &u64| real.abs_diff(size)));
    }

    /// With no page size there are no holders, since a guess could be 16 times too small.
    pub(super) fn into_holders(mut self) -> Vec<Holder> {
        // Page tables take whole pages, so one odd size rules the larger pages out.
        let has_small_pages = self.rows.iter().any(|row| row.page_tables_bytes % 16_384 != 0);
        let Some(page_bytes) = self.page_bytes.or(has_small_pages.then_some(4096)) else { return Vec::new() };
        self.holders.sort_by_key(|holder| std::cmp::Reverse(holder.bytes));
        self.holders.truncate(MAX_HOLDERS);
        for holder in &mut self.holders {
            holder.bytes = holder.bytes.saturating_mul(page_bytes);
        }
        self.holders
    }
}

fn keep_largest<T>(kept: &mut Vec<T>, new: T, size: impl Fn(&T) -> u64) {
    if kept.len() < MAX_TRACKED {
        kept.push(new);
    } else if let Some(smallest) = kept.iter_mut().min_by_key(|item| size(item)).filter(|item| size(item) < size(&new))
    {
        *smallest = new;
    }
}
