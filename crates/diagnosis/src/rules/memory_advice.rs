//! What to change after running out of memory.

use crate::case::{Case, Limit};
use crate::codes::Scope;
use crate::evidence::{Holder, Process, Source};
use crate::tools::{Kind, Runtime, Tool};
use crate::units::{MIB, next_limit, quantity, size};

/// The most specific change comes first, and raising the limit after it.
pub(super) fn after_kill(case: &Case<'_>, limit: Limit, victim: Option<&Process>) -> Vec<String> {
    let mut advice = Vec::new();
    advice.extend(too_many_at_once(case, limit, victim));
    advice.extend(crowded_by_neighbour(case, limit));
    advice.push(more_memory(case, limit));
    advice.extend(case.phase().and_then(|phase| phase.lighter).map(str::to_owned));
    advice.extend(victim.and_then(|victim| go_memory_limit(limit, victim)));
    advice.extend(use_the_guard(case));
    advice
}

/// How this user raises a limit, as the object of "raise".
pub(super) fn limit_setting(case: &Case<'_>, scope: Scope) -> &'static str {
    if scope == Scope::Guard || (scope == Scope::Own && case.cgroup().is_some_and(|cgroup| cgroup.created)) {
        case.evidence.source.option("--memory")
    } else if case.evidence.host.kubernetes {
        "resources.limits.memory"
    } else {
        "the memory limit (docker's --memory, systemd's MemoryMax=)"
    }
}

pub(super) fn use_the_guard(case: &Case<'_>) -> Option<String> {
    let kills_group = case.cgroup().is_some_and(|cgroup| cgroup.kills_group);
    let is_sidecar = case.evidence.source == Source::Watch;
    // The sidecar never stops a container's first process, so it cannot help where that holds the memory.
    let largest = case.evidence.processes.iter().max_by_key(|process| process.held_bytes);
    let can_help = !is_sidecar || largest.is_some_and(|largest| Some(largest.pid) != case.evidence.pid);
    (kills_group && can_help && !case.evidence.host.guarded).then(|| {
        let stopped = if is_sidecar { "the largest child" } else { "the command" };
        let guard = case.evidence.source.option("--guard");
        format!("An OOM here kills the whole container. With {guard}, whykilled stops only {stopped}, just short of the limit.")
    })
}

fn more_memory(case: &Case<'_>, limit: Limit) -> String {
    let measure = match case.evidence.source {
        Source::Watch => {
            "It was cut short, so it may need more: once it stays up, `whykilled size` on the state dir tells."
        }
        Source::Library => "The run was cut short, so it may need more: the report of a whole run has its peak.",
        _ => {
            "The run was cut short, so it may need more: measure a whole run with \
              `whykilled run --report run.json -- COMMAND`, then `whykilled size run.json`."
        }
    };
    // What was in swap was needed too, unless the limit was on a tree that shares its cgroup.
    let cgroup = case.cgroup().filter(|cgroup| cgroup.exclusive || limit.scope != Scope::Guard);
    let swapped_bytes = cgroup.and_then(|cgroup| cgroup.swapped_bytes).unwrap_or(0);
    let enough = limit.bytes.map(|bytes| next_limit(bytes.saturating_add(swapped_bytes)));
    let target = enough.map(|bytes| format!(" to at least {}", quantity(bytes))).unwrap_or_default();
    match limit.scope {
        Scope::Own | Scope::Guard => format!("Raise {}{target}. {measure}", limit_setting(case, limit.scope)),
        Scope::Ancestor => {
            let mut levels = case.cgroup().into_iter().flat_map(|cgroup| cgroup.levels.iter().skip(1));
            let path = levels.find(|level| level.limit_bytes == limit.bytes).map(|level| format!(" {}", level.path));
            format!(
                "The limit is that of the parent cgroup{} (a pod, a slice or a CI runner), and everything below it counts. \
                 Run less beside this, or take the parent{target}.",
                path.unwrap_or_default()
            )
        }
        Scope::Host if case.evidence.host.kubernetes => {
            "The node was short of memory, so a higher limit will not help. Set resources.requests.memory to what \
             the pod really uses, so that it is placed where there is room."
                .to_owned()
        }
        Scope::Host => "No cgroup limit was hit, so changing one will not help. Use a machine with more memory, or run less beside this.".to_owned(),
        Scope::Outer if case.is_unseen(limit) => format!("If it held about as much as {} allows, raise that.", limit_setting(case, limit.scope)),
        Scope::Outer => "Its own limit was not the one hit, so changing that will not help. Look at the limit of the pod or \
                         runner around it, and at the machine's free memory. `dmesg` on the host tells which."
            .to_owned(),
    }
}

/// Advice for when many processes of one kind hold most of the memory.
fn too_many_at_once(case: &Case<'_>, limit: Limit, victim: Option<&Process>) -> Option<String> {
    let holders = &case.evidence.memory.at_end;
    let total = holders.iter().fold(0u64, |total, holder| total.saturating_add(holder.bytes));
    let Holder { name, count, bytes } =
        holders.first().filter(|holder| holder.count > 1 && holder.bytes >= total / 2)?;
    // One giant among small namesakes is no crowd.
    if victim.and_then(|victim| victim.held_bytes).is_some_and(|held| held > bytes / 4 * 3) {
        return None;
    }
    let crowd = format!("{count} x {name} held {} together.", size(*bytes));
    match Tool::kind_of(name) {
        Some(Kind::Provider) => Some(format!(
            "{crowd} Terraform starts one for each provider configuration, aliases included, and -parallelism does not \
             change that. Use fewer aliases, or split the root module."
        )),
        Some(Kind::Compiler) => {
            // Each was still growing, so leave it twice the room that it had.
            let each = (bytes / u64::from(*count)).max(1);
            let fitting = limit.bytes.map_or(u64::MAX, |limit| limit / each.saturating_mul(2));
            let jobs = fitting.min(u64::from(*count) / 2).max(1);
            let mut tools = Tool::starter_of(name).into_iter().chain(case.tools(victim)).chain(Tool::named(name));
            let how = tools.find_map(|tool| tool.fewer_jobs)?;
            Some(format!("{crowd} {}", how.replace("{jobs}", &jobs.to_string())))
        }
        _ => (*count > 2).then(|| format!("{crowd} Run fewer of them at once.")),
    }
}

fn crowded_by_neighbour(case: &Case<'_>, limit: Limit) -> Option<String> {
    let bytes = limit.bytes.filter(|_| limit.scope == Scope::Own)?;
    let neighbour = case.cgroup()?.neighbours.first().filter(|neighbour| neighbour.bytes >= bytes / 2)?;
    Some(format!(
        "{}, which is not part of this run, held {} of the same limit. Look at that first.",
        neighbour.name,
        size(neighbour.bytes)
    ))
}

/// Go's collector lets the heap double and knows nothing of the limit unless it is told.
fn go_memory_limit(limit: Limit, victim: &Process) -> Option<String> {
    let go = Tool::named(&victim.name)?.runtime.filter(|runtime| *runtime == Runtime::Go)?;
    let bytes = limit
        .bytes
        .filter(|_| matches!(limit.scope, Scope::Own | Scope::Guard) && victim.settings.heap_bytes.is_none())?;
    let setting = go.new_setting_with(next_limit(bytes) / 4 * 3 / MIB);
    Some(format!(
        "It is a Go program, so with that limit also set {setting}: its garbage collector then works harder before memory runs out."
    ))
}
