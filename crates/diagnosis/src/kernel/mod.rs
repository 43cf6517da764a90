//! Readers for the kernel's files. What cannot be read or parsed is `None`, never zero.

mod cgroup;
mod cgroup_paths;
mod file;
mod mounts;
mod oom_log;
pub mod process;

pub use cgroup::{CgroupDir, MemoryEvents, MemoryUsage, Throttling, Version};
pub use cgroup_paths::{CgroupPaths, Place};
pub use file::{field, machine_memory, read, read_text};
pub use mounts::{MountEntry, mounts};
pub use oom_log::OomLogParser;

#[cfg(test)]
mod cgroup_tests;
