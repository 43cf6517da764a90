//! Keeps the wrapper's own pages in memory. In a cgroup that is short of memory, the kernel takes them too.
//!
//! Above `memory.high` it delays each one's return. At the limit, a page that returns while an OOM victim is exiting
//! causes a second kill, which is often of the wrapper itself.

use crate::sys;
use rustix::mm::{MlockAllFlags, MlockFlags, mlockall, munlockall};
use rustix::process::{Resource, getrlimit};
use std::ops::Range;
use whykilled_observe::kernel;

/// Returns whether all that a run needs is locked.
pub(super) fn lock_all() -> bool {
    mlockall(MlockAllFlags::CURRENT).is_ok() || lock_most_needed(MlockFlags::empty())
}

/// Locks only the pages that we have used or come to use, since locked pages count against the command's limit.
pub(super) struct UsedPagesLock(());

impl UsedPagesLock {
    pub fn take() -> Option<UsedPagesLock> {
        // A container's filter answers a forbidden call with an error, but systemd's kills the caller.
        let is_unit = std::env::var_os("INVOCATION_ID").is_some();
        if is_unit && kernel::process(std::process::id()).status(["Seccomp"]) != [Some(0)] {
            return None;
        }
        lock_most_needed(MlockFlags::ONFAULT);
        Some(UsedPagesLock(()))
    }
}

impl Drop for UsedPagesLock {
    /// If the cgroup is still full, as with files on tmpfs, this makes room for the report.
    fn drop(&mut self) {
        let _ = munlockall();
    }
}

fn lock_most_needed(flags: MlockFlags) -> bool {
    // The binary is larger than the 8 MiB that a user may usually lock, but a run does not need all of it.
    let allowance = getrlimit(Resource::Memlock).current.and_then(|bytes| usize::try_from(bytes).ok());
    let maps = kernel::read_text("/proc/self/maps").unwrap_or_default();
    let (pages, is_enough) = most_needed(&maps, allowance.unwrap_or(usize::MAX), rustix::param::page_size());
    pages.into_iter().all(|addresses| sys::lock_pages(addresses, flags)) && is_enough
}

/// Touches some spare heap and stack, so that using them later needs no new page from a cgroup that may be full.
#[inline(never)]
pub(super) fn touch_spare_pages() {
    // The allocator keeps a block of this size when it is freed.
    std::hint::black_box(vec![1u8; 64 << 10]);
    std::hint::black_box(&mut [1u8; 32 << 10]);
}

/// The data, and then the code from its start for as far as the allowance goes. It is enough if no more than the last
/// sixth of the code is left out: there the static build keeps that of other commands.
fn most_needed(maps: &str, allowance_bytes: usize, page_bytes: usize) -> (Vec<Range<usize>>, bool) {
    let mut mappings = Vec::new();
    for (is_code, range) in maps.lines().filter_map(|line| mapping(line, page_bytes)) {
        // A linker may put its stubs for memcpy and the like after all other code, so they go with the data.
        let stubs = if is_code { range.end.saturating_sub(2 * page_bytes).max(range.start) } else { range.end };
        mappings.extend([(is_code, range.start..stubs), (false, stubs..range.end)]);
    }
    mappings.sort_by_key(|(is_code, _)| *is_code);
    let code_bytes: usize = mappings.iter().filter(|(is_code, _)| *is_code).map(|(_, range)| range.len()).sum();
    let (mut room_bytes, mut left_out_bytes) = (allowance_bytes - allowance_bytes % page_bytes, 0);
    let mut pages = Vec::new();
    for (_, range) in mappings {
        let length = range.len().min(room_bytes);
        (room_bytes, left_out_bytes) = (room_bytes - length, left_out_bytes + range.len() - length);
        pages.extend((length > 0).then(|| range.start..range.start + length));
    }
    (pages, code_bytes > 0 && left_out_bytes <= code_bytes / 6)
}

/// Whether a line of `maps` is code, and where it is. Mappings with no name are mostly threads' unused stacks.
///
/// procfs is not used: it gives up the whole file for one line that it cannot parse, such as a line that was cut off,
/// and it panics on a short path that starts with `/SYSV`.
fn mapping(line: &str, page_bytes: usize) -> Option<(bool, Range<usize>)> {
    let columns: Vec<&str> = line.split_whitespace().collect();
    let [addresses, access, _, _, _, name, ..] = columns[..] else { return None };
    let is_ours = access.starts_with('r') && (name.starts_with('/') || ["[heap]", "[stack]"].contains(&name));
    let (start, end) = addresses.split_once('-').filter(|_| is_ours)?;
    let (start, end) = (usize::from_str_radix(start, 16).ok()?, usize::from_str_radix(end, 16).ok()?);
    // If the stack's last page is locked, it can grow only within the allowance. Beyond that we would get SIGSEGV.
    let start = if name == "[stack]" { start.saturating_add(page_bytes) } else { start };
    Some((access.contains('x'), start..end))
}

#[cfg(test)]
mod tests {
    use super::most_needed;

    const MAPS: &str = "\
10000-12000 r--p 00000000 fe:00 7 /opt/my tools/whykilled
20000-2e000 r-xp 00002000 fe:00 7 /opt/my tools/whykilled
30000-31000 rw-p 00000000 00:00 0 [heap]
40000-90000 rw-p 00000000 00:00 0
a0000-a2000 r-xp 00000000 00:00 0 [vdso]
";

    #[test]
    fn only_the_end_of_the_code_may_be_left_out() {
        let within = |bytes| most_needed(MAPS, bytes, 0x1000);
        let up_to = |end| vec![0x10000..0x12000, 0x2c000..0x2e000, 0x30000..0x31000, 0x20000..end];
        assert_eq!(within(usize::MAX), (up_to(0x2c000), true));
        assert_eq!(within(0xf400), (up_to(0x2a000), true));
        assert_eq!(within(0xe000), (up_to(0x29000), false));
        assert_eq!(within(0), (vec![], false));
        assert_eq!(most_needed("", usize::MAX, 0x1000), (vec![], false));
    }

    #[test]
    fn the_stack_stays_free_to_grow() {
        let (pages, _) = most_needed("70000-78000 rw-p 00000000 00:00 0 [stack]", usize::MAX, 0x1000);
        assert_eq!(pages.first(), Some(&(0x71000..0x78000)));
    }
}
