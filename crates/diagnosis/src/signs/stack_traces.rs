//! Stack traces: which lines are part of one, and the end of a log with its traces folded.

use super::pattern::Pattern;

/// How much of a trace is shown beside the error: a frame or three, by the language.
const SHOWN_OF_A_TRACE: usize = 3;

const MOST_COUNTED: usize = 500;

static FRAME: Pattern = Pattern::new(concat!(
    // Java, Node, .NET and Rust, then Python.
    r#"^\s+(?:at \S|\.\.\. \d+ (?:more|common frames))|^[\s|]+File ".*", line \d"#,
    // Ruby, then PHP.
    r"|^\s*(?:from )?\S+:\d+:in [`'][^']*'$|^#\d+ (?:/|\{main\}|\[internal)",
    // Go.
    r"|^goroutine \d+ .*\]:$|^created by \S+(?: in goroutine \d+)?$|^(?:panic|[\w./@%-]+\.[\w.()*\[\]-]+)\([^()]*\)$|^\t\S+\.(?:go|s):\d",
));

pub(crate) fn is_frame(line: &str) -> bool {
    FRAME.is_in(line)
}

pub(super) fn is_indented(line: &str) -> bool {
    line.starts_with("  ") || line.starts_with('\t')
}

/// Whether a line is a frame, or is indented below one, as source code and an error's properties are.
pub fn is_of_trace(line: &str, follows_trace: bool) -> bool {
    (follows_trace && (is_indented(line) || line.trim().is_empty())) || is_frame(line)
}

/// The same for each line.
pub(super) fn in_traces(lines: &[&str]) -> Vec<bool> {
    let step = |in_trace: &mut bool, line: &&str| {
        *in_trace = is_of_trace(line, *in_trace);
        Some(*in_trace)
    };
    lines.iter().scan(false, step).collect()
}

/// The last lines, `most` or so, among them the one at `error`. Traces give way first, and then what follows the error.
pub(super) fn folded(lines: &[&str], error: Option<usize>, most: usize) -> Vec<String> {
    if lines.len() <= most {
        return lines.iter().map(|line| (*line).to_owned()).collect();
    }
    let mut is_hidden = in_traces(lines);
    // Python prints the innermost frame just above the error, and the others print it just below.
    let beside = error.map_or(lines.len().saturating_sub(SHOWN_OF_A_TRACE)..=lines.len(), |error| {
        let is_below = is_hidden.get(error + 1) == Some(&true) && !lines[error + 1].trim_start().starts_with('+');
        if is_below { error..=error + SHOWN_OF_A_TRACE } else { error.saturating_sub(SHOWN_OF_A_TRACE)..=error }
    });
    is_hidden.iter_mut().enumerate().for_each(|(place, is_hidden)| *is_hidden &= !beside.contains(&place));

    // Each piece is a line, or a run of hidden ones.
    let places: Vec<usize> = (0..lines.len()).collect();
    let mut pieces: Vec<&[usize]> = places.chunk_by(|one, next| is_hidden[*one] && is_hidden[*next]).collect();
    let of_error = error.and_then(|error| pieces.iter().position(|piece| piece[0] == error));
    let start = pieces.len().saturating_sub(most).min(of_error.map_or(usize::MAX, |piece| piece.saturating_sub(2)));
    pieces.drain(..start);
    if pieces.len() > most {
        let middle = most - SHOWN_OF_A_TRACE - 1..pieces.len() - SHOWN_OF_A_TRACE;
        let left_out = &places[pieces[middle.start][0]..pieces[middle.end][0]];
        pieces.splice(middle, [left_out]);
    }
    let show = |piece: &[usize]| match piece {
        [place] => lines[*place].to_owned(),
        // Whoever read the log may have dropped more.
        _ if piece.len() > MOST_COUNTED => format!("    [over {MOST_COUNTED} lines left out]"),
        _ => format!("    [{} lines left out]", piece.len()),
    };
    pieces.into_iter().map(show).collect()
}
