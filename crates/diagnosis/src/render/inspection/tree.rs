//! An inspected tree in a few lines. Like processes share one, and of a big tree the telling ones are shown.

use crate::evidence::{Inspected, Inspection};
use crate::facts::process_state::ProcessState;
use crate::text::{cut, file_name};
use crate::units::size;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MOST_LINES: usize = 30;
const MOST_INDENTS: usize = 6;
const COMMAND_BYTES: usize = 40;

/// Processes that have the same name and do the same, below the same group.
struct Group<'a> {
    first: &'a Inspected,
    doing: ProcessState,
    parent: Option<usize>,
    depth: usize,
    count: usize,
    bytes: u64,
    has_one_command: bool,
    /// What the first is doing, and whether the very same can be said of each.
    words: String,
    fits_each: bool,
}

pub(super) fn lines(inspection: &Inspection) -> Vec<String> {
    let groups = groups(inspection);
    let is_shown = choose(&groups);
    let mut children: BTreeMap<Option<usize>, Vec<usize>> = BTreeMap::new();
    groups.iter().enumerate().rev().for_each(|(place, group)| children.entry(group.parent).or_default().push(place));
    let (mut shown, mut pending) = (Vec::new(), children.remove(&None).unwrap_or_default());
    while let Some(place) = pending.pop() {
        shown.extend(is_shown[place].then(|| (who(&groups[place]), &groups[place])));
        pending.extend(children.remove(&Some(place)).unwrap_or_default());
    }
    let width = shown.iter().map(|(who, _)| who.chars().count()).max().unwrap_or(0);
    let line = |(who, group): &(String, &Group<'_>)| {
        let whose = match (group.count, group.fits_each) {
            (1, _) => "",
            (_, true) => "each ",
            (_, false) => "the first ",
        };
        format!("{who:<width$} {:>8}  {whose}{}", size(group.bytes), group.words)
    };
    let left_out = inspection.processes.len() - shown.iter().map(|(_, group)| group.count).sum::<usize>();
    let rest = (left_out > 0).then(|| format!("and {left_out} more processes, which --json lists"));
    shown.iter().map(line).chain(rest).collect()
}

/// Each group comes after its parent, as each process does.
fn groups(inspection: &Inspection) -> Vec<Group<'_>> {
    let mut groups: Vec<Group<'_>> = Vec::new();
    let (mut by_likeness, mut by_pid) = (BTreeMap::new(), BTreeMap::new());
    for process in &inspection.processes {
        let (doing, parent) = (inspection.doing(process), by_pid.get(&process.parent_pid).copied());
        let wait = matches!(doing, ProcessState::Blocked | ProcessState::Idle)
            .then_some((process.wait as u8, &process.target));
        let words = inspection.words_for(process);
        let place = *by_likeness.entry((parent, &process.name, doing, wait)).or_insert_with(|| {
            let depth = parent.map_or(0, |parent: usize| groups[parent].depth + 1);
            let (words, has_one_command, fits_each) = (words.clone(), true, true);
            groups.push(Group {
                first: process,
                doing,
                parent,
                depth,
                count: 0,
                bytes: 0,
                has_one_command,
                words,
                fits_each,
            });
            groups.len() - 1
        });
        by_pid.insert(process.pid, place);
        let group = &mut groups[place];
        group.count += 1;
        group.fits_each &= words == group.words;
        group.bytes = group.bytes.saturating_add(process.held_bytes.unwrap_or(0));
        group.has_one_command &= process.command.is_empty() || process.command == group.first.command;
    }
    groups
}

/// The groups that get a line: the first, then the most telling and the largest, each with its nearest ancestors.
fn choose(groups: &[Group<'_>]) -> Vec<bool> {
    let mut ranked: Vec<usize> = (0..groups.len()).collect();
    ranked.sort_by_key(|place| (*place > 0, groups[*place].doing, Reverse(groups[*place].bytes)));
    let lineage = |place| std::iter::successors(Some(place), |place: &usize| groups[*place].parent).take(MOST_INDENTS);
    let (mut is_shown, mut count) = (vec![false; groups.len()], 0);
    for place in ranked.into_iter().flat_map(lineage) {
        if count < MOST_LINES && !is_shown[place] {
            (is_shown[place], count) = (true, count + 1);
        }
    }
    is_shown
}

fn who(group: &Group<'_>) -> String {
    let Inspected { pid, name, command, .. } = group.first;
    let mut words = command.words();
    let what = match words.next().filter(|_| group.has_one_command) {
        // A title may have a slash anywhere in it.
        Some(program) if program.contains(' ') => program.to_owned(),
        Some(program) => words.fold(file_name(program).to_owned(), |text, word| format!("{text} {word}")),
        None => name.to_string(),
    };
    let (indent, what) = ("  ".repeat(group.depth.min(MOST_INDENTS)), cut(&what, COMMAND_BYTES));
    match group.count {
        1 => format!("{indent}{what} (pid {pid})"),
        count => format!("{indent}{count} x {what} (pid {pid}, ...)"),
    }
}
