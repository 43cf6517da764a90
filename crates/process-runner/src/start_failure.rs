//! Finds a program as a shell would, and works out why it could not be started.

use rustix::fs::{Access, StatVfsMountFlags};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use whykilled_diagnosis::evidence::{StartFailure, StartProblem};
use whykilled_diagnosis::text::Text;
use whykilled_observe::kernel;

/// ELF machine numbers, with the names that users and Rust know them by.
const MACHINES: &[(u16, &str, &str)] = &[
    (3, "386", "x86"),
    (21, "ppc64", "powerpc64"),
    (22, "s390x", "s390x"),
    (40, "arm", "arm"),
    (62, "amd64", "x86_64"),
    (183, "arm64", "aarch64"),
    (243, "riscv64", "riscv64"),
];

/// The file that `program` names: the first executable one on `search_path`, or else the first at all.
pub(crate) fn find_program(program: &OsStr, search_path: Option<&OsStr>) -> Option<PathBuf> {
    if program.as_bytes().contains(&b'/') {
        return Some(program.into());
    }
    let files = || candidates_on(search_path, program).filter(|file| file.is_file());
    files().find(|file| rustix::fs::access(file, Access::EXEC_OK).is_ok()).or_else(|| files().next())
}

/// Where a program of this name may be, in the order in which a shell would look.
pub fn candidates_on<'a>(search_path: Option<&'a OsStr>, name: &'a OsStr) -> impl Iterator<Item = PathBuf> + 'a {
    let directories = std::env::split_paths(search_path.unwrap_or(OsStr::new("/usr/local/bin:/usr/bin:/bin")));
    // An empty entry is the working directory.
    directories.map(move |directory| Path::new(".").join(directory).join(name))
}

/// Whether a file that the kernel refused is a script without a `#!` line, which shells run with `sh`.
pub(crate) fn is_plain_script(file: &Path) -> bool {
    kernel::read(file, 256).is_some_and(|head| !head.starts_with(b"#!") && !head.contains(&0))
}

/// Says why `program`, found at `file` or not at all, failed to start with `error`.
pub(crate) fn explain(program: &OsStr, file: Option<&Path>, error: &io::Error) -> StartFailure {
    let errno = error.raw_os_error();
    let shown = file.map_or(program, Path::as_os_str).to_string_lossy().into_owned();
    let (problem, detail) = match (errno, file.filter(|file| file.exists())) {
        (Some(libc::ENOENT | libc::ENOTDIR), None) => (StartProblem::NotFound, shown),
        (Some(libc::ENOENT), Some(file)) => missing_part(file).unwrap_or((StartProblem::Unknown, error.to_string())),
        (Some(libc::EACCES), Some(file)) if file.is_dir() => (StartProblem::Directory, shown),
        (Some(libc::EACCES), Some(file)) if is_on_noexec_mount(file) => (StartProblem::NoexecMount, shown),
        (Some(libc::EACCES), _) => (StartProblem::NotExecutable, shown),
        (Some(libc::ENOEXEC), Some(file)) => {
            // For a script, it is the interpreter that the kernel could not run.
            let refused = interpreter(file).map_or_else(|| file.to_owned(), PathBuf::from);
            foreign_machine(&refused).unwrap_or((StartProblem::NotAProgram, refused.to_string_lossy().into_owned()))
        }
        _ => (StartProblem::Unknown, error.to_string()),
    };
    StartFailure { problem, errno, detail: Text::line(&detail).cut(512) }
}

fn is_on_noexec_mount(file: &Path) -> bool {
    rustix::fs::statvfs(file).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

/// The kernel says "not found" for a file that exists when its interpreter or its loader does not.
fn missing_part(file: &Path) -> Option<(StartProblem, String)> {
    let of_program = |file: &Path| {
        foreign_machine(file).or_else(|| Some((StartProblem::MissingLoader, loader(file, &kernel::read(file, 256)?)?)))
    };
    let Some(interpreter) = interpreter(file) else { return of_program(file) };
    match interpreter.strip_suffix('\r') {
        Some(meant) => Some((StartProblem::CrlfShebang, meant.to_owned())),
        None if Path::new(&interpreter).exists() => of_program(Path::new(&interpreter)),
        None => Some((StartProblem::MissingInterpreter, interpreter)),
    }
}

/// The program that a script's `#!` line names.
fn interpreter(file: &Path) -> Option<String> {
    let head = kernel::read(file, 256)?;
    let line = String::from_utf8_lossy(head.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?);
    line.split([' ', '\t']).find(|word| !word.is_empty()).map(str::to_owned)
}

/// A number of `size` bytes at `at`, in the byte order that the ELF header `head` declares.
fn elf_number(head: &[u8], bytes: &[u8], at: usize, size: usize) -> Option<u64> {
    let digits = bytes.get(at..at + size)?.iter();
    let join = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
    Some(if *head.strip_prefix(b"\x7fELF")?.get(1)? == 2 { digits.fold(0, join) } else { digits.rev().fold(0, join) })
}

fn foreign_machine(file: &Path) -> Option<(StartProblem, String)> {
    let head = kernel::read(file, 64)?;
    let machine = elf_number(&head, &head, 18, 2)?;
    let theirs = MACHINES.iter().find(|(number, ..)| u64::from(*number) == machine);
    let ours = MACHINES.iter().find(|(.., rust_name)| *rust_name == std::env::consts::ARCH)?;
    let name = theirs.map_or_else(|| format!("ELF machine {machine}"), |(_, name, _)| (*name).to_owned());
    (theirs != Some(ours)).then(|| (StartProblem::WrongArchitecture, format!("{name}, and this machine is {}", ours.1)))
}

/// The dynamic loader that an ELF file asks for.
fn loader(file: &Path, head: &[u8]) -> Option<String> {
    const PT_INTERP: u64 = 3;
    let file = std::fs::File::open(file).ok()?;
    let read_at = |offset: u64, length: u64| {
        let mut bytes = vec![0; length.min(4096) as usize];
        file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    };
    // Addresses are one word long, and the fields after them move accordingly.
    let word = if *head.get(4)? == 2 { 8 } else { 4 };
    let table = elf_number(head, head, 24 + word, word)?;
    let (entry_size, entries) = (elf_number(head, head, 30 + 3 * word, 2)?, elf_number(head, head, 32 + 3 * word, 2)?);
    (0..entries.min(64)).find_map(|index| {
        let entry = read_at(table.checked_add(index * entry_size)?, entry_size)?;
        elf_number(head, &entry, 0, 4).filter(|kind| *kind == PT_INTERP)?;
        let name = read_at(elf_number(head, &entry, word, word)?, elf_number(head, &entry, 4 * word, word)?)?;
        Some(String::from_utf8_lossy(&name).trim_end_matches('\0').to_owned())
    })
}
