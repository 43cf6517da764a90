//! Which runs are of the same job.

use crate::evidence::Evidence;
use crate::text::{CommandLine, file_name};

const TEMPORARY_DIRECTORIES: &[&str] = &["/tmp", "/var/tmp", "/dev/shm"];

/// The command without what changes from one run to the next. If in doubt two runs are taken for one job, since a
/// size then covers both.
pub(super) fn command_of(evidence: &Evidence) -> CommandLine {
    let own = evidence.root().and_then(|root| root.settings.tmpdir.as_deref()).map(|path| path.trim_end_matches('/'));
    let own = own.filter(|path| path.len() > 1);
    let steady = |word: &str| {
        let word = own.map_or_else(|| word.to_owned(), |own| word.replace(&format!("{own}/"), "/tmp/"));
        without_ids(&TEMPORARY_DIRECTORIES.iter().fold(word, |word, directory| without_names_in(directory, &word)))
    };
    let mut words = evidence.command.words();
    let program = words.next().map(|program| steady(file_name(program)));
    // Taking turns changes the peak as much as another number of jobs does.
    let fitted = ["whykilled", "--fit", "--"].into_iter().filter(|_| evidence.fit.is_some()).map(str::to_owned);
    CommandLine::new(fitted.chain(program).chain(words.map(steady)))
}

/// Masks what stands directly in a temporary directory, but for a file that a person named.
fn without_names_in(directory: &str, word: &str) -> String {
    let directory = format!("{directory}/");
    let mut parts = word.split(&directory);
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |masked, part| {
        let (name, rest) = part.split_at(part.find(|each| "/ ,:;\"'".contains(each)).unwrap_or(part.len()));
        let is_plain = name.chars().all(|each| each.is_ascii_lowercase() || "._-".contains(each));
        let is_chosen = is_plain && name.contains('.') && !name.contains("tmp") && !rest.starts_with('/');
        format!("{masked}{directory}{}{rest}", if is_chosen { name } else { "*" })
    })
}

/// Masks hashes, UUIDs, dates and build numbers.
fn without_ids(word: &str) -> String {
    let is_id = |part: &str| {
        let digits = part.chars().filter(char::is_ascii_digit).count();
        part.len() >= 7 && digits > 0 && part.chars().all(|each| each.is_ascii_hexdigit() || each == '-')
    };
    let masked = |piece: &str| {
        let name = piece.trim_end_matches(|each: char| !each.is_ascii_alphanumeric());
        // An id may follow a name, as in `build-4f2a91c`.
        let mut starts = std::iter::once(0).chain(name.match_indices('-').map(|(at, _)| at + 1));
        match starts.find(|start| is_id(&name[*start..])) {
            Some(start) => format!("{}*{}", &name[..start], &piece[name.len()..]),
            None => piece.to_owned(),
        }
    };
    word.split_inclusive(|each: char| !each.is_ascii_alphanumeric() && each != '-').map(masked).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_of_one_job_if_only_temporary_names_and_ids_differ() {
        let job = |command: &str| {
            command_of(&Evidence { command: CommandLine::new(command.split(' ')), ..Evidence::default() })
        };
        for (one, other, is_same) in [
            ("pip install -r /tmp/tmpab_x/r.txt", "/venv/bin/pip install -r /tmp/tmpq81z/r.txt", true),
            ("tofu plan -out=/tmp/tmp.Xa81bQ", "tofu plan -out=/tmp/tmp.ppqrst", true),
            ("build out/app-4f2a91c.tar", "build out/app-77e01bd.tar", true),
            ("load --id=0b9e6c1e-3f0a-4c57-9d2e-5a7c1f0e8b44", "load --id=7d1f2a90-aaaa-4c57-9d2e-000c1f0e8b11", true),
            ("export 2026-01-05", "export 2026-01-06", true),
            ("python /tmp/train.py", "python /tmp/serve.py", false),
            ("python /tmp/a1/train.py", "python /tmp/a1/serve.py", false),
            ("tofu plan", "tofu apply", false),
            ("make -j2", "make -j16", false),
            ("pip install größe", "pip install 日本-語", false),
        ] {
            assert_eq!(job(one) == job(other), is_same, "{one} and {other}");
        }
        let fitted =
            Evidence { command: CommandLine::new(["make"]), fit: Some(Default::default()), ..Evidence::default() };
        assert_eq!(command_of(&fitted).to_string(), "whykilled --fit -- make");
    }
}
