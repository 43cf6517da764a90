//! Under an interactive shell on a real pseudo-terminal.

use nix::fcntl::OFlag;
use nix::pty::{posix_openpt, ptsname_r, unlockpt};
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use whykilled_tests::{wait_until, whykilled, workload};

/// The options that change how the command is tied to the terminal.
const WAYS: [&str; 4] = ["", "--capture always", "--signal-group", "--signal-group --capture always"];

struct Terminal {
    keyboard: File,
    screen: Arc<Mutex<String>>,
    shell: Child,
    directory: tempfile::TempDir,
}

impl Terminal {
    fn open() -> Terminal {
        Terminal::running("exec setsid --ctty bash --norc --noediting -i")
    }

    /// The terminal is nobody's until `script` takes it.
    fn running(script: &str) -> Terminal {
        // `openpty` would leak both sides to the commands of other tests.
        let mut read_and_write = File::options();
        read_and_write.read(true).write(true).custom_flags(libc::O_NOCTTY);
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        unlockpt(&master).unwrap();
        let slave_path = ptsname_r(&master).unwrap();
        let keyboard = File::from(OwnedFd::from(master));
        let directory = tempfile::tempdir().unwrap();
        let slave = || read_and_write.open(&slave_path).unwrap();
        // Tests that a script starts in the background have SIGINT ignored, and Ctrl-C would do nothing.
        let mut shell = Command::new("env");
        shell.args(["--default-signal", "sh", "-c", script]).current_dir(&directory).env_clear();
        shell.envs([
            ("WK", whykilled()),
            ("W", workload()),
            ("TERM", "xterm".into()),
            ("PATH", "/usr/bin:/bin".into()),
        ]);
        let shell = shell.stdin(slave()).stdout(slave()).stderr(slave()).spawn().unwrap();
        let screen = Arc::new(Mutex::new(String::new()));
        let (mut display, shared) = (keyboard.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = display.read(&mut chunk) {
                shared.lock().unwrap().push_str(&String::from_utf8_lossy(&chunk[..length]));
            }
        });
        Terminal { keyboard, screen, shell, directory }
    }

    fn report(&self) -> serde_json::Value {
        serde_json::from_slice(&std::fs::read(self.directory.path().join("report")).unwrap()).unwrap()
    }

    /// Types `keys`, waits for `expected`, and returns what was shown up to it.
    #[track_caller]
    fn send(&mut self, keys: &str, expected: &str) -> String {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        wait_until(expected, || self.screen.lock().unwrap().contains(expected));
        let mut screen = self.screen.lock().unwrap();
        let end = screen.find(expected).unwrap() + expected.len();
        screen.drain(..end).collect()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        println!("{}", self.screen.lock().unwrap());
        let _ = (self.shell.kill(), self.shell.wait());
    }
}

#[test]
fn the_command_has_the_terminal_and_can_prompt() {
    for options in WAYS {
        let mut terminal = Terminal::open();
        let script = "test -t 0 -a -t 1 -a -t 2 && printf \"name%s \" ?; read name; echo hello-$name";
        terminal.send(&format!("$WK {options} -- sh -c '{script}'\n"), "name? ");
        terminal.send("you\n", "hello-you");
    }
}

#[test]
fn ctrl_c_arrives_once() {
    WAYS.into_iter().for_each(press_ctrl_c);
}

fn press_ctrl_c(options: &str) {
    let mut terminal = Terminal::open();
    terminal.send(
        &format!("$WK {options} -- sh -c 'echo $PPID >wrapper; exec $W echo-signals'; echo status-$?\n"),
        "listening",
    );
    let wrapper = std::fs::read_to_string(terminal.directory.path().join("wrapper")).unwrap().trim().parse().unwrap();
    for _ in 0..5 {
        terminal.send("\x03", "got 2");
        whykilled_tests::signal(wrapper, nix::sys::signal::Signal::SIGTERM);
        assert!(!terminal.send("", "got 15").contains("got 2"));
    }
    whykilled_tests::signal(wrapper, nix::sys::signal::Signal::SIGUSR1);
    terminal.send("", "status-0");
}

#[test]
fn ctrl_z_stops_the_job_and_fg_resumes_it() {
    WAYS.into_iter().for_each(press_ctrl_z);
}

fn press_ctrl_z(options: &str) {
    let mut terminal = Terminal::open();
    terminal.send(&format!("$WK {options} -- sh -c 'echo up-$((1+1)); read word; echo heard-$word; exit 7'\n"), "up-2");
    for _ in 0..2 {
        terminal.send("\x1a", "Stopped");
        terminal.send("echo back-$((2+2))\n", "back-4");
        terminal.send("fg\n", "exit 7'\r\n");
        // The shell prints the command before it hands the terminal over.
        wait_until("the job to run", || {
            let wrapper = whykilled_tests::children_of(terminal.shell.id())[0].0;
            let mut states = whykilled_tests::children_of(wrapper)
                .into_iter()
                .map(|(pid, _)| std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap());
            states.all(|stat| !stat.contains(") T "))
        });
    }
    terminal.send("this\n", "heard-this");
    terminal.send("echo status-$?\n", "status-7");
}

#[test]
fn colour_is_for_a_terminal_and_not_under_no_color() {
    let mut terminal = Terminal::open();
    assert!(terminal.send("$WK -- false; echo end-$?\n", "end-1").contains("\x1b[1;31mwhykilled:"));
    assert!(terminal.send("NO_COLOR=1 $WK -- false; echo end-$?\n", "end-1").contains("whykilled: false failed"));
}

#[test]
fn a_hidden_prompt_is_named_as_the_reason_for_a_stall() {
    let mut terminal = Terminal::open();
    terminal.send("$WK --stall-after 500ms -- sh -c 'read password'\n", "is waiting for input from the terminal");
    terminal.send("\necho end-$?\n", "end-0");
}

/// What a line of shell shows, between two marks. The marks are computed, so that their echo is not taken for them.
fn shown_by(terminal: &mut Terminal, line: &str) -> String {
    terminal.send(&format!("echo from-$((1+1)); {line}; echo to-$((2+2))\n"), "from-2\r\n");
    terminal.send("", "to-4").replace("to-4", "")
}

#[test]
fn a_captured_terminal_shows_the_same_bytes() {
    let mut terminal = Terminal::open();
    let script = r#"sh -c 'printf "a\nb\r\nc\rd\033[1me\t\n"; stty size <&1; seq 20000; echo err >&2; printf "end\r"'"#;
    for modes in ["rows 31 cols 97", "-onlcr"] {
        let [bare, captured] = ["", "$WK --capture always --"]
            .map(|run| shown_by(&mut terminal, &format!("stty {modes}; {run} {script}; stty onlcr")));
        assert!(bare.contains("31 97") && bare == captured, "{modes}: {captured:.200}");
    }
}

#[test]
fn a_captured_terminal_follows_the_window() {
    for options in ["--capture always", "--capture always --signal-group"] {
        let mut terminal = Terminal::open();
        let script = r#"trap "stty size <&1" WINCH; echo up-$((1+1)); until [ -e done ]; do sleep 0.05; done"#;
        terminal.send(&format!("$WK {options} -- sh -c '{script}'; echo end-$?\n"), "up-2");
        let mut resize = Command::new("stty");
        resize.args(["rows", "45", "cols", "123"]).stdin(terminal.keyboard.try_clone().unwrap());
        assert!(resize.status().unwrap().success());
        terminal.send("", "45 123");
        std::fs::write(terminal.directory.path().join("done"), "").unwrap();
        terminal.send("", "end-0");
    }
}

#[test]
fn modes_that_are_set_through_a_captured_stream_reach_the_keyboard() {
    let mut terminal = Terminal::open();
    let script = "stty -icanon -echo <&1; echo up-$((1+1)); echo key-$(head -c 1); stty icanon echo <&1";
    terminal.send(&format!("$WK --capture always -- sh -c '{script}'; echo end-$?\n"), "up-2\r\n");
    assert_eq!(terminal.send("q", "end-0"), "key-q\r\nend-0");
    assert!(shown_by(&mut terminal, "stty -a").contains(" icanon iexten echo "));
}

#[test]
fn a_cause_that_rests_on_the_output_needs_capture_and_the_report_knows_when_it_had_none() {
    let mut terminal = Terminal::open();
    for (options, cause, went_to_terminal) in
        [("--capture always", "open_file_limit", None), ("", "program_error", Some(true))]
    {
        let command = "sh -c 'ulimit -n 20; exec paste $(yes /dev/null | head -n 30)'";
        shown_by(&mut terminal, &format!("$WK --report report {options} -- {command}"));
        let report = terminal.report();
        assert_eq!(report["cause"], cause);
        assert_eq!(report["evidence"]["output"]["went_to_terminal"].as_bool(), went_to_terminal);
    }
}

/// Presses Ctrl-C once `script` has said `up-2`, and returns what is shown from then on.
fn after_ctrl_c(terminal: &mut Terminal, options: &str, script: &str) -> String {
    terminal.send("PS1=prompt-$((3+3))\n", "prompt-6");
    terminal.send(&format!("$WK --report report {options} -- sh -c '{script}'\n"), "up-2");
    terminal.send("\x03", "prompt-6")
}

#[test]
fn nothing_is_said_after_ctrl_c_but_the_report_is_written() {
    let up = "echo up-$((1+1)); while :; do read line; done";
    for (options, trap) in WAYS.map(|options| (options, "-")).into_iter().chain([("", "\"exit 1\"")]) {
        let mut terminal = Terminal::open();
        let shown = after_ctrl_c(&mut terminal, options, &format!("trap {trap} INT; {up}"));
        assert!(!shown.contains("whykilled"), "{options}: {shown}");
        assert_eq!(terminal.report()["cause"], "external_signal");
    }
    assert!(after_ctrl_c(&mut Terminal::open(), "--summary", up).contains("Ctrl-C"));
    let greedy = format!("trap \"exec $W hold 80 sleep 60\" INT; {up}");
    assert!(after_ctrl_c(&mut Terminal::open(), "--enforce guard --memory 40Mi", &greedy).contains("40 MiB"));
}

#[test]
fn a_signal_group_is_the_foreground_and_the_script_around_it_gets_the_terminal_back() {
    let mut terminal = Terminal::open();
    let is_foreground = r#"set -- $(cat /proc/$$/stat); [ $5 = $8 ] && echo "leads-$(($1 == $5))""#;
    std::fs::write(terminal.directory.path().join("check"), is_foreground).unwrap();
    for command in ["sh check", "./check"] {
        let script = format!("$WK --quiet --signal-group -- {command}; sh check; true");
        let expected = if command == "sh check" { "leads-1\r\nleads-0\r\n" } else { "leads-0\r\n" };
        assert_eq!(shown_by(&mut terminal, &format!("sh -c '{script}'")), expected);
    }
}

#[test]
fn a_signal_group_in_a_pipeline_gets_the_terminal_when_it_reads_from_it() {
    let mut terminal = Terminal::open();
    terminal.send("$WK --signal-group -- sh -c 'echo up-$((1+1)); read word; echo heard-$word' | cat\n", "up-2");
    terminal.send("this\n", "heard-this");
}

#[test]
fn ctrl_z_does_not_leave_a_signal_group_stopped_under_pid_1() {
    let init = "unshare --map-root-user --fork --pid --mount-proc setsid --ctty";
    let script = r#"trap "echo again-$((2+2))" CONT; echo up-$((1+1)); until read word; do :; done; echo heard-$word"#;
    let mut terminal = Terminal::running(&format!("exec {init} $WK --signal-group -- sh -c '{script}'"));
    terminal.send("", "up-2");
    terminal.send("\x1a", "again-4");
    terminal.send("this\n", "heard-this");
}
