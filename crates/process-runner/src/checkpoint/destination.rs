//! One place that checkpoints go to. A failure to write there is warned of once.

use crate::mount_thread::OnMount;
use std::io;
use std::time::Duration;

pub(super) struct Destination<T> {
    name: &'static str,
    writes: OnMount<T, io::Result<()>>,
    has_failed: bool,
}

impl<T: Send + 'static> Destination<T> {
    pub fn new(name: &'static str, may_hang: bool, target: T) -> Destination<T> {
        Destination { name, writes: OnMount::new(target, may_hang), has_failed: false }
    }

    /// Never waits for a mount: while the last write has not returned, this one is left out. Returns a warning.
    pub fn write_unless_busy(
        &mut self,
        write: impl FnOnce(&mut T) -> io::Result<()> + Send + 'static,
    ) -> Option<String> {
        if self.writes.wait(Duration::ZERO) {
            self.writes.start(write);
        }
        let error = self.writes.take_result()?.err()?;
        self.warning(&error)
    }

    /// Never waits for a mount either, and is not left out. Returns a warning.
    pub fn write_later(&mut self, write: impl FnOnce(&mut T) -> io::Result<()> + Send + 'static) -> Option<String> {
        self.writes.start(write);
        let error = self.writes.take_result()?.err()?;
        self.warning(&error)
    }

    /// Returns a warning.
    pub fn write_and_wait(
        &mut self,
        patience: Duration,
        write: impl FnOnce(&mut T) -> io::Result<()> + Send + 'static,
    ) -> Option<String> {
        self.writes.start(write);
        let error = self.writes.finish(patience).err()?;
        self.warning(&error)
    }

    fn warning(&mut self, error: &io::Error) -> Option<String> {
        (!std::mem::replace(&mut self.has_failed, true)).then(|| format!("cannot write to the {}: {error}", self.name))
    }
}
