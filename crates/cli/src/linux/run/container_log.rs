//! A second place for what whykilled says, for when whoever started it throws its stderr away.

use nix::poll::{PollFd, PollFlags, poll};
use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;
use whykilled_observe::kernel::{self, LIVE};
use whykilled_runner::{OnMount, may_hang};

/// How long a log that is full may hold up the guard.
const PATIENCE_MS: u16 = 100;
const LAST_WRITE: Duration = Duration::from_secs(5);
const SHELLS: &[&str] = &["sh", "dash", "ash", "busybox"];

pub(super) struct ContainerLog(OnMount<File, io::Result<()>>);

impl ContainerLog {
    /// The file that was named, or else the log of the container that we run in, unless our stderr goes there anyway.
    /// This can wait for a mount, and nothing after it does.
    pub fn open(named: Option<&Path>) -> io::Result<Option<ContainerLog>> {
        let file = match named {
            Some(path) => Some(open(path, true)?),
            None => of_this_container(),
        };
        Ok(file.filter(|file| !is_our_stderr(file)).map(|file| {
            let is_on_mount = may_hang(&file);
            ContainerLog(OnMount::new(file, is_on_mount))
        }))
    }

    /// On a mount that may hang, an error is that of an earlier write.
    pub fn write(&mut self, words: String) -> io::Result<()> {
        self.0.start(move |file| append(file, &words));
        self.0.wait(Duration::ZERO);
        self.0.take_result().unwrap_or(Ok(()))
    }

    /// Gives a slow mount its time before we exit.
    pub fn flush(&mut self) -> io::Result<()> {
        self.0.finish(LAST_WRITE)
    }
}

fn append(file: &mut File, words: &str) -> io::Result<()> {
    let mut rest = words.as_bytes();
    while !rest.is_empty() {
        match file.write(rest) {
            Ok(length @ 1..) => rest = &rest[length..],
            Ok(_) => return Err(ErrorKind::WriteZero.into()),
            Err(error) if error.kind() == ErrorKind::WouldBlock && has_room_soon(file) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn has_room_soon(file: &File) -> bool {
    poll(&mut [PollFd::new(file.as_fd(), PollFlags::POLLOUT)], PATIENCE_MS) == Ok(1)
}

fn open(path: &Path, may_create: bool) -> io::Result<File> {
    File::options().append(true).create(may_create).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

/// The stderr of the container's first process. That is not PID 1 in a pod that shares its pids, so it is found as
/// our oldest ancestor with our mounts. One that is another user's cannot be opened, and then its child's may do.
fn of_this_container() -> Option<File> {
    if LIVE.has_machine_pids() && !LIVE.is_pod() {
        return None;
    }
    let mounts = |pid: u32| fs::read_link(entry(pid, "ns/mnt")).ok();
    let own_mounts = mounts(std::process::id())?;
    let inside: Vec<u32> = kernel::own_ancestors().filter(|pid| mounts(*pid).as_ref() == Some(&own_mounts)).collect();
    let (pid, file) = inside.iter().rev().find_map(|pid| Some((*pid, open(&stderr_of(*pid), false).ok()?)))?;
    // The terminal of a `kubectl exec` is no log, and its user has chosen where stderr goes.
    (pid == 1 || !file.is_terminal()).then_some(file)
}

fn entry(pid: u32, name: &str) -> PathBuf {
    PathBuf::from(format!("/proc/{pid}/{name}"))
}

/// For `pip 2>/dev/null`, dash and ash redirect their own stderr while pip runs, and keep the real one from 10 up.
fn stderr_of(pid: u32) -> PathBuf {
    let stderr = entry(pid, "fd/2");
    let is_shell = kernel::process(pid).program_name().is_some_and(|name| SHELLS.contains(&name.as_str()));
    let Some(now) = fs::metadata(&stderr).ok().filter(|_| is_shell) else { return stderr };
    let is_discarded = fs::read_link(&stderr).is_ok_and(|target| target == Path::new("/dev/null"));
    // The link has the mode that the descriptor was opened in. A runtime's log is a pipe, and never a file.
    let is_log = |saved: &PathBuf| {
        let is_writable = fs::symlink_metadata(saved).is_ok_and(|link| link.mode() & libc::S_IWUSR != 0);
        let is_pipe = fs::metadata(saved).is_ok_and(|file| file.file_type().is_fifo());
        is_writable && (is_discarded || (now.is_file() && is_pipe))
    };
    (10..20).rev().map(|descriptor| entry(pid, &format!("fd/{descriptor}"))).find(is_log).unwrap_or(stderr)
}

fn is_our_stderr(file: &File) -> bool {
    let identity = |file: io::Result<fs::Metadata>| file.ok().map(|file| (file.dev(), file.ino()));
    identity(file.metadata()) == identity(fs::metadata("/proc/self/fd/2"))
}
