//! A sign: one message as one program prints it, and what it proves.

use crate::codes::{Cause, Confidence};

/// What a sign shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// V8 filled its heap.
    NodeHeap,
    /// A JVM filled its heap.
    JavaHeap,
    /// A request for memory was refused.
    AllocationFailed,
    /// A thread or a process could not be created.
    CannotFork,
    /// `EMFILE`.
    TooManyFiles,
    /// `ENOSPC` or `EDQUOT`.
    NoSpace,
    /// `EFBIG`.
    FileTooLarge,
    /// A tool says that its compiler or worker got SIGKILL.
    WorkerKilled,
    /// A process ended. Its figure `code` or `signal` makes this one of the next four.
    Ended,
    /// A process got SIGKILL, and no more is said.
    Killed,
    /// A process crashed.
    Crashed,
    /// A process got SIGTERM, SIGHUP or SIGINT.
    Terminated,
    /// A process or a job failed.
    Failed,
    /// A Go program panicked.
    GoPanic,
    /// A Terraform plugin went away while it was in use.
    PluginLost,
    /// A plugin ended or spoke nonsense before its handshake.
    PluginNoHandshake,
    /// A plugin did not give its handshake in time.
    PluginStartTimeout,
    /// The sign has a verdict of its own.
    Verdict,
    /// A death is spoken of, in words that no other sign knows.
    Mention,
    /// It adds figures or advice to another sign.
    Detail,
    /// A traceback shows the line of source that starts a process.
    Forking,
    /// Some work was finished.
    Succeeded,
    /// A supervisor started a new process in place of the dead one.
    Restarted,
    /// Some work is tried again.
    Retrying,
    /// The kill next to it was announced and not made, or was a tool's way to end its helper.
    Excuse,
}

/// How a sign's own verdict ranks. Between the first two come the rules for the other meanings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Weight {
    /// It counts only where nothing names a limit or a crash.
    Hint,
    /// The victim's own words, which say more than an errno does.
    Explanation,
    /// The killer's own record.
    Record,
}

#[derive(Clone, Copy)]
pub(crate) struct Claim {
    pub weight: Weight,
    pub cause: &'static Cause,
    /// The highest that it can give.
    pub confidence: Confidence,
    pub summary: &'static str,
}

/// A row of the table.
///
/// The pattern's named groups are figures: `victim`, `pid`, `code`, `signal`, `deadline`, `limit`, `used`, or any other.
/// A size with no unit is named `limit_mib` or `limit_bytes`, and `victim2` is a second place for `victim`. Summaries and advice
/// take figures as `{limit}`, and drop a part in square brackets that lacks one. `{more}` and `{more_mib}` are a limit to
/// try next, and `{name}` is the run.
#[derive(Clone, Copy)]
pub(crate) struct Sign {
    /// Who prints it, a slash, and a word for the message. Signs of one printer share their figures.
    pub id: &'static str,
    /// Every line that matches has one of these, in any case.
    pub keywords: &'static [&'static str],
    pub pattern: &'static str,
    pub meaning: Meaning,
    pub claim: Option<Claim>,
    pub advice: &'static str,
    /// The memory limit that its advice raises to `{more}`.
    pub raises: Option<&'static str>,
    /// Meanings that are only its echo.
    pub overrules: &'static [Meaning],
    /// It counts only before one of these, or for a detail only near one.
    pub needs: &'static [Meaning],
    /// How many lines later that may come. For an excuse, how far back it reaches.
    pub reach: u64,
    /// Whether a log may tell of many unrelated victims in these words, as a journal does.
    pub for_each_victim: bool,
    /// Whether it speaks of a whole job, and not of one step.
    pub is_final: bool,
    #[cfg_attr(not(test), expect(dead_code))]
    pub examples: &'static [&'static str],
    #[cfg_attr(not(test), expect(dead_code))]
    pub look_alike: &'static str,
}

pub(super) const fn sign(id: &'static str, keywords: &'static [&'static str], pattern: &'static str) -> Sign {
    Sign {
        id,
        keywords,
        pattern,
        meaning: Meaning::Detail,
        claim: None,
        advice: "",
        raises: None,
        overrules: &[],
        needs: &[],
        reach: 60,
        for_each_victim: false,
        is_final: false,
        examples: &[],
        look_alike: "",
    }
}

impl Sign {
    pub(super) const fn means(self, meaning: Meaning) -> Sign {
        Sign { meaning, ..self }
    }

    const fn claims(
        self,
        weight: Weight,
        cause: &'static Cause,
        confidence: Confidence,
        summary: &'static str,
    ) -> Sign {
        Sign { meaning: Meaning::Verdict, claim: Some(Claim { weight, cause, confidence, summary }), ..self }
    }

    /// The killer itself says so.
    pub(super) const fn confirms(self, cause: &'static Cause, summary: &'static str) -> Sign {
        self.claims(Weight::Record, cause, Confidence::Confirmed, summary)
    }

    /// Whatever ran the victim says so, but at second hand or as a guess.
    pub(super) const fn reports(self, cause: &'static Cause, summary: &'static str) -> Sign {
        self.claims(Weight::Record, cause, Confidence::Likely, summary)
    }

    /// The victim says so.
    pub(super) const fn explains(self, cause: &'static Cause, summary: &'static str) -> Sign {
        self.claims(Weight::Explanation, cause, Confidence::Likely, summary)
    }

    /// It is as often an effect as a cause.
    pub(super) const fn hints(self, cause: &'static Cause, summary: &'static str) -> Sign {
        self.claims(Weight::Hint, cause, Confidence::Likely, summary)
    }

    /// Something died, and the words do not show why.
    pub(super) const fn leaves_open(self, summary: &'static str) -> Sign {
        self.claims(Weight::Hint, &Cause::UNKNOWN, Confidence::Unknown, summary)
    }

    pub(super) const fn advise(self, advice: &'static str) -> Sign {
        Sign { advice, ..self }
    }

    pub(super) const fn raises(self, setting: &'static str) -> Sign {
        Sign { raises: Some(setting), ..self }
    }

    pub(super) const fn overrules(self, overrules: &'static [Meaning]) -> Sign {
        Sign { overrules, ..self }
    }

    pub(super) const fn only_with(self, needs: &'static [Meaning]) -> Sign {
        Sign { needs, ..self }
    }

    pub(super) const fn within(self, lines: u64) -> Sign {
        Sign { reach: lines, ..self }
    }

    pub(super) const fn for_each_victim(self) -> Sign {
        Sign { for_each_victim: true, ..self }
    }

    pub(super) const fn of_the_whole_job(self) -> Sign {
        Sign { is_final: true, ..self }
    }

    pub(super) const fn like(self, examples: &'static [&'static str]) -> Sign {
        Sign { examples, ..self }
    }

    pub(super) const fn unlike(self, look_alike: &'static str) -> Sign {
        Sign { look_alike, ..self }
    }

    pub fn printer(&self) -> &'static str {
        self.id.split_once('/').map_or(self.id, |(printer, _)| printer)
    }

    /// Whether it leaves its line free to be another sign as well.
    pub(super) fn shares_its_line(&self) -> bool {
        !self.needs.is_empty() || matches!(self.meaning, Meaning::Detail | Meaning::Retrying)
    }
}

impl Meaning {
    /// Whether it is an error that a program can meet, log and get over.
    pub(super) fn is_errno(self) -> bool {
        use Meaning::{AllocationFailed, CannotFork, FileTooLarge, NoSpace, TooManyFiles};
        matches!(self, AllocationFailed | CannotFork | TooManyFiles | NoSpace | FileTooLarge)
    }

    /// Whether a stack dump or a long shutdown can follow the line.
    pub(super) fn precedes_dump(self) -> bool {
        use Meaning::{AllocationFailed, Crashed, GoPanic, JavaHeap, NodeHeap, PluginLost, Verdict};
        matches!(self, NodeHeap | JavaHeap | GoPanic | AllocationFailed | PluginLost | Crashed | Verdict)
    }

    /// Whether it is trouble that names what happened, and so can explain an end.
    pub(super) fn is_cause(self) -> bool {
        self.is_trouble() && self != Meaning::Mention
    }

    /// Whether it tells of a death or a limit, and not only of how the run goes on.
    pub(super) fn is_trouble(self) -> bool {
        use Meaning::{Detail, Ended, Excuse, Failed, Forking, Restarted, Retrying, Succeeded};
        !matches!(self, Detail | Ended | Excuse | Failed | Forking | Restarted | Retrying | Succeeded)
    }
}
