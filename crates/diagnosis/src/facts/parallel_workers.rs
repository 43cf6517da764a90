//! Many processes of one kind that filled the memory together.

use super::Facts;
use crate::evidence::{Holder, Process};
use crate::tools::{Kind, Tool};

impl<'a> Facts<'a> {
    /// The processes of one name that held most of the memory at the end, if there were several.
    pub fn crowd(&self, victim: Option<&Process>) -> Option<&'a Holder> {
        let holders = &self.evidence.memory.at_end;
        let total = holders.iter().fold(0u64, |total, holder| total.saturating_add(holder.bytes));
        let crowd = holders.first().filter(|holder| holder.count > 1 && holder.bytes >= total / 2)?;
        // One giant among small namesakes is no crowd, nor among paused ones that together hold less than it does.
        let paused_bytes = self.evidence.fit.as_ref().map_or(0, |fit| fit.paused_at_stop_bytes);
        let giant_bytes = (crowd.bytes.saturating_sub(paused_bytes) / 4 * 3).max(crowd.bytes / 2);
        let is_giant = victim.and_then(|victim| victim.held_bytes).is_some_and(|held| held > giant_bytes);
        (!is_giant).then_some(crowd)
    }

    /// That crowd, if it is of workers that could have taken turns.
    pub fn workers(&self, victim: Option<&Process>) -> Option<&'a Holder> {
        self.crowd(victim).filter(|crowd| match Tool::kind_of(&crowd.name) {
            Some(Kind::Provider) => false,
            Some(Kind::Compiler) => true,
            // Two of a name are often a program and the one that it waits for.
            _ => crowd.count > 2 || !self.has_parent_and_child(&crowd.name),
        })
    }

    fn has_parent_and_child(&self, name: &str) -> bool {
        let evidence = self.evidence;
        let parent = |child: &&'a Process| evidence.process(child.parent_pid?);
        let mut namesakes = evidence.processes.iter().filter(|process| process.name.as_str() == name);
        // The bound guards against a loop in stored evidence.
        namesakes.any(|process| {
            std::iter::successors(parent(&process), parent).take(32).any(|above| above.name.as_str() == name)
        })
    }
}
