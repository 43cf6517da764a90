//! Runs the manual's blocks of commands as they are typed, and compares what they print with what the manual shows.
//!
//! A test sets up what its page assumes. The test `manual_text` fails for a block that no test asks for.

mod cluster;
mod commands;
mod guest;
mod injecting;
mod pods;
mod rollouts;
mod tools;
