//! The arguments of `whykilled watch`.

use super::LogFormat;
use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use whykilled_diagnosis::units::MOST_TASKS;

const ABOUT_OUTPUT: &str = "With neither --pid nor --match it watches the other containers of its pod, which needs \
    `shareProcessNamespace: true` and their uid and gid. Reports go to stdout, and all else to stderr.";

/// Watch the pod's other containers, or a process, and report each kill or crash
#[derive(clap::Args)]
#[command(after_help = ABOUT_OUTPUT, args_override_self = true)]
pub struct Arguments {
    /// Watch this process and its descendants
    #[arg(long, env = "WHYKILLED_PID", value_name = "N", value_parser = clap::value_parser!(u32).range(1..MOST_TASKS as i64))]
    pub pid: Option<u32>,
    /// Watch each process whose name contains NAME, now or later, and its descendants
    #[arg(long = "match", env = "WHYKILLED_MATCH", value_name = "NAME", conflicts_with = "pid")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub name: Option<String>,
    /// Serve /metrics, /healthz and /reports on ADDR, such as 127.0.0.1:9464, or :9464 for every interface
    #[arg(long, env = "WHYKILLED_LISTEN", value_name = "ADDR", value_parser = parse_address)]
    pub listen: Option<SocketAddr>,
    /// Keep reports in DIR, one of each healthy container too, for `whykilled size`
    #[arg(long, env = "WHYKILLED_STATE_DIR", value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// Stop the largest child process just short of the memory limit, so that its container survives
    #[arg(long, env = "WHYKILLED_GUARD", value_parser = BoolishValueParser::new())]
    pub guard: bool,
    /// Read a Go program's heap figures from its Prometheus page, such as http://127.0.0.1:8080/metrics
    // These two are checked later, since clap would quote a password in a URL that it refuses.
    #[arg(long, env = "WHYKILLED_GO_METRICS", value_name = "URL")]
    pub go_metrics: Option<String>,
    /// Save a Go program's heap profile from URL, such as http://127.0.0.1:6060, to the state dir before the limit
    #[arg(long, env = "WHYKILLED_GO_PPROF", value_name = "URL")]
    pub go_pprof: Option<String>,
    /// The format of reports and messages [default: text]
    #[arg(long, env = "WHYKILLED_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
}

/// Names are not resolved: an image with nothing but this program has no resolver.
fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let address = match text.rsplit_once(':') {
        Some(("", port)) => port.parse().ok().map(|port| (Ipv6Addr::UNSPECIFIED, port).into()),
        Some(("localhost", port)) => port.parse().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into()),
        _ => text.parse().ok(),
    };
    address.ok_or_else(|| "write an IP address and a port, such as 127.0.0.1:9464, or :9464 for every interface".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_an_ip_and_a_port_or_a_port_alone_after_a_colon() {
        let parsed = |text| parse_address(text).ok().map(|address| address.to_string());
        for (text, address) in [(":9464", "[::]:9464"), ("localhost:1", "127.0.0.1:1"), ("[::1]:80", "[::1]:80")] {
            assert_eq!(parsed(text).as_deref(), Some(address));
        }
        for text in ["", "9464", ":", ":65536", "127.0.0.1", "http://127.0.0.1:1", "example.com:80"] {
            assert_eq!(parsed(text), None, "{text}");
        }
    }
}
