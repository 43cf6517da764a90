//! Reads our blocks back. A message may be from any release, so what is known here stays known.

use super::{ADVICE, CLOSING, LIMIT, OPENING, STAMP, USED};
use crate::codes::{Cause, Confidence};
use crate::evidence::Advice;
use crate::render::rows::LABELS;
use crate::units::parse_size;

/// A label and the spaces after it.
const LABEL_COLUMN: usize = 10;

/// One run's block, as found in a message.
#[derive(Clone, Debug, PartialEq)]
pub struct Block<'a> {
    /// All of it.
    pub text: &'a str,
    /// Its first line, without the opening.
    pub headline: &'a str,
    /// When it was written, in RFC 3339.
    pub time: &'a str,
    /// The pid of the command.
    pub pid: Option<u32>,
    /// The cause and its confidence. A checkpoint has none: it is no verdict.
    pub verdict: Option<(Cause, Confidence)>,
    /// The bytes in use and the limit that they counted against, if it is a checkpoint that has them.
    pub use_of_limit: Option<(u64, u64)>,
}

/// The parts of a block.
#[derive(Debug, Default, PartialEq)]
pub struct Body<'a> {
    /// Each as `label: fact`.
    pub facts: Vec<String>,
    /// The lines of its advice.
    pub advice: Vec<&'a str>,
    /// The output that it quotes.
    pub output: String,
}

/// Splits a message into our blocks and whatever else it holds. A block that was cut short is still found.
pub fn split(message: &str) -> (Vec<Block<'_>>, String) {
    let mut blocks = Vec::new();
    let mut other = String::new();
    let mut rest = message;
    while let Some(start) = rest.find(OPENING) {
        let (skipped, taken) = match block_at(&rest[start..]) {
            Some(block) => {
                let taken = start + block.text.len();
                blocks.push(block);
                (start, taken)
            }
            None => (start + OPENING.len(), start + OPENING.len()),
        };
        other.push_str(&rest[..skipped]);
        rest = &rest[taken..];
    }
    other.push_str(rest);
    (blocks, other)
}

fn block_at(text: &str) -> Option<Block<'_>> {
    let mut lines = text.split_inclusive('\n');
    let first = lines.next()?;
    let stamp = lines.next()?;
    let mut fields = stamp.trim().strip_prefix(STAMP.trim())?.trim_start().split(", ");
    let (time, pid, kind) = (fields.next()?, fields.next()?.strip_prefix("pid ")?, fields.next()?);
    let mut length = first.len() + stamp.len();
    for line in lines.take_while(|line| line.starts_with("  ")) {
        length += line.len();
        if line.trim() == CLOSING.trim() {
            break;
        }
    }
    let verdict = kind.split_once(' ').map(|(cause, confidence)| {
        let known =
            [Confidence::Confirmed, Confidence::Likely].into_iter().find(|known| known.to_string() == confidence);
        (Cause::from(cause.to_owned()), known.unwrap_or(Confidence::Unknown))
    });
    let headline = first[OPENING.len()..].trim_end();
    let figure = |key: &str| fields.clone().find_map(|field| field.strip_prefix(key)?.parse().ok());
    let use_of_limit = match fields.clone().next() {
        Some(_) => figure(USED).zip(figure(LIMIT)),
        None if verdict.is_none() => use_of_limit_in_first_format(headline),
        None => None,
    };
    Some(Block { text: &text[..length], headline, time, pid: pid.parse().ok(), verdict, use_of_limit })
}

impl<'a> Block<'a> {
    /// A verdict's headline without the grade at its end. A checkpoint has no verdict.
    pub fn summary(&self) -> Option<&'a str> {
        let (_, confidence) = self.verdict.as_ref()?;
        Some(self.headline.strip_suffix(&format!(" ({confidence})")).unwrap_or(self.headline))
    }

    /// The block with only its headline and its time, for when newer ones need the room.
    pub fn shortened(&self) -> String {
        self.text.split_inclusive('\n').take(2).chain([CLOSING]).collect()
    }

    /// What stands below its headline and its time.
    pub fn body(&self) -> Body<'a> {
        let mut body = Body::default();
        let mut label = "";
        for line in self.text.lines().skip(2).filter_map(|line| line.strip_prefix("  ")) {
            let labelled = line.split_at_checked(LABEL_COLUMN).filter(|(column, _)| column.ends_with(' '));
            match (line.strip_prefix('|'), labelled.map(|(column, fact)| (column.trim_end(), fact))) {
                (Some(quoted), _) => body.output += &format!("{}\n", quoted.strip_prefix(' ').unwrap_or(quoted)),
                (_, Some((name, fact))) if name.is_empty() || LABELS.contains(&name) => {
                    label = if name.is_empty() { label } else { name };
                    body.facts.push(format!("{label}: {fact}"));
                }
                _ if line.starts_with("(end of") => {}
                _ => body.advice.push(line),
            }
        }
        body
    }

    /// Its advice piece by piece. Lines that the stamp says nothing of are in words only.
    pub fn advice(&self) -> Vec<Advice> {
        let lines = self.body().advice;
        let in_words = |lines: &[&str]| (!lines.is_empty()).then(|| Advice::in_words(lines.join(" ")));
        let fields = self.text.lines().nth(1).unwrap_or_default().trim_end().split(", ");
        let coded = fields.filter_map(|field| {
            let (place, words) = field.strip_prefix(ADVICE)?.split_once(' ')?;
            let (first, count) = place.split_once('+')?;
            let first: usize = first.parse().ok()?;
            Some((first, first.checked_add(count.parse().ok()?)?, words))
        });
        let (mut pieces, mut taken) = (Vec::new(), 0);
        for (first, end, words) in coded {
            let Some((before, own)) = lines.get(taken..first).zip(lines.get(first..end)) else { continue };
            pieces.extend(in_words(before));
            pieces.extend(in_words(own).map(|advice| advice.with_words(words)));
            taken = end;
        }
        pieces.extend(in_words(&lines[taken..]));
        pieces
    }
}

/// A checkpoint of the first format has its figures only in its headline, in exactly these words.
fn use_of_limit_in_first_format(headline: &str) -> Option<(u64, u64)> {
    let (used, limit) = headline.rsplit_once(" with ")?.1.strip_suffix(" limit in use")?.split_once(" of a ")?;
    parse_size(used).ok().zip(parse_size(limit).ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::{CgroupLevel, Ending, Evidence, MemoryCgroup};
    use crate::render::{rows, termination::block};
    use crate::report::Report;
    use crate::rules::diagnose;
    use crate::units::MIB;

    #[test]
    fn every_fact_that_is_written_is_read_back() {
        let stored = serde_json::json!({
            "schema_version": 1, "cause": "oom_kill", "confidence": "likely", "summary": "pip was killed",
            "victim": {"name": "pip"}, "memory": {"peak_bytes": 1000}, "basis": ["one", "two"], "output_tail": "last",
            "cpu": {"user_seconds": 1, "system_seconds": 1, "throttled_ratio": 0.5},
            "findings": [{"code": "zombies", "confidence": "likely", "summary": "zombies"}],
            "gaps": [{"source": "a", "summary": "b"}], "advice": [{"summary": "Raise it."}],
            "evidence": {"memory": {"at_end": [{"name": "pip", "bytes": 1000}]}},
        });
        let report = Report::from_json(stored.to_string().as_bytes()).unwrap();
        let message = block(&report, 4096);
        let mut body = split(&message).0[0].body();
        let mut written: Vec<String> = rows(&report).iter().map(|row| format!("{}: {}", row.label, row.text)).collect();
        written.sort();
        body.facts.sort();
        assert_eq!(written.len(), 9);
        assert_eq!(body, Body { facts: written, advice: vec!["Raise it."], output: "last\n".into() });
    }

    #[test]
    fn a_checkpoint_tells_its_use_of_the_limit() {
        let levels = vec![CgroupLevel { limit_bytes: Some(1536 * MIB), ..CgroupLevel::default() }];
        let cgroup = Some(MemoryCgroup { levels, held_bytes: Some(480 * MIB + 1), ..MemoryCgroup::default() });
        let message = block(&diagnose(&Evidence { ending: Ending::CutOff, cgroup, ..Evidence::default() }), 4096);
        assert!(message.contains(", pid none, checkpoint, used=503316481, limit=1610612736\n"), "{message}");
        let reworded = split(&message).0[0].shortened().replace(" limit in use", "").replace("736\n", "736, new=1\n");
        assert_eq!(split(&reworded).0[0].use_of_limit, Some((480 * MIB + 1, 1536 * MIB)));
    }

    #[test]
    fn a_checkpoint_of_the_first_format_tells_it_too() {
        let (blocks, _) = split(include_str!("../../../../../fixtures/schema-1/termination-message.txt"));
        assert_eq!((blocks[0].pid, blocks[0].use_of_limit), (Some(197), Some((57 * MIB, 64 * MIB))));
    }
}
