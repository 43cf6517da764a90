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
mod pod;
mod start;
mod stop;
mod strain;
mod table;
mod terminal;
#[cfg(test)]
mod tests;
mod told;
mod verdict;
mod victim;
mod watch;

pub use inspection::diagnose_inspection;
pub use pod::{cannot_heal, cause_of_waiting};
pub use watch::warnings;

use crate::case::Case;
use crate::codes::{Cause, GO_FINDINGS};
use crate::evidence::{Advice, Ending, Evidence};
use crate::linux;
use crate::report::{Cpu, Exit, Finding, Memory, Report, SCHEMA_VERSION};
use crate::text::Text;
use table::{Role, SIGNAL_TO_ROOT, TRACE, verdicts};
use verdict::Verdict;

/// Judges the evidence.
pub fn diagnose(evidence: &Evidence) -> Report {
    let case = Case::new(evidence);
    let mut others: Vec<Verdict> = verdicts(&case, &[Role::Cause]).collect();
    let stopped = evidence.stop.is_some() && evidence.ending != Ending::Running;
    let verdict = if let Some(account) = verdicts(&case, &[Role::Account]).next() {
        // The rules for pods weigh a kernel record themselves.
        others.retain(|other| other.cause != account.cause && other.cause != Cause::OOM_KILL);
        account
    } else if !case.failed() && !stopped {
        ending::without_failure(&case).given_by("ending::without_failure")
    } else if others.is_empty() {
        let own_failure = || ending::own_failure(&case).given_by("ending::own_failure");
        verdicts(&case, &[Role::Ending]).next().unwrap_or_else(own_failure)
    } else {
        others.remove(0)
    };
    let verdict = log::no_surer_than_text(&case, pod::with_circumstances(&case, verdict));
    let verdict = terminal::with_unseen_output(&case, watch::with_survivor(&case, verdict));
    if verdict.cause == Cause::OOM_KILL && evidence.exit_signal != Some(linux::SIGKILL) {
        others.extend(SIGNAL_TO_ROOT.apply(&case));
    }
    others.extend(verdicts(&case, &[Role::Finding, Role::Warning]));
    others.retain(|finding| !finding.redundant_after.contains(&verdict.cause));
    let (cause, confidence) = (&verdict.cause, verdict.confidence);
    tracing::debug!(target: TRACE, rule = verdict.rule, %cause, %confidence, "verdict");
    assemble(&case, verdict, others)
}

fn assemble(case: &Case<'_>, verdict: Verdict, findings: Vec<Verdict>) -> Report {
    let mut evidence = Box::new(case.evidence.clone());
    (evidence.output.signs, evidence.output.error_line) = (Vec::new(), None);
    let verdict =
        verdict.because_of(evidence.output.origin.take().map(|origin| format!("the log's entry names {origin}")));
    let all = || std::iter::once(&verdict).chain(&findings);
    let limit = all().find_map(|each| each.limit).or(case.limit).filter(|limit| !case.is_unseen(*limit));
    // A finding that explains the kill itself has the better remedy, so it goes before "raise the limit".
    let (first, later): (Vec<&Verdict>, Vec<&Verdict>) = all().partition(|each| {
        let explains_kill = [Cause::HEAP_ABOVE_LIMIT, Cause::TMPFS_IN_MEMORY].contains(&each.cause);
        (explains_kill && verdict.limit.is_some()) || GO_FINDINGS.contains(&each.cause)
    });
    let remarks = go::Remarks::on(case, &all().map(|each| &each.cause).collect::<Vec<&Cause>>());
    let later = later.into_iter().flat_map(|each| &each.advice).filter(|next| !remarks.overrule(next));
    let mut advice: Vec<Advice> = Vec::new();
    for next in first.into_iter().flat_map(|each| &each.advice).chain(&remarks.advice).chain(later) {
        let mut next = next.clone();
        if evidence.pod.is_some() {
            next.summary = Text::line(&case.with_names(&next.summary));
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
            peak_bytes: case.peak.map(|(bytes, _)| bytes),
            peak_source: case.peak.map(|(_, source)| source.word().into()),
            largest_process_peak_bytes: evidence.memory.largest_rss_bytes,
        },
        cpu: Cpu {
            user_seconds: seconds(evidence.cpu.user_ms),
            system_seconds: seconds(evidence.cpu.system_ms),
            limit_cores: evidence.cpu.limit_cores,
            throttled_ratio: case.throttled_ratio(),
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
