//! Kills for memory on one machine, as its service manager and its daemons log them.

use super::words::*;

const UNIT_MEMORY: &str = "`systemctl show {victim} -p MemoryMax` shows whether the unit has a limit: if so, raise \
    MemoryMax=. If not, the machine ran out. `journalctl -k` names the process and the limit.";
const OOMD: &str = "It kills a whole cgroup, for memory pressure or swap use, even under its limit. Use less memory or \
    add some; `oomctl` shows the thresholds, and ManagedOOMPreference=avoid spares a unit.";
const BY_OOMD: &str = "{victim} was killed by systemd-oomd, not by the kernel: memory was short";

#[rustfmt::skip]
pub(super) const SIGNS: &[Sign] = &[
    sign("systemd/oom-kill", &["OOM killer"], concat!(
        r"(?<victim>[\w@.:\\-]+\.(?:service|scope)): (?:A process of this unit has been killed by the OOM killer",
        r"|The kernel OOM killer killed some processes in this unit)"))
        .confirms(OOM, "the kernel's OOM killer ended a process of {victim}[, which peaked at {used}]")
        .advise(UNIT_MEMORY).for_each_victim()
        .like(&["systemd[1]: etl.service: A process of this unit has been killed by the OOM killer.",
            "systemd[1]: etl.service: The kernel OOM killer killed some processes in this unit."])
        .unlike("etl.service: adjusting the score for the OOM killer"),
    // systemd repeats a kill for each slice above the unit.
    sign("systemd/oom-kill-in-slice", &["OOM killer"],
        r"\.slice: (?:A process of this unit has been killed by the OOM killer|The kernel OOM killer killed some)")
        .reports(OOM, "the kernel's OOM killer ended a process in a slice of systemd")
        .advise("`journalctl -k` names the process and the limit.")
        .like(&["systemd[1]: user.slice: A process of this unit has been killed by the OOM killer."])
        .unlike("user.slice: exempt from the OOM killer"),
    // systemd-oomd's kills get this result too.
    sign("systemd/oom-result", &["oom-kill"],
        r"(?<victim><UNIT>): Failed with result 'oom-kill'")
        .reports(OOM, "{victim} was killed for memory[, at a peak of {used}]").advise(UNIT_MEMORY).for_each_victim()
        .like(&["systemd[1]: etl.service: Failed with result 'oom-kill'."])
        .unlike("etl.service: started with the option oom-kill"),
    sign("systemd/oom-status", &["oom-kill"], r"Active: .*\(Result: oom-kill\)")
        .reports(OOM, "the unit was killed for memory")
        .advise("If the unit has a MemoryMax=, raise it. `journalctl -k` names the process and the limit.")
        .like(&["     Active: failed (Result: oom-kill) since Mon 2026-03-02 04:10:55 UTC; 3h ago"])
        .unlike("     Active: active (running), watching for oom-kill"),
    sign("systemd/peak", &["memory peak"], r"(?<victim><UNIT>): Consumed .*, (?<used><SIZE>) memory peak")
        .like(&["systemd[1]: etl.service: Consumed 4min 2.1s CPU time, 1.9G memory peak, 0B memory swap peak."])
        .unlike("etl: the memory peak is measured hourly"),
    sign("systemd-oomd/cgroup", &[" due to memory ", " due to swap "],
        r"(?:Killed|Marked) (?<victim>/\S+) (?:for killing )?due to (?:memory pressure for |(?:memory|swap) used \()")
        .confirms(OVER_QUOTA, BY_OOMD).advise(OOMD).for_each_victim()
        .like(&["Killed /system.slice/etl.service due to memory pressure for /system.slice being 71% > 50% for > 20s"])
        .unlike("Skipped /system.slice/etl.service due to memory accounting being off"),
    sign("systemd-oomd/unit", &["systemd-oomd killed"], r"(?<victim><UNIT>): systemd-oomd killed (?:\d+|some) process")
        .confirms(OVER_QUOTA, BY_OOMD).advise(OOMD).for_each_victim()
        .like(&["systemd[1]: etl.service: systemd-oomd killed 3 process(es) in this unit."])
        .unlike("checking whether systemd-oomd killed anything"),
    sign("earlyoom/kill", &[" to process "],
        r#"sending (?<signal>SIGTERM|SIGKILL) to process (?<pid>\d+) (?:uid \d+ )?"(?<victim>[^"]*)": .*?VmRSS (?<used><SIZE>)"#)
        .confirms(OVER_QUOTA, "{victim} was killed by earlyoom, not by the kernel: memory was short[, and it held {used}]")
        .advise("It kills the largest process when the machine's free memory is low, whatever the cgroup limits. Use \
            less memory or add some; its -m sets the threshold, and --avoid spares a name.")
        .for_each_victim()
        .like(&[r#"earlyoom[9]: sending SIGTERM to process 88 uid 0 "ld": badness 900, VmRSS 700 MiB"#])
        .unlike("deploy: sending SIGTERM to process 88"),
    sign("earlyoom/reason", &["at or below SIG"], r"low memory! at or below SIG(?:TERM|KILL) limits")
        .like(&["earlyoom[9]: low memory! at or below SIGTERM limits: mem 10.00%, swap 10.00%"])
        .unlike("acts at or below SIGTERM limits"),
    sign("earlyoom/dry-run", &["dryrun, not"], r"<START>dryrun, not actually sending any signal").means(Excuse).within(3)
        .like(&["earlyoom[9]: dryrun, not actually sending any signal"])
        .unlike("this is no dryrun, not at all"),
    // A whole record has a reader of its own. This is for one that is cut before it names its victim.
    sign("kernel/oom-killer", &["invoked oom-killer", "oom_reaper: reaped", "oom-kill:constraint"],
        r"\S invoked oom-killer: gfp_mask|oom_reaper: reaped process (?<pid>\d+) \((?<victim>[^)]+)\)|oom-kill:constraint=CONSTRAINT_")
        .reports(OOM, "the kernel's OOM killer was at work[, and ended {victim}]")
        .advise("The whole record, from \"invoked oom-killer\" to \"Killed process\", names the victim and the limit.")
        .like(&["[812.4] node invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0"])
        .unlike("alerts if anything has invoked oom-killer"),
    sign("freebsd/kill", &["was killed: "],
        r"pid (?<pid>\d+) \((?<victim>[^)]+)\),.* was killed: (?:out of swap space|failed to reclaim memory|a thread waited)")
        .confirms(OOM, "{victim} was killed by FreeBSD's kernel: the machine ran out of memory")
        .advise("Use less memory, or add memory or swap. ZFS's cache counts: vfs.zfs.arc_max bounds it.").for_each_victim()
        .like(&["kernel: pid 812 (mysqld), jid 0, uid 88, was killed: failed to reclaim memory"])
        .unlike("pid 812 (mysqld), jid 0, uid 88, was killed: by request"),
    sign("pm2/memory", &["max-memory-restart value"], concat!(
        r"restarted because it exceeds --max-memory-restart value",
        r"(?: \(current_memory=(?<used_bytes>\d+) max_memory_limit=(?<limit_bytes>\d+))?"))
        .confirms(OVER_QUOTA, "PM2 restarted the process for its memory[: {used} against a limit of {limit}]")
        .advise("Raise max_memory_restart[ to {more_mib}M], or look for a leak.").raises("max_memory_restart")
        .like(&["[PM2][WORKER] Process 0 restarted because it exceeds --max-memory-restart value \
            (current_memory=335544320 max_memory_limit=314572800 [octets])"])
        .unlike("no --max-memory-restart value is set"),
    sign("puma-worker-killer/memory", &["PumaWorkerKiller"],
        r"PumaWorkerKiller: Out of memory\. \d+ workers consuming total: (?<used><SIZE>) out of max: (?<limit><SIZE>)")
        .confirms(OVER_QUOTA, "PumaWorkerKiller ended a worker: together they held {used} of its {limit}")
        .advise("Raise its `ram` setting if the machine has room, or run fewer workers.")
        .like(&["PumaWorkerKiller: Out of memory. 2 workers consuming total: 540.5 mb out of max: 501.7 mb. Sending TERM"])
        .unlike("PumaWorkerKiller: Consuming 54.3 mb with master and 2 workers."),
    sign("docker/buildkit", &["cannot allocate memory"], r"did not complete successfully: cannot allocate memory")
        .confirms(OOM, "the kernel's OOM killer ended a build step; BuildKit words that as \"cannot allocate memory\"")
        .advise("Give the builder more memory: Settings > Resources in Docker Desktop, or `--driver-opt memory=` for \
            `docker buildx create`. Or run fewer jobs at once in that step.")
        .like(&[r#"ERROR: failed to solve: process "/bin/sh -c make" did not complete successfully: cannot allocate memory"#])
        .unlike("fork: cannot allocate memory"),
    sign("docker/event", &["container oom "], r"container oom [0-9a-f]{12,}(?: \(.*\bname=(?<victim>[\w.-]+))?")
        .confirms(OOM, "the kernel's OOM killer ended a process in a Docker container[, {victim}]")
        .advise("Raise docker's --memory (mem_limit in Compose). With no limit set, the machine ran out.")
        .like(&["2026-03-02T04:10:55.1Z container oom 4f2a9c81d7be (image=shop:2, name=shop-api-1)"])
        .unlike("container oom score adjusted"),
    sign("docker/unhealthy", &["unhealthy container"], r"non-zero exit \((?<code>\d+)\): dockerexec: unhealthy container")
        .confirms(&Cause::PROBE_FAILED, "Docker Swarm ended the task because its health check failed")
        .advise("`docker inspect` shows the last checks under State.Health. For a slow start, raise the health check's \
            start_period.")
        .like(&[r#""task: non-zero exit (137): dockerexec: unhealthy container""#])
        .unlike("restarts any unhealthy container"),
    sign("containerd/oom", &["TaskOOM event"], r#"msg="TaskOOM event"#)
        .reports(OOM, "containerd saw a container run out of memory")
        .advise("The kernel's log (`journalctl -k`) names the process and the limit.")
        .like(&[r#"level=info msg="TaskOOM event container_id:\"4f2a9c81d7be\"""#])
        .unlike("subscribed to the TaskOOM event"),
];
