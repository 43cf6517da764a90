//! A report for GitHub Actions, and keeping a program's words from being taken for the runner's commands.
//!
//! The runner obeys a log line that starts with `::`, after any spaces, or that holds `##[` anywhere.

use super::{Style, text};
use crate::codes::Cause;
use crate::report::Report;

/// Text in which no line is a command.
pub fn without_commands(text: &str) -> String {
    let defuse = |line: &str| {
        let words = line.trim_start();
        let margin = &line[..line.len() - words.len()];
        // The runner's comparison may skip characters that have no width.
        let is_command = words.chars().filter(char::is_ascii).take(2).eq([':', ':']);
        format!("{margin}{}{}", if is_command { "> " } else { "" }, words.replace("##[", "## ["))
    };
    text.split_inclusive('\n').map(defuse).collect()
}

/// The same for JSON, whose value stays as it was: outside a string there is no `#`.
pub(super) fn json_without_commands(json: &str) -> String {
    json.replace("##[", "##\\u005b")
}

/// The command that makes an annotation: one line, with its newline. It is a warning if the run itself went well.
pub fn annotation(report: &Report) -> String {
    /// Well within what the runner keeps of a message.
    const MOST_BYTES: usize = 2000;
    let escape = |text: &str| without_commands(text).replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let level = if report.cause == Cause::OK { "warning" } else { "error" };
    let title = escape(&title(report)).replace(':', "%3A").replace(',', "%2C");
    format!("::{level} title={title}::{}\n", escape(&report.brief(MOST_BYTES)))
}

/// Markdown to append to the step's summary. All that is not our own stands in code blocks.
pub fn step_summary(report: &Report) -> String {
    let mut summary = format!("\n\n### {}\n\n{}", title(report), code_block(&text(report, Style::Plain)));
    if let Some(tail) = report.output_tail().filter(|tail| !tail.trim().is_empty()) {
        summary += &format!("\n<details><summary>Last output</summary>\n\n{}\n</details>\n", code_block(tail));
    }
    summary + "\n"
}

fn title(report: &Report) -> String {
    format!("whykilled: {}", report.cause.as_str())
}

/// A block whose fence is longer than any run of backticks in it, so that nothing inside can close it.
fn code_block(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}\n", text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pods_log_gives_no_commands_in_any_form() {
        let stored = serde_json::json!({
            "schema_version": 1, "cause": "program_error", "confidence": "confirmed", "summary": "web ##[error]a",
            "output_tail": "first\n::error::b\n \u{a0}:\u{200d}:add-mask::c\nstd::vec ###[[group]d",
        });
        let report = Report::from_json(stored.to_string().as_bytes()).unwrap();
        let text = report.to_string();
        assert!(text.contains("web ## [error]a") && text.contains(" > ::error::b\n"), "{text}");
        assert!(text.contains("> :\u{200d}:add-mask::c\n") && text.ends_with("  std::vec ### [[group]d"), "{text}");
        let json = crate::render::json(&report);
        assert!(!json.contains("##["));
        assert_eq!(Report::from_json(json.as_bytes()).unwrap(), report);
    }
}
