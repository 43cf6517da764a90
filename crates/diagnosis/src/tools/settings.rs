//! Reads heap limits and `TMPDIR` out of a process's arguments and environment.

use crate::evidence::Settings;
use crate::text::{Text, file_name};
use crate::units::{MIB, parse_size};

impl Settings {
    /// Takes the settings of one process. `variable` looks up its environment.
    ///
    /// Every process inherits `NODE_OPTIONS` and the like, so they count only for a program that reads them.
    pub fn read<'a>(program: &str, arguments: &[&'a str], variable: impl Fn(&str) -> Option<&'a str>) -> Settings {
        let options = |name: &str| variable(name).unwrap_or_default().split_whitespace();
        let heap = match file_name(program) {
            "node" | "nodejs" => {
                options("NODE_OPTIONS").chain(arguments.iter().copied()).filter_map(node_heap).next_back()
            }
            "java" => options("JAVA_TOOL_OPTIONS")
                .chain(options("JDK_JAVA_OPTIONS"))
                .chain(arguments.iter().copied())
                .filter_map(java_heap)
                .next_back(),
            // Any other program may be written in Go, so the rule calls this one only likely.
            _ => variable("GOMEMLIMIT").and_then(|limit| Some(("GOMEMLIMIT", parse_size(limit).ok()?))),
        };
        Settings {
            heap_setting: heap.map(|(setting, _)| Text::line(setting)),
            heap_bytes: heap.map(|(_, bytes)| bytes),
            tmpdir: variable("TMPDIR").filter(|path| !path.is_empty()).map(|path| Text::line(path).cut(512)),
        }
    }

    /// The same setting with another size, as it would be typed.
    pub(crate) fn heap_with(&self, bytes: u64) -> Option<String> {
        let mebibytes = bytes / MIB;
        Some(match self.heap_setting.as_deref()? {
            "-Xmx" => format!("-Xmx{mebibytes}m"),
            "GOMEMLIMIT" => format!("GOMEMLIMIT={mebibytes}MiB"),
            flag => format!("{flag}={mebibytes}"),
        })
    }
}

fn node_heap(argument: &str) -> Option<(&'static str, u64)> {
    const FLAG: &str = "--max-old-space-size";
    let (flag, mebibytes) = argument.split_once('=')?;
    (flag.replace('_', "-") == FLAG).then_some((FLAG, mebibytes.parse::<u64>().ok()?.checked_mul(MIB)?))
}

fn java_heap(argument: &str) -> Option<(&'static str, u64)> {
    let size = argument.strip_prefix("-Xmx")?.to_ascii_lowercase();
    let digits = size.trim_end_matches(['k', 'm', 'g', 't']);
    let power = ["", "k", "m", "g", "t"].iter().position(|unit| *unit == &size[digits.len()..])?;
    Some(("-Xmx", digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))?))
}
