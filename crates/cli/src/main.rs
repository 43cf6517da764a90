//! The `whykilled` command.
#![cfg_attr(all(target_os = "linux", not(test)), no_main)]

// Only Linux reads the values of most arguments.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod cli;
mod console;
mod explain;
mod generate;
mod inject;
mod log;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other_systems/mod.rs")]
mod platform;
mod size;

#[cfg(not(target_os = "linux"))]
use platform::main;

/// The exit status for input or arguments that cannot be used, in every command but `run`.
const UNUSABLE: i32 = 2;
