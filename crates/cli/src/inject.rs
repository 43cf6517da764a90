//! `whykilled inject`: its options, and finding the manifests.

use crate::cli::{self, Cli, LogFormat};
use crate::console;
use clap::parser::ValueSource;
use std::ffi::OsString;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use whykilled_inject::{Mode, Options, inject};
use whykilled_store::expand_wildcards;

const ABOUT_OUTPUT: &str = "The manifests go to stdout with nothing else changed, and advice goes to stderr. After an \
    error stdout is empty.\n\nExample:\n  whykilled inject --image registry.example.com/whykilled:0.1.0 app.yaml | \
    kubectl apply -f -";

/// Add the sidecar or the wrapper to Kubernetes manifests
#[derive(clap::Args)]
#[command(after_help = ABOUT_OUTPUT, args_override_self = true)]
pub struct Arguments {
    /// What to add
    #[arg(long, env = "WHYKILLED_MODE", default_value = "sidecar")]
    mode: ModeChoice,
    /// The image that holds whykilled. A pod does not start unless it can be pulled
    #[arg(long, env = "WHYKILLED_IMAGE", value_parser = parse_image)]
    image: String,
    /// YAML or JSON files, folders of them, or - for stdin [default: stdin]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Further options for the sidecar's `watch` or the wrapper's `run`, such as --guard
    #[arg(last = true, value_name = "OPTION")]
    options: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ModeChoice {
    /// A container that watches the others
    Sidecar,
    /// `whykilled run` before each container's `command`
    Wrapper,
}

fn parse_image(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && text.chars().all(|letter| letter.is_ascii_graphic()) && !text.contains("://");
    // An unset variable leaves the tag empty.
    if is_name && !text.ends_with([':', '@', '/']) && !text.starts_with([':', '@', '/']) {
        return Ok(text.to_owned());
    }
    Err("write the name of an image, such as registry.example.com/whykilled:0.1.0")
}

pub fn main(arguments: &Arguments) -> Result<(), String> {
    let (mode, subcommand) = match arguments.mode {
        ModeChoice::Sidecar => (Mode::Sidecar, "watch"),
        ModeChoice::Wrapper => (Mode::Wrapper, "run"),
    };
    check_options(subcommand, &arguments.options)?;
    if arguments.paths.is_empty() && io::stdin().is_terminal() {
        return Err("name the manifests, or pipe them in".to_owned());
    }
    let (mut inputs, mut warnings) = (Vec::new(), Vec::new());
    let paths = expand_wildcards(&arguments.paths)?;
    let stdin = [PathBuf::from("-")];
    for path in if paths.is_empty() { &stdin[..] } else { &paths } {
        let files =
            if path.is_dir() && *path != stdin[0] { files_in(path, &mut warnings)? } else { vec![path.clone()] };
        for file in files {
            inputs.push(read(&file)?);
        }
    }
    let injected =
        inject(&inputs, &Options { mode, image: arguments.image.clone(), arguments: arguments.options.clone() })?;
    for warning in warnings.iter().chain(&injected.warnings) {
        let _ = io::stderr().write_all(console::own_line(LogFormat::Text, "warning", warning).as_bytes());
    }
    console::print(&injected.text)
}

/// An option that `watch` or `run` refuses would keep every pod from starting.
fn check_options(subcommand: &str, options: &[String]) -> Result<(), String> {
    if options.is_empty() {
        return Ok(());
    }
    let command: &[&str] = if subcommand == "run" { &["--", "true"] } else { &[] };
    let words = ["whykilled", subcommand].into_iter().chain(options.iter().map(String::as_str));
    let words: Vec<OsString> = words.chain(command.iter().copied()).map(OsString::from).collect();
    let refusal = |why: &str| format!("what follows -- must be options of `whykilled {subcommand}`: {why}");
    let matches = cli::matches::<Cli>(&words).map_err(|error| {
        let message = error.to_string();
        refusal(message.lines().next().and_then(|line| line.strip_prefix("error: ")).unwrap_or("it would not start"))
    })?;
    let Some((_, matches)) = matches.subcommand() else { return Ok(()) };
    for id in
        matches.ids().map(clap::Id::as_str).filter(|id| matches.value_source(id) == Some(ValueSource::CommandLine))
    {
        match id {
            "listen" | "state_dir" => return Err(format!("inject sets --{} itself", id.replace('_', "-"))),
            "command" if matches.get_raw(id).is_some_and(|words| words.len() > 1) => {
                return Err(refusal("put paths before it"));
            }
            _ => {}
        }
    }
    Ok(())
}

/// The files that `kubectl apply -f FOLDER` would read, in its order.
fn files_in(folder: &Path, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>, String> {
    let listed = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(|error| format!("cannot read {}: {error}", folder.display()))?;
    paths.sort();
    let (folders, mut files): (Vec<PathBuf>, Vec<PathBuf>) = paths.into_iter().partition(|path| path.is_dir());
    files.retain(|file| file.extension().is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|it| ending == *it)));
    if files.is_empty() {
        return Err(format!("{} has no .yaml, .yml or .json file. Folders in it are not read", folder.display()));
    }
    let is_shown = |path: &&PathBuf| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."));
    let unread = folders.iter().filter(is_shown);
    warnings.extend(unread.map(|folder| format!("the folder {} is not read unless it is named", folder.display())));
    Ok(files)
}

fn read(path: &Path) -> Result<(String, Vec<u8>), String> {
    let mut bytes = Vec::new();
    let (name, done) = match path.to_str() {
        Some("-") => ("stdin".to_owned(), io::stdin().read_to_end(&mut bytes)),
        _ => (path.display().to_string(), std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))),
    };
    done.map_err(|error| format!("cannot read {name}: {error}"))?;
    Ok((name, bytes))
}
