//! What each process of an inspected tree waits for: the wait of its most telling thread, and on what.

use super::blockers::{self, PipeEnd};
use super::look::Seen;
use super::sockets::{Socket, Sockets};
use crate::kernel::{Machine, ProcessFiles};
use crate::read::waiting::{argument, link, stream_name, wait_in};
use whykilled_diagnosis::evidence::{Gauge, Inspected, Wait};
use whykilled_diagnosis::text::Text;

const MOST_THREADS: usize = 128;
const MOST_DESCRIPTORS: usize = 512;

/// Of the threads of a process, the one whose wait comes first here speaks for it. Idle programs keep a helper thread
/// in a read, so an event loop or a timer goes before that.
const TELLING: [Wait; 13] = [
    Wait::Stopped,
    Wait::Uninterruptible,
    Wait::FileLock,
    Wait::PipeWrite,
    Wait::Running,
    Wait::Events,
    Wait::Sleep,
    Wait::Terminal,
    Wait::Socket,
    Wait::PipeRead,
    Wait::Child,
    Wait::Thread,
    Wait::Unknown,
];

#[derive(Default)]
pub(super) struct Waits {
    sockets: Sockets,
    /// The pipes that processes wait on, by pid.
    pipes: Vec<(u32, PipeEnd)>,
    pub refusals: Refusals,
}

/// The processes whose files we may not read.
#[derive(Default)]
pub(super) struct Refusals {
    pub closed: Vec<u32>,
    /// Those that show all but their system calls.
    pub without_calls: Vec<u32>,
}

struct Sleeper {
    id: u32,
    wait: Wait,
    target: Option<String>,
    /// Its `syscall` file.
    call: Option<String>,
    is_unmoved: bool,
}

impl Waits {
    pub fn read(&mut self, machine: &Machine, seen: &Seen, earlier: Option<&Seen>, process: &mut Inspected) {
        let Some(sleeper) = most_telling(machine, seen, earlier).filter(|_| !process.is_zombie) else { return };
        // Through that thread, since the main one may have ended.
        let files = machine.process(sleeper.id);
        match std::fs::read_link(files.path("root")) {
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => self.refusals.closed.push(seen.pid),
            Ok(_) if sleeper.call.is_none() && files.stat().is_some() => self.refusals.without_calls.push(seen.pid),
            _ => {}
        }
        let descriptors = files.descriptors();
        let limits = files.rlimits().unwrap_or_default();
        let gauge =
            |used: Option<u64>, limit: Option<u64>| Some(Gauge { used: used?, limit: limit?, is_parents: false });
        process.open_files = gauge(descriptors.as_ref().map(|all| all.len() as u64), limits.open_files);
        process.address_space = gauge(Some(seen.stat.vsize), limits.address_space_bytes);
        let links = descriptors.into_iter().flatten().take(MOST_DESCRIPTORS);
        let links: Vec<(u32, String)> = links.filter_map(|number| Some((number, link(files, number)?))).collect();

        let call = sleeper.call.as_deref().unwrap_or_default();
        (process.wait, process.is_unmoved) = (sleeper.wait, sleeper.is_unmoved);
        process.target = sleeper.target.as_deref().map(Text::line);
        // The second argument of `select` and of `epoll_wait` is an address, and that of `poll` is a count.
        process.polls_one = sleeper.wait == Wait::Events && argument(call, 1) == Some(1);
        self.add_sockets(files, &sleeper, &links, process);
        if let Some((number, end)) = pipe_of(files, &sleeper, &links) {
            process.target.get_or_insert_with(|| Text::line(&stream_name(number)));
            self.pipes.push((seen.pid, end));
        }
    }

    fn add_sockets(
        &mut self,
        files: ProcessFiles<'_>,
        sleeper: &Sleeper,
        links: &[(u32, String)],
        process: &mut Inspected,
    ) {
        let address = |socket: &Socket| Text::line(&socket.to_string());
        let all: Vec<Socket> = links.iter().filter_map(|(_, link)| self.sockets.find(files, link)).collect();
        let served = all.iter().filter(|socket| socket.is_served());
        process.serves = served.min_by_key(|socket| matches!(socket, Socket::LocalListener)).map(address);
        process.connected_to = all.iter().find(|socket| matches!(socket, Socket::Outbound(_))).map(address);
        if let Some(link) = sleeper.target.as_deref().filter(|_| sleeper.wait == Wait::Socket) {
            let awaited = self.sockets.find(files, link);
            process.target = awaited.as_ref().map(address);
            process.connected_to = awaited.as_ref().filter(|socket| matches!(socket, Socket::Outbound(_))).map(address);
            match awaited {
                Some(socket) if socket.is_served() || matches!(socket, Socket::Unconnected(_)) => {
                    process.serves = Some(address(&socket));
                }
                // A server that has stopped to call another is blocked all the same.
                Some(Socket::Outbound(_)) if sleeper.id == process.pid => process.serves = None,
                Some(_) => {}
                // Netlink, for one, only tells of events.
                None => process.wait = Wait::Events,
            }
        }
    }

    /// Names those that each process waits on, once the processes have their names.
    pub fn finish(&self, machine: &Machine, processes: &mut [Inspected]) {
        blockers::add(machine, &self.pipes, processes);
    }
}

fn most_telling(machine: &Machine, seen: &Seen, earlier: Option<&Seen>) -> Option<Sleeper> {
    let living = seen.threads.iter().filter(|(_, thread)| !matches!(thread.state, 'Z' | 'X'));
    let chosen = living.enumerate().filter(|(place, (_, thread))| *place < MOST_THREADS || thread.state == 'D');
    let sleepers = chosen.map(|(_, (id, thread))| {
        let files = machine.process(*id);
        let call = files.text("syscall");
        let line = call.as_deref().unwrap_or_default();
        let (wait, target) = refined(files, line, wait_in(files, Some(thread.state), line));
        Sleeper { id: *id, wait, target, call, is_unmoved: seen.is_unmoved(earlier, *id) }
    });
    sleepers.min_by_key(|sleeper| {
        let is_read = matches!(sleeper.wait, Wait::Terminal | Wait::Socket | Wait::PipeRead | Wait::Child);
        // The main thread is no helper, so its own read ranks with a blocked write.
        let ranks_as =
            if is_read && sleeper.id == seen.pid && sleeper.is_unmoved { Wait::PipeWrite } else { sleeper.wait };
        (TELLING.iter().position(|wait| *wait == ranks_as), !sleeper.is_unmoved)
    })
}

/// Tells apart some waits that look like a pipe or a disk, and are not.
fn refined(files: ProcessFiles<'_>, call: &str, (wait, target): (Wait, Option<String>)) -> (Wait, Option<String>) {
    let has = |parts: &[&str]| target.as_deref().is_some_and(|target| parts.iter().any(|part| target.contains(part)));
    match wait {
        Wait::Uninterruptible if has(&["vfork", "kernel_clone", "do_fork"]) => (Wait::Child, None),
        Wait::PipeRead | Wait::PipeWrite => match other_than_pipe(files, call) {
            None => (wait, target),
            Some(path) if path.starts_with("/dev/pts") || path.starts_with("/dev/tty") => (Wait::Terminal, Some(path)),
            Some(path) if path.starts_with("anon_inode:") || path.starts_with("/dev/") => (Wait::Events, None),
            // A network or FUSE mount that does not answer may leave its reader in an ordinary sleep.
            Some(path) => (Wait::Uninterruptible, Some(path)),
        },
        Wait::Unknown if has(&["request_wait_answer", "rpc_wait"]) => (Wait::Uninterruptible, target),
        Wait::Unknown if has(&["sigsuspend", "sigtimedwait", "pause", "signalfd", "inotify"]) => (Wait::Events, None),
        _ => (wait, target),
    }
}

/// What a blocked read or write is on, if that is no pipe. A FIFO has a path too, so the kernel's function decides.
fn other_than_pipe(files: ProcessFiles<'_>, call: &str) -> Option<String> {
    let path = link(files, argument(call, 0)?).filter(|path| !path.starts_with("pipe:"))?;
    let function = files.text("wchan").unwrap_or_default();
    let may_be_fifo =
        path.starts_with('/') && (function.len() < 2 || function.contains("pipe") || function.contains("partner"));
    (!may_be_fifo).then_some(path)
}

/// The pipe that it waits on. Where its call cannot be read, that is known if it has only one.
fn pipe_of(files: ProcessFiles<'_>, sleeper: &Sleeper, links: &[(u32, String)]) -> Option<(u32, PipeEnd)> {
    let writes = sleeper.wait == Wait::PipeWrite;
    (writes || sleeper.wait == Wait::PipeRead).then_some(())?;
    let (number, name) = match sleeper.call.as_deref() {
        Some(call) => argument(call, 0).and_then(|number| Some((number, link(files, number)?)))?,
        None => {
            let fits = |(number, name): &&(u32, String)| {
                name.starts_with("pipe:") && blockers::is_open_to(files, *number, writes)
            };
            let mut pipes = links.iter().filter(fits);
            let first = pipes.next()?;
            pipes.all(|other| other.1 == first.1).then(|| first.clone())?
        }
    };
    Some((number, PipeEnd { name, writes }))
}
