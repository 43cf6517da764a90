//! Reads a page of the manual.

use crate::repository;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// A piece of a page, with the line on which it starts.
pub struct Located {
    /// Counted from 1.
    pub line: usize,
    /// Without its markup.
    pub text: String,
}

/// A block of code.
#[derive(Clone)]
pub struct Block {
    /// The line of its opening fence.
    pub line: usize,
    /// What follows that fence, such as `sh`.
    pub language: String,
    /// What is between the fences.
    pub text: String,
}

/// The parts of a Markdown file that the tests look at.
#[derive(Default)]
pub struct Page {
    /// Relative to the repository.
    pub path: String,
    /// Its blocks of code, in order.
    pub blocks: Vec<Block>,
    /// What it has between backticks.
    pub inline_code: Vec<Located>,
    /// The destinations of its links and images.
    pub links: Vec<Located>,
    /// Its headings, without their markup.
    pub headings: Vec<String>,
}

impl Page {
    /// Reads a file of the repository.
    pub fn read(path: &str) -> Page {
        let source = std::fs::read_to_string(repository().join(path)).unwrap_or_else(|error| panic!("{path}: {error}"));
        Page::parse(path, &source)
    }

    /// Takes `source` for the content of `path`.
    pub fn parse(path: &str, source: &str) -> Page {
        let mut page = Page { path: path.to_owned(), ..Page::default() };
        // The text since the last block or heading began.
        let mut text = String::new();
        for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
            let line = source[..range.start].matches('\n').count() + 1;
            match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    let language =
                        if let CodeBlockKind::Fenced(name) = kind { name.to_string() } else { String::new() };
                    page.blocks.push(Block { line, language, text: String::new() });
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().text = text.clone(),
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(Located { line, text: dest_url.to_string() });
                }
                Event::Code(code) => {
                    text += &code;
                    page.inline_code.push(Located { line, text: code.to_string() });
                }
                Event::Text(more) => text += &more,
                _ => {}
            }
        }
        page
    }

    /// The one block whose commands are `words`, or else contain them.
    pub fn block_with(&self, words: &str) -> Result<&Block, String> {
        let mut found: Vec<&Block> = self.blocks.iter().filter(|block| block.commands().contains(words)).collect();
        if found.iter().any(|block| block.commands().trim_end() == words) {
            found.retain(|block| block.commands().trim_end() == words);
        }
        match found[..] {
            [block] => Ok(block),
            _ => Err(format!("{} has {} blocks of commands with {words:?}, not one", self.path, found.len())),
        }
    }
}

impl Block {
    /// What a reader types. It is empty unless this is a `sh` or a `console` block.
    pub fn commands(&self) -> String {
        self.commands_and_output().0
    }

    /// In a `console` block, a command starts with `$ `, and goes on after a line that ends in `\`, `|` or `&&`.
    pub fn commands_and_output(&self) -> (String, String) {
        let (mut commands, mut output) = (String::new(), String::new());
        match self.language.as_str() {
            "sh" => commands.clone_from(&self.text),
            "console" => {
                for line in self.text.split_inclusive('\n') {
                    let goes_on = ["\\\n", "|\n", "&&\n"].iter().any(|end| commands.ends_with(end));
                    match line.strip_prefix("$ ").or(goes_on.then_some(line)) {
                        Some(command) => commands += command,
                        None => output += line,
                    }
                }
            }
            _ => {}
        }
        (commands, output)
    }
}
