//! Takes whykilled's own part out of a termination message.

use crate::model::Moment;
use whykilled_diagnosis::evidence::Note;
use whykilled_diagnosis::render::termination::{self, Body};
use whykilled_diagnosis::text::Text;

/// Our latest note, and what the program itself said.
pub(super) fn split(message: &str, finished: Moment) -> (Option<Note>, String) {
    let (blocks, mut said) = termination::split(message);
    // An inner wrapper's verdict says more than an outer one's checkpoint of the same second.
    let Some(block) = blocks.iter().max_by_key(|block| (Moment::parse(block.time).0, block.verdict.is_some())) else {
        return (None, said);
    };
    let Body { facts, advice, output } = block.body();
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
        facts: facts.iter().map(|fact| Text::line(fact)).collect(),
        advice: (!advice.is_empty()).then(|| Text::line(&advice.join(" "))),
        pieces_of_advice: block.advice(),
        summary: block.summary().map(Text::line),
        used_bytes: block.use_of_limit.map(|(used, _)| used),
        limit_bytes: block.use_of_limit.map(|(_, limit)| limit),
    };
    (Some(note), said)
}
