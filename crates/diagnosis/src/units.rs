//! Sizes, CPU amounts, durations and signals: reading them as users write them, and wording them.

use crate::linux;
use std::time::Duration;

/// Bytes in a mebibyte.
pub const MIB: u64 = 1 << 20;

/// The kernel's `PID_MAX_LIMIT`: there are never more tasks, and every pid is below it.
pub const MOST_TASKS: u64 = 4 << 20;

/// Splits `1.5Gi` into 1.5 and `Gi`. The number may have an exponent, as in `12e6`.
fn split_number(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let mut end = text.find(|next: char| !next.is_ascii_digit() && next != '.').unwrap_or(text.len());
    if text[end..].strip_prefix(['e', 'E']).is_some_and(|exponent| exponent.parse::<i16>().is_ok()) {
        end = text.len();
    }
    let number: f64 = text[..end].parse().ok()?;
    number.is_finite().then(|| (number, text[end..].trim_start()))
}

/// The value of a Kubernetes quantity, exactly as the API server reads it: `128m` is 0.128.
pub fn parse_quantity(text: &str) -> Option<f64> {
    let (number, suffix) = split_number(text)?;
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().zip(-3..).find(|(name, _)| **name == suffix);
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().zip(1..).find(|(name, _)| **name == suffix);
    match (decimal, binary) {
        (Some((_, power)), _) if power < 0 => Some(number / 1000f64.powi(-power)),
        (Some((_, power)), _) => Some(number * 1000f64.powi(power)),
        (_, Some((_, power))) => Some(number * 1024f64.powi(power)),
        _ => None,
    }
}

/// Reads a memory size given on the command line. The error shows a right form.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let wrong = || "write a size such as 512Mi, 1.5Gi or 500M".to_owned();
    let (number, suffix) = split_number(text).ok_or_else(wrong)?;
    let lower = suffix.to_ascii_lowercase();
    let bytes = match (suffix, lower.as_str()) {
        ("m", _) => return Err(format!("to Kubernetes, m means thousandths of a byte: did you mean {number}Mi?")),
        (_, "" | "b") => number,
        ("g", _) => number * 1024f64.powi(3),
        ("t", _) => number * 1024f64.powi(4),
        _ => {
            let mut letters = lower.chars();
            let power = letters.next().and_then(|first| "kmgtpe".find(first)).ok_or_else(wrong)?;
            let base: f64 = match letters.as_str() {
                "" | "b" => 1000.0,
                "i" | "ib" => 1024.0,
                _ => return Err(wrong()),
            };
            number * base.powi(power as i32 + 1)
        }
    };
    if bytes >= i64::MAX as f64 {
        Err(format!("that is more than any machine has: {}", wrong()))
    } else if bytes < 1.0 {
        Err(format!("a size must be above zero: {}", wrong()))
    } else if suffix.is_empty() && bytes < MIB as f64 {
        Err(format!("a bare number is bytes, and nothing runs in {number} bytes: did you mean {number}Mi?"))
    } else {
        Ok(bytes.round() as u64)
    }
}

/// Reads a number of cores: `2`, `0.5` or `500m`.
pub fn parse_cores(text: &str) -> Result<f64, String> {
    match split_number(text) {
        Some((number, "")) => Some(number),
        Some((number, "m")) => Some(number / 1000.0),
        _ => None,
    }
    // The kernel's smallest quota is 1 ms in each 100 ms.
    .filter(|cores| (0.01..=100_000.0).contains(cores))
    .ok_or_else(|| "write a number of cores from 0.01 up, such as 2, 0.5 or 500m".to_owned())
}

/// Reads a number of processes and threads.
pub fn parse_tasks(text: &str) -> Result<u64, String> {
    text.parse()
        .ok()
        .filter(|tasks| (1..=MOST_TASKS).contains(tasks))
        .ok_or_else(|| format!("write a whole number from 1 to {MOST_TASKS}, such as 256"))
}

/// Reads a duration: `90`, `90s`, `1.5m`, `1h30m` or `250ms`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const CENTURY: f64 = 100.0 * 365.0 * 86_400.0;
    let wrong = || "write a duration such as 90, 90s, 1.5m or 1h30m".to_owned();
    let whole = text.trim();
    let mut rest = whole;
    let mut seconds = 0.0;
    loop {
        let (digits, after) =
            rest.split_at(rest.find(|next: char| !next.is_ascii_digit() && next != '.').unwrap_or(rest.len()));
        let (unit, after) = after.split_at(after.find(|next: char| !next.is_ascii_alphabetic()).unwrap_or(after.len()));
        let unit_seconds = match unit {
            "" if digits == whole => 1.0,
            "ms" => 0.001,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            "d" => 86_400.0,
            _ => return Err(wrong()),
        };
        seconds += digits.parse::<f64>().map_err(|_| wrong())? * unit_seconds;
        rest = after;
        if rest.is_empty() {
            // The bound keeps every deadline within what `Instant` can hold.
            return if seconds <= CENTURY { Ok(Duration::from_secs_f64(seconds)) } else { Err(wrong()) };
        }
    }
}

/// Whole milliseconds, or as many as fit.
pub fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// A size for a sentence: `512 MiB`, `1.5 GiB`.
pub fn size(bytes: u64) -> String {
    let places = match bytes {
        _ if bytes >= 1024 * MIB => 2,
        _ if (MIB..10 * MIB).contains(&bytes) => 1,
        _ => 0,
    };
    let text = humansize::format_size(bytes, humansize::BINARY.decimal_places(places));
    match text.split_once(' ') {
        Some((number, unit)) if number.contains('.') => {
            format!("{} {unit}", number.trim_end_matches('0').trim_end_matches('.'))
        }
        _ => text,
    }
}

/// A size for a manifest or a flag, rounded up to a whole mebibyte: `768Mi`, `2Gi`.
pub fn quantity(bytes: u64) -> String {
    match bytes.div_ceil(MIB) {
        mebibytes if mebibytes > 0 && mebibytes % 1024 == 0 => format!("{}Gi", mebibytes / 1024),
        mebibytes => format!("{mebibytes}Mi"),
    }
}

/// Rounds up to a figure that a person would write, adding at most an eighth from 64 MiB on.
pub fn round_up(bytes: u64) -> u64 {
    let step = ((1u64 << bytes.max(1).ilog2()) / 8).max(8 * MIB);
    bytes.div_ceil(step).saturating_mul(step)
}

/// A limit that leaves room above one that proved too small.
pub(crate) fn next_limit(too_small: u64) -> u64 {
    round_up(too_small.saturating_add(too_small / 2))
}

/// Cores as Kubernetes writes them: `100m`, `2`.
pub fn cores(amount: f64) -> String {
    match (amount * 1000.0).round() as u64 {
        millis if millis % 1000 == 0 => (millis / 1000).to_string(),
        millis => format!("{millis}m"),
    }
}

/// A duration for a sentence: `40 ms`, `19.0 s`, `3 min 5 s`.
pub fn duration(millis: u64) -> String {
    let seconds = millis / 1000;
    match seconds {
        0 if millis < 100 => format!("{millis} ms"),
        _ if seconds < 120 && millis.is_multiple_of(1000) => format!("{seconds} s"),
        0..120 => format!("{:.1} s", millis as f64 / 1000.0),
        120..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        3600..172_800 => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
        _ => format!("{} days", seconds / 86_400),
    }
}

/// A share from 0 to 1 as `85%`.
pub fn percent(ratio: f64) -> String {
    format!("{:.0}%", ratio * 100.0)
}

/// A signal's name, such as `SIGKILL`.
pub fn signal_name(signal: i32) -> String {
    linux::name_of_signal(signal).map_or_else(|| format!("signal {signal}"), str::to_owned)
}

/// Whether this is one of the signals by which a program is asked to end.
pub fn asks_to_end(signal: i32) -> bool {
    matches!(signal, linux::SIGTERM | linux::SIGINT | linux::SIGHUP | linux::SIGQUIT)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn sizes_are_binary_or_decimal_as_documented() {
        for (text, bytes) in [
            ("512Mi", 512 * MIB),
            ("1.5Gi", 1536 * MIB),
            ("500M", 500_000_000),
            ("2g", 2048 * MIB),
            ("2GiB", 2048 * MIB),
            ("2G", 2_000_000_000),
            ("2GB", 2_000_000_000),
            ("64 MiB", 64 * MIB),
            ("129e6", 129_000_000),
            ("268435456", 256 * MIB),
        ] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
        assert!(parse_size("512m").unwrap_err().contains("did you mean 512Mi?"));
        assert!(parse_size("512").unwrap_err().contains("did you mean 512Mi?"));
        for text in ["", "-1Gi", "0", "lots", "1Xi", "1e99", "NaN", "1.2.3Mi"] {
            assert!(parse_size(text).unwrap_err().contains("512Mi"), "{text}");
        }
    }

    #[test]
    fn quantities_read_as_kubernetes_reads_them() {
        assert_eq!(parse_quantity("128m"), Some(0.128));
        assert_eq!(parse_quantity("1536Mi"), Some(1536.0 * MIB as f64));
        assert_eq!(parse_quantity("1E"), Some(1e18));
        assert_eq!(parse_quantity("2g"), None);
    }

    #[test]
    fn durations_take_each_documented_form() {
        for (text, millis) in [("90", 90_000), ("90s", 90_000), ("1.5m", 90_000), ("1h30m", 5_400_000), ("250ms", 250)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)));
        }
        for text in ["", "s", "1h30", "-1", "1 hour", "99999999999999999999h"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn figures_are_worded_briefly() {
        assert_eq!([size(512 * MIB), size(1536 * MIB), size(3 * MIB / 2)], ["512 MiB", "1.5 GiB", "1.5 MiB"]);
        assert_eq!([quantity(768 * MIB), quantity(2048 * MIB), cores(0.1), cores(2.0)], ["768Mi", "2Gi", "100m", "2"]);
        assert_eq!([duration(40), duration(19_040), duration(185_000)], ["40 ms", "19.0 s", "3 min 5 s"]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_text_panics_a_parser(text in "[0-9.eE+-]{0,8}.{0,4}") {
            prop_assert_ne!(parse_size(&text), Ok(0));
            prop_assert!(parse_cores(&text).map_or(true, f64::is_normal));
            prop_assert!(parse_duration(&text).map_or(true, |time| time.as_secs() < u64::from(u32::MAX)));
        }

        #[test]
        fn a_written_quantity_reads_back(mebibytes in 1..1_000_000u64) {
            prop_assert_eq!(parse_size(&quantity(mebibytes * MIB)), Ok(mebibytes * MIB));
        }
    }
}
