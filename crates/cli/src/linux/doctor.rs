//! `whykilled doctor`: the limits here, and which evidence can be seen. It only reads.

use crate::cli::doctor::Arguments;
use crate::console;
use serde::Serialize;
use std::fmt::Write;
use whykilled_diagnosis::evidence::{Ending, Evidence};
use whykilled_diagnosis::render::wrapped;
use whykilled_diagnosis::text::KnownSecrets;
use whykilled_diagnosis::units::{cores, size};
use whykilled_diagnosis::{SCHEMA_VERSION, diagnose};
use whykilled_observe::Observer;
use whykilled_observe::kernel::{self, CgroupDir, CgroupPaths, LIVE, Place, Version};
use whykilled_observe::read::Scope;
use whykilled_observe::track::{Event, Settings};
use whykilled_runner as runner;

#[derive(Serialize)]
struct Checkup {
    schema_version: u32,
    cgroup_version: Option<u8>,
    limits: Limits,
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Limits {
    memory_bytes: Option<u64>,
    memory_scope: Option<String>,
    machine_memory_bytes: Option<u64>,
    oom_kills_group: bool,
    cpu_cores: Option<f64>,
    pids: Option<u64>,
    rlimits: whykilled_diagnosis::evidence::Rlimits,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    available: bool,
    /// What it gives, or why it is missing and how to get it.
    summary: String,
}

fn check(name: &'static str, gives: &str, missing: Option<String>) -> Check {
    Check {
        name,
        available: missing.is_none(),
        summary: missing.map_or_else(|| gives.to_owned(), |why| format!("{gives}: {why}")),
    }
}

pub fn main(arguments: &Arguments) -> Result<(), String> {
    let paths = LIVE.own_cgroups();
    let mut observer = Observer::new(Settings::default(), Scope { cgroups: paths.clone(), ..Scope::default() });
    observer.tell_and_read(Event::Prepare);
    let evidence = observer.tracker.evidence(Ending::Unknown, &mut KnownSecrets::default());
    let report = diagnose(&evidence);
    let checkup = Checkup {
        schema_version: SCHEMA_VERSION,
        cgroup_version: evidence.cgroup.as_ref().map(|cgroup| cgroup.version),
        limits: Limits {
            memory_bytes: report.memory().limit_bytes(),
            memory_scope: report.memory().limit_scope().map(str::to_owned),
            machine_memory_bytes: evidence.host.memory_bytes,
            oom_kills_group: evidence.cgroup.as_ref().is_some_and(|cgroup| cgroup.kills_group),
            cpu_cores: evidence.cpu.limit_cores,
            pids: evidence.pids.as_ref().and_then(|pids| pids.limit),
            rlimits: kernel::process(std::process::id()).rlimits().unwrap_or_default(),
        },
        checks: checks(&paths, &evidence),
    };
    console::print(&if arguments.json {
        serde_json::to_string(&checkup).unwrap_or_default() + "\n"
    } else {
        text(&checkup)
    })
}

fn checks(paths: &CgroupPaths, evidence: &Evidence) -> Vec<Check> {
    let unless = |available: bool, why: &str| (!available).then(|| why.to_owned());
    let levels = paths.memory.as_ref().map(Place::open_levels).unwrap_or_default();
    let own = levels.iter().find(|cgroup| cgroup.oom_kills().is_some());
    let is_v1 = own.is_some_and(|cgroup| cgroup.version == Version::One);
    let no_counter = match evidence.oom_kills {
        Some(_) => {
            "only the whole machine's is readable. Run in a cgroup with the memory controller, with /sys/fs/cgroup mounted"
        }
        None if evidence.host.gvisor => "gVisor counts none, so SIGKILL cannot be told from an OOM kill",
        None => {
            "none is readable, so SIGKILL cannot be told from an OOM kill. Mount /sys/fs/cgroup; read-only is enough"
        }
    };
    let kernel_log = LIVE.open_kernel_log().err().map(|error| {
        format!(
            "/dev/kmsg: {}. It needs CAP_SYSLOG or kernel.dmesg_restrict=0, and the counter does without it",
            error.kind()
        )
    });
    let cgroup_for = |name: &'static str, gives: &str, controller: &str, place: &Option<Place>, instead: &str| {
        check(name, gives, runner::why_no_cgroup(controller, place.as_ref()).map(|why| format!("{why}{instead}")))
    };
    vec![
        check(
            "processes",
            "memory and CPU of each process",
            unless(kernel::process(std::process::id()).resident().is_some(), "mount /proc"),
        ),
        check(
            "oom_counter",
            "the cgroup's count of OOM kills",
            unless(own.is_some() && !evidence.host.gvisor, no_counter),
        ),
        check(
            "ancestors",
            "the limits of all parent cgroups",
            unless(
                evidence.cgroup.as_ref().is_some_and(|cgroup| cgroup.sees_root),
                "they are outside this container's view, so a parent's limit cannot be told from the machine's",
            ),
        ),
        check(
            "memory_pressure",
            "time lost waiting for memory",
            unless(
                own.and_then(CgroupDir::memory_stall_ms).is_some(),
                if is_v1 { "it needs cgroup v2" } else { "it needs a kernel booted with psi=1" },
            ),
        ),
        check("kernel_log", "the kernel's own record of each OOM kill", kernel_log),
        check(
            "descendant_status",
            "the exit status of every descendant",
            unless(
                runner::tells_status_of_reaped(),
                "it needs Linux 6.15. Until then a status is caught when we see the zombie, and otherwise inferred",
            ),
        ),
        check(
            "termination_log",
            "a message in the pod's status",
            unless(
                super::run::default_termination_log().is_some(),
                "/dev/termination-log is not writable, as is usual outside a pod. --state-dir also outlives a kill",
            ),
        ),
        cgroup_for(
            "memory_cgroup",
            "--memory and --isolate by a cgroup",
            "memory",
            &paths.memory,
            ". --memory uses the guard instead",
        ),
        cgroup_for("cpu_cgroup", "--cpus", "cpu", &paths.cpu, ""),
        cgroup_for("pids_cgroup", "--pids", "pids", &paths.pids, ""),
    ]
}

fn text(checkup: &Checkup) -> String {
    let limits = &checkup.limits;
    let rlimits = &limits.rlimits;
    let none = || "none".to_owned();
    let count = |limit: Option<u64>| limit.map(|limit| limit.to_string());
    let whose = if limits.memory_scope.as_deref() == Some("ancestor") { ", on a parent cgroup" } else { "" };
    let rows = [
        (
            "cgroup",
            Some(
                checkup.cgroup_version.map_or_else(|| "not visible".to_owned(), |version| format!("version {version}")),
            ),
        ),
        ("memory", Some(limits.memory_bytes.map_or_else(none, |bytes| format!("{}{whose}", size(bytes))))),
        (
            "an OOM kills",
            limits.oom_kills_group.then(|| "every process here, whykilled too: use --guard or --state-dir".to_owned()),
        ),
        ("machine memory", limits.machine_memory_bytes.map(size)),
        ("cpu", Some(limits.cpu_cores.map_or_else(none, cores))),
        ("tasks", Some(count(limits.pids).unwrap_or_else(none))),
        ("ulimit -n", count(rlimits.open_files)),
        ("ulimit -u", count(rlimits.processes)),
        ("ulimit -v", rlimits.address_space_bytes.map(size)),
        ("ulimit -d", rlimits.data_bytes.map(size)),
        ("ulimit -f", rlimits.file_size_bytes.map(size)),
        ("ulimit -t", rlimits.cpu_seconds.map(|seconds| format!("{seconds} s"))),
    ];
    let mut text = String::from("Limits here\n");
    for (label, value) in rows.iter().filter_map(|(label, value)| Some((label, value.as_ref()?))) {
        let _ = writeln!(text, "  {label:<15} {value}");
    }
    for (title, available) in [("Available", true), ("Not available", false)] {
        let mut checks = checkup.checks.iter().filter(|check| check.available == available).peekable();
        if checks.peek().is_some() {
            let _ = writeln!(text, "\n{title}");
        }
        text.extend(checks.map(|check| wrapped(&check.summary, "    ").replacen("    ", "  - ", 1)));
    }
    if checkup.checks.iter().any(|check| check.name.ends_with("_cgroup") && !check.available) {
        text.push('\n');
        text.push_str(&wrapped(&format!("To set limits by a cgroup, {}.", runner::HOW_TO_GET_A_CGROUP), ""));
    }
    text
}
