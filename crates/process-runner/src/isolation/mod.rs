//! A cgroup of the run's own, always below the one that we were started in.

mod limits;
mod own_cgroup;

pub(crate) use own_cgroup::OwnCgroup;

use crate::error::Error;
use crate::options::{Enforce, Options};
use whykilled_diagnosis::evidence::Source;
use whykilled_observe::kernel::{CgroupPaths, Place, Version};

/// How to get a cgroup that whykilled may make others in.
pub const HOW_TO_GET_A_CGROUP: &str = "start whykilled in a delegated cgroup, as in \
    `systemd-run --user --scope -p Delegate=yes whykilled run ...`. In a container, set the limit on the container";

const HOW_A_HOST_GETS_A_CGROUP: &str =
    "name an empty delegated cgroup with Supervisor::cgroup_parent, which needs the `cgroups` feature";

/// Whether we may move ourselves to make room for a cgroup.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mobility {
    /// The wrapper may step into a leaf of its own cgroup.
    MayMove,
    /// A library must leave its host where it is.
    Fixed,
}

/// How the limits of a run will be kept.
pub(crate) struct Enforcement {
    pub cgroup: Option<OwnCgroup>,
    /// The memory limit that is left to the guard.
    pub budget_bytes: Option<u64>,
    /// Why there is no cgroup, if one was wanted and the run can do without.
    pub why_no_cgroup: Option<String>,
}

/// Makes a cgroup if the options call for one. A limit that nothing can enforce is an error.
pub(crate) fn enforce(options: &Options, paths: &CgroupPaths, mobility: Mobility) -> Result<Enforcement, Error> {
    let (source, remedy) = match mobility {
        Mobility::MayMove => (Source::Run, HOW_TO_GET_A_CGROUP),
        Mobility::Fixed => (Source::Library, HOW_A_HOST_GETS_A_CGROUP),
    };
    let asked =
        |flags: &[(bool, &'static str)]| flags.iter().find(|(given, _)| *given).map(|(_, flag)| source.option(flag));
    let needs_cgroup = asked(&[(options.cpus.is_some(), "--cpus"), (options.pids.is_some(), "--pids")]);
    let by_guard =
        |why_no_cgroup: Option<String>| Enforcement { cgroup: None, budget_bytes: options.memory, why_no_cgroup };
    if options.enforce == Enforce::Guard {
        return match needs_cgroup.or(asked(&[(options.isolate, "--isolate")])) {
            Some(flag) => Err(Error::unenforceable(format!(
                "{flag} needs a cgroup, and {} keeps only a memory limit. Leave that out and {remedy}",
                source.option("--enforce guard")
            ))),
            None => Ok(by_guard(None)),
        };
    }
    let Some(flag) = needs_cgroup.or(asked(&[(options.memory.is_some(), "--memory"), (options.isolate, "--isolate")]))
    else {
        return Ok(by_guard(None));
    };
    match OwnCgroup::create(options, paths, mobility) {
        Ok(cgroup) => Ok(Enforcement { cgroup: Some(cgroup), budget_bytes: None, why_no_cgroup: None }),
        Err(reason) if needs_cgroup.is_none() && options.enforce == Enforce::Auto => Ok(by_guard(Some(reason))),
        Err(reason) => Err(Error::unenforceable(format!(
            "{flag} needs a cgroup, and none can be made here: {reason}. To get one, {remedy}"
        ))),
    }
}

/// Why the wrapper could not make a cgroup for `controller` at `place`, judged without writing anything.
pub fn why_no_cgroup(controller: &str, place: Option<&Place>) -> Option<String> {
    obstacle(controller, place, Mobility::MayMove).err()
}

/// The place, and whether we must leave it before a cgroup below it can have this controller.
fn obstacle<'a>(controller: &str, place: Option<&'a Place>, mobility: Mobility) -> Result<(&'a Place, bool), String> {
    let unmounted = || format!("no cgroup hierarchy with the {controller} controller is mounted");
    let place = place.ok_or_else(unmounted)?;
    let directory = place.directory();
    let cgroup = place.open_levels().into_iter().next().ok_or_else(unmounted)?;
    rustix::fs::access(&directory, rustix::fs::Access::WRITE_OK)
        .map_err(|errno| format!("{} is not writable ({})", directory.display(), std::io::Error::from(errno).kind()))?;
    if place.version == Version::One {
        return Ok((place, false));
    }
    if !cgroup.lists("cgroup.controllers", controller) {
        return Err(format!("the {controller} controller is not delegated to {}", directory.display()));
    }
    // Outside the root, a cgroup may hold processes or hand controllers down, not both.
    match cgroup.processes().unwrap_or_default().as_slice() {
        _ if cgroup.is_machine_root() => Ok((place, false)),
        [] => Ok((place, false)),
        [only] if *only == std::process::id() && mobility == Mobility::MayMove => Ok((place, true)),
        _ => Err(format!("{} holds other processes, so cgroups below it get no controllers", directory.display())),
    }
}
