//! What a run's handle and the thread that supervises it share.

use crate::error::Error;
use nix::sys::eventfd::{EfdFlags, EventFd};
use std::any::Any;
use std::os::fd::{AsFd, BorrowedFd};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(super) struct Control {
    /// Readable while a request waits.
    bell: EventFd,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The signal that the caller wants the tree to get. SIGKILL is never taken back.
    request: Option<i32>,
    /// The command's process group, for as long as its leader is not reaped and the number cannot be reused.
    group: Option<u32>,
    panic: Option<Box<dyn Any + Send>>,
}

impl Control {
    pub fn new() -> Result<Arc<Control>, Error> {
        let bell = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)
            .map_err(Error::trying_to("open a descriptor (is `ulimit -n` used up?)"))?;
        Ok(Arc::new(Control { bell, state: Mutex::default() }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    /// Asks the supervising thread to end the tree with SIGTERM or SIGKILL.
    pub fn request(&self, signal: i32) {
        let mut state = self.state();
        if state.request != Some(libc::SIGKILL) {
            state.request = Some(signal);
        }
        let _ = self.bell.write(1);
    }

    /// Silences the bell, and returns what was asked for.
    pub fn answer(&self) -> Option<i32> {
        let _ = self.bell.read();
        self.state().request
    }

    pub fn is_abandoned(&self) -> bool {
        self.state().request == Some(libc::SIGKILL)
    }

    pub fn set_group(&self, group: Option<u32>) {
        self.state().group = group;
    }

    pub fn signal_group(&self, signal: i32) {
        // The lock is held over the call, so that the leader is not reaped meanwhile.
        let state = self.state();
        if let Some(group) = state.group {
            crate::sys::send_signal(-(group as i32), signal);
        }
    }

    /// Runs the caller's code. Unwinding through the engine would leave the command running, so a panic
    /// ends the run in good order and waits for [`Control::resume_panic`].
    pub fn call(&self, callback: impl FnOnce()) {
        if self.state().panic.is_some() {
            return;
        }
        if let Err(panic) = catch_unwind(AssertUnwindSafe(callback)) {
            self.state().panic = Some(panic);
            self.request(libc::SIGKILL);
        }
    }

    pub fn resume_panic(&self) {
        let panic = self.state().panic.take();
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
    }
}
