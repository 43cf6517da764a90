//! Lines that tools print when they hit a limit. They are weaker evidence than any counter.

/// What a line of output suggests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    /// V8 filled its heap.
    NodeHeap,
    /// A JVM filled its heap.
    JavaHeap,
    /// A request for memory was refused.
    AllocationFailed,
    /// A thread or a process could not be created.
    CannotFork,
    /// `EMFILE`.
    TooManyFiles,
    /// `ENOSPC` or `EDQUOT`.
    NoSpace,
    /// `EFBIG`.
    FileTooLarge,
    /// A build tool says that its compiler or worker got SIGKILL.
    WorkerKilled,
    /// Something says that a process got SIGKILL, and no more.
    Killed,
    /// A Go program panicked.
    GoPanic,
    /// Something says that a process crashed.
    Crashed,
    /// A Terraform plugin went away while it was in use.
    PluginLost,
    /// A plugin ended or spoke nonsense before its handshake.
    PluginNoHandshake,
    /// A plugin did not give its handshake in time.
    PluginStartTimeout,
}

impl Sign {
    /// Whether a stack dump of any length can follow the line.
    pub(super) fn precedes_dump(self) -> bool {
        matches!(self, Sign::NodeHeap | Sign::JavaHeap | Sign::GoPanic | Sign::AllocationFailed | Sign::PluginLost)
    }
}

/// Lines that hold one of the phrases below and mean something else.
const LOOK_ALIKES: &[&str] = &[
    // inotify's limits, which the kernel reports as ENOSPC and EMFILE.
    "file watchers",
    "inotify",
    // The machine's limit, not the process's.
    "Too many open files in system",
    // glibc's words for a library that was loaded too late, whatever the memory.
    "static TLS block",
];

/// The first entry with a phrase in the line wins. A phrase that starts with `^` must start the line.
#[rustfmt::skip]
const PHRASES: &[(Sign, &[&str])] = &[
    (Sign::NodeHeap, &["JavaScript heap out of memory", "ERR_WORKER_OUT_OF_MEMORY"]),
    (Sign::JavaHeap, &["OutOfMemoryError: Java heap space", "OutOfMemoryError: GC overhead limit exceeded"]),
    (Sign::CannotFork, &[
        "can't start new thread", "annot fork", "can't fork", "fork: Resource temporarily unavailable",
        "fork: retry: Resource temporarily", "unable to create native thread", "unable to create new native thread",
        "failed to create new OS thread", "pthread_create failed", "pthread_create: Resource temporarily",
        "failed to spawn thread", "spawn EAGAIN", "uv_thread_create", "^BlockingIOError: [Errno 11]",
    ]),
    (Sign::AllocationFailed, &[
        "^MemoryError", "_ArrayMemoryError", "Cannot allocate memory", "cannot allocate memory", "ENOMEM",
        "runtime: out of memory", "^fatal error: out of memory", "^fatal error: failed to reserve", "std::bad_alloc",
        "^memory allocation of ", "out of memory allocating", "memory exhausted", "Fatal process OOM",
        "Fatal process out of memory", "Array buffer allocation failed", "Could not reserve enough space for",
        "insufficient memory for the Java Runtime",
    ]),
    (Sign::TooManyFiles, &["Too many open files", "too many open files", "EMFILE", "No file descriptors available"]),
    (Sign::NoSpace, &["No space left on device", "no space left on device", "ENOSPC", "isk quota exceeded"]),
    (Sign::FileTooLarge, &["File too large", "file too large", "EFBIG", "File size limit exceeded"]),
    (Sign::WorkerKilled, &[
        "Killed signal terminated program", "internal compiler error: Killed", "ld terminated with signal 9",
        "unable to execute command: Killed", "(signal: 9, SIGKILL: kill)", "/compile: signal: killed",
        "/link: signal: killed", "worker exited with code: null and signal: SIGKILL",
        "The build failed because the process exited too early", "terminated by another process: signal=SIGKILL",
    ]),
    (Sign::Killed, &[
        "signal: killed", "exit code: -9", "signal SIGKILL", "Signals.SIGKILL", "^Killed", " Killed  ", "exit code 137",
    ]),
    (Sign::GoPanic, &[
        "^panic: ", "^fatal error: concurrent map", "^fatal error: all goroutines", "^fatal error: stack overflow",
    ]),
    (Sign::Crashed, &[
        "Segmentation fault", "Illegal instruction", "(core dumped)", "exit code: -11", "exit code: -4",
        "exit code: -6", "signal SIGSEGV", "signal SIGILL", "signal: segmentation fault",
    ]),
    (Sign::PluginLost, &["Plugin did not respond", "The plugin encountered an error, and failed to", "plugin crashed!"]),
    (Sign::PluginStartTimeout, &["timeout while waiting for plugin", "while waiting for plugin to start", "waiting for plugin to start"]),
    (Sign::PluginNoHandshake, &["Unrecognized remote plugin message", "remote plugin message:", "plugin exited before we could"]),
];

/// Every phrase, for a reader that wants to find candidate lines in bulk.
pub fn sign_phrases() -> impl Iterator<Item = &'static str> {
    PHRASES.iter().flat_map(|(_, phrases)| phrases.iter().map(|phrase| phrase.trim_start_matches('^')))
}

/// What one line of output suggests, if anything.
pub fn sign_of(line: &str) -> Option<Sign> {
    let start = super::without_margin(line);
    let has = |phrase: &&str| {
        phrase.strip_prefix('^').map_or_else(|| line.contains(phrase), |first| start.starts_with(first))
    };
    let (sign, _) = PHRASES.iter().find(|(_, phrases)| phrases.iter().any(has))?;
    (!LOOK_ALIKES.iter().any(has)).then_some(*sign)
}
