//! Reads `/proc/PID`. A process can end between any two reads, so every answer is optional.

use super::file::{field, read, read_text};
use procfs::process::{LimitValue, Limits};
use procfs::{FromBufRead, FromRead};
use whykilled_diagnosis::evidence::{Rlimits, Settings};
use whykilled_diagnosis::text::file_name;

pub use procfs::process::Stat;

/// The kernel cuts a process's name to this many bytes.
const NAME_BYTES: usize = 15;

/// The cheapest summary of a process: its state, its parent, its CPU time and its page faults.
pub fn stat(pid: u32) -> Option<Stat> {
    let line = read(format!("/proc/{pid}/stat"), 4096)?;
    // procfs slices around the brackets without checking that there is anything there.
    let is_whole = line.first().is_some_and(u8::is_ascii_digit) && line.last() == Some(&b'\n') && line.len() > 40;
    is_whole.then(|| Stat::from_read(line.as_slice()).ok())?
}

/// Whether it has ended and waits to be collected. A main thread that left its other threads running has not.
pub fn is_zombie(stat: &Stat) -> bool {
    matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1
}

/// Whether it is between a fork and an exec, while its program and its memory are still its parent's.
pub fn is_forked_without_exec(stat: &Stat) -> bool {
    stat.flags & libc::PF_FORKNOEXEC as u32 != 0
}

/// A zombie's wait status. The kernel shows 0 to a reader that may not know, and hides `wchan` too.
pub fn zombie_status(stat: &Stat) -> Option<i32> {
    stat.exit_code.filter(|status| is_zombie(stat) && (*status != 0 || stat.wchan != 0))
}

/// The resident memory of a process.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Resident {
    /// Anonymous memory.
    pub anonymous_bytes: u64,
    /// Mapped tmpfs and shared memory.
    pub shared_bytes: u64,
    /// Mapped files, which the kernel can drop.
    pub file_bytes: u64,
    /// The high-water mark of all three together.
    pub peak_bytes: u64,
}

impl Resident {
    /// What the kernel cannot drop.
    pub fn held_bytes(&self) -> u64 {
        self.anonymous_bytes.saturating_add(self.shared_bytes)
    }
}

/// Its resident memory. Read by hand: procfs refuses the file if the name in it is not UTF-8.
pub fn resident(pid: u32) -> Option<Resident> {
    let status = read_text(format!("/proc/{pid}/status"))?;
    let total = field(&status, "VmRSS")?;
    Some(Resident {
        // Before Linux 4.5, and under gVisor, there is only the total.
        anonymous_bytes: field(&status, "RssAnon").unwrap_or(total),
        shared_bytes: field(&status, "RssShmem").unwrap_or(0),
        file_bytes: field(&status, "RssFile").unwrap_or(0),
        peak_bytes: field(&status, "VmHWM").unwrap_or(total),
    })
}

/// Its held memory with each shared page divided among those who share it. This walks its page tables.
pub fn proportional_bytes(pid: u32) -> Option<u64> {
    let rollup = read_text(format!("/proc/{pid}/smaps_rollup"))?;
    let split = field(&rollup, "Pss_Anon").zip(field(&rollup, "Pss_Shmem"));
    split.map(|(anonymous, shared)| anonymous.saturating_add(shared)).or_else(|| field(&rollup, "Pss"))
}

/// Its soft resource limits. They can still be read from a zombie.
pub fn rlimits(pid: u32) -> Option<Rlimits> {
    let text = read(format!("/proc/{pid}/limits"), 8192).filter(|text| text.len() > 1000)?;
    let limits = Limits::from_buf_read(text.as_slice()).ok()?;
    let soft = |limit: procfs::process::Limit| match limit.soft_limit {
        LimitValue::Value(value) => Some(value),
        LimitValue::Unlimited => None,
    };
    Some(Rlimits {
        address_space_bytes: soft(limits.max_address_space),
        data_bytes: soft(limits.max_data_size),
        cpu_seconds: soft(limits.max_cpu_time),
        file_size_bytes: soft(limits.max_file_size),
        open_files: soft(limits.max_open_files),
        processes: soft(limits.max_processes),
    })
}

fn words(pid: u32, file: &str, max_bytes: usize) -> Vec<String> {
    let bytes = read(format!("/proc/{pid}/{file}"), max_bytes).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    // A process that sets its title pads the rest with zeros.
    text.trim_end_matches('\0').split_terminator('\0').map(str::to_owned).collect()
}

/// Its environment as `NAME=value` entries, secrets and all. Empty if it cannot be read.
pub fn environment(pid: u32) -> Vec<String> {
    words(pid, "environ", 128 * 1024)
}

/// Who a process is. The name and the arguments are raw, and may hold secrets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    /// Its name, in full where the kernel cut it.
    pub name: String,
    /// Its arguments.
    pub arguments: Vec<String>,
    /// Its heap limit and its `TMPDIR`.
    pub settings: Settings,
}

/// Reads who a process is. `short_name` is the kernel's name for it.
pub fn identity(pid: u32, short_name: &str) -> Identity {
    let arguments = words(pid, "cmdline", 4096);
    let program = std::fs::read_link(format!("/proc/{pid}/exe")).map(|path| path.to_string_lossy().into_owned()).ok();
    let environment = environment(pid);
    let variable = |name: &str| environment.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
    let borrowed: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let settings = Settings::read(program.as_deref().unwrap_or(short_name), &borrowed, variable);
    Identity { name: full_name(short_name, &borrowed, program.as_deref()), settings, arguments }
}

fn full_name(short_name: &str, arguments: &[&str], program: Option<&str>) -> String {
    // A title is the command's own arguments, and a secret cut short in it would not be recognised.
    if let Some((first, _)) =
        short_name.split_once(' ').filter(|_| arguments.len() == 1 && arguments[0].starts_with(short_name))
    {
        return first.to_owned();
    }
    let mut candidates = arguments.iter().take(3).copied().chain(program).map(file_name);
    // Node names its main thread, and so the process.
    let longer = if short_name.ends_with("MainThread") {
        candidates.next()
    } else {
        candidates
            .find(|name| short_name.len() >= NAME_BYTES && name.starts_with(short_name.trim_end_matches('\u{fffd}')))
    };
    whykilled_diagnosis::text::cut(longer.unwrap_or(short_name), 255)
}

/// The name of any process, for saying who sent a signal or shares a cgroup.
pub fn name(pid: u32) -> Option<String> {
    let short_name = stat(pid)?.comm;
    let arguments = words(pid, "cmdline", 1024);
    Some(full_name(&short_name, &arguments.iter().map(String::as_str).collect::<Vec<_>>(), None))
}

/// Clock ticks, as `stat` counts CPU time, in milliseconds.
pub fn ticks_to_ms(ticks: u64) -> u64 {
    ticks.saturating_mul(1000) / rustix::param::clock_ticks_per_second().max(1)
}
