//! This crate's `unsafe` blocks, each behind a safe function.
#![allow(unsafe_code)]

use nix::errno::Errno;
use nix::sys::signal::{SigHandler, SigSet, Signal};
use std::ffi::{CStr, CString, OsString, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;

/// Defines the C `main` of a `#![no_main]` program as a call to `fn(Vec<OsString>) -> i32`.
///
/// Rust's own `main` starts by ignoring SIGPIPE and opening closed standard streams, and a wrapper
/// has to pass both on as it found them.
#[doc(hidden)]
#[macro_export]
macro_rules! entry_point {
    ($run:path) => {
        // SAFETY: the program is `no_main`, so nothing else defines this symbol.
        #[allow(unsafe_code)]
        #[cfg_attr(not(test), unsafe(export_name = "main"))]
        #[cfg_attr(test, allow(dead_code))]
        extern "C" fn c_main(count: ::std::ffi::c_int, values: *const *const ::std::ffi::c_char) -> ::std::ffi::c_int {
            // SAFETY: these are the arguments that the C runtime gave to `main`.
            let arguments = unsafe { $crate::arguments_of_main(count, values) };
            // Unlike a return from here, this flushes Rust's stdout.
            ::std::process::exit($run(arguments))
        }
    };
}

/// Copies the arguments of a C `main`.
///
/// # Safety
///
/// `values` must point to `count` valid C strings.
pub unsafe fn arguments_of_main(count: c_int, values: *const *const c_char) -> Vec<OsString> {
    // SAFETY: each index is below `count`, and the caller vouches for the strings.
    let argument = |index: usize| unsafe { CStr::from_ptr(*values.add(index)) };
    (0..usize::try_from(count).unwrap_or(0))
        .map(|index| OsString::from_vec(argument(index).to_bytes().to_vec()))
        .collect()
}

/// A change in a child's state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Waited {
    pub pid: u32,
    /// As `wait` encodes it. For a stop, the signal that stopped it.
    pub status: i32,
    pub user_ms: u64,
    pub system_ms: u64,
    /// The largest RSS of it or of any descendant that it waited for.
    pub max_rss_bytes: u64,
}

/// `waitid` for one child or for any, without blocking.
///
/// nix loses the status after a real-time signal, and neither it nor libc gives the rusage with `WNOWAIT`.
pub(crate) fn wait(pid: Option<u32>, flags: c_int) -> Result<Option<Waited>, Errno> {
    let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    let kind = if pid.is_some() { libc::P_PID } else { libc::P_ALL };
    // SAFETY: both pointers are to zeroed values of the types that the kernel fills in.
    let (info, usage) = unsafe {
        Errno::result(libc::syscall(
            libc::SYS_waitid,
            kind,
            pid.unwrap_or(0),
            info.as_mut_ptr(),
            flags | libc::WNOHANG,
            usage.as_mut_ptr(),
        ))?;
        (info.assume_init(), usage.assume_init())
    };
    // SAFETY: `waitid` fills in the SIGCHLD fields, or leaves them zero when nothing has changed.
    let (pid, value) = unsafe { (info.si_pid(), info.si_status()) };
    let millis = |time: libc::timeval| time.tv_sec as u64 * 1000 + time.tv_usec as u64 / 1000;
    Ok((pid > 0).then(|| Waited {
        pid: pid as u32,
        status: match info.si_code {
            libc::CLD_EXITED => value << 8,
            libc::CLD_DUMPED => value | 0x80,
            _ => value,
        },
        user_ms: millis(usage.ru_utime),
        system_ms: millis(usage.ru_stime),
        max_rss_bytes: usage.ru_maxrss as u64 * 1024,
    }))
}

/// Whether this kernel tells the status of a reaped process, found by trying it on a child that exits at once.
/// The caller must have one thread.
pub fn tells_status_of_reaped() -> bool {
    use rustix::process::{Pid, PidfdFlags, WaitOptions, pidfd_open, waitpid};
    let Some(pid) = fork_helper(c"probe", &[], || {}).and_then(|pid| Pid::from_raw(pid as i32)) else { return false };
    let pidfd = pidfd_open(pid, PidfdFlags::empty());
    let _ = waitpid(Some(pid), WaitOptions::empty());
    pidfd.is_ok_and(|pidfd| whykilled_observe::exit_status_of_reaped(std::os::fd::AsFd::as_fd(&pidfd)).is_some())
}

/// Sends any signal, real-time ones too. A negative `pid` is a process group.
pub(crate) fn send_signal(pid: i32, signal: i32) {
    // 0 and -1 would mean our own group and everyone.
    if !matches!(pid, -1 | 0) {
        // SAFETY: `kill` touches no memory.
        unsafe { libc::kill(pid, signal) };
    }
}

/// The same for one process, where it matters whether we may.
pub(crate) fn try_signal(pid: u32, signal: i32) -> Result<(), Errno> {
    let pid = i32::try_from(pid).ok().filter(|pid| *pid > 0).ok_or(Errno::ESRCH)?;
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), Signal::try_from(signal)?)
}

/// Has the kernel send `signal` to `pid` when something happens to this pipe, such as its other end being closed.
pub(crate) fn signal_on_activity(pipe: BorrowedFd<'_>, pid: u32, signal: i32) -> Result<(), Errno> {
    /// The same on every architecture that Rust builds Linux programs for. The libc crate lacks it for glibc.
    const F_SETSIG: c_int = 10;
    for (command, value) in [(libc::F_SETOWN, pid as c_int), (F_SETSIG, signal), (libc::F_SETFL, libc::O_ASYNC)] {
        // SAFETY: each of these commands takes an integer, and touches no memory.
        Errno::result(unsafe { libc::fcntl(pipe.as_raw_fd(), command, value) })?;
    }
    Ok(())
}

/// Gives SIGCHLD its default action, and says whether it was ignored. Ignored, it leaves nothing to wait for.
pub(crate) fn reset_child_signal() -> bool {
    // SAFETY: no handler is installed.
    unsafe { nix::sys::signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }
        .is_ok_and(|old| matches!(old, SigHandler::SigIgn))
}

/// Sends `signal` to this process with its default action, although it is blocked or ignored.
/// It returns if that action is not fatal, or after the process is continued.
pub(crate) fn take_default_action(signal: i32) {
    // SAFETY: the sets and the action are initialised before use, and no handler is installed.
    unsafe {
        let mut only = MaybeUninit::<libc::sigset_t>::zeroed();
        libc::sigemptyset(only.as_mut_ptr());
        libc::sigaddset(only.as_mut_ptr(), signal);
        libc::signal(signal, libc::SIG_DFL);
        libc::kill(libc::getpid(), signal);
        libc::sigprocmask(libc::SIG_UNBLOCK, only.as_ptr(), std::ptr::null_mut());
        libc::sigprocmask(libc::SIG_BLOCK, only.as_ptr(), std::ptr::null_mut());
    }
}

/// Takes `signal` if it is pending and blocked, and returns its sender.
pub(crate) fn take_pending(signal: i32) -> Option<u32> {
    // SAFETY: the set is initialised before use, and `info` is read only after the kernel filled it in.
    unsafe {
        let mut only = MaybeUninit::<libc::sigset_t>::zeroed();
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        libc::sigemptyset(only.as_mut_ptr());
        libc::sigaddset(only.as_mut_ptr(), signal);
        let now: libc::timespec = std::mem::zeroed();
        (libc::sigtimedwait(only.as_ptr(), info.as_mut_ptr(), &now) == signal)
            .then(|| info.assume_init().si_pid() as u32)
    }
}

/// The signals that are blocked and waiting for this process.
pub(crate) fn pending_signals() -> Vec<i32> {
    let mut pending = MaybeUninit::<libc::sigset_t>::zeroed();
    // SAFETY: a zeroed set is a valid one, whether or not the kernel fills it in.
    unsafe {
        libc::sigpending(pending.as_mut_ptr());
        (1..=libc::SIGRTMAX()).filter(|signal| libc::sigismember(pending.as_ptr(), *signal) == 1).collect()
    }
}

/// Writes to a socket as much as it has room for, and raises no SIGPIPE.
pub(crate) fn send_without_waiting(socket: BorrowedFd<'_>, bytes: &[u8]) -> Result<usize, Errno> {
    let flags = libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL;
    // SAFETY: the pointer and the length are those of one slice.
    let sent = unsafe { libc::send(socket.as_raw_fd(), bytes.as_ptr().cast(), bytes.len(), flags) };
    Errno::result(sent).map(isize::unsigned_abs)
}

/// Opens the other side of a new pty. No key ever arrives there, so a read fails instead of waiting for ever.
pub(crate) fn open_pty_for_writing(master: BorrowedFd<'_>) -> Result<OwnedFd, Errno> {
    let flags = libc::O_WRONLY | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: neither call touches our memory, and the second returns a descriptor that nobody else owns.
    unsafe {
        Errno::result(libc::unlockpt(master.as_raw_fd()))?;
        Errno::result(libc::ioctl(master.as_raw_fd(), libc::TIOCGPTPEER, flags)).map(|peer| OwnedFd::from_raw_fd(peer))
    }
}

/// The foreground group of our controlling terminal. As for `getpgrp`, one outside our PID namespace is 0.
pub(crate) fn foreground_group(terminal: BorrowedFd<'_>) -> Option<i32> {
    // SAFETY: it touches none of our memory.
    Errno::result(unsafe { libc::tcgetpgrp(terminal.as_raw_fd()) }).ok()
}

/// Each open descriptor, and whether it is closed on exec.
fn open_descriptors() -> impl Iterator<Item = (RawFd, bool)> {
    let slots = whykilled_observe::kernel::process(std::process::id()).status(["FDSize"])[0].unwrap_or(1024);
    (0..slots as RawFd).filter_map(|descriptor| {
        // SAFETY: asking for the flags changes nothing, and fails for a number that is not open.
        let flags = Errno::result(unsafe { libc::fcntl(descriptor, libc::F_GETFD) }).ok()?;
        Some((descriptor, flags & libc::FD_CLOEXEC != 0))
    })
}

/// The descriptors that this process was started with and that `is_chosen`. All that we open are closed on exec.
pub(crate) fn inherited_descriptors(is_chosen: impl Fn(BorrowedFd<'_>) -> bool) -> Vec<RawFd> {
    let inherited = open_descriptors().filter_map(|(descriptor, is_ours)| (!is_ours).then_some(descriptor));
    // SAFETY: each is open, and only `close_inherited` closes such a one.
    inherited.filter(|descriptor| is_chosen(unsafe { BorrowedFd::borrow_raw(*descriptor) })).collect()
}

/// Closes one of [`inherited_descriptors`]. A standard stream becomes `/dev/null`, so that no file of ours is taken for it.
pub(crate) fn close_inherited(descriptor: RawFd) {
    if descriptor > libc::STDERR_FILENO {
        // SAFETY: no value in this process owns an inherited descriptor.
        unsafe { libc::close(descriptor) };
    } else if let Ok(null) = std::fs::File::options().read(true).write(true).open("/dev/null") {
        // SAFETY: the number stays open, as those who borrow a standard stream expect.
        unsafe { libc::dup3(null.as_raw_fd(), descriptor, libc::O_CLOEXEC) };
    }
}

/// What the wrapper's child does between `clone` and `exec`.
pub(crate) struct Launch<'a> {
    pub program: &'a CStr,
    pub arguments: &'a [CString],
    /// Its whole environment, if that is not ours.
    pub environment: Option<&'a [CString]>,
    /// Pairs of a pipe and the standard stream that it replaces.
    pub redirections: &'a [(RawFd, RawFd)],
    /// Open `cgroup.procs` files to enter.
    pub cgroups: &'a [RawFd],
    /// The signal mask that the wrapper was started with.
    pub mask: SigSet,
    pub ignore_child_signal: bool,
    /// Whether it leads a new process group.
    pub leads_group: bool,
    /// A terminal whose foreground that group becomes.
    pub terminal: Option<RawFd>,
}

/// Why [`launch`] failed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LaunchError {
    Fork(Errno),
    Cgroup(Errno),
    Exec(Errno),
}

/// Starts a program as `vfork` would. `Command` would hand it our blocked signals, reset SIGPIPE,
/// and run a foreign binary through the shell. The caller must have no signal handlers.
pub(crate) fn launch(launch: &Launch<'_>) -> Result<u32, LaunchError> {
    struct Shared<'a> {
        launch: &'a Launch<'a>,
        arguments: Vec<*const c_char>,
        environment: Option<Vec<*const c_char>>,
        parent: libc::pid_t,
        error: Option<LaunchError>,
    }

    unsafe extern "C" {
        static environ: *const *const c_char;
    }

    extern "C" fn child(shared: *mut c_void) -> c_int {
        // SAFETY: the parent is suspended until this child execs or exits, so `shared` is ours alone.
        // Nothing here allocates or takes a lock.
        unsafe {
            let shared = &mut *shared.cast::<Shared<'_>>();
            let launch = shared.launch;
            for cgroup in launch.cgroups {
                if libc::write(*cgroup, c"0".as_ptr().cast(), 1) < 0 {
                    shared.error = Some(LaunchError::Cgroup(Errno::last()));
                    return 1;
                }
            }
            if launch.leads_group {
                libc::setpgid(0, 0);
            }
            if let Some(terminal) = launch.terminal {
                // SIGTTOU is still blocked, so this works from the background.
                libc::tcsetpgrp(terminal, libc::getpgrp());
            }
            for (pipe, stream) in launch.redirections {
                libc::dup2(*pipe, *stream);
            }
            // SIGKILL cannot be passed on, so the kernel is asked to do that.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            if libc::getppid() != shared.parent {
                return 1;
            }
            if launch.ignore_child_signal {
                libc::signal(libc::SIGCHLD, libc::SIG_IGN);
            }
            libc::sigprocmask(libc::SIG_SETMASK, launch.mask.as_ref(), std::ptr::null_mut());
            let environment = shared.environment.as_ref().map_or(environ, Vec::as_ptr);
            libc::execve(launch.program.as_ptr(), shared.arguments.as_ptr(), environment);
            shared.error = Some(LaunchError::Exec(Errno::last()));
            1
        }
    }

    #[repr(align(16))]
    struct Stack([MaybeUninit<u8>; 16 * 1024]);

    let pointers = |words: &[CString]| words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
    let (arguments, environment) = (pointers(launch.arguments), launch.environment.map(pointers));
    let mut shared = Shared { launch, arguments, environment, parent: std::process::id() as libc::pid_t, error: None };
    let mut stack = Stack([MaybeUninit::uninit(); _]);
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the stack and `shared` outlive the child's use of them, because CLONE_VFORK suspends us.
    let pid = unsafe { libc::clone(child, stack.0.as_mut_ptr_range().end.cast(), flags, (&raw mut shared).cast()) };
    let pid = Errno::result(pid).map_err(LaunchError::Fork)?;
    if let Some(error) = shared.error {
        let _ = nix::sys::wait::waitpid(nix::unistd::Pid::from_raw(pid), None);
        return Err(error);
    }
    Ok(pid as u32)
}

/// Forks a small helper named `title` that has only the descriptors in `keep`, runs `body` and exits.
/// The caller must have no other threads than those of [`crate::mount_thread`].
pub(crate) fn fork_helper(title: &CStr, keep: &[RawFd], body: impl FnOnce()) -> Option<u32> {
    // SAFETY: a mount's thread takes no lock that a helper does, but for the allocator's, which `fork` resets.
    if let nix::unistd::ForkResult::Parent { child } = unsafe { nix::unistd::fork() }.ok()? {
        return Some(child.as_raw() as u32);
    }
    retitle(title);
    for (descriptor, _) in open_descriptors().filter(|(descriptor, _)| !keep.contains(descriptor)) {
        // SAFETY: the owners of these descriptors are never used or dropped in this process again.
        unsafe { libc::close(descriptor) };
    }
    body();
    // SAFETY: exits without running what belongs to the parent.
    unsafe { libc::_exit(0) }
}

/// Sends `signal` to a helper that still runs, and waits for its end. The init of many containers collects nothing.
pub(crate) fn collect_helper(pid: u32, signal: i32) {
    if wait(Some(pid), libc::WEXITED).is_ok_and(|ended| ended.is_none()) {
        send_signal(pid as i32, signal);
        let _ = nix::sys::wait::waitpid(nix::unistd::Pid::from_raw(pid as i32), None);
    }
}

/// Keeps these addresses of ours in memory. Returns whether the kernel agreed.
pub(crate) fn lock_pages(addresses: std::ops::Range<usize>, flags: rustix::mm::MlockFlags) -> bool {
    // SAFETY: mlock changes no content, and fails for addresses that are not mapped.
    unsafe { rustix::mm::mlock_with(std::ptr::without_provenance_mut(addresses.start), addresses.len(), flags).is_ok() }
}

/// Renames this process in `ps`, so that `pkill` aimed at the wrapper or at its command misses a helper.
fn retitle(title: &CStr) {
    let _ = nix::sys::prctl::set_name(title);
    let stat = whykilled_observe::kernel::process(std::process::id()).stat();
    let Some((start, end)) =
        stat.and_then(|stat| stat.arg_start.zip(stat.arg_end)).filter(|(start, end)| *start > 0 && end > start)
    else {
        return;
    };
    // SAFETY: the kernel says that this range is our own argument area, and a helper never reads it again.
    let area = unsafe {
        std::slice::from_raw_parts_mut(
            std::ptr::with_exposed_provenance_mut::<u8>(start as usize),
            (end - start) as usize,
        )
    };
    area.fill(0);
    let length = title.count_bytes().min(area.len() - 1);
    area[..length].copy_from_slice(&title.to_bytes()[..length]);
}
