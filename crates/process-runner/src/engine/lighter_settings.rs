//! Shows the choice of lighter settings what the command would be started with.

use super::Invocation;
use std::io::Read;
use whykilled_diagnosis::evidence::LighterSetting;
use whykilled_diagnosis::tools::{Room, Surroundings, lighter_settings};

const MOST_FILE_BYTES: u64 = 256 * 1024;

impl Invocation {
    pub(super) fn lighter_settings(&self, room: Room) -> Vec<LighterSetting> {
        let words: Vec<String> = self.words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        lighter_settings(&words, room, self)
    }
}

impl Surroundings for Invocation {
    fn variable(&self, name: &str) -> Option<String> {
        let own = self.variables.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone());
        let removed = || self.removed_variables.iter().any(|removed| removed == name).then(Default::default);
        Some(own.or_else(removed).or_else(|| std::env::var_os(name))?.to_string_lossy().into_owned())
    }

    fn file(&self, path: &str) -> Option<String> {
        // Opening a FIFO would wait for a writer.
        let path = Some(self.directory.join(path)).filter(|path| path.is_file())?;
        let mut bytes = Vec::new();
        std::fs::File::open(path).ok()?.take(MOST_FILE_BYTES).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}
