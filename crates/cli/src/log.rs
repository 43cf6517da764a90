//! `WHYKILLED_LOG`: shows on stderr what whykilled reads and decides.

use crate::console;
use std::ffi::{OsStr, OsString};
use tracing::Level;

const LEVELS: [Level; 5] = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];

/// Without the variable there is no subscriber, and an event costs one comparison.
pub fn wanted() -> Option<OsString> {
    std::env::var_os("WHYKILLED_LOG").filter(|value| !value.is_empty())
}

pub fn start(value: &OsStr) {
    let Some(level) = LEVELS.into_iter().find(|level| value.eq_ignore_ascii_case(level.as_str())) else {
        let value = value.display();
        return console::warn(&format!(
            "warning: WHYKILLED_LOG={value} is ignored: use error, warn, info, debug or trace"
        ));
    };
    // Its complaint about a stderr that cannot be written would go to stderr, and panic.
    let subscriber =
        tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr).log_internal_errors(false);
    let _ = tracing::subscriber::set_global_default(subscriber.finish());
    tracing::debug!(target: "whykilled", version = env!("CARGO_PKG_VERSION"), pid = std::process::id(), "started");
}
