//! When either end of a stream is closed, the other end learns of it as it would without us.

use crate::streams::same_as_bare;
use crate::{sh, shell};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use whykilled_tests::wait_until;

/// Waits for the file `seen`. A command that never gets it is ended, and fails its test.
const AWAIT: &str = "timeout 60 $W await seen 1";

#[test]
fn the_reader_gets_its_eof_while_the_command_lives() {
    for (redirection, closing) in [(">&7", ">&-"), (">&7 2>&7", ">&- 2>&-"), ("2>&7", "2>&-"), ("8>&7", "8>&-")] {
        let script = format!(
            "mkfifo fifo; (cat fifo; echo >seen) &
             (exec 7>fifo; exec $RUN sh -c 'echo last; exec {closing}; {AWAIT}' {redirection} 7>&-); echo $?"
        );
        assert_eq!(same_as_bare(&script), "last\n0\n", "{redirection}");
    }
}

#[test]
fn stderr_is_kept_for_the_report_even_if_it_shares_a_pipe_with_stdout() {
    assert!(sh("$WK -- sh -c 'exec >&- 2>&-; sleep 0.3; exit 3' 2>&1 | cat").0.contains("exit code 3"));
}

#[test]
fn a_descriptor_that_is_named_for_the_report_is_kept() {
    for (path, redirection) in [("/dev/stdout", ""), ("/dev/fd/7", "7>&1"), ("/proc/$$/fd/7", "7>&1")] {
        let script = format!("exec $WK --report {path} -- sh -c 'exec >&- 7>&-; sleep 0.3' {redirection}");
        assert!(sh(&script).0.contains(r#""cause":"ok""#), "{path}");
    }
}

#[test]
fn the_writer_of_a_closed_stdin_gets_sigpipe_while_the_command_lives() {
    let script = format!("(yes; echo $? >seen) | $RUN sh -c 'exec <&-; {AWAIT}'; echo $?; cat seen");
    assert_eq!(same_as_bare(&script), "0\n141\n");
}

#[test]
fn an_inherited_lock_ends_when_the_command_closes_it() {
    let script = "(exec 7>lock; flock 7; exec $RUN sh -c 'exec 7>&-; flock -w 60 lock echo free')";
    assert_eq!(same_as_bare(script), "free\n");
}

/// Runs `command` into a pipe whose reader takes nothing, and leaves when the command has ended or is blocked.
fn status_after_reader_leaves(command: &str) -> String {
    let is_held_up = r#"! grep -qs ') [RD] ' /proc/$(cat pid)/stat"#;
    same_as_bare(&format!(
        "($RUN sh -c 'echo $$ >pid; {command}'; echo $? >status) |
         ($W await pid 1; for look in 1 2 3; do sleep 0.1; until {is_held_up}; do sleep 0.01; done; done); cat status"
    ))
}

#[test]
fn output_that_the_readers_pipe_had_no_room_for_ends_in_sigpipe() {
    assert_eq!(status_after_reader_leaves("exec seq 20000"), "141\n");
    assert_eq!(status_after_reader_leaves("exec head -c 65537 /dev/zero"), "141\n");
}

#[test]
fn a_reader_that_leaves_turns_no_success_into_a_failure() {
    for command in ["exec seq 12000", "exec head -c 65536 /dev/zero", "seq 20000; exit 0"] {
        assert_eq!(status_after_reader_leaves(command), "0\n", "{command}");
    }
}

/// The status of `command` with `stdout`, bare and wrapped.
fn statuses(command: &str, stdout: impl Fn() -> OwnedFd) -> [Option<i32>; 2] {
    ["env", "$WK --"]
        .map(|run| shell("/", &format!("{run} {command}; exit $?")).stdout(stdout()).status().unwrap().code())
}

#[test]
fn one_short_write_to_a_reader_that_has_left_is_sigpipe() {
    let (pipe, socket) = (std::io::pipe().unwrap().1, UnixStream::pair().unwrap().0);
    let (half_open, reader) = UnixStream::pair().unwrap();
    reader.shutdown(Shutdown::Read).unwrap();
    for stream in [OwnedFd::from(pipe), socket.into(), half_open.into()] {
        // Another test's child holds the reading end between its fork and its exec.
        wait_until("the reader to be gone", || nix::unistd::write(&stream, b"x").is_err());
        assert_eq!(statuses("/bin/echo hi", || stream.try_clone().unwrap()), [Some(141); 2]);
        assert_eq!(statuses("true", || stream.try_clone().unwrap()), [Some(0); 2]);
    }
}

#[test]
fn a_socket_takes_as_much_unread_output_as_it_would_without_us() {
    let readers = std::cell::RefCell::new(Vec::new());
    let unread = || {
        let (writer, reader) = UnixStream::pair().unwrap();
        readers.borrow_mut().push(reader);
        OwnedFd::from(writer)
    };
    assert_eq!(statuses("timeout 60 head -c 80000 /dev/zero", unread), [Some(0); 2]);
}
