//! What `pod` reads from a log.

use crate::{against, ok};

#[test]
fn the_previous_runs_log_is_shown_without_its_secrets() {
    let pod = include_str!("../../../../fixtures/pods/crash-loop.json");
    let ((code, said), requests) =
        against(vec![ok(pod), ok("connecting with not-a-real-password\x1b[2J")], "pod crash-loop");
    assert!(code == 0 && said.contains("connecting with ***\n") && said.contains("check DB_HOST"), "{said}");
    assert!(requests[1].0.contains("/pods/crash-loop/log?container=main&previous=true&tailLines="));
}
