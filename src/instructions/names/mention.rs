//! Finding the names in a Markdown text that may refer to something in the repository.
//!
//! This is generous: `and/or` passes for a path here. History is what tells a reference from a lookalike.

use std::ops::Range;

use super::name::{NameKind, ReferenceName};
use super::symbols::MIN_SYMBOL_BYTES;
use super::{tasks, unspaced, wording};
use crate::domain::paths;
use crate::domain::words::is_word_char;
use crate::instructions::markdown::{BlockKind, Markdown, TextBlock, offset_in};
use crate::instructions::scope;

const MAX_BYTES: usize = 300;
const SHELLS: [&str; 12] =
    ["", "sh", "bash", "zsh", "fish", "shell", "console", "terminal", "powershell", "pwsh", "ps1", "cmd"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mention {
    pub name: ReferenceName,
    pub bytes: Range<usize>,
    /// Whether the thing should exist: its sentence does not say that it is gone, forbidden or yet to be made.
    pub is_expected: bool,
}

/// Returns every name in a document, in the order of the text.
pub fn mentions(document: &Markdown<'_>) -> Vec<Mention> {
    let mut scanner = MentionScanner { document, found: Vec::new() };
    // A scoped rule file is never loaded again once the folder that its glob starts in is gone.
    for start in scope::globs(document.source).into_iter().map(scope::fixed_start).filter(|start| is_path(start)) {
        scanner.add(NameKind::Path, start);
    }
    for link in &document.links {
        scanner.link(&document.source[link.destination.clone()]);
    }
    for block in &document.blocks {
        for sentence in document.sentences(block) {
            let first = scanner.found.len();
            scanner.sentence(block, sentence.clone());
            for mention in scanner.found[first..].iter_mut().filter(|mention| mention.name.kind != NameKind::Import) {
                let before = document.source.get(sentence.start..mention.bytes.start).unwrap_or_default();
                let after = document.source.get(mention.bytes.end..sentence.end).unwrap_or_default();
                mention.is_expected &= wording::expects(before, after);
            }
        }
    }
    scanner.found.sort_by_key(|mention| (mention.bytes.start, mention.bytes.end));
    scanner.found
}

struct MentionScanner<'d, 'a> {
    document: &'d Markdown<'a>,
    found: Vec<Mention>,
}

impl<'a> MentionScanner<'_, 'a> {
    /// Records a mention. `text` must be a slice of the document.
    fn add(&mut self, kind: NameKind, text: &'a str) {
        if text.is_empty() || text.len() > MAX_BYTES {
            return;
        }
        let start = offset_in(self.document.source, text);
        let name = ReferenceName { kind, text: text.into() };
        self.found.push(Mention { name, bytes: start..start + text.len(), is_expected: true });
    }

    fn link(&mut self, destination: &'a str) {
        if destination.starts_with("//") || destination.contains([':', '{', '$', '<', '*']) {
            return;
        }
        let path = destination.split(['#', '?']).next().unwrap_or_default();
        self.add(NameKind::Link, path);
        if destination[path.len()..].starts_with('#') && (path.is_empty() || path.ends_with(".md")) {
            self.add(NameKind::Anchor, destination);
        }
    }

    fn sentence(&mut self, block: &TextBlock, bytes: Range<usize>) {
        let document = self.document;
        let text = &document.source[bytes.clone()];
        // The names in a diagram of folders are relative to the lines above them.
        if text.contains(['├', '└', '│']) || text.contains("|--") {
            return;
        }
        if let BlockKind::Code(language) = &block.kind {
            if SHELLS.contains(&language.as_str()) && (!language.is_empty() || is_command(text)) {
                self.command(text);
            }
            return;
        }
        let first = document.code_spans.partition_point(|span| span.start < bytes.start);
        let mut prose_from = bytes.start;
        for span in document.code_spans[first..].iter().take_while(|span| span.end <= bytes.end) {
            self.prose(&document.source[prose_from..span.start]);
            self.code(document.source[span.clone()].trim_matches('`').trim());
            prose_from = span.end;
        }
        self.prose(&document.source[prose_from..bytes.end]);
    }

    fn prose(&mut self, text: &'a str) {
        let words = text.split_whitespace().map(|word| word.split("](").next().unwrap_or_default());
        // What follows a comma in a URL is no path of the repository.
        for word in words.filter(|word| !word.contains("://")).flat_map(unspaced::parts) {
            let word = word.trim_start_matches(['(', '[', '*', '"', '\'']);
            let word = word.trim_end_matches([')', ']', '*', '"', '\'', '.', ',', ';', ':', '!', '?']);
            match word.strip_prefix('@') {
                Some(path) if is_path(path) || path == "README" => self.add(NameKind::Import, path),
                // In running text, "Node.js" is a name and "client/server" a phrase.
                None if word.contains('/') && (word.contains('.') || word.ends_with('/')) => self.path(word),
                None if word.ends_with(".md") => self.path(word),
                _ => {}
            }
        }
    }

    fn code(&mut self, code: &'a str) {
        let has_spaces = code.contains(char::is_whitespace);
        if has_spaces {
            self.command(code);
        }
        if !has_spaces || (code.contains('/') && !code.contains(" -") && has_extension(code)) {
            self.path(code);
        }
        // The rest looks for symbols in a chain such as `Cart.add_item(x)`.
        let (chain, is_called) = code.split_once('(').map_or((code, false), |(chain, _)| (chain, true));
        let chain = chain.trim_start_matches(['@', '<']).trim_end_matches(['>', '/', ' ', '!', '?']);
        if chain.chars().all(|c| is_word_char(c) || matches!(c, '.' | ':' | '#')) {
            let is_file = !is_called && has_extension(chain);
            for word in chain.split(['.', ':', '#']).filter(|word| word.len() >= MIN_SYMBOL_BYTES && !is_file) {
                if is_called || word.contains(|c: char| c.is_uppercase() || c == '_') {
                    self.add(NameKind::Symbol, word);
                }
            }
        }
    }

    fn command(&mut self, line: &'a str) {
        let line = line.split(" #").next().filter(|line| !line.starts_with('#')).unwrap_or_default();
        for command in line.split(['&', '|', ';']) {
            let words: Vec<&str> = command.split_whitespace().skip_while(|word| matches!(*word, "$" | ">")).collect();
            if let Some((kind, first, last)) = tasks::invoked(&words) {
                self.add(kind, &line[offset_in(line, words[first])..offset_in(line, words[last]) + words[last].len()]);
            }
            for word in &words[..wording::inputs(&words)] {
                self.path(word.rsplit('=').next().unwrap_or_default().trim_matches(['"', '\'']));
            }
        }
    }

    fn path(&mut self, word: &'a str) {
        // A place in the file may follow the path, as in `a.py:12`, `a.py::test_b` and `a.md#usage`.
        let path = word.split([':', '#']).next().unwrap_or_default();
        // A glob may match nothing yet, but it expects the folder that it starts in.
        let path = path.split_once('*').map_or(path, |(fixed, _)| &fixed[..fixed.rfind('/').map_or(0, |at| at + 1)]);
        if is_path(path) && !word.contains("://") && !path.starts_with('/') {
            self.add(NameKind::Path, path);
        }
    }
}

fn is_path(word: &str) -> bool {
    word.contains(char::is_alphabetic)
        && !word.starts_with('-')
        && word.chars().all(|c| is_word_char(c) || "/\\.-+[]() ".contains(c))
        && (word.contains(['/', '\\']) || word.starts_with('.') || has_extension(word) || word.ends_with("file"))
}

fn has_extension(word: &str) -> bool {
    let extension = paths::extension(word);
    (1..=7).contains(&extension.len()) && extension.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
}

/// Tells a command from a line of a directory diagram or of code, in a block that names no language.
fn is_command(line: &str) -> bool {
    let mut words = line.split(" #").next().unwrap_or_default().split_whitespace();
    let first = words.next().unwrap_or_default();
    let second = words.next();
    let is_program = first.starts_with(char::is_lowercase) && first.chars().all(|c| c.is_alphanumeric() || c == '-');
    first == "$" || (first.starts_with("./") && !first.ends_with('/')) || (is_program && second.is_some())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn expected(source: &str) -> Vec<String> {
        let found = mentions(&Markdown::parse(source)).into_iter().filter(|mention| mention.is_expected);
        found.map(|mention| format!("{} {}", mention.name.kind, &source[mention.bytes])).collect()
    }

    #[test]
    fn each_kind_is_found() {
        assert_eq!(
            expected("See (src/a.rs), `b.py:12` and @docs/c.md."),
            ["path src/a.rs", "path b.py", "import docs/c.md"]
        );
        assert_eq!(expected("[a](g.md#set-up) [b](https://x.org/y.md)"), ["link g.md", "anchor g.md#set-up"]);
        assert_eq!(expected("Add `web/app/**/page.tsx`."), ["path web/app/"]);
        assert_eq!(expected("Call `Cart.add_item(x)`, not `plain`."), ["symbol Cart", "symbol add_item"]);
        assert_eq!(
            expected("```sh\n$ CI=1 npm run test:e2e && make -j4 lint\n./go.sh in.txt > out.txt # x.md\n```"),
            ["script npm run test:e2e", "make-target make -j4 lint", "path ./go.sh", "path in.txt"]
        );
    }

    #[test]
    fn a_path_needs_no_spaces_round_it() {
        assert_eq!(
            expected("詳細はdocs/a.mdを、設定は.github/b.ymlを参照。"),
            ["path docs/a.md", "path .github/b.yml"]
        );
        assert_eq!(expected("代码放在src/api/下，见（docs/指南.md）。"), ["path src/api/", "path docs/指南.md"]);
        assert_eq!(expected("Read a/b.md,a/c.md—then 설계.md를"), ["path a/b.md", "path a/c.md", "path 설계.md"]);
    }

    #[test]
    fn the_globs_of_a_rule_file_expect_their_folders() {
        assert_eq!(expected("---\nglobs: api/**/*.ts,*.md,!gen/**,a/b.ts\n---\n"), ["path api/", "path a/b.ts"]);
    }

    #[test]
    fn harmless_forms_are_not() {
        for source in [
            "Never create `src/utils.ts`.",
            "Do not add a `setup.py` file.",
            "`old/api.py` was removed in 2.0.",
            "The report is written to `out/report.json`.",
            "Read `notes/local.md` if it exists.",
            "Name it `src/<name>.test.ts` or `*.bats`, and/or mail a@example.com with @Decorator.",
            "```\nsrc/\n├── a.ts\n  lib/b.ts  # helpers\n```",
            "```python\nopen('data/a.csv')\n```",
            "<!-- `a/b.py` -->",
        ] {
            assert_eq!(expected(source), [""; 0], "{source}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn any_text_gives_mentions_that_are_in_it(
            source in r"(`|```sh\n|\n|\r\n| |\[|\]\(|\]: |\)|<|>|<A>\n|---\n|\||#|@|\.|/|é|a\.md|make x|npm run|- |&&|\\|\PC){0,40}"
        ) {
            for mention in mentions(&Markdown::parse(&source)) {
                prop_assert_eq!(source.get(mention.bytes), Some(mention.name.text.as_str()));
                prop_assert!(mention.name.candidates("a/b.md").iter().all(|path| !path.split('/').any(|part| part == "..")));
            }
        }
    }
}
