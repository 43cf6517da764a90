//! Takes whykilled's own part out of a termination message.

use crate::model::Moment;
use whykilled_diagnosis::internal::evidence::Note;
use whykilled_diagnosis::internal::render::termination::{self, Block};
use whykilled_diagnosis::internal::text::Text;

/// The labels of the facts in a block, each as wide as its column.
const LABELS: &[&str] = &[
    "victim   ",
    "command  ",
    "memory   ",
    "held by  ",
    "cpu      ",
    "evidence ",
    "last said",
    "also     ",
    "not seen ",
];
const CONTINUED: &str = "          ";

/// Our latest note, and what the program itself said.
pub(super) fn split(message: &str, finished: Moment) -> (Option<Note>, String) {
    let (blocks, mut said) = termination::split(message);
    // An inner wrapper's verdict says more than an outer one's checkpoint of the same second.
    let Some(block) = blocks.iter().max_by_key(|block| (Moment::parse(block.time).0, block.verdict.is_some())) else {
        return (None, said);
    };
    let (facts, advice, output) = parts(block);
    if !said.contains(output.trim_end()) {
        said.push_str(&output);
    }
    let before_end =
        finished.0.zip(Moment::parse(block.time).0).map(|(end, written)| end.duration_since(written).as_millis());
    let note = Note {
        headline: Text::line(block.headline),
        // A note from after the end is from another clock, or another run.
        before_end_ms: before_end.filter(|before| *before > -2000).and_then(|before| before.max(0).try_into().ok()),
        cause: block.verdict.clone().map(|(cause, _)| cause),
        confidence: block.verdict.as_ref().map(|(_, confidence)| *confidence),
        facts,
        advice: (!advice.is_empty()).then(|| Text::line(&advice.join(" "))),
    };
    (Some(note), said)
}

/// A block's facts, the lines of its advice, and the output that it quotes.
fn parts<'a>(block: &Block<'a>) -> (Vec<Text>, Vec<&'a str>, String) {
    let (mut facts, mut advice, mut output) = (Vec::new(), Vec::new(), String::new());
    let mut label = "";
    for line in block.text.lines().skip(2).filter_map(|line| line.strip_prefix("  ")) {
        let labelled =
            LABELS.iter().find_map(|known| Some((known.trim_end(), line.strip_prefix(known)?.strip_prefix(' ')?)));
        if let Some(quoted) = line.strip_prefix('|') {
            output += &format!("{}\n", quoted.strip_prefix(' ').unwrap_or(quoted));
        } else if let Some((name, fact)) = labelled.or_else(|| Some((label, line.strip_prefix(CONTINUED)?))) {
            label = name;
            facts.push(Text::line(&format!("{label}: {fact}")));
        } else if !line.starts_with("(end of") {
            advice.push(line);
        }
    }
    (facts, advice, output)
}
