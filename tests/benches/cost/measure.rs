//! Clocks, counters and statistics that the benchmarks share.

use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;
use std::process::Command;
use std::time::{Duration, Instant};
use whykilled_tests::{MIB, program, repository};

/// A figure of `/proc/PID/status`, in mebibytes.
pub fn status_mib(pid: u32, key: &str) -> f64 {
    proc_mib(pid, "status", key)
}

/// A figure of any file of `/proc/PID` that has `Key: value kB` lines, in mebibytes.
pub fn proc_mib(pid: u32, file: &str, key: &str) -> f64 {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}")).expect("a running process");
    whykilled_observe::kernel::field(&text, key).expect("a figure") as f64 / MIB as f64
}

/// The time that all its threads have run. Unlike `stat`, this is not counted in ticks.
pub fn cpu_time(pid: u32) -> Duration {
    let clock = nix::time::clock_getcpuclockid(Pid::from_raw(pid as i32)).expect("a running process");
    clock.now().expect("its clock").into()
}

/// The value that `share` of them are below.
pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// A command of words that are separated by spaces.
pub fn command(words: &str) -> Command {
    let mut words = words.split_whitespace();
    let mut command = Command::new(words.next().expect("a program"));
    command.args(words).env_remove("GITHUB_ACTIONS").stdin(std::process::Stdio::null());
    // Cargo sets this, and it would slow the start of a dynamically linked peer but not ours.
    command.env_remove("LD_LIBRARY_PATH");
    command
}

/// Runs a benchmark in the lab's guest with these variables, and prints its lines that hold `wanted`.
pub fn in_guest(name: &str, wanted: &str, variables: &[(&str, String)]) {
    let script =
        r#"set -o pipefail; cp -r "$0" /run/bin; LAB_BIN=/run/bin "$1" "$2" | grep --line-buffered -F -e "$3""#;
    let mut guest = Command::new(repository().join("tests/lab/guest-run"));
    guest.env("GUEST_TIMEOUT", "7200").args(["--", "env"]);
    guest.args(variables.iter().map(|(variable, value)| format!("{variable}={value}"))).args(["bash", "-c", script]);
    guest.arg(program("whykilled").with_file_name("")).arg(std::env::current_exe().expect("our own path"));
    assert!(guest.args([name, wanted]).status().expect("guest-run starts").success());
}

/// Whether a job of a long benchmark is to run. `ONLY` may hold the names of those that are.
pub fn is_chosen(name: &str) -> bool {
    let names = std::env::var("ONLY").unwrap_or_default();
    names.is_empty() || names.split(' ').any(|chosen| chosen == name)
}

/// The seconds that a command takes, to the end of its output if that is piped. It must succeed.
pub fn seconds(command: &mut Command) -> f64 {
    let started = Instant::now();
    let output = command.spawn().and_then(std::process::Child::wait_with_output).expect("the command starts");
    let elapsed = started.elapsed().as_secs_f64();
    assert!(output.status.success(), "{command:?}: {output:?}");
    elapsed
}

/// Runs commands at the same time on one core, and returns the CPU seconds of each one's whole tree.
///
/// Whatever slows that core slows them alike, so their ratio is far steadier than that of runs that take turns.
pub fn cpu_seconds_side_by_side<const N: usize>(mut commands: [Command; N]) -> [f64; N] {
    let own = Pid::from_raw(0);
    let (cores, mut one_core) = (sched_getaffinity(own).expect("our cores"), CpuSet::new());
    one_core.set(sched_getcpu().expect("a core")).expect("room in the set");
    sched_setaffinity(own, &one_core).expect("one of our cores");
    let children = commands.each_mut().map(|command| command.spawn().expect("the command starts"));
    sched_setaffinity(own, &cores).expect("our cores");
    let collected = || {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).expect("our children's usage");
        (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6
    };
    children.map(|child| {
        let before = collected();
        let output = child.wait_with_output().expect("the command ends");
        assert!(output.status.success(), "{output:?}");
        collected() - before
    })
}

/// Times each contender once a round, in rotating order, and prints the medians.
pub fn race<const N: usize>(rounds: usize, names: [&str; N], mut time: impl FnMut(usize) -> f64) {
    compare(rounds, names, |round| {
        let mut times = [0.0; N];
        (0..N).map(|turn| (round + turn) % N).for_each(|index| times[index] = time(index));
        times
    });
}

/// Prints each contender's median, after one round to warm up.
/// Each ratio is the median of the rounds' ratios to the first contender, with its 95% confidence interval.
pub fn compare<const N: usize>(rounds: usize, names: [&str; N], mut play: impl FnMut(usize) -> [f64; N]) {
    play(0);
    let times: Vec<[f64; N]> = (0..rounds).map(play).collect();
    // The number of rounds below the true median is binomial, whatever the noise looks like.
    let margin = (1.96 * 0.5 / (rounds as f64).sqrt()).min(0.5);
    for (index, name) in names.iter().enumerate() {
        let ratios: Vec<f64> = times.iter().map(|round| round[index] / round[0]).collect();
        let [low, middle, high] = [0.5 - margin, 0.5, 0.5 + margin].map(|share| quantile(ratios.clone(), share));
        let median_ms = quantile(times.iter().map(|round| round[index]).collect(), 0.5) * 1000.0;
        println!("  {name:<16} {median_ms:>10.3} ms  {middle:.3}x ({low:.3} to {high:.3})");
    }
}
