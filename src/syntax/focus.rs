//! Blanking the statements that have nothing to do with the lines of interest.
//!
//! Parsing costs far more than anything else done to a file, and most questions are about a few of its lines. What is on
//! a line depends only on the statements around it, so the rest need not be parsed.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::brackets::{self, Start};
use crate::domain::words::is_word_char;
use crate::domain::{Language, Text};

/// Words that go on with the statement before them.
const CONTINUATIONS: &[&str] =
    &["else", "elif", "except", "catch", "finally", "while", "case", "default", "as", "from", "satisfies"];

/// A line with code at its start.
struct Line<'a> {
    number: u32,
    start: Start,
    indent: usize,
    code: &'a str,
    /// The line of code before it, or 0.
    follows: u32,
}

/// Whole statements, and the line of code before them.
struct Statement {
    lines: Range<u32>,
    follows: u32,
}

/// The text with its line numbers intact. `None` if there is little to gain, or it cannot be done safely.
/// `wanted` must be sorted.
pub fn on(language: Language, text: &Text, wanted: &[Range<u32>]) -> Option<Text> {
    let lines = code_lines(language, text)?;
    let mut statements = if language == Language::Python {
        indented(&lines, text.line_count())
    } else {
        braced(&lines, text.line_count())
    };
    // The statement after a wanted line stays too, since it decides where a comment belongs.
    statements.retain(|Statement { lines, follows }| {
        wanted.get(wanted.partition_point(|range| range.end <= *follows)).is_none_or(|range| range.start >= lines.end)
    });
    statements.sort_by_key(|statement| statement.lines.start);
    let (mut focused, mut next) = (String::new(), 0);
    for Statement { lines, .. } in statements {
        focused += text.span(next..lines.start);
        for line in next.max(lines.start)..lines.end {
            // The other half of a conditional directive may be outside the statement.
            if language == Language::CSharp && is_conditional(text.line(line)) {
                focused += text.line(line);
            }
            focused.push('\n');
        }
        next = next.max(lines.end);
    }
    focused += text.span(next..text.line_count());
    (focused.len() < text.as_str().len() * 4 / 5).then(|| Text::decode(focused.into_bytes()).ok())?
}

fn is_conditional(line: &str) -> bool {
    let directive = line.trim_ascii_start().strip_prefix('#');
    directive.is_some_and(|directive| ["if", "el", "endif"].iter().any(|word| directive.starts_with(word)))
}

fn code_lines(language: Language, text: &Text) -> Option<Vec<Line<'_>>> {
    let (mut lines, mut follows) = (Vec::new(), 0);
    for (number, start) in (0..text.line_count()).zip(brackets::starts(language, text)?) {
        let (Some(start), line) = (start, text.span(number..number + 1)) else { continue };
        let code = line.trim_ascii_start();
        let is_comment = match code.as_bytes() {
            [b'#', ..] => language != Language::Rust,
            start => matches!(start, [b'/', b'/' | b'*', ..]),
        };
        if !code.is_empty() && !is_comment {
            lines.push(Line { number, start, indent: line.len() - code.len(), code, follows });
            follows = number;
        }
    }
    Some(lines)
}

impl Line<'_> {
    fn first_word(&self) -> &str {
        self.code.split(|c| !is_word_char(c)).next().unwrap_or_default()
    }

    fn until(&self, end: u32) -> Statement {
        Statement { lines: self.number..end, follows: self.follows }
    }
}

/// The statements of a language with braces, at every depth.
fn braced(lines: &[Line<'_>], line_count: u32) -> Vec<Statement> {
    let (mut statements, mut current) = (Vec::new(), FxHashMap::<_, &Line<'_>>::default());
    for line in lines.iter().filter(|line| line.start.bracket.is_none_or(|(bracket, _)| bracket == b'{')) {
        let ended = if line.code.starts_with('}') {
            current.remove(&line.start.bracket)
        } else {
            let word = line.first_word();
            let opens =
                if word.is_empty() { line.code.starts_with(['@', '[', '#']) } else { !CONTINUATIONS.contains(&word) };
            (opens && b";{}".contains(&line.start.previous)).then(|| current.insert(line.start.bracket, line)).flatten()
        };
        statements.extend(ended.map(|first| first.until(line.number)));
    }
    statements.extend(current.get(&None).map(|first| first.until(line_count)));
    statements
}

/// Python's statements at every depth, but for the first of each block, since a block may not be empty.
fn indented(lines: &[Line<'_>], line_count: u32) -> Vec<Statement> {
    let (mut statements, mut is_decorated) = (Vec::new(), false);
    let mut blocks: Vec<(usize, Option<&Line<'_>>)> = Vec::new();
    for line in lines.iter().filter(|line| line.start.bracket.is_none() && line.start.previous != b'\\') {
        while let Some((_, current)) = blocks.pop_if(|(indent, _)| *indent > line.indent) {
            statements.extend(current.map(|first| first.until(line.number)));
        }
        match blocks.last_mut().filter(|(indent, _)| *indent == line.indent) {
            None => blocks.push((line.indent, None)),
            Some(_) if is_decorated || matches!(line.first_word(), "else" | "elif" | "except" | "finally") => {}
            Some((_, current)) => statements.extend(current.replace(line).map(|first| first.until(line.number))),
        }
        is_decorated = line.code.starts_with('@');
    }
    statements.extend(blocks.into_iter().filter_map(|(_, current)| Some(current?.until(line_count))));
    statements
}

#[cfg(test)]
#[path = "../../tests/bench/focus.rs"]
mod bench;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::syntax::Document;

    /// Each has code inside strings, and brackets and quotes where they count for nothing.
    const SAMPLES: [(&str, &str); 6] = [
        (
            "a.py",
            "import os\nSAMPLE = '''\ndef quoted():\n    print(1)\n'''\n@cached\ndef f(a,\nb):\n    \"\"\"Doc (\"\"\"\n    try:\n        \
             one(\")\")\n        two()\n        # it's late\n    except Exception:\n        import sys\n    three(a) + \\\n    four()\n\n    \
             # last\nclass C:\n    x: int = 1\n    def g(self):\n        five()\n        six()  # (\nprint(2)\n",
        ),
        (
            "a.tsx",
            "import {\n  a,\n} from 'a';\nconst t = `\nsleep(1);\n${one({ b: `}` })}\n`;\ntest('{', async () => {\n  two(/[(']/);\n  \
             if (a) {\n    three();\n  }\n  // late\n  else {\n    four();\n  }\n  /*\n  five();\n  */\n  return (\n    <p n={\n      1\n    \
             }>Don't {six()}</p>\n  );\n});\nvar z = seven();\n",
        ),
        (
            "A.cs",
            "using System;\nnamespace N;\nclass A\n{\n    string s = @\"\n    One(\"\"{\"\");\n    \";\n#if NET\n    [Test]\n    void F()\n    \
             {\n        var c = '{';\n        Two(\"\"\"\n            var x = \"}\";\n            \"\"\");\n        Three();\n    }\n#endif\n    \
             // don't\n    int P { get; } = Four();\n    void G()\n    {\n        do {\n            Five();\n        }\n        while (Six());\n    }\n}\n",
        ),
        (
            "A.java",
            "import a.B;\nclass A {\n  @Test\n  void f() {\n    one(\"\"\"\n      two();\n      \"\"\");\n    switch (x) {\n      case 1:\n        \
             three();\n        break;\n      default:\n        four('}');\n    }\n  }\n  void g() {\n    var y = five();\n  }\n}\n",
        ),
        (
            "a.go",
            "package a\nfunc f() {\n\tone(`\n\ttwo() {\\`)\n\tif x {\n\t\tthree('{')\n\t} else {\n\t\tfour()\n\t}\n\t// late\n\tfive()\n}\n\
             func g() {\n\tsix()\n}\n",
        ),
        (
            "a.rs",
            "use a::B;\n#[allow(unused)]\nfn f<'a>(x: &'a str) {\n    one(r#\"\n    two(\"{\");\n    \"#);\n    three('{', \"\n    four();\");\n    \
             match x {\n        1 => {\n            five();\n        }\n        _ => six(),\n    }\n}\n/// Doc\nfn g() {\n    seven().unwrap();\n}\n",
        ),
    ];

    #[test]
    fn each_line_reads_as_it_does_in_the_whole_file() {
        for (path, source) in SAMPLES {
            let text = Text::decode(source.into()).unwrap();
            let (whole, mut focused_lines) = (Document::parse(path, text.clone()), 0);
            for line in 0..text.line_count() {
                let wanted = Vec::from_iter(Some(line..line + 1));
                let focused = Document::around(path, &text, &wanted);
                assert_eq!(focused.constructs(&wanted), whole.constructs(&wanted), "{path}: {}", text.line(line));
                focused_lines += u32::from(focused.text.as_str() != source);
            }
            assert!(focused_lines * 3 >= text.line_count(), "{path}: only {focused_lines} lines spared any parsing");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn any_text_keeps_its_wanted_lines(
            sample in 0..SAMPLES.len(),
            noise in prop::collection::vec((0..400usize, "[\"'`\\\\/*#@$r{}()é \n]{0,3}"), 0..4),
            line in 0..20u32,
        ) {
            let (path, mut source) = (SAMPLES[sample].0, SAMPLES[sample].1.to_owned());
            noise.iter().for_each(|(at, noise)| source.insert_str(source.floor_char_boundary(*at), noise));
            let text = Text::decode(source.into()).unwrap();
            if let Some(focused) = on(Language::of(path), &text, std::slice::from_ref(&(line..line + 1))) {
                prop_assert_eq!((focused.line_count(), focused.line(line)), (text.line_count(), text.line(line)));
            }
        }
    }
}
