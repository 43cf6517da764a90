//! Linux's numbers for signals and errors. Evidence is about Linux wherever it is read, so the host's own will not do.
//!
//! These are the generic numbers, which x86, Arm, RISC-V, POWER and s390 share.

macro_rules! numbers {
    (signals { $($signal:ident = $signal_number:literal,)* } errors { $($error:ident = $error_number:literal,)* }) => {
        $(pub(crate) const $signal: i32 = $signal_number;)*
        $(pub(crate) const $error: i32 = $error_number;)*

        /// The name of a signal that can end a process.
        pub(crate) fn name_of_signal(signal: i32) -> Option<&'static str> {
            match signal {
                $($signal => Some(stringify!($signal)),)*
                _ => None,
            }
        }

        #[cfg(all(test, target_os = "linux"))]
        #[test]
        fn each_number_is_the_c_librarys() {
            $(assert_eq!($signal, libc::$signal, stringify!($signal));)*
            $(assert_eq!($error, libc::$error, stringify!($error));)*
        }
    };
}

numbers! {
    signals {
        SIGHUP = 1,
        SIGINT = 2,
        SIGQUIT = 3,
        SIGILL = 4,
        SIGTRAP = 5,
        SIGABRT = 6,
        SIGBUS = 7,
        SIGFPE = 8,
        SIGKILL = 9,
        SIGUSR1 = 10,
        SIGSEGV = 11,
        SIGUSR2 = 12,
        SIGPIPE = 13,
        SIGALRM = 14,
        SIGTERM = 15,
        SIGXCPU = 24,
        SIGXFSZ = 25,
        SIGVTALRM = 26,
        SIGPROF = 27,
        SIGIO = 29,
        SIGPWR = 30,
        SIGSYS = 31,
    }
    errors {
        EMFILE = 24,
        ENOSPC = 28,
        EDQUOT = 122,
    }
}

/// Whether a process brings this signal on itself.
pub(crate) fn is_crash_signal(signal: i32) -> bool {
    matches!(signal, SIGSEGV | SIGILL | SIGBUS | SIGFPE | SIGABRT | SIGTRAP)
}
