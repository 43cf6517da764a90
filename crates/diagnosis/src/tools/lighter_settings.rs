//! The settings that `--fit` gives a tool whose usual need is too high for the limit.
//!
//! Each was measured with the real tool. `docs/fit.md` has the figures.

use crate::evidence::LighterSetting;
use crate::text::file_name;
use crate::units::MIB;

struct Lighter {
    /// The programs that read it, or that start one which does.
    programs: &'static [&'static str],
    variable: &'static str,
    /// Its value, from the mebibytes that are free.
    value: fn(u64) -> String,
    /// With this much free, the tool does well as it is.
    unset_from_bytes: u64,
    /// The same under a cgroup's limit, if the tool sees that and adapts by itself.
    adapts_from_bytes: Option<u64>,
    /// Other variables, and parts of arguments, by which a user decides the same thing.
    rivals: &'static [&'static str],
    /// The files that can do so, where the variable would outweigh them, and a part of the key.
    files: &'static [&'static str],
    key: &'static str,
}

const TABLE: &[Lighter] = &[
    Lighter {
        programs: &["pip", "pulumi"],
        variable: "PIP_COMPILE",
        value: |_| "0".to_owned(),
        unset_from_bytes: 256 * MIB,
        adapts_from_bytes: None,
        rivals: &["PIP_NO_COMPILE", "--compile", "--no-compile", "--isolated"],
        files: &[
            "$PIP_CONFIG_FILE",
            "$VIRTUAL_ENV/pip.conf",
            "$XDG_CONFIG_HOME/pip/pip.conf",
            "$HOME/.config/pip/pip.conf",
            "$HOME/.pip/pip.conf",
            "/etc/xdg/pip/pip.conf",
            "/etc/pip.conf",
        ],
        key: "compile",
    },
    Lighter {
        programs: &["uv", "uvx"],
        variable: "UV_CONCURRENT_DOWNLOADS",
        value: |_| "4".to_owned(),
        unset_from_bytes: 144 * MIB,
        adapts_from_bytes: None,
        rivals: &["--config-file", "UV_CONFIG_FILE"],
        files: &[
            "uv.toml",
            "pyproject.toml",
            "$XDG_CONFIG_HOME/uv/uv.toml",
            "$HOME/.config/uv/uv.toml",
            "/etc/uv/uv.toml",
        ],
        key: "concurrent-downloads",
    },
    Lighter {
        programs: &["node", "nodejs", "npm", "npx", "yarn", "pnpm"],
        variable: "NODE_OPTIONS",
        value: |free| format!("--max-old-space-size={}", free.saturating_sub(64).max(free / 2)),
        unset_from_bytes: 1024 * MIB,
        // In a cgroup Node takes half of the limit, but never less than 256 MiB.
        adapts_from_bytes: Some(320 * MIB),
        rivals: &["--max-old-space-size", "--max_old_space_size", "--max-heap-size"],
        files: &[],
        key: "",
    },
    Lighter {
        programs: &["terraform", "tofu"],
        variable: "GOMEMLIMIT",
        value: |free| format!("{}MiB", free * 17 / 20),
        unset_from_bytes: 1024 * MIB,
        adapts_from_bytes: None,
        rivals: &["GOGC"],
        files: &[],
        key: "",
    },
];

/// What the command would be started with.
pub trait Surroundings {
    /// The value of a variable. One that the user has removed on purpose counts as set.
    fn variable(&self, name: &str) -> Option<String>;
    /// The start of a file. A relative path is in the command's directory.
    fn file(&self, path: &str) -> Option<String>;
}

/// The limit that a command starts under.
#[derive(Clone, Copy)]
pub struct Room {
    /// The limit.
    pub limit_bytes: u64,
    /// What others have taken of it.
    pub used_bytes: u64,
    /// Whether it is a cgroup's, which a program can see.
    pub is_cgroups: bool,
}

/// The settings for a command of these words.
pub fn lighter_settings(words: &[String], room: Room, around: &dyn Surroundings) -> Vec<LighterSetting> {
    // The script of `sh -c` is one word.
    let is_break = |character: char| character.is_whitespace() || ";&|()`'\"".contains(character);
    let words: Vec<&str> = words.iter().flat_map(|word| word.split(is_break)).collect();
    let free_bytes = room.limit_bytes.saturating_sub(room.used_bytes);
    let setting = |lighter: &Lighter| {
        let enough_bytes = lighter.adapts_from_bytes.filter(|_| room.is_cgroups).unwrap_or(lighter.unset_from_bytes);
        let is_short = (16 * MIB..enough_bytes).contains(&free_bytes);
        (is_short && lighter.is_named_in(&words) && !lighter.is_decided(&words, around)).then(|| LighterSetting {
            name: lighter.variable.into(),
            value: (lighter.value)(free_bytes / MIB).into(),
            unset_from_bytes: enough_bytes.saturating_add(room.used_bytes),
        })
    };
    TABLE.iter().filter_map(setting).collect()
}

impl Lighter {
    fn is_named_in(&self, words: &[&str]) -> bool {
        let bare = |word| file_name(word).trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
        words.iter().any(|word| self.programs.contains(&bare(word)))
    }

    fn is_decided(&self, words: &[&str], around: &dyn Surroundings) -> bool {
        let is_given = |name: &&str| around.variable(name).is_some() || words.iter().any(|word| word.starts_with(name));
        let expanded = |path: &&str| match path.strip_prefix('$') {
            Some(rest) => {
                let (name, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                around.variable(name).map(|start| start + rest)
            }
            None => Some((*path).to_owned()),
        };
        let sets_key = |line: &str| {
            line.split_once(['=', ':']).is_some_and(|(key, _)| key.contains(self.key) && !key.contains(['#', ';']))
        };
        let mut texts = self.files.iter().filter_map(expanded).filter_map(|path| around.file(&path));
        self.rivals.iter().chain([&self.variable]).any(is_given) || texts.any(|text| text.lines().any(sets_key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Variables and files, by name.
    impl<const N: usize> Surroundings for [(&str, &str); N] {
        fn variable(&self, name: &str) -> Option<String> {
            self.iter().find(|(known, _)| *known == name).map(|(_, text)| (*text).to_owned())
        }

        fn file(&self, path: &str) -> Option<String> {
            self.variable(path)
        }
    }

    fn chosen(command: &str, mebibytes: u64, around: &dyn Surroundings) -> String {
        let settings = lighter_settings(
            &[command.to_owned()],
            Room { limit_bytes: mebibytes * MIB, used_bytes: 0, is_cgroups: true },
            around,
        );
        settings.iter().map(|each| format!("{}={}", each.name, each.value)).collect::<Vec<String>>().join(" ")
    }

    #[test]
    fn only_a_tool_that_is_named_and_short_of_room_gets_its_setting() {
        for (command, mebibytes, expected) in [
            ("pip install x", 128, "PIP_COMPILE=0"),
            ("python3 -m pip install x", 255, "PIP_COMPILE=0"),
            ("cd app&&venv/bin/pip3.12 install x", 128, "PIP_COMPILE=0"),
            ("pip install x", 256, ""),
            ("make pipeline", 128, ""),
            ("npm ci", 100, "NODE_OPTIONS=--max-old-space-size=50"),
            ("npm ci", 200, "NODE_OPTIONS=--max-old-space-size=136"),
            ("npm ci", 512, ""),
            ("tofu plan", 400, "GOMEMLIMIT=340MiB"),
            ("tofu plan", 4, ""),
        ] {
            assert_eq!(chosen(command, mebibytes, &[]), expected, "{command} in {mebibytes}");
        }
    }

    #[test]
    fn what_the_user_has_decided_in_any_way_is_left_alone() {
        assert_eq!(chosen("pip install --compile x", 128, &[]), "");
        assert_eq!(chosen("PIP_COMPILE=1 pip install x", 128, &[]), "");
        assert_eq!(chosen("pip install x", 128, &[("PIP_NO_COMPILE", "1")]), "");
        assert_eq!(chosen("npm ci", 128, &[("NODE_OPTIONS", "--no-warnings")]), "");
        assert_eq!(chosen("tofu plan", 128, &[("GOGC", "off")]), "");
        let with_file = |text| chosen("pip install x", 128, &[("HOME", "/h"), ("/h/.pip/pip.conf", text)]);
        assert_eq!(with_file("[install]\ncompile = yes"), "");
        assert_eq!(with_file("[install]\n# compile = yes\nindex-url = http://localhost/compile"), "PIP_COMPILE=0");
    }
}
