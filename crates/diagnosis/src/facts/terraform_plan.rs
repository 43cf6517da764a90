//! The one exit code other than 0 that is known to mean success: 2 from `terraform plan -detailed-exitcode`.

use super::Facts;
use crate::evidence::Source;
use crate::signs::Meaning;
use crate::tools::{Kind, Tool};
use crate::units::asks_to_end;

impl Facts<'_> {
    /// Whether the command is a plan that says by its exit code that it found changes.
    ///
    /// A script that merely runs one does not count, since its 2 may be any other command's.
    pub fn is_plan_with_changes(&self) -> bool {
        let evidence = self.evidence;
        let is_live = matches!(evidence.source, Source::Run | Source::Library | Source::Watch);
        if !is_live || evidence.exit_code != Some(2) {
            return false;
        }
        // A launcher such as `env` may be replaced between two samples, and then only its arguments tell.
        let is_terraform = |name: &str| Tool::kind_of(name) == Some(Kind::Terraform);
        let became_terraform = evidence.root().is_some_and(|root| is_terraform(&root.name));
        let command = self.launched();
        let has = |wanted: &[&str]| command.words().any(|word| wanted.contains(&word.trim_start_matches('-')));
        (became_terraform || command.program().is_some_and(is_terraform))
            && has(&["plan"])
            && has(&["detailed-exitcode", "detailed-exitcode=true"])
            && !self.go_runtime_gave_up()
    }

    /// Go itself exits 2 after a panic, a fatal error or SIGQUIT, and prints the stacks of its goroutines.
    fn go_runtime_gave_up(&self) -> bool {
        let output = &self.evidence.output;
        let is_frame = |line: &str| line.contains(".go:") && line.contains(" +0x");
        output.tail.iter().flat_map(|tail| tail.lines()).any(is_frame)
            || output.signs.iter().any(|seen| !seen.survived && seen.meaning() == Some(Meaning::GoPanic))
            || self.evidence.signals.iter().any(|received| asks_to_end(received.signal))
    }
}
