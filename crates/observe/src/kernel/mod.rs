//! Readers for the kernel's files. What cannot be read or parsed is `None`, never zero.

mod cgroup;
mod cgroup_paths;
mod file;
mod mounts;
pub mod process;

pub use cgroup::{CgroupDir, MemoryEvents, MemoryUsage, Throttling, Version};
pub use cgroup_paths::{CgroupPaths, Place};
pub use file::{field, machine_memory, read, read_text};
pub use mounts::{MountEntry, mounts};

#[cfg(test)]
mod cgroup_tests;
