//! `WHYKILLED_LOG`.

use crate::sh;

#[test]
fn events_of_the_level_go_to_stderr_in_every_command() {
    for command in ["-- true", "doctor", "--version"] {
        let (stdout, stderr) = sh(&format!("WHYKILLED_LOG=debug $WK {command}"));
        assert!(stderr.contains("DEBUG whykilled: started") && !stdout.contains("DEBUG"), "{command}");
    }
    for level in ["", "error", "WARN"] {
        assert_eq!(sh(&format!("WHYKILLED_LOG={level} $WK -- echo hi")), ("hi\n".into(), String::new()));
    }
}

#[test]
fn neither_a_bad_level_nor_a_broken_stderr_keeps_the_command_from_running() {
    let (stdout, stderr) = sh("WHYKILLED_LOG=loud $WK -- echo hi");
    assert_eq!(stdout, "hi\n");
    assert_eq!(stderr, "whykilled: warning: WHYKILLED_LOG=loud is ignored: use error, warn, info, debug or trace\n");
    for stderr in ["2>/dev/full", "2>&-"] {
        assert_eq!(sh(&format!("WHYKILLED_LOG=trace $WK -- echo hi {stderr}; echo $?")).0, "hi\n0\n");
    }
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(crate::shell("/", "WHYKILLED_LOG=trace exec $WK -- true").stderr(writer).status().unwrap().success());
}
