//! What to change for each shape of a Go program's memory, and whether GOMEMLIMIT would help.

use super::reading::{Reading, Shape};
use crate::codes::Scope;
use crate::evidence::{Advice, GoProgram, Settings};
use crate::facts::{Facts, Limit};
use crate::rules::memory_advice::{limit_setting, raising};
use crate::tools::Runtime;
use crate::units::{duration, next_limit, quantity, round_up, size};

/// A controller may fill its caches for about this long.
pub(super) const FILLING_MS: u64 = 600_000;

pub(super) fn for_shape(facts: &Facts<'_>, reading: &Reading<'_>) -> Vec<Advice> {
    match reading.shape {
        Shape::HeapGrowth { is_lasting: true, .. } => {
            let words = "Look for a leak: a higher limit only delays the kill, and GOMEMLIMIT will not help for long, since \
                         the collector cannot free what is still in use.";
            [Some(Advice::in_words(words)), if_still_filling(facts, reading)].into_iter().flatten().collect()
        }
        Shape::GoroutineGrowth { is_lasting, .. } => {
            let lead = if is_lasting {
                "Look for goroutines that never end: a higher limit only delays the kill."
            } else {
                "If these goroutines never end, a higher limit only delays the kill."
            };
            vec![Advice::in_words(format!(
                "{lead} GOMEMLIMIT will not help, since the collector cannot free them. The page \
                 `/debug/pprof/goroutine?debug=1` of its pprof port counts them by where they wait."
            ))]
        }
        Shape::HeapGrowth { .. } => {
            let doubt = "It is too early to tell a leak from data that is being loaded. If it also grows into a higher \
                         limit, look for a leak.";
            [Some(Advice::in_words(doubt)), while_in_doubt(facts, reading)].into_iter().flatten().collect()
        }
        Shape::Live => for_live_heap(facts, reading),
        Shape::Garbage => vec![for_garbage(facts, reading)],
        Shape::Outside => vec![for_outside(reading)],
        Shape::Undecided => while_in_doubt(facts, reading).into_iter().collect(),
    }
}

fn set(facts: &Facts<'_>, bytes: u64, worded: impl Fn(&str) -> String) -> Advice {
    facts.advice_on_heap(Runtime::Go, &Settings::default(), bytes, worded)
}

fn if_still_filling(facts: &Facts<'_>, reading: &Reading<'_>) -> Option<Advice> {
    let limit = reading.limit_bytes.filter(|_| reading.go.age_ms < FILLING_MS && reading.is_full())?;
    Some(Advice::in_words(format!(
        "After only {} it may also still be filling its caches. If so, it will level off under a higher limit: try {} \
         for {}.",
        duration(reading.go.age_ms),
        quantity(next_limit(limit)),
        limit_setting(facts, Scope::Own)
    )))
}

/// Between two collections nobody knows what is garbage, so this says only what GOMEMLIMIT could do.
fn while_in_doubt(facts: &Facts<'_>, reading: &Reading<'_>) -> Option<Advice> {
    let limit = reading.limit_bytes.filter(|_| reading.last.collections > 0)?;
    let (live, goal) = (size(reading.live_bytes), size(reading.last.goal_bytes));
    if !reading.fits(reading.need_bytes) {
        let words = format!("GOMEMLIMIT will not help under this limit: the last collection found {live} in use.");
        return Some(Advice::in_words(words));
    }
    (reading.collects_too_late() && !reading.is_held_back()).then(|| {
        set(facts, reading.setting_for(limit), |setting| {
            format!(
                "Try {setting}. The last collection found {live} in use, and the next is not due until {goal}, which \
                 does not fit in the limit. That helps only if what came since is garbage."
            )
        })
    })
}

fn for_live_heap(facts: &Facts<'_>, reading: &Reading<'_>) -> Vec<Advice> {
    let Some(limit) = reading.limit_bytes.filter(|_| !reading.fits(reading.need_bytes)) else {
        return vec![Advice::in_words("GOMEMLIMIT would free little, since most of the heap is in use.")];
    };
    // Room for garbage of half the heap's size keeps collections rare.
    let wanted = (reading.need_bytes / 85).saturating_mul(150).saturating_add(reading.outside.total());
    let bytes = round_up(wanted).max(next_limit(limit));
    let words = format!(
        "Raise {} to {}: it needs the memory, and shows no leak. GOMEMLIMIT alone will not help, and would only keep \
         the collector running.",
        limit_setting(facts, Scope::Own),
        quantity(bytes)
    );
    vec![
        raising(facts, Limit { bytes: Some(limit), scope: Scope::Own }, bytes, words),
        set(facts, reading.setting_for(bytes), |setting| {
            format!("With that limit, set {setting}, so that garbage does not fill the new room.")
        }),
    ]
}

fn for_garbage(facts: &Facts<'_>, reading: &Reading<'_>) -> Advice {
    match (reading.go.memory_limit_bytes.filter(|_| reading.is_held_back()), reading.limit_bytes) {
        (Some(bytes), _) => Advice::in_words(format!(
            "GOMEMLIMIT is {} already, and Go uses the room up to that on purpose. Nothing needs to change.",
            size(bytes)
        )),
        (None, Some(limit)) => set(facts, reading.setting_for(limit), |setting| {
            format!("Set {setting}: Go then collects before the limit is reached, and the limit can stay as it is.")
        }),
        (None, None) => set(facts, round_up(reading.need_bytes.saturating_add(reading.need_bytes / 3)), |setting| {
            format!("Set {setting} to have it hold less garbage, at the cost of more frequent collections.")
        }),
    }
}

fn for_outside(reading: &Reading<'_>) -> Advice {
    let outside = &reading.outside;
    let place = if outside.native_bytes >= outside.other_processes_bytes.max(outside.tmpfs_bytes) {
        "Look at what it allocates through C libraries (cgo) or maps by itself."
    } else if outside.other_processes_bytes >= outside.tmpfs_bytes {
        "Look at the other processes: run fewer of them at once, or allow for them in the limit."
    } else {
        "Look at the files on tmpfs."
    };
    let garbage_bytes = reading.go_bytes().saturating_sub(reading.need_bytes);
    let little = (garbage_bytes >= reading.used_bytes / 10)
        .then(|| format!(" It could free at most {} of Go's own.", size(garbage_bytes)));
    Advice::in_words(format!(
        "{place} The heap profile of {} will not show this memory, and GOMEMLIMIT will not help with it.{}",
        reading.go.name,
        little.unwrap_or_default()
    ))
}

/// The command that opens the latest heap profile.
pub(super) fn open_profile(go: &GoProgram) -> Option<Advice> {
    let latest = go.near_limit_profile.as_ref().or(go.growing_profile.as_ref())?;
    let earlier = go
        .growing_profile
        .as_ref()
        .filter(|earlier| earlier.at_ms < latest.at_ms && earlier.held_bytes < latest.held_bytes / 10 * 9);
    let growth = earlier.map(|earlier| {
        format!(
            " For what was added since {}, put `-diff_base {}` before the file.",
            size(earlier.held_bytes),
            quoted(&earlier.path)
        )
    });
    Some(Advice::in_words(format!(
        "A heap profile from when {} held {} shows what was in use: `go tool pprof -top {}`.{}",
        go.name,
        size(latest.held_bytes),
        quoted(&latest.path),
        growth.unwrap_or_default()
    )))
}

fn quoted(path: &str) -> String {
    shlex::try_quote(path).map_or_else(|_| path.to_owned(), Into::into)
}
