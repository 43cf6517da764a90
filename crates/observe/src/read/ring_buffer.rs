//! Reads all that the kernel's ring buffer still holds, with its times as dates.

use crate::kernel::{Machine, read_text};
use nix::time::{ClockId, clock_gettime};
use rustix::io::Errno;
use std::io::{self, ErrorKind};
use std::time::Duration;

/// The bound is for a kernel that logs faster than we read.
const MOST_RECORDS: usize = 1 << 20;

/// The kernel's log of this boot.
#[derive(Default)]
pub struct Ring {
    /// What the kernel itself logged, oldest first. Any privileged program can add lines, and those are left out.
    pub records: Vec<RingRecord>,
    /// When its clock was at zero, in microseconds since 1970.
    pub boot_unix_us: i64,
    /// If older records were overwritten, the time since boot from which it is whole.
    pub whole_from_us: Option<u64>,
    /// How long the machine has been suspended. The log's clock stands still then, so older records seem too recent.
    pub suspended: Duration,
}

/// One message.
pub struct RingRecord {
    /// Its time since boot.
    pub since_boot_us: u64,
    /// Its text, as `/dev/kmsg` escapes it.
    pub message: String,
}

impl Ring {
    /// Reads `/dev/kmsg`, or where a container lacks that, `syslog(2)`.
    ///
    /// # Errors
    ///
    /// Why it cannot be read, and how to get it.
    pub fn read(machine: &Machine) -> Result<Ring, String> {
        if machine.is_gvisor() {
            return Err("this is a gVisor sandbox, whose log is not the kernel's. Run it on the host.".to_owned());
        }
        let mut ring = Ring::from_device(machine).or_else(|error| {
            let text = crate::sys::kernel_log_text().map_err(|_| refusal(machine, &error))?;
            Ring::from_syslog(&String::from_utf8_lossy(&text)).ok_or_else(|| {
                "there is no /dev/kmsg, and syslog(2) gives no line with a time: it was cleared, or printk.time is off."
                    .to_owned()
            })
        })?;
        let clock = |id| clock_gettime(id).map(Duration::from).unwrap_or_default();
        let (awake, now) = (clock(ClockId::CLOCK_MONOTONIC), clock(ClockId::CLOCK_REALTIME));
        // The log's clock drifts from the monotonic one, and no record is from the future.
        let latest_us = ring.records.last().map_or(0, |record| record.since_boot_us);
        ring.boot_unix_us = (now.as_micros() as i64).saturating_sub_unsigned(latest_us.max(awake.as_micros() as u64));
        ring.suspended = clock(ClockId::CLOCK_BOOTTIME).saturating_sub(awake);
        Ok(ring)
    }

    fn from_device(machine: &Machine) -> io::Result<Ring> {
        let log = machine.open_kernel_log()?;
        rustix::fs::seek(&log, rustix::fs::SeekFrom::Start(0))?;
        let (mut ring, mut buffer, mut expected) = (Ring::default(), vec![0; 8192], 0);
        for _ in 0..MOST_RECORDS {
            let text = match rustix::io::read(&log, &mut buffer[..]) {
                Ok(0) | Err(Errno::AGAIN) => break,
                Ok(length) => String::from_utf8_lossy(&buffer[..length]),
                // The log overwrote what we had not read yet. The next record's number shows that.
                Err(Errno::PIPE | Errno::INTR) => continue,
                Err(error) => return Err(error.into()),
            };
            let Some((fields, message)) = text.lines().next().and_then(|line| line.split_once(';')) else { continue };
            let numbers: Vec<u64> = fields.split(',').map_while(|field| field.parse().ok()).collect();
            let [priority, number, since_boot_us] = numbers[..] else { continue };
            if std::mem::replace(&mut expected, number.saturating_add(1)) != number {
                ring.whole_from_us = Some(since_boot_us);
            }
            ring.add(priority, since_boot_us, message);
        }
        // Some containers have /dev/null or a console in its place.
        if expected == 0 { Err(ErrorKind::NotFound.into()) } else { Ok(ring) }
    }

    /// Lines such as `<6>[  812.400000] text`. They have no numbers, so only a first time of zero shows a whole log.
    fn from_syslog(text: &str) -> Option<Ring> {
        let parts = |line| {
            let (priority, rest) = str::strip_prefix(line, '<')?.split_once(">[")?;
            let (seconds, message) = rest.split_once("] ")?;
            Some((priority.parse().ok()?, (seconds.trim().parse::<f64>().ok()? * 1e6).round() as u64, message))
        };
        let mut lines = text.lines().filter_map(parts).peekable();
        let mut ring = Ring { whole_from_us: Some(lines.peek()?.1).filter(|first| *first > 0), ..Ring::default() };
        lines.for_each(|(priority, since_boot_us, message)| ring.add(priority, since_boot_us, message));
        Some(ring)
    }

    fn add(&mut self, priority: u64, since_boot_us: u64, message: &str) {
        // The facility is above the three bits of the level, and the kernel's is 0.
        if priority >> 3 == 0 {
            self.records.push(RingRecord { since_boot_us, message: message.to_owned() });
        }
    }
}

fn refusal(machine: &Machine, error: &io::Error) -> String {
    let is_restricted = read_text(machine.path("proc/sys/kernel/dmesg_restrict")).is_some_and(|set| set.trim() == "1");
    let why = match error.kind() {
        ErrorKind::NotFound => "there is no /dev/kmsg, and syslog(2) is refused".to_owned(),
        ErrorKind::PermissionDenied if is_restricted => "kernel.dmesg_restrict is 1, so it takes CAP_SYSLOG".to_owned(),
        _ => format!("/dev/kmsg: {error}"),
    };
    let remedy = if machine.is_pod() {
        "This is a pod: run it on the node, as with `kubectl debug node/NAME --profile=sysadmin`, or ask the API with \
         `kubectl whykilled pod NAME`."
    } else if !machine.has_machine_pids() || error.kind() == ErrorKind::NotFound {
        "This is a container: run it on the host, or as root with `--cap-add SYSLOG`."
    } else {
        "Run it with sudo."
    };
    format!("{why}. {remedy}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_of_syslog_gives_the_kernels_own_lines_and_where_it_starts() {
        let ring = Ring::from_syslog("t line\n<14>[    7.000001] a program\n<3>[  812.400000] Killed\n").unwrap();
        let records: Vec<_> = ring.records.iter().map(|each| (each.since_boot_us, each.message.as_str())).collect();
        assert_eq!((records, ring.whole_from_us), (vec![(812_400_000, "Killed")], Some(7_000_001)));
        assert_eq!(Ring::from_syslog("<5>[    0.000000] Linux version\n").unwrap().whole_from_us, None);
        assert!(Ring::from_syslog("<5>Linux version\n").is_none());
    }
}
