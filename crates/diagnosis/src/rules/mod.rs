//! The rules: from evidence to a verdict. Nothing here reads a file or a clock.

mod crash;
mod disk;
mod ending;
mod fit;
mod go;
mod hang;
mod heap;
mod inspection;
mod limits;
mod log;
mod memory_advice;
mod oom;
mod oom_blame;
mod oom_limit;
mod output_signs;
mod pod;
mod resource_pressure;
mod sidecar;
mod start;
mod stop;
mod table;
mod terminal;
#[cfg(test)]
mod tests;
mod verdict;
mod victim;

pub use inspection::diagnose_inspection;
pub use pod::{cannot_heal, cause_of_waiting};
pub use sidecar::warnings;

use crate::codes::{Cause, GO_FINDINGS};
use crate::evidence::{Advice, Ending, Evidence};
use crate::facts::Facts;
use crate::linux;
use crate::report::{Cpu, Exit, Finding, Memory, Report, SCHEMA_VERSION};
use crate::text::Text;
use table::{Role, SIGNAL_TO_ROOT, TRACE, verdicts};
use verdict::Verdict;

/// Judges the evidence.
pub fn diagnose(evidence: &Evidence) -> Report {
    let facts = Facts::new(evidence);
    let mut others: Vec<Verdict> = verdicts(&facts, &[Role::Cause]).collect();
    let stopped = evidence.stop.is_some() && evidence.ending != Ending::Running;
    let verdict = if let Some(account) = verdicts(&facts, &[Role::Account]).next() {
        // The rules for pods weigh a kernel record themselves.
        others.retain(|other| other.cause != account.cause && other.cause != Cause::OOM_KILL);
        account
    } else if !facts.failed() && !stopped {
        ending::without_failure(&facts).given_by("ending::without_failure")
    } else if others.is_empty() {
        let own_failure = || ending::own_failure(&facts).given_by("ending::own_failure");
        verdicts(&facts, &[Role::Ending]).next().unwrap_or_else(own_failure)
    } else {
        others.remove(0)
    };
    let verdict = log::no_surer_than_text(&facts, pod::with_circumstances(&facts, verdict));
    let verdict = terminal::with_unseen_output(&facts, sidecar::with_survivor(&facts, verdict));
    if verdict.cause == Cause::OOM_KILL && evidence.exit_signal != Some(linux::SIGKILL) {
        others.extend(SIGNAL_TO_ROOT.apply(&facts));
    }
    others.extend(verdicts(&facts, &[Role::Finding, Role::Warning]));
    others.retain(|finding| !finding.redundant_after.contains(&verdict.cause));
    let (cause, confidence) = (&verdict.cause, verdict.confidence);
    tracing::debug!(target: TRACE, rule = verdict.rule, %cause, %confidence, "verdict");
    assemble(&facts, verdict, others)
}

fn assemble(facts: &Facts<'_>, verdict: Verdict, findings: Vec<Verdict>) -> Report {
    let mut evidence = Box::new(facts.evidence.clone());
    (evidence.output.signs, evidence.output.error_line) = (Vec::new(), None);
    let verdict =
        verdict.because_of(evidence.output.origin.take().map(|origin| format!("the log's entry names {origin}")));
    let all = || std::iter::once(&verdict).chain(&findings);
    let limit = all().find_map(|each| each.limit).or(facts.limit).filter(|limit| !facts.is_unseen(*limit));
    // A finding that explains the kill itself has the better remedy, so it goes before "raise the limit".
    let (first, later): (Vec<&Verdict>, Vec<&Verdict>) = all().partition(|each| {
        let explains_kill = [Cause::HEAP_ABOVE_LIMIT, Cause::TMPFS_IN_MEMORY].contains(&each.cause);
        (explains_kill && verdict.limit.is_some()) || GO_FINDINGS.contains(&each.cause)
    });
    let remarks = go::Remarks::on(facts, &all().map(|each| &each.cause).collect::<Vec<&Cause>>());
    let later = later.into_iter().flat_map(|each| &each.advice).filter(|next| !remarks.overrule(next));
    let mut advice: Vec<Advice> = Vec::new();
    for next in first.into_iter().flat_map(|each| &each.advice).chain(&remarks.advice).chain(later) {
        let mut next = next.clone();
        if evidence.pod.is_some() {
            next.summary = Text::line(&facts.with_names(&next.summary));
        }
        if !advice.contains(&next) {
            advice.push(next);
        }
    }
    let seconds = |millis: Option<u64>| millis.map(|millis| millis as f64 / 1000.0);
    let has_status = evidence.exit_code.is_some() || evidence.exit_signal.is_some();
    Report {
        schema_version: SCHEMA_VERSION,
        cause: verdict.cause.clone(),
        confidence: verdict.confidence,
        summary: Text::line(&verdict.summary),
        exit: has_status.then_some(Exit { code: evidence.exit_code, signal: evidence.exit_signal }),
        victim: verdict.victim.clone(),
        memory: Memory {
            limit_bytes: limit.and_then(|limit| limit.bytes),
            limit_scope: limit.map(|limit| limit.scope.word().into()),
            peak_bytes: facts.peak.map(|(bytes, _)| bytes),
            peak_source: facts.peak.map(|(_, source)| source.word().into()),
            largest_process_peak_bytes: evidence.memory.largest_rss_bytes,
        },
        cpu: Cpu {
            user_seconds: seconds(evidence.cpu.user_ms),
            system_seconds: seconds(evidence.cpu.system_ms),
            limit_cores: evidence.cpu.limit_cores,
            throttled_ratio: facts.throttled_ratio(),
        },
        basis: all().flat_map(|each| &each.basis).chain(&remarks.basis).map(|fact| Text::line(fact)).collect(),
        findings: findings
            .iter()
            .map(|each| Finding {
                code: each.cause.clone(),
                confidence: each.confidence,
                summary: Text::line(&each.summary),
            })
            .collect(),
        advice,
        gaps: std::mem::take(&mut evidence.gaps),
        output_tail: evidence.output.tail.take(),
        evidence,
    }
}
