//! Decides which of a log's signs explain its end, and which the run got over.

use super::error_line::{self, Errors};
use super::log_scanner::{ScannedLog, Seen};
use super::quotation::is_passing_trouble;
use super::sign::{Meaning, Weight};
use crate::codes::Cause;
use crate::evidence::Sighting;
use crate::text::KnownSecrets;

/// Trouble that is further than this from the failure was survived.
const REACH_IN_LINES: u64 = 200;
/// The same for a sign that a stack dump or a shutdown follows.
const DUMP_LINES: u64 = 5000;
/// Lines about one death stand no further apart.
const NEARBY_LINES: u64 = 60;
const NEXT_LINES: u64 = 3;
const LINES_OF_A_FRAME: u64 = 10;
const MOST_DETAILS: usize = 3;
const MOST_SIGHTINGS: usize = 16;

/// Drops a sign that needs another which is not there, and a kill that was only announced.
pub(super) fn without_the_unfounded(seen: Vec<Seen>) -> Vec<Seen> {
    let is_founded = |one: &Seen| {
        let supports = |other: &Seen| match one.meaning {
            Meaning::Detail => other.at.abs_diff(one.at) <= DUMP_LINES,
            _ if other.meaning == Meaning::Forking => (other.at..=other.at + LINES_OF_A_FRAME).contains(&one.at),
            _ => (one.at..=one.at + one.sign.reach).contains(&other.at),
        };
        // What follows a death is its effect, as when Compose stops the other containers.
        let came_first = |other: &Seen| {
            one.meaning == Meaning::Verdict && (one.at.saturating_sub(NEXT_LINES)..one.at).contains(&other.at)
        };
        let takes_back = |other: &Seen| {
            other.meaning == Meaning::Excuse
                && other.sign.printer() == one.sign.printer()
                && (one.at + 1..=one.at + other.sign.reach).contains(&other.at)
        };
        let needs = one.sign.needs;
        (needs.is_empty() || seen.iter().any(|other| needs.contains(&other.meaning) && supports(other)))
            && !seen.iter().any(|other| takes_back(other) || (needs.contains(&other.meaning) && came_first(other)))
    };
    let founded: Vec<bool> = seen.iter().map(is_founded).collect();
    seen.into_iter().zip(founded).filter_map(|(one, is_founded)| is_founded.then_some(one)).collect()
}

struct Log<'a> {
    seen: &'a [Seen],
    /// The last lines that say what went wrong in words that are no sign.
    errors: Errors,
    /// The line at which it last failed.
    failed_at: Option<u64>,
}

pub(super) fn weigh(seen: &[Seen], end: &str, lines: u64, has_failed: bool, secrets: &KnownSecrets) -> ScannedLog {
    let is_sign = |at: u64| seen.iter().any(|one| one.at == at && one.meaning.is_cause());
    let errors =
        if has_failed && seen.is_empty() { Errors::default() } else { error_line::last_errors(end, lines, is_sign) };
    let last = |wanted: fn(&Seen) -> bool| seen.iter().rfind(|one| wanted(one)).map(|one| one.at);
    let failed_at = last(|one| one.meaning == Meaning::Failed || one.meaning.is_cause()).max(errors.at_the_end);
    let log = Log { seen, errors, failed_at: has_failed.then_some(lines + 1).or(failed_at) };

    let (of_journal, of_run): (Vec<&Seen>, Vec<&Seen>) =
        seen.iter().filter(|one| one.meaning.is_trouble()).partition(|one| one.sign.for_each_victim && !has_failed);
    let (survived, standing): (Vec<&Seen>, Vec<&Seen>) = of_run.into_iter().partition(|one| log.survived(one));
    let success = last(|one| one.meaning == Meaning::Succeeded);
    let exit = seen.iter().rfind(|one| one.figure("code").is_some() && !log.survived(one));
    let failed = standing.iter().any(|one| one.meaning.is_cause()) || exit.is_some() || log.failed_at > success;

    let is_worth_telling =
        |one: &&Seen| !one.meaning.is_errno() && !matches!(one.meaning, Meaning::Terminated | Meaning::Mention);
    let all_standing = [&standing[..], &of_journal[..]].concat();
    let standing_alone = standing.iter().filter(|one| !log.is_echo(one, &all_standing));
    let mut told: Vec<(&Seen, bool)> = survived.into_iter().filter(is_worth_telling).map(|one| (one, true)).collect();
    told.extend(standing_alone.map(|one| (*one, false)));
    let mut sightings: Vec<Sighting> = Vec::new();
    for (place, (one, survived)) in told.iter().enumerate() {
        let is_repeated = |(later, _): &(&Seen, bool)| later.sign.id == one.sign.id && later.meaning == one.meaning;
        if !told[place + 1..].iter().any(is_repeated) {
            let sighting = log.with_details(one, secrets);
            let is_in_doubt =
                sighting.is_in_doubt || log.errors.specific.max(log.errors.assertion) > Some(one.at + NEXT_LINES);
            sightings.push(Sighting { survived: *survived, is_in_doubt, ..sighting });
        }
    }
    sightings.drain(..sightings.len().saturating_sub(MOST_SIGHTINGS));
    ScannedLog {
        sightings,
        kills: log.by_victim(&of_journal, secrets),
        fails_anew: of_journal.last().is_some_and(|kill| log.errors.specific > Some(kill.at)),
        failed,
        succeeded: !failed && success.is_some(),
        exit_code: exit.and_then(|one| one.figure("code")?.parse().ok()).filter(|code| (1..256).contains(code)),
        lines_after: standing.iter().rfind(|one| one.meaning.is_cause()).map_or(0, |one| lines - one.at),
        ..ScannedLog::default()
    }
}

/// A cgroup's path ends in its unit's name.
fn is_same_victim(first: &Seen, second: &Seen) -> bool {
    let agree = |figure: &str| match first.figure(figure).zip(second.figure(figure)) {
        Some((first, second)) => first.rsplit('/').next() == second.rsplit('/').next(),
        None => true,
    };
    agree("victim") && agree("pid")
}

impl Log<'_> {
    fn survived(&self, one: &Seen) -> bool {
        let reach = if one.meaning.precedes_dump() { DUMP_LINES } else { REACH_IN_LINES };
        let is_excused = |other: &Seen| other.meaning == Meaning::Excuse && other.at.abs_diff(one.at) <= NEXT_LINES;
        let is_own_word = one.sign.claim.is_some_and(|claim| claim.weight != Weight::Record);
        let is_warning = || (one.meaning.is_errno() || is_own_word) && is_passing_trouble(&one.line);
        one.in_passed_test
            || self.failed_at.is_some_and(|failed_at| failed_at > one.at + reach)
            || (matches!(one.meaning, Meaning::Killed | Meaning::Mention) && self.seen.iter().any(is_excused))
            || (self.errors.specific > Some(one.at) && is_warning())
            || self.went_on_to_succeed(one)
            || self.another_died_later(one)
            || self.was_printed_by_a_test(one)
            || self.was_replaced(one)
            || self.is_teardown(one)
    }

    /// A test that fails on an assertion may have printed anything first. Its own error is marked as such.
    fn was_printed_by_a_test(&self, one: &Seen) -> bool {
        let is_only_words = one.meaning.is_errno() || matches!(one.meaning, Meaning::Verdict | Meaning::JavaHeap);
        let is_its_error = ["E  ", "FAILED ", "Error: "].iter().any(|mark| one.line.trim_start().starts_with(mark));
        is_only_words && !is_its_error && !one.sign.is_final && self.errors.assertion > Some(one.at)
    }

    /// Whether a new process took the dead one's place, and then failed for a reason of its own.
    fn was_replaced(&self, one: &Seen) -> bool {
        let is_between = |other: &Seen| other.at > one.at && Some(other.at) < self.errors.specific;
        self.seen.iter().any(|other| other.meaning == Meaning::Restarted && is_between(other))
    }

    /// Whether it is part of stopping everything else after one process has failed, as Compose does.
    fn is_teardown(&self, one: &Seen) -> bool {
        let follows_failure =
            |stop: &Seen| self.seen.iter().any(|other| other.meaning == Meaning::Failed && other.at + 1 == stop.at);
        let is_stop = |stop: &&Seen| stop.meaning == Meaning::Verdict && stop.sign.needs.contains(&Meaning::Killed);
        let mut stops = self.seen.iter().filter(is_stop);
        stops.any(|stop| (stop.at..=stop.at + stop.sign.reach).contains(&one.at) && follows_failure(stop))
    }

    fn went_on_to_succeed(&self, one: &Seen) -> bool {
        let Some(success) = self.seen.iter().rfind(|other| other.meaning == Meaning::Succeeded && other.at > one.at)
        else {
            return false;
        };
        let between = || self.seen.iter().filter(|other| (one.at..=success.at).contains(&other.at));
        if success.sign.is_final || between().any(|other| other.meaning == Meaning::Retrying) {
            return true;
        }
        // The success may be that of a step beside or after the one that failed the job.
        let job_had_failed = between().any(|other| other.sign.is_final);
        let has_no_other_reason = self.failed_at > Some(success.at) && self.errors.specific < Some(success.at);
        let later_cause = self
            .seen
            .iter()
            .any(|other| other.at > success.at && other.meaning.is_cause() && other.meaning != Meaning::Killed);
        !job_had_failed && (!has_no_other_reason || later_cause)
    }

    /// A supervisor's timeout explains the kill of the worker that it names, and not a later one's.
    fn another_died_later(&self, one: &Seen) -> bool {
        let is_timeout = |other: &Seen| other.sign.claim.is_some_and(|claim| *claim.cause == Cause::DEADLINE_EXCEEDED);
        let last_kill = self.seen.iter().rfind(|other| other.meaning == Meaning::Killed && other.at > one.at);
        let pid =
            last_kill.and_then(|kill| kill.figure("pid")).filter(|_| is_timeout(one) && one.figure("pid").is_some());
        pid.is_some() && !self.seen.iter().any(|other| is_timeout(other) && other.figure("pid") == pid)
    }

    fn is_echo(&self, one: &Seen, standing: &[&Seen]) -> bool {
        let is_killed_for_memory = |other: &Seen| {
            let is_memory = |cause: &Cause| [Cause::OOM_KILL, Cause::USERSPACE_OOM_KILL].contains(cause);
            other.sign.claim.is_some_and(|claim| claim.weight == Weight::Record && is_memory(claim.cause))
        };
        let overrules = |other: &&Seen| {
            let cause = |seen: &Seen| seen.sign.claim.map(|claim| (seen.sign.printer(), claim.cause));
            other.sign.overrules.contains(&one.meaning)
                || (other.sign.for_each_victim && !one.sign.for_each_victim && cause(other) == cause(one))
                || (is_killed_for_memory(other)
                    && matches!(one.meaning, Meaning::AllocationFailed | Meaning::WorkerKilled))
        };
        // A tool that has failed stops its other workers.
        (one.meaning == Meaning::Terminated && self.errors.specific.is_some())
            || (one.meaning == Meaning::Mention && self.errors.specific > Some(one.at))
            || standing.iter().any(overrules)
    }

    /// With the figures and the advice of the lines that belong to it.
    fn with_details(&self, one: &Seen, secrets: &KnownSecrets) -> Sighting {
        let is_awaited = |other: &Seen| other.at >= one.at && one.sign.needs.contains(&other.meaning);
        let belongs = |other: &&Seen| match other.sign.needs {
            _ if other.sign.id == one.sign.id => false,
            needs @ [_, ..] if other.meaning == Meaning::Detail => needs.contains(&one.meaning),
            _ => {
                one.meaning == Meaning::Verdict
                    && (other.sign.printer() == one.sign.printer() || is_awaited(other))
                    && other.meaning != Meaning::Failed
                    && other.at.abs_diff(one.at) <= NEARBY_LINES
                    && is_same_victim(one, other)
            }
        };
        let mut near: Vec<&Seen> = self.seen.iter().filter(belongs).collect();
        near.sort_by_key(|other| (other.meaning != Meaning::Detail, other.at.abs_diff(one.at), other.at));
        let mut sighting = one.masked(secrets);
        for other in near {
            let is_new = sighting.details.iter().all(|detail| detail.sign != other.sign.id);
            if is_new && sighting.details.len() < MOST_DETAILS {
                let detail = other.masked(secrets);
                for (name, figure) in detail.figures.iter().filter(|_| one.meaning == Meaning::Verdict) {
                    sighting.figures.entry(name.clone()).or_insert_with(|| figure.clone());
                }
                sighting.details.push(detail);
            }
        }
        sighting
    }

    /// systemd repeats oomd's kill under the unit's name, and earlyoom goes from SIGTERM to SIGKILL.
    fn by_victim(&self, kills: &[&Seen], secrets: &KnownSecrets) -> Vec<Vec<Sighting>> {
        let mut groups: Vec<Vec<&Seen>> = Vec::new();
        for one in kills {
            let is_same_death = |group: &&mut Vec<&Seen>| {
                group.last().is_some_and(|last| is_same_victim(last, one) && one.at - last.at <= NEARBY_LINES)
            };
            match groups.iter_mut().rev().find(is_same_death) {
                Some(group) => {
                    group.retain(|earlier| earlier.sign.id != one.sign.id);
                    group.push(one);
                }
                None => groups.push(vec![one]),
            }
        }
        groups.iter().map(|group| group.iter().map(|one| self.with_details(one, secrets)).collect()).collect()
    }
}
