//! Relaying by a succession of helpers, for when `ulimit -t` would kill the wrapper for doing it.
//!
//! The limit counts each process apart. A helper works until it has used half of its own, until a stream ends or
//! until it is recalled. Then it sends back what it knows of each pipe, and the wrapper goes on from there.

use super::Outputs;
use super::pipe::Pipe;
use crate::cpu_allowance::CpuAllowance;
use crate::sys;
use nix::poll::{PollFd, PollFlags};
use std::io::{Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU32, Ordering};
use whykilled_observe::kernel;

/// How much of its CPU time the wrapper spends before it leaves relaying to helpers. The rest is for sampling.
const WRAPPER_PERCENT: u32 = 15;
const HELPER_PERCENT: u32 = 50;

static HELPER: AtomicU32 = AtomicU32::new(0);

/// Whether this child of the wrapper is the helper, and so no part of the command.
pub(crate) fn is_relay_helper(pid: u32) -> bool {
    HELPER.load(Ordering::Relaxed) == pid
}

/// One helper's turn.
pub(super) struct RelayHelper {
    pid: u32,
    line: UnixStream,
}

impl RelayHelper {
    /// Readable when the helper has stopped.
    pub fn end(&self) -> PollFd<'_> {
        PollFd::new(self.line.as_fd(), PollFlags::POLLIN)
    }

    /// A number that grows with the output, since nothing else wakes the helper.
    pub fn progress(&self) -> u64 {
        kernel::process(self.pid)
            .status(["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"])
            .iter()
            .flatten()
            .sum()
    }
}

impl Outputs {
    pub(super) fn start_shift_if_due(&mut self) {
        let is_due = |allowance: &CpuAllowance| self.relay_helper.is_none() && allowance.has_used(WRAPPER_PERCENT);
        let Some(allowance) = self.cpu_allowance.filter(is_due).filter(|_| self.open_sources() > 0) else { return };
        let Ok((line, far_end)) = UnixStream::pair() else { return };
        let mut needed: Vec<_> = self.pipes.iter().flat_map(Pipe::descriptors).collect();
        needed.push(far_end.as_raw_fd());
        let pipes = &mut self.pipes;
        let Some(pid) = sys::fork_helper(c"output-relay", &needed, || work(std::mem::take(pipes), allowance, &far_end))
        else {
            return;
        };
        HELPER.store(pid, Ordering::Relaxed);
        self.relay_helper = Some(RelayHelper { pid, line });
    }

    /// Takes the pipes back from the helper, if one has them, and collects it.
    pub fn end_shift(&mut self) {
        let Some(RelayHelper { pid, mut line }) = self.relay_helper.take() else { return };
        let mut account = Vec::new();
        sys::send_signal(pid as i32, libc::SIGCONT);
        let _ = (line.shutdown(std::net::Shutdown::Write), line.read_to_end(&mut account));
        let _ = nix::sys::wait::waitpid(nix::unistd::Pid::from_raw(pid as i32), None);
        HELPER.store(0, Ordering::Relaxed);
        let mut fields = fields(&account);
        self.pipes.iter_mut().for_each(|pipe| pipe.resume_from(&mut fields));
    }

    fn open_sources(&self) -> usize {
        self.pipes.iter().filter(|pipe| pipe.source.is_some()).count()
    }
}

fn work(pipes: Vec<Pipe>, allowance: CpuAllowance, mut line: &UnixStream) {
    // Some of their descriptors were closed by the fork's helper already.
    let mut outputs = std::mem::ManuallyDrop::new(Outputs { pipes, ..Outputs::default() });
    let unfinished = |outputs: &Outputs| outputs.pipes.iter().filter(|pipe| pipe.is_unfinished()).count();
    let at_first = (outputs.open_sources(), unfinished(&outputs));
    while (outputs.open_sources(), unfinished(&outputs)) == at_first && !allowance.has_used(HELPER_PERCENT) {
        if outputs.wait([Some(PollFd::new(line.as_fd(), PollFlags::POLLIN))], true, u64::MAX) == [true] {
            break;
        }
    }
    for field in outputs.pipes.iter().flat_map(Pipe::account) {
        let _ = line.write_all(&field.len().to_ne_bytes()).and_then(|()| line.write_all(&field));
    }
}

/// Each field is its length and then its bytes.
fn fields(mut account: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = account.split_first_chunk()?;
        let field;
        (field, account) = rest.split_at_checked(usize::from_ne_bytes(*length))?;
        Some(field)
    })
}
