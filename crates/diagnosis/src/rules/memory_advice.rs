//! What to change after running out of memory.

use crate::codes::{AdviceCode, Scope};
use crate::evidence::{Advice, Holder, Process, Source};
use crate::facts::{Facts, Limit};
use crate::tools::{Kind, Runtime, Tool};
use crate::units::{quantity, size};

pub(super) const POD_LIMIT: &str = "spec.resources.limits.memory";

/// The most specific change comes first, and raising the limit after it.
pub(super) fn after_kill(facts: &Facts<'_>, limit: Limit, victim: Option<&Process>) -> Vec<Advice> {
    let mut advice = Vec::new();
    advice.extend(super::fit::after_kill(facts, victim));
    advice.extend(too_many_at_once(facts, limit, victim));
    advice.extend(use_fit(facts, limit, victim));
    advice.extend(crowded_by_neighbour(facts, limit).map(Advice::in_words));
    advice.push(more_memory(facts, limit));
    advice.extend(victim.and_then(|victim| skip_compiling(facts, victim)));
    advice.extend(facts.phase().and_then(|phase| phase.lighter).map(|sentence| facts.advice_to_set(sentence)));
    advice.extend(
        victim.filter(|_| !super::go::has_figures(facts)).and_then(|victim| go_memory_limit(facts, limit, victim)),
    );
    advice.extend(use_the_guard(facts));
    advice
}

/// The option or the field that sets the run's own limit, where that is known.
fn own_setting(facts: &Facts<'_>, scope: Scope) -> Option<&'static str> {
    let is_ours = scope == Scope::Guard || (scope == Scope::Own && facts.cgroup().is_some_and(|cgroup| cgroup.created));
    let option = is_ours.then(|| facts.evidence.source.option("--memory"));
    option.or(facts.evidence.host.kubernetes.then_some("resources.limits.memory"))
}

/// How this user raises a limit, as the object of "raise".
pub(super) fn limit_setting(facts: &Facts<'_>, scope: Scope) -> &'static str {
    match scope {
        Scope::Ancestor if facts.evidence.pod.is_some() => POD_LIMIT,
        Scope::Ancestor => "the limit of the parent cgroup",
        _ => own_setting(facts, scope).unwrap_or("the memory limit (docker's --memory, systemd's MemoryMax=)"),
    }
}

/// The path of the ancestor that has this limit.
fn parent_with<'a>(facts: &Facts<'a>, limit: Limit) -> Option<&'a str> {
    let level = facts.cgroup()?.levels.iter().skip(1).find(|level| level.limit_bytes == limit.bytes)?;
    Some(level.path.as_str()).filter(|path| !path.is_empty())
}

/// Advice to raise a limit to `bytes`. A program is told only of a limit that can be named, and whose raising helps.
pub(super) fn raising(facts: &Facts<'_>, limit: Limit, bytes: u64, words: String) -> Advice {
    let setting = match limit.scope {
        Scope::Own | Scope::Guard => Some(own_setting(facts, limit.scope).unwrap_or("memory.max")),
        Scope::Ancestor if facts.evidence.pod.is_some() => Some(POD_LIMIT),
        Scope::Ancestor => parent_with(facts, limit),
        Scope::Host | Scope::Outer => None,
    };
    setting.into_iter().fold(Advice::in_words(words), |advice, setting| advice.raises_memory(setting, bytes))
}

pub(super) fn use_the_guard(facts: &Facts<'_>) -> Option<Advice> {
    let kills_group = facts.cgroup().is_some_and(|cgroup| cgroup.kills_group);
    let is_sidecar = facts.evidence.source == Source::Watch;
    // The sidecar never stops a container's first process, so it cannot help where that holds the memory.
    let largest = facts.evidence.processes.iter().max_by_key(|process| process.held_bytes);
    let can_help = !is_sidecar || largest.is_some_and(|largest| Some(largest.pid) != facts.evidence.pid);
    (kills_group && can_help && !facts.evidence.host.guarded).then(|| {
        // A command that has run for this long before it starts a large job is likely to be an operator.
        let job = largest.filter(|largest| facts.evidence.source == Source::Run && largest.first_seen_ms >= 60_000);
        let (guard, stopped) = match job {
            _ if is_sidecar => ("--guard", "the largest child"),
            Some(job) => ("--guard-stops=descendant", job.name.as_str()),
            None => (facts.evidence.source.option("--guard"), "the command"),
        };
        let words = format!("An OOM here kills the whole container. With {guard}, whykilled stops only {stopped}, just short of the limit.");
        Advice::in_words(words).turns_on(AdviceCode::USE_GUARD, guard)
    })
}

fn more_memory(facts: &Facts<'_>, limit: Limit) -> Advice {
    let measure = match facts.evidence.source {
        Source::Watch => {
            "It was cut short, so that is a guess: once it stays up, `whykilled size` on the state dir tells."
        }
        Source::Library => "The run was cut short, so that is a guess: the report of a whole run has its peak.",
        _ => facts.for_pod_or(
            "The run was cut short, so that is a guess: whykilled's sidecar measures what it needs. {sidecar}",
            "The run was cut short, so that is a guess: measure a whole run with \
              `whykilled run --report run.json -- COMMAND`, then `whykilled size run.json`.",
        ),
    };
    // What was in swap was needed too, unless the limit was on a tree that shares its cgroup.
    let cgroup = facts.cgroup().filter(|cgroup| cgroup.exclusive || limit.scope != Scope::Guard);
    let swapped_bytes = cgroup.and_then(|cgroup| cgroup.swapped_bytes).unwrap_or(0);
    let enough = limit.bytes.map(|bytes| facts.next_try(bytes.saturating_add(swapped_bytes)).bytes);
    let target = enough.map(|bytes| format!(" to at least {}", quantity(bytes))).unwrap_or_default();
    let words = match limit.scope {
        Scope::Own | Scope::Guard => format!("Raise {}{target}. {measure}", limit_setting(facts, limit.scope)),
        Scope::Ancestor => {
            let path = parent_with(facts, limit).map(|path| format!(" {path}"));
            format!(
                "The limit is that of the parent cgroup{} (a pod, a slice or a CI runner), and everything below it counts. \
                 Run less beside this, or take the parent{target}.",
                path.unwrap_or_default()
            )
        }
        Scope::Host if facts.evidence.host.kubernetes => {
            "The node was short of memory, so a higher limit will not help. Set resources.requests.memory to what \
             the pod really uses, so that it is placed where there is room."
                .to_owned()
        }
        Scope::Host => "No cgroup limit was hit, so changing one will not help. Use a machine with more memory, or run less beside this.".to_owned(),
        Scope::Outer if facts.is_unseen(limit) => format!("If it held about as much as {} allows, raise that.", limit_setting(facts, limit.scope)),
        Scope::Outer => "Its own limit was not the one hit, so changing that will not help. Look at the limit of the pod or \
                         runner around it, and at the machine's free memory. `dmesg` on the host tells which."
            .to_owned(),
    };
    match enough {
        Some(bytes) => raising(facts, limit, bytes, words),
        None => Advice::in_words(words),
    }
}

/// Advice for when many processes of one kind hold most of the memory.
fn too_many_at_once(facts: &Facts<'_>, limit: Limit, victim: Option<&Process>) -> Option<Advice> {
    let Holder { name, count, bytes } = facts.crowd(victim)?;
    let crowd = format!("{count} x {name} held {} together.", size(*bytes));
    match Tool::kind_of(name) {
        Some(Kind::Provider) => Some(Advice::in_words(format!(
            "{crowd} Terraform starts one for each provider configuration, aliases included, and -parallelism does not \
             change that. Use fewer aliases, or split the root module."
        ))),
        Some(Kind::Compiler) => {
            // Each was still growing, so leave it twice the room that it had.
            let each = (bytes / u64::from(*count)).max(1);
            let fitting = limit.bytes.map_or(u64::MAX, |limit| limit / each.saturating_mul(2));
            let jobs = fitting.min(u64::from(*count) / 2).max(1);
            let mut tools = Tool::starter_of(name).into_iter().chain(facts.tools(victim)).chain(Tool::named(name));
            let how = tools.find_map(|tool| tool.fewer_jobs)?.replace("{jobs}", &jobs.to_string());
            Some(facts.advice_to_set_in(&how, |how| format!("{crowd} {how}")))
        }
        _ => (*count > 2).then(|| Advice::in_words(format!("{crowd} Run fewer of them at once."))),
    }
}

/// `--fit` helps where workers can take turns. Terraform needs all of its providers at once.
fn use_fit(facts: &Facts<'_>, limit: Limit, victim: Option<&Process>) -> Option<Advice> {
    let evidence = facts.evidence;
    let crowd = facts.workers(victim).filter(|_| evidence.fit.is_none() && evidence.plugin.is_none())?;
    limit.bytes.filter(|_| matches!(limit.scope, Scope::Own | Scope::Guard | Scope::Ancestor))?;
    let option = evidence.source.option("--fit");
    let how = match evidence.source {
        Source::Run | Source::Library => format!("With {option}"),
        // The workers of what we did not start are most often a server's, which never give their memory back.
        _ if Tool::kind_of(&crowd.name) == Some(Kind::Compiler) => {
            "With `whykilled run --fit -- COMMAND` around the build".to_owned()
        }
        _ => return None,
    };
    let words = format!("{how}, whykilled holds workers back until there is room for them.");
    Some(Advice::in_words(words).turns_on(AdviceCode::USE_FIT, option))
}

/// pip compiles what it installs in its own process, and one generated module can take hundreds of mebibytes.
fn skip_compiling(facts: &Facts<'_>, victim: &Process) -> Option<Advice> {
    Tool::run_by(&victim.command).filter(|tool| tool.name == "pip")?;
    let has = |wanted: &str| victim.command.words().any(|word| word == wanted);
    if !has("install") || has("--no-compile") || has("--compile") || facts.evidence.fit.is_some() {
        return None;
    }
    // The output of an operator's job is not seen, so neither is its phase.
    let may_compile =
        facts.phase().map_or(facts.evidence.survivor.is_some(), |phase| phase.doing == "installing packages");
    let words = "If pip was compiling the modules that it installs, PIP_COMPILE=0 leaves that to their first use, \
                 which can save most of its memory.";
    may_compile.then(|| Advice::in_words(words).sets("PIP_COMPILE", "0"))
}

fn crowded_by_neighbour(facts: &Facts<'_>, limit: Limit) -> Option<String> {
    let bytes = limit.bytes.filter(|_| limit.scope == Scope::Own)?;
    let neighbour = facts.cgroup()?.neighbours.first().filter(|neighbour| neighbour.bytes >= bytes / 2)?;
    Some(format!(
        "{}, which is not part of this run, held {} of the same limit. Look at that first.",
        neighbour.name,
        size(neighbour.bytes)
    ))
}

/// Go's collector lets the heap double and knows nothing of the limit unless it is told.
fn go_memory_limit(facts: &Facts<'_>, limit: Limit, victim: &Process) -> Option<Advice> {
    let go = Tool::named(&victim.name)?.runtime.filter(|runtime| *runtime == Runtime::Go)?;
    let bytes = limit
        .bytes
        .filter(|_| matches!(limit.scope, Scope::Own | Scope::Guard) && victim.settings.heap_bytes.is_none())?;
    Some(facts.advice_on_heap(go, &victim.settings, facts.next_try(bytes).bytes / 4 * 3, |setting| {
        format!("It is a Go program, so with that limit also set {setting}: its garbage collector then works harder before memory runs out.")
    }))
}
