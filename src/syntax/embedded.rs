//! Finding the code in files that also hold markup: Vue, Svelte and Astro components, and PHP.
//!
//! The markup is overwritten with spaces, so every line number and byte offset in the code is also right for the file.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::domain::{Language, Text, paths};

/// The code of a file, with spaces in place of its markup.
pub(super) struct EmbeddedCode {
    pub text: Text,
    /// Whether a script block says that it is written in JSX or TSX.
    pub has_jsx: bool,
}

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Whether a file is a component, whose script blocks count as TypeScript.
pub(super) fn is_component(path: &str) -> bool {
    matches!(paths::extension(path), "vue" | "svelte" | "astro")
}

/// Returns `None` for a file that is all code. So is an excerpt that has no tags at all, such as a case's example.
pub(super) fn code_in(path: &str, text: &Text) -> Option<EmbeddedCode> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| compile(r"(?m)^[ \t]*<[A-Za-z!/]|</[A-Za-z]"));
    let source = text.as_str();
    let is_php = Language::of(path) == Language::Php;
    let mut has_jsx = false;
    let mut blocks = Vec::new();
    if is_php {
        blocks = php_blocks(source);
    } else if is_component(path) {
        let mut markup_start = 0;
        if paths::extension(path) == "astro"
            && let Some(frontmatter) = frontmatter(source)
        {
            markup_start = frontmatter.end;
            blocks.push(frontmatter);
        }
        for script in scripts(source, markup_start) {
            has_jsx |= script.is_jsx;
            blocks.push(script.bytes);
        }
    } else {
        return None;
    }
    if blocks.is_empty() && !TAG.is_match(source) {
        return None;
    }
    let mut code: Vec<u8> = source.bytes().map(|byte| if byte == b'\n' { byte } else { b' ' }).collect();
    for block in blocks {
        code[block.clone()].copy_from_slice(source[block.clone()].as_bytes());
        // PHP's closing tag also ends a statement.
        if is_php && block.end < code.len() {
            code[block.end] = b';';
        }
    }
    // Decoding fails only for what is too large or binary, and the code is no larger than the text that it came from.
    Some(EmbeddedCode { text: Text::decode(code).unwrap_or_default(), has_jsx })
}

/// The bytes between the two `---` lines at the top of an Astro file.
fn frontmatter(source: &str) -> Option<Range<usize>> {
    static FRONTMATTER: LazyLock<Regex> = LazyLock::new(|| compile(r"(?ms)\A\s*---[ \t\r]*\n(.*?)^---"));
    Some(FRONTMATTER.captures(source)?.get(1)?.range())
}

struct Script {
    bytes: Range<usize>,
    is_jsx: bool,
}

/// The contents of the `<script>` elements from an offset on. Those that hold data or are commented out are left out.
fn scripts(source: &str, mut at: usize) -> Vec<Script> {
    // An attribute's value may hold a `>`, as in `generic="T extends Row<string>"`.
    static OPENING: LazyLock<Regex> =
        LazyLock::new(|| compile(r#"(?s)<!--.*?-->|<script(\s(?:"[^"]*"|'[^']*'|\{[^}]*\}|[^>"'])*|)>"#));
    static KIND: LazyLock<Regex> = LazyLock::new(|| compile(r#"\s(?:lang|type)\s*=\s*["']?(?:\w+/)?([\w+-]+)"#));
    let mut scripts = Vec::new();
    while let Some(opening) = OPENING.captures_at(source, at) {
        at = opening.get_match().end();
        let Some(attributes) = opening.get(1).map(|attributes| attributes.as_str()) else { continue };
        if attributes.ends_with('/') {
            continue;
        }
        let end = source[at..].find("</script").map_or(source.len(), |length| at + length);
        let kind = KIND.captures(attributes).and_then(|kind| kind.get(1)).map_or("js", |kind| kind.as_str());
        let is_jsx = matches!(kind, "jsx" | "tsx");
        if is_jsx || matches!(kind, "js" | "ts" | "javascript" | "typescript" | "module") {
            scripts.push(Script { bytes: at..end, is_jsx });
        }
        at = end;
    }
    scripts
}

/// The bytes between each opening tag of PHP and its closing tag, or the end of the file.
fn php_blocks(source: &str) -> Vec<Range<usize>> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| compile(r"<\?(?:(?i-u:php\b)|=)"));
    let mut blocks = Vec::new();
    let mut at = 0;
    while let Some(opening) = OPENING.find_at(source, at) {
        at = php_closing_tag(source, opening.end()).unwrap_or(source.len());
        blocks.push(opening.end()..at);
    }
    blocks
}

/// The offset of the next `?>` that is not in a string or a block comment.
fn php_closing_tag(source: &str, mut at: usize) -> Option<usize> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let strings = r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|<<<[ \t]*["']?(?<label>[A-Za-z0-9_]+)"#;
        let comments = r"/\*.*?\*/|(?://|#)[^\n]*?(?:\?>|\n)";
        compile(&format!(r"(?s)\?>|#\[|{strings}|{comments}"))
    });
    // Most files never leave PHP.
    source[at..].find("?>")?;
    loop {
        let token = TOKEN.captures_at(source, at)?;
        at = token.get_match().end();
        if token[0].ends_with("?>") {
            return Some(at - "?>".len());
        }
        if let Some(label) = token.name("label") {
            at = heredoc_end(source, at, label.as_str())?;
        }
    }
}

/// The offset just past the label that closes a heredoc.
fn heredoc_end(source: &str, mut at: usize, label: &str) -> Option<usize> {
    for line in source[at..].split_inclusive('\n') {
        at += line.len();
        if let Some(rest) = line.trim_start().strip_prefix(label)
            && !rest.starts_with(crate::domain::words::is_word_char)
        {
            return Some(at - rest.len());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::words::one_line;

    fn code(path: &str, source: &str) -> Option<String> {
        code_in(path, &Text::decode(source.into()).unwrap()).map(|code| one_line(code.text.as_str()))
    }

    #[test]
    fn only_the_code_is_left() {
        for (path, source, expected) in [
            ("a.vue", "<template>é</template>\n<script setup generic=\"T extends A<B>\">a()</script>", "a()"),
            ("a.vue", "<!-- <script>a()</script> -->\n<script-editor>b()</script-editor>", ""),
            ("a.svelte", "<script module>a()</script>\n<script lang='ts'>b()</script><p>c()</p>", "a() b()"),
            ("a.svelte", "<script type=\"application/ld+json\">{}</script>", ""),
            ("a.astro", "---\na('<script>')\n---\n<script src=\"b\" /><p/><script>c()</script>", "a('<script>') c()"),
            ("a.php", "<p>Don't <?= $a ?></p><?php if ($b): ?>c()<?php endif;", "$a ; if ($b): ; endif;"),
            ("a.php", "<?php a('?>', \"\\\"?>\"); /* ?> */ b();", "a('?>', \"\\\"?>\"); /* ?> */ b();"),
            ("a.php", "<?php // it's over ?> a()", "// it's over ;"),
            ("a.php", "<?php a(<<<'X'\nit's ?>\n X) ?> b", "a(<<<'X' it's ?> X) ;"),
        ] {
            assert_eq!(code(path, source).as_deref(), Some(expected), "{source}");
        }
    }

    #[test]
    fn an_excerpt_without_tags_is_all_code() {
        assert_eq!(code("a.vue", "const a = ref<Row>(b < c);"), None);
        assert_eq!(code("a.php", "var_dump($a);"), None);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn lines_and_offsets_are_kept(
            source in r#"(<script|</script>|<!--|-->|---|<\?php|\?>|<<<A|[A>'"\\/*#é \n]){0,20}"#,
            path in r"a\.(vue|astro|php)",
        ) {
            let text = Text::decode(source.into()).unwrap();
            if let Some(code) = code_in(&path, &text) {
                let offsets = |text: &Text| Vec::from_iter((0..=text.line_count()).map(|line| text.offset(line)));
                prop_assert_eq!(offsets(&code.text), offsets(&text));
            }
        }
    }
}
