//! What a scheduler or a hosting platform says when a job passes the memory that it was given.

use super::words::*;

const SLURM: &str = "Ask Slurm for more with --mem or --mem-per-cpu. `sacct -j JOB -o ReqMem,MaxRSS` shows what the job \
    had and used.";
const LAMBDA: &str = "Raise the function's MemorySize[ to {more_mib} MB].";
const CLOUD_RUN: &str = "Raise the limit with `--memory[ {more}]`, or lower `--concurrency`. Files that it writes count \
    as memory too.";
const SPARK: &str = "Raise spark.executor.memoryOverhead (or the driver's), which covers what is outside the heap, \
    Python workers included. For MapReduce the setting is mapreduce.map.memory.mb.";

#[rustfmt::skip]
pub(super) const SIGNS: &[Sign] = &[
    sign("slurm/oom-kill", &["oom-kill event", "oom_kill event"],
        r"Detected [1-9]\d* oom[-_]kill event(?:s|\(s\))? in (?:StepId=|step )(?<step>[\w+]+(?:\.\w+)?)")
        .confirms(OOM, "the kernel killed a process of Slurm step {step}: the job reached its memory limit").advise(SLURM)
        .like(&["slurmstepd: error: Detected 1 oom_kill event in StepId=5120.batch. Some of the step tasks have been OOM Killed.",
            "slurmstepd: error: Detected 2 oom-kill event(s) in step 5120.0 cgroup."])
        .unlike("slurmstepd: debug: Detected 0 oom-kill event(s) in step 5120.0 cgroup."),
    sign("slurm/over-limit", &["memory limit"],
        r"(?:Job |Step |StepId=)(?<step>\d[\w.]*) exceeded (?:virtual )?memory limit \(\d+ > \d+\)|error: Exceeded (?:job|step) memory limit<END>")
        .confirms(OVER_QUOTA, "Slurm killed the job[ {step}] for passing its memory limit").advise(SLURM)
        .like(&["slurmstepd: error: Job 5120 exceeded memory limit (4300128 > 4194304), being killed",
            "slurmstepd: error: Exceeded job memory limit"])
        .unlike("slurmstepd: error: Exceeded step memory limit at some point."),
    sign("slurm/state", &["Out Of Memory", "OUT_OF_ME"],
        r"srun: error: \S+ tasks? [\d,-]+: Out Of Memory|(?:State[:=] ?|\s|\|)OUT_OF_ME(?:MORY|\+)(?: \(exit code|[\s|]+0:125| Reason=OutOf)")
        .confirms(OOM, "Slurm says that the job ran out of memory").advise(SLURM)
        .like(&["srun: error: cn-04: task 6: Out Of Memory", "State: OUT_OF_MEMORY (exit code 0)",
            "5120.batch   batch   physics   4 OUT_OF_ME+    0:125"])
        .unlike("sacct --state=OUT_OF_MEMORY --starttime today"),
    sign("pbs/memory", &["job killed: "],
        r"PBS: job killed: [pv]*mem (?:job total )?(?<used><SIZE>)?.*exceeded limit (?<limit><SIZE>)?")
        .confirms(OVER_QUOTA, "PBS killed the job for passing its memory limit[ of {limit}]")
        .advise("Ask for more with `-l mem=`.")
        .like(&["=>> PBS: job killed: mem 8492112kb exceeded limit 8388608kb"])
        .unlike("=>> PBS: job killed: node 2 requested job terminate"),
    sign("lsf/memory", &["TERM_MEMLIMIT"], r"TERM_MEMLIMIT: job killed after reaching LSF memory usage limit")
        .confirms(OVER_QUOTA, "LSF killed the job at its memory limit").advise("Ask for more with `bsub -M`.")
        .like(&["TERM_MEMLIMIT: job killed after reaching LSF memory usage limit."])
        .unlike("retry on TERM_MEMLIMIT"),
    sign("grid-engine/memory", &["hard limit \"h_"], r#"exceeds job (?:master )?hard limit "h_(?:vmem|rss)""#)
        .confirms(OVER_QUOTA, "Grid Engine killed the job at its memory limit").advise("Ask for more with `-l h_vmem=`.")
        .like(&[r#"job 77 exceeds job hard limit "h_vmem" of queue "all.q@n1" (2254857830.0 > limit:2147483648.0)"#])
        .unlike(r#"the hard limit "h_vmem" is 2G"#),
    sign("htcondor/memory", &["has gone over"], r"Job has gone over (?:cgroup )?memory limit of (?<limit_mib>\d+) megabytes")
        .confirms(OOM, "HTCondor stopped the job at its memory limit of {limit}").advise("Raise request_memory[ to {more_mib}].").raises("request_memory")
        .like(&["Error from slot1_2@n1: Job has gone over cgroup memory limit of 2048 megabytes."])
        .unlike("Job has gone over to the next queue"),
    sign("nomad/oom", &["OOM Killed", "oom_killed=true"], r#"Exit Message: \\?"OOM Killed|\boom_killed=true\b"#)
        .confirms(OOM, "the kernel killed a Nomad task at its memory limit")
        .advise("Raise `memory` in the task's `resources` block, or allow bursts with `memory_max`.")
        .like(&[r#"2026-03-02T04:10:55Z  Terminated  Exit Code: 137, Exit Message: "OOM Killed""#])
        .unlike("task_hook: last_oom_killed=true_at is unset"),
    sign("ecs/oom", &["killed due to memory usage"], r"[Cc]ontainer killed due to memory usage")
        .confirms(OOM, "ECS says that the container was killed for its memory use[; the task has {limit}]")
        .raises("memory")
        .advise("Raise `memory` in the task definition[ to {more_mib}], and the container's own if it has one. For AWS \
            Batch it is the MEMORY resource requirement.")
        .like(&[r#""reason": "OutOfMemoryError: Container killed due to memory usage","#])
        .unlike("no task was killed due to memory usage"),
    sign("ecs/size", &["\"memory\": \"", " memory=\""], r#"(?:^\s*"memory": | memory=)"(?<limit_mib>\d+)""#)
        .like(&[r#"    "memory": "1024","#]).unlike(r#""memory": "512Mi""#),
    sign("ecs/health", &["Task failed "], r"Task failed (?<check>ELB|container) health checks")
        .confirms(&Cause::PROBE_FAILED, "ECS stopped the task because it failed its {check} health checks")
        .advise("Check the health check's path, port and command. For a slow start, raise healthCheckGracePeriodSeconds \
            or the check's startPeriod.")
        .like(&[r#""stoppedReason": "Task failed ELB health checks in (target-group shop)""#])
        .unlike("Task failed to pass health checks of its own"),
    sign("lambda/out-of-memory", &["Runtime.OutOfMemory"], r#"(?:Error Type: |errorType"?[:=] ?"|^\s*)Runtime\.OutOfMemory\b"#)
        .confirms(OOM, "Lambda killed the function for memory[: it used {used} of its {limit}]").advise(LAMBDA).raises("MemorySize")
        .like(&["REPORT RequestId: 1 Duration: 812 ms Status: error Error Type: Runtime.OutOfMemory"])
        .unlike("alarm on Runtime.OutOfMemory created"),
    sign("lambda/killed", &["Runtime exited"], r"Runtime exited with error: signal: killed")
        .reports(OOM, "the function's runtime got SIGKILL, which in Lambda means memory[: it used {used} of its {limit}]")
        .advise(LAMBDA).raises("MemorySize")
        .like(&["RequestId: 1 Error: Runtime exited with error: signal: killed"])
        .unlike("RequestId: 1 Error: Runtime exited without providing a reason"),
    sign("lambda/report", &["Max Memory Used"], r"Memory Size: (?<limit><SIZE>)\s+Max Memory Used: (?<used><SIZE>)")
        .like(&["REPORT RequestId: 1\tDuration: 812 ms\tMemory Size: 128 MB\tMax Memory Used: 128 MB"])
        .unlike("graph of Max Memory Used"),
    sign("cloud-run/limit", &["memory limit of"], r"Memory limit of (?<limit><SIZE>) exceeded(?: with (?<used><SIZE>) used)?")
        .confirms(OOM, "Cloud Run ended the instance for passing its memory limit of {limit}[, with {used} used]").advise(CLOUD_RUN).raises("--memory")
        .like(&["Memory limit of 512 MiB exceeded with 530 MiB used. Consider increasing the memory limit"])
        .unlike("Memory limit of 512 MiB applied"),
    sign("cloud-run/too-much", &["using too much memory", "memory limit"], concat!(
        r"instance was found to be using too much memory and was terminated|The configured memory limit was reached",
        r"|Function invocation was interrupted\. Error: memory limit exceeded"))
        .confirms(OOM, "Google Cloud ended the instance for passing its memory limit").advise(CLOUD_RUN).raises("--memory")
        .like(&["While handling this request, the container instance was found to be using too much memory and was terminated."])
        .unlike("the cache may be using too much memory"),
    sign("app-engine/limit", &["memory limit of"],
        r"Exceeded (?:soft|hard) (?:private )?memory limit of (?<limit><SIZE>) with (?<used><SIZE>)")
        .confirms(OVER_QUOTA, "App Engine ended the instance for passing its memory limit of {limit}, with {used} used")
        .advise("Set a larger instance_class in app.yaml.")
        .like(&["Exceeded soft memory limit of 256 MB with 271 MB after servicing 4 requests total."])
        .unlike("has a soft memory limit of 256 MB"),
    sign("heroku/r15", &["Error R15"], r"Error R15 \(Memory quota vastly exceeded\)")
        .confirms(OVER_QUOTA, "Heroku killed the dyno for going far over its memory quota (R15)[: {used}, or {share} of it]")
        .advise("Use a larger dyno type, or run fewer workers in it with WEB_CONCURRENCY.")
        .like(&["heroku[web.1]: Error R15 (Memory quota vastly exceeded)"]).unlike("Error R150 in row 3"),
    sign("heroku/r14", &["Error R14"], r"Error R14 \(Memory quota exceeded\)")
        .leaves_open("the dyno is over its memory quota (R14)[, at {used} or {share}]: Heroku lets it swap, and kills it \
            only at R15")
        .advise("Use a larger dyno type, or run fewer workers in it with WEB_CONCURRENCY.")
        .like(&["heroku[web.1]: Error R14 (Memory quota exceeded)"]).unlike("Error R140 in row 3"),
    sign("heroku/memory", &["Process running mem="], r"Process running mem=(?<used><SIZE>)\((?<share>[\d.]+%)\)")
        .like(&["heroku[web.1]: Process running mem=1133M(221.3%)"]).unlike("Process running mem=unknown"),
    sign("cloud-foundry/oom", &["(out of memory)"], r"[Ee]xit(?:ed with)? status \d+ \(out of memory\)")
        .confirms(OOM, "Cloud Foundry says that the instance was killed at its memory limit")
        .advise("Raise `memory` in the manifest, or with `cf scale APP -m SIZE`.")
        .like(&["[APP/PROC/WEB/0] OUT Exit status 137 (out of memory)", "APP/PROC/WEB: Exited with status 137 (out of memory)"])
        .unlike("known codes: 12 (out of memory)"),
    sign("yarn/virtual", &["virtual memory", "'VIRTUAL' memory"],
        r"(?i:beyond (?:the )?'?virtual'? memory limit|Container killed by YARN for exceeding .* virtual memory used)")
        .confirms(OVER_QUOTA, "YARN killed the container for its virtual memory, most of which is only reserved")
        .advise("Set yarn.nodemanager.vmem-check-enabled to false, or raise yarn.nodemanager.vmem-pmem-ratio.")
        .like(&["Container [pid=7,containerID=container_1] is running beyond virtual memory limits. Current usage: 0.3 GB"])
        .unlike("Container is within its virtual memory limits"),
    sign("yarn/physical", &["killed by YARN", "physical memory used"], concat!(
        r"(?i:Container killed by YARN for exceeding (?:physical )?memory limits|beyond (?:the )?'?physical'? memory limits?)",
        r"(?:\.\s+(?:Current usage: )?(?<used><SIZE>) of (?<limit><SIZE>))?"))
        .confirms(OVER_QUOTA, "YARN killed the container for its memory[: {used} of {limit}]").advise(SPARK)
        .like(&["Container killed by YARN for exceeding memory limits. 4.6 GB of 4.5 GB physical memory used.",
            "is running 4096B beyond the 'PHYSICAL' memory limit. Current usage: 2.0 GB of 2 GB physical memory used"])
        .unlike("Memory usage of ProcessTree 7: 1.1 GB of 2 GB physical memory used"),
    sign("ray/memory-monitor", &["running low on memory", "memory pressure (OOM)"], concat!(
        r"(?:Task was|worker\(s\) were) killed due to the node running low on memory",
        r"|[1-9]\d* Workers \(tasks / actors\) killed due to memory pressure \(OOM\)"))
        .confirms(OVER_QUOTA, "Ray's memory monitor killed a worker: its node was low on memory[, with {used} of {limit} in use]")
        .advise("Run fewer tasks on a node by raising their num_cpus or `memory`, or use larger nodes. \
            RAY_memory_usage_threshold sets the threshold.")
        .like(&["ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory."])
        .unlike("(raylet) 0 Workers (tasks / actors) killed due to memory pressure (OOM)"),
    sign("ray/usage", &["Memory on the node"], r"Memory on the node .* was (?<used><SIZE>) / (?<limit><SIZE>)")
        .like(&["Memory on the node (IP: 10.0.0.4, ID: 7a) where the task was running was 15.20GB / 15.62GB (0.973)"])
        .unlike("Memory on the node is plentiful"),
    sign("dask/budget", &["memory budget"], r"Worker (?:\S+ \(pid=\d+\) )?exceeded (?<share>\d+%) memory budget")
        .confirms(OVER_QUOTA, "Dask's nanny killed a worker at {share} of its memory limit[ of {limit}]")
        .advise("Raise the workers' memory_limit (--memory-limit), use fewer threads in each, or smaller partitions.")
        .like(&["distributed.nanny.memory - WARNING - Worker tcp://10.0.0.4:4 (pid=7) exceeded 95% memory budget. Restarting..."])
        .unlike("Worker is within its memory budget"),
    sign("dask/limit", &["Worker memory limit"], r"-- Worker memory limit: (?<limit><SIZE>)")
        .like(&["Worker is at 81% memory usage. Process memory: 3.02 GiB -- Worker memory limit: 3.73 GiB"])
        .unlike("Worker memory limit: none"),
    sign("render/oom", &["(used over "], r"(?i:out of memory) \(used over (?<limit><SIZE>)\)")
        .confirms(OOM, "Render ended the instance for passing its memory limit of {limit}")
        .advise("Choose an instance type with more memory, or run fewer workers.")
        .like(&["==> Out of memory (used over 512Mi)", "Ran out of memory (used over 2GB) while running your code."])
        .unlike("cache trimmed (used over 512Mi)"),
    sign("fly/oom", &["been OOM killed"], r"Process appears to have been OOM killed")
        .reports(OOM, "Fly's init says that the process was killed for memory")
        .advise("Give the machine more with `fly scale memory`.")
        .like(&[" INFO Process appears to have been OOM killed!"]).unlike("no process has been OOM killed"),
    sign("vercel/oom", &["(\"OOM\") event", "ran out of available memory"],
        r#"At least one "Out of Memory" \("OOM"\) event was detected|instance was killed because it ran out of available memory"#)
        .confirms(OOM, "Vercel says that a process was killed for memory")
        .advise("Use a larger build machine or function size, or fewer workers in the build.")
        .like(&[r#"At least one "Out of Memory" ("OOM") event was detected during the build."#])
        .unlike(r#"No ("OOM") event was detected"#),
    sign("sagemaker/memory", &["instance type with more memory"], r"ClientError: Please use an instance type with more memory")
        .reports(OOM, "SageMaker says that the job ran out of memory")
        .advise("Use an instance type with more memory, or read the data in smaller parts.")
        .like(&["Failed. Reason: ClientError: Please use an instance type with more memory, or reduce the size of job data"])
        .unlike("we moved to an instance type with more memory"),
    sign("notebook/memory", &["all available RAM", "more memory than is available"],
        r"Your session crashed after using all available RAM|Your notebook tried to allocate more memory than is available")
        .reports(OOM, "the notebook's host says that it used all of its memory")
        .advise("Load less data at once, or choose a runtime with more memory.")
        .like(&["Your session crashed after using all available RAM."]).unlike("the cache may use all available RAM"),
];
