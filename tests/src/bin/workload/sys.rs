//! The system calls that the workload needs and `std` lacks.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_ulong, c_void};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

/// Large enough for any C library's `sigset_t`.
type SignalSet = [u64; 16];

unsafe extern "C" {
    safe fn fork() -> c_int;
    fn wait(status: *mut c_int) -> c_int;
    fn mmap(address: *mut c_void, length: usize, protection: c_int, flags: c_int, file: c_int, offset: i64) -> *mut u8;
    fn prctl(option: c_int, ...) -> c_int;
    fn sched_setscheduler(pid: c_int, policy: c_int, priority: *const c_int) -> c_int;
    fn sigaddset(set: *mut SignalSet, signal: c_int) -> c_int;
    fn sigprocmask(how: c_int, set: *const SignalSet, old: *mut SignalSet) -> c_int;
    fn sigwait(set: *const SignalSet, signal: *mut c_int) -> c_int;
}

pub fn memfd() -> std::fs::File {
    unsafe extern "C" {
        fn memfd_create(name: *const std::ffi::c_char, flags: c_int) -> c_int;
    }
    // SAFETY: the name is a C string, and the new descriptor has no other owner.
    unsafe { std::os::fd::FromRawFd::from_raw_fd(memfd_create(c"workload".as_ptr(), 0)) }
}

/// As `pthread_exit` does, but with no unwinding through Rust's frames.
pub fn end_main_thread() {
    unsafe extern "C" {
        fn syscall(number: std::ffi::c_long, ...) -> std::ffi::c_long;
    }
    // SAFETY: the thread ends here, and nothing on its stack is used by another.
    unsafe { syscall(if cfg!(target_arch = "x86_64") { 60 } else { 93 }, 0) };
}

pub fn ignore_children() {
    unsafe extern "C" {
        safe fn signal(signal: c_int, handler: usize) -> usize;
    }
    const SIGCHLD: c_int = 17;
    const IGNORE: usize = 1;
    signal(SIGCHLD, IGNORE);
}

/// Fails as a C program would, so that the usual words are printed.
pub fn fork_is_child() -> bool {
    let pid = fork();
    if pid < 0 {
        eprintln!("fork: {}", std::io::Error::last_os_error());
        std::process::exit(1);
    }
    pid == 0
}

pub fn make_real_time(pid: c_int) {
    const FIFO: c_int = 1;
    // SAFETY: the kernel's `sched_param` is one integer.
    assert_eq!(unsafe { sched_setscheduler(pid, FIFO, &1) }, 0, "{}", std::io::Error::last_os_error());
}

pub fn wait_for_child() -> bool {
    // SAFETY: a null status is allowed.
    unsafe { wait(std::ptr::null_mut()) > 0 }
}

/// A file that is new is made that long and written to; one that exists is only read.
pub fn touch_mapped(path: &str, length: usize, duration: Duration) {
    const SHARED: c_int = 1;
    let is_new = !std::path::Path::new(path).exists();
    let file = std::fs::File::options().read(true).write(is_new).create(is_new).open(path).expect("the file");
    if is_new {
        file.set_len(length as u64).expect("a sparse file");
    }
    let started = Instant::now();
    // SAFETY: every offset is within the mapping. A bus error is what some tests want.
    unsafe {
        let start = mmap(std::ptr::null_mut(), length, if is_new { 3 } else { 1 }, SHARED, file.as_raw_fd(), 0);
        loop {
            for offset in (0..length).step_by(4096) {
                if is_new { start.add(offset).write_volatile(1) } else { _ = start.add(offset).read_volatile() }
            }
            if started.elapsed() >= duration {
                return;
            }
        }
    }
}

pub fn echo_signals() {
    const SIGUSR1: c_int = 10;
    let mut set: SignalSet = [0; 16];
    let mut signal = 0;
    // SAFETY: the set is zeroed, which is the empty set, and both pointers are to live values.
    unsafe {
        for wanted in [1, 2, 15, 40, SIGUSR1] {
            sigaddset(&mut set, wanted);
        }
        sigprocmask(0, &set, std::ptr::null_mut());
        println!("listening");
        while sigwait(&set, &mut signal) == 0 && signal != SIGUSR1 {
            println!("got {signal}");
        }
    }
}

pub fn write_to_null() {
    // SAFETY: it is not; the crash is the point.
    unsafe { std::ptr::without_provenance_mut::<u8>(8).write_volatile(1) }
}

pub fn illegal_instruction() {
    // SAFETY: as above. These bytes are an undefined instruction on both x86-64 (ud2) and arm64.
    unsafe { std::arch::asm!(".byte 0x0f, 0x0b, 0, 0") }
}

/// An instruction of a seccomp filter: its code, how far it jumps if true and if false, and its operand.
#[repr(C)]
struct Instruction(u16, u8, u8, u32);

const KILL_PROCESS: Instruction = Instruction(6, 0, 0, 0x8000_0000);

pub fn forbid_system_calls() {
    filter_system_calls(&[KILL_PROCESS]);
}

pub fn forbid_memory_locks() {
    const MLOCK2: u32 = if cfg!(target_arch = "aarch64") { 284 } else { 325 };
    let (load_call, skip_unless_mlock2) = (Instruction(0x20, 0, 0, 0), Instruction(0x15, 0, 1, MLOCK2));
    let allow = Instruction(6, 0, 0, 0x7fff_0000);
    filter_system_calls(&[load_call, skip_unless_mlock2, KILL_PROCESS, allow]);
}

fn filter_system_calls(program: &[Instruction]) {
    #[repr(C)]
    struct Filter(u16, *const Instruction);
    const NO_NEW_PRIVS: c_int = 38;
    const SET_SECCOMP: c_int = 22;
    let (zero, one, filter_mode): (c_ulong, c_ulong, c_ulong) = (0, 1, 2);
    // SAFETY: the filter lives until the kernel has copied it.
    unsafe {
        prctl(NO_NEW_PRIVS, one, zero, zero, zero);
        prctl(SET_SECCOMP, filter_mode, &Filter(program.len() as u16, program.as_ptr()) as *const Filter);
    }
}

/// The children last until this process ends.
pub fn fork_until_refused() -> usize {
    let (mut reader, writer) = std::io::pipe().expect("a pipe");
    for count in 0..100 {
        match fork() {
            0 => {
                drop(writer);
                let _ = std::io::Read::read(&mut reader, &mut [0]);
                std::process::exit(0);
            }
            ..0 => {
                std::mem::forget(writer);
                return count;
            }
            _ => {}
        }
    }
    panic!("there is no limit on processes");
}

/// The count ends at a SIGTERM, which it asks its parent for by sending it one.
pub fn count_own_interrupt() -> usize {
    unsafe extern "C" {
        safe fn kill(pid: c_int, signal: c_int) -> c_int;
    }
    const SIGINT: c_int = 2;
    const SIGTERM: c_int = 15;
    let mut set: SignalSet = [0; 16];
    let (mut signal, mut count) = (0, 0);
    // SAFETY: the set is zeroed, which is the empty set, and both pointers are to live values.
    unsafe {
        sigaddset(&mut set, SIGINT);
        sigaddset(&mut set, SIGTERM);
        sigprocmask(0, &set, std::ptr::null_mut());
        kill(0, SIGINT);
        while sigwait(&set, &mut signal) == 0 && signal == SIGINT {
            count += 1;
            if count == 1 {
                kill(std::os::unix::process::parent_id() as c_int, SIGTERM);
            }
        }
    }
    count
}
