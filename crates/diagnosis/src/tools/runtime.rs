//! The runtimes whose heap has a limit of its own, and how each one's limit is written.

use std::fmt::Display;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Runtime {
    Node,
    Java,
    Go,
}

impl Runtime {
    /// The flag or variable that caps its heap, as evidence stores it.
    pub(super) const fn setting(self) -> &'static str {
        match self {
            Runtime::Node => "--max-old-space-size",
            Runtime::Java => "-Xmx",
            Runtime::Go => "GOMEMLIMIT",
        }
    }

    pub(super) fn of_setting(setting: &str) -> Option<Runtime> {
        [Runtime::Node, Runtime::Java, Runtime::Go].into_iter().find(|runtime| runtime.setting() == setting)
    }

    /// That setting with a size, as it would be typed.
    pub fn setting_with(self, mebibytes: impl Display) -> String {
        let setting = self.setting();
        match self {
            Runtime::Node => format!("{setting}={mebibytes}"),
            Runtime::Java => format!("{setting}{mebibytes}m"),
            Runtime::Go => format!("{setting}={mebibytes}MiB"),
        }
    }

    /// The same for a user who has not set it yet. Node is most often started by a script, out of a flag's reach.
    pub fn new_setting_with(self, mebibytes: impl Display) -> String {
        let variable = if self == Runtime::Node { "NODE_OPTIONS=" } else { "" };
        format!("{variable}{}", self.setting_with(mebibytes))
    }

    /// The variable that it takes its heap's limit from.
    pub fn variable(self) -> &'static str {
        match self {
            Runtime::Node => "NODE_OPTIONS",
            Runtime::Java => "JAVA_TOOL_OPTIONS",
            Runtime::Go => "GOMEMLIMIT",
        }
    }

    /// The size that a word gives its heap, if the word is its flag for that.
    pub fn heap_in(self, word: &str) -> Option<u64> {
        let (runtime, bytes) = super::settings::node_heap(word).or_else(|| super::settings::java_heap(word))?;
        (runtime == self).then_some(bytes)
    }

    /// Whether a process of this name is the runtime itself. A Go program can have any name.
    pub fn is_process(self, name: &str) -> bool {
        matches!((self, name), (Runtime::Node, "node") | (Runtime::Java, "java"))
    }

    pub fn language(self) -> &'static str {
        match self {
            Runtime::Node => "JavaScript",
            Runtime::Java => "Java",
            Runtime::Go => "Go",
        }
    }
}
