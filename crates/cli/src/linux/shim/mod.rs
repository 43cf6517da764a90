//! `whykilled shim`: makes a stand-in that runs another program under whykilled.

mod launch;
mod trailer;

pub use trailer::Shim;

use super::{copy_self, run};
use crate::cli::shim::{Arguments, RunOptions};
use crate::console;
use nix::unistd::{AccessFlags, access};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub fn main(arguments: &Arguments) -> Result<(), String> {
    let Arguments { programs, out, options: RunOptions(options) } = arguments;
    run::check_options(options)?;
    let is_folder = out.is_dir() || out.as_os_str().as_bytes().ends_with(b"/");
    if programs.len() > 1 && !is_folder {
        return Err(format!("several programs need a folder: write --out {}/", out.display()));
    }
    // All are checked before any is written.
    let mut shims: Vec<(PathBuf, Vec<u8>)> = Vec::new();
    for program in programs {
        let path = if is_folder { out.join(program.file_name().unwrap_or_default()) } else { out.clone() };
        let trailer = shim_for(program, options)?.to_trailer()?;
        if path.symlink_metadata().is_ok() && Shim::of(&path).is_none() {
            let path = path.display();
            return Err(format!("{path} exists and is not a shim, so it was left alone: choose another --out"));
        }
        if shims.iter().any(|(taken, _)| *taken == path) {
            return Err(format!("two of the programs would both be {}", path.display()));
        }
        shims.push((path, trailer));
    }
    shims.iter().try_for_each(|(path, trailer)| {
        let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        let written = folder.and_then(|()| copy_self::copy_to(path, trailer));
        written.map_err(|error| format!("cannot write the shim {}: {error}", path.display()))
    })
}

fn shim_for(program: &Path, options: &[String]) -> Result<Shim, String> {
    // The shim may be started from any directory.
    let absolute = |path: &Path| std::path::absolute(path).map_err(|error| format!("{}: {error}", path.display()));
    let shim = |program: PathBuf, found_at| Shim { program, found_at, options: options.to_vec(), state_dir: None };
    let shown = program.display();
    let is_on_path = is_name(program) && !is_real_program(program);
    if let Some(found) = is_on_path.then(|| real_program_on_path(program)).flatten() {
        return Ok(shim(program.to_owned(), Some(absolute(&found)?)));
    }
    match (program.metadata(), Shim::of(program)) {
        (_, Some(inner)) => {
            Err(format!("{shown} is a shim itself: name the real program, {}", inner.program.display()))
        }
        (Ok(file), _) if file.is_file() && file.permissions().mode() & 0o111 != 0 => Ok(shim(absolute(program)?, None)),
        (Ok(_), _) => Err(format!("{shown} is not an executable file")),
        (Err(_), _) if is_bare_image() => {
            console::warn(&format!("{shown} is not in this image, so the shim will look for it when it runs"));
            Ok(shim(if is_on_path { program.to_owned() } else { absolute(program)? }, None))
        }
        (Err(error), _) if is_on_path => Err(format!("cannot use {shown}: {error}, and it is not on PATH")),
        (Err(error), _) => Err(format!("cannot use {shown}: {error}")),
    }
}

/// Whether this is an image with nothing else in it, as whykilled's own is. Its shims are for another container.
fn is_bare_image() -> bool {
    !Path::new("/bin/sh").exists()
}

fn is_name(program: &Path) -> bool {
    !program.as_os_str().as_bytes().contains(&b'/')
}

fn is_real_program(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok() && Shim::of(path).is_none()
}

/// The first of that name that is no shim.
fn real_program_on_path(name: &Path) -> Option<PathBuf> {
    whykilled_runner::candidates_on(std::env::var_os("PATH").as_deref(), name.as_os_str())
        .find(|file| is_real_program(file))
}
