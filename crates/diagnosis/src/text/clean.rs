//! Removes what a terminal would act on rather than show.

use std::iter::Peekable;
use std::str::Chars;

/// Drops escape sequences and control characters, keeping newlines and tabs.
///
/// A carriage return starts its line again, as on a terminal, so a progress bar leaves its last state.
pub fn strip_controls(raw: &str) -> String {
    let mut clean = String::with_capacity(raw.len());
    let mut line_start = 0;
    let mut returned = false;
    let mut chars = raw.chars().peekable();
    while let Some(character) = chars.next() {
        match character {
            '\n' => {
                clean.push('\n');
                line_start = clean.len();
                returned = false;
            }
            '\r' => returned = true,
            '\x1b' => skip_escape(&mut chars),
            '\u{9b}' => skip_parameters(&mut chars),
            _ if character != '\t' && (character.is_control() || is_invisible(character)) => {}
            _ => {
                if std::mem::take(&mut returned) {
                    clean.truncate(line_start);
                }
                clean.push(character);
            }
        }
    }
    clean
}

/// Characters that reorder or break the text around them.
fn is_invisible(character: char) -> bool {
    matches!(character, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

fn skip_escape(chars: &mut Peekable<Chars<'_>>) {
    match chars.next_if(char::is_ascii_graphic) {
        Some('[') => skip_parameters(chars),
        // A string for the terminal, such as a title. One that is never closed ends with its line.
        Some(']' | 'P' | 'X' | '^' | '_') => {
            while chars.next_if(|next| !matches!(next, '\x07' | '\x1b' | '\n')).is_some() {}
        }
        Some('(' | ')' | '#' | '%') => drop(chars.next_if(char::is_ascii_graphic)),
        _ => {}
    }
}

fn skip_parameters(chars: &mut Peekable<Chars<'_>>) {
    while chars.next_if(|next| (' '..='?').contains(next)).is_some() {}
    chars.next_if(|next| ('@'..='~').contains(next));
}
