//! Leaving out the statements that have nothing to do with the lines of interest.
//!
//! Parsing costs far more than anything else done to a file, and most questions are about a few of its lines. What is on
//! a line depends only on the statements around it, so the rest need not be parsed.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::brackets::{self, LineStart, is_conditional};
use crate::domain::words::is_word_char;
use crate::domain::{Language, Text};

/// The words that continue the statement before them.
const CONTINUATIONS: &[&str] =
    &["else", "elif", "except", "catch", "finally", "while", "case", "default", "as", "from", "satisfies"];

/// A line with code at its start.
struct CodeLine<'a> {
    number: u32,
    start: LineStart,
    indent: usize,
    code: &'a str,
    /// The line of code before it, or 0.
    follows: u32,
}

/// The lines of one or more whole statements, which can be left out together.
struct StatementSpan {
    lines: Range<u32>,
    /// The line of code before them.
    follows: u32,
    /// Whether they are the first in their block, which must not be left empty.
    is_first: bool,
    /// The indent at which Python's `pass` could take its place.
    pass_at: Option<usize>,
}

/// What is left of a text once statements have been left out.
pub struct Focus {
    pub text: Text,
    /// For each line that is left, its number in the whole text.
    pub numbers: Vec<u32>,
}

/// `None` if there is little to gain, or it cannot be done safely. `wanted` must be sorted.
pub fn on(language: Language, text: &Text, wanted: &[Range<u32>]) -> Option<Focus> {
    let lines = code_lines(language, text)?;
    let mut statements = if language == Language::Python {
        indented(&lines, text.line_count())
    } else {
        braced(language, &lines, text.line_count())
    };
    let is_wanted = |lines: Range<u32>| {
        wanted
            .get(wanted.partition_point(|range| range.end <= lines.start))
            .is_some_and(|range| range.start < lines.end)
    };
    statements.sort_unstable_by_key(|statement| statement.lines.start);
    let mut kept = String::new();
    let mut numbers = Vec::new();
    // The first line that has been neither kept nor left out.
    let mut next = 0;
    let mut keep = |lines: Range<u32>, source: &str| {
        kept += source;
        numbers.extend(lines);
    };
    for StatementSpan { lines, follows, is_first, pass_at } in statements {
        if lines.start < next || is_wanted(lines.clone()) {
            continue;
        }
        // What comes after a wanted line decides where a comment belongs.
        let holds_a_place = is_first || is_wanted(follows..lines.start);
        if holds_a_place && pass_at.is_none() {
            continue;
        }
        keep(next..lines.start, text.span(next..lines.start));
        if let Some(indent) = pass_at.filter(|_| holds_a_place) {
            keep(lines.start..lines.start + 1, &[&text.line(lines.start)[..indent], "pass\n"].concat());
        }
        if matches!(language, Language::CSharp | Language::Swift) {
            // The other half of a conditional directive may be outside the statement.
            for line in lines.clone().filter(|&line| is_conditional(text.line(line).as_bytes())) {
                keep(line..line + 1, text.span(line..line + 1));
            }
        }
        next = lines.end;
    }
    keep(next..text.line_count(), text.span(next..text.line_count()));
    if kept.len() >= text.as_str().len() * 4 / 5 {
        return None;
    }
    Some(Focus { text: Text::decode(kept.into_bytes()).ok()?, numbers })
}

fn code_lines(language: Language, text: &Text) -> Option<Vec<CodeLine<'_>>> {
    let mut lines = Vec::new();
    let mut follows = 0;
    for (number, start) in (0..text.line_count()).zip(brackets::starts(language, text)?) {
        let Some(start) = start else { continue };
        let line = text.span(number..number + 1);
        let code = line.trim_ascii_start();
        let is_comment = match code.as_bytes() {
            start @ [b'#', ..] if language == Language::Swift => is_conditional(start),
            [b'#', ..] => language != Language::Rust,
            start => matches!(start, [b'/', b'/' | b'*', ..]),
        };
        if !code.is_empty() && !is_comment {
            lines.push(CodeLine { number, start, indent: line.len() - code.len(), code, follows });
            follows = number;
        }
    }
    Some(lines)
}

impl CodeLine<'_> {
    fn first_word(&self) -> &str {
        self.code.split(|c| !is_word_char(c)).next().unwrap_or_default()
    }

    /// Whether the statement that starts at `first` ends before this line: with a comma, as a field does, or with a
    /// value, as it may where semicolons are optional. A line that goes on with a statement is indented further.
    fn follows_without_semicolon(&self, first: &Self, language: Language) -> bool {
        let previous = self.start.previous;
        let ends_a_value = previous.is_ascii_alphanumeric() || b")]'\"`".contains(&previous);
        let semicolons_are_optional =
            matches!(language, Language::Go | Language::Kotlin | Language::Swift | Language::TypeScript);
        let may_end = previous == b',' || (ends_a_value && semicolons_are_optional);
        may_end && self.indent == first.indent && !self.first_word().is_empty() && !first.first_word().is_empty()
    }

    fn until(&self, end: u32) -> StatementSpan {
        StatementSpan { lines: self.number..end, follows: self.follows, is_first: false, pass_at: None }
    }
}

/// The statements of a language with braces, at every depth. The fields of an object count as statements.
fn braced(language: Language, lines: &[CodeLine<'_>], line_count: u32) -> Vec<StatementSpan> {
    let mut statements = Vec::new();
    // For each open brace, and for the top level, the first line of the statement that it is at.
    let mut current = FxHashMap::<_, &CodeLine<'_>>::default();
    for line in lines.iter().filter(|line| line.start.bracket.is_none_or(|(bracket, _)| bracket == b'{')) {
        let ended = if line.code.starts_with('}') {
            current.remove(&line.start.bracket)
        } else {
            let word = line.first_word();
            let opens =
                if word.is_empty() { line.code.starts_with(['@', '[', '#']) } else { !CONTINUATIONS.contains(&word) };
            let is_next = |first: &&CodeLine<'_>| line.follows_without_semicolon(first, language);
            if !opens
                || !(b";{}".contains(&line.start.previous) || current.get(&line.start.bracket).is_some_and(is_next))
            {
                continue;
            }
            current.insert(line.start.bracket, line)
        };
        if let Some(first) = ended {
            statements.push(first.until(line.number));
        }
    }
    statements.extend(current.get(&None).map(|first| first.until(line_count)));
    statements
}

/// Python's statements at every depth.
fn indented(lines: &[CodeLine<'_>], line_count: u32) -> Vec<StatementSpan> {
    let mut statements = Vec::new();
    let mut is_decorated = false;
    let mut end = |(first, is_first): (&CodeLine<'_>, bool), end: u32| {
        // A `match` holds nothing but cases.
        let pass_at = (!first.code.starts_with("case")).then_some(first.indent);
        statements.push(StatementSpan { is_first, pass_at, ..first.until(end) });
    };
    // The statement that each open block is at.
    let mut blocks: Vec<(&CodeLine<'_>, bool)> = Vec::new();
    for line in lines.iter().filter(|line| line.start.bracket.is_none() && line.start.previous != b'\\') {
        while let Some(current) = blocks.pop_if(|(first, _)| first.indent > line.indent) {
            end(current, line.number);
        }
        let goes_on =
            || line.code.starts_with(['e', 'f']) && matches!(line.first_word(), "else" | "elif" | "except" | "finally");
        match blocks.last_mut().filter(|(first, _)| first.indent == line.indent) {
            None => blocks.push((line, true)),
            Some(_) if is_decorated || goes_on() => {}
            Some(current) => end(std::mem::replace(current, (line, false)), line.number),
        }
        is_decorated = line.code.starts_with('@');
    }
    for current in blocks {
        end(current, line_count);
    }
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
    use crate::syntax::outline::{Definition, Outline, definitions_around};

    pub(super) fn names_at(line: u32, definitions: Vec<Definition>) -> Vec<String> {
        definitions.into_iter().filter(|found| found.lines.contains(&line)).map(|found| found.name).collect()
    }

    /// Each has code inside strings, and brackets and quotes where they count for nothing.
    const SAMPLES: [(&str, &str); 9] = [
        (
            "a.py",
            "import os\nSAMPLE = '''\ndef quoted():\n    print(1)\n'''\n@cached\ndef f(a,\nb):\n    \"\"\"Doc (\"\"\"\n    try:\n        \
             one(\")\")\n        two()\n        # it's late\n    except Exception:\n        import sys\n    three(a) + \\\n    four()\n\n    \
             # last\nclass C:\n    x: int = 1\n    def g(self):\n        five()\n        six()  # (\n        match x:\n            \
             case 1:\n                seven()\n            # odd\n            case _:\n                # even\n                eight()\nprint(2)\n",
        ),
        (
            "a.tsx",
            "import {\n  a,\n} from 'a';\non(() => {\n  first();\n  second();\n}, () => {\n  third();\n});\n\
             const t = `\nsleep(1);\n${one({ b: `}` })}\n`;\ntest('{', async () => {\n  two(/[(']/);\n  \
             if (a) {\n    three();\n  }\n  // late\n  else {\n    four();\n  }\n  /*\n  five();\n  */\n  return (\n    <p n={\n      1\n    \
             }>Don't {six()}</p>\n  );\n});\nvar z = seven();\n",
        ),
        (
            "a.ts",
            "import a from 'a'\nconst f = (x) => /[/(']/.test(x)\nclass A {\n  @Input()\n  b = one()\n  c() {\n    two()\n    \
             if (x)\n      three()\n    else\n      four()\n    return {\n      d: five(),\n      // why\n      e: 'e',\n      \
             f: six()\n    }\n  }\n}\nseven()\n  .eight()\nnine()\n",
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
            "A.kt",
            "import a.B\nclass A {\n  @Test\n  fun `it's (one`() {\n    one(\"${two(\"}\")} {\")\n    three(\"\"\"\n      four(\\\"\"\")\n    \
             if (x) {\n      five('{')\n    }\n    else {\n      println(y!!)\n    }\n    six()\n  }\n  fun g() {\n    seven()\n    eight()\n  }\n}\n",
        ),
        (
            "A.swift",
            "import B\nstruct A {\n  @Test\n  func f() {\n    one(\"\\(two(\")\")) {\")\n    three(#\"\"{\\\"#)\n    #if DEBUG\n    print(1)\n    \
             #endif\n    guard let x = four()\n    else { return }\n    #expect(five(\"\"\"\n      six(\"\n      \"\"\"))\n  }\n  // late\n  \
             func g() {\n    try! seven()\n    eight()\n  }\n}\n",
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
            let whole = Document::parse(path, text.clone());
            let mut focused_lines = 0;
            for line in 0..text.line_count() {
                let wanted = Vec::from_iter(Some(line..line + 1));
                let focused = Document::around(path, &text, &wanted);
                assert_eq!(focused.constructs(&wanted), whole.constructs(&wanted), "{path}: {}", text.line(line));
                let around = names_at(line, definitions_around(path, &text, &wanted));
                let all = Outline::parse(path, &text).unwrap().definitions();
                assert_eq!(around, names_at(line, all), "{path}: {}", text.line(line));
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
            let (path, source) = SAMPLES[sample];
            let mut source = source.to_owned();
            for (at, noise) in &noise {
                source.insert_str(source.floor_char_boundary(*at), noise);
            }
            let text = Text::decode(source.into()).unwrap();
            if let Some(focus) = on(Language::of(path), &text, std::slice::from_ref(&(line..line + 1))) {
                prop_assert_eq!(focus.numbers.len(), focus.text.line_count() as usize);
                let kept = focus.numbers.binary_search(&line).map_or("", |at| focus.text.line(at as u32));
                prop_assert_eq!(kept, text.line(line));
            }
        }
    }
}
