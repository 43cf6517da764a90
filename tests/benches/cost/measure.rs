//! Clocks, counters and statistics that the benchmarks share.

use std::process::Command;
use std::time::{Duration, Instant};
use whykilled_tests::MIB;

/// A figure of `/proc/PID/status`, in mebibytes.
pub fn status_mib(pid: u32, key: &str) -> f64 {
    proc_mib(pid, "status", key)
}

/// A figure of any file of `/proc/PID` that has `Key: value kB` lines, in mebibytes.
pub fn proc_mib(pid: u32, file: &str, key: &str) -> f64 {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}")).expect("a running process");
    whykilled_diagnosis::internal::kernel::field(&text, key).expect("a figure") as f64 / MIB as f64
}

/// The time that all its threads have run. Unlike `stat`, this is not counted in ticks.
pub fn cpu_time(pid: u32) -> Duration {
    let clock = nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(pid as i32)).expect("a running process");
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
    command
}

/// The seconds that a command takes, to the end of its output if that is piped. It must succeed.
pub fn seconds(command: &mut Command) -> f64 {
    let started = Instant::now();
    let output = command.spawn().and_then(std::process::Child::wait_with_output).expect("the command starts");
    let elapsed = started.elapsed().as_secs_f64();
    assert!(output.status.success(), "{command:?}: {output:?}");
    elapsed
}

/// Times each contender once a round, in rotating order, and prints the medians.
/// Each ratio is the median of the rounds' ratios to the first contender, with the middle half of them.
pub fn race<const N: usize>(rounds: usize, names: [&str; N], mut time: impl FnMut(usize) -> f64) {
    let mut times: [Vec<f64>; N] = std::array::from_fn(|_| Vec::new());
    (0..N).for_each(|index| _ = time(index));
    for round in 0..rounds {
        (0..N).map(|turn| (round + turn) % N).for_each(|index| times[index].push(time(index)));
    }
    for (name, own) in names.iter().zip(&times) {
        let ratios: Vec<f64> = own.iter().zip(&times[0]).map(|(own, peer)| own / peer).collect();
        let [low, middle, high] = [0.25, 0.5, 0.75].map(|share| quantile(ratios.clone(), share));
        println!("  {name:<16} {:>10.3} ms  {middle:.3}x ({low:.3} to {high:.3})", quantile(own.clone(), 0.5) * 1000.0);
    }
}
