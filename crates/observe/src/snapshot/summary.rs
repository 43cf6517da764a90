//! A reading as one line of the debug log. It has numbers only, since names and arguments may hold secrets.

use super::{ProcessLook, Reading};
use std::fmt::{Display, Formatter, Result};

impl Display for Reading {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        let process = |look: &ProcessLook| {
            let held_bytes = look.resident.map(|resident| resident.held_bytes());
            (look.pid, look.presence, held_bytes, look.status)
        };
        match self {
            Reading::Glance(glance) => write!(out, "{glance:?}"),
            Reading::Peek(peek) => write!(out, "{peek:?}"),
            Reading::Limits(limits) => write!(out, "{limits:?}"),
            Reading::Newcomers(newcomers) => {
                list(out, "new (pid, parent)", newcomers.iter().map(|each| (each.pid, each.parent)))
            }
            Reading::Processes(looks) | Reading::Exits(looks) => {
                list(out, "processes (pid, state, bytes if changed, status)", looks.iter().map(process))
            }
            Reading::Sizes(sizes) | Reading::OpenSizes(sizes) => {
                list(out, "sizes (pid, bytes)", sizes.iter().map(|(pid, resident)| (pid, resident.held_bytes())))
            }
            Reading::Memfds(memfds) => list(out, "memfds (pid, bytes)", memfds.iter().flatten()),
            Reading::Shares(shares) => list(out, "shares (pid, bytes)", shares.iter()),
            Reading::Neighbours(look) => {
                let found = look.found.iter().flatten().map(|each| (each.pid, Some(each.bytes)));
                list(out, "neighbours (pid, bytes)", look.known.iter().copied().chain(found))
            }
            Reading::ResourcePressure(pressure) => {
                write!(out, "{:?}, stalled for {:?} ms", pressure.throttling, pressure.stall_ms)
            }
            Reading::DisksOf(disks) => {
                list(out, "disks (role, free)", disks.iter().map(|disk| (disk.role, disk.free_bytes)))
            }
            Reading::Waits(waits) => list(out, "waits", waits.iter().map(|(pid, wait, _)| (pid, wait))),
            Reading::States(states) => list(out, "states", states.iter()),
            Reading::Blockers(waits) => list(out, "blockers", waits.iter()),
            Reading::KernelLog(log) => list(out, "kernel log (victims)", log.kills.iter().map(|kill| kill.victim.pid)),
        }
    }
}

fn list(out: &mut Formatter<'_>, title: &str, entries: impl Iterator<Item = impl std::fmt::Debug>) -> Result {
    write!(out, "{title}: ")?;
    out.debug_list().entries(entries.take(32)).finish()
}
