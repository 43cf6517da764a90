//! Compares the output that a page shows with the real one.

use regex::Regex;

/// What a run measures: amounts, durations, pids, times and the memory graph. Limits and exit codes must still agree.
pub const MEASUREMENTS: &str = concat!(
    r"(?<fixed>the [0-9]+ MiB of memory|[0-9]+ MiB limit|limit of [0-9]+ MiB|timeout of [0-9]+ s|last [0-9]+ min)",
    r"| \(sampled\)| +[▁-█]+| +\+[0-9.]+ [KMG]iB in [0-9.]+ m?s",
    r"|[0-9-]{10}T[0-9:]{8}Z|(pid|process) [0-9]+|[0-9]+ min( [0-9]+ s)?|[0-9.]+ ?([KMG]iB?|m?s\b)",
);

/// The random ends of the names of a Deployment's or a Job's pods.
pub const POD_NAMES: &str = r"(-[0-9a-z]{8,10})?-[bcdfghj-np-tv-z24-9]{5}\b";

/// Takes out what matches each pattern, apart from its group `fixed`, and undoes the wrapping of lines.
fn steady_words(text: &str, varying: &[&str]) -> String {
    // Bash's own notice that a command died of a signal.
    let patterns = [r"(?m)^block: line [0-9]+: .*\n( +[0-9]+ .*\| .*\n)*"].iter().chain(varying);
    let steady = patterns
        .fold(text.to_owned(), |text, pattern| Regex::new(pattern).unwrap().replace_all(&text, "$fixed").into_owned());
    steady.split_whitespace().collect::<Vec<&str>>().join(" ")
}

/// Whether `real` is `shown`. There, a line in square brackets such as `[two more rows]` stands for any lines.
pub fn agrees(shown: &str, real: &str, varying: &[&str]) -> bool {
    let omission = Regex::new(r"(?m)^\[[a-z ,]+\]$").unwrap();
    let parts: Vec<String> = omission.split(shown).map(|part| regex::escape(&steady_words(part, varying))).collect();
    Regex::new(&format!("^{}$", parts.join(".+"))).unwrap().is_match(&steady_words(real, varying))
}

#[test]
fn only_measurements_wrapping_and_marked_omissions_may_differ() {
    let shown = "exit code 1 after 2.0 s\n[more]\npeak 9 MiB of a 64 MiB limit   ▁█\n";
    let real = "exit code 1\n  after 15 ms\nanything\npeak 900 KiB (sampled) of a 64 MiB limit\n";
    assert!(agrees(shown, real, &[MEASUREMENTS]) && !agrees(shown, real, &[]));
    for (right, wrong) in [("code 1", "code 2"), ("64", "32"), ("peak", "top"), ("limit\n", "limit\nand more\n")] {
        assert!(!agrees(shown, &real.replace(right, wrong), &[MEASUREMENTS]), "{wrong}");
    }
}
